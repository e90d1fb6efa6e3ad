"""What one reply says about the rest of its list, in its body and its headers."""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations
from operator import mul, sub
from typing import Any, NamedTuple

from lackpy_cli.paging.parameters import Role, role_of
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
    r"|exceeded_transfer_limit|next_page"
)
_IS_LAST = re.compile(r"is_last(_page)?|last_page|end_of_stream")
_NEXT = re.compile(
    r"(odata_|pagination_)?next"
    r"(_(page|cursor|continuation|token|link|url|uri|href|offset|marker|records|start|key|at))+"
    r"|continue|(ms_)?continuation(_token)?|last_evaluated_key|pagination_token|hydra_next"
)
_PAGE_COUNT = re.compile(
    r"(wp_|pagination_)?(total_?pages|page_count|pages_count|last_page|num_pages|nb_pages|pages)"
)
# These names have other meanings too, so they count only in an envelope.
_MAYBE_LAST = ("last", "done", "complete", "is_complete")
_MAYBE_NEXT = (
    *("next", "next_id", "next_max_id", "next_batch", "next_results", "end_cursor", "after"),
    *("after_cursor", "cursor", "page_token", "marker", "bookmark", "offset"),
)
_MAYBE_TOTAL = ("total", "count", "found", "total_size")

# The name of a total has a counting word, and says no more than that items are counted.
_COUNTS_ALL = {"total", "found", "matched", "nb", "odata"}
_COUNTING = {"total", "found", "matched", "nb", "count", "num", "number"}
_COUNTED = {
    "result", "item", "record", "entrie", "element", "row", "hit", "object", "matche", "of",
    "estimated", "filter", "filtered", "table", "odata", "hydra", "wp", "pagination",
}  # fmt: skip
"""Each without its final `s`."""

_SECTIONS = {"meta", "metadata", "info", "summary", "context", "view"}
_PRICES = {"currency", "subtotal", "tax", "vat", "shipping", "price", "amount", "discount"}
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
    """As the reply spells it."""
    value: Any

    @property
    def is_address(self) -> bool:
        if not isinstance(self.value, str):
            return False
        name = snake_case(self.name)
        if name.endswith(("link", "url", "uri", "href")) or re.match("https?://", self.value):
            return True
        # A cursor in Base64 may start with a slash too.
        is_token = name.endswith(("token", "cursor", "marker", "continue"))
        return not is_token and re.match(r"\?|/.*\?\w|/[\w/-]+$", self.value) is not None


class Page:
    def __init__(self, reply: Reply, path: Path | None, items: list[Any] | None = None) -> None:
        """`path` is where its list is. `items` is that list, if it was found in another way."""
        self.reply = reply
        self.path = path
        found = records_at(reply.value, path) if items is None and path is not None else items
        self.items: list[Any] = found if isinstance(found, list) else []
        around = levels(reply.value, ("",) if path is None else path)
        self._holder = around[-1] if around else {}
        self._has_list = path is not None or items is not None
        self.is_envelope = False
        if path:
            holder = records_at(reply.value, path[:-1])
            self.is_envelope = is_envelope(holder, path[-1:], is_paged=True)
        written: dict[str, Any] = {}
        for level in around:
            if level is self._holder or not has_identity(level):
                written |= _flattened(level)
        self._spellings = {snake_case(name): name for name in written}
        self.fields = {snake_case(name): _as_flag(value) for name, value in written.items()}
        """The values around the list, by their names in snake case. The nearest wins."""
        self.headers = {_header_name(name): text for name, text in reply.headers.items()}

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
        given = [each for each in self._markers if not is_end_mark(each.value)]
        return max(given, key=lambda each: each.is_address, default=None)

    @property
    def marks_its_end(self) -> bool:
        """Whether it has a place for a marker, or says that it is last, and names no next page."""
        has_place = bool(self._markers) or "prev" in self.headers.get("link", "")
        return self.is_last or (has_place and self.marker is None)

    @cached_property
    def _markers(self) -> list[Marker]:
        markers = [Marker(*header) for header in self.headers.items() if _NEXT.fullmatch(header[0])]
        given = [name for name, value in self.fields.items() if value is not True]
        # A record's `next_page` is no page of a list. But Google leaves an empty list out, and
        # some APIs give their records in an object, by id.
        is_bare = all(map(describes_reply, self._holder))
        is_page = self._has_list or is_bare or any(map(_is_map, self._holder.values()))
        names = list(filter(_NEXT.fullmatch, given)) if is_page else []
        # Beside `next_cursor`, a `cursor` is the one that was sent.
        if self.is_envelope and not names:
            # A number in `offset` says where this page is; a token, where the next is.
            is_token = re.search("[A-Za-z]", str(self.fields.get("offset") or ""))
            names = [n for n in _MAYBE_NEXT if n in given and (n != "offset" or is_token)][:1]
        return markers + [_marker(self._spellings[name], self.fields[name]) for name in names]

    @cached_property
    def total(self) -> int | None:
        """How many items the whole list has."""
        if found := _RANGE.fullmatch(self.headers.get("content_range", "")):
            return int(found[1])
        counts = self._counts(self.headers)
        if not counts and self._has_list:
            in_body = self._counts(self.fields).items()
            counts = {name: n for name, n in in_body if not self._is_amount(name, n)}
        # A `count` or a `number_of_elements` may be that of this page, or its size.
        of_all = [n for name, n in counts.items() if _words(name) & _COUNTS_ALL]
        if of_all and self.own_count is not None and self.own_count > len(self.items):
            of_all.append(self.own_count)
        return max(of_all or [n for n in counts.values() if n > len(self.items)], default=None)

    @cached_property
    def own_count(self) -> int | None:
        """A count that has the list's name, as `user_count` has. It may be of this page alone."""
        own = _words(self.path[-1] if self.path else "")
        counts = self._counts(self.fields).items()
        named = [n for name, n in counts if own <= _words(name) and not self._is_amount(name, n)]
        return max(named, default=None)

    def _counts(self, fields: Mapping[str, Any]) -> dict[str, int]:
        list_name = self.path[-1] if self.path else ""
        numbers = {name: _number(value) for name, value in fields.items()}
        return {k: n for k, n in numbers.items() if n is not None and _counts_items(k, list_name)}

    def _is_amount(self, name: str, number: int) -> bool:
        """Whether a total is no number of items, as that of an order is not."""
        if name in _MAYBE_TOTAL:
            names = set(map(snake_case, self._holder))
            is_record = has_identity(self._holder) or any(each.endswith("_id") for each in names)
            if (is_record and not self.is_envelope) or names & _PRICES:
                return True
        return number > len(self.items) and number in _sums(self.items)

    @cached_property
    def page_count(self) -> int | None:
        for name, value in (self.headers | (self.fields if self.is_envelope else {})).items():
            if _PAGE_COUNT.fullmatch(name) and _number(value) is not None:
                return _number(value)
        return None

    @property
    def is_full(self) -> bool:
        """Whether it has as many items as the limit that it states itself."""
        limits = [self.number_in(name) for name in self.fields if role_of(name) is Role.SIZE]
        return self.is_envelope and len(self.items) in limits

    @property
    def has_unknown_text(self) -> bool:
        """Whether a field that lackpy does not know could be a cursor."""
        texts = [name for name, value in self.fields.items() if value and isinstance(value, str)]
        return not all(map(describes_reply, texts))

    def number_in(self, name: str) -> int | None:
        """A number that the reply repeats, such as its `page` or `start_at`."""
        return _number(self.fields.get(name, self.headers.get(name)))

    @cached_property
    def sign_of_next(self) -> str:
        """What says that another page follows; empty if nothing does."""
        if self.reply.link:
            return "it has a link to a next page"
        if self.is_last:
            return ""
        for name, value in self.fields.items():
            is_cut = value is True and self._has_list and _IS_CUT.fullmatch(name)
            if is_cut or (value in (True, "1") and _HAS_MORE.fullmatch(name)):
                return f"its `{self._spellings[name]}` is true"
            is_last = _IS_LAST.fullmatch(name) or (name in _MAYBE_LAST and self.is_envelope)
            if value is False and self._has_list and is_last:
                return f"its `{self._spellings[name]}` is false"
        for name, text in self.headers.items():
            if text.lower() == "true" and (_HAS_MORE.fullmatch(name) or _IS_CUT.fullmatch(name)):
                return f"its header `{name}` is true"
        if self.marker:
            return f"its `{self.marker.name}` names a next page"
        if "truncated" in str(self.fields.get("warnings", "")):  # As Prometheus says it.
            return "its `warnings` say that it is truncated"
        return self.reply.warning

    @property
    def sign_of_more(self) -> str:
        """What says that its list is not whole: a next page, or a larger count."""
        if self.sign_of_next:
            return self.sign_of_next
        if self.total is not None:
            is_short = 0 < len(self.items) < self.total
            return f"it has {len(self.items)} of {self.total} items" if is_short else ""
        if not self.is_last and (self.page_count or 0) > 1:
            return f"the server counts {self.page_count} pages"
        return ""


def sign_in_other_lists(value: Any, path: Path | None) -> str:
    """What says that a list beside the one at `path`, or inside one of its records, goes on."""
    for other in lists_in(value):
        if not other or other == path:
            continue
        holder, key = records_at(value, other[:-1]), other[-1]
        if path is not None and other[:-1] == path[:-1]:
            # Beside the main list, only a field that has this one's name speaks of it.
            holder = {name: each for name, each in holder.items() if _words(key) <= _words(name)}
        page = Page(Reply(holder), (key,))
        if sign := page.sign_of_more if page.is_envelope or page.total else page.sign_of_next:
            return f"at `{'.'.join(other)}`, {sign}"
    is_graphql = path and (path[-1] in ("nodes", "edges") or (len(path) > 1 and path[0] == "data"))
    if path and is_graphql and _has_open_connection(records_at(value, path), MAX_DEPTH):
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
    if name in ("link", "page", "content_range") or _counts_items(name):
        return True
    return any(pattern.fullmatch(name) for pattern in (_NEXT, _PAGE_COUNT, _HAS_MORE, _IS_CUT))


def _header_name(name: str) -> str:
    # HTTP libraries put a header's name in lower case, which hides the words of `NextPageToken`.
    words = re.sub(r"(?<=[a-z])(page|token|cursor|link|count|more)", r"_\1", name.lower())
    return snake_case(words).removeprefix("x_")


def _words(name: str) -> set[str]:
    return {word.removesuffix("s") for word in snake_case(name).split("_")}


def _counts_items(name: str, list_name: str = "") -> bool:
    """`total_results` does, and so does `user_count` beside `users`; `stars_count` does not."""
    words = _words(name)
    is_count = len(words) > 1 and not words.isdisjoint(_COUNTING)
    return name in _MAYBE_TOTAL or (is_count and words <= _COUNTING | _COUNTED | _words(list_name))


def _flattened(level: dict[str, Any], depth: int = 3) -> dict[str, Any]:
    """An object's fields, with those of its sections, such as `meta` and `links.pages`."""
    fields: dict[str, Any] = {}
    for key, value in level.items() if len(level) <= MAX_FIELDS else ():
        name = snake_case(key)
        if name in ("link", "links") and isinstance(value, list):
            links = [each for each in value if isinstance(each, dict)]
            value = {str(each.get("rel") or each.get("relation")): each for each in links}
        is_section = describes_reply(name) or name.rpartition("_")[2] in _SECTIONS
        is_value = name in ("next", "total", "prev", "previous", "shards", "facets", "aggregations")
        if isinstance(value, dict) and depth and is_section and not (is_value or _NEXT.match(name)):
            fields = _flattened(value, depth - 1) | fields
        else:
            fields[key] = value
    return fields


def _as_flag(value: Any) -> Any:
    """APIs that were once XML write a flag as text."""
    return value == "true" if value in ("true", "false") else value


def _is_map(value: Any) -> bool:
    """Whether it holds records by their ids."""
    records = value.values() if isinstance(value, dict) else ()
    return len(records) > 1 and all(isinstance(each, dict) for each in records)


def _marker(name: str, value: Any) -> Marker:
    """HAL and others wrap it, as in `{"href": …}`. DynamoDB's key is an object in itself."""
    if isinstance(value, dict) and snake_case(name) != "last_evaluated_key":
        addresses = ("href", "url", "link", "uri")
        for key in (*addresses, "after", "starting_after", "cursor", "token", "offset", "page"):
            if value.get(key):
                return Marker(f"next_{key}", value[key])
    return Marker(name, value)


def _number(value: Any) -> int | None:
    match value:
        case {"value": int(count), "relation": "gte"}:  # Elasticsearch has stopped counting.
            return count + 1
        case {"value": int(count)}:
            return count
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):
        return int(value)
    return value if type(value) is int and value >= 0 else None


def _sums(items: list[Any]) -> list[float]:
    """What the items add up to: as numbers, in one field, or as price times quantity."""
    columns = {"": items} if len(items) > 2 else {}
    if items and all(isinstance(item, dict) for item in items):
        names = [name for name in items[0] if snake_case(name) not in ("id", "number", "index")]
        columns = {name: [item.get(name) for item in items] for name in names}
    amounts = {n: c for n, c in columns.items() if all(type(each) in (int, float) for each in c)}
    # Ranks and serial numbers add up to a count only by chance.
    amounts = {n: c for n, c in amounts.items() if len(c) < 2 or {*map(sub, c[1:], c)} != {1}}
    products = (
        map(mul, amounts[one], amounts[other])
        for one, other in combinations(amounts, 2)
        if _words(f"{one} {other}") & {"qty", "quantity"}
    )
    return [*map(sum, amounts.values()), *map(sum, products)]
