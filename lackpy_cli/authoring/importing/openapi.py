"""An OpenAPI document as a manifest of `rest` tools."""

from dataclasses import replace
from typing import Any

from lackpy_cli.call.notices import warn
from lackpy_cli.call.templates import escape
from lackpy_cli.catalog.discovery import selector
from lackpy_cli.errors import LackpyError, UsageError, explain
from lackpy_cli.providers.openapi.provider import OpenApiProvider
from lackpy_cli.providers.openapi.tuning import rest_config
from lackpy_cli.spec.names import unique_names
from lackpy_cli.spec.specs import ArgSpec, SourceSpec, ToolSpec
from lackpy_cli.text.values import shorten
from lackpy_cli.text.yamltext import dump

UNKNOWN_SERVER = "${BASE_URL}"
HEADER = """\
# Credentials for all these tools go in one place, for example:
# defaults:
#   rest:
#     auth: {type: bearer, token: "${API_TOKEN}"}
"""
_ARG_DEFAULTS = {"type": "str", "description": "", "required": True}


def manifest_from_openapi(
    document: str,
    include: list[str],
    exclude: list[str],
    base_url: str | None,
    *,
    trust_hints: bool,
) -> str:
    source = SourceSpec(
        "import", "openapi", {"document": escape(document)}, trust_hints=trust_hints
    )
    is_wanted = selector(include, exclude)
    specs = [spec for spec in _operations(source) if is_wanted(spec.name)]
    if not specs:
        raise UsageError("no operation is left", "--include and --exclude match operationIds")
    if not base_url and not all(spec.provider_config["server"] for spec in specs):
        warn(f"the document names no server, so {UNKNOWN_SERVER} stands in; or give --base-url")
        base_url = UNKNOWN_SERVER
    if free_form := ", ".join(spec.name for spec in specs if spec.extra_args is not None):
        warn(f"the server takes more fields than these tools declare: {shorten(free_form, 300)}")
    manifest: dict[str, Any] = {"version": 1, "tools": []}
    for spec in specs:
        manifest["tools"].append(_declaration(spec, base_url))
        if spec.types:
            manifest.setdefault("types", {}).update(spec.types)
    return HEADER + dump(manifest)


def _operations(source: SourceSpec) -> list[ToolSpec]:
    """Under the names that mounting the document would give them."""
    try:
        found = list(OpenApiProvider().discover(source))
    except (LackpyError, OSError) as error:
        raise UsageError(explain(error)) from error
    specs = []
    for each in found:
        if isinstance(each, str):
            warn(each)
        else:
            specs.append(each)
    names = unique_names([spec.name for spec in specs])
    return [replace(spec, name=name) for spec, name in zip(specs, names, strict=True)]


def _declaration(spec: ToolSpec, base_url: str | None) -> dict[str, Any]:
    config = rest_config(spec, {"base_url": base_url})
    for _, caveat in config.pop("caveats", ()):
        warn(f"{spec.name}: {caveat}")
    args = [_argument(arg) for arg in spec.args]
    declared = spec.to_listing() | {"provider": "rest", "args": args, "provider_config": config}
    return {key: value for key, value in declared.items() if value != []}


def _argument(arg: ArgSpec) -> dict[str, Any]:
    record = arg.to_record()
    for key, default in _ARG_DEFAULTS.items():
        if record[key] == default:
            del record[key]
    return record
