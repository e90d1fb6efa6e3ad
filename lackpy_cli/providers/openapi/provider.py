"""The `openapi` provider: `rest`, with settings that come from a document."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lackpy_cli.call.threads import within
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.openapi import locations
from lackpy_cli.providers.openapi.replay import document_recorder, recorded_variables
from lackpy_cli.providers.openapi.tuning import OpenApiSettings, rest_config, tuned
from lackpy_cli.providers.rest.checks import shared_findings
from lackpy_cli.providers.rest.provider import RestProvider
from lackpy_cli.providers.rest.settings import Config
from lackpy_cli.spec.provider import Finding, Fingerprint
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec


class OpenApiProvider(RestProvider):
    name = "openapi"

    def config(self, spec: ToolSpec) -> Config:
        if spec.source is None:
            raise ToolError("`openapi` gives a whole catalog", hint="declare it under `sources`")
        return rest_config(spec, spec.source.provider_config)

    def configured(self, spec: ToolSpec) -> ToolSpec:
        return tuned(spec, spec.source) if spec.source else spec

    def check(self, spec: SourceSpec) -> Iterable[Finding]:
        return shared_findings(spec.provider_config)

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        """A document says where requests and credentials go, so each of its files is trusted."""
        source = spec if isinstance(spec, SourceSpec) else spec.source
        if source is None:
            return
        yield from super().named_paths(source)
        with suppress(ToolError, OSError):
            document = locations.document_location(source)
            parts = locations.parts_of(document) if isinstance(document, Path) else []
            yield from (part.resolve() for part in parts if isinstance(part, Path))

    def fingerprint(self, source: SourceSpec) -> Fingerprint:
        with recorded_variables(source):
            fingerprint = locations.fingerprint(locations.document_location(source))
        if document_recorder.get() and fingerprint.keep_for != math.inf:
            # A replayed document may be old, so later commands must not find it in the cache.
            return fingerprint._replace(keep_for=0)
        return fingerprint

    def discover(self, source: SourceSpec) -> Iterator[ToolSpec | str]:
        from lackpy_cli.providers.openapi.bundle import Bundle
        from lackpy_cli.providers.openapi.operations import Operations

        def fetch(address: str) -> tuple[bytes, str]:
            from lackpy_cli.providers.openapi import fetching

            seconds = read_settings(OpenApiSettings, source.provider_config).timeout
            with recorded_variables(source):
                return within(seconds, lambda: fetching.fetch(address, source))

        with recorded_variables(source):
            location = locations.document_location(source)
        bundle = Bundle(location, fetch)
        address = location if isinstance(location, str) else ""
        yield from Operations(bundle.root, address, trust_hints=source.trust_hints).tools()
