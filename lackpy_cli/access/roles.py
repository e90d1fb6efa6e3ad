"""The manifests' roles over one state of the catalog, and each caller's permit."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from lackpy_cli.access.claims import satisfies
from lackpy_cli.access.declared import Changes as Changes
from lackpy_cli.access.declared import resolve_role
from lackpy_cli.access.permit import Permit as Permit
from lackpy_cli.access.rates import RateLimiter
from lackpy_cli.call.context import Caller
from lackpy_cli.call.notices import warn
from lackpy_cli.call.templates import fill
from lackpy_cli.catalog.kits import Kit, NamedKits
from lackpy_cli.catalog.toolbox import Toolbox
from lackpy_cli.errors import LackpyError

MAX_PERMITS = 4096


def _warn(error: LackpyError) -> None:
    warn(str(error))


class Roles:
    """A snapshot: make a new one when the manifests or the catalog change."""

    def __init__(
        self,
        access: Mapping[str, Any] | None,
        toolbox: Toolbox,
        kits: NamedKits,
        *,
        ceiling: Kit | None = None,
        changes: Changes = "allow",
        rates: RateLimiter | None = None,
        missing: Callable[[LackpyError], object] = _warn,
    ) -> None:
        """No caller is offered more than `ceiling`, or may change more freely than `changes`.

        `rates` should outlive the snapshot, so that a reload resets nobody's count.
        """
        entries = (access or {}).get("roles", {})
        self.declared = [
            resolve_role(name, entry, toolbox, kits, missing) for name, entry in entries.items()
        ]
        with toolbox.providers.environment.active():
            self._conditions = {role.name: fill(dict(role.when)) for role in self.declared}
        self._ceiling = ceiling
        self._changes = changes
        self._rates = rates
        self._cached_permit = lru_cache(MAX_PERMITS)(self._new_permit)

    def permit(self, caller: Caller) -> Permit:
        return self._cached_permit(json.dumps(dict(caller.claims), sort_keys=True))

    def _new_permit(self, claims_json: str) -> Permit:
        claims = json.loads(claims_json)
        matching = []
        for role in self.declared:
            if satisfies(claims, self._conditions[role.name]):
                matching.append(role)
        return Permit(Caller(claims), matching, self._ceiling, self._changes, self._rates)
