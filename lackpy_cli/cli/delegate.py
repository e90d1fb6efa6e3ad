"""`lackpy delegate`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from lackpy_cli.cli.output import note
from lackpy_cli.cli.programs import DryRun, Yes, approver, conclude
from lackpy_cli.cli.session import JsonOption, KitOption
from lackpy_cli.core.call.secrets import mask
from lackpy_cli.core.errors import LackpyError, UsageError, explain
from lackpy_cli.service import LackpyService

if TYPE_CHECKING:
    from lackpy_cli.program.outcome import Outcome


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
            approve=approver(yes),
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

    conclude(ctx, work, dry_run, as_json)


def _show_program(code: str) -> None:
    if sys.stderr.isatty():
        from lackpy_cli.cli.terminal import show_code

        show_code(mask(code))
    else:
        note(code)
