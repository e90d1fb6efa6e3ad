"""Build pieces of a syntax tree from Python text, in which capital names are holes."""

import ast
from typing import Any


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
