"""Run a statement for a call: under its deadline, within the row cap, and all or nothing."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import excerpt, remember
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.drivers import connection_class
from lackpy_cli.providers.sql.drivers.base import GRADE_HINT, Connection, Mode
from lackpy_cli.providers.sql.statement import Statement

MAX_ROWS = 10_000
MAX_CONNECTIONS = 15
MAX_IDLE_CONNECTIONS = 5


class Databases:
    """The connections of one service. Those to a server are kept for the next call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: defaultdict[tuple[Address, Mode], list[Connection]] = defaultdict(list)
        self._slots: dict[object, threading.Semaphore] = {}

    @contextmanager
    def transaction(self, address: Address, mode: Mode) -> Iterator[Connection]:
        """What the block changes is committed only if it ends well and in time."""
        remember(address.password or dict(address.options).get("password", ""))
        call = current_call()
        with self._slot(address):
            connection = self._reused(address, mode) or _connect(address, mode)
            try:
                with _errors_explained(connection), call.on_cancel(lambda: _interrupt(connection)):
                    yield connection
                    call.check()
                    connection.finish()
            except BaseException:
                _close(connection)
                raise
            self._put_back(connection)

    def close(self) -> None:
        with self._lock:
            kept, self._idle = self._idle, defaultdict(list)
        for connections in kept.values():
            for connection in connections:
                _close(connection)

    @contextmanager
    def _slot(self, address: Address) -> Iterator[None]:
        # DuckDB refuses to open a file for writing while it is open at all, so calls take turns.
        is_exclusive = address.dialect == "duckdb" and address.path is not None
        with self._lock:
            fresh = threading.Semaphore(1 if is_exclusive else MAX_CONNECTIONS)
            slots = self._slots.setdefault(address.path or address, fresh)
        if not slots.acquire(timeout=current_call().remaining()):
            raise ToolError("the database was busy with other calls until the timeout")
        try:
            yield
        finally:
            slots.release()

    def _reused(self, address: Address, mode: Mode) -> Connection | None:
        while True:
            with self._lock:
                if not self._idle[address, mode]:
                    return None
                connection = self._idle[address, mode].pop()
            with suppress(*connection.errors):
                if connection.is_alive():
                    return connection
            _close(connection)

    def _put_back(self, connection: Connection) -> None:
        # A caller's own SQL may leave a lock or a variable in its session. An open file would
        # keep other programs out, or miss that it was replaced.
        if connection.address.is_server and connection.mode is not Mode.UNTRUSTED:
            with self._lock:
                idle = self._idle[connection.address, connection.mode]
                if len(idle) < MAX_IDLE_CONNECTIONS:
                    idle.append(connection)
                    return
        _close(connection)


def fetch(
    connection: Connection, statement: Statement, max_rows: int, way_out: str = "add a LIMIT"
) -> list[dict[str, Any]]:
    """All the statement's rows, or an error: never some of them."""
    columns, rows = connection.run(statement, max_rows + 1)
    if len(rows) > max_rows:
        raise ToolError(f"there are more than {max_rows:,} rows", f"{way_out}, or raise `max_rows`")
    for name, count in Counter(columns).items():
        if count > 1:
            raise ToolError(f'two columns are named "{name}"', "tell them apart with AS")
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _connect(address: Address, mode: Mode) -> Connection:
    kind = connection_class(address.dialect)
    try:
        return kind(address, mode)
    except kind.errors as error:
        said = excerpt(kind.error_text(error))
        raise ToolError(f"cannot open the database: {said}", "check `url`") from None


@contextmanager
def _errors_explained(connection: Connection) -> Iterator[None]:
    try:
        yield
    except connection.errors as error:
        hint = ""
        if connection.mode is Mode.READ and connection.is_refused_write(error):
            hint = GRADE_HINT
        said = excerpt(connection.error_text(error))
        raise ToolError(f"the database says: {said}", hint) from None


def _interrupt(connection: Connection) -> None:
    with suppress(*connection.errors):  # The statement may have ended meanwhile.
        connection.interrupt()


def _close(connection: Connection) -> None:
    with suppress(*connection.errors):  # The server may have closed it already.
        connection.close()
