"""DuckDB's types: how each is read, and typed in a listing.

The driver makes `infinity` the year 9999 and a month 30 days, at any depth of a list or struct.
So the query casts such values to text, and `reader` converts that.
"""

from collections.abc import Callable
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from lackpy_cli.providers.sql import values
from lackpy_cli.providers.sql.tables import Comparison
from lackpy_cli.sql.quoting import literal

Reader = Callable[[Any], Any]

_NUMBERS: dict[str, Reader] = {
    "float": values.floating_point,
    "double": values.floating_point,
    "decimal": values.exact_number,
    "bignum": values.exact_number,
}
_LISTS = ("list", "array")


def _is_json(kind: DuckDBPyType) -> bool:
    """A union or a variant has a type for each value, as JSON does."""
    return str(kind) == "JSON" or kind.id in ("union", "variant")


def _is_integer(kind: DuckDBPyType) -> bool:
    return kind.id.endswith(("int", "integer"))


def _inner(kind: DuckDBPyType) -> list[tuple[str, Any]]:
    """A struct's fields, a map's key and value, or a list's element first."""
    return list(kind.children)


def lossless(value: str, kind: DuckDBPyType) -> str:
    """SQL for `value` in a form that the driver hands over unchanged."""
    if _is_json(kind):
        return f"{value}::JSON"
    if kind.id in ("boolean", "blob") or _is_integer(kind):
        return value
    if kind.id in _LISTS:
        return f"list_transform({value}, lambda item: {lossless('item', _inner(kind)[0][1])})"
    if kind.id == "map":
        entry = f"row((entry.key)::VARCHAR, {lossless('(entry.value)', _inner(kind)[1][1])})"
        return f"list_transform(map_entries({value}), lambda entry: {entry})"
    if kind.id in ("struct", "tuple"):
        fields = []
        for position, (name, inner) in enumerate(_inner(kind), start=1):
            key = literal(name) if name else position
            fields.append(lossless(f"struct_extract({value}, {key})", inner))
        return f"CASE WHEN {value} IS NOT NULL THEN row({', '.join(fields)}) END"
    return f"{value}::VARCHAR"


def reader(kind: DuckDBPyType) -> Reader:
    """Makes a JSON value of what `lossless` gives for this type."""
    read = _reader_of_present(kind)
    return lambda value: None if value is None else read(value)


def _reader_of_present(kind: DuckDBPyType) -> Reader:
    if _is_json(kind):
        return values.json_value
    if kind.id in _NUMBERS:
        return _NUMBERS[kind.id]
    if kind.id.startswith("time"):
        return values.iso_moment
    if kind.id in _LISTS:
        read_item = reader(_inner(kind)[0][1])
        return lambda items: list(map(read_item, items))
    if kind.id == "map":
        read_value = reader(_inner(kind)[1][1])
        return lambda entries: {key: read_value(value) for key, value in entries}
    if kind.id in ("struct", "tuple"):
        return _struct_reader(kind)
    return lambda value: value


def _struct_reader(kind: DuckDBPyType) -> Reader:
    names = [name for name, _ in _inner(kind)]
    readers = [reader(inner) for _, inner in _inner(kind)]

    def read_struct(fields: tuple[Any, ...]) -> Any:
        items = [read(field) for read, field in zip(readers, fields, strict=True)]
        return items if kind.id == "tuple" else dict(zip(names, items, strict=True))

    return read_struct


def describe(kind: DuckDBPyType) -> tuple[str, Comparison]:
    """The type expression of a column's values, and how to compare them."""
    if _is_json(kind):
        return "Any", Comparison.JSON
    if kind.id == "boolean":
        return "bool", Comparison.PLAIN
    if _is_integer(kind) or kind.id == "bignum":
        return "int", Comparison.PLAIN
    if kind.id in ("float", "double"):
        return "float", Comparison.PLAIN
    if kind.id == "decimal":
        size = dict(_inner(kind))
        return values.decimal_type(size["precision"], size["scale"]), Comparison.DECIMAL
    if kind.id in _LISTS:
        return f"list[{describe(_inner(kind)[0][1])[0]}]", Comparison.JSON
    if kind.id in ("struct", "map", "tuple"):
        return "list" if kind.id == "tuple" else "dict", Comparison.JSON
    if kind.id == "blob":
        return "str", Comparison.BINARY
    if kind.id in ("enum", "geometry"):
        return "str", Comparison.TEXT
    return "str", Comparison.PLAIN
