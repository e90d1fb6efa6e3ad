"""Run a statement on SQLite or PostgreSQL, which itself enforces read-only and the deadline."""

import re
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.call.secrets import excerpt, remember
from lackpy_cli.core.call.templates import fill
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.core.text.values import dumps
from lackpy_cli.providers.sql.statement import bind, skeleton

MAX_ROWS = 10_000
CONNECT_SECONDS = 10
_FORMS = "write sqlite:///file.db or postgresql://user@host/name"


class Databases:
    def __init__(self) -> None:
        self._engines: dict[tuple[str, Path, bool], sa.Engine] = {}
        self._lock = threading.Lock()

    def run(self, spec: ToolSpec, query: str, args: dict[str, Any]) -> list[dict[str, Any]]:
        key = fill(spec.provider_config["url"]), spec.folder, spec.read_only
        with self._lock:
            engine = self._engines[key] = self._engines.get(key) or _engine(*key)
        try:
            with engine.begin() as connection:
                return _execute(connection, spec, query, args)
        except (sa.exc.SQLAlchemyError, OverflowError) as error:
            # SQLAlchemy's own message would repeat the statement and its values.
            said = excerpt(str(getattr(error, "orig", None) or error))
            graded = spec.read_only and re.search("read.?only", said)
            hint = "; a tool that writes needs `grade_w: 3`" if graded else ""
            raise ToolError(f"the database says: {said}{hint}") from None

    def close(self) -> None:
        for engine in self._engines.values():
            engine.dispose()


def _engine(text: str, folder: Path, read_only: bool) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise ToolError(f"`url` is not a database address; {_FORMS}") from None
    remember(url.password or str(url.query.get("password", "")))
    if url.get_backend_name() == "sqlite":
        return sa.create_engine(
            "sqlite://", creator=lambda: _sqlite(url, folder, read_only), poolclass=sa.NullPool
        )
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise ToolError(f'"{url.get_backend_name()}" databases are not supported; {_FORMS}')
    url = url.set(
        drivername="postgresql+psycopg",
        query={"connect_timeout": str(CONNECT_SECONDS), **url.query},
    )
    try:
        return sa.create_engine(
            url, pool_pre_ping=True, execution_options={"postgresql_readonly": read_only}
        )
    except ImportError:
        raise ToolError('PostgreSQL needs its driver: pip install "psycopg[binary]"') from None


def _sqlite(url: sa.URL, folder: Path, read_only: bool) -> sqlite3.Connection:
    address = ":memory:"
    if url.database and url.database != address:
        path = folder / Path(url.database).expanduser()
        if not path.is_file():
            raise ToolError(f"the database {path} does not exist; check `url`")
        address = f"{path.as_uri()}?mode={'ro' if read_only else 'rw'}"
    connection = sqlite3.connect(address, uri=True, timeout=current_call().remaining() or 5)
    connection.execute(f"PRAGMA query_only = {read_only}")
    return connection


def _execute(
    connection: sa.Connection, spec: ToolSpec, query: str, args: dict[str, Any]
) -> list[dict[str, Any]]:
    call, bound = current_call(), bind(query, args)
    driver: Any = connection.connection.driver_connection
    postgres = connection.dialect.name == "postgresql"
    if postgres and (seconds := call.remaining()):
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = {int(seconds * 1000) + 100}")
    statement = sa.text(bound.text).bindparams(
        *(sa.bindparam(key, expanding=True) for key in bound.expanding)
    )
    values = {
        key: dumps(value) if _goes_as_json(value, postgres or key in bound.expanding) else value
        for key, value in bound.values.items()
    }
    # Without a cursor on the server, PostgreSQL would send every row before the cap could apply.
    selects = r"select|with|values|table" if spec.read_only else r"select(?!.*\binto\b)"
    streamed = postgres and bool(re.match(selects, skeleton(query), re.I | re.S))
    most = spec.provider_config.get("max_rows", MAX_ROWS)

    def interrupt() -> None:
        with suppress(Exception):
            driver.cancel_safe(timeout=1) if postgres else driver.interrupt()

    with (
        call.on_cancel(interrupt),
        connection.execute(
            statement, values, execution_options={"stream_results": streamed}
        ) as result,
    ):
        names = list(result.keys()) if result.returns_rows else []
        rows = result.fetchmany(most + 1) if result.returns_rows else []
    if len(rows) > most:
        raise ToolError(f"there are more than {most:,} rows; add a LIMIT, or raise `max_rows`")
    if twice := [name for name in names if names.count(name) > 1]:
        raise ToolError(f'two columns are named "{twice[0]}"; tell them apart with AS')
    call.check()
    return [dict(zip(names, row, strict=True)) for row in rows]


def _goes_as_json(value: Any, lists_are_native: bool) -> bool:
    if isinstance(value, list):
        return not lists_are_native or any(isinstance(item, dict) for item in value)
    return isinstance(value, dict)
