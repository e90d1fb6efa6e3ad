"""What lackpy can talk to. A provider is one module, its schema, and one line here."""

from functools import partial
from importlib import import_module

from lackpy_cli.catalog.providers import Loaders
from lackpy_cli.spec.provider import Provider

BUNDLED = {
    "builtin": "builtin:FileProvider",
    "command": "command:CommandProvider",
    "lsp": "lsp.provider:LspProvider",
    "mcp": "mcp.provider:McpProvider",
    "openapi": "openapi.provider:OpenApiProvider",
    "python": "python.provider:PythonProvider",
    "rest": "rest.provider:RestProvider",
    "skills": "skills:SkillsProvider",
    "sql": "sql.provider:SqlProvider",
}


def bundled() -> Loaders:
    return {name: partial(_create, place) for name, place in BUNDLED.items()}


def _create(place: str) -> Provider:
    module, _, name = place.partition(":")
    provider: Provider = getattr(import_module(f"{__name__}.{module}"), name)()
    return provider
