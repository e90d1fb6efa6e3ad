"""Check a program, get its changes approved, and run it with a trace."""

import datetime
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lackpy_cli.catalog.kits import Kit, kit_grade
from lackpy_cli.catalog.tool import Tool, check_arguments
from lackpy_cli.core.call.notices import tell
from lackpy_cli.core.errors import ApprovalDenied, LackpyError, ProgramError, explain
from lackpy_cli.core.spec.specs import ABSENT
from lackpy_cli.program.check import mistakes, parse, tools_used
from lackpy_cli.program.outcome import Outcome
from lackpy_cli.program.plan import (
    Call,
    Forecast,
    Gate,
    Plan,
    Reads,
    Step,
    delegates,
    forecast,
    make,
)
from lackpy_cli.program.sandbox import Moment, run_sandboxed

MAX_LISTED = 20

Approve = Callable[[Plan], object]


@dataclass
class Program:
    code: str
    kit: Kit
    variables: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def used(self) -> Kit:
        return {name: self.kit[name] for name in tools_used(parse(self.code), self.kit)}

    @cached_property
    def _moment(self) -> Moment | None:
        if kit_grade(self.used).read_only:
            return None
        return Moment(datetime.datetime.now(datetime.UTC), int.from_bytes(os.urandom(4)))

    def check(self) -> None:
        specs = {name: tool.spec for name, tool in self.kit.items()}
        if found := mistakes(self.code, specs, self.variables):
            raise found[0] if len(found) == 1 else ProgramError("\n".join(map(str, found)))

    def play(self, gate: Gate, printed: Callable[[str], object] = lambda text: None) -> Any:
        specs = {name: tool.spec for name, tool in self.used.items()}

        def call(name: str, args: dict[str, Any]) -> Any:
            return gate(self.kit[name], args)

        return run_sandboxed(
            self.code, specs, call, self.variables, moment=self._moment, printed=printed
        )


class _Halt(BaseException):
    """Ends a run from inside a call. Nothing on the way, least of all the program, catches it."""


def run_program(
    program: Program, approve: Approve | None, *, dry_run: bool = False, reads: Reads | None = None
) -> Outcome:
    """Failures are in the outcome. `reads` are fresh ones, which a run that only reads may use."""
    outcome = Outcome(program.code, kit_grade(program.kit))
    start = time.perf_counter()
    try:
        program.check()
        _Run(program, approve, outcome).start(dry_run, {} if reads is None else reads)
    except LackpyError as error:
        outcome.error = error
    outcome.execution_seconds = time.perf_counter() - start
    return outcome


class _Run:
    def __init__(self, program: Program, approve: Approve | None, outcome: Outcome) -> None:
        self._program = program
        self._approve = approve
        self._outcome = outcome
        self._approved: list[Call] = []
        self._made: list[Step] = []
        self._reads: Reads = {}

    def start(self, dry_run: bool, reads: Reads) -> None:
        outcome = self._outcome
        if kit_grade(self._program.used).read_only:
            self._reads = reads
            return self._for_real()
        printed: list[str] = []
        expected = forecast(lambda gate: self._program.play(gate, printed.append), reads)
        outcome.plan, outcome.steps = expected.plan, expected.steps
        if expected.error:
            note = "; nothing was changed" if expected.plan else ""
            raise ProgramError(expected.error.reason + note, expected.error.line)
        if dry_run or not expected.plan:
            outcome.output = None if expected.output is ABSENT else expected.output
            return _show("" if expected.plan else "".join(printed))
        self._ask(expected.plan)
        return self._for_real()

    def _for_real(self) -> None:
        self._outcome.steps = []
        try:
            self._outcome.output = self._program.play(self._gate, _show)
        except _Halt as halt:
            raise self._with_account(halt.args[0]) from None
        except LackpyError as error:
            raise self._with_account(error) from None
        except KeyboardInterrupt:
            if self._outcome.plan:
                tell(str(self._with_account(ProgramError("interrupted"))))
            raise

    def _gate(self, tool: Tool, given: dict[str, Any]) -> Any:
        call = Call(tool.spec.name, check_arguments(tool, given))
        if delegates(tool):
            self._outcome.steps.append(step := Step(call, changes=False))
            return make(step, tool, self._gate).replay()
        if not tool.spec.read_only:
            self._clear(call)
        step = self._reads.pop(call.key, Step(call, changes=not tool.spec.read_only))
        self._outcome.steps.append(step)
        self._made.append(step)
        return (step if step.done else make(step, tool)).replay()

    def _clear(self, call: Call) -> None:
        """Let a change through: one that was not approved brings a new plan and a new question."""
        if call.key not in (approved.key for approved in self._approved):
            ahead: Forecast = forecast(self._program.play, {}, self._made)
            agrees = ahead.plan.calls and ahead.plan.calls[0].key == call.key
            try:
                self._ask(ahead.plan if agrees else Plan([call], partial=True))
            except ApprovalDenied as denial:
                raise _Halt(denial) from None
        del self._approved[[approved.key for approved in self._approved].index(call.key)]

    def _ask(self, plan: Plan) -> None:
        self._outcome.plan, self._approved = plan, list(plan.calls)
        try:
            approved = self._approve is not None and self._approve(plan)
        except Exception as error:
            raise ApprovalDenied(explain(error)) from None
        if not approved:
            raise ApprovalDenied(f"not approved: {_listed(plan.calls)}")

    def _with_account(self, error: LackpyError) -> LackpyError:
        """After any change, a failure says what was and was not done."""
        changes = [step for step in self._made if step.changes]
        if not changes:
            return error
        parts = {
            "done": [step.call for step in changes if step.done and not step.error],
            "failed": [step.call for step in changes if step.error],
            "outcome unknown": [step.call for step in changes if not step.done],
            "not done": self._approved,
        }
        lines = [f"{label}: {_listed(calls)}" for label, calls in parts.items() if calls]
        return ProgramError("\n".join([str(error), *lines, "nothing was retried or undone"]))


def _listed(calls: list[Call]) -> str:
    more = f" and {len(calls) - MAX_LISTED} more" if len(calls) > MAX_LISTED else ""
    return ", ".join(map(str, calls[:MAX_LISTED])) + more


def _show(printed: str) -> None:
    if printed:
        tell(printed.removesuffix("\n"))
