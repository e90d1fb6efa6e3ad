"""The local model's two ways to write an answer: one query, or one Python expression."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import takewhile
from typing import Any

from lackpy_cli import paging
from lackpy_cli.catalog.search import split_words
from lackpy_cli.errors import ProgramError
from lackpy_cli.planner import doubts, guards, keys
from lackpy_cli.planner.embedded import grammars, prompts, relevance, views
from lackpy_cli.planner.embedded.sureness import Asker, Line, NoTool, Unfinished
from lackpy_cli.planner.loop import Attempt, try_out
from lackpy_cli.planner.privacy import Problem
from lackpy_cli.planner.query import is_query
from lackpy_cli.planner.request import Example, Request, overlap, squeezed
from lackpy_cli.planner.samples import largest_size, records_in, required, size_argument
from lackpy_cli.planner.tables import Table, distinct_values, identifier, quoted
from lackpy_cli.planner.workspace import Workspace
from lackpy_cli.program.check import MODULES, constant, mistakes, parse, tools_used
from lackpy_cli.program.signatures import one_line
from lackpy_cli.spec.specs import ABSENT, ArgSpec, ToolSpec
from lackpy_cli.text.values import dumps

SMALL_KIT = 12
"""Up to this size a kit is shown whole, so that the model reads it only once."""
MEANT = 0.35
"""The least probability of an argument that takes a date, for it to be sent."""
NUMBER_NOT_FIELD, NUMBER_NOT_RECORDS = 0.7, 0.9
ENOUGH_RESULTS = 0.25
"""It tends to give columns unasked. With this probability of ending the results, they end."""
_PATH = re.compile(r"[^\W\d][\w-]+(?:[_./@][\w-]{2,})+")
"""Such as a file's name or an address, which no language would have as a word."""
_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")


class LineWriter:
    """What both ways share: the request, examples near it, and notes on what went wrong."""

    max_attempts = 3

    def __init__(self, workspace: Workspace, ask: Asker, examples: Sequence[Example]) -> None:
        self.lines: dict[str, list[Line]] = {}
        """For each answer, the lines that the model wrote for it."""
        self._workspace = workspace
        self._request = workspace.request
        self._ask = ask
        self._examples = examples
        self._notes: list[str] = []

    def write(self, failed: Attempt | None) -> str:
        if failed and self._notes and not failed.error:
            return failed.text  # Only an error is worth a third try.
        if failed and failed.problem:
            self._notes.append(one_line(self._note_on(failed), 140))
        try:
            text, lines = self._write()
        except Unfinished:
            if failed:
                return failed.text
            raise
        self.lines[text] = lines
        return text

    def doubts(self, attempt: Attempt) -> list[Problem]:
        found = [
            *doubts.about_data(attempt),
            *doubts.about_query(attempt),
            *self._own_doubts(attempt),
        ]
        if attempt.plan:
            written = squeezed(f"{attempt.text} {attempt.plan}")
            unused = [n for n in _PATH.findall(self._request.text) if not _is_written(n, written)]
            found += [Problem(f"it must use {name}") for name in unused]
            return [*found, *self._doubts_of_arguments(attempt)]
        if self._workspace.changing:
            return [*found, Problem("no record matches, so there is nothing to change")]
        if attempt.output in (None, [], {}, ""):
            found.append(Problem("nothing matches"))
        return found + [Problem(warning) for warning in attempt.warnings]

    def invents(self, line: Line) -> bool:
        """Whether a line that was written under no grammar gives an argument with no ground."""
        return bool(_invented(line.text, [*self._workspace.specs.values()], self._request, line))

    def finished(self, lines: list[Line]) -> str:
        """The answer that some lines make."""
        raise NotImplementedError

    def _write(self) -> tuple[str, list[Line]]:
        raise NotImplementedError

    def _own_doubts(self, attempt: Attempt) -> Iterator[Problem]:
        raise NotImplementedError

    def _doubts_of_arguments(self, attempt: Attempt) -> Iterator[Problem]:
        """A word in a change must come from the request or a read, as an id must."""
        replies = [step.result for step in attempt.steps if not step.changes]
        read = " ".join(map(str, guards.leaves(replies, with_keys=True)))
        for call in attempt.plan:
            spec = self._workspace.specs.get(call.tool)
            if spec and spec.args and not call.args:  # For a bulk tool, that may mean everything.
                yield Problem(f"it gives {call.tool} none of its arguments")
            for arg in spec.args if spec else ():
                value = call.args.get(arg.name)
                is_word = isinstance(value, str) and re.fullmatch(r"[^\W\d][\w./@-]*", value)
                is_written = is_word and str(value) in attempt.text and not arg.enum
                if is_written and not self._request.says(value) and str(value) not in read:
                    yield Problem(f"the request does not give the {arg.name} {quoted(value)}")

    def _asks_for_number(self, other: str) -> float:
        """The probability that the request is after one number, and not the `other` shape."""
        text = f"{views.asked(self._request)[0]}\nAsks for:"
        return self._ask.weigh(prompts.SHAPES, text, "number", other)

    def _unused_names(
        self, tables: Iterable[Table], used: set[Table], text: str
    ) -> Iterator[Problem]:
        """A table or column that the request names is needed, unless an id stands for it."""
        words, asked = split_words(text), split_words(self._request.latest)
        referred = [c.references.table for t in used for c in t.columns.values() if c.references]
        reached = {table.name for table in [*used, *referred]}
        for table in tables:
            name = table.field_name or table.name
            if table.name not in reached and name.lower() in asked and not overlap(name, words):
                yield Problem(f"it must use {table.name}")
            for column in table.fields:
                *owner, last = split_words(column.name) or [""]
                is_telling = len(last) > 4 and not owner[1:] and not keys.is_id(last)
                if is_telling and last in asked and not overlap(column.name, words):
                    yield Problem(f"it must use {column}")

    def _left_out(
        self, named: Sequence[relevance.Mention], written: str, filters: str
    ) -> Iterator[Problem]:
        """A small model's commonest slip is to leave a condition out. The texts are squeezed."""
        request = self._request
        for value, column, is_exact in named:
            is_category = column.categories or column.declared_choices
            is_meant = is_exact and (
                value in request.latest or (is_category and not request.earlier)
            )
            if is_meant and not (_is_written(value, written) or squeezed(column.name) in filters):
                yield Problem(f"it must use {quoted(value)}, of {column}")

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
        self._needs_where = False
        self._sought_texts: set[str] = set()
        """The request's own texts in earlier tries. That none matches is no reason to drop one."""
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
        self.chosen_tables = [table for table in self.shown if table.spec.name in chosen]
        columns = [column for own in self.shown.values() for column in own]
        self._named = relevance.mentions(columns, self._request, [] if self._is_shared else chosen)

    def _write(self) -> tuple[str, list[Line]]:
        ids = self._ids()
        selected = [f" FROM {key.table.name}" for arg, key in self._keys.items() if not ids[arg]]
        calls = " and ".join(map(views.sql_function, self._changes))
        uses = [f"Use {calls}{selected[0] if len(ids) == len(selected) == 1 else ''}"] * bool(calls)
        hints = [*views.hints(self._named, self.shown), *self._known_arguments()]
        examples = [
            f"-- Request: {each.request}\n{one_line(each.answer, 600).rstrip(';')};\n\n"
            for each in self._examples
            if is_query(each.answer)
        ]
        asked = [*views.asked(self._request), *hints, *self._notes, *uses]
        line = self._ask(
            [prompts.QUERIES, f"{views.schema(self.shown)}\n"],
            "".join([*examples, *(f"-- {line}\n" for line in asked), "SELECT"]),
            grammars.query(self.shown, self._changes, ids, needs_where=self._needs_where),
            is_shared=self._is_shared,
        )
        if not self._changes and not self._notes and line.declines("NULL"):
            raise NoTool("no tool of the kit gives this")
        if not self._changes:
            line = self._with_enough_results(line)
        return self.finished([line]), [line]

    def _with_enough_results(self, line: Line) -> Line:
        """Where the model nearly ended the results, have it go on from their end."""
        for place, token in enumerate(takewhile(lambda each: each.text != " FROM", line.tokens)):
            if token.text.endswith(",") and line.chance("FROM", place) > ENOUGH_RESULTS:
                grammar = grammars.query(self.shown, [], {}, after_results=True)
                return self._ask.turned(line, place, grammar)
        return line

    def write(self, failed: Attempt | None) -> str:
        if failed and (invented := _invented(failed.code, self._changes, self._request)):
            self._changes = _without(invented, self._changes)
            failed = None
        if failed:
            texts = re.findall(r"'%?([^'%]+)%?'", failed.text)
            self._sought_texts.update(filter(self._request.says, texts))
        return super().write(failed)

    def finished(self, lines: list[Line]) -> str:
        return f"SELECT {lines[-1].text.rstrip(';')}"

    def _known_arguments(self) -> Iterator[str]:
        """Those with which a call has just worked, where a table cannot be read without some."""
        calls = {s.call.tool: s.call.args for s in self._workspace.steps if not s.error}
        for table in self.shown:
            given = calls.get(table.spec.name, {})
            values = {arg.name: given.get(arg.name) for arg in required(table.spec)}
            if values and not self._is_shared and all(map(self._request.says, values.values())):
                tests = (f"{identifier(name)} = {quoted(values[name])}" for name in values)
                yield f"it needs WHERE {' AND '.join(tests)}"

    def _ids(self) -> dict[tuple[str, str], list[Any]]:
        """An id may be written out only if the request says it. Else it must be selected."""
        said = [*map(int, self._request.numbers), *re.findall(r"[\w.@/#-]*\w", self._request.text)]
        found = {}
        for place, key in self._keys.items():
            unseen = [v for v in said if type(v) is type(key.example) and not key.table.is_whole]
            found[place] = [value for value in key.seen if self._request.says(value)] or unseen
        return found

    def _own_doubts(self, attempt: Attempt) -> Iterator[Problem]:
        request, written = self._request, squeezed(attempt.text)
        # "Mark 7 returned" names a state, and is all said by `return_book(7)`.
        if "from" in written:
            yield from self._left_out(self._named, written, written.partition("where")[2])
        for _, name in _invented(attempt.code, self._changes, request):
            yield Problem(f"the request does not give {name}")
        read = {use.table.name for use in attempt.query.uses} if attempt.query else set()
        used = {table for table in self.shown if table.name in read}
        if "where" not in written:
            known = " ".join(str(column) for table in self.shown for column in table.fields)
            for column in (c for table in used for c in self.shown[table] if c.is_prose):
                if word := _sought(request, doubts.values_of(column, attempt), known):
                    yield Problem(f"it must use {identifier(column.name)} LIKE '%{word}%'")
        if request.numbers and not re.search(r"\d", attempt.text):
            yield Problem(f"it must use {request.numbers[0]}")
        # Where the chosen tool has failed, another table is only a guess.
        failing = {step.call.tool for step in self._workspace.steps if step.error}
        if any(t.spec.name in failing for t in self.chosen_tables) and used.isdisjoint(
            self.chosen_tables
        ):
            yield Problem(f"it must use {self.chosen_tables[0].name}")
        for text in sorted(self._sought_texts):
            if not overlap(text, split_words(attempt.text)):
                yield Problem(f"it must use {quoted(text)}")
        for column, bound in doubts.empty_bounds(attempt):
            if not request.says(bound):
                yield Problem(f"{column} is never near {bound}; one is {column.example}")
        for day in _DATE.findall(request.latest):
            if day[:4] not in attempt.text:
                yield Problem(f"it must use {day}")
        yield from self._left_out(self._named_in_replies(attempt, used), written, "")
        if attempt.query and not self._changes and not attempt.query.tree.is_star:
            yield from self._unused_names(self.shown, used, attempt.text)
            results, rows = attempt.query.tree.expressions, attempt.output
            first = attempt.query.column(results[0]) if results else None
            are_amounts = isinstance(rows, list) and rows[1:] and type(rows[0]) in (int, float)
            is_open = first and not keys.is_id(first.name) and "limit" not in written
            if are_amounts and is_open and self._asks_for_number("field") > NUMBER_NOT_FIELD:
                yield Problem("just one number is asked for")

    def _named_in_replies(self, attempt: Attempt, used: set[Table]) -> list[relevance.Mention]:
        """A sample may lack a category that the rehearsal has now read."""
        return [
            relevance.Mention(value, column, is_exact=True)
            for column in (c for table in used for c in table.fields if c.categories)
            for value in distinct_values(doubts.values_of(column, attempt))
            if isinstance(value, str) and value not in column.seen and self._request.says(value)
        ]

    def _note_on(self, failed: Attempt) -> str:
        if missing := re.search(r"no such column: ([\w.]+)", str(failed.problem)):
            name = missing[1].rpartition(".")[2]
            if any(name in spec.arg_names for spec in self._changes):
                return f"{name} is no column here, so give it the request's value"
            if holders := [table.name for table in self.shown if table.column(name)]:
                return f"{name} is only in {' and '.join(holders)}, so JOIN that"
        for name in re.findall(r"ambiguous column name: (\w+)$", str(failed.problem)):
            for use in failed.query.uses if failed.query else ():
                if holder := use.table.column(name):
                    return f"always write {holder}, never just {name}"
        for value, column, _ in self._named:
            if len(failed.plan) > 1 and "WHERE" not in failed.text and column.is_unique:
                self._needs_where = True
                return f"it needs WHERE {identifier(column.name)} = {quoted(value)}"
        said = re.sub(r"^line \d+: (\w+: )?(sql\(\): )?", "", str(failed.problem))
        if (like := re.search(r" is LIKE '%?(.*?)%?'$", said)) and not self._request.says(like[1]):
            return f"{said}, so leave that out"
        if failed.query and (table := failed.query.only_table_needed()):
            return f"{said}; {table.name} alone has all that is needed"
        return said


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
        self._uses = [f"Use {name}" for name in chosen[:1] if specs[1:]]
        self._look: Line | None = None
        self._long_lists: set[str] = set()
        self._long_texts: set[str] = set()

    def _shape(self, spec: ToolSpec) -> Any:
        samples = self._workspace.samples
        return None if samples.labels(spec.name) else samples.shape(spec)

    def _is_opaque(self, spec: ToolSpec) -> bool:
        reply = self._shape(spec)
        return not spec.examples and (reply is None or isinstance(reply, str) or reply == [])

    def _as_offered(self, spec: ToolSpec) -> ToolSpec:
        """A text cannot be sliced as a list can, so a number in the request may be its size."""
        offered = relevance.with_bearing_arguments(spec, self._request)
        size, numbers = size_argument(spec), [*map(int, self._request.numbers)]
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
        request = self._request
        shown = "".join(views.function(spec, self._shape(spec), request) for spec in self._specs)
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
        prefixes = [prompts.CALLS, f"{shown}\n{own}"]
        text = near + _comments([*views.asked(request), *self._today(), *self._uses])
        notes, lines = _comments(self._notes), []
        if self._to_look_at:
            # A note is about what was made of the reply, unless the call itself failed.
            if self._look is None:
                text, notes = text + notes, ""
            look = self._look or self._line(
                prefixes, f"{text}reply =", self._to_look_at, one_call=True
            )
            lines.append(look)
            seen = try_out(self.finished(lines), self._workspace)
            if seen.error and not self._follow_pages(seen):
                return seen.text, lines
            self._look, reply = look, seen.steps[-1].result
            text += f"reply = {look.text}\n# reply is {views.excerpt(reply, request)}\n"
        lines.append(self._line(prefixes, f"{text}{notes}answer =", self._specs))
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
            if not (invented := _invented(line.text, specs, self._request, line)):
                return line
            specs = _without(invented, specs)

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
            size, comma = size_argument(specs[name]), ", " * bool(call.keywords)
            if (
                name in self._long_texts
                and size
                and size.name not in (k.arg for k in call.keywords)
            ):
                opening = f"{name}({size.name}={largest_size(size)}{comma}"
            elif name in self._long_lists or paging.records_path(self._shape(specs[name])):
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
        tables = self._workspace.tables(used, may_read=False).values()
        columns = [c for table in tables if table.spec.name in used for c in table.fields]
        named = relevance.mentions([c for c in columns if c.categories], self._request)
        yield from self._left_out(named, squeezed(attempt.text), "")
        if not (attempt.plan or isinstance(attempt.output, dict | list)):
            offered = self._workspace.tables((s.name for s in self._specs), may_read=False)
            yield from self._unused_names(offered.values(), {*tables}, attempt.text)
        texts = {step.call.tool for step in attempt.steps if isinstance(step.result, str)}
        for node in ast.walk(parse(attempt.code)):
            match node:
                case ast.comprehension(iter=ast.Call(ast.Name(name)) | ast.Name(name)) if texts:
                    if name in texts or name == "reply":
                        yield Problem(f"{name} is one text; use .splitlines() for its lines")
        for step in attempt.steps:
            size = size_argument(self._workspace.specs[step.call.tool])
            is_answer = attempt.output == step.result
            if size and f"{size.name}=" in self.lines[attempt.text][0].text and not is_answer:
                self._look = None
                yield Problem(f"it must read all, so leave out {size.name}")
            if is_answer and self._to_look_at and isinstance(step.result, str):
                known = f"{step.call} {self._workspace.specs[step.call.tool].summary}"
                if word := _sought(self._request, step.result.splitlines(), known):
                    yield Problem(f'just the lines with "{word}" are asked for')
        if not attempt.plan and attempt.output in [step.result for step in attempt.steps]:
            yield from self._whole_reply(attempt)
        if (
            attempt.output == 0
            and attempt.output is not False
            and (texts or not any(s.result for s in attempt.steps))
        ):
            yield Problem("nothing matches")

    def _whole_reply(self, attempt: Attempt) -> Iterator[Problem]:
        """The answer to a question is not a reply to look through."""
        if not (records := records_in(attempt.output)):
            return
        is_list = isinstance(attempt.output, list)
        left = [w for w in self._request.words if not overlap(w, split_words(attempt.text))]
        fields = [name for name in records[0] if overlap(name, left) == 1]
        # A search for "late" is not one for "late books".
        for name, value in attempt.steps[-1].call.args.items() if is_list else ():
            ending = re.search(rf"\b{re.escape(str(value))} (\w{{4,}})\W*$", self._request.text)
            is_text = self._to_look_at and isinstance(value, str) and not attempt.steps[1:]
            if ending and is_text and ending[1].lower() in left and not fields:
                self._look = None
                yield Problem(f"{name} must be {dumps(f'{value} {ending[1]}')}")
        if is_list and self._asks_for_number("records") > NUMBER_NOT_RECORDS:
            yield Problem("just one number is asked for, as from len() or sum()")
        elif fields:
            yield Problem(f"just {dumps(fields[:3])} of {'each' if is_list else 'it'} is asked for")


def _is_written(value: str, squeezed_text: str) -> bool:
    """`acme/api` may be written as an owner and a name."""
    return all(squeezed(part) in squeezed_text for part in value.split("/"))


def _sought(request: Request, texts: Sequence[Any], known: str) -> str:
    """A word of the request that is in some of the texts, and that `known` does not account for."""
    words = [set(split_words(str(text))) for text in texts]
    left = [w for w in request.words if len(w) > 4 and not overlap(w, split_words(known))]
    return next((w for w in left if 0 < sum(w in own for own in words) < len(words)), "")


def _comments(lines: Sequence[str]) -> str:
    return "".join(f"# {line}\n" for line in lines)


def _invented(
    code: str, specs: Sequence[ToolSpec], request: Request, line: Line | None = None
) -> set[tuple[str, str]]:
    """Each tool and optional argument whose value the request gives no ground for."""
    optional = {spec.name: {a.name: a for a in spec.args if not a.required} for spec in specs}
    found = set()
    for call in _calls(code, optional):
        tool = ast.unparse(call.func)
        given = {keyword.arg or "": constant(keyword.value) for keyword in call.keywords}
        for name, value in given.items():
            arg = optional[tool].get(name)
            if not arg or value is ABSENT or "enum" in str(arg.json_schema({})):
                continue
            # The words of one value are no ground for another.
            rest = request.expanded
            for other in guards.leaves([v for v in given.values() if v != value]):
                rest = rest.replace(other, " ") if isinstance(other, str) and other[3:] else rest
            if all(_may_be_meant(each, Request(rest)) for each in guards.leaves(value)):
                continue
            if _DATE.search(str(value)):  # Any date may have been worked out from the request.
                is_meant = line is None or line.probability(f"{name}=") >= MEANT
            else:
                is_meant = request.overlap(name) > 0 and not isinstance(value, str | list)
            if not is_meant:
                found.add((tool, name))
    return found


def _without(arguments: set[tuple[str, str]], specs: Sequence[ToolSpec]) -> list[ToolSpec]:
    return [s.without_args([name for tool, name in arguments if tool == s.name]) for s in specs]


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
