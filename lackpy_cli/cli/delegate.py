"""`lackpy delegate`."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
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
    from lackpy_cli.planner.planner import Reading
    from lackpy_cli.program.outcome import Outcome

MAKE_A_PLAN = "another run may write another program, so use --plan FILE and `lackpy apply FILE`"


def delegate(
    ctx: typer.Context,
    intent: Annotated[str, typer.Argument(metavar="INTENT", show_default=False)] = "",
    kit: KitOption = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="FILE.gguf, hf:OWNER/REPO/FILE.gguf, openai:NAME, ollama:NAME or anthropic:NAME; "
            "else the embedded one.",
        ),
    ] = None,
    amend: Annotated[
        bool,
        typer.Option(
            "--continue", help="Amend this project's last request. Its kit and model carry over."
        ),
    ] = False,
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
        from lackpy_cli.planner import history
        from lackpy_cli.planner.planner import sees_values
        from lackpy_cli.planner.saved import as_written

        if pattern and not save:
            raise UsageError("--pattern goes with --save NAME")
        last = history.recall(service.manifests.root) if amend else None
        asked = "; ".join(filter(None, [last and last.intent, intent]))
        members, chosen = kit or (last and last.kit) or None, model or (last and last.model) or None
        if save:
            service.place_to_save(save, asked, pattern)
        with CallContext(settings={"share_values": share_values}).active():
            outcome = service.execute_intent(
                asked,
                members,
                model=chosen,
                approve=approver(yes, advice),
                dry_run=dry_run,
                fresh=fresh,
                drafted=drafted,
                earlier=last,
                # With --yes nobody is there to be asked.
                choose=_choose if sys.stdin.isatty() and not yes else None,
            )
            answer = as_written(outcome.program) or outcome.reading or ""
            saw_values = sees_values(chosen) or bool(last and last.saw_values and not intent)
        request = history.LastRequest(asked, members, chosen, answer, saw_values)
        history.remember(service.manifests.root, request)
        write_plan(service, outcome, members, plan, asked)
        if save and not outcome.error:
            try:
                path = service.save(save, asked, outcome.program, members, pattern)
                note(f"saved as {os.path.relpath(path)}; run it with `lackpy call {save}`")
            except (LackpyError, OSError) as error:
                outcome.error = LackpyError(f"the program ran, but was not saved: {explain(error)}")
        outcomes.append(outcome)
        return outcome

    try:
        conclude(ctx, work, dry_run, as_json, plan)
    finally:
        if not as_json and outcomes:
            _show_summary(outcomes[0])


def _choose(readings: Sequence["Reading"]) -> int | None:
    from lackpy_cli.system import terminal

    terminal.discard_typed_ahead(sys.stdin.fileno())
    note("The model is not sure what is meant. Its best readings:")
    for number, reading in enumerate(readings, 1):
        doubt = f", but {reading.doubt}" if reading.doubt else ""
        note(mask(f"  {number}. {reading.text}\n     {reading.result}{doubt}"))
    print("Which one? [a number, or Enter for none] ", end="", file=sys.stderr, flush=True)
    answer = terminal.read_line(sys.stdin.fileno()).strip()
    return int(answer) - 1 if answer.isdecimal() and 0 < int(answer) <= len(readings) else None


def _show_summary(outcome: "Outcome") -> None:
    """Say what was computed or changed, from how many records, and what a remote model cost."""
    from lackpy_cli.planner.samples import records_in

    records: Counter[str] = Counter()
    for step in outcome.steps:
        if step.done and not (step.changes or step.error or step.delegates):
            records[step.call.tool] += len(records_in(step.result))
    sources = " and ".join(f"{n:,} record{'s' * (n != 1)} of {t}" for t, n in records.items() if n)
    changes = sum(step.changes and step.done for step in outcome.steps)
    if not outcome.error and (changes or not outcome.plan):
        done = f"made {changes:,} change{'s' * (changes != 1)} by" if changes else "computed"
        done = "answered by" if outcome.tier == "saved" and not changes else done
        note(mask(f"{done} {outcome.reading}{f', from {sources}' if sources else ''}"))
    if usage := outcome.usage:
        turns = f"{usage['turns']} turn{'s' * (usage['turns'] != 1)}"
        tokens = f"{usage['input_tokens']:,} tokens in and {usage['output_tokens']:,} out"
        note(f"the model took {turns}, with {tokens}")


def _show_program(code: str) -> None:
    if sys.stderr.isatty():
        from lackpy_cli.cli.terminal import show_code

        show_code(mask(code))
    else:
        note(code)
