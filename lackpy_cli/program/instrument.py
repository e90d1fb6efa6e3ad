"""Add signals to a program, by which it tells its host that a loop that reads begins.

The host may then run a throwaway copy of the sandbox through that loop, to learn which reads it
can make side by side.
"""

import ast
import copy
from collections.abc import Mapping
from enum import StrEnum

from lackpy_cli.program.syntax import expression, names_in, statements, with_callers
from lackpy_cli.spec.specs import ToolSpec

HOST_SIGNAL = "_lackpy_signal"
MAX_COPIED_LOOPS = 200
MAX_COPIED_ITEMS = 1000


class Signal(StrEnum):
    NO_MORE_CHANGES = "no more changes"
    COUNT_UNKNOWN = "count unknown"
    """The answer is how many calls so far have an unknown outcome."""
    LOOP = "loop"
    """A loop that reads begins. The answer is true in the copy, and false in the real sandbox."""
    NEXT_ITEM = "next item"
    LOOP_END = "loop end"


SIGNAL_HELPERS = f"""
_lp_loops = [0]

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
    if reading := specs.keys() - changing:
        # A loop that pauses between its reads does so to spare a server.
        sequential = with_callers(tree, {*changing, "sleep"})
        _ReadAhead(with_callers(tree, reading), sequential).visit(tree)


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
