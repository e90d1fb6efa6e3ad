"""The link that lets a change through only if it was approved."""

from collections.abc import Callable, Sequence
from typing import Any

from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.errors import ApprovalDenied, explain
from lackpy_cli.program.execution import Halt
from lackpy_cli.program.plan import Call, Plan

MAX_LISTED = 20

Approve = Callable[[Plan], object]
"""Says whether a plan may go ahead. It may raise ApprovalDenied to say why not."""


class ApproveAll:
    """Nobody is asked, so a run under it need not read again after its rehearsal."""

    def __init__(self, before_first: Callable[[], object] | None = None) -> None:
        self._before_first = before_first

    def __call__(self, plan: Plan) -> bool:
        if self._before_first:
            self._before_first()
            self._before_first = None
        return True


def listed(calls: Sequence[Call]) -> str:
    text = ", ".join(map(str, calls[:MAX_LISTED]))
    if len(calls) > MAX_LISTED:
        text += f" and {len(calls) - MAX_LISTED} more"
    return text


class Approval:
    def __init__(self, approve: Approve | None, plan_from: Callable[[Call], Plan]) -> None:
        """`plan_from` gives the plan to ask about when a change comes that was not approved."""
        self._approve = approve
        self._plan_from = plan_from
        self.plan: Plan | None = None
        """The last one that was asked about."""
        self.unused: list[Call] = []
        """Its calls that have not been made. Each approval is good for one call."""

    def ask(self, plan: Plan) -> None:
        """Raises ApprovalDenied."""
        self.plan, self.unused = plan, list(plan.calls)
        try:
            approved = self._approve is not None and self._approve(plan)
        except Exception as error:
            raise ApprovalDenied(explain(error)) from None
        if not approved:
            raise ApprovalDenied(f"not approved: {listed(plan.calls)}")

    def __call__(self, tool_call: ToolCall, proceed: Proceed) -> Any:
        if tool_call.tool.spec.read_only or tool_call.delegates:
            return proceed(tool_call)
        call = Call.of(tool_call)
        if not self._use_up(call):
            try:
                self.ask(self._plan_from(call))
            except ApprovalDenied as denial:
                raise Halt(denial) from None
            self._use_up(call)
        return proceed(tool_call)

    def _use_up(self, call: Call) -> bool:
        key = call.key
        for index, approved in enumerate(self.unused):
            if approved.key == key:
                del self.unused[index]
                return True
        return False
