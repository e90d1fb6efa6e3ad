"""Find the changes that a program would make, by running it with those calls held back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lackpy_cli.call.context import CallContext, Interceptor
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import ProgramError
from lackpy_cli.program.approval import Approver, Gate
from lackpy_cli.program.dialect import Unknowns
from lackpy_cli.program.execution import Execution, Halt, OwnCalls, Program, unknown_arguments
from lackpy_cli.program.plan import Call, Plan, Step, next_label
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.sandbox import Undecided
from lackpy_cli.program.unknown import holds_unknown, marker
from lackpy_cli.spec.specs import ABSENT
from lackpy_cli.text.values import dumps

Stub = Callable[[ToolCall], Any]
"""Gives the reply that a test has for a call, or ABSENT."""


class Rehearsal(NamedTuple):
    plan: Plan
    steps: list[Step]
    output: Any
    """ABSENT when it depends on a change."""
    error: ProgramError | None
    """A failure that no change could prevent."""
    warnings: list[str]
    printed: str


def rehearse(
    program: Program, reads: ReadCache, past: Sequence[Step] = (), stub: Stub | None = None
) -> Rehearsal:
    """Make the program's reads alone, and show nothing. `past` is the trace of a run under way."""
    rehearsal = _Pass(reads, past, stub, may_guess=True)
    found = rehearsal.run(program)
    if not rehearsal.guessed or found.plan.partial:
        return found
    # A guess hides whether that read decides which changes follow. A pass without any shows it.
    if _Pass(reads, past, stub, may_guess=False).run(program).plan.partial:
        return found._replace(plan=replace(found.plan, partial=True), output=ABSENT, error=None)
    return found


class _Pass(Execution):
    def __init__(
        self, reads: ReadCache, past: Sequence[Step], stub: Stub | None, *, may_guess: bool
    ) -> None:
        self._text: list[str] = []
        super().__init__(reads, past, self._text.append)
        self.guessed = False
        """It made a read whose answer a change that was held back might have altered."""
        self._may_guess = may_guess
        self._stub = stub
        self._past = past
        self._steps: list[Step] = []
        self._held: list[Step] = []
        self._counts: dict[str, int] = {}
        self._values_changed: set[str] = set()
        self._keys_read: set[str] = set()
        self._read_at_first = {step.call.tool for step in past if not step.changes}
        self._is_partial = False

    def run(self, program: Program) -> Rehearsal:
        output, error = ABSENT, None
        with CallContext(quiet=True, settings={"rehearsal": True}).active() as context:
            try:
                output = self.play(program)
            except ProgramError as failure:
                error = None if self._is_partial else failure
            except Halt:
                self._is_partial = True
        calls = [step.call for step in self._held]
        overwrites = [path for step in self._held for path in step.overwrites]
        plan = Plan(calls, self._is_partial, program.code, overwrites, [*self._past, *self._steps])
        output = ABSENT if output is ABSENT or holds_unknown(output) else output
        printed = "" if self._held else "".join(self._text)
        return Rehearsal(plan, self._steps, output, error, context.warnings, printed)

    def links(self) -> list[Interceptor]:
        # No change gets as far as this gate. It stands in for the one that would ask.
        return [OwnCalls(self, self._hold_back_changes), Gate(Approver())]

    @property
    def is_live(self) -> bool:
        return super().is_live and not self._held and self._stub is None

    def _unknowns(self, program: Program, *, is_inner: bool) -> Unknowns:
        if self._has_gaps or (is_inner and self.unknown_outcomes):
            return Unknowns.FROM_THE_START
        return Unknowns.NONE if program.read_only else Unknowns.AFTER_A_CHANGE

    def undecided(self, error: Undecided) -> BaseException:
        return Halt() if self._held else super().undecided(error)

    def meet_gaps(self, call: ToolCall) -> None:
        if not self._held:
            super().meet_gaps(call)

    def _hold_back_changes(self, call: ToolCall, proceed: Proceed) -> Any:
        if self._held:
            call = replace(call, unknown=unknown_arguments(call))
        reply = self._stub(call) if self._stub else ABSENT
        if call.delegates and reply is ABSENT and not self.reads.peek(Call.of(call)):
            return proceed(call)
        if not call.tool.spec.read_only:
            return self._hold(call, reply)
        if reply is ABSENT:
            return self._read(call, proceed)
        self._steps.append(Step(Call.of(call), changes=False, result=reply))
        return reply

    def _hold(self, call: ToolCall, reply: Any) -> Any:
        step = replace(Step.of(call), changes=True, held=True)
        self._steps.append(step)
        self._held.append(step)
        self._values_changed.update(map(dumps, step.call.args.values()))
        for parent in call.ancestors(self._starter):
            # Nobody can tell what a provider's own code makes of an unknown value.
            binding = parent.tool.binding
            self._is_partial |= binding.provider.program(binding.spec) is None
        label = next_label(step.call.tool, self._counts)
        return self._unknown(label) if reply is ABSENT else reply

    def _read(self, tool_call: ToolCall, proceed: Proceed) -> Any:
        call = Call.of(tool_call)
        if not self._held:
            self._read_at_first.add(call.tool)
        elif tool_call.unknown or not (self._may_guess and self._is_about_the_next_record(call)):
            return self._unknown(f"{call.tool}()")
        self._keys_read.add(call.key)
        step = self.reads.peek(call)
        step = step or self.reads.add(Step(call, changes=False).make(lambda: proceed(tool_call)))
        if self._held and step.error:
            return self._unknown(f"{call.tool}()")
        self.guessed |= bool(self._held)
        self._steps.append(step)
        return step.replay()

    def _is_about_the_next_record(self, call: Call) -> bool:
        """A loop that reads each record and then changes it should show what it sends.

        So its reads are made, on the guess that one record's change leaves the others alone. Any
        other read after a change is likely to see what that change did.
        """
        is_new = any(dumps(value) not in self._values_changed for value in call.args.values())
        return is_new and call.tool in self._read_at_first and call.key not in self._keys_read

    def _unknown(self, source: str) -> str:
        self.unknown_outcomes += 1
        return marker(source)
