"""Doubts from comparing a program with the words of the request."""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from lackpy_cli.catalog.search import FILLER, split_words, stem, terms
from lackpy_cli.core.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.core.spec.types import parse_type
from lackpy_cli.planner.doubts import FATAL, MILD, SLIGHT, STRONG, Doubt, constants
from lackpy_cli.planner.evidence import Categories, among
from lackpy_cli.planner.uses import MADE_UP
from lackpy_cli.program.check import call_arguments
from lackpy_cli.program.plan import Plan

SCALES = (1, 100, 1e3, 1e6, 1e-3, 1e-6, 1e-9)
"""From a number in a program to the one that was said: 5 per cent, 2 mm, 3 million."""

_NUMERALS = "zero one two three four five six seven eight nine ten eleven twelve"
_COUNTING = {word: number for number, word in enumerate(_NUMERALS.split())}
_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?:[eE][-+]?\d+)?")
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]+)"|'([^']+)'|“([^”]+)”)(?!\w)""")
_COUNT = re.compile(r"\bnumber of (?!the\b|an?\b)", re.I)
_ONE_OF_MANY = re.compile(r"\b(first|top|any|last|next|best|most|least|\w{3,}est)\b", re.I)


class Request:
    """An intent and its kit, taken apart once."""

    def __init__(self, intent: str, specs: Mapping[str, ToolSpec]) -> None:
        self.singles_out = bool(_ONE_OF_MANY.search(intent))
        self._specs = specs
        self._words = split_words(intent)
        self._stems = {stem(word) for word in self._words}
        self._quoted = ["".join(groups) for groups in _QUOTED.findall(intent)]
        self._unquoted = _QUOTED.sub(" ", intent)
        # A word that says to count, or opens the request as a tool's verb, names no data.
        asked = terms(_COUNT.sub("", self._unquoted))
        verbs = [split_words(name)[:1] for name in specs]
        self._asked = set(asked[1:] if self._words[:1] in verbs else asked)
        self._numbers = _numbers_in(intent) | {float(w) for w in self._words if w.isdecimal()}
        self._numbers |= {_COUNTING[word] for word in self._words if word in _COUNTING}
        self._args = [arg for spec in specs.values() for arg in spec.args]
        self._choices = {c for arg in self._args for c in arg.enum or () if isinstance(c, str)}

    def doubts(self, tree: ast.AST, tools: list[ToolSpec], data: Categories) -> Iterator[Doubt]:
        yield from self._invented(tree)
        yield from self._unasked(tree)
        yield from self._values_left_out(tree)
        yield from self._words_left_out(tree, tools, data)
        for spec in tools:
            if not spec.read_only and not self._stems & _vocabulary(spec):
                yield Doubt(f"nothing in the request points to {spec.name}", SLIGHT, spec.name)

    def unexplained(self, tree: ast.AST, tools: list[ToolSpec]) -> float:
        """The share of the intent's words that neither the program nor its tools have."""
        known = set(terms(" ".join(map(str, _values(tree))))).union(*map(_vocabulary, tools))
        asked = {term for term in terms(" ".join(self._words)) if term.isalpha()}
        return len(asked - known) / (len(asked) or 1)

    def way_to(self, field: str, code: str) -> str:
        """A hint at the tool, if the code lacks one, whose records have this field."""
        holders = [name for name, spec in self._specs.items() if field in _fields_read(spec)]
        unused = holders and not any(name in code for name in holders)
        return f"{holders[0]} gives the {field}" if unused else ""

    def listers(self, plan: Plan) -> list[str]:
        """The tools that show, with no argument, the things which a plan names by a text."""
        firsts = (pair for call in plan for pair in list(call.args.items())[:1])
        fields = {name for name, value in firsts if isinstance(value, str)}
        free = (spec for spec in self._specs.values() if not any(a.required for a in spec.args))
        return [spec.name for spec in free if fields & _fields_read(spec)]

    def _arguments(self, tree: ast.AST) -> Iterator[tuple[ArgSpec, ast.expr]]:
        for node in ast.walk(tree):
            match node:
                case ast.Call(ast.Name(name)) if name in self._specs:
                    given = call_arguments(spec := self._specs[name], node) or {}
                    yield from ((arg, given[arg.name]) for arg in spec.args if arg.name in given)

    def _invented(self, tree: ast.AST) -> Iterator[Doubt]:
        """Constants that the intent does not give."""
        passed = [v for a, node in self._arguments(tree) for v in constants(node) if v != a.default]
        tests = [node for node in ast.walk(tree) if isinstance(node, ast.Compare)]
        sides = [side for test in tests for side in (test.left, *test.comparators)]
        for value in [*passed, *(v for side in sides for v in constants(side) if v != 0)]:
            if weight := self._strangeness(value):
                yield Doubt(f"{value!r} is not in the request", weight, str(value))
        for value in _values(tree):
            if {*split_words(str(value))} & MADE_UP - {*self._words}:
                yield Doubt(f"{value!r} is not in the request", FATAL, str(value))

    def _unasked(self, tree: ast.AST) -> Iterator[Doubt]:
        """Idioms that give a likely number or list, though not the one that was asked for."""
        for node in ast.walk(tree):
            match node:
                case ast.Call(
                    ast.Name("sum"),
                    [ast.GeneratorExp(ast.Subscript(_, ast.Constant(str(key))))]
                    | [ast.ListComp(ast.Subscript(_, ast.Constant(str(key))))],
                ) if self._asked.isdisjoint(terms(key)):
                    yield Doubt(f"nothing in the request points to the field {key!r}", SLIGHT, key)
                case ast.Compare(
                    ast.Subscript(_, ast.Constant(key)), [ast.Eq()], [ast.List([ast.Constant(one)])]
                ):
                    reason = f"it skips those with more {key!s} than {one!r}"
                    yield Doubt(reason, MILD, hint=among(one, key))

    def _strangeness(self, value: Any) -> float:
        if isinstance(value, str):
            said = list(map(self._is_said, split_words(value)))
            if all(said):
                return 0
            return SLIGHT if any(said) else MILD if value in self._choices else STRONG
        if type(value) not in (int, float) or any(_means(value, n) for n in self._numbers):
            return 0
        return MILD if value in (0, 1) else STRONG

    def _is_said(self, word: str) -> bool:
        if stem(word) in self._stems or (word.isdecimal() and float(word) in self._numbers):
            return True
        if len(word) > 3:
            longer = (other for other in self._words if len(other) > 3)
            return any(other.startswith(word) or word.startswith(other) for other in longer)
        abbreviation = re.compile(".*".join(map(re.escape, word)))
        initials = "".join(other[0] for other in self._words)
        return word.isalpha() and (word in initials or any(map(abbreviation.match, self._words)))

    def _values_left_out(self, tree: ast.AST) -> Iterator[Doubt]:
        text = " ".join(map(str, _values(tree)))
        for phrase in self._quoted:
            if phrase.lower() not in text.lower():
                yield Doubt(f"it ignores {phrase!r}", STRONG, wanted=phrase)
        written = _numbers_in(text.replace("-", " "))
        for said in _NUMBER.findall(self._unquoted):
            (number,) = _numbers_in(said)
            if said not in text and not any(_means(value, number) for value in written):
                yield Doubt(f"it ignores {said}", STRONG, wanted=said)

    def _words_left_out(
        self, tree: ast.AST, tools: list[ToolSpec], data: Categories
    ) -> Iterator[Doubt]:
        """Choices, categories and fields that the intent names and the program ignores."""
        arguments = list(self._arguments(tree))
        texts = [*map(str, _values(tree)), *(arg.name for arg, _ in arguments)]
        used = set(terms(" ".join([*texts, *(f"{s.name} {s.returns}" for s in tools)])))

        def ignored(text: str) -> bool:
            return (words := set(terms(text))) <= self._asked and not words <= used

        defaults = [arg.default for arg in self._args]
        for value in sorted(filter(ignored, self._choices | data.keys())):
            if value not in defaults:
                yield Doubt(f"it ignores {value!r}", STRONG, wanted=value, hint=data.hint(value))
        records = [record for spec in self._specs.values() for record in spec.types.values()]
        for field in sorted(filter(ignored, {key for record in records for key in record})):
            hint = self.way_to(field, ast.unparse(tree))
            yield Doubt(f"it ignores the field {field!r}", MILD, wanted=field, hint=hint)
        free = [str(v) for arg, node in arguments if not arg.enum for v in constants(node)]
        # Elsewhere than in a plain search, a longer text could pass for a name and do harm.
        searches = len(arguments) == 1 and all(spec.read_only for spec in tools)
        for text, following in self._cut_short(free, used):
            hint = f'"{text} {following}"' if searches else ""
            yield Doubt(f"it ignores {following!r}", SLIGHT, wanted=stem(following), hint=hint)

    def _cut_short(self, texts: list[str], used: set[str]) -> Iterator[tuple[str, str]]:
        """Each text after which the intent goes on with a word that nothing explains."""
        explained = used.union(*map(_vocabulary, self._specs.values()))
        texts = [text for text in texts if re.fullmatch("[a-z ]+", text)]  # A name is whole.
        for word, following in pairwise(re.findall(r"\w+|[^\w\s]", self._unquoted.lower())):
            if following not in FILLER and set(terms(following)) - explained:
                yield from ((text, following) for text in texts if text.split()[-1:] == [word])


def _values(tree: ast.AST) -> list[Any]:
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]


def _numbers_in(text: str) -> set[float]:
    return {float(number.replace(",", "")) for number in _NUMBER.findall(text)}


def _means(written: float, said: float) -> bool:
    return any(math.isclose(written * scale, said) for scale in SCALES)


def _vocabulary(spec: ToolSpec) -> set[str]:
    return set(terms(f"{spec.name} {spec.description} {' '.join(spec.arg_names)} {spec.types}"))


def _fields_read(spec: ToolSpec) -> set[str]:
    records = parse_type(spec.returns).names() if spec.read_only else ()
    return {field for record in records for field in spec.types.get(record, ())}
