"""`lackpy serve`."""

from pathlib import Path
from typing import Annotated

import typer

from lackpy_cli.access.declared import CHANGES, Changes
from lackpy_cli.catalog.discovery import Reuse
from lackpy_cli.cli.session import KitOption, service_of
from lackpy_cli.errors import UsageError
from lackpy_cli.server.settings import MAX_CALLS, MAX_RESULT_BYTES, Settings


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
    changes: Annotated[
        Changes | None,
        typer.Option(help="With `ask`, offer those tools, and have a person approve each change."),
    ] = None,
    allow_anonymous: Annotated[
        bool,
        typer.Option(
            "--allow-anonymous",
            envvar="LACKPY_ALLOW_ANONYMOUS",
            help="Serve loopback with no token: any user of this machine can then call.",
        ),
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
    ] = MAX_CALLS,
    max_result: Annotated[
        int, typer.Option(min=1, metavar="BYTES", help="Cut a larger result, and say so.")
    ] = MAX_RESULT_BYTES,
    workers: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Serve HTTP from this many processes.")
    ] = 1,
    audit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append a JSON line for every call.")
    ] = None,
    approvals: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where replicas keep track of approvals together."),
    ] = None,
) -> None:
    """Serve the tools to agents over MCP. Edits to the manifests take effect at once."""
    from lackpy_cli.server.running import serve_until_stopped

    service = service_of(ctx, Reuse.CERTAIN)
    root, variables = ctx.find_root().params, service.environment.variables
    changes = changes or ("allow" if allow_changes else "deny")
    # The global option can only hold a server back: offering changes takes a flag of its own.
    for rule in root.get("changes") or ():
        if rule not in CHANGES:
            raise UsageError(f'--changes is deny, ask or allow, not "{rule}"')
        changes = min(changes, rule, key=CHANGES.index)
    audit_file = audit or root.get("audit") or variables.get("LACKPY_AUDIT")
    with service.environment.active():
        settings = Settings(
            kit=kit,
            http=http,
            code_mode=code_mode,
            changes=changes,
            token=variables.get("LACKPY_TOKEN", "").strip(),
            allow_anonymous=allow_anonymous,
            allow_hosts=allow_host or [],
            allow_origins=allow_origin or [],
            max_calls=max_calls,
            max_result=max_result,
            workers=workers,
            audit=Path(audit_file) if audit_file else None,
            approvals=approvals,
            env_files=list(root.get("env_file") or ()),
        )
        serve_until_stopped(service, settings)
