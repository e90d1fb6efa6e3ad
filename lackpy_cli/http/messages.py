"""A request to send, and a reply that has been read."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import httpx
from httpx import URL, Headers, Request

from lackpy_cli.call.secrets import excerpt
from lackpy_cli.errors import ToolError
from lackpy_cli.http.headers import find_link, set_header
from lackpy_cli.version import __version__

_USUAL_HEADERS = {"User-Agent": f"lackpy/{__version__}", "Accept": "*/*", "Accept-Encoding": "gzip"}


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes
    url: URL
    redirected: bool = False

    @property
    def media_type(self) -> str:
        """The Content-Type without its parameters; empty if there is none."""
        label: str = self.headers.get("content-type", "")
        return label.partition(";")[0].strip().lower()

    @property
    def charset(self) -> str:
        """The encoding that the Content-Type names, if Python knows it, else UTF-8."""
        label = {"content-type": self.headers.get("content-type", "")}
        return httpx.Response(self.status, headers=label).encoding or "utf-8"

    def text(self) -> str:
        """For a message: a byte that the encoding lacks is replaced."""
        return self.body.decode(self.charset, errors="replace")

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            raise self.not_json() from None

    def not_json(self) -> ToolError:
        said = excerpt(self.text(), 200)
        return ToolError(f"{origin(self.url)} did not answer with valid JSON: {said}")

    def failure(self) -> str:
        """The status, and what the server said."""
        status = f"HTTP {self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()
        said = excerpt(self.text(), 1000)
        return f"{status}: {said}" if said else status

    def error(self, hint: str = "") -> ToolError:
        return ToolError(self.failure(), hint=hint, status=self.status)

    def link(self, relation: str) -> str | None:
        return find_link(self.headers.get("link", ""), relation)

    def retry_after(self) -> float | None:
        """The seconds to wait. The header holds them, or a date."""
        from email.utils import parsedate_to_datetime

        text = self.headers.get("retry-after", "").strip()
        with suppress(ValueError):
            if text[:1].isdigit():
                return float(text)
            return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
        return None


def origin(url: URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def parse_url(text: str) -> URL:
    with suppress(httpx.InvalidURL):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host:
            return url
    raise ToolError(
        f'"{excerpt(text, 200)}" is not an address that starts with http:// or https://'
    )


def request(method: str, url: URL, headers: Mapping[str, str], **body: Any) -> Request:
    """`body` is as for `httpx.Request`. It is read at once, so that it can be sent again."""
    merged = Headers(_USUAL_HEADERS, "utf-8")
    for name, value in headers.items():
        set_header(merged, name, value)
    made = Request(method, url, headers=merged, **body)
    made.read()
    return made


def copy_of(original: Request) -> Request:
    """One to put credentials on, while the original stays free of them."""
    copy = Request(original.method, original.url, headers=original.headers, stream=original.stream)
    copy.headers.encoding = "utf-8"
    copy.read()
    return copy
