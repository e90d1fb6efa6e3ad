"""Saved programs, which are a team's verified answers: finding one, and writing one down."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.kits import Kit, split_members
from lackpy_cli.catalog.tool import Tool, check_arguments
from lackpy_cli.errors import LackpyError, UsageError
from lackpy_cli.planner.request import Example
from lackpy_cli.program.check import bound_names, call_arguments, constant, parse, tools_used
from lackpy_cli.program.signatures import call_text, literal
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.spec.types import json_kinds

PROVIDER = "program"
_SLOT = re.compile(r"\{(\w+)\}")
_SQL_LITERAL = re.compile(r"'(?:[^']|'')*'|(?<![\w.])\d+(?:\.\d+)?")


class Saved(NamedTuple):
    """A saved program, and the request that it answers, with a `{slot}` for each argument."""

    request: str
    code: str
    tool: Tool | None
    """None where it is not in the kit, and so can only be an example."""

    @property
    def example(self) -> Example:
        return Example(self.request, as_written(self.code))

    def asked_with(self, args: Mapping[str, Any]) -> str:
        """The request with these values in it."""
        filled = _SLOT.sub(lambda slot: str(args.get(slot[1], slot[0])), self.request)
        others = [f"{name}: {args[name]}" for name in args if f"{{{name}}}" not in self.request]
        return f"{filled} ({', '.join(others)})" if others else filled


def as_written(code: str) -> str:
    """A program, or the query that it was made from, which is its opening comment."""
    comment = takewhile(lambda line: line.startswith("# "), code.splitlines())
    query = " ".join(line.removeprefix("# ").strip() for line in comment)
    return query if query.startswith(("SELECT", "WITH")) else code.strip()


def programs_of(kit: Kit, declared: Iterable[ToolSpec]) -> list[Saved]:
    """Those in the kit, and those outside it that use its tools alone."""
    found = []
    for tool in kit.values():
        spec = tool.binding.spec
        if spec.provider == PROVIDER and (program := tool.binding.provider.program(spec)):
            found.append(_saved(spec, program.code, tool))
    own = {each.tool.binding.spec.name for each in found if each.tool}
    for spec in declared:
        members = split_members(spec.provider_config.get("kit", ()))
        if (
            spec.provider == PROVIDER
            and spec.name not in own
            and members
            and kit.keys() >= {*members}
        ):
            found.append(_saved(spec, spec.provider_config.get("code", ""), None))
    return [each for each in found if each.request and each.code]


def _saved(spec: ToolSpec, code: str, tool: Tool | None) -> Saved:
    pattern = spec.provider_config.get("intent")
    return Saved(pattern or spec.summary, code, tool)


def called_by(code: str, programs: Iterable[Saved]) -> tuple[Saved, dict[str, Any]] | None:
    """The saved program and its arguments, where some code is nothing but a call of one."""
    with suppress(LackpyError):
        match parse(code).body:
            case [ast.Expr(ast.Call(ast.Name(name)) as call)]:
                for each in programs:
                    if each.tool and each.tool.spec.name == name:
                        given = call_arguments(each.tool.spec, call) or {}
                        return each, {name: constant(node) for name, node in given.items()}
    return None


def reading_of_call(code: str, programs: Iterable[Saved]) -> str | None:
    if found := called_by(code, programs):
        program, args = found
        assert program.tool is not None
        return f"the saved program {program.tool.spec.name}: {program.asked_with(args)}"
    return None


def match_pattern(pattern: str, intent: str) -> dict[str, str] | None:
    """The text in each `{slot}`, if the intent fits. Case, spacing and an end mark are free."""
    parts = _SLOT.split(pattern.strip().rstrip(".?!"))
    words = (r"\s+".join(map(re.escape, re.split(r"\s+", part))) for part in parts[::2])
    found = re.fullmatch("(.+?)".join(words) + "[.?!]*", intent.strip(), re.I | re.S)
    if found is None:
        return None
    texts = (re.sub(r"""^(["'])(.*)\1$""", r"\2", text) for text in found.groups())
    return dict(zip(parts[1::2], texts, strict=True))


def call_by_pattern(intent: str, programs: Iterable[Saved]) -> str | None:
    """A call of the saved program that the intent fits; the most specific pattern wins."""
    for each in sorted(programs, key=lambda each: -len(_SLOT.sub("", each.request))):
        texts = match_pattern(each.request, intent)
        if each.tool is None or texts is None:
            continue
        if all(_is_one_value(text, intent) for text in texts.values()):
            with suppress(UsageError, ValueError):
                schemas = each.tool.spec.input_schema["properties"]
                args = {name: _typed(text, schemas.get(name, {})) for name, text in texts.items()}
                check_arguments(each.tool, args)
                return call_text(each.tool.spec.name, args)
    return None


def _is_one_value(text: str, intent: str) -> bool:
    """A slot must not swallow a further clause, as in "bob and close issue 10".

    So it takes a quotation, a name, or two words. A model judges anything longer.
    """
    if any(f"{mark}{text}{mark}" in intent and mark not in text for mark in "\"'"):
        return True
    words = text.split()
    is_name = not any(word[0].islower() for word in words)
    return (len(words) <= 2 or is_name) and not re.search(r"[,;!?&]\s|[\n;]|\w{3}\.\s", text)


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
    tool = {"name": name, "provider": PROVIDER, "description": pattern or intent}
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
    edits, kind = _constants(tree, name, text)
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("sql"), [ast.Constant(str(query)) as written]):
                changed, count = _with_parameter(query, name, text)
                if count:
                    edits.append((written, f"{literal(changed)}, {name}={name}"))
                    kind = kind or ("str" if f"'{text.lower()}" in query.lower() else _kind(text))
    if not edits:
        raise UsageError(
            f'the program has no constant "{text}" to turn into {{{name}}}, so it is not saved'
        )
    lines = code.encode().splitlines(keepends=True)
    for node, new in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset))[::-1]:
        first, last = lines[node.lineno - 1], lines[(node.end_lineno or 0) - 1]
        joined = first[: node.col_offset] + new.encode() + last[node.end_col_offset :]
        lines[node.lineno - 1 : node.end_lineno] = [joined]
    comment = list(takewhile(lambda line: line.startswith(b"# "), lines))
    opening = _with_parameter(b"".join(comment).decode(), name, text)[0]
    return opening + b"".join(lines[len(comment) :]).decode(), kind


def _constants(tree: ast.AST, name: str, text: str) -> tuple[list[tuple[ast.expr, str]], str]:
    """Each constant that is this text, with its replacement, and their type."""
    keys = [node.slice for node in ast.walk(tree) if isinstance(node, ast.Subscript)]
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and str(node.value).lower() == text.lower()
    ]
    found = [node for node in found if node not in keys] or found
    return [(node, name) for node in found], type(found[0].value).__name__ if found else ""


def _with_parameter(query: str, name: str, text: str) -> tuple[str, int]:
    """A query with `:name` in place of each literal that is this text, and how many there were."""
    count = 0

    def replaced(token: re.Match[str]) -> str:
        nonlocal count
        is_text = token[0].startswith("'")
        value = token[0][1:-1].replace("''", "'") if is_text else token[0]
        if value.lower() != text.lower():
            return token[0]
        count += 1
        return f":{name}"

    return _SQL_LITERAL.sub(replaced, query), count


def _kind(number: str) -> str:
    return "int" if number.isdecimal() else "float"
