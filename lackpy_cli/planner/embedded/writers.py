"""The local model's two ways to write an answer: one query, or one Python expression."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from lackpy_cli import paging
from lackpy_cli.catalog.search import split_words
from lackpy_cli.errors import ProgramError
from lackpy_cli.planner import doubts, guards, keys
from lackpy_cli.planner.embedded import grammars, prompts, relevance, views
from lackpy_cli.planner.embedded.sureness import Asker, Line, NoTool
from lackpy_cli.planner.loop import Attempt, try_out
from lackpy_cli.planner.privacy import Problem
from lackpy_cli.planner.query import is_query
from lackpy_cli.planner.request import Example, Request, overlap, squeezed
from lackpy_cli.planner.tables import quoted
from lackpy_cli.planner.workspace import Workspace
from lackpy_cli.program.check import MODULES, constant, mistakes, parse, tools_used
from lackpy_cli.program.plan import Step
from lackpy_cli.program.signatures import one_line
from lackpy_cli.spec.specs import ABSENT, ArgSpec, ToolSpec

SMALL_KIT = 12
"""Up to this size a kit is shown whole, so that the model reads it only once."""
MEANT = 0.6
_DATE = re.compile(r"\d{4}-\d\d")


class LineWriter:
    """What both ways share: the request, examples near it, and notes on what went wrong."""

    max_attempts = 2

    def __init__(self, workspace: Workspace, ask: Asker, examples: Sequence[Example]) -> None:
        self.lines: dict[str, list[Line]] = {}
        """For each answer, the lines that the model wrote for it."""
        self._workspace = workspace
        self._request = workspace.request
        self._ask = ask
        self._examples = examples
        self._notes: list[str] = []

    def write(self, failed: Attempt | None) -> str:
        if failed and failed.problem:
            self._notes.append(one_line(self._note_on(failed), 140))
        text, lines = self._write()
        self.lines[text] = lines
        return text

    def doubts(self, attempt: Attempt) -> list[Problem]:
        found = [
            *doubts.about_data(attempt),
            *doubts.about_query(attempt),
            *self._own_doubts(attempt),
        ]
        if attempt.plan:
            return found
        if self._workspace.changing:
            return [*found, Problem("no record matches, so there is nothing to change")]
        if attempt.output in (None, [], {}, ""):
            found.append(Problem("nothing matches"))
        return found + [Problem(warning) for warning in attempt.warnings]

    def finished(self, lines: list[Line]) -> str:
        """The answer that some lines make."""
        raise NotImplementedError

    def _write(self) -> tuple[str, list[Line]]:
        raise NotImplementedError

    def _own_doubts(self, attempt: Attempt) -> Iterator[Problem]:
        raise NotImplementedError

    def _note_on(self, failed: Attempt) -> str:
        return str(failed.problem).removeprefix("line 1: ")


class QueryWriter(LineWriter):
    def __init__(
        self,
        workspace: Workspace,
        ask: Asker,
        examples: Sequence[Example],
        tools: Sequence[str],
        chosen: Sequence[str],
        changes: Sequence[ToolSpec],
    ) -> None:
        super().__init__(workspace, ask, examples)
        self._changes = changes
        tables = workspace.tables([*tools, *(spec.name for spec in changes)])
        self._keys = {
            (spec.name, arg.name): key
            for spec in changes
            for arg in spec.args
            if (key := keys.key_for(arg, spec, tables.values()))
        }
        self._is_shared = views.is_narrow(tables) and len(workspace.kit) <= SMALL_KIT
        if self._is_shared:
            self.shown = views.all_columns(tables)
        else:
            chosen = [*chosen, *(key.table.spec.name for key in self._keys.values())]
            every = [column for table in tables.values() for column in table.columns.values()]
            named = relevance.mentions(every, self._request, chosen)
            self.shown = views.bearing_columns(tables, chosen, self._request, named)
        self.has_chosen_table = any(table.spec.name in chosen for table in self.shown)
        columns = [column for own in self.shown.values() for column in own]
        self._named = relevance.mentions(columns, self._request, [] if self._is_shared else chosen)

    def _write(self) -> tuple[str, list[Line]]:
        uses = [f"Use {' and '.join(map(views.sql_function, self._changes))}"] * bool(self._changes)
        hints = views.hints(self._named, self.shown)
        examples = [
            f"-- Request: {each.request}\n{one_line(each.answer, 600).rstrip(';')};\n\n"
            for each in self._examples
            if is_query(each.answer)
        ]
        asked = [
            f"-- {line}\n" for line in [*views.asked(self._request), *hints, *self._notes, *uses]
        ]
        line = self._ask(
            [prompts.QUERIES, f"{views.schema(self.shown)}\n"],
            "".join([*examples, *asked, "SELECT"]),
            grammars.query(self.shown, self._changes, self._ids()),
            is_shared=self._is_shared,
        )
        if not self._changes and not self._notes and line.declines("NULL"):
            raise NoTool("no tool of the kit gives this")
        return self.finished([line]), [line]

    def finished(self, lines: list[Line]) -> str:
        return f"SELECT {lines[-1].text.rstrip(';')}"

    def _ids(self) -> dict[tuple[str, str], list[Any]]:
        """An id may be written out only if the request says it. Else it must be selected."""
        said = [*map(int, self._request.numbers), *re.findall(r"[\w.@/#-]*\w", self._request.text)]
        found = {}
        for place, key in self._keys.items():
            unseen = [v for v in said if type(v) is type(key.example) and not key.table.is_whole]
            found[place] = [value for value in key.seen if self._request.says(value)] or unseen
        return found

    def _own_doubts(self, attempt: Attempt) -> Iterator[Problem]:
        """A small model's commonest slip is to leave a condition out."""
        written, request = squeezed(attempt.text), self._request
        filters = written.partition("where")[2]
        # "Mark 7 returned" names a state, and is all said by `return_book(7)`.
        for value, column, is_exact in self._named if "from" in written else ():
            is_category = column.categories or column.declared_choices
            is_meant = is_exact and (
                value in request.latest or (is_category and not request.earlier)
            )
            if is_meant and squeezed(value) not in written and squeezed(column.name) not in filters:
                yield Problem(f"it must use {quoted(value)}, of {column}")
        for _, name, is_date in _unsaid(attempt.code, self._changes, request):
            if not is_date:
                yield Problem(f"the request does not give {name}")
        if self._request.numbers and not re.search(r"\d", attempt.text):
            yield Problem(f"it must use {self._request.numbers[0]}")

    def _note_on(self, failed: Attempt) -> str:
        if missing := re.search(r"no such column: ([\w.]+)", str(failed.problem)):
            name = missing[1].rpartition(".")[2]
            if holders := [table.name for table in self.shown if table.column(name)]:
                return f"{name} is only in {' and '.join(holders)}, so JOIN that"
        return re.sub(r"^line \d+: (\w+: )?(sql\(\): )?", "", str(failed.problem))


class PythonWriter(LineWriter):
    def __init__(
        self,
        workspace: Workspace,
        ask: Asker,
        examples: Sequence[Example],
        specs: Sequence[ToolSpec],
        chosen: Sequence[str],
    ) -> None:
        super().__init__(workspace, ask, examples)
        self._specs = [self._as_offered(spec) for spec in specs]
        self._is_shared = len(workspace.kit) <= SMALL_KIT and all(
            map(relevance.has_few_arguments, specs)
        )
        # Nothing can be computed from a reply that the model has not seen the like of.
        self._to_look_at = [
            spec
            for spec in self._specs
            if spec.name in chosen[:1] and not workspace.changing and self._is_opaque(spec)
        ]
        self._long_lists: set[str] = set()
        self._long_texts: set[str] = set()

    def _is_opaque(self, spec: ToolSpec) -> bool:
        reply = self._workspace.samples.shape(spec)
        return not spec.examples and (reply is None or isinstance(reply, str) or reply == [])

    def _as_offered(self, spec: ToolSpec) -> ToolSpec:
        """A text cannot be sliced as a list can, so a number in the request may be its size."""
        offered = relevance.with_bearing_arguments(spec, self._request)
        size, numbers = guards.size_argument(spec), [*map(int, self._request.numbers)]
        if size and not size.required and numbers and self._is_opaque(spec):
            return replace(offered, args=[*offered.args, ArgSpec(size.name, "int", required=False)])
        return offered

    def write(self, failed: Attempt | None) -> str:
        if failed and self._follow_pages(failed):
            lines = self.lines[failed.text]
            self.lines[text := self.finished(lines)] = lines
            return text
        return super().write(failed)

    def _follow_pages(self, attempt: Attempt) -> bool:
        """Take note of a tool whose reply was cut short. Returns whether that is news."""
        if not isinstance(error := attempt.error, guards.CutShort):
            return False
        known = self._long_texts if error.is_text else self._long_lists
        is_news = error.tool not in known
        known.add(error.tool)
        return is_news

    def _write(self) -> tuple[str, list[Line]]:
        samples, request = self._workspace.samples, self._request
        shown = "".join(views.function(spec, samples.shape(spec), request) for spec in self._specs)
        known = {spec.name: self._workspace.specs[spec.name] for spec in self._specs}
        declared = [
            Example(e["intent"], e["code"].strip()) for spec in self._specs for e in spec.examples
        ]
        own, near = (
            "".join(
                f"# Request: {each.request}\nanswer = {each.answer}\n"
                for each in examples
                if "\n" not in each.answer and not mistakes(each.answer, known, MODULES)
            )
            for examples in (declared, self._examples)
        )
        asked = [*views.asked(request), *self._today(), *self._notes]
        prefixes, text = (
            [prompts.CALLS, f"{shown}\n{own}"],
            near + "".join(f"# {line}\n" for line in asked),
        )
        lines = []
        if self._to_look_at:
            lines.append(self._line(prefixes, f"{text}reply =", self._to_look_at, one_call=True))
            seen = try_out(self.finished(lines), self._workspace)
            if seen.error and not self._follow_pages(seen):
                return seen.text, lines
            reply = seen.steps[-1].result
            text += f"reply = {lines[0].text}\n# reply is {views.excerpt(reply, request)}\n"
        lines.append(self._line(prefixes, f"{text}answer =", self._specs))
        return self.finished(lines), lines

    def _line(
        self, prefixes: list[str], text: str, specs: list[ToolSpec], *, one_call: bool = False
    ) -> Line:
        """An optional argument that the request gives no ground for is never sent."""
        while True:
            grammar = grammars.python(specs, one_call=one_call)
            line = self._ask(prefixes, text, grammar, is_shared=self._is_shared)
            if line.declines("None"):
                raise NoTool("no tool of the kit does this")
            # Any date may have been worked out from the request, so the model must be sure of it.
            invented = {
                (tool, name)
                for tool, name, is_date in _unsaid(line.text, specs, self._request)
                if not is_date or line.probability(f"{name}=") < MEANT
            }
            if not invented:
                return line
            specs = [s.without_args([a for tool, a in invented if tool == s.name]) for s in specs]

    def _today(self) -> list[str]:
        args = [
            str(arg.json_schema(spec.types)) + arg.name for spec in self._specs for arg in spec.args
        ]
        takes_date = any({"date", "timestamp", "yyyy"} & set(split_words(text)) for text in args)
        return [f"Today is {date.today()}"] * takes_date

    def finished(self, lines: list[Line]) -> str:
        *looked, last = (self._with_pages(line.text) for line in lines)
        code = (
            looked[0]
            if looked and last == "reply"
            else "\n".join([*(f"reply = {c}" for c in looked), last])
        )
        imports = [f"import {name}" for name in MODULES if re.search(rf"\b{name}\.\w+\(", code)]
        return "\n".join([*imports, code])

    def _with_pages(self, code: str) -> str:
        """The model is shown a list as whole and with no envelope, and a text as whole."""
        specs, raw = self._workspace.specs, code.encode()
        reads = [spec.name for spec in self._specs if spec.read_only]
        for call in sorted(_calls(code, reads), key=lambda call: -call.col_offset):
            name = ast.unparse(call.func)
            size, comma = guards.size_argument(specs[name]), ", " * bool(call.keywords)
            if (
                name in self._long_texts
                and size
                and size.name not in (k.arg for k in call.keywords)
            ):
                opening = f"{name}({size.name}={guards.largest_size(size)}{comma}"
            elif name in self._long_lists or paging.records_path(
                self._workspace.samples.shape(specs[name])
            ):
                opening = f"every({name}{comma}"
            else:
                continue
            end = call.col_offset + len(f"{name}(".encode())
            raw = raw[: call.col_offset] + opening.encode() + raw[end:]
        return raw.decode()

    def _own_doubts(self, attempt: Attempt) -> Iterator[Problem]:
        used = set(tools_used(parse(attempt.code), self._workspace.kit))
        for name in sorted((self._workspace.changing or set()) - used):
            yield Problem(f"it must also call {name}")
        texts = {step.call.tool for step in attempt.steps if isinstance(step.result, str)}
        for node in ast.walk(parse(attempt.code)):
            match node:
                case ast.comprehension(iter=ast.Call(ast.Name(name)) | ast.Name(name)) if texts:
                    if name in texts or name == "reply":
                        yield Problem(f"{name} is one text; use .splitlines() for its lines")
        for step in attempt.steps:
            size = guards.size_argument(self._workspace.specs[step.call.tool])
            is_answer = attempt.output == step.result
            if size and f"{size.name}=" in self.lines[attempt.text][0].text and not is_answer:
                yield Problem(f"it must read all, so leave out {size.name}")
            if is_answer and self._to_look_at and (word := self._sought(step)):
                yield Problem(f'just the lines with "{word}" are asked for')
        if attempt.output == 0 and attempt.output is not False and texts:
            yield Problem("nothing matches")

    def _sought(self, step: Step) -> str:
        """A word of the request that is in some lines of a text, and that the call leaves over."""
        lines = step.result.casefold().splitlines() if isinstance(step.result, str) else []
        used = split_words(f"{step.call} {self._workspace.specs[step.call.tool].summary}")
        left = [word for word in self._request.words if len(word) > 4 and not overlap(word, used)]
        return next((w for w in left if 0 < sum(w in line for line in lines) < len(lines)), "")


def _unsaid(
    code: str, specs: Sequence[ToolSpec], request: Request
) -> Iterator[tuple[str, str, bool]]:
    """Each tool and optional argument with a value not in the request, and if that is a date."""
    optional = {spec.name: {a.name: a for a in spec.args if not a.required} for spec in specs}
    for call in _calls(code, optional):
        tool = ast.unparse(call.func)
        for keyword in call.keywords:
            arg, value = optional[tool].get(keyword.arg or ""), constant(keyword.value)
            if not arg or value is ABSENT or "enum" in str(arg.json_schema({})):
                continue
            is_meant = all(_may_be_meant(each, request) for each in guards.leaves(value))
            if not (is_meant or (request.overlap(arg.name) and not isinstance(value, str))):
                yield tool, arg.name, _DATE.search(str(value)) is not None


def _may_be_meant(value: Any, request: Request) -> bool:
    """A number may be worked out from another. A text must be like the request's words."""
    if isinstance(value, str):
        return bool(value and (request.says(value) or request.overlap(value) >= 0.5))
    return isinstance(value, bool) or any(character.isdecimal() for character in request.expanded)


def _calls(code: str, names: Any) -> list[ast.Call]:
    try:
        nodes = ast.walk(parse(code))
    except ProgramError:
        return []
    return [
        n
        for n in nodes
        if isinstance(n, ast.Call) and isinstance(n.func, ast.Name) and n.func.id in names
    ]
