"""JSON Schemas from OpenAPI documents and MCP servers, read as arguments and record types.

They are often circular, huge or slightly wrong, so only what is sure to hold is kept. The server
stays the judge of the rest.
"""

from typing import Any

from lackpy_cli.providers.jsonschemas.arguments import to_argument
from lackpy_cli.providers.jsonschemas.flatten import Flattener, Schema, listed, mapping
from lackpy_cli.providers.jsonschemas.results import ResultType
from lackpy_cli.spec.specs import ArgSpec

__all__ = ["Schema", "SchemaReader", "listed", "mapping"]


class SchemaReader(Flattener):
    def argument(self, name: str, node: Any, required: bool, description: str = "") -> ArgSpec:
        return to_argument(self, name, node, required, description)

    def returns(self, node: Any, name: str) -> tuple[str, dict[str, dict[str, str]]]:
        """A type expression, and the records that it names. `name` is for an untitled one."""
        return ResultType(self).read(node, name)
