"""Find the changes that a program would make, by running it with those calls held back."""

import ast
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from lackpy_cli.call.context import CallContext
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import ProgramError
from lackpy_cli.program.check import parse
from lackpy_cli.program.execution import Execution, Halt, Program
from lackpy_cli.program.instrument import Signal
from lackpy_cli.program.plan import Call, Plan, Step
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.trace import Replay
from lackpy_cli.spec.specs import ABSENT
from lackpy_cli.text.values import dumps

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
    # The first pass gave each change a stand-in for its result. The second gives None, and what
    # then differs is not yet known.
    before = list(takewhile(lambda step: not step.held, first.steps))
    second = _Pass(reads, [*past, *before], succeeds=False).run(program)
    steps = _agreed_steps(first, second, len(before))
    same_calls = len(steps) == len(first.steps) >= len(before) + len(second.steps)
    reached_the_end = not (first.halted or first.error)
    same_end = not (first.halted or second.halted) and str(first.error) == str(second.error)
    is_whole = same_calls and (reached_the_end or same_end or first.no_more_changes)
    plan = Plan([step.call for step in steps if step.held], partial=first.guessed or not is_whole)
    if plan.partial or not same_end:
        return Rehearsal(plan, steps, ABSENT, None, first.warnings, "")
    output = first.output if first.output == second.output else ABSENT
    return Rehearsal(plan, steps, output, first.error, first.warnings, "")


def _agreed_steps(first: "_Pass", second: "_Pass", replayed: int) -> list[Step]:
    for index, other in enumerate(second.steps, replayed):
        if index == len(first.steps) or first.steps[index].call.key != other.call.key:
            return first.steps[:index]
    # A program that looks into a result fails on None, which says nothing about its changes:
    # had that result been decisive, the first pass would have halted there.
    if second.error:
        return first.steps
    return first.steps[: replayed + len(second.steps)]


def _stand_in_record(program: Program) -> dict[str, Any]:
    """A record with every key that the program looks up, so that it gets past `result["id"]`."""
    record: dict[str, Any] = {NOT_YET_KNOWN: True}
    for node in ast.walk(parse(program.code)):
        keys = []
        while isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            keys.append(node.slice.value)
            node = node.value
        inner = record
        for key in reversed(keys):
            inner = inner.setdefault(str(key), {NOT_YET_KNOWN: True})
    return record


class _Pass(Execution):
    def __init__(self, reads: ReadCache, past: Sequence[Step], *, succeeds: bool) -> None:
        super().__init__(reads, Replay(past), [self._hold_back_changes])
        self._succeeds = succeeds
        self._record: dict[str, Any] = {}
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
        self._record = _stand_in_record(program)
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
        return True if returns == "bool" else self._record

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
