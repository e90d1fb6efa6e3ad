"""A schema as a tool's argument, with every `$ref` written out."""

from typing import Any

from lackpy_cli.providers.jsonschemas.flatten import BOUNDS, Flattener, Schema
from lackpy_cli.providers.jsonschemas.results import TYPE_OF_KIND, union
from lackpy_cli.spec.specs import ArgSpec
from lackpy_cli.spec.types import json_kinds

MAX_DEPTH = 6
MAX_NODES = 400
"""For each argument. Past either limit, any value is accepted and the server is the judge."""
MAX_INNER_DESCRIPTION = 200


def to_argument(
    document: Flattener, name: str, node: Any, required: bool, description: str
) -> ArgSpec:
    flat = document.flat(node)
    schema = _Inliner(document).inline(node, ())
    type_text = _type_text(schema)

    # What the type expression already says is not repeated in the argument's schema.
    if "anyOf" not in schema:
        schema.pop("type", None)
    if schema.get("items", {}).keys() <= {"type"}:
        schema.pop("items", None)
    choices = None
    if "list" not in type_text:  # On a list, an argument's `enum` would apply to the items.
        choices = schema.pop("enum", None)

    if "default" in flat:
        schema["default"] = flat["default"]
    description = str(description or flat.get("description") or "").strip()
    return ArgSpec(name, type_text, description, required, enum=choices, schema=schema or None)


class _Inliner:
    """Copies one argument's schema, keeping only the keywords that lackpy checks."""

    def __init__(self, document: Flattener) -> None:
        self._document = document
        self._nodes = 0

    def inline(self, node: Any, ancestors: tuple[int, ...]) -> Schema:
        flat = self._document.flat(node)
        schema: Schema = {}
        if kinds := flat.get("type"):
            schema["type"] = kinds[0] if len(kinds) == 1 else kinds
        self._nodes += 1
        if id(node) in ancestors or len(ancestors) >= MAX_DEPTH or self._nodes > MAX_NODES:
            return schema

        schema |= {key: flat[key] for key in BOUNDS if key in flat}
        # A fraction is left to the server: in floating point, 0.3 is no multiple of 0.1.
        if type(flat.get("multipleOf")) is int and flat["multipleOf"] > 1:
            schema["multipleOf"] = flat["multipleOf"]
        if "enum" in flat:
            schema["enum"] = flat["enum"]
        description = flat.get("description")
        if ancestors and description and isinstance(description, str):
            first_sentence = description.partition(". ")[0]
            schema["description"] = first_sentence[:MAX_INNER_DESCRIPTION]
        return schema | self._children(node, (*ancestors, id(node)))

    def _children(self, node: Any, ancestors: tuple[int, ...]) -> Schema:
        flat = self._document.flat(node)
        schema: Schema = {}
        if "items" in flat:
            schema["items"] = self.inline(flat["items"], ancestors)
        for name, (inner, required) in self._document.fields(node).items():
            schema.setdefault("properties", {})[name] = self.inline(inner, ancestors)
            if required:
                schema.setdefault("required", []).append(name)
        if "anyOf" in flat:
            schema["anyOf"] = [self.inline(each, ancestors) for each in flat["anyOf"]]
            if flat.get("nullable"):
                schema["anyOf"].append({"type": "null"})
        return schema


def _type_text(schema: Schema) -> str:
    names = [TYPE_OF_KIND[kind] for kind in sorted(json_kinds(schema))]
    if "list" not in names:
        return union(names)
    item = _type_text(schema.get("items", {}))
    if item == "Any":
        return union(names)
    names.remove("list")
    if not names:
        return f"list[{item}]"
    return f"list[{item}] | {union(names)}"
