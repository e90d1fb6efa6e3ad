"""A draft as an HTTP request, and a reply as a value."""

import base64
import json
import mimetypes
from contextlib import suppress
from typing import Any

from lackpy_cli.core import http
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.spec.specs import ABSENT
from lackpy_cli.core.text.values import dumps, to_text
from lackpy_cli.providers.rest.draft import Draft
from lackpy_cli.providers.rest.styles import pairs, percent

_MEDIA_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "raw": "application/octet-stream",
}
_TEXTUAL = ("xml", "yaml", "javascript", "urlencoded", "graphql", "csv", "sql", "toml")


def to_request(draft: Draft) -> http.Request:
    url, body = http.parse_url(draft.url), draft.body
    if body is ABSENT:
        return http.request(draft.method, url, draft.headers)
    if draft.encoding in ("form", "multipart") and not isinstance(body, dict):
        raise ToolError(f"a {draft.encoding} body must be a mapping of fields")
    if draft.encoding == "multipart":
        parts = [part for name in body for part in _parts(name, draft)]
        # The boundary is in the Content-Type, so httpx must be the one to write that header.
        headers = {k: v for k, v in draft.headers.items() if k.lower() != "content-type"}
        return http.request(draft.method, url, headers, files=parts)
    if draft.encoding == "form":
        fields = (
            pair for k, v in body.items() for pair in pairs(k, v, draft.fields.get(k, {}), percent)
        )
        content = "&".join(map("=".join, fields)).encode()
    else:
        content = _bytes_of(body if draft.encoding == "raw" else dumps(body))
    headers = {"Content-Type": _MEDIA_TYPES[draft.encoding], **draft.headers}
    return http.request(draft.method, url, headers, content=content)


def _parts(name: str, draft: Draft) -> list[tuple[str, Any]]:
    value, place = draft.body[name], draft.fields.get(name, {})
    if place.get("in") != "file":
        kind = "application/json" if isinstance(value, dict) and "style" not in place else None
        return [
            (key, (None, _bytes_of(text), kind)) for key, text in pairs(name, value, place, str)
        ]
    parts = []
    for upload in value if isinstance(value, list) else [value]:
        details = upload if isinstance(upload, dict) else {}
        filename = to_text(details.get("filename", name))
        kind = (
            details.get("content_type") or mimetypes.guess_type(filename)[0] or _MEDIA_TYPES["raw"]
        )
        parts.append(
            (
                name,
                (filename, _bytes_of(details.get("content", upload)), " ".join(str(kind).split())),
            )
        )
    return parts


def _bytes_of(value: Any) -> bytes:
    """Text as it is; `{"base64": ...}` is how JSON values carry bytes."""
    if isinstance(value, dict) and "base64" in value:
        try:
            return base64.b64decode(value["base64"], validate=True)
        except (ValueError, TypeError):
            raise ToolError('the value of "base64" is not Base64') from None
    return to_text(value).encode(errors="surrogateescape")


def to_value(reply: http.Reply, *, as_json: bool = False) -> Any:
    kind = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not reply.body or ("json" in kind and reply.body.isspace()):
        return None
    if "json" in kind or as_json:
        if kind.endswith(("ndjson", "jsonl")) or b"}\n{" in reply.body.replace(b"\r", b""):
            with suppress(ValueError):
                return [json.loads(line) for line in reply.body.splitlines() if line.strip()]
        return reply.json()
    is_text = not kind or kind.startswith("text/") or kind.endswith(_TEXTUAL)
    return reply.text() if is_text else reply.body
