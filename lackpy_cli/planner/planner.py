"""An intent's program: a saved one, the one accepted last time, or a new one from a model."""

import json
import threading
from dataclasses import dataclass, field
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import ApprovalDenied, PlannerError, UsageError
from lackpy_cli.planner.models import base
from lackpy_cli.planner.saved import saved_call
from lackpy_cli.program.outcome import Outcome
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.system import cache

MAX_INTENT = 2000


@dataclass
class Draft:
    code: str
    tier: str
    reads: ReadCache = field(default_factory=ReadCache)
    entry: cache.Entry | None = None

    def settle(self, outcome: Outcome) -> None:
        """Keep a program for the next time, unless it failed.

        One that only lacked approval is kept, so that a second run makes the changes shown.
        """
        if self.entry and outcome.error and not isinstance(outcome.error, ApprovalDenied):
            self.entry.forget()
        elif self.entry and self.tier == "model" and mask(self.code) == self.code:
            self.entry.write(self.code.encode())


class Planner:
    def __init__(self) -> None:
        self._loaded: dict[str, Any] = {}
        self._lock = threading.Lock()

    def draft(self, intent: str, kit: Kit, model: str | None, *, fresh: bool = False) -> Draft:
        if not intent.strip() or len(intent) > MAX_INTENT:
            raise UsageError(f"say what you want in 1 to {MAX_INTENT:,} characters")
        identity = base.identify(model)
        if not fresh and (saved := saved_call(intent, kit.values())):
            return Draft(saved, "saved")
        shown = [[t.spec.to_listing(), t.spec.types, t.spec.examples] for t in kit.values()]
        subject = [intent, identity, base.server_of(identity), shown]
        entry = cache.Entry("programs", json.dumps(subject, default=str))
        if not fresh and (code := entry.read()):
            return Draft(code.decode(), "cache", entry=entry)
        if not kit:
            raise PlannerError("the kit has no tools")
        reads = ReadCache()
        return Draft(self._write(intent, kit, identity, reads), "model", reads, entry)

    def _write(self, intent: str, kit: Kit, identity: str, reads: ReadCache) -> str:
        from lackpy_cli.planner import chat, staged
        from lackpy_cli.planner.words import Request

        with self._lock:
            if identity not in self._loaded:
                self._loaded = {identity: base.load(identity)}
            model = self._loaded[identity]
        if base.is_remote(identity):
            is_standing = current_call().variables.get("LACKPY_SHARE_VALUES") == "1"
            share_values = current_call().settings.get("share_values") or is_standing
            return chat.converse(Request(intent), kit, model, reads, share_values)
        return staged.plan(Request(intent), kit, model, reads)
