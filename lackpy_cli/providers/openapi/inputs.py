"""An operation's parameters and body, as arguments and the `rest` settings that place them."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from lackpy_cli.core.call.templates import escape
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.spec.names import to_name
from lackpy_cli.core.spec.specs import ArgSpec
from lackpy_cli.providers.foreign import SchemaReader, mapping
from lackpy_cli.providers.openapi.swagger import FORM, MULTIPART, Node
from lackpy_cli.providers.rest.draft import WITHOUT_BODY
from lackpy_cli.providers.rest.styles import percent

PLACES = ("path", "query", "header", "cookie")
STYLES = (
    "form",
    "simple",
    "label",
    "matrix",
    "spaceDelimited",
    "pipeDelimited",
    "tabDelimited",
    "deepObject",
)
_BYTES = 'Text, or {"base64": ...} for bytes.'
_UPLOAD = 'A file: its text, or {"filename": ..., "content": ...}, with "base64" for bytes.'


def preferred(content: Node) -> tuple[str, Node]:
    """Of the media types on offer, the one that carries structure best."""

    def rank(kind: str) -> int:
        bare = kind.partition(";")[0].strip()
        order = [bare == "application/json", "json" in bare, bare == FORM, bare == MULTIPART, True]
        return order.index(True)

    kind = min(content, key=rank, default="")
    return kind, mapping(content.get(kind))


@dataclass
class Inputs:
    reader: SchemaReader
    method: str
    args: list[ArgSpec] = field(default_factory=list)
    config: Node = field(default_factory=dict)
    wire_names: dict[str, str] = field(default_factory=dict)
    _in_path: dict[str, str] = field(default_factory=dict)

    def add_parameter(self, parameter: Node) -> None:
        wire, where = str(parameter["name"]), parameter.get("in")
        if where not in PLACES:
            raise ToolError(f'parameter "{wire}" is `in: {where}`, which is not supported')
        kind, media = preferred(mapping(parameter.get("content")))
        schema = (media if kind else parameter).get("schema")
        required = where == "path" or parameter.get("required") is True
        arg = self.reader.argument(wire, schema, required, parameter.get("description", ""))
        place = {"style": "json"} if "json" in kind else self._style(parameter, arg, where)
        name = self._add(arg, where, place)
        if where == "path":
            self._in_path[wire] = name

    def path(self, template: str) -> str:
        """As a `rest` template. A placeholder that the document forgot to declare is text."""
        parts = re.split(r"\{([^{}]+)\}", "/" + template.partition("#")[0].removeprefix("/"))
        for wire in parts[1::2]:
            if wire not in self._in_path:
                self.add_parameter({"name": wire, "in": "path", "schema": {"type": "string"}})
        for wire in self._in_path.keys() - {*parts[1::2]}:
            self.args = [arg for arg in self.args if arg.name != self._in_path[wire]]
            self.config.get("placement", {}).pop(self._in_path[wire], None)
        # Before a placeholder, a bare $ would make a variable of it, and a \\ would escape it.
        parts[:-1:2] = (re.sub(r"[$\\]$", lambda end: percent(end[0]), p) for p in parts[:-1:2])
        return "".join(
            f"{{{self._in_path[p]}}}" if i % 2 else escape(p) for i, p in enumerate(parts)
        )

    def add_body(self, body: Node) -> None:
        kind, media = preferred(mapping(body.get("content")))
        if not kind:
            return
        schema, required = self.reader.flat(media.get("schema")), body.get("required") is True
        bare = kind.partition(";")[0].strip()
        encoding = {FORM: "form", MULTIPART: "multipart"}.get(
            bare, "json" if "json" in bare else "raw"
        )
        if schema.get("format") == "binary" or ("*" in bare and schema.get("type")):
            encoding = "raw" if schema.get("format") == "binary" else "json"
        fields = self.reader.fields(media.get("schema")) if encoding != "raw" else {}
        if not fields and schema.get("additionalProperties") is False:
            return
        if encoding != "json":
            self.config["encoding"] = encoding
        if encoding in ("json", "raw") and bare != "application/json" and "*" not in bare:
            self.config["headers"] = {"Content-Type": escape(kind)}
        if not fields or "anyOf" in schema:
            arg = self.reader.argument(
                "body", media.get("schema"), required, body.get("description", "")
            )
            if encoding == "raw" and not bare.startswith("text/"):
                arg = _for_bytes(arg, _BYTES)
            self.config["body"] = f"{{{self._add(arg, 'whole', {})}}}"
            return
        if required and encoding == "json":
            self.config["body"] = {}
        for wire, (inner, needed) in fields.items():
            self._add_field(
                self.reader.argument(wire, inner, needed and required), inner, media, encoding
            )

    def _add_field(self, arg: ArgSpec, node: Any, media: Node, encoding: str) -> None:
        flat = self.reader.flat(node)
        item = self.reader.flat(flat["items"]) if "items" in flat else flat
        if encoding == "multipart" and (
            item.get("format") == "binary" or item.keys() & {"contentEncoding", "contentMediaType"}
        ):
            upload = _for_bytes(arg, _UPLOAD)
            self._add(
                replace(upload, type="list[str | dict]") if "items" in flat else upload, "file", {}
            )
            return
        rules = mapping(mapping(media.get("encoding")).get(arg.name))
        styled = encoding != "json" and rules.keys() & {"style", "explode"}
        self._add(arg, "body", self._style(rules, arg, "body") if styled else {})

    def _style(self, rules: Node, arg: ArgSpec, where: str) -> Node:
        """Only what differs from how `rest` would write the value anyway."""
        usual = "simple" if where in ("path", "header") else "form"
        style = rules.get("style", usual)
        if style not in STYLES:
            raise ToolError(f'"{arg.name}" has the unknown style "{style}"')
        explode = rules.get("explode", style == "form") is True
        nested = "dict" in arg.type or arg.type == "Any"
        place: Node = {"style": style} if style != usual or (nested and usual == "form") else {}
        matters = style != "deepObject" and (nested or "list" in arg.type)
        return place | ({"explode": explode} if matters and explode != (style == "form") else {})

    def _add(self, arg: ArgSpec, where: str, place: Node) -> str:
        name = to_name(re.sub(r"\W+$", "", arg.name) or arg.name, keywords=True)
        while name in self.wire_names:
            name = to_name(f"{'request' if where == 'whole' else where}_{name}")
        self.wire_names[name] = arg.name
        self.args.append(replace(arg, name=name))
        implied = ["path", "whole"]
        if self.method in WITHOUT_BODY:
            implied.append("query")
        elif self.config.get("body") == {}:
            implied.append("body")
        place = ({} if where in implied else {"in": where}) | place
        if name != arg.name and where != "whole":
            place["name"] = arg.name
        if place:
            self.config.setdefault("placement", {})[name] = place
        return name


def _for_bytes(arg: ArgSpec, note: str) -> ArgSpec:
    return ArgSpec(arg.name, "str | dict", f"{arg.description} {note}".strip(), arg.required)
