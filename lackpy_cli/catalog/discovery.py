"""The source behind a `sources:` entry: discovered on first use, then kept up to date."""

import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from itertools import chain
from pathlib import Path

from lackpy_cli.call.context import CallContext
from lackpy_cli.call.notices import tell, warn
from lackpy_cli.call.secrets import mask
from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.events import CatalogEvent, Drain
from lackpy_cli.catalog.listings import CachedListing, Listing
from lackpy_cli.catalog.overrides import OverriddenSpecs
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.registry import CatalogWriter
from lackpy_cli.catalog.source import Source
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import LackpyError, SourceError, ToolTimeout, explain
from lackpy_cli.profiles.variables import same_profile
from lackpy_cli.spec.names import matches, to_name, to_pattern
from lackpy_cli.spec.provider import BaseProvider, Fingerprint
from lackpy_cli.spec.specs import SourceSpec, ToolSpec

RETRY_SECONDS = 15
MAX_SCRIPT_BYTES = 2**20

_longest_wait: ContextVar[float | None] = ContextVar("lackpy_discovery_wait", default=None)


@contextmanager
def waiting_at_most(seconds: float) -> Iterator[None]:
    """In this block a slower source keeps its last listing or, with none yet, counts as dead.

    Its discovery goes on, and an event announces the result.
    """
    token = _longest_wait.set(seconds)
    try:
        yield
    finally:
        _longest_wait.reset(token)


class Reuse(Enum):
    """Which listings from earlier runs may stand in for discovery."""

    ALL = "those that are recent enough"
    CERTAIN = "only those made from files that have not changed"
    NONE = "none"
    OFFLINE = "the last one, however old; no source is started or contacted"

    def allows(self, fingerprint: Fingerprint) -> bool:
        if self is Reuse.CERTAIN:
            return fingerprint.keep_for == math.inf
        return self is Reuse.ALL and fingerprint.keep_for > 0


class Discovered(Source):
    def __init__(self, spec: SourceSpec, providers: Providers, reuse: Reuse) -> None:
        self.spec = spec
        self.cause: BaseException | None = None
        """Why the last discovery failed, if it did."""
        self._providers = providers
        self._reuse = reuse
        self._writer = CatalogWriter(spec.name, providers)
        self._lock = threading.Lock()
        self._fingerprint: Fingerprint | None = None
        """The fingerprint of the present listing, once there is one."""
        self._variables = providers.environment.variables
        """The variables with which the listing was made, and the server started."""
        self._failure = ""
        self._retry_at = 0.0
        self._failed_provider: BaseProvider | None = None
        self._background: Task[None] | None = None
        self._assumed_absent: set[str] = set()
        self._late = False
        """Whether nobody waited for the discovery in the background to end."""
        super().__init__()

    def specs(self) -> list[ToolSpec]:
        self._update()
        self._require_listing()
        return self._writer.source.specs()

    def get(self, name: str) -> Tool | None:
        reloaded = self._variables is not self._providers.environment.variables
        if reloaded or name not in self._writer.specs:
            self._update()
            self._require_listing()
        return self._writer.source.get(name)

    def may_have(self, name: str) -> bool:
        if self._fingerprint or self._failure or self._reuse is Reuse.NONE:
            return True
        spec = self.spec
        with self._providers.environment.active():
            last = CachedListing(spec).last()
            if (last and name in last.specs) or self._is_named(name):
                return True
            if last is None and name not in self._assumed_absent:
                self._assumed_absent.add(name)
                tell(
                    f'using the built-in {name}: the source "{spec.name}" has not been listed yet, '
                    "and `lackpy tools list` finds out whether it has its own"
                )
        return False

    def _is_named(self, name: str) -> bool:
        """Whether the source's declaration, or a script that it names, holds this word."""
        spec, word = self.spec, re.compile(rf"\b{re.escape(name)}\b".encode())
        declaration = [spec.provider_config, spec.include, spec.rename, list(spec.overrides)]
        paths = self._providers.find(spec.provider).named_paths(spec)
        scripts = (file for path in paths for file in (path, *path.rglob("*.py")))
        return any(map(word.search, chain([repr(declaration).encode()], map(_script, scripts))))

    def subscribe(self) -> Drain:
        drain = self._writer.source.subscribe()

        def poll_and_drain() -> list[CatalogEvent]:
            # Asking for events starts no source, and waits for no discovery in progress.
            if (self._fingerprint or self._failure) and not self._lock.locked():
                self._update()
            return drain()

        return poll_and_drain

    def close(self) -> None:
        if provider := self._providers.loaded(self.spec.provider):
            with self._providers.environment.active():
                provider.release(self.spec)

    def _require_listing(self) -> None:
        """Raise SourceError if the source has never been listed. A later failure is no error."""
        if self._fingerprint is None:
            raise SourceError(self._failure or f'source "{self.spec.name}" is still starting')

    def _update(self) -> None:
        # A provider that has been registered since the failure gets its turn at once.
        if self._failure and self._providers.loaded(self.spec.provider) is self._failed_provider:
            if time.monotonic() > self._retry_at:
                self._discover_in_background(0)  # A dead source must not hold up each caller.
        elif (seconds := _longest_wait.get()) is not None:
            self._discover_in_background(seconds)
        else:
            self._discover(announce=bool(self._fingerprint or self._failure))

    def _discover_in_background(self, seconds_to_wait: float) -> None:
        if self._background is None or self._background.wait(0):
            self._background = Task(lambda: self._discover(announce=True))
            self._late = not self._background.wait(seconds_to_wait)

    def _discover(self, *, announce: bool) -> None:
        """List the tools if they may have changed. With `announce`, publish the difference."""
        with self._lock, self._providers.environment.active():
            try:
                provider = self._providers.require(self.spec.provider)
                if self._reuse is Reuse.OFFLINE:
                    self._fingerprint = Fingerprint("")
                    with suppress(LackpyError):
                        listed = self._offline_listing(provider).specs
                        self._writer.specs = OverriddenSpecs(listed, self.spec, provider)
                    return
                variables = self._providers.environment.variables
                profile_edited = not same_profile(self._variables, variables)
                if profile_edited:
                    provider.release(self.spec)
                fingerprint = provider.fingerprint(self.spec)
                if profile_edited or fingerprint != self._fingerprint:
                    specs = self._specs(provider, fingerprint)
                    if announce:
                        self._writer.replace(specs)
                    else:
                        self._writer.specs = specs
                self._fingerprint, self._failure, self.cause = fingerprint, "", None
                self._variables = variables
            except (Exception, SystemExit) as error:
                self._failed(error)

    def _specs(self, provider: BaseProvider, fingerprint: Fingerprint) -> OverriddenSpecs:
        listing = self._listing(provider, fingerprint)
        for note in listing.skipped:
            warn(f'source "{self.spec.name}": {note}')
        specs = OverriddenSpecs(listing.specs, self.spec, provider)
        specs.check()
        return specs

    def _listing(self, provider: BaseProvider, fingerprint: Fingerprint) -> Listing:
        cached = CachedListing(self.spec)
        # After the first, a new fingerprint may be a server's notice, which no cache knows of.
        reusable = self._fingerprint is None and self._reuse.allows(fingerprint)
        if reusable and (listing := cached.read(fingerprint)):
            return listing
        listing = Listing.of(provider.discover(self.spec))
        cached.write(listing, fingerprint)
        return listing

    def _offline_listing(self, provider: BaseProvider) -> Listing:
        if listing := CachedListing(self.spec).last():
            return listing
        if not provider.recordable:
            return Listing.of([])
        # Such a provider runs nothing, and a cancelled context sends no request. So this reads
        # a document on the disk, and fails for any other.
        with CallContext().active() as context:
            context.cancel()
            return Listing.of(provider.discover(self.spec))

    def _failed(self, error: BaseException) -> None:
        place = f" ({self.spec.origin})" if self.spec.origin else ""
        reason = explain(error)
        if isinstance(error, ToolTimeout):  # Its own text is about a call that may have happened.
            reason = (
                f"timed out after {error.seconds:g} s, before it listed its tools; {error.hint}"
            )
        message = mask(f'source "{self.spec.name}"{place} failed: {reason}')
        if self._fingerprint and not self._failure:
            warn(f"{message}; its last listing stays")
        elif self._late and not self._failure:
            warn(message)
        self._failed_provider = self._providers.loaded(self.spec.provider)
        self._retry_at = time.monotonic() + RETRY_SECONDS
        self._failure, self.cause = message, error


def _script(path: Path) -> bytes:
    """Return a text file's start, or nothing for a binary, a folder or a missing file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                data = file.read(MAX_SCRIPT_BYTES)
            return b"" if b"\0" in data else data
    return b""


def selector(include: list[str] | None, exclude: list[str]) -> Callable[[str], bool]:
    wanted = [to_pattern(text) for text in include or ["*"]]
    unwanted = [to_pattern(text) for text in exclude]
    return lambda name: matches(name, wanted) and not matches(name, unwanted)


def public_view(source: Source, spec: SourceSpec) -> Source:
    """The source as the manifest mounts it: include, exclude, rename, prefix."""
    if spec.include or spec.exclude:
        source = source.filtered(selector(spec.include, spec.exclude))
    if spec.rename:
        source = source.renamed({to_name(old): new for old, new in spec.rename.items()})
    if spec.prefix:
        source = source.prefixed(spec.prefix)
    return source
