"""An operation under its source's settings, which `overrides` may have changed for it alone."""

from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from lackpy_cli import paging
from lackpy_cli.call.templates import fill
from lackpy_cli.errors import ToolError
from lackpy_cli.paging import Paginate
from lackpy_cli.providers.openapi.locations import is_address
from lackpy_cli.providers.openapi.security import Credentials, Scheme, placed_key, unmet
from lackpy_cli.providers.rest.settings import SAFE_METHODS, Config, wire_name
from lackpy_cli.spec.names import is_glob, to_name
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import ArgSpec, SourceSpec, ToolSpec
from lackpy_cli.spec.types import parse_type
from lackpy_cli.text.credentials import is_credential_header, is_credential_parameter

_NOT_FOR_REST = (
    "document",
    "base_url",
    "server",
    "server_from",
    "path",
    "security",
    "first_page",
    "paged",
)


@dataclass(frozen=True, kw_only=True)
class OpenApiSettings(Credentials):
    """What this provider reads of a source's settings. `rest` reads the others."""

    document: str = ""
    base_url: str = ""
    timeout: float = 30
    safe: bool = False
    select: str | None = None
    paginate: Paginate | str | None = None

    @property
    def paging(self) -> Paginate | None:
        return Paginate(self.paginate) if isinstance(self.paginate, str) else self.paginate


@dataclass(frozen=True, kw_only=True)
class Operation:
    """What this provider reads of a discovered tool's `provider_config`."""

    method: str
    path: str
    server: str
    server_from: str = ""
    """The address of the part that named the server, where the document itself is a file."""
    security: list[list[Scheme]] | None = None
    first_page: Config = field(default_factory=dict)
    """For a page parameter that does not start at 1, where it does."""
    paged: bool = False


def tuned(spec: ToolSpec, source: SourceSpec) -> ToolSpec:
    """The tool as callers see it: which arguments they must give, and what they get."""
    settings = read_settings(OpenApiSettings, source.provider_config)
    config, returns = dict(spec.provider_config), spec.returns
    singled_out = _is_singled_out(spec, source)
    if (paginate := settings.paging) and (singled_out or _is_paged(spec, settings, paginate)):
        expectation, returns = _paged_result(spec, paginate, singled_out)
        config |= {"paged": True, "expectation": expectation}
    if settings.select is not None and returns not in ("str", "None"):
        returns = "Any"
    args = [_optional_if_supplied(arg, spec.provider_config, settings) for arg in spec.args]
    types = {} if returns == "Any" else spec.types
    return replace(spec, provider_config=config, args=args, returns=returns, types=types)


def rest_config(spec: ToolSpec, configured: Config) -> dict[str, Any]:
    """The `rest` settings for one operation, under the settings of its source."""
    discovered, arguments = spec.provider_config, _wire_names(spec)
    operation = read_settings(Operation, discovered)
    settings = read_settings(OpenApiSettings, configured)
    base = settings.base_url or _trusted_server(operation, settings, spec.fixed)
    config = {"url": base.rstrip("/") + operation.path, **discovered, **configured}
    if headers := {**discovered.get("headers", {}), **settings.headers}:
        config["headers"] = headers
    if not (operation.paged and settings.paging):
        config.pop("paginate", None)
    elif settings.paging.style == "page":
        first_page = operation.first_page.get(settings.paging.param or "page", 1)
        config["paginate"] = {"start": first_page} | configured["paginate"]
    if settings.auth and operation.security is None:
        del config["auth"]
    elif settings.auth and settings.auth["type"] == "api_key":
        config |= placed_key(operation.security or [], settings, arguments)
    elif settings.auth and (shortfall := unmet(operation.security or [], settings, arguments)):
        config["caveats"] = [*config.get("caveats", ()), (None, shortfall)]
    return {k: value for k, value in config.items() if value is not None and k not in _NOT_FOR_REST}


def _trusted_server(operation: Operation, settings: OpenApiSettings, fixed: Config) -> str:
    """The document's server. One that was fetched may not send credentials to another origin."""
    if not operation.server:
        raise ToolError("the document names no server", hint="set `base_url`")
    if settings.has_secrets or "${" in str(fixed):
        named_by = operation.server_from or fill(settings.document)
        if is_address(named_by) and not _is_own_origin(named_by, operation.server):
            raise ToolError(
                f"the document would send your credentials to {operation.server}, which is not "
                "where it was fetched from",
                f"if you trust that, add `base_url: {operation.server}` to provider_config",
            )
    return operation.server


def _is_own_origin(document: str, server: str) -> bool:
    """The same origin, or the same host's HTTPS."""

    def origin(address: str) -> tuple[str, str | None, int]:
        parts = urlsplit(address)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)

    try:
        own, other = origin(document), origin(server)
    except ValueError:
        return False
    # Parsers disagree on which host such an address names.
    is_plain = not {"@", "\\"} & set(urlsplit(server).netloc)
    return is_plain and (own == other or (own[2] == 80 and other == ("https", own[1], 443)))


def _is_paged(spec: ToolSpec, settings: OpenApiSettings, paginate: Paginate) -> bool:
    """Paging repeats a request, so a source's `paginate` applies only to reads."""
    method = spec.provider_config["method"]
    is_read = method in SAFE_METHODS or settings.safe or spec.read_only
    if method in ("HEAD", "OPTIONS") or not is_read:
        return False
    parameter = paginate.param or paginate.style
    return paginate.style in ("link", "auto") or parameter in _wire_names(spec)


def _is_singled_out(spec: ToolSpec, source: SourceSpec) -> bool:
    """Whether an override gives `paginate` to this tool by its name."""
    return any(
        not is_glob(pattern)
        and to_name(pattern) == spec.name
        and override.get("provider_config", {}).get("paginate")
        for pattern, override in source.overrides.items()
    )


def _paged_result(
    spec: ToolSpec, paginate: Paginate, singled_out: bool
) -> tuple[paging.Expectation, str]:
    """What to expect of its pages, and the type of the result once they are joined."""
    has_parameter = bool(paging.roles(spec)) or any(map(paging.is_paging_name, _wire_names(spec)))
    is_paged = singled_out or has_parameter
    is_list = paginate.style == "cursor" or (singled_out and paginate.style not in ("link", "auto"))
    expectation, joined = paging.expected(
        spec.returns, spec.types, is_paged=is_paged, is_list=is_list
    )
    kind = parse_type(spec.returns).present.name
    if not (fields := spec.types.get(kind)):
        return expectation, "Any" if kind == "dict" else spec.returns
    if paginate.items is None:
        return expectation, joined
    if items := fields.get(paginate.items.strip('"')):
        return expectation, str(parse_type(items).present)
    return expectation, "Any" if is_paged else spec.returns


def _wire_names(spec: ToolSpec) -> list[str]:
    return [wire_name(spec.provider_config, name) for name in spec.arg_names]


def _optional_if_supplied(arg: ArgSpec, operation: Config, settings: OpenApiSettings) -> ArgSpec:
    """What the source's own settings supply need not be given."""
    if not arg.required or f"{{{arg.name}}}" in operation["path"]:
        return arg
    wire = wire_name(operation, arg.name)
    is_supplied = wire.lower() in map(str.lower, [*settings.headers, *settings.params])
    has_credentials = settings.auth or any(map(is_credential_header, settings.headers))
    is_key = is_credential_parameter(wire) and wire != "password"
    is_credential = is_key or wire.lower() == "authorization"
    if is_supplied or (has_credentials and is_credential):
        return replace(arg, required=False)
    return arg
