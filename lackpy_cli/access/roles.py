"""What each caller may do under the manifests' roles, and the link that holds them to it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from lackpy_cli.access.claims import fill_claims, satisfies
from lackpy_cli.access.declared import CHANGES, Changes, Role, catalog_name, resolve_roles
from lackpy_cli.access.rates import RateLimiter
from lackpy_cli.call.context import Caller
from lackpy_cli.call.templates import fill
from lackpy_cli.catalog.kits import Kit, NamedKits
from lackpy_cli.catalog.tool import Proceed, Tool, ToolCall
from lackpy_cli.catalog.toolbox import Toolbox
from lackpy_cli.errors import AccessDenied, LackpyError
from lackpy_cli.spec.validation import fixed_value

MAX_PERMITS = 4096
_ASK_OPERATOR = "ask this server's operator"


class Roles:
    """The roles at one moment: make a new one when the manifests or the catalog change."""

    def __init__(
        self,
        access: Mapping[str, Any] | None,
        toolbox: Toolbox,
        kits: NamedKits,
        *,
        ceiling: Kit | None = None,
        changes: Changes = "allow",
        rates: RateLimiter | None = None,
    ) -> None:
        """No caller is offered more than `ceiling`, or may change more freely than `changes`.

        `rates` should outlive this object, so that a reload resets nobody's count.
        """
        self.ceiling = ceiling
        self.changes = changes
        self.rates = rates
        with toolbox.providers.environment.active():
            self._roles = [
                replace(role, when=fill(dict(role.when)))
                for role in resolve_roles(access or {}, toolbox, kits)
            ]
        self._cached_permit = lru_cache(MAX_PERMITS)(self._new_permit)

    def permit(self, caller: Caller) -> "Permit":
        return self._cached_permit(json.dumps(dict(caller.claims), sort_keys=True))

    def _new_permit(self, claims_json: str) -> "Permit":
        claims = json.loads(claims_json)
        matching = [role for role in self._roles if satisfies(claims, role.when)]
        return Permit(Caller(claims), matching, self)


class Permit:
    """What one caller may do."""

    def __init__(self, caller: Caller, roles: Sequence[Role], limits: Roles) -> None:
        self.roles = roles
        self._caller = caller
        self._limits = limits

    @cached_property
    def tools(self) -> Kit:
        """What the caller is offered, without the arguments that are fixed for them."""
        served: dict[str, list[str]] = {}
        for name, tool in (self._limits.ceiling or {}).items():
            served.setdefault(catalog_name(tool), []).append(name)
        offered: Kit = {}
        for role in self.roles:
            for original, grant in role.grants.items():
                if self._limits.ceiling is not None and original not in served:
                    continue
                if self.changes(grant.tool) == "deny":
                    continue
                tool = self._as_offered(grant.tool)
                for name in grant.names:
                    # A tool that the role does not rename goes by the server's names for it.
                    names = served.get(name, [name]) if name == original else [name]
                    for each in names:
                        offered.setdefault(each, _renamed(tool, each))
        return dict(sorted(offered.items()))

    def changes(self, tool: Tool) -> Changes:
        """The rule for a call to this tool. One that only reads needs no approval."""
        role = self._role_for(tool)
        if role is None:
            return "deny"
        if tool.spec.read_only:
            return "allow"
        return min(role.changes, self._limits.changes, key=CHANGES.index)

    def link(self, call: ToolCall, proceed: Proceed) -> Any:
        """Refuses what is not the caller's, and sets their fixed arguments. It asks nobody."""
        role, call = self._authorized(call)
        self._count(role)
        return proceed(call)

    def check(self, tool: Tool, args: Mapping[str, Any]) -> ToolCall:
        """The call as the link would pass it on, or its refusal. Nothing is called or counted."""
        return self._authorized(ToolCall(tool, args))[1]

    def reads_source(self, source: str) -> bool:
        """Whether the caller may have a mounted server's resources and prompts."""
        return source in self._readable_sources

    def admit_read(self, source: str) -> None:
        """As the link, for one read of a resource or a prompt."""
        if not self.reads_source(source):
            raise AccessDenied("denied: no role of yours reads that server", _ASK_OPERATOR)
        self._count(self._readable_sources[source])

    @cached_property
    def _readable_sources(self) -> dict[str, Role]:
        """A resource has no argument to fix, so it would show the rows that a role holds back."""
        roles: dict[str, Role] = {}
        restricted = set()
        for tool in self.tools.values():
            role = self._role_for(tool)
            if role is None or tool.spec.source is None:
                continue
            roles.setdefault(tool.spec.source.name, role)
            grant = role.grants[catalog_name(tool)]
            if grant.fixed or grant.flaw:
                restricted.add(tool.spec.source.name)
        return {source: role for source, role in roles.items() if source not in restricted}

    def _role_for(self, tool: Tool) -> Role | None:
        """The first matching role that has a tool sets all the rules for it."""
        name = catalog_name(tool)
        return next((role for role in self.roles if name in role.grants), None)

    def _authorized(self, call: ToolCall) -> tuple[Role, ToolCall]:
        name = call.tool.spec.name
        role = self._role_for(call.tool)
        if role is None:
            raise AccessDenied(f"denied: no role of yours has the tool {name}", _ASK_OPERATOR)
        if self.changes(call.tool) == "deny":
            refuser = f'the role "{role.name}"' if role.changes == "deny" else "this server"
            raise AccessDenied(f"denied: {name} makes changes, and {refuser} allows none")
        grant = role.grants[catalog_name(call.tool)]
        if grant.flaw:
            raise AccessDenied(
                f'denied: the role "{role.name}" cannot be applied to {name}: {grant.flaw}',
                "this server's operator can find it with `lackpy validate`",
            )
        if not grant.fixed:
            return role, call
        values = fill_claims(grant.fixed, self._caller.claims)
        spec = call.tool.binding.spec
        args = {}
        for argument, value in call.args.items():
            if argument not in values:
                args[argument] = value
            # A saved program sees the whole tool. Answering it with other rows than it asked for
            # would be a wrong answer, so it may only repeat the value, or leave it unset.
            elif value is not None and value != fixed_value(spec, argument, values[argument]):
                raise AccessDenied(
                    f'denied: the role "{role.name}" sets the argument "{argument}" of {name}',
                    "leave it out",
                )
        return role, replace(call, tool=_with_fixed(call.tool, values), args=args)

    def _as_offered(self, tool: Tool) -> Tool:
        role = self._role_for(tool)
        assert role is not None
        grant = role.grants[catalog_name(tool)]
        try:
            return _with_fixed(tool, fill_claims(grant.fixed, self._caller.claims))
        except LackpyError:
            # Still listed: a call then says which claim is missing, where a gap would say nothing.
            return _with_fixed(tool, grant.fixed)

    def _count(self, role: Role) -> None:
        if role.rate is None or self._limits.rates is None:
            return
        if wait := self._limits.rates.take((role.name, self._caller.subject), role.rate):
            raise AccessDenied(
                f'denied: the role "{role.name}" has a rate limit of {role.rate}',
                f"try again in {math.ceil(wait)} s",
                429,
            )


def _with_fixed(tool: Tool, values: Mapping[str, Any]) -> Tool:
    """Unlike `Tool.with_fixed`, this also sets an argument that is hidden already."""
    if not values:
        return tool
    if not values.keys().isdisjoint(tool.spec.arg_names):
        tool = tool.with_fixed(values)
    return replace(tool, fixed={**tool.fixed, **values})


def _renamed(tool: Tool, name: str) -> Tool:
    original = catalog_name(tool)
    return replace(tool.named(name), alias_of="" if name == original else original)
