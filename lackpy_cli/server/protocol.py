"""The MCP server: lists, calls and notices, whatever the transport."""

import asyncio
import base64
import time
from bisect import bisect_right
from collections.abc import Hashable
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError

from lackpy_cli.catalog.tool import Tool
from lackpy_cli.core.call.secrets import excerpt
from lackpy_cli.core.call.threads import off_loop
from lackpy_cli.core.errors import LackpyError, did_you_mean
from lackpy_cli.core.text.values import to_text
from lackpy_cli.core.version import __version__
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.log import log

Context = ServerRequestContext[Any, Any]

PAGE_SIZE = 200
MAX_WAITING = 1024
SESSION_HEADER = "mcp-session-id"
_CURSOR = "after:"
_PICTURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


class ToolServer(Server[Any]):
    def __init__(self, catalog: LiveCatalog, max_calls: int) -> None:
        self.catalog = catalog
        self.changes = InMemorySubscriptionBus()
        self.listeners = ListenHandler(self.changes)
        self._slots = asyncio.Semaphore(max_calls)
        self._room = max_calls + MAX_WAITING
        self._running: dict[Hashable, asyncio.Timeout] = {}
        super().__init__(
            "lackpy",
            version=__version__,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=self.listeners,
            # No argument travels in a header, so the SDK need not list the tools for each call.
            get_tool_input_schema=lambda name: None,
        )
        self.middleware.clear()

    def create_initialization_options(self, *args: Any, **options: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    def get_capabilities(
        self, notification_options: Any = None, *args: Any, **options: Any
    ) -> types.ServerCapabilities:
        return super().get_capabilities(NotificationOptions(tools_changed=True), *args, **options)

    async def announce(self) -> None:
        await self.changes.publish(ToolsListChanged())

    def cancel(self, session: str, request_id: Hashable) -> None:
        if running := self._running.get((session, request_id)):
            running.reschedule(0)

    async def _list(
        self, ctx: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        """A cursor is the last name sent, so any replica can give the next page."""
        cursor = (params and params.cursor) or _CURSOR
        if not cursor.startswith(_CURSOR):
            raise MCPError(
                types.INVALID_PARAMS, "this cursor is not one of ours; list again without one"
            )
        listing = self.catalog.offer.listing
        start = bisect_right(listing, cursor.removeprefix(_CURSOR), key=lambda tool: tool["name"])
        page = listing[start : start + PAGE_SIZE]
        more = _CURSOR + page[-1]["name"] if start + PAGE_SIZE < len(listing) else None
        return types.ListToolsResult(
            tools=list(map(types.Tool.model_validate, page)), next_cursor=more
        )

    async def _call(
        self, ctx: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        start, facts = time.perf_counter(), {"outcome": "cancelled"}
        name = params.name if params.name in self.catalog.offer.tools else excerpt(params.name, 80)
        try:
            if (tool := self.catalog.offer.tools.get(name)) is None:
                facts["outcome"] = "unknown"
                hint = did_you_mean(name, self.catalog.offer.tools) or "list the tools again"
                raise MCPError(types.INVALID_PARAMS, f'unknown tool "{name}"; {hint}')
            result = _result(await self._run(ctx, tool, params.arguments or {}))
            facts["outcome"] = "ok"
            return result
        except LackpyError as error:
            # The message may quote the caller's data, so only the caller gets it.
            facts = {"outcome": "error", "error": type(error).__name__}
            return types.CallToolResult(content=[_text(excerpt(str(error), 10_000))], is_error=True)
        except TimeoutError:
            return types.CallToolResult(content=[_text("the call was cancelled")], is_error=True)
        finally:
            log(
                "call",
                tool=name,
                duration_ms=round((time.perf_counter() - start) * 1000, 2),
                **facts,
            )

    async def _run(self, ctx: Context, tool: Tool, args: dict[str, Any]) -> Any:
        if len(self.catalog.in_flight) >= self._room:
            raise LackpyError("the server is busy, and did not make this call; try again later")
        offer = self.catalog.offer
        key = (ctx.request and ctx.request.headers.get(SESSION_HEADER), ctx.request_id)
        with self.catalog.in_use():
            try:
                async with asyncio.timeout(None) as self._running[key], self._slots:
                    return await off_loop(lambda: offer.call(tool, args), tool.binding.timeout())
            finally:
                self._running.pop(key, None)


def _text(text: str) -> types.TextContent:
    return types.TextContent(text=text.encode(errors="replace").decode())


def _result(value: Any) -> types.CallToolResult:
    if isinstance(value, bytes):
        return types.CallToolResult(content=[_binary(value)])
    text = to_text(value)
    block = _text(text)
    if isinstance(value, str) or block.text != text:
        return types.CallToolResult(content=[block])
    # The older revisions allow only an object, so any other value is wrapped in one.
    is_object = isinstance(value, dict) and list(value) != ["result"]
    return types.CallToolResult(
        content=[block], structured_content=value if is_object else {"result": value}
    )


def _binary(value: bytes) -> types.ContentBlock:
    data = base64.b64encode(value).decode()
    if kind := next((kind for start, kind in _PICTURES.items() if value.startswith(start)), None):
        return types.ImageContent(data=data, mime_type=kind)
    blob = types.BlobResourceContents(
        uri="lackpy:result", mime_type="application/octet-stream", blob=data
    )
    return types.EmbeddedResource(resource=blob)
