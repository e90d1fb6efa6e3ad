"""The terminal as the way of asking, and the options `--changes` and `--audit`."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from lackpy_cli.call.environment import current_environment
from lackpy_cli.cli.output import note
from lackpy_cli.errors import ApprovalDenied, UsageError
from lackpy_cli.system import terminal

if TYPE_CHECKING:
    from lackpy_cli.program.approval import Approver
    from lackpy_cli.program.plan import Plan
    from lackpy_cli.service import LackpyService

GIVE_YES = "give --yes, or run this in a terminal"
DRY_RUN = "Dry run. It would make these changes"
RULES = ("deny", "ask", "allow")


def obey_options(service: "LackpyService", changes: str | None, audit: Path | None) -> None:
    """Apply --changes and --audit, or their variables, to every call that the service makes."""
    variables = service.environment.variables
    # The process's own value counts too, so that no profile or --env-file lifts a `deny`.
    given = [changes, os.environ.get("LACKPY_CHANGES"), variables.get("LACKPY_CHANGES")]
    rules = [rule.strip().lower() for rule in given if rule]
    for rule in rules:
        if rule not in RULES:
            raise UsageError(f'--changes and LACKPY_CHANGES take deny, ask or allow, not "{rule}"')
    service.denies_changes = "deny" in rules
    if rules[:1] == ["ask"]:
        service.approve = approver(yes=False)
    if path := audit or variables.get("LACKPY_AUDIT"):
        service.audit_to(Path(path))


def plan_text(title: str, calls: Iterable[object], partial: bool) -> str:
    if profile := current_environment().profile:
        title += f' in the profile "{profile}"'
    lines = [f"{title}:", *(f"  {call}" for call in calls)]
    if partial:
        lines.append("The plan is partial: what follows depends on what these changes do.")
    return "\n".join(lines)


def announce_profile() -> None:
    """Before changes that nobody is asked about, tell a person where they go."""
    if (profile := current_environment().profile) and sys.stderr.isatty():
        note(f'making changes in the profile "{profile}"')


def approver(yes: bool, advice: Callable[[], str] = lambda: GIVE_YES) -> "Approver":
    """With --yes, it approves whatever it is asked about. `advice` is for want of a terminal."""
    from lackpy_cli.program.approval import Approver

    announce_once = cache(announce_profile)

    def agree(plan: "Plan") -> bool:
        announce_once()
        return True

    def ask(plan: "Plan") -> bool:
        if not has_terminal():
            title = f"these changes need approval; {advice()}"
            raise ApprovalDenied(plan_text(title, plan.shown(), plan.partial))
        return confirm(plan_text("This will make these changes", plan.shown(), plan.partial))

    return Approver(agree if yes else ask, unattended=yes)


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str) -> bool:
    """Ask the person at the terminal. Raises ApprovalDenied if there is none."""
    if not has_terminal():
        raise ApprovalDenied(f"a person must answer this, in a terminal: {question}")
    terminal.discard_typed_ahead(sys.stdin.fileno())
    note(question)
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return terminal.read_line(sys.stdin.fileno()).strip().lower() in ("y", "yes")
