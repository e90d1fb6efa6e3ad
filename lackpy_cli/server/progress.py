"""Pass a tool's progress on to the client that asked for it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from mcp.server.session import ServerSession

from lackpy_cli.call.context import Progress

MAX_UNSENT = 256

Report = tuple[float, float | None, str | None]


@asynccontextmanager
async def relaying_progress(session: ServerSession) -> AsyncIterator[Progress]:
    """Gives a callback for any thread. Its reports are sent in order, and before the result."""
    loop = asyncio.get_running_loop()
    unsent: asyncio.Queue[Report | None] = asyncio.Queue()

    def report(done: float, total: float | None, message: str | None) -> None:
        if unsent.qsize() < MAX_UNSENT:
            with suppress(RuntimeError):  # The server has stopped meanwhile.
                loop.call_soon_threadsafe(unsent.put_nowait, (done, total, message))

    async def keep_sending() -> None:
        highest = float("-inf")
        while step := await unsent.get():
            # Progress must increase, but each call that a program makes counts from the start.
            if step[0] > highest:
                highest = step[0]
                await session.report_progress(*step)

    sender = asyncio.create_task(keep_sending())
    try:
        yield report
        unsent.put_nowait(None)
        await sender
    finally:
        sender.cancel()
