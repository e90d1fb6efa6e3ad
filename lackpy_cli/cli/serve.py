"""`lackpy serve`."""

from typing import Annotated

import typer

from lackpy_cli.catalog.discovery import Reuse
from lackpy_cli.cli.session import KitOption, service_of


def serve(
    ctx: typer.Context,
    kit: KitOption = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serve at /mcp there, in place of stdio."),
    ] = None,
    code_mode: Annotated[
        bool,
        typer.Option(
            "--code-mode", help="Offer a search tool and a program runner, not every tool."
        ),
    ] = False,
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Also offer tools that are not read-only.")
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Accept this Host header; may be repeated."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Accept this Origin header; may be repeated."),
    ] = None,
    max_calls: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most calls that run at once.")
    ] = 64,
) -> None:
    """Serve the tools to agents over MCP. Edits to the manifests take effect at once."""
    from lackpy_cli.server.running import serve_until_stopped
    from lackpy_cli.server.settings import Settings

    settings = Settings(
        kit, http, code_mode, allow_changes, allow_host or [], allow_origin or [], max_calls
    )
    serve_until_stopped(service_of(ctx, Reuse.CERTAIN), settings)
