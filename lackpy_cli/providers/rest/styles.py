"""A value as a path segment, a query, a header or form fields, in OpenAPI's styles."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

from lackpy_cli.providers.rest.settings import PLAIN, Placement
from lackpy_cli.text.values import to_text

Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
# What `allow_reserved` leaves unencoded: RFC 3986's reserved characters, except for those
# that would end the value, or that a server would read as a space.
_RESERVED_IN_QUERY = ":/?@!$'()*,;="
_RESERVED_IN_PATH = ":/@!$'()*,;=&+"


def percent(text: str, safe: str = "") -> str:
    return quote(text, safe=safe, errors="surrogateescape")


def in_path(name: str, value: Any, place: Placement) -> str:
    safe = _RESERVED_IN_PATH if place.allow_reserved else ""
    return inline(name, value, place, partial(percent, safe=safe))


def in_query(name: str, value: Any, place: Placement = PLAIN) -> list[str]:
    """Each `name=value`, encoded. Cookies and forms are written in the same way."""
    safe = _RESERVED_IN_QUERY if place.allow_reserved else ""
    written = pairs(name, value, place, partial(percent, safe=safe))
    return [f"{percent(key)}={text}" for key, text in written]


def inline(name: str, value: Any, place: Placement, escape: Escape) -> str:
    """For a path or a header."""
    style, explode = place.style or "simple", bool(place.explode)
    if style == "json":
        return escape(to_text(value))
    items = _items(value, escape, keyed=explode)
    if style == "label":
        return "." + ("." if explode else ",").join(items)
    if style != "matrix":
        return _delimiter(style, escape).join(items)
    if not explode:
        return f";{escape(name)}={','.join(items)}"
    prefix = ";" if isinstance(value, dict) else f";{escape(name)}="
    return "".join(prefix + item for item in items)


def pairs(name: str, value: Any, place: Placement, escape: Escape) -> list[tuple[str, str]]:
    """Plain names with escaped values. A mapping with no style goes as JSON."""
    style = place.style or ("json" if isinstance(value, dict) else "form")
    if value is None:
        return []
    if style == "json":
        return [(name, escape(to_text(value)))]
    if value == []:
        return []
    if style == "deepObject":
        return [(key, escape(to_text(item))) for key, item in _leaves(name, value)]
    if not (style == "form" if place.explode is None else place.explode):
        return [(name, _delimiter(style, escape).join(_items(value, escape)))]
    if not isinstance(value, dict):
        return [(name, item) for item in _items(value, escape)]
    exploded = []
    for key, item in value.items():
        exploded += pairs(key, item, PLAIN, escape)
    return exploded


def _items(value: Any, escape: Escape, *, keyed: bool = False) -> list[str]:
    """A list's items; a mapping's `key=value`, or its keys and values in turn."""
    if isinstance(value, list):
        return [escape(to_text(item)) for item in value]
    if not isinstance(value, dict):
        return [escape(to_text(value))]
    items: list[str] = []
    for key, item in value.items():
        pair = escape(key), escape(to_text(item))
        items += ["=".join(pair)] if keyed else pair
    return items


def _delimiter(style: str, escape: Escape) -> str:
    return escape(_DELIMITERS[style]) if style in _DELIMITERS else ","


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value
