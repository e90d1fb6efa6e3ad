"""A tool's declaration, read from a function's signature and docstring."""

import inspect
import re
import types
import typing
from collections import abc
from collections.abc import Callable
from enum import Enum
from typing import Any

from lackpy_cli.spec.specs import ABSENT, ArgSpec, ToolSpec
from lackpy_cli.text.values import to_json

_SECTION = re.compile(
    r"^\s*(:\w+.*:|(Args|Arguments|Parameters|Returns|Raises)(:|\n\s*-{3,}))", re.M
)
_PLAIN = {str: "str", int: "int", float: "float", bool: "bool", type(None): "None"}
_LISTS = (list, tuple, set, frozenset, abc.Sequence, abc.Iterable, abc.Iterator, abc.Generator)
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def annotations_of(target: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(target)
    except (NameError, TypeError, AttributeError):
        return {}  # They name something imported only for type checkers.


def describe(name: str, function: Callable[..., Any]) -> ToolSpec:
    doc, hints = inspect.getdoc(function) or "", annotations_of(function)
    records: dict[str, dict[str, str]] = {}
    args = [
        _argument(parameter, hints.get(parameter.name, Any), doc, records)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in VARIADIC
    ]
    returns = type_text(hints.get("return", Any), records)
    description = _SECTION.split(doc)[0].strip()
    return ToolSpec(name, "python", {"function": name}, description, args, returns, types=records)


def _argument(
    parameter: inspect.Parameter, hint: Any, doc: str, records: dict[str, dict[str, str]]
) -> ArgSpec:
    name, default = parameter.name, parameter.default
    if hint is Any and type(default) in (str, int, float, bool):
        hint = type(default)
    optional = default is not parameter.empty
    # A default that JSON would change, such as a date, is left for the function to supply.
    if not optional or to_json(default) != default:
        default = ABSENT
    return ArgSpec(
        name,
        type_text(hint, records),
        _parameter_description(name, doc),
        required=not optional,
        default=default,
        enum=_choices(hint),
    )


def _parameter_description(name: str, doc: str) -> str:
    sphinx = rf":param (?:\S+ )?{name}: *"
    numpy = rf"{name} : .*\n +"
    google = rf"{name}(?: \(.*?\))?: +"
    found = re.search(rf"^\s*(?:{sphinx}|{numpy}|{google})(.+)", doc, re.M)
    return found[1].strip() if found else ""


def _options(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def enum_class(hint: Any) -> type[Enum] | None:
    return next((o for o in _options(hint) if isinstance(o, type) and issubclass(o, Enum)), None)


def _choices(hint: Any) -> list[Any] | None:
    options = [option for option in _options(hint) if option is not type(None)]
    if len(options) != 1:
        return None
    if typing.get_origin(options[0]) is typing.Literal:
        return list(typing.get_args(options[0]))
    if members := enum_class(hint):
        return [to_json(member) for member in members]
    return None


def type_text(hint: Any, records: dict[str, dict[str, str]]) -> str:
    kind, params = typing.get_origin(hint) or hint, typing.get_args(hint)
    if len(_options(hint)) > 1:
        return " | ".join(dict.fromkeys(type_text(option, records) for option in params))
    if choices := _choices(hint):
        return " | ".join(dict.fromkeys(_PLAIN.get(type(choice), "Any") for choice in choices))
    if kind in _LISTS:
        uniform = params and (kind is not tuple or params[1:] == (...,))
        return f"list[{type_text(params[0], records)}]" if uniform else "list"
    if kind in (dict, abc.Mapping):
        return f"dict[str, {type_text(params[1], records)}]" if params else "dict"
    if typing.is_typeddict(kind):
        return _record(kind, records)
    return _PLAIN.get(kind, "Any") if isinstance(kind, type) else "Any"


def _record(typed_dict: Any, records: dict[str, dict[str, str]]) -> str:
    name: str = typed_dict.__name__
    if name not in records:
        fields = records[name] = {}  # Entered first, since a field may be of this very type.
        for key, hint in annotations_of(typed_dict).items():
            fields[key] = type_text(hint, records)
            if key not in typed_dict.__required_keys__:
                fields[key] = fields[key].removesuffix(" | None") + " | None"
    return name
