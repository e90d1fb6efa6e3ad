"""The links that only watch a call: telemetry, the audit file and the log."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from lackpy_cli.call.context import Interceptor
from lackpy_cli.observability.audit import Audit
from lackpy_cli.observability.telemetry import start_telemetry
from lackpy_cli.server.log import log_call
from lackpy_cli.server.settings import Settings


class Observers:
    def __init__(self, settings: Settings, closing: ExitStack) -> None:
        self.links: list[Interceptor] = []
        self._telemetry = start_telemetry()
        if self._telemetry:
            closing.callback(self._telemetry.close)
            self.links.append(self._telemetry)
        # Around the audit, so that a change which cannot be audited is at least logged.
        self.links.append(log_call)
        if settings.audit:
            audit = Audit(settings.audit)
            closing.callback(audit.close)
            self.links.append(audit)

    def trace_of(self, *carriers: Mapping[str, Any] | None) -> Mapping[str, str]:
        """The client's trace context. With telemetry off, none of it goes upstream."""
        return self._telemetry.trace_of(*carriers) if self._telemetry else {}
