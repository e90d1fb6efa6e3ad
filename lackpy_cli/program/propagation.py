"""Rewrite a program for a rehearsal, so that it runs on past values that are not yet known.

An operation on an unknown value gives an unknown value. A branch or loop that such a value decides
is skipped, and the variables that it would set become unknown. If it could make a change or leave
early, it cannot be skipped: the rehearsal stops there, and the plan is partial.

Variables are followed by name, so an alias can hide one. The plan then shows a value that the real
run does not send, and the gate stops that call.
"""

import ast
from collections.abc import Collection, Iterator
from typing import Any

from lackpy_cli.program.instrument import HOST_SIGNAL, Signal
from lackpy_cli.program.syntax import expression, names_in, statements, with_callers
from lackpy_cli.program.unknown import CLOSE, OPEN

UNDECIDED = "SystemExit"
"""What the helpers raise where an unknown value must decide. Programs have no use for it."""
MAX_SEARCHED_ITEMS = 1000

HELPERS = f"""
_lp_doubts = [0]

def _lp_is(value):
    return isinstance(value, str) and "{OPEN}" in value

def _lp_holds(value):
    if isinstance(value, (list, dict, set)) and len(value) > {MAX_SEARCHED_ITEMS}:
        return False
    return "{OPEN}" in (value if isinstance(value, str) else repr(value))

def _lp_from(value):
    _lp_doubts[0] += 1
    source = repr(value).partition("{OPEN}")[2].partition("{CLOSE}")[0]
    return "{OPEN}computed from " + source.removeprefix("computed from ") + "{CLOSE}"

def _lp_known(value, is_unknown=_lp_is):
    if is_unknown(value):
        raise {UNDECIDED}(_lp_from(value))
    return value

def _lp_all_known(items):
    return [_lp_known(item) for item in _lp_known(items)]

def _lp_op(is_unknown, operation, *operands):
    for operand in operands:
        if is_unknown(operand):
            return _lp_from(operand)
    try:
        return operation(*operands)
    except {UNDECIDED} as unknown:
        return str(unknown)

def _lp_text(operation, *operands):
    try:
        return operation(*operands)
    except Exception:
        if not _lp_holds(operands):
            raise
        return _lp_from(operands)

def _lp_alter(method, receiver, *operands):
    return _lp_from(receiver) if _lp_is(receiver) else method(receiver, *operands)

def _lp_add_to(total, value):
    if isinstance(total, list):
        total += _lp_known(value)
        return total
    return _lp_text(lambda a, b: a + b, total, value)

def _lp_field(look_up, value, key):
    if not _lp_is(value) or _lp_is(key):
        return _lp_op(_lp_is, look_up, value, key)
    computed = _lp_from(value)
    source = value.removeprefix("{OPEN}").removesuffix("{CLOSE}")
    if value != "{OPEN}" + source + "{CLOSE}" or "{CLOSE}" in source or " " in source:
        return computed
    if isinstance(key, int):
        return "{OPEN}" + source + "[" + str(key) + "]{CLOSE}"
    is_word = isinstance(key, str) and key.replace("_", "a").isalnum()
    return "{OPEN}" + source + "." + key + "{CLOSE}" if is_word else computed
"""

_STORES = {"add", "append", "appendleft", "insert", "setdefault"}
_SEARCHES_AND_ALTERS = {"discard", "remove", "sort"}
_ALTERS = {"clear", "extend", "pop", "popitem", "popleft", "reverse", "update"}
_ALTERS |= _STORES | _SEARCHES_AND_ALTERS
_MAKES_TEXT = {"str", "dumps", "format"}
# These move their items about, and never look at one.
_KEEPS_ITEMS = {"dict", "enumerate", "iter", "len", "list", "reversed", "tuple", "zip"}
_KEEPS_ITEMS |= {"copy", "deepcopy", "get", "items", "join", "keys", "values"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_HEADS: dict[type, str] = {
    ast.If: "test",
    ast.Assert: "test",
    ast.For: "iter",
    ast.Match: "subject",
    ast.Assign: "value",
    ast.AugAssign: "value",
}
"""The expression that a statement evaluates first, and once."""


def propagate_unknowns(
    tree: ast.Module,
    changes: Collection[str],
    tools: Collection[str],
    variables: Collection[str],
    *,
    from_the_start: bool,
) -> None:
    """Unless `from_the_start`, what runs before the first change stays as it is, and as quick."""
    rewriter = _Rewriter(tree, changes, tools, variables)
    body: list[ast.stmt] = []
    started = from_the_start or rewriter.changes_are_hidden
    for statement in tree.body:
        started = started or bool(names_in(statement) & rewriter.changers)
        defines = any(isinstance(node, _DEFINITIONS) for node in ast.walk(statement))
        body += rewriter.statement(statement) if started or defines else [statement]
    changing = [index for index, each in enumerate(body) if names_in(each) & rewriter.changers]
    end = changing[-1] + 1 if changing else 0
    # The value of a program is that of its last statement, so no signal may follow that one.
    if end < len(body) and not rewriter.changes_are_hidden:
        body[end:end] = statements(f'{HOST_SIGNAL}("{Signal.NO_MORE_CHANGES}")', body[end])
    tree.body = body


def _known(node: ast.expr, *, throughout: bool = False) -> ast.expr:
    return expression("_lp_known(IT, _lp_holds)" if throughout else "_lp_known(IT)", IT=node)


def _is_nested(target: ast.expr) -> bool:
    """Whether it unpacks the items of its value too, as `(a, b), c` does."""
    return any(isinstance(each, ast.Tuple | ast.List) for each in getattr(target, "elts", ()))


def _known_items(items: ast.expr, target: ast.expr) -> ast.expr:
    """A loop that unpacks each item must know each."""
    if isinstance(target, ast.Name):
        return _known(items)
    if _is_nested(target):
        return _known(items, throughout=True)
    return expression("_lp_all_known(ITEMS)", ITEMS=items)


def _assigned(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    for child in ast.iter_child_nodes(node):
        if not (isinstance(node, ast.comprehension) and child is node.target):
            yield from _assigned(child)


def _altered(tree: ast.AST) -> Iterator[str]:
    """The variables whose object is changed in place."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(receiver, method)) if method in _ALTERS:
                pass
            case ast.Subscript(receiver, _, ast.Store() | ast.Del()):
                pass
            case ast.Attribute(receiver, _, ast.Store()):
                pass
            case _:
                continue
        while isinstance(receiver, ast.Subscript | ast.Attribute):
            receiver = receiver.value
        if isinstance(receiver, ast.Name):
            yield receiver.id


def _has_effects(function: ast.FunctionDef) -> bool:
    kinds = ast.Global | ast.Nonlocal | ast.Raise | ast.Assert
    reaches_out = any(isinstance(node, kinds) for node in ast.walk(function))
    return reaches_out or not {*_altered(function)} <= {*_assigned(function)}


def _leaves(node: ast.AST, jumps: tuple[type, ...]) -> bool:
    """Whether one of these statements can take control out of `node`."""
    if isinstance(node, ast.For | ast.While):
        jumps = tuple(jump for jump in jumps if jump not in (ast.Break, ast.Continue))
    inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, _DEFINITIONS))
    return isinstance(node, jumps) or any(_leaves(child, jumps) for child in inner)


def _are_hidden(tree: ast.AST, changers: set[str]) -> bool:
    """Whether a changing function is passed around, so that its calls cannot be found by name."""
    called: set[ast.expr] = set()
    for node in ast.walk(tree):  # A call comes before its own parts.
        match node:
            case ast.Call(ast.Name("map"), [function, *_]) | ast.Call(function):
                called.add(function)
            case ast.Name(name) if name in changers and node not in called:
                return True
            case ast.Lambda() | ast.ClassDef() if names_in(node) & changers:
                return True
    return False


class _Swap(ast.NodeTransformer):
    def __init__(self, replacements: dict[ast.expr, ast.expr]) -> None:
        self._replacements = replacements

    def visit(self, node: Any) -> Any:
        return self._replacements.get(node) or self.generic_visit(node)


class _Rewriter(ast.NodeTransformer):
    def __init__(
        self,
        tree: ast.Module,
        changes: Collection[str],
        tools: Collection[str],
        variables: Collection[str],
    ) -> None:
        nodes = list(ast.walk(tree))
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
        self.changers = with_callers(tree, changes)
        self.changes_are_hidden = _are_hidden(tree, self.changers)
        self._actors = with_callers(
            tree, {*changes, *(f.name for f in functions if _has_effects(f))}
        )
        """Functions that cannot be skipped, since they make a change, alter a variable or raise."""
        self._callers = with_callers(tree, tools)
        self._variables = {*variables, *(node.arg for node in nodes if isinstance(node, ast.arg))}
        self._variables |= {
            node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Store
        }
        self._own = {*tools, *self._variables, *(function.name for function in functions)}
        self._result = tree.body[-1] if tree.body else None
        self._locals: set[str] | None = None
        """The variables of the function that is being rewritten, if one is."""
        self._tries = 0

    def visit(self, node: Any) -> Any:
        return self.statement(node) if isinstance(node, ast.stmt) else super().visit(node)

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        before: list[ast.stmt] = []
        head = _HEADS.get(type(node))
        if head and self._acts(getattr(node, head)):
            # With its change made beforehand, the rest of the statement may be skipped.
            before = statements("_lp_head = HEAD", node, HEAD=self.visit(getattr(node, head)))
            setattr(node, head, expression("_lp_head"))
        is_result = node is self._result and isinstance(node, ast.Expr)
        is_declaration = isinstance(node, (*_DEFINITIONS, ast.Global, ast.Nonlocal, ast.Pass))
        names = None if is_result or is_declaration else self._if_skipped([node])
        rewritten = super().visit(node)
        rewritten = rewritten if isinstance(rewritten, list) else [rewritten]
        if names is None:
            return before + rewritten
        template = f"try:\n BODY\nexcept {UNDECIDED} as _lp_why:\n {names} = str(_lp_why)"
        return before + statements(template, node, BODY=rewritten)

    def _acts(self, node: ast.AST) -> bool:
        if self.changes_are_hidden:
            return any(isinstance(each, ast.Call) for each in ast.walk(node))
        return bool(names_in(node) & self._actors)

    def _if_skipped(self, nodes: list[Any], *, may_raise: bool = False) -> str | None:
        """The variables that become unknown, as `a = b`; None if the nodes cannot be skipped."""
        jumps: tuple[type, ...] = (ast.Break, ast.Continue, ast.Return)
        jumps += () if may_raise else (ast.Raise, ast.Assert)
        if any(self._acts(node) or _leaves(node, jumps) for node in nodes):
            return None
        altered = {name for node in nodes for name in _altered(node)}
        if self._locals is not None and not altered <= self._locals:
            return None
        assigned = {name for node in nodes for name in _assigned(node)}
        return " = ".join(sorted({"_lp_skipped", *altered, *assigned}))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        outer, self._locals = self._locals, {*_assigned(node)}
        self.generic_visit(node)
        self._locals = outer
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        for method in node.body:
            if isinstance(method, ast.FunctionDef):
                self.visit_FunctionDef(method)
        return node

    def _decided_by_test(self, node: ast.If | ast.While | ast.Assert) -> ast.stmt:
        self.generic_visit(node)
        node.test = _known(node.test)
        return node

    visit_If = visit_While = visit_Assert = _decided_by_test

    def visit_For(self, node: ast.For) -> ast.stmt:
        self.generic_visit(node)
        node.iter = _known_items(node.iter, node.target)
        return node

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        self.generic_visit(node)
        node.subject = _known(node.subject, throughout=True)
        for case in node.cases:
            case.guard = case.guard and _known(case.guard)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        for target in node.targets:
            if isinstance(target, ast.Tuple | ast.List):
                node.value = _known(node.value, throughout=_is_nested(target))
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        self.generic_visit(node)
        node.exc = node.exc and _known(node.exc)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt | list[ast.stmt]:
        if any(isinstance(each, ast.Call) for each in ast.walk(node.target)):
            self.generic_visit(node)  # Its target may be evaluated only once.
            node.value = _known(node.value)
            return node
        old = expression(ast.unparse(node.target))
        if isinstance(node.op, ast.Add):
            new = expression("_lp_add_to(OLD, VALUE)", OLD=old, VALUE=node.value)
        else:
            new = ast.BinOp(old, node.op, node.value)
        return statements("IT = NEW", node, IT=self.visit(node.target), NEW=self.visit(new))

    def visit_Try(self, node: ast.Try) -> ast.stmt | list[ast.stmt]:
        """Whether a handler runs is unknown once the body has met an unknown value or outcome."""
        names = self._if_skipped([*node.handlers, *node.orelse], may_raise=True)
        doubts = "_lp_doubts[0]"
        if any(names_in(each) & self._callers for each in node.body):
            doubts += f' + {HOST_SIGNAL}("{Signal.COUNT_UNKNOWN}")'
        self.generic_visit(node)
        if not node.handlers:
            return node
        self._tries += 1
        count, unknown = f"_lp_doubts_{self._tries}", f'"{OPEN}whether a call fails{CLOSE}"'
        then = f"raise {UNDECIDED}({unknown})" if names is None else f"{names} = {unknown}"
        node.finalbody[:0] = statements(f"if {doubts} > {count}:\n {then}", node)
        node.handlers.insert(
            0, ast.ExceptHandler(expression(UNDECIDED), None, statements("raise", node))
        )
        return [*statements(f"{count} = {doubts}", node), node]

    def _apply(self, helper: str, node: ast.expr, operands: list[ast.expr]) -> ast.expr:
        """`helper(lambda operands: node, operands)`, or `node` with operands that must be known.

        The helper may skip the lambda, so that form is only for one that has no effects.
        """
        operands = [each for each in operands if self._may_be_unknown(each)]
        parameters = {each: expression(f"_lp_{index}") for index, each in enumerate(operands)}
        body = _Swap(parameters).visit(node)
        alters = "_lp_alter" not in helper and any(_altered(body))
        if self._acts(body) or alters or any(_assigned(body)):
            guarded = {name: _known(each) for each, name in parameters.items()}
            rewritten: ast.expr = _Swap(guarded).visit(body)
            return rewritten
        names = ", ".join(map(ast.unparse, parameters.values()))
        call: Any = expression(f"{helper}lambda {names}: BODY)", BODY=body)
        call.args += operands
        return ast.Call(call.func, call.args, [])

    def _may_be_unknown(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self._variables or node.id.startswith("_lp_")
        return not isinstance(node, ast.Constant | ast.Lambda | ast.Starred)

    def _operation(self, node: ast.expr, operands: list[Any], *, looks_inside: bool) -> ast.expr:
        helper = "_lp_op(_lp_holds, " if looks_inside else "_lp_op(_lp_is, "
        return self._apply(helper, node, list(filter(None, operands)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Mod):
            return self._apply("_lp_text(", node, [node.left, node.right])
        return self._operation(node, [node.left, node.right], looks_inside=False)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return self._operation(node, [node.operand], looks_inside=False)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        node.comparators[1:] = map(_known, node.comparators[1:])
        looks_inside = not isinstance(node.ops[0], ast.Is | ast.IsNot)
        return self._operation(node, [node.left, node.comparators[0]], looks_inside=looks_inside)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        node.values[1:-1] = map(_known, node.values[1:-1])
        return self._operation(node, node.values[:1], looks_inside=False)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return self._operation(node, [node.test], looks_inside=False)

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _known(node.value)
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        self.generic_visit(node)
        spread = [value for key, value in zip(node.keys, node.values, strict=True) if key is None]
        return self._operation(node, spread, looks_inside=False) if spread else node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        self.generic_visit(node)
        if node.format_spec is None:
            return node
        text = self._operation(ast.JoinedStr([node]), [node.value], looks_inside=False)
        return ast.FormattedValue(text, -1)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _known(node.value)
        elif self._may_be_unknown(node.value):
            return self._operation(node, [node.value], looks_inside=False)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _known(node.value)
            return node
        if isinstance(part := node.slice, ast.Slice):
            operands = [node.value, part.lower, part.upper, part.step]
            return self._operation(node, operands, looks_inside=False)
        if not self._may_be_unknown(node.value):  # A type, such as list[int].
            return node
        template = "_lp_field(lambda value, key: value[key], VALUE, KEY)"
        return expression(template, VALUE=node.value, KEY=part)

    def _loops(self, node: Any) -> None:
        self.generic_visit(node)
        for loop in node.generators:
            loop.iter = _known_items(loop.iter, loop.target)
            loop.ifs = list(map(_known, loop.ifs))

    def _comprehension(self, node: Any) -> ast.expr:
        self._loops(node)
        return self._operation(node, node.generators[0].iter.args[:1], looks_inside=False)

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name("any" | "all" | "next" as kind), [ast.GeneratorExp() as it, *_]):
                self._loops(it)  # It must stay a generator, which stops at the deciding item.
                it.elt = it.elt if kind == "next" else _known(it.elt)
                node.args[1:] = map(self.visit, node.args[1:])
                return self._operation(node, [], looks_inside=False)
            case ast.Call(ast.Attribute(receiver, "get"), [key], []):
                template = "_lp_field(lambda value, key: value.get(key), VALUE, KEY)"
                if self._may_be_unknown(receiver) and not isinstance(key, ast.Starred):
                    return expression(template, VALUE=self.visit(receiver), KEY=self.visit(key))
        name, receivers, operands = self._visit_parts(node)
        if not receivers and (name in self._own or name.startswith("_lp_")):
            return self._call_of_own(node, name, operands)
        if name in _ALTERS and receivers:
            return self._alteration(node, name)
        if name in _MAKES_TEXT:
            return self._apply("_lp_text(", node, receivers + operands)
        if name in _KEEPS_ITEMS or (name == "map" and any(map(self._is_own, node.args[:1]))):
            positional = [each for each in operands if each in node.args]
            return self._operation(node, receivers + positional, looks_inside=False)
        return self._operation(node, receivers + operands, looks_inside=True)

    def _is_own(self, function: ast.expr) -> bool:
        return isinstance(function, ast.Lambda) or getattr(function, "id", "") in self._own

    def _visit_parts(self, node: ast.Call) -> tuple[str, list[ast.expr], list[ast.expr]]:
        """The function's name, its receiver if it has one, and its arguments that are values."""
        name, receivers, operands = getattr(node.func, "id", ""), [], []
        if isinstance(node.func, ast.Attribute):
            name, node.func.value = node.func.attr, self.visit(node.func.value)
            receivers.append(node.func.value)
        else:
            node.func = self.visit(node.func)
        for index, value in enumerate(node.args):
            if index == 0 and name in ("map", "filter"):
                self._visit_function(value, decides=name == "filter")
            else:
                node.args[index] = self.visit(value)
                operands.append(node.args[index])
        for keyword in node.keywords:
            if keyword.arg == "key" and name in ("sorted", "sort", "min", "max"):
                self._visit_function(keyword.value, decides=True)
            elif keyword.arg is None:
                keyword.value = _known(self.visit(keyword.value))
            else:
                keyword.value = self.visit(keyword.value)
                operands.append(keyword.value)
        return name, receivers, operands

    def _visit_function(self, node: ast.expr, *, decides: bool) -> None:
        if isinstance(node, ast.Lambda):
            self.generic_visit(node)
            node.body = _known(node.body) if decides else node.body

    def _call_of_own(self, node: ast.Call, name: str, operands: list[ast.expr]) -> ast.expr:
        """Tools and the program's own functions take unknown values as they are."""
        if self._acts(node.func) or self.changes_are_hidden or name.startswith("_lp_"):
            return node
        return self._apply("_lp_op(lambda operand: False, ", node, operands)

    def _alteration(self, node: Any, method: str) -> ast.expr:
        operands = [node.func.value, *node.args]
        if not self._may_be_unknown(node.func.value):
            return self._operation(node, operands, looks_inside=False)
        if method not in _STORES:
            node.args = [_known(each) for each in node.args]
        if method in _SEARCHES_AND_ALTERS:
            node.func.value = _known(node.func.value, throughout=True)
        return self._apply("_lp_alter(", node, operands)
