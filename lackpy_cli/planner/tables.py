"""Tools that give records, seen as tables. A tool's arguments are columns to filter by."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from lackpy_cli import paging
from lackpy_cli.catalog.search import split_words
from lackpy_cli.planner.samples import Samples, declared_reply, may_give_records, records_in
from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import parse_type
from lackpy_cli.sql.tables import columns_of

MAX_CHOICES, MAX_CHOICE_LENGTH = 6, 24
_READING_PREFIXES = ("list", "read", "get", "describe")
"""How APIs begin the name of a tool that is named for its records."""
LABEL_FIELDS = ("name", "login", "username", "title")
"""The fields by which `has()` knows a record in a list."""
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")


@dataclass(eq=False)
class Column:
    table: "Table" = field(repr=False)
    name: str
    example: Any = None
    """A value of the column's type."""
    values: list[Any] = field(default_factory=list, repr=False)
    """One for each record of the sample."""
    argument: ArgSpec | None = None
    """The tool's argument of the same name."""
    is_field: bool = True
    """False for an argument that the records do not repeat."""
    references: "Column | None" = field(default=None, repr=False)
    named_through: "Column | None" = field(default=None, repr=False)
    """For a name that is looked up in another table: the column with the other record's id."""

    def __str__(self) -> str:
        return f"{identifier(self.table.name)}.{identifier(self.name)}"

    @cached_property
    def seen(self) -> list[Any]:
        return distinct_values(self.values)

    @property
    def is_list(self) -> bool:
        return isinstance(self.example, list)

    @property
    def is_unique(self) -> bool:
        return not self.is_list and 0 < len(self.seen) == len(self.values)

    @cached_property
    def is_time(self) -> bool:
        return bool(self.seen) and all(_TIME.fullmatch(str(value)) for value in self.seen)

    @property
    def is_prose(self) -> bool:
        """Whether most values are texts of several words, as titles and messages are."""
        return sum(str(value).count(" ") > 1 for value in self.seen) > len(self.seen) / 2

    @property
    def declared_choices(self) -> list[Any]:
        return list(self.argument.enum or ()) if self.argument else []

    @cached_property
    def categories(self) -> list[str]:
        """The sample's values, if they are a few short texts that are each used often."""
        is_few = len(self.seen) <= min(MAX_CHOICES, len(self.values) * 2 / 3)
        are_short = all(isinstance(v, str) and len(v) <= MAX_CHOICE_LENGTH for v in self.seen)
        return sorted(self.seen) if is_few and are_short else []


@dataclass(eq=False)
class Table:
    name: str
    spec: ToolSpec
    columns: dict[str, Column] = field(default_factory=dict)
    is_list: bool = True
    """False where a call gives one record."""
    is_whole: bool = False
    """The sample holds every record."""
    labels: Sequence[str] = ()
    """Set where the tool answers in text, which these labels part into records."""
    parent: "Table | None" = None
    """Set for a list within another table's records, whose field is `field_name`."""
    field_name: str = ""

    def column(self, name: str) -> Column | None:
        return next((c for c in self.columns.values() if c.name.lower() == name.lower()), None)

    @property
    def fields(self) -> list[Column]:
        return [column for column in self.columns.values() if column.is_field]


Tables = dict[str, Table]
"""By their names in lower case, since SQL ignores case."""


def distinct_values(values: Iterable[Any]) -> list[Any]:
    """The different plain values. Of a list, its items, or their names."""
    found: list[Any] = []
    for value in values:
        found += map(_label, value) if isinstance(value, list) else [value]
    return list(dict.fromkeys(v for v in found if isinstance(v, str | int | float)))


def _label(item: Any) -> Any:
    if isinstance(item, dict):
        return next((item[name] for name in LABEL_FIELDS if name in item), None)
    return item


def quoted(value: object) -> str:
    """A value as SQL spells it, on one line."""
    if not isinstance(value, str):
        return str(value)
    return "'" + " ".join(value.splitlines()).replace("'", "''") + "'"


@cache
def identifier(name: str) -> str:
    """A name as SQL spells it: quoted where it is a keyword, or not a word."""
    if re.fullmatch(r"[A-Za-z_]\w*", name):
        with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.Error):
            if database.execute(f"SELECT {name} FROM (SELECT 7 AS {name})").fetchone() == (7,):
                return name
    return '"' + " ".join(name.splitlines()).replace('"', '""') + '"'


def table_names(specs: Iterable[ToolSpec]) -> dict[str, str]:
    """The table of each tool that may give records. `list_X` is always `X`."""
    wanted = {spec.name: _subject(spec.name) for spec in specs if may_give_records(spec)}
    claims = Counter(name.lower() for name in wanted.values())
    return {
        tool: name if claims[name.lower()] == 1 or tool.lower() == f"list_{name}".lower() else tool
        for tool, name in wanted.items()
    }


def _subject(tool: str) -> str:
    """`list_orders` is `orders`, and `shop_getOrder` is `shop_order`."""
    if tool.lower().startswith("list_") and tool[5:]:
        return tool[5:]
    words = split_words(tool)
    kept = [word for word in words if word not in _READING_PREFIXES]
    return "_".join(kept) if kept and kept != words else tool


def is_scalar(arg: ArgSpec) -> bool:
    options = parse_type(arg.type).present.options
    return all(option.name in ("str", "int", "float", "bool") for option in options)


def build_tables(name: str, spec: ToolSpec, samples: Samples) -> list[Table]:
    """A tool's table, and one for each list of records within its records."""
    sample, declared = samples.get(spec.name), declared_reply(spec)
    reply = sample.reply if sample else declared
    is_list = reply is None or paging.records_path(reply) is not None
    table = Table(name, spec, is_list=is_list, is_whole=bool(sample and sample.is_whole))
    table.labels = samples.labels(spec.name)
    children = _add_fields(table, records_in(sample.reply) if sample else [], records_in(declared))
    pages = paging.roles(spec)
    for arg in spec.args:
        if arg.required or (is_scalar(arg) and arg.name not in pages and not table.labels):
            column = table.column(arg.name) or Column(table, arg.name, is_field=False)
            column.argument = arg
            table.columns[column.name] = column
    return [table, *children]


def _add_fields(table: Table, sampled: list[Any], declared: list[Any]) -> list[Table]:
    """Returns the tables for the lists within the records."""
    children = []
    seen, blanks = columns_of(sampled), columns_of(declared)
    for name in seen | blanks:
        values, blank = seen.get(name, []), blanks.get(name, [])
        present = [value for value in values + blank if value is not None]
        example = next(filter(None, present), present[0] if present else None)
        if isinstance(example, dict):
            continue  # Its fields are columns of their own.
        table.columns[name] = Column(table, name, example, values)
        is_outermost = any(name in record for record in sampled + declared)
        if is_outermost and not table.parent and _has_rows(example):
            child = Table(f"{table.name}_{name}", table.spec, parent=table, field_name=name)
            child.is_whole = table.is_whole
            _add_fields(child, _items(values), _items(blank))
            children.append(child)
    return children


def _items(lists: list[Any]) -> list[Any]:
    return [item for items in lists if isinstance(items, list) for item in items]


def _has_rows(example: Any) -> bool:
    """An order's lines are worth a table. Labels are just names, for `has()`."""
    if not (isinstance(example, list) and example and isinstance(example[0], dict)):
        return False
    amounts = [k for k, v in example[0].items() if type(v) in (int, float) and k != "id"]
    return bool(amounts) or _label(example[0]) is None
