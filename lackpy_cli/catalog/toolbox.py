"""Every source as one: which tool a name means, and what changed overall."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from lackpy_cli.catalog.events import Broadcast, CatalogEvent, Drain, net_effect
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.registry import CatalogWriter, Registry
from lackpy_cli.catalog.source import Source, ToolSource, adopt
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.core.call.notices import warn
from lackpy_cli.core.call.threads import Task
from lackpy_cli.core.errors import SourceError, UnknownTool, UsageError
from lackpy_cli.core.spec.provider import Provider
from lackpy_cli.core.spec.specs import ToolSpec


@dataclass(eq=False)
class Mount:
    """A source's place in the toolbox."""

    source: Source
    name: str
    on_collision: str = "error"
    prefix: str = ""
    failure: str = ""
    drain: Drain = field(init=False)

    def __post_init__(self) -> None:
        if self.on_collision not in ("error", "keep", "replace"):
            raise UsageError(f'on_collision is error, keep or replace, not "{self.on_collision}"')
        self.drain = self.source.subscribe()

    def specs(self) -> list[ToolSpec]:
        """A dead source has no tools, and is one warning."""
        try:
            specs, self.failure = self.source.specs(), ""
        except SourceError as error:
            self._failed(error)
            return []
        return specs

    def get(self, name: str) -> Tool | None:
        try:
            return self.source.get(name)
        except SourceError as error:
            self._failed(error)
            return None

    def _failed(self, error: SourceError) -> None:
        if self.failure != str(error):
            self.failure = str(error)
            warn(self.failure)


class Toolbox(Source):
    def __init__(
        self,
        providers: Providers,
        declared: Mapping[str, ToolSpec] | None = None,
        mounts: Sequence[Mount] = (),
        builtins: Iterable[ToolSpec] = (),
    ) -> None:
        self.providers = providers
        self._declared_writer = CatalogWriter("manifests", providers, declared)
        self._registered_writer = CatalogWriter("registered", providers)
        self._declared = Mount(self._declared_writer.source, "manifests")
        self._registered = Mount(self._registered_writer.source, "registered", "replace")
        self._builtins = Mount(Registry.frozen("builtin", providers, builtins), "builtin", "keep")
        self.mounts = list(mounts)
        self._lock = threading.RLock()
        self._events = Broadcast(self.poll)
        super().__init__()

    def register_provider(self, provider: Provider) -> None:
        """Add a provider, or replace the one of its name."""
        self.providers.register(provider)

    def register_tool(self, spec: ToolSpec) -> None:
        """Add a tool, or replace the one of its name."""
        self._registered_writer.put(spec)
        self.poll()

    def add_source(
        self, source: ToolSource, *, on_collision: str = "error", name: str = ""
    ) -> None:
        name = name or getattr(source, "name", "") or type(source).__name__
        with self._lock:
            self.remount([*self.mounts, Mount(adopt(source), name, on_collision)])

    def remount(
        self, mounts: Sequence[Mount], declared: Mapping[str, ToolSpec] | None = None
    ) -> None:
        """Swap the mounted sources and the declared tools, and announce the difference."""
        with self._lock:
            moves = {
                mount: [CatalogEvent(mount.name, **{kind: [spec.name for spec in specs]})]
                for kind, moved in (
                    ("removed", [mount for mount in self.mounts if mount not in mounts]),
                    ("added", [mount for mount in mounts if mount not in self.mounts]),
                )
                for mount, specs in zip(moved, _list_together(moved), strict=True)
            }
            self.mounts = list(mounts)
            if declared is not None:
                self._declared_writer.replace(declared)
            self._announce({mount: mount.drain() for mount in self._layers()} | moves)

    def specs(self) -> list[ToolSpec]:
        return [self._graded(spec) for spec in self._merged().values()]

    def names(self) -> list[str]:
        return list(self._merged())

    def get(self, name: str) -> Tool | None:
        tool = self._find(name)
        if tool is None or (spec := self._graded(tool.spec)) is tool.spec:
            return tool
        return replace(tool, spec=spec)

    def require(self, name: str) -> Tool:
        if tool := self.get(name):
            return tool
        raise self.not_found(name)

    def not_found(self, name: str, others: Iterable[str] = ()) -> SourceError | UnknownTool:
        suspects = [m.name for m in self.mounts if m.failure and m.prefix and _fits(name, m)]
        if suspects:
            return SourceError(f'"{name}" would come from the source "{suspects[0]}", which failed')
        noun = "tool or kit" if others else "tool"
        return UnknownTool(name, [*self.names(), *others], noun)

    def subscribe(self) -> Drain:
        return self._events.subscribe()

    def poll(self) -> None:
        """Take in what the sources have to tell."""
        with self._lock:
            self._announce({mount: mount.drain() for mount in self._layers()})

    def _layers(self) -> list[Mount]:
        return [self._declared, *self.mounts, self._registered, self._builtins]

    def _find(self, name: str) -> Tool | None:
        """Starts no more sources than it must: a view that rules a name out asks nothing inside."""
        mounts = self.mounts
        replacing = [m for m in reversed(mounts) if m.on_collision == "replace"]
        others = sorted((m for m in mounts if m not in replacing), key=lambda m: not m.prefix)
        lookups: list[Callable[[str], Tool | None]] = [
            self._registered.get,
            # A dead one fails the call: its tool might have been the one to run.
            *(mount.source.get for mount in replacing),
            *(mount.get for mount in (self._declared, *others, self._builtins)),
        ]
        return next(filter(None, (lookup(name) for lookup in lookups)), None)

    def _merged(self) -> dict[str, ToolSpec]:
        layers = self._layers()
        merged: dict[str, tuple[Mount, ToolSpec]] = {}
        for mount, specs in zip(layers, _list_together(layers), strict=True):
            for spec in specs:
                if spec.name not in merged or mount.on_collision == "replace":
                    merged[spec.name] = (mount, spec)
                elif mount.on_collision == "error":
                    raise UsageError(
                        f'two tools are named "{spec.name}": one from {_place(*merged[spec.name])} '
                        f"and one from {_place(mount, spec)}; give the source a `prefix`, "
                        "`rename` or `exclude` the tool, or set `on_collision: keep` or `replace`"
                    )
        return {name: spec for name, (_, spec) in merged.items()}

    def _graded(self, spec: ToolSpec) -> ToolSpec:
        """A provider whose tools call other tools may raise their declared grade."""
        provider = self.providers.loaded(spec.provider)
        if provider is None or (grade := provider.grade(spec)) == spec.grade:
            return spec
        return replace(spec, grade_w=grade.w, effects_ceiling=grade.d)

    def _announce(self, news: Mapping[Mount, list[CatalogEvent]]) -> None:
        """Publish each source's events as they look from outside, where names can be shadowed."""
        effects = {mount: net_effect(events) for mount, events in news.items() if events}
        announced: set[str] = set()

        def existed(moment: int, name: str) -> bool:
            return any(
                effects[mount][name][moment] if name in effects.get(mount, ()) else mount.get(name)
                for mount in news
            )

        for mount, effect in effects.items():
            names = effect.keys() - announced
            announced |= names
            before, after = (list(filter(partial(existed, moment), names)) for moment in (0, 1))
            self._events.publish(CatalogEvent.between(news[mount][0].source, before, after))


def _list_together(mounts: Sequence[Mount]) -> list[list[ToolSpec]]:
    """Sources start side by side, so the slowest alone sets the wait."""
    tasks = {mount: Task(mount.specs) for mount in mounts if not isinstance(mount.source, Registry)}
    return [tasks[mount].result() if mount in tasks else mount.specs() for mount in mounts]


def _fits(name: str, mount: Mount) -> bool:
    return name.startswith(f"{mount.prefix}_")


def _place(mount: Mount, spec: ToolSpec) -> str:
    where = f" at {spec.origin}" if spec.origin else ""
    return f"the manifest{where}" if mount.name == "manifests" else f'source "{mount.name}"{where}'
