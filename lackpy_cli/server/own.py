"""The server's own work, made into tools so that it takes the chain like any call."""

from collections.abc import Callable
from typing import Any

from lackpy_cli.catalog.providers import Providers
from lackpy_cli.catalog.tool import Binding, Tool
from lackpy_cli.spec.provider import BaseProvider
from lackpy_cli.spec.specs import ToolSpec

PROVIDER = "serve"


class _Own(BaseProvider):
    name = PROVIDER
    returns_json = True

    def __init__(self, function: Callable[..., Any], runs_programs: bool) -> None:
        self._function = function
        self._runs_programs = runs_programs

    def resolve(self, spec: ToolSpec) -> Callable[..., Any]:
        return self._function

    def delegates(self, spec: ToolSpec) -> bool:
        return self._runs_programs


def own_tool(spec: ToolSpec, function: Callable[..., Any], *, runs_programs: bool = False) -> Tool:
    providers = Providers()
    providers.register(_Own(function, runs_programs))
    return Tool(spec, Binding(spec, providers))


def is_own(tool: Tool) -> bool:
    """No role names these. A manifest cannot make one, whatever it calls its provider."""
    return tool.spec.provider == PROVIDER and isinstance(tool.binding.provider, _Own)
