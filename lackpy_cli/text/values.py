"""Whatever a tool returns, as JSON values."""

import base64
import dataclasses
import datetime
import enum
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from typing import Any

BATCH_ITEMS = 1000
MAX_SPLIT_DEPTH = 3


class _Absent(enum.Enum):
    ABSENT = "absent"


ABSENT = _Absent.ABSENT
"""No value at all, which is not the same as None."""


@dataclasses.dataclass(frozen=True)
class EncodedJson:
    """Valid JSON in UTF-8, on one line, for a caller that said it will only write it out."""

    data: bytes


def to_result(value: Any) -> Any:
    """Convert to JSON values, except that a result which is bytes as a whole stays bytes."""
    return bytes(value) if isinstance(value, bytes | bytearray) else to_json(value)


def to_json(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    match value:
        case Mapping():
            return {to_text(to_json(key)): to_json(item) for key, item in value.items()}
        case list() | tuple():
            return [to_json(item) for item in value]
        case EncodedJson():
            return json.loads(value.data)
        case enum.Enum():
            return to_json(value.value)
        case float():
            return float(value) if math.isfinite(value) else str(value)
        case Number():
            return _exact(value)
        case str():
            return str(value)
        case bytes() | bytearray() | memoryview():
            return base64.b64encode(value).decode()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case set() | frozenset():
            return sorted(map(to_json, value), key=dumps)
        case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return to_json(dataclasses.asdict(value))
        case _ if hasattr(value, "model_dump"):
            return to_json(value.model_dump())
        case Iterable():
            return [to_json(item) for item in value]
    return str(value)


def _exact(number: Any) -> int | float | str:
    """Return a JSON number where one holds every digit of a decimal, else its text."""
    text = str(number)
    if text.removeprefix("-").isdigit():
        return int(text)
    if isinstance(number, complex) or not math.isfinite(number):
        return text
    return float(number) if type(number)(repr(float(number))) == number else text


def dumps(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=to_json)


def json_pieces(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield the text of `dumps(value)` in pieces, so that a large result is not in memory twice."""
    if isinstance(value, list) and len(value) > BATCH_ITEMS:
        opening = "["
        for start in range(0, len(value), BATCH_ITEMS):
            yield opening + dumps(value[start : start + BATCH_ITEMS])[1:-1]
            opening = ", "
        yield "]"
    elif isinstance(value, dict) and 0 < len(value) <= BATCH_ITEMS and depth < MAX_SPLIT_DEPTH:
        opening = "{"
        for key, item in value.items():
            yield f"{opening}{dumps(to_text(key))}: "
            yield from json_pieces(item, depth + 1)
            opening = ", "
        yield "}"
    else:
        yield dumps(value)


def to_text(value: Any) -> str:
    """Return a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
