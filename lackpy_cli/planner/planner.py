"""An intent's program: a saved one, the one accepted last time, or a new one from a model."""

import json
import os
import threading
from dataclasses import dataclass, field

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.core.call.secrets import mask
from lackpy_cli.core.errors import PlannerError, UsageError
from lackpy_cli.core.system import cache
from lackpy_cli.planner.models import base
from lackpy_cli.planner.pick import pick
from lackpy_cli.planner.saved import saved_call
from lackpy_cli.program.outcome import Outcome
from lackpy_cli.program.plan import Reads

MAX_INTENT = 2000
TOOLS_FOR_SMALL_MODEL = (10, 5)
TOOLS_FOR_LARGE_MODEL = (60, 40)
"""The size up to which a kit is shown whole, and how many tools are picked from a larger one."""


@dataclass
class Draft:
    code: str
    tier: str
    reads: Reads = field(default_factory=dict)
    entry: cache.Entry | None = None

    def settle(self, outcome: Outcome) -> None:
        """Keep a program that worked for the next time, and forget one that did not."""
        if self.entry and outcome.error:
            self.entry.forget()
        elif self.entry and self.tier == "model" and mask(self.code) == self.code:
            self.entry.write(self.code.encode())


class Planner:
    def __init__(self) -> None:
        self._loaded: dict[str, base.Completer | base.Chat] = {}
        self._lock = threading.Lock()

    def draft(self, intent: str, kit: Kit, model: str | None, *, fresh: bool = False) -> Draft:
        if not intent.strip() or len(intent) > MAX_INTENT:
            raise UsageError(f"say what you want in 1 to {MAX_INTENT:,} characters")
        identity = base.identify(model)
        programs = (tool for tool in kit.values() if tool.spec.provider == "program")
        if not fresh and (saved := saved_call(intent, programs)):
            return Draft(saved, "saved")
        specs = [tool.spec for tool in kit.values()]
        shown = [[spec.to_listing(), spec.types, spec.examples] for spec in specs]
        server = os.environ.get("OPENAI_BASE_URL", "") if identity.startswith("openai:") else ""
        entry = cache.Entry("programs", json.dumps([intent, identity, server, shown], default=str))
        if not fresh and (code := entry.read()):
            return Draft(code.decode(), "cache", entry=entry)

        large = identity.partition(":")[0] in base.REMOTE
        picked = pick(specs, intent, *(TOOLS_FOR_LARGE_MODEL if large else TOOLS_FOR_SMALL_MODEL))
        if not picked:
            raise PlannerError("no tool has anything to do with this; name some with --kit")
        reads: Reads = {}
        few = {spec.name: kit[spec.name] for spec in picked}
        return Draft(self._write(intent, few, identity, reads), "model", reads, entry)

    def _write(self, intent: str, kit: Kit, identity: str, reads: Reads) -> str:
        from lackpy_cli.planner.chat import converse
        from lackpy_cli.planner.search import search

        with self._lock:
            if identity not in self._loaded:
                self._loaded = {identity: base.load(identity)}
            model = self._loaded[identity]
        if isinstance(model, base.Completer):
            return search(intent, kit, model, reads)
        return converse(intent, kit, model, reads)
