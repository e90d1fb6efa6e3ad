"""The parameters by which a tool hands out a list in pages, and what its docs say of them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from lackpy_cli.paging.records import snake_case
from lackpy_cli.spec.specs import ABSENT, ArgSpec, ToolSpec


class Role(StrEnum):
    SIZE = "size"
    PAGE = "page"
    OFFSET = "offset"
    CURSOR = "cursor"


_NAMES = {
    Role.SIZE: r"(page_)?limit|per_?page|page_?(size|len)|max_?(results|items|records|keys|count)"
    r"|(items|results)_per_page",
    Role.PAGE: r"page(_?(number|num|no|index))?",
    Role.OFFSET: r"(page_)?offset|skip|start_(at|index)",
    Role.CURSOR: r"((next|page|start|end|after|continuation|pagination|skip)_?)*(cursor|marker)"
    r"|((next|page|start|continuation|pagination|skip)_?)+token|next_(link|url|page)|continue"
    r"|(exclusive_)?start_key|last_evaluated_key|(starting|page)_after|(after|since)_id",
}
_NAMES_IN_COMPANY = {
    Role.SIZE: ("size", "count", "top", "first", "take", "rows"),
    Role.OFFSET: ("start", "from"),
    Role.CURSOR: ("after", "next"),
}
"""Often these are filters, so they count only beside a parameter of another role."""
_NUMBER = r"\D{0,12}?(\d[\d,]{0,6})\b"
_DEFAULT = re.compile(rf"\bdefaults?{_NUMBER}|\b(\d+) by default", re.IGNORECASE)
_MAXIMUM = re.compile(
    rf"\b(?:max(?:imum)?\b|at most|up to|between \d+ and|limit of|limited to|pages of){_NUMBER}"
    r"|\b(\d+) (?:\w+ )?(?:at a time|per page)",
    re.IGNORECASE,
)
_FIRST_PAGE = re.compile(r"\b(0|1|zero)[- ](?:based|indexed)|\bstart\w* (?:at|from|with) (0|1)\b")


@dataclass(frozen=True)
class Parameter:
    name: str
    role: Role
    place: str = "argument"
    """One of the tool's arguments or, in an HTTP request, the `query` or the `body`."""
    value: Any = field(default=None, compare=False)
    """What the first request has for it."""
    is_chosen: bool = field(default=False, compare=False)
    """The caller gave that value, and not a default or the manifest."""
    is_fixed: bool = field(default=False, compare=False)
    default: int | None = None
    """What the docs say that the server takes when it is left out."""
    maximum: int | None = None

    @property
    def takes_last_id(self) -> bool:
        return snake_case(self.name) in ("starting_after", "after_id", "since_id")

    @property
    def takes_token(self) -> bool:
        return snake_case(self.name).endswith(("token", "cursor", "continue"))

    @property
    def skips_items(self) -> bool:
        """Whether its value starts the list somewhere after its beginning."""
        first = int(self.role is Role.PAGE) if self.default is None else self.default
        return self.role is not Role.SIZE and str(self.value) not in ("None", "", "0", str(first))


def role_of(name: str) -> Role | None:
    plain = snake_case(name)
    return next((role for role, names in _NAMES.items() if re.fullmatch(names, plain)), None)


def roles(spec: ToolSpec) -> dict[str, Role]:
    """A tool's paging arguments, by name."""
    found = {arg.name: role for arg in spec.args if (role := role_of(arg.name))}
    doubtful = {
        arg.name: role
        for role, names in _NAMES_IN_COMPANY.items()
        for arg in spec.args
        if snake_case(arg.name) in names and role not in found.values() and _may_be(role, arg)
    }
    for name, role in doubtful.items():
        if any(other is not role for other in (found | doubtful).values()):
            found[name] = role
    # A size that is text is a filter. A page may be text, when it is a token.
    kinds = {arg.name: arg.type for arg in spec.args}
    return {
        name: role
        for name, role in found.items()
        if not re.match(r"bool|list", kinds[name]) and not (name == "size" and "str" in kinds[name])
    }


def _may_be(role: Role, arg: ArgSpec) -> bool:
    about = f"{arg.description} {(arg.schema or {}).get('format', '')}"
    is_time = re.search(r"\b(date|time|timestamp|epoch|seconds|ISO|RFC)", about, re.IGNORECASE)
    return not arg.required and not is_time and (role is Role.CURSOR or "int" in arg.type)


def parameters_of(
    spec: ToolSpec, args: Mapping[str, Any], fixed: Collection[str]
) -> list[Parameter]:
    """The paging arguments of one call."""
    found, parameters = roles(spec), []
    for arg in spec.args:
        if role := found.get(arg.name):
            schema, value = arg.schema or {}, args.get(arg.name)
            is_fixed = arg.name in fixed
            is_chosen = value is not None and value != arg.default and not is_fixed
            default = schema.get("default") if arg.default is ABSENT else arg.default
            if type(default) is not int:
                default = _stated_default(role, arg)
            maximum = schema.get("maximum") or stated_maximum(arg.description)
            maximum = int(maximum) if isinstance(maximum, int | float) else None
            parameters.append(
                Parameter(arg.name, role, "argument", value, is_chosen, is_fixed, default, maximum)
            )
    return parameters


def _stated_default(role: Role, arg: ArgSpec) -> int | None:
    if role is Role.PAGE:
        if said := _FIRST_PAGE.search(arg.description.lower()):
            return int("1" in (said[1], said[2]))
        if (arg.schema or {}).get("minimum") == 1:
            return 1
    return _number_in(_DEFAULT, arg.description)


def stated_maximum(text: str) -> int | None:
    """The N of "at most N", "N at a time" and the like, in a description."""
    return _number_in(_MAXIMUM, text)


def _number_in(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int((found[1] or found[2]).replace(",", "")) if found else None
