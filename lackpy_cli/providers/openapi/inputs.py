"""An operation's arguments, and the `rest` settings that place them."""

import re
from dataclasses import dataclass, field, replace

from lackpy_cli.call.templates import escape
from lackpy_cli.errors import ToolError
from lackpy_cli.providers.jsonschemas import SchemaReader, mapping
from lackpy_cli.providers.openapi.media import Node, preferred
from lackpy_cli.providers.rest.settings import WITHOUT_BODY
from lackpy_cli.providers.rest.styles import percent
from lackpy_cli.spec.names import to_name
from lackpy_cli.spec.specs import ArgSpec

PLACES = ("path", "query", "header", "cookie")
WHOLE_BODY = "request"
"""The place of an argument that is the body itself."""
_OPERATORS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte", "!": "not", "!=": "not"}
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


@dataclass
class Inputs:
    reader: SchemaReader
    method: str
    args: list[ArgSpec] = field(default_factory=list)
    extra_args: Node | None = None
    config: Node = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)
    """Where each argument goes, by its name."""
    _in_path: dict[str, str] = field(default_factory=dict)
    """Argument names, by the name in the document's path."""

    def add_parameter(self, parameter: Node) -> None:
        wire, where = str(parameter["name"]), parameter.get("in")
        if where not in PLACES:
            raise ToolError(f'parameter "{wire}" is `in: {where}`, which is not supported')
        kind, media = preferred(mapping(parameter.get("content")))
        schema = (media if kind else parameter).get("schema")
        required = where == "path" or parameter.get("required") is True
        arg = self.reader.argument(wire, schema, required, parameter.get("description", ""))
        place: Node = {"style": "json"} if "json" in kind else style_of(parameter, arg, where)
        if parameter.get("allowReserved") is True and where != "header":
            place["allow_reserved"] = True
        name = self.add(arg, where, place)
        if where == "path":
            self._in_path[wire] = name
        default = self.reader.flat(schema).get("default")
        if where == "query" and "page" in wire.lower() and default == 0 and default is not False:
            self.config.setdefault("first_page", {})[wire] = 0

    def path(self, template: str) -> str:
        """The document's path as a `rest` template."""
        template = "/" + template.partition("#")[0].removeprefix("/")
        *pieces, end = re.split(r"\{([^{}]+)\}", template)
        texts, wires = pieces[0::2], pieces[1::2]
        for wire in wires:
            if wire not in self._in_path:  # The document forgot to declare it.
                self.add_parameter({"name": wire, "in": "path", "schema": {"type": "string"}})
        for wire, name in self._in_path.items():
            if wire not in wires:  # It is declared, but the path has no place for it.
                self.args = [arg for arg in self.args if arg.name != name]
                self.config.get("placement", {}).pop(name, None)
        written = ""
        for text, wire in zip(texts, wires, strict=True):
            # Before a placeholder, a $ would make a variable of it, and a backslash escape it.
            if text.endswith(("$", "\\")):
                text = text[:-1] + percent(text[-1])
            written += f"{escape(text)}{{{self._in_path[wire]}}}"
        return written + escape(end)

    def add(self, arg: ArgSpec, where: str, place: Node) -> str:
        """`arg` comes with its name on the wire. Returns the name that callers use."""
        spelled = re.sub(r"(?<=\w)[<>!]=?$", lambda sign: f"_{_OPERATORS[sign[0]]}", arg.name)
        name = to_name(re.sub(r"\W+$", "", spelled) or spelled, keywords=True)
        is_clash = self._names.get(name) == where
        while name in self._names:
            name = to_name(f"{where}_{name}")
        self._names[name] = where
        description = arg.description
        # Signs such as `<` or `~` carry meaning, unlike those that only join words.
        if name != arg.name and (is_clash or re.search(r"^-|[^A-Za-z0-9_\s.\[\]$@:/-]", arg.name)):
            description = f'{description} Sent as "{arg.name}".'.strip()
        self.args.append(replace(arg, name=name, description=description))
        if where not in self._implied_places():
            place = {"in": where} | place
        if name != arg.name and where != WHOLE_BODY:
            place = place | {"name": arg.name}
        if place:
            self.config.setdefault("placement", {})[name] = place
        return name

    def add_caveat(self, argument: str | None, text: str) -> None:
        """Have a call warn, if it has that argument, that the document is not followed in full."""
        self.config.setdefault("caveats", []).append([argument, text])

    def _implied_places(self) -> list[str]:
        """Where `rest` puts an argument without being told, which keeps an import short."""
        implied = ["path", WHOLE_BODY]
        if self.method in WITHOUT_BODY:
            implied.append("query")
        elif self.config.get("body") == {}:
            implied.append("body")
        return implied


def style_of(rules: Node, arg: ArgSpec, where: str) -> Node:
    """Only what differs from how `rest` would write the value anyway."""
    usual = "simple" if where in ("path", "header") else "form"
    style = rules.get("style", usual)
    if style == "cookie":  # OpenAPI 3.2's name for how cookies are always written here.
        style = "form"
    if style not in STYLES:
        raise ToolError(f'"{arg.name}" has the unknown style "{style}"')
    may_be_mapping = "dict" in arg.type or arg.type == "Any"
    place: Node = {}
    # With no style, `rest` would write a mapping as JSON.
    if style != usual or (may_be_mapping and style == "form"):
        place["style"] = style
    explodes_anyway = style == "form"
    explode = rules.get("explode", explodes_anyway) is True
    has_items = may_be_mapping or "list" in arg.type
    if has_items and style != "deepObject" and explode != explodes_anyway:
        place["explode"] = explode
    return place
