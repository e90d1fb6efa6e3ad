"""DuckDB: a database file, or CSV and Parquet files as views."""

import glob
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb

from lackpy_cli.call.notices import warn
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.address import Address, data_files
from lackpy_cli.providers.sql.drivers import duckdb_csv, duckdb_types
from lackpy_cli.providers.sql.drivers.base import (
    Connection,
    Mode,
    NotReadOnly,
    Rows,
    existing,
    mappings_as_json,
)
from lackpy_cli.providers.sql.statement import (
    Parameter,
    Spelling,
    Statement,
    bare_code,
    first_word,
    without_terminator,
)
from lackpy_cli.providers.sql.tables import Column, Comparison, Table
from lackpy_cli.sql.limits import MAX_BYTES, MAX_BYTES_TEXT
from lackpy_cli.sql.quoting import literal
from lackpy_cli.text.values import dumps, to_text

MEMORY_LIMIT = "512MiB"
MAX_SPILL = "16GiB"
MAX_THREADS = 4
"""Each has buffers of its own, within the one limit."""

_GENERATORS = ("range", "generate_series", "unnest", "json_each", "json_tree")
"""The table functions that read no table."""
_DATA_FILE = re.compile(
    r"""['"]([^'"]+\.(?:csv|tsv|parquet|json|jsonl|ndjson)(?:\.gz)?)['"]""", re.IGNORECASE
)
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
        self._files = data_files(address.path) if address.path else {}
        if self._files and mode is Mode.WRITE:
            hint = "give the tool `grade_w: 1`, or name a .duckdb file in `url`"
            raise ToolError("CSV and Parquet files can only be read", hint)
        self._views: dict[str, dict[str, str]] = {}
        """The data files that are views by now, each with its warnings."""
        self._scratch = tempfile.TemporaryDirectory(prefix="lackpy-")
        # Connections to one file would share their settings. Each in-memory database has its
        # own, so the file is attached to one of those.
        self._database = duckdb.connect(
            ":memory:",
            config={
                "python_enable_replacements": False,  # Else our variables could be read as tables.
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": mode is not Mode.UNTRUSTED,
                "temp_directory": self._scratch.name,
                "max_temp_directory_size": MAX_SPILL,
                "memory_limit": dict(address.options).get("memory_limit", MEMORY_LIMIT),
                "threads": min(os.cpu_count() or 1, MAX_THREADS),
            },
        )

    def begin(self) -> None:
        execute, path = self._database.execute, self.address.path
        execute("SET enable_progress_bar = false")
        execute(f"SET file_search_path = {literal(self.address.folder)}")
        readable = list(map(str, self._files.values()))
        if path and not self._files:
            read_only = self.mode is not Mode.WRITE
            execute(f"ATTACH {literal(existing(path))} (TYPE duckdb, READ_ONLY {read_only})")
            attached = "SELECT database_name FROM duckdb_databases() WHERE path IS NOT NULL"
            [(name,)] = execute(attached).fetchall()
            execute(f"USE {self.quote(name)}")
            readable = list(self._files_of_views())
        if self.mode is Mode.WRITE:
            self._database.begin()
        if self.mode is Mode.UNTRUSTED:
            execute("SET allowed_paths = $1", [readable])
            execute("SET enable_external_access = false")
            execute("SET lock_configuration = true")

    def _files_of_views(self) -> Iterator[str]:
        """The data files that the database's own views read, which are as much its data."""
        folder = self.address.folder
        views = self._database.execute("SELECT sql FROM duckdb_views() WHERE NOT internal")
        for (definition,) in views.fetchall():
            for written in _DATA_FILE.findall(definition):
                if matches := glob.glob(written, root_dir=folder, recursive=True):
                    # DuckDB asks permission for the name as written, and then for each file.
                    yield written
                    yield from (str(folder / name) for name in (written, *matches))

    def _add_view(self, name: str) -> dict[str, str]:
        """Make a view of a data file. Returns its warnings, by column."""
        file = self._files[name]
        if name not in self._views:
            notes: dict[str, str] = {}
            if file.suffix.lower() == ".parquet":
                path = literal(glob.escape(str(file)))
                query = f"FROM read_parquet({path}, hive_partitioning = false)"
            else:
                copy = Path(self._scratch.name, f"{len(self._views)}.csv")
                query, notes = duckdb_csv.view_of(self._database, file, copy)
            self._database.execute(f"CREATE VIEW {self.quote(name)} AS {query}")
            self._views[name] = notes
        return self._views[name]

    def _add_views_for(self, text: str) -> None:
        """Only for the files that it names, so that a damaged one costs no other."""
        text = text.lower().replace('""', '"').replace("''", "'")
        means_all = re.search(r"^\s*show\b|information_schema|duckdb_|pg_catalog", text)
        for name, file in self._files.items():
            if re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", text):
                for column, note in self._add_view(name).items():
                    if column.lower() in text or re.search(r"(?<!\()\*|^\s*from\b", text):
                        warn(f"{file.name}: {note}")
            elif means_all:
                self._add_view(name)

    def run(self, statement: Statement, limit: int) -> Rows:
        text, values = _SPELLING.write(statement)
        text = without_terminator(text, "duckdb")  # It becomes a subquery.
        if self.mode is not Mode.WRITE:
            self._require_one_read(text)
        self._add_views_for(text)
        result = self._database.sql(text, params=list(map(mappings_as_json, values)) or None)
        if result is None or self._is_row_count(text, result.columns):
            return
        columns, kinds = result.columns, result.types
        casts = [duckdb_types.lossless(f"#{n}", kind) for n, kind in enumerate(kinds, start=1)]
        readers = list(map(duckdb_types.reader, kinds))
        # DuckDB gathers a result before it gives a row, outside its limit on memory.
        sizes = ", ".join(f"strlen(#{n}::VARCHAR)" for n in range(1, len(kinds) + 1))
        guard = f"""CASE WHEN sum(list_sum([{sizes}])) OVER (ROWS UNBOUNDED PRECEDING) > {MAX_BYTES}
            THEN error('the rows take more than {MAX_BYTES_TEXT}') END"""
        for *row, _ in result.limit(limit).project(", ".join([*casts, guard])).iter_rows():
            yield columns, [read(value) for read, value in zip(readers, row, strict=True)]

    def table_outside(self, query: str, allowed: Sequence[Table]) -> str | None:
        """By DuckDB's own parse, since a text or a function can name a table or a file too."""
        [(parsed,)] = self._database.execute("SELECT json_serialize_sql($1)", [query]).fetchall()
        tree = json.loads(parsed)
        nodes = list(_objects_in(tree))
        if tree["error"]:
            raise ToolError(f"the database says: {tree['error_message']}")
        listing = (
            "SELECT table_name FROM duckdb_tables() UNION SELECT view_name FROM duckdb_views()"
        )
        real = [*self._files, *(name for (name,) in self._database.execute(listing).fetchall())]
        own = {entry["key"].lower() for node in nodes for entry in node.get("map", ())}
        # A name from WITH is harmless, unless it could mean something else where that is not seen.
        names = {name for name in own - set(map(str.lower, real)) if name.isidentifier()}
        names |= {table.name.lower() for table in allowed}
        for node in nodes:
            if node.get("type") == "TABLE_FUNCTION":
                if node["function"]["function_name"] not in _GENERATORS:
                    return f"{node['function']['function_name']}()"
            elif node.get("type") in ("BASE_TABLE", "SHOW_REF"):
                parts = [node.get(key) for key in ("catalog_name", "schema_name", "table_name")]
                name = ".".join(filter(None, parts)).removeprefix("main.")
                if name and name.lower() not in names:
                    return name
        return None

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
        self._scratch.cleanup()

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
        for name in self._files:
            try:
                self._add_view(name)
            except (ToolError, duckdb.Error) as error:
                if len(self._files) == 1:
                    raise
                tables["main", name] = Table(name, self.quote(name), problem=str(error))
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


def _objects_in(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    for node in pending:
        if isinstance(node, dict):
            yield node
            pending += node.values()
        elif isinstance(node, list):
            pending += node
