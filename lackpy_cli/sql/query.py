"""One SELECT over lists of records, in a SQLite database that exists only for it."""

import json
import re
import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from itertools import pairwise
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.errors import closest, did_you_mean
from lackpy_cli.sql import numerals
from lackpy_cli.sql.errors import QueryError
from lackpy_cli.sql.limits import MAX_BYTES, MAX_BYTES_TEXT, limit_memory, size_of
from lackpy_cli.sql.quoting import (
    quote,
    quoting_hint,
    tokens,
    with_strict_names,
    without_parameters,
)
from lackpy_cli.sql.tables import Column, Table, stored
from lackpy_cli.sql.usage import Usage

MAX_ROWS = 1_000_000
STEPS_BETWEEN_CHECKS = 10_000
NAME_FIELDS = ("name", "login", "username", "title", "label", "slug", "key", "value", "id")
"""What `has` takes for the name of a record: the first of these that the record has."""

_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_RANKING = re.compile(r"(?is)(.*\bORDER\s+BY\b.*\S)(\s+LIMIT\s+\d+\s*;?\s*)")
_MISSING_COLUMN = re.compile(r"no such column: (.*)|cannot join using column (.*?) - .*", re.DOTALL)
_TIE = "some rows tie at the query's LIMIT, so others could as well be in the result"
_END_OF_STAR = "end of *"
Row = tuple[Any, ...]


def run_query(text: str, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The rows of a query, as records. Cancelling the current call stops it."""
    call = current_call()
    with (
        closing(sqlite3.connect(":memory:", isolation_level=None)) as database,
        call.on_cancel(database.interrupt),
    ):
        # An interrupt that comes between two statements is lost.
        database.set_progress_handler(lambda: call.cancelled, STEPS_BETWEEN_CHECKS)
        limit_memory(database)
        try:
            return _Query(database, text, given).run()
        except MemoryError as error:
            raise QueryError(f"the query needs more than its {MAX_BYTES_TEXT} of memory") from error
        except UnicodeError as error:
            raise QueryError("a text is not valid Unicode", data=str(error)) from error
        except sqlite3.Error as error:
            call.check()
            # The query has compiled by now, and what SQLite says as it runs may quote a value.
            raise QueryError("the query failed as it ran", data=str(error)) from error


class _Query:
    def __init__(self, database: sqlite3.Connection, text: str, given: Mapping[str, Any]) -> None:
        self._database = database
        self._text = text
        self._tables = [Table(name, rows) for name, rows in given.items() if isinstance(rows, list)]
        self._parameters = {n: stored(v) for n, v in given.items() if not isinstance(v, list)}
        self._declared: dict[str, tuple[Table, Column | None]] = {}
        """By the SQL type of its own that each column gets. None is a table's `_END_OF_STAR`."""
        self._failure: QueryError | None = None
        """What went wrong in `has`. SQLite keeps nothing of a function's exception."""
        database.execute("PRAGMA temp_store = MEMORY")
        for arity in (2, 3):
            database.create_function("has", arity, self._has, deterministic=True)

    def run(self) -> list[dict[str, Any]]:
        self._select_columns()
        usage = Usage(self._text, self._tables, self._parameters)
        doubtful = {
            column: texts
            for column, uses in usage.uses().items()
            if (texts := numerals.prepare(column, uses))
        }
        self._compile(usage)
        if mismatch := usage.mismatch():
            raise QueryError(*mismatch)
        origins = self._origins()
        self._load(usage)
        started = time.monotonic()
        names, rows = self._execute(self._text)
        # The check runs the query twice more, which must not cost it its time.
        if 4 * (time.monotonic() - started) < (current_call().remaining() or 0):
            self._check_for_tie(len(names))
        self._check_texts_do_not_count(doubtful, rows)
        return _records(names, rows, origins)

    def _select_columns(self) -> None:
        """Take the columns that the query names; and each record's own fields, if it means all."""
        words = list(tokens(self._text))
        if words[:1] not in (["select"], ["with"], ["values"]):
            raise QueryError("it runs one SELECT over the lists that it is given")
        named, names = set(words), {table.name.lower() for table in self._tables}
        means_all = "natural" in named or any(
            (word == "*" and before in ("select", "distinct", "all", ",", "."))
            or (before == "in" and word in names)
            for before, word in pairwise(words)
        )
        for table in self._tables:
            if table.name.lower() in named:
                table.select(lambda name, path: name in named or (means_all and len(path) == 1))
        # The order of a record's keys means nothing, but a UNION of `SELECT *` goes by it.
        orders: dict[frozenset[str], list[str]] = {}
        for table in self._tables:
            keys = [column.key for column in table.columns if column.key]
            by_key = {column.key: column for column in table.columns}
            table.columns[: len(keys)] = map(
                by_key.__getitem__, orders.setdefault(frozenset(keys), keys)
            )

    def _compile(self, usage: Usage) -> None:
        """Create the tables, with whichever columns the query names and no record could show."""
        for table, name in usage.certain_columns():
            if not table.records and not table.column(name):
                table.add_null_column(name)
        while problem := self._compile_error():
            if not self._supply_columns(problem):
                raise self._explained(problem)

    def _compile_error(self) -> str:
        try:
            for table in self._tables:
                self._create(table)
            self._database.execute(f"EXPLAIN {with_strict_names(self._text)}", self._parameters)
        except sqlite3.Error as error:
            current_call().check()
            return str(error)
        return ""

    def _supply_columns(self, problem: str) -> bool:
        """Give null columns to the first table where that gets SQLite past its complaint."""
        missing = _MISSING_COLUMN.fullmatch(problem)
        if missing:
            written = missing[1] or missing[2]
            is_open = any(not table.records for table in self._tables)
            if is_open and quoting_hint(self._text, problem) and self._is_likely_a_slip(written):
                return False
            choices = [[written.partition(".")[2] or written], [written]]
        elif "same number of result columns" in problem:
            choices = [[c.name for c in table.columns if c.key] for table in self._tables]
        else:
            return False
        for names in choices:
            takers = [table for table in self._tables if all(map(table.may_have, names))]
            # USING needs its column on both sides, which may both be empty.
            for tables in [*([table] for table in takers), takers]:
                before = [list(table.columns) for table in tables]
                for table in tables:
                    for name in [name for name in names if not table.column(name)]:
                        table.add_null_column(name)
                after = self._compile_error()
                if after != problem and not after.startswith("ambiguous"):
                    return True
                for table, columns in zip(tables, before, strict=True):
                    table.columns = columns
        return False

    def _is_likely_a_slip(self, name: str) -> bool:
        """Whether a quoted name is a stored text, or nearly a column: not an empty list's own."""
        return any(
            closest(name, table.names) or any(name in column.texts for column in table.columns)
            for table in self._tables
        )

    def _explained(self, problem: str) -> QueryError:
        if missing := _MISSING_COLUMN.fullmatch(problem):
            name = (missing[1] or missing[2]).rpartition(".")[2].lower()
            for clash in filter(None, (table.clashes.get(name) for table in self._tables)):
                fields = ", ".join(f"{n} is {'.'.join(map(str, p))}" for n, p in clash.items())
                message = f"several fields make the column {name}, and their values differ"
                return QueryError(message, f"write {' or '.join(clash)}", fields)
            known = [name for table in self._tables for name in table.names]
            hint = quoting_hint(self._text, problem) or "check its spelling"
            return QueryError(problem, hint, did_you_mean(name, known))
        if problem.startswith("no such table"):
            return QueryError(problem, "give each table by name: sql(query, NAME=records)")
        if "one statement" in problem:
            return QueryError("it runs one SELECT, and the query has several statements")
        return QueryError(problem)

    def _create(self, table: Table) -> None:
        """`SELECT *` gives the records' own fields. A last column marks where it gave others."""
        columns: list[Column | None] = list(table.columns)
        if not table.columns or not table.columns[-1].key:
            columns.append(None)
        definitions = []
        for column in columns:
            sql_type = f"{column.affinity if column else 'BLOB'} c{len(self._declared)}"
            self._declared[sql_type] = table, column
            name = column.name if column else f"{_END_OF_STAR} {table.name}"
            definitions.append(f"{quote(name)} {sql_type}")
        self._database.execute(f"DROP TABLE IF EXISTS {quote(table.name)}")
        self._database.execute(f"CREATE TABLE {quote(table.name)} ({', '.join(definitions)})")

    def _origins(self) -> list[tuple[Table, Column | None] | None]:
        """For each column of the result, the table's column that it shows as it is, if any."""
        try:
            view = without_parameters(self._text)
            self._database.execute(f'CREATE TEMP VIEW "the result" AS {view}')
        except sqlite3.Error as error:  # As for `WITH ... DELETE`.
            raise QueryError("it runs one SELECT over the lists that it is given") from error
        described = self._database.execute("SELECT type FROM pragma_table_info('the result')")
        return [self._declared.get(sql_type) for (sql_type,) in described]

    def _load(self, usage: Usage) -> None:
        self._database.execute("BEGIN")
        for table in self._tables:
            names = ", ".join(quote(column.name) for column in table.columns) or "rowid"
            values = [map(column.stored, column.values) for column in table.columns]
            rows = zip(*values, strict=True) if values else [(None,)] * len(table.records)
            marks = ", ".join("?" * max(len(values), 1))
            insert = f"INSERT INTO {quote(table.name)} ({names}) VALUES ({marks})"
            self._database.executemany(insert, rows)
        for number, (table, column) in enumerate(dict.fromkeys(usage.subquery_keys())):
            key = f"{quote(table.name)} ({quote(column.name)})"
            self._database.execute(f'CREATE INDEX "index {number}" ON {key}')
        self._database.execute("COMMIT")
        # The first use of a table-valued function declares it, which the authorizer would refuse.
        self._database.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')")

    def _execute(self, text: str) -> tuple[list[str], list[Row]]:
        rows, size = [], 0
        self._database.set_authorizer(_allow_reading)
        try:
            with closing(self._database.execute(text, self._parameters)) as cursor:
                for row in cursor:
                    rows.append(row)
                    size += size_of(row)
                    if len(rows) > MAX_ROWS or size > MAX_BYTES:
                        limit = f"{MAX_ROWS:,} rows or {MAX_BYTES_TEXT}"
                        raise QueryError(f"the result is over its limit of {limit}")
                return [column[0] for column in cursor.description], rows
        except sqlite3.Error as error:
            if self._failure:
                raise self._failure from error
            raise
        finally:
            self._database.set_authorizer(None)

    def _check_for_tie(self, width: int) -> None:
        """Warn if a ranking has other rows when its ties are broken the other way round."""
        if ranking := _RANKING.fullmatch(self._text):
            # Where that ORDER BY is only a subquery's, these are not valid SQL.
            with suppress(sqlite3.Error, MemoryError):
                results = []
                for direction in ("ASC", "DESC"):
                    tiebreak = "".join(f", {place + 1} {direction}" for place in range(width))
                    results.append(set(self._execute(ranking[1] + tiebreak + ranking[2])[1]))
                if results[0] != results[1]:
                    warn(_TIE)

    def _check_texts_do_not_count(self, doubtful: dict[Column, set[str]], rows: list[Row]) -> None:
        """SQLite takes "N/A" for 0 in a sum and for huge in a comparison. NULL must do as well."""
        blanked: set[str] = set()
        for table in self._tables:
            for column in filter(doubtful.__contains__, table.columns):
                blanked |= doubtful[column]
                name, texts = quote(column.name), json.dumps(list(doubtful[column]))
                self._database.execute(
                    f"UPDATE {quote(table.name)} SET {name} = NULL"
                    f" WHERE {name} IN (SELECT value FROM json_each(?))",
                    [texts],
                )
                expected = [tuple(None if v in blanked else v for v in row) for row in rows]
                again = self._execute(self._text)[1]
                if [tuple(None if v in blanked else v for v in row) for row in again] != expected:
                    raise numerals.not_numbers(column, doubtful[column])

    def _has(self, text: Any, wanted: Any, field: Any = None) -> bool:
        """Whether a list holds a value, or a record whose name, or `field`, is that value."""
        items = None
        with suppress(TypeError, ValueError):
            items = json.loads("[]" if text in (None, "") else text)
        if not isinstance(items, list):
            self._failure = QueryError("has() takes a list first", "compare a text with = or LIKE")
            raise self._failure
        fields = [field] if field else NAME_FIELDS if isinstance(wanted, str) else ["id"]
        for item in items:
            if isinstance(item, dict):
                key = next((key for key in fields if key in item), None)
                if key is None:
                    message = "has() cannot find the field to compare in a record of the list"
                    hint = "name it: has(list, value, 'FIELD')"
                    self._failure = QueryError(message, hint, ", ".join(list(item)[:12]))
                    raise self._failure
                item = item[key]
            if None not in (item, wanted) and (item == wanted or str(item) == str(wanted)):
                return True
        return False


def _allow_reading(action: int, *details: str | None) -> int:
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY


def _records(
    names: list[str], rows: list[Row], origins: list[tuple[Table, Column | None] | None]
) -> list[dict[str, Any]]:
    """The rows with values as the records had them, so that `SELECT *` gives the records back."""
    shown: list[tuple[int, str, Column | None]] = []
    for place, (name, origin) in enumerate(zip(names, origins, strict=True)):
        table, column = origin or (None, None)
        if table and column is None:
            while shown and (last := shown[-1][2]) and not last.key and last in table.columns:
                shown.pop()
            continue
        if column:
            numerals.check_spellings(column)
            name = column.key if column.key and name == column.name else name
        shown.append((place, name, column))
    keys = _distinct([name for _, name, _ in shown])
    readers = [(place, column.originals if column else {}) for place, _, column in shown]
    return [
        {key: back.get(row[i], row[i]) for key, (i, back) in zip(keys, readers, strict=True)}
        for row in rows
    ]


def _distinct(names: list[str]) -> list[str]:
    """Two result columns of one name become `name` and `name_2`."""
    result: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in result or (number > 1 and candidate in names):
            number += 1
            candidate = f"{name}_{number}"
        result.append(candidate)
    return result
