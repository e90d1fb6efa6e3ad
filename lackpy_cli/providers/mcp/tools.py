"""A server's list of tools as specs. One tool that makes no sense costs only itself."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lackpy_cli.call.secrets import excerpt
from lackpy_cli.errors import ArgumentError, ToolError, explain
from lackpy_cli.providers.jsonschemas import Schema, SchemaReader, listed, mapping
from lackpy_cli.providers.mcp.results import WARNINGS_KEY
from lackpy_cli.spec.names import unique_names
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import Grade, SourceSpec, ToolSpec
from lackpy_cli.text.values import to_text

READS, CHANGES = Grade(1, 0), Grade(3, 3)
MAX_BRANCHES = 200

_HINTS = ("destructiveHint", "idempotentHint", "openWorldHint")
_METADATA = {"title": str, "icons": list, "_meta": dict, "outputSchema": dict}

Fields = dict[str, tuple[Any, bool]]
"""For each property, its schema and whether it is required."""


@dataclass(frozen=True, kw_only=True)
class ToolSettings:
    """The `provider_config` of a tool that was discovered."""

    tool: str
    """The server's name for it."""
    arguments: dict[str, str]
    """The server's name for each argument, by lackpy's."""
    returns_record: bool = False


def to_specs(tools: list[Any], source: SourceSpec) -> Iterator[ToolSpec | str]:
    """A spec for each tool, and a text for each that is skipped."""
    by_name = {}  # A tool that is on two pages counts once.
    for tool in tools:
        name = mapping(tool).get("name")
        if name and isinstance(name, str):
            by_name[name] = tool
        else:
            yield f"a tool with no name is skipped: {excerpt(to_text(tool), 100)}"
    for name, tool in by_name.items():
        try:
            yield _spec(tool, source)
        except (ToolError, RecursionError, TypeError, ValueError) as error:
            yield f'"{name}" is skipped, since its schema cannot be read: {explain(error)}'


def metadata_of(tool: Mapping[str, Any], trusted: bool) -> dict[str, Any]:
    """What a listed tool has for clients alone. Its hints are passed on only if `trusted`."""
    found = {key: tool[key] for key, kind in _METADATA.items() if isinstance(tool.get(key), kind)}
    if "icons" in found:  # One malformed member would make a client refuse the whole list.
        found["icons"] = [icon for icon in found["icons"] if _is_icon(icon)]
    given = mapping(tool.get("annotations"))
    found["annotations"] = {h: given[h] for h in _HINTS if trusted and type(given.get(h)) is bool}
    if isinstance(given.get("title"), str):
        found["annotations"]["title"] = given["title"]
    return found


def _is_icon(icon: Any) -> bool:
    from mcp_types import Icon

    try:
        Icon.model_validate(icon)
    except ValueError:
        return False
    return True


def on_the_wire(spec: ToolSpec, args: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The tool and its arguments under the server's own names."""
    settings = read_settings(ToolSettings, spec.provider_config)
    wire_names = settings.arguments
    listed_as = {wire: name for name, wire in wire_names.items()}
    arguments = {}
    for name, value in args.items():
        # As an extra argument, the server's own spelling would get past checks and `fixed`.
        if name not in wire_names and name in listed_as:
            raise ArgumentError(name, f"is unknown to {spec.name}", f'use "{listed_as[name]}"')
        arguments[wire_names.get(name, name)] = value
    return settings.tool, arguments


def wraps_its_result(output_schema: Schema) -> bool:
    """Structured results had to be objects, so servers wrap any other value as `result`."""
    return list(mapping(output_schema.get("properties"))) == ["result"]


def _spec(tool: dict[str, Any], source: SourceSpec) -> ToolSpec:
    name, schema = tool["name"], mapping(tool.get("inputSchema"))
    reader = SchemaReader(schema, keep_read_only=True)
    branches = branches_of(reader, schema)
    fields = _fields(reader, schema, branches)
    wire_names = dict(zip(unique_names(list(fields), keywords=True), fields, strict=True))
    config: dict[str, Any] = {"tool": name, "arguments": wire_names}

    output = mapping(tool.get("outputSchema"))
    if WARNINGS_KEY in (properties := mapping(output.get("properties"))):
        output = output | {"properties": {k: v for k, v in properties.items() if k != WARNINGS_KEY}}
    shape = output
    if wraps_its_result(output):
        shape = output["properties"]["result"]
    elif SchemaReader(output).flat(output).get("properties"):
        config["returns_record"] = True
    returns, types = SchemaReader(output).returns(shape, f"{name}_result")

    read_only = source.trust_hints and mapping(tool.get("annotations")).get("readOnlyHint") is True
    grade = READS if read_only else CHANGES
    return ToolSpec(
        name,
        source.provider,
        config,
        description=to_text(tool.get("description") or tool.get("title") or ""),
        args=[reader.argument(name, *fields[wire]) for name, wire in wire_names.items()],
        returns=returns,
        grade_w=grade.w,
        effects_ceiling=grade.d,
        types=types,
        extra_args={} if _takes_other_keys(reader, schema, branches, fields) else None,
    )


def branches_of(reader: SchemaReader, schema: Schema) -> list[Any]:
    """The parts of a schema that describe the same object, though perhaps only in some calls."""
    found: list[Any] = [schema]
    for node in found:
        with suppress(ToolError):  # A `$ref` to nowhere describes nothing.
            node = reader.follow(node)
            inner = [*listed(node.get("allOf")), *listed(node.get("anyOf"))]
            inner += [*listed(node.get("oneOf")), node.get("then"), node.get("else")]
            inner += mapping(node.get("dependentSchemas") or node.get("dependencies")).values()
            if len(found) < MAX_BRANCHES:  # They may lead in a circle.
                found += [each for each in inner if isinstance(each, dict)]
    return found[1:]


def _fields(reader: SchemaReader, schema: Schema, branches: list[Any]) -> Fields:
    """Every key that some call may have. Which go together is left to the server."""
    fields: Fields = {}
    for name, (node, required) in reader.fields(schema).items():
        if isinstance(node, list) and name == "required":
            continue  # The keyword, written one level too deep.
        fields[name] = node, required

    variants: dict[str, list[Any]] = {}
    for branch in branches:
        for name, (node, _) in reader.fields(branch).items():
            if name not in fields and node not in variants.setdefault(name, []):
                variants[name].append(node)
    for name, nodes in variants.items():
        descriptions = [reader.flat(node).get("description") for node in nodes]
        either = {"anyOf": nodes, "description": next(filter(None, descriptions), "")}
        fields[name] = either, _is_always_required(reader, schema, name)

    for node in (schema, *branches):
        for name in listed(reader.flat(node).get("required")):
            if isinstance(name, str) and name not in fields:  # Required, but described nowhere.
                fields[name] = {}, _is_always_required(reader, schema, name)
    return fields


def _is_always_required(reader: SchemaReader, schema: Schema, name: str) -> bool:
    flat = reader.flat(schema)
    if name in listed(flat.get("required")):
        return True
    alternatives = [reader.flat(each) for each in flat.get("anyOf", ())]
    return bool(alternatives) and all(name in listed(each.get("required")) for each in alternatives)


def _takes_other_keys(
    reader: SchemaReader, schema: Schema, branches: list[Any], fields: Fields
) -> bool:
    """JSON Schema allows them by default, but beside listed keys they are far likelier typos."""
    for node in (schema, *branches):
        flat = reader.flat(node)
        rules = flat.get("additionalProperties"), flat.get("unevaluatedProperties")
        if flat.get("patternProperties") or any(r is True or isinstance(r, dict) for r in rules):
            return True
    top = reader.flat(schema)
    return not fields and "properties" not in top and "additionalProperties" not in top
