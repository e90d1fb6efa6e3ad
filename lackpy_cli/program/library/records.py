"""Records in replies: finding the list in an envelope, and knowing whether it is whole."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from lackpy_cli import paging
from lackpy_cli.errors import UsageError

_MORE = re.compile(r"(has|is)?(more|next|truncated|incomplete)(pages?|results|items)?")
_NEXT = re.compile(r"next(page)?(token|cursor|url|link|offset|marker)|continuation(token)?")
_TOTAL = re.compile(r"total(count|results|items|records|size)?|count")
_PAGING = re.compile(r"(per|total|current|last|max)?(pages?|limit|offset|size|start)(size|at)?")


def plain(name: str) -> str:
    """One spelling for `next_page`, `nextPage` and `next-page`."""
    return re.sub(r"[\W_]", "", name).lower()


def _is_about_paging(field: str) -> bool:
    return any(pattern.fullmatch(plain(field)) for pattern in (_MORE, _NEXT, _TOTAL, _PAGING))


def path_to_list(reply: Any) -> tuple[str, ...] | None:
    """Where a reply keeps its list of records. None if it is one record, which may have lists."""
    if isinstance(reply, list):
        return ()
    if not isinstance(reply, Mapping):
        return None
    paths: list[tuple[str, ...]] = []
    for name, value in reply.items():
        is_amount = isinstance(value, int | float) and not isinstance(value, bool)
        if plain(name) in ("id", "name", "key") or (is_amount and not _is_about_paging(name)):
            return None
        if isinstance(value, list) and all(isinstance(item, Mapping) for item in value):
            paths.append((name,))
        elif isinstance(value, Mapping) and (inner := path_to_list(value)):
            paths.append((name, *inner))
    # An empty list beside a full one is more likely `errors` than the point of the reply.
    paths = [path for path in paths if records_at(reply, path)] or paths
    return paths[0] if len(paths) == 1 else None


def records_at(reply: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        reply = reply[key]
    return reply


def envelope_fields(reply: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The plain values around a list, with their paths. APIs often nest them, as in `meta`."""
    if isinstance(reply, Mapping):
        for name, value in reply.items():
            if isinstance(value, Mapping):
                yield from (((name, *path), inner) for path, inner in envelope_fields(value))
            elif not isinstance(value, list):
                yield (name,), value


def sign_of_more(reply: Any, count: int) -> str:
    """The field by which a reply of `count` records says that there are others, if it does."""
    for (*_, name), value in envelope_fields(reply):
        announces_more = value and (_MORE.fullmatch(plain(name)) or _NEXT.fullmatch(plain(name)))
        counts_more = _TOTAL.fullmatch(plain(name)) and type(value) is int and value > count
        if announces_more or counts_more:
            return f"{name} is {value}"
    return ""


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
