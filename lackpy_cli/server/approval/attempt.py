"""One attempt at a call whose changes may need approval: it ends in a result, or in a question."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall
from lackpy_cli.errors import AccessDenied, ApprovalDenied, ToolError
from lackpy_cli.observability.outcomes import AwaitingApproval
from lackpy_cli.program.plan import Call, Plan, Step
from lackpy_cli.server.approval.checkpoint import Checkpoint
from lackpy_cli.system.cache import digest
from lackpy_cli.text.values import dumps

if TYPE_CHECKING:
    from lackpy_cli.server.snapshot import View


@dataclass(frozen=True)
class Question:
    plan: Plan
    digest: str
    """Of the calls, and of what each tool is declared to do."""
    checkpoint: Checkpoint
    is_second_look: bool
    """A plan was approved, but the calls would now be other ones."""


class Attempt:
    def __init__(self, view: "View", checkpoint: Checkpoint) -> None:
        self.question: Question | None = None
        self._view = view
        self._checkpoint = checkpoint
        self._approved_plan = checkpoint.approved
        self._approved_calls: list[str] = []

    def approve(self, plan: Plan) -> bool:
        """Whether the plan may go ahead. If a person has yet to see it, it becomes the question."""
        tools = [self._view.planned_tool(call.tool) for call in plan.calls]
        self._check_roles(plan, tools)
        if not any(tool is None or self._view.must_ask(tool) for tool in tools):
            return True
        plan_digest = digest(*(call.key for call in plan.calls), *map(_definition, tools))
        approved, self._approved_plan = self._approved_plan, None
        if approved == plan_digest:
            self._approved_calls = [call.key for call in plan.calls]
            return True
        checkpoint = replace(self._checkpoint, approved=None)
        self.question = Question(plan, plan_digest, checkpoint, is_second_look=bool(approved))
        return False

    def require_approval(self, call: ToolCall, proceed: Proceed) -> Any:
        """A link. Whatever led to a change, only one that a person approved gets past, once."""
        is_asked_about = self._view.must_ask(call.tool) and not call.delegates
        if is_asked_about and not _is_covered(call, self._view):
            change = Call.of(call)
            if change.key not in self._approved_calls:
                raise AccessDenied(f"not approved: {change}")
            self._approved_calls.remove(change.key)
        return proceed(call)

    def run_program(self, code: str, kit: Kit) -> Any:
        """Its value. Raises ToolError, also where it has stopped for a question."""
        from lackpy_cli.program.approval import ApproveAll
        from lackpy_cli.program.runner import Program, run_program
        from lackpy_cli.program.sandbox import Moment

        started = datetime.datetime.fromtimestamp(self._checkpoint.started, datetime.UTC)
        program = Program(code, kit, moment=Moment(started, self._checkpoint.seed))
        has_rules = self._view.permit or self._view.may_ask
        approve = self.approve if has_rules else ApproveAll()
        outcome = run_program(program, approve, past=self._checkpoint.steps)
        if self.question:
            self._note_steps(self.question, outcome.steps)
            raise AwaitingApproval("a person is being asked")
        if isinstance(outcome.error, ApprovalDenied):
            raise AccessDenied(str(outcome.error))
        if outcome.error:
            raise ToolError(str(outcome.error))
        return outcome.output

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def _note_steps(self, question: Question, steps: list[Step]) -> None:
        only_rehearsed = any(step.held for step in steps)
        if any(step.changes for step in steps) and not only_rehearsed:
            made = [step for step in steps if not step.delegates]
            self.question = replace(question, checkpoint=replace(question.checkpoint, steps=made))

    def _check_roles(self, plan: Plan, tools: list[Tool | None]) -> None:
        """Nobody should be asked for, and no program should begin, what a role will refuse."""
        if permit := self._view.permit:
            for call, tool in zip(plan.calls, tools, strict=True):
                if tool:
                    permit.check(tool, call.args)


_current: ContextVar[Attempt] = ContextVar("lackpy_attempt")


def current_attempt() -> Attempt:
    return _current.get()


def _is_covered(call: ToolCall, view: "View") -> bool:
    """The approval of a tool covers the calls that its own code makes, which no plan can show."""
    parent = call.parent
    while parent and (parent.delegates or not view.must_ask(parent.tool)):
        parent = parent.parent
    return parent is not None


def _definition(tool: Tool | None) -> str:
    """An edit to a manifest can send the same call somewhere else."""
    if tool is None:
        return ""
    spec = tool.binding.spec
    of_source = spec.source and spec.source.provider_config
    return dumps([spec.provider, spec.provider_config, of_source, spec.fixed, dict(tool.fixed)])
