"""Numbers that records hold as text, such as the price "9.50".

SQLite compares a text letter by letter, so that "9.50" is over 20. A column that a query measures
or sorts is therefore stored as numbers, and its texts are put back in the result.
"""

import re

from lackpy_cli.sql.errors import QueryError
from lackpy_cli.sql.tables import Column, stored
from lackpy_cli.sql.usage import AS_NUMBER, Use
from lackpy_cli.text.values import shorten

_INTEGER = re.compile(r"\s*[+-]?\d+\s*", re.ASCII)
NUMERAL = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_AMOUNT_SIGNS = re.compile(r"[$€£¥₹%\s]|,(?=\d{3}(?!\d))")


def prepare(column: Column, uses: set[Use]) -> set[str]:
    """Fill `column.numbers` if these uses call for it.

    Returns what else the query would take for numbers: texts such as "N/A", objects and lists.
    """
    others = _store_as_numbers(column, uses) if column.texts else set()
    is_number = uses & AS_NUMBER and Use.READ_AS_TEXT not in uses
    if is_number and column.is_stored and column.types & {dict, list}:
        others |= {stored(value) for value in column.values if isinstance(value, dict | list)}
    return others


def _store_as_numbers(column: Column, uses: set[Use]) -> set[str]:
    if not column.is_stored:
        if is_misread(column, uses):
            hint = "put CAST(... AS REAL) around it"
            raise QueryError(f"{column.name} is a number held as text", hint)
        return set()
    numerals = {text for text in column.texts if NUMERAL.fullmatch(text)}
    others = column.texts - numerals
    # Among numbers, a text with no digit marks a missing one. Among titles, "1984" is a title.
    is_numeric = column.holds_numbers or (
        len(numerals) >= len(others) and not any(map(str.isdigit, "".join(others)))
    )
    is_measured = Use.MEASURED in uses or (Use.SORTED in uses and is_numeric)
    if Use.SORTED in uses and not is_measured:
        _check_order_of_amounts(column)
    if is_measured or Use.MATCHED in uses:
        numbers = {text: _number(text) for text in numerals}
        too_long = [text for text, number in numbers.items() if number is None]
        if too_long and is_measured:
            raise _refusal(column, "has integers that are too long for SQLite", too_long)
        if not too_long:
            column.numbers = {text: n for text, n in numbers.items() if n is not None}
            _check_text_uses(column, uses)
    else:
        column.as_text = column.holds_numbers and Use.COMPUTED not in uses
    if is_measured or Use.COMPUTED in uses:
        return others
    # SQLite takes a date for its year. That gives a mean year, but no difference in days.
    return {text for text in others if not _DATE.match(text)} if Use.AVERAGED in uses else set()


def is_misread(column: Column, uses: set[Use]) -> bool:
    """Whether SQLite would compare its numerals letter by letter, if they stay text."""
    numerals = sorted(filter(NUMERAL.fullmatch, column.texts))
    is_missorted = 2 * len(numerals) > len(column.texts) and numerals != sorted(numerals, key=float)
    return (bool(numerals) and Use.MEASURED in uses) or (is_missorted and Use.SORTED in uses)


def check_spellings(column: Column) -> None:
    """For a column of the result: each of its numbers must lead back to one text."""
    spellings: dict[float, str] = {}
    for text, number in column.numbers.items():
        if spellings.setdefault(number, text) != text:
            raise _refusal(column, "spells one number in two ways", [text, spellings[number]])


def not_numbers(column: Column, texts: set[str]) -> QueryError:
    message = f"{column.name} is used as a number, and the result depends on texts that are none"
    hint = f"leave those out with WHERE or nullif({column.name}, TEXT), or mend them with replace()"
    if dict in column.types:
        hint = f"a field of an object is a column of its own: {column.name}_FIELD"
    return QueryError(message, hint, _examples(list(texts)))


def _number(text: str) -> int | float | None:
    if not _INTEGER.fullmatch(text):
        return float(text)
    return int(text) if abs(float(text)) < 2**63 else None


def _check_text_uses(column: Column, uses: set[Use]) -> None:
    is_real = column.affinity == "REAL"
    changed = [
        text
        for text, number in column.numbers.items()
        if Use.TYPED_AS_TEXT in uses or text != str(float(number) if is_real else number)
    ]
    if changed and uses & {Use.READ_AS_TEXT, Use.TYPED_AS_TEXT}:
        raise _refusal(column, "holds numbers as text, and is used as both", changed)


def _check_order_of_amounts(column: Column) -> None:
    """Texts such as "$9.50" and "1,200" are not read as numbers, nor sorted in the wrong order."""
    texts = sorted(text for text in column.texts if any(map(str.isdigit, text)))
    amounts = [_AMOUNT_SIGNS.sub("", text) for text in texts]
    are_amounts = amounts != texts and all(map(NUMERAL.fullmatch, amounts))
    if are_amounts and amounts != sorted(amounts, key=float):
        message = f"{column.name} holds amounts as text, which would sort letter by letter"
        hint = f"remove their signs with replace({column.name}, ...), and CAST that AS REAL"
        raise QueryError(message, hint, _examples(texts))


def _refusal(column: Column, reason: str, texts: list[str]) -> QueryError:
    hint = f"write CAST({column.name} AS REAL) wherever it is compared with a number or sorted"
    return QueryError(f"{column.name} {reason}", hint, _examples(texts))


def _examples(texts: list[str]) -> str:
    return ", ".join(repr(shorten(text, 40)) for text in sorted(texts)[:3])
