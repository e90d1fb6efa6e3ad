"""The source behind a `sources:` entry: discovered on first use, cached, and kept up to date."""

import json
import math
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from lackpy_cli.call import templates
from lackpy_cli.call.context import CallContext
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.notices import tell, warn
from lackpy_cli.call.secrets import mask
from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.events import CatalogEvent, Drain
from lackpy_cli.catalog.overrides import OverriddenSpecs
from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.source import CatalogWriter, Source
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import LackpyError, SourceError, ToolTimeout, explain
from lackpy_cli.profiles import same_profile, without_reading_secrets
from lackpy_cli.spec.names import matches, to_name, to_pattern, unique_names
from lackpy_cli.spec.provider import BaseProvider, Fingerprint
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.spec.table import SpecTable
from lackpy_cli.system import cache
from lackpy_cli.text.credentials import MIN_LENGTH

RETRY_SECONDS = 15
MAX_SCRIPT_BYTES = 2**20

_longest_wait: ContextVar[float | None] = ContextVar("lackpy_discovery_wait", default=None)
# These tell of the shell, the terminal or lackpy itself, and differ from one command to the next.
_INCIDENTAL = re.compile(r"(_|COMP_|LACKPY_|TERM|TMUX|SSH_).*|SHLVL|(OLD)?PWD|COLUMNS|LINES")


@contextmanager
def waiting_at_most(seconds: float) -> Iterator[None]:
    """Limit the wait for sources. A slower one keeps its last listing, or counts as dead.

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


class SourceListing(NamedTuple):
    specs: SpecTable
    skipped: list[str]
    """A note on each thing that could not be made a tool."""

    @classmethod
    def of(cls, discovered: Iterable[ToolSpec | str]) -> "SourceListing":
        """Takes what a provider's `discover` gives, and makes each name valid and unique."""
        items = list(discovered)
        specs = [item for item in items if not isinstance(item, str)]
        names = unique_names([spec.name for spec in specs])
        table = SpecTable(replace(spec, name=name) for spec, name in zip(specs, names, strict=True))
        return cls(table, [item for item in items if isinstance(item, str)])


class CachedListing:
    """One source's last listing under the current profile."""

    def __init__(self, source: SourceSpec) -> None:
        self._source = source
        self._named = templates.variables(source.provider_config)
        subject = json.dumps([str(source.folder), source.name, current_environment().profile])
        self._entry = cache.Entry("sources", subject)

    def last(self) -> SourceListing | None:
        """Return it however old it is: good for completing a name, but not for a call."""
        return _decoded(self._entry.read())

    def read(self, fingerprint: Fingerprint) -> SourceListing | None:
        """Return it if it is recent enough, and was made from the same settings and variables."""
        stored = self._entry.read(fingerprint.keep_for)
        if stored and stored.startswith(self._inputs(fingerprint)):
            return _decoded(stored)
        return None

    def write(self, listing: SourceListing, fingerprint: Fingerprint) -> None:
        skipped = json.dumps(listing.skipped)
        data = b"\n".join([self._inputs(fingerprint), skipped.encode(), listing.specs.encode()])
        # One that is never reused has no age to renew, and is made anew by every command.
        if not fingerprint.keep_for and data == self._entry.read():
            return
        if not self._reveals_a_variable("\n".join([skipped, *listing.specs.records])):
            self._entry.write(data)

    def _inputs(self, fingerprint: Fingerprint) -> bytes:
        """Return a digest of all that the listing depends on."""
        if not fingerprint.keep_for:
            return b"never reused"
        variables = without_reading_secrets(current_environment().variables)
        deciding = {name: variables.get(name) for name in self._named}
        if fingerprint.keep_for != math.inf:
            # It comes from a server, which may have inherited any variable at all.
            deciding |= {k: v for k, v in variables.items() if not _INCIDENTAL.fullmatch(k)}
        source = self._source
        inputs = [fingerprint.digest, source.provider_config, source.trust_hints, deciding]
        return cache.digest(json.dumps(inputs, sort_keys=True)).encode()

    def _reveals_a_variable(self, text: str) -> bool:
        """Whether the text holds a secret. A server may echo one, and it must not be cached."""
        plain = dict(current_environment().variables)
        values = [plain.get(name, "") for name in self._named]
        return mask(text) != text or any(len(v) >= MIN_LENGTH and v in text for v in values)


def _decoded(stored: bytes | None) -> SourceListing | None:
    if not stored:
        return None
    _, skipped, table = stored.split(b"\n", 2)
    return SourceListing(SpecTable.decode(table), json.loads(skipped))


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
        """Look for the name in its last listing, its declaration, and the scripts that it names."""
        if self._fingerprint or self._failure or self._reuse is Reuse.NONE:
            return True
        spec = self.spec
        with self._providers.environment.active():
            last, provider = CachedListing(spec).last(), self._providers.find(spec.provider)
            paths = provider.named_paths(spec)
            scripts = [_script(file) for path in paths for file in (path, *path.rglob("*.py"))]
            declaration = [spec.provider_config, spec.include, spec.rename, list(spec.overrides)]
            word = re.compile(rf"\b{name.replace('_', '.')}\b".encode())  # Also as `read-file`.
            texts = [repr(declaration).encode(), *scripts]
            if (last and name in last.specs) or any(map(word.search, texts)):
                return True
            # A module or a document shows all its names, but a server's script may not.
            is_certain = last or (any(scripts) and not provider.keeps_state)
            if not is_certain and name not in self._assumed_absent:
                self._assumed_absent.add(name)
                tell(
                    f'using the built-in {name}: the source "{spec.name}" has not been listed yet, '
                    "and `lackpy tools list` finds out whether it has its own"
                )
        return False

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

    def _listing(self, provider: BaseProvider, fingerprint: Fingerprint) -> SourceListing:
        cached = CachedListing(self.spec)
        # After the first, a new fingerprint may be a server's notice, which no cache knows of.
        reusable = self._fingerprint is None and self._reuse.allows(fingerprint)
        if reusable and (listing := cached.read(fingerprint)):
            return listing
        listing = SourceListing.of(provider.discover(self.spec))
        cached.write(listing, fingerprint)
        return listing

    def _offline_listing(self, provider: BaseProvider) -> SourceListing:
        if listing := CachedListing(self.spec).last():
            return listing
        if not provider.recordable:
            return SourceListing.of([])
        # Such a provider runs nothing, and a cancelled context sends no request. So this reads
        # a document on the disk, and fails for any other.
        with CallContext().active() as context:
            context.cancel()
            return SourceListing.of(provider.discover(self.spec))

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
    """Return the source as the manifest mounts it: include, exclude, rename, prefix."""
    if spec.include or spec.exclude:
        source = source.filtered(selector(spec.include, spec.exclude))
    if spec.rename:
        source = source.renamed({to_name(old): new for old, new in spec.rename.items()})
    if spec.prefix:
        source = source.prefixed(spec.prefix)
    return source
