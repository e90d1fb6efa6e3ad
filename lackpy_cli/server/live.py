"""Keep the offer in step with the manifests and the sources."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from lackpy_cli.catalog.discovery import Discovered
from lackpy_cli.core.call.threads import Task
from lackpy_cli.core.errors import explain
from lackpy_cli.providers.builtin import FileProvider
from lackpy_cli.server.files import objection
from lackpy_cli.server.log import log
from lackpy_cli.server.offer import Offer
from lackpy_cli.server.settings import Settings
from lackpy_cli.service import LackpyService

POLL_SECONDS = 0.4
SETTLE_SECONDS = 0.1
"""An editor may save in steps, so a change counts once it has stood this long."""
MAX_NAMED = 20


class LiveCatalog:
    def __init__(self, service: LackpyService, settings: Settings) -> None:
        service.toolbox.register_provider(FileProvider(partial(objection, service)))
        self._service = service
        self._settings = settings
        self._digest = service.project.digest
        self._events = service.toolbox.subscribe()
        self._stopped = threading.Event()
        self._retired: list[tuple[Discovered, set[object]]] = []
        self.in_flight: set[object] = set()
        self.offer = self._new_offer(strict=True)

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
                if self._refresh():
                    announce()
            except Exception as error:
                log("error", message=f"the last good catalog stays: {explain(error)}")

    def stop(self) -> None:
        self._stopped.set()

    def _refresh(self) -> bool:
        """Returns whether the listing changed."""
        self._close_retired()
        removed = self._reload()
        if not self._events() and removed is None:
            return False
        old, self.offer = self.offer, self._new_offer(strict=False)
        self._retired += [(source, set(self.in_flight)) for source in removed or ()]
        return old.listing != self.offer.listing

    def _reload(self) -> list[Discovered] | None:
        """The sources that were removed, or None if the manifests are as they were."""
        if (digest := self._service.manifests.digest()) == self._digest:
            return None
        self._stopped.wait(SETTLE_SECONDS)
        if self._service.manifests.digest() != digest:
            return None
        self._digest = digest
        removed = self._service.reload()
        self._digest = self._service.project.digest
        return removed

    def _close_retired(self) -> None:
        idle = [source for source, calls in self._retired if not calls & self.in_flight]
        self._retired = [pair for pair in self._retired if pair[0] not in idle]
        for source in idle:
            # A new prefix or filter makes a new source, which goes on with the same server.
            if not any(
                source.spec.server_key == other.spec.server_key for other in self._service.sources
            ):
                Task(source.close)

    def _new_offer(self, *, strict: bool) -> Offer:
        offer = Offer.of(self._service, self._settings, strict=strict)
        withheld = {
            reason: names[:MAX_NAMED]
            + ([f"and {len(names) - MAX_NAMED} more"] if names[MAX_NAMED:] else [])
            for reason, names in offer.withheld.items()
        }
        log("catalog", offered=len(offer.tools), withheld=withheld)
        if not self._settings.code_mode:
            return offer
        from lackpy_cli.server.codemode import as_code_mode

        return as_code_mode(offer)
