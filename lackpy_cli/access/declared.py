"""A role as the manifests declare it, resolved against the catalog."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from lackpy_cli.access.claims import malformed_reference
from lackpy_cli.access.rates import Rate
from lackpy_cli.call.notices import warn
from lackpy_cli.catalog.kits import Kit, NamedKits, flatten, resolve_kit, split_members
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.catalog.toolbox import Toolbox
from lackpy_cli.errors import LackpyError
from lackpy_cli.spec.names import is_glob, matches

Changes = Literal["deny", "ask", "allow"]
CHANGES: tuple[Changes, ...] = ("deny", "ask", "allow")
"""From the strictest to the loosest."""


def catalog_name(tool: Tool) -> str:
    """Rights belong to this name, so that an alias has the rights of its tool."""
    return tool.alias_of or tool.spec.name


def argument_names(tool: Tool) -> set[str]:
    """Also those that the manifest fixes, since a role's value takes their place."""
    return {*tool.spec.arg_names, *tool.binding.spec.fixed}


@dataclass
class Grant:
    """What a role may do with one tool."""

    tool: Tool
    names: list[str] = field(default_factory=list)
    """What the role's kit calls it."""
    fixed: dict[str, Any] = field(default_factory=dict)
    """Templates, by argument."""
    flaw: str = ""
    """Why a restriction that was meant for it cannot be applied. Nobody may call it then."""

    def is_selected_by(self, pattern: str) -> bool:
        return any(matches(name, [pattern]) for name in (catalog_name(self.tool), *self.names))


@dataclass(frozen=True)
class Role:
    name: str
    when: Mapping[str, Any]
    changes: Changes
    rate: Rate | None
    grants: dict[str, Grant]
    """By the catalog's name for each tool."""


def resolve_roles(access: Mapping[str, Any], toolbox: Toolbox, kits: NamedKits) -> list[Role]:
    """Return the roles in their order, with a warning for each tool that is missing."""
    return [
        resolve_role(name, entry, toolbox, kits, lambda error: warn(str(error)))
        for name, entry in access.get("roles", {}).items()
    ]


def resolve_role(
    name: str,
    entry: Mapping[str, Any],
    toolbox: Toolbox,
    kits: NamedKits,
    missing: Callable[[LackpyError], object],
) -> Role:
    grants: dict[str, Grant] = {}
    for alias, tool in _kit_of(entry["kit"], toolbox, kits, missing).items():
        grants.setdefault(catalog_name(tool), Grant(tool)).names.append(alias)
    fixed: Mapping[str, Mapping[str, Any]] = entry.get("fixed", {})
    # Names come after globs, so that the more exact entry wins.
    for pattern in sorted(fixed, key=lambda pattern: not is_glob(pattern)):
        for grant in grants.values():
            if grant.is_selected_by(pattern):
                _fix(grant, pattern, fixed[pattern])
    for grant in grants.values():
        if malformed := malformed_reference(grant.fixed):
            grant.flaw = f'its `fixed` has "{malformed}", which is no claim and no variable'
    for pattern, values in fixed.items():
        _close_if_misspelt(grants, pattern, values, toolbox)
    rate = Rate.parse(entry["rate"]) if "rate" in entry else None
    return Role(name, entry.get("when", {}), entry.get("changes", "deny"), rate, grants)


def _kit_of(
    members: str | list[str],
    toolbox: Toolbox,
    kits: NamedKits,
    missing: Callable[[LackpyError], object],
) -> Kit:
    if not split_members(members):
        return {}
    named = {name for _, name in flatten(members, kits)}
    kit = {}
    for alias, tool in resolve_kit(members, toolbox, kits, missing=missing).items():
        # As with `serve --kit`, a glob does not hand out the tools that take any path.
        by_glob = catalog_name(tool) not in named
        if by_glob and toolbox.providers.find(tool.spec.provider).reaches_files:
            continue
        kit[alias] = tool
    return kit


def _fix(grant: Grant, pattern: str, values: Mapping[str, Any]) -> None:
    """A glob passes over a tool that lacks the argument. A name must mean what it says."""
    known = argument_names(grant.tool)
    for argument, template in values.items():
        if argument in known:
            grant.fixed[argument] = template
        elif is_glob(pattern):
            continue
        elif grant.tool.spec.extra_args is not None:
            grant.fixed[argument] = template
        else:
            grant.flaw = f'it fixes the argument "{argument}", which the tool does not have'


def _close_if_misspelt(
    grants: Mapping[str, Grant], pattern: str, values: Mapping[str, Any], toolbox: Toolbox
) -> None:
    """An entry that restricts nothing in the whole catalog must not leave its tools open."""
    selected = [grant for grant in grants.values() if grant.is_selected_by(pattern)]
    unused = [name for name in values if not any(name in grant.fixed for grant in selected)]
    if not unused:
        return
    others = [spec for spec in toolbox.specs() if matches(spec.name, [pattern])]
    if any(mount.failure for mount in toolbox.mounts):
        return  # The entry may be for a source that is down.
    if not selected and not others:
        for grant in grants.values():
            if (values.keys() & grant.tool.spec.arg_names) - grant.fixed.keys():
                grant.flaw = f'its `fixed` names "{pattern}", which is no tool'
    for argument in unused:
        if not any(argument in spec.arg_names for spec in others):
            for grant in selected:
                grant.flaw = f'it fixes the argument "{argument}", which the tool does not have'
