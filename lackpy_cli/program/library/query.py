"""`sql()`: one SQLite query over lists of records, in a database that exists only for it."""

import json
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.errors import UsageError

MAX_SECONDS = 10
MAX_ROWS = 1_000_000
MAX_RESULT_BYTES = 256 * 2**20
STEPS_BETWEEN_CHECKS = 10_000
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_RANKING = re.compile(r"(?is)(.*\bORDER\s+BY\b.*\S)(\s+LIMIT\s+\d+\s*;?\s*)")

Columns = dict[str, list[Any]]


def flatten(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each field, and then each field within one: `owner`, and also `owner_name`."""
    for name, value in record.items():
        yield f"{prefix}{name}", value
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}_")


def columns_of(records: list[Any]) -> Columns:
    """Each column's values. A list of plain values has one column, `value`."""
    columns: Columns = {}
    spellings: dict[str, str] = {}
    for number, record in enumerate(records):
        fields = record if isinstance(record, Mapping) else {"value": record}
        for name, value in flatten(fields):
            # SQL ignores case. Of two fields with one name, the outer and earlier wins.
            name = spellings.setdefault(name.lower(), name)
            if name not in columns:
                columns[name] = [None] * len(records)
            if columns[name][number] is None:
                columns[name][number] = value
    return columns


def sql(query: str, /, **given: Any) -> list[dict[str, Any]]:
    """Each list in `given` is a table, and each other value is a `:name` parameter."""
    if not isinstance(query, str):
        raise UsageError("sql() takes the query first, and then each table by name")
    tables = {name: columns_of(rows) for name, rows in given.items() if isinstance(rows, list)}
    parameters = {name: _stored(value) for name, value in given.items() if name not in tables}
    nested = _nested_columns(tables)
    _add_unseen_columns(query, tables)
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            for name, columns in tables.items():
                _load(database, name, columns)
            _confine(database)
            cursor = database.execute(query, parameters)
            names = _distinct([column[0] for column in cursor.description or ()])
            rows = _fetch(cursor)
            if _cuts_through_tie(database, query, parameters, len(names)):
                warn("some rows tie at the query's LIMIT, so others could as well be in the result")
            return _decoded(names, rows, tables, nested)
    except (sqlite3.Error, UnicodeError) as error:
        current_call().check()
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise UsageError(f"sql() was stopped at its limit of {MAX_SECONDS} s") from None
        raise UsageError(
            f"sql() runs one SELECT over the lists that it is given: {error}"
        ) from None


def _cuts_through_tie(
    database: sqlite3.Connection, query: str, parameters: dict[str, Any], width: int
) -> bool:
    """Whether a ranking has other rows when its ties are broken the other way round."""
    if ranking := _RANKING.fullmatch(query):
        # Where that ORDER BY is only a subquery's, these are not valid SQL.
        with suppress(sqlite3.Error):
            results = []
            for direction in ("ASC", "DESC"):
                tiebreak = "".join(f", {place + 1} {direction}" for place in range(width))
                rows = database.execute(ranking[1] + tiebreak + ranking[2], parameters)
                results.append(set(rows))
            return results[0] != results[1]
    return False


def _add_unseen_columns(query: str, tables: dict[str, Columns]) -> None:
    """No record names the columns of an empty list, or those within a field that is always null."""
    blanks = {
        name: tuple(f"{column.lower()}_" for column in columns if not any(columns[column]))
        for name, columns in tables.items()
    }
    if all(tables.values()) and not any(blanks.values()):
        return
    import sqlglot
    from sqlglot import exp

    try:
        tree = sqlglot.parse_one(query, "sqlite")
    except sqlglot.errors.SqlglotError:
        return  # SQLite will say what is wrong with it.
    sources = {
        table.alias_or_name.lower(): table.name.lower() for table in tree.find_all(exp.Table)
    }
    aliases = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}
    empty = [name for name, columns in tables.items() if not columns]
    for column in tree.find_all(exp.Column):
        wanted = column.name.lower()
        if column.is_star or (wanted in aliases and not column.table):
            continue
        owners = [n for n in tables if sources.get(column.table.lower(), n.lower()) == n.lower()]
        if any(wanted == known.lower() for name in owners for known in tables[name]):
            continue
        for name in owners:
            if name in empty or wanted.startswith(blanks[name]):
                tables[name][column.name] = [None] * len(next(iter(tables[name].values()), ()))
                break


def _load(database: sqlite3.Connection, name: str, columns: Columns) -> None:
    columns = columns or {"value": []}
    declared = ", ".join(f"{_quoted(key)} {_affinity(values)}" for key, values in columns.items())
    database.execute(f"CREATE TABLE {_quoted(name)} ({declared})")
    rows = (tuple(map(_stored, row)) for row in zip(*columns.values(), strict=True))
    marks = ", ".join("?" * len(columns))
    database.executemany(f"INSERT INTO {_quoted(name)} VALUES ({marks})", rows)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _affinity(values: list[Any]) -> str:
    """With these, the number 7 in one table joins the text "7" in another, and both stay as is."""
    kinds = {type(_stored(value)) for value in values if value is not None}
    if kinds == {str}:
        return "TEXT"
    if kinds == {float}:
        return "REAL"
    return "NUMERIC" if kinds <= {int, float, bool} else ""


def _stored(value: Any) -> Any:
    if isinstance(value, list | Mapping):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int) and value.bit_length() > 63:
        return str(value)
    return value


def _confine(database: sqlite3.Connection) -> None:
    """From here on it can only read: no ATTACH, so no file, and no endless query."""
    deadline, call = time.monotonic() + MAX_SECONDS, current_call()

    def must_stop() -> bool:
        return call.cancelled or time.monotonic() > deadline

    def authorize(action: int, *details: str | None) -> int:
        return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY

    database.create_function("has", 2, _has, deterministic=True)
    # The first use of a table-valued function declares it, which the authorizer would refuse.
    database.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')")
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_RESULT_BYTES)
    database.set_progress_handler(must_stop, STEPS_BETWEEN_CHECKS)
    database.set_authorizer(authorize)


def _has(stored: Any, wanted: Any) -> bool:
    """Whether a list holds a value, or holds a record with a field of that value."""
    items = json.loads(stored) if stored else []
    return any(wanted in (item.values() if isinstance(item, dict) else [item]) for item in items)


def _fetch(cursor: sqlite3.Cursor) -> list[tuple[Any, ...]]:
    rows, size = [], 0
    for row in cursor:
        rows.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(rows) > MAX_ROWS or size > MAX_RESULT_BYTES:
            limit = f"{MAX_ROWS:,} rows or {MAX_RESULT_BYTES // 2**20} MiB"
            raise UsageError(f"the result of sql() is over its limit of {limit}")
    return rows


def _distinct(names: list[str]) -> list[str]:
    """Two result columns of one name become `name` and `name_2`."""
    result: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in result:
            number += 1
            candidate = f"{name}_{number}"
        result.append(candidate)
    return result


def _nested_columns(tables: dict[str, Columns]) -> dict[str, str]:
    """For each column that was made from a field within another, that other."""
    nested: dict[str, str] = {}
    for columns in tables.values():
        for name, values in columns.items():
            for value in values:
                if isinstance(value, Mapping):
                    nested |= {f"{name}_{inner}": name for inner in value}
    return nested


def _decoded(
    names: list[str], rows: list[Any], tables: dict[str, Columns], nested: dict[str, str]
) -> list[dict[str, Any]]:
    """Give back what SQLite has no type for, so that `SELECT *` returns records as they came."""
    originals: dict[str, dict[Any, Any]] = {name: {} for name in names}
    for columns in tables.values():
        for name in originals.keys() & columns.keys():
            for value in columns[name]:
                if isinstance(value, bool) or _stored(value) is not value:
                    originals[name][_stored(value)] = value
    kept = [(place, name) for place, name in enumerate(names) if nested.get(name) not in originals]
    return [{name: originals[name].get(row[i], row[i]) for i, name in kept} for row in rows]
