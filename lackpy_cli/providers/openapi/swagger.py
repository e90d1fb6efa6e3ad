"""A Swagger 2.0 operation in the shape of an OpenAPI 3 one, so that one reader serves both."""

from urllib.parse import urlsplit

from lackpy_cli.providers.jsonschemas import listed, mapping
from lackpy_cli.providers.openapi.media import FORM, JSON, MULTIPART, Node

_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def upgraded(
    operation: Node, parameters: list[Node], root: Node, address: str
) -> tuple[Node, list[Node]]:
    """The operation with its server and request body, and the parameters that remain."""
    consumes = listed(operation.get("consumes", root.get("consumes")))
    changes: Node = {"servers": [{"url": _server(operation, root, address)}]}
    others: list[Node] = []
    fields: list[Node] = []
    for parameter in parameters:
        if parameter.get("in") == "body":
            content = {kind: {"schema": parameter.get("schema")} for kind in consumes or [JSON]}
            changes["requestBody"] = parameter | {"content": content}
        elif parameter.get("in") == "formData":
            fields.append(_parameter(parameter))
        else:
            others.append(_parameter(parameter))
    if fields:
        changes["requestBody"] = _form_body(fields, consumes)
    return operation | changes, others


def upgraded_response(response: Node, operation: Node, root: Node) -> Node:
    if "schema" not in response:
        return {}
    produces = listed(operation.get("produces", root.get("produces"))) or [JSON]
    return {"content": dict.fromkeys(produces, response)}


def _form_body(fields: list[Node], consumes: list[str]) -> Node:
    schemas = {field["name"]: field["schema"] for field in fields}
    required = [field["name"] for field in fields if field.get("required")]
    has_file = any(
        mapping(each.get("items", each)).get("type") == "file" for each in schemas.values()
    )
    kind = MULTIPART if has_file or (MULTIPART in consumes and FORM not in consumes) else FORM
    media = {
        "schema": {"properties": schemas, "required": required},
        "encoding": {field["name"]: field for field in fields},
    }
    return {"required": bool(required), "content": {kind: media}}


def _parameter(parameter: Node) -> Node:
    """Swagger has a schema's keywords on the parameter itself, where `required` is a flag."""
    keywords = {key: value for key, value in parameter.items() if key != "required"}
    schema = mapping(parameter.get("schema")) | keywords
    if schema.get("type") != "array":
        return parameter | {"schema": schema}
    collection = str(parameter.get("collectionFormat"))
    usual = "simple" if parameter.get("in") in ("path", "header") else "form"
    style = _STYLES.get(collection, usual)
    return parameter | {"schema": schema, "style": style, "explode": collection == "multi"}


def _server(operation: Node, root: Node, address: str) -> str:
    base = str(root.get("basePath") or "/")
    if not root.get("host"):
        return base
    schemes = listed(operation.get("schemes") or root.get("schemes")) or [urlsplit(address).scheme]
    scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    return f"{scheme}://{root['host']}{base}"
