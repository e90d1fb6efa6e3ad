"""Check a program, rehearse it, get its changes approved, and run it with a trace."""

import time
from collections.abc import Callable, Sequence

from lackpy_cli.call.context import CallContext
from lackpy_cli.call.notices import tell, warn
from lackpy_cli.catalog.kits import kit_grade
from lackpy_cli.errors import ApprovalDenied, LackpyError, ProgramError
from lackpy_cli.program.approval import Approval, ApproveAll, listed
from lackpy_cli.program.approval import Approve as Approve
from lackpy_cli.program.execution import Execution, Halt
from lackpy_cli.program.execution import Program as Program
from lackpy_cli.program.outcome import Outcome
from lackpy_cli.program.plan import Call, Plan, Step
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.rehearsal import Rehearsal, rehearse
from lackpy_cli.program.trace import Replay, Trace
from lackpy_cli.spec.specs import ABSENT

# Looking ahead replays the run so far. These keep a long run's replays in proportion to it.
FREE_REPLAYS = 400
REPLAYS_PER_STEP = 2


def run_program(
    program: Program,
    approve: Approve | None,
    *,
    dry_run: bool = False,
    reads: ReadCache | None = None,
    past: Sequence[Step] = (),
    expect: Callable[[Plan], object] | None = None,
) -> Outcome:
    """Failures are in the outcome.

    `reads` were made a moment ago, and need not be made again. `past` is the trace of an earlier
    run of the same program, to go on from. `expect` sees the plan before anything is asked, even
    an empty one, and again just before the first change; it may raise to refuse it.
    """
    run = _Run(program, approve, reads or ReadCache(), past)
    start = time.perf_counter()
    with CallContext().active() as context:
        try:
            program.check()
            run.start(dry_run, expect)
        except LackpyError as error:
            run.outcome.error = error
    run.outcome.warnings = context.warnings
    run.outcome.execution_seconds = time.perf_counter() - start
    return run.outcome


class _Run:
    def __init__(
        self, program: Program, approve: Approve | None, reads: ReadCache, past: Sequence[Step]
    ) -> None:
        self.outcome = Outcome(program.code, kit_grade(program.kit), moment=program.moment)
        self._program = program
        self._reads = reads
        self._past = past
        self._nobody_is_asked = isinstance(approve, ApproveAll)
        self._approval = Approval(approve, self._plan_from)
        self._trace = Trace(reads, past)
        self._replayed = 0
        self._outside = CallContext()

    def start(self, dry_run: bool, expect: Callable[[Plan], object] | None) -> None:
        if self._program.read_only:
            if expect:
                expect(Plan([]))
            self._for_real()
            return
        rehearsal = self._rehearse(expect)
        if dry_run or not rehearsal.plan:
            self.outcome.output = None if rehearsal.output is ABSENT else rehearsal.output
            _show(rehearsal.printed)
            return
        self._approval.ask(rehearsal.plan)
        if not self._nobody_is_asked:
            self._reads.clear()  # The world may have moved on while a person thought it over.
            if expect:
                self._rehearse(expect)
        self._for_real()

    def _rehearse(self, expect: Callable[[Plan], object] | None) -> Rehearsal:
        rehearsal = rehearse(self._program, self._reads, self._past)
        self.outcome.plan, self.outcome.steps = rehearsal.plan, [*self._past, *rehearsal.steps]
        for warning in rehearsal.warnings:  # Whoever approves must know of a list cut short.
            warn(warning)
        if rehearsal.error:
            unchanged = "nothing was changed" if rehearsal.plan and not self._past else ""
            raise ProgramError(rehearsal.error.message, hint=rehearsal.error.hint or unchanged)
        if expect:
            expect(rehearsal.plan)
        return rehearsal

    def _for_real(self) -> None:
        self.outcome.steps = self._trace.steps
        execution = Execution(self._reads, Replay(self._past), [self._approval, self._trace])
        try:
            self.outcome.output = execution.play(self._program, _show)
        except Halt as halt:
            raise self._with_account(halt.args[0]) from None
        except LackpyError as error:
            raise self._with_account(error) from None
        except KeyboardInterrupt:
            if self._approval.plan:
                tell(str(self._with_account(ProgramError("interrupted"))))
            raise
        finally:
            self.outcome.plan = self._approval.plan
        if self._approval.unused:
            warn(f"approved, but in the end not called for: {listed(self._approval.unused)}")

    def _plan_from(self, call: Call) -> Plan:
        """A change that was not approved, with as many of those after it as can be known."""
        steps = self._trace.steps
        replayed = self._replayed + len(steps)
        if self._nobody_is_asked or replayed > FREE_REPLAYS + REPLAYS_PER_STEP * len(steps):
            return Plan([call], partial=True)
        self._replayed = replayed
        with self._outside.active():
            plan = rehearse(self._program, ReadCache(), steps).plan
        if plan.calls and plan.calls[0].key == call.key:
            return plan
        return Plan([call], partial=True)

    def _with_account(self, error: LackpyError) -> LackpyError:
        """After any change, a failure says what was and was not done."""
        changes = [step for step in self._trace.steps if step.changes]
        if not changes:
            return error
        parts = {
            "done": [step.call for step in changes if step.done and not step.error],
            "failed": [step.call for step in changes if step.error],
            "outcome unknown": [step.call for step in changes if not step.done],
            "not done": self._approval.unused,
        }
        lines = [f"{label}: {listed(calls)}" for label, calls in parts.items() if calls]
        kind = ApprovalDenied if isinstance(error, ApprovalDenied) else ProgramError
        return kind("\n".join([str(error), *lines, "nothing was retried or undone"]))


def _show(printed: str) -> None:
    if printed:
        tell(printed.removesuffix("\n"))
