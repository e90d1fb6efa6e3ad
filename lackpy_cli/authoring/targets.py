"""Work out what the target of `lackpy add` is, and the provider settings that reach it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from httpx import BasicAuth

from lackpy_cli import http
from lackpy_cli.authoring.importing.variables import Variables
from lackpy_cli.call.context import CallContext
from lackpy_cli.call.secrets import remember
from lackpy_cli.call.templates import escape, fill
from lackpy_cli.errors import LackpyError, UsageError
from lackpy_cli.manifest.finding import ManifestFile, paths_within, read_files
from lackpy_cli.manifest.parsed import parse_manifest
from lackpy_cli.providers.sql.address import DATA_SUFFIXES
from lackpy_cli.system.files import MAX_DOCUMENT_BYTES
from lackpy_cli.text import yamltext

PROBE_SECONDS = 60
DOCUMENT_PATHS = (
    "openapi.json",
    "openapi.yaml",
    "swagger.json",
    "swagger.yaml",
    "swagger.v1.json",
    "api/openapi.json",
    "api/swagger.json",
    "api/v1/openapi.json",
    "api/schema/",
    "v3/api-docs",
    "v2/api-docs",
    "api-docs",
    "api-json",
    "swagger/v1/swagger.json",
    "swagger/doc.json",
    "q/openapi",
)
"""Where the common frameworks serve their OpenAPI document."""

_DATABASE_FILES = {
    "sqlite": (".db", ".sqlite", ".sqlite3"),
    "duckdb": (".duckdb", *DATA_SUFFIXES),
}
_DATABASE_FILE_URL = re.compile(r"((?:sqlite|duckdb)(?:\+\w+)?:///)(?!:memory:)([^?]+)(.*)")
# Not a URL parser: people leave `#`, `/` and `?` unescaped in a database's password.
_PASSWORD = re.compile(r"(?P<user>[\w+]+://[^:/@]*)(?::(?P<password>.+))?(?P<host>@[^@]*)")
_FORMS = (
    "give an OpenAPI document's file or address, a server's http(s) address, a database URL, "
    "a manifest, or `--` and an MCP server's command"
)


@dataclass
class SourceTarget:
    provider: str
    config: dict[str, Any]
    document: dict[str, Any] = field(default_factory=dict)
    """An OpenAPI source's document."""
    server: str = ""
    """The origin that the user gave, if the document was found at a usual path there."""
    locked: bool = False
    """It lists its tools only once a credential is set, or after a login."""


class ManifestTarget(NamedTuple):
    location: Path | str
    data: bytes = b""
    """What an address gave."""


class _Page(NamedTuple):
    status: int
    headers: http.Headers
    data: bytes

    @property
    def is_stream(self) -> bool:
        return "text/event-stream" in self.headers.get("content-type", "")

    @property
    def offers_login(self) -> bool:
        return "resource_metadata" in self.headers.get("www-authenticate", "")

    @property
    def is_like_mcp(self) -> bool:
        """Whether this is what an MCP server says to a plain GET."""
        return self.is_stream or self.offers_login or self.status in (400, 405, 406)


class Targets:
    """Reads one target. Secrets that are written in it become variables, kept in `secrets`."""

    def __init__(self, name: str, folder: Path, passed: Sequence[str]) -> None:
        """`folder` is the manifest's, and `passed` are the variables that `--env` names."""
        self._name = name
        self._folder = folder
        self._passed = passed
        self._variables = Variables(folder)
        self.secrets = self._variables.moved

    def read(self, words: Sequence[str]) -> SourceTarget | ManifestTarget:
        text = words[0].strip()
        path = Path(os.path.abspath(os.path.expanduser(text)))
        if words[1:]:
            return self._command(words)
        if re.match("(?i)https?://", fill(text)):
            return self._address(text)
        if re.match(r"[\w+]+://", fill(text)):
            return self._database(text)
        for scheme, suffixes in _DATABASE_FILES.items():
            if text.lower().endswith(suffixes):
                return self._database(f"{scheme}:///{text}")
        if path.suffix not in (".json", ".yaml", ".yml") and shutil.which(text):
            return self._command(words)
        if os.path.exists(path):
            return self._file(path)
        with suppress(ValueError, IndexError):  # A whole command in one pair of quotes.
            if shutil.which(shlex.split(text)[0]):
                return self._command(shlex.split(text))
        shown = self._variables.text(self._name, text)
        raise UsageError(f'"{shown}" is no file, program or address', _FORMS)

    def variable(self, kind: str) -> str:
        """Return the template of this source's variable of some kind, such as `${FORGE_TOKEN}`."""
        name = re.sub(r"[^A-Z0-9]+", "_", f"{self._name}_{kind}".upper()).strip("_")
        return f"${{{name if name[0].isalpha() else f'_{name}'}}}"

    def credential(self, kind: str) -> str:
        return f"${{{self._passed[0]}}}" if self._passed else self.variable(kind)

    def relative(self, path: Path) -> str:
        return os.path.relpath(path, self._folder)

    def _hide(self, value: str, kind: str) -> str:
        if re.fullmatch(r"\$\{\w+\}", value):
            return value
        self.secrets[self.variable(kind)[2:-1]] = value
        remember(value)
        return self.variable(kind)

    def _file(self, path: Path) -> SourceTarget | ManifestTarget:
        file = ManifestFile(path, path.parent)
        if document := _document_in(file.data):
            return SourceTarget("openapi", {"document": escape(self.relative(path))}, document)
        if any(map(parse_manifest, read_files(paths_within(path)) if path.is_dir() else [file])):
            return ManifestTarget(path)
        raise UsageError(f"{path.name} is neither an OpenAPI document nor a manifest", _FORMS)

    def _database(self, url: str) -> SourceTarget:
        if file := _DATABASE_FILE_URL.fullmatch(url):
            path = Path(file[2]).expanduser()
            place = file[2] if path.is_absolute() or "${" in url else self.relative(path)
            return SourceTarget("sql", {"url": f"{file[1]}{place}{file[3]}"})
        if (parts := _PASSWORD.fullmatch(url)) and (parts["password"] or self._passed):
            password = self._hide(parts["password"] or self.credential("password"), "password")
            url = f"{parts['user']}:{password}{parts['host']}"
        return SourceTarget("sql", {"url": self._variables.text(self._name, url)})

    def _command(self, words: Sequence[str]) -> SourceTarget:
        config: dict[str, Any] = {"command": self._variables.argv(self._name, list(words))}
        if self._passed:
            config["env"] = {name: f"${{{name}}}" for name in self._passed}
        if self._folder != Path.cwd():  # Its relative paths were typed here.
            config["cwd"] = escape(self.relative(Path.cwd()))
        return SourceTarget("mcp", config)

    def _address(self, text: str) -> SourceTarget | ManifestTarget:
        config: dict[str, Any] = {}
        if login := re.fullmatch(r"(\w+://)([^:/@]*):([^/]*)@(.*)", text):
            password = self._hide(unquote(login[3]), "password")
            config["auth"] = {"type": "basic", "username": unquote(login[2]), "password": password}
            text = login[1] + login[4]
        elif self._passed:
            config["auth"] = {"type": "bearer", "token": self.credential("token")}
        written, url = self._variables.text(self._name, text), fill(text)
        for value in self.secrets.values():
            remember(value)
        page = self._get(url, config)
        if document := _document_in(page.data):
            return SourceTarget("openapi", {"document": written} | config, document)
        if page.data and parse_manifest(ManifestFile(Path(), Path(), page.data)):
            if written != url or config:
                raise UsageError(
                    "an include's address is sent no credential", "include it by `git`"
                )
            return ManifestTarget(url, page.data)
        if page.is_stream or re.search(r"/(mcp|sse)/?$", http.parse_url(url).path):
            return self._mcp(written, page, config)
        if found := self._usual_document(url, config):
            address = escape(found[0]).replace(url.rstrip("/"), written.rstrip("/"), 1)
            server = http.origin(http.parse_url(url))
            return SourceTarget("openapi", {"document": address} | config, found[1], server)
        # Nothing is posted to an address that does not look like an MCP server's.
        if page.is_like_mcp:
            return self._mcp(written, page, config)
        for path in () if "?" in url else ("/mcp", "/sse"):
            below = self._get(url.rstrip("/") + path, config)
            if below.is_like_mcp or (below.status, page.status) == (401, 404):
                return self._mcp(written.rstrip("/") + path, below, config)
        message = f"{written} (HTTP {page.status}) has no OpenAPI document at a usual path"
        if page.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise UsageError(message, "if it needs a token, name its variable with --env")
        raise UsageError(message, "give the document's own address or file, or an MCP endpoint")

    def _usual_document(
        self, url: str, config: dict[str, Any]
    ) -> tuple[str, dict[str, Any]] | None:
        """Return a document at a usual path, with its address.

        An API that is mounted below a path may also be described at the root, without that path.
        So of two copies, the one that names its server wins.
        """
        first = None
        for address in _usual_addresses(url):
            document = _document_in(self._get(address, config).data)
            if document is None or (first and _paths(first[1]) != _paths(document)):
                continue
            if document.get("servers") or document.get("basePath"):
                return address, document
            first = first or (address, document)
        return first

    def _mcp(self, url: str, page: _Page, config: dict[str, Any]) -> SourceTarget:
        if config or page.status != HTTPStatus.UNAUTHORIZED:
            return SourceTarget("mcp", {"url": url} | config)
        auth = {"type": "login"}
        if not page.offers_login:
            auth = {"type": "bearer", "token": self.variable("token")}
        return SourceTarget("mcp", {"url": url, "auth": auth}, locked=True)

    def _get(self, url: str, config: dict[str, Any]) -> _Page:
        """The body is read only after a success, and never that of a stream, which has no end."""
        auth = config.get("auth", {})
        headers = {"Authorization": f"Bearer {fill(auth['token'])}"} if "token" in auth else {}
        basic = None
        if "password" in auth:
            password = self.secrets.get(auth["password"][2:-1]) or fill(auth["password"])
            basic = BasicAuth(auth["username"], password)
        request = http.request("GET", http.parse_url(url), headers)
        with (
            CallContext(PROBE_SECONDS).active(),
            http.stream(request, MAX_DOCUMENT_BYTES, auth=basic) as reply,
        ):
            page = _Page(reply.status_code, reply.headers, b"")
            if reply.is_success and not page.is_stream:
                return page._replace(data=b"".join(reply.iter_raw()))
            return page


def _paths(document: dict[str, Any]) -> list[str]:
    return list(document.get("paths") or ())


def _usual_addresses(url: str) -> Iterator[str]:
    """Below the address itself first, since one host may serve several APIs."""
    parsed = http.parse_url(url)
    root = http.origin(parsed)
    for base in dict.fromkeys([root + parsed.path.rstrip("/"), root]):
        yield from (f"{base}/{path}" for path in DOCUMENT_PATHS)


def _document_in(data: bytes | OSError) -> dict[str, Any] | None:
    if isinstance(data, bytes) and re.search(rb"openapi|swagger", data):
        with suppress(LackpyError):
            document = yamltext.load(yamltext.decode(data))
            if isinstance(document, dict) and document.keys() & {"openapi", "swagger"}:
                return document
    return None
