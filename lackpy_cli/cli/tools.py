"""`lackpy tools`, `lackpy kits` and `lackpy skill`."""

import json
import os
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import typer

from lackpy_cli.call.context import Caller
from lackpy_cli.catalog.discovery import selector
from lackpy_cli.catalog.kits import Kit, KitSource, kit_grade, split_members
from lackpy_cli.catalog.search import rank, unmatched
from lackpy_cli.catalog.source import Source
from lackpy_cli.cli.output import complain, is_for_people, note, print_json, print_table, write
from lackpy_cli.cli.session import (
    JsonOption,
    KitOption,
    complete_tool,
    example,
    group,
    json_object,
    using,
)
from lackpy_cli.errors import LackpyError, UnknownTool, UsageError, suggest
from lackpy_cli.program.signatures import (
    abridged,
    brief,
    definition,
    gist,
    optional_headers,
    python_name,
)
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.specs import ABSENT, ArgSpec, Grade, ToolSpec
from lackpy_cli.text.values import dumps, shorten

tools = group("List, inspect, search and rename tools.", "lackpy tools list --read-only")
kits = group("Named selections of tools.", "lackpy kits list")

Name = Annotated[str, typer.Argument(metavar="NAME", autocompletion=complete_tool)]
Brief = Annotated[
    bool, typer.Option("--brief", help="One line for each tool: its signature and first sentence.")
]
RESULT_BYTES = 198
"""For each result of a search, so that the usual ten fit in 2 KB of an agent's context."""
SHOWN_ARGUMENTS, OPENED_ARGUMENTS, SHOWN_RESULT = 1200, 3000, 1000
"""The characters that `show --brief` spends on all arguments, on those of --arg, on the result."""
_REACH = ("pure", "reads", "runs", "changes")


def _grade_text(grade: Grade) -> str:
    """A read is named by its reach alone; anything else by the worse of reach and effect."""
    return _REACH[grade.w if grade.read_only else max(grade)]


def _print_specs(specs: Sequence[ToolSpec], as_json: bool, as_lines: bool) -> None:
    if as_json or not (as_lines or is_for_people(as_json)):
        return print_json([spec.to_listing() for spec in specs])
    if not specs:
        return note("no tool matches; `lackpy tools list --brief` shows them all")
    if as_lines:
        return write("".join(f"{brief(spec)}\n" for spec in specs))
    rows = [
        (spec.name, spec.provider, _grade_text(spec.grade), shorten(spec.summary, 100))
        for spec in specs
    ]
    return print_table(("tool", "provider", "grade", "description"), rows)


@tools.command("list", epilog=example('lackpy tools list --include "*issue*" --prefix gh'))
def list_tools(
    ctx: typer.Context,
    kit: KitOption = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Keep only names that match.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Drop names that match.")
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Show a tool under another name.")
    ] = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="P", help="Show every name as P_NAME.")
    ] = None,
    provider: Annotated[
        list[str] | None, typer.Option(metavar="P", help="Keep only this provider's tools.")
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Keep only tools that change nothing.")
    ] = False,
    claims: Annotated[
        str | None,
        typer.Option(
            "--as", metavar="CLAIMS", help="What `serve` offers a caller with these claims (JSON)."
        ),
    ] = None,
    as_lines: Brief = False,
    as_json: JsonOption = False,
) -> None:
    """List the tools. The views apply in this order: kit, include, exclude, rename, prefix."""
    with using(ctx) as service:
        source: Source = service.toolbox
        if claims is not None:
            source = KitSource(_offered(service, claims, kit))
        elif kit:
            source = KitSource(service.kit(kit))
        if include or exclude:
            kept = selector(split_members(include or ()), split_members(exclude or ()))
            source = source.filtered(kept)
        if rename:
            source = source.renamed(_renames(rename, source.names()))
        if prefix:
            source = source.prefixed(prefix)
        specs = source.specs()
    if providers := split_members(provider or ()):
        specs = [spec for spec in specs if spec.provider in providers]
    if read_only:
        specs = [spec for spec in specs if spec.read_only]
    _print_specs(specs, as_json, as_lines)
    if not service.manifests.paths and is_for_people(as_json):
        note("There is no manifest here; `lackpy add NAME TARGET` or `lackpy init` writes one.")


def _offered(service: LackpyService, text: str, kit: list[str] | None) -> Kit:
    """The tools of this caller's roles, without the arguments that the roles fix."""
    from lackpy_cli.access.roles import Roles

    project = service.project
    if not project.access:
        raise UsageError("--as needs roles", "declare them under `access` in a manifest")
    ceiling = service.kit(kit) if kit else None
    roles = Roles(project.access, service.toolbox, project.kits, ceiling=ceiling)
    permit = roles.permit(Caller(json_object("--as", text, '{"sub": "ana", "groups": ["staff"]}')))
    if not permit.roles:
        note("no role matches these claims")
    return permit.tools


def _renames(pairs: list[str], known: list[str]) -> dict[str, str]:
    names = {}
    for pair in split_members(pairs):
        old, _, new = pair.partition("=")
        if not new:
            raise UsageError(f'--rename takes OLD=NEW, not "{pair}"')
        if old not in known:
            raise UnknownTool(old, known)
        names[old] = new
    return names


@tools.command(epilog=example("lackpy tools show search_issues"))
def show(
    ctx: typer.Context,
    name: Name,
    arguments: Annotated[
        list[str] | None,
        typer.Option("--arg", metavar="NAME", help="Show only this argument; may be repeated."),
    ] = None,
    as_signature: Annotated[
        bool, typer.Option("--brief", help="Its signature, with nested types spelled out.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show one tool: its arguments, its grade and where it is declared."""
    with using(ctx) as service:
        spec = service.toolbox.require(name).spec
    if arguments:
        spec = _narrowed(spec, arguments)
    if as_signature and not as_json:
        return write(_signature_text(spec, is_narrowed=bool(arguments)))
    if is_for_people(as_json):
        return _describe(spec)
    place = spec.origin and {"file": os.path.relpath(spec.origin.file), "line": spec.origin.line}
    details = {
        "input_schema": spec.input_schema,
        "types": spec.types,
        "declared": place,
        "source": spec.source and spec.source.name,
    }
    return print_json(spec.to_listing() | details)


def _signature_text(spec: ToolSpec, *, is_narrowed: bool) -> str:
    end = "\n" if spec.read_only else "  # [changes]\n"
    if is_narrowed:
        return definition(spec, OPENED_ARGUMENTS, result_limit=0) + end
    hidden = optional_headers(spec)
    text = definition(spec, SHOWN_ARGUMENTS, result_limit=SHOWN_RESULT, hidden=hidden) + end
    if more := abridged(spec, text):
        text += f"# `--arg NAME` shows more of: {', '.join(more)}\n"
    return text


def _narrowed(spec: ToolSpec, arguments: list[str]) -> ToolSpec:
    wanted = {name.replace("-", "_") for name in split_members(arguments)}
    spelled = {name: python_name(name) for name in spec.arg_names}
    for name in wanted - {*spelled, *spelled.values()}:
        raise UsageError(f'{spec.name} has no argument "{name}"', suggest(name, spec.arg_names))
    return spec.without_args([name for name in spelled if not wanted & {name, spelled[name]}])


def _describe(spec: ToolSpec) -> None:
    write(f"{spec.name}: {spec.description.strip() or 'no description'}\n\n")
    provider = spec.provider
    if spec.source:
        provider += f' (source "{spec.source.name}")'
    numbers = f"grade_w {spec.grade.w}, effects_ceiling {spec.grade.d}"
    facts: list[tuple[str, Any]] = [
        ("provider", provider),
        ("declared", str(spec.origin or "built in")),
        ("grade", f"{_grade_text(spec.grade)} ({numbers})"),
        ("returns", spec.returns),
    ]
    for name, fields in spec.types.items():
        facts.append((name, [f"{field}: {kind}" for field, kind in fields.items()]))
    print_table((), facts)
    if spec.args:
        write("\n")
        rows = [
            (arg.name, arg.enum or arg.type, _default_text(arg), arg.description)
            for arg in spec.args
        ]
        print_table(("argument", "type", "default", "description"), rows)


def _default_text(arg: ArgSpec) -> str | None:
    if arg.required:
        return "required"
    return None if arg.default is ABSENT else dumps(arg.default)


@tools.command(epilog=example('lackpy tools search "refund a charge"'))
def search(
    ctx: typer.Context,
    text: Annotated[list[str], typer.Argument(metavar="TEXT")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most tools to show.")] = 10,
    kit: KitOption = None,
    as_lines: Brief = False,
    as_json: JsonOption = False,
) -> None:
    """Find tools by what they do, best first. Only --json gives their arguments whole."""
    with using(ctx) as service:
        specs, query = _specs_of(service, kit), " ".join(text)
    found = [spec for _, spec in rank(specs, query)[:limit]]
    if found and (remark := unmatched(specs, query)):
        note(remark)
    if as_json or not found or (is_for_people(as_json) and not as_lines):
        _print_specs(found, as_json, as_lines)
    elif as_lines:
        write("".join(f"{_fitted(partial(brief, spec))}\n" for spec in found))
    else:
        write(f"[{','.join(_fitted(partial(_search_record, spec)) for spec in found)}]\n")


def _search_record(spec: ToolSpec, width: int) -> str:
    sentence = gist(spec, width // 2)
    record = {"name": spec.name, "description": sentence, "read_only": spec.read_only}
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"))


def _fitted(text_of: Callable[[int], str]) -> str:
    """Return the widest text that fits a search's result. Some letters take several bytes."""
    for width in range(RESULT_BYTES, 0, -10):
        if len((text := text_of(width)).encode(errors="replace")) <= RESULT_BYTES:
            break
    return text


@tools.command(epilog=example("lackpy tools rename search_issues find_issues"))
def rename(
    ctx: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", autocompletion=complete_tool)],
    new: Annotated[str, typer.Argument(metavar="NEW")],
) -> None:
    """Rename a tool in the manifests, and in the kits and saved programs that use it."""
    from lackpy_cli.authoring.rename import rename_tool

    with using(ctx) as service:
        changed = rename_tool(service, old, new)
    note(f"renamed {old} to {new} in {', '.join(map(os.path.relpath, changed))}")


@kits.command("list", epilog=example("lackpy kits list --json"))
def list_kits(ctx: typer.Context, as_json: JsonOption = False) -> None:
    """List the kits, with their tools and grades."""
    found = {}
    with using(ctx) as service:
        for name in service.project.kits:
            try:
                found[name] = service.kit([name])
            except LackpyError as error:
                complain("warning", f'kit "{name}": {error}')
    if not is_for_people(as_json):
        records = [
            {"name": name, "tools": list(kit), "grade": kit_grade(kit)._asdict()}
            for name, kit in found.items()
        ]
        print_json(records)
    elif found:
        rows = [(name, _grade_text(kit_grade(kit)), list(kit)) for name, kit in found.items()]
        print_table(("kit", "grade", "tools"), rows)
    else:
        note("there are no kits; declare some under `kits` in a manifest")


def skill(ctx: typer.Context, kit: KitOption = None) -> None:
    """Print a SKILL.md that teaches a coding agent to use this catalog from its shell."""
    from lackpy_cli.authoring.skill import service_options, skill_text

    with using(ctx) as service:
        specs = _specs_of(service, kit)
    flags = service_options(service)
    options = [f"Put `{shlex.join(flags)}` after `lackpy` in every command."] if flags else []
    if kit:
        options.append(f"Give `tools search` and `run` `--kit {shlex.quote(','.join(kit))}`.")
    write(skill_text(specs, service.project.glossary, options))


def _specs_of(service: LackpyService, kit: list[str] | None) -> list[ToolSpec]:
    return [tool.spec for tool in service.kit(kit).values()] if kit else service.toolbox.specs()
