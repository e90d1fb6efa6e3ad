"""A session with one MCP server, on the official SDK, for synchronous callers."""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from lackpy_cli.core.call.notices import warn
from lackpy_cli.core.call.secrets import excerpt
from lackpy_cli.core.call.threads import Task, background_loop, off_loop, wait_for
from lackpy_cli.core.errors import ToolError, explain
from lackpy_cli.core.version import __version__
from lackpy_cli.providers.processes import GRACE_SECONDS, MAX_OUTPUT_BYTES, Child

Peer = Child | tuple[str, dict[str, str]]
"""A child process, or an address and its headers."""

MAX_PAGES = 1000

# The SDK logs tracebacks for failures that reach the user here as messages.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("client").addHandler(logging.NullHandler())


class Connection:
    def __init__(self, peer: Peer, changed: Callable[[], object], made_from: str) -> None:
        """`changed` is called when the server says that its tools have."""
        self.made_from = made_from
        self._peer = peer
        self._changed = changed
        self._refusal = ""
        self._broken = False
        self._closing = asyncio.Event()
        self._client: Future[Client] = Future()
        # The session outlives the call that opens it, so it takes none of that call's context.
        start = partial(asyncio.run_coroutine_threadsafe, self._live(), background_loop())
        self._life = contextvars.Context().run(start)

    @property
    def alive(self) -> bool:
        exited = isinstance(self._peer, Child) and self._peer.process.poll() is not None
        return not (exited or self._broken or self._life.done())

    def tools(self) -> list[dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        cursors: list[str | None] = [None]
        while True:
            page = self._ask(lambda client: client.list_tools(cursor=cursors[-1]))
            found |= {tool["name"]: tool for tool in page["tools"]}
            if not page.get("nextCursor") or page["nextCursor"] in cursors:
                return list(found.values())
            cursors.append(page["nextCursor"])
            if len(cursors) > MAX_PAGES:
                warn(f"an MCP server's list goes on past {MAX_PAGES} pages; the rest is left out")
                return list(found.values())

    def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._ask(lambda client: client.call_tool(name, arguments))

    def close(self) -> None:
        background_loop().call_soon_threadsafe(self._closing.set)
        if isinstance(self._peer, Child):
            self._peer.stop(GRACE_SECONDS)
        with suppress(Exception):
            self._life.result(GRACE_SECONDS if self._client.done() else 0)
        self._life.cancel()

    def _ask(self, request: Callable[[Client], Awaitable[Any]]) -> dict[str, Any]:
        async def asked() -> Any:
            return await request(await asyncio.shield(asyncio.wrap_future(self._client)))

        try:
            result = wait_for(asked(), background_loop())
        except Exception as error:
            raise ToolError(self._explained(error)) from None
        record: dict[str, Any] = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        if getattr(result, "structured_content", None) is not None:
            record["structuredContent"] = result.structured_content
        return record

    def _explained(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        answered = isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED
        if self._refusal:
            self._broken = True
            return self._refusal
        if answered and isinstance(error, MCPError):
            return f"the server says: {excerpt(error.message)}"
        if isinstance(self._peer, Child) and (isinstance(error, MCPError) or not self.alive):
            self._broken = True
            return self._peer.exit_report()
        return f"the connection to the server failed: {excerpt(explain(error))}"

    async def _live(self) -> None:
        """One task opens and closes the client, as its cancel scopes demand."""
        transport = (
            self._pipes(self._peer) if isinstance(self._peer, Child) else self._http(*self._peer)
        )
        identity = types.Implementation(name="lackpy", version=__version__)
        client = Client(
            transport,
            client_info=identity,
            message_handler=self._noticed,
            validate_tool_results=False,
            cache=None,
        )
        try:
            async with client, anyio.create_task_group() as group:
                group.start_soon(self._listen, client)
                self._client.set_result(client)
                await self._closing.wait()
                group.cancel_scope.cancel()
        except Exception as error:
            if not self._client.done():
                self._client.set_exception(error)

    async def _noticed(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._changed()

    async def _listen(self, client: Client) -> None:
        """In the stateless revisions, changes are told only to a client that asks."""
        with suppress(Exception):
            async with client.listen(tools_list_changed=True) as events:
                async for _ in events:
                    self._changed()

    @asynccontextmanager
    async def _http(self, url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
        async def judged(reply: httpx2.Response) -> None:
            expired = reply.status_code == 404 and "mcp-session-id" in reply.request.headers
            if reply.request.method == "POST" and (expired or reply.status_code in (401, 403)):
                hint = "its session has ended; try again" if expired else "check `headers`"
                self._refusal = f"the server answered HTTP {reply.status_code}: {hint}"

        timeout = httpx2.Timeout(None, connect=10)
        async with (
            httpx2.AsyncClient(
                headers=headers, timeout=timeout, event_hooks={"response": [judged]}
            ) as http,
            streamable_http_client(url, http_client=http) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _pipes(self, child: Child) -> AsyncIterator[Any]:
        """The SDK's stdio transport, but on a `Child`, whose whole group ends with it."""
        loop = asyncio.get_running_loop()
        inbox, received = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        to_send, outbox = anyio.create_memory_object_stream[SessionMessage](0)

        def read() -> None:
            with child.stdout, suppress(anyio.BrokenResourceError):
                while line := child.stdout.readline(MAX_OUTPUT_BYTES):
                    if len(line) >= MAX_OUTPUT_BYTES:
                        self._refusal = (
                            f"the server's message is past the limit of {MAX_OUTPUT_BYTES:,} bytes"
                        )
                        break
                    with suppress(ValueError):  # A banner or a log line.
                        message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                        asyncio.run_coroutine_threadsafe(
                            inbox.send(SessionMessage(message)), loop
                        ).result()
            loop.call_soon_threadsafe(inbox.close)

        async def write() -> None:
            async for each in outbox:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
                await off_loop(partial(child.send, line.encode()))

        Task(read)
        async with received, to_send, outbox, anyio.create_task_group() as group:
            group.start_soon(write)
            yield received, to_send
            group.cancel_scope.cancel()
