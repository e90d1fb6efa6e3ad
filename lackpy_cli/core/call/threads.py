"""Where the synchronous core meets threads and event loops."""

import contextvars
import queue
import threading
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from lackpy_cli.core.call.context import CallContext, current_call
from lackpy_cli.core.errors import ToolTimeout

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
IDLE_SECONDS = 30
CLEAN_UP_SECONDS = 2

_idle: list["queue.SimpleQueue[Task[Any]]"] = []
_starting_loop = threading.Lock()
_callers_loop: "contextvars.ContextVar[asyncio.AbstractEventLoop]" = contextvars.ContextVar("loop")


class Task(Generic[T]):
    """Work on a daemon thread. Unlike an executor's, one that hangs cannot keep lackpy alive."""

    def __init__(self, work: Callable[[], T], then: Callable[[], object] = lambda: None) -> None:
        self._work = work
        self._then = then
        self._context = contextvars.copy_context()
        self._done = threading.Event()
        self._error: BaseException | None = None
        try:
            inbox = _idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
        inbox.put(self)

    def run(self) -> None:
        try:
            self._value = self._context.run(self._work)
        except BaseException as error:
            self._error = error
        self._done.set()
        self._then()

    def wait(self, seconds: float | None) -> bool:
        return self._done.wait(seconds)

    def result(self) -> T:
        self._done.wait()
        if self._error is not None:
            raise self._error
        return self._value


def _serve(inbox: "queue.SimpleQueue[Task[Any]]") -> None:
    while True:
        try:
            inbox.get(timeout=IDLE_SECONDS).run()
            _idle.append(inbox)
        except queue.Empty:
            try:
                return _idle.remove(inbox)
            except ValueError:
                continue  # Someone took this worker just now, so a task is on its way.


def within(timeout: float | None, work: Callable[[], T]) -> T:
    """Run `work`; with a timeout, on another thread, since only so can every wait be cut short."""
    outer = current_call().deadline
    with CallContext(timeout).active() as context:
        if timeout is None or context.deadline == outer:  # Whoever set that one is waiting.
            return work()
        task = Task(work)
        try:
            if task.wait(context.remaining()):
                return task.result()
        except Exception:
            # A provider's own timer may fire first; that is still this timeout.
            if not context.overdue:
                raise
        finally:
            if not task.wait(0):
                stoppable = context.cancel()
                task.wait(CLEAN_UP_SECONDS if stoppable else 0)
        raise ToolTimeout(timeout)


def background_loop() -> "asyncio.AbstractEventLoop":
    """One loop for the whole process, so that clients bound to a loop outlive a call."""
    with _starting_loop:
        return _started_loop()


@cache
def _started_loop() -> "asyncio.AbstractEventLoop":
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def wait_for(awaitable: Awaitable[T], loop: "asyncio.AbstractEventLoop | None" = None) -> T:
    """Block on async work: on `loop`, else the async caller's own, else the background one."""
    import asyncio

    async def awaited() -> T:
        return await awaitable

    loop = loop or _callers_loop.get(None) or background_loop()
    future = asyncio.run_coroutine_threadsafe(awaited(), loop)
    try:
        with current_call().on_cancel(future.cancel):
            return future.result()
    finally:
        future.cancel()


async def off_loop(
    work: Callable[[], T], timeout: float | None = None, *, share_loop: bool = False
) -> T:
    """Await blocking work. A timeout, or cancelling the wait, cancels the calls that it makes."""
    import asyncio

    loop = asyncio.get_running_loop()
    finished = asyncio.Event()
    context = CallContext(timeout)

    def in_context() -> T:
        if share_loop:
            _callers_loop.set(loop)
        with context.active():
            return work()

    task = Task(in_context, lambda: loop.is_closed() or loop.call_soon_threadsafe(finished.set))
    try:
        async with asyncio.timeout(timeout):
            await finished.wait()
        return task.result()
    except Exception:
        if timeout is None or not context.overdue:
            raise
        raise ToolTimeout(timeout) from None
    finally:
        if not finished.is_set():
            Task(context.cancel)
