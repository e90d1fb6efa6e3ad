"""Read every page of a reply, as one list."""

from typing import Any

from lackpy_cli.core import http
from lackpy_cli.core.call.notices import warn
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.system.cache import digest
from lackpy_cli.core.text.values import dumps
from lackpy_cli.providers.rest.exchange import Exchange, search
from lackpy_cli.providers.rest.wire import to_request

MAX_PAGES = 100


class Pages:
    def __init__(self, tool: str, exchange: Exchange) -> None:
        self._tool = tool
        self._exchange = exchange
        self._settings = settings = exchange.config["paginate"]
        self._style: str = settings["style"]
        self._parameter: str = settings.get("param", self._style)
        self._place: str = settings.get("in", "query")
        given = str(exchange.draft.parameter(self._parameter, self._place))
        self._position: int = (
            int(given) if given.isdecimal() else settings.get("start", int(self._style == "page"))
        )

    def read(self) -> Any:
        counted = self._style in ("page", "offset")
        request: http.Request | None = self._at(self._position) if counted else self._exchange.first
        results: list[Any] = []
        seen: set[str] = set()
        most = self._settings.get("max_pages", MAX_PAGES)
        for number in range(most):
            assert request
            seen.add(_identity(request))
            reply, page = self._exchange.fetch(request)
            selected, items = self._exchange.selected(page), self._items(page)
            if items and (content := digest(dumps(items))) in seen:
                return self._cut_short(results, f"page {number + 1} repeats an earlier one")
            seen.add(content if items else "")
            request = self._next(reply, page, len(items or ()))
            if items is None and page is not None:
                if request is None and not number:
                    return selected
                raise ToolError("a page is not a list; say where its items are with `select`")
            part = selected if "select" in self._exchange.config else items
            results += part if isinstance(part, list) else [] if part is None else [part]
            if request is None:
                return results
            if _identity(request) in seen:
                return self._cut_short(results, f"page {number + 1} leads back to an earlier one")
        return self._cut_short(
            results, f"the cap of {most} pages was hit (`max_pages`), so there may be more"
        )

    def _cut_short(self, results: list[Any], reason: str) -> list[Any]:
        warn(f"{self._tool}: stopped, since {reason}")
        return results

    def _items(self, page: Any) -> list[Any] | None:
        """What the server put on the page, before `select` filters it."""
        if "items" in self._settings:
            return list(search(self._settings["items"], page) or ())
        candidates = page.values() if isinstance(page, dict) else [page]
        lists = [value for value in candidates if isinstance(value, list)]
        selected = self._exchange.selected(page)
        if len(lists) == 1 and (lists[0] or not isinstance(selected, list)):
            return lists[0]
        return selected if isinstance(selected, list) else None

    def _next(self, reply: http.Reply, page: Any, count: int) -> http.Request | None:
        if self._style in ("page", "offset"):
            self._position += 1 if self._style == "page" else count
            return self._at(self._position) if count else None
        mark = (
            search(self._settings["next"], page) if "next" in self._settings else reply.link("next")
        )
        if mark is None or mark is False or mark == "":
            return None
        if self._style == "cursor":
            return self._at(mark)
        return http.moved(self._exchange.first, http.parse_url(str(reply.url.join(str(mark)))))

    def _at(self, mark: Any) -> http.Request:
        return to_request(self._exchange.draft.with_parameter(self._parameter, mark, self._place))


def _identity(request: http.Request) -> str:
    return digest(str(request.url), request.content)
