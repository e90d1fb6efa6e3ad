"""A Swagger 2.0 operation in the shape of an OpenAPI 3 one, so that one reader serves both."""

from typing import Any
from urllib.parse import urlsplit

from lackpy_cli.providers.foreign import listed, mapping

Node = dict[str, Any]

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def upgraded(
    operation: Node, parameters: list[Node], root: Node, address: str
) -> tuple[Node, list[Node]]:
    consumes = listed(operation.get("consumes", root.get("consumes")))
    changes: Node = {"servers": [{"url": _server(operation, root, address)}]}
    others: list[Node] = []
    fields: list[Node] = []
    for parameter in parameters:
        if parameter.get("in") == "body":
            content = {
                kind: {"schema": parameter.get("schema")}
                for kind in consumes or ["application/json"]
            }
            changes["requestBody"] = parameter | {"content": content}
        else:
            (fields if parameter.get("in") == "formData" else others).append(_parameter(parameter))
    if fields:
        uploads = any(field["schema"].get("type") == "file" for field in fields)
        kind = MULTIPART if uploads or (MULTIPART in consumes and FORM not in consumes) else FORM
        schema = {
            "properties": {field["name"]: field["schema"] for field in fields},
            "required": [field["name"] for field in fields if field.get("required")],
        }
        media = {"schema": schema, "encoding": {field["name"]: field for field in fields}}
        changes["requestBody"] = {"required": bool(schema["required"]), "content": {kind: media}}
    return operation | changes, others


def upgraded_response(response: Node, operation: Node, root: Node) -> Node:
    produces = listed(operation.get("produces", root.get("produces"))) or ["application/json"]
    return {"content": dict.fromkeys(produces, response)} if "schema" in response else {}


def _parameter(parameter: Node) -> Node:
    schema = mapping(parameter.get("schema")) | {
        k: v for k, v in parameter.items() if k != "required"
    }
    if schema.get("type") != "array":
        return parameter | {"schema": schema}
    form = parameter.get("collectionFormat")
    style = _STYLES.get(
        str(form), "simple" if parameter.get("in") in ("path", "header") else "form"
    )
    return parameter | {"schema": schema, "style": style, "explode": form == "multi"}


def _server(operation: Node, root: Node, address: str) -> str:
    base = str(root.get("basePath") or "/")
    if not root.get("host"):
        return base
    schemes = listed(operation.get("schemes") or root.get("schemes")) or [urlsplit(address).scheme]
    return f"{'http' if 'http' in schemes and 'https' not in schemes else 'https'}://{root['host']}{base}"
