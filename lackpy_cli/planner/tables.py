"""Tools that give records, seen as tables. A tool's arguments are columns to filter by."""

import keyword
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lackpy_cli.catalog.search import split_words, stem, terms
from lackpy_cli.planner.paging import is_filter
from lackpy_cli.planner.replies import Samples, blank_reply, records_in
from lackpy_cli.program.library.query import columns_of
from lackpy_cli.program.library.records import path_to_list, plain
from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import parse_type

READING_VERBS = ("list", "get", "search", "find", "fetch", "describe", "show", "read", "all", "by")
ID_WORDS = frozenset(("id", "uid", "uuid", "number", "index", "key", "sku", "code", "login"))
NAMING_FIELDS = ("name", "login", "username", "handle", "title", "email")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_SCALARS = ("str", "int", "float", "bool")


@dataclass(eq=False)
class Column:
    table: "Table" = field(repr=False)
    name: str
    blank: Any = None
    """A value of the column's type."""
    values: list[Any] = field(default_factory=list, repr=False)
    """One for each record of the sample."""
    argument: ArgSpec | None = None
    """The argument that filters by it."""
    in_records: bool = True
    references: "Column | None" = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.table.name}.{self.name}"

    @cached_property
    def seen(self) -> list[Any]:
        """The different values in the sample. Of a list, its items, or their names."""
        found: list[Any] = []
        for value in self.values:
            found += map(_label, value) if isinstance(value, list) else [value]
        return list(dict.fromkeys(v for v in found if isinstance(v, str | int | float)))

    @property
    def choices(self) -> list[Any]:
        """Every value that it is known to take."""
        declared = self.argument.enum if self.argument else None
        return list(dict.fromkeys([*(declared or ()), *self.seen]))

    @property
    def is_list(self) -> bool:
        return isinstance(self.blank, list)

    @property
    def is_unique(self) -> bool:
        return not self.is_list and 0 < len(self.seen) == len(self.values)

    @cached_property
    def is_time(self) -> bool:
        if not self.seen:
            return self.blank == "" and split_words(self.name)[-1:] in (["at"], ["date"], ["on"])
        return all(_TIME.fullmatch(str(value)) for value in self.seen)


@dataclass
class Source:
    """One tool by which a table's records can be had."""

    spec: ToolSpec
    example: Any
    columns: dict[str, Column] = field(default_factory=dict)
    """For each argument that filters, its column."""

    @property
    def path(self) -> tuple[str, ...] | None:
        return path_to_list(self.example)

    @property
    def required(self) -> list[str]:
        return [arg.name for arg in self.spec.args if arg.required]


@dataclass(eq=False)
class Table:
    name: str
    sources: list[Source] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)
    is_whole: bool = False
    """The sample holds every record."""
    parent: "Table | None" = None
    """Set for a list within another table's records, whose field is `field_name`."""
    field_name: str = ""

    def column(self, name: str) -> Column | None:
        return next((c for c in self.columns.values() if plain(c.name) == plain(name)), None)

    @property
    def is_one_record(self) -> bool:
        return any(source.path is None and not source.required for source in self.sources)

    @cached_property
    def subject(self) -> set[str]:
        """Stems of the words for what one record is."""
        return set(terms(self.name))

    @cached_property
    def key(self) -> Column | None:
        """The column by which other tools and tables name a record."""
        stored = [c for c in self.columns.values() if c.in_records and not c.is_list]
        for source in self.sources:
            if source.path is None and source.required:
                return source.columns[source.required[-1]]
        for wanted in ("number", "id"):
            if (found := self.column(wanted)) and (found.is_unique or not found.values):
                return found
        coded = [c for c in stored[1:2] if ID_WORDS & set(split_words(c.name))]
        return next((column for column in stored[:1] + coded if column.is_unique), None)


Tables = dict[str, Table]


def build_tables(specs: Iterable[ToolSpec], samples: Samples) -> Tables:
    sources = []
    for spec in specs:
        example = samples.replies.get(spec.name) or blank_reply(spec)
        plain_arguments = all(_is_scalar(arg) for arg in spec.args if arg.required)
        if spec.read_only and plain_arguments and records_in(example):
            sources.append(Source(spec, example))
    # The tool that lists the most with the fewest arguments founds a table; others may join it.
    sources.sort(key=lambda source: (source.path is None, len(source.required)))
    tables: Tables = {}
    for source in sources:
        table = next((table for table in tables.values() if _belongs(source, table)), None)
        if table is None:
            table = Table(_free_name(_noun(source.spec.name), source.spec.name, tables))
            table.is_whole = source.spec.name in samples.whole
            tables[table.name] = table
            sampled = source.spec.name in samples.replies
            _add_columns(table, records_in(source.example), sampled, tables)
        table.sources.append(source)
        _add_arguments(table, source)
    return tables


def _is_scalar(arg: ArgSpec) -> bool:
    return all(option.name in _SCALARS for option in parse_type(arg.type).present.options)


def _noun(tool: str) -> str:
    """`list_orders` is `orders`, and `issueListIssues` is `issues`."""
    words = [word for word in split_words(tool) if word not in READING_VERBS]
    return "_".join({stem(word): word for word in words}.values())


def _free_name(wanted: str, tool: str, tables: Tables) -> str:
    if not wanted.isidentifier() or keyword.iskeyword(wanted) or wanted in tables:
        return f"{tool}_records"
    return wanted


def _belongs(source: Source, table: Table) -> bool:
    """Whether a tool is another way to the same records, as `get_order` is to `list_orders`."""
    if table.parent:
        return False
    fields = records_in(source.example)[0].keys()
    known = {name for record in records_in(table.sources[0].example)[:20] for name in record}
    subject = set(terms(_noun(source.spec.name)))
    if source.path is None:
        return bool(source.required) and fields <= known and bool(subject & table.subject)
    return fields <= known and subject == table.subject


def _add_columns(table: Table, records: list[Any], sampled: bool, tables: Tables) -> None:
    for name, values in columns_of(records).items():
        blank = next((value for value in values if value), values[0])
        if isinstance(blank, Mapping):
            continue
        items = [item for value in values if isinstance(value, list) for item in value]
        if _are_lines(items) and name in records[0] and not table.parent:
            child = Table(f"{table.name}_{plain(name)}", parent=table, field_name=name)
            child.is_whole = table.is_whole
            tables[child.name] = child
            _add_columns(child, items, sampled, tables)
        else:
            table.columns[name] = Column(table, name, blank, values if sampled else [])


def _are_lines(items: list[Any]) -> bool:
    """Records such as an order's lines get their own table. Those like labels are just names."""
    if not items or not all(isinstance(item, Mapping) for item in items):
        return False
    amounts = [k for k, v in items[0].items() if type(v) in (int, float) and plain(k)[-2:] != "id"]
    is_person = "login" in items[0] or "username" in items[0]
    return not is_person and (bool(amounts) or _label(items[0]) is None)


def _label(item: Any) -> Any:
    if isinstance(item, Mapping):
        return next((item[name] for name in NAMING_FIELDS if name in item), None)
    return item


def _add_arguments(table: Table, source: Source) -> None:
    for arg in source.spec.args:
        if not is_filter(arg) or not _is_scalar(arg):
            continue
        column = _column_for(arg, table, source)
        if column is None:
            blank = {"int": 0, "float": 0.0, "bool": False}.get(arg.type, "")
            column = table.columns[arg.name] = Column(table, arg.name, blank, in_records=False)
        if column.argument is None or arg.enum:
            column.argument = arg
        source.columns[arg.name] = column


def _column_for(arg: ArgSpec, table: Table, source: Source) -> Column | None:
    """The field that an argument is about: `team` for `tags_team`, `label` for `labels`."""
    if same := table.column(arg.name):
        return same
    wanted = terms(arg.name)
    own = [word for word in wanted if word not in table.subject]
    for column in table.columns.values():
        words = terms(column.name)
        if column.in_records and words and words in (wanted, own):
            return column
    if source.path is None and own == ["index"]:
        return table.column("number")
    endings = [c for c in table.columns.values() if c.in_records and terms(c.name)[1:] == wanted]
    # Only a filter is that loose: a required `owner` is rarely a record's `repository_owner`.
    return endings[0] if len(endings) == 1 and not arg.required else None
