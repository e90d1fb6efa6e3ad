"""The two HTTP transports, streamable HTTP and the older SSE, with lackpy's `auth` and `tls`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import Any, cast

import anyio
import httpx
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from lackpy_cli.auth import Auth, Target, auth_for
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.templates import fill
from lackpy_cli.call.threads import off_loop
from lackpy_cli.errors import LackpyError, ToolError, explain
from lackpy_cli.http import parse_url
from lackpy_cli.http.headers import configured_headers
from lackpy_cli.http.proxies import proxy_for
from lackpy_cli.http.tls import Tls
from lackpy_cli.providers.mcp.wire import (
    Attempt,
    Exchange,
    current_exchange,
    too_large,
    valid_unicode,
)
from lackpy_cli.providers.processes import MAX_OUTPUT_BYTES
from lackpy_cli.spec.specs import SourceSpec

CONNECT_SECONDS = 10
SESSION_HEADER = "mcp-session-id"

_BEFORE_SENDING = (LackpyError, httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)

_PlainSend = Callable[[httpx2.Request], Awaitable[httpx2.Response]]
_Send = Callable[[httpx2.Request, _PlainSend], Awaitable[httpx2.Response]]


class WebTransport:
    def __init__(self, source: SourceSpec) -> None:
        self._config = config = source.provider_config
        url, tls = parse_url(fill(config["url"])), Tls.of(config.get("tls"), source.folder)
        # A user and password in the address are sent by `auth_for`, like any credentials.
        self._url = str(url.copy_with(username=None, password=None))
        self._target = Target(source.name, url, tls, resource=self._url)
        self._headers = configured_headers(config.get("headers", {}))
        self._proxy = proxy_for(url)
        self._verify = tls.context()
        self.alive = True
        self.has_session = False

    def attempts(self) -> list[Attempt]:
        streamable = [Attempt(self._streamable(), "legacy"), Attempt(self._streamable(), "auto")]
        sse = [Attempt(self._sse(), "legacy")]
        # The order matters for SSE servers that take a POST for a GET, and so never answer it.
        if self._target.url.path.rstrip("/").endswith("/sse"):
            return sse + streamable
        return streamable + sse

    def failure(self, error: BaseException, exchange: Exchange) -> LackpyError | None:
        if exchange.failure:
            return exchange.failure
        status = exchange.status or HTTPStatus.OK
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return ToolError(f"the server answered HTTP {status}", self._access_hint(), status)
        if status >= HTTPStatus.BAD_REQUEST and not exchange.explained:
            hint = ""
            if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
                hint = "check `url`, which usually ends in /mcp or /sse"
            return ToolError(f"the server answered HTTP {status}", hint, status)
        return None

    def close(self) -> None:
        """The session's own task closes the client."""

    def _access_hint(self) -> str:
        if self._headers or self._config.get("auth"):
            return "check `auth` and `headers`"
        login = f"`auth: {{type: login}}` and `lackpy login {self._target.name}`"
        return f"give it a token in `auth`, or use {login}"

    @asynccontextmanager
    async def _streamable(self) -> AsyncIterator[Any]:
        self.alive, self.has_session = True, False
        async with (
            self._client(self._send) as client,
            streamable_http_client(
                self._url,
                http_client=client,
                max_sse_event_size=None,  # `_Body` has the limit, for JSON replies too.
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _sse(self) -> AsyncIterator[Any]:
        """One long GET carries every reply, and the session lasts as long as it does."""
        self.alive, self.has_session = True, True
        session = anyio.CancelScope()

        def lost() -> None:
            self.alive = False

        async def send(request: httpx2.Request, plain: _PlainSend) -> httpx2.Response:
            accepted = False
            try:
                reply = await self._send(request, plain, on_end=lost)
                accepted = not reply.is_error
                return reply
            finally:
                # After a failed POST the SDK sends nothing more, but leaves its callers waiting.
                if request.method == "POST" and not accepted:
                    lost()
                    session.cancel()

        client = self._client(send)
        with session:
            async with sse_client(
                self._url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None
            ) as streams:
                yield streams

    def _client(self, send: _Send) -> httpx2.AsyncClient:
        return _Client(
            send,
            # `_Body` reads the bytes as they arrive, before they would be unpacked.
            headers=self._headers | {"Accept-Encoding": "identity"},
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),  # A call has its own deadline.
            limits=httpx2.Limits(max_connections=None),
            verify=self._verify,
            proxy=self._proxy,
            trust_env=False,
        )

    async def _send(
        self, request: httpx2.Request, plain: _PlainSend, on_end: Callable[[], None] | None = None
    ) -> httpx2.Response:
        """Send with credentials, and note in the request's exchange what became of it."""
        exchange = current_exchange.get(None)
        # The stream for the server's own notices, and the closing DELETE, belong to no exchange.
        if exchange is None or (request.method != "POST" and on_end is None):
            exchange = Exchange("")
        request.headers.update(exchange.headers)
        try:
            reply = await self._signed(request, plain)
        except (LackpyError, httpx2.RequestError) as error:
            exchange.failure = self._failure(error)
            exchange.unsent = isinstance(error, _BEFORE_SENDING)
            # To the SDK, any other exception would end the session for every caller.
            raise httpx2.RequestError("the request was not sent") from error
        exchange.status = reply.status_code
        self.has_session |= SESSION_HEADER in reply.headers
        if "content-encoding" not in reply.headers:
            is_the_session = request.method == "GET"
            reply.stream = _Body(reply.stream, exchange, on_end if is_the_session else None)
        if reply.is_error:
            exchange.explained = b'"jsonrpc"' in await reply.aread()
        return reply

    async def _signed(self, request: httpx2.Request, plain: _PlainSend) -> httpx2.Response:
        auth = auth_for(self._config.get("auth"), self._target)
        if auth is None:
            return await plain(request)
        await off_loop(partial(_sign, auth, request))  # It may have to fetch a token.
        reply = await plain(request)
        if reply.status_code == HTTPStatus.UNAUTHORIZED and auth.renew():
            await reply.aclose()
            await off_loop(partial(_sign, auth, request))
            reply = await plain(request)
        return reply

    def _failure(self, error: Exception) -> LackpyError:
        if isinstance(error, LackpyError):
            return error
        hint = self._target.tls.hint(error) if self._target.url.scheme == "https" else ""
        return ToolError(f"the connection to the server failed: {excerpt(explain(error))}", hint)


def _sign(auth: Auth, request: httpx2.Request) -> None:
    """The SDK is built on httpx2, whose requests have the members of httpx's that signing sets."""
    auth.sign(cast(httpx.Request, request))


class _Client(httpx2.AsyncClient):
    """Hands each request to a function, along with the usual way to send it."""

    def __init__(self, send: _Send, **settings: Any) -> None:
        super().__init__(**settings)
        self._send_through = send

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        return await self._send_through(request, partial(super().send, **options))


class _Body(httpx2.AsyncByteStream):
    """A reply in whole lines of valid Unicode, with a limit on the size of each message."""

    def __init__(self, stream: Any, exchange: Exchange, on_end: Callable[[], None] | None) -> None:
        self._stream = stream
        self._exchange = exchange
        self._on_end = on_end

    async def __aiter__(self) -> AsyncIterator[bytes]:
        line = bytearray()
        size = 0
        try:
            async for chunk in self._stream:
                size += len(chunk)
                if size > MAX_OUTPUT_BYTES:
                    self._exchange.failure = too_large()
                    raise httpx2.ReadError("the reply is too large")
                if b"\n\n" in chunk or b"\n\r\n" in chunk:  # The end of an event.
                    size = 0
                whole, newline, rest = chunk.rpartition(b"\n")
                if newline:
                    yield valid_unicode(bytes(line) + whole + newline)
                    line.clear()
                line += rest
            yield valid_unicode(bytes(line))
        finally:
            if self._on_end:
                self._on_end()

    async def aclose(self) -> None:
        await self._stream.aclose()
