"""`lackpy import`."""

from typing import Annotated

import typer

from lackpy_cli.catalog.kits import split_members
from lackpy_cli.cli.output import write
from lackpy_cli.cli.session import example, group, manifest_paths

importing = group(
    "Turn other descriptions of an API into a manifest.", "lackpy import openapi petstore.yaml"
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
    from lackpy_cli.authoring.importer import manifest_from_openapi

    manifest_paths(ctx)
    wanted, unwanted = split_members(include or ["*"]), split_members(exclude or ())
    write(manifest_from_openapi(document, wanted, unwanted, base_url, trust_hints=trust_hints))
