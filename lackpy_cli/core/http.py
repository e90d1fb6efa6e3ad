"""HTTP on httpx's transport, with the limits and the care for credentials that its client lacks."""
# ruff: noqa: E402

import json
import socket
import ssl
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, NamedTuple

# Where click is installed, httpx would import a command line of its own, which takes 50 ms.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

import httpx
from httpx import URL as URL
from httpx import Headers as Headers
from httpx import Request as Request

from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.call.secrets import excerpt, remember_header
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.version import __version__

MAX_REPLY_BYTES = 64 * 2**20
MAX_REDIRECTS = 10
SILENCE_SECONDS = 60
CROSS_ORIGIN_HEADERS = ("accept", "accept-encoding", "user-agent", "range")
LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
MAX_IDLE_TRANSPORTS = 64

_idle: dict[tuple[str, str | None], list[httpx.HTTPTransport]] = {}


class Unreachable(ToolError):
    """No whole reply came. Unless `sent`, the server cannot have seen the request."""

    def __init__(self, url: URL, error: Exception) -> None:
        self.sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        cause = str(error) or type(error).__name__
        broke = f"the connection to {origin(url)} failed, outcome unknown: {cause}"
        super().__init__(broke if self.sent else f"cannot reach {origin(url)}: {cause}")


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes
    url: URL

    def failure(self) -> str:
        phrase = httpx.codes.get_reason_phrase(self.status)
        said = excerpt(self.body.decode(errors="replace"), 1000)
        return f"HTTP {self.status} {phrase}".strip() + (f": {said}" if said else "")

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            said = excerpt(self.body.decode(errors="replace"), 200)
            raise ToolError(f"{origin(self.url)} did not answer with valid JSON: {said}") from None

    def text(self) -> str:
        labelled = {"content-type": self.headers.get("content-type", "")}
        return httpx.Response(self.status, headers=labelled, content=self.body).text

    def link(self, relation: str) -> str | None:
        links = httpx.Response(self.status, headers={"link": self.headers.get("link", "")}).links
        return next(
            (to["url"] for to in links.values() if relation in to.get("rel", "").lower().split()),
            None,
        )

    def retry_after(self) -> float | None:
        from email.utils import parsedate_to_datetime
        from time import time

        text = self.headers.get("retry-after", "").strip()
        with suppress(ValueError):
            if text[:1].isdigit():
                return float(text)
            return max(parsedate_to_datetime(text).timestamp() - time(), 0)
        return None


Send = Callable[[Request], Reply]
recorder: ContextVar[Callable[[Request, Send], Reply] | None] = ContextVar("recorder", default=None)
"""While `lackpy test` records or replays, it stands between a tool and the network."""


def recordable(outgoing: Request, really_send: Send) -> Reply:
    """`really_send` adds the credentials, so a recorder neither sees nor needs them."""
    between = recorder.get()
    return between(outgoing, really_send) if between else really_send(outgoing)


def origin(url: URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def parse_url(text: str) -> URL:
    with suppress(httpx.InvalidURL):
        if (url := URL(text)).scheme in ("http", "https") and url.host:
            return url
    raise ToolError(
        f'"{excerpt(text, 200)}" is not an address that starts with http:// or https://'
    )


def request(method: str, url: URL, headers: dict[str, str], **body: Any) -> Request:
    merged = Headers(
        {"User-Agent": f"lackpy/{__version__}", "Accept": "*/*", "Accept-Encoding": "gzip"}, "utf-8"
    )
    for name, value in headers.items():
        remember_header(name, value)
        if any(character in name + value.strip() for character in "\r\n\0"):
            raise ToolError(f'the header "{name}" holds a line break; remove it')
        merged[name] = value.strip()
    made = Request(method, url, headers=merged, **body)
    made.read()
    return made


def moved(old: Request, url: URL, *, as_get: bool = False) -> Request:
    """The request for another address. To another origin, no header that could be secret goes."""
    dropped = ("host", "content-length", *(["content-type"] if as_get else []))
    kept = (
        [*CROSS_ORIGIN_HEADERS, "content-type"] if origin(url) != origin(old.url) else old.headers
    )
    headers = {
        name: old.headers[name] for name in kept if name in old.headers and name not in dropped
    }
    if as_get:
        return request("HEAD" if old.method == "HEAD" else "GET", url, headers)
    if old.content and origin(url) != origin(old.url):
        raise ToolError(
            f"the server sends the body on to {origin(url)}; use that address if you trust it"
        )
    return request(old.method, url, headers, content=old.content or None)


@contextmanager
def stream(outgoing: Request) -> Iterator[httpx.Response]:
    """The reply, past any redirects, with its body unread. Cancelling the call cuts it off."""
    call = current_call()
    try:
        for _ in range(MAX_REDIRECTS + 1):
            call.check()
            outgoing.extensions["timeout"] = httpx.Timeout(
                call.remaining() or SILENCE_SECONDS
            ).as_dict()
            url = outgoing.url
            with _transport(url) as transport, closing(transport.handle_request(outgoing)) as reply:
                reply.request = outgoing
                if not reply.has_redirect_location:
                    with call.on_cancel(lambda: _cut(reply)):
                        yield reply
                    return
            as_get = reply.status_code == 303 or (
                reply.status_code < 303 and outgoing.method == "POST"
            )
            outgoing = moved(
                outgoing, parse_url(str(url.join(reply.headers["location"]))), as_get=as_get
            )
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise Unreachable(outgoing.url, error) from None
    raise ToolError(f"more than {MAX_REDIRECTS} redirects; check the address")


def send(outgoing: Request, limit: int = MAX_REPLY_BYTES) -> Reply:
    with stream(outgoing) as reply:
        packed = reply.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        body = bytearray()
        for chunk in reply.iter_raw():
            try:
                body += unpacker.decompress(chunk, limit + 1 - len(body)) if packed else chunk
            except zlib.error as error:
                raise ToolError(f"the reply's compression is damaged: {error}") from None
            if len(body) + len(unpacker.unused_data) > limit:
                raise ToolError(
                    f"the reply is larger than the limit of {limit:,} bytes (`max_bytes`)"
                )
        return Reply(reply.status_code, reply.headers, bytes(body), reply.request.url)


def _cut(reply: httpx.Response) -> None:
    with suppress(OSError):
        reply.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)


@contextmanager
def _transport(url: URL) -> Iterator[httpx.HTTPTransport]:
    """Lent to one request at a time: a shared pool polls all its connections for each request."""
    proxy = _proxy(url.scheme, url.netloc.decode())
    idle = _idle.setdefault((url.scheme, proxy), [])
    try:
        transport = idle.pop()
    except IndexError:
        limits = httpx.Limits(max_keepalive_connections=8, keepalive_expiry=4)
        transport = httpx.HTTPTransport(verify=_tls(url.scheme), proxy=proxy, limits=limits)
    try:
        yield transport
    finally:
        if len(idle) < MAX_IDLE_TRANSPORTS:
            idle.append(transport)
        else:
            transport.close()


@lru_cache(maxsize=256)
def _proxy(scheme: str, netloc: str) -> str | None:
    from urllib.request import getproxies_environment, proxy_bypass

    proxies = getproxies_environment()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or netloc.rsplit(":", 1)[0] in LOOPBACK or proxy_bypass(netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _tls(scheme: str) -> ssl.SSLContext:
    """Plain HTTP is spared 60 ms of loading certificates."""
    return httpx.create_ssl_context(verify=scheme == "https")
