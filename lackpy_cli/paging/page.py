"""What one reply says about the rest of its list, in its body and its headers."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from lackpy_cli.paging.records import (
    MAX_DEPTH,
    MAX_FIELDS,
    Path,
    describes_reply,
    has_identity,
    is_envelope,
    levels,
    lists_in,
    records_at,
    snake_case,
)

# All names are matched in snake case, and a header's without its `X-`.
_HAS_MORE = re.compile(r"has_(more|next)(_(pages?|results|items|records|data))?")
_IS_CUT = re.compile(
    r"more(_(results|items|records|pages|available|data|items_in_collection))?|limit_reached"
    r"|(is_|was_|results?_)?(truncated|incomplete|partial)(_(results?|search))?"
    r"|exceeded_transfer_limit"
)
_IS_LAST = re.compile(r"is_last(_page)?|last_page|end_of_stream")
_NEXT = re.compile(
    r"(odata_|pagination_)?next"
    r"(_(page|cursor|continuation|token|link|url|uri|href|offset|marker|records|start|key|at))+"
    r"|continue|(ms_)?continuation(_token)?|last_evaluated_key|pagination_token"
)
_MAYBE_NEXT = ("next", "end_cursor", "after", "cursor", "offset")
"""These have other meanings too, so they count only in an envelope."""
_TOTAL = re.compile(
    r"(wp_|pagination_|estimated_)?total_(count|results|items|records|entries|elements|rows|hits"
    r"|objects|matches|result_count|record_count)|odata_count|num_found|nb_hits|wp_total"
)
_MAYBE_TOTAL = ("total", "count", "total_size")
_PAGE_COUNT = re.compile(
    r"(wp_|pagination_)?(total_?pages|page_count|pages_count|last_page|num_pages|nb_pages|pages)"
)
_PRICES = {"currency", "subtotal", "tax", "price", "amount", "discount"}
_RANGE = re.compile(r"(?!bytes)(?:\w+[ =])?[0-9]+-[0-9]+/([0-9]{1,18})")


class Reply(NamedTuple):
    """What a tool answered."""

    value: Any
    headers: Mapping[str, str] = {}
    link: str | None = None
    """The address that a `Link` header gives for the next page."""
    warning: str = ""
    """The tool's own word that its list is not whole."""


class Marker(NamedTuple):
    """What a reply gives to get the next page with: a cursor, a number or an address."""

    name: str
    value: Any

    @property
    def is_address(self) -> bool:
        if not isinstance(self.value, str):
            return False
        # A cursor in Base64 may start with a slash too.
        says_so = self.name.endswith(("link", "url", "uri", "href"))
        is_relative = re.match(r"\?|/.*\?\w|/[\w/-]+$", self.value) is not None
        is_token = self.name.endswith(("token", "cursor", "marker", "continue"))
        return says_so or bool(re.match("https?://", self.value)) or (is_relative and not is_token)


class Page:
    def __init__(self, reply: Reply, path: Path | None, items: list[Any] | None = None) -> None:
        """`path` is where its list is. `items` is that list, if it was found in another way."""
        self.reply = reply
        self.path = path
        found = None if path is None else records_at(reply.value, path)
        self.items: list[Any] = items or (found if isinstance(found, list) else [])
        self._has_list = path is not None or items is not None
        around = levels(reply.value, ("",) if path is None else path)
        self._holder = around[-1] if around else {}
        self._is_envelope = False
        if path:
            holder = records_at(reply.value, path[:-1])
            self._is_envelope = is_envelope(holder, path[-1:], is_paged=True)
        self.headers = {_header_name(name): text for name, text in reply.headers.items()}
        self.fields: dict[str, Any] = {}
        """The values around the list, by their names in snake case. The nearest wins."""
        for level in around:
            if level is self._holder or not has_identity(level):
                self.fields |= _flattened(level)

    @cached_property
    def is_last(self) -> bool:
        """Whether it says outright that no page follows."""
        return any(
            (value is False and _HAS_MORE.fullmatch(name))
            or (value is True and _IS_LAST.fullmatch(name))
            for name, value in self.fields.items()
        )

    @cached_property
    def marker(self) -> Marker | None:
        """An address is preferred, since it needs no guess at a parameter."""
        if self.reply.link:
            return Marker("link", self.reply.link)
        given = [each for each in self._markers() if not is_end_mark(each.value)]
        return max(given, key=lambda each: each.is_address, default=None)

    @property
    def marks_its_end(self) -> bool:
        """Whether it has a place for a marker, or says that it is last, and names no next page."""
        has_place = any(self._markers()) or "prev" in self.headers.get("link", "")
        return self.is_last or (has_place and self.marker is None)

    def _markers(self) -> Iterator[Marker]:
        for name, text in self.headers.items():
            if _NEXT.fullmatch(name):
                yield Marker(name, text)
        # A record's `next_page` is no page of a list, but Google leaves an empty list out.
        if self._has_list or all(map(describes_reply, self._holder)):
            for name, value in self.fields.items():
                if _NEXT.fullmatch(name) and value is not True:
                    yield _marker(name, value)
        for name in _MAYBE_NEXT if self._is_envelope else ():
            value = self.fields.get(name)
            # A number in `offset` says where this page is; a token, where the next is.
            if name in self.fields and value is not True and (name != "offset" or _is_token(value)):
                yield _marker(name, value)
                return

    @cached_property
    def total(self) -> int | None:
        """How many items the whole list has."""
        for name, text in self.headers.items():
            if (name == "total" or _TOTAL.fullmatch(name)) and _number(text) is not None:
                return _number(text)
        if found := _RANGE.fullmatch(self.headers.get("content_range", "")):
            return int(found[1])
        numbers = {name: _number(value) for name, value in self.fields.items()}
        totals = [n for name, n in numbers.items() if n is not None and self._is_total(name, n)]
        return max(totals, default=None)

    def _is_total(self, name: str, number: int) -> bool:
        if not self._has_list or not (name in _MAYBE_TOTAL or _TOTAL.fullmatch(name)):
            return False
        if name == "count" and number <= len(self.items):
            return False  # It may count this page alone.
        if name in _MAYBE_TOTAL:
            # In an order, `total` is a price.
            names = set(map(snake_case, self._holder))
            is_record = has_identity(self._holder) or any(each.endswith("_id") for each in names)
            if (is_record and not self._is_envelope) or names & _PRICES:
                return False
        return number <= len(self.items) or not _is_sum_over(self.items, number)

    @cached_property
    def page_count(self) -> int | None:
        for name, value in (self.headers | (self.fields if self._is_envelope else {})).items():
            if _PAGE_COUNT.fullmatch(name) and _number(value) is not None:
                return _number(value)
        return None

    def number_in(self, name: str) -> int | None:
        """A position that the reply repeats, such as its `page` or `start_at`."""
        return _number(self.fields.get(name, self.headers.get(name)))

    @cached_property
    def sign_of_more(self) -> str:
        """What says that another page follows; empty if nothing does."""
        if self.reply.link:
            return "it has a link to a next page"
        if self.is_last:
            return ""
        for name, value in self.fields.items():
            is_cut = self._has_list and _IS_CUT.fullmatch(name)
            if value is True and (is_cut or _HAS_MORE.fullmatch(name)):
                return f"its `{name}` is true"
            is_last = _IS_LAST.fullmatch(name) or (name == "last" and self._is_envelope)
            if value is False and self._has_list and is_last:
                return f"its `{name}` is false"
        for name, text in self.headers.items():
            if text.lower() == "true" and (_HAS_MORE.fullmatch(name) or _IS_CUT.fullmatch(name)):
                return f"its header `{name}` is true"
        if self.marker:
            return f"its `{self.marker.name}` names a next page"
        if "truncated" in str(self.fields.get("warnings", "")):  # As Prometheus says it.
            return "its `warnings` say that it is truncated"
        return self.reply.warning


def sign_in_other_lists(value: Any, path: Path | None) -> str:
    """What says that a list beside the one at `path`, or inside one of its records, goes on."""
    for other in lists_in(value):
        if other and (path is None or other[:-1] != path[:-1]):
            page = Page(Reply(records_at(value, other[:-1])), other[-1:])
            if page.sign_of_more:
                return f"at `{'.'.join(other)}`, {page.sign_of_more}"
    is_graphql = isinstance(value, dict) and isinstance(value.get("data"), dict)
    if is_graphql and path and _has_open_connection(records_at(value, path), MAX_DEPTH):
        return "inside its records, a `pageInfo.hasNextPage` is true"
    return ""


def _has_open_connection(value: Any, depth: int) -> bool:
    match value:
        case {"pageInfo": {"hasNextPage": True}}:
            return True
        case dict() | list() if depth:
            inner = value.values() if isinstance(value, dict) else value
            return any(_has_open_connection(each, depth - 1) for each in inner)
    return False


def is_end_mark(cursor: Any) -> bool:
    """The values that APIs give in place of a next cursor on their last page."""
    return cursor in (None, False, "", "0", -1, "-1", [], {})


def is_marker_name(name: str) -> bool:
    """Whether a field speaks of the next page, and so is true of one page alone."""
    name = snake_case(name)
    return name == "page_info" or any(p.fullmatch(name) for p in (_NEXT, _HAS_MORE, _IS_LAST))


def is_paging_header(name: str) -> bool:
    name = _header_name(name)
    patterns = (_NEXT, _TOTAL, _PAGE_COUNT, _HAS_MORE, _IS_CUT)
    is_plain = name in ("link", "total", "page", "content_range")
    return is_plain or any(pattern.fullmatch(name) for pattern in patterns)


def _header_name(name: str) -> str:
    # HTTP libraries put a header's name in lower case, which hides the words of `NextPageToken`.
    words = re.sub(r"(?<=[a-z])(page|token|cursor|link|count|more)", r"_\1", name.lower())
    return snake_case(words).removeprefix("x_")


def _flattened(level: dict[str, Any], depth: int = 3) -> dict[str, Any]:
    """An object's fields, with those of its sections, such as `meta` and `links.pages`."""
    fields: dict[str, Any] = {}
    for key, value in level.items() if len(level) <= MAX_FIELDS else ():
        name = snake_case(key)
        if name in ("link", "links") and isinstance(value, list):
            links = [each for each in value if isinstance(each, dict)]
            value = {str(each.get("rel") or each.get("relation")): each for each in links}
        is_section = describes_reply(name) and name not in ("shards", "facets", "aggregations")
        is_value = name in ("next", "total", "prev", "previous") or _NEXT.fullmatch(name)
        if isinstance(value, dict) and is_section and not is_value and depth:
            fields = _flattened(value, depth - 1) | fields
        else:
            fields[name] = value
    return fields


def _marker(name: str, value: Any) -> Marker:
    """HAL and others wrap it, as in `{"href": …}`. DynamoDB's key is an object in itself."""
    if isinstance(value, dict) and name != "last_evaluated_key":
        for key in ("href", "url", "link", "uri", "after", "cursor", "token", "offset", "page"):
            if value.get(key):
                return Marker(f"next_{key}", value[key])
    return Marker(name, value)


def _is_token(value: Any) -> bool:
    return isinstance(value, str) and not value.isdecimal()


def _number(value: Any) -> int | None:
    match value:
        case {"value": int(count), "relation": "gte"}:  # Elasticsearch has stopped counting.
            return count + 1
        case {"value": int(count)}:
            return count
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):
        return int(value)
    return value if type(value) is int and value >= 0 else None


def _is_sum_over(items: list[Any], total: int) -> bool:
    """Whether `total` adds up a field of the items, as beside counts by group."""
    if not items or not all(isinstance(item, dict) for item in items):
        return False
    for name in items[0]:
        values = [item.get(name) for item in items]
        is_amount = snake_case(name) not in ("id", "number", "index")
        if is_amount and all(type(n) in (int, float) for n in values) and sum(values) == total:
            return True
    return False
