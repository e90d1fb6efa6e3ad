"""The provider: what can be said of a declaration with no database at hand, and the way to one."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.call.templates import fill
from lackpy_cli.call.threads import within
from lackpy_cli.errors import ToolError, closest, suggest
from lackpy_cli.providers.sql.address import SERVERS, Address, dialect_of, parse_address
from lackpy_cli.providers.sql.database import MAX_ROWS, Databases, fetch
from lackpy_cli.providers.sql.datafiles import data_files, version_of
from lackpy_cli.providers.sql.drivers.base import Mode
from lackpy_cli.providers.sql.source import MountedDatabase
from lackpy_cli.providers.sql.statement import bare_code, bind, parameter_names
from lackpy_cli.spec.names import matches
from lackpy_cli.spec.provider import BaseProvider, Finding, Fingerprint
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.system.cache import digest

REDISCOVER_SECONDS = 30
_QUERY = ("provider_config", "query")


class SqlProvider(BaseProvider):
    name = "sql"
    timeout = 30
    discovers = True

    def __init__(self) -> None:
        self._databases = Databases()

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        if spec.source:
            operation = spec.provider_config["operation"]
            return lambda **args: getattr(self._mounted(spec), operation)(**args)
        for finding in self.check(spec):
            if finding.path == _QUERY:
                raise ToolError(finding.message, finding.hint)
        return lambda **args: self._run(spec, spec.provider_config["query"], args)

    def preview(self, spec: ToolSpec, args: dict[str, Any]) -> dict[str, Any]:
        config = _config(spec)
        url = fill(config["url"])
        if spec.source:
            return {"url": url, "tool": spec.name, "args": args, "read_only": True}
        names = parameter_names(config["query"], dialect_of(url) or "sqlite")
        return {
            "url": url,
            "query": config["query"],
            "parameters": {name: args.get(name) for name in names},
            "read_only": spec.read_only,
        }

    def check(self, spec: ToolSpec | SourceSpec) -> list[Finding]:
        if isinstance(spec, SourceSpec):
            return list(_advice(spec))
        if spec.source:
            return []
        dialect = _written_dialect(spec)
        if dialect:
            return list(_mistakes(spec, dialect))
        # A variable holds the URL. MySQL quotes text in its own way, and may be what it names.
        mistakes = list(_mistakes(spec, "sqlite"))
        is_only_sound_for_mysql = mistakes and not any(_mistakes(spec, "mysql"))
        return [] if is_only_sound_for_mysql else mistakes

    def verify(self, spec: ToolSpec) -> list[Finding]:
        self._run(spec, "SELECT 1", {})
        return []

    def discover(self, source: SourceSpec) -> list[ToolSpec | str]:
        seconds = source.provider_config.get("timeout", self.timeout)
        return within(seconds, lambda: list(self._mounted(source).discover()))

    def fingerprint(self, source: SourceSpec) -> Fingerprint:
        address = _address(source)
        if address.path is None:
            # A server gives no sign of a new table or column, so no listing is stored, and a
            # process that keeps running asks again now and then.
            period = int(time.monotonic() // REDISCOVER_SECONDS)
            return Fingerprint(digest(fill(source.provider_config["url"])), revision=period)
        # The newest changes are in the write-ahead log, which each database names in its way.
        files = [address.path, Path(f"{address.path}-wal"), Path(f"{address.path}.wal")]
        if address.dialect == "duckdb":
            files += data_files(address.path).values()
        return Fingerprint(digest(*map(version_of, files)), keep_for=math.inf)

    def named_paths(self, spec: ToolSpec | SourceSpec) -> list[Path]:
        if _written_dialect(spec) in SERVERS:  # Filling its URL might fetch a password.
            return []
        with suppress(ToolError):  # Without its variable, the URL names nothing.
            if path := _address(spec).path:
                files = list(data_files(path).values()) or [path]
                return [file.resolve() for file in files]
        return []

    def keeps_connections(self, spec: ToolSpec) -> bool:
        with suppress(ToolError):
            return _address(spec).is_server
        return False

    def close(self) -> None:
        self._databases.close()

    def _run(self, spec: ToolSpec, query: str, args: dict[str, Any]) -> list[dict[str, Any]]:
        address = _address(spec)
        if ";" in bare_code(query, address.dialect):
            raise ToolError("the query has several statements", "give each its own tool")
        mode = Mode.READ if spec.read_only else Mode.WRITE
        with self._databases.transaction(address, mode) as connection:
            statement = bind(query, args, address.dialect)
            return fetch(connection, statement, spec.provider_config.get("max_rows", MAX_ROWS))

    def _mounted(self, spec: ToolSpec | SourceSpec) -> MountedDatabase:
        return MountedDatabase(self._databases, _address(spec), _config(spec))


def _config(spec: ToolSpec | SourceSpec) -> dict[str, Any]:
    if isinstance(spec, ToolSpec) and spec.source:
        return spec.source.provider_config | spec.provider_config
    return spec.provider_config


def _written_dialect(spec: ToolSpec | SourceSpec) -> str | None:
    """The dialect, if the URL gives it before any variable."""
    return dialect_of(_config(spec)["url"])


def _address(spec: ToolSpec | SourceSpec) -> Address:
    return parse_address(fill(_config(spec)["url"]), spec.folder)


def _advice(source: SourceSpec) -> Iterator[Finding]:
    is_included = matches("query", source.include or ["*"])
    offers_query = is_included and not matches("query", source.exclude)
    if "tables" in source.provider_config and offers_query:
        message = "`query` can still read the tables that `tables` leaves out"
        hint = "to hide them, add `exclude: [query]` or connect as a user who cannot read them"
        yield Finding(("provider_config", "tables"), "advice", message, hint)


def _mistakes(spec: ToolSpec, dialect: str) -> Iterator[Finding]:
    query = spec.provider_config["query"]
    used = parameter_names(query, dialect)
    unused = [name for name in spec.arg_names if name not in used]
    for name in used:
        if name in spec.arg_names:
            continue
        hint = suggest(name, unused) if unused else "declare it under `args`"
        yield Finding(_QUERY, "unknown-argument", f'":{name}" is not an argument', hint)
        # One misspelling is one mistake: the argument that was meant is not reported as unused.
        meant = unused[0] if len(unused) == 1 else closest(name, unused)
        unused = [other for other in unused if other != meant]
    for name in unused:
        path = ("args", spec.arg_names.index(name), "name")
        message = f'the query does not use argument "{name}"'
        yield Finding(path, "unused-argument", message, f"write :{name} in it, with no quotes")
    if ";" in bare_code(query, dialect):
        message = "the query has several statements"
        yield Finding(_QUERY, "invalid-value", message, "give each its own tool")
