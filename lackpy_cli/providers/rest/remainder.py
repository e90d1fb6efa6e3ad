"""What a reply says about the rest of its list."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lackpy_cli import http
from lackpy_cli.providers.rest.envelopes import find_layout, snake_case

TOTAL_HEADERS = ("x-total-count", "x-total", "x-wp-total")
PAGE_COUNT_HEADERS = ("x-total-pages", "x-wp-totalpages")
MAX_ENVELOPE_FIELDS = 50
MAX_CONNECTION_DEPTH = 6
_SECTIONS = ("meta", "metadata", "response_metadata", "paging", "pagination", "page_info", "links")
_HAS_MORE = ("has_more", "has_next", "has_next_page")
_IS_CUT = ("more", "truncated", "is_truncated", "incomplete_results")
_IS_LAST = ("is_last", "is_last_page")
_TOTAL = re.compile(r"(odata_)?count|total(_(count|results|items|records|entries|elements|size))?")
_PAGE_COUNT = ("total_pages", "page_count", "last_page")
_POSITION = ("page", "total_elements", "page_size", "per_page", "offset", "start_at", "skip")
_NEXT = re.compile(
    r"(odata_)?next(_(page|cursor|continuation|token|link|url|uri|offset|marker|records))+"
    r"|continue|continuation_token|last_evaluated_key"
)
_RANGE = re.compile(r"(?!bytes)(?:\w+[ =])?[0-9]+-[0-9]+/([0-9]{1,18})")


class Remainder:
    def __init__(self, reply: http.Reply, value: Any) -> None:
        self._reply = reply
        self._value = value
        self._fields: dict[str, Any] = {}
        self._is_envelope = False
        self.items: list[Any] | None = value if isinstance(value, list) else None
        """The reply's one list, if it has one."""
        if isinstance(value, dict) and len(value) <= MAX_ENVELOPE_FIELDS:
            self._fields = dict(_fields_of(value))
            self._find_items(value)

    def _find_items(self, value: dict[str, Any]) -> None:
        # HAL keeps the list under `_embedded`. JSON:API has related records beside it.
        if isinstance(value.get("_embedded"), dict):
            value = value | value["_embedded"]
        fields = [name for name in value if name not in ("_embedded", "included", "jsonapi")]
        lists = [name for name in fields if isinstance(value[name], list)]
        links = value.get("links") or value.get("_links")
        has_links = isinstance(links, dict) and "next" in links
        if layout := find_layout(fields, lists, {}, is_paged=has_links):
            self.items = value[layout.field]
            has_position = any(type(self._fields.get(name)) is int for name in _POSITION)
            self._is_envelope = layout.unwrap or has_position

    @property
    def is_last(self) -> bool:
        """Whether it says outright that no page follows."""
        has_no_more = any(self._fields.get(name) is False for name in _HAS_MORE)
        return has_no_more or any(self._fields.get(name) is True for name in _IS_LAST)

    @property
    def total(self) -> int | None:
        """How many items the whole list has. In a record, `total` may be a price."""
        if (total := self._number_in(TOTAL_HEADERS)) is not None:
            return total
        if found := _RANGE.fullmatch(self._reply.headers.get("content-range", "")):
            return int(found[1])
        if not self._is_envelope:
            return None
        totals = [
            n for name, n in self._fields.items() if _TOTAL.fullmatch(name) and type(n) is int
        ]
        return max(totals, default=None)

    @property
    def page_count(self) -> int | None:
        for name in _PAGE_COUNT:
            if self._is_envelope and type(count := self._fields.get(name)) is int:
                return count
        return self._number_in(PAGE_COUNT_HEADERS)

    def _number_in(self, headers: Iterable[str]) -> int | None:
        for name in headers:
            if re.fullmatch(r"[0-9]{1,18}", text := self._reply.headers.get(name, "")):
                return int(text)
        return None

    def sign_of_more(self) -> str:
        """What shows that another page follows; empty if nothing does."""
        if self._reply.link("next"):
            return "it has a link to a next page"
        if not is_end_mark(self._reply.headers.get("x-next-page")):
            return "its X-Next-Page header names a next page"
        if self.is_last:
            return ""
        for name, value in self._fields.items():
            if name in _HAS_MORE and value is True:
                return f"its `{name}` is true"
            if self.items is None:
                continue
            if name in _IS_CUT and value is True:
                return f"its `{name}` is true"
            if name in _IS_LAST and value is False:
                return f"its `{name}` is false"
            if self._names_next(name, value):
                return f"its `{name}` names a next page"
        if _has_unfinished_connection(self._value, MAX_CONNECTION_DEPTH):
            return "its `pageInfo.hasNextPage` is true"
        return ""

    def _names_next(self, name: str, value: Any) -> bool:
        if is_end_mark(value):
            return False
        if name == "offset":  # A number says where this page is; a token, where the next is.
            return self._is_envelope and isinstance(value, str) and not value.isdecimal()
        return bool(_NEXT.fullmatch(name)) or (name == "next" and self._is_envelope)


def _has_unfinished_connection(value: Any, depth: int) -> bool:
    """GraphQL puts a list's `pageInfo` as deep as the query asked for the list."""
    if not isinstance(value, dict) or len(value) > MAX_ENVELOPE_FIELDS or depth == 0:
        return False
    match value:
        case {"pageInfo": {"hasNextPage": True}}:
            return True
    return any(_has_unfinished_connection(inner, depth - 1) for inner in value.values())


def is_end_mark(cursor: Any) -> bool:
    """The values that APIs give in place of a next cursor on their last page."""
    return cursor in (None, False, "", "0", -1, "-1", [], {})


def _fields_of(value: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, item in value.items():
        name = snake_case(key)
        if name in _SECTIONS and isinstance(item, dict):
            yield from _fields_of(item)
        else:
            yield name, item
