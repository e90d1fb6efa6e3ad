"""A source that holds its specs, and the writer through which its owner changes them."""

import threading
from collections.abc import Iterable, Mapping

from lackpy_cli.catalog.events import Broadcast, CatalogEvent, Drain
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.source import Source
from lackpy_cli.catalog.tool import Binding, Tool
from lackpy_cli.spec.names import require_name
from lackpy_cli.spec.specs import ToolSpec


class CatalogWriter:
    """The write side of a catalog. Keep it, and hand out `source`."""

    def __init__(
        self, name: str, providers: Providers, specs: Mapping[str, ToolSpec] | None = None
    ) -> None:
        self.name = name
        self.providers = providers
        self.events = Broadcast()
        self.specs: Mapping[str, ToolSpec] = specs or {}
        self._lock = threading.RLock()
        self.source = Registry(self)

    def put(self, *specs: ToolSpec) -> None:
        """Add tools, replacing any of the same names, as one event."""
        with self._lock:
            self.replace({**self.specs, **{require_name(spec.name): spec for spec in specs}})

    def remove(self, *names: str) -> None:
        with self._lock:
            self.replace({name: spec for name, spec in self.specs.items() if name not in names})

    def replace(self, specs: Mapping[str, ToolSpec]) -> None:
        """Swap the whole content. Readers see the old or the new, never a mixture."""
        with self._lock:
            old, self.specs = self.specs, specs
            kept = [name for name in old if name in specs]
            # Identity first: a dataclass compares every field even with itself.
            same = {name for name in kept if old[name] is specs[name] or old[name] == specs[name]}
            self.events.publish(CatalogEvent.between(self.name, {*old} - same, {*specs} - same))


class Registry(Source):
    """The read side. Once nobody holds its writer, it is frozen."""

    def __init__(self, writer: CatalogWriter) -> None:
        self._writer = writer
        self._tools: tuple[object, dict[str, Tool]] = (None, {})
        super().__init__()

    @classmethod
    def frozen(cls, name: str, providers: Providers, specs: Iterable[ToolSpec]) -> "Registry":
        return CatalogWriter(name, providers, {spec.name: spec for spec in specs}).source

    def names(self) -> list[str]:
        return list(self._writer.specs)

    def specs(self) -> list[ToolSpec]:
        return [spec.without_args(spec.fixed) for spec in self._writer.specs.values()]

    def get(self, name: str) -> Tool | None:
        specs = self._writer.specs
        if name not in specs:
            return None
        # The pair is swapped as one, so no thread files a tool under newer specs than its own.
        made_from, tools = self._tools
        if made_from is not specs:
            tools = {}
            self._tools = (specs, tools)
        if name not in tools:
            spec = specs[name]
            tools[name] = Tool(spec.without_args(spec.fixed), Binding(spec, self._writer.providers))
        return tools[name]

    def subscribe(self) -> Drain:
        return self._writer.events.subscribe()
