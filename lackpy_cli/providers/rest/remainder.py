"""What a reply says about the rest of its list."""

import re
from collections.abc import Iterator
from typing import Any

from lackpy_cli.core import http
from lackpy_cli.providers.rest.envelopes import find_layout, snake_case

TOTAL_HEADERS = ("x-total-count", "x-total", "x-wp-total")
MAX_ENVELOPE_FIELDS = 50
_SECTIONS = ("meta", "metadata", "response_metadata", "paging", "pagination", "page_info", "links")
_HAS_MORE = ("has_more", "has_next", "has_next_page")
_IS_CUT = ("more", "truncated", "is_truncated", "incomplete_results")
_IS_LAST = ("is_last", "is_last_page")
_TOTAL = re.compile(r"(odata_)?count|total(_(count|results|items|records|entries|elements|size))?")
_NEXT = re.compile(r"(odata_)?next(_(page|cursor|token|link|url|offset|marker))+")


class Remainder:
    def __init__(self, reply: http.Reply, value: Any) -> None:
        self._reply = reply
        self._fields: dict[str, Any] = {}
        self._is_envelope = False
        self.items: list[Any] | None = value if isinstance(value, list) else None
        """The reply's one list, if it has one."""
        if isinstance(value, dict) and len(value) <= MAX_ENVELOPE_FIELDS:
            self._fields = dict(_fields_of(value))
            lists = [name for name, item in value.items() if isinstance(item, list)]
            if layout := find_layout(value, lists, {}, is_paged=False):
                self.items, self._is_envelope = value[layout.field], layout.unwrap

    @property
    def is_last(self) -> bool:
        """Whether it says outright that no page follows."""
        has_no_more = any(self._fields.get(name) is False for name in _HAS_MORE)
        return has_no_more or any(self._fields.get(name) is True for name in _IS_LAST)

    @property
    def total(self) -> int | None:
        """How many items the whole list has. In a record, `total` may be a price."""
        for name in TOTAL_HEADERS:
            if re.fullmatch(r"[0-9]{1,18}", text := self._reply.headers.get(name, "")):
                return int(text)
        if not self._is_envelope:
            return None
        totals = [
            n for name, n in self._fields.items() if _TOTAL.fullmatch(name) and type(n) is int
        ]
        return max(totals, default=None)

    def sign_of_more(self) -> str:
        """What shows that another page follows; empty if nothing does."""
        if self._reply.link("next"):
            return "it has a link to a next page"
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
            names_next = _NEXT.fullmatch(name) or (name == "next" and self._is_envelope)
            if names_next and not is_end_mark(value):
                return f"its `{name}` names a next page"
        return ""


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
