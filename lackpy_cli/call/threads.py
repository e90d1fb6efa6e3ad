"""Where the synchronous core meets threads and event loops."""

import contextvars
import inspect
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from lackpy_cli.call.context import CallContext, active_call
from lackpy_cli.errors import ToolTimeout

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
IDLE_SECONDS = 30
CLEAN_UP_SECONDS = 2

_idle: list["queue.SimpleQueue[Task[Any]]"] = []
os.register_at_fork(after_in_child=_idle.clear)  # A fork has none of these threads.
_starting_loop = threading.Lock()
_callers_loop: "contextvars.ContextVar[asyncio.AbstractEventLoop]" = contextvars.ContextVar("loop")
_collectors: "contextvars.ContextVar[tuple[list[Task[Any]], ...]]" = contextvars.ContextVar(
    "collectors", default=()
)


class Task(Generic[T]):
    """Work on a daemon thread. Unlike an executor's, one that hangs cannot keep lackpy alive."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._callbacks: list[Callable[[], object]] = []
        self._context = contextvars.copy_context()
        self._error: BaseException | None = None
        self._done = False
        # Held until the work ends. A bare lock costs far less than an Event, on every call.
        self._running = threading.Lock()
        self._running.acquire()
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
        self._done = True
        self._running.release()
        self._call_back()

    def when_done(self, callback: Callable[[], object]) -> None:
        """Call `callback` once: on the task's thread, or here if the work has ended."""
        self._callbacks.append(callback)
        if self._done:
            self._call_back()

    def _call_back(self) -> None:
        while self._callbacks:
            try:
                callback = self._callbacks.pop()
            except IndexError:  # Another thread took the last one just now.
                return
            callback()

    def wait(self, seconds: float | None) -> bool:
        """Returns whether the work has ended."""
        timeout = -1 if seconds is None else min(max(seconds, 0), threading.TIMEOUT_MAX)
        if not self._done and self._running.acquire(timeout=timeout):
            self._running.release()
        return self._done

    def result(self) -> T:
        self.wait(None)
        if self._error is not None:
            raise self._error
        return self._value


@contextmanager
def abandoned_tasks() -> Iterator[list[Task[Any]]]:
    """Collect the tasks of this block that run on after its timeout or cancellation."""
    tasks: list[Task[Any]] = []
    token = _collectors.set((*_collectors.get(), tasks))
    try:
        yield tasks
    finally:
        _collectors.reset(token)


def _abandon(task: Task[Any]) -> None:
    if not task.wait(0):
        for tasks in _collectors.get():
            tasks.append(task)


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
    if timeout is None:
        return work()
    outer = active_call()
    with CallContext(timeout).active() as context:
        if outer and context.deadline == outer.deadline:  # Whoever set that one is waiting.
            return work()
        task = Task(work)
        try:
            while not task.wait(context.remaining()) and not context.overdue:
                pass  # A question to a person has put the deadline off.
            if task.wait(0):
                return task.result()
        except Exception:
            # A provider's own timer may fire first; that is still this timeout.
            if not context.overdue:
                raise
        finally:
            if not task.wait(0):
                stoppable = context.cancel()
                task.wait(CLEAN_UP_SECONDS if stoppable else 0)
                _abandon(task)
        raise ToolTimeout(timeout)


def background_loop() -> "asyncio.AbstractEventLoop":
    """Return the process's one loop, so that clients bound to a loop outlive a call."""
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

    async def run() -> T:
        return await awaitable

    loop = loop or _callers_loop.get(None) or background_loop()
    future = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        with (active_call() or CallContext()).on_cancel(future.cancel):
            return future.result()
    finally:
        future.cancel()


def awaited(result: Any) -> Any:
    """Return what a function gave, after waiting for it if the function was async."""
    return wait_for(result) if inspect.isawaitable(result) else result


async def off_loop(
    work: Callable[[], T], timeout: float | None = None, *, share_loop: bool = False
) -> T:
    """Await blocking work. A timeout, or cancelling the wait, cancels the calls that it makes.

    With `share_loop`, async tools run on the caller's loop, where its clients live.
    """
    import asyncio

    loop = asyncio.get_running_loop()
    finished: asyncio.Future[None] = loop.create_future()
    context = CallContext()

    def in_context() -> T:
        if share_loop:
            _callers_loop.set(loop)
        with context.active():
            return within(timeout, work) if timeout else work()

    def wake() -> None:
        if not finished.done():
            finished.set_result(None)

    def on_its_thread() -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(wake)

    task = Task(in_context)
    task.when_done(on_its_thread)
    try:
        await finished
    except asyncio.CancelledError:
        Task(context.cancel)  # Its callbacks may block, as they wait for a child to end.
        _abandon(task)
        raise
    return task.result()
