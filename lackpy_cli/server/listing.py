"""Tools as they are listed: in the names and schemas that clients and model providers accept.

One tool that a provider dislikes fails every request of the agent, so the listing keeps to what
all of them take. Arguments are still checked against the tool's own schema.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.spec.names import MAX_NAME
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.system.cache import digest

_PORTABLE_NAME = re.compile(rf"[A-Za-z0-9_.-]{{1,{MAX_NAME}}}")
_HOLDS_ONE = ("items", "additionalProperties", "contains", "not", "if", "then", "else")
_HOLDS_LIST = ("anyOf", "oneOf", "allOf", "prefixItems")
_HOLDS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_REFUSED_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "not", "enum", "const", "if", "then", "else")


class Listing:
    """A kit under the names that an agent knows its tools by."""

    def __init__(self, kit: Kit) -> None:
        self._kit = kit
        self.tools = {listed: kit[name] for listed, name in sorted(portable_names(kit).items())}

    def find(self, name: str) -> Tool | None:
        return self.tools.get(name) or self._kit.get(name)

    def page(self, after: str = "", size: int | None = None) -> list[dict[str, Any]]:
        """What `tools/list` gives for the names that follow `after`."""
        names = [name for name in self.tools if name > after][:size]
        return [_entry(name, self.tools[name].spec) for name in names]


def own_arguments(spec: ToolSpec, args: Mapping[str, Any]) -> Mapping[str, Any]:
    """An agent's arguments, under the names that the tool gives them."""
    if all(name in spec.arg_names for name in args):
        return args
    own_names = portable_names(spec.arg_names)
    return {own_names.get(name, name): value for name, value in args.items()}


def portable_names(names: Iterable[str]) -> dict[str, str]:
    """Each name, by the ASCII name that it is listed under. Most are the same."""
    names = sorted(names)
    by_listed = {name: name for name in names if _PORTABLE_NAME.fullmatch(name)}
    for name in names:
        if name in by_listed:
            continue
        listed = _without_accents(name)
        if listed in by_listed or not _PORTABLE_NAME.fullmatch(listed):
            # The tag comes from the name alone, so that every replica makes the same one.
            stem = re.sub(r"[^A-Za-z0-9_]", "", listed)[: MAX_NAME - 7]
            listed = f"{stem}_{digest(name)[:6]}"
        by_listed[listed] = name
    return by_listed


def _without_accents(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _entry(name: str, spec: ToolSpec) -> dict[str, Any]:
    hints = {
        "readOnlyHint": spec.read_only,
        "destructiveHint": spec.grade.d > 1,
        "openWorldHint": spec.grade.w > 0,
    }
    description = spec.description or spec.name
    if name != spec.name and spec.description:
        description = f"{spec.name}: {description}"
    return {
        "name": name,
        "description": description.encode(errors="replace").decode(),
        "inputSchema": _input_schema(spec),
        "annotations": hints,
    }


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
