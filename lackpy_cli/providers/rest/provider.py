"""The provider itself. It imports httpx only for a call."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.call.notices import warn
from lackpy_cli.call.templates import fill
from lackpy_cli.errors import Effect, LackpyError, ToolError, failing_with
from lackpy_cli.providers.rest.checks import expression_findings, tool_findings, url_findings
from lackpy_cli.providers.rest.settings import Args, Config, RestSettings
from lackpy_cli.spec.provider import BaseProvider, Finding
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec


class RestProvider(BaseProvider):
    name = "rest"
    timeout = 30
    recordable = True
    returns_json = True

    def config(self, spec: ToolSpec) -> Config:
        return spec.provider_config

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        from lackpy_cli.providers.rest.exchange import Exchange
        from lackpy_cli.providers.rest.paging import HttpPages

        settings = self._checked_settings(spec)

        def call(**args: Any) -> Any:
            with failing_with(Effect.NONE):
                exchange = Exchange(spec, settings, args)
            for argument, caveat in settings.caveats:
                if argument is None or argument in args:
                    warn(f"{spec.name}: {caveat}")
            try:
                return HttpPages(exchange).result()
            except LackpyError as error:
                if error.effect is not Effect.UNKNOWN:
                    error.effect = exchange.effect
                raise

        return call

    def preview(self, spec: ToolSpec, args: Args) -> dict[str, Any]:
        from lackpy_cli.providers.rest.exchange import Exchange

        return Exchange(spec, self._checked_settings(spec), args).preview()

    def pages(self, spec: ToolSpec) -> bool:
        return True

    def file_arguments(self, spec: ToolSpec) -> Collection[str]:
        # An operation of a document has no address until it is called.
        settings = read_settings(RestSettings, {"url": "", **spec.provider_config})
        return settings.file_arguments(spec.arg_names)

    def keeps_connections(self, spec: ToolSpec) -> bool:
        return True

    def named_paths(self, spec: ToolSpec | SourceSpec) -> Iterable[Path]:
        if "tls" in spec.provider_config:
            from lackpy_cli.http.tls import Tls

            with suppress(ToolError):  # With a variable unset, no call can use the files.
                files = Tls.of(spec.provider_config["tls"], spec.folder).files
                yield from (path.resolve() for path in files)

    def check(self, spec: Any) -> Iterable[Finding]:
        return tool_findings(spec)

    def verify(self, spec: ToolSpec) -> list[Finding]:
        """Reads every variable and file that a call would. It sends nothing: a request may act."""
        self._checked_settings(spec)
        config = self.config(spec)
        fill(dict(config, select=None, fail_if=None))
        if "tls" in config:
            from lackpy_cli.http.tls import Tls

            Tls.of(config["tls"], spec.folder).context()
        return []

    def _checked_settings(self, spec: ToolSpec) -> RestSettings:
        """A mistake that would spoil the reply must stop the request, which may change things."""
        config = self.config(spec)
        for finding in (*url_findings(config["url"], spec.arg_names), *expression_findings(config)):
            raise ToolError(finding.message, finding.hint)
        return read_settings(RestSettings, config)
