"""The connections that a provider keeps to the servers behind its sources."""

import threading
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from lackpy_cli.call.threads import Task
from lackpy_cli.spec.specs import SourceSpec


class _Connection(Protocol):
    @property
    def alive(self) -> bool: ...

    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=_Connection)
_Key = tuple[str, str | None]
"""A server, and the caller that the connection belongs to, if it is not shared."""


class Connections(Generic[Connection]):
    """A connection for each source, opened on first use and again once it has died."""

    def __init__(self, connect: Callable[[SourceSpec], Connection]) -> None:
        self._connect = connect
        self._open: dict[_Key, Connection] = {}
        self._locks: dict[_Key, threading.Lock] = {}

    def get(self, source: SourceSpec, owner: str | None = None) -> Connection:
        key = source.server_key, owner
        with self._locks.setdefault(key, threading.Lock()):
            connection = self._open.get(key)
            if connection is None or not connection.alive:
                self._close([key])
                connection = self._open[key] = self._connect(source)
            return connection

    def peek(self, source: SourceSpec, owner: str | None = None) -> Connection | None:
        return self._open.get((source.server_key, owner))

    def release(self, source: SourceSpec) -> None:
        server = source.server_key
        self._close([key for key in list(self._open) if key[0] == server])

    def close(self) -> None:
        self._close(list(self._open))

    def _close(self, keys: list[_Key]) -> None:
        """Close these connections side by side, since each server may take a second to stop."""
        closing = []
        for key in keys:
            if connection := self._open.pop(key, None):
                closing.append(Task(connection.close))
        for task in closing:
            task.result()
