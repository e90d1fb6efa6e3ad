"""A call that can be made again for another page, and the warning for one that is not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lackpy_cli.call.notices import warn
from lackpy_cli.paging.page import Page, Reply, sign_in_other_lists
from lackpy_cli.paging.parameters import Parameter, Role, stated_maximum
from lackpy_cli.paging.records import (
    Expectation,
    Path,
    lists_in,
    main_list,
    records_at,
    records_path,
)
from lackpy_cli.paging.steps import Paginate, Step, search
from lackpy_cli.spec.specs import ToolSpec

USUAL_PAGE_SIZES = (20, 25, 30, 50, 100, 200, 250, 500, 1000)

# Warnings travel as text, through the daemon and MCP, so these words are what marks them.
MAY_BE_MORE = "there may be more"


def is_cut_short(warning: str) -> bool:
    """Whether a warning says that a list may not be whole."""
    return MAY_BE_MORE in warning or "cut short" in warning


class Wanted(NamedTuple):
    """How much of a list the caller asks for."""

    all: bool = False
    max_items: int | None = None
    records: bool = False
    """The result must be the records alone and all of them; anything else is an error."""


@dataclass(frozen=True)
class Endpoint:
    """One call of a tool, which can be made again for another page."""

    spec: ToolSpec
    fetch: Callable[[Step], Reply]
    parameters: Sequence[Parameter]
    may_repeat: bool
    """Whether the call changes nothing."""
    paginate: Paginate | None = None
    open_place: str | None = None
    """For HTTP, which can follow an address too: where an undeclared parameter goes."""
    select: str | None = None
    expectation: Expectation | None = None

    def parameter(self, role: Role) -> Parameter | None:
        return next((each for each in self.parameters if each.role is role), None)

    def selected(self, value: Any) -> Any:
        return value if self.select is None else search(self.select, value)


def warn_if_partial(endpoint: Endpoint, reply: Reply) -> None:
    sign, count = sign_of_part(endpoint, reply)
    if not sign:
        return
    size = endpoint.parameter(Role.SIZE)
    is_as_asked = size and size.is_chosen and size.value == count
    what = "has as many items as were asked for" if is_as_asked else "is only one page"
    hint = "`lackpy call --all`, every() in a program, or `paginate` in the manifest reads them all"
    for each in endpoint.parameters:
        if each.place == "argument" and each.role is not Role.SIZE and not each.is_fixed:
            hint += f", and `{each.name}` asks for another"  # All that a served agent can do.
            break
    warn(f"{endpoint.spec.name}: the reply {what}, and {MAY_BE_MORE}: {sign}; {hint}")


def sign_of_part(endpoint: Endpoint, reply: Reply) -> tuple[str, int]:
    """What shows that one reply is not its whole list, if anything; and how many items it has."""
    value = reply.value
    path = main_list(value)
    if path is None:  # Of several lists, a total can only be set against the longest.
        path = max(lists_in(value), key=lambda each: len(records_at(value, each)), default=None)
    page = Page(reply, path)
    # The last page, for which a caller has asked, is shorter than the count of the whole list.
    sign = page.sign_of_next if _is_last_of_several(endpoint, page) else page.sign_of_more
    sign = sign or sign_in_other_lists(value, path)
    if not sign and records_path(value) is not None:
        sign = sign_of_full_page(endpoint, page, endpoint.parameter(Role.SIZE))
    return sign, len(page.items)


def sign_of_more(value: Any, path: Path | None) -> str:
    """What says, in a value alone, that its list at `path` is not whole; empty if nothing does."""
    return Page(Reply(value), path).sign_of_more


def _is_last_of_several(endpoint: Endpoint, page: Page) -> bool:
    start = next((each for each in endpoint.parameters if each.skips_items), None)
    if start is None:
        return False
    if start.role is Role.OFFSET and str(start.value).isdecimal() and page.total is not None:
        return int(start.value) + len(page.items) >= page.total
    return page.marks_its_end


def sign_of_full_page(endpoint: Endpoint, page: Page, size: Parameter | None) -> str:
    count = len(page.items)
    if not count or page.marks_its_end or page.total is not None or page.page_count is not None:
        return ""
    limits = [stated_maximum(endpoint.spec.description), size and size.maximum]
    if size and not size.is_chosen:
        limits.append(size.default if size.value is None else size.value)
    is_as_asked = size and size.value == count
    if str(count) in map(str, limits) or (page.is_full and not is_as_asked):
        return f"it has exactly {count} items, which is the tool's limit"
    if count not in USUAL_PAGE_SIZES or is_as_asked or (size and size.default and not size.value):
        return ""
    # A server may have a limit that it does not state, or cap the one that is asked for. But one
    # that pages by a token would have sent a token.
    may_hide_token = not page.path or page.has_unknown_text
    for each in endpoint.parameters:
        if each.role is not Role.SIZE and (may_hide_token or not each.takes_token):
            return f"it has exactly {count} items, and the tool gives its list in pages"
    return ""
