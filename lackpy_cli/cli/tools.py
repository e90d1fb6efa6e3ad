"""`lackpy tools` and `lackpy kits`."""

import os
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from lackpy_cli.catalog.discovery import selector
from lackpy_cli.catalog.kits import KitSource, kit_grade, split_members
from lackpy_cli.catalog.search import rank
from lackpy_cli.catalog.source import Source
from lackpy_cli.cli.output import complain, is_for_people, note, print_json, print_table, write
from lackpy_cli.cli.session import JsonOption, KitOption, complete_tool, example, group, using
from lackpy_cli.core.errors import LackpyError, UnknownTool, UsageError
from lackpy_cli.core.spec.specs import ABSENT, Grade, ToolSpec
from lackpy_cli.core.text.values import dumps, shorten

tools = group("List, inspect, search and rename tools.", "lackpy tools list --read-only")
kits = group("Named selections of tools.", "lackpy kits list")

Name = Annotated[str, typer.Argument(metavar="NAME", autocompletion=complete_tool)]
_REACH = ("pure", "reads", "runs", "changes")


def _grade_text(grade: Grade) -> str:
    return _REACH[grade.w if grade.read_only else max(grade)]


def _print_specs(specs: Sequence[ToolSpec], as_json: bool) -> None:
    if not is_for_people(as_json):
        return print_json([spec.to_listing() for spec in specs])
    if not specs:
        return note("no tool matches")
    rows = [(s.name, s.provider, _grade_text(s.grade), shorten(s.summary, 100)) for s in specs]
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
    as_json: JsonOption = False,
) -> None:
    """List the tools. The views apply in this order: kit, include, exclude, rename, prefix."""
    with using(ctx) as service:
        source: Source = KitSource(service.kit(kit)) if kit else service.toolbox
        if include or exclude:
            kept = selector(split_members(include or ()), split_members(exclude or ()))
            source = source.filtered(kept)
        if rename:
            source = source.renamed(_renames(rename, source.names()))
        specs = (source.prefixed(prefix) if prefix else source).specs()
    providers = split_members(provider or ())
    specs = [
        s
        for s in specs
        if (s.read_only or not read_only) and (not providers or s.provider in providers)
    ]
    _print_specs(specs, as_json)
    if not service.manifests.paths and is_for_people(as_json):
        note("There is no manifest here; `lackpy init` writes one.")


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
def show(ctx: typer.Context, name: Name, as_json: JsonOption = False) -> None:
    """Show one tool: its arguments, its grade and where it is declared."""
    with using(ctx) as service:
        spec = service.toolbox.require(name).spec
    place = spec.origin and {"file": os.path.relpath(spec.origin.file), "line": spec.origin.line}
    source = spec.source and spec.source.name
    if not is_for_people(as_json):
        extra = {
            "input_schema": spec.input_schema,
            "types": spec.types,
            "declared": place,
            "source": source,
        }
        return print_json(spec.to_listing() | extra)
    write(f"{spec.name}: {spec.description.strip() or 'no description'}\n\n")
    facts: dict[str, Any] = {
        "provider": spec.provider + (f' (source "{source}")' if source else ""),
        "declared": str(spec.origin or "built in"),
        "grade": "{} (grade_w {}, effects_ceiling {})".format(_grade_text(spec.grade), *spec.grade),
        "returns": spec.returns,
        **{
            name: [f"{key}: {kind}" for key, kind in fields.items()]
            for name, fields in spec.types.items()
        },
    }
    print_table((), list(facts.items()))
    rows = [
        (
            arg.name,
            arg.enum or arg.type,
            "required" if arg.required else None if arg.default is ABSENT else dumps(arg.default),
            arg.description,
        )
        for arg in spec.args
    ]
    if rows:
        write("\n")
        print_table(("argument", "type", "default", "description"), rows)
    return None


@tools.command(epilog=example('lackpy tools search "refund a charge"'))
def search(
    ctx: typer.Context,
    text: Annotated[list[str], typer.Argument(metavar="TEXT")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most tools to show.")] = 10,
    as_json: JsonOption = False,
) -> None:
    """Find tools by name and description, best first."""
    with using(ctx) as service:
        ranked = rank(service.toolbox.specs(), " ".join(text))
    _print_specs([spec for _, spec in ranked[:limit]], as_json)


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
        print_json(
            [
                {"name": n, "tools": list(kit), "grade": kit_grade(kit)._asdict()}
                for n, kit in found.items()
            ]
        )
    elif found:
        print_table(
            ("kit", "grade", "tools"),
            [(n, _grade_text(kit_grade(kit)), list(kit)) for n, kit in found.items()],
        )
    else:
        note("there are no kits; declare some under `kits` in a manifest")
