"""Add signals to a program, by which it tells its host where it is.

A rehearsal learns where it must stop. And before a loop that reads, the host may run a throwaway
copy of the sandbox through that loop, to learn which reads it can make side by side.
"""

import ast
import copy
from collections.abc import Collection, Mapping
from enum import StrEnum

from lackpy_cli.program.dependence import analyse, names_in, with_callers
from lackpy_cli.program.syntax import expression, statements
from lackpy_cli.spec.specs import ToolSpec

HOST_SIGNAL = "_lackpy_signal"
MAX_COPIED_LOOPS = 200
MAX_COPIED_ITEMS = 1000


class Signal(StrEnum):
    DECISIVE = "decisive"
    """What the call just made gave, or whether it failed, may decide a later change."""
    LAST_CHANGE = "last change"
    """The next changing call is the program's last."""
    NO_MORE_CHANGES = "no more changes"
    LOOP = "loop"
    """A loop that reads begins. The answer is true in the copy, and false in the real sandbox."""
    NEXT_ITEM = "next item"
    LOOP_END = "loop end"


SIGNAL_HELPERS = f"""
_lp_loops = [0]

def _lp_decisive(result):
    {HOST_SIGNAL}("{Signal.DECISIVE}")
    return result

def _lp_is_copy():
    _lp_loops[0] += 1
    return _lp_loops[0] <= {MAX_COPIED_LOOPS} and {HOST_SIGNAL}("{Signal.LOOP}")

def _lp_some(items):
    return [item for _, item in zip(range({MAX_COPIED_ITEMS}), items)]

def _lp_read_ahead(items, step):
    if _lp_is_copy():
        for item in _lp_some(items):
            {HOST_SIGNAL}("{Signal.NEXT_ITEM}")
            try:
                step(item)
            except KeyboardInterrupt:
                pass
        {HOST_SIGNAL}("{Signal.LOOP_END}")
    return items
"""
_COPY_OF_LOOP = f"""
{{items}} = ITEMS
if _lp_is_copy():
    for TARGET in _lp_some({{items}}):
        {HOST_SIGNAL}("{Signal.NEXT_ITEM}")
        try:
            BODY
        except KeyboardInterrupt:
            pass
    {HOST_SIGNAL}("{Signal.LOOP_END}")
"""


def instrument(tree: ast.Module, specs: Mapping[str, ToolSpec]) -> None:
    changing = {name for name, spec in specs.items() if not spec.read_only}
    if changing:
        _signal_changes(tree, changing)
    if reading := specs.keys() - changing:
        # A loop that pauses between its reads does so to spare a server.
        sequential = with_callers(tree, {*changing, "sleep"})
        _ReadAhead(with_callers(tree, reading), sequential).visit(tree)


def _signal_changes(tree: ast.Module, changing: Collection[str]) -> None:
    dependence = analyse(tree, changing)
    if dependence.decisive is None:
        for name in changing:
            wrapper = f"lambda *args, **named: _lp_decisive(_lp_bare_{name}(*args, **named))"
            tree.body[:0] = statements(
                f"_lp_bare_{name} = {name}\n{name} = {wrapper}", tree.body[0]
            )
        return
    _MarkDecisive(dependence.decisive).visit(tree)
    last = tree.body[dependence.last]
    # The value of a program is that of its last statement, so no signal may follow that one.
    if last is not tree.body[-1]:
        tree.body.insert(dependence.last + 1, _signal(Signal.NO_MORE_CHANGES, last))
    if dependence.last_is_one_call:
        tree.body.insert(dependence.last, _signal(Signal.LAST_CHANGE, last))


def _signal(signal: Signal, at: ast.stmt) -> ast.stmt:
    return statements(f'{HOST_SIGNAL}("{signal}")', at)[0]


class _MarkDecisive(ast.NodeTransformer):
    def __init__(self, calls: set[ast.Call]) -> None:
        self._calls = calls

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        return expression("_lp_decisive(CALL)", CALL=node) if node in self._calls else node


class _ReadAhead(ast.NodeTransformer):
    def __init__(self, readers: set[str], sequential: set[str]) -> None:
        self._readers = readers
        self._sequential = sequential
        self._loops = 0

    def _reads_for_every_item(self, *parts: ast.AST) -> bool:
        """A loop that can end early, or that changes things, keeps its reads in sequence."""
        nodes = [node for part in parts for node in ast.walk(part)]
        for node in nodes:
            if isinstance(node, ast.Break | ast.Return | ast.Raise):
                return False
            if isinstance(node, ast.Attribute) and node.attr == "sleep":
                return False
        names = {name for part in parts for name in names_in(part)}
        return bool(names & self._readers) and not names & self._sequential

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        body = copy.deepcopy(node.body) if self._reads_for_every_item(*node.body) else None
        self.generic_visit(node)
        if body is None:
            return [node]
        self._loops += 1
        items = f"_lp_items_{self._loops}"
        holes = {"ITEMS": node.iter, "TARGET": node.target, "BODY": body}
        before = statements(_COPY_OF_LOOP.format(items=items), node, **holes)
        node.iter = expression(items)
        return [*before, node]

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    ) -> ast.expr:
        original = copy.deepcopy(node)
        self.generic_visit(node)
        values = [part for part in ast.iter_child_nodes(original) if isinstance(part, ast.expr)]
        for index, loop in enumerate(node.generators):
            first, *inner = original.generators[index:]
            if self._reads_for_every_item(*first.ifs, *inner, *values):
                one_item = ast.comprehension(first.target, expression("[_lp_item]"), first.ifs, 0)
                step = ast.ListComp(ast.List(values), [one_item, *inner])
                template = "_lp_read_ahead(ITEMS, lambda _lp_item: STEP)"
                loop.iter = expression(template, ITEMS=loop.iter, STEP=copy.deepcopy(step))
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def visit_Call(self, node: ast.Call) -> ast.expr:
        key = next((keyword.value for keyword in node.keywords if keyword.arg == "key"), None)
        match node:
            case ast.Call(ast.Name("any" | "all" | "next"), [ast.GeneratorExp(), *_]):
                return node  # These stop at the deciding item.
            case ast.Call(ast.Name("map" | "filter"), [function, _]):
                return self._ahead_of(node, function, 1)
            case ast.Call(ast.Name("sorted" | "min" | "max"), [_]) if key:
                return self._ahead_of(node, key, 0)
        self.generic_visit(node)
        return node

    def _ahead_of(self, call: ast.Call, function: ast.expr, position: int) -> ast.expr:
        """For a builtin that calls `function` on each item of one of its arguments."""
        step = copy.deepcopy(function)
        self.generic_visit(call)
        if isinstance(step, ast.Name | ast.Lambda) and self._reads_for_every_item(step):
            items = call.args[position]
            call.args[position] = expression("_lp_read_ahead(ITEMS, STEP)", ITEMS=items, STEP=step)
        return call
