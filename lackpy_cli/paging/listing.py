"""Find the items on each page, and join the pages into one result."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lackpy_cli.paging.endpoint import Endpoint, Wanted
from lackpy_cli.paging.page import Page, Reply, is_marker_name
from lackpy_cli.paging.records import (
    Expectation,
    Path,
    as_object,
    describes_reply,
    is_envelope,
    lists_in,
    main_list,
    records_at,
    records_path,
    reports_failure,
)
from lackpy_cli.paging.steps import Paginate, search


class Listing:
    """The shape of one call's pages: where the items are, and how they join into a result."""

    def __init__(
        self, endpoint: Endpoint, settings: Paginate, first: Reply, wanted: Wanted
    ) -> None:
        self._endpoint = endpoint
        self._settings = settings
        self._first = first
        # Whoever gives one tool a page parameter or a cursor says that its reply is a list.
        unaided = Expectation(is_paged=True, is_list=settings.style not in ("link", "auto"))
        expected = endpoint.expectation or unaided
        self._unwrap = expected.is_list or endpoint.spec.returns.startswith("list")
        self._is_paged = expected.is_paged or self._unwrap or bool(first.link)
        self._wants_records = wanted.records or wanted.max_items is not None
        self.path: Path | None = None
        if expected.layout:
            self.path, self._unwrap = (expected.layout[0],), expected.layout[1] or self._unwrap
        else:
            self._find_path(first.value)

    def _find_path(self, value: Any) -> None:
        if (path := main_list(value)) is not None:
            self.path = path
            beside = self._settings.next and search(self._settings.next, value) is not None
            self._unwrap |= bool(beside) or is_envelope(value, path, is_paged=self._is_paged)

    def page(self, reply: Reply) -> Page | None:
        """None if the reply is no page of this list."""
        value = reply.value
        if value is None or (reply is not self._first and not value):
            # No content, or Go's way of writing an empty list.
            return Page(reply, None, []) if self._is_paged else None
        if self.path is None:
            self._find_path(value)  # The pages so far had no list.
        items = self._items_in(value)
        if isinstance(items, list):
            if self._settings.items:  # The counts that matter are those around the named list.
                named = (path for path in lists_in(value) if records_at(value, path) is items)
                self.path = next(named, self.path)
            path = self.path if isinstance(as_object(value), dict) else ()
            return Page(reply, path, items)
        if items is None and isinstance(value, dict) and self._omits_its_list(reply):
            return Page(reply, self.path, [])
        return None

    def _items_in(self, value: Any) -> Any:
        """What the server put on a page, before `select` filters it."""
        if self._settings.items:
            named = search(self._settings.items, value)
            # Settings for a whole source may name a wrapper that some of its lists lack.
            return value if named is None and isinstance(value, list) else named
        if not isinstance(as_object(value), dict):
            return value
        items = None if self.path is None else records_at(value, self.path)
        if items or not self._endpoint.select:
            return items
        # A filter that empties one page must not look like the end of the list.
        before_filter, has_filter, _ = self._endpoint.select.partition("[?")
        selected = self._endpoint.selected(value)
        if has_filter:
            with suppress(ValueError):  # The filter is inside a function or a mapping.
                selected = search(before_filter, value)
        return selected if isinstance(selected, list) else items

    def _omits_its_list(self, reply: Reply) -> bool:
        """Many APIs leave an empty list out, and send the rest of the object as always."""
        value, first = reply.value, self._first.value
        if reports_failure(value):
            return False
        if reply is not self._first and isinstance(first, dict) and value.keys() <= first.keys():
            return True
        if any(records_at(value, path) for path in lists_in(value)):
            return False  # With a list somewhere else, `items` is more likely wrong.
        is_bare = all(map(describes_reply, value))
        if self._settings.next and search(self._settings.next, value):
            return True
        if is_bare and Page(reply, None).marker:
            return True
        if reply is not self._first:
            return False
        return self.path is not None or (self._is_paged and bool(self._settings.items))

    def alone(self) -> Any:
        page = self.page(self._first)
        return self.joined([page]) if page else self._endpoint.selected(self._first.value)

    def part_of(self, page: Page) -> list[Any]:
        """What a page adds to a result that is a list."""
        if not self._endpoint.select or page.reply.value is None:
            return page.items
        part = self._endpoint.selected(page.reply.value)
        if isinstance(part, list):
            return part
        return page.items if self._joins_in_place() else [] if part is None else [part]

    def joined(self, pages: Sequence[Page], max_items: int | None = None) -> Any:
        if not self._joins_in_place():
            return [item for page in pages for item in self.part_of(page)][:max_items]
        assert self.path is not None
        items = [item for page in pages for item in page.items][:max_items]
        if not self.path:
            return self._endpoint.selected(items)
        record = self._first.value
        holder, last = (records_at(p.reply.value, self.path[:-1]) for p in (pages[0], pages[-1]))
        if items and isinstance(holder, dict):
            holder[self.path[-1]] = items
            for name in filter(is_marker_name, holder):
                holder[name] = records_at(last, (name,))
        return self._endpoint.selected(record)

    def _joins_in_place(self) -> bool:
        """Whether the result is the first reply, with the further items added to its list."""
        if self.path is None or self._settings.items:
            return False
        if self._endpoint.select:
            if isinstance(self._endpoint.selected(self._first.value), list):
                return False
            return self._settings.is_auto or not self._unwrap
        if self._wants_records:
            is_page = self._first.link or Page(self._first, self.path).sign_of_next
            return not (self._unwrap or is_page or records_path(self._first.value) is not None)
        return not self._unwrap
