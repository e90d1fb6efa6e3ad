"""The context of a call: who asked, until when, and through which interceptors."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from lackpy_cli.call.environment import Environment, active_environment, current_environment
from lackpy_cli.errors import AccessDenied, OutcomeUnknown

MAX_WARNINGS = 100

Progress = Callable[[float, float | None, str | None], object]
"""Reports (done, total, message) to whoever asked for the call."""

Interceptor = Callable[[Any, Callable[[Any], Any]], Any]
"""One link of the chain around each call. It gets the `ToolCall`, and the rest of the chain."""


class CallSettings(TypedDict, total=False):
    """What a caller asks of every call in a context. These win over `provider_config`."""

    timeout: float
    max_pages: int
    pages: tuple[Any, ...]
    """How much of a list is wanted; `paging` sets and reads it."""
    fixed: list[str]
    """The names of the running tool's fixed arguments."""
    rehearsal: bool
    """A program is being rehearsed, so its changes are held back."""
    encoded_json: bool
    """The caller only prints the result, so a large reply need not be parsed."""
    shows_partial_output: bool
    """The caller prints what a command wrote before it was stopped."""
    share_values: bool
    """A remote model may see records."""


@dataclass(frozen=True)
class Caller:
    """Who asked, as a server has verified it."""

    claims: Mapping[str, Any]
    token: str = field(default="", repr=False)

    @property
    def subject(self) -> str | None:
        subject = self.claims.get("sub")
        return None if subject is None else str(subject)


class MissingContext(AccessDenied):
    """A tool used a thread of its own, where the caller, the roles and the approval are unknown."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} outside the context of the call in progress",
            "take `call = current_call()` on the tool's own thread and hand it to the others, "
            "which call tools with `call.gate(tool, args)`; an application uses `service.call`",
        )


class _Clock:
    """The time by which deadlines are measured. It stops while a person reads a question."""

    def __init__(self) -> None:
        self._lost = 0.0
        self._stopped_at: float | None = None
        self._one_question = threading.RLock()

    def now(self) -> float:
        return (self._stopped_at or time.monotonic()) - self._lost

    @contextmanager
    def stopped(self) -> Iterator[None]:
        with self._one_question:
            self._stopped_at = self._stopped_at or time.monotonic()
            try:
                yield
            finally:
                now = time.monotonic()
                self._lost += now - (self._stopped_at or now)
                self._stopped_at = None


@dataclass(frozen=True, init=False, eq=False, repr=False)
class CallContext:
    """What a call runs under. It is immutable: to change anything, make a new one.

    A new one inherits from the one that is active, and reports its warnings and files back to it.
    """

    deadline: float | None
    caller: Caller | None
    interceptors: tuple[Interceptor, ...]
    """Outermost first. New ones go before those that are inherited."""
    settings: CallSettings
    headers: Mapping[str, str]
    """To be added to upstream requests, such as `traceparent`."""
    progress: Progress | None
    tool_call: Any
    """The `ToolCall` whose provider is running, if one is."""
    warnings: list[str]
    files: dict[str, list[str]]
    _quiet: bool
    _parent: "CallContext | None"
    _made_in: Environment
    _clock: _Clock
    _cancelled: threading.Event
    _callbacks: list[Callable[[], object]]

    def __init__(
        self,
        timeout: float | None = None,
        *,
        caller: Caller | None = None,
        interceptors: Iterable[Interceptor] = (),
        without: Collection[Interceptor] = (),
        settings: CallSettings | None = None,
        headers: Mapping[str, str] | None = None,
        progress: Progress | None = None,
        tool_call: Any = None,
        quiet: bool = False,
    ) -> None:
        """`without` names interceptors that are not inherited.

        A `quiet` context keeps its warnings to itself, for work that may come to nothing.
        """
        parent = _current.get()
        clock = parent._clock if parent else _Clock()
        deadline = clock.now() + timeout if timeout else None
        if parent:
            deadline = min(filter(None, (deadline, parent.deadline)), default=None)
            caller = caller or parent.caller
            interceptors = [*interceptors, *(i for i in parent.interceptors if i not in without)]
            settings = {**parent.settings, **(settings or {})}
            headers = {**parent.headers, **(headers or {})}
            progress = progress or parent.progress
            tool_call = tool_call or parent.tool_call
        vars(self).update(  # The way in which a frozen class is given its values.
            deadline=deadline,
            caller=caller,
            interceptors=tuple(interceptors),
            settings=dict(settings or {}),
            headers=dict(headers or {}),
            progress=progress,
            tool_call=tool_call,
            warnings=[],
            files={"read": [], "modified": []},
            _quiet=quiet,
            _parent=parent,
            _made_in=current_environment(),
            _clock=clock,
            _cancelled=threading.Event(),
            _callbacks=[],
        )

    @contextmanager
    def active(self) -> Iterator["CallContext"]:
        """Make it this thread's context. Cancelling its parent cancels it too."""
        with (
            self.restored(),
            self._parent.on_cancel(self.cancel) if self._parent else nullcontext(),
        ):
            yield self

    @contextmanager
    def in_progress(self) -> Iterator[None]:
        """Mark the time for which a provider runs under this context."""
        _in_progress.add(self)
        try:
            yield
        finally:
            _in_progress.discard(self)

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Go back to this context, from one inside it or on another thread."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def gate(self, tool: Any, args: Mapping[str, Any]) -> Any:
        """Call another tool through this context's chain, from any thread."""
        with nullcontext() if self._encloses(_current.get()) else self.restored():
            return tool(**args)

    def _encloses(self, inner: "CallContext | None") -> bool:
        while inner and inner is not self:
            inner = inner._parent
        return inner is self

    @property
    def _environment(self) -> Environment:
        """The active one, or the one of its making if a tool handed it to a new thread."""
        return active_environment() or self._made_in

    @property
    def variables(self) -> Mapping[str, str]:
        return self._environment.variables

    @property
    def directory(self) -> Path:
        return self._environment.directory

    @property
    def overdue(self) -> bool:
        # An event loop's timer may fire a little early.
        return self.deadline is not None and self._clock.now() > self.deadline - 0.005

    def remaining(self) -> float | None:
        """Return the seconds until the deadline, or None when there is none."""
        return None if self.deadline is None else max(self.deadline - self._clock.now(), 0.001)

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def check(self) -> None:
        """Raises ToolError if the call was cancelled."""
        if self.cancelled:
            raise OutcomeUnknown("the call was cancelled")

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check()

    def cancel(self) -> bool:
        """Cancel the call. Returns whether any work had an `on_cancel`, and so is now stopping."""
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

    def confirm(self, question: str) -> bool:
        """Ask the person at the terminal. Raises ApprovalDenied where there is none."""
        with self.waiting_for_person():
            return self._environment.notices.confirm(question)

    @contextmanager
    def waiting_for_person(self) -> Iterator[None]:
        """Stop the clock for this block, so that it counts toward no deadline."""
        with self._clock.stopped():
            yield

    def add_secret(self, value: str) -> None:
        """Mask a credential that the call obtained, such as an access token."""
        self._environment.secrets.remember(value)

    def warn(self, message: str) -> None:
        """Tell the person, and have the call pass it on to its program or agent."""
        message = self._with_public_name(self._environment.secrets.mask(message))
        if self._note_warning(message):
            self._environment.notices.warn(message)

    def add_warning(self, message: str) -> None:
        """Pass on a warning that the person has been told of."""
        self._note_warning(self._with_public_name(message))

    def _with_public_name(self, message: str) -> str:
        """Replace the declared name that starts a message by the name that the caller used."""
        tool = getattr(self.tool_call, "tool", None)
        name, colon, rest = message.partition(": ")
        if tool and colon and name == tool.binding.spec.name:
            return f"{tool.spec.name}: {rest}"
        return message

    def _note_warning(self, message: str) -> bool:
        """Note it here and in each enclosing context. Returns whether it is new to them all."""
        is_new = message not in self.warnings
        if is_new and len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(message)
        if self._quiet:
            return False
        if self._parent:
            return self._parent._note_warning(message) and is_new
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


_current: ContextVar[CallContext | None] = ContextVar("lackpy_call", default=None)
_in_progress: set[CallContext] = set()


def active_call() -> CallContext | None:
    """Return this thread's context, if it has one."""
    return _current.get()


def calls_in_progress(environment: Environment) -> list[CallContext]:
    """Return the contexts in which one service's providers are running now, on any thread."""
    return [each for each in list(_in_progress) if each._made_in.links is environment.links]


def current_call() -> CallContext:
    """Return the running call's context. Outside any call it has no caller and no deadline.

    Raises MissingContext on a thread that a running tool may have started. An empty context there
    would give that tool the process's variables in place of the service's, and no caller.
    """
    if context := _current.get():
        return context
    if _in_progress and active_environment() is None:
        raise MissingContext("current_call() was used on a thread")
    return CallContext()
