"""Check a call's arguments against its tool."""

import base64
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from lackpy_cli import paging
from lackpy_cli.errors import ArgumentError, suggest
from lackpy_cli.spec.specs import ABSENT, ToolSpec
from lackpy_cli.spec.types import json_kinds
from lackpy_cli.spec.validation import Checker, complaint
from lackpy_cli.text.values import to_json


def with_defaults(
    spec: ToolSpec, given: Mapping[str, Any], fixed: Collection[str] = ()
) -> dict[str, Any]:
    """Return the arguments and defaults in declared order. Raises ArgumentError for a bad name."""
    unlisted = [name for name in given if name not in spec.arg_names]
    for name in unlisted:
        if name != paging.ARGUMENT and (spec.extra_args is None or _stands_for(name, fixed)):
            raise ArgumentError(name, f"is unknown to {spec.name}", suggest(name, spec.arg_names))
    args = {}
    for arg in spec.args:
        value = given.get(arg.name, arg.default)
        if value is not ABSENT:
            args[arg.name] = _normalised(value, spec.input_schema["properties"][arg.name])
        elif arg.required:
            raise ArgumentError(arg.name, f"is required by {spec.name}")
    return args | {name: _normalised(given[name], {}) for name in unlisted}


def _stands_for(name: str, fixed: Collection[str]) -> bool:
    """Whether a server could take this extra argument for a fixed one: `Seller`, `seller[]`."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    spellings = {letters(name), letters(re.split(r"[\[.]", name)[0])}
    return not spellings.isdisjoint(map(letters, fixed))


def holds_bytes(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(holds_bytes, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bytes | bytearray)


def bytes_as_json(name: str, value: Any, schema: Any, *, is_file: bool) -> Any:
    """Return an argument with its bytes in a form that reaches the tool as those very bytes.

    Raises ArgumentError where there is none.
    """
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        return {
            key: bytes_as_json(name, item, fields.get(key), is_file=is_file and key == "content")
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [bytes_as_json(name, item, schema.get("items"), is_file=is_file) for item in value]
    if not isinstance(value, bytes | bytearray):
        return value
    if is_file:
        return {"base64": base64.b64encode(value).decode()}
    if schema.get("format") == "byte" or schema.get("contentEncoding") == "base64":
        return base64.b64encode(value).decode()
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        hint = "if the tool wants base64, give base64.b64encode(data).decode()"
        raise ArgumentError(name, "takes text, and these bytes are not UTF-8", hint) from error


def check_values(
    checker: Checker, args: dict[str, Any], file_arguments: Callable[[], Collection[str]] = tuple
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
    if holds_bytes(value):  # What becomes of them depends on the provider.
        return
    for error in Checker.of(spec.input_schema["properties"][name]).errors(to_json(value)):
        raise _unfit(name, error.absolute_path, error)


def _is_upload(value: Any) -> bool:
    files = value if isinstance(value, list) else [value]
    return bool(files) and all(
        isinstance(file, dict) and ("base64" in file or _is_upload(file.get("content")))
        for file in files
    )


def _unfit(name: str, inside: Iterable[str | int], error: Any) -> ArgumentError:
    reason, hint = complaint(error)
    if place := "".join(f"[{step!r}]" for step in inside):
        reason = f"at {place} {reason}"
    # The other hints speak of YAML, which a caller has not written.
    return ArgumentError(name, reason, hint if error.validator == "enum" else "")


def _normalised(value: Any, schema: Mapping[str, Any]) -> Any:
    """Return a value as JSON. 3.0 becomes 3 for an integer, as a URL or a function needs it."""
    if isinstance(value, float) and value.is_integer() and "integer" in json_kinds(schema):
        return int(value)
    return value if isinstance(value, bytes) else to_json(value)
