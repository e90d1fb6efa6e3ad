"""A database's own text for a value, as the JSON value that holds all of it.

Drivers convert to Python's types, which are narrower than SQL's: they have no infinite date, no
month in an interval and no nanosecond. So values are read as text, and converted here.
"""

import json
import math
import re
import sys
from decimal import Decimal
from typing import Any

_MOMENT = re.compile(
    r"(?:(?P<date>\d{4}-\d\d-\d\d) )?(?P<time>\d\d:\d\d:\d\d)(?:\.(?P<fraction>\d+))?"
    r"(?:(?P<offset_hours>[+-]\d\d)(?P<offset_rest>(?::\d\d){0,2}))?"
)


def exact_number(text: str) -> int | float | str:
    """A JSON number where one holds every digit, else the text itself."""
    if text.removeprefix("-").isdigit():
        # Python refuses to read or write an integer that is longer.
        return int(text) if len(text) <= sys.int_info.default_max_str_digits else text
    number = float(text)
    if math.isfinite(number) and Decimal(repr(number)) == Decimal(text):
        return number
    return text


def floating_point(text: str) -> float | str:
    """JSON has no NaN or infinity, so those stay text."""
    number = float(text)
    return number if math.isfinite(number) else text


def json_value(text: str) -> Any:
    return json.loads(text, parse_float=exact_number, parse_int=exact_number, parse_constant=str)


def iso_moment(text: str) -> str:
    """A time or timestamp as ISO 8601. What that cannot say, such as `infinity`, stays as it is."""
    parts = _MOMENT.fullmatch(text)
    if not parts:
        return text
    moment = f"{parts['date']}T{parts['time']}" if parts["date"] else parts["time"]
    if parts["fraction"] and int(parts["fraction"]):
        moment += "." + parts["fraction"].ljust(6, "0")
    if parts["offset_hours"]:
        moment += parts["offset_hours"] + (parts["offset_rest"] or ":00")
    return moment


def decimal_type(precision: int | None, scale: int | None) -> str:
    """The type expression for what `exact_number` makes of a DECIMAL(precision, scale)."""
    if scale == 0:
        return "int"
    if precision is not None and precision <= sys.float_info.dig:
        return "float"
    return "float | str"
