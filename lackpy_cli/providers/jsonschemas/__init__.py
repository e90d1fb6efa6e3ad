"""JSON Schemas from OpenAPI documents and MCP servers, read as arguments and record types.

They are often circular, huge or slightly wrong, so only what is sure to hold is kept. The server
stays the judge of the rest.
"""

from lackpy_cli.providers.jsonschemas.flatten import Schema, listed, mapping
from lackpy_cli.providers.jsonschemas.reader import SchemaReader

__all__ = ["Schema", "SchemaReader", "listed", "mapping"]
