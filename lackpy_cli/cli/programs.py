"""`lackpy delegate` and `lackpy run`."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from lackpy_cli.cli.output import note, print_json, print_result
from lackpy_cli.cli.session import JsonOption, KitOption, read_input, using
from lackpy_cli.core.errors import ApprovalDenied, LackpyError, UsageError, explain
from lackpy_cli.core.secrets import mask
from lackpy_cli.core.values import shorten
from lackpy_cli.service import LackpyService

if TYPE_CHECKING:
    from lackpy_cli.program.outcome import Outcome
    from lackpy_cli.program.plan import Plan

MAX_SHOWN = 20

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Approve every change without asking.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Do the reads, and list the changes without making them.")
]


def delegate(
    ctx: typer.Context,
    intent: Annotated[str, typer.Argument(metavar="INTENT")],
    kit: KitOption = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="FILE.gguf, openai:NAME, ollama:NAME or anthropic:NAME; else the embedded one.",
        ),
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Ask the model even if a program is known for this.")
    ] = False,
    save: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep the program as a tool, in manifests/NAME.yaml."),
    ] = None,
    pattern: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help='With --save: the intent with {name} for each value, as in "issues of {user}".',
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what you want, in words. A model writes a program over the kit; a sandbox runs it."""

    def work(service: LackpyService) -> "Outcome":
        if pattern and not save:
            raise UsageError("--pattern goes with --save NAME")
        if save:
            service.place_to_save(save, intent, pattern)
        drafted = None if as_json else _show_program
        outcome = service.fulfil(
            intent,
            kit,
            model=model,
            approve=_approver(yes),
            dry_run=dry_run,
            fresh=fresh,
            drafted=drafted,
        )
        if save and not outcome.error:
            try:
                path = service.save(save, intent, outcome.program, kit, pattern)
                note(f"saved as {os.path.relpath(path)}; run it with `lackpy call {save}`")
            except (LackpyError, OSError) as error:
                outcome.error = LackpyError(f"the program ran, but was not saved: {explain(error)}")
        return outcome

    _conclude(ctx, work, dry_run, as_json)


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
        return service.execute(read_input(file), kit, approve=_approver(yes), dry_run=dry_run)

    _conclude(ctx, work, dry_run, as_json)


def _conclude(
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


def _show_program(code: str) -> None:
    if sys.stderr.isatty():
        from lackpy_cli.cli.terminal import show_code

        show_code(mask(code))
    else:
        note(code)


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


def _approver(yes: bool) -> Callable[["Plan"], bool]:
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
