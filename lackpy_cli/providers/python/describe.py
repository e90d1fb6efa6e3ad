"""A tool's declaration, read from a function's signature and docstring."""

import inspect
import re
import types
import typing
from collections import abc
from collections.abc import Callable
from enum import Enum
from typing import Any

from lackpy_cli.core.spec.specs import ABSENT, ArgSpec, ToolSpec
from lackpy_cli.core.text.values import to_json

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
    forms = rf":param (?:\S+ )?{name}: *|{name} : .*\n +|{name}(?: \(.*?\))?: +"
    note = re.search(rf"^\s*(?:{forms})(.+)", doc, re.M)
    optional = default is not parameter.empty
    plain = optional and to_json(default) == default
    return ArgSpec(
        name,
        type_text(hint, records),
        note[1].strip() if note else "",
        required=not optional,
        default=default if plain else ABSENT,
        enum=_choices(hint),
    )


def _options(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def enum_class(hint: Any) -> type[Enum] | None:
    return next((o for o in _options(hint) if isinstance(o, type) and issubclass(o, Enum)), None)


def _choices(hint: Any) -> list[Any] | None:
    options = [option for option in _options(hint) if option is not type(None)]
    if len(options) == 1 and typing.get_origin(options[0]) is typing.Literal:
        return list(typing.get_args(options[0]))
    members = enum_class(hint)
    return [to_json(member) for member in members] if members and len(options) == 1 else None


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
        if kind.__name__ not in records:
            fields = records[kind.__name__] = {}
            for key, field in annotations_of(kind).items():
                optional = "" if key in kind.__required_keys__ else " | None"
                fields[key] = type_text(field, records).removesuffix(optional) + optional
        return str(kind.__name__)
    return _PLAIN.get(kind, "Any") if isinstance(kind, type) else "Any"
