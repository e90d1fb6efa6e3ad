"""What can be read off a `rest` tool's settings without a call, and so without httpx."""

import re
from collections.abc import Collection, Mapping
from typing import Any

Config = Mapping[str, Any]
Args = Mapping[str, Any]

WITHOUT_BODY = ("GET", "HEAD", "DELETE", "OPTIONS", "TRACE")
SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PROPFIND", "REPORT", "SEARCH")
IDEMPOTENT_METHODS = (*SAFE_METHODS, "PUT", "DELETE")


def method_of(config: Config) -> str:
    return str(config.get("method", "GET")).upper()


def is_graphql(document: Any) -> bool:
    start = r"(\s|#.*)*+((query|mutation|subscription|fragment)\b[^{]*)?\{\s*[\w.#][^\"]"
    return isinstance(document, str) and re.match(start, document) is not None


def wire_name(config: Config, argument: str) -> str:
    """What the server calls an argument."""
    return str(config.get("placement", {}).get(argument, {}).get("name", argument))


def multipart_files(config: Config) -> list[str]:
    placement = config.get("placement", {})
    return [name for name, place in placement.items() if place.get("in") == "file"]


def file_arguments(config: Config, declared: Collection[str]) -> list[str]:
    """The arguments that are a multipart upload, or the whole of a raw body."""
    if config.get("encoding") == "raw":
        return [name for name in declared if config.get("body") == f"{{{name}}}"]
    return multipart_files(config)


def search(expression: str, value: Any) -> Any:
    import jmespath

    return jmespath.search(expression, value)
