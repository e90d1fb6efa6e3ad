"""The former home of `jsonschemas`."""

from lackpy_cli.providers.jsonschemas import SchemaReader, listed, mapping

__all__ = ["SchemaReader", "listed", "mapping"]
