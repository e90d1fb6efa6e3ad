"""A tool's value as an MCP result, with its warnings, and no larger than `--max-result`."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import mcp_types as types
from pydantic import TypeAdapter, ValidationError

from lackpy_cli.call.secrets import excerpt, mask
from lackpy_cli.errors import Effect, LackpyError, ToolError
from lackpy_cli.providers.mcp.results import (
    EFFECT_KEY,
    MEDIA_LEFT_OUT,
    STATUS_KEY,
    TEXT_BESIDE,
    WARNINGS_KEY,
)
from lackpy_cli.text.values import dumps, to_text

Result = dict[str, Any]
"""A `tools/call` result, as it is sent."""

Native = Mapping[str, Any]
"""What the provider kept of a reply in its protocol's own terms."""

ERROR_KEY = "lackpy/error"
MAX_ERROR_CHARACTERS = 10_000
_HOW_TO_NARROW = (
    "Ask for less, with the tool's filters or paging arguments, or have a program return only "
    "what you need. The server's --max-result sets this limit."
)
_PICTURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
_PART: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def call_result(value: Any, native: Native, limit: int) -> Result:
    """The result of a call that succeeded. That of a mounted server is passed on as it came."""
    if "mcp" in native:
        return relayed_result(native["mcp"], limit, typed="mcp-typed" in native)
    return value_result(value, limit)


def failure_result(
    error: LackpyError, native: Native | None = None, limit: int = MAX_ERROR_CHARACTERS
) -> Result:
    """The result of a call that failed or was refused."""
    native = native or {}
    if native.get("mcp", {}).get("isError"):
        return relayed_result(native["mcp"], limit)
    result = error_result(str(error))
    if upstream := native.get("mcp-error"):
        result["_meta"] = {ERROR_KEY: mask(upstream)}
    if isinstance(error, ToolError) and error.status:
        result.setdefault("_meta", {})[STATUS_KEY] = error.status
    if isinstance(error, ToolError) and error.effect is not Effect.POSSIBLE:
        result.setdefault("_meta", {})[EFFECT_KEY] = error.effect.value
    return result


def value_result(value: Any, limit: int) -> Result:
    """Both text and structured, where the value allows it."""
    if isinstance(value, bytes):
        return _bytes_result(value, limit)
    text = to_text(value)
    # No character is shorter than a byte, so the rest of a huge text need not be encoded.
    data = text[: limit + 1].encode(errors="replace")
    if len(data) > limit:
        return _cut_result(value, text, limit)
    sendable = data.decode()
    result = _result([_text(sendable)])
    if not isinstance(value, str) and sendable == text:
        result["structuredContent"] = _as_object(value)
    return result


def error_result(message: str) -> Result:
    text = excerpt(message, MAX_ERROR_CHARACTERS).encode(errors="replace").decode()
    return _result([_text(text)]) | {"isError": True}


def relayed_result(upstream: Mapping[str, Any], limit: int, typed: bool = False) -> Result:
    """A mounted server's result, as it came. It is `typed` if its tool has an `outputSchema`."""
    if upstream.get("isError"):
        upstream = mask(dict(upstream))
    result = _result([_known_part(part) for part in upstream.get("content") or ()])
    result["isError"] = bool(upstream.get("isError"))
    if isinstance(meta := upstream.get("_meta"), dict):
        # The protocol's own keys describe the other connection, such as who its server is.
        own_keys = ("io.modelcontextprotocol/", WARNINGS_KEY)
        result["_meta"] = {key: meta[key] for key in meta if not key.startswith(own_keys)}
    warnings = []
    if (structured := upstream.get("structuredContent")) is not None:
        if size_of(structured) > limit:
            left_out = "the call was made, but its structured content is left out"
            warnings.append(cut_notice(limit, left_out))
            # Clients discard a success that lacks the content which the listing promised.
            result["isError"] |= typed
        elif isinstance(structured, dict):
            result["structuredContent"] = structured
        else:
            result["structuredContent"] = _as_object(structured)
    result["content"], was_cut = parts_within(result["content"], limit)
    if was_cut:
        warnings.append(cut_notice(limit, "only its start is shown"))
    return with_warnings(result, warnings)


def with_warnings(result: Result, warnings: Sequence[str]) -> Result:
    """Clients show a model either the text or the structured content, so both get the warnings."""
    for warning in warnings:
        if MEDIA_LEFT_OUT in warning and any(part["type"] != "text" for part in result["content"]):
            continue  # This client does get them.
        _, is_relayed, said = warning.partition(f"{TEXT_BESIDE}: ")
        if is_relayed and any(said[:50] in part.get("text", "") for part in result["content"]):
            continue  # And the server's own text.
        text = warning.encode(errors="replace").decode()
        result["content"].append(_text(f"warning: {text}"))
        noted = result.setdefault("_meta", {}).setdefault(WARNINGS_KEY, [])
        noted.append(text)
        if "structuredContent" in result:
            # First, since a client may show only the start of a long result.
            result["structuredContent"] = {WARNINGS_KEY: noted} | result["structuredContent"]
            result["structuredContent"][WARNINGS_KEY] = noted
    return result


def parts_within(parts: Sequence[dict[str, Any]], limit: int) -> tuple[list[dict[str, Any]], bool]:
    """The leading parts that fit, and whether anything was left out. Only text can be cut."""
    kept = []
    for part in parts:
        text = part.get("text")
        size = size_of(part if text is None else text)
        if size > limit:
            if text is not None:
                kept.append(part | {"text": _start_of(text, limit)})
            return kept, True
        kept.append(part)
        limit -= size
    return kept, False


def cut_notice(limit: int, what_is_left: str) -> str:
    return f"the result is over {limit:,} bytes and was cut: {what_is_left}. {_HOW_TO_NARROW}"


def _cut_result(value: Any, text: str, limit: int) -> Result:
    """It has no structured content, which a program could mistake for the whole."""
    if isinstance(value, list) and (items := _leading_items(value, limit)):
        shown = dumps(items)
        what_is_left = f"these are the first {len(items):,} of {len(value):,} items"
    else:
        shown = text
        what_is_left = f"this is the start of {len(text):,} characters"
    result = _result([_text(_start_of(shown, limit))])
    return with_warnings(result, [cut_notice(limit, what_is_left)])


def _leading_items(items: list[Any], limit: int) -> list[Any]:
    for count, item in enumerate(items):
        limit -= len(dumps(item).encode(errors="replace")) + len(", ")
        if limit < 0:
            return items[:count]
    return items


def _bytes_result(value: bytes, limit: int) -> Result:
    if len(value) > limit:
        notice = cut_notice(limit, f"none of its {len(value):,} bytes of binary data are sent")
        return with_warnings(_result([]), [notice])
    data = base64.b64encode(value).decode()
    for start, media_type in _PICTURES.items():
        if value.startswith(start):
            return _result([{"type": "image", "data": data, "mimeType": media_type}])
    blob = {"uri": "lackpy:result", "mimeType": "application/octet-stream", "blob": data}
    return _result([{"type": "resource", "resource": blob}])


def _known_part(part: Any) -> dict[str, Any]:
    """A client would refuse the whole result for one part that the protocol does not have."""
    try:
        _PART.validate_python(part)
    except ValidationError:
        return _text(dumps(part))
    return dict(part) if "type" in part else _text(dumps(part))


def _as_object(value: Any) -> dict[str, Any]:
    """The older revisions allow only an object. One that looks wrapped is wrapped again."""
    if isinstance(value, dict) and list(value) != ["result"]:
        return value
    return {"result": value}


def _result(parts: list[dict[str, Any]]) -> Result:
    return {"content": parts, "isError": False, "resultType": "complete"}


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def size_of(value: Any) -> int:
    return len(to_text(value).encode(errors="replace"))


def _start_of(text: str, size: int) -> str:
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")
