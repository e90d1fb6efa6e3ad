"""One pass over a program, and over the saved programs that it calls, under some links."""

import ast
import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from lackpy_cli.call.context import CallContext, Interceptor, current_call
from lackpy_cli.catalog.kits import Kit, kit_grade
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall, invoke
from lackpy_cli.errors import ProgramError
from lackpy_cli.program.approval import Gate
from lackpy_cli.program.check import mistakes, parse, tools_used
from lackpy_cli.program.dialect import Unknowns
from lackpy_cli.program.instrument import Signal
from lackpy_cli.program.plan import Call, Moment, Step
from lackpy_cli.program.reads import Read, ReadCache, read_ahead
from lackpy_cli.program.sandbox import Fork, Undecided, run_sandboxed
from lackpy_cli.program.unknown import holds_unknown, marker, matches
from lackpy_cli.spec.specs import ToolSpec

Printer = Callable[[str], object]


@dataclass
class Program:
    code: str
    kit: Kit
    variables: Mapping[str, Any] = field(default_factory=dict)
    moment: Moment = field(default_factory=Moment.now)
    """What it takes for the time and for chance, if it can change things."""

    @classmethod
    def calling(cls, tool: Tool, args: Mapping[str, Any]) -> "Program":
        """A program of one call, by which a tool is planned like any program."""
        name = tool.spec.name
        variable = "args" if name == "arguments" else "arguments"
        return cls(f"{name}(**{variable})", {name: tool}, {variable: dict(args)})

    @property
    def is_one_call(self) -> bool:
        """Whether `calling` wrote it, so that its line number would mean nothing to the user."""
        return re.fullmatch(r"\w+\(\*\*arg(ument)?s\)", self.code) is not None

    @cached_property
    def used(self) -> Kit:
        return {name: self.kit[name] for name in tools_used(parse(self.code), self.kit)}

    @property
    def read_only(self) -> bool:
        return kit_grade(self.used).read_only

    def check(self) -> None:
        found = mistakes(self.code, _specs(self.kit), self.variables)
        if len(found) > 1:
            raise ProgramError("\n".join(map(str, found)))
        if found:
            raise found[0]


def _specs(kit: Kit) -> dict[str, ToolSpec]:
    return {name: tool.spec for name, tool in kit.items()}


class Halt(BaseException):
    """Ends a rehearsal from inside a call. Nothing on the way catches it."""


class Execution:
    """A subclass gives the links. The calls of `past` do not reach them, but are replayed."""

    def __init__(self, reads: ReadCache, past: Sequence[Step], printed: Printer) -> None:
        self.reads = reads
        self.unknown_outcomes = 0
        """How many calls have given an unknown value."""
        self._pending = deque(step for step in past if not step.delegates)
        self._printed = printed
        self._starter = current_call().tool_call
        self._moment: Moment | None = None
        # A journal keeps no secret, and has no result of a call that was settled by hand.
        self._has_gaps = any(holds_unknown(step.result) for step in self._pending)

    @staticmethod
    def around(call: ToolCall) -> "Execution | None":
        """The execution whose program made this call, if one did."""
        for link in current_call().interceptors:
            if isinstance(link, OwnCalls):
                return link.execution if call.delegates and link.execution.owns(call) else None
        return None

    def links(self) -> list[Interceptor]:
        raise NotImplementedError

    def play(self, program: Program) -> Any:
        self._moment = None if program.read_only else program.moment
        # The gate of the call that runs this program hands over to the program's own.
        replaced = [outer] if (outer := Gate.to_take_over()) else []
        links: list[Interceptor] = [OwnCalls(self, self._replay), *self.links()]
        with CallContext(interceptors=links, without=replaced).active():
            return self._play(program, self._unknowns(program, is_inner=False))

    def play_inside(self, program: Program) -> Any:
        return self._play(program, self._unknowns(program, is_inner=True))

    def _unknowns(self, program: Program, *, is_inner: bool) -> Unknowns:
        return Unknowns.FROM_THE_START if self._has_gaps else Unknowns.NONE

    def _play(self, program: Program, unknowns: Unknowns) -> Any:
        host = _Host(self, program)
        try:
            return run_sandboxed(
                program.code,
                _specs(program.used),
                host,
                program.variables,
                moment=self._moment,
                unknowns=unknowns,
                printed=self._printed,
            )
        except Undecided as error:
            if host.no_more_changes:
                return marker("a program's result")
            raise self.undecided(error) from error
        except ProgramError as error:
            if program.is_one_call:
                error.reword(error.reason, error.hint)
            raise

    def undecided(self, error: Undecided) -> BaseException:
        """What to raise where an unknown value decides which changes follow."""
        return not_kept(f"line {error.line}")

    def owns(self, call: ToolCall) -> bool:
        """Whether our program made the call, or a saved program of its; not any other tool."""
        return all(each.delegates for each in call.ancestors(self._starter))

    @property
    def is_live(self) -> bool:
        """Whether the world is as the program believes, so that reading or waiting makes sense."""
        return not self._pending

    def _replay(self, call: ToolCall, proceed: Proceed) -> Any:
        if not self._pending:
            if self._has_gaps:
                self.meet_gaps(call)
            return proceed(call)
        earlier = self._pending[0].call
        if earlier.tool == call.tool.spec.name and _is_same(earlier, call):
            step = self._pending.popleft()
            if not step.done:  # A read whose result was a secret.
                step.make(lambda: proceed(call))
            return step.replay()
        if not call.delegates:
            raise ProgramError("the program did not repeat its earlier calls")
        return proceed(replace(call, unknown=unknown_arguments(call)))

    def meet_gaps(self, call: ToolCall) -> None:
        if unknown_arguments(call):
            raise not_kept(str(Call(call.tool.spec.name, dict(call.args))))


def not_kept(what: str) -> ProgramError:
    return ProgramError(
        f"{what} needs a value that was not kept: a secret, or the result of a settled call",
        hint="give that result with --result JSON, or make a plan for what is left to do",
    )


def unknown_arguments(call: ToolCall) -> list[str]:
    return [name for name, value in call.args.items() if holds_unknown(value)]


def _is_same(earlier: Call, call: ToolCall) -> bool:
    """In what a journal kept, and in what was made of that, a marker stands for a secret."""
    unknown = unknown_arguments(call)
    args = replace(call, unknown=unknown).checked_args
    return earlier.args.keys() == args.keys() and all(
        name in unknown or matches(earlier.args[name], args[name], {}) for name in args
    )


@dataclass(eq=False)
class OwnCalls:
    """Shows a link only the calls that the program makes, and not those of its tools."""

    execution: Execution
    link: Interceptor

    def __call__(self, call: ToolCall, proceed: Proceed) -> Any:
        return self.link(call, proceed) if self.execution.owns(call) else proceed(call)


@dataclass
class _Host:
    execution: Execution
    program: Program
    no_more_changes: bool = False

    def call(self, name: str, args: dict[str, Any]) -> Any:
        return invoke(self.program.kit[name], args)

    def signal(self, signal: Signal, fork: Fork) -> int:
        if signal is Signal.COUNT_UNKNOWN:
            return self.execution.unknown_outcomes
        if signal is Signal.NO_MORE_CHANGES:
            self.no_more_changes = True
        elif signal is Signal.LOOP and self.execution.is_live:
            read_ahead(fork, self.program.kit, self.execution.reads, self._fetch)
        return 0

    def sleep(self, seconds: float) -> None:
        if self.execution.is_live:
            current_call().sleep(seconds)
            self.execution.reads.clear()  # The program waits because it expects another answer.

    def _fetch(self, reads: Sequence[Read]) -> bool:
        """Our own links see these reads later, in the program's order. All others see them now."""
        ours = [
            link
            for link in current_call().interceptors
            if isinstance(link, OwnCalls) and link.execution is self.execution
        ]
        catches = any(isinstance(node, ast.Try) for node in ast.walk(parse(self.program.code)))
        with CallContext(without=ours).active():
            return self.execution.reads.fetch(reads, past_failures=catches)
