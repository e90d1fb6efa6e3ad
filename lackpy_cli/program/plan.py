"""A program's calls as records: one call, a plan of changes, and a step of the trace."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

from lackpy_cli import paging
from lackpy_cli.call.context import CallContext
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.tool import ToolCall
from lackpy_cli.errors import LackpyError, ToolError, UsageError
from lackpy_cli.program.signatures import call_text
from lackpy_cli.text.values import dumps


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

    def __str__(self) -> str:
        args = mask(self.args)
        if args.get(paging.ARGUMENT) == paging.EVERY:
            del args[paging.ARGUMENT]
            return call_text("every", args).replace("(", f"({self.tool}{', ' * bool(args)}", 1)
        return call_text(self.tool, args)


@dataclass(frozen=True)
class Plan:
    """What an `approve` callback is asked about."""

    calls: list[Call]
    partial: bool = False
    """What comes later depends on these changes, so other changes may follow."""

    def __iter__(self) -> Iterator[Call]:
        return iter(self.calls)

    def __len__(self) -> int:
        return len(self.calls)

    def __str__(self) -> str:
        return ", ".join(map(str, self.calls))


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

    def make(self, send: Callable[[], Any]) -> "Step":
        """Really make the call, and note how it went. Its warnings wait for `replay`."""
        start = perf_counter()
        with CallContext(quiet=True).active() as context:
            self.files, self.warnings = context.files, context.warnings
            try:
                self.result = send()
            except (ToolError, UsageError) as error:
                self.error = error
        self.seconds, self.done = perf_counter() - start, True
        return self

    def replay(self) -> Any:
        """Hand the outcome to the program, as if the call had been made just now."""
        for warning in self.warnings:
            warn(warning)
        if self.error:
            raise self.error
        return self.result
