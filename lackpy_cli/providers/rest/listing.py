"""Find the items on each page, and join the pages into one result."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lackpy_cli import http
from lackpy_cli.providers.rest.envelopes import Expectation, Layout, find_layout
from lackpy_cli.providers.rest.exchange import Exchange
from lackpy_cli.providers.rest.paginators import Page
from lackpy_cli.providers.rest.settings import search


class Listing:
    """The shape of one call's pages, as its first reply shows it."""

    def __init__(self, exchange: Exchange, reply: http.Reply, first: Any) -> None:
        self._exchange = exchange
        self._settings = settings = exchange.config["paginate"]
        self._select: str | None = exchange.config.get("select")
        self._first = first
        # Whoever gives one tool a page parameter or a cursor says that its reply is a list.
        unaided = Expectation(is_paged=True, is_list=settings["style"] != "link")
        expected = Expectation(*exchange.config.get("expectation", unaided))
        self.must_be_list = expected.is_list or exchange.spec.returns.startswith("list")
        self._is_paged = expected.is_paged or self.must_be_list or bool(reply.link("next"))
        self._layout = Layout(*expected.layout) if expected.layout else None
        if isinstance(first, dict) and self._layout is None:
            lists = [name for name, item in first.items() if isinstance(item, list)]
            self._layout = find_layout(first, lists, settings, self._is_paged)

    def items_of(self, value: Any) -> list[Any] | None:
        """What the server put on a page, before `select` filters it. None if it is no page."""
        if value is None:  # No content, or Go's way of writing an empty list.
            return [] if self._is_paged else None
        items = self._found_in(value)
        if isinstance(items, list):
            return items
        if items is None and isinstance(value, dict) and self._omits_its_list(value):
            return []
        return None

    def joined(self, pages: Sequence[Page]) -> Any:
        if field := self._field_of_record():
            record = self._first
            for page in pages[1:]:
                if page.items:
                    record[field] = (record.get(field) or []) + page.items
            return self._exchange.selected(record)
        results: list[Any] = []
        for page in pages:
            part = page.items
            if self._select and page.value is not None:
                part = self._exchange.selected(page.value)
            if isinstance(part, list):
                results += part
            elif part is not None:
                results.append(part)
        return results

    def _found_in(self, value: Any) -> Any:
        if "items" in self._settings:
            named = search(self._settings["items"], value)
            # Settings for a whole source may name a wrapper that some of its lists lack.
            return value if named is None and isinstance(value, list) else named
        if not isinstance(value, dict):
            return value
        items = value.get(self._layout.field) if self._layout else None
        if items or not self._select:
            return items
        selected = self._unfiltered_selection(self._select, value)
        return selected if isinstance(selected, list) else items

    def _unfiltered_selection(self, select: str, value: Any) -> Any:
        """A filter that empties one page must not look like the end of the list."""
        before_filter, has_filter, _ = select.partition("[?")
        if has_filter:
            with suppress(ValueError):  # The filter is inside a function or a mapping.
                return search(before_filter, value)
        return search(select, value)

    def _omits_its_list(self, value: dict[str, Any]) -> bool:
        """Many APIs leave an empty list out, and send the rest of the object as always."""
        if value is not self._first:
            return isinstance(self._first, dict) and value.keys() <= self._first.keys()
        if "items" not in self._settings:
            return self._layout is not None
        # With a list somewhere else, `items` is more likely wrong than the list empty.
        return self._is_paged and not holds_a_list(value)

    def _field_of_record(self) -> str | None:
        """For an object that is more than a wrapper, the field in which the pages are joined."""
        if not self._layout or self._layout.unwrap or self.must_be_list:
            return None
        if "items" in self._settings or not isinstance(self._first, dict):
            return None
        if self._select and isinstance(self._exchange.selected(self._first), list):
            return None
        return self._layout.field


def holds_a_list(value: Any) -> bool:
    """Whether an object has a list with something in it, at any depth."""
    if isinstance(value, dict):
        return any(map(holds_a_list, value.values()))
    return isinstance(value, list) and bool(value)
