"""`lackpy import`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from lackpy_cli.catalog.kits import split_members
from lackpy_cli.cli.output import note, write
from lackpy_cli.cli.session import example, group, manifest_paths
from lackpy_cli.errors import UsageError
from lackpy_cli.system.files import write_file

importing = group(
    "Turn an OpenAPI document, or an MCP client's servers, into a manifest.",
    "lackpy import openapi petstore.yaml",
)


@importing.command(
    epilog=example('lackpy import openapi petstore.yaml --include "*Pet*" > manifests/pets.yaml')
)
def openapi(
    ctx: typer.Context,
    document: Annotated[str, typer.Argument(metavar="DOCUMENT", help="A file or URL.")],
    include: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Keep only operations that match.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Drop operations that match.")
    ] = None,
    base_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where requests go, in place of the document's servers."),
    ] = None,
    trust_hints: Annotated[
        bool, typer.Option("--trust-hints", help="Grade GET and HEAD as read-only.")
    ] = False,
) -> None:
    """Print an editable manifest of rest tools that sends what the mounted document would."""
    from lackpy_cli.authoring.importing.openapi import manifest_from_openapi

    manifest_paths(ctx)
    wanted, unwanted = split_members(include or ["*"]), split_members(exclude or ())
    write(manifest_from_openapi(document, wanted, unwanted, base_url, trust_hints=trust_hints))


@importing.command(
    epilog=example("lackpy import mcp .vscode/mcp.json --secrets-to .env > manifests/servers.yaml")
)
def mcp(
    ctx: typer.Context,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="The settings of Claude, Codex, Cursor, Gemini CLI, mcporter, VS Code or Zed.",
        ),
    ],
    secrets_to: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Write the secrets to this new file, for --env-file."),
    ] = None,
) -> None:
    """Print a manifest that mounts a client's MCP servers. Their secrets become variables."""
    from lackpy_cli.authoring.importing.clients import import_servers

    manifest_paths(ctx)
    manifest, variables = import_servers(file)
    moved = ", ".join(variables.moved)
    if moved and secrets_to:
        _write_secrets(secrets_to, variables.moved)
        note(f"wrote {moved} to {secrets_to}; use it with --env-file")
    elif moved:
        note(f"set {moved} to the secrets in {file}, or run this again with --secrets-to .env")
    if variables.asked:
        note(f"set {', '.join(sorted(variables.asked))} to what the client would have asked for")
    write(manifest)


def _write_secrets(path: Path, secrets: dict[str, str]) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists", "name a new file; --env-file may be repeated")
    lines = []
    for name, value in secrets.items():
        quoted = value.replace("\\", "\\\\").replace("'", "\\'")
        lines.append(f"{name}='{quoted}'\n")
    write_file(path, "".join(lines).encode(), 0o600)
