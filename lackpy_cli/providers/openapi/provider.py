"""The provider itself: `rest`, with settings that come from a document."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from lackpy_cli.core.call.templates import fill
from lackpy_cli.core.call.threads import within
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.spec.provider import Finding, Stamp
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.system.cache import digest
from lackpy_cli.core.system.files import MAX_DOCUMENT_BYTES
from lackpy_cli.providers.rest.checks import expression_findings
from lackpy_cli.providers.rest.draft import Config, filled_headers
from lackpy_cli.providers.rest.provider import RestProvider

KEEP_REMOTE_SECONDS = 600
_OWN_KEYS = ("document", "base_url", "server", "path", "api_key", "public", "paged")


class OpenApiProvider(RestProvider):
    name = "openapi"

    def config(self, spec: ToolSpec) -> Config:
        if spec.source is None:
            raise ToolError("`openapi` gives a whole catalog; declare it under `sources`")
        return rest_config(spec.provider_config, spec.source.provider_config)

    def check(self, spec: SourceSpec) -> Iterable[Finding]:
        return expression_findings(spec.provider_config)

    def stamp(self, source: SourceSpec) -> Stamp:
        place = _place(source)
        if isinstance(place, str):
            return Stamp(digest(place), KEEP_REMOTE_SECONDS)
        return Stamp(digest(_read(place)), math.inf)

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec | str]:
        from lackpy_cli.core.text import yamltext
        from lackpy_cli.providers.openapi.operations import Document

        place = _place(source)
        seconds = source.provider_config.get("timeout", self.timeout)
        if isinstance(place, Path):
            address, data = "", _read(place)
        else:
            address, data = place, within(seconds, lambda: _fetch(place, source))
        return Document(yamltext.load(yamltext.decode(data)), source, address).tools()


def rest_config(operation: Config, settings: Config) -> dict[str, Any]:
    """The `rest` settings for one operation, under those of its source."""
    base = settings.get("base_url") or operation["server"]
    if not base:
        raise ToolError("the document names no server; set `base_url`")
    config = {"url": base.rstrip("/") + operation["path"], **operation, **settings}
    if headers := operation.get("headers", {}) | settings.get("headers", {}):
        config["headers"] = headers
    if operation.get("public"):
        config.pop("auth", None)
    elif config.get("auth", {}).get("type") == "api_key":
        config["auth"] = config["auth"] | operation["api_key"] if "api_key" in operation else None
    if not operation.get("paged"):
        config.pop("paginate", None)
    return {
        key: value for key, value in config.items() if key not in _OWN_KEYS and value is not None
    }


def _place(source: SourceSpec) -> str | Path:
    text: str = fill(source.provider_config["document"])
    return text if re.match("https?://", text) else source.folder / Path(text).expanduser()


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_DOCUMENT_BYTES + 1)


def _fetch(address: str, source: SourceSpec) -> bytes:
    """The source's credentials go along only when the API itself serves the document."""
    from lackpy_cli.core import http
    from lackpy_cli.providers.rest.auth import credentials, signed

    url, config = http.parse_url(address), source.provider_config
    if http.origin(url) != http.origin(http.parse_url(fill(config.get("base_url", address)))):
        config = {}
    auth = credentials(config, url)
    request = http.request("GET", url, filled_headers(config))
    reply = http.send(
        signed(request, {} if auth.get("type") in ("oauth2", "api_key") else auth),
        MAX_DOCUMENT_BYTES,
    )
    if reply.status >= 300:
        raise ToolError(f"the document could not be fetched: {reply.failure()}")
    return reply.body
