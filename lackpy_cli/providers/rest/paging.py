"""Read every page of a list, or say that some may be missing."""

from typing import Any

from lackpy_cli import http
from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.rest.exchange import Exchange
from lackpy_cli.providers.rest.listing import Listing, holds_a_list
from lackpy_cli.providers.rest.paginators import STYLES, Page
from lackpy_cli.providers.rest.remainder import Remainder, is_end_mark
from lackpy_cli.providers.rest.settings import search
from lackpy_cli.system.cache import digest
from lackpy_cli.text.values import EncodedJson

MAX_PAGES = 100
NO_SUCH_PAGE = (404, 416)
REFUSED_PAGE = (400, 409, 410, 422)
"""APIs answer so past the last page, but also past the last that they are willing to give."""


def read_one(exchange: Exchange) -> Any:
    """The result of a tool that has no `paginate`."""
    reply = exchange.send(exchange.first)
    hint = "`paginate` in provider_config reads them all"
    if shape := exchange.outline_if_only_written(reply):
        _warn_if_partial(exchange, reply, shape, hint)
        # In JSON a line break can only be white space.
        return EncodedJson(reply.body.replace(b"\n", b"").replace(b"\r", b""))
    value = exchange.value_of(reply)
    _warn_if_partial(exchange, reply, value, hint)
    return exchange.selected(value)


def _warn_if_partial(exchange: Exchange, reply: http.Reply, value: Any, hint: str) -> None:
    remainder = Remainder(reply, value)
    sign = remainder.sign_of_more()
    if not sign and remainder.items and len(remainder.items) < (remainder.total or 0):
        sign = f"it has {len(remainder.items)} of {remainder.total} items"
    if not sign and remainder.total is None and (remainder.page_count or 0) > 1:
        sign = f"the server counts {remainder.page_count} pages"
    if sign:
        name = exchange.spec.name
        warn(f"{name}: the reply is only one page, and there may be more: {sign}; {hint}")


class _End(Exception):
    """No further page can be read. `looks_whole` if that is how lists normally end."""

    def __init__(self, reason: str, *, looks_whole: bool = False) -> None:
        self.reason = reason
        self.looks_whole = looks_whole


class Pages:
    """One call's way through the pages of a list."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._settings = exchange.config["paginate"]
        self._paginator = STYLES[self._settings["style"]](exchange)
        self._pages: list[Page] = []
        self._asked: set[str] = set()

    def read(self) -> Any:
        reply = self._send(self._paginator.first())
        value = self._exchange.value_of(reply)
        listing = Listing(self._exchange, reply, value)
        items = listing.items_of(value)
        if items is None:
            self._check_lone_reply(reply, value)
            return self._exchange.selected(value)
        self._keep(reply, value, items)
        try:
            while True:
                self._read_page(self._next_request(), listing)
        except _End as end:
            if doubt := self._doubt(end):
                warn(f"{self._exchange.spec.name}: stopped, since {doubt}")
        return listing.joined(self._pages)

    def _next_request(self) -> http.Request:
        last, count = self._pages[-1], len(self._pages)
        request = self._paginator.after(last)
        if request is None:
            if last.items and (sign := last.remainder.sign_of_more()):
                raise _End(f"`paginate` finds no next page, but there may be more: {sign}")
            raise _End("no page follows", looks_whole=True)
        if _identity(request) in self._asked:
            # A feed that may still grow ends with an empty page and the same cursor.
            raise _End(f"page {count} leads back to an earlier one", looks_whole=not last.items)
        call = current_call()
        most = call.settings.get("max_pages") or self._settings.get("max_pages", MAX_PAGES)
        if count >= most:
            pages = "1 page" if most == 1 else f"{most} pages"
            raise _End(f"the cap of {pages} was hit (`max_pages`), so there may be more")
        if call.progress:
            call.progress(self._item_count(), self._total(), f"reading page {count + 1}")
        return request

    def _read_page(self, request: http.Request, listing: Listing) -> None:
        number = len(self._pages) + 1
        probing = self._paginator.probes
        # An API fills every page but the last.
        past_the_end = probing and len(self._pages[-1].items) < len(self._pages[0].items)
        reply = self._send(request)
        # A count may be stale, so one more page is asked for. But its failure loses nothing.
        if probing and reply.status >= 400 and self._has_all_that_is_counted():
            raise _End(f"page {number} was refused", looks_whole=True)
        if reply.status in NO_SUCH_PAGE + REFUSED_PAGE:
            raise _End(
                f"page {number} was refused, so there may be more: {reply.failure()}",
                looks_whole=past_the_end or (probing and reply.status in NO_SUCH_PAGE),
            )
        value = self._exchange.value_of(reply)
        items = listing.items_of(value) if value else []
        if items is None:
            said = excerpt(reply.text(), 200)
            reason = f"page {number} is not a list, so there may be more: {said}"
            raise _End(reason, looks_whole=past_the_end)
        if items and any(items == page.items for page in self._pages):
            raise _End(f"page {number} repeats an earlier one", looks_whole=past_the_end)
        self._keep(reply, value, items)

    def _doubt(self, end: _End) -> str:
        """Why the list may be incomplete. The server's own total, if it gives one, decides."""
        total, count = self._total(), self._item_count()
        if total is not None and count < total:
            return f"{end.reason}; the server counts {total} items, and {count} came"
        pages = self._page_count()
        if total is None and pages is not None and len(self._pages) < pages:
            return f"{end.reason}; the server counts {pages} pages, and {len(self._pages)} came"
        return "" if end.looks_whole or self._has_all_that_is_counted() else end.reason

    def _has_all_that_is_counted(self) -> bool:
        total, pages = self._total(), self._page_count()
        if total is not None and self._item_count() < total:
            return False
        # A total that equals the first page's length may count that page alone.
        if total is not None and total > len(self._pages[0].items):
            return True
        return pages is not None and len(self._pages) >= pages

    def _check_lone_reply(self, reply: http.Reply, value: Any) -> None:
        """A reply in which no page is found is the result as it is. But it may be a page."""
        hint = "say where its items are with `paginate.items` or `select`"
        if "next" in self._settings and not is_end_mark(search(self._settings["next"], value)):
            raise ToolError("a page is not a list", hint)
        if self._paginator.probes and holds_a_list(value):
            name = self._exchange.spec.name
            warn(f"{name}: only one page was read, and there may be more: it is no list; {hint}")
        else:
            _warn_if_partial(self._exchange, reply, value, hint)

    def _item_count(self) -> int:
        return sum(len(page.items) for page in self._pages)

    def _total(self) -> int | None:
        if not self._paginator.starts_at_the_beginning:
            return None
        return self._pages[0].remainder.total

    def _page_count(self) -> int | None:
        if not self._paginator.starts_at_the_beginning:
            return None
        return self._pages[0].remainder.page_count

    def _send(self, request: http.Request) -> http.Reply:
        self._asked.add(_identity(request))
        return self._exchange.send(request)

    def _keep(self, reply: http.Reply, value: Any, items: list[Any]) -> None:
        reply = reply._replace(body=b"")  # It has been read, and may be large.
        self._pages.append(Page(reply, value, items, Remainder(reply, value)))


def _identity(request: http.Request) -> str:
    return digest(str(request.url), request.content)
