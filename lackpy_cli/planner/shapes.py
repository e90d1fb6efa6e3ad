"""Learn the fields of a tool that declares only `list[dict]`, from a read. Values are not kept."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.search import split_words
from lackpy_cli.catalog.tool import check_arguments
from lackpy_cli.core.errors import UsageError
from lackpy_cli.core.spec.names import to_name
from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.core.spec.types import JSON_TYPES, parse_type
from lackpy_cli.core.system import cache
from lackpy_cli.program.plan import Call, Reads, Step, make

SAMPLE = 50
MAX_DEPTH = 2
MAX_FIELDS = 100
KEEP_SECONDS = 24 * 3600

Records = dict[str, dict[str, str]]


def is_vague(spec: ToolSpec) -> bool:
    names = set(parse_type(spec.returns).names())
    return spec.read_only and names <= {"list", "dict", "Any", "None"}


class Shapes:
    """The specs of some tools, with what reads have shown of their results."""

    def __init__(self, kit: Kit, reads: Reads) -> None:
        self._kit = kit
        self._reads = reads
        self.specs = {name: tool.spec for name, tool in kit.items()}
        for name, spec in self.specs.items():
            if is_vague(spec) and (stored := self._entry(name).read(KEEP_SECONDS)):
                self._adopt(name, json.loads(stored))

    def probe(self) -> None:
        """Read each vague tool whose arguments need no guess: none, or another result's fields."""
        for _ in range(2):
            for name, spec in self.specs.items():
                if is_vague(spec) and (args := self._known_arguments(spec)) is not None:
                    with suppress(UsageError):
                        call = Call(name, check_arguments(self._kit[name], args))
                        if call.key not in self._reads:
                            self._reads[call.key] = make(Step(call, changes=False), self._kit[name])
                        self.learn()

    def learn(self) -> bool:
        """Take in the reads made so far. Returns whether that taught anything."""
        taught = False
        for name, spec in self.specs.items():
            results = [s.result for s in self._reads.values() if s.call.tool == name and s.result]
            if is_vague(spec) and results:
                outline = _outline(results, MAX_DEPTH)
                self._entry(name).write(json.dumps(outline).encode())
                taught |= self._adopt(name, outline)
        return taught

    def _known_arguments(self, spec: ToolSpec) -> dict[str, Any] | None:
        results = (step.result for step in self._reads.values())
        firsts = (
            result[0] if isinstance(result, list) and result else result for result in results
        )
        seen = {k: v for first in firsts if isinstance(first, dict) for k, v in first.items()}
        needed = [arg.name for arg in spec.args if arg.required]
        return (
            {name: seen[name] for name in needed} if all(name in seen for name in needed) else None
        )

    def _entry(self, name: str) -> cache.Entry:
        spec = self._kit[name].binding.spec
        return cache.Entry("shapes", json.dumps([spec.to_record(), str(spec.folder)], default=str))

    def _adopt(self, name: str, outline: Any) -> bool:
        known = {key: fields for spec in self.specs.values() for key, fields in spec.types.items()}
        own: Records = {}
        returns = _type_of(outline, name, known, own)
        spec = self.specs[name]
        self.specs[name] = replace(spec, returns=returns, types=spec.types | own)
        return bool(own)


def _outline(values: Iterable[Any], depth: int) -> Any:
    """What some values have in common: a type's name, [an item's outline] or {field: outline}."""
    values = list(values)[:SAMPLE]
    present = [value for value in values if value is not None]
    kinds = {type(value).__name__ for value in present}
    if kinds == {"list"}:
        return [_outline((item for value in present for item in value[:SAMPLE]), depth)]
    if kinds == {"dict"} and depth:
        keys = list(dict.fromkeys(key for value in present for key in value))
        if 0 < len(keys) <= MAX_FIELDS:
            return {key: _outline((value.get(key) for value in present), depth - 1) for key in keys}
    kinds = {"float"} if kinds == {"int", "float"} else kinds
    if len(kinds) != 1 or not kinds <= JSON_TYPES.keys():
        return "Any"
    return kinds.pop() + (" | None" if len(present) < len(values) else "")


def _type_of(outline: Any, name: str, known: Records, own: Records) -> str:
    if isinstance(outline, list):
        return f"list[{_type_of(outline[0], name, known, own)}]"
    if not isinstance(outline, dict):
        return str(outline)
    fields = {key: _type_of(inner, key, known, own) for key, inner in outline.items()}
    title = next((title for title, other in known.items() if other.keys() == fields.keys()), None)
    if title is None:
        title = to_name(singular([*split_words(name), "record"][-2:][0]).title())
        while title in known or title in own or title == "Any":
            title += "Item"
    own[title] = known.get(title, fields)
    return title


def singular(word: str) -> str:
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return word if word.endswith(("ss", "us")) else word.removesuffix("s")
