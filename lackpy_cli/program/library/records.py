"""Functions that make sure of what a program has read, or fail."""

from typing import Any

from lackpy_cli import paging
from lackpy_cli.errors import UsageError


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
