"""Tools as they are listed: in the names and schemas that clients and model providers accept.

One tool that a provider dislikes fails every request of the agent, so the listing keeps to what
all of them take. Arguments are still checked against the tool's own schema.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, NoReturn

import jsonschema_rs

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.jsonschemas import SchemaReader
from lackpy_cli.providers.mcp.results import WARNINGS_KEY
from lackpy_cli.providers.mcp.tools import branches_of
from lackpy_cli.spec.names import MAX_NAME
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.system.cache import digest

MAX_TOOL_NAME = 60 - len("mcp__lackpy__")
"""Clients put the server's name before a tool's. Cursor allows 60 characters in all, others 64."""

_WARNINGS_SCHEMA = {"type": "array", "items": {"type": "string"}}
_HOLDS_ONE = ("items", "additionalProperties", "contains", "not", "if", "then", "else")
_HOLDS_LIST = ("anyOf", "oneOf", "allOf", "prefixItems")
_HOLDS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_REFUSED_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "not", "enum", "const", "if", "then", "else")


class Listing:
    """A kit under the names that an agent knows its tools by."""

    def __init__(self, kit: Kit) -> None:
        self._kit = kit
        names = sorted(portable_names(kit, MAX_TOOL_NAME).items())
        self.tools = {listed: kit[name] for listed, name in names}

    def find(self, name: str) -> Tool | None:
        return self.tools.get(name) or self._kit.get(name)

    def entries(self) -> list[dict[str, Any]]:
        """What `tools/list` gives."""
        return [_entry(name, tool) for name, tool in self.tools.items()]


def own_arguments(spec: ToolSpec, args: Mapping[str, Any]) -> Mapping[str, Any]:
    """An agent's arguments, under the names that the tool gives them."""
    if all(name in spec.arg_names for name in args):
        return args
    own_names = portable_names(spec.arg_names)
    return {own_names.get(name, name): value for name, value in args.items()}


def portable_names(names: Iterable[str], longest: int = MAX_NAME) -> dict[str, str]:
    """Each name, by the short ASCII name that it is listed under. Most are the same."""
    is_portable = re.compile(rf"[A-Za-z0-9_.-]{{1,{longest}}}").fullmatch
    names = sorted(names)
    by_listed = {name: name for name in names if is_portable(name)}
    for name in names:
        if name in by_listed:
            continue
        listed = _without_accents(name)
        if listed in by_listed or not is_portable(listed):
            # The tag comes from the name alone, so that every replica makes the same one.
            stem = re.sub(r"[^A-Za-z0-9_]", "", listed)[: longest - 7]
            listed = f"{stem}_{digest(name)[:6]}"
        by_listed[listed] = name
    return by_listed


def _without_accents(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _entry(name: str, tool: Tool) -> dict[str, Any]:
    spec = tool.spec
    metadata = tool.binding.provider.metadata(tool.binding.spec) if spec.source else {}
    if output_schema := metadata.pop("outputSchema", None):
        metadata |= _output_schema(output_schema)
    graded = {"destructiveHint": spec.grade.d > 1, "openWorldHint": spec.grade.w > 0}
    description = spec.description or spec.name
    if name != spec.name and spec.description:
        description = f"{spec.name}: {description}"
    return metadata | {
        "name": name,
        "description": description.encode(errors="replace").decode(),
        "inputSchema": _input_schema(spec),
        "annotations": graded | metadata.get("annotations", {}) | {"readOnlyHint": spec.read_only},
    }


def _output_schema(given: dict[str, Any]) -> dict[str, Any]:
    """The member of a tool's entry, or none where it would make a client refuse the list."""
    schema = deepcopy(given)
    if schema.get("type") != "object":
        return {}
    try:
        # It compiles only if it is valid, and each `$ref` in it leads somewhere within it.
        jsonschema_rs.validator_for(schema, retriever=_refuse_to_fetch)
        reader = SchemaReader(schema)
        parts = [reader.follow(part) for part in (schema, *branches_of(reader, schema))]
    except (ValueError, jsonschema_rs.ReferencingError, ToolError):
        return {}
    # Clients check results against it, so where it forbids other keys it must allow our warnings.
    for part in parts:
        rules = part.get("additionalProperties"), part.get("unevaluatedProperties")
        if any(rule not in (None, True, {}) for rule in rules):
            part.setdefault("properties", {})[WARNINGS_KEY] = _WARNINGS_SCHEMA
    return {"outputSchema": schema}


def _refuse_to_fetch(address: str) -> NoReturn:
    raise ValueError(address)


def _input_schema(spec: ToolSpec) -> dict[str, Any]:
    schema = _portable(spec.input_schema)
    for keyword in _REFUSED_AT_THE_TOP:
        schema.pop(keyword, None)
    listed = {name: listed for listed, name in portable_names(schema["properties"]).items()}
    properties = {}
    for name, argument in schema["properties"].items():
        if listed[name] != name:
            argument.setdefault("title", name)
        properties[listed[name]] = argument
    required = [listed[name] for name in schema.get("required", ())]
    return schema | {"properties": properties, "required": required}


def _portable(given: Any) -> dict[str, Any]:
    """A copy that allows at least what the given schema does."""
    if not isinstance(given, dict):  # `true` and `false` are schemas, but not to every client.
        return {}
    schema = dict(given)
    _from_older_drafts(schema)
    for keyword in _HOLDS_ONE:
        if isinstance(schema.get(keyword), dict):
            schema[keyword] = _portable(schema[keyword])
    for keyword in _HOLDS_LIST:
        if isinstance(schema.get(keyword), list):
            schema[keyword] = [_portable(each) for each in schema[keyword]]
    for keyword in _HOLDS_BY_NAME:
        if isinstance(schema.get(keyword), dict):
            schema[keyword] = {name: _portable(each) for name, each in schema[keyword].items()}
    kinds = schema.get("type")
    is_array = kinds == "array" or (isinstance(kinds, list) and "array" in kinds)
    if is_array and not isinstance(schema.get("items"), dict):
        schema["items"] = {}  # VS Code and OpenAI refuse an array without it.
    if isinstance(schema.get("properties"), dict) and isinstance(schema.get("required"), list):
        for name in schema["required"]:  # Gemini refuses a required name that is not described.
            schema["properties"].setdefault(name, {})
    return schema


def _from_older_drafts(schema: dict[str, Any]) -> None:
    """Anthropic refuses a schema that is not valid in draft 2020-12."""
    schema.pop("$schema", None)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        schema["items"] = schema.pop("additionalItems", {})
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    for keyword in ("required", "examples"):
        if not isinstance(schema.get(keyword, []), list):
            del schema[keyword]
