"""The `sql` provider: one statement as a tool, or a whole database as a source."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.call.templates import fill
from lackpy_cli.call.threads import within
from lackpy_cli.errors import Effect, ToolError, closest, failing_with, suggest
from lackpy_cli.providers.sql.address import (
    SERVERS,
    Address,
    data_files,
    dialect_of,
    parse_address,
    version_of,
)
from lackpy_cli.providers.sql.database import Databases, fetch
from lackpy_cli.providers.sql.drivers.base import Mode
from lackpy_cli.providers.sql.source import MountedDatabase, SqlSettings
from lackpy_cli.providers.sql.statement import bare_code, bind, names_as_parameters, parameter_names
from lackpy_cli.spec.provider import BaseProvider, Finding, Fingerprint
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.system.cache import digest

REDISCOVER_SECONDS = 30
_QUERY = ("provider_config", "query")


class SqlProvider(BaseProvider):
    name = "sql"
    timeout = SqlSettings.timeout

    def __init__(self) -> None:
        self._databases = Databases()

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        if spec.source:
            operation = spec.provider_config["operation"]
            return lambda **args: getattr(self._mounted(spec), operation)(**args)
        for finding in self.check(spec):
            if finding.path == _QUERY:
                raise ToolError(finding.message, finding.hint)
        return lambda **args: self._run(spec, _settings(spec).query, args)

    def preview(self, spec: ToolSpec, args: dict[str, Any]) -> dict[str, Any]:
        settings = _settings(spec)
        url = fill(settings.url)
        if spec.source:
            return {"url": url, "tool": spec.name, "args": args, "read_only": True}
        names = parameter_names(settings.query, dialect_of(url) or "sqlite")
        return {
            "url": url,
            "query": settings.query,
            "parameters": {name: args.get(name) for name in names},
            "read_only": spec.read_only,
        }

    def check(self, spec: ToolSpec | SourceSpec) -> list[Finding]:
        if isinstance(spec, SourceSpec) or spec.source:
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
        return within(_settings(source).timeout, lambda: list(self._mounted(source).discover()))

    def fingerprint(self, source: SourceSpec) -> Fingerprint:
        address = _address(source)
        if address.path is None:
            # A server gives no sign of a new table or column, so no listing is stored, and a
            # process that keeps running asks again now and then.
            period = int(time.monotonic() // REDISCOVER_SECONDS)
            return Fingerprint(digest(fill(_settings(source).url)), revision=period)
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

    def takes_bytes(self, spec: ToolSpec, name: str) -> bool:
        return not spec.source

    def keeps_connections(self, spec: ToolSpec) -> bool:
        with suppress(ToolError):
            return _address(spec).is_server
        return False

    def close(self) -> None:
        self._databases.close()

    def _run(self, spec: ToolSpec, query: str, args: dict[str, Any]) -> list[dict[str, Any]]:
        with failing_with(Effect.NONE):
            address = _address(spec)
            if ";" in bare_code(query, address.dialect):
                raise ToolError("the query has several statements", "give each its own tool")
        mode = Mode.READ if spec.read_only else Mode.WRITE
        with self._databases.transaction(address, mode) as connection:
            statement = bind(query, args, address.dialect)
            return fetch(connection, statement, _settings(spec).max_rows)

    def _mounted(self, spec: ToolSpec | SourceSpec) -> MountedDatabase:
        return MountedDatabase(self._databases, _address(spec), _settings(spec))


def _settings(spec: ToolSpec | SourceSpec) -> SqlSettings:
    shared = spec.source.provider_config if isinstance(spec, ToolSpec) and spec.source else {}
    return read_settings(SqlSettings, shared | spec.provider_config)


def _written_dialect(spec: ToolSpec | SourceSpec) -> str | None:
    """The dialect, if the URL gives it before any variable."""
    return dialect_of(_settings(spec).url)


def _address(spec: ToolSpec | SourceSpec) -> Address:
    return parse_address(fill(_settings(spec).url), spec.folder)


def _mistakes(spec: ToolSpec, dialect: str) -> Iterator[Finding]:
    query = _settings(spec).query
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
    for name in names_as_parameters(query, dialect):
        message = f'":{name}" is a bound value, so it cannot name a table or a column'
        hint = "write the name in the query, or choose among columns with CASE"
        yield Finding(_QUERY, "invalid-value", message, hint)
    if ";" in bare_code(query, dialect):
        message = "the query has several statements"
        yield Finding(_QUERY, "invalid-value", message, "give each its own tool")
