"""The toolbox, which merges the declared tools, the sources and the builtins into one catalog."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lackpy_cli.call.notices import warn
from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.events import Broadcast, CatalogEvent, Drain, net_effect
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.source import CatalogWriter, Registry, Source, ToolSource, adopt
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import SourceError, UnknownTool, UsageError, did_you_mean
from lackpy_cli.spec.names import is_glob, may_have_prefix
from lackpy_cli.spec.provider import Provider
from lackpy_cli.spec.specs import ToolSpec


@dataclass(eq=False)
class Mount:
    """A source's place in the toolbox. A source that fails gives one warning, and no tools."""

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
        try:
            specs = self.source.specs()
        except SourceError as error:
            self._failed(error)
            return []
        self.failure = ""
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


def _list_in_parallel(mounts: Sequence[Mount]) -> dict[Mount, list[ToolSpec]]:
    """Return each mount's tools. Sources start in parallel, so only the slowest is waited for."""
    tasks = {mount: Task(mount.specs) for mount in mounts if not isinstance(mount.source, Registry)}
    return {mount: tasks[mount].result() if mount in tasks else mount.specs() for mount in mounts}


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
            removed = [mount for mount in self.mounts if mount not in mounts]
            added = [mount for mount in mounts if mount not in self.mounts]
            events: dict[Mount, list[CatalogEvent]] = {}
            for mount, specs in _list_in_parallel([*removed, *added]).items():
                names = [spec.name for spec in specs]
                if mount in removed:
                    events[mount] = [CatalogEvent(mount.name, removed=names)]
                else:
                    events[mount] = [CatalogEvent(mount.name, added=names)]
            self.mounts = list(mounts)
            if declared is not None:
                self._declared_writer.replace(declared)
            drained = {mount: events.pop(mount, []) + mount.drain() for mount in self._layers()}
            self._announce(drained | events)

    def specs(self) -> list[ToolSpec]:
        return [self._graded(spec) for spec in self._merged().values()]

    def names(self) -> list[str]:
        return list(self._merged())

    def get(self, name: str) -> Tool | None:
        """Return the tool of this name, starting no more sources than it must.

        A builtin yields to a source's tool of its name. For one that only reads, a source is
        started only on some sign of having that name; for one that writes, no risk is taken.
        """
        builtin = self._builtins.get(name)
        for mount in _by_precedence(self._layers()):
            if mount.on_collision == "replace":
                # If it is dead the call fails, since its tool might be the one meant.
                tool = mount.source.get(name)
            elif builtin and builtin.spec.read_only and not mount.source.may_have(name):
                continue
            else:
                tool = mount.get(name)
            if tool is not None:
                spec = self._graded(tool.spec)
                return tool if spec is tool.spec else replace(tool, spec=spec)
        return None

    def require(self, name: str) -> Tool:
        if tool := self.get(name):
            return tool
        raise self.not_found(name)

    def not_found(self, name: str, others: Iterable[str] = ()) -> SourceError | UsageError:
        """Return the error for a name or glob that matches no tool. It may suggest `others` too."""
        dead = [mount for mount in self.mounts if _failed_to_give(mount, name)]
        if dead and dead[0].prefix:
            return SourceError(
                f'"{name}" would come from the source "{dead[0].name}", which failed'
            )
        known = [*self.names(), *others]
        if dead:
            sources = " or ".join(f'"{mount.name}"' for mount in dead)
            message = f'"{name}" may come from the source {sources}, which failed'
            return SourceError(message, did_you_mean(name, known))
        if is_glob(name):
            hint = did_you_mean(name, known) or "`lackpy tools list` shows the names"
            return UsageError(f'"{name}" matches no tool', hint)
        return UnknownTool(name, known, "tool or kit" if others else "tool")

    def subscribe(self) -> Drain:
        return self._events.subscribe()

    def poll(self) -> None:
        """Collect each source's events, and publish them."""
        with self._lock:
            self._announce({mount: mount.drain() for mount in self._layers()})

    def _layers(self) -> list[Mount]:
        """Return every mount, in the order of the listing."""
        return [self._declared, *self.mounts, self._registered, self._builtins]

    def _merged(self) -> dict[str, ToolSpec]:
        layers = self._layers()
        rank = {mount: index for index, mount in enumerate(_by_precedence(layers))}
        owners: dict[str, Mount] = {}
        merged: dict[str, ToolSpec] = {}
        for mount, specs in _list_in_parallel(layers).items():
            for spec in specs:
                owner = owners.get(spec.name)
                if owner and mount.on_collision == "error":
                    raise _collision(owner, merged[spec.name], mount, spec)
                if owner is None or rank[mount] < rank[owner]:
                    owners[spec.name], merged[spec.name] = mount, spec
        return merged

    def _graded(self, spec: ToolSpec) -> ToolSpec:
        """Return the spec with its real grade, which is higher if it calls riskier tools."""
        provider = self.providers.loaded(spec.provider)
        if provider is None or (grade := provider.grade(spec)) == spec.grade:
            return spec
        return replace(spec, grade_w=grade.w, effects_ceiling=grade.d)

    def _announce(self, events: Mapping[Mount, list[CatalogEvent]]) -> None:
        """Publish each source's events as they look from outside.

        A tool that leaves one source while another has its name is changed, not removed; so is
        one that arrives under a name that was there already.
        """
        effects = {mount: net_effect(own) for mount, own in events.items()}
        announced: set[str] = set()
        for mount, effect in effects.items():
            before, after = [], []
            for name in effect.keys() - announced:
                touched = [other[name] for other in effects.values() if name in other]
                was = any(change.before for change in touched)
                now = any(change.after for change in touched)
                untouched = (other for other in effects if name not in effects[other])
                elsewhere = not (was and now) and any(other.get(name) for other in untouched)
                if was or elsewhere:
                    before.append(name)
                if now or elsewhere:
                    after.append(name)
            announced.update(effect)
            if effect:
                self._events.publish(CatalogEvent.between(events[mount][0].source, before, after))


def _by_precedence(layers: Sequence[Mount]) -> list[Mount]:
    """Order the mounts for a lookup: the first that has a name gives its tool."""
    replacing = [mount for mount in reversed(layers) if mount.on_collision == "replace"]
    declared, *exclusive = [mount for mount in layers if mount.on_collision == "error"]
    # No two of these may share a name, so those that rule names out unstarted can be asked first.
    exclusive.sort(key=lambda mount: not mount.prefix)
    yielding = [mount for mount in layers if mount.on_collision == "keep"]
    return [*replacing, declared, *exclusive, *yielding]


def _failed_to_give(mount: Mount, name: str) -> bool:
    if is_glob(name):
        return bool(mount.failure) and may_have_prefix(name, mount.prefix)
    try:
        mount.source.get(name)
    except SourceError:
        return True
    return False


def _collision(owner: Mount, first: ToolSpec, mount: Mount, second: ToolSpec) -> UsageError:
    return UsageError(
        f'two tools are named "{first.name}": one from {_place(owner, first)} '
        f"and one from {_place(mount, second)}",
        "give the source a `prefix`, `rename` or `exclude` the tool, "
        "or set `on_collision: keep` or `replace`",
    )


def _place(mount: Mount, spec: ToolSpec) -> str:
    where = f" at {spec.origin}" if spec.origin else ""
    return f"the manifest{where}" if mount.name == "manifests" else f'source "{mount.name}"{where}'
