"""Show a plan to the person at the terminal, and ask."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from lackpy_cli.call.environment import current_environment
from lackpy_cli.cli.output import note
from lackpy_cli.errors import ApprovalDenied

if TYPE_CHECKING:
    from lackpy_cli.program.approval import Approve
    from lackpy_cli.program.plan import Plan

GIVE_YES = "give --yes, or run this in a terminal"


def plan_text(title: str, plan: "Plan") -> str:
    if profile := current_environment().profile:
        title += f' in the profile "{profile}"'
    lines = [f"{title}:", *(f"  {call}" for call in plan)]
    if plan.partial:
        lines.append("The plan is partial: what follows depends on what these changes do.")
    return "\n".join(lines)


def approver(yes: bool, advice: Callable[[], str] = lambda: GIVE_YES) -> "Approve":
    """For `run` and `delegate`, where --yes approves whatever the program goes on to do."""
    from lackpy_cli.program.approval import ApproveAll

    if yes:
        return ApproveAll(_name_the_profile)
    return lambda plan: _ask(plan, advice())


def applier(yes: bool) -> "Approve":
    """For `apply`, where --yes approves the plan that was reviewed, and nothing after it."""
    asked = 0

    def approve(plan: "Plan") -> bool:
        nonlocal asked
        asked += 1
        if asked > 1:
            return _ask(plan, "they are not in the plan, so they need a terminal, or a new plan")
        if yes:
            _name_the_profile()
            return True
        return _ask(plan, GIVE_YES)

    return approve


def _name_the_profile() -> None:
    profile = current_environment().profile
    if profile and sys.stderr.isatty():
        note(f'making changes in the profile "{profile}"')


def _ask(plan: "Plan", without_terminal: str) -> bool:
    from lackpy_cli.system.posix import prompt

    if not sys.stdin.isatty():
        raise ApprovalDenied(plan_text(f"these changes need approval; {without_terminal}", plan))
    prompt.discard_typed_ahead(sys.stdin.fileno())
    note(plan_text("This will make these changes", plan))
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return prompt.read_line(sys.stdin.fileno()).strip().lower() in ("y", "yes")
