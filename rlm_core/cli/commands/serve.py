from __future__ import annotations

import signal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rlm_core.cli.common import DEFAULT_PORT, PORT, load_settings, port_from_environment
from rlm_core.cli.output import note

if TYPE_CHECKING:
    from rlm_core.web.front import Front


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs tokens.")
@click.option("--port", type=PORT, metavar="PORT", help=f"Default: UI_PORT, or {DEFAULT_PORT}.")
@click.option(
    "--allow-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    multiple=True,
    help="A folder that agents may have this server index. Repeat it for more.",
)
@click.option("--require-tokens", is_flag=True, help="Ask for a token on loopback too.")
@click.option("--allow-host", metavar="NAME", multiple=True, help="A proxy's public name. Needs tokens.")
def serve(
    host: str,
    port: int | None,
    allow_dir: tuple[Path, ...],
    require_tokens: bool,
    allow_host: tuple[str, ...],
) -> None:
    """Serve MCP over HTTP at /mcp, and the web UI at /.

    \b
    Examples:
      rlm serve
      rlm serve --allow-dir ~/code
      rlm serve --host 0.0.0.0        for a team: see `rlm token create`
    """
    from rlm_core.web import server

    # First, because the .env file may set UI_PORT.
    settings = load_settings()
    # uvicorn sends the signal again once it has stopped, which would end this before its jobs are handed on.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.serve(
        settings,
        host,
        port_from_environment() if port is None else port,
        announce=_announce,
        allowed_dirs=allow_dir,
        allowed_hosts=allow_host,
        require_tokens=require_tokens,
    )


def _announce(url: str, front: Front) -> None:
    note(f"MCP:    {url}/mcp\nWeb UI: {url}/")
    if front.requires_token:
        note("Every call needs a token. Make one with `rlm token create MEMBER`.")


COMMANDS = [serve]
