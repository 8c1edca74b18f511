import importlib
import os
import sys
from pathlib import Path
from typing import Any

import click

from rlm_core.cli import commands
from rlm_core.cli.common import load_settings
from rlm_core.cli.output import error_text
from rlm_core.errors import RlmError


class _Root(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            # A legacy code page must not turn one emoji in a memory into a traceback.
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(errors="replace")
        try:
            return super().invoke(ctx)
        except RlmError as error:
            raise click.ClickException(error_text(error)) from None


@click.group(cls=_Root, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--env-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Settings to load. Default: RLM_HOME/.env",
)
@click.version_option(package_name="rlm-memory", message="%(package)s %(version)s")
@click.pass_context
def main(ctx: click.Context, env_file: Path | None) -> None:
    """Lasting memory, a file map and deep queries for coding agents.

    With no command, rlm is the MCP server on stdio. Commands use this machine's data, or the team endpoint
    that RLM_URL and RLM_TOKEN name.

    \b
    Start with:
      rlm index                       map the current folder
      rlm find "where is login?"      rank its files
      rlm connect claude-code         set up an agent
    """
    if ctx.invoked_subcommand is None:
        from rlm_core.mcp.stdio import serve_stdio

        if sys.stdin.isatty():
            click.echo(
                "Serving MCP on stdio. Press Ctrl+D to stop; `rlm --help` lists the commands.", err=True
            )
        serve_stdio(load_settings())


def _add_commands() -> None:
    for file in os.listdir(commands.__path__[0]):  # noqa: PTH208
        if file.endswith(".py") and not file.startswith("_"):
            module = importlib.import_module(f"{commands.__name__}.{file.removesuffix('.py')}")
            for command in module.COMMANDS:
                main.add_command(command)


_add_commands()
