"""The provider itself. It imports httpx only for a call."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lackpy_cli.core.call.templates import fill
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.spec.provider import Finding
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.providers.rest.checks import expression_findings, tool_findings, url_findings
from lackpy_cli.providers.rest.draft import Args, Config

if TYPE_CHECKING:
    from lackpy_cli.providers.rest.auth import Tokens


class RestProvider:
    name = "rest"
    timeout = 30

    def available(self) -> bool:
        return True

    def config(self, spec: ToolSpec) -> Config:
        return spec.provider_config

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        from lackpy_cli.providers.rest.exchange import Exchange
        from lackpy_cli.providers.rest.pages import Pages

        config = self._usable(spec)

        def call(**args: Any) -> Any:
            exchange = Exchange(config, spec.arg_names, args, self._tokens)
            if "paginate" in config:
                return Pages(spec.name, exchange).read()
            return exchange.selected(exchange.fetch(exchange.first)[1])

        return call

    def preview(self, spec: ToolSpec, args: Args) -> dict[str, Any]:
        from lackpy_cli.providers.rest.exchange import Exchange

        return Exchange(self._usable(spec), spec.arg_names, args, self._tokens).preview()

    def check(self, spec: Any) -> Iterable[Finding]:
        return tool_findings(spec)

    def verify(self, spec: ToolSpec) -> list[Finding]:
        """Reads every variable that a call would. It sends nothing, since any request may act."""
        fill(dict(self._usable(spec), select=None, fail_if=None))
        return []

    def _usable(self, spec: ToolSpec) -> Config:
        """A mistake that would spoil the reply must stop the request, which may change things."""
        config = self.config(spec)
        for finding in (*url_findings(config["url"], spec.arg_names), *expression_findings(config)):
            raise ToolError(f"{finding.message}; {finding.hint}")
        return config

    @cached_property
    def _tokens(self) -> "Tokens":
        from lackpy_cli.providers.rest.auth import Tokens

        return Tokens()
