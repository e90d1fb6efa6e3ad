"""Mistakes in a `rest` tool that its schema cannot express."""

import re
from collections.abc import Iterator

from lackpy_cli.call.templates import literal_text, placeholders
from lackpy_cli.errors import did_you_mean, suggest
from lackpy_cli.providers.rest.settings import Config, RestSettings
from lackpy_cli.spec.provider import Finding
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import ToolSpec

_ESCAPED_BRACES = re.compile(r"(\$\$|\\)\{[^{}]*\}")


def tool_findings(spec: ToolSpec) -> Iterator[Finding]:
    config = spec.provider_config
    settings = read_settings(RestSettings, config)
    yield from url_findings(settings.url, spec.arg_names)
    yield from shared_findings(config)
    yield from _placement_findings(settings, spec.arg_names)
    if config.get("auth", {}).get("type") == "api_key":
        message = "only an OpenAPI document can say where an api_key goes"
        hint = "use header or query, with a `name`"
        yield Finding(_at("auth", "type"), "invalid-value", message, hint)
    if spec.read_only and not settings.is_safe:
        message = f"a {settings.method} is graded read-only"
        hint = (
            "raise grade_w or, if it changes nothing, put `safe: true` in provider_config instead"
        )
        yield Finding(("grade_w",), "unsafe-grade", message, hint)


def shared_findings(config: Config) -> Iterator[Finding]:
    """Those in the settings that `rest` and `openapi` both have."""
    yield from expression_findings(config)
    auth = config.get("auth", {})
    # The schema cannot require these, since an MCP server tells them itself.
    missing = " and ".join(f"`{key}`" for key in ("issuer", "client_id") if key not in auth)
    if auth.get("type") == "login" and missing:
        hint = "your identity provider gives them when you register a client"
        yield Finding(_at("auth"), "invalid-value", f"a login needs {missing}", hint)


def url_findings(url: str, declared: tuple[str, ...]) -> Iterator[Finding]:
    path = _at("url")
    for name in dict.fromkeys(placeholders(url)):
        if name not in declared:
            message = f'"{{{name}}}" in the url is not an argument'
            hint = did_you_mean(name, declared) or f'declare "{name}" under `args`'
            yield Finding(path, "unknown-argument", message, hint)
    if re.search("[{}]", literal_text(_ESCAPED_BRACES.sub("", url))):
        message = "the url has a brace that is neither {argument} nor ${VARIABLE}"
        yield Finding(path, "invalid-value", message, "write %7B and %7D for braces as text")
    elif not re.match(r"\s*(https?://|\$\{)", url, re.IGNORECASE):
        yield Finding(path, "invalid-value", "the url has no scheme", "start it with https://")


def expression_findings(config: Config) -> Iterator[Finding]:
    paginate = config.get("paginate")
    paginate = paginate if isinstance(paginate, dict) else {}
    expressions = {
        _at("select"): config.get("select"),
        _at("fail_if"): config.get("fail_if"),
        _at("paginate", "next"): paginate.get("next"),
        _at("paginate", "items"): paginate.get("items"),
    }
    for path, expression in expressions.items():
        if expression is not None and (reason := _syntax_error(expression)):
            message = f"`{path[-1]}` is not JMESPath: {reason}"
            yield Finding(path, "invalid-value", message, "for example: items[].name")


def _syntax_error(expression: str) -> str:
    import jmespath

    try:
        jmespath.compile(expression)
    except (ValueError, RecursionError) as error:
        return str(error).partition("\n")[0].rstrip(":")
    return ""


def _placement_findings(settings: RestSettings, declared: tuple[str, ...]) -> Iterator[Finding]:
    for name, place in settings.placement.items():
        path = _at("placement", name)
        if name not in declared:
            message = f'there is no argument "{name}"'
            yield Finding(path, "unknown-argument", message, suggest(name, declared))
        elif place.in_ == "path" and name not in placeholders(settings.url):
            message = f'the url has no place for "{name}"'
            yield Finding(path, "invalid-value", message, f"add {{{name}}} to it")


def _at(*path: str) -> tuple[str, ...]:
    return ("provider_config", *path)
