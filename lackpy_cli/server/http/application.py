"""The HTTP application: its routes, and which transport answers a message."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from http import HTTPStatus

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from lackpy_cli.server.http.admission import Admission, Headers, Refusal, public_url
from lackpy_cli.server.http.legacy import SESSION_HEADER, LegacyTransport, new_session_id
from lackpy_cli.server.protocol import CALLER, ToolServer
from lackpy_cli.server.settings import Settings

MAX_REQUEST_BYTES = 4 * 2**20
_WELL_KNOWN = "/.well-known/oauth-protected-resource"
METADATA_PATHS = (f"{_WELL_KNOWN}/mcp", _WELL_KNOWN)
"""Where RFC 9728 puts the metadata of /mcp, and where older clients look."""

Added = dict[str, str]
"""Headers for the reply, whoever makes it."""


class Application:
    def __init__(self, server: ToolServer, settings: Settings) -> None:
        self._server = server
        self._admission = Admission(server.catalog, settings)
        self._legacy = LegacyTransport(server)
        self._plain = StreamableHTTPSessionManager(
            server, stateless=True, json_response=True, json_cancel_on_disconnect=True
        )
        self._streaming = StreamableHTTPSessionManager(server, stateless=True)
        self._draining = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._plain.run(), self._streaming.run(), aclosing(self._legacy):
            yield

    def drain(self) -> None:
        """End the streams that would never end by themselves; their clients reconnect elsewhere."""
        self._draining = True
        self._server.listeners.close()
        self._legacy.drain()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        added: Added = {}

        async def send_with_added(message: Message) -> None:
            if message["type"] == "http.response.start":
                pairs = [(name.encode(), value.encode("latin-1")) for name, value in added.items()]
                message["headers"] = [*message.get("headers", ()), *pairs]
            await send(message)

        try:
            if response := await self._route(scope, headers, added):
                await response(scope, receive, send_with_added)
            else:
                await self._answer_message(scope, headers, added, receive, send_with_added)
        except Refusal as refusal:
            response = JSONResponse({"error": str(refusal)}, refusal.status, refusal.headers)
            await response(scope, receive, send_with_added)

    async def _route(self, scope: Scope, headers: Headers, added: Added) -> Response | None:
        """The response, or None for an MCP message from a caller who may send it."""
        path, method = scope["path"].rstrip("/"), scope["method"]
        if path in ("/health", "/healthz"):
            return self._health()
        if path in METADATA_PATHS:
            return self._metadata(method, headers)
        if path != "/mcp":
            raise Refusal(404, "MCP is served at /mcp")
        self._admission.check_host(headers)
        if origin := headers.get("origin"):
            self._admission.check_origin(origin)
            added["access-control-allow-origin"] = origin
            added["access-control-expose-headers"] = "Mcp-Session-Id, WWW-Authenticate"
            added["vary"] = "Origin"
            if method == "OPTIONS":  # A browser sends no token with its preflight.
                return _preflight(headers)
        scope[CALLER] = await self._admission.identify(headers)
        if method == "GET" and "text/event-stream" in headers.get("accept", ""):
            return self._legacy.listen()
        return None

    async def _answer_message(
        self, scope: Scope, headers: Headers, added: Added, receive: Receive, send: Send
    ) -> None:
        body = await _read_body(receive)
        if request := self._legacy.read(scope, headers, body):
            if request.method != "initialize":
                return await self._legacy.answer(request, scope, headers, receive, send)
            added[SESSION_HEADER] = new_session_id(request)
        # Only a stream can carry progress; every other reply is plain JSON.
        streams = b'"progressToken"' in body and "text/event-stream" in headers.get("accept", "")
        transport = self._streaming if streams else self._plain
        return await transport.handle_request(scope, _replaying(body, receive), send)

    def _health(self) -> Response:
        """It needs no token, so it names the sources that are down, and the log says why."""
        snapshot = self._server.catalog.snapshot
        if self._draining:
            return JSONResponse({"status": "draining"}, HTTPStatus.SERVICE_UNAVAILABLE)
        if not snapshot.sources_down:
            return JSONResponse({"status": "ok"})
        # With tools left it stays in the balancer, since every replica has the same sources.
        status, code = "degraded", HTTPStatus.OK
        if not snapshot.tools:
            status, code = "unavailable", HTTPStatus.SERVICE_UNAVAILABLE
        return JSONResponse({"status": status, "sources_down": snapshot.sources_down}, code)

    def _metadata(self, method: str, headers: Headers) -> Response:
        """RFC 9728: where a client can get a token. It is public, so any page may read it."""
        self._admission.check_host(headers)
        authenticator = self._server.catalog.authenticator
        metadata = authenticator and authenticator.metadata(public_url(headers))
        if not metadata:
            raise Refusal(404, "this server has no identity provider; MCP is served at /mcp")
        response = _preflight(headers) if method == "OPTIONS" else JSONResponse(metadata)
        response.headers["Access-Control-Allow-Origin"] = "*"
        return response


def _preflight(headers: Headers) -> Response:
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST, DELETE",
        "Access-Control-Allow-Headers": headers.get("access-control-request-headers", ""),
        "Access-Control-Max-Age": "600",
    }
    return Response(status_code=204, headers=allowed)


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "the request ended early")
        body += message.get("body", b"")
        if len(body) > MAX_REQUEST_BYTES:
            raise Refusal(413, f"a request may have at most {MAX_REQUEST_BYTES:,} bytes")
        if not message.get("more_body"):
            return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    """`receive`, as it was before the body was read."""
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
