"""Work out how to ask for the page after this one: by the settings, or else by the reply."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from lackpy_cli.paging.page import Marker, Page, is_end_mark
from lackpy_cli.paging.parameters import Parameter, Role, role_of
from lackpy_cli.paging.records import snake_case

Step = Mapping[Parameter, Any] | str
"""The parameters in which a page's request differs from the call's own, or the page's address."""

_PARAMETER_FOR = {
    "next": "cursor",
    "end_cursor": "after",
    "after_cursor": "cursor",
    "next_page_start": "start",
    "last_evaluated_key": "ExclusiveStartKey",
}
"""The markers whose parameter has a name of its own."""
_REPEATED_POSITIONS = {
    "start_at": Parameter("startAt", Role.OFFSET),
    "start_index": Parameter("startIndex", Role.OFFSET),
    "offset": Parameter("offset", Role.OFFSET),
    "skip": Parameter("skip", Role.OFFSET),
    "start": Parameter("start", Role.OFFSET),
    "page": Parameter("page", Role.PAGE),
    "current_page": Parameter("page", Role.PAGE),
    "page_number": Parameter("page", Role.PAGE),
    "number": Parameter("page", Role.PAGE),
}
"""The fields in which a reply says where it is, and the parameters that set them."""


@dataclass(frozen=True)
class Paginate:
    """The `paginate` setting."""

    style: str = "auto"
    next: str | None = None
    next_header: str | None = None
    param: str | None = None
    in_: str | None = None
    start: int | None = None
    items: str | None = None
    max_pages: int | None = None

    @property
    def is_auto(self) -> bool:
        return self.style == "auto"


def search(expression: str, value: Any) -> Any:
    import jmespath

    return jmespath.search(expression, value)


class Steps:
    """One call's way from page to page."""

    def __init__(
        self, settings: Paginate, parameters: Sequence[Parameter], open_place: str | None
    ) -> None:
        """`open_place` is where an HTTP request can take a parameter that is not declared."""
        self._settings = settings
        self._parameters = parameters
        self._open_place = settings.in_ or open_place
        self._counter: Parameter | None = None
        self._position: int | None = None
        self._follows_markers = False
        self._guesses = 0
        """How often the name of the marker's parameter has been guessed wrong."""
        self.tries_page_one = False
        """The step asks for page 1, to learn whether the first reply was that or page 0."""
        if settings.style in (Role.PAGE, Role.OFFSET):
            self._counter = self._configured()
            start = int(settings.style == Role.PAGE) if settings.start is None else settings.start
            given = _whole_number(self._counter.value)
            self._position = start if given is None else given

    @property
    def probes(self) -> bool:
        """Whether it asks for pages that no reply has promised, and finds the end by passing it."""
        return self._counter is not None

    def first(self) -> dict[Parameter, Any]:
        return {self._counter: self._position} if self._counter else {}

    def after(self, page: Page, *, is_short_of_count: bool) -> Step | None:
        """None if no page is known to follow. `is_short_of_count`: the server counts more."""
        self.tries_page_one = False
        is_pinned = any(each.is_fixed and each.role is not Role.SIZE for each in self._parameters)
        if is_pinned and self._settings.is_auto:
            return None
        if self._counter:
            return self._counted(page)
        marker, style = self.marker_of(page), self._settings.style
        if marker and (marker.name == "link" or not page.is_last):
            self._follows_markers = True
            return self._by_marker(marker)
        names_marker = self._settings.next or self._settings.next_header
        if self._follows_markers or names_marker or page.is_last or style == "cursor":
            return None
        if style == "link":
            # Some APIs link the pages of most lists, but give only a total for the others.
            if is_short_of_count and "link" not in page.headers:
                self._counter, self._position = self._declared(Role.PAGE), 1
            return self._counted(page)
        return self._unmarked(page, has_more=is_short_of_count or bool(page.sign_of_next))

    def guess_again(self) -> bool:
        """After the server took no notice of a marker: whether there is another name to try."""
        self._guesses += 1
        return self._guesses == 1 and self._follows_markers and self._settings.is_auto

    def marker_of(self, page: Page) -> Marker | None:
        settings = self._settings
        if settings.next_header:
            headers = {name.lower(): text for name, text in page.reply.headers.items()}
            name, value = settings.next_header, headers.get(settings.next_header.lower())
        elif settings.next:
            name, value = settings.next.rpartition(".")[2], search(settings.next, page.reply.value)
        elif settings.is_auto:
            return page.marker
        else:
            name, value = "link", page.reply.link
        return None if is_end_mark(value) else Marker(name, value)

    def _by_marker(self, marker: Marker) -> Step | None:
        style = self._settings.style
        is_whole_address = self._settings.next_header and "://" in str(marker.value)
        if style == "link" or is_whole_address:
            return str(marker.value)
        if style == "cursor" or self._settings.param:
            return {self._configured(): marker.value}
        if marker.is_address:
            return str(marker.value) if self._open_place else self._from_address(marker.value)
        usual = _usual_parameter(marker)
        if self._guesses:  # Jira, for one, takes `nextPageToken` under that very name.
            usual = replace(usual, name=marker.name)
        cursors = [each for each in self._parameters if each.role is Role.CURSOR]
        # Of `cursor` and `starting_after`, the one that takes an id cannot take a token.
        cursors.sort(key=lambda each: each.takes_last_id)
        choices = [self._declared(usual.role) if usual.role is not Role.CURSOR else None, *cursors]
        if _whole_number(marker.value) is not None:
            choices += [self._declared(Role.OFFSET), self._declared(Role.PAGE)]
        parameter = next(filter(None, [*choices, self._undeclared(usual)]), None)
        return {parameter: marker.value} if parameter else None

    def _from_address(self, address: str) -> Step | None:
        """For a tool that takes no address: the arguments that the address's query holds."""
        query = {snake_case(name): value for name, value in parse_qsl(urlsplit(address).query)}
        step: dict[Parameter, Any] = {}
        for parameter in self._parameters:
            name = snake_case(parameter.name)
            if name.endswith(("link", "url")):
                return {parameter: address}
            same = [key for key in query if key == name or role_of(key) is parameter.role]
            if same and parameter.role is not Role.SIZE:
                text = query[name if name in same else same[0]]
                is_number = parameter.role is not Role.CURSOR and text.isdecimal()
                step[parameter] = int(text) if is_number else text
        return step or None

    def _unmarked(self, page: Page, *, has_more: bool) -> Step | None:
        """For a reply that gives no marker: count, or go on after its last record."""
        if page.marks_its_end and not has_more:
            return None
        counter = self._declared(Role.OFFSET) or self._declared(Role.PAGE)
        repeated = {
            parameter: number
            for name, parameter in _REPEATED_POSITIONS.items()
            if (number := page.number_in(name)) is not None
        }
        if counter is None and (step := self._after_last_record(page, has_more and not repeated)):
            return step
        if counter is None and (has_more or (repeated and page.is_full)):
            counter = self._undeclared(next(iter(repeated), _REPEATED_POSITIONS["page"]))
        if counter is None:
            return None
        said = [number for each, number in repeated.items() if each.role is counter.role]
        known = [_whole_number(counter.value), *said, self._settings.start, counter.default]
        self._counter = counter
        self._position = next((number for number in known if number is not None), None)
        if self._position is None:
            self._position, self.tries_page_one = 0, counter.role is Role.PAGE
        return self._counted(page)

    def _after_last_record(self, page: Page, may_guess: bool) -> Step | None:
        last = page.items[-1] if page.items and isinstance(page.items[-1], dict) else {}
        if "node" in last and last.get("cursor") and (cursor := self._declared(Role.CURSOR)):
            return {cursor: last["cursor"]} if may_guess else None  # A GraphQL edge.
        last_id = page.fields.get("last_id", last.get("id"))
        takes_id = [each for each in self._parameters if each.takes_last_id]
        if "last_id" in page.fields:  # As OpenAI does it.
            takes_id += filter(None, [self._declared(Role.CURSOR)])
        if may_guess and (page.total is None or page.fields.get("object") == "list"):
            name = "after" if "last_id" in page.fields else "starting_after"
            takes_id += filter(None, [self._undeclared(Parameter(name, Role.CURSOR))])
        return {takes_id[0]: last_id} if takes_id and last_id is not None else None

    def _counted(self, page: Page) -> Step | None:
        if self._counter is None or self._position is None or page.is_last:
            return None
        is_offset = self._counter.role is Role.OFFSET
        if not page.items and (is_offset or not page.sign_of_next):
            return None
        self._position += len(page.items) if is_offset else 1
        return {self._counter: self._position}

    def _declared(self, role: Role) -> Parameter | None:
        return next((each for each in self._parameters if each.role is role), None)

    def _undeclared(self, usual: Parameter) -> Parameter | None:
        """A guess is safe: a server that ignores it repeats its page, which is reported."""
        return replace(usual, place=self._open_place) if self._open_place else None

    def _configured(self) -> Parameter:
        wanted = configured_parameter(self._settings)
        return next((each for each in self._parameters if each == wanted), wanted)


def _usual_parameter(marker: Marker) -> Parameter:
    """`pageToken` for `nextPageToken`, and `page_token` for `next_page_token`."""
    name = marker.name
    if found := re.fullmatch(r"([Nn])ext[_-]?(?![Tt]oken$)([A-Za-z])(.*)", name):
        name = (found[2] if found[1] == "N" else found[2].lower()) + found[3]
    name = _PARAMETER_FOR.get(snake_case(marker.name), name)
    return Parameter(name, Role.OFFSET if name == "start" else role_of(name) or Role.CURSOR)


def configured_parameter(settings: Paginate) -> Parameter:
    """The one that `paginate` names."""
    role = Role(settings.style) if settings.style in list(Role) else Role.CURSOR
    return Parameter(settings.param or role.value, role, settings.in_ or "query")


def _whole_number(value: Any) -> int | None:
    return int(value) if str(value).isdecimal() else None
