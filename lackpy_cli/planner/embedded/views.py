"""Tools and tables as the local model is shown them."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import combinations
from typing import Any

from lackpy_cli import paging
from lackpy_cli.catalog.search import split_words
from lackpy_cli.planner.embedded.relevance import Mention, best_columns, similarities
from lackpy_cli.planner.keys import ID_NAMES, links_between
from lackpy_cli.planner.request import Request, overlap
from lackpy_cli.planner.samples import records_in, required, unfiltered
from lackpy_cli.planner.tables import (
    LABEL_FIELDS,
    MAX_CHOICES,
    Column,
    Table,
    Tables,
    identifier,
    quoted,
)
from lackpy_cli.program.signatures import first_sentence, literal, one_line, parameters, python_name
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.spec.types import json_kinds
from lackpy_cli.text.values import shorten

NARROW_TABLE, NARROW_KIT = 30, 90
"""In columns. Within these, all is shown, so that the model reads a kit only once."""
CHOSEN_COLUMNS, RELATED_COLUMNS, RELATED_TABLES = 6, 2, 2
MAX_FIELDS, MAX_HINTS, MAX_EXCERPT, EXCERPT_WIDTH = 12, 4, 220, 32

_PYTHON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}

Shown = dict[Table, list[Column]]


def purpose(spec: ToolSpec, limit: int = 70) -> str:
    """The description's first sentence, unless it says little more than the name."""
    sentences = [first_sentence(part, 300) for part in spec.description.split("\n\n")[:2]]
    news = [sentence for sentence in sentences if _new_words(sentence, spec.name) > 1]
    return textwrap.shorten(news[0].rstrip("."), limit, placeholder="") if news else ""


def _new_words(text: str, known: str) -> int:
    return sum(
        len(word) > 3 and not overlap(word, split_words(known)) for word in split_words(text)
    )


def listed(spec: ToolSpec, note: str = "") -> str:
    """A line for choosing among tools."""
    names = [arg.name for arg in (required(spec) if spec.read_only else parameters(spec))]
    said = note or purpose(spec)
    return spec.name + f"({', '.join(names)})" * bool(names) + f": {said}" * bool(said)


def function(spec: ToolSpec, reply: Any, request: Request) -> str:
    """A line for calling a tool in Python. `reply` shows its shape."""
    args = [
        f"{python_name(arg.name)}: {_type(arg.json_schema(spec.types))}"
        + ("" if arg.required else " = None")
        for arg in parameters(spec)
    ]
    start = f"{spec.name}({', '.join(args)})"
    notes = [purpose(spec, 100)]
    for arg in parameters(spec):
        said = first_sentence(arg.description, 70).rstrip(".")
        if _new_words(said, f"{arg.name} {spec.name}") and not arg.enum:
            notes.append(f"{arg.name}: {said}")
    result = f" -> {shape(reply, request)}" if reply is not None and spec.read_only else ""
    comment = "; ".join(filter(None, notes))
    return f"{start}{result}{f'  # {comment}' if comment else ''}\n"


def _type(schema: Any, depth: int = 5) -> str:
    """An argument's type, written much as its value must be."""
    if not isinstance(schema, dict) or not depth:
        return "Any"
    if choices := [choice for choice in schema.get("enum") or () if choice is not None]:
        return "|".join(map(literal, choices[: 2 * MAX_CHOICES]))
    if properties := schema.get("properties"):
        fields = [
            f"{literal(name)}: {_type(inner, depth - 1)}" for name, inner in properties.items()
        ]
        return f"{{{', '.join(fields[:MAX_FIELDS])}}}"
    kinds = json_kinds(schema) - {"null"}
    if kinds == {"array"}:
        return f"[{_type(schema.get('items'), depth - 1)}]"
    return _PYTHON_TYPES.get(kinds.pop(), "dict") if len(kinds) == 1 else "Any"


def shape(reply: Any, request: Request, depth: int = 3) -> str:
    """Such as `list[{id, owner: {name}}]`. A list has no envelope, as from `every`."""
    if (path := paging.records_path(reply)) is not None:
        items = paging.records_at(reply, path)
        return f"list[{shape(items[0], request, depth)}]" if items and depth else "list"
    if not isinstance(reply, dict) or not depth:
        return type(reply).__name__
    names = list(reply)
    most = MAX_FIELDS if depth == 3 else MAX_FIELDS // 3
    if len(names) > most:
        meanings = similarities(request.expanded, [" ".join(split_words(name)) for name in names])
        scores = {
            n: request.overlap(n) + meaning - len(n) / 100 + (n in (*ID_NAMES, *LABEL_FIELDS)) / 2
            for n, meaning in zip(names, meanings, strict=True)
        }
        best = sorted(names, key=scores.__getitem__, reverse=True)[: most * 2 // 3]
        names = [name for name in names if name in best]
    parts = [
        f"{name}: {shape(reply[name], request, depth - 1)}"
        if isinstance(reply[name], dict | list)
        else name
        for name in names
    ]
    return one_line(f"{{{', '.join(parts)}}}", 300)


def excerpt(reply: Any, request: Request) -> str:
    """The start of a text, or the shape of anything else."""
    if isinstance(reply, str):
        # Short lines let more of them fit, which shows what repeats and what varies.
        lines = [shorten(line, EXCERPT_WIDTH) for line in reply[: 10 * MAX_EXCERPT].splitlines()]
        return repr(shorten("\n".join(lines) if lines[3:] else reply, MAX_EXCERPT))
    return shape(reply, request) if records_in(reply) else shorten(repr(reply), MAX_EXCERPT)


def is_narrow(tables: Tables) -> bool:
    widths = [len(table.columns) for table in tables.values()]
    return max(widths, default=0) <= NARROW_TABLE and sum(widths) <= NARROW_KIT


def all_columns(tables: Tables) -> Shown:
    """An argument is left out where a field says the same, as `labels` does for `label`."""
    return {
        table: [
            column
            for column in table.columns.values()
            if (
                column.is_field
                or (column.argument and column.argument.required)
                or not any(overlap(column.name, split_words(f.name)) == 1 for f in table.fields)
            )
        ]
        for table in tables.values()
        if table.fields
    }


def bearing_columns(
    tables: Tables, chosen: Sequence[str], request: Request, named: list[Mention]
) -> Shown:
    """The chosen tools' tables, and a little of each linked one that the request speaks of."""
    usable = [table for table in tables.values() if table.fields]
    main = [t for t in usable if t.spec.name in chosen and not t.parent] or usable[:1]

    def worth(table: Table) -> float:
        """A table is not needed for its records' names, where those are looked up."""
        through = [c.named_through.references for m in main for c in m.fields if c.named_through]
        has_name = any(key and key.table is table for key in through)
        spoken = request.overlap(table.field_name or table.name) == 1 and not has_name
        return spoken + 2 * any(each.column.table is table for each in named)

    others = [table for table in usable if table not in main and worth(table)]
    related = sorted(others, key=worth, reverse=True)[:RELATED_TABLES]
    kept = {each.column for each in named}
    for one, other in combinations([*main, *related], 2):
        links = sorted(links_between(one, other), key=lambda pair: len(pair[0].name))
        kept.update(*links[:1])
    return {
        table: best_columns(
            table, request, kept, CHOSEN_COLUMNS if table in main else RELATED_COLUMNS
        )
        for table in [*related, *main]
    }


def schema(shown: Shown) -> str:
    lines = []
    for table, columns in shown.items():
        note = "" if table.parent else purpose(table.spec, 80)
        listed = ", ".join(_column(column, shown) for column in columns)
        lines.append(
            f"CREATE TABLE {identifier(table.name)} ({listed});{f' -- {note}' * bool(note)}\n"
        )
    if any(column.is_time for columns in shown.values() for column in columns):
        lines.append(f"-- This year is {date.today().year}.\n")
    return "".join(lines)


def _column(column: Column, shown: Shown) -> str:
    parts = [identifier(column.name)]
    argument, key = column.argument, column.references
    lifting = unfiltered(column.table.spec).get(column.name)
    choices = [c for c in column.declared_choices if c not in (lifting, "all")]
    if not choices and not (argument and argument.required):  # Its sample is of one call alone.
        choices = column.categories
    if column.is_list:
        parts.append("LIST")
    if key and key in shown.get(key.table, ()):
        parts.append(f"REFERENCES {identifier(key.table.name)}({identifier(key.name)})")
    elif isinstance(column.example, bool):
        parts.append("BOOL")
    elif column.is_time:
        parts.append("DATE")
    elif choices and split_words(column.name)[-1:] != ["id"]:
        parts.append("|".join(map(quoted, choices[: 2 * MAX_CHOICES])))
    elif argument and argument.description and not column.is_field:
        parts.append(f"/* {one_line(argument.description, 50)} */")
    if argument and argument.required and not key:
        parts.append("REQUIRED")
    if None in column.values and column.seen:
        parts.append("NULL")
    return " ".join(parts)


def hints(named: Iterable[Mention], shown: Mapping[Table, list[Column]]) -> list[str]:
    """Where the values are. A table is named only if it must be: that leads to needless joins."""
    lines = []
    for value, column, _ in named:
        holders = [table for table in shown if table.column(column.name) in shown[table]]
        name = str(column) if len(holders) > 1 else identifier(column.name)
        is_in = (
            f"has({name}, {quoted(value)})" if column.is_list else f"{quoted(value)} is a {name}"
        )
        lines.append(is_in)
    return lines[:MAX_HINTS]


def sql_function(spec: ToolSpec) -> str:
    """A changing tool, as a query calls it."""
    parts = []
    for arg in parameters(spec):
        choices = "|".join(map(quoted, (arg.enum or [])[: 2 * MAX_CHOICES]))
        marks = [identifier(arg.name), choices, "" if arg.required else "OPTIONAL"]
        parts.append(" ".join(filter(None, marks)))
    return f"{spec.name}({', '.join(parts)})"


def asked(request: Request) -> list[str]:
    """The request's lines in a prompt."""
    meanings = [f'"{term}" means: {text}' for term, text in request.definitions.items()]
    return [f"Request: {' '.join(request.text.split())}", *meanings]
