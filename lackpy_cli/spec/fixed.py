"""The value of a fixed argument, which may come as text from a variable or a caller's claim."""

import json
import re
from typing import Any

from lackpy_cli.errors import ToolError
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.spec.types import json_kinds

# One spelling for each integer, or the claims "7" and "07" would be the same caller's.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")


def fixed_value(spec: ToolSpec, name: str, value: Any) -> Any:
    """The value as its argument's type. Raises ToolError: the fault is not the caller's."""
    from lackpy_cli.spec.validation import Checker, complaint

    schema = spec.input_schema["properties"].get(name, spec.extra_args or {})
    value = _converted(value, json_kinds(schema))
    for error in Checker.of(schema).errors(value):
        reason, _ = complaint(error, show_value=False)
        raise ToolError(f'the fixed value of "{name}" {reason}', "check where it comes from")
    return value


def _converted(value: Any, kinds: set[str]) -> Any:
    if type(value) is int and "string" in kinds and not kinds & {"integer", "number"}:
        return str(value)
    if not isinstance(value, str) or not kinds or "string" in kinds:
        return value
    if "integer" in kinds and "number" not in kinds:
        return int(value) if _INTEGER.fullmatch(value) else value
    try:
        # NaN and Infinity are not JSON, and stay text.
        decoded = json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return value
    # Null would lift the very filter that the argument is fixed for.
    return value if decoded is None else decoded
