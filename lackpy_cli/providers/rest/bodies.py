"""The parts of a request as an HTTP request: one function for each `encoding` of the body."""

import base64
import mimetypes
from collections.abc import Sequence
from fnmatch import fnmatch
from typing import Any, NamedTuple

from lackpy_cli import http
from lackpy_cli.errors import ToolError
from lackpy_cli.http.feeds import JSON_LINES
from lackpy_cli.providers.rest.parts import RequestParts
from lackpy_cli.providers.rest.settings import PLAIN, Placement
from lackpy_cli.providers.rest.styles import in_query, pairs, percent
from lackpy_cli.text.values import ABSENT, dumps, to_text

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
OCTETS = "application/octet-stream"
_UPLOAD_KEYS = {"filename", "content", "base64", "content_type"}


class Upload(NamedTuple):
    filename: str | None
    content: bytes
    content_type: str | None


def to_request(parts: RequestParts) -> http.Request:
    url = http.parse_url(parts.url)
    if parts.body is ABSENT:
        return http.request(parts.method, url, parts.headers)
    if parts.encoding == "multipart":
        # The boundary is in the Content-Type, so httpx must be the one to write that header.
        headers = {k: v for k, v in parts.headers.items() if k.lower() != "content-type"}
        return http.request(parts.method, url, headers, files=_multipart(parts))
    write = {"json": _json, "form": _form, "raw": _raw}[parts.encoding]
    content, labels = write(parts)
    return http.request(parts.method, url, labels | parts.headers, content=content)


def _json(parts: RequestParts) -> tuple[bytes, dict[str, str]]:
    # A JSON Patch is a list of operations; every other kind of patch is an object.
    is_list = isinstance(parts.body, list)
    fitting = [kind for kind in parts.content_types if kind.startswith(JSON_PATCH) == is_list]
    content_type = (fitting or parts.content_types or [JSON])[0]
    labels = {"Content-Type": content_type}
    if _label(parts, labels).partition(";")[0].strip().endswith(JSON_LINES):
        return _encoded(_json_lines(parts.body)), labels
    return _encoded(dumps(parts.body)), labels


def _json_lines(body: Any) -> str:
    if isinstance(body, str):  # The caller has written the lines.
        return body
    values = body if isinstance(body, list) else [body]
    return "".join(f"{dumps(value)}\n" for value in values)


def _label(parts: RequestParts, labels: dict[str, str]) -> str:
    """The Content-Type that is sent: a configured one wins over those in `labels`."""
    return http.Headers(labels | parts.headers, "utf-8").get_list("content-type")[-1]


def _form(parts: RequestParts) -> tuple[bytes, dict[str, str]]:
    written = []
    for name, value in _fields(parts).items():
        written += in_query(name, value, parts.fields.get(name, PLAIN))
    return "&".join(written).encode(), {"Content-Type": "application/x-www-form-urlencoded"}


def _raw(parts: RequestParts) -> tuple[bytes, dict[str, str]]:
    upload = _upload(parts.body, parts.content_types)
    labels = {"Content-Type": upload.content_type or OCTETS}
    if upload.filename:
        labels["Content-Disposition"] = _disposition(upload.filename)
    label = _label(parts, labels)
    if "xml" in label and isinstance(parts.body, dict | list) and not _is_upload(parts.body):
        raise ToolError(f"the body is {label}, and lackpy writes no XML", hint="give it as text")
    return upload.content, labels


def _disposition(filename: str) -> str:
    """RFC 6266: a plain name for every server, and the exact one where that differs."""
    plain = percent(filename, safe=" ")
    exact = "" if plain == filename else f"; filename*=UTF-8''{percent(filename)}"
    return f'attachment; filename="{plain}"{exact}'


def _multipart(parts: RequestParts) -> list[tuple[str, Upload]]:
    written: list[tuple[str, Upload]] = []
    for name, value in _fields(parts).items():
        place = parts.fields.get(name, PLAIN)
        values = value if isinstance(value, list) else [value]
        # A free-form body declares no files, so there a file is known by its shape.
        are_files = all(_is_upload(each) and "filename" in each for each in values)
        if place.in_ == "file" or (are_files and values):
            written += [(name, _file_part(name, each, place)) for each in values]
        else:
            written += _field_parts(name, value, place)
    return written


def _file_part(name: str, value: Any, place: Placement) -> Upload:
    """Servers tell a file from a field by its file name, so there always is one."""
    upload = _upload(value, place.content_types)
    return Upload(upload.filename or name, upload.content, upload.content_type or OCTETS)


def _field_parts(name: str, value: Any, place: Placement) -> list[tuple[str, Upload]]:
    content_type = _content_type(None, place.content_types)
    first = value[0] if isinstance(value, list) and value else value
    if content_type is None and isinstance(first, dict) and place.style is None:
        content_type = JSON
    written = pairs(name, value, place, str)
    return [(key, Upload(None, _encoded(text), content_type)) for key, text in written]


def _fields(parts: RequestParts) -> dict[str, Any]:
    if not isinstance(parts.body, dict):
        raise ToolError(f"a {parts.encoding} body must be a mapping of fields")
    return parts.body


def _is_upload(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return "base64" in value or ("content" in value and value.keys() <= _UPLOAD_KEYS)


def _upload(value: Any, accepted: Sequence[str]) -> Upload:
    """`value` is text, or a mapping with `content` or `base64`, which is how JSON carries bytes."""
    if not _is_upload(value):
        if isinstance(value, dict) and "filename" in value and value.keys() <= _UPLOAD_KEYS:
            raise ToolError("a file has no content", hint='give "content", or "base64" for bytes')
        value = {"content": value}
    filename = to_text(value["filename"]) if "filename" in value else None
    content_type = _content_type(filename, accepted)
    if value.get("content_type"):
        content_type = " ".join(str(value["content_type"]).split())  # No line break gets through.
    return Upload(filename, _content(value), content_type)


def _content(upload: dict[str, Any]) -> bytes:
    if "base64" not in upload:
        inner = upload["content"]
        if isinstance(inner, dict) and "base64" in inner:
            return _content(inner)
        return _encoded(to_text(inner))
    try:
        return base64.b64decode(upload["base64"], validate=True)
    except (ValueError, TypeError) as error:
        raise ToolError('the value of "base64" is not Base64') from error


def _content_type(filename: str | None, accepted: Sequence[str]) -> str | None:
    """The file's own type if the server accepts it, else the first that the server names."""
    guessed, compression = mimetypes.guess_type(filename) if filename else (None, None)
    if compression:  # For x.tar.gz, the guess is the type of what is inside.
        guessed = "application/gzip" if compression == "gzip" else None
    if guessed and any(fnmatch(guessed, pattern) for pattern in accepted):
        return guessed
    return next((kind for kind in accepted if "*" not in kind), guessed)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
