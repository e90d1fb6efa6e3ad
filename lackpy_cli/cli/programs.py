"""`lackpy run` and `lackpy apply`, and how any program's run is shown."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lackpy_cli.cli.approving import applier, approver, plan_text
from lackpy_cli.cli.output import note, print_json, print_result
from lackpy_cli.cli.session import JsonOption, KitOption, read_input, using
from lackpy_cli.errors import LackpyError, explain
from lackpy_cli.service import LackpyService
from lackpy_cli.text.values import shorten

if TYPE_CHECKING:
    from lackpy_cli.program.outcome import Outcome

MAX_SHOWN = 20

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Approve every change without asking.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Do the reads, and list the changes without making them.")
]
PlanOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A dry run that also writes its plan, for `lackpy apply`."),
]


def run(
    ctx: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE|-")],
    kit: KitOption = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    plan: PlanOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a program of your own in the sandbox. Its last expression is the result."""
    dry_run = dry_run or plan is not None

    def work(service: LackpyService) -> "Outcome":
        outcome = service.execute(read_input(file), kit, approve=approver(yes), dry_run=dry_run)
        write_plan(service, outcome, kit, plan)
        return outcome

    conclude(ctx, work, dry_run, as_json)


def apply(
    ctx: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE")],
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Approve the plan's changes, and no others.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make exactly the changes of a plan. If the tools or the calls now differ, make none."""

    def work(service: LackpyService) -> "Outcome":
        from lackpy_cli.program.planfile import PlanFile

        return service.apply(PlanFile.parse(read_input(file), file), approve=applier(yes))

    conclude(ctx, work, dry_run=False, as_json=as_json)


def write_plan(
    service: LackpyService,
    outcome: "Outcome",
    kit: list[str] | None,
    path: Path | None,
    intent: str | None = None,
) -> None:
    """For --plan. A failure to write becomes the outcome's."""
    if path is None or outcome.error:
        return
    try:
        service.plan_file(outcome, kit, intent).write(path)
        note(f"wrote the plan; `lackpy apply {path}` carries it out")
    except (LackpyError, OSError) as error:
        outcome.error = LackpyError(f"the plan was not written: {explain(error)}")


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
    if outcome.error:
        raise outcome.error
    if dry_run and outcome.plan:
        note(plan_text("Dry run. It would make these changes", outcome.plan))
    elif not as_json:
        print_result(outcome.output, as_json=False)


def _show_calls(outcome: "Outcome") -> None:
    made = [step for step in outcome.steps if step.done]
    for step in made[:MAX_SHOWN]:
        verb = "failed" if step.error else "called"
        note(f"{verb} {shorten(str(step.call), 200)} in {step.seconds * 1000:.0f} ms")
    if len(made) > MAX_SHOWN:
        note(f"and {len(made) - MAX_SHOWN} more calls; --json lists them all")
