"""Keep what is served in step with the manifests and the sources."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lackpy_cli.access.identity import Authenticator
from lackpy_cli.access.rates import RateLimiter
from lackpy_cli.access.roles import Roles
from lackpy_cli.call.notices import warn
from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.discovery import Discovered, waiting_at_most
from lackpy_cli.errors import LackpyError, SourceError, explain
from lackpy_cli.providers.builtin import FileProvider
from lackpy_cli.server.files import FileGuard
from lackpy_cli.server.log import log
from lackpy_cli.server.settings import Settings
from lackpy_cli.server.snapshot import Snapshot
from lackpy_cli.service import LackpyService

POLL_SECONDS = 0.4
SETTLE_SECONDS = 0.1
"""An editor may save in steps, so a change counts once it has stood this long."""
SOURCE_SECONDS = 0.5
"""A slower source joins when it is ready, so that it cannot hold up the rest of an edit."""
MAX_NAMED = 20


class LiveCatalog:
    def __init__(self, service: LackpyService, settings: Settings) -> None:
        service.toolbox.register_provider(FileProvider(FileGuard(service, settings)))
        self._service = service
        self._settings = settings
        self._digest = service.project.digest
        self._events = service.toolbox.subscribe()
        self._stopped = threading.Event()
        self._retired: list[tuple[Discovered, set[object]]] = []
        self._rates = RateLimiter()
        self.in_flight: set[object] = set()
        self.authenticator: Authenticator | None = None
        """Once there is one, it stays: deleting `access` must not open the server to all."""
        self.snapshot = self._new_snapshot(_fail_unless_source)
        self._announced = self._as_clients_see_it()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """No source is closed under a call that began before its removal."""
        self.in_flight.add(token := object())
        try:
            yield
        finally:
            self.in_flight.discard(token)

    def watch(self, announce: Callable[[], object]) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            try:
                with waiting_at_most(SOURCE_SECONDS):
                    has_changed = self._refresh()
                if has_changed:
                    announce()
            except Exception as error:
                log("error", message=f"the last good catalog stays: {explain(error)}")

    def stop(self) -> None:
        self._stopped.set()

    def _refresh(self) -> bool:
        """Returns whether clients should list again."""
        self._close_retired()
        removed = self._reload()
        if not self._events() and removed is None:
            return False
        self.snapshot = self._new_snapshot(lambda error: warn(str(error)))
        self._retired += [(source, set(self.in_flight)) for source in removed or ()]
        before, self._announced = self._announced, self._as_clients_see_it()
        return before != self._announced

    def _as_clients_see_it(self) -> object:
        project = self._service.project
        listing = self.snapshot.everything.listing.entries()
        proxied = [source for source, _ in self.snapshot.proxied]
        roles = self.snapshot.roles and (project.access, project.kits)
        return listing, proxied, roles

    def _reload(self) -> list[Discovered] | None:
        """The sources that were removed, or None if the manifests are as they were."""
        if (digest := self._digest_on_disk()) == self._digest:
            return None
        self._stopped.wait(SETTLE_SECONDS)
        if self._digest_on_disk() != digest:
            return None
        self._digest = digest
        removed = self._service.reload()
        self._digest = self._service.project.digest
        return removed

    def _digest_on_disk(self) -> str:
        """It fetches nothing, so a remote include that fails is tried once for each edit."""
        manifests = self._service.manifests
        return manifests.digest(manifests.files(fetch=False))

    def _close_retired(self) -> None:
        idle = [source for source, calls in self._retired if not calls & self.in_flight]
        self._retired = [pair for pair in self._retired if pair[0] not in idle]
        for source in idle:
            # A new prefix or filter makes a new source, which goes on with the same server.
            in_use = [other.spec.server_key for other in self._service.sources]
            if source.spec.server_key not in in_use:
                Task(source.close)

    def _new_snapshot(self, missing: Callable[[LackpyError], object]) -> Snapshot:
        snapshot = Snapshot(self._service, self._settings, missing)
        access = self._service.project.access
        # On stdio there is no caller to identify: whoever starts the server has the manifests.
        if self._settings.http is not None and (access or self.authenticator):
            self._apply_access(snapshot, access or {})
        withheld = {reason: _some(names) for reason, names in snapshot.withheld.items()}
        log("catalog", offered=len(snapshot.tools), withheld=withheld)
        return snapshot

    def _apply_access(self, snapshot: Snapshot, access: dict[str, Any]) -> None:
        snapshot.roles = Roles(
            access,
            self._service.toolbox,
            self._service.project.kits,
            ceiling=snapshot.tools,
            changes=self._settings.changes,
            rates=self._rates,
        )
        if self.authenticator is None:
            self.authenticator = Authenticator(access)
        else:
            self.authenticator.reload(access)
        if not access:
            warn("`access` is gone from the manifests, so all callers are refused until a restart")


def _fail_unless_source(error: LackpyError) -> None:
    """A mistyped --kit stops the start. A source that is down may yet come up."""
    if not isinstance(error, SourceError):
        raise error
    warn(str(error))


def _some(names: list[str]) -> list[str]:
    if len(names) <= MAX_NAMED:
        return names
    return [*names[:MAX_NAMED], f"and {len(names) - MAX_NAMED} more"]
