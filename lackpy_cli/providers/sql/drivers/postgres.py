"""PostgreSQL, through psycopg."""

import os
import re
import socket
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any, cast

import psycopg

from lackpy_cli.call.context import current_call
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.drivers import postgres_types
from lackpy_cli.providers.sql.drivers.base import (
    CONNECT_SECONDS,
    Connection,
    Mode,
    NotReadOnly,
    Rows,
    mappings_as_json,
)
from lackpy_cli.providers.sql.statement import (
    Parameter,
    Spelling,
    Statement,
    bare_code,
    first_word,
)
from lackpy_cli.providers.sql.tables import Column, Comparison, Table
from lackpy_cli.text.values import dumps, to_text

# An empty subquery would need the type of the left side; an empty array takes it from there.
_SPELLING = Spelling("${} ", in_nothing="= ANY('{}')", not_in_nothing="<> ALL('{}')")
_QUERIES = ("select", "with", "values", "table")
# A read-only transaction lets these through. They use files, signal other sessions, change the
# role, or run text as SQL and so could hide any of the others. U&"..." can spell any name.
_UNSAFE_FUNCTIONS = re.compile(
    r"""(?<![a-z_])(?:
        pg_read_file | pg_read_binary_file | pg_stat_file | pg_ls_\w+ | pg_file_\w+
        | lo_import | lo_export | pg_logical_emit_message | pg_terminate_backend | pg_cancel_backend
        | set_config | \w+_to_xml\w* | ts_stat | ts_rewrite
        | dblink\w* | crosstab\d? | connectby | xpath_table
    )\b | U&(?=")""",
    re.VERBOSE | re.IGNORECASE,
)
_TABLES = """
    SELECT c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind IN ('v', 'm'),
        obj_description(c.oid, 'pg_class')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
        AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
    ORDER BY 2, 3"""
_ALL_NAMES = """
    SELECT relname, nspname
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind NOT IN ('i', 'I', 'c')"""
_COLUMNS = """
    SELECT a.attrelid, a.attname, format_type(a.atttypid, a.atttypmod),
        CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END,
        CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE a.atttypmod END,
        NOT a.attnotnull, col_description(a.attrelid, a.attnum),
        EXISTS (SELECT FROM pg_constraint k
            WHERE k.conrelid = a.attrelid AND k.contype = 'p' AND a.attnum = ANY(k.conkey)),
        (SELECT min(k.confrelid::regclass::text || '.' || parent.attname)
            FROM pg_constraint k JOIN pg_attribute parent ON parent.attrelid = k.confrelid
                AND parent.attnum = k.confkey[array_position(k.conkey, a.attnum)]
            WHERE k.conrelid = a.attrelid AND k.contype = 'f' AND k.conparentid = 0)
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = ANY($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attrelid, a.attnum"""


class PostgresConnection(Connection):
    errors = (psycopg.Error,)

    def __init__(self, address: Address, mode: Mode) -> None:
        super().__init__(address, mode)
        # Behind a pooler, the next transaction may not find a statement that this one prepared.
        self._database = psycopg.connect(
            cursor_factory=psycopg.RawCursor, prepare_threshold=None, **_options(address)
        )
        self._socket = socket.socket(fileno=os.dup(self._database.fileno()))
        self._database.read_only = mode is not Mode.WRITE
        postgres_types.register_loaders(self._database.adapters)

    def run(self, statement: Statement, limit: int) -> Rows:
        statement = postgres_types.fit_parameters(statement, _SPELLING, self._database)
        text, values = _SPELLING.write(statement)
        values = list(map(mappings_as_json, values))
        if self.mode is Mode.UNTRUSTED:
            self._confine(text)
        cursor = self._database.cursor()
        if self.mode is Mode.UNTRUSTED or self._is_query(text):
            # A stream holds one row at a time, and the server takes only one statement for it.
            stream = cast(Generator[Any, None, None], cursor.stream(text, values or None))
            with closing(stream):
                yield from _named(cursor, stream)
        elif cursor.execute(text, values or None).description:
            yield from _named(cursor, cursor)
        self.rows_changed = -1 if cursor.description else cursor.rowcount

    def other_table_names(self, allowed: Sequence[Table]) -> set[str]:
        own = {table.sql_name for table in allowed}
        names = self._database.execute(_ALL_NAMES)
        return {name for name, schema in names if self._sql_name(schema, name) not in own}

    def _sql_name(self, schema: str, name: str) -> str:
        return f"{self.quote(schema)}.{self.quote(name)}"

    def begin(self) -> None:
        # The loaders read ISO dates, and floats with every digit, whatever the server's defaults.
        settings = ["DateStyle = ISO", "extra_float_digits = 3"]
        if seconds := current_call().remaining():
            # A little after our own deadline, in case this process is gone by then.
            settings.append(f"statement_timeout = {int(seconds * 1000) + 100}")
        commands = "; ".join(f"SET LOCAL {setting}" for setting in settings)
        self._database.execute(commands)

    def _is_query(self, text: str) -> bool:
        start = first_word(text, "postgres")
        if self.mode is Mode.WRITE:
            # Here WITH may hold a change, and SELECT INTO makes a table.
            return start == "select" and not re.search(r"\binto\b", bare_code(text, "postgres"))
        return start in _QUERIES

    def _confine(self, text: str) -> None:
        """Keep a caller's SQL to the tables: the transaction alone stops only their change."""
        if not self._is_query(text) and not re.match(r"\s*(explain|show)\b", text, re.IGNORECASE):
            raise NotReadOnly(first_word(text, "postgres").upper() or "an empty statement")
        if unsafe := _UNSAFE_FUNCTIONS.search(text):
            raise NotReadOnly(unsafe[0])
        if self._database.info.parameter_status("is_superuser") != "on":
            return
        if self._database.info.server_version < 140000:
            hint = "connect as another user, or upgrade to PostgreSQL 14"
            raise ToolError("this server cannot keep a superuser to reading", hint)
        # That role reads every table and can do nothing else. Row security applies to it, as it
        # does not to a superuser; `off` makes that an error in place of silently fewer rows.
        self._database.execute("SET LOCAL ROLE pg_read_all_data; SET LOCAL row_security = off")

    def finish(self) -> None:
        if self.mode is Mode.WRITE:
            self._database.commit()
        else:
            self._database.rollback()

    def interrupt(self) -> None:
        try:
            self._database.cancel_safe(timeout=1)
        finally:
            # A pooler ignores that for a client which still waits for its turn.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()
        self._database.close()

    @classmethod
    def is_missing_table(cls, error: Exception) -> bool:
        return isinstance(error, psycopg.errors.UndefinedTable)

    @classmethod
    def is_refused_write(cls, error: Exception) -> bool:
        return isinstance(error, psycopg.errors.ReadOnlySqlTransaction)

    @classmethod
    def error_text(cls, error: Exception) -> str:
        """Without the quoted line, which would show our placeholders."""
        if not isinstance(error, psycopg.Error) or not error.diag.message_primary:
            return str(error)
        parts = error.diag.message_primary, error.diag.message_detail, error.diag.message_hint
        return ". ".join(part.rstrip(".") for part in parts if part)

    def equals(self, column: str, comparison: Comparison, value: Any) -> Statement:
        if comparison is Comparison.JSON:
            return [f"{self.quote(column)}::jsonb = ", Parameter(dumps(value))]
        if comparison is Comparison.TEXT:
            return [f"{self.quote(column)}::text = ", Parameter(to_text(value))]
        if comparison is Comparison.PLAIN:
            value = postgres_types.as_text(value)
        return super().equals(column, comparison, value)

    def tables(self) -> list[Table]:
        tables = {}
        for oid, schema, name, visible, is_view, comment in self._database.execute(_TABLES):
            shown = name if visible else f"{schema}.{name}"
            tables[oid] = Table(shown, self._sql_name(schema, name), is_view, comment or "")
        for row in self._database.execute(_COLUMNS, [list(tables)]):
            oid, name, sql_type, type_oid, modifier, nullable, comment, is_key, parent = row
            kind, comparison = postgres_types.describe(type_oid, modifier)
            tables[oid].columns.append(
                Column(name, sql_type, kind, nullable, comparison, is_key, parent, comment or "")
            )
        return list(tables.values())


def _named(cursor: psycopg.Cursor[Any], rows: Iterable[Sequence[Any]]) -> Rows:
    """A stream knows its columns only once it has a row."""
    columns: list[str] = []
    for row in rows:
        columns = columns or [column.name for column in cursor.description or ()]
        yield columns, row


def _options(address: Address) -> dict[str, Any]:
    """libpq's keywords. What the URL leaves out, libpq takes from PG* variables and ~/.pgpass."""
    options = {
        "host": address.host,
        "port": address.port,
        "user": address.user,
        "password": address.password,
        "dbname": address.database,
        "connect_timeout": CONNECT_SECONDS,
        "client_encoding": "utf8",
        **dict(address.options),
    }
    # Servers to try in turn may be written ?host=a:5432&host=b:5433. libpq wants two lists.
    hosts = [value for key, value in address.options if key == "host"]
    servers = [re.fullmatch(r"([\w.-]+)(?::(\d+))?", host) for host in hosts]
    if servers and all(servers):
        options["host"] = ",".join(server[1] for server in servers if server)
        ports = [server[2] or "" for server in servers if server]
        if any(ports):
            options["port"] = ",".join(ports)
    return {key: value for key, value in options.items() if value}
