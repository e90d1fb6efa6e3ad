"""A whole database as tools: `list_tables`, `describe_table`, `query`, and each `list_TABLE`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lackpy_cli.errors import ArgumentError, ToolError, suggest
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.database import Databases, fetch
from lackpy_cli.providers.sql.drivers.base import Connection, Mode
from lackpy_cli.providers.sql.statement import Statement, bare_code, first_word
from lackpy_cli.providers.sql.tables import Column, Comparison, Table
from lackpy_cli.spec.names import matches, to_name, unique_names
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

_DIALECT_NAMES = {
    "sqlite": "SQLite",
    "postgres": "PostgreSQL",
    "mysql": "MySQL",
    "duckdb": "DuckDB",
}
_COLUMN_RECORD = {
    "name": "str",
    "type": "str",
    "nullable": "bool",
    "primary_key": "bool",
    "references": "str | None",
    "description": "str",
}
_COLUMN_TYPE = "TableColumn"
_LIMIT = ArgSpec(
    "limit", "int", "Give only this many rows; all by default.", False, schema={"minimum": 0}
)


@dataclass(frozen=True, kw_only=True)
class SqlSettings:
    url: str
    query: str = ""
    tables: list[str] | None = None
    max_rows: int = 10_000
    timeout: float = 30
    # Discovery writes the rest, for each `list_TABLE`.
    statement: str = ""
    filters: dict[str, list[str]] = field(default_factory=dict)
    """For each argument, its column and the `Comparison`."""
    key: list[str] = field(default_factory=list)


class MountedDatabase:
    """The database behind a source, with the settings of the source or of one of its tools."""

    def __init__(self, databases: Databases, address: Address, settings: SqlSettings) -> None:
        self._databases = databases
        self._address = address
        self._settings = settings
        self._max_rows = settings.max_rows

    def discover(self) -> Iterator[ToolSpec | str]:
        everything = self._all_tables()
        names = [table.name for table in everything]
        for pattern in self._settings.tables or ():
            if not any(_is_chosen(name, [pattern]) for name in names):
                yield f'"{pattern}" in `tables` matches no table; {suggest(pattern, names)}'
        yield from _general_tools(_DIALECT_NAMES[self._address.dialect])
        tables = self._chosen(everything)
        for table, record in zip(tables, _record_names(tables), strict=True):
            if table.problem:
                yield f'"{table.name}" is skipped: {table.problem}'
            else:
                yield _list_tool(table, record)

    def list_tables(self) -> list[str]:
        return [table.name for table in self._chosen(self._all_tables())]

    def describe_table(self, table: str) -> list[dict[str, Any]]:
        tables = {each.name: each for each in self._chosen(self._all_tables())}
        if table not in tables:
            raise ArgumentError("table", f'cannot be "{table}"', suggest(table, tables))
        if tables[table].problem:
            raise ToolError(f"the database says: {tables[table].problem}")
        return [column.to_record() for column in tables[table].columns]

    def query(self, sql: str) -> list[dict[str, Any]]:
        if not bare_code(sql, self._address.dialect):
            raise ArgumentError("sql", "holds no statement")
        if "\0" in sql:  # A driver written in C would run only what comes before it.
            raise ArgumentError("sql", "cannot hold a NUL character")
        with self._databases.transaction(self._address, Mode.UNTRUSTED) as connection:
            if self._settings.tables is not None:
                self._keep_to_tables(connection, sql)
            return fetch(connection, [sql], self._max_rows)

    def _keep_to_tables(self, connection: Connection, sql: str) -> None:
        start = first_word(sql, self._address.dialect)
        if start not in ("select", "with", "values", "table", "from"):
            message = f"this source offers only some tables, and does not allow {start.upper()}"
            raise ToolError(message, "write a SELECT")
        if name := connection.table_outside(sql, self._chosen(connection.tables())):
            hint = "list_tables shows them; `tables` in the manifest chooses them"
            raise ToolError(f'"{name}" is not among the tables of this source', hint)

    def list_rows(self, /, **args: Any) -> list[dict[str, Any]]:
        with self._databases.transaction(self._address, Mode.READ) as connection:
            statement = self._selection(connection, args)
            return fetch(connection, statement, self._max_rows, "filter them, give `limit`")

    def _selection(self, connection: Connection, args: Mapping[str, Any]) -> Statement:
        statement: Statement = [self._settings.statement]
        joiner = " WHERE "
        for argument, (column, comparison) in self._settings.filters.items():
            if argument in args:
                condition = connection.equals(column, Comparison(comparison), args[argument])
                statement += [joiner, *condition]
                joiner = " AND "
        if self._settings.key:
            statement.append(f" ORDER BY {', '.join(map(connection.quote, self._settings.key))}")
        if _LIMIT.name in args:
            statement.append(f" LIMIT {min(int(args[_LIMIT.name]), self._max_rows + 1)}")
        return statement

    def _all_tables(self) -> list[Table]:
        with self._databases.transaction(self._address, Mode.READ) as connection:
            return connection.tables()

    def _chosen(self, tables: list[Table]) -> list[Table]:
        patterns = ["*"] if self._settings.tables is None else self._settings.tables
        return [table for table in tables if _is_chosen(table.name, patterns)]


def _is_chosen(name: str, patterns: Sequence[str]) -> bool:
    """Without regard to case, as in SQL."""
    return matches(name.lower(), [pattern.lower() for pattern in patterns])


def _tool(name: str, config: dict[str, Any], description: str, **rest: Any) -> ToolSpec:
    return ToolSpec(name, "sql", config, description, grade_w=1, effects_ceiling=0, **rest)


def _general_tools(dialect: str) -> Iterator[ToolSpec]:
    yield _tool(
        "list_tables",
        {"operation": "list_tables"},
        "List the names of the database's tables and views",
        returns="list[str]",
    )
    yield _tool(
        "describe_table",
        {"operation": "describe_table"},
        "List the columns of a table or view, with their SQL types and keys",
        args=[ArgSpec("table", description="A name from list_tables.")],
        returns=f"list[{_COLUMN_TYPE}]",
        types={_COLUMN_TYPE: _COLUMN_RECORD},
    )
    yield _tool(
        "query",
        {"operation": "query"},
        f"Run one read-only SQL statement on the {dialect} database, and give its rows",
        args=[ArgSpec("sql", description=f"A SELECT, in {dialect}'s dialect.")],
        returns="list[dict]",
    )


def _list_tool(table: Table, record: str) -> ToolSpec:
    # `limit` goes first, so that it is a column of that name which gets another.
    names = [_LIMIT.name, *(column.name for column in table.columns)]
    filters = dict(zip(unique_names(names, keywords=True)[1:], table.columns, strict=True))
    config = {
        "operation": "list_rows",
        "statement": f"SELECT {table.select_list} FROM {table.sql_name}",
        "filters": {name: [each.name, each.comparison.value] for name, each in filters.items()},
        "key": [column.name for column in table.columns if column.primary_key],
    }
    description = f"List the rows of the {'view' if table.is_view else 'table'} {table.name}"
    if table.description:
        description += f": {table.description}"
    return _tool(
        f"list_{table.name}",
        config,
        description,
        args=[*(_filter(name, column) for name, column in filters.items()), _LIMIT],
        returns=f"list[{record}]",
        types={record: {column.name: _field_type(column) for column in table.columns}},
    )


def _filter(name: str, column: Column) -> ArgSpec:
    """It takes no null, which some callers would mean as "any" and others as IS NULL."""
    notes = [column.description]
    if name != column.name:
        notes.append(f'The column "{column.name}".')
    if column.references:
        notes.append(f"Refers to {column.references}.")
    return ArgSpec(name, column.type, " ".join(filter(None, notes)), required=False)


def _field_type(column: Column) -> str:
    return f"{column.type} | None" if column.nullable and column.type != "Any" else column.type


def _record_names(tables: Sequence[Table]) -> list[str]:
    """`OrderLinesRow` for the rows of `order_lines`."""
    wanted = []
    for table in tables:
        words = re.split(r"[\W_]+", table.name)
        wanted.append(to_name("".join(word[:1].upper() + word[1:] for word in words) + "Row"))
    return unique_names(wanted)
