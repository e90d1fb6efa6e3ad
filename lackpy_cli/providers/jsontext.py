"""Read the JSON that a server sent, without losing a digit."""

import json
import math
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

from lackpy_cli.call.notices import warn
from lackpy_cli.text.values import shorten

_EXACT_LENGTH = 16
"""A float holds any 15 digits, and a number with a fraction also has its point."""


def parse_json(text: str | bytes) -> Any:
    """Parse JSON. A decimal that no float holds stays text, with a warning. Raises ValueError."""
    kept_as_text: list[str] = []

    def number(written: str) -> float | str:
        value = float(written)
        is_short = len(written) <= _EXACT_LENGTH and "e" not in written and "E" not in written
        if is_short or repr(value) == written or _is_written_form(written, value):
            return value
        kept_as_text.append(written)
        return written

    try:
        # NaN and Infinity are not JSON, so they too become text.
        parsed = json.loads(text, parse_float=number, parse_constant=lambda name: str(float(name)))
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    if kept_as_text:
        example = shorten(kept_as_text[0], 60)
        warn(f"numbers with more digits than a float holds, such as {example}, are given as text")
    return parsed


def outline(data: bytes) -> Any:
    """Check that this is strict JSON in UTF-8, in a fraction of the memory of parsing it.

    Gives the value with only the first object of each shape; the others are None.
    Raises ValueError.
    """
    shapes: set[tuple[str, ...]] = set()

    def first_of_its_shape(fields: dict[str, Any]) -> dict[str, Any] | None:
        shape = tuple(fields)
        if shape in shapes:
            return None
        shapes.add(shape)
        return fields

    def refuse(name: str) -> NoReturn:
        raise ValueError(f"{name} is not JSON")

    try:
        return json.loads(data.decode(), object_hook=first_of_its_shape, parse_constant=refuse)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def _is_written_form(written: str, value: float) -> bool:
    """Whether this is how the float prints, as 0.1 does as 0.10000000000000001 in C."""
    if not math.isfinite(value):
        return False
    try:
        exact = Decimal(written)
    except InvalidOperation:
        return False
    digits = len(exact.as_tuple().digits)
    return exact in (Decimal(repr(value)), Decimal(f"{value:.{digits}g}"))
