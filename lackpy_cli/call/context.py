"""What a running call knows of its caller, and what it hands back beside its result."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import ToolError

MAX_WARNINGS = 100

Progress = Callable[[float, float | None, str | None], object]
"""Reports (done, total, message) to whoever asked for the call."""

Interceptor = Callable[[Any, Callable[[Any], Any]], Any]
"""A link in the chain around each call: it gets the `ToolCall`, and the rest of the chain."""


@dataclass(frozen=True)
class Caller:
    """Who asked, as a server has verified it."""

    claims: Mapping[str, Any]
    token: str = field(default="", repr=False)

    @property
    def subject(self) -> str | None:
        subject = self.claims.get("sub")
        return None if subject is None else str(subject)


class CallContext:
    """A context inherits from the one in which it is made, and reports back to it."""

    def __init__(
        self,
        timeout: float | None = None,
        *,
        caller: Caller | None = None,
        interceptors: Iterable[Interceptor] = (),
        settings: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        progress: Progress | None = None,
        tool_call: Any = None,
        quiet: bool = False,
    ) -> None:
        """A `quiet` context keeps its warnings to itself, for work that may come to nothing."""
        self._quiet = quiet
        self.deadline: float | None = time.monotonic() + timeout if timeout else None
        self.caller = caller
        self.interceptors = tuple(interceptors)
        """The chain, outermost link first. New links go before those that are inherited."""
        self.settings = dict(settings or {})
        """Values that win over `provider_config` for this run, such as `max_pages`."""
        self.headers = dict(headers or {})
        """To be added to upstream requests, such as `traceparent`."""
        self.progress = progress
        self.tool_call = tool_call
        """The `ToolCall` whose provider is running, if one is."""
        self.warnings: list[str] = []
        self.files: dict[str, list[str]] = {"read": [], "modified": []}
        self._cancelled = threading.Event()
        self._callbacks: list[Callable[[], object]] = []
        self._parent = _current.get()
        if self._parent:
            self._inherit(self._parent)

    def _inherit(self, parent: "CallContext") -> None:
        self.deadline = min(filter(None, (self.deadline, parent.deadline)), default=None)
        self.caller = self.caller or parent.caller
        self.interceptors += parent.interceptors
        self.settings = parent.settings | self.settings
        self.headers = parent.headers | self.headers
        self.progress = self.progress or parent.progress
        self.tool_call = self.tool_call or parent.tool_call

    @property
    def variables(self) -> Mapping[str, str]:
        return current_environment().variables

    @property
    def directory(self) -> Path:
        return current_environment().directory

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

    def gate(self, tool: Any, args: Mapping[str, Any]) -> Any:
        """Call another tool. Like every call, it passes through this context's chain."""
        return tool(**args)

    def add_secret(self, value: str) -> None:
        """Mask a credential that the call obtained, such as an access token."""
        current_environment().secrets.remember(value)

    def warn(self, message: str) -> None:
        """Tell the person, and have the call pass it on to its program or agent."""
        environment = current_environment()
        message = environment.secrets.mask(message)
        if self.add_warning(message):
            environment.notices.warn(message)

    def add_warning(self, message: str) -> bool:
        """Note it here and in each enclosing context. Returns whether it is new to them all."""
        is_new = message not in self.warnings
        if is_new and len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(message)
        if self._quiet:
            return False
        if self._parent:
            return self._parent.add_warning(message) and is_new
        return is_new

    def keep_native(self, protocol: str, reply: Any) -> None:
        """Keep a reply in its protocol's own terms, for a caller that speaks that protocol."""
        if self.tool_call:
            self.tool_call.native[protocol] = reply

    def note_file(self, path: str, *, modified: bool = False) -> None:
        """Have the run's record list a file that the call read or changed."""
        noted = self.files["modified" if modified else "read"]
        if path not in noted:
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
