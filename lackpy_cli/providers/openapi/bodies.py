"""An operation's request body as arguments: its fields, or else one for the whole of it."""

from dataclasses import replace
from typing import Any

from lackpy_cli.call.templates import escape
from lackpy_cli.providers.jsonschemas import listed, mapping
from lackpy_cli.providers.openapi.inputs import WHOLE_BODY, Inputs, style_of
from lackpy_cli.providers.openapi.media import (
    FORM,
    JSON,
    JSON_PATCH,
    MERGE_PATCH,
    MULTIPART,
    Node,
    bare,
    preferred,
)
from lackpy_cli.spec.specs import ArgSpec

_BYTES = 'Text, or {"base64": ...} for bytes.'
_UPLOAD = 'A file: its text, or {"filename": ..., "content": ...}, with "base64" for bytes.'
_FURTHER_FIELDS = ("patternProperties", "then", "else", "dependentSchemas", "dependencies")
"""Keywords that allow fields which `properties` does not name."""


def add_body(inputs: Inputs, body: Node) -> None:
    content = mapping(body.get("content"))
    kind, media = _chosen(inputs, content)
    if not kind:
        return
    schema = inputs.reader.flat(media.get("schema"))
    encoding = _encoding(bare(kind), schema)
    fields = {} if encoding == "raw" else inputs.reader.fields(media.get("schema"))
    if not fields and schema.get("additionalProperties") is False and not _is_open(schema):
        return
    if encoding != "json":
        inputs.config["encoding"] = encoding
    if encoding in ("json", "raw"):
        _label(inputs, kind, content, encoding)
    if bare(kind).startswith("multipart/") and bare(kind) != MULTIPART:
        inputs.add_caveat(None, f"the body is {kind}; its parts are sent just as you write them")
    required = body.get("required") is True
    if encoding == "multipart" and (_is_binary(schema) or schema.get("type") == ["array"]):
        # The document names no field. `file` is the name that servers commonly read.
        upload = ArgSpec("file", "str | dict | list[str | dict]", _UPLOAD, required)
        inputs.add(upload, "file", {})
    elif not fields or "anyOf" in schema:
        arg = inputs.reader.argument(
            "body", media.get("schema"), required, body.get("description", "")
        )
        _add_whole(inputs, arg, bare(kind), content, encoding)
    else:
        if required and encoding == "json":
            inputs.config["body"] = {}
        for wire, (node, needed) in fields.items():
            arg = inputs.reader.argument(wire, node, needed and required)
            _add_field(inputs, arg, node, mapping(mapping(media.get("encoding")).get(wire)))
        has_unknown_subtype = not all(map(inputs.reader.flat, schema.get("subtypes", ())))
        if _is_open(schema) or has_unknown_subtype:
            inputs.extra_args = {}


def _chosen(inputs: Inputs, content: Node) -> tuple[str, Node]:
    """A JSON Patch is a list, so an object must go as one of the other kinds of patch."""
    kind, media = preferred(content)
    if bare(kind) != JSON_PATCH or "array" in inputs.reader.flat(media.get("schema")).get(
        "type", ()
    ):
        return kind, media
    others = {name: node for name, node in content.items() if "json" in name and name != kind}
    if MERGE_PATCH in others:
        return MERGE_PATCH, mapping(others[MERGE_PATCH])
    return preferred(others) if others else (kind, media)


def _encoding(kind: str, schema: Node) -> str:
    if kind == MULTIPART:
        return "multipart"
    if _is_binary(schema):
        return "raw"
    if kind == FORM:
        return "form"
    # A wildcard with a schema is how Kubernetes and Spring say JSON.
    return "json" if "json" in kind or ("*" in kind and schema.get("type")) else "raw"


def _label(inputs: Inputs, kind: str, content: Node, encoding: str) -> None:
    """Set the Content-Type or, where it depends on the value, those to choose from."""
    offered = [kind]
    if encoding == "raw":
        offered += [
            name for name in content if name != kind and bare(name) not in (FORM, MULTIPART)
        ]
    elif bare(kind) not in (JSON, JSON_PATCH) and JSON_PATCH in content:
        offered.append(JSON_PATCH)
    if len(offered) > 1:
        inputs.config["content_types"] = offered
    elif "*" not in kind and (encoding == "raw" or bare(kind) != JSON):
        inputs.config["headers"] = {"Content-Type": escape(kind)}


def _add_whole(inputs: Inputs, arg: ArgSpec, kind: str, content: Node, encoding: str) -> None:
    if encoding == "raw" and not kind.startswith("text/"):
        arg = _for_bytes(arg, _BYTES)
    elif JSON_PATCH in content and kind != JSON and arg.type == "dict":
        arg = replace(arg, type="dict | list")
    name = inputs.add(arg, WHOLE_BODY, {})
    inputs.config["body"] = f"{{{name}}}"


def _add_field(inputs: Inputs, arg: ArgSpec, node: Any, rules: Node) -> None:
    """`rules` are the field's entry under the media type's `encoding`."""
    encoding = inputs.config.get("encoding", "json")
    if encoding == "json":
        inputs.add(arg, "body", {})
        return
    schema = inputs.reader.flat(node)
    item = inputs.reader.flat(schema["items"]) if "items" in schema else schema
    labels = str(rules.get("contentType") or item.get("contentMediaType") or "")
    content_types = [label.strip() for label in labels.split(",") if label.strip()]
    where, place = "body", {}
    if rules.keys() & {"style", "explode"}:
        place = style_of(rules, arg, "body")
    if encoding == "form":
        place |= _form_rules(rules, labels)
    elif _is_binary(item) or item.keys() & {"contentEncoding", "contentMediaType"}:
        where, place = "file", {}
        arg = _for_bytes(arg, _UPLOAD)
        if "items" in schema:
            arg = replace(arg, type="list[str | dict]")
    elif _is_file_by_default(item, labels) and not place:
        where = "file"
    if encoding == "multipart" and content_types:
        place["content_types"] = content_types
    name = inputs.add(arg, where, place)
    if encoding == "multipart":
        _add_caveats(inputs, name, item, rules)


def _form_rules(rules: Node, labels: str) -> Node:
    further: Node = {}
    if "json" in labels and not rules.keys() & {"style", "explode"}:
        further["style"] = "json"
    if rules.get("allowReserved") is True:
        further["allow_reserved"] = True
    return further


def _add_caveats(inputs: Inputs, name: str, item: Node, rules: Node) -> None:
    if headers := ", ".join(mapping(rules.get("headers"))):
        inputs.add_caveat(name, f'the part "{name}" is sent without its own headers ({headers})')
    if coding := item.get("contentEncoding"):
        inputs.add_caveat(name, f'"{name}" is sent as it is given; the server expects {coding}')
    if rules.keys() & {"encoding", "itemEncoding", "prefixEncoding"}:
        inputs.add_caveat(name, f'the nested `encoding` of "{name}" is not followed')


def _is_binary(schema: Node) -> bool:
    return schema.get("format") == "binary"


def _is_file_by_default(schema: Node, labels: str) -> bool:
    """In OpenAPI 3.1 a part with no type is bytes. So is a string labelled as an image, say."""
    if "json" in labels or labels.startswith("text/plain"):
        return False
    is_untyped = not schema.keys() & {"type", "anyOf", "enum"}
    return is_untyped or (bool(labels) and "string" in schema.get("type", ()))


def _is_open(schema: Node) -> bool:
    """Whether the document says that the body takes further fields. Mere silence does not."""
    for keyword in ("additionalProperties", "unevaluatedProperties"):
        if schema.get(keyword, False) is not False:
            return True
    unlisted = set(map(str, listed(schema.get("required")))) - set(
        mapping(schema.get("properties"))
    )
    return bool(unlisted or schema.keys() & set(_FURTHER_FIELDS))


def _for_bytes(arg: ArgSpec, note: str) -> ArgSpec:
    return ArgSpec(arg.name, "str | dict", f"{arg.description} {note}".strip(), arg.required)
