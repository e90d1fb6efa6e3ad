"""Walk a document, and make a tool of each operation."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urljoin

from lackpy_cli.call.templates import escape
from lackpy_cli.errors import ToolError, explain
from lackpy_cli.providers.jsonschemas import SchemaReader, listed, mapping
from lackpy_cli.providers.openapi import security, swagger
from lackpy_cli.providers.openapi.bodies import add_body
from lackpy_cli.providers.openapi.bundle import FETCHED_FROM
from lackpy_cli.providers.openapi.inputs import Inputs
from lackpy_cli.providers.openapi.media import Node, preferred
from lackpy_cli.spec.specs import Grade, ToolSpec

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
READING_METHODS = ("GET", "HEAD", "QUERY")
RESERVED_HEADERS = ("accept", "content-type", "authorization")
"""OpenAPI 3 says to ignore parameters of these names."""
MAX_PROBLEMS = 20
_FAULTS_OF_A_DOCUMENT = (
    ToolError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
)


class Result(NamedTuple):
    """What an operation's first successful response holds."""

    json_media_type: str
    returns: str
    types: dict[str, dict[str, str]]


class Operations:
    def __init__(self, root: Any, address: str, *, trust_hints: bool) -> None:
        """`address` is where the document came from, if not from a file."""
        version = str(mapping(root).get("openapi") or mapping(root).get("swagger"))
        if not version.startswith(("2", "3.")):
            raise ToolError(
                "the document is neither Swagger 2.0 nor OpenAPI 3: it has no such version"
            )
        self._root: Node = root
        self._is_swagger = version.startswith("2")
        self._trust_hints = trust_hints
        self._address = address
        self._reader = SchemaReader(root)

    def tools(self) -> Iterator[ToolSpec | str]:
        for path, node in self._reader.follow(self._root.get("paths")).items():
            if path.startswith("x-"):
                continue
            try:
                item = self._reader.follow(node)
            except ToolError as error:
                yield f"{path} is skipped: {error}"
                continue
            operations = {key.upper(): item[key] for key in item if key in METHODS}
            operations |= mapping(item.get("additionalOperations"))
            for method, operation in operations.items():
                try:
                    yield self._tool(path, method, item, self._reader.follow(operation))
                except _FAULTS_OF_A_DOCUMENT as error:
                    yield f"{method} {path} is skipped: {explain(error)}"
        for problem in list(self._reader.unresolved)[:MAX_PROBLEMS]:
            yield f"{problem}, so what it describes is not known"

    def _tool(self, path: str, method: str, item: Node, operation: Node) -> ToolSpec:
        if not re.fullmatch(r"[A-Za-z-]+", method):
            raise ToolError("its method is not a word")
        parameters = self._parameters(item, operation)
        if self._is_swagger:
            operation, parameters = swagger.upgraded(
                operation, parameters, self._root, self._address
            )
        inputs = Inputs(self._reader, method)
        # Those in the path come first, so that they keep their names when another has the same.
        for parameter in sorted(parameters, key=lambda each: each.get("in") != "path"):
            inputs.add_parameter(parameter)
        config: Node = {
            **self._server(operation, item),
            "path": inputs.path(path),
            "method": method,
            "security": security.requirements(operation, self._root, self._reader),
        }
        add_body(inputs, self._reader.follow(operation.get("requestBody")))
        config |= inputs.config
        unnamed = "_".join(re.findall(r"\w+", f"{method.lower()} {path}"))
        name = str(operation.get("operationId") or unnamed)
        result = self._result(operation, name)
        if result.json_media_type:
            accept = {"Accept": escape(result.json_media_type)}
            config["headers"] = accept | config.get("headers", {})
        grade = Grade(1, 0) if self._trust_hints and method in READING_METHODS else Grade(3, 3)
        return ToolSpec(
            name,
            "openapi",
            config,
            description=_description(operation) or f"{method} {path}",
            args=inputs.args,
            returns=result.returns,
            grade_w=grade.w,
            effects_ceiling=grade.d,
            types=result.types,
            extra_args=inputs.extra_args,
        )

    def _parameters(self, item: Node, operation: Node) -> list[Node]:
        """An operation's own parameter replaces its path's of the same name and place."""
        parameters = {}
        for node in [*listed(item.get("parameters")), *listed(operation.get("parameters"))]:
            parameter = self._reader.follow(node)
            place, name = parameter.get("in"), parameter["name"]
            is_reserved = place == "header" and name.lower() in RESERVED_HEADERS
            if self._is_swagger or not is_reserved:
                parameters[place, name] = parameter
        return list(parameters.values())

    def _server(self, operation: Node, item: Node) -> dict[str, str]:
        """The settings for the nearest server. Its address is empty if it is not a whole one."""
        nodes = (operation, item, self._root)
        server: Node = next((each for node in nodes for each in listed(node.get("servers"))), {})
        url = str(server.get("url", "/"))
        for name, variable in mapping(server.get("variables")).items():
            url = url.replace(f"{{{name}}}", str(variable.get("default", "")))
        if self._address:
            url = urljoin(self._address, url)
        elif url.startswith("//"):
            url = f"https:{url}"
        config = {"server": escape(url) if re.match("https?://", url) else ""}
        return config | ({"server_from": server[FETCHED_FROM]} if FETCHED_FROM in server else {})

    def _result(self, operation: Node, name: str) -> Result:
        responses = mapping(operation.get("responses"))
        status = min((code for code in responses if code.startswith("2")), default="")
        response = self._reader.follow_if_possible(responses.get(status))
        if self._is_swagger:
            response = swagger.upgraded_response(response, operation, self._root)
        kind, media = preferred(mapping(response.get("content")))
        if "json" in kind or "*" in kind:
            returns, types = self._reader.returns(media.get("schema"), f"{name}_result")
            return Result(kind if "json" in kind else "", returns, types)
        if kind.startswith("text/"):
            return Result("", "str", {})
        return Result("", "None" if status == "204" else "Any", {})


def _description(operation: Node) -> str:
    texts = []
    for key in ("summary", "description"):
        text = re.sub(r"</?(p|a|code|em|strong)\b[^>]*>", "", str(operation.get(key) or "")).strip()
        if text and text not in texts:
            texts.append(text)
    return "\n\n".join(texts)
