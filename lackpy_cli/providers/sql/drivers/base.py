"""What lackpy needs of a database connection."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar

from lackpy_cli.errors import Effect, ToolError
from lackpy_cli.providers.sql.address import Address
from lackpy_cli.providers.sql.statement import Parameter, Statement
from lackpy_cli.providers.sql.tables import Comparison, Table
from lackpy_cli.sql.quoting import quote
from lackpy_cli.text.values import dumps

CONNECT_SECONDS = 10
_NO_TABLE = "lackpy_no_such_table"
GRADE_HINT = "a tool that writes needs `grade_w: 3`"


class Mode(Enum):
    WRITE = "a manifest's statement, in a tool that may change things"
    READ = "a manifest's statement or lackpy's own, in a read-only tool"
    UNTRUSTED = "a caller's own SQL: it may read the tables, and reach nothing else"


Rows = Generator[tuple[Sequence[str], Sequence[Any]], None, None]
"""Each row's values, after the names of its columns."""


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
    effect_of_failure = Effect.NONE
    """What a statement that failed leaves behind, once its transaction is rolled back."""

    def __init__(self, address: Address, mode: Mode) -> None:
        self.address = address
        self.mode = mode
        self.rows_changed = -1
        """By the last statement that gave no rows; -1 if the driver does not say."""

    @abstractmethod
    def begin(self) -> None:
        """Prepare for a call. On a connection that has died while idle, this raises."""

    @abstractmethod
    def run(self, statement: Statement, limit: int) -> Rows:
        """Run the statement. Rows are read as they are asked for, and at most `limit` will be."""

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

    def table_outside(self, query: str, allowed: Sequence[Table]) -> str | None:
        """A table, view or catalog that the query names and that is not allowed, if any.

        To read a table, a query must spell its name. Only the database knows whether a word is
        meant as a table, or as a column or a text: so it compiles the query with that word
        replaced, and says whether a table is now missing.
        """
        shown = {table.name.lower() for table in allowed}
        namesakes = {table.name.lower().rpartition(".")[2] for table in allowed}
        # A comment could stand between a schema's name and a table's.
        has_comment = re.search(r"--|/\*|#", query)
        for name in self.other_table_names(allowed):
            if name.lower() not in query.lower() and name.isidentifier():
                continue
            spelling = re.sub("[\"'`]", r"\g<0>+", re.escape(name))
            pattern = rf"""(?:([\w$]+)["`]?\s*)?(\.\s*["`]?)?(?<![^\W\d])({spelling})(?!\w)"""
            for found in re.finditer(pattern, query, re.IGNORECASE):
                written = (f"{found[1]}.{name}" if found[2] else name).lower()
                if name.lower() in namesakes and written in shown and not has_comment:
                    continue
                probe = query[: found.start(3)] + _NO_TABLE + query[found.end(3) :]
                if self._misses_table(probe):
                    return name
        return None

    def _misses_table(self, query: str) -> bool:
        try:
            list(self.run([f"EXPLAIN {query}"], 1000))
        except self.errors as error:
            self.finish()
            self.begin()
            return self.is_missing_table(error) and _NO_TABLE in self.error_text(error).lower()
        return False

    def other_table_names(self, allowed: Sequence[Table]) -> set[str]:
        """The bare name of all else that could stand after FROM, in any schema or catalog."""
        raise NotImplementedError

    @classmethod
    def is_missing_table(cls, error: Exception) -> bool:
        return False

    @classmethod
    def is_refused_write(cls, error: Exception) -> bool:
        return False

    @classmethod
    def error_text(cls, error: Exception) -> str:
        return str(error)

    def quote(self, name: str) -> str:
        return quote(name, self.quote_mark)

    def equals(self, column: str, comparison: Comparison, value: Any) -> Statement:
        """The condition that a column holds a value, given as a result would show it."""
        if comparison is Comparison.BINARY:
            try:
                value = _from_base64(value)
            except ValueError as error:
                raise ToolError(f'"{column}" holds bytes', "give its value in Base64") from error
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
