"""One pass over a program, and over the saved programs that it calls, under some links."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from lackpy_cli.call.context import CallContext, Interceptor, current_call
from lackpy_cli.catalog.kits import Kit, kit_grade
from lackpy_cli.catalog.tool import Proceed, ToolCall, invoke
from lackpy_cli.errors import ProgramError, ToolError
from lackpy_cli.program.check import mistakes, parse, tools_used
from lackpy_cli.program.instrument import Signal
from lackpy_cli.program.read_ahead import read_ahead
from lackpy_cli.program.reads import Read, ReadCache
from lackpy_cli.program.sandbox import Fork, Moment, run_sandboxed
from lackpy_cli.program.trace import Replay
from lackpy_cli.spec.specs import ToolSpec

Printer = Callable[[str], object]


@dataclass
class Program:
    code: str
    kit: Kit
    variables: Mapping[str, Any] = field(default_factory=dict)
    moment: Moment = field(default_factory=Moment.now)
    """What it takes for the time and for chance, if it can change things."""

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
    """Ends a pass from inside a call. Nothing on the way, least of all the program, catches it."""


class Execution:
    def __init__(self, reads: ReadCache, replay: Replay, links: Sequence[Interceptor]) -> None:
        self.reads = reads
        self.replay = replay
        self._links: list[Interceptor] = [replay, *links]
        self._starter = current_call().tool_call
        self._moment: Moment | None = None

    @staticmethod
    def around(call: ToolCall) -> "Execution | None":
        """The execution whose program made this call, if one did."""
        for link in current_call().interceptors:
            if isinstance(link, _OwnCallsOnly):
                is_its_own = call.delegates and link.execution.depth(call) is not None
                return link.execution if is_its_own else None
        return None

    def play(self, program: Program, printed: Printer = lambda text: None) -> Any:
        self._moment = None if program.read_only else program.moment
        links = [_OwnCallsOnly(self, link) for link in self._links]
        with CallContext(interceptors=links).active():
            return self.play_inside(program, 0, printed)

    def play_inside(
        self, program: Program, depth: int, printed: Printer = lambda text: None
    ) -> Any:
        host = _Host(self, program, depth)
        specs = _specs(program.used)
        return run_sandboxed(
            program.code, specs, host, program.variables, moment=self._moment, printed=printed
        )

    def depth(self, call: ToolCall) -> int | None:
        """How many saved programs lie between it and our program; None inside any other tool."""
        depth, parent = 0, call.parent
        while parent and not (self._starter and parent.id == self._starter.id):
            if not parent.delegates:
                return None
            depth, parent = depth + 1, parent.parent
        return depth

    @property
    def is_live(self) -> bool:
        """Whether the world is as the program believes, so that reading or waiting makes sense."""
        return not self.replay.pending

    def signal(self, signal: Signal, depth: int) -> None:
        """Only a rehearsal needs to know where the changes are."""


@dataclass
class _OwnCallsOnly:
    """A tool's approval covers the calls that it makes itself, so our links let those pass."""

    execution: Execution
    link: Interceptor

    def __call__(self, call: ToolCall, proceed: Proceed) -> Any:
        if self.execution.depth(call) is not None:
            return self.link(call, proceed)
        if call.parent and call.parent.tool.spec.read_only and not call.tool.spec.read_only:
            raise ToolError(
                f"it is graded read-only, but calls {call.tool.spec.name}, which changes things",
                "raise its grade, so that it is approved",
            )
        return proceed(call)


@dataclass
class _Host:
    execution: Execution
    program: Program
    depth: int

    def call(self, name: str, args: dict[str, Any]) -> Any:
        return invoke(self.program.kit[name], args)

    def signal(self, signal: Signal, fork: Fork) -> None:
        if signal is not Signal.LOOP:
            self.execution.signal(signal, self.depth)
        elif self.execution.is_live:
            read_ahead(fork, self.program.kit, self.execution.reads, self._fetch)

    def sleep(self, seconds: float) -> None:
        if self.execution.is_live:
            current_call().sleep(seconds)
            self.execution.reads.clear()  # The program waits because it expects another answer.

    def _fetch(self, reads: Sequence[Read]) -> bool:
        """Our own links see these reads later, in the program's order. All others see them now."""
        is_ours = partial(_belongs_to, self.execution)
        context = CallContext(without=list(filter(is_ours, current_call().interceptors)))
        catches = any(isinstance(node, ast.Try) for node in ast.walk(parse(self.program.code)))
        with context.active():
            return self.execution.reads.fetch(reads, past_failures=catches)


def _belongs_to(execution: Execution, link: Interceptor) -> bool:
    return isinstance(link, _OwnCallsOnly) and link.execution is execution
