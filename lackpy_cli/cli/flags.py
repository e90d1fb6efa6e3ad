"""A tool's arguments as command-line flags."""

import base64
import json
import math
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from typer.core import TyperOption

from lackpy_cli.cli.escaping import escape_controls
from lackpy_cli.errors import ArgumentError, explain
from lackpy_cli.program.signatures import type_text
from lackpy_cli.spec.specs import ArgSpec
from lackpy_cli.spec.types import json_kinds
from lackpy_cli.text.values import dumps, shorten, to_text

MAX_UPLOAD_BYTES = 256 * 2**20
MAX_CHOICES_TEXT = 300
MAX_FIELDS_TEXT = 600
_KINDS = {
    bool: "boolean",
    int: "integer",
    float: "number",
    dict: "object",
    list: "array",
    type(None): "null",
}

Schema = Mapping[str, Any]


def flag_name(argument: str) -> str:
    stem = argument.lstrip("_")
    return "--" + argument.removesuffix(stem) + stem.replace("_", "-")


class ArgumentFlag:
    """One argument's flag. The parser gives its text, and `value` types that by the schema."""

    def __init__(
        self, key: str, arg: ArgSpec, schema: Schema, all_names: Collection[str], takes_file: bool
    ) -> None:
        self.arg = arg
        self._schema = schema
        self._kinds = _kinds_but_null(schema)
        self._takes_file = takes_file
        is_switch = self._kinds == {"boolean"}
        has_negative = is_switch and f"no_{arg.name}" not in all_names
        choices = self._choices()
        self.options: list[TyperOption] = []
        # Help shows the spelling with dashes. The one with underscores works too.
        for index, flag in enumerate(dict.fromkeys([flag_name(arg.name), f"--{arg.name}"])):
            option = TyperOption(
                param_decls=[f"{key}_{index}", f"{flag}/--no-{flag[2:]}" if has_negative else flag],
                is_flag=is_switch or None,
                default=None,
                multiple=not is_switch,
                metavar=None if is_switch else arg.type.replace(" ", ""),
                help=self._help(),
                hidden=index > 0,
                autocompletion=(lambda ctx, args, incomplete: choices) if choices else None,
            )
            self.options.append(option)

    def _choices(self) -> list[str]:
        values = self._schema.get("enum") or _item_schema(self._schema).get("enum") or ()
        return [to_text(value) for value in values if value is not None]

    def _help(self) -> str:
        notes = []
        if self.arg.required:
            notes.append("required")
        if "default" in self._schema:
            notes.append(f"default: {dumps(self._schema['default'])}")
        if choices := self._choices():
            notes.append(f"one of: {shorten(', '.join(choices), MAX_CHOICES_TEXT)}")
        if self._takes_file:
            notes.append("@PATH reads a file")
        if self._kinds == {"array"}:
            notes.append("may be repeated")
        records = (self._schema, _item_schema(self._schema))
        if record := next((each for each in records if _keyword(each, "properties")), None):
            notes.append(f"JSON: {type_text(record, MAX_FIELDS_TEXT)}")
        text = self.arg.description
        if notes:
            text += f"  ({'; '.join(notes)})"
        return escape_controls(text).strip()

    def given(self, parsed: Mapping[str, Any]) -> list[Any]:
        """What the command line has for it, under either spelling: texts, or a switch's state."""
        found: list[Any] = []
        for option in self.options:
            each = parsed[str(option.name)]
            found += [each] if isinstance(each, bool) else each or ()
        return found

    def value(self, given: list[Any]) -> Any:
        if isinstance(given[-1], bool):
            return given[-1]
        if self._kinds == {"array"} or ("array" in self._kinds and len(given) > 1):
            return self._list(given)
        if len(given) > 1:
            raise ArgumentError(self.arg.name, "is given more than once, but takes one value")
        return self._one(given[0], json_kinds(self._schema))

    def _list(self, texts: list[str]) -> Any:
        items = _item_schema(self._schema)
        # One flag may hold the whole list as JSON, unless an item could also start with `[`.
        item_may_be_bracketed = "array" in json_kinds(items) or _kinds_but_null(items) == {"string"}
        if len(texts) == 1 and texts[0].startswith("[") and not item_may_be_bracketed:
            return _typed(texts[0], {"array"})
        return [self._one(text, json_kinds(items)) for text in texts]

    def _one(self, text: str, kinds: set[str]) -> Any:
        if self._takes_file and text.startswith("@@"):
            return text[1:]
        if self._takes_file and text.startswith("@"):
            return self._upload(text[1:])
        return _typed(text, kinds)

    def _upload(self, name: str) -> dict[str, str]:
        """A file, or stdin for `-`, as JSON values carry one."""
        try:
            if name == "-":
                content = sys.stdin.buffer.read(MAX_UPLOAD_BYTES + 1)
            else:
                with Path(name).expanduser().open("rb") as file:
                    content = file.read(MAX_UPLOAD_BYTES + 1)
        except (OSError, RuntimeError) as error:  # RuntimeError: ~name is no user.
            reason = f"names a file that cannot be read: {explain(error)}"
            raise ArgumentError(self.arg.name, reason, "write @@ for a literal @") from error
        if len(content) > MAX_UPLOAD_BYTES:
            reason = f"names a file of more than {MAX_UPLOAD_BYTES // 2**20} MiB"
            raise ArgumentError(self.arg.name, reason, "an upload is held in memory")
        filename = self.arg.name if name == "-" else Path(name).name
        return {"filename": filename, "base64": base64.b64encode(content).decode()}


def _kinds_but_null(schema: Schema) -> set[str]:
    return json_kinds(schema) - {"null"}


def _keyword(schema: Schema, keyword: str) -> Schema:
    """Its value in the schema, or in the first of the schema's alternatives that has it."""
    for option in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        if isinstance(option, Mapping) and isinstance(option.get(keyword), Mapping):
            found: Schema = option[keyword]
            return found
    return {}


def _item_schema(schema: Schema) -> Schema:
    return _keyword(schema, "items")


def _typed(text: str, kinds: set[str]) -> Any:
    """The text itself when it is nothing that `kinds` allow; the argument check then explains."""
    if kinds - {"null"} == {"string"}:
        return text
    readers: list[Callable[[str], Any]] = [json.loads]
    if "string" not in kinds and kinds & {"integer", "number"}:
        readers += [int, float]  # For what people type and JSON does not allow: 007, .5, +1.
    for read in readers:
        try:
            value = read(text)
        except (ValueError, RecursionError):
            continue
        if _is_allowed(value, kinds) and not ("string" in kinds and _lost_digits(text, value)):
            return value
    return text


def _is_allowed(value: Any, kinds: set[str]) -> bool:
    kind = _KINDS.get(type(value))
    if kind is None or (kind == "number" and not math.isfinite(value)):
        return False
    return not kinds or kind in kinds or (kind == "integer" and "number" in kinds)


def _lost_digits(text: str, value: Any) -> bool:
    if not isinstance(value, float):
        return False
    from decimal import Decimal

    return Decimal(text) != Decimal(repr(value))
