"""What is served, and to whom. One snapshot answers the list, the calls and code mode alike."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_REQUEST

from lackpy_cli.access.roles import Permit, Roles
from lackpy_cli.call.context import Caller, Interceptor
from lackpy_cli.catalog.kits import Kit, flatten, resolve_kit
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall
from lackpy_cli.errors import LackpyError
from lackpy_cli.server.codemode import code_mode_tools
from lackpy_cli.server.limits import refuse_changes
from lackpy_cli.server.listing import Listing
from lackpy_cli.server.own import is_own
from lackpy_cli.server.settings import Settings
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.provider import BaseProvider
from lackpy_cli.spec.specs import SourceSpec

MAX_VIEWS = 1024

Proxied = list[tuple[SourceSpec, BaseProvider]]
"""Mounted servers whose resources and prompts are passed on."""


class Snapshot:
    """The catalog at one moment, within the server's flags."""

    def __init__(
        self, service: LackpyService, settings: Settings, missing: Callable[[LackpyError], object]
    ) -> None:
        self.settings = settings
        self.toolbox = service.toolbox
        self.tools: Kit = {}
        self.withheld: dict[str, list[str]] = {}
        """Names, by the reason."""
        self.roles: Roles | None = None
        self._select_tools(service, missing)
        self.sources_down = [mount.name for mount in self.toolbox.mounts if mount.failure]
        self.proxied = self._select_proxied(service)
        self.everything = View(self, None)
        self._view_for = lru_cache(MAX_VIEWS)(partial(View, self))

    def view(self, caller: Caller | None) -> "View":
        if self.roles is None:
            return self.everything
        if caller is None:  # The request came in just before `access` was first declared.
            raise MCPError(INVALID_REQUEST, "this server now needs to know who you are; try again")
        return self._view_for(self.roles.permit(caller))

    def _select_tools(
        self, service: LackpyService, missing: Callable[[LackpyError], object]
    ) -> None:
        members, kits = self.settings.kit or ["*"], service.project.kits
        named = {name for _, name in flatten(members, kits)}
        selected = resolve_kit(members, service.toolbox, kits, missing=missing)
        providers = {tool.spec.provider for tool in selected.values()}
        find = service.toolbox.providers.find
        reaching_files = {name for name in providers if find(name).reaches_files}
        for name, tool in sorted(selected.items()):
            if tool.spec.provider in reaching_files and (tool.alias_of or name) not in named:
                self._withhold(name, "a file tool that no --kit names")
            elif not tool.spec.read_only and self.settings.changes == "deny":
                self._withhold(name, "not read-only; --allow-changes or --changes ask offers it")
            else:
                self.tools[name] = tool

    def _withhold(self, name: str, reason: str) -> None:
        self.withheld.setdefault(reason, []).append(name)

    def _select_proxied(self, service: LackpyService) -> Proxied:
        """A kit cannot name a resource, so it takes in the servers that it has a tool of."""
        in_kit = {tool.spec.source.name for tool in self.tools.values() if tool.spec.source}
        proxied = []
        for source in service.project.sources:
            provider = service.toolbox.providers.find(source.provider)
            if provider.proxies and (not self.settings.kit or source.name in in_kit):
                proxied.append((source, provider))
        return proxied


class View:
    """What one caller has of a snapshot: all of it, or what the caller's roles permit."""

    def __init__(self, snapshot: Snapshot, permit: Permit | None) -> None:
        self.permit = permit
        self._snapshot = snapshot
        self._settings = snapshot.settings
        self.tools: Kit = permit.tools if permit else snapshot.tools
        self.links: list[Interceptor] = []
        if permit:
            self.links.append(self._check_role)
        if self._settings.changes == "deny":
            self.links.append(refuse_changes)

    @cached_property
    def listing(self) -> Listing:
        has_no_role = self.permit is not None and not self.tools
        if has_no_role or not self._settings.code_mode:
            return Listing(self.tools)
        return Listing(code_mode_tools(self.tools))

    @cached_property
    def proxied(self) -> Proxied:
        if self.permit is None:
            return self._snapshot.proxied
        return [pair for pair in self._snapshot.proxied if self.permit.reads_source(pair[0].name)]

    @cached_property
    def may_ask(self) -> bool:
        """Whether a program of this caller's could come to a change that needs approval."""
        if self._settings.changes != "allow":
            return self._settings.changes == "ask"
        return bool(self.permit and any(role.changes == "ask" for role in self.permit.roles))

    def planned_tool(self, name: str) -> Tool | None:
        """A tool in a plan: one of the caller's, or one that a saved program of theirs calls."""
        return self.tools.get(name) or self._snapshot.toolbox.get(name)

    def must_ask(self, tool: Tool) -> bool:
        """Whether a person has to approve each call of this tool."""
        if tool.spec.read_only:
            return False
        rule = self.permit.changes(tool) if self.permit else self._settings.changes
        return rule == "ask"

    def _check_role(self, call: ToolCall, proceed: Proceed) -> Any:
        if self.permit is None or is_own(call.tool):
            return proceed(call)
        return self.permit.link(call, proceed)
