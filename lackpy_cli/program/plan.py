"""The changes that a program would make, found by rehearsing it with those calls held back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

from lackpy_cli.catalog.tool import Tool, check_arguments, invoke
from lackpy_cli.core.call.context import CallContext
from lackpy_cli.core.call.secrets import mask
from lackpy_cli.core.errors import LackpyError, ProgramError, ToolError, UsageError
from lackpy_cli.core.spec.specs import ABSENT
from lackpy_cli.core.text.values import dumps
from lackpy_cli.program.signatures import call_text

NOT_YET_KNOWN = "<the result of a change that has not been made>"


class Call(NamedTuple):
    tool: str
    args: dict[str, Any]

    @property
    def key(self) -> str:
        """Equal only for the very same call: 1 is not True here."""
        return dumps(self)

    def __str__(self) -> str:
        return call_text(self.tool, mask(self.args))


@dataclass(frozen=True)
class Plan:
    """What an `approve` callback is asked about."""

    calls: list[Call]
    partial: bool = False
    """More changes may follow, once the results of these are known."""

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

    def replay(self) -> Any:
        if self.error:
            raise self.error
        return self.result


Gate = Callable[[Tool, dict[str, Any]], Any]
Script = Callable[[Gate], Any]
"""Runs the program once, sending each of its calls through a gate."""

Reads = dict[str, Step]
"""Reads already made, which rehearsals share."""


def delegates(tool: Tool) -> bool:
    """Whether a tool makes all its changes by calling others through the gate."""
    return tool.delegates


def _invoke(tool: Tool, args: dict[str, Any], gate: Gate | None) -> Any:
    def link(call: Any, proceed: Any) -> Any:
        if gate and call.parent and call.parent.tool is tool and not passed:
            passed.append(call)
            try:
                return gate(call.tool, dict(call.args))
            finally:
                passed.pop()
        return proceed(call)

    passed: list[Any] = []
    with CallContext(interceptors=[link]).active():
        return invoke(tool, args)


def make(step: Step, tool: Tool, gate: Gate | None = None) -> Step:
    """Really make a call, and note how it went."""
    start = perf_counter()
    try:
        with CallContext().active() as context:
            step.files = context.files
            step.result = _invoke(tool, step.call.args, gate)
    except (ToolError, UsageError) as error:
        step.error = error
    step.seconds, step.done = perf_counter() - start, True
    return step


@dataclass
class Rehearsal:
    """A run that only reads. It first replays `past`, the calls of a real run that is under way."""

    script: Script
    reads: Reads
    past: Sequence[Step] = ()
    optimistic: bool = True
    steps: list[Step] = field(default_factory=list)
    output: Any = None
    error: ProgramError | None = None
    _replayed: int = 0

    def run(self) -> "Rehearsal":
        try:
            self.output = self.script(self._gate)
        except ProgramError as error:
            self.error = error
        return self

    @property
    def held(self) -> list[Call]:
        return [step.call for step in self.steps if step.held]

    def _gate(self, tool: Tool, given: dict[str, Any]) -> Any:
        if delegates(tool):
            return _invoke(tool, given, self._gate)
        call = Call(tool.spec.name, check_arguments(tool, given))
        if self._replayed < len(self.past):
            self._replayed += 1
            return self.past[self._replayed - 1].replay()
        if not tool.spec.read_only:
            self.steps.append(Step(call, changes=True, held=True))
            stand_in = True if tool.spec.returns == "bool" else {NOT_YET_KNOWN: True}
            return stand_in if self.optimistic else None
        if NOT_YET_KNOWN in call.key:
            raise ProgramError("this read needs the result of a change")
        if call.key not in self.reads:
            self.reads[call.key] = make(Step(call, changes=False), tool)
        self.steps.append(self.reads[call.key])
        return self.steps[-1].replay()


class Forecast(NamedTuple):
    plan: Plan
    steps: list[Step]
    output: Any
    """ABSENT when it depends on the result of a change."""
    error: ProgramError | None
    """A failure that no change's result could prevent."""


def forecast(script: Script, reads: Reads, past: Sequence[Step] = ()) -> Forecast:
    """Rehearse twice, with unlike stand-ins for results: what differs is not yet known."""
    first = Rehearsal(script, reads, past).run()
    if not first.held:
        return Forecast(Plan([]), first.steps, first.output, first.error)
    second = Rehearsal(script, reads, past, optimistic=False).run()
    steps = []
    for step, other in zip(first.steps, second.steps, strict=False):
        if step.call.key != other.call.key:
            break
        steps.append(step)
    same_end = str(first.error) == str(second.error)
    alike = same_end and len(steps) == len(first.steps) == len(second.steps)
    first_change = next(index for index, step in enumerate(steps) if step.held)
    read_too_early = any(not step.held for step in steps[first_change:])
    partial = not alike or bool(first.error and read_too_early)
    plan = Plan([step.call for step in steps if step.held], partial)
    known = not partial and first.output == second.output
    return Forecast(
        plan, steps, first.output if known else ABSENT, None if partial else first.error
    )
