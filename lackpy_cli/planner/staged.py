"""Get a program from a small local model, in short steps that each have a grammar.

First the action: a question, or which changing tools. That prompt holds nothing from any reply,
and the later steps cannot name another changing tool. Then one SQL query where the tools give
records, or else one Python expression.
"""

import ast
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import PlannerError, ProgramError
from lackpy_cli.planner import checks, grammars, pick, prompts, schema, scope
from lackpy_cli.planner.keys import key_of_change
from lackpy_cli.planner.models.prompt import Completer, Completion
from lackpy_cli.planner.questions import (
    DOUBT,
    Action,
    ask,
    chance,
    choose_action,
    find_scope,
    keywords,
    wants_other_name,
)
from lackpy_cli.planner.replies import is_undeclared
from lackpy_cli.planner.trial import Trial
from lackpy_cli.planner.words import Request
from lackpy_cli.program.check import MODULES, constant, parse, tools_used
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.signatures import one_line, stubs
from lackpy_cli.spec.specs import ToolSpec

SMALL_KIT = 12
"""Up to this size a kit is shown whole, so that the model reads it only once."""
ATTEMPTS = 2


def plan(request: Request, kit: Kit, model: Completer, reads: ReadCache) -> str:
    """Raises PlannerError, with the best reading that it had."""
    action = None
    if len(kit) > SMALL_KIT:
        specs = [tool.spec for tool in kit.values()]
        shortlist = pick.shortlist(specs, request, keywords(specs, request, model))
        action = choose_action(shortlist, request, model, choose_reads=True, is_shared=False)
        needed = pick.needed(specs, [kit[name].spec for name in (*action.reads, *action.changes)])
        kit = {spec.name: kit[spec.name] for spec in needed}
    if scoped := scope.scoped_tool(tool.spec for tool in kit.values()):
        request.scope = find_scope(scoped, request, model)
    return _Stages(Trial(request, kit, reads), model).write(action)


class _Stages:
    def __init__(self, trial: Trial, model: Completer) -> None:
        self._trial, self._model = trial, model
        self._request = trial.request
        self._specs = {name: tool.spec for name, tool in trial.kit.items()}

    def write(self, action: Action | None) -> str:
        trial, specs = self._trial, list(self._specs.values())
        trial.survey(trial.kit)
        if not trial.tables:
            return self._python(specs, action)
        others = self._reads_without_table()
        can_change = not self._request.is_question and not all(spec.read_only for spec in specs)
        if action is None and (others or can_change):
            action = choose_action(
                specs, self._request, self._model, choose_reads=bool(others), is_shared=True
            )
        action = action or Action([], [])
        changes = [scope.without_scope(self._specs[n], self._request) for n in action.changes]
        wanted = [spec for spec in others if spec.name in action.reads]
        names_records = any(key_of_change(a, s, trial.tables) for s in changes for a in s.args)
        if wanted and all(map(is_undeclared, wanted)):
            try:
                return self._python(wanted, action)
            except _NoTool:
                self._sample(wanted)
                return self._query([])
        if wanted or (
            changes and others and not names_records and not all(map(is_undeclared, others))
        ):
            return self._python(
                [s for s in specs if s.read_only or s.name in action.changes], action
            )
        try:
            return self._query(changes)
        except Unsure as unsure:
            if changes or not self._has_lookup():
                raise
            try:
                return self._python([spec for spec in specs if spec.read_only], action)
            except PlannerError:
                raise unsure from None

    def _sample(self, specs: list[ToolSpec]) -> None:
        """No call answers the request by itself, but a query over the records of one may."""
        shown = [pick.trimmed(spec, self._request) for spec in specs]
        text = f"# Request: {self._request.text}\nanswer ="
        grammar = grammars.call(shown, or_none=False)
        with suppress(ProgramError):
            self._trial.accept_python(ask(self._model, _calls(shown), text, grammar).text)
        self._trial.survey()

    def _has_lookup(self) -> bool:
        """Some records are only had one at a time. No sample shows their keys, so no join can."""
        tables = [table for table in self._trial.tables.values() if table.sources]
        return any(all(s.required and s.path is None for s in table.sources) for table in tables)

    def _reads_without_table(self) -> list[ToolSpec]:
        tables = self._trial.tables.values()
        served = {source.spec.name for table in tables for source in table.sources}
        return [spec for spec in self._specs.values() if spec.read_only and spec.name not in served]

    def _attempts(self, write: Callable[[list[str]], str], accept: Callable[[str], str]) -> str:
        """Ask again with what was wrong, unless the model only repeats itself."""
        notes: list[str] = []
        failures: dict[str, ProgramError] = {}
        while len(failures) < ATTEMPTS and (text := write(notes)) not in failures:
            try:
                return accept(text)
            except ProgramError as error:
                failures[text] = error
                notes.append(one_line(error.reason[:1].upper() + error.reason[1:], 160))
                if self._trial.has_learnt:
                    self._trial.survey()
        text, first = next(iter(failures.items()))
        raise Unsure(
            f"it is not sure how to do this. Its best reading was\n  {text}\nbut {first.reason}"
        )

    def _query(self, changes: list[ToolSpec]) -> str:
        trial, request = self._trial, self._request
        uses = (
            [f"Use {' and '.join(schema.signature(s, request) for s in changes)}"]
            if changes
            else []
        )
        start = "SELECT"
        answers: list[Completion] = []

        def write(notes: list[str]) -> str:
            tables = schema.describe(trial.tables, request, with_values=True)
            question = schema.question(request, trial.tables, notes + uses)
            grammar = grammars.query(trial.tables, request, changes)
            answer = ask(self._model, [prompts.QUERIES, f"{tables}\n"], question + start, grammar)
            answers.append(answer)
            if not changes and (answer.text == "NULL;" or chance("NULL", answer) > DOUBT):
                raise PlannerError("no tool of the kit gives this")
            return start + "".join(token.text for token in answer.tokens).rstrip()

        def accept(text: str) -> str:
            if not changes and wants_other_name(answers[-1]):
                raise ProgramError("it needs a column that no table has")
            return trial.accept_query(text)

        return self._attempts(write, accept)

    def _python(self, specs: list[ToolSpec], action: Action | None) -> str:
        trial, request = self._trial, self._request
        if request.is_question:
            specs = [spec for spec in specs if spec.read_only]
        if not specs:
            raise PlannerError("no tool of the kit gives this")
        shown = [pick.trimmed(spec, request) for spec in specs]
        prefixes = _calls(shown, pick.examples(specs))
        allowed = set(action.changes) if action else None

        def write(notes: list[str]) -> str:
            # Nothing can be computed from a reply whose type is unknown.
            one_call = all(is_undeclared(spec) and spec.returns != "Any" for spec in specs)
            one_call = one_call or (bool(notes) and all(spec.returns == "Any" for spec in specs))
            # After an error, a small model gives up on what it was about to get right.
            must_try = bool(notes) and not one_call
            grammar = grammars.ANY_LINE_BUT_NONE if must_try else grammars.ANY_LINE
            grammar = grammars.call(shown) if one_call else grammar
            text = "".join(f"# {line}\n" for line in [f"Request: {request.text}", *notes])
            answer = ask(self._model, prefixes, f"{text}answer =", grammar)
            if answer.text.startswith("None") or (chance("None", answer) > DOUBT and not must_try):
                raise _NoTool("no tool of the kit does this")
            return answer.text

        def accept(text: str) -> str:
            nonlocal allowed
            tree = parse(text)
            if "#" in text and "#" not in ast.unparse(tree):
                raise ProgramError("it has a comment in place of code")
            changing = {n for n in tools_used(tree, self._specs) if not self._specs[n].read_only}
            # A later attempt has seen an error, which may quote a reply.
            allowed = changing if allowed is None else allowed
            if changing != allowed:
                raise ProgramError(f"it must change things with {', '.join(allowed) or 'no tool'}")
            checks.uses_named_files(text, request)
            checks.numbers_are_given(self._required_constants(tree), request)
            imports = [f"import {name}" for name in MODULES if re.search(rf"\b{name}\.\w+\(", text)]
            unknown = {spec.name for spec in self._reads_without_table() if is_undeclared(spec)}
            try:
                return trial.accept_python("\n".join([*imports, text]))
            finally:
                if trial.has_learnt and not changing:
                    trial.survey()
                    if unknown - {spec.name for spec in self._reads_without_table()}:
                        raise _NowATable

        try:
            return self._attempts(write, accept)
        except _NowATable:
            return self._query([])

    def _required_constants(self, tree: ast.AST) -> list[object]:
        found = []
        for node in ast.walk(tree):
            match node:
                case ast.Call(ast.Name(name)) if name in self._specs:
                    given = {keyword.arg: keyword.value for keyword in node.keywords}
                    required = [arg.name for arg in self._specs[name].args if arg.required]
                    found += [constant(given[each]) for each in required if each in given]
        return found


def _calls(specs: list[ToolSpec], examples: Iterable[dict[str, str]] = ()) -> list[str]:
    """The opening of a prompt for Python."""
    shown = [f"# Request: {e['intent']}\nanswer = {e['code'].strip()}\n" for e in examples]
    return [prompts.CALLS, f"{stubs(specs)}\n\n{''.join(shown)}"]


class _NoTool(PlannerError):
    """The model says that no call of the tools shown meets the request."""


class Unsure(PlannerError):
    """Each attempt was rejected, though the model did not say that the kit cannot do it."""


class _NowATable(Exception):
    """A call showed what a tool's records look like, so the request can be put as a query."""
