"""Ask for the next page: one class for each `paginate.style`."""

from typing import Any, NamedTuple

from lackpy_cli import http
from lackpy_cli.call.notices import warn
from lackpy_cli.http.redirects import readdressed
from lackpy_cli.providers.rest.bodies import to_request
from lackpy_cli.providers.rest.exchange import Exchange
from lackpy_cli.providers.rest.remainder import Remainder, is_end_mark
from lackpy_cli.providers.rest.settings import search, wire_name

_POSITIONS = ("page", "offset", "skip", "start", "cursor", "after")


class Page(NamedTuple):
    reply: http.Reply
    value: Any
    items: list[Any]
    """What the server put on the page, before `select` filters it."""
    remainder: Remainder


class Paginator:
    probes = False
    """Whether it asks for pages that no reply has promised, and so finds the end by passing it."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._settings = exchange.config["paginate"]
        self._parameter: str = self._settings.get("param", self._settings["style"])
        self._place: str = self._settings.get("in", "query")

    @property
    def starts_at_the_beginning(self) -> bool:
        """If not, the items read cannot be compared with the server's total."""
        parts = self._exchange.parts
        given = [parts.parameter(self._parameter, self._place), *map(parts.parameter, _POSITIONS)]
        return all(value is None for value in given)

    def first(self) -> http.Request:
        return self._exchange.first

    def after(self, page: Page) -> http.Request | None:
        raise NotImplementedError

    def _at(self, position: Any) -> http.Request:
        parts = self._exchange.parts.with_parameter(self._parameter, position, self._place)
        return to_request(parts)


class LinkPaginator(Paginator):
    _pages = 0
    _items = 0

    def after(self, page: Page) -> http.Request | None:
        self._pages += 1
        self._items += len(page.items)
        address = page.reply.link("next")
        if "next" in self._settings:
            address = search(self._settings["next"], page.value)
        if is_end_mark(address):
            return self._unlinked(page)
        url = http.parse_url(str(page.reply.url.join(str(address))))
        if "auth" in self._exchange.config and not self._exchange.is_home(url):
            warn(
                f"{self._exchange.spec.name}: further pages are at {http.origin(url)}, which gets "
                "no credentials, so items may be missing; if it is the same API, use that address"
            )
        return readdressed(self._exchange.first, url)

    def _unlinked(self, page: Page) -> http.Request | None:
        """Some APIs link the pages of most lists, but give only a total for the others."""
        config, spec = self._exchange.config, self._exchange.spec
        takes_page = any(wire_name(config, name) == "page" for name in spec.arg_names)
        is_short = page.items and self._items < (page.remainder.total or 0)
        has_links = "link" in page.reply.headers or "next" in self._settings
        if not (takes_page and is_short and self.starts_at_the_beginning) or has_links:
            return None
        parts = self._exchange.parts.with_parameter("page", self._pages + 1, "query")
        return to_request(parts)


class CursorPaginator(Paginator):
    def after(self, page: Page) -> http.Request | None:
        cursor = search(self._settings["next"], page.value)
        if is_end_mark(cursor) or page.remainder.is_last:
            return None
        return self._at(cursor)


class CountingPaginator(Paginator):
    probes = True
    usual_start = 0

    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange)
        given = str(exchange.parts.parameter(self._parameter, self._place))
        self._position: int = self._settings.get("start", self.usual_start)
        if given.isdecimal():
            self._position = int(given)

    def first(self) -> http.Request:
        return self._at(self._position)

    def after(self, page: Page) -> http.Request | None:
        if not page.items or page.remainder.is_last:
            return None
        self._position += self._step(page)
        return self._at(self._position)

    def _step(self, page: Page) -> int:
        raise NotImplementedError


class PageNumberPaginator(CountingPaginator):
    usual_start = 1

    def _step(self, page: Page) -> int:
        return 1


class OffsetPaginator(CountingPaginator):
    def _step(self, page: Page) -> int:
        return len(page.items)


STYLES: dict[str, type[Paginator]] = {
    "link": LinkPaginator,
    "cursor": CursorPaginator,
    "page": PageNumberPaginator,
    "offset": OffsetPaginator,
}
