"""Changes to a catalog, and a queue of them for each reader."""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakSet

MAX_QUEUED = 256


@dataclass(frozen=True)
class CatalogEvent:
    source: str
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    @classmethod
    def between(
        cls, source: str, before: Collection[str], after: Collection[str]
    ) -> "CatalogEvent":
        """Make the event for some names, given which existed `before` and which do `after`."""
        was, now = set(before), set(after)
        return cls(source, sorted(now - was), sorted(was - now), sorted(was & now))


Drain = Callable[[], list[CatalogEvent]]
"""One reader's queue: each call gives the events since the last."""


def translate(event: CatalogEvent, rename: Callable[[str], str | None]) -> CatalogEvent:
    """Return the event as a view sees it; `rename` gives None for a name that the view hides."""
    before = filter(None, map(rename, [*event.removed, *event.changed]))
    after = filter(None, map(rename, [*event.added, *event.changed]))
    return CatalogEvent.between(event.source, list(before), list(after))


class Presence(NamedTuple):
    """Whether a name existed before some events, and whether it does after them."""

    before: bool
    after: bool


def net_effect(events: Iterable[CatalogEvent]) -> dict[str, Presence]:
    effect: dict[str, Presence] = {}
    for event in events:
        existed, exists = {*event.removed, *event.changed}, {*event.added, *event.changed}
        for name in existed | exists:
            before = effect[name].before if name in effect else name in existed
            effect[name] = Presence(before, name in exists)
    return effect


class Broadcast:
    """Gives every subscriber each event. `poll` runs first whenever one of them asks."""

    def __init__(self, poll: Callable[[], object] = lambda: None) -> None:
        self._poll = poll
        self._lock = threading.Lock()
        self._queues: WeakSet[_Queue] = WeakSet()

    def publish(self, event: CatalogEvent) -> None:
        if not event:
            return
        with self._lock:
            for queue in self._queues:
                queue.put(event)

    def subscribe(self) -> Drain:
        queue = _Queue()
        with self._lock:
            self._queues.add(queue)

        def drain() -> list[CatalogEvent]:
            self._poll()
            with self._lock:
                events, queue.events = queue.events, []
            return events

        return drain


class _Queue:
    def __init__(self) -> None:
        self.events: list[CatalogEvent] = []

    def put(self, event: CatalogEvent) -> None:
        self.events.append(event)
        if len(self.events) > MAX_QUEUED:
            # A reader that never asks must not hold memory without bound: keep the net effect.
            effect = net_effect(self.events)
            before = [name for name, presence in effect.items() if presence.before]
            after = [name for name, presence in effect.items() if presence.after]
            self.events = [CatalogEvent.between(event.source, before, after)]
