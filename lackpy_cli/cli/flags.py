"""A tool's arguments as command-line flags."""

import json
import math
from collections.abc import Collection, Mapping
from typing import Any

from typer.core import TyperOption

from lackpy_cli.cli.output import harmless
from lackpy_cli.core.errors import ArgumentError
from lackpy_cli.core.spec.specs import ArgSpec
from lackpy_cli.core.spec.types import json_kinds
from lackpy_cli.core.text.values import dumps, shorten, to_text

_KINDS = {
    bool: "boolean",
    int: "integer",
    float: "number",
    dict: "object",
    list: "array",
    type(None): "null",
}


def flag_name(argument: str) -> str:
    stem = argument.lstrip("_")
    return "--" + argument.removesuffix(stem) + stem.replace("_", "-")


def _kinds(schema: Mapping[str, Any]) -> set[str]:
    return json_kinds(schema) - {"null"}


def options(
    key: str, arg: ArgSpec, schema: Mapping[str, Any], names: Collection[str]
) -> list[TyperOption]:
    """The flag that help shows, and its hidden spelling with underscores. Both give plain text."""
    is_switch = _kinds(schema) == {"boolean"}
    choices = [to_text(value) for value in arg.enum or ()]
    notes = [
        *(["required"] if arg.required else []),
        *([f"default: {dumps(schema['default'])}"] if "default" in schema else []),
        *([f"one of: {shorten(', '.join(choices), 300)}"] if choices else []),
        *(["may be repeated"] if _kinds(schema) == {"array"} else []),
    ]
    text = harmless(
        f"{arg.description}  ({'; '.join(notes)})" if notes else arg.description
    ).strip()
    made = []
    for index, flag in enumerate(dict.fromkeys([flag_name(arg.name), f"--{arg.name}"])):
        negative = f"/--no-{flag[2:]}" if is_switch and f"no_{arg.name}" not in names else ""
        made.append(
            TyperOption(
                param_decls=[f"{key}_{index}", flag + negative],
                is_flag=is_switch or None,
                default=None,
                multiple=not is_switch,
                metavar=None if is_switch else arg.type.replace(" ", ""),
                help=text,
                hidden=bool(index),
                autocompletion=(lambda: choices) if choices else None,
            )
        )
    return made


def value_of(arg: ArgSpec, schema: Mapping[str, Any], texts: list[str]) -> Any:
    """The typed value of a flag that was given once or more."""
    kinds = _kinds(schema)
    if kinds == {"array"} or ("array" in kinds and len(texts) > 1):
        listed = next((each for each in schema.get("anyOf", ()) if "items" in each), schema)
        items = listed.get("items", {})
        values = [_parsed(text, json_kinds(items)) for text in texts]
        whole = (
            len(values) == 1 and "array" not in json_kinds(items) and _kinds(items) != {"string"}
        )
        return _parsed(texts[0], {"array"}) if whole and texts[0].startswith("[") else values
    if len(texts) > 1:
        raise ArgumentError(arg.name, "is given more than once, but takes one value")
    return _parsed(texts[0], json_kinds(schema))


def _parsed(text: str, kinds: set[str]) -> Any:
    """The text itself when it is nothing that `kinds` allow; the argument check then explains."""
    if kinds - {"null"} == {"string"}:
        return text
    readers: list[Any] = [json.loads]
    if "string" not in kinds and kinds & {"integer", "number"}:
        readers += [int, float]
    for read in readers:
        try:
            value = read(text)
        except (ValueError, RecursionError):
            continue
        kind = _KINDS.get(type(value))
        fits = not kinds or kind in kinds or (kind == "integer" and "number" in kinds)
        if kind and fits and (kind != "number" or math.isfinite(value)):
            return value
    return text
