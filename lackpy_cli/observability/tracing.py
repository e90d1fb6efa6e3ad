"""The OpenTelemetry link: a span and a duration for every call. Neither holds any argument."""

import time
from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points
from typing import Any
from urllib.parse import unquote

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from lackpy_cli.call.context import CallContext, current_call
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import remember_header
from lackpy_cli.catalog.tool import Proceed, ToolCall
from lackpy_cli.observability.audit import outcome_of
from lackpy_cli.version import __version__

# The names and buckets are those of OpenTelemetry's conventions for MCP.
_BUCKET_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
_W3C = TraceContextTextMapPropagator()


class Telemetry:
    def __init__(self) -> None:
        resource = Resource.create({"service.name": "lackpy", "service.version": __version__})
        resource = resource.merge(OTELResourceDetector().detect())  # The variables win.
        self._traces = TracerProvider(resource=resource)
        for exporter in _exporters("traces"):
            self._traces.add_span_processor(BatchSpanProcessor(exporter))
        readers = [PeriodicExportingMetricReader(exporter) for exporter in _exporters("metrics")]
        self._metrics = MeterProvider(readers, resource)
        self._tracer = self._traces.get_tracer("lackpy", __version__)
        self._durations = self._metrics.get_meter("lackpy", __version__).create_histogram(
            "mcp.server.operation.duration",
            unit="s",
            explicit_bucket_boundaries_advisory=_BUCKET_SECONDS,
        )

    def trace_of(self, *carriers: Mapping[str, Any] | None) -> dict[str, str]:
        """Return the headers for a `CallContext`, from the first carrier with a valid trace."""
        headers: dict[str, str] = {}
        for carrier in filter(None, carriers):
            texts = {key: carrier[key] for key in _W3C.fields if isinstance(carrier.get(key), str)}
            _W3C.inject(headers, _W3C.extract(texts))
            if headers:
                break
        return headers

    def __call__(self, call: ToolCall, proceed: Proceed) -> Any:
        context, name = current_call(), call.tool.spec.name
        attributes = {"mcp.method.name": "tools/call", "gen_ai.tool.name": name}
        span = self._tracer.start_span(
            f"tools/call {name}",
            _W3C.extract(context.headers),
            SpanKind.INTERNAL if call.parent else SpanKind.SERVER,
            {"gen_ai.tool.call.id": call.id},
        )
        if context.caller and context.caller.subject:
            span.set_attribute("enduser.id", context.caller.subject)
        # Inner calls and upstream requests both find their parent in these.
        headers: dict[str, str] = {}
        _W3C.inject(headers, set_span_in_context(span))
        start = time.perf_counter()
        try:
            with CallContext(headers=headers).active():
                return proceed(call)
        except BaseException as error:
            if (outcome := outcome_of(error)) not in ("ok", "asked"):
                attributes["error.type"] = "tool_error" if outcome == "error" else outcome
                span.set_status(StatusCode.ERROR)
            raise
        finally:
            span.set_attributes(attributes)
            span.end()
            self._durations.record(time.perf_counter() - start, attributes)

    def close(self) -> None:
        """Send what is still waiting."""
        self._traces.shutdown()
        self._metrics.shutdown()


def _exporters(signal: str) -> Iterator[Any]:
    """Yield the installed exporters that the variables name."""
    variables, upper = current_environment().variables, signal.upper()

    def otlp_setting(name: str) -> str | None:
        own = variables.get(f"OTEL_EXPORTER_OTLP_{upper}_{name}")
        return own or variables.get(f"OTEL_EXPORTER_OTLP_{name}")

    for pair in (otlp_setting("HEADERS") or "").split(","):
        header, _, value = pair.partition("=")
        remember_header(header.strip(), unquote(value))
    # With an endpoint for the other signal alone, this one has nowhere to go.
    chosen = variables.get(f"OTEL_{upper}_EXPORTER") or (otlp_setting("ENDPOINT") and "otlp")
    for name in map(str.strip, (chosen or "none").split(",")):
        if name == "otlp":
            name = "otlp_proto_grpc" if otlp_setting("PROTOCOL") == "grpc" else "otlp_proto_http"
        found = entry_points(group=f"opentelemetry_{signal}_exporter", name=name)
        if found:
            yield found[name].load()()
        elif name != "none":
            warn(f'no {signal} are sent by "{name}"; install that OpenTelemetry exporter')
