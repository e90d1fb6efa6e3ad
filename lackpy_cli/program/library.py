"""Pure functions that every program may call, whatever its kit. A tool of the same name wins."""

from collections.abc import Callable
from typing import Any

from lackpy_cli import paging
from lackpy_cli.call.context import current_call
from lackpy_cli.call.threads import within
from lackpy_cli.errors import ToolTimeout, UsageError
from lackpy_cli.sql.errors import QueryError

MAX_SQL_SECONDS = 10


def sql(query: str, /, **given: Any) -> list[dict[str, Any]]:
    """Run one SQLite query. Each list in `given` is a table, and each other value a `:name`."""
    from lackpy_cli.sql.query import run_query  # It loads a parser that few programs need.

    if not isinstance(query, str):
        raise QueryError("it takes the query first, and then each table by name")
    try:
        return within(MAX_SQL_SECONDS, lambda: run_query(query, given))
    except ToolTimeout as error:
        if current_call().overdue:
            raise
        raise QueryError(f"the query was stopped at its limit of {MAX_SQL_SECONDS} s") from error


def whole(reply: Any, *path: str, limit: int | None = None) -> list[Any]:
    """The list in a reply, or at `path` in it. It is an error if the reply was cut short."""
    found = path or paging.records_path(reply)
    records = None if found is None else paging.records_at(reply, found)
    if not isinstance(records, list):
        raise UsageError(f"the reply has no list at {'.'.join(path) or 'its top'}")
    sign = paging.sign_of_more(reply, found)
    if not sign and limit is not None and len(records) >= limit:
        sign = f"the limit is {limit}"
    if sign:
        raise UsageError(f"the list was cut short after {len(records)} records: {sign}")
    return records


def only(items: Any) -> Any:
    """The one item of a list. It is an error if there is none, or several."""
    if not isinstance(items, list):
        raise UsageError("only() takes a list")
    if len(items) != 1:
        raise UsageError(f"expected exactly one match, and found {len(items)}")
    return items[0]


def entries(text: Any, first: str, *others: str) -> list[dict[str, str]]:
    """The records of a text that has lines of `Label: value`. The first label begins each record.

    A line with no label, or with one that the record has already, continues the value before it.
    """
    if not isinstance(text, str):
        raise UsageError("entries() takes a text, and the labels of its lines")
    records: list[dict[str, str]] = []
    for line in text.splitlines():
        label, colon, value = line.partition(":")
        if colon and label == first:
            records.append({label: value})
        elif records and colon and label in others and label not in records[-1]:
            records[-1][label] = value
        elif records:
            records[-1][next(reversed(records[-1]))] += f"\n{line}"
    if others and any(len(record) == 1 for record in records):
        raise UsageError(
            f'a line that begins with "{first}:" has none of the other labels after it'
        )
    return [{label: value.strip() for label, value in record.items()} for record in records]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sql": sql,
    "only": only,
    "whole": whole,
    "entries": entries,
}
"""Each takes and gives JSON values. Its UsageError reaches the program as a ValueError."""
