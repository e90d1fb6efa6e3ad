"""JSON Schema checks: a fast verdict from jsonschema-rs, then explanations from jsonschema."""

import json
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from lackpy_cli.call.secrets import excerpt
from lackpy_cli.errors import ToolError, suggest
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.spec.types import json_kinds
from lackpy_cli.text.values import dumps

if TYPE_CHECKING:
    from jsonschema import ValidationError

_REMARKS = ("description", "default")
_NOUNS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "object": "a mapping",
    "array": "a list",
    "null": "null",
}
# One spelling for each integer, or the claims "7" and "07" would be the same caller's.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")


class Checker:
    """Checks values against one schema. It never fetches a remote `$ref`."""

    def __init__(self, schema: dict[str, Any]) -> None:
        import jsonschema_rs  # Slow to import, and a listing checks nothing.

        self._schema = schema
        self._fast = jsonschema_rs.Draft202012Validator(
            schema, validate_formats=False, offline=True
        )

    @staticmethod
    def of(schema: dict[str, Any]) -> "Checker":
        """Return a shared checker: most arguments have one of a few schemas."""
        return _shared(dumps({key: schema[key] for key in schema if key not in _REMARKS}))

    def errors(self, value: Any) -> Iterator["ValidationError"]:
        try:
            if self._fast.is_valid(value):
                return
        except ValueError:
            pass  # Text that is not valid Unicode; jsonschema copes with it.
        for error in self._thorough.iter_errors(value):
            yield from _most_specific(error)

    @cached_property
    def _thorough(self) -> Any:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        return Draft202012Validator(self._schema, registry=Registry())


@lru_cache(maxsize=1024)
def _shared(schema: str) -> Checker:
    return Checker(json.loads(schema))


def _most_specific(error: "ValidationError") -> Iterator["ValidationError"]:
    """Yield an error's causes, if it is a choice of shapes and only one has the value's type."""
    by_option: dict[Any, list[ValidationError]] = {}
    for cause in error.context or ():
        by_option.setdefault(cause.relative_schema_path[0], []).append(cause)
    near = [
        causes
        for causes in by_option.values()
        if not any(cause.validator == "type" and not cause.relative_path for cause in causes)
    ]
    if len(near) == 1:
        for cause in near[0]:
            yield from _most_specific(cause)
    else:
        yield error


def complaint(error: "ValidationError", *, show_value: bool = True) -> tuple[str, str]:
    """Return what is wrong with a value, worded to follow its name, and a hint."""
    rule: Any = error.validator_value
    schema: Any = error.schema
    shown = excerpt(dumps(error.instance), 60)
    instead = f", not {shown}" if show_value else ""
    hint = schema.get("description", "") if isinstance(schema, dict) else ""
    kinds = _kinds_wanted(error)
    if kinds:
        hint = _quoting_hint(error.instance, kinds) or hint
        return f"must be {' or '.join(_NOUNS[kind] for kind in kinds)}{instead}", hint
    match error.validator:
        case "enum":
            return f"cannot be {shown}", suggest(str(error.instance), map(str, rule))
        case "const":
            return f"must be {dumps(rule)}{instead}", hint
        case "minimum" | "maximum" | "exclusiveMinimum":
            bound = {"minimum": "at least", "maximum": "at most"}.get(error.validator, "more than")
            return f"must be {bound} {rule}{instead}", hint
        case "minItems" | "minLength" | "minProperties" if rule == 1:
            return "cannot be empty", hint
        case "maxProperties" if rule == 1:
            return "can have only one key", hint
        case "pattern":
            return f"cannot be {shown}", hint or f"it must match {rule}"
    return f"is not valid: {excerpt(error.message, 200)}", hint


def _quoting_hint(value: Any, kinds: list[str]) -> str:
    if "string" in kinds and isinstance(value, int | float):
        return "put it in quotes"
    if "string" in kinds and isinstance(value, dict) and len(value) == 1:
        return "put it in quotes: YAML reads braces and colons as a mapping"
    if "integer" in kinds and isinstance(value, str) and value.isdecimal():
        return "remove the quotes"
    return ""


def _kinds_wanted(error: "ValidationError") -> list[str]:
    """Return the JSON types that would do, if the value's type is all that is wrong."""
    kinds: list[str] = []
    for cause in error.context or [error]:
        if cause.validator != "type" or (cause is not error and cause.relative_path):
            return []
        rule: Any = cause.validator_value
        kinds += [rule] if isinstance(rule, str) else rule
    return list(dict.fromkeys(kinds))


def fixed_value(spec: ToolSpec, name: str, value: Any) -> Any:
    """Convert a fixed value, which may be a variable's or a claim's text, to its argument's type.

    Raises ToolError, and not ArgumentError, since the fault is not the caller's.
    """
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
