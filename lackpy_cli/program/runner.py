"""Check a program, rehearse it, get its changes approved, and run it with a trace."""

import time
from dataclasses import replace
from typing import Any

from lackpy_cli.call.context import CallContext, Interceptor, current_call
from lackpy_cli.call.notices import tell, warn
from lackpy_cli.catalog.kits import kit_grade
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import ApprovalDenied, Effect, LackpyError, ProgramError
from lackpy_cli.program.approval import AS_TYPED, Approver, AwaitingApproval, Gate, warn_of_unused
from lackpy_cli.program.execution import Execution, OwnCalls
from lackpy_cli.program.execution import Program as Program
from lackpy_cli.program.outcome import Outcome
from lackpy_cli.program.plan import Call, Plan, Step, account, concealer, listed
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.rehearsal import Rehearsal, rehearse
from lackpy_cli.program.unknown import readable
from lackpy_cli.spec.specs import ABSENT

# Looking ahead replays the run so far. These keep a long run's replays in proportion to it.
FREE_REPLAYS = 400
REPLAYS_PER_STEP = 2


def run_program(
    program: Program, approver: Approver, *, dry_run: bool = False, reads: ReadCache | None = None
) -> Outcome:
    """Failures are in the outcome. `reads` were made a moment ago, and need not be made again."""
    program = replace(program, moment=approver.moment or program.moment)
    start = time.perf_counter()
    with CallContext().active() as context:
        run = _Run(program, approver, reads or ReadCache())
        try:
            program.check()
            run.start(dry_run)
        except LackpyError as error:
            run.outcome.error = run.with_account(error)
        except KeyboardInterrupt:
            if any(step.changes for step in run.steps):
                tell(str(run.with_account(ProgramError("interrupted"))))
            raise
    run.outcome.warnings = context.warnings
    run.outcome.execution_seconds = time.perf_counter() - start
    return run.outcome


def call_program(program: Program) -> Any:
    """Run a program as the work of the call in progress, under that call's approval."""
    call = current_call().tool_call
    program.check()
    # Called from a program, it is part of that one's rehearsal, approval and trace.
    if call and (outer := Execution.around(call)):
        return outer.play_inside(program)
    gate = None if program.read_only else Gate.to_take_over()
    outcome = run_program(program, gate.approver if gate else AS_TYPED)
    if outcome.error:
        raise outcome.error
    return outcome.output


class _Run(Execution):
    def __init__(self, program: Program, approver: Approver, reads: ReadCache) -> None:
        super().__init__(reads, approver.past, _show)
        self.outcome = Outcome(
            program.code, kit_grade(program.kit), moment=program.moment, variables=program.variables
        )
        self.steps = list(approver.past)
        self._program = program
        self._approver = approver
        self._gate = Gate(approver, self._plan_from)
        self._outside = current_call()
        self._replayed = 0

    def start(self, dry_run: bool) -> None:
        if self._program.read_only:
            self._approver.review(Plan([]), [])
        elif dry_run or self._approver.rehearses:
            rehearsal = self._rehearse()
            if not dry_run and self._ask(rehearsal.plan):
                rehearsal = self._rehearse()  # The world may have moved on meanwhile.
                self._ask(rehearsal.plan)
            if dry_run or not rehearsal.plan:
                self.outcome.output = None if rehearsal.output is ABSENT else rehearsal.output
                _show(rehearsal.printed)
                return
        self.outcome.steps = self.steps
        try:
            output = self.play(self._program)
        finally:
            self.outcome.plan = self._gate.plan
        self.outcome.output = readable(output) if self._has_gaps else output
        warn_of_unused(self._gate.unused, self.steps)
        if unsure := [step.call for step in self.steps if step.effect is Effect.UNKNOWN]:
            warn(f"outcome unknown: {listed(Plan(unsure, steps=self.steps).shown())}")

    def _rehearse(self) -> Rehearsal:
        past = self._approver.past
        rehearsal = rehearse(self._program, self.reads, past)
        self.outcome.plan, self.outcome.steps = rehearsal.plan, [*past, *rehearsal.steps]
        for warning in rehearsal.warnings:  # Whoever approves must know of a list cut short.
            warn(warning)
        if rehearsal.error:
            unchanged = "nothing was changed" if rehearsal.plan and not past else ""
            raise ProgramError(rehearsal.error.message, hint=rehearsal.error.hint or unchanged)
        self._approver.review(rehearsal.plan, rehearsal.steps)
        return rehearsal

    def _ask(self, plan: Plan) -> bool:
        """Returns whether a person took time over it, so that what was read is stale."""
        took_time = self._gate.require(plan) and not self._approver.unattended
        if took_time:
            self.reads.clear()
        return took_time

    def links(self) -> list[Interceptor]:
        return [self._gate, OwnCalls(self, self._trace)]

    def _trace(self, call: ToolCall, proceed: Proceed) -> Any:
        step = self.reads.take(Call.of(call)) or Step.of(call)
        if step.changes:
            self.reads.clear()  # What was read ahead may no longer be true.
            self._approver.note([*self.steps, step])
        self.steps.append(step)
        if not step.done:
            step.make(lambda: proceed(call))
        if step.changes:
            self._approver.note(self.steps)
        return step.replay()

    def _plan_from(self, call: Call) -> Plan:
        """A change that was not approved, with as many of those after it as can be known."""
        alone = Plan([call], partial=True, steps=list(self.steps))
        replayed = self._replayed + len(self.steps)
        too_costly = replayed > FREE_REPLAYS + REPLAYS_PER_STEP * len(self.steps)
        if too_costly or not self._approver.looks_ahead:
            return alone
        self._replayed = replayed
        with self._outside.restored():
            plan = rehearse(self._program, ReadCache(), self.steps).plan
        return plan if plan.calls and plan.calls[0].key == call.key else alone

    def with_account(self, error: LackpyError) -> LackpyError:
        """After any change, a failure says what was and was not done, and is no mere denial."""
        changes = [step for step in self.steps if step.changes]
        all_refused = all(
            isinstance(step.error, ApprovalDenied) and step.effect is Effect.NONE
            for step in changes
        )
        if all_refused or isinstance(error, AwaitingApproval):
            return error
        lines = [str(error), *account(changes, self._gate.unused), "nothing was retried or undone"]
        conceal = concealer([*self.steps, *(self._gate.plan.steps if self._gate.plan else ())])
        return ProgramError(conceal("\n".join(lines)))


def _show(printed: str) -> None:
    if printed:
        tell(printed.removesuffix("\n"))
