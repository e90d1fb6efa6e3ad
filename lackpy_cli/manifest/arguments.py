"""Check names, type expressions and argument declarations."""

from typing import Any

from lackpy_cli.call.templates import fill, strings_in, variables
from lackpy_cli.errors import ToolError, UsageError, closest, did_you_mean
from lackpy_cli.manifest.parsed import Place
from lackpy_cli.spec.names import require_name, to_name
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.spec.specs import ABSENT, ArgSpec, ToolSpec
from lackpy_cli.spec.types import BUILTIN_TYPES, JSON_TYPES, Records, Type, parse_type
from lackpy_cli.spec.validation import Checker, complaint, fixed_value

_JSON_SPELLINGS = {kind: name for name, kind in JSON_TYPES.items()}
_TYPE_FORMS = "write str, int, float, bool, dict, list, Any, list[T], dict[str, T] or T | None"


def check_name(name: str, place: Place, path: KeyPath, *, key: bool = False) -> bool:
    try:
        require_name(name)
    except UsageError as error:
        place.report(path, "invalid-name", error.message, error.hint, key=key)
        return False
    return True


def parsed_type(text: str, place: Place, path: KeyPath) -> Type | None:
    try:
        return parse_type(text)
    except ValueError as error:
        place.report(path, "unknown-type", str(error), _TYPE_FORMS)
        return None


def type_meant(name: str, records: Records) -> str | None:
    return _JSON_SPELLINGS.get(name) or closest(name, [*BUILTIN_TYPES, *records])


def refuse_claims(fixed: dict[str, Any], place: Place) -> None:
    """Report `${caller.…}` outside a role, where it would be sent as plain text."""
    for name, value in fixed.items():
        if any("${caller." in text for text in strings_in(value)):
            hint = "move it to the `fixed` of a role under `access`"
            place.report(("fixed", name), "invalid-value", "only a role knows its caller", hint)


def checked_type(text: str, records: Records, place: Place, path: KeyPath) -> str:
    """Return the type expression, or report it and return `Any` so that later checks pass it."""
    parsed = parsed_type(text, place, path)
    if parsed is None:
        return "Any"
    unknown = [name for name in parsed.names() if name not in BUILTIN_TYPES and name not in records]
    for name in unknown:
        meant = type_meant(name, records)
        hint = f'did you mean "{meant}"?' if meant else f"declare {name} under `types`"
        place.report(path, "unknown-type", f'there is no type "{name}"', hint)
    return "Any" if unknown else text


def check_fixed(spec: ToolSpec, place: Place) -> None:
    refuse_claims(spec.fixed, place)
    for name, value in spec.fixed.items():
        path = ("fixed", name)
        if name not in spec.arg_names:
            message = f'{place.label} has no argument "{name}" to fix'
            hint = did_you_mean(name, spec.arg_names) or "declare it under `args` too"
            place.report(path, "unknown-argument", message, hint, key=True)
        elif not variables(value):  # A variable's value is checked when it is read.
            try:
                fixed_value(spec, name, fill(value))
            except ToolError as error:
                place.report(path, "invalid-value", error.message, "mend it, or the argument")
            except ValueError:
                pass  # The argument's own schema is wrong, and has been reported.


def read_arguments(entries: list[dict[str, Any]], records: Records, place: Place) -> list[ArgSpec]:
    args: list[ArgSpec] = []
    for index, entry in enumerate(entries):
        path = ("args", index)
        name = entry.get("name", "")
        if "name" in entry and name != (valid := to_name(name, keywords=True)):
            hint = f'call it "{valid}"; a rest tool\'s `placement` can give it another wire name'
            place.report((*path, "name"), "invalid-name", f'"{name}" cannot name an argument', hint)
        elif name and any(arg.name == name for arg in args):
            message = f'{place.label} has two arguments named "{name}"'
            place.report((*path, "name"), "duplicate-name", message, "remove or rename one")
        # A `type` that was written but set aside must not be taken for the default one.
        declared = entry.get("type", "Any" if place.has((*path, "type")) else "str")
        kind = checked_type(declared, records, place, (*path, "type"))
        args.append(ArgSpec(**{**entry, "name": name, "type": kind}))
        if entry.keys() & {"default", "enum", "schema"}:
            _check_values(args[-1], records, place, path)
    return args


def _check_values(arg: ArgSpec, records: Records, place: Place, path: KeyPath) -> None:
    """Report the first default or enum value that does not fit: a wrong `type` fails them all."""
    try:
        whole = Checker.of(arg.json_schema(records))
    except ValueError as error:
        reason = f'"schema" of argument "{arg.name}" is not valid: {str(error).splitlines()[0]}'
        place.report((*path, "schema"), "invalid-value", reason, "write JSON Schema, with no $ref")
        return
    of_type = ArgSpec(arg.name, arg.type).json_schema(records)
    values: list[tuple[KeyPath, str, Any, Checker]] = []
    for index, value in enumerate(arg.enum or ()):
        # The enum of a list names its items, unless its values are lists themselves.
        schema = of_type if isinstance(value, list) else of_type.get("items", of_type)
        values.append((("enum", index), "an enum value", value, Checker.of(schema)))
    if arg.default is not ABSENT:
        values.append((("default",), "the default", arg.default, whole))
    for at, noun, value, checker in values:
        if misfit := next(checker.errors(value), None):
            reason, hint = complaint(misfit)
            if not hint or hint == arg.description:
                hint = f"give a value of type {arg.type}, or change `type`"
            message = f'{noun} of argument "{arg.name}" {reason}'
            place.report((*path, *at), "bad-default", message, hint)
            return
