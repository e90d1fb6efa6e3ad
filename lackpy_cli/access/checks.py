"""What `validate` finds in `access`, beyond its schema and the members of its kits."""

from collections.abc import Iterator, Mapping
from typing import Any

from lackpy_cli.access.claims import as_list, malformed_reference, names_a_claim
from lackpy_cli.access.declared import Grant, Role, argument_names, resolve_role
from lackpy_cli.call.templates import variables
from lackpy_cli.catalog.kits import NamedKits, resolve_kit
from lackpy_cli.catalog.toolbox import Toolbox
from lackpy_cli.errors import LackpyError, ToolError, suggest
from lackpy_cli.oauth.addresses import require_secure
from lackpy_cli.spec.names import is_glob
from lackpy_cli.spec.provider import Finding, KeyPath
from lackpy_cli.spec.validation import fixed_value

CODE = "bad-access"


def findings(
    access: Mapping[str, Any], toolbox: Toolbox, kits: NamedKits, *, complete: bool = True
) -> Iterator[Finding]:
    """Paths start within `access`. Unless `complete`, some tools are out of sight."""
    yield from _identity_findings(access)
    for name, entry in access.get("roles", {}).items():
        absent: list[LackpyError] = []
        try:
            role = resolve_role(name, entry, toolbox, kits, absent.append)
        except LackpyError:
            continue  # Its kit is at fault, which is reported as any kit's is.
        all_seen = complete and not absent
        for pattern, values in entry.get("fixed", {}).items():
            yield from _fixed_findings(role, pattern, values, all_seen)
        if all_seen:
            yield from _program_findings(role, toolbox, kits)


def _identity_findings(access: Mapping[str, Any]) -> Iterator[Finding]:
    for key in ("issuer", "resource"):
        for address in as_list(access.get("oidc", {}).get(key)):
            try:
                if not variables(address):
                    require_secure(address, f"the {key}")
            except LackpyError as error:
                yield Finding(("oidc", key), CODE, error.message, error.hint)
    for name, entry in access.get("tokens", {}).items():
        if entry.get("claims", {}).get("sub", name) != name:
            message = f'the claim `sub` of this token is its name, "{name}"'
            yield Finding(("tokens", name, "claims", "sub"), CODE, message, "remove `sub`")


def _fixed_findings(
    role: Role, pattern: str, values: Mapping[str, Any], all_seen: bool
) -> Iterator[Finding]:
    path: KeyPath = ("roles", role.name, "fixed", pattern)
    selected = [grant for grant in role.grants.values() if grant.is_selected_by(pattern)]
    if not selected:
        if all_seen:
            message = f'"{pattern}" matches no tool of the role "{role.name}"'
            yield Finding(path, CODE, message, suggest(pattern, role.grants))
        return
    for argument, template in values.items():
        if malformed := malformed_reference(template):
            message = f'"{malformed}" is no claim and no variable'
            hint = "write a claim as ${caller.NAME}; it takes no fallback"
            yield Finding((*path, argument), CODE, message, hint)
            continue
        affected = [grant for grant in selected if argument in grant.fixed]
        if not affected and (all_seen or not is_glob(pattern)):
            known = sorted({name for grant in selected for name in argument_names(grant.tool)})
            message = f'{pattern} has no argument "{argument}"'
            yield Finding((*path, argument), "unknown-argument", message, suggest(argument, known))
        for grant in affected:
            if grant.fixed[argument] is template and (error := _unfit(grant, argument)):
                hint = "give a value that the argument takes"
                yield Finding((*path, argument), CODE, error.message, hint)
                break


def _unfit(grant: Grant, argument: str) -> ToolError | None:
    """Only a literal can be judged before a call."""
    template = grant.fixed[argument]
    spec = grant.tool.binding.spec
    if argument not in spec.arg_names or variables(template) or names_a_claim(template):
        return None
    try:
        fixed_value(spec, argument, template)
    except ToolError as error:
        return error
    return None


def _program_findings(role: Role, toolbox: Toolbox, kits: NamedKits) -> Iterator[Finding]:
    """A saved program runs with its caller's rights, so the role needs what it calls."""
    from lackpy_cli.program.check import parse, tools_used

    for name, grant in role.grants.items():
        spec = grant.tool.binding.spec
        program = toolbox.providers.find(spec.provider).program(spec)
        if program is None:
            continue
        try:
            kit = resolve_kit(program.kit, toolbox, kits, without=name)
            used = [kit[alias].alias_of or alias for alias in tools_used(parse(program.code), kit)]
        except LackpyError:
            continue  # The program is at fault, which is reported where it is declared.
        if lacking := ", ".join(each for each in used if each not in role.grants):
            yield Finding(
                ("roles", role.name, "kit"),
                CODE,
                f'the program {name} calls {lacking}, which the role "{role.name}" lacks',
                "add what it calls to the role's kit, or take the program out",
            )
