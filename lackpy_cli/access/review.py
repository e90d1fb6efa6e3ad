"""Access as a lock file records it, and whether a change to it lets anyone do more."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

from lackpy_cli.access.claims import satisfies
from lackpy_cli.access.declared import CHANGES, Role, resolve_roles
from lackpy_cli.catalog.kits import NamedKits
from lackpy_cli.catalog.toolbox import Toolbox
from lackpy_cli.text.values import dumps

Record = dict[str, Any]

_OBJECT = {"type": "object"}
_TOOL = {
    "type": "object",
    "required": ["fixed", "changes"],
    "properties": {"fixed": _OBJECT, "changes": {"enum": [None, *CHANGES]}},
}
_ROLE = {
    "type": "object",
    "required": ["name", "when", "changes", "rate", "tools"],
    "properties": {
        "name": {"type": "string"},
        "when": _OBJECT,
        "changes": {"enum": list(CHANGES)},
        "tools": {**_OBJECT, "additionalProperties": _TOOL},
    },
}
RECORD_SCHEMA = {
    "type": "object",
    "required": ["oidc", "tokens", "roles"],
    "properties": {
        "oidc": _OBJECT,
        "tokens": {**_OBJECT, "additionalProperties": _OBJECT},
        "roles": {"type": "array", "items": _ROLE},
    },
}


class Difference(NamedTuple):
    verb: str
    """added, removed or changed."""
    subject: str
    """Such as `role viewer`."""
    text: str
    widened: bool


def record(access: Mapping[str, Any], toolbox: Toolbox, kits: NamedKits) -> Record:
    """Globs are spelt out, so that a new tool which one matches shows. It holds no token."""
    oidc = access.get("oidc", {})
    tokens = access.get("tokens", {})
    return {
        "oidc": {key: oidc[key] for key in ("issuer", "audience", "id_tokens") if key in oidc},
        "tokens": {name: entry.get("claims", {}) for name, entry in tokens.items()},
        # A list, because the first role that has a tool sets its rules.
        "roles": [_role_record(role) for role in resolve_roles(access, toolbox, kits)],
    }


def _role_record(role: Role) -> Record:
    tools = {}
    for name, grant in role.grants.items():
        changes = None if grant.tool.spec.read_only else role.changes
        fixed = grant.tool.binding.spec.fixed | grant.fixed
        tools[name] = {"fixed": fixed, "changes": changes}
    return {
        "name": role.name,
        "when": dict(role.when),
        "changes": role.changes,
        "rate": str(role.rate) if role.rate else None,
        "tools": tools,
    }


def differences(old: Record | None, new: Record | None) -> Iterator[Difference]:
    """None stands for manifests with no `access`."""
    if old is None and new is not None:
        yield Difference("added", "access", "", False)
    elif old is not None and new is None:
        yield Difference("removed", "access", "every caller has every tool", True)
    elif old is not None and new is not None:
        if old["oidc"] != new["oidc"]:
            yield Difference("changed", "oidc", f"now {dumps(new['oidc'])}", bool(new["oidc"]))
        yield from _token_differences(old["tokens"], new)
        yield from _role_differences(old["roles"], new["roles"])


def _token_differences(old: Record, new: Record) -> Iterator[Difference]:
    def roles_of(name: str, claims: Record) -> set[str]:
        claims = {**claims, "sub": name}
        return {role["name"] for role in new["roles"] if satisfies(claims, role["when"])}

    for name in sorted(old | new["tokens"]):
        subject = f"token {name}"
        claims = new["tokens"].get(name)
        if claims is None:
            yield Difference("removed", subject, "", False)
        elif name not in old:
            yield Difference("added", subject, "", bool(roles_of(name, claims)))
        elif claims != old[name]:
            gained = roles_of(name, claims) - roles_of(name, old[name])
            yield Difference("changed", subject, f"claims are now {dumps(claims)}", bool(gained))


def _role_differences(old: list[Record], new: list[Record]) -> Iterator[Difference]:
    before = {role["name"]: role for role in old}
    after = {role["name"]: role for role in new}
    for name in before:
        if name not in after:
            yield Difference("removed", f"role {name}", "", False)
    for name, role in after.items():
        if name not in before:
            tools = ", ".join(sorted(role["tools"])) or "no tools"
            yield Difference("added", f"role {name}", f"with {tools}", bool(role["tools"]))
            continue
        for text, widened in _role_changes(before[name], role):
            yield Difference("changed", f"role {name}", text, widened)
    position = {name: index for index, name in enumerate(before)}
    kept = [name for name in after if name in before]
    for first, second in combinations(kept, 2):
        if position[first] > position[second]:
            yield from _overtaking(after[first], after[second])
    for first, second in combinations(before, 2):
        if second in after:
            yield from _falling_through(before[first], after.get(first), after[second])


def _role_changes(old: Record, new: Record) -> Iterator[tuple[str, bool]]:
    if old["when"] != new["when"]:
        # If the least that meets the new conditions meets the old, so does every caller.
        narrowed = satisfies(new["when"], old["when"])
        yield f"when is now {dumps(new['when'])}", not narrowed
    if old["changes"] != new["changes"]:
        yield f"changes {old['changes']} -> {new['changes']}", _is_looser(old, new)
    if old["rate"] != new["rate"]:
        yield f"rate {old['rate'] or 'none'} -> {new['rate'] or 'none'}", False
    for name in sorted(old["tools"] | new["tools"]):
        if name not in old["tools"]:
            yield f"gains {name}", True
        elif name not in new["tools"]:
            yield f"loses {name}", False
        else:
            was, now = old["tools"][name], new["tools"][name]
            yield from _fixed_changes(name, was["fixed"], now["fixed"])
            if was["changes"] is None and now["changes"] in ("ask", "allow"):
                yield f"{name} now makes changes", True
            elif was["changes"] in ("deny", "ask") and now["changes"] is None:
                yield f"{name} now counts as read-only, and so is always allowed", True


def _fixed_changes(tool: str, old: Record, new: Record) -> Iterator[tuple[str, bool]]:
    for name in sorted(old | new):
        if name not in new:
            yield f'{tool} no longer has "{name}" fixed', True
        elif name not in old or old[name] != new[name]:
            # Another value means other rows, which nobody has reviewed.
            yield f'{tool} has "{name}" fixed to {dumps(new[name])}', name in old


def _overtaking(first: Record, second: Record) -> Iterator[Difference]:
    """A caller with both roles now has the other one's rules for the tools that they share."""
    shared = first["tools"].keys() & second["tools"].keys()
    if not shared:
        return
    widened = any(_gives_more(second["tools"][name], first["tools"][name]) for name in shared)
    text = f"now comes before {second['name']}"
    yield Difference("changed", f"role {first['name']}", text, widened)


def _falling_through(old: Record, new: Record | None, later: Record) -> Iterator[Difference]:
    """Where a role loses a tool, a later role sets its rules for the callers who have both."""
    kept = new["tools"] if new else {}
    for name in sorted(old["tools"].keys() & later["tools"].keys() - kept.keys()):
        if _gives_more(old["tools"][name], later["tools"][name]):
            text = f"leaves {name} to the looser role {later['name']}, for callers who have both"
            yield Difference("changed", f"role {old['name']}", text, True)


def _gives_more(was: Record, now: Record) -> bool:
    """For the rules of one tool in two roles."""
    if any(loosened for _, loosened in _fixed_changes("", was["fixed"], now["fixed"])):
        return True
    return None not in (was["changes"], now["changes"]) and _is_looser(was, now)


def _is_looser(old: Record, new: Record) -> bool:
    return CHANGES.index(new["changes"]) > CHANGES.index(old["changes"])
