"""Read the pages of a list and join them, or say why some may be missing."""

from dataclasses import replace
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.errors import ToolError, UsageError
from lackpy_cli.paging.endpoint import (
    MAY_BE_MORE,
    USUAL_PAGE_SIZES,
    Endpoint,
    Wanted,
    sign_of_full_page,
    sign_of_part,
    warn_if_partial,
)
from lackpy_cli.paging.listing import Listing
from lackpy_cli.paging.page import Page, Reply, sign_in_other_lists
from lackpy_cli.paging.parameters import Parameter, Role
from lackpy_cli.paging.records import (
    describes_reply,
    has_identity,
    levels,
    lists_in,
    main_list,
    records_at,
    reports_failure,
)
from lackpy_cli.paging.steps import Paginate, Step, Steps
from lackpy_cli.text.values import dumps

MAX_PAGES = 100
MAX_PAGES_WHEN_AUTO = 1000
NO_SUCH_PAGE = (404, 416)
REFUSED_PAGE = (400, 409, 410, 422)
"""APIs answer so past the last page, but also past the last that they are willing to give."""
_NOT_REPEATED = (
    "it may change things, so it is not called again for further pages; "
    "if it only reads, grade it so in the manifest"
)


def read(endpoint: Endpoint, wanted: Wanted) -> Any:
    """The result of a call for which the caller or `paginate` asks for more than one reply."""
    settings = endpoint.paginate or Paginate()
    chose_page = any(parameter.is_chosen for parameter in endpoint.parameters)
    if any(wanted) or not settings.is_auto or (endpoint.may_repeat and not chose_page):
        return _Pager(endpoint, wanted).read()
    reply = endpoint.fetch({})
    warn_if_partial(endpoint, reply)
    if not endpoint.may_repeat:
        return reply.value
    # The caller's own limit or page must not change the shape that `paginate: auto` gives.
    return Listing(endpoint, settings, reply, wanted).alone()


class _End(Exception):
    """No further page can be read. `looks_whole` if that is how lists normally end."""

    def __init__(self, reason: str, *, looks_whole: bool = False) -> None:
        self.reason = reason
        self.looks_whole = looks_whole


class _Pager:
    def __init__(self, endpoint: Endpoint, wanted: Wanted) -> None:
        self._endpoint = endpoint
        self._wanted = wanted
        self._settings = endpoint.paginate or Paginate()
        if wanted.records and not endpoint.may_repeat:
            raise UsageError(_NOT_REPEATED)
        self._steps = Steps(self._settings, endpoint.parameters, endpoint.open_place)
        self._size = endpoint.parameter(Role.SIZE)
        self._sized: dict[Parameter, Any] = {}
        self._pages: list[Page] = []
        self._count = 0
        self._kept = 0
        self._asked: set[str] = set()
        self._seen: set[str] = set()
        self._from_start = not any(each.skips_items for each in endpoint.parameters)

    def read(self) -> Any:
        self._choose_size()
        first = self._fetch(self._steps.first())
        self._listing = Listing(self._endpoint, self._settings, first, self._wanted)
        page = self._listing.page(first)
        if page is None:
            return self._lone(first)
        self._keep(page)
        try:
            while self._kept < (self._wanted.max_items or float("inf")):
                self._read_page(self._next_step())
        except _End as end:
            self._report(self._doubt(end))
        return self._as_wanted(self._listing.joined(self._pages, self._wanted.max_items))

    def _choose_size(self) -> None:
        """Ask for pages as large as the docs allow, and no larger than is needed."""
        size, most = self._size, self._wanted.max_items
        is_free = size and size.place == "argument" and not (size.is_chosen or size.is_fixed)
        # Another size would move the page that the caller names.
        if size and is_free and self._from_start and self._settings.is_auto:
            allowed = size.maximum or size.default or 0
            if size.maximum or (most and most <= allowed and not self._endpoint.select):
                needed = most if most and not self._endpoint.select else allowed
                self._sized = {size: min(needed, allowed)}

    def _fetch(self, step: Step) -> Reply:
        self._asked.add(repr(step))
        return self._endpoint.fetch(step if isinstance(step, str) else {**self._sized, **step})

    def _keep(self, page: Page) -> None:
        self._pages.append(page)
        self._count += len(page.items)
        self._kept += len(self._listing.part_of(page)) if self._wanted.max_items else 0
        self._seen.add(_fingerprint(page.items))

    def _next_step(self) -> Step:
        last, count = self._pages[-1], len(self._pages)
        is_guessing = self._settings.style in ("auto", "link") and not self._steps.marker_of(last)
        if is_guessing and self._is_plainly_whole():
            raise _End("no page follows", looks_whole=True)
        is_short = bool(last.items) and self._shortfall() != ""
        step = self._steps.after(last, is_short_of_count=is_short)
        sign = last.sign_of_next or (self._sign_of_full_page() if count == 1 else "")
        if step is None and (sign or is_short) and count == 1:
            step = self._larger_page()
        if step is None:
            if sign and (last.items or not self._steps.probes):
                raise _End(f"no way to the next page was found, though {sign}")
            raise _End("no page follows", looks_whole=True)
        if not self._endpoint.may_repeat:
            raise _End(_NOT_REPEATED)
        if repr(step) in self._asked:
            # A feed that may still grow ends with an empty page and the same cursor.
            raise _End(f"page {count} leads back to an earlier one", looks_whole=not last.items)
        usual = MAX_PAGES_WHEN_AUTO if self._settings.is_auto else MAX_PAGES
        most = current_call().settings.get("max_pages") or self._settings.max_pages or usual
        if count >= most:
            pages = "1 page" if most == 1 else f"{most} pages"
            raise _End(f"the cap of {pages} was hit (`max_pages`)")
        if progress := current_call().progress:
            progress(self._count, self._pages[0].total, f"reading page {count + 1}")
        return step

    def _is_plainly_whole(self) -> bool:
        """Whether to spare the request for a page that would be empty."""
        first = self._pages[0]
        if first.total is not None and len(self._pages) > 1:
            return self._from_start and self._count == first.total
        if self._pages[-1].sign_of_next or self._shortfall():
            return False
        if first.total == self._count and not first.path:
            return True  # A header counts the whole list, where a field may count its page.
        count, size = len(self._pages[-1].items), self._size_in_use()
        usual = size and size.default
        is_capped = size and size.value is not None and str(count) == str(size.value)
        return bool(usual and count < usual and count not in USUAL_PAGE_SIZES and not is_capped)

    def _size_in_use(self) -> Parameter | None:
        size = self._size
        return size and replace(size, value=self._sized.get(size, size.value), is_chosen=False)

    def _sign_of_full_page(self) -> str:
        if not self._settings.is_auto:
            return ""
        return sign_of_full_page(self._endpoint, self._pages[-1], self._size_in_use())

    def _larger_page(self) -> Step | None:
        """A tool that has a limit and no pages gives the rest only in a larger reply."""
        size = self._size
        if size is None or size.is_fixed or not (self._settings.is_auto and self._from_start):
            return None
        larger = self._wanted.max_items or self._pages[0].total or 10 * max(self._count, 100)
        larger = min(larger, size.maximum or larger)
        if larger <= max(self._count, self._sized.get(size, 0)):
            return None
        self._sized = {size: larger}
        return {size: larger}

    def _read_page(self, step: Step) -> None:
        number, probing = len(self._pages) + 1, self._steps.probes
        # An API fills every page but the last.
        past_the_end = probing and len(self._pages[-1].items) < len(self._pages[0].items)
        if probing and number == 2 and self._settings.is_auto:
            signs = self._pages[0].sign_of_next, self._shortfall(), self._sign_of_full_page()
            past_the_end = not any(signs)
        try:
            reply = self._fetch(step)
        except ToolError as error:
            # A count may be stale, so one more page is asked for. But its failure loses nothing.
            if probing and (error.status or 0) >= 400 and self._has_all_that_is_counted():
                raise _End(f"page {number} was refused", looks_whole=True) from error
            if error.status not in NO_SUCH_PAGE + REFUSED_PAGE:
                raise
            if number == 2 and self._has_another_guess():
                return
            is_end = past_the_end or (probing and error.status in NO_SUCH_PAGE)
            raise _End(f"page {number} was refused: {error.message}", looks_whole=is_end) from error
        page = self._listing.page(reply)
        if page is None:
            said = excerpt(dumps(reply.value), 200)
            raise _End(f"page {number} is not a list: {said}", looks_whole=past_the_end)
        if step == self._sized:
            self._start_again_with(page)
        elif self._steps.tries_page_one and any(i in self._pages[0].items for i in page.items[-1:]):
            return
        elif page.items and _fingerprint(page.items) in self._seen:
            self._after_repeat(number, looks_whole=past_the_end)
        else:
            self._keep(page)

    def _after_repeat(self, number: int, *, looks_whole: bool) -> None:
        if number == 2 and self._has_another_guess():
            return
        if not looks_whole and number == 2 and (step := self._larger_page()):
            self._read_page(step)
            return
        sign = self._pages[-1].sign_of_next
        though = f", though {sign}" if sign else ""
        raise _End(f"page {number} repeats an earlier one{though}", looks_whole=looks_whole)

    def _has_another_guess(self) -> bool:
        if not self._steps.guess_again():
            return False
        return repr(self._steps.after(self._pages[-1], is_short_of_count=False)) not in self._asked

    def _start_again_with(self, page: Page) -> None:
        has_grown = len(page.items) > self._count
        self._pages, self._count, self._kept = [], 0, 0
        self._keep(page)
        is_capped = self._count in USUAL_PAGE_SIZES and self._count not in self._sized.values()
        if has_grown and is_capped and page.total is None and not page.marks_its_end:
            raise _End(
                f"the reply has exactly {self._count} items, which may be the server's limit"
            )

    def _shortfall(self) -> str:
        """How the server's own count of items or pages differs from what came."""
        if self._meets_own_count():
            return ""
        total, pages = self._pages[0].total, self._pages[0].page_count
        if self._from_start and total is not None and self._count < total:
            return f"the server counts {total} items, and {self._count} came"
        if self._from_start and total is None and len(self._pages) < (pages or 0):
            return f"the server counts {pages} pages, and {len(self._pages)} came"
        return ""

    def _meets_own_count(self) -> bool:
        """Whether every page counts, by the list's name, just what came. That beats a `total`."""
        # On a sole page with items, that count may be only the page's length.
        if (len(self._pages) == 1 and self._count) or self._pages[-1].sign_of_next:
            return False
        return all(page.own_count == self._count for page in self._pages)

    def _has_all_that_is_counted(self) -> bool:
        first = self._pages[0]
        # A total that equals the first page's length may count that page alone.
        is_counted = (first.total or 0) > len(first.items) or first.page_count is not None
        return self._from_start and is_counted and not self._shortfall()

    def _doubt(self, end: _End) -> str:
        """Why the list may be incomplete. The server's own count, if it gives one, decides."""
        if shortfall := self._shortfall():
            return f"{end.reason}; {shortfall}"
        if not end.looks_whole and not self._has_all_that_is_counted():
            return end.reason
        if self._settings.is_auto and (twice := _given_twice(self._pages)):
            return f"{twice} came on two pages, so the list changed while it was read"
        signs = (sign_in_other_lists(page.reply.value, self._listing.path) for page in self._pages)
        return next(filter(None, signs), "")

    def _lone(self, reply: Reply) -> Any:
        """A reply in which no page is found is the result as it is. But it may be a page."""
        hint = "say where its items are with `paginate.items` or `select`"
        if self._settings.next and self._steps.marker_of(Page(reply, None)):
            raise ToolError("a page is not a list", hint)
        value = reply.value
        sign = sign_of_part(self._endpoint, reply)[0]
        if self._steps.probes and any(records_at(value, path) for path in lists_in(value)):
            sign = "it is no list"
        self._report(sign and f"only one page was read: {sign}; {hint}")
        return self._as_wanted(self._endpoint.selected(value))

    def _report(self, doubt: str) -> None:
        if doubt and self._wanted.records:
            raise ToolError(f"the list was cut short after {self._count} records: {doubt}")
        if doubt:
            warn(f"{self._endpoint.spec.name}: stopped, and {MAY_BE_MORE}: {doubt}")

    def _as_wanted(self, result: Any) -> Any:
        expects_list = any(self._wanted) or self._endpoint.parameters
        if expects_list and not self._endpoint.select and _is_empty_envelope(result):
            return []
        if not self._wanted.records or isinstance(result, list):
            return result
        path = self._listing.path
        if self._settings.items:
            path = None  # It was not found, and no other list may stand in for it.
        elif not path or not isinstance(records_at(result, path), list):
            path = main_list(result)
        if path is None or any(map(has_identity, levels(result, path))):
            raise ToolError("the reply is no list of records", "call the tool without every()")
        return records_at(result, path)


def _is_empty_envelope(reply: Any) -> bool:
    """Google leaves an empty list out, and sends at most the kind of the list."""
    if not isinstance(reply, dict) or reports_failure(reply):
        return False
    return all(
        name in ("kind", "etag") or (not value and (describes_reply(name) or value == []))
        for name, value in reply.items()
    )


def _given_twice(pages: list[Page]) -> str:
    """Names a record that is on two pages. Where one slips in, another may slip out."""
    earlier: dict[str | int, Any] = {}
    for page in pages if len(pages) > 1 else ():
        records = [item for item in page.items if isinstance(item, dict)]
        by_id = {each["id"]: each for each in records if isinstance(each.get("id"), str | int)}
        for key in by_id.keys() & earlier.keys():
            if by_id[key] == earlier[key]:
                return f"the record {key}"
        earlier |= by_id
    return ""


def _fingerprint(items: list[Any]) -> str:
    return dumps([len(items), items[:1], items[-1:]])
