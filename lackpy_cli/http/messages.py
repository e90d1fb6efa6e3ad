"""A request to send, and a reply that has been read."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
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
    cut_off: str = ""
    """Why reading stopped before the end, for a feed that gives what has come so far."""

    @classmethod
    def of(cls, response: httpx.Response, body: bytes) -> "Reply":
        redirected = any(earlier.has_redirect_location for earlier in response.history)
        return cls(response.status_code, response.headers, body, response.url, redirected)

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
        except (ValueError, RecursionError) as error:
            raise self.not_json() from error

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
        """The seconds that the server asks to wait before another try, if it says."""
        text = self.headers.get("retry-after", "").strip()
        if (seconds := _number(text)) is not None:
            return seconds
        # The server's own clock, where it is known, makes up for ours being wrong.
        now = _moment(self.headers.get("date", "")) or time.time()
        if (moment := _moment(text)) is not None:
            return max(moment - now, 0)
        if self.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
            return None
        for prefix in ("x-ratelimit-", "x-rate-limit-", "ratelimit-"):
            reset = _number(self.headers.get(f"{prefix}reset", ""))
            if reset is not None and self.headers.get(f"{prefix}remaining") == "0":
                # GitHub gives the moment, some give it in milliseconds, and others the wait.
                reset = reset / 1000 if reset > 100 * now else reset
                return max(reset - now, 0) if reset > now / 2 else reset
        # GitHub's other limit may come with no header; its docs say to wait a minute.
        return 60 if b"secondary rate limit" in self.body else None


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) else None


def _moment(text: str) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return None


def origin(url: URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def parse_url(text: str) -> URL:
    with suppress(httpx.InvalidURL):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host:
            # httpx escapes what no host's name can hold, and would then look that name up.
            if "%" in url.host and ":" not in url.host:
                raise ToolError(f'"{excerpt(text, 200)}" has no valid host', "check the address")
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
