"""Programs kept as tools: finding one by its intent pattern, and writing one down."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from lackpy_cli.catalog.kits import Kit
from lackpy_cli.catalog.tool import Tool, check_arguments
from lackpy_cli.core.call.secrets import mask
from lackpy_cli.core.errors import UsageError
from lackpy_cli.core.spec.types import json_kinds
from lackpy_cli.program.check import bound_names, parse, tools_used
from lackpy_cli.program.signatures import call_text

_SLOT = re.compile(r"\{(\w+)\}")


def match_pattern(pattern: str, intent: str) -> dict[str, str] | None:
    """The text in each `{slot}`, if the intent fits. Case, spacing and an end mark are free."""
    parts = _SLOT.split(pattern.strip().rstrip(".?!"))
    words = (r"\s+".join(map(re.escape, re.split(r"\s+", part))) for part in parts[::2])
    found = re.fullmatch("(.+?)".join(words) + "[.?!]*", intent.strip(), re.I | re.S)
    if found is None:
        return None
    texts = (re.sub(r"""^(["'])(.*)\1$""", r"\2", text) for text in found.groups())
    return dict(zip(parts[1::2], texts, strict=True))


def saved_call(intent: str, tools: Iterable[Tool]) -> str | None:
    """A call of the saved program that the intent fits; the most specific pattern wins."""
    patterns = [(tool.binding.spec.provider_config.get("intent"), tool) for tool in tools]
    for pattern, tool in sorted(patterns, key=lambda pair: -len(_SLOT.sub("", pair[0] or ""))):
        if pattern and (texts := match_pattern(pattern, intent)) is not None:
            with suppress(UsageError, ValueError):
                schemas = tool.spec.input_schema["properties"]
                args = {name: _typed(text, schemas.get(name, {})) for name, text in texts.items()}
                check_arguments(tool, args)
                return call_text(tool.spec.name, args)
    return None


def _typed(text: str, schema: Mapping[str, Any]) -> Any:
    kinds = json_kinds(schema)
    return text if not kinds or "string" in kinds else json.loads(text)


def declaration(name: str, intent: str, code: str, kit: Kit, pattern: str | None) -> dict[str, Any]:
    """A manifest for a program. Each `{slot}` of `pattern` turns a constant into an argument."""
    if mask([intent, code]) != [intent, code]:
        raise UsageError("the program holds a secret, so it is not saved")
    members = [_member(kit[used]) for used in tools_used(parse(code), kit)]
    args = []
    for slot, text in pattern_values(pattern, intent).items():
        code, kind = _with_variable(code, slot, text, kit)
        args.append({"name": slot, "type": kind})
    config = {"kit": members, **({"intent": pattern} if pattern else {}), "code": f"{code}\n"}
    tool = {"name": name, "provider": "program", "description": pattern or intent}
    return {
        "version": 1,
        "tools": [tool | ({"args": args} if args else {}) | {"provider_config": config}],
    }


def _member(tool: Tool) -> str:
    return f"{tool.spec.name}={tool.alias_of}" if tool.alias_of else tool.spec.name


def pattern_values(pattern: str | None, intent: str) -> dict[str, str]:
    values = match_pattern(pattern, intent) if pattern else {}
    if values is None:
        raise UsageError(
            f'the pattern "{pattern}" must be the intent, with {{name}} in place of each value'
        )
    return values


def _with_variable(code: str, name: str, text: str, kit: Kit) -> tuple[str, str]:
    tree = parse(code)
    if not name.isidentifier() or name in kit or name in bound_names(tree):
        raise UsageError(f'"{name}" cannot name an argument of this program; choose another')
    keys = [node.slice for node in ast.walk(tree) if isinstance(node, ast.Subscript)]
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and str(node.value).lower() == text.lower()
    ]
    found = [node for node in found if node not in keys] or found
    if not found:
        raise UsageError(
            f'the program has no constant "{text}" to turn into {{{name}}}, so it is not saved'
        )
    lines = code.encode().splitlines(keepends=True)
    for node in sorted(found, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = (
            line[: node.col_offset] + name.encode() + line[node.end_col_offset :]
        )
    return b"".join(lines).decode(), type(found[0].value).__name__
