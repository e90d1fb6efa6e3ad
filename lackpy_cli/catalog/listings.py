"""What a source was found to have, kept in the cache for later runs."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from lackpy_cli.call import templates
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import MIN_LENGTH, mask
from lackpy_cli.profiles.variables import without_reading_secrets
from lackpy_cli.spec.names import unique_names
from lackpy_cli.spec.provider import Fingerprint
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.spec.table import SpecTable
from lackpy_cli.system import cache

# These tell of the shell, the terminal or lackpy itself, and differ from one command to the next.
_INCIDENTAL = re.compile(r"(_|COMP_|LACKPY_|TERM|TMUX|SSH_).*|SHLVL|(OLD)?PWD|COLUMNS|LINES")


class Listing(NamedTuple):
    specs: SpecTable
    skipped: list[str]
    """A note on each thing that could not be made a tool."""

    @classmethod
    def of(cls, discovered: Iterable[ToolSpec | str]) -> "Listing":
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

    def last(self) -> Listing | None:
        """Return it however old it is: good for completing a name, but not for a call."""
        return _decoded(self._entry.read())

    def read(self, fingerprint: Fingerprint) -> Listing | None:
        """Return it if it is recent enough, and was made from the same settings and variables."""
        stored = self._entry.read(fingerprint.keep_for)
        if stored and stored.startswith(self._inputs(fingerprint)):
            return _decoded(stored)
        return None

    def write(self, listing: Listing, fingerprint: Fingerprint) -> None:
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


def _decoded(stored: bytes | None) -> Listing | None:
    if not stored:
        return None
    _, skipped, table = stored.split(b"\n", 2)
    return Listing(SpecTable.decode(table), json.loads(skipped))
