"""Doubts that a rehearsal raises: about the data that a program read, and what it made of them."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from lackpy_cli.core.spec.specs import ABSENT
from lackpy_cli.core.text.values import dumps
from lackpy_cli.planner.doubts import MILD, STRONG, Doubt, constants
from lackpy_cli.planner.uses import ACTION
from lackpy_cli.program.check import parse
from lackpy_cli.program.plan import Forecast, Reads

MAX_VALUES = 20_000
MAX_CATEGORY = 24
EACH = "for each of them"
"""The hint for a program that takes a list for one item."""


def among(value: Any, field: Any) -> str:
    """The hint for a value in a field that is a list, worded as the examples are."""
    return f"with {value} in their {field}"


class Categories(dict[str, list[str]]):
    """Short texts in the records read so far, such as a state or a label, and their fields."""

    def __init__(self, reads: Reads) -> None:
        self._lists: set[str] = set()
        pending: list[tuple[str, Any]] = [
            ("", step.result) for step in reads.values() if isinstance(step.result, list)
        ]
        for count, (field, value) in enumerate(pending):
            if isinstance(value, dict) and count < MAX_VALUES:
                pending += value.items()
            elif isinstance(value, list) and count < MAX_VALUES:
                self._lists.add(field)
                pending += [(field, item) for item in value]
            elif isinstance(value, str) and len(value) <= MAX_CATEGORY:
                self[value] = list({*self.get(value, ()), field})

    def hint(self, value: str) -> str:
        """Only where one field alone holds the value is that a safe hint."""
        match self.get(value):
            case [field] if field:
                return among(value, field) if field in self._lists else f"with {field} {value}"
        return ""


def misplaced(tree: ast.AST, categories: Categories) -> Iterator[Doubt]:
    """A value sought in one field, which the data has only in others."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare(
                ast.Subscript(_, ast.Constant(key)), [ast.Eq()], [ast.Constant(value)]
            ) | ast.Compare(
                ast.Constant(value), [ast.In()], [ast.Subscript(_, ast.Constant(key))]
            ) if isinstance(value, str) and value in categories:
                if not any(value in text and key in keys for text, keys in categories.items()):
                    yield Doubt(
                        f"{value!r} is no {key!s}", MILD, value, hint=categories.hint(value)
                    )


def misdirected(seen: Forecast, categories: Categories) -> Iterator[Doubt]:
    """A change is given, for some field, a value that the data has only in others."""
    fields = {field for holders in categories.values() for field in holders}
    for call in seen.plan:
        for name, value in list(call.args.items())[:1]:  # The first says what is to change.
            if name in fields and name not in categories.get(str(value), [name]):
                hint = f"{EACH} {categories.hint(str(value))}".strip()
                yield Doubt(f"{value!r} is no {name}", STRONG, str(value), hint=hint)


def excludes_nothing(tree: ast.AST, seen: Forecast) -> Iterator[Doubt]:
    """Ruling out a value that the data never has is a filter in name only."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.NotEq):
            for value in constants(node.comparators[0]):
                results = (dumps(step.result) for step in seen.steps)
                if isinstance(value, str) and not any(dumps(value) in text for text in results):
                    yield Doubt(f"nothing is {value!r}", MILD, value)


def idle(seen: Forecast, *, changes: bool) -> Iterator[Doubt]:
    """A filter on the wrong field, or for the wrong value, usually finds nothing."""
    if seen.plan:
        return
    if changes:
        yield Doubt("it would change nothing", MILD)
    elif seen.output is None:
        yield Doubt("it gives no answer", MILD)
    elif seen.output in ([], {}, "") or (seen.output == 0 and seen.output is not False):
        yield Doubt("it finds nothing", MILD)


def unlike(returns: str, seen: Forecast, *, changes: bool) -> Iterator[Doubt]:
    """The result is not of the type that the model itself expected."""
    if changes != (returns in (ACTION, "None")):
        mismatch = (
            "changes things unasked" if changes else "only reads, where a change is asked for"
        )
        yield Doubt(f"it {mismatch}", STRONG)
    elif not changes and seen.output not in (ABSENT, None) and not _is_a(returns, seen.output):
        yield Doubt(f"its result is no {returns}", MILD)


def _is_a(kind: str, value: Any) -> bool:
    """Roughly: only whether it is a list, and whether of records, can be held against it."""
    if kind == "Any" or "|" in kind:
        return True
    if isinstance(value, list) != kind.startswith("list"):
        return False
    sample = next(iter(value), None) if isinstance(value, list) else value
    item = kind.removeprefix("list").strip("[]")
    is_plain = item in ("int", "float", "str", "bool")
    return sample is None or item in ("", "Any") or is_plain != isinstance(sample, dict | list)


def arbitrary(code: str, seen: Forecast, rehearse: Callable[[str], Forecast]) -> Iterator[Doubt]:
    """It takes the first of several matches, and the last would give something else."""
    tree, flipped = parse(code), False
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(ast.Call(ast.Attribute() | ast.Name("sorted"))):
                pass  # Its order means something.
            case ast.Subscript(ast.Call() | ast.ListComp() | ast.Name(), ast.Constant(0)):
                node.slice, flipped = ast.Constant(-1), True
    if flipped and not (other := rehearse(ast.unparse(tree))).error:
        if other.plan != seen.plan:
            yield Doubt("it acts on only the first of several", STRONG, "[0", hint=EACH)
        elif other.output != seen.output:
            yield Doubt("it gives only the first of several", MILD, "[0")
