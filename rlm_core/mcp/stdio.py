"""MCP on standard input and output. It runs where the code is, so it may read the disk."""

from collections.abc import AsyncIterator
from contextlib import closing, nullcontext
from typing import Any, cast

import anyio
import anyio.to_thread
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from rlm_core.client.backend import open_backend
from rlm_core.client.local import LocalBackend
from rlm_core.mcp.server import Connection, build_server
from rlm_core.mcp.stdin import next_message, take_stdin
from rlm_core.scanner.disk import Disk
from rlm_core.settings import Settings


def serve_stdio(settings: Settings) -> None:
    async def serve(connection: Connection) -> None:
        server = build_server(lambda _: connection)
        wire = take_stdin()

        async def lines() -> AsyncIterator[str]:
            while message := await anyio.to_thread.run_sync(next_message, wire):
                if isinstance(message, str):
                    yield message
                else:
                    await outgoing.send(SessionMessage(message))

        # While this is open, whatever a library prints goes to stderr.
        async with stdio_server(cast(Any, lines())) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    backend = open_backend(settings)
    # A team endpoint has its own schedule.
    with closing(backend), backend.upkeep_timer() if isinstance(backend, LocalBackend) else nullcontext():
        anyio.run(serve, Connection(backend, settings.toolsets, Disk()))
