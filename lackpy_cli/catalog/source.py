"""Sources of tools: the views that stack on one, and the writer that fills one."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable
from weakref import WeakValueDictionary

from lackpy_cli.catalog.events import Broadcast, CatalogEvent, Drain, translate
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.tool import Binding, Tool, as_tool
from lackpy_cli.errors import UsageError
from lackpy_cli.spec.names import KEPT_OF_LONG_NAME, MAX_NAME, require_name, to_name
from lackpy_cli.spec.specs import ToolSpec


@runtime_checkable
class ToolSource(Protocol):
    """Tools to list and call. Subclass it and write `specs` and `get` to gain the views."""

    def specs(self) -> list[ToolSpec]:
        """Return the tools advertised now."""

    def get(self, name: str) -> Tool | None:
        """Return the callable tool, whose `spec` carries its public name, or None."""

    def drain_catalog_events(self) -> list[CatalogEvent]:
        """Return what changed since this reader last asked."""
        return []

    def prefixed(self, prefix: str) -> "Source":
        """Return a view in which every name is `<prefix>_<name>`."""
        return Prefixed(adopt(self), prefix)

    def filtered(self, predicate: Callable[[str], bool]) -> "Source":
        """Names that fail `predicate` are neither listed nor found."""
        return Filtered(adopt(self), predicate)

    def renamed(self, names: Mapping[str, str]) -> "Source":
        """Return a view in which each original in `names` has its new name alone."""
        return Renamed(adopt(self), names)


class Source(ToolSource):
    """A source of lackpy's own, which can also give each further reader its own events."""

    def __init__(self) -> None:
        self._drain = self.subscribe()

    def subscribe(self) -> Drain:
        raise NotImplementedError

    def names(self) -> list[str]:
        return [spec.name for spec in self.specs()]

    def may_have(self, name: str) -> bool:
        """Whether it is worth asking `get` for this name. Answering starts nothing."""
        return True

    def drain_catalog_events(self) -> list[CatalogEvent]:
        return self._drain()


class _Adopted(Source):
    """Wraps a third-party source, so that each view of it gets its own copy of the events."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._events = Broadcast(self._relay)
        super().__init__()

    def specs(self) -> list[ToolSpec]:
        return list(self._source.specs())

    def get(self, name: str) -> Tool | None:
        return as_tool(self._source.get(name))

    def subscribe(self) -> Drain:
        self._relay()
        return self._events.subscribe()

    def _relay(self) -> None:
        for event in self._source.drain_catalog_events():
            self._events.publish(translate(event, str))


_adopted: WeakValueDictionary[int, _Adopted] = WeakValueDictionary()


def adopt(source: ToolSource) -> Source:
    if isinstance(source, Source):
        return source
    return _adopted.get(id(source)) or _adopted.setdefault(id(source), _Adopted(source))


class _View(Source):
    """A source seen through a mapping of names, which also translates its events."""

    def __init__(self, inner: Source) -> None:
        self._inner = inner
        super().__init__()

    def _outward(self, name: str) -> str | None:
        """Return the public name for an inner one, or None to hide it."""
        raise NotImplementedError

    def _inward(self, name: str) -> list[str]:
        """Return the inner names that might be behind a public one."""
        raise NotImplementedError

    def specs(self) -> list[ToolSpec]:
        found: dict[str, ToolSpec] = {}
        for spec in self._inner.specs():
            if (name := self._outward(spec.name)) in found:
                raise _collision(name, found[name], spec)
            if name:
                found[name] = spec
        return [_named(spec, name) for name, spec in found.items()]

    def get(self, name: str) -> Tool | None:
        tools = list(filter(None, map(self._inner.get, self._originals(name))))
        if len(tools) > 1:
            raise _collision(name, tools[0].spec, tools[1].spec)
        return tools[0].named(name) if tools else None

    def may_have(self, name: str) -> bool:
        return any(map(self._inner.may_have, self._originals(name)))

    def _originals(self, name: str) -> list[str]:
        return [original for original in self._inward(name) if self._outward(original) == name]

    def subscribe(self) -> Drain:
        drain = self._inner.subscribe()
        return lambda: [seen for event in drain() if (seen := translate(event, self._outward))]


def _named(spec: ToolSpec, name: str) -> ToolSpec:
    return spec if spec.name == name else replace(spec, name=name)


def _collision(name: str, first: ToolSpec, second: ToolSpec) -> UsageError:
    return UsageError(
        f'"{first.name}" and "{second.name}" would both be named "{name}"',
        "choose another name, or exclude one of them",
    )


class Prefixed(_View):
    def __init__(self, inner: Source, prefix: str) -> None:
        self._start = require_name(prefix and f"{prefix}_")  # An empty prefix is refused.
        super().__init__(inner)

    def _outward(self, name: str) -> str:
        return to_name(self._start + name)

    def _inward(self, name: str) -> list[str]:
        if len(name) < MAX_NAME:
            return [name.removeprefix(self._start)]
        # It may have been shortened to fit, and then only its start is sure.
        if name.startswith(self._start[:KEPT_OF_LONG_NAME]):
            return self._inner.names()
        return []


class Filtered(_View):
    def __init__(self, inner: Source, predicate: Callable[[str], bool]) -> None:
        self._predicate = predicate
        super().__init__(inner)

    def _outward(self, name: str) -> str | None:
        return name if self._predicate(name) else None

    def _inward(self, name: str) -> list[str]:
        return [name]


class Renamed(_View):
    def __init__(self, inner: Source, names: Mapping[str, str]) -> None:
        self._names = {original: require_name(new) for original, new in names.items()}
        super().__init__(inner)

    def _outward(self, name: str) -> str:
        return self._names.get(name, name)

    def _inward(self, name: str) -> list[str]:
        return list({name, *(original for original, new in self._names.items() if new == name)})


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
