"""Reasons to think that a program which runs is not the one that was asked for.

Each compares the program with the intent, the kit or the data that it read. None knows a domain.
"""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from lackpy_cli.catalog.search import split_words, stem, terms
from lackpy_cli.core.specs import ABSENT, ToolSpec
from lackpy_cli.core.types import parse_type
from lackpy_cli.planner.examples import ACTION, MADE_UP
from lackpy_cli.program.check import call_arguments, parse
from lackpy_cli.program.plan import Forecast, Reads

FATAL, STRONG, MILD, SLIGHT = math.inf, 6.0, 3.0, 1.5
"""Weights in nats: how much less likely a program may be and still be preferred for lacking it."""

MAX_VALUES = 20_000
MAX_CATEGORY = 24
_COUNTING = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?:[eE][-+]?\d+)?")
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]+)"|'([^']+)'|“([^”]+)”)(?!\w)""")


class Doubt(NamedTuple):
    reason: str
    weight: float
    culprit: str = ""
    """Text in the program that is at fault; a better program differs there or before."""
    wanted: str = ""
    """Text that a better program would hold."""
    hint: str = ""
    """What to add to the intent, to lead the model there."""


class Request:
    """An intent and its kit, taken apart once."""

    def __init__(self, intent: str, specs: Mapping[str, ToolSpec], reads: Reads) -> None:
        self.intent = intent
        self.specs = specs
        self._reads = reads
        self.words = split_words(intent)
        self.stems = {stem(word) for word in self.words}
        self.quoted = ["".join(groups) for groups in _QUOTED.findall(intent)]
        self._unquoted = _QUOTED.sub(" ", intent)
        self.numbers = {float(text.replace(",", "")) for text in _NUMBER.findall(intent)}
        self.numbers |= {float(word) for word in self.words if word.isdecimal()}
        self.numbers |= {float(_COUNTING.index(word)) for word in self.words if word in _COUNTING}
        self.fields = {
            key for spec in specs.values() for record in spec.types.values() for key in record
        }
        self.choices = {
            c for s in specs.values() for a in s.args for c in a.enum or () if isinstance(c, str)
        }

    def doubts(self, code: str, returns: str, seen: Forecast | None) -> list[Doubt]:
        tree = parse(code)
        tools = [
            self.specs[node.id]
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and node.id in self.specs
        ]
        if not tools:
            return [Doubt("it uses no tool", FATAL)]
        found = [
            *self._invented(tree),
            *self._left_out(tree, tools),
            *self._misplaced(tree),
            *self._unrelated(tools),
        ]
        found += [*self._idle(tools, seen), *_unlike(returns, tools, seen)] if seen else ()
        return list({doubt.reason: doubt for doubt in found}.values())

    def way_to(self, field: str, code: str) -> str:
        """A hint at the tool, if the code lacks one, whose records have this field."""
        holders = [
            name
            for name, spec in self.specs.items()
            if spec.read_only
            and any(
                field in spec.types.get(record, ()) for record in parse_type(spec.returns).names()
            )
        ]
        return (
            f"{holders[0]} gives the {field}"
            if holders and not any(name in code for name in holders)
            else ""
        )

    def _invented(self, tree: ast.AST) -> Iterator[Doubt]:
        """Constants that the intent does not give."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and {*split_words(str(node.value))} & MADE_UP - {
                *self.words
            }:
                yield Doubt(f"{node.value!r} is not in the request", FATAL, str(node.value))
        for node in ast.walk(tree):
            places: list[tuple[ast.expr, Any]] = []
            if isinstance(node, ast.Compare):
                places = [(side, None) for side in (node.left, *node.comparators)]
            elif (
                isinstance(node, ast.Call)
                and isinstance(node.func, ast.Name)
                and node.func.id in self.specs
            ):
                spec = self.specs[node.func.id]
                given = call_arguments(spec, node) or {}
                places = [(given[arg.name], arg.default) for arg in spec.args if arg.name in given]
            for expression, default in places:
                for value in _constants(expression):
                    if value != default and (
                        weight := self._strangeness(value, isinstance(node, ast.Compare))
                    ):
                        yield Doubt(f"{value!r} is not in the request", weight, str(value))

    def _strangeness(self, value: Any, compared: bool) -> float:
        if isinstance(value, str):
            words = split_words(value)
            known = [word for word in words if self._is_said(word)]
            if len(known) == len(words):
                return 0
            return SLIGHT if known else MILD if value in self.choices else STRONG
        if isinstance(value, bool) or not isinstance(value, int | float):
            return 0
        scales = (1, 100, 1e-3, 1e-6, 1e-9)
        said = any(math.isclose(value * scale, n) for n in self.numbers for scale in scales)
        return 0 if said or (compared and value == 0) else MILD if value in (0, 1) else STRONG

    def _is_said(self, word: str) -> bool:
        if stem(word) in self.stems or (word.isdecimal() and float(word) in self.numbers):
            return True
        if len(word) > 3:
            return any(
                len(other) > 3 and (other.startswith(word) or word.startswith(other))
                for other in self.words
            )
        abbreviation = re.compile(".*".join(map(re.escape, word)))
        initials = "".join(other[0] for other in self.words)
        return word.isalpha() and (word in initials or any(map(abbreviation.match, self.words)))

    def _left_out(self, tree: ast.AST, tools: list[ToolSpec]) -> Iterator[Doubt]:
        """Things that the intent names and the program ignores."""
        values = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        text = " ".join(map(str, values))
        used = set(terms(text))
        for spec in tools:
            used |= set(terms(f"{spec.name} {spec.returns}"))
        for node in ast.walk(tree):
            if (
                isinstance(node, ast.Call)
                and isinstance(node.func, ast.Name)
                and node.func.id in self.specs
            ):
                used |= set(terms(" ".join(call_arguments(self.specs[node.func.id], node) or ())))
        for phrase in self.quoted:
            if phrase.lower() not in text.lower():
                yield Doubt(f"it ignores {phrase!r}", STRONG, wanted=phrase)
        numbers = {float(n.replace(",", "")) for n in _NUMBER.findall(text.replace("-", " "))}
        for said in _NUMBER.findall(self._unquoted):
            number = float(said.replace(",", ""))
            if said not in text and not any(
                math.isclose(number * s, n) for n in numbers for s in (1, 0.01, 1e3, 1e6, 1e9)
            ):
                yield Doubt(f"it ignores {said}", STRONG, wanted=said)
        asked = set(terms(self._unquoted))
        categories = self._categories()
        for value in sorted(self.choices | categories.keys()):
            if (
                (words := set(terms(value)))
                and words <= asked
                and not words <= used
                and not self._is_default(value)
            ):
                yield Doubt(
                    f"it ignores {value!r}", STRONG, wanted=value, hint=_where(value, categories)
                )
        for field in sorted(self.fields):
            if (words := set(terms(field))) and words <= asked and not words <= used:
                yield Doubt(
                    f"it ignores the field {field!r}",
                    MILD,
                    wanted=field,
                    hint=self.way_to(field, ast.unparse(tree)),
                )

    def _misplaced(self, tree: ast.AST) -> Iterator[Doubt]:
        """A value sought in one field, which the data has only in others."""
        for node in ast.walk(tree):
            match node:
                case ast.Compare(
                    ast.Subscript(slice=ast.Constant(field)), [ast.Eq()], [ast.Constant(str(value))]
                ) | ast.Compare(
                    ast.Constant(str(value)), [ast.In()], [ast.Subscript(slice=ast.Constant(field))]
                ):
                    categories = self._categories()
                    partly = any(
                        value in text and field in fields for text, fields in categories.items()
                    )
                    if value in categories and not partly:
                        yield Doubt(
                            f"{value!r} is no {field}", MILD, hint=_where(value, categories)
                        )

    def _is_default(self, value: str) -> bool:
        return any(arg.default == value for spec in self.specs.values() for arg in spec.args)

    def _categories(self) -> dict[str, list[str]]:
        """Short texts in the records read so far, such as a state or a label, and their fields."""
        found: dict[str, list[str]] = {}
        pending: list[tuple[str, Any]] = [
            ("", step.result) for step in self._reads.values() if isinstance(step.result, list)
        ]
        for count, (field, value) in enumerate(pending):
            if isinstance(value, dict | list) and count < MAX_VALUES:
                pending += (
                    value.items() if isinstance(value, dict) else [(field, item) for item in value]
                )
            elif (
                isinstance(value, str)
                and len(value) <= MAX_CATEGORY
                and field not in found.setdefault(value, [])
            ):
                found[value].append(field)
        return found

    def _unrelated(self, tools: list[ToolSpec]) -> Iterator[Doubt]:
        asked = set(terms(self.intent))
        for spec in tools:
            about = f"{spec.name} {spec.description} {' '.join(spec.arg_names)} {spec.types}"
            if not spec.read_only and not asked & set(terms(about)):
                yield Doubt(f"nothing in the request points to {spec.name}", SLIGHT, spec.name)

    def _idle(self, tools: list[ToolSpec], seen: Forecast) -> Iterator[Doubt]:
        """A filter on the wrong field, or for the wrong value, usually finds nothing."""
        if seen.plan:
            return
        if not all(spec.read_only for spec in tools):
            yield Doubt("it would change nothing", MILD)
        elif seen.output is None:
            yield Doubt("it gives no answer", MILD)
        elif seen.output in ([], {}, "") or (seen.output == 0 and seen.output is not False):
            yield Doubt("it finds nothing", MILD)


def _where(value: str, categories: Mapping[str, list[str]]) -> str:
    """Only where one field alone holds the value is that a safe hint."""
    fields = categories.get(value, [])
    return f"with {fields[0]} {value}" if len(fields) == 1 and fields[0] else ""


def _unlike(returns: str, tools: list[ToolSpec], seen: Forecast) -> Iterator[Doubt]:
    """The result is not of the type that the model itself expected."""
    changes = not all(spec.read_only for spec in tools)
    if changes != (returns in (ACTION, "None")):
        reason = (
            "it changes things unasked" if changes else "it only reads, where a change is asked for"
        )
        yield Doubt(reason, STRONG)
    elif not changes and seen.output is not ABSENT and seen.output is not None:
        listed = isinstance(seen.output, list)
        sample = next(iter(seen.output), None) if listed else seen.output
        item = returns.removeprefix("list").strip("[]")
        is_plain = item in ("int", "float", "str", "bool")
        fits = listed == returns.startswith("list") and (
            sample is None or item in ("", "Any") or is_plain != isinstance(sample, dict | list)
        )
        if not fits and returns != "Any" and "|" not in returns:
            yield Doubt(f"its result is no {returns}", MILD)


def _constants(node: ast.expr) -> Iterator[Any]:
    match node:
        case ast.Constant(value) | ast.UnaryOp(operand=ast.Constant(value)):
            yield value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(values=items):
            for item in items:
                yield from _constants(item)
