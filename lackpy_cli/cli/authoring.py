"""`lackpy add`, `init`, `validate`, `test`, `lock` and `schema`."""

import os
import sys
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lackpy_cli.call.environment import current_environment
from lackpy_cli.catalog.discovery import Reuse
from lackpy_cli.cli.output import note, write
from lackpy_cli.cli.session import (
    chosen_profile,
    manifest_paths,
    service_of,
    stdout_diverted,
    using,
)
from lackpy_cli.errors import UsageError
from lackpy_cli.manifest.project import Manifests
from lackpy_cli.system.files import write_file


class Format(StrEnum):
    text = "text"
    json = "json"
    github = "github"
    sarif = "sarif"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def add(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    target: Annotated[list[str], typer.Argument(metavar="TARGET | -- COMMAND...")],
    trust_hints: Annotated[
        bool,
        typer.Option("--trust-hints", help="Count GETs and MCP's read-only tools as reads."),
    ] = False,
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Count these as reads too, such as POSTs that search."),
    ] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VARIABLE", help="Holds a token or password, or is passed to a command."
        ),
    ] = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="P", help="Name the tools P_NAME; '' for no prefix.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where an OpenAPI document's requests go.")
    ] = None,
) -> None:
    """Add an API, a database, an MCP server or another team's manifest to lackpy.yaml.

    TARGET is an OpenAPI document's address or file, a server's address, an MCP endpoint, a
    database URL, or a manifest's address or path.
    """
    from lackpy_cli.authoring import add as adding

    if not all(variable.isidentifier() for variable in env or ()):
        raise UsageError("--env takes a variable's name, and never its value", "export it first")
    confirm = current_environment().notices.confirm if sys.stdin.isatty() else None
    choices = adding.Choices(trust_hints, read or (), prefix, base_url, env or (), confirm)
    with stdout_diverted():
        service = service_of(ctx, project=adding.project_so_far(Manifests(manifest_paths(ctx))))
        report = adding.add(service, name, target, choices)
    write(f"{report}\n")


def init(ctx: typer.Context) -> None:
    """Write a starter lackpy.yaml. Editors complete it from the schema that is put beside it."""
    from lackpy_cli.authoring.starter import NEXT_STEPS, write_starter

    with using(ctx) as service:
        written = write_starter(service, Path.cwd())
    note(f"wrote {' and '.join(map(os.path.relpath, written))}. Try:\n{NEXT_STEPS}")


def schema() -> None:
    """Print the manifest format as JSON Schema. It covers every installed provider."""
    from lackpy_cli.authoring.starter import schema_text

    write(schema_text())


def validate(
    ctx: typer.Context,
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH]...")] = None,
    output_format: Annotated[
        Format, typer.Option("--format", help="How to print the problems.")
    ] = Format.text,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    resolve: Annotated[
        bool, typer.Option("--resolve", help="Also import modules, start servers and connect.")
    ] = False,
    advice: Annotated[
        bool, typer.Option("--advice", help="Also warn of what works but could be better.")
    ] = False,
) -> None:
    """Report every problem in the manifests. Only --resolve imports or contacts anything."""
    from lackpy_cli.authoring.formats import FORMATS
    from lackpy_cli.authoring.validate import validate_manifests

    given = manifest_paths(ctx)
    with stdout_diverted():
        problems, files = validate_manifests(
            Manifests(paths or given), resolve=resolve, advice=advice, profile=chosen_profile(ctx)
        )
    report = FORMATS[output_format](problems)
    if output_format is Format.text and sys.stdout.isatty():
        from lackpy_cli.cli import terminal

        terminal.out.print(terminal.highlighted(report), soft_wrap=True, end="")
    else:
        write(report)
    counts = Counter(problem.severity for problem in problems)
    found = " and ".join(_counted(count, severity) for severity, count in sorted(counts.items()))
    note(f"{found or 'no problems'} in {_counted(files, 'file')}")
    raise typer.Exit(1 if counts["error"] or (strict and problems) else 0)


def test(
    ctx: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="[TOOL]...")] = None,
    record: Annotated[
        bool,
        typer.Option("--record", help="Make the HTTP requests for real, and keep the replies."),
    ] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Make them for real, and keep nothing.")
    ] = False,
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Really run tools that change things.")
    ] = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
) -> None:
    """Run the cases declared under each tool's `tests`. Recorded HTTP replies are replayed."""
    from lackpy_cli.authoring.cases import run_cases
    from lackpy_cli.authoring.results import junit_xml

    with using(ctx, Reuse.CERTAIN) as service:
        results = list(
            run_cases(
                service, names or ["*"], record=record, live=live, allow_changes=allow_changes
            )
        )
    write("".join(f"{result}\n" for result in results))
    if junit:
        write_file(junit, junit_xml(results))
    counts = Counter(result.verdict for result in results)
    note(
        ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        or "no tool declares `tests`"
    )
    raise typer.Exit(1 if counts["failed"] else 0)


def lock(
    ctx: typer.Context,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; say how the catalog differs.")
    ] = False,
) -> None:
    """Record the catalog in lackpy.lock. It holds each tool's schema and grade, and the roles."""
    from lackpy_cli.authoring.lock import FILE, differences, read_lock, snapshot, write_lock

    with using(ctx, Reuse.NONE) as service:
        now = snapshot(service)
    path = service.manifests.root / FILE
    if not check:
        write_lock(path, now)
        return note(f"locked {_counted(len(now.tools), 'tool')} in {os.path.relpath(path)}")
    changes = differences(read_lock(path), now)
    write("".join(f"{change}\n" for change in changes))
    note("the catalog differs; `lackpy lock` accepts it" if changes else "nothing has changed")
    raise typer.Exit(1 if changes else 0)
