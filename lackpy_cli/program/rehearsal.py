"""Find the changes that a program would make, by running it with those calls held back."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.core.call.context import CallContext
from lackpy_cli.core.errors import ProgramError
from lackpy_cli.core.spec.specs import ABSENT
from lackpy_cli.core.text.values import dumps
from lackpy_cli.program.execution import Execution, Halt, Program
from lackpy_cli.program.instrument import Signal
from lackpy_cli.program.plan import Call, Plan, Step
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.trace import Replay

NOT_YET_KNOWN = "<the result of a change that has not been made>"


class Rehearsal(NamedTuple):
    plan: Plan
    steps: list[Step]
    output: Any
    """ABSENT when it depends on a change."""
    error: ProgramError | None
    """A failure that no change could prevent."""
    warnings: list[str]
    printed: str


def rehearse(program: Program, reads: ReadCache, past: Sequence[Step] = ()) -> Rehearsal:
    """Make the program's reads alone, and show nothing. `past` is the trace of a run under way."""
    first = _Pass(reads, past, succeeds=True).run(program)
    if not first.held:
        return Rehearsal(
            Plan([]), first.steps, first.output, first.error, first.warnings, "".join(first.printed)
        )
    # What differs under other stand-ins for the changes' results is not yet known.
    steps = list(takewhile(lambda step: not step.held, first.steps))
    second = _Pass(reads, [*past, *steps], succeeds=False).run(program)
    second_steps = [*steps, *second.steps]
    for step, other in zip(first.steps[len(steps) :], second.steps, strict=False):
        if step.call.key != other.call.key:
            break
        steps.append(step)
    same_calls = len(steps) == len(first.steps) == len(second_steps)
    same_end = str(first.error) == str(second.error)
    is_certain = same_calls and same_end and not (first.guessed or first.halted or second.halted)
    if is_certain:
        output = first.output if first.output == second.output else ABSENT
        error = first.error
    else:
        output, error = ABSENT, None
    is_whole = is_certain or (same_calls and first.no_more_changes and not first.guessed)
    plan = Plan([step.call for step in steps if step.held], partial=not is_whole)
    return Rehearsal(plan, steps, output, error, first.warnings, "")


class _Pass(Execution):
    def __init__(self, reads: ReadCache, past: Sequence[Step], *, succeeds: bool) -> None:
        super().__init__(reads, Replay(past), [self._hold_back_changes])
        self._succeeds = succeeds
        self._programs_at_last_change = 0
        self._values_changed: set[str] = set()
        self._keys_read: set[str] = set()
        self.steps: list[Step] = []
        self.held = 0
        self.guessed = False
        """It went on past a read whose answer a change that was held back might have altered."""
        self.halted = False
        self.no_more_changes = False
        self.output: Any = None
        self.error: ProgramError | None = None
        self.warnings: list[str] = []
        self.printed: list[str] = []

    def run(self, program: Program) -> "_Pass":
        with CallContext(quiet=True, settings={"rehearsal": True}).active() as context:
            try:
                self.output = self.play(program, self.printed.append)
            except ProgramError as error:
                self.error = error
            except Halt:
                self.halted = True
        self.warnings = context.warnings
        return self

    @property
    def is_live(self) -> bool:
        return super().is_live and not self.held

    def signal(self, signal: Signal, depth: int) -> None:
        if signal is Signal.DECISIVE and self.held:
            raise Halt
        # A saved program's last change is the last of all only if it is itself called last.
        if depth <= self._programs_at_last_change:
            if signal is Signal.LAST_CHANGE:
                self._programs_at_last_change = depth + 1
            elif signal is Signal.NO_MORE_CHANGES:
                self.no_more_changes = True

    def _hold_back_changes(self, tool_call: ToolCall, proceed: Proceed) -> Any:
        call = Call.of(tool_call)
        if self.held and NOT_YET_KNOWN in call.key:
            raise Halt
        if tool_call.delegates and not self.reads.peek(call):
            return proceed(tool_call)
        if tool_call.tool.spec.read_only:
            return self._read(call, lambda: proceed(tool_call))
        self.steps.append(Step(call, changes=True, held=True))
        self.held += 1
        self._values_changed.update(map(dumps, call.args.values()))
        if (self.depth(tool_call) or 0) < self._programs_at_last_change:
            self.no_more_changes = True
        return self._stand_in(tool_call.tool.spec.returns)

    def _stand_in(self, returns: str) -> Any:
        if not self._succeeds:
            return None
        return True if returns == "bool" else {NOT_YET_KNOWN: True}

    def _read(self, call: Call, send: Callable[[], Any]) -> Any:
        if self.held:
            # A loop that reads each record and then changes it should be one question, so a read
            # about something new goes on. Any other is likely to see what the changes did.
            is_about_something_new = call.key not in self._keys_read and any(
                dumps(value) not in self._values_changed for value in call.args.values()
            )
            if self.no_more_changes or not is_about_something_new:
                raise Halt
            self.guessed = True
        self._keys_read.add(call.key)
        step = self.reads.peek(call) or self.reads.add(Step(call, changes=False).make(send))
        self.steps.append(step)
        return step.replay()
