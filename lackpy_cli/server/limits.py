"""What a server refuses to do, whoever asks: too many calls at once, and changes."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from lackpy_cli.call.threads import Task, abandoned_tasks, off_loop
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import AccessDenied, Effect, ToolError

T = TypeVar("T")

MAX_WAITING = 1024
STUCK_SECONDS = 3
"""A call that was cancelled is given this long to end before others stop waiting for it."""


class Busy(ToolError):
    effect = Effect.NONE

    def __init__(self, reason: str = "the server is busy") -> None:
        super().__init__(f"{reason}, and this call was not made", "try again later")


def refuse_changes(call: ToolCall, proceed: Proceed) -> Any:
    """A link. No such tool is offered, but a saved program's kit may have gained one since."""
    spec = call.tool.spec
    if not spec.read_only:
        raise AccessDenied(f"{spec.name} is not read-only, and this server allows no changes")
    return proceed(call)


class StuckCallLimit:
    """A link. Python cannot stop a function that hangs: its thread runs on after the timeout.

    A tool with too many such calls is refused until some end, so it cannot take every slot.
    """

    def __init__(self, max_calls: int) -> None:
        self._limit = max(1, max_calls // 4)
        self._stuck: Counter[str] = Counter()
        self._lock = threading.Lock()

    def __call__(self, call: ToolCall, proceed: Proceed) -> Any:
        name = call.tool.alias_of or call.tool.spec.name
        if self._stuck[name] >= self._limit:
            raise Busy(f"earlier calls of {call.tool.spec.name} timed out and are still running")
        if call.delegates:  # What hangs is one of its inner calls, which pass here too.
            return proceed(call)
        with abandoned_tasks() as abandoned:
            try:
                return proceed(call)
            finally:
                for task in abandoned:
                    self._count(name, 1)
                    task.when_done(partial(self._count, name, -1))

    def _count(self, name: str, change: int) -> None:
        with self._lock:
            self._stuck[name] += change


class Slots:
    """Bounds the requests that have a thread. It is no link, so that waiting takes none."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._free = asyncio.Semaphore(count)
        self._waiting: set[asyncio.Timeout] = set()
        self._stuck = 0
        self._loop = asyncio.get_running_loop()

    async def acquire(self) -> None:
        """Wait for a slot. Raises Busy."""
        if len(self._waiting) >= MAX_WAITING:
            raise Busy
        timeout = asyncio.timeout_at(self._when_to_give_up())
        self._waiting.add(timeout)
        try:
            async with timeout:
                await self._free.acquire()
        except TimeoutError as error:
            raise Busy("the server is full of calls that timed out and still run") from error
        finally:
            self._waiting.discard(timeout)

    async def run_and_release(self, work: Callable[[], T]) -> T:
        with abandoned_tasks() as abandoned:
            try:
                return await off_loop(work)
            finally:
                self._release_after(abandoned)

    def _release_after(self, abandoned: list[Task[Any]]) -> None:
        """A slot stays taken for as long as a thread works for its request."""
        running = next((task for task in abandoned if not task.wait(0)), None)
        if running is None:
            return self._free.release()

        def look_again() -> None:
            self._count_stuck(-1)
            self._release_after(abandoned)

        def on_its_thread() -> None:
            with suppress(RuntimeError):  # The server has stopped meanwhile.
                self._loop.call_soon_threadsafe(look_again)

        self._count_stuck(1)
        return running.when_done(on_its_thread)

    def _count_stuck(self, change: int) -> None:
        self._stuck += change
        for timeout in self._waiting:
            if not timeout.expired():
                timeout.reschedule(self._when_to_give_up())

    def _when_to_give_up(self) -> float | None:
        if self._stuck < self._count:
            return None
        return self._loop.time() + STUCK_SECONDS
