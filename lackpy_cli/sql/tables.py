"""Lists of records as SQLite tables: each column's name, type and stored values."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lackpy_cli.text.values import to_json

MAX_KEYS = 200
"""An object with more keys than this, over all records, is a map of data such as ids."""

FieldPath = tuple[Any, ...]
_ABSENT = object()


@dataclass(eq=False)
class Column:
    name: str
    values: list[Any]
    key: str = ""
    """The key of the records' own field. Empty for a nested field, or one that no record has."""
    numbers: dict[str, int | float] = field(default_factory=dict)
    """The texts that are stored as the numbers they spell."""
    is_stored: bool = True
    """False for values that lie within another column's JSON, and so cannot be converted."""
    as_text: bool = False
    """Whether its numbers are stored as text, so that 7 and "7" are one value."""

    def stored(self, value: Any) -> Any:
        if self.as_text and type(value) in (int, float):
            return str(value)
        return self.numbers.get(value, value) if isinstance(value, str) else stored(value)

    @cached_property
    def types(self) -> set[type]:
        return set(map(type, self.values)) - {type(None)}

    @cached_property
    def texts(self) -> set[str]:
        """Its texts, which include any integer that is too long for SQLite."""
        return {str(each) for each in self.values if isinstance(each, str) or _is_too_long(each)}

    @property
    def holds_numbers(self) -> bool:
        return bool(self.types & {int, float, bool})

    @cached_property
    def affinity(self) -> str:
        """SQLite's type for it. BLOB means any type. Ask only once `numbers` is filled."""
        values = [self.stored(value) for value in self.values if value is not None]
        types = set(map(type, values))
        if types == {str}:
            return "TEXT"
        if bytes in types or (str in types and not self.numbers):
            return "BLOB"
        if float not in types:
            return "INTEGER"
        # JSON writes 9.0 as 9, so the whole numbers beside fractions divide as fractions do.
        is_exact = all(float(value) == value for value in values if isinstance(value, int))
        return "REAL" if is_exact else "BLOB"

    @cached_property
    def originals(self) -> dict[Any, Any]:
        """By stored value, what a result shows instead: SQLite has no booleans, lists or maps."""
        if len(self.types) == 1 and self.types <= {str, int, float} and not self.numbers:
            return {value: int(value) for value in self.texts} if int in self.types else {}
        # A value that is stored as it is, such as 1 beside True or "1", stands for itself.
        changed = {self.stored(value): value for value in self.values}
        return changed | {v: v for v in self.values if self.stored(v) is v and type(v) is not bool}


def stored(value: Any) -> Any:
    """A value as SQLite can hold it."""
    if _is_too_long(value):
        return str(value)
    if value is None or isinstance(value, str | int | float | bytes):
        return value
    value = to_json(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _is_too_long(value: Any) -> bool:
    return isinstance(value, int) and not -(2**63) <= value < 2**63


class Table:
    """A column is built only when asked for, since records may have thousands of fields."""

    def __init__(self, name: str, records: list[Any]) -> None:
        self.name = name
        self.records = [each if isinstance(each, dict) else {"value": each} for each in records]
        self.columns: list[Column] = []
        """Those that the query needs."""
        self.clashes: dict[str, dict[str, FieldPath]] = {}
        """For a name that fits several fields, the numbered column of each."""
        self._fields: dict[str, list[FieldPath]] = defaultdict(list)
        for path in dict.fromkeys(path for record in self.records for path in _paths(record)):
            self._fields[_name(path).lower()].append(path)

    def select(self, is_wanted: Callable[[str, FieldPath], bool]) -> None:
        """Build the columns that are wanted, judged by their lower-case name and their field."""
        for name, paths in self._fields.items():
            names = [name, *self._numbered(name, len(paths))] if len(paths) > 1 else [name]
            if any(is_wanted(each, path) for each in names for path in paths):
                self.columns += self._columns(name, sorted(paths, key=lambda p: (len(p), str(p))))
        self.columns.sort(key=lambda column: not column.key)

    def column(self, name: str) -> Column | None:
        return next((each for each in self.columns if each.name.lower() == name.lower()), None)

    def may_have(self, name: str) -> bool:
        """Whether no record rules it out: there are none, or it lies in a field that is null."""
        parts = name.lower().split("_")
        prefixes = ("_".join(parts[:end]) for end in range(1, len(parts)))
        return not self.records or any(map(self._is_always_null, prefixes))

    def add_null_column(self, name: str) -> None:
        self.columns.append(Column(name, [None] * len(self.records), "" if self.records else name))

    @property
    def names(self) -> list[str]:
        return [_name(paths[0]) for paths in self._fields.values()]

    def _is_always_null(self, name: str) -> bool:
        paths = self._fields.get(name, ())
        values = (_at(record, path) for path in paths for record in self.records)
        return bool(paths) and all(value in (None, {}, _ABSENT) for value in values)

    def _columns(self, name: str, paths: list[FieldPath]) -> list[Column]:
        """Fields of one name are one column, unless some record gives them different values."""
        fields = [[_at(record, path) for record in self.records] for path in paths]
        if len(paths) == 1:
            return [_column(_name(paths[0]), paths[0], fields[0])]
        given = [[each for each in row if each is not _ABSENT] for row in zip(*fields, strict=True)]
        if all(value == row[0] for row in given for value in row):
            return [_column(_name(paths[0]), paths[0], [row[0] if row else None for row in given])]
        names = self._numbered(name, len(paths))
        self.clashes[name] = dict(zip(names, paths, strict=True))
        return list(map(_column, names, paths, fields))

    def _numbered(self, name: str, count: int) -> list[str]:
        names = [f"{name}_{number}" for number in range(1, count + 1)]
        return self._numbered(name + "_", count) if self._fields.keys() & names else names


def columns_of(records: list[Any]) -> dict[str, list[Any]]:
    """The columns that `sql()` makes of these records, each with its values.

    A nested field is a column too: `owner_name` for `owner.name`. The keys of an object that is
    a map of data are left out here, though a query may name them.
    """
    table = Table("", records)
    keys: dict[FieldPath, set[Any]] = defaultdict(set)
    for record in table.records:
        for path in _paths(record):
            keys[path[:-1]].add(path[-1])
    table.select(lambda _, path: all(len(keys[path[:n]]) <= MAX_KEYS for n in range(1, len(path))))
    return {column.name: column.values for column in table.columns}


def _paths(record: Mapping[Any, Any], prefix: FieldPath = ()) -> Iterator[FieldPath]:
    for key, value in record.items():
        yield (*prefix, key)
        if isinstance(value, dict):
            yield from _paths(value, (*prefix, key))


def _name(path: FieldPath) -> str:
    return "_".join(map(str, path))


def _at(value: Any, path: FieldPath) -> Any:
    for key in path:
        value = value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _column(name: str, path: FieldPath, values: Iterable[Any]) -> Column:
    key = str(path[0]) if len(path) == 1 else ""
    return Column(name, [None if value is _ABSENT else value for value in values], key)
