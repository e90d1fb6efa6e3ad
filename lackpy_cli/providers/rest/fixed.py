"""Keep a caller's arguments from giving a fixed argument another value on the wire.

An object may be written as several parameters, a free-form body takes any field, and servers
read `seller`, `Seller` and `seller[]` alike. So the check is on the request, not on the names of
the arguments: it is built with a marker for each fixed value, and then with each other argument.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import unquote

from lackpy_cli.call.templates import placeholders
from lackpy_cli.errors import ArgumentError
from lackpy_cli.providers.rest.parts import RequestParts, request_parts
from lackpy_cli.providers.rest.settings import Args, RestSettings
from lackpy_cli.text.values import to_text

_MARKER = "lackpyFixedValue"

Key = tuple[str, ...]
"""The kind of place, and then the parts of a name, such as ("parameter", "filter", "seller")."""


def refuse_overrides(
    settings: RestSettings, declared: Collection[str], args: Args, fixed: Collection[str]
) -> None:
    in_path = placeholders(settings.url.partition("?")[0])
    values = {name: args[name] for name in args if name in fixed}
    if not values:
        return
    base = {name: args[name] for name in in_path if name in args} | _marked(values)
    own = set(_entries(request_parts(settings, declared, base)))
    keys = {key for key, text in own if _MARKER in text}
    keys |= {_key("parameter", settings.wire_name(name)) for name in values if name in in_path}
    repeated = {text for _, text in _leaves((), values)}
    for name in args.keys() - base.keys():
        added = set(_entries(request_parts(settings, declared, base | {name: args[name]}))) - own
        for key, text in added:
            is_harmless = _MARKER in text and _MARKER not in to_text(args[name])
            if not is_harmless and text not in repeated and any(_overlap(key, k) for k in keys):
                reason = f'would set "{".".join(key[1:])}", which is fixed'
                raise ArgumentError(name, reason, "leave that out")


def _marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _marked(item) for key, item in value.items()}
    return [_MARKER] if isinstance(value, list) else _MARKER


def _entries(parts: RequestParts) -> Iterator[tuple[Key, str]]:
    """Many servers merge the query and the body, so those are one kind of place."""
    for pair in re.split("[&;]", "&".join(parts.query)):
        name, _, text = pair.partition("=")
        yield _key("parameter", unquote(name)), unquote(text)
    for name, text in parts.headers.items():
        if name.lower() != "cookie":
            yield _key("header", name), text
            continue
        for pair in text.split(";"):
            name, _, value = pair.strip().partition("=")
            yield _key("cookie", unquote(name)), unquote(value)
    if isinstance(parts.body, dict):
        yield from _leaves(("parameter",), parts.body)
        for name, place in parts.fields.items():
            if parts.encoding != "json" and place.style == "form":
                # A form writes an object's fields with no word of the object.
                yield from _leaves(("parameter",), parts.body[name])


def _leaves(key: Key, value: Any) -> Iterator[tuple[Key, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(key + _key("", name)[1:], item)
    elif isinstance(value, list) and value:
        for item in value:
            yield from _leaves(key, item)
    else:
        yield key, to_text(value)


def _key(kind: str, name: str) -> Key:
    words = (re.sub(r"[\W_]", "", word).casefold() for word in re.split(r"[\[\].]|__", name))
    return (kind, *filter(None, words))


def _overlap(one: Key, other: Key) -> bool:
    """Whether they are the same, or one is a part of the other."""
    shorter = min(len(one), len(other))
    return shorter > 1 and one[:shorter] == other[:shorter]
