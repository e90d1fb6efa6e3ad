"""Check a call's arguments against its tool."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from lackpy_cli.errors import ArgumentError, suggest
from lackpy_cli.spec.names import to_name
from lackpy_cli.spec.specs import ABSENT, ToolSpec
from lackpy_cli.spec.types import json_kinds
from lackpy_cli.text.values import to_json

if TYPE_CHECKING:
    from lackpy_cli.spec.validation import Checker


def with_defaults(
    spec: ToolSpec, given: Mapping[str, Any], fixed: Collection[str] = ()
) -> dict[str, Any]:
    """The arguments as JSON values, in declared order. Raises ArgumentError for a wrong name."""
    unlisted = [name for name in given if name not in spec.arg_names]
    for name in unlisted:
        # Under its name on the wire, an extra argument could take a fixed one's place.
        if spec.extra_args is None or to_name(name, keywords=True) in fixed:
            raise ArgumentError(name, f"is unknown to {spec.name}", suggest(name, spec.arg_names))
    args = {}
    for arg in spec.args:
        value = given.get(arg.name, arg.default)
        if value is not ABSENT:
            args[arg.name] = _normalised(value, spec.input_schema["properties"][arg.name])
        elif arg.required:
            raise ArgumentError(arg.name, f"is required by {spec.name}")
    return args | {name: to_json(given[name]) for name in unlisted}


def check_values(
    checker: "Checker", args: dict[str, Any], file_arguments: Callable[[], Collection[str]] = tuple
) -> None:
    """Raises ArgumentError for the first value that does not suit its argument."""
    for error in checker.errors(args):
        argument, *inside = error.absolute_path
        # A manifest declares an upload as text, but it also takes a file with its name.
        if _is_upload(args[str(argument)]) and argument in file_arguments():
            continue
        raise _unfit(str(argument), inside, error)


def check_value(spec: ToolSpec, name: str, value: Any) -> None:
    """Raises ArgumentError unless `value` suits that one argument."""
    from lackpy_cli.spec.validation import Checker

    for error in Checker.of(spec.input_schema["properties"][name]).errors(to_json(value)):
        raise _unfit(name, error.absolute_path, error)


def _is_upload(value: Any) -> bool:
    files = value if isinstance(value, list) else [value]
    return bool(files) and all(isinstance(file, dict) and "base64" in file for file in files)


def _unfit(name: str, inside: Iterable[str | int], error: Any) -> ArgumentError:
    from lackpy_cli.spec.validation import complaint

    reason, hint = complaint(error)
    if place := "".join(f"[{step!r}]" for step in inside):
        reason = f"at {place} {reason}"
    # The other hints speak of YAML, which a caller has not written.
    return ArgumentError(name, reason, hint if error.validator == "enum" else "")


def _normalised(value: Any, schema: Mapping[str, Any]) -> Any:
    """JSON Schema takes 3.0 for an integer, but a URL or a Python function would not."""
    if isinstance(value, float) and value.is_integer() and "integer" in json_kinds(schema):
        return int(value)
    return to_json(value)
