"""A value as a path segment, a query, a header or form fields, in OpenAPI's styles."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from lackpy_cli.core.text.values import to_text

Placement = Mapping[str, Any]
Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def percent(text: str) -> str:
    return quote(text, safe="", errors="surrogateescape")


def _flattened(value: Any, escape: Escape, *, keyed: bool = False) -> list[str]:
    """A list's items; a mapping's `key=value`, or its keys and values in turn."""
    if not isinstance(value, dict):
        return [escape(to_text(item)) for item in (value if isinstance(value, list) else [value])]
    pairs = [(escape(key), escape(to_text(item))) for key, item in value.items()]
    return (
        ["=".join(pair) for pair in pairs] if keyed else [text for pair in pairs for text in pair]
    )


def _delimiter(style: str, escape: Escape) -> str:
    return escape(_DELIMITERS[style]) if style in _DELIMITERS else ","


def inline(name: str, value: Any, place: Placement, escape: Escape) -> str:
    """For a path or a header."""
    style, explode = place.get("style", "simple"), place.get("explode", False)
    items = _flattened(to_text(value) if style == "json" else value, escape, keyed=explode)
    if style == "label":
        return "." + ("." if explode else ",").join(items)
    if style != "matrix":
        return _delimiter(style, escape).join(items)
    if explode and isinstance(value, dict):
        return "".join(f";{item}" for item in items)
    return "".join(f";{escape(name)}={item}" for item in (items if explode else [",".join(items)]))


def pairs(name: str, value: Any, place: Placement, escape: Escape) -> list[tuple[str, str]]:
    """For a query, cookies or a form. A mapping with no style goes as JSON."""
    style = place.get("style", "json" if isinstance(value, dict) else "form")
    if value is None or (value == [] and style != "json"):
        return []
    if style == "deepObject":
        return [(escape(key), escape(to_text(item))) for key, item in _leaves(name, value)]
    if style == "json":
        return [(escape(name), escape(to_text(value)))]
    if not place.get("explode", style == "form"):
        return [(escape(name), _delimiter(style, escape).join(_flattened(value, escape)))]
    if isinstance(value, dict):
        return [pair for key, item in value.items() for pair in pairs(key, item, {}, escape)]
    return [(escape(name), item) for item in _flattened(value, escape)]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value
