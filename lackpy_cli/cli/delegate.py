"""`lackpy delegate`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from lackpy_cli.call.context import CallContext
from lackpy_cli.call.secrets import mask
from lackpy_cli.cli.approving import GIVE_YES, approver
from lackpy_cli.cli.output import note
from lackpy_cli.cli.programs import DryRun, PlanOption, Yes, conclude, write_plan
from lackpy_cli.cli.session import JsonOption, KitOption
from lackpy_cli.errors import LackpyError, UsageError, explain
from lackpy_cli.service import LackpyService
from lackpy_cli.system.cache import cache_dir

if TYPE_CHECKING:
    from lackpy_cli.program.outcome import Outcome

MAKE_A_PLAN = "another run may write another program, so use --plan FILE and `lackpy apply FILE`"


def delegate(
    ctx: typer.Context,
    intent: Annotated[str, typer.Argument(metavar="INTENT")],
    kit: KitOption = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="FILE.gguf, hf:OWNER/REPO/FILE.gguf, openai:NAME, ollama:NAME or anthropic:NAME; "
            "else the embedded one.",
        ),
    ] = None,
    share_values: Annotated[
        bool,
        typer.Option("--share-values", help="Let a remote model see values from tools' replies."),
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    plan: PlanOption = None,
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
    dry_run = dry_run or plan is not None

    programs: list[str] = []
    outcomes: list[Outcome] = []

    def drafted(code: str) -> None:
        programs.append(code)
        if not as_json:
            _show_program(code)

    def advice() -> str:
        """--yes makes what was shown only if the next run finds this very program in the cache."""
        is_kept = mask(programs) == programs and os.access(cache_dir(), os.W_OK)
        return GIVE_YES if is_kept and not fresh else MAKE_A_PLAN

    def work(service: LackpyService) -> "Outcome":
        if pattern and not save:
            raise UsageError("--pattern goes with --save NAME")
        if save:
            service.place_to_save(save, intent, pattern)
        with CallContext(settings={"share_values": share_values}).active():
            outcome = service.execute_intent(
                intent,
                kit,
                model=model,
                approve=approver(yes, advice),
                dry_run=dry_run,
                fresh=fresh,
                drafted=drafted,
            )
        write_plan(service, outcome, kit, plan, intent)
        if save and not outcome.error:
            try:
                path = service.save(save, intent, outcome.program, kit, pattern)
                note(f"saved as {os.path.relpath(path)}; run it with `lackpy call {save}`")
            except (LackpyError, OSError) as error:
                outcome.error = LackpyError(f"the program ran, but was not saved: {explain(error)}")
        outcomes.append(outcome)
        return outcome

    conclude(ctx, work, dry_run, as_json)
    if not (as_json or (dry_run and outcomes[0].plan)):
        from lackpy_cli.planner.summary import summary

        note(mask(summary(outcomes[0])))


def _show_program(code: str) -> None:
    if sys.stderr.isatty():
        from lackpy_cli.cli.terminal import show_code

        show_code(mask(code))
    else:
        note(code)
