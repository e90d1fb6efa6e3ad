"""What lackpy needs of a database connection."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.statement import Parameter, Statement
from lackpy_cli.providers.sql.tables import Comparison, Table
from lackpy_cli.text.values import dumps

CONNECT_SECONDS = 10
GRADE_HINT = "a tool that writes needs `grade_w: 3`"


class Mode(Enum):
    WRITE = "a manifest's statement, in a tool that may change things"
    READ = "a manifest's statement or lackpy's own, in a read-only tool"
    UNTRUSTED = "a caller's own SQL: it may read the tables, and reach nothing else"


class Rows(NamedTuple):
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()


class NotReadOnly(ToolError):
    """A statement that the connection's mode does not let through."""

    def __init__(self, what: str, mode: Mode = Mode.UNTRUSTED) -> None:
        hint = "it takes one statement that reads the database's tables, such as a SELECT"
        if mode is Mode.READ:
            hint = GRADE_HINT
        super().__init__(f"the tool is read-only, and does not allow {what}", hint)


class Connection(ABC):
    """It serves one call at a time. Only `interrupt` is called from another thread."""

    errors: ClassVar[tuple[type[Exception], ...]]
    """What its driver raises."""
    quote_mark = '"'

    def __init__(self, address: Address, mode: Mode) -> None:
        self.address = address
        self.mode = mode

    @abstractmethod
    def run(self, statement: Statement, limit: int) -> Rows:
        """Start a transaction and run the statement. Reads no more than `limit` rows."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """Every table and view that the account can read, with its columns."""

    @abstractmethod
    def finish(self) -> None:
        """End the transaction. Only that of a WRITE connection is committed."""

    @abstractmethod
    def interrupt(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Whatever is not committed is rolled back."""

    def is_alive(self) -> bool:
        """Whether it can serve another call after lying idle."""
        return False

    @classmethod
    def is_refused_write(cls, error: Exception) -> bool:
        return False

    @classmethod
    def error_text(cls, error: Exception) -> str:
        return str(error)

    def quote(self, name: str) -> str:
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def equals(self, column: str, comparison: Comparison, value: Any) -> Statement:
        """The condition that a column holds a value, given as a result would show it."""
        if comparison is Comparison.BINARY:
            try:
                value = _from_base64(value)
            except ValueError:
                raise ToolError(f'"{column}" holds bytes', "give its value in Base64") from None
        return [f"{self.quote(column)} = ", Parameter(value)]


def _from_base64(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_from_base64, value))
    return base64.b64decode(value, validate=True)


def existing(path: Path) -> Path:
    """Drivers would make a new, empty database of a mistyped path."""
    if not path.is_file():
        raise ToolError(f"the database {path} does not exist", "check `url`")
    return path


def scalar_or_json(value: Any) -> Any:
    """For a database without arrays: a list or a mapping goes as JSON text."""
    return dumps(value) if isinstance(value, list | dict) else value


def mappings_as_json(value: Any) -> Any:
    """For a database with arrays: only a mapping, or a list of them, goes as JSON text."""
    holds_mappings = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    return dumps(value) if holds_mappings or isinstance(value, dict) else value
