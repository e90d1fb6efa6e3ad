"""Mistakes in a `rest` tool that its schema cannot express."""

import re
from collections.abc import Iterator

from lackpy_cli.core.call.templates import literal_text, placeholders
from lackpy_cli.core.errors import did_you_mean, suggest
from lackpy_cli.core.spec.provider import Finding
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.providers.rest.settings import SAFE_METHODS, Config, method_of

_ESCAPED = re.compile(r"(\$\$|\\)\{[^{}]*\}")


def _at(*path: str) -> tuple[str, ...]:
    return ("provider_config", *path)


def url_findings(url: str, declared: tuple[str, ...]) -> Iterator[Finding]:
    for name in dict.fromkeys(placeholders(url)):
        if name not in declared:
            hint = did_you_mean(name, declared) or f'declare "{name}" under `args`'
            yield Finding(
                _at("url"), "unknown-argument", f'"{{{name}}}" in the url is not an argument', hint
            )
    if re.search("[{}]", literal_text(_ESCAPED.sub("", url))):
        message = "the url has a brace that is neither {argument} nor ${VARIABLE}"
        yield Finding(_at("url"), "invalid-value", message, "write %7B and %7D for braces as text")
    elif not re.match(r"\s*(https?://|\$\{)", url, re.IGNORECASE):
        yield Finding(
            _at("url"), "invalid-value", "the url has no scheme", "start it with https://"
        )


def expression_findings(config: Config) -> Iterator[Finding]:
    written = {_at(key): config.get(key) for key in ("select", "fail_if")}
    written |= {
        _at("paginate", key): config.get("paginate", {}).get(key) for key in ("next", "items")
    }
    for path, expression in written.items():
        if expression is not None:
            import jmespath

            try:
                jmespath.compile(expression)
            except (ValueError, RecursionError) as error:
                reason = str(error).partition("\n")[0].rstrip(":")
                yield Finding(
                    path,
                    "invalid-value",
                    f"`{path[-1]}` is not JMESPath: {reason}",
                    "for example: items[].name",
                )


def tool_findings(spec: ToolSpec) -> Iterator[Finding]:
    config = spec.provider_config
    yield from url_findings(config["url"], spec.arg_names)
    yield from expression_findings(config)
    for name, place in config.get("placement", {}).items():
        path = _at("placement", name)
        if name not in spec.arg_names:
            yield Finding(
                path,
                "unknown-argument",
                f'there is no argument "{name}"',
                suggest(name, spec.arg_names),
            )
        elif place.get("in") == "path" and name not in placeholders(config["url"]):
            yield Finding(
                path, "invalid-value", f'the url has no place for "{name}"', f"add {{{name}}} to it"
            )
    if config.get("auth", {}).get("type") == "api_key":
        message = "only an OpenAPI document can say where an api_key goes"
        yield Finding(
            _at("auth", "type"), "invalid-value", message, "use header or query, with a `name`"
        )
    if method_of(config) not in SAFE_METHODS and spec.read_only and not config.get("safe"):
        hint = "raise grade_w or, if it changes nothing, add `safe: true` to provider_config"
        yield Finding(
            ("grade_w",), "unsafe-grade", f"a {method_of(config)} is graded read-only", hint
        )
