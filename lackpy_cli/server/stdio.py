"""MCP on the process's own stdin and stdout."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, BinaryIO

import mcp_types as types
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import ServerEvent

from lackpy_cli.call.threads import off_loop
from lackpy_cli.server.protocol import NOTICES, Context, ToolServer, stop_event

LAST_ANSWERS_SECONDS = 5
POLL_SECONDS = 0.05


class _Streams:
    """Unlike the SDK's own, a read that is waiting here does not keep the process alive."""

    def __init__(self, reader: BinaryIO, writer: BinaryIO, server: ToolServer) -> None:
        self._reader, self._writer, self._server = reader, writer, server

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await off_loop(self._reader.readline):
            yield line.decode(errors="replace")
        await self._wait_for_last_answers()

    async def _wait_for_last_answers(self) -> None:
        """A script sends its requests and hangs up. The SDK would cancel them at once."""
        for _ in range(int(LAST_ANSWERS_SECONDS / POLL_SECONDS)):
            # Idle twice in a row, since a request that was just read has yet to become a call.
            was_idle = not self._server.catalog.in_flight
            await asyncio.sleep(POLL_SECONDS)
            if was_idle and not self._server.catalog.in_flight:
                return

    async def write(self, text: str) -> None:
        await off_loop(lambda: self._writer.write(text.encode()))

    async def flush(self) -> None:
        """The writer has no buffer."""


async def serve_stdio(reader: BinaryIO, writer: BinaryIO, server: ToolServer) -> None:
    stop = stop_event()
    loop = asyncio.get_running_loop()

    async def initialized(ctx: Context, params: object) -> None:
        def tell(change: ServerEvent) -> None:
            notice = ctx.session.send_notification(NOTICES[type(change)])
            asyncio.run_coroutine_threadsafe(notice, loop)

        server.changes.subscribe(tell)

    async def run() -> None:
        streams: Any = _Streams(reader, writer, server)
        try:
            async with stdio_server(streams, streams) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* BrokenPipeError:
            pass  # The client has gone.
        finally:
            stop.set()

    server.add_notification_handler(
        "notifications/initialized", types.NotificationParams, initialized
    )
    running = asyncio.create_task(run())
    await stop.wait()
    running.cancel()
    await asyncio.wait([running])
