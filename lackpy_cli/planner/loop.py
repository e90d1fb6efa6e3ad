"""The one loop for every model: it writes, lackpy rehearses, and what failed goes back to it."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from lackpy_cli.errors import ProgramError
from lackpy_cli.planner import guards
from lackpy_cli.planner.compiler import compile_query, shaped
from lackpy_cli.planner.privacy import Problem, run_time_problem
from lackpy_cli.planner.query import Query, is_query
from lackpy_cli.planner.request import overlap
from lackpy_cli.planner.tables import Tables
from lackpy_cli.planner.workspace import Workspace
from lackpy_cli.program.execution import Program
from lackpy_cli.program.plan import Plan, Step
from lackpy_cli.program.rehearsal import rehearse
from lackpy_cli.sql.quoting import tokens


@dataclass
class Attempt:
    """One query or program of a model's, and what its rehearsal showed."""

    text: str
    code: str = ""
    error: Problem | None = None
    doubts: list[Problem] = field(default_factory=list)
    """Signs that it is not what was meant, though it runs."""
    output: Any = None
    plan: Plan = field(default_factory=lambda: Plan([]))
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    query: Query | None = None

    @property
    def problem(self) -> Problem | None:
        return self.error or next(iter(self.doubts), None)


class Writer(Protocol):
    max_attempts: int

    def write(self, failed: Attempt | None) -> str:
        """A query or a program. Raises PlannerError if the model says that it cannot be done."""

    def doubts(self, attempt: Attempt) -> list[Problem]: ...


def work_out(writer: Writer, workspace: Workspace) -> list[Attempt]:
    """The attempts, up to the first without a problem. A model that repeats itself is stopped."""
    attempts: list[Attempt] = []
    while len(attempts) < writer.max_attempts and (not attempts or attempts[-1].problem):
        text = writer.write(attempts[-1] if attempts else None)
        if attempts and text == attempts[-1].text:
            break
        attempts.append(attempt := try_out(text, workspace))
        if not attempt.error:
            attempt.doubts = writer.doubts(attempt)
    return attempts


def try_out(text: str, workspace: Workspace) -> Attempt:
    """Check and rehearse a query or a program. Its changes are held back."""
    attempt = Attempt(text, code=text)
    try:
        guards.keeps_to_action(text, workspace)
        if is_query(text):
            _try_query(attempt, workspace)
        else:
            tables = {}
            _rehearse(attempt, workspace)
            guards.has_answer(attempt.code, attempt.output, attempt.plan)
            if attempt.plan:
                tables = workspace.tables(
                    call.tool for call in attempt.plan if call.tool in workspace.kit
                )
            guards.ids_are_known(attempt.plan, tables, workspace)
    except Problem as problem:
        attempt.error = problem
    except ProgramError as error:  # These come before any read, so they quote only the program.
        attempt.error = Problem(str(error))
    return attempt


def _try_query(attempt: Attempt, workspace: Workspace) -> None:
    words = set(tokens(attempt.text))
    named = [
        tool
        for tool, table in workspace.table_names.items()
        # `order_lines` may lie within `orders`, and `order_name` be looked up there.
        if any(word == table.lower() or overlap(table, word.split("_")[:-1]) == 1 for word in words)
    ]
    called = [name for name in workspace.changing or () if name.lower() in words]

    def tables() -> Tables:
        return workspace.tables([*named, *called])

    compiled = compile_query(attempt.text, tables(), workspace.specs)
    # Only a reply shows whether an undeclared tool gives a list, and with which fields.
    for name, args in compiled.plain_calls.items():
        workspace.samples.take(name, args)
    compiled = compile_query(attempt.text, linked := tables(), workspace.specs)
    attempt.code, attempt.query = compiled.code, compiled.query
    _rehearse(attempt, workspace)
    if called:
        guards.ids_are_known(attempt.plan, linked, workspace)
        guards.no_call_repeats(attempt.plan)
    else:
        attempt.code, attempt.output = shaped(compiled, attempt.output)


def _rehearse(attempt: Attempt, workspace: Workspace) -> None:
    program = Program(attempt.code, workspace.kit)
    program.check()
    if not program.used:
        raise ProgramError(
            "it reads no table" if attempt.query else "it calls none of the functions"
        )
    seen = rehearse(program, workspace.reads)
    workspace.steps += seen.steps
    workspace.samples.learn(seen.steps)
    attempt.output, attempt.plan = seen.output, seen.plan
    attempt.steps, attempt.warnings = seen.steps, seen.warnings
    if seen.error:
        raise run_time_problem(seen.error, seen.steps, attempt.code)
    guards.lists_are_whole(seen.steps, workspace)
