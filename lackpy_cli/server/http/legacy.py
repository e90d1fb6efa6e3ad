"""HTTP for the revisions that open with `initialize`, with no state kept for any client.

The SDK's stateless transport cannot put a question to such a client, and does not notice when
one cancels or disconnects. Its stateful one would tie each client to one replica. So this is a
transport of lackpy's own: it keeps a few sessions open with `Server.run`, one for each kind of
client, and passes each POST through the one that fits.
"""

import asyncio
import json
import math
import os
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import anyio
import mcp_types as types
from mcp.server.subscriptions import ServerEvent
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from lackpy_cli.errors import LackpyError
from lackpy_cli.server.approval.ledger import Ledger
from lackpy_cli.server.http.admission import Headers, Refusal
from lackpy_cli.server.protocol import CALLER, NOTICES, ToolServer
from lackpy_cli.server.results import error_result

T = TypeVar("T")

SESSION_HEADER = "mcp-session-id"
MAX_LISTENERS = 1024
PING_SECONDS = 15
"""Balancers end a stream that is silent for long."""
POLL_SECONDS = 0.05
_CAN_ASK = ".asks"
"""Ends the session id of a client that can ask its user, so that every replica knows it can."""
_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}

Message = dict[str, Any]
"""A JSON-RPC message, without its `jsonrpc` member."""


class _Sender(NamedTuple):
    """Nobody else may cancel this client's calls, or answer for it."""

    subject: str | None
    session: str


class LegacyTransport:
    def __init__(self, server: ToolServer) -> None:
        self._server = server
        self._sessions: dict[tuple[str, bool], _Session] = {}
        """By revision, and by whether the client can ask its user."""
        self._cancellers: dict[tuple[_Sender, types.RequestId], Callable[[], None]] = {}
        self._listeners: set[asyncio.Queue[Message | None]] = set()
        self._draining = False

    def read(self, scope: Scope, headers: Headers, body: bytes) -> types.JSONRPCRequest | None:
        """The request in a POST. None for what the SDK answers: newer revisions, and the rest."""
        is_legacy = _revision(headers) in HANDSHAKE_PROTOCOL_VERSIONS
        if not is_legacy or not _is_json_post(scope, headers):
            return None
        try:
            return types.JSONRPCRequest.model_validate_json(body)
        except ValueError:
            self._take_notice(_sender(scope, headers), body)
            return None

    async def answer(
        self,
        request: types.JSONRPCRequest,
        scope: Scope,
        headers: Headers,
        receive: Receive,
        send: Send,
    ) -> None:
        """The reply is plain JSON, unless something goes before it, which makes it a stream."""
        sender = _sender(scope, headers)
        takes_streams = "text/event-stream" in headers["accept"]
        kind = _revision(headers), takes_streams and sender.session.endswith(_CAN_ASK)
        if kind not in self._sessions:
            self._sessions[kind] = _Session(self._server, *kind)
        exchange = _Exchange(self._sessions[kind], request, scope, sender, self._server.ledger)

        async def cancel_on_disconnect() -> None:
            await receive()  # The body has been read, so nothing but a disconnect can come.
            exchange.cancel()

        watcher = asyncio.create_task(cancel_on_disconnect())
        self._cancellers[sender, request.id] = exchange.cancel
        try:
            message = await exchange.for_client.get()
            while "method" in message and not takes_streams:
                message = await exchange.for_client.get()
            if "method" in message:
                watcher.cancel()  # A streaming response watches for the disconnect itself.
                response = _stream(exchange.events(message))
            else:
                response = Response(_encoded(message), media_type="application/json")
            await response(scope, receive, send)
        finally:
            self._cancellers.pop((sender, request.id), None)
            watcher.cancel()
            exchange.cancel()

    def listen(self) -> Response:
        """The reply to a GET: a stream on which a client hears that a list has changed."""
        if len(self._listeners) >= MAX_LISTENERS:
            raise Refusal(503, "too many clients are listening")
        return _stream(self._notices())

    def drain(self) -> None:
        """End the streams that never end by themselves. Their clients reconnect elsewhere."""
        self._draining = True
        for listener in self._listeners:
            listener.put_nowait(None)

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def _notices(self) -> AsyncIterator[bytes]:
        notices: asyncio.Queue[Message | None] = asyncio.Queue()

        def note(change: ServerEvent) -> None:
            # More than one of each kind would tell a client that is not reading nothing new.
            if notices.qsize() < 2 * len(NOTICES):
                notices.put_nowait({"method": NOTICES[type(change)]})

        self._listeners.add(notices)
        unsubscribe = self._server.changes.subscribe(note)
        try:
            notice = None
            while not self._draining:
                yield _event(notice)
                notice = await _next_in_time(notices)
        finally:
            unsubscribe()
            self._listeners.discard(notices)

    def _take_notice(self, sender: _Sender, body: bytes) -> None:
        """Act on a cancellation or an answer. The SDK acknowledges them, and would drop them."""
        if not sender.session:
            return
        with suppress(ValueError, RecursionError):
            match json.loads(body):
                case {
                    "method": "notifications/cancelled",
                    "params": {"requestId": str() | int() as request_id},
                } if cancel := self._cancellers.get((sender, request_id)):
                    cancel()
                case {"id": str(question)} as answer if "method" not in answer:
                    self._server.ledger.deliver_answer(repr((*sender, question)), answer)


def new_session_id(initialize: types.JSONRPCRequest) -> str:
    """No state is kept under it. A client needs one to listen, to cancel and to answer."""
    session = os.urandom(16).hex()
    match initialize.params:
        # An empty capability is older than the modes, and means that the client shows forms.
        case {"capabilities": {"elicitation": dict(modes)}} if (
            "form" in modes or "url" not in modes
        ):
            return session + _CAN_ASK
    return session


class _Session:
    """An initialized session with the server, which many clients' requests share."""

    def __init__(self, server: ToolServer, revision: str, can_ask: bool) -> None:
        self.waiting: dict[types.RequestId | None, _Exchange] = {}
        """The requests that have yet to be answered."""
        self._to_server, incoming = anyio.create_memory_object_stream[Any](math.inf)
        outgoing, self._from_server = anyio.create_memory_object_stream[SessionMessage](math.inf)
        self._running = asyncio.gather(
            server.run(incoming, outgoing, server.create_initialization_options()), self._route()
        )
        hello = {
            "protocolVersion": revision,
            "capabilities": {"elicitation": {"form": {}}} if can_ask else {},
            "clientInfo": {"name": "http", "version": ""},
        }
        self.send({"id": "hello", "method": "initialize", "params": hello})
        self.send({"method": "notifications/initialized"})

    def send(self, message: Message, scope: Scope | None = None) -> None:
        """`scope` is that of the HTTP request, from which the handler learns who calls."""
        checked = types.jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0", **message})
        metadata = ServerMessageMetadata(request_context=Request(scope)) if scope else None
        with suppress(anyio.ClosedResourceError):  # The server has stopped meanwhile.
            self._to_server.send_nowait(SessionMessage(checked, metadata))

    async def close(self) -> None:
        self._to_server.close()
        await self._running

    async def _route(self) -> None:
        async for each in self._from_server:
            if isinstance(each.message, types.JSONRPCResponse | types.JSONRPCError):
                exchange = self.waiting.pop(each.message.id, None)
            else:
                exchange = self.waiting.get(getattr(each.metadata, "related_request_id", None))
            if exchange:
                exchange.deliver(each.message)


class _Exchange:
    """One client's request in a shared session, where it has an id that no other request has."""

    def __init__(
        self,
        session: _Session,
        request: types.JSONRPCRequest,
        scope: Scope,
        sender: _Sender,
        ledger: Ledger,
    ) -> None:
        self.for_client: asyncio.Queue[Message] = asyncio.Queue()
        """Notices and questions, which have a `method`, and then the reply."""
        self._session = session
        self._sender = sender
        self._ledger = ledger
        self._clients_id = request.id
        self._id = os.urandom(16).hex()
        self._questions: list[asyncio.Task[None]] = []
        session.waiting[self._id] = self
        session.send({"id": self._id, "method": request.method, "params": request.params}, scope)

    def deliver(self, message: types.JSONRPCMessage) -> None:
        match message:
            case types.JSONRPCResponse():
                self.for_client.put_nowait({"id": self._clients_id, "result": message.result})
            case types.JSONRPCError():
                error = message.error.model_dump(mode="json", exclude_none=True)
                self.for_client.put_nowait({"id": self._clients_id, "error": error})
            case types.JSONRPCRequest():
                self._questions.append(asyncio.create_task(self._ask(message)))
            case types.JSONRPCNotification(method="notifications/progress"):
                self.for_client.put_nowait({"method": message.method, "params": message.params})

    def cancel(self) -> None:
        """Stop whatever is still under way."""
        for question in self._questions:
            question.cancel()
        if self._session.waiting.pop(self._id, None):
            notice = {"method": "notifications/cancelled", "params": {"requestId": self._id}}
            self._session.send(notice)
            result = error_result("the call was cancelled")
            self.for_client.put_nowait({"id": self._clients_id, "result": result})

    async def events(self, message: Message | None) -> AsyncIterator[bytes]:
        """The stream that starts with `message`, and ends with the reply."""
        while message is None or "method" in message:
            yield _event(message)
            message = await _next_in_time(self.for_client)
        yield _event(message)

    async def _ask(self, question: types.JSONRPCRequest) -> None:
        """The answer is a POST of its own, which any replica may get. The ledger passes it on."""
        public_id = os.urandom(16).hex()
        try:
            with self._ledger.awaiting_answer(repr((*self._sender, public_id))) as look:
                request = {"id": public_id, "method": question.method, "params": question.params}
                self.for_client.put_nowait(request)
                while (answer := look()) is None:
                    await asyncio.sleep(POLL_SECONDS)
        except LackpyError as error:
            answer = {"error": {"message": str(error)}}
        self._session.send({"id": question.id, **_outcome(answer)})


def _outcome(answer: object) -> Message:
    """A client's answer as a valid result or error, whatever it sent."""
    match answer:
        case {"result": dict(result)}:
            return {"result": result}
        case {"error": {"message": str(reason)}}:
            return {"error": {"code": types.INTERNAL_ERROR, "message": reason}}
    return {"error": {"code": types.INVALID_REQUEST, "message": "the answer has no result"}}


def _revision(headers: Headers) -> str:
    return headers.get("mcp-protocol-version", types.DEFAULT_NEGOTIATED_VERSION)


def _sender(scope: Scope, headers: Headers) -> _Sender:
    caller = scope[CALLER]
    return _Sender(caller and caller.subject, headers.get(SESSION_HEADER, ""))


def _is_json_post(scope: Scope, headers: Headers) -> bool:
    sends_json = headers.get("content-type", "").startswith("application/json")
    accept = headers.get("accept", "")
    takes_json = "application/json" in accept or "*/*" in accept
    return scope["method"] == "POST" and sends_json and takes_json


async def _next_in_time(queue: asyncio.Queue[T]) -> T | None:
    """None when it is time for a ping."""
    with suppress(TimeoutError):
        return await asyncio.wait_for(queue.get(), PING_SECONDS)
    return None


def _encoded(message: Message) -> bytes:
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace")


def _event(message: Message | None) -> bytes:
    """A server-sent event, or for None a ping."""
    if message is None:
        return b": ping\n\n"
    return b"event: message\ndata: " + _encoded(message) + b"\n\n"


def _stream(events: AsyncIterator[bytes]) -> Response:
    return StreamingResponse(events, headers=_STREAM_HEADERS, media_type="text/event-stream")
