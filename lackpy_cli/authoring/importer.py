"""An OpenAPI document as a manifest of `rest` tools."""

from typing import Any

from lackpy_cli.catalog.discovery import Discovered, Reuse, public_view
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.core.call.notices import warn
from lackpy_cli.core.call.templates import escape
from lackpy_cli.core.errors import SourceError, UsageError
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.text.yamltext import dump
from lackpy_cli.providers import bundled
from lackpy_cli.providers.openapi.provider import rest_config

UNKNOWN_SERVER = "${BASE_URL}"
HEADER = """\
# Credentials for all these tools go in one place, for example:
# defaults:
#   rest:
#     auth: {type: bearer, token: "${API_TOKEN}"}
"""
_UNSAID = {"type": "str", "description": "", "required": True}


def manifest_from_openapi(
    document: str,
    include: list[str],
    exclude: list[str],
    base_url: str | None,
    *,
    trust_hints: bool,
) -> str:
    source = SourceSpec(
        "import",
        "openapi",
        {"document": escape(document)},
        include=include,
        exclude=exclude,
        trust_hints=trust_hints,
    )
    try:
        specs = public_view(Discovered(source, Providers(bundled), Reuse.NONE), source).specs()
    except SourceError as error:
        raise UsageError(str(error).partition(" failed: ")[2]) from None
    if not specs:
        raise UsageError("no operation is left; --include and --exclude match operationIds")
    if not base_url and not all(spec.provider_config["server"] for spec in specs):
        warn(f"the document names no server, so {UNKNOWN_SERVER} stands in; or give --base-url")
        base_url = UNKNOWN_SERVER
    types = {name: fields for spec in specs for name, fields in spec.types.items()}
    tools = [_declaration(spec, base_url) for spec in specs]
    return HEADER + dump({"version": 1, "tools": tools} | ({"types": types} if types else {}))


def _declaration(spec: ToolSpec, base_url: str | None) -> dict[str, Any]:
    args = [
        {
            key: value
            for key, value in arg.to_record().items()
            if key not in _UNSAID or value != _UNSAID[key]
        }
        for arg in spec.args
    ]
    config = rest_config(spec.provider_config, {"base_url": base_url})
    declared = spec.to_listing() | {"provider": "rest", "args": args, "provider_config": config}
    return {key: value for key, value in declared.items() if value != []}
