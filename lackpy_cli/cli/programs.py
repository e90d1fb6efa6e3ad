"""`lackpy run` and `lackpy apply`, and how any program's run is shown."""

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lackpy_cli.call.notices import warn
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.cli.approving import DRY_RUN, approver, has_terminal, plan_text
from lackpy_cli.cli.output import is_for_people, note, print_json, print_result
from lackpy_cli.cli.session import JsonOption, KitOption, read_input, using
from lackpy_cli.errors import LackpyError, UsageError, explain
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.names import is_name
from lackpy_cli.text.values import ABSENT, shorten

if TYPE_CHECKING:
    from lackpy_cli.program.outcome import Outcome

MAX_READS_LISTED = 2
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
    arg: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="A variable of the program: JSON, or else text. Repeatable."
        ),
    ] = None,
    kit: KitOption = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    plan: PlanOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a program of your own in the sandbox. Its last expression is the result."""
    dry_run = dry_run or plan is not None

    def work(service: LackpyService) -> "Outcome":
        arguments = _variables(arg or [])
        outcome = service.execute(
            read_input(file), kit, approve=approver(yes), dry_run=dry_run, arguments=arguments
        )
        write_plan(service, outcome, kit, plan)
        return outcome

    conclude(ctx, work, dry_run, as_json, plan)


def _variables(assignments: list[str]) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not (equals and is_name(name)):
            raise UsageError(f'--arg takes NAME=VALUE, where "{name}" would be a Python name')
        if name in variables:
            raise UsageError(f'--arg gives "{name}" twice', "for a list, give JSON: [1, 2]")
        variables[name] = _json_or_text(text)
    return variables


def _json_or_text(text: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999, which are not JSON.
    except (ValueError, RecursionError):
        return text
    return value


def apply(
    ctx: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE")],
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Approve the plan's changes, and no others.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Make a finished plan's calls once more.")
    ] = False,
    journal: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Where to note each change; else FILE.journal."),
    ] = None,
    settle: Annotated[
        Literal["done", "retry"] | None,
        typer.Option(help="For a call of unknown outcome: it was made, or is to be made now."),
    ] = None,
    result: Annotated[
        str | None, typer.Option(metavar="JSON", help="With --settle done: what that call gave.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make the changes of a plan, each at most once. After a crash, go on from where it was."""

    def work(service: LackpyService) -> "Outcome":
        from lackpy_cli.program.applying import ApplyOptions
        from lackpy_cli.program.journal import journal_beside
        from lackpy_cli.program.planfile import PlanFile

        planned = PlanFile.parse(read_input(file), file)
        if journal is None and (file == "-" or not os.path.isfile(file)):
            raise UsageError("a plan from a pipe has no place for its journal", "give --journal")
        if result is not None and settle != "done":
            raise UsageError("--result goes with --settle done")
        given = ABSENT if result is None else _json_or_text(result)
        options = ApplyOptions(journal or journal_beside(Path(file)), again, settle, given)
        person = approver(yes=False) if has_terminal() else None
        return service.apply(planned, options, approve=approver(yes), approve_more=person)

    conclude(ctx, work, dry_run=False, as_json=as_json)


def plan_call(
    ctx: typer.Context, tool: Tool, args: Mapping[str, Any], path: Path, as_json: bool
) -> None:
    """`call --plan`: write the plan of a saved program, or of one change."""

    def work(service: LackpyService) -> "Outcome":
        from lackpy_cli.program.runner import Program

        program = Program.calling(tool, args)
        kit = list(program.kit)
        outcome = service.execute(program.code, kit, dry_run=True, arguments=program.variables)
        write_plan(service, outcome, kit, path)
        return outcome

    conclude(ctx, work, dry_run=True, as_json=as_json, plan=path)


def clear_plan(path: Path) -> None:
    """Remove an older plan, so that after a failure it cannot be taken for the new one.

    Raises UsageError for any other file, which --plan must not overwrite.
    """
    from lackpy_cli.program.journal import Journal, journal_beside
    from lackpy_cli.program.plan import account
    from lackpy_cli.program.planfile import PlanFile

    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    try:
        older = PlanFile.parse(read_input(path) if path.is_file() else "", str(path))
    except UsageError as error:
        reason = f"{path} is not a plan, so --plan does not overwrite it"
        raise UsageError(reason, "give the plan a name of its own") from error
    if journal_beside(path).is_file():
        with suppress(LackpyError), Journal.open(journal_beside(path), older.id) as kept:
            if kept.is_under_way:
                lines = "\n".join(account(kept.steps))
                warn(f"the plan that this replaces was left half applied:\n{lines}")
    path.resolve().unlink()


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
    except (LackpyError, OSError) as error:
        outcome.error = LackpyError(f"the plan was not written: {explain(error)}")


def conclude(
    ctx: typer.Context,
    work: Callable[[LackpyService], "Outcome"],
    dry_run: bool,
    as_json: bool,
    plan: Path | None = None,
) -> None:
    """Do the work, and show how it went. `plan` is the file that it is going to write."""
    from lackpy_cli.program.outcome import Outcome
    from lackpy_cli.program.plan import concealer

    try:
        if plan:
            clear_plan(plan)
        with using(ctx) as service:
            outcome = work(service)
    except LackpyError as error:
        outcome = Outcome(error=error)
    # In CI these lines end up in a log.
    conceal = concealer(outcome.steps if outcome.plan else ())
    if as_json:
        print_json(outcome.to_record())
    else:
        _show_calls(outcome, conceal)
    if outcome.error:
        outcome.error.reword(conceal(outcome.error.message), outcome.error.hint)
        raise outcome.error
    if dry_run and outcome.plan:
        note(plan_text(DRY_RUN, outcome.plan.shown(), outcome.plan.partial))
    elif not (as_json or (outcome.plan and outcome.output is None and is_for_people(as_json))):
        print_result(outcome.output, as_json=False)
    if plan and not outcome.plan:
        note(f"wrote {plan}, which has no change to make")
    elif plan and outcome.plan:
        where = ", in a terminal, since it is partial" if outcome.plan.partial else ""
        note(f"wrote the plan; `lackpy apply {plan}` carries it out{where}")


def _show_calls(outcome: "Outcome", conceal: Callable[[str], str]) -> None:
    # Among changes, a saved program's own line would read as one more of them.
    made = [step for step in outcome.steps if step.done and not (step.delegates and outcome.plan)]
    if not sys.stderr.isatty():
        # An agent pays for each line, and a log needs room for the changes and failures.
        reads = Counter(step.call.tool for step in made if not (step.changes or step.error))
        many = {tool: count for tool, count in reads.items() if count > MAX_READS_LISTED}
        for tool, count in many.items():
            note(f"called {tool} {count:,} times")
        made = [step for step in made if step.changes or step.error or step.call.tool not in many]
    for step in made[:MAX_SHOWN]:
        verb = {"done": "called", "failed": "failed"}.get(step.state, "tried")
        took = f"in {step.seconds * 1000:.0f} ms" if step.seconds else "in an earlier run"
        note(f"{verb} {shorten(conceal(str(step.call)), 200)} {took}")
    if len(made) > MAX_SHOWN:
        note(f"and {len(made) - MAX_SHOWN} more calls; --json lists them all")
