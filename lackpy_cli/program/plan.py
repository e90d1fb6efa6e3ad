"""A program's calls as records: one call, a plan of changes, and a step of the trace."""

import base64
import datetime
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from lackpy_cli import paging
from lackpy_cli.call.context import CallContext
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import mask
from lackpy_cli.call.templates import strings_in
from lackpy_cli.catalog.tool import ToolCall, fixed_arguments
from lackpy_cli.errors import ApprovalDenied, Effect, LackpyError, ToolError, UsageError
from lackpy_cli.program.concealing import Concealer, without_credentials
from lackpy_cli.program.signatures import call_text
from lackpy_cli.program.unknown import holds_unknown, readable
from lackpy_cli.text.values import dumps

MAX_LISTED = 20
MAX_BASE64_SHOWN = 200

_BYTES = "$bytes"


def _bytes_described(value: Any) -> Any:
    match value:
        case bytes():
            return f"<{len(value):,} bytes, sha256 {hashlib.sha256(value).hexdigest()[:32]}>"
        case {"base64": str(text)} if len(text) > MAX_BASE64_SHOWN and not holds_unknown(text):
            return value | {"base64": _bytes_described(text.encode())}
        case dict():
            return {key: _bytes_described(item) for key, item in value.items()}
        case list():
            return [_bytes_described(item) for item in value]
    return value


def to_storable(value: Any) -> Any:
    """JSON for an argument or a result, which may be bytes."""
    return {_BYTES: base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def from_storable(value: Any) -> Any:
    is_bytes = isinstance(value, dict) and value.keys() == {_BYTES}
    return base64.b64decode(value[_BYTES]) if is_bytes else value


class Moment(NamedTuple):
    """A clock and a random seed, pinned so that a run repeats its rehearsal."""

    time: datetime.datetime
    seed: int

    @classmethod
    def now(cls) -> "Moment":
        return cls(datetime.datetime.now(datetime.UTC), int.from_bytes(os.urandom(4)))


class Call(NamedTuple):
    tool: str
    args: dict[str, Any]

    @classmethod
    def of(cls, call: ToolCall) -> "Call":
        return cls(call.tool.spec.name, call.checked_args)

    @property
    def key(self) -> str:
        """Equal only for the very same call: 1 is not True here."""
        return dumps(self)

    def concealed(self, conceal: Concealer) -> "Call":
        return Call(self.tool, conceal(self.args))

    def shown(self) -> "Call":
        """As a person may see it: no secrets, and words for bytes and for what is not yet known."""
        return Call(self.tool, readable(mask(without_credentials(_bytes_described(self.args)))))

    def __str__(self) -> str:
        args = self.shown().args
        if args.get(paging.ARGUMENT) == paging.EVERY:
            del args[paging.ARGUMENT]
            return call_text("every", args).replace("(", f"({self.tool}{', ' * bool(args)}", 1)
        return call_text(self.tool, args)


def listed(calls: Sequence[Call]) -> str:
    text = ", ".join(map(str, calls[:MAX_LISTED]))
    if len(calls) > MAX_LISTED:
        text += f" and {len(calls) - MAX_LISTED} more"
    return text


@dataclass(frozen=True)
class Plan:
    """What an `approve` callback is asked about."""

    calls: list[Call]
    partial: bool = False
    """What these changes do decides which changes follow."""
    program: str = ""
    overwrites: Sequence[Path] = ()
    """The files that the calls may replace."""
    steps: Sequence["Step"] = field(default=(), repr=False, compare=False)
    """Those that led to it. They show which texts in the calls are credentials."""

    def __iter__(self) -> Iterator[Call]:
        return iter(self.calls)

    def __len__(self) -> int:
        return len(self.calls)

    def __str__(self) -> str:
        return ", ".join(map(str, self.shown()))

    def shown(self) -> list[Call]:
        """The calls as a person may see them: no credential, even inside a text."""
        conceal = concealer([*self.steps, *(Step(call, changes=True) for call in self)])
        return [call.concealed(conceal).shown() for call in self]

    def readable(self) -> "Plan":
        """With `<known after apply: ...>` for each value that is not yet known."""
        return replace(self, calls=[Call(call.tool, readable(call.args)) for call in self.calls])

    def labels(self) -> list[str]:
        """The name by which an unknown value refers to each call's result."""
        counts: dict[str, int] = {}
        return [next_label(call.tool, counts) for call in self.calls]


def next_label(tool: str, counts: dict[str, int]) -> str:
    """`create` for a tool's first call, and then `create#2`."""
    counts[tool] = counts.get(tool, 0) + 1
    return tool if counts[tool] == 1 else f"{tool}#{counts[tool]}"


@dataclass
class Step:
    """One call, made or held back."""

    call: Call
    changes: bool
    held: bool = False
    result: Any = None
    error: LackpyError | None = None
    seconds: float = 0
    done: bool = False
    files: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    delegates: bool = False
    """It is a saved program, whose own calls are the steps that follow."""
    overwrites: Sequence[Path] = ()
    effect: Effect = Effect.NONE
    """For a change that failed, what it may have done all the same."""

    @classmethod
    def of(cls, call: ToolCall) -> "Step":
        step = cls(Call.of(call), call.is_change, delegates=call.delegates)
        if step.changes:
            with suppress(LackpyError):  # The call itself will say what is wrong.
                step.overwrites = _files_at_stake(call)
        return step

    def make(self, send: Callable[[], Any]) -> "Step":
        """Really make the call, and note how it went. Its warnings wait for `replay`."""
        start = perf_counter()
        with CallContext(quiet=True).active() as context:
            self.files, self.warnings = context.files, context.warnings
            try:
                self.result = send()
            except (ToolError, UsageError, ApprovalDenied) as error:
                self.error = error
                self.effect = error.effect if self.changes else Effect.NONE
        self.seconds, self.done = perf_counter() - start, True
        return self

    def replay(self) -> Any:
        """Hand the outcome to the program, as if the call had been made just now."""
        for warning in self.warnings:
            warn(warning)
        if self.error:
            raise self.error
        return self.result

    @property
    def state(self) -> str:
        """Of a call that was begun: `done`, `failed` or `outcome unknown`."""
        if self.effect is Effect.UNKNOWN or not self.done:
            return "outcome unknown"
        return "failed" if self.error else "done"

    def to_record(self) -> dict[str, Any]:
        """What a later pass needs to replay it, as JSON."""
        record = {"tool": self.call.tool, "args": self.call.args, "changes": self.changes}
        record |= {"state": self.state, "effect": self.effect, "warnings": self.warnings}
        if isinstance(self.error, UsageError):
            return record | {"wrong_use": [self.error.message, self.error.hint]}
        if self.error:
            return record | {"error": [self.error.message, self.error.hint]}
        return record | {"result": to_storable(self.result)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Step":
        step = cls(Call(record["tool"], record["args"]), record["changes"], done=True)
        step.warnings, step.result = record["warnings"], from_storable(record.get("result"))
        is_open = record["state"] == "outcome unknown"
        step.effect = Effect.UNKNOWN if is_open else Effect(record["effect"])
        if "error" in record:
            step.error = ToolError(*record["error"])
        elif "wrong_use" in record:
            step.error = UsageError(*record["wrong_use"])
        return step


def _files_at_stake(call: ToolCall) -> list[Path]:
    """The files that the provider says it replaces, and any that an argument names.

    A command, a Python tool or an MCP server does not say which files it writes.
    """
    provider, directory = call.tool.binding.provider, current_environment().directory
    args = call.checked_args | fixed_arguments(call.tool)
    paths = list(provider.overwrites(call.tool.binding.spec, args))
    if not (paths or provider.recordable):  # In an HTTP request, a path is the server's.
        named = (directory / text for text in strings_in(args) if "\n" not in text)
        paths = list(filter(os.path.isfile, named))
    return [path for path in paths if not holds_unknown(str(path))]


def concealer(steps: Iterable[Step]) -> Concealer:
    """Return one that knows the credentials which these steps sent and received."""
    conceal = Concealer()
    for step in steps:
        conceal.learn(step.call.args, step.result)
    return conceal


def account(steps: Sequence[Step], not_done: Sequence[Call] = ()) -> list[str]:
    """Lines that say which changes were and were not made."""
    by_state: dict[str, list[Call]] = {"done": [], "failed": [], "outcome unknown": []}
    for step in steps:
        if step.changes:
            by_state[step.state].append(step.call)
    by_state["not done"] = list(not_done)
    return [f"{state}: {listed(calls)}" for state, calls in by_state.items() if calls]
