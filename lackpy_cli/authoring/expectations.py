"""Whether a result is what a test case expects."""

from typing import Any

from lackpy_cli.call.secrets import excerpt
from lackpy_cli.text.values import dumps


def unmet(case: dict[str, Any], result: Any) -> str:
    """How the result falls short; empty if it does not."""
    if "error" in case:
        return f'expected an error with "{case["error"]}", got {_shown(result)}'
    if "equals" in case and not _equal(result, case["equals"]):
        return f"expected {_shown(case['equals'])}, got {_shown(result)}"
    if "contains" in case and not _contains(result, case["contains"]):
        return f"expected it to contain {_shown(case['contains'])}, got {_shown(result)}"
    return ""


def _shown(value: Any) -> str:
    return excerpt(dumps(value), 300)


def _equal(got: Any, wanted: Any) -> bool:
    """Unlike in Python, true is not 1."""
    return bool(got == wanted) and _holds(got, wanted)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, str) and isinstance(part, str):
        return part in whole
    return _holds(whole, part) or _holds(whole, [part])  # One item need not be written as a list.


def _holds(whole: Any, part: Any) -> bool:
    """Whether `whole` has the keys and items of `part`, at every depth."""
    if isinstance(part, dict):
        if not isinstance(whole, dict):
            return False
        return all(key in whole and _holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        if not isinstance(whole, list):
            return False
        return all(any(_holds(item, wanted) for item in whole) for wanted in part)
    return bool(whole == part) and isinstance(whole, bool) == isinstance(part, bool)
