"""`apply`: a plan file as the way of asking. It approves its own calls, each at most once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lackpy_cli.errors import ApprovalDenied, Effect, LackpyError, ProgramError, UsageError
from lackpy_cli.program.approval import Approver
from lackpy_cli.program.execution import not_kept
from lackpy_cli.program.journal import Journal
from lackpy_cli.program.outcome import Outcome
from lackpy_cli.program.plan import Call, Plan, Step, account, concealer, listed
from lackpy_cli.program.planfile import PlanFile
from lackpy_cli.program.runner import run_program
from lackpy_cli.program.target import PLAN_AGAIN, FindKit, file_digests
from lackpy_cli.program.unknown import (
    NOT_KEPT,
    from_readable,
    holds_unknown,
    marker,
    matches,
    replace_markers,
)
from lackpy_cli.spec.specs import ABSENT
from lackpy_cli.text.credentials import MASK
from lackpy_cli.text.values import dumps

_HOW_TO_SETTLE = (
    "look whether it was made, and apply again with --settle done if it was (and --result JSON, "
    "if a later call uses its result), or with --settle retry if it was not"
)


@dataclass(frozen=True)
class ApplyOptions:
    journal: Path
    again: bool = False
    settle: Literal["done", "retry"] | None = None
    """What a person has found out about a call whose outcome was unknown."""
    result: Any = ABSENT
    """What that call gave."""


def apply_plan(
    planned: PlanFile,
    find_kit: FindKit,
    options: ApplyOptions,
    approver: Approver,
    beyond: Approver | None,
) -> Outcome:
    """`approver` is asked about the plan's calls. `beyond` is asked about any others.

    Raises LackpyError where the plan cannot be begun.
    """
    if planned.plan.partial and beyond is None:
        raise ApprovalDenied(
            "the plan is partial: what its changes do decides which changes follow, and only a "
            "person at a terminal can approve those",
            "nothing was changed; to make it whole, have the program read and decide before its "
            "first change",
        )
    program = planned.program(find_kit)
    with Journal.open(options.journal, planned.id) as journal:
        applier = _Applier(planned, journal, options, approver, beyond)
        if not journal.is_under_way:  # Halfway, it may be a mended script that lets it finish.
            planned.target.require_scripts(program.kit, find_kit)
        outcome = run_program(program, applier)
        try:
            if not outcome.error:
                applier.finish()
        except LackpyError as error:
            outcome.error = ProgramError("\n".join([str(error), *account(outcome.steps)]))
        if outcome.error and _ends_in_doubt(outcome.steps):
            outcome.error = ProgramError(f"{outcome.error}\n{_HOW_TO_SETTLE}")
        return outcome


class _Applier(Approver):
    def __init__(
        self,
        planned: PlanFile,
        journal: Journal,
        options: ApplyOptions,
        approver: Approver,
        beyond: Approver | None,
    ) -> None:
        super().__init__(unattended=approver.unattended and not planned.plan.partial)
        self._planned = planned
        self._journal = journal
        self._approver = approver
        self._beyond = beyond
        self._conceal = concealer([])
        self._settled: Step | None = None
        self.past = self._steps_to_go_on_from(options)
        self._written = len(self.past)
        self._remaining = _after(planned.plan.calls, self.past)
        self._reviewed: Plan | None = None
        self._stopped: LackpyError | None = None
        if MASK in dumps([call.args for call in self._remaining]):
            # The secret that is still to be sent may have come from a read, so that is made again.
            for step in self.past:
                if not step.changes and holds_unknown(step.result):
                    step.done, step.result = False, None

    def _steps_to_go_on_from(self, options: ApplyOptions) -> list[Step]:
        journal = self._journal
        steps = list(journal.steps) if journal.is_under_way else []
        is_open = _ends_in_doubt(steps)
        if journal.finished and not options.again:
            raise ApprovalDenied(
                f"this plan has been applied already, as {journal.name} shows",
                "nothing was changed; --again makes its calls once more",
            )
        if options.settle and not is_open:
            raise UsageError("no call of this plan has an unknown outcome", "leave out --settle")
        if is_open and not options.settle:
            rest = account(steps, _after(self._planned.plan.calls, steps))
            reason = f"an earlier apply stopped at {steps[-1].call}, which may have been made"
            raise ProgramError("\n".join([reason, *rest, _HOW_TO_SETTLE]))
        if options.settle:  # The person has looked at what that call left behind.
            journal.files |= file_digests(steps[-1].overwrites)
        if options.settle == "done":
            step = self._settled = steps[-1]
            step.error, step.effect = None, Effect.NONE
            step.result = marker(NOT_KEPT) if options.result is ABSENT else options.result
        elif steps and steps[-1].state != "done":
            steps.pop()  # It was not made, so it is tried again, after reading afresh.
            while steps and not steps[-1].changes:
                steps.pop()
        return steps

    def review(self, plan: Plan, steps: Sequence[Step]) -> None:
        self._conceal = concealer([*self.past, *steps])
        for call in plan:
            if NOT_KEPT in dumps(call.args) and holds_unknown(call.args):
                raise not_kept(str(call))
        self._require_same_calls(plan)
        for name, now in file_digests(plan.overwrites).items():
            planned = self._planned.files.get(name, now)
            if now not in (planned, self._journal.files.get(name, planned)):
                raise ApprovalDenied(f"{name} was edited after the plan was made", self._way_out)
        self._reviewed = plan

    def _require_same_calls(self, plan: Plan) -> None:
        now = [call.concealed(self._conceal) for call in plan]
        agree = all(map(_covers, self._remaining, now))
        if self._planned.plan.partial:  # A person sees the rest, so it may be longer or shorter.
            is_same = agree and (bool(now) or not self._remaining)
        else:
            is_same = agree and len(now) == len(self._remaining) and not plan.partial
        if not is_same:
            lines = [
                "the program would now make other changes than the plan's",
                f"planned: {listed(self._remaining) or 'none'}",
                f"now: {listed(now) or 'none'}{', and perhaps more' if plan.partial else ''}",
                self._way_out,
            ]
            raise ApprovalDenied("\n".join(lines))

    @property
    def _way_out(self) -> str:
        if self.past:
            return "make a plan for what is left to do"
        return f"nothing was changed; {PLAN_AGAIN}"

    def __call__(self, plan: Plan) -> object:
        if plan is self._reviewed and len(plan) <= len(self._remaining):
            return self._approver(plan)
        if self._beyond is None:
            raise ApprovalDenied(f"not in the plan, and so not made: {listed(plan.shown())}")
        return self._beyond(plan)

    def note(self, steps: Sequence[Step]) -> None:
        if self._stopped:  # A program has caught the error, and tries to go on.
            raise self._stopped
        *_, change = own = [step for step in steps if not step.delegates]
        start = min(self._written, len(own) - 1)
        for step in own[start:]:
            self._conceal.learn(step.call.args, step.result)
        try:
            entries = [self._entry(index, own[index]) for index in range(start, len(own))]
            self._journal.write([*self._settlement(), *entries])
            self._written = len(own)
            if change.effect is Effect.UNKNOWN:  # A program may catch only what is known to fail.
                raise ProgramError(str(change.error))
        except LackpyError as error:
            self._stopped = error
            raise

    def finish(self) -> None:
        if self._stopped:
            raise self._stopped
        self._journal.write([*self._settlement(), {"finished": True}])

    def _settlement(self) -> list[dict[str, Any]]:
        """A person's word is written down only once it has proved enough to go on with."""
        step, self._settled = self._settled, None
        return [self._entry(len(self.past) - 1, step)] if step else []

    def _entry(self, index: int, step: Step) -> dict[str, Any]:
        record = step.to_record()
        entry = {"step": index, **record}
        for key in record.keys() & {"args", "result", "error", "wrong_use", "warnings"}:
            entry[key] = self._conceal(replace_markers(record[key], MASK))
        if entry.get("result") != record.get("result"):
            entry |= {"masked": True, "bytes": isinstance(step.result, bytes)}
        if step.overwrites:
            files = file_digests(step.overwrites)
            entry |= {"overwrites": list(files)} | ({"files": files} if step.done else {})
        return entry


def _ends_in_doubt(steps: Sequence[Step]) -> bool:
    """Whether the last change failed, and may have been made all the same."""
    changes = [step for step in steps if step.changes]
    return bool(changes) and changes[-1].effect is not Effect.NONE


def _covers(planned: Call, call: Call) -> bool:
    """Secrets may differ, so both are compared as a person sees them."""
    pattern, args = from_readable(planned.shown().args), call.shown().args
    return planned.tool == call.tool and matches(pattern, args, {})


def _after(planned: Sequence[Call], steps: Sequence[Step]) -> list[Call]:
    """The planned calls that come after the last change of these steps."""
    start = 0
    for step in steps:
        if step.changes:
            later = (n for n in range(start, len(planned)) if _covers(planned[n], step.call))
            start = next(later, start - 1) + 1
    return list(planned[start:])
