"""Tell an object that only wraps a page of a list from a record that has a list in it.

No standard says so, and so this goes by the names that APIs commonly use. The choice decides only
the shape of a result (the list alone, or the object around it), never which items are in it.
"""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

_PAGING_WORDS = {
    "count", "total", "size", "page", "pages", "paging", "pagination", "offset", "limit", "start",
    "skip", "max", "cursor", "marker", "continuation", "next", "prev", "previous", "more",
    "truncated", "incomplete",
}  # fmt: skip
_COMPANION_WORDS = {
    "has", "is", "per", "num", "number", "current", "first", "last", "at", "index", "token", "url",
    "link", "id", "info", "key", "odata", "end", "after", "before", "result", "results", "item",
    "items", "records", "entries", "elements", "rows",
}  # fmt: skip
"""These go with a paging word, as in `has_more` and `nextPageToken`."""
_REPLY_NAMES = {
    "ok", "success", "code", "status", "message", "msg", "error", "errors", "warning", "warnings",
    "meta", "metadata", "links", "link", "self", "href", "url", "object", "kind", "etag", "took",
    "api_version", "request_id", "first", "last", "is_last", "response_metadata", "odata_context",
}  # fmt: skip
"""Fields that describe the reply, and not a thing."""


class Layout(NamedTuple):
    """Where an object has its page."""

    field: str
    unwrap: bool
    """Whether the result is the list alone."""


class Expectation(NamedTuple):
    """What is known of a tool's replies before the first one comes."""

    is_paged: bool
    """Something, such as a `page` parameter, shows that they come in pages."""
    is_list: bool
    """The result is a list, whatever object is around each page."""
    layout: Layout | None = None


def snake_case(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", name)).lower()


def is_paging_name(name: str) -> bool:
    """`total_count` and `nextPageToken` are; `stars_count` is not."""
    words = set(snake_case(name).split("_"))
    return bool(words & _PAGING_WORDS) and words - _PAGING_WORDS <= _COMPANION_WORDS


def find_layout(
    fields: Collection[str], lists: Collection[str], paginate: Mapping[str, str], is_paged: bool
) -> Layout | None:
    """`lists` are those of an object's `fields` that hold lists. None unless one stands out."""
    if len(lists) > 1:
        lists = [name for name in lists if snake_case(name) not in _REPLY_NAMES]
    if len(lists) != 1:
        return None
    (field,) = lists
    others = [name for name in fields if name != field]
    if leading_field(paginate.get("next", "")) in others:
        return Layout(field, unwrap=True)
    is_wrapper = all(is_paging_name(name) or snake_case(name) in _REPLY_NAMES for name in others)
    return Layout(field, unwrap=is_wrapper and (is_paged or any(map(is_paging_name, others))))


def leading_field(expression: str) -> str:
    """The field at which a JMESPath expression starts."""
    found = re.match(r'"([^"]*)"|\w*', expression.strip())
    return found[1] or found[0] if found else ""
