"""MySQL and MariaDB, through PyMySQL."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.errors import Effect, ToolError, suggest
from lackpy_cli.providers.sql import values
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.drivers.base import (
    CONNECT_SECONDS,
    Connection,
    Mode,
    NotReadOnly,
    Rows,
    scalar_or_json,
)
from lackpy_cli.providers.sql.statement import Parameter, Spelling, Statement, first_word
from lackpy_cli.providers.sql.tables import Column, Comparison, Table
from lackpy_cli.text.values import dumps

_SPELLING = Spelling("%s", escape=lambda text: text.replace("%", "%%"))
_READS = ("select", "with", "values", "table", "show", "describe", "desc", "explain")
# A read-only transaction lets the server's files be read and written. The server runs what is
# in a /*! comment, which could hide any other statement.
_UNSAFE_WORDS = re.compile(r"(?<![a-z_])(outfile|dumpfile|load_file)\b|/\*M?!", re.IGNORECASE)
_READ_ONLY_TRANSACTION = 1792
_MISSING_TABLE = (1109, 1142, 1146)
_VECTOR = 242
_MAX_WARNINGS = 3
_PATH_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")

# A type that is not here is the text that the mysql client shows, or bytes.
_READERS: dict[int, Callable[[Any], Any]] = {
    FIELD_TYPE.TINY: int,
    FIELD_TYPE.SHORT: int,
    FIELD_TYPE.INT24: int,
    FIELD_TYPE.LONG: int,
    FIELD_TYPE.LONGLONG: int,
    FIELD_TYPE.YEAR: int,
    FIELD_TYPE.BIT: int.from_bytes,
    FIELD_TYPE.FLOAT: float,
    FIELD_TYPE.DOUBLE: float,
    FIELD_TYPE.DECIMAL: values.exact_number,
    FIELD_TYPE.NEWDECIMAL: values.exact_number,
    FIELD_TYPE.DATETIME: values.iso_moment,
    FIELD_TYPE.TIMESTAMP: values.iso_moment,
    FIELD_TYPE.JSON: values.json_value,
}
_INTEGERS = ("tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit")
_BINARY = re.compile("binary|blob|vector|geom|point|linestring|polygon")

_TABLES = """
    SELECT table_name, table_type = 'VIEW', table_comment FROM information_schema.tables
    WHERE table_schema = database() AND table_type != 'SEQUENCE' ORDER BY table_name"""
_ALL_NAMES = "SELECT table_name, table_schema = database() FROM information_schema.tables"
_COLUMNS = """
    SELECT table_name, column_name, column_type, data_type, numeric_precision, numeric_scale,
        is_nullable = 'YES', column_key = 'PRI', column_comment
    FROM information_schema.columns
    WHERE table_schema = database() AND extra NOT LIKE '%INVISIBLE%' ORDER BY ordinal_position"""
_FOREIGN_KEYS = """
    SELECT table_name, column_name, concat(referenced_table_name, '.', referenced_column_name)
    FROM information_schema.key_column_usage
    WHERE table_schema = database() AND referenced_table_name IS NOT NULL"""


class MysqlConnection(Connection):
    errors = (pymysql.Error,)
    quote_mark = "`"
    effect_of_failure = Effect.POSSIBLE  # A procedure may commit, and DDL and MyISAM always do.

    def __init__(self, address: Address, mode: Mode) -> None:
        super().__init__(address, mode)
        self._options = _options(address)
        self._database = pymysql.connect(**self._options)
        if mode is not Mode.WRITE:
            # For the session, since DDL would end a read-only transaction and then run.
            self._fetch("SET SESSION TRANSACTION READ ONLY")

    def _fetch(self, text: str) -> tuple[tuple[Any, ...], ...]:
        with self._database.cursor() as cursor:
            cursor.execute(text)
            return tuple(cursor.fetchall())

    def run(self, statement: Statement, limit: int) -> Rows:
        text, parameters = _SPELLING.write(statement)
        if self.mode is Mode.UNTRUSTED:
            _confine(text)
        # This cursor reads rows as they are asked for.
        cursor = self._database.cursor(pymysql.cursors.SSCursor)
        cursor.execute(text, list(map(scalar_or_json, parameters)))
        try:
            for name, field_type, *_ in cursor.description or ():
                if field_type == _VECTOR:  # PyMySQL would decode its bytes as ASCII.
                    hint = f"select CAST({name} AS BINARY) or VECTOR_TO_STRING({name})"
                    raise ToolError(f'the driver cannot read the VECTOR column "{name}"', hint)
            columns = [column[0] for column in cursor.description or ()]
            yield from ((columns, row) for row in cursor.fetchall_unbuffered())
            self.rows_changed = -1 if columns else cursor.rowcount
            has_warnings = cursor.warning_count
            if cursor.nextset() and cursor.description:
                raise ToolError("the statement gave several results", "give each its own tool")
        except (ToolError, GeneratorExit):
            self._abandon(cursor)
            raise
        cursor.close()
        if has_warnings:
            self._pass_on_warnings()

    def begin(self) -> None:
        """Give the server a deadline a little after ours, in case we are gone. 0 is no limit."""
        remaining = current_call().remaining()
        seconds = remaining + 0.1 if remaining else 0
        if "MariaDB" in self._database.get_server_info():
            self._fetch(f"SET max_statement_time = {seconds:.3f}")
        else:
            self._fetch(f"SET max_execution_time = {int(seconds * 1000)}")

    def _abandon(self, cursor: pymysql.cursors.SSCursor) -> None:
        """Closing a cursor reads all its rows, so first have the server stop sending them."""
        with suppress(pymysql.Error):
            self.interrupt()
            cursor.close()

    def _pass_on_warnings(self) -> None:
        """The server cuts a long GROUP_CONCAT, or reads bad text as 0, with only a warning."""
        messages = [text for level, _, text in self._fetch("SHOW WARNINGS") if level != "Note"]
        for message in list(dict.fromkeys(messages))[:_MAX_WARNINGS]:
            warn(f"the database warns: {message}")

    def finish(self) -> None:
        if self.mode is Mode.WRITE:
            self._database.commit()
        else:
            self._database.rollback()

    def interrupt(self) -> None:
        running = self._database.thread_id()  # type: ignore[no-untyped-call]
        with pymysql.connect(**self._options) as other, other.cursor() as cursor:
            cursor.execute("KILL QUERY %s", [running])

    def close(self) -> None:
        self._database.close()

    def other_table_names(self, allowed: Sequence[Table]) -> set[str]:
        own = {table.name for table in allowed}
        return {name for name, is_here in self._fetch(_ALL_NAMES) if not (is_here and name in own)}

    @classmethod
    def is_missing_table(cls, error: Exception) -> bool:
        return bool(error.args) and error.args[0] in _MISSING_TABLE

    @classmethod
    def is_refused_write(cls, error: Exception) -> bool:
        return error.args[:1] == (_READ_ONLY_TRANSACTION,)

    @classmethod
    def error_text(cls, error: Exception) -> str:
        text = str(error.args[-1]) if error.args else str(error)
        return f"{text} (the tool is read-only)" if cls.is_refused_write(error) else text

    def equals(self, column: str, comparison: Comparison, value: Any) -> Statement:
        name = self.quote(column)
        if comparison is Comparison.JSON:
            return [f"{name} = CAST(", Parameter(dumps(value)), " AS JSON)"]
        if comparison is Comparison.SINGLE_PRECISION:
            # The server shows six digits of a FLOAT, and that is all that a caller has seen.
            return [f"CAST({name} AS CHAR) = ", Parameter(float(value))]
        if comparison is Comparison.DECIMAL:
            try:
                value = Decimal(str(value))  # Text or a float would be compared as a float.
            except InvalidOperation as error:
                raise ToolError(f'"{column}" holds numbers, and "{value}" is none') from error
        return super().equals(column, comparison, value)

    def tables(self) -> list[Table]:
        if not self.address.database:
            raise ToolError("`url` names no database", "end it with /NAME")
        tables = {}
        for name, is_view, comment in self._fetch(_TABLES):
            # In place of a view's comment the server gives the word VIEW, or why it is broken.
            tables[name] = Table(name, self.quote(name), bool(is_view), "" if is_view else comment)
        parents = {(table, name): parent for table, name, parent in self._fetch(_FOREIGN_KEYS)}
        for row in self._fetch(_COLUMNS):
            table, name, sql_type, base_type, precision, scale, nullable, is_key, comment = row
            kind, comparison = _describe(base_type, precision, scale)
            column = Column(name, sql_type, kind, bool(nullable), comparison, bool(is_key))
            column.references, column.description = parents.get((table, name)), comment
            if table in tables:
                tables[table].columns.append(column)
        for table in tables.values():
            if not table.columns:
                table.problem = "the server lists no columns for it"
            elif any(column.sql_type.startswith("vector") for column in table.columns):
                table.select_list = ", ".join(map(self._readable, table.columns))
        return list(tables.values())

    def _readable(self, column: Column) -> str:
        name = self.quote(column.name)
        return f"CAST({name} AS BINARY) AS {name}" if column.sql_type.startswith("vector") else name


def _confine(text: str) -> None:
    """Keep a caller's SQL to the tables: the transaction alone stops only their change."""
    if unsafe := _UNSAFE_WORDS.search(text):
        raise NotReadOnly(unsafe[0].upper())
    start = first_word(text, "mysql")
    if start not in _READS:
        raise NotReadOnly(start.upper() or "an empty statement")


def _describe(base_type: str, precision: int | None, scale: int | None) -> tuple[str, Comparison]:
    if base_type in _INTEGERS:
        return "int", Comparison.PLAIN
    if base_type == "decimal":
        return values.decimal_type(precision, scale), Comparison.DECIMAL
    if base_type == "float":
        return "float", Comparison.SINGLE_PRECISION
    if base_type == "double":
        return "float", Comparison.PLAIN
    if base_type == "json":
        return "Any", Comparison.JSON
    return "str", Comparison.BINARY if _BINARY.search(base_type) else Comparison.PLAIN


def _options(address: Address) -> dict[str, Any]:
    """PyMySQL's defaults hold the rest: one statement at a time, and no file of ours is sent."""
    options: dict[str, Any] = {
        "host": address.host or None,
        "port": address.port or 0,
        "user": address.user or None,
        "password": address.password.encode(),  # PyMySQL would encode text as Latin-1.
        "database": address.database or None,
        "connect_timeout": CONNECT_SECONDS,
        "conv": {**pymysql.converters.encoders, **_READERS},
    }
    for key, value in address.options:
        if key in _PATH_OPTIONS:
            options[key] = str(address.folder / value)
        elif key == "connect_timeout" and value.isdecimal():
            options[key] = int(value)
        elif key != "charset":  # The connection is utf8mb4, which holds every other set.
            known = (*_PATH_OPTIONS, "connect_timeout")
            raise ToolError(f'`url` has the unknown option "{key}"', suggest(key, known))
    if "ssl_ca" in options:
        options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
    return options
