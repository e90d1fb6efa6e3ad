"""A schema as a tool's return type: a type expression, and the named records that it uses."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from lackpy_cli.providers.jsonschemas.flatten import Flattener, Schema
from lackpy_cli.spec.names import to_name
from lackpy_cli.spec.types import BUILTIN_TYPES, JSON_TYPES, allows_null

TYPE_OF_KIND = {kind: name for name, kind in JSON_TYPES.items()}

# A model reads these records, so only a few are named: those nearest the top. The rest are `dict`.
MAX_RECORDS = 8
MAX_RECORD_DEPTH = 3
MAX_LIST_DEPTH = 6


class _Record(NamedTuple):
    properties: dict[str, Any]
    depth: int
    of_subtypes: Collection[str]
    """The properties that a reply has only if it is of some subtype."""


class ResultType:
    """Reads one result's schema, breadth first."""

    def __init__(self, document: Flattener) -> None:
        self._document = document
        self._named: dict[str, _Record] = {}

    def read(self, node: Any, name: str) -> tuple[str, dict[str, dict[str, str]]]:
        expression = self._expression(node, name, 0)
        records: dict[str, dict[str, str]] = {}
        while len(records) < len(self._named):  # Reading a record's fields may name more.
            title = list(self._named)[len(records)]
            properties, depth, of_subtypes = self._named[title]
            records[title] = {
                key: self._expression(inner, key, depth + 1) for key, inner in properties.items()
            }
            for key in of_subtypes:
                if not allows_null(records[title][key]):
                    records[title][key] += " | None"
        return expression, records

    def _expression(self, node: Any, name: str, depth: int) -> str:
        flat = self._document.flat(node)
        if "anyOf" in flat and "properties" not in flat:
            return self._alternatives(flat, name, depth)
        if "items" in flat and depth < MAX_LIST_DEPTH:
            # A list of records is as near the top as one record; only lists of lists go deeper.
            if "items" in self._document.flat(flat["items"]):
                depth += 1
            expression = f"list[{self._expression(flat['items'], name, depth)}]"
        elif title := self._record(flat, name, depth):
            expression = title
        else:
            return _plain_type(flat)
        if "null" in flat.get("type", ()):
            expression += " | None"
        return expression

    def _alternatives(self, flat: Schema, name: str, depth: int) -> str:
        if depth == 0:
            # For a whole result, documents put the usual shape first, and a rare one after it.
            return self._expression(flat["anyOf"][0], name, depth + 1)
        options = [_plain_type(self._document.flat(each)) for each in flat["anyOf"]]
        if flat.get("nullable"):
            options.append("None")
        return union(options)

    def _record(self, flat: Schema, name: str, depth: int) -> str | None:
        """The record's name, or None if the schema is no record or there is no room for it."""
        properties = self._document.properties(flat)
        title = _record_name(str(flat.get("title") or name))
        if title in self._named and self._named[title].properties == properties:
            return title
        if not properties or depth >= MAX_RECORD_DEPTH or len(self._named) >= MAX_RECORDS:
            return None
        if title in self._named:  # Another shape with the same title.
            title += str(len(self._named))
        self._named[title] = _Record(properties, depth, flat.get("subtype_properties", ()))
        return title


def _plain_type(flat: Schema) -> str:
    return union(TYPE_OF_KIND[kind] for kind in flat.get("type", ()))


def _record_name(title: str) -> str:
    words = to_name(title).split("_")
    name = to_name("".join(word[:1].upper() + word[1:] for word in words) or "Record")
    if name in BUILTIN_TYPES:
        return f"{name}Record"
    return name


def union(options: Iterable[str]) -> str:
    """Each option once, with None last. It is Any if there are none, or if one is."""
    names: dict[str, None] = {}
    for option in options:
        names |= dict.fromkeys(option.split(" | "))
    if not names or "Any" in names:
        return "Any"
    return " | ".join(sorted(names, key=lambda name: name == "None"))
