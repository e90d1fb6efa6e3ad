"""Values that are not known until a change has been made, such as the id of a new record.

In a rehearsal such a value is a marker: a text that names where the value will come from. So it
travels through variables, containers and formatted text by itself. A planned call that holds a
marker is a pattern, which the real call must match.
"""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from lackpy_cli.text.credentials import MASK
from lackpy_cli.text.values import dumps

NOT_KEPT = "not kept"
"""The source of what a journal lacks: a secret, or the result of a call that a person settled."""

# Random, so that no text in a tool's reply can pass for a marker.
_TAG = os.urandom(6).hex()
OPEN, CLOSE = f"<{_TAG}:", f":{_TAG}>"
_MARKER = re.compile(f"{OPEN}(.*?){CLOSE}")
# JSON and `repr` put quotes round a marker, which a number in its place would not have.
_GAP = re.compile(f"[\"']?{OPEN}.*?{CLOSE}[\"']?")
_READABLE = re.compile(r"<known after apply: ([^<>]*)>")
_STEP = re.compile(r"\.(\w+)|\[(-?\d+)\]")


def marker(source: str) -> str:
    return f"{OPEN}{source}{CLOSE}"


def holds_unknown(value: Any) -> bool:
    return OPEN in dumps(value)


def readable(value: Any) -> Any:
    """A copy of a JSON value with each marker as a person reads it."""
    value = map_texts(value, lambda text: text.replace(marker(NOT_KEPT), MASK))
    return replace_markers(value, r"<known after apply: \1>")


def replace_markers(value: Any, replacement: str) -> Any:
    return map_texts(value, lambda text: _MARKER.sub(replacement, text))


def from_readable(value: Any) -> Any:
    return map_texts(value, lambda text: _READABLE.sub(lambda found: marker(found[1]), text))


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {map_texts(k, change): map_texts(v, change) for k, v in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def matches(pattern: Any, value: Any, results: Mapping[str, Any]) -> bool:
    """Whether `value` is `pattern` with its markers filled in.

    `results` has what the changes so far gave. A marker for a field of one must be that field.
    """
    if isinstance(pattern, str) and OPEN in pattern:
        return _matches_text(pattern, value, results)
    if isinstance(pattern, dict) and isinstance(value, dict):
        if holds_unknown(list(pattern)):
            return matches(list(pattern.values()), list(value.values()), results)
        same_keys = pattern.keys() == value.keys()
        return same_keys and all(matches(pattern[key], value[key], results) for key in pattern)
    if isinstance(pattern, list) and isinstance(value, list):
        pairs = zip(pattern, value, strict=False)
        return len(pattern) == len(value) and all(matches(a, b, results) for a, b in pairs)
    return dumps(pattern) == dumps(value)  # As JSON, where 1 is not true.


def _matches_text(pattern: str, value: Any, results: Mapping[str, Any]) -> bool:
    first, *middle, last = _GAP.split(pattern)
    if not middle and (whole := _MARKER.fullmatch(pattern)):
        field = _field(whole[1], results)
        return not isinstance(field, str | int) or value in (field, str(field))
    if not any([first, *middle, last]):  # The sum of two markers may be a number.
        return True
    if not isinstance(value, str) or not value.startswith(first):
        return False
    position = len(first)
    for part in middle:
        if (position := value.find(part, position)) < 0:
            return False
        position += len(part)
    return value[position:].endswith(last)


def _field(source: str, results: Mapping[str, Any]) -> Any:
    """The value that a source such as `create.items[0].id` names; None if it cannot be found."""
    value = results.get(re.split(r"[.\[]", source)[0])
    for key, index in _STEP.findall(source):
        try:
            value = value[key or int(index)]  # type: ignore[index]
        except (LookupError, TypeError):
            return None
    return value
