"""The HTTP application: its routes, who may come in, and which transport answers a message."""

import hmac
import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lackpy_cli.access.identity import WELL_KNOWN
from lackpy_cli.access.oidc import Unidentified
from lackpy_cli.call.context import Caller
from lackpy_cli.oauth.addresses import is_loopback
from lackpy_cli.server.http.legacy import LegacyTransport
from lackpy_cli.server.protocol import CALLER, ToolServer
from lackpy_cli.server.settings import Settings

MAX_REQUEST_BYTES = 4 * 2**20


class Application:
    def __init__(self, server: ToolServer, settings: Settings) -> None:
        self._server = server
        self._token = settings.token.encode()
        own_names = ["localhost", settings.address[0], socket.gethostname()]
        self._hosts = {_host_of(name) for name in [*own_names, *settings.allow_hosts]}
        self._origins = {origin.rstrip("/").lower() for origin in settings.allow_origins}
        self._legacy = LegacyTransport(server)
        self._plain = StreamableHTTPSessionManager(
            server, stateless=True, json_response=True, json_cancel_on_disconnect=True
        )
        self._streaming = StreamableHTTPSessionManager(server, stateless=True)
        self._draining = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._plain.run(), self._streaming.run():
            yield

    def drain(self) -> None:
        """End the streams that would never end by themselves; their clients reconnect elsewhere."""
        self._draining = True
        self._server.listeners.close()
        self._legacy.drain()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply_headers: dict[str, str] = {}

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(reply_headers)
            await send(message)

        try:
            app = await self._route(Request(scope, receive), reply_headers)
        except HTTPException as refusal:
            app = JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)
        except ClientDisconnect:
            return
        await app(scope, receive, send_with_headers)

    async def _route(self, request: Request, reply_headers: dict[str, str]) -> ASGIApp:
        """Return what answers the request. `reply_headers` are added to whatever it sends."""
        path, headers = request.scope["path"].rstrip("/"), request.headers
        if path in ("/health", "/healthz"):
            return self._health()
        self._check_host(request)
        # RFC 9728 puts the metadata of /mcp at the first, and older clients look at the second.
        if path in (f"{WELL_KNOWN}/mcp", WELL_KNOWN):
            reply_headers["access-control-allow-origin"] = "*"
            return _preflight(request) if request.method == "OPTIONS" else self._metadata(request)
        if path != "/mcp":
            raise HTTPException(404, "MCP is served at /mcp")
        if origin := headers.get("origin"):
            self._check_origin(origin)
            reply_headers["access-control-allow-origin"] = origin
            reply_headers["access-control-expose-headers"] = "Mcp-Session-Id, WWW-Authenticate"
            reply_headers["vary"] = "Origin"
            if request.method == "OPTIONS":  # A browser sends no token with its preflight.
                return _preflight(request)
        request.scope[CALLER] = await self._identify(request)
        takes_streams = "text/event-stream" in headers.get("accept", "")
        if request.method == "GET" and takes_streams:
            return self._legacy.listen()
        body = await _read_body(request)
        if request.method == "POST" and (app := self._legacy.route(request, body, reply_headers)):
            return app
        # Only a stream can carry progress; every other reply is plain JSON.
        transport = self._streaming if takes_streams and b'"progressToken"' in body else self._plain
        return _with_body(transport.handle_request, body)

    def _check_host(self, request: Request) -> None:
        host = _host_of(request.headers.get("host", ""))
        if host in self._hosts:
            return
        try:
            ipaddress.ip_address(host)  # DNS rebinding needs a name, so an address is safe.
        except ValueError as error:
            reason = "this Host is not accepted; the server can be given --allow-host"
            raise HTTPException(421, reason) from error

    def _check_origin(self, origin: str) -> None:
        host = _host_of(origin.partition("://")[2])
        if origin.lower() not in self._origins and not is_loopback(host):
            reason = "this Origin is not accepted; the server can be given --allow-origin"
            raise HTTPException(403, reason)

    async def _identify(self, request: Request) -> Caller | None:
        """Return the caller, under `access`. Without it, all who hold the one token are alike."""
        authorization = request.headers.get("authorization", "")
        if authenticator := self._server.catalog.authenticator:
            try:
                return await authenticator.identify(authorization)
            except Unidentified as error:
                challenge = authenticator.challenge(error, _public_url(request))
                raise HTTPException(401, str(error), {"WWW-Authenticate": challenge}) from error
        scheme, _, token = authorization.partition(" ")
        is_right = hmac.compare_digest(token.strip().encode("latin-1"), self._token)
        if self._token and not (is_right and scheme.lower() == "bearer"):
            reason = (
                "send the header `Authorization: Bearer TOKEN`, with the server's LACKPY_TOKEN, "
                "or else the token that it printed as it started"
            )
            raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
        return None

    def _health(self) -> Response:
        """It needs no token, so it only names the sources that are down. The log says why."""
        snapshot = self._server.catalog.snapshot
        if self._draining:
            return JSONResponse({"status": "draining"}, 503)
        if not snapshot.sources_down:
            return JSONResponse({"status": "ok"})
        # With tools left it stays in the balancer, since every replica has the same sources.
        status, code = ("degraded", 200) if snapshot.tools else ("unavailable", 503)
        return JSONResponse({"status": status, "sources_down": snapshot.sources_down}, code)

    def _metadata(self, request: Request) -> Response:
        """Tell a client where it can get a token."""
        authenticator = self._server.catalog.authenticator
        if metadata := authenticator and authenticator.metadata(_public_url(request)):
            return JSONResponse(metadata)
        raise HTTPException(404, "this server has no identity provider; MCP is served at /mcp")


def _public_url(request: Request) -> str:
    """Return /mcp as the client sees it. TLS ends at the balancer, which says so in a header."""
    is_secure = request.headers.get("x-forwarded-proto", "").startswith("https")
    return f"{'https' if is_secure else 'http'}://{request.headers.get('host', '')}/mcp"


def _host_of(authority: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{authority}").hostname or ""
    return ""


def _preflight(request: Request) -> Response:
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST, DELETE",
        "Access-Control-Allow-Headers": request.headers.get("access-control-request-headers", ""),
        "Access-Control-Max-Age": "600",
    }
    return Response(status_code=204, headers=allowed)


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise HTTPException(413, f"a request may have at most {MAX_REQUEST_BYTES:,} bytes")
    return bytes(body)


def _with_body(app: ASGIApp, body: bytes) -> ASGIApp:
    """Let an application read a body that has been read already."""
    unread = [{"type": "http.request", "body": body}]

    async def run(scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await app(scope, replay, send)

    return run
