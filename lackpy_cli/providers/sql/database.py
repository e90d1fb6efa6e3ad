"""Run a statement for a call: under its deadline, within the row cap, and all or nothing."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from lackpy_cli import verbose
from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import excerpt, remember
from lackpy_cli.errors import Effect, ToolError, failing_with
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.drivers import connection_class
from lackpy_cli.providers.sql.drivers.base import GRADE_HINT, Connection, Mode
from lackpy_cli.providers.sql.statement import Spelling, Statement
from lackpy_cli.sql.limits import MAX_BYTES, MAX_BYTES_TEXT, size_of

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
            with failing_with(Effect.NONE):
                connection = self._begun(address, mode)
            with failing_with(connection.effect_of_failure), _guarded(connection):
                yield connection
                call.check()
            # A commit may have been made even though no word of it came back.
            with failing_with(Effect.UNKNOWN), _guarded(connection):
                connection.finish()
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

    def _begun(self, address: Address, mode: Mode) -> Connection:
        """An idle connection that still works, or else a new one."""
        while True:
            with self._lock:
                idle = self._idle[address, mode]
                kept = idle.pop() if idle else None
            connection = kept or _connect(address, mode)
            try:
                with _guarded(connection):
                    connection.begin()
                return connection
            except ToolError:
                if kept is None or current_call().cancelled:
                    raise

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
    if verbose.is_on():
        text, values = Spelling("?").write(statement)
        verbose.sent(f"{text} with {values}" if values else text)
    records: list[dict[str, Any]] = []
    size = 0
    with closing(connection.run(statement, max_rows + 1)) as rows:
        for columns, row in rows:
            records.append(dict(zip(columns, row, strict=True)))
            size += size_of(row)
            if len(records[-1]) < len(columns):
                [(name, _)] = Counter(columns).most_common(1)
                raise ToolError(f'two columns are named "{name}"', "tell them apart with AS")
            if len(records) > max_rows:
                hint = f"{way_out}, or raise `max_rows`"
                raise ToolError(f"there are more than {max_rows:,} rows", hint)
            if size > MAX_BYTES:
                hint = f"{way_out}, or select fewer columns"
                raise ToolError(f"the rows take more than {MAX_BYTES_TEXT}", hint)
    if records or connection.mode is not Mode.WRITE:
        verbose.received(_rows(len(records)))
    else:
        changed = connection.rows_changed
        verbose.received("done" if changed < 0 else f"{_rows(changed)} changed")
    return records


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def _connect(address: Address, mode: Mode) -> Connection:
    kind = connection_class(address.dialect)
    try:
        return kind(address, mode)
    except kind.errors as error:
        # Not chained: a driver's error may quote the address, with its password.
        said = excerpt(kind.error_text(error))
        raise ToolError(f"cannot open the database: {said}", "check `url`") from None


@contextmanager
def _guarded(connection: Connection) -> Iterator[None]:
    """Cancelling the call interrupts the block. If it fails, the connection is closed."""
    try:
        with current_call().on_cancel(lambda: _interrupt(connection)):
            yield
    except BaseException as error:
        _close(connection)
        if isinstance(error, MemoryError):
            raise ToolError(
                f"the statement needs more than its {MAX_BYTES_TEXT} of memory"
            ) from error
        if not isinstance(error, connection.errors):
            raise
        is_refused_write = connection.mode is Mode.READ and connection.is_refused_write(error)
        said = excerpt(connection.error_text(error))
        raise ToolError(
            f"the database says: {said}", GRADE_HINT if is_refused_write else ""
        ) from error


def _interrupt(connection: Connection) -> None:
    with suppress(*connection.errors):  # The statement may have ended meanwhile.
        connection.interrupt()


def _close(connection: Connection) -> None:
    with suppress(*connection.errors):  # The server may have closed it already.
        connection.close()
