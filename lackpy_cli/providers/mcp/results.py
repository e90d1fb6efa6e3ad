"""A tool's result, in any mix of parts, as one value."""

import base64
import binascii
import re
from contextlib import suppress
from typing import Any

from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.templates import strings_in
from lackpy_cli.errors import Effect, ToolError
from lackpy_cli.providers.jsonschemas import listed, mapping
from lackpy_cli.providers.jsontext import parse_json
from lackpy_cli.text.values import dumps, to_text

Json = dict[str, Any]

# What `lackpy serve` adds to the protocol, and a lackpy that mounts it understands.
WARNINGS_KEY = "lackpy/warnings"
"""In a result's `_meta` and its structured content."""
STATUS_KEY = "lackpy/status"
"""In the `_meta` of an error result: the HTTP status that a tool's service gave."""
EFFECT_KEY = "lackpy/effect"
"""Beside it: `none` if the call changed nothing, `unknown` if its tool gave no answer."""
ASKS_FOR_APPROVAL = "lackpy/approval"
"""An experimental capability: some calls need a person's approval."""

MEDIA_LEFT_OUT = (
    "the result has images or files beside its structured value; "
    "only clients of `lackpy serve` get them"
)
TEXT_BESIDE = "beside its structured value, the server says"
_ENVELOPE = {"content", "structuredContent", "isError", "_meta", "resultType"}


def take_warnings(result: Json) -> Json:
    """Repeat the warnings of a mounted `lackpy serve`, and give its result without them."""
    meta = dict(mapping(result.get("_meta")))
    warnings = listed(meta.pop(WARNINGS_KEY, None))
    if not warnings:
        return result
    for each in warnings:
        warn(to_text(each))
    result = result | {"content": _parts(result)[: -len(warnings)], "_meta": meta}
    if structured := mapping(result.get("structuredContent")):
        result["structuredContent"] = {k: v for k, v in structured.items() if k != WARNINGS_KEY}
    return result


def to_value(result: Json, *, returns_record: bool, parse: str, name: str = "") -> Any:
    """`name` is the server's for the tool. `returns_record` says that its fields are declared."""
    parts = _parts(result)
    texts = [part["text"] for part in parts if _is_text(part)]
    structured = result.get("structuredContent")
    if result.get("isError"):
        meta = mapping(result.get("_meta"))
        status = meta.get(STATUS_KEY)
        # The chain names the tool in every error, as a gateway's chain has done already.
        message = _failure(texts, structured).removeprefix(f"{name}: ")
        error = ToolError(message, status=status if isinstance(status, int) else None)
        if meta.get(EFFECT_KEY) in list(Effect):
            error.effect = Effect(meta[EFFECT_KEY])
        raise error

    # Some SDKs send an empty object with every result, whatever its parts say.
    if structured == {} and parts and texts != ["{}"]:
        structured = None
    if structured is not None:
        value = _structured_value(structured, parts, returns_record)
        is_wrapped_text = isinstance(value, str) and parse == "json"
        return _decoded([value]) if is_wrapped_text else value
    if not parts:
        return _without_parts(result)
    if len(texts) < len(parts):
        return _media(parts)
    return _decoded(texts) if parse == "json" else "\n".join(texts)


def _parts(result: Json) -> list[Any]:
    content = result.get("content")
    if content is None or isinstance(content, list):
        return content or []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [content]


def _is_text(part: Any) -> bool:
    return mapping(part).get("type") == "text" and isinstance(part.get("text"), str)


def _failure(texts: list[str], structured: Any) -> str:
    lines = list(texts)
    if structured and structured != _decoded(texts):
        lines.append(to_text(structured))
    return excerpt("\n".join(lines)) or "the server reports an error"


def _structured_value(structured: Any, parts: list[Any], returns_record: bool) -> Any:
    """Text does not change the value's shape, which programs rely on. It becomes a warning."""
    has_media = not all(map(_is_text, parts))
    if has_media and not returns_record:
        return {"content": parts, "structuredContent": structured}
    if has_media:
        warn(MEDIA_LEFT_OUT)
    is_wrapped = not returns_record and list(mapping(structured)) == ["result"]
    value = structured["result"] if is_wrapped else structured
    if more := _texts_that_say_more([part["text"] for part in parts if _is_text(part)], value):
        warn(f"{TEXT_BESIDE}: {excerpt(' '.join(more))}")
    return value


def _texts_that_say_more(texts: list[str], value: Any) -> list[str]:
    """Most are the value again, as JSON or in another layout, and so have no word that it lacks."""
    if texts == [value] or _decoded(texts) in (value, {"result": value}):
        return []
    known = _words([dumps(value), *strings_in(value), "result none"])
    return [text for text in texts if not _words([to_text(_decoded([text]))]) <= known]


def _words(texts: list[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts).lower()))


def _without_parts(result: Json) -> Any:
    """Servers older than the first revision put the value under `toolResult`, or anywhere."""
    rest = {key: value for key, value in result.items() if key not in _ENVELOPE}
    return rest.get("toolResult", rest or None)


def _media(parts: list[Any]) -> Any:
    """One image, sound or binary file is its bytes. Any other mix is the list of its parts."""
    match parts:
        case [{"type": "image" | "audio", "data": str(data)}] | [{"resource": {"blob": str(data)}}]:
            with suppress(binascii.Error):
                return base64.b64decode("".join(data.split()), validate=True)
    return parts


def _decoded(texts: list[str]) -> Any:
    """For `parse: json`. Older servers send a list as one text for each of its items."""
    try:
        values = [_json_value(text) for text in texts]
    except (ValueError, RecursionError):
        return "\n".join(texts)
    return values[0] if len(values) == 1 else values


def _json_value(text: str) -> Any:
    """Raises ValueError for text that only looks like JSON, such as the version "1.10"."""
    value = parse_json(text)
    if not isinstance(value, dict | list) and dumps(value) != text:
        raise ValueError(text)
    return value
