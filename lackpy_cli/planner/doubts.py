"""A reason to think that a program which runs is not the one that was asked for.

Each comes from comparing the program with the request (request.py) or with what its rehearsal
showed (evidence.py). None knows a domain.
"""

import ast
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

FATAL, STRONG, MILD, SLIGHT = math.inf, 6.0, 3.0, 1.5
"""Weights in nats: how much less likely a program may be and still be preferred for lacking it."""


class Doubt(NamedTuple):
    reason: str
    weight: float
    culprit: str = ""
    """Text in the program that is at fault; a better program differs there or before."""
    wanted: str = ""
    """Text that a better program would hold."""
    hint: str = ""
    """What to add to the intent, to lead the model there."""


def constants(node: ast.expr) -> Iterator[Any]:
    match node:
        case ast.Constant(value) | ast.UnaryOp(operand=ast.Constant(value)):
            yield value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(values=items):
            for item in items:
                yield from constants(item)
