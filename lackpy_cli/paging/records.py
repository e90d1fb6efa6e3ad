"""Find the list in a reply, and tell an envelope around a page from a record that has a list.

No standard says which is which, so this goes by the names that APIs commonly use.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from lackpy_cli.spec.types import Records, Type, parse_type

Path = tuple[str, ...]
"""The keys that lead to a list. Empty for a reply that is the list itself."""

MAX_FIELDS = 60
"""An object with more is data, such as records by their ids, and is not searched."""
MAX_DEPTH = 6

_PAGING_WORDS = {
    "count", "total", "size", "page", "pages", "paging", "pagination", "offset", "limit", "start",
    "skip", "max", "cursor", "cursors", "marker", "continuation", "continue", "next", "prev",
    "previous", "more", "truncated", "incomplete", "evaluated", "bookmark",
}  # fmt: skip
_COMPANION_WORDS = {
    "has", "is", "per", "num", "number", "current", "first", "last", "at", "index", "token", "url",
    "uri", "link", "id", "info", "key", "odata", "end", "after", "before", "result", "results",
    "item", "items", "records", "entries", "elements", "rows", "hits", "search", "scanned", "batch",
    "estimate", "sync",
}  # fmt: skip
"""These go with a paging word, as in `has_more` and `nextPageToken`."""
_ABOUT_THE_REPLY = {
    "ok", "success", "code", "status", "message", "messages", "msg", "error", "errors", "warning",
    "warnings", "meta", "metadata", "links", "link", "self", "href", "url", "object", "kind",
    "etag", "took", "timed_out", "shards", "max_score", "api_version", "request_id", "first",
    "last", "first_id", "last_id", "is_last", "response_metadata", "result_info", "odata_context",
    "schemas", "included", "jsonapi", "extensions", "sort", "facets", "aggregations", "columns",
    "typename", "num_found", "nb_hits", "warning_messages", "error_messages", "unreachable",
}  # fmt: skip
_USUAL_LISTS = (
    *("nodes", "edges", "items", "data", "results", "result", "records", "value", "values"),
    *("rows", "hits", "entries", "content", "resources", "docs"),
)
_IDENTITY = {"id", "name", "key", "title", "uuid"}
_POSITION = {"page", "per_page", "page_size", "offset", "skip", "start_at", "total_elements"}
_CONTINUATION = re.compile(r"has_more|page_info|(odata_)?next_(page|cursor|token|link|url)\w*")


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """One spelling for `next_page`, `nextPage` and `Next-Page`."""
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", name)).lower()


def is_paging_name(name: str) -> bool:
    """`total_count` and `nextPageToken` are; `stars_count` is not."""
    words = set(snake_case(name).split("_"))
    return bool(words & _PAGING_WORDS) and words - _PAGING_WORDS <= _COMPANION_WORDS


def describes_reply(name: str) -> bool:
    """Whether a field is about the reply or its paging, and not about a thing."""
    return snake_case(name) in _ABOUT_THE_REPLY or is_paging_name(name)


def as_object(reply: Any) -> Any:
    """The World Bank answers `[paging, rows]`, which counts as an object with those `items`."""
    match reply:
        case [{"page": _, "total": _} as paging, list(rows)]:
            return paging | {"items": rows}
    return reply


def records_at(reply: Any, path: Path) -> Any:
    """The value at a path; None where the path leads nowhere."""
    for key in path:
        holder = as_object(reply)
        reply = holder.get(key) if isinstance(holder, dict) else None
    return reply


def lists_in(value: Any, path: Path = ()) -> Iterator[Path]:
    """The path of each list that is not inside another list."""
    value = value if path else as_object(value)
    if isinstance(value, list):
        yield path
    elif isinstance(value, dict) and len(value) <= MAX_FIELDS and len(path) < MAX_DEPTH:
        for key, inner in value.items():
            yield from lists_in(inner, (*path, key))


def main_list(reply: Any) -> Path | None:
    """The one list that stands out in a reply, be that an envelope or a record."""
    paths = [] if _is_refusal(reply) else list(lists_in(reply))
    for is_preferred in (
        # Not `errors` or `included`. But an API may call its records `messages`.
        lambda path: path == ("messages",) or not any(map(describes_reply, path)),
        lambda path: snake_case(path[-1]) in _USUAL_LISTS,
        lambda path: _has_records(records_at(reply, path)),
        # A reply that says it has nothing does not mean the texts beside its empty list.
        lambda path: not records_at(reply, path) and records_at(reply, (*path[:-1], "count")) == 0,
        lambda path: not any(map(describes_reply, path)),
        lambda path: bool(records_at(reply, path)),
        lambda path: len(path) == 1,
        lambda path: path[-1] == "nodes",  # GraphQL gives the same records again as `edges`.
    ):
        if len(paths) > 1:
            paths = list(filter(is_preferred, paths)) or paths
    return paths[0] if len(paths) == 1 else None


def levels(reply: Any, path: Path) -> list[dict[str, Any]]:
    """The other fields of each object on the way to a list, outermost first."""
    found, reply = [], as_object(reply)
    for key in path:
        if not isinstance(reply, dict):
            break
        found.append({name: value for name, value in reply.items() if name != key})
        reply = reply.get(key)
    return found


def has_identity(fields: dict[str, Any]) -> bool:
    return not _IDENTITY.isdisjoint(map(snake_case, fields))


def reports_failure(reply: dict[str, Any]) -> bool:
    """As Slack does, with a 200. Such a reply lacks its list, but the list is not empty."""
    return _is_refusal(reply) or bool(reply.get("error") or reply.get("errors"))


def _is_refusal(reply: Any) -> bool:
    return isinstance(reply, dict) and (reply.get("ok") is False or reply.get("success") is False)


def is_envelope(reply: Any, path: Path, *, is_paged: bool) -> bool:
    """Whether a reply only wraps its list, so that nothing is lost by giving the list alone.

    `is_paged` says that something else, such as a `page` parameter, shows that it is a page.
    """
    if not path:
        return True
    *outer, holder = levels(reply, path) or [{}]
    if has_identity(holder) or not all(describes_reply(name) for level in outer for name in level):
        return False
    if all(map(describes_reply, holder)):
        return is_paged or any(is_paging_name(name) for each in (*outer, holder) for name in each)
    if is_paged and snake_case(path[-1]) in _USUAL_LISTS:
        return True
    if path[-1] == "children" and {"after", "before"} <= holder.keys():  # Reddit's listing.
        return True
    for name, value in list(holder.items()):
        if isinstance(value, dict) and describes_reply(name):  # Such as `response_metadata`.
            holder |= value
        elif isinstance(value, dict) and has_identity(value):
            return False  # The reply is about that thing, and the list is a part of it.
    return any(
        _CONTINUATION.fullmatch(snake_case(name))
        or (snake_case(name) in _POSITION and type(value) is int)
        for name, value in holder.items()
    )


def records_path(reply: Any) -> Path | None:
    """Where a reply keeps its records. None if it is one record, which may have lists, or text."""
    path = main_list(reply)
    if path is None or is_envelope(reply, path, is_paged=True):
        return path
    for level in levels(reply, path):
        amounts = [name for name, value in level.items() if type(value) in (int, float)]
        if has_identity(level) or not all(map(describes_reply, amounts)):
            return None
    return path if all(isinstance(item, dict) for item in records_at(reply, path)) else None


class Expectation(NamedTuple):
    """What a document says of an operation's replies, before the first one comes."""

    is_paged: bool
    """Something, such as a `page` parameter, shows that they come in pages."""
    is_list: bool
    """The result is a list, whatever object is around each page."""
    layout: tuple[str, bool] | None = None
    """The field that holds each page, and whether the result is that list alone."""


def expected(
    returns: str, types: Records, *, is_paged: bool, is_list: bool
) -> tuple[Expectation, str]:
    """For an operation whose pages are joined: what to expect, and the type of its result."""
    example = _example_of(returns, types)
    path = main_list(example)
    if path and is_envelope(example, path, is_paged=is_paged):
        layout = (path[0], True) if len(path) == 1 else None
        return Expectation(is_paged, is_list, layout), str(_type_at(returns, types, path))
    # In a record, only a sole list is surely the one that goes on. Else the first reply decides.
    lists = [each[0] for each in lists_in(example) if len(each) == 1]
    lists = [n for n in lists if len(lists) == 1 or (n,) == path or not describes_reply(n)]
    if path and len(path) == 1 and _has_records(records_at(example, path)):
        # Records win over plain texts. A reply cannot show that when it has no records.
        lists = [name for name in lists if example[name] != [""]]
    layout = (lists[0], False) if len(lists) == 1 else None
    joined = str(_type_at(returns, types, path)) if path and is_list else returns
    return Expectation(is_paged, is_list, layout), joined


def _type_at(returns: str, types: Records, path: Path) -> Type:
    kind = parse_type(returns).present
    for key in path:
        kind = parse_type(types.get(kind.name, {}).get(key, "Any")).present
    return kind


def _example_of(text: str, types: Records, depth: int = 4) -> Any:
    """A value of a declared type, so that the rules for replies can judge the type too."""
    kind = parse_type(text).present
    if kind.name == "list":
        item = kind.params[0].present.name if kind.params else "Any"
        return [{} if item in types or item == "dict" else "" if item == "str" else None]
    if kind.name in types and depth:
        fields = types[kind.name].items()
        return {name: _example_of(inner, types, depth - 1) for name, inner in fields}
    return {"int": 0, "float": 0.0, "bool": True, "str": ""}.get(kind.name)


def _has_records(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict)
