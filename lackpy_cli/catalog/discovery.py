"""The source behind a `sources:` entry: discovered on first use, then kept up to date."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any

from lackpy_cli.catalog.events import Drain
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.registry import CatalogWriter
from lackpy_cli.catalog.source import Source
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.core.call import templates
from lackpy_cli.core.call.notices import warn
from lackpy_cli.core.call.secrets import MIN_LENGTH, mask
from lackpy_cli.core.call.threads import Task
from lackpy_cli.core.errors import SourceError, explain
from lackpy_cli.core.spec.names import matches, to_name, to_pattern, unique_names
from lackpy_cli.core.spec.provider import BaseProvider, Stamp
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.core.spec.table import SpecTable
from lackpy_cli.core.system import cache

RETRY_SECONDS = 15


class Reuse(Enum):
    """Which listings from earlier runs may stand in for discovery."""

    ALL = "those that are recent enough"
    CERTAIN = "only those made from files that have not changed"
    NONE = "none"


class Discovered(Source):
    def __init__(self, spec: SourceSpec, providers: Providers, reuse: Reuse) -> None:
        self.spec = spec
        self._providers = providers
        self._reuse = reuse
        self._writer = CatalogWriter(spec.name, providers)
        self._lock = threading.Lock()
        self._stamp: Stamp | None = None
        self._failure: tuple[float, str] | None = None
        self._asked: object = None
        """The provider at the last failure: one that is registered later gets its turn at once."""
        super().__init__()

    def specs(self) -> list[ToolSpec]:
        self._update()
        return self._writer.source.specs()

    def get(self, name: str) -> Tool | None:
        if name not in self._writer.specs:
            self._update()
        return self._writer.source.get(name)

    def subscribe(self) -> Drain:
        drain = self._writer.source.subscribe()

        def poll_and_drain() -> Any:
            if not self._lock.locked() and (self._stamp or self._failure):
                self._update(quietly=True)
            return drain()

        return poll_and_drain

    def close(self) -> None:
        if provider := self._providers.loaded(self.spec.provider):
            with self._providers.environment.active():
                provider.release(self.spec)

    def _update(self, *, quietly: bool = False) -> None:
        """Discover if need be. Once there is a listing, a failure keeps it."""
        if self._failure is None or self._providers.loaded(self.spec.provider) is not self._asked:
            self._discover()
        elif time.monotonic() - self._failure[0] > RETRY_SECONDS:
            self._failure = (time.monotonic(), self._failure[1])
            Task(self._discover)  # A dead source must not hold up each caller in turn.
        if self._failure and self._stamp is None and not quietly:
            raise SourceError(self._failure[1])

    def _discover(self) -> None:
        with self._lock, self._providers.environment.active():
            try:
                provider = self._providers.require(self.spec.provider)
                stamp = provider.fingerprint(self.spec)
                if stamp != self._stamp:
                    specs = _Mounted(self._listing(provider, stamp), self.spec)
                    if self._stamp or self._failure:
                        self._writer.replace(specs)
                    else:
                        self._writer.specs = specs  # The first listing is no change.
                self._stamp, self._failure = stamp, None
            except (Exception, SystemExit) as error:
                place = f" ({self.spec.origin})" if self.spec.origin else ""
                message = mask(f'source "{self.spec.name}"{place} failed: {explain(error)}')
                if self._stamp and not self._failure:
                    warn(f"{message}; its last listing stays")
                self._failure = (time.monotonic(), message)
                self._asked = self._providers.loaded(self.spec.provider)

    def _listing(self, provider: BaseProvider, stamp: Stamp) -> SpecTable:
        inputs = json.dumps([stamp.digest, self.spec.provider_config, self.spec.trust_hints])
        entry = cache.Entry("sources", f"{self.spec.folder} {self.spec.name}", inputs)
        certain = stamp.keep_for == math.inf and self._reuse is Reuse.CERTAIN
        reusable = stamp.keep_for and not self._stamp and (certain or self._reuse is Reuse.ALL)
        if reusable and (stored := entry.read(stamp.keep_for)):
            notes, _, data = stored.partition(b"\n")
            table, skipped = SpecTable.decode(data), json.loads(notes)
        else:
            table, skipped = _tabulate(provider.discover(self.spec))
            if stamp.keep_for:
                data = json.dumps(skipped).encode() + b"\n" + table.encode()
                if not self._holds_environment(data.decode()):
                    entry.write(data)
        for note in skipped:
            warn(f'source "{self.spec.name}": {note}')
        return table

    def _holds_environment(self, text: str) -> bool:
        values = [
            self._providers.environment.variables.get(name, "")
            for name in templates.variables(self.spec.provider_config)
        ]
        return mask(text) != text or any(len(v) >= MIN_LENGTH and v in text for v in values)


def _tabulate(found: Any) -> tuple[SpecTable, list[str]]:
    """A provider yields specs under foreign names, and a string for each thing it had to skip."""
    items = list(found)
    specs = [item for item in items if not isinstance(item, str)]
    names = unique_names([spec.name for spec in specs])
    table = SpecTable(replace(spec, name=name) for spec, name in zip(specs, names, strict=True))
    return table, [item for item in items if isinstance(item, str)]


class _Mounted(Mapping[str, ToolSpec]):
    """Discovered specs, each tied to its source and overridden when it is asked for."""

    def __init__(self, table: SpecTable, source: SourceSpec) -> None:
        self._table = table
        self._source = source
        self._made: dict[str, ToolSpec] = {}

    def __getitem__(self, name: str) -> ToolSpec:
        if name not in self._made:
            changes: dict[str, Any] = {"source": self._source, "origin": self._source.origin}
            for pattern, override in self._source.overrides.items():
                if matches(name, [to_pattern(pattern)]):
                    changes |= override
            if "grade_w" in changes:
                changes.setdefault("effects_ceiling", None)
            self._made[name] = replace(self._table[name], **changes)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._table

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)


def selector(include: list[str] | None, exclude: list[str]) -> Callable[[str], bool]:
    wanted, unwanted = list(map(to_pattern, include or ["*"])), list(map(to_pattern, exclude))
    return lambda name: matches(name, wanted) and not matches(name, unwanted)


def public_view(source: Source, spec: SourceSpec) -> Source:
    """The source as the manifest mounts it: include, exclude, rename, prefix."""
    if spec.include or spec.exclude:
        source = source.filtered(selector(spec.include, spec.exclude))
    if spec.rename:
        source = source.renamed({to_name(old): new for old, new in spec.rename.items()})
    return source.prefixed(spec.prefix) if spec.prefix else source
