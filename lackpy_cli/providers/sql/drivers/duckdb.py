"""DuckDB: a database file, or CSV and Parquet files as views."""

import re
from collections.abc import Callable
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.datafiles import data_files
from lackpy_cli.providers.sql.drivers import duckdb_files, duckdb_types
from lackpy_cli.providers.sql.drivers.base import (
    Connection,
    Mode,
    NotReadOnly,
    Rows,
    existing,
    mappings_as_json,
)
from lackpy_cli.providers.sql.drivers.duckdb_files import literal
from lackpy_cli.providers.sql.statement import (
    Parameter,
    Spelling,
    Statement,
    bare_code,
    first_word,
    without_terminator,
)
from lackpy_cli.providers.sql.tables import Column, Comparison, Table
from lackpy_cli.text.values import dumps, to_text

_SPELLING = Spelling("${} ")
_TABLES = """
    SELECT schema_name, table_name, false, comment FROM duckdb_tables()
    WHERE database_name = current_database()
    UNION ALL SELECT schema_name, view_name, true, comment FROM duckdb_views()
    WHERE database_name = current_database() AND NOT internal ORDER BY 1, 2"""
_COLUMNS = """
    SELECT schema_name, table_name, column_name, is_nullable, comment FROM duckdb_columns()
    WHERE database_name = current_database() AND NOT internal"""
_KEYS = """
    SELECT schema_name, table_name, unnest(constraint_column_names), referenced_table,
        unnest(referenced_column_names)
    FROM duckdb_constraints()
    WHERE database_name = current_database()
        AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')"""


class DuckdbConnection(Connection):
    errors = (duckdb.Error,)

    def __init__(self, address: Address, mode: Mode) -> None:
        super().__init__(address, mode)
        # Connections to one file would share their settings. Each in-memory database has its
        # own, so the file is attached to one of those.
        self._database = duckdb.connect(
            ":memory:",
            config={
                "python_enable_replacements": False,  # Else our variables could be read as tables.
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": mode is not Mode.UNTRUSTED,
                "temp_directory": "",  # Else it spills into the working directory.
            },
        )
        try:
            self._open()
        except BaseException:
            self._database.close()
            raise

    def _open(self) -> None:
        execute, path = self._database.execute, self.address.path
        execute("SET enable_progress_bar = false")
        execute(f"SET file_search_path = {literal(self.address.folder)}")
        if path and (files := data_files(path)):
            if self.mode is Mode.WRITE:
                hint = "give the tool `grade_w: 1`, or name a .duckdb file in `url`"
                raise ToolError("CSV and Parquet files can only be read", hint)
            for name, file in files.items():
                reader = duckdb_files.reader(self._database, file)
                execute(f"CREATE VIEW {self.quote(name)} AS FROM {reader}")
            readable = list(map(str, files.values()))
        elif path:
            read_only = self.mode is not Mode.WRITE
            execute(f"ATTACH {literal(existing(path))} (TYPE duckdb, READ_ONLY {read_only})")
            attached = "SELECT database_name FROM duckdb_databases() WHERE path IS NOT NULL"
            [(name,)] = execute(attached).fetchall()
            execute(f"USE {self.quote(name)}")
            readable = duckdb_files.named_by_views(self._database, self.address.folder)
        else:
            readable = []
        if self.mode is Mode.UNTRUSTED:
            execute("SET allowed_paths = $1", [readable])
            execute("SET enable_external_access = false")
            execute("SET lock_configuration = true")

    def run(self, statement: Statement, limit: int) -> Rows:
        text, values = _SPELLING.write(statement)
        text = without_terminator(text, "duckdb")  # It becomes a subquery.
        if self.mode is Mode.WRITE:
            self._database.begin()
        else:
            self._require_one_read(text)
        result = self._database.sql(text, params=list(map(mappings_as_json, values)) or None)
        if result is None or self._is_row_count(text, result.columns):
            return Rows()
        return _exact_rows(result, limit)

    def _require_one_read(self, text: str) -> None:
        """A read-only database still allows COPY to a file, so ask DuckDB what this is."""
        statements = self._database.extract_statements(text)
        if len(statements) != 1:
            raise NotReadOnly("several statements" if statements else "an empty statement")
        kind = statements[0].type
        # EXPLAIN ANALYZE runs its statement. A PIVOT is a temporary type and then a query.
        if kind == duckdb.StatementType.EXPLAIN:
            explained = re.sub(r"(?i)^\s*explain(\s+analyze)?\s", "", text)
            if explained != text:
                return self._require_one_read(explained)
        is_pivot = kind == duckdb.StatementType.MULTI and re.match(r"\s*pivot\b", text, re.I)
        if kind != duckdb.StatementType.SELECT and not is_pivot:
            raise NotReadOnly(first_word(text, "duckdb").upper(), self.mode)
        return None

    def _is_row_count(self, text: str, columns: list[str]) -> bool:
        """DuckDB answers a change with a status row, where other databases give no rows."""
        if self.mode is not Mode.WRITE or columns not in (["Count"], ["Success"]):
            return False
        is_query = self._database.extract_statements(text)[0].type == duckdb.StatementType.SELECT
        return not is_query and not re.search(r"\breturning\b", bare_code(text, "duckdb"))

    def finish(self) -> None:
        if self.mode is Mode.WRITE:
            self._database.commit()

    def interrupt(self) -> None:
        self._database.interrupt()

    def close(self) -> None:
        self._database.close()

    def equals(self, column: str, comparison: Comparison, value: Any) -> Statement:
        name = self.quote(column)
        if comparison is Comparison.JSON:
            return [f"json({name}::JSON) = json(", Parameter(dumps(value)), ")"]
        if comparison is Comparison.BINARY:
            return super().equals(column, comparison, value)
        if comparison is Comparison.DECIMAL:
            # The cast rounds to the column's scale, so 1.005 must also be 1.01 as a float.
            text = Parameter(to_text(value))
            return [
                f"{name} = cast_to_type(",
                text,
                f", {name}) AND {name}::VARCHAR::DOUBLE = ",
                text,
                "::DOUBLE",
            ]
        if comparison is Comparison.TEXT:
            return [f"{name}::VARCHAR = ", Parameter(to_text(value))]
        return [f"{name} = cast_to_type(", Parameter(to_text(value)), f", {name})"]

    def tables(self) -> list[Table]:
        tables = {}
        columns = {}
        for schema, name, is_view, comment in self._database.execute(_TABLES).fetchall():
            sql_name = f"{self.quote(schema)}.{self.quote(name)}"
            shown = name if schema == "main" else f"{schema}.{name}"
            tables[schema, name] = table = Table(shown, sql_name, is_view, comment or "")
            try:
                relation = self._database.sql(f"FROM {sql_name}")
            except duckdb.Error as error:
                table.problem = str(error)
                continue
            for column_name, sql_type in zip(relation.columns, relation.types, strict=True):
                kind, comparison = duckdb_types.describe(sql_type)
                column = Column(column_name, str(sql_type), kind, comparison=comparison)
                columns[schema, name, column_name] = column
                table.columns.append(column)
        for *key, nullable, comment in self._database.execute(_COLUMNS).fetchall():
            if found := columns.get(tuple(key)):
                found.nullable, found.description = nullable, comment or ""
        for *key, parent, parent_column in self._database.execute(_KEYS).fetchall():
            if parent:
                columns[tuple(key)].references = f"{parent}.{parent_column}"
            else:
                columns[tuple(key)].primary_key = True
        return list(tables.values())


def _exact_rows(result: duckdb.DuckDBPyRelation, limit: int) -> Rows:
    kinds: list[DuckDBPyType] = result.types
    casts = [
        duckdb_types.lossless(f"#{position}", kind) for position, kind in enumerate(kinds, start=1)
    ]
    readers: list[Callable[[Any], Any]] = list(map(duckdb_types.reader, kinds))
    rows = []
    for row in result.limit(limit).project(", ".join(casts)).fetchall():
        rows.append([read(value) for read, value in zip(readers, row, strict=True)])
    return Rows(result.columns, rows)
