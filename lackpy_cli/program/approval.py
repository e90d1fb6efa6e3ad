"""The approval gate: the one link that holds each change to what was approved.

An `Approver` is a way of asking: a terminal, a Python callback, a plan file or an MCP client.
"""

from collections.abc import Callable, Sequence
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall
from lackpy_cli.errors import AccessDenied, ApprovalDenied, explain
from lackpy_cli.program.plan import Call, Moment, Plan, Step, listed
from lackpy_cli.program.unknown import matches

Approve = Callable[[Plan], object]
"""Says whether a plan may go ahead. It may raise ApprovalDenied to say why not."""


class AwaitingApproval(ApprovalDenied):
    """The call has stopped for a question, and has not ended: the answer will continue it."""


class Approver:
    """A way of asking. With no `ask`, every change is denied."""

    past: Sequence[Step] = ()
    """The trace of an earlier run of the same program, to go on from."""
    moment: Moment | None = None
    """The clock and seed of that run."""

    def __init__(
        self, ask: Approve | None = None, *, unattended: bool = False, rehearses: bool = True
    ) -> None:
        self.ask = ask
        self.unattended = unattended
        """It answers at once, so what was read before the question is still fresh after it."""
        self.looks_ahead = not unattended
        """After a partial plan, it wants to be asked about as many changes at once as it can."""
        self.rehearses = rehearses
        """It wants a program's changes together and beforehand, and not one by one."""

    def __call__(self, plan: Plan) -> object:
        return self.ask is not None and self.ask(plan)

    def needs_approval(self, tool: Tool) -> bool:
        return not tool.spec.read_only

    def review(self, plan: Plan, steps: Sequence[Step]) -> None:
        """Sees each rehearsal before the first change, even an empty plan's. It may raise."""

    def note(self, steps: Sequence[Step]) -> None:
        """Sees the trace just before each change, which is its last step, and just after."""


AS_TYPED = Approver(lambda plan: True, unattended=True, rehearses=False)
"""For a call that is its own approval, as when a person types `lackpy call`."""


class Gate:
    """A link. Each approval is good for one call; a change that has none is asked about."""

    def __init__(
        self, approver: Approver, plan_from: Callable[[Call], Plan] = lambda call: Plan([call])
    ) -> None:
        """`plan_from` gives the plan to ask about when a change comes that was not approved."""
        self.approver = approver
        self.plan: Plan | None = None
        """The last one that was asked about."""
        self._plan_from = plan_from
        self._starter = current_call().tool_call
        self._is_approved = False
        self._unused: list[tuple[str, Call]] = []
        self._given_up: list[Call] = []
        self._results: dict[str, Any] = {}

    @staticmethod
    def in_force() -> "Gate | None":
        """The gate that a call made here would meet first."""
        links = current_call().interceptors
        return next((link for link in links if isinstance(link, Gate)), None)

    @staticmethod
    def to_take_over() -> "Gate | None":
        """The gate that leaves the call in progress to be approved by its inner calls, if any."""
        gate, call = Gate.in_force(), current_call().tool_call
        return gate if gate and call and call.delegates and not gate._tools_around(call) else None

    @property
    def unused(self) -> list[Call]:
        """The calls that were asked about and have not been made."""
        return [*(call for _, call in self._unused), *self._given_up]

    def require(self, plan: Plan) -> bool:
        """Get a plan approved, unless all of it is. Returns whether it asked.

        Raises ApprovalDenied, which no program can catch.
        """
        spare = self.unused if self._is_approved else []
        is_new = sum(_remove(call, spare) for call in plan) < len(plan)
        self.plan, self._unused = plan, list(zip(plan.labels(), plan.calls, strict=True))
        self._results = {}
        if is_new:
            self._is_approved, self._given_up = False, spare
            self._ask(plan)
            self._is_approved, self._given_up = True, []
        else:
            warn_of_unused(spare, plan.steps)
        return is_new

    def _ask(self, plan: Plan) -> None:
        try:
            with current_call().waiting_for_person():
                approved = self.approver(plan)
        except ApprovalDenied:
            raise
        except Exception as error:
            raise ApprovalDenied(explain(error)) from error
        if not approved:
            raise ApprovalDenied(f"not approved: {listed(plan.shown())}")

    def __call__(self, tool_call: ToolCall, proceed: Proceed) -> Any:
        needs_approval = self.approver.needs_approval
        if tool_call.delegates or not needs_approval(tool_call.tool):
            return proceed(tool_call)
        # No plan can show the calls that a tool's own code makes. Its approval covers them.
        if around := self._tools_around(tool_call):
            if any(needs_approval(tool) or tool.spec.read_only for tool in around):
                return proceed(tool_call)  # Under a read-only tool, the chain's end refuses it.
            raise AccessDenied(f"not approved: {Call.of(tool_call)}")
        call = Call.of(tool_call)
        if not (label := self._use_up(call)):
            self.require(self._plan_from(call))
            label = self._use_up(call)
        result = self._results[label] = proceed(tool_call)
        return result

    def _tools_around(self, call: ToolCall) -> list[Tool]:
        """The tools whose own code led to this call, saved programs aside."""
        return [each.tool for each in call.ancestors(self._starter) if not each.delegates]

    def _use_up(self, call: Call) -> str:
        """The label of the approval that covers this call; empty if there is none."""
        for index, (label, approved) in enumerate(self._unused if self._is_approved else ()):
            if approved.tool == call.tool and matches(approved.args, call.args, self._results):
                del self._unused[index]
                return label
        return ""


def _remove(call: Call, calls: list[Call]) -> bool:
    key = call.key
    index = next((index for index, each in enumerate(calls) if each.key == key), None)
    if index is not None:
        del calls[index]
    return index is not None


def warn_of_unused(calls: list[Call], steps: Sequence[Step]) -> None:
    if calls:
        warn(f"approved, but in the end not called for: {listed(Plan(calls, steps=steps).shown())}")
