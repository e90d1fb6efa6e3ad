"""Walk a document, and make a tool of each operation."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from lackpy_cli.core.call.secrets import is_credential_header, is_credential_parameter
from lackpy_cli.core.call.templates import escape
from lackpy_cli.core.errors import ToolError, explain
from lackpy_cli.core.spec.specs import ArgSpec, SourceSpec, ToolSpec
from lackpy_cli.providers.foreign import SchemaReader, listed, mapping
from lackpy_cli.providers.openapi import swagger
from lackpy_cli.providers.openapi.inputs import Inputs, preferred
from lackpy_cli.providers.openapi.swagger import Node

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
RESERVED_HEADERS = ("accept", "content-type", "authorization")
"""OpenAPI 3 says to ignore parameters of these names."""


class Document:
    def __init__(self, root: Any, source: SourceSpec, address: str) -> None:
        """`address` is where the document came from, if not from a file."""
        version = str(mapping(root).get("openapi") or mapping(root).get("swagger"))
        if not version.startswith(("2", "3.")):
            raise ToolError(
                "the document is neither Swagger 2.0 nor OpenAPI 3: it has no such version"
            )
        self._root: Node = root
        self._is_swagger = version.startswith("2")
        self._source = source
        self._address = address
        self._reader = SchemaReader(root)

    def tools(self) -> Iterator[ToolSpec | str]:
        for path, node in mapping(self._root.get("paths")).items():
            try:
                item = {} if path.startswith("x-") else self._reader.follow(node)
            except ToolError as error:
                yield f"{path} is skipped: {error}"
                continue
            for method in (key for key in item if key in (*METHODS, "query")):
                try:
                    yield self._tool(path, method.upper(), item, self._reader.follow(item[method]))
                except (ToolError, LookupError, TypeError, AttributeError, RecursionError) as error:
                    yield f"{method.upper()} {path} is skipped: {explain(error)}"

    def _tool(self, path: str, method: str, item: Node, operation: Node) -> ToolSpec:
        if method.lower() not in METHODS:
            raise ToolError("its method is not supported")
        declared = map(
            self._reader.follow,
            [*listed(item.get("parameters")), *listed(operation.get("parameters"))],
        )
        parameters = list({(each.get("in"), each["name"]): each for each in declared}.values())
        if self._is_swagger:
            operation, parameters = swagger.upgraded(
                operation, parameters, self._root, self._address
            )
        inputs = Inputs(self._reader, method)
        for parameter in sorted(parameters, key=lambda each: each.get("in") != "path"):
            reserved = (
                parameter.get("in") == "header" and parameter["name"].lower() in RESERVED_HEADERS
            )
            if self._is_swagger or not reserved:
                inputs.add_parameter(parameter)
        config: Node = {
            "server": self._server(operation, item),
            "path": inputs.path(path),
            "method": method,
        }
        inputs.add_body(self._reader.follow(operation.get("requestBody")))
        name = str(
            operation.get("operationId") or "_".join(re.findall(r"\w+", f"{method.lower()} {path}"))
        )
        kind, returns, types = self._result(operation, name)
        config |= inputs.config | self._security(operation)
        if "json" in kind:
            config["headers"] = {"Accept": escape(kind)} | config.get("headers", {})
        if self._is_paged(inputs):
            config["paged"] = True
        args = [
            arg
            if f"{{{arg.name}}}" in config["path"]
            else self._relaxed(arg, inputs.wire_names[arg.name])
            for arg in inputs.args
        ]
        reads = self._source.trust_hints and method in ("GET", "HEAD")
        description = _description(operation) or f"{method} {path}"
        return ToolSpec(
            name,
            "openapi",
            config,
            description,
            args,
            returns,
            *((1, 0) if reads else (3, 3)),
            types,
        )

    def _server(self, operation: Node, item: Node) -> str:
        nodes = (operation, item, self._root)
        server: Node = next((each for node in nodes for each in listed(node.get("servers"))), {})
        url = str(server.get("url", "/"))
        for name, variable in mapping(server.get("variables")).items():
            url = url.replace(f"{{{name}}}", str(variable.get("default", "")))
        url = urljoin(self._address or ("https:" if url.startswith("//") else ""), url)
        return escape(url) if re.match("https?://", url) else ""

    def _security(self, operation: Node) -> Node:
        """Where the operation takes an API key, or that it takes no credential at all."""
        if operation.get("security") == []:
            return {"public": True}
        schemes = mapping(
            self._root.get("securityDefinitions")
            or mapping(self._root.get("components")).get("securitySchemes")
        )
        needs = listed(operation.get("security", self._root.get("security")))
        for name in [name for need in needs for name in mapping(need)] or schemes:
            scheme = self._reader.follow(schemes.get(name))
            if scheme.get("type") == "apiKey":
                return {"api_key": {"type": scheme["in"], "name": escape(scheme["name"])}}
        return {}

    def _result(self, operation: Node, name: str) -> tuple[str, str, dict[str, dict[str, str]]]:
        """The media type, type and records of the first successful response."""
        responses = mapping(operation.get("responses"))
        status = min((code for code in responses if code.startswith("2")), default=None)
        try:
            response = self._reader.follow(responses.get(status or ""))
        except ToolError:
            return "", "Any", {}
        if self._is_swagger:
            response = swagger.upgraded_response(response, operation, self._root)
        kind, media = preferred(mapping(response.get("content")))
        if "json" in kind or "*" in kind:
            reshaped = self._source.provider_config.keys() & {"select", "paginate"}
            if reshaped:
                return kind, "Any", {}
            return kind, *self._reader.returns(media.get("schema"), f"{name}_result")
        return "", "str" if kind.startswith("text/") else "None" if status == "204" else "Any", {}

    def _is_paged(self, inputs: Inputs) -> bool:
        settings = self._source.provider_config.get("paginate")
        if not settings or inputs.method != "GET":
            return False
        return (
            settings["style"] == "link"
            or settings.get("param", settings["style"]) in inputs.wire_names.values()
        )

    def _relaxed(self, arg: ArgSpec, wire: str) -> ArgSpec:
        """What the source's own settings supply need not be given."""
        settings = self._source.provider_config
        headers = settings.get("headers", {})
        supplied = wire.lower() in map(str.lower, [*headers, *settings.get("params", ())])
        signed = "auth" in settings or any(map(is_credential_header, headers))
        is_key = is_credential_parameter(wire) and wire != "password"
        credential = is_key or wire.lower() == "authorization"
        return replace(arg, required=False) if supplied or (signed and credential) else arg


def _description(operation: Node) -> str:
    texts = (
        re.sub(r"</?(p|a|code|em|strong)\b[^>]*>", "", str(operation.get(key) or "")).strip()
        for key in ("summary", "description")
    )
    return "\n\n".join(dict.fromkeys(filter(None, texts)))
