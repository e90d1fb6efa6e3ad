"""Search a syntax tree, and build pieces of one from text in which capital names are holes."""

import ast
from collections.abc import Collection
from typing import Any


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def with_callers(tree: ast.AST, names: Collection[str]) -> set[str]:
    """These names, and those of the program's functions that reach them."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    found = set(names)
    while new := {each.name for each in functions if names_in(each) & found} - found:
        found |= new
    return found


class _Filler(ast.NodeTransformer):
    def __init__(self, holes: dict[str, Any]) -> None:
        self._holes = holes

    def visit_Name(self, node: ast.Name) -> Any:
        return self._holes.get(node.id, node)

    def visit_Expr(self, node: ast.Expr) -> Any:
        """A hole that stands alone on a line takes a list of statements."""
        if isinstance(node.value, ast.Name) and node.value.id in self._holes:
            return self._holes[node.value.id]
        return self.generic_visit(node)


def expression(template: str, **holes: ast.expr) -> ast.expr:
    filled: ast.Expression = _Filler(holes).visit(ast.parse(template, mode="eval"))
    return filled.body


def statements(template: str, at: ast.stmt, **holes: Any) -> list[ast.stmt]:
    """An error in them is reported at the line of `at`."""
    tree = ast.parse(template)
    for node in ast.walk(tree):
        ast.copy_location(node, at)
    filled: ast.Module = _Filler(holes).visit(tree)
    return filled.body
