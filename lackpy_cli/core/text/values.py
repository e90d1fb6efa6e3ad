"""Whatever a tool returns, as JSON values."""

import base64
import dataclasses
import datetime
import enum
import json
import math
from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any


def to_result(value: Any) -> Any:
    """JSON values; a result that is bytes as a whole stays bytes."""
    return bytes(value) if isinstance(value, bytes | bytearray) else to_json(value)


def to_json(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    match value:
        case Mapping():
            return {to_text(to_json(key)): to_json(item) for key, item in value.items()}
        case list() | tuple():
            return [to_json(item) for item in value]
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
    """A JSON number where one holds every digit of a decimal, else its text."""
    text = str(number)
    if text.removeprefix("-").isdigit():
        return int(text)
    if isinstance(number, complex) or not math.isfinite(number):
        return text
    return float(number) if type(number)(repr(float(number))) == number else text


def dumps(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=to_json)


def to_text(value: Any) -> str:
    """A string as it is, anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
