"""Which changes' results can decide a later change. A rehearsal cannot see past those.

This is a backward slice from the changes, by name and regardless of order. Where it errs, it finds
a dependence that is not there, which costs a further question.
"""

import ast
from collections.abc import Collection, Iterable
from typing import NamedTuple

_MUTATORS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem"}
    | {"popleft", "remove", "reverse", "setdefault", "sort", "update"}
)
_STOP_EARLY = ("any", "all", "next")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_JUMPS = (ast.Break, ast.Continue, ast.Return, ast.Raise)


class Dependence(NamedTuple):
    decisive: set[ast.Call] | None
    """The calls whose result may decide a later change. None when that may be any of them."""
    last: int
    """The index of the last statement that can change anything."""
    last_is_one_call: bool
    """That statement makes one changing call, once."""


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def with_callers(tree: ast.AST, names: Collection[str]) -> set[str]:
    """These names, and those of the program's functions that reach them."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    found = set(names)
    while new := {each.name for each in functions if names_in(each) & found} - found:
        found |= new
    return found


def analyse(tree: ast.Module, changing_tools: Collection[str]) -> Dependence:
    changers = with_callers(tree, changing_tools)
    if _escapes(tree, changers):
        return Dependence(None, len(tree.body) - 1, last_is_one_call=False)
    last = max(index for index, each in enumerate(tree.body) if names_in(each) & changers)
    statements = tree.body[: last + 1]
    one_call = _is_one_call(statements[-1], changers, changing_tools)
    if one_call:
        # Nothing follows it, so where its result goes does not matter.
        statements[-1] = ast.Expr(statements[-1].value)  # type: ignore[attr-defined]
    return Dependence(_Slice(tree, changers).decisive_calls(statements), last, one_call)


def _callee(call: ast.Call) -> ast.expr:
    match call:
        case ast.Call(ast.Name("map"), [function, *_]):
            return function
    return call.func


def _calls(node: ast.AST, names: Collection[str]) -> list[ast.Call]:
    return [each for each in ast.walk(node) if _is_call(each, names) and isinstance(each, ast.Call)]


def _is_call(node: ast.AST, names: Collection[str]) -> bool:
    if not isinstance(node, ast.Call):
        return False
    callee = _callee(node)
    return isinstance(callee, ast.Name) and callee.id in names


def _escapes(tree: ast.AST, changers: set[str]) -> bool:
    """Whether a changing function is passed around, so that its calls cannot be found by name."""
    called = {_callee(call) for call in _calls(tree, changers)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in changers and node not in called:
            return True
        hides_calls = isinstance(node, ast.Lambda | ast.ClassDef | ast.AsyncFunctionDef)
        if hides_calls and names_in(node) & changers:
            return True
    return False


def _is_one_call(statement: ast.stmt, changers: set[str], tools: Collection[str]) -> bool:
    if not isinstance(statement, ast.Expr | ast.Assign | ast.Return):
        return False
    calls = _calls(statement, changers)
    if len(calls) != 1 or not names_in(calls[0].func) & {*tools}:
        return False
    loops = [node for node in ast.walk(statement) if isinstance(node, _COMPREHENSIONS)]
    return not any(names_in(loop) & changers for loop in loops)


def _mutated(node: ast.AST) -> set[str]:
    """The names whose object this one node alters in place."""
    match node:
        case ast.Call(ast.Attribute(receiver, method)) if method in _MUTATORS:
            return names_in(receiver)
        case ast.Subscript(receiver, _, ast.Store() | ast.Del()):
            return names_in(receiver)
        case ast.Attribute(receiver, _, ast.Store()):
            return names_in(receiver)
        case ast.Global(names) | ast.Nonlocal(names):
            return set(names)
    return set()


class _Slice:
    def __init__(self, tree: ast.AST, changers: set[str]) -> None:
        self._changers = changers
        with_effects = {
            function.name
            for function in ast.walk(tree)
            if isinstance(function, ast.FunctionDef) and any(map(_mutated, ast.walk(function)))
        }
        self._actors = with_callers(tree, changers | with_effects)
        """Functions whose every call matters, since they change the world or a variable."""
        self._relevant: set[str] = set()
        """Variables that a change depends on."""
        self._decisive: set[ast.Call] = set()

    def decisive_calls(self, statements: list[ast.stmt]) -> set[ast.Call]:
        known = -1
        while known != len(self._relevant):
            known = len(self._relevant)
            self._block(statements)
        return self._decisive

    def _depend_on(self, *nodes: ast.AST) -> None:
        for node in nodes:
            self._relevant |= names_in(node)
            self._decisive.update(_calls(node, self._changers))

    def _block(self, nodes: Iterable[ast.AST]) -> bool:
        """Visits every node. Returns whether any of them matters to a change."""
        results = [self._visit(node) for node in nodes]
        return any(results)

    def _visit(self, node: ast.AST) -> bool:
        match node:
            case ast.FunctionDef(name):
                if name in self._relevant:
                    self._depend_on(*node.body)
                if name in self._actors:
                    self._block(node.body)
                return False
            case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                return self._guarded([test], [*body, *orelse], loops=isinstance(node, ast.While))
            case ast.IfExp(test, body, orelse):
                return self._guarded([test], [body, orelse])
            case ast.BoolOp(_, [first, *rest]):
                return self._guarded([first], [ast.BoolOp(node.op, rest)])
            case ast.For(target, items, body, orelse):
                if names_in(items) & self._relevant:  # Its items are parts of a relevant value.
                    self._relevant |= names_in(target)
                return self._guarded([items], [target, *body, *orelse])
            case ast.Match(subject, cases):
                guards = [case.guard for case in cases if case.guard]
                return self._guarded([subject, *guards], cases)
            case ast.Try(body, handlers, orelse, finalbody):
                return self._guarded(body, [*handlers, *orelse]) | self._block(finalbody)
            case ast.Assert(test):
                self._depend_on(test)
                return True
            case ast.Assign(targets, value):
                return self._assignment(targets, value)
            case ast.AugAssign(target, _, value) | ast.NamedExpr(target, value):
                return self._assignment([target], value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._assignment([target], value)
            case ast.Name(name, ast.Store()):
                return name in self._relevant
            case ast.Call(ast.Name(name)) if name in _STOP_EARLY and _calls(node, self._changers):
                self._depend_on(node)
                return True
            case _ if isinstance(node, _COMPREHENSIONS):
                parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
                return self._guarded(node.generators, parts, loops=True)
        if _is_call(node, self._actors) or _mutated(node) & self._relevant:
            self._depend_on(*self._inputs(node))
            return True
        return self._block(ast.iter_child_nodes(node)) or isinstance(node, _JUMPS)

    def _inputs(self, node: ast.AST) -> list[ast.AST]:
        inputs = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and _is_call(node, self._actors):
            inputs.remove(_callee(node))  # Calling a function is not depending on its result.
        return inputs

    def _guarded(
        self, conditions: Iterable[ast.AST], body: Iterable[ast.AST], *, loops: bool = False
    ) -> bool:
        """`conditions` decide whether `body` runs. In a loop they also decide their own return."""
        conditions = list(conditions)
        body_matters, conditions_matter = self._block(body), self._block(conditions)
        if body_matters or (loops and conditions_matter):
            self._depend_on(*conditions)
        return body_matters or conditions_matter

    def _assignment(self, targets: list[ast.expr], value: ast.expr) -> bool:
        stored = {name for target in targets for name in names_in(target)}
        is_alias = isinstance(value, ast.Name | ast.Subscript | ast.Attribute)
        if (is_alias and names_in(value) & self._relevant) or (
            len(targets) > 1 and stored & self._relevant
        ):
            self._relevant |= stored  # What alters the one alters the other.
        return self._guarded([value], targets)
