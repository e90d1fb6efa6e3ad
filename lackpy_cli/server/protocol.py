"""The MCP server: a handler for each method, whatever the transport."""

import asyncio
from collections.abc import Awaitable, Mapping
from contextlib import ExitStack, nullcontext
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
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.requests import Request as HttpRequest

from lackpy_cli.catalog.tool import invoke
from lackpy_cli.errors import LackpyError
from lackpy_cli.providers.mcp.results import ASKS_FOR_APPROVAL
from lackpy_cli.server import proxy
from lackpy_cli.server.approval.asking import Asker, Peer
from lackpy_cli.server.approval.ledger import Ledger
from lackpy_cli.server.calls import ServedCall, relaying_progress
from lackpy_cli.server.gateway import Gateway, Request
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.log import NotOffered
from lackpy_cli.server.own import own_tool
from lackpy_cli.server.results import Result
from lackpy_cli.server.settings import Settings
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.system.cache import cache_dir
from lackpy_cli.system.serving import on_stop_signal
from lackpy_cli.version import __version__

Context = ServerRequestContext[Any, Any]

CALLER = "lackpy.caller"
"""Where an HTTP request's scope has the caller that was identified."""
NOTICES: dict[type, types.ServerNotification] = {
    ToolsListChanged: types.ToolListChangedNotification(),
    ResourcesListChanged: types.ResourceListChangedNotification(),
    PromptsListChanged: types.PromptListChangedNotification(),
}
"""What clients of the older revisions are sent, unasked, for each change."""
_SHOWS_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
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
    def __init__(self, catalog: LiveCatalog, settings: Settings, closing: ExitStack) -> None:
        self.catalog = catalog
        self.changes = InMemorySubscriptionBus()
        self.listeners = ListenHandler(self.changes)
        self.ledger = Ledger(settings.approvals or cache_dir() / "approvals")
        self._gateway = Gateway(catalog, settings, closing)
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

    async def call_tool(self, params: types.CallToolRequestParams, peer: Peer) -> Result:
        request = self._request(peer.http, params.meta)
        asker = Asker(peer, params, request.caller, self.ledger)
        wants_progress = (params.meta or {}).get("progress_token") is not None
        async with relaying_progress(peer) if wants_progress else nullcontext() as progress:
            request.progress = progress
            return await ServedCall(self._gateway, request, params, self._max_result).answer(asker)

    def _request(self, http: HttpRequest | None, meta: Mapping[str, Any] | None = None) -> Request:
        if http is None:
            return self._gateway.request(None, meta)
        return self._gateway.request(http.scope[CALLER], meta, http.headers)

    async def _add_instructions(self, ctx: Context, call_next: CallNext) -> Any:
        """A middleware. Those of the mounted servers depend on who asks, as their tools do."""
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover") or not isinstance(result, dict):
            return result
        text = proxy.instructions(self._request(ctx.request).view)
        return result | {"instructions": text} if text else result

    async def _list_tools(self, ctx: Context, params: types.PaginatedRequestParams) -> Any:
        """All on one page, since Codex and claude.ai ask for no second one."""
        if params.cursor:
            raise MCPError(types.INVALID_PARAMS, "there is one page; list again without a cursor")
        return {"tools": self._request(ctx.request).view.listing.entries(), **_UNCACHED}

    async def _call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> Any:
        session = ctx.session
        elicit = partial(session.elicit_form, related_request_id=ctx.request_id)
        is_newest = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
        shows_forms = session.check_client_capability(_SHOWS_FORMS)
        peer = Peer(
            ctx.request, shows_forms, None if is_newest else elicit, session.report_progress
        )
        return await self.call_tool(params, peer)

    async def _list_proxied(self, kind: proxy.Kind, ctx: Context, params: object) -> Any:
        request = self._request(ctx.request, ctx.meta)
        work = partial(proxy.Proxy(request.view, self._max_result).listed, kind)
        return await _relayed(self._gateway.run(request, work))

    async def _read_resource(self, ctx: Context, params: types.ReadResourceRequestParams) -> Any:
        return await self._call_proxied(ctx, proxy.READ, {"uri": str(params.uri)})

    async def _get_prompt(self, ctx: Context, params: types.GetPromptRequestParams) -> Any:
        args = {"name": params.name, "arguments": params.arguments or {}}
        return await self._call_proxied(ctx, proxy.GET, args)

    async def _call_proxied(self, ctx: Context, spec: ToolSpec, args: Mapping[str, Any]) -> Any:
        """Make the request as a tool's call, so that it is logged and audited like one."""
        request = self._request(ctx.request, ctx.meta)
        servers = proxy.Proxy(request.view, self._max_result)
        tool = own_tool(spec, servers.read if spec is proxy.READ else servers.get_prompt)
        refused = partial(self._gateway.record_refusal, request, tool, args)
        return await _relayed(self._gateway.run(request, partial(invoke, tool, args), (), refused))


async def _relayed(result: Awaitable[dict[str, Any]]) -> dict[str, Any]:
    """Only a tool has an error result. Any other failure is an error of the protocol."""
    try:
        return await result | _UNCACHED
    except LackpyError as error:
        code = types.INVALID_PARAMS if isinstance(error, NotOffered) else types.INTERNAL_ERROR
        raise MCPError(code, str(error)) from error
