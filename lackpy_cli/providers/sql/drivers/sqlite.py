"""SQLite, through the standard library."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.drivers.base import (
    Connection,
    Mode,
    NotReadOnly,
    Rows,
    existing,
    scalar_or_json,
)
from lackpy_cli.providers.sql.statement import Spelling, Statement, first_word
from lackpy_cli.providers.sql.tables import Column, Comparison, Table
from lackpy_cli.sql.limits import limit_memory
from lackpy_cli.sql.quoting import quoting_hint, with_strict_names
from lackpy_cli.sql.stored_text import check_numbers

_SPELLING = Spelling("?", in_nothing="IN ()", not_in_nothing="NOT IN ()", before_rows="VALUES ")
_OUTSIDE_TRANSACTIONS = ("vacuum", "pragma", "attach", "begin")
_WITH_CONDITIONS = ("select", "with", "values", "insert", "replace", "update", "delete")
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
# The argument of any other pragma is a new setting, and some of those hold for the whole process.
_PRAGMAS_ABOUT_A_NAME = (
    "table_info",
    "table_xinfo",
    "table_list",
    "index_info",
    "index_xinfo",
    "index_list",
    "foreign_key_list",
    "foreign_key_check",
    "integrity_check",
    "quick_check",
)
# SQLite gives a column its affinity by the first of these that its declared type contains.
_TYPES_BY_WORD = {
    "INT": "int",
    "CHAR": "str",
    "CLOB": "str",
    "TEXT": "str",
    "BLOB": "str",
    "REAL": "float",
    "FLOA": "float",
    "DOUB": "float",
    # The rest have numeric affinity, and are typed by what people keep in them.
    "BOOL": "int",
    "DATE": "str",
    "TIME": "str",
    "NUM": "float",
    "DEC": "float",
}
_HIDDEN_COLUMN = 1
# Full-text and spatial indexes keep their data in tables with these endings.
_TABLES = r"""
    SELECT name, type = 'view' FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name NOT IN (
        SELECT v.name || '_' || column1 FROM sqlite_master AS v, (VALUES ('config'), ('content'),
            ('data'), ('docsize'), ('idx'), ('node'), ('parent'), ('rowid'), ('segdir'),
            ('segments'), ('stat'))
        WHERE v.sql LIKE 'CREATE VIRTUAL TABLE%'
            AND v.sql NOT LIKE '%' || v.name || '_' || column1 || '%')
    ORDER BY name"""
_ALL_NAMES = """
    SELECT name FROM sqlite_master WHERE type IN ('table', 'view')
    UNION SELECT name FROM pragma_module_list WHERE name NOT LIKE 'json%'
    UNION SELECT 'pragma_' || name FROM pragma_pragma_list
    UNION VALUES ('sqlite_master'), ('sqlite_schema')"""


class SqliteConnection(Connection):
    errors = (sqlite3.Error, OverflowError)

    def __init__(self, address: Address, mode: Mode) -> None:
        super().__init__(address, mode)
        read_only = mode is not Mode.WRITE
        target = ":memory:"
        if address.path:
            target = f"{existing(address.path).as_uri()}?mode={'ro' if read_only else 'rw'}"
        wait = current_call().remaining() or 5
        self._database = sqlite3.connect(target, uri=True, timeout=wait, isolation_level=None)
        limit_memory(self._database)
        self._database.execute(f"PRAGMA query_only = {read_only}")
        # SQLite ignores foreign keys unless each connection asks, and a tool has one statement.
        self._database.execute("PRAGMA foreign_keys = ON")
        self._denied = ""
        if mode is Mode.UNTRUSTED:
            self._database.set_authorizer(self._authorize)

    def _authorize(self, action: int, first: str | None, second: str | None, *_: Any) -> int:
        """Writes are already refused. This refuses what reaches past the database's file."""
        if action == sqlite3.SQLITE_ATTACH:  # VACUUM INTO attaches its target too.
            self._denied = "another file"
        elif action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS:
            self._denied = f"{second}()"
        elif action == sqlite3.SQLITE_PRAGMA and second is not None:
            is_question = str(first).lower() in _PRAGMAS_ABOUT_A_NAME
            if not is_question:
                self._denied = "a change of settings"
        return sqlite3.SQLITE_DENY if self._denied else sqlite3.SQLITE_OK

    def begin(self) -> None:
        """Some statements cannot run in a transaction, so `run` starts it."""

    def run(self, statement: Statement, limit: int) -> Rows:
        text, values = _SPELLING.write(statement)
        values = list(map(scalar_or_json, values))
        start = first_word(text, "sqlite")
        if self.mode is Mode.WRITE and start not in _OUTSIDE_TRANSACTIONS:
            self._database.execute("BEGIN")
        try:
            if start in _WITH_CONDITIONS:
                self._check_names(text, values)
                check_numbers(self._database, text, is_callers=self.mode is Mode.UNTRUSTED)
            cursor = self._database.execute(text, values)
            columns = [column[0] for column in cursor.description or ()]
            yield from ((columns, row) for row in cursor)
            self.rows_changed = cursor.rowcount
        except sqlite3.Error as error:
            if self._denied:
                raise NotReadOnly(self._denied) from error
            raise

    def _check_names(self, text: str, values: list[Any]) -> None:
        strict = with_strict_names(text)
        try:
            if strict != text:
                self._database.execute(f"EXPLAIN {strict}", values).close()
        except sqlite3.OperationalError as error:
            if hint := quoting_hint(text, str(error)):
                raise ToolError(f"the database says: {error}", hint) from error
            raise

    def other_table_names(self, allowed: Sequence[Table]) -> set[str]:
        names = {name for (name,) in self._database.execute(_ALL_NAMES)}
        return names - {table.name for table in allowed}

    @classmethod
    def is_missing_table(cls, error: Exception) -> bool:
        return str(error).startswith("no such table")

    def finish(self) -> None:
        self._database.commit()

    def interrupt(self) -> None:
        self._database.interrupt()

    def close(self) -> None:
        self._database.close()

    @classmethod
    def is_refused_write(cls, error: Exception) -> bool:
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY

    def tables(self) -> list[Table]:
        tables = []
        for name, is_view in self._database.execute(_TABLES).fetchall():
            table = Table(name, self.quote(name), bool(is_view))
            try:
                table.columns = self._columns(name)
            except sqlite3.OperationalError as error:
                table.problem = str(error)
            tables.append(table)
        return tables

    def _columns(self, table: str) -> list[Column]:
        references = self._references(table)
        described = self._database.execute(
            'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden != ?',
            (table, _HIDDEN_COLUMN),
        )
        columns = []
        for name, declared, not_null, key_position in described:
            words = [word for word in _TYPES_BY_WORD if word in declared.upper()]
            column = Column(name, declared, _TYPES_BY_WORD[words[0]] if words else "Any")
            column.primary_key = key_position > 0
            column.nullable = not (not_null or column.primary_key)
            column.references = references.get(name)
            if words[:1] == ["BLOB"]:
                column.comparison = Comparison.BINARY
            columns.append(column)
        return columns

    def _references(self, table: str) -> dict[str, str]:
        """A foreign key that names no column points to its parent's primary key."""
        keys = self._database.execute(
            """SELECT k."from", k."table" || '.' || coalesce(
                k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1))
            FROM pragma_foreign_key_list(?) AS k""",
            (table,),
        )
        return dict(keys)
