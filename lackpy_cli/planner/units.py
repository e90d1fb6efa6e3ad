"""Amounts whose unit in the request is not the one in their field's name."""

import re
from fractions import Fraction

from lackpy_cli.catalog.search import split_words
from lackpy_cli.planner.words import Request

_FAMILIES: list[dict[str, int]] = [
    {"cent cents pence": 1, "$ € £ dollar dollars usd euro euros eur gbp bucks": 100},
    {
        "ms millis millisecond milliseconds": 1,
        "sec secs second seconds": 1000,
        "min mins minute minutes": 60_000,
        "h hr hrs hour hours": 3_600_000,
        "day days": 86_400_000,
        "week weeks": 604_800_000,
    },
    {
        "byte bytes": 1,
        "kb kilobytes": 10**3,
        "mb megabytes": 10**6,
        "gb gigabytes": 10**9,
        "tb terabytes": 10**12,
        "kib": 2**10,
        "mib": 2**20,
        "gib": 2**30,
    },
    {"g gram grams": 1, "kg kilos kilograms": 1000},
    {"mm millimeters": 1, "cm centimeters": 10, "meters metres": 1000, "km kilometers": 10**6},
]
_UNITS = {
    name: (family, size)
    for family, sizes in enumerate(_FAMILIES)
    for names, size in sizes.items()
    for name in names.split()
}
_SIGN_FIRST = re.compile(r"([$€£]) ?(\d[\d,]*\.?\d*[kKM]?)")
_UNIT_LAST = re.compile(r"(\d[\d,]*\.?\d*|\b[a-z]+\b)[ -]?(?=([a-z]+|[$€£]))")
_ASKED = re.compile(r"\b(?:in|how many|as|total) (?=([a-z]+|[$€£]))")


def without_unit(field: str) -> str:
    return " ".join(word for word in split_words(field) if word not in _UNITS) or field


def _ratio(said: str, field: str) -> Fraction | None:
    """How many of a field's unit make one of the request's."""
    # `min_price` is no time.
    words = [word for place, word in enumerate(split_words(field)) if place or word != "min"]
    for word in words:
        if word in _UNITS and said in _UNITS and _UNITS[word][0] == _UNITS[said][0]:
            return Fraction(_UNITS[said][1], _UNITS[word][1])
    return None


def conversions(request: Request, field: str) -> dict[float, float]:
    """Each amount that the request gives with a unit, and what that is in the field's unit."""
    text = request.text.lower()
    pairs = [(number, sign) for sign, number in _SIGN_FIRST.findall(request.text)]
    found = {}
    for number, unit in pairs + _UNIT_LAST.findall(text):
        amounts = {1.0} if number in ("a", "an") else Request(number).numbers
        if ratio := _ratio(unit, field):
            for amount in amounts:
                exact = Fraction(str(amount)) * ratio
                found[amount] = int(exact) if exact.denominator == 1 else float(exact)
    # A model that converts by itself is often out by a power of ten.
    slips = {amount * 10**n: meant for amount, meant in found.items() for n in (1, 2, 3)}
    right = {*found.values(), *request.numbers}
    return {slip: meant for slip, meant in slips.items() if slip not in right} | found


def asked_ratio(request: Request, field: str) -> Fraction | None:
    """What to divide a field by, for an answer "in dollars" or "in hours"."""
    for unit in _ASKED.findall(request.text.lower()):
        if ratio := _ratio(unit, field):
            return ratio
    return None
