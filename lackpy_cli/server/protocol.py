"""The MCP server: a handler for each method, whatever the transport."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import mcp_types as types
from mcp.server.context import CallNext, ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ResourcesListChanged,
    ToolsListChanged,
)
from mcp.shared.exceptions import MCPError

from lackpy_cli.call.context import current_call
from lackpy_cli.catalog.tool import Tool, invoke
from lackpy_cli.errors import LackpyError
from lackpy_cli.providers.mcp.results import ASKS_FOR_APPROVAL, WARNINGS_KEY
from lackpy_cli.server import proxy
from lackpy_cli.server.approval.asking import Asker
from lackpy_cli.server.approval.ledger import Ledger
from lackpy_cli.server.calls import ServedCall
from lackpy_cli.server.gateway import Gateway, Request
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.log import NotOffered
from lackpy_cli.server.observers import Observers
from lackpy_cli.server.progress import relaying_progress
from lackpy_cli.server.settings import Settings
from lackpy_cli.system.cache import cache_dir
from lackpy_cli.system.serving import on_stop_signal
from lackpy_cli.version import __version__

Context = ServerRequestContext[Any, Any]

CALLER = "lackpy.caller"
"""Where an HTTP request's scope has the caller that was identified."""
NOTICES: dict[type, str] = {
    ToolsListChanged: "notifications/tools/list_changed",
    ResourcesListChanged: "notifications/resources/list_changed",
    PromptsListChanged: "notifications/prompts/list_changed",
}
# A list depends on who asks and on the manifests of the moment, so no client may keep one.
_UNCACHED = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def stop_event() -> asyncio.Event:
    """An event that SIGINT or SIGTERM sets. A second signal does not wait for calls to end."""
    stop = asyncio.Event()

    def stop_or_hurry() -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    on_stop_signal(stop_or_hurry)
    return stop


class ToolServer(Server[Any]):
    def __init__(self, catalog: LiveCatalog, settings: Settings, observers: Observers) -> None:
        self.catalog = catalog
        self.changes = InMemorySubscriptionBus()
        self.listeners = ListenHandler(self.changes)
        self.ledger = Ledger(settings.approvals or cache_dir() / "approvals")
        self._gateway = Gateway(catalog, settings.max_calls, observers.links)
        self._observers = observers
        self._max_result = settings.max_result
        self._changes = settings.changes
        super().__init__(
            "lackpy",
            version=__version__,
            on_subscriptions_listen=self.listeners,
            # No argument travels in a header, so the SDK need not list the tools for each call.
            get_tool_input_schema=lambda name: None,
        )
        self.middleware.append(self._add_instructions)
        page = types.PaginatedRequestParams
        add = self.add_request_handler
        add("tools/list", page, self._list_tools)
        add("tools/call", types.CallToolRequestParams, self._call_tool)
        add("resources/list", page, partial(self._list_proxied, proxy.RESOURCES))
        add("resources/templates/list", page, partial(self._list_proxied, proxy.TEMPLATES))
        add("resources/read", types.ReadResourceRequestParams, self._read_resource)
        add("prompts/list", page, partial(self._list_proxied, proxy.PROMPTS))
        add("prompts/get", types.GetPromptRequestParams, self._get_prompt)

    def get_capabilities(
        self, notification_options: Any = None, *args: Any, **options: Any
    ) -> types.ServerCapabilities:
        announced = NotificationOptions(
            tools_changed=True, resources_changed=True, prompts_changed=True
        )
        capabilities = super().get_capabilities(announced, *args, **options)
        has_roles = self.catalog.authenticator is not None
        if self._changes == "ask" or (self._changes == "allow" and has_roles):
            capabilities.experimental = {ASKS_FOR_APPROVAL: {}}
        if not self.catalog.snapshot.proxied:
            capabilities.resources = capabilities.prompts = None
        elif capabilities.resources:
            capabilities.resources.subscribe = False
        return capabilities

    async def announce(self) -> None:
        await self.changes.publish(ToolsListChanged())
        if self.catalog.snapshot.proxied:
            await self.changes.publish(ResourcesListChanged())
            await self.changes.publish(PromptsListChanged())

    async def _add_instructions(self, ctx: Context, call_next: CallNext) -> Any:
        """A middleware. Those of the mounted servers depend on who asks, as their tools do."""
        result = await call_next(ctx)
        # The sessions that HTTP clients share are opened by no caller, and nobody reads the reply.
        has_reader = ctx.request is not None or self.catalog.authenticator is None
        if ctx.method in ("initialize", "server/discover") and has_reader:
            text = proxy.instructions(self._request(ctx).view)
            if text and isinstance(result, dict):
                return result | {"instructions": text}
        return result

    def _request(self, ctx: Context) -> Request:
        caller, headers = None, None
        if ctx.request is not None:
            caller, headers = ctx.request.scope[CALLER], ctx.request.headers
        trace = self._observers.trace_of(ctx.meta, headers)
        return Request(self.catalog.snapshot.view(caller), caller, trace)

    async def _list_tools(self, ctx: Context, params: types.PaginatedRequestParams) -> Any:
        """All on one page, since Codex and claude.ai ask for no second one."""
        if params.cursor:
            raise MCPError(types.INVALID_PARAMS, "there is one page; list again without a cursor")
        return {"tools": self._request(ctx).view.listing.entries(), **_UNCACHED}

    async def _call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> Any:
        request = self._request(ctx)
        asker = Asker(ctx, params, request.caller, self.ledger)
        if not ctx.meta or ctx.meta.get("progress_token") is None:
            return await ServedCall(self._gateway, request, params, self._max_result).answer(asker)
        async with relaying_progress(ctx.session) as progress:
            request = replace(request, progress=progress)
            return await ServedCall(self._gateway, request, params, self._max_result).answer(asker)

    async def _list_proxied(
        self, kind: proxy.Kind, ctx: Context, params: types.PaginatedRequestParams
    ) -> Any:
        request = self._request(ctx)

        def listed() -> dict[str, Any]:
            items = proxy.Proxy(request.view, self._max_result).listed(kind)
            result = {kind.field: items, **_UNCACHED}
            if warnings := current_call().warnings:
                result["_meta"] = {WARNINGS_KEY: warnings}
            return result

        try:
            return await self._gateway.run(request, listed)
        except LackpyError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error

    async def _read_resource(self, ctx: Context, params: types.ReadResourceRequestParams) -> Any:
        request = self._request(ctx)
        tool = proxy.Proxy(request.view, self._max_result).read_tool()
        return await self._relay(request, tool, {"uri": str(params.uri)})

    async def _get_prompt(self, ctx: Context, params: types.GetPromptRequestParams) -> Any:
        request = self._request(ctx)
        tool = proxy.Proxy(request.view, self._max_result).prompt_tool()
        args = {"name": params.name, "arguments": params.arguments or {}}
        return await self._relay(request, tool, args)

    async def _relay(self, request: Request, tool: Tool, args: Mapping[str, Any]) -> Any:
        try:
            result = await self._gateway.call(request, tool, args, partial(invoke, tool, args))
        except NotOffered as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from error
        except LackpyError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error
        return result | _UNCACHED
