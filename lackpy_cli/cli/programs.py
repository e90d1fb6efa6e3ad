"""`lackpy run`, and how any program's run is approved and shown."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from lackpy_cli.cli.output import note, print_json, print_result
from lackpy_cli.cli.session import JsonOption, KitOption, read_input, using
from lackpy_cli.core.errors import ApprovalDenied, LackpyError
from lackpy_cli.core.text.values import shorten
from lackpy_cli.service import LackpyService

if TYPE_CHECKING:
    from lackpy_cli.program.outcome import Outcome
    from lackpy_cli.program.plan import Plan

MAX_SHOWN = 20

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Approve every change without asking.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Do the reads, and list the changes without making them.")
]


def run(
    ctx: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE|-")],
    kit: KitOption = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: JsonOption = False,
) -> None:
    """Run a program of your own in the sandbox. Its last expression is the result."""

    def work(service: LackpyService) -> "Outcome":
        return service.execute(read_input(file), kit, approve=approver(yes), dry_run=dry_run)

    conclude(ctx, work, dry_run, as_json)


def conclude(
    ctx: typer.Context, work: Callable[[LackpyService], "Outcome"], dry_run: bool, as_json: bool
) -> None:
    from lackpy_cli.program.outcome import Outcome

    try:
        with using(ctx) as service:
            outcome = work(service)
    except LackpyError as error:
        outcome = Outcome(error=error)
    if as_json:
        print_json(outcome.to_record())
    else:
        _show_calls(outcome)
    if dry_run and outcome.plan and not outcome.error:
        note(_plan_text("Dry run. It would make these changes:", outcome.plan))
    elif not outcome.error and not as_json:
        print_result(outcome.output, as_json=False)
    if outcome.error:
        raise outcome.error


def _show_calls(outcome: "Outcome") -> None:
    made = [step for step in outcome.steps if step.done]
    for step in made[:MAX_SHOWN]:
        verb = "failed" if step.error else "called"
        note(f"{verb} {shorten(str(step.call), 200)} in {step.seconds * 1000:.0f} ms")
    if len(made) > MAX_SHOWN:
        note(f"and {len(made) - MAX_SHOWN} more calls; --json lists them all")


def _plan_text(title: str, plan: "Plan") -> str:
    rest = ["The plan is partial: what follows depends on their results."] if plan.partial else []
    return "\n".join([title, *(f"  {call}" for call in plan), *rest])


def approver(yes: bool) -> Callable[["Plan"], bool]:
    def approve(plan: "Plan") -> bool:
        if yes:
            return True
        if not sys.stdin.isatty():
            raise ApprovalDenied(
                _plan_text(
                    "these changes need approval; give --yes, or run this in a terminal:", plan
                )
            )
        note(_plan_text("This will make these changes:", plan))
        print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    return approve
