"""What a running call may ask of its caller."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from lackpy_cli.core import secrets
from lackpy_cli.core.errors import ToolError

Gate = Callable[[Any, dict[str, Any]], Any]
"""Makes a call (tool, arguments) for a running tool, under the caller's approval and trace."""


class CallContext:
    """A call's deadline, cancellation and approval. Nested calls inherit all three."""

    def __init__(self, timeout: float | None = None, gate: Gate | None = None) -> None:
        self._parent = parent = _current.get()
        own = time.monotonic() + timeout if timeout else None
        inherited = parent.deadline if parent else None
        self.deadline: float | None = min(filter(None, (own, inherited)), default=None)
        self.gate: Gate | None = gate or (parent.gate if parent else None)
        self.files: dict[str, list[str]] = {"read": [], "modified": []}
        self._cancelled = threading.Event()
        self._callbacks: list[Callable[[], object]] = []

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    @property
    def overdue(self) -> bool:
        # An event loop's timer may fire a little early.
        return self.deadline is not None and time.monotonic() > self.deadline - 0.005

    def remaining(self) -> float | None:
        """Seconds until the deadline, or None when there is none."""
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0.001)

    def check(self) -> None:
        if self.cancelled:
            raise ToolError("the call was cancelled")

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check()

    def add_secret(self, value: str) -> None:
        """Mask a credential that the call obtained, such as an access token."""
        secrets.remember(value)

    def note_file(self, path: str, *, modified: bool = False) -> None:
        """Have the run's record list a file that the call read or changed."""
        if path not in (noted := self.files["modified" if modified else "read"]):
            noted.append(path)
        if self._parent:
            self._parent.note_file(path, modified=modified)

    def cancel(self) -> bool:
        """Returns whether anything was listening, and so is now winding down."""
        self._cancelled.set()
        callbacks = list(self._callbacks)
        for callback in callbacks:
            callback()
        return bool(callbacks)

    @contextmanager
    def on_cancel(self, callback: Callable[[], object]) -> Iterator[None]:
        """Have `callback` stop the work in this block. It runs on another thread."""
        self._callbacks.append(callback)
        try:
            self.check()
            yield
        finally:
            self._callbacks.remove(callback)

    @contextmanager
    def active(self) -> Iterator["CallContext"]:
        token = _current.set(self)
        try:
            if self._parent is None:
                yield self
            else:
                with self._parent.on_cancel(self.cancel):
                    yield self
        finally:
            _current.reset(token)


_current: ContextVar[CallContext | None] = ContextVar("lackpy_call", default=None)


def current_call() -> CallContext:
    """The context of the call in progress; outside a call, one with no deadline."""
    return _current.get() or CallContext()
