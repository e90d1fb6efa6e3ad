"""Compare a program with its kit's signatures before anything runs."""

import ast
import builtins
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from lackpy_cli import paging
from lackpy_cli.call.context import current_call
from lackpy_cli.catalog.arguments import check_value
from lackpy_cli.errors import ProgramError, UsageError, suggest
from lackpy_cli.program.library import FUNCTIONS
from lackpy_cli.program.signatures import by_name, means_left_out
from lackpy_cli.spec.specs import ABSENT, ToolSpec

MAX_CODE = 100_000
MODULES = (
    *("base64", "collections", "copy", "csv", "dataclasses", "datetime", "decimal", "functools"),
    *("hashlib", "itertools", "json", "math", "random", "re", "statistics", "time", "typing"),
    *("bisect", "fnmatch", "unicodedata"),
)
WAYS_ROUND = {
    "operator": 'use a lambda, as in key=lambda row: row["name"]',
    "string": 'write the characters out, or use "text".isalpha() and the like',
    "heapq": "use sorted(items)[:n], min() or max()",
    "textwrap": "use slices, or re",
    "urllib": "use str methods, or re",
    "zoneinfo": "use datetime.timezone with a fixed offset",
    "enum": "use plain strings",
}
HOST_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    "every": FUNCTIONS["whole"],  # See `spell_out_every`.
    "warnings": lambda: list(current_call().warnings),
}
"""What every program may call, whatever its kit. A tool or variable of the same name wins."""
REFUSED = ("eval", "exec", "compile", "open", "input", "__import__", "globals", "locals", "vars")
BUILTINS = frozenset(dir(builtins)) - {*REFUSED}


class UnknownName(ProgramError):
    """The program uses a name that neither it nor its kit defines."""

    def __init__(self, name: str, hint: str, line: int) -> None:
        super().__init__(f'"{name}" is not in the kit, nor defined here', line, hint)
        self.name = name


def parse(code: str) -> ast.Module:
    if len(code) > MAX_CODE:
        raise ProgramError(f"the program is longer than {MAX_CODE:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except SyntaxError as error:
        raise ProgramError(f"this is not Python: {error.msg}", error.lineno) from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise ProgramError(f"this is not Python: {error}") from error


def bound_names(tree: ast.AST) -> set[str]:
    """Every name that the program defines, in any scope."""
    names: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
                names.add(name)
            case ast.ClassDef(name) | ast.AsyncFunctionDef(name):
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or name.partition(".")[0])
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                names.add(name)
    return names


def tools_used(tree: ast.AST, tools: Collection[str]) -> list[str]:
    names = []
    for node in ast.walk(tree):
        match node:
            case ast.Name(name) | ast.Call(ast.Name("every"), [ast.Constant(str(name)), *_]):
                names.append(name)
    return list(dict.fromkeys(name for name in names if name in tools))


def spell_out_every(tree: ast.AST, tools: Collection[str], variables: Collection[str]) -> None:
    """Make `every(tool, ...)` an ordinary call of the tool, one that asks for all its pages."""
    if "every" in {*tools, *variables, *bound_names(tree)}:
        return
    for node in list(ast.walk(tree)):
        match node:
            case ast.Call(ast.Name("every"), [ast.Name(name) | ast.Constant(str(name)), *args]) if (
                name in tools
            ):
                tool = ast.copy_location(ast.Name(name, ast.Load()), node)
                pages = ast.parse(repr({paging.ARGUMENT: paging.EVERY}), mode="eval").body
                inner = ast.Call(tool, args, [*node.keywords, ast.keyword(None, pages)])
                node.args, node.keywords = [ast.copy_location(inner, node)], []
            case ast.Call(ast.Name("every")):
                hint = 'name one of the kit, as in every(list_issues, state="open")'
                raise ProgramError("every() takes a tool and its arguments", node.lineno, hint)


def mistakes(
    code: str, specs: Mapping[str, ToolSpec], variables: Collection[str] = ()
) -> list[ProgramError]:
    try:
        tree = parse(code)
        spell_out_every(tree, specs, variables)
    except ProgramError as error:
        return [error]
    own = bound_names(tree) | {*variables, *(HOST_FUNCTIONS.keys() - specs.keys())}
    found = {str(error): error for node in ast.walk(tree) for error in _faults(node, specs, own)}
    return sorted(found.values(), key=lambda error: error.line or 0)


def _faults(node: ast.AST, specs: Mapping[str, ToolSpec], own: set[str]) -> Iterator[ProgramError]:
    match node:
        case ast.Import(aliases):
            yield from (_no_module(a.name, node.lineno) for a in aliases if a.name not in MODULES)
        case ast.ImportFrom(module) if module not in MODULES:
            yield _no_module(module or ".", node.lineno)
        case ast.Yield() | ast.YieldFrom():
            yield ProgramError("yield is not available", node.lineno, "build a list and return it")
        case ast.Name(name, ast.Load()) if name not in specs and name not in own:
            if name in REFUSED:
                yield ProgramError(f"{name}() is refused", node.lineno, "use the kit's tools")
            elif name not in BUILTINS:
                hint = f"add `import {name}`" if name in MODULES else suggest(name, specs)
                yield UnknownName(name, hint, node.lineno)
        case ast.Call(ast.Name(name)) if name in specs and name not in own:
            try:
                _check_call(specs[name], node)
            except UsageError as error:
                yield ProgramError(f"{name}: {error.message}", node.lineno, error.hint)


def _no_module(name: str, line: int) -> ProgramError:
    hint = WAYS_ROUND.get(name.partition(".")[0], f"a program may import {', '.join(MODULES)}")
    return ProgramError(f"import {name} is refused", line, hint)


def call_arguments(spec: ToolSpec, call: ast.Call) -> dict[str, ast.expr] | None:
    """A call's expressions by argument; None when `*` or `**` hides them."""
    keywords = [each for each in call.keywords if not _asks_for_pages(each)]
    named = {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
    if len(named) < len(keywords) or any(isinstance(a, ast.Starred) for a in call.args):
        return None
    return by_name(spec, call.args, named)


def _asks_for_pages(keyword: ast.keyword) -> bool:
    return keyword.arg is None and constant(keyword.value) == {paging.ARGUMENT: paging.EVERY}


def constant(node: ast.expr) -> Any:
    """The value of a literal, else ABSENT."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ABSENT


def _check_call(spec: ToolSpec, call: ast.Call) -> None:
    given = call_arguments(spec, call)
    if given is None:
        return
    unknown = [name for name in given if name not in spec.arg_names]
    if unknown and spec.extra_args is None:
        raise UsageError(
            f'there is no argument "{unknown[0]}"', suggest(unknown[0], spec.arg_names)
        )
    for arg in spec.args:
        if arg.name not in given and arg.required:
            raise UsageError(f'argument "{arg.name}" is required')
        value = constant(given[arg.name]) if arg.name in given else ABSENT
        if value is not ABSENT and not means_left_out(arg, value):
            check_value(spec, arg.name, value)
