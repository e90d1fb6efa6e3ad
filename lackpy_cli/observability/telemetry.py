"""Switch OpenTelemetry on by its standard variables. Without them, none of it is imported."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.notices import warn

if TYPE_CHECKING:
    from lackpy_cli.observability.tracing import Telemetry

_SWITCHES = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
    "OTEL_METRICS_EXPORTER",
)


def start_telemetry() -> "Telemetry | None":
    variables = current_environment().variables
    wanted = any(variables.get(name, "none") not in ("", "none") for name in _SWITCHES)
    if not wanted or variables.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if find_spec("opentelemetry.sdk") is None:
        warn("OTEL_* variables are set, but nothing is exported; install lackpy's `otel` extra")
        return None
    from lackpy_cli.observability.tracing import Telemetry

    return Telemetry()
