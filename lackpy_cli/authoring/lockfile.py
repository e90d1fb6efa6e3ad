"""The text of lackpy.lock, which people review: each thing once, and one line for each."""

import json
from collections import Counter
from typing import Any

from lackpy_cli.authoring.compatibility import Entry
from lackpy_cli.spec.types import records_used
from lackpy_cli.system.cache import digest

MIN_SHARED = 120
"""A schema of fewer characters is easier to read where it is used."""
MAX_LINE = 160
REFERENCE = "$shared"


def pack(tools: dict[str, Entry]) -> dict[str, Any]:
    """`tools`, with the schemas and record types that repeat moved to sections of their own."""
    uses: Counter[str] = Counter()
    for entry in tools.values():
        _count(entry["input_schema"], uses)
    schemas: dict[str, Any] = {}

    def packed(value: Any) -> Any:
        if isinstance(value, list):
            return [packed(item) for item in value]
        if not isinstance(value, dict):
            return value
        text = _line(value)
        inner = {key: packed(item) for key, item in value.items()}
        # One that looks like a reference must be stored, or it would be read as one.
        if (uses[text] > 1 and len(text) >= MIN_SHARED) or _is_reference(value):
            schemas[name := digest(text)[:12]] = inner
            return {REFERENCE: name}
        return inner

    records = Counter(
        (name, _line(fields)) for entry in tools.values() for name, fields in entry["types"].items()
    )
    # Two sources may each have a record of one name. The commoner is shared.
    types = {name: json.loads(text) for (name, text), n in reversed(records.most_common()) if n > 1}
    stored = {}
    for name, entry in tools.items():
        own = {key: fields for key, fields in entry["types"].items() if types.get(key) != fields}
        stored[name] = entry | {"input_schema": packed(entry["input_schema"]), "types": own}
    sections = {"schemas": schemas, "types": types}
    return {"tools": stored} | {key: section for key, section in sections.items() if section}


def _count(value: Any, uses: Counter[str]) -> None:
    """What lies within a repeated schema counts once, since that is stored once."""
    if isinstance(value, dict):
        uses[text := _line(value)] += 1
        if uses[text] == 1:
            for item in value.values():
                _count(item, uses)
    elif isinstance(value, list):
        for item in value:
            _count(item, uses)


def unpack(stored: dict[str, Any]) -> dict[str, Entry]:
    """The tools as `pack` got them. Raises LookupError, ValueError or RecursionError."""
    expanded: dict[str, Any] = {}

    def unpacked(value: Any) -> Any:
        if isinstance(value, list):
            return [unpacked(item) for item in value]
        if not isinstance(value, dict):
            return value
        if not _is_reference(value):
            return {key: unpacked(item) for key, item in value.items()}
        if (name := value[REFERENCE]) not in expanded:
            expanded[name] = {key: unpacked(item) for key, item in stored["schemas"][name].items()}
        return expanded[name]

    tools = {}
    for name, entry in stored["tools"].items():
        tools[name] = entry | {"input_schema": unpacked(entry["input_schema"])}
        if "types" in entry:  # The first release recorded none.
            records = stored.get("types", {}) | entry["types"]
            tools[name]["types"] = records_used([entry["returns"]], records)
    return tools


def _is_reference(value: dict[str, Any]) -> bool:
    return list(value) == [REFERENCE] and isinstance(value[REFERENCE], str)


def to_text(value: Any, indent: str = "") -> str:
    """Sorted JSON, in which a mapping or list is broken over lines only if it is long."""
    line = _line(value)
    if len(line) <= MAX_LINE or not isinstance(value, dict | list):
        return line
    inner = f"{indent} "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + to_text(item, inner) for item in value) + f"\n{indent}]"
    lines = [f"{inner}{_line(key)}: {to_text(value[key], inner)}" for key in sorted(value)]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _line(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
