"""An operation under its source's settings, which `overrides` may have changed for it alone."""

from dataclasses import replace
from typing import Any

from lackpy_cli.call.secrets import is_credential_header, is_credential_parameter
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.rest.envelopes import Expectation, find_layout, is_paging_name
from lackpy_cli.providers.rest.settings import SAFE_METHODS, Config, wire_name
from lackpy_cli.spec.names import is_glob, to_name
from lackpy_cli.spec.specs import ArgSpec, SourceSpec, ToolSpec
from lackpy_cli.spec.types import parse_type

_DOCUMENT_KEYS = ("document", "base_url", "server", "path", "security", "first_page", "paged")


def tuned(spec: ToolSpec, source: SourceSpec) -> ToolSpec:
    """Only what callers see changes here: which arguments they must give, and what they get."""
    settings = source.provider_config
    operation, returns = dict(spec.provider_config), spec.returns
    if settings.get("paginate") and _is_paged(spec, source):
        expectation = _expectation(spec, source)
        operation |= {"paged": True, "expectation": expectation}
        returns = _paged_type(spec, expectation, settings["paginate"])
    if "select" in settings and returns not in ("str", "None"):
        returns = "Any"
    args = [_optional_if_supplied(arg, operation, settings) for arg in spec.args]
    types = {} if returns == "Any" else spec.types
    return replace(spec, provider_config=operation, args=args, returns=returns, types=types)


def rest_config(operation: Config, settings: Config, arguments: list[str]) -> dict[str, Any]:
    """The `rest` settings for one operation. `arguments` are its arguments' names on the wire."""
    base = settings.get("base_url") or operation["server"]
    if not base:
        raise ToolError("the document names no server", hint="set `base_url`")
    config = {"url": base.rstrip("/") + operation["path"], **operation, **settings}
    if headers := operation.get("headers", {}) | settings.get("headers", {}):
        config["headers"] = headers
    if not operation.get("paged"):
        config.pop("paginate", None)
    elif settings["paginate"]["style"] == "page":
        first_page = operation.get("first_page", {}).get(_page_parameter(settings["paginate"]), 1)
        config["paginate"] = {"start": first_page} | settings["paginate"]
    if "auth" in config:
        config |= _credentials(operation, settings, arguments)
    for key in _DOCUMENT_KEYS:
        config.pop(key, None)
    return {key: value for key, value in config.items() if value is not None}


def _credentials(operation: Config, settings: Config, arguments: list[str]) -> dict[str, Any]:
    from lackpy_cli.providers.openapi.security import placed_key, unmet

    alternatives = operation["security"]
    if alternatives is None:
        return {"auth": None}
    if settings["auth"]["type"] == "api_key":
        return placed_key(alternatives, settings, arguments)
    if shortfall := unmet(alternatives, settings, arguments):
        return {"caveats": [*operation.get("caveats", ()), (None, shortfall)]}
    return {}


def _is_paged(spec: ToolSpec, source: SourceSpec) -> bool:
    """Paging repeats a request, so only a read is paged unless an override names the tool."""
    if _is_singled_out(spec, source):
        return True
    settings = source.provider_config
    method = spec.provider_config["method"]
    if method in ("HEAD", "OPTIONS") or not (method in SAFE_METHODS or settings.get("safe")):
        return False
    paginate = settings["paginate"]
    return paginate["style"] == "link" or _page_parameter(paginate) in wire_names(spec)


def _is_singled_out(spec: ToolSpec, source: SourceSpec) -> bool:
    return any(
        not is_glob(pattern)
        and to_name(pattern) == spec.name
        and override.get("provider_config", {}).get("paginate")
        for pattern, override in source.overrides.items()
    )


def _expectation(spec: ToolSpec, source: SourceSpec) -> Expectation:
    paginate = source.provider_config["paginate"]
    singled_out = _is_singled_out(spec, source)
    is_paged = singled_out or any(map(is_paging_name, wire_names(spec)))
    is_list = paginate["style"] == "cursor" or (singled_out and paginate["style"] != "link")
    fields = _fields_of_result(spec)
    lists = [name for name, kind in fields.items() if parse_type(kind).present.name == "list"]
    return Expectation(is_paged, is_list, find_layout(fields, lists, paginate, is_paged))


def _paged_type(spec: ToolSpec, expectation: Expectation, paginate: Config) -> str:
    fields, layout = _fields_of_result(spec), expectation.layout
    if not fields:
        is_untyped_object = parse_type(spec.returns).present.name == "dict"
        return "Any" if is_untyped_object else spec.returns
    if "items" in paginate:
        field = paginate["items"].strip('"')
        if field in fields:
            return str(parse_type(fields[field]).present)
        return "Any" if expectation.is_paged else spec.returns
    if layout and (layout.unwrap or expectation.is_list):
        return str(parse_type(fields[layout.field]).present)
    return spec.returns


def _fields_of_result(spec: ToolSpec) -> dict[str, str]:
    return spec.types.get(parse_type(spec.returns).present.name, {})


def _page_parameter(paginate: Config) -> str:
    return str(paginate.get("param", paginate["style"]))


def wire_names(spec: ToolSpec) -> list[str]:
    return [wire_name(spec.provider_config, name) for name in spec.arg_names]


def _optional_if_supplied(arg: ArgSpec, operation: Config, settings: Config) -> ArgSpec:
    """What the source's own settings supply need not be given."""
    if not arg.required or f"{{{arg.name}}}" in operation["path"]:
        return arg
    wire, headers = wire_name(operation, arg.name), settings.get("headers", {})
    is_supplied = wire.lower() in map(str.lower, [*headers, *settings.get("params", ())])
    has_credentials = "auth" in settings or any(map(is_credential_header, headers))
    is_key = is_credential_parameter(wire) and wire != "password"
    is_credential = is_key or wire.lower() == "authorization"
    if is_supplied or (has_credentials and is_credential):
        return replace(arg, required=False)
    return arg
