"""Rewrite ordinary Python into the part of it that the sandbox runs faithfully.

The sandbox cannot pause for a tool inside `key=`, `map` or `filter`, cannot pass a method as a
function, evaluates generator expressions eagerly, and lets a builtin win over a tool of its name.
It has no `del`, no `datetime.UTC`, and no function as the replacement in `re.sub`.
"""

import ast
from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from lackpy_cli.program import propagation
from lackpy_cli.program.check import (
    BUILTINS,
    HOST_FUNCTIONS,
    bound_names,
    parse,
    spell_out_every,
    tools_used,
)
from lackpy_cli.program.instrument import SIGNAL_HELPERS, instrument
from lackpy_cli.program.syntax import expression, statements
from lackpy_cli.spec.specs import ToolSpec

HOST_CALL = "_lackpy_call"

_HELPERS = """
def _lp_plain(value):
    if value is None or isinstance(value, (str, bytes, int, float, set)):
        return value
    if isinstance(value, dict):
        return {key: _lp_plain(item) for key, item in value.items()}
    try:
        items = [*value]
    except TypeError:
        return value
    return [_lp_plain(item) for item in items]

def _lp_keyed(pick, *values, key=None, **options):
    items = [*values[0]] if not values[1:] else [*values]
    if key is None or not items:
        return pick(items, **options)
    keys = [key(item) for item in items]
    chosen = pick([i for i, _ in enumerate(items)], key=lambda i: keys[i], **options)
    return items[chosen] if isinstance(chosen, int) else [items[i] for i in chosen]

def _lp_sort(items, **options):
    ordered = _lp_keyed(sorted, items, **options)
    items.clear()
    items.extend(ordered)

def _lp_map(function, *lists):
    return iter([function(*values) for values in zip(*lists)])

def _lp_filter(function, items):
    return iter([item for item in items if (item if function is None else function(item))])

def _lp_pattern_sub(pattern, repl, string, count=0):
    if isinstance(repl, str):
        return pattern.sub(repl, string, count)
    parts, end = [], 0
    for found in [*pattern.finditer(string)][: count or None]:
        parts += [string[end : found.start()], repl(found)]
        end = found.end()
    return "".join(parts) + string[end:]

def _lp_sub(pattern, repl, string, count=0, flags=0):
    import re
    compiled = re.compile(pattern, flags) if isinstance(pattern, str) else pattern
    return _lp_pattern_sub(compiled, repl, string, count)

def _lp_first(items, step):
    for item in items:
        found = step(item)
        if found:
            return found
    return []
"""
_SEARCHES = {
    "any": ("[1] if ITEM else []", "not not FOUND"),
    "all": ("[] if ITEM else [1]", "not FOUND"),
    "next": ("[ITEM]", "next(iter(FOUND))"),
}


class Unknowns(Enum):
    """Where in a program values can appear that are not yet known."""

    NONE = auto()
    AFTER_A_CHANGE = auto()
    FROM_THE_START = auto()


class Translation(NamedTuple):
    prelude: str
    code: str
    lines: dict[int, int]
    """For each line of `code`, the line that the user wrote."""


def translate(
    code: str, specs: Mapping[str, ToolSpec], variables: Collection[str], unknowns: Unknowns
) -> Translation:
    tree = parse(code)
    spell_out_every(tree, specs, variables)
    tools = [name for name in tools_used(tree, specs) if name not in variables]
    functions = [name for name in tools_used(tree, HOST_FUNCTIONS) if name not in variables]
    own = bound_names(tree) | {*variables, *tools}
    instrument(tree, {name: specs[name] for name in tools})
    prelude = [_HELPERS, SIGNAL_HELPERS, *map(_wrapper, tools + functions)]
    if unknowns is not Unknowns.NONE:
        changes = [name for name in tools if not specs[name].read_only]
        everywhere = unknowns is Unknowns.FROM_THE_START
        propagation.propagate_unknowns(tree, changes, tools, variables, from_the_start=everywhere)
        prelude.append(propagation.HELPERS)
    _Rewriter(own, {name for name in tools if name in BUILTINS}).visit(tree)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr | ast.Return) and last.value:
        last.value = expression("_lp_plain(VALUE)", VALUE=last.value)
    text = ast.unparse(tree)
    pairs = zip(_statements_in(ast.parse(text)), _statements_in(tree), strict=True)
    lines = {new.lineno: old.lineno for new, old in pairs}
    return Translation("\n".join(prelude), text, lines)


def _statements_in(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _wrapper(name: str) -> str:
    return (
        f"def {_safe(name) if name in BUILTINS else name}(*args, **named):\n"
        f"    return {HOST_CALL}({name!r}, _lp_plain(args), _lp_plain(named))"
    )


def _safe(name: str) -> str:
    return f"_lp_tool_{name}"


def _as_function(node: ast.expr) -> ast.expr:
    match node:
        case ast.Attribute(ast.Name("str" | "dict" | "list"), method):
            node = expression(f"lambda _lp_x, *_lp_rest: _lp_x.{method}(*_lp_rest)")
        case ast.Attribute():
            node = expression("lambda *_lp_args: METHOD(*_lp_args)", METHOD=node)
    return node


class _Rewriter(ast.NodeTransformer):
    def __init__(self, own: set[str], renamed: set[str]) -> None:
        self._own = own
        self._renamed = renamed

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if node.id in self._renamed:
            node.id = _safe(node.id)
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        if node.arg in self._renamed:
            node.arg = _safe(node.arg)
        return node

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        self.generic_visit(node)
        return [each for target in node.targets for each in _deletion(target, node)]

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if node.attr == "UTC":
            return expression("MODULE.timezone.utc", MODULE=node.value)
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        rewritten: list[ast.stmt] = [node]
        for alias in node.names:
            if (node.module, alias.name) == ("datetime", "UTC"):
                rewritten += statements(f"{alias.asname or 'UTC'} = _lp_timezone.utc", node)
                alias.name, alias.asname = "timezone", "_lp_timezone"
        return rewritten

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        key = next((keyword for keyword in node.keywords if keyword.arg == "key"), None)
        match node.func, node.args:
            case ast.Name(name), _ if name in self._own:
                pass
            case ast.Name("sorted" | "min" | "max"), _ if key:
                key.value = _as_function(key.value)
                return ast.Call(expression("_lp_keyed"), [node.func, *node.args], node.keywords)
            case ast.Attribute(items, "sort"), [] if key:
                key.value = _as_function(key.value)
                return ast.Call(expression("_lp_sort"), [items], node.keywords)
            case ast.Attribute(ast.Name("re"), "sub"), _:
                return ast.Call(expression("_lp_sub"), node.args, node.keywords)
            case ast.Attribute(pattern, "sub"), [ast.Lambda() | ast.Name(), _, *_]:
                return ast.Call(expression("_lp_pattern_sub"), [pattern, *node.args], node.keywords)
            case ast.Name("map" | "filter" as name), [function, *rest]:
                return ast.Call(expression(f"_lp_{name}"), [_as_function(function), *rest], [])
            case ast.Name(name), [ast.GeneratorExp() as generator, *rest] if name in _SEARCHES:
                return _lazy(name, generator, rest) or node
        return node


def _deletion(target: ast.expr, at: ast.stmt) -> list[ast.stmt]:
    match target:
        case ast.Subscript(_, ast.Slice()):
            return statements("PART = []", at, PART=target)
        case ast.Subscript(items, key):
            return statements("_lp_gone = ITEMS.pop(KEY)", at, ITEMS=items, KEY=key)
        case ast.Tuple(targets) | ast.List(targets):
            return [each for inner in targets for each in _deletion(inner, at)]
    return statements("TARGET = None", at, TARGET=target)


def _lazy(name: str, generator: ast.GeneratorExp, rest: list[ast.expr]) -> ast.expr | None:
    """`any`, `all` or `next` as a search that stops at the deciding item."""
    if any(isinstance(node, ast.NamedExpr) for node in ast.walk(generator)):
        return None
    innermost, outermost = _SEARCHES[name]
    found = expression(innermost, ITEM=generator.elt)
    for loop in reversed(generator.generators):
        step: Any = expression(
            "[_lp_hit for TARGET in [_lp_item] for _lp_hit in FOUND]",
            TARGET=loop.target,
            FOUND=found,
        )
        step.generators[0].ifs = loop.ifs
        found = expression("_lp_first(ITEMS, lambda _lp_item: STEP)", ITEMS=loop.iter, STEP=step)
    search: ast.expr = expression(outermost, FOUND=found)
    if isinstance(search, ast.Call):
        search.args += rest
    return search
