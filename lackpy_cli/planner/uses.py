"""A tool with made-up arguments, as the worked examples call it and speak of it."""

from functools import cached_property
from typing import Any

from lackpy_cli.catalog.search import split_words, terms
from lackpy_cli.core.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.core.spec.types import allows_null, parse_type
from lackpy_cli.program.signatures import literal, one_line, parameters, python_name

WORDS = ("Zephyr", "quill", "marlow", "Tundra")
NUMBERS = (73, 58, 96, 41)
FOLDER = "attic"
MADE_UP = frozenset([*map(str.lower, WORDS), *map(str, NUMBERS), FOLDER])
"""No real request is likely to hold these, so a program that does has copied an example."""

ACTION = "Action"
"""The type of a task that changes something."""

_NUMERIC = ("int", "float")


def spoken(name: str) -> str:
    return " ".join(split_words(name))


def plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return noun if noun.endswith("s") else f"{noun}s"


def _base(kind: str) -> str:
    return parse_type(kind).present.name


def sample(arg: ArgSpec, turn: int = 0) -> Any:
    word, number = WORDS[turn % len(WORDS)], NUMBERS[turn % len(NUMBERS)]
    kind, about = parse_type(arg.type).present, set(split_words(f"{arg.name} {arg.description}"))
    if arg.enum:
        choice = next((value for value in reversed(arg.enum) if value != arg.default), arg.enum[0])
        return [choice] if kind.name == "list" else choice
    if kind.name == "list":
        item = ArgSpec(arg.name, str(kind.params[0]) if kind.params else "str")
        return [sample(item, turn), sample(item, turn + 1)]
    if kind.name == "str" and "pattern" in about and "*" in arg.description:
        return f"{FOLDER}/*.log"
    if kind.name == "str" and about & {"path", "filename"}:
        return f"{FOLDER}/{word}.log"
    values = {"int": number, "float": number, "bool": True, "str": word, "Any": word}
    return values.get(kind.name, {word: number})


class Use:
    """One tool with made-up arguments: how to write the call, and how to speak of it."""

    def __init__(self, spec: ToolSpec, turn: int = 0) -> None:
        self.spec = spec
        self.required = [arg for arg in parameters(spec) if arg.required]
        self.values = {arg.name: sample(arg, turn + i) for i, arg in enumerate(self.required)}
        returns = parse_type(spec.returns).present
        self._within = ""
        lists = {k: t for k, t in spec.types.get(returns.name, {}).items() if _base(t) == "list"}
        if len(lists) == 1 and len(spec.types[returns.name]) <= 5:
            ((key, kind),) = lists.items()  # An envelope, such as {"items": [...], "total": 3}.
            if set(parse_type(kind).names()) & spec.types.keys():
                self._within, returns = f"[{literal(key)}]", parse_type(kind).present
        self.many = returns.name == "list"
        item = returns.params[0].present.name if returns.params else "Any"
        self.item = item if self.many else returns.name
        self.fields = spec.types.get(self.item, {})
        self.noun = spoken(self.item) if self.fields else "result"
        self.each = self.noun[:1] if self.noun[:1].isalpha() else "x"

    def call(self, **given: str) -> str:
        args = {name: literal(value) for name, value in self.values.items()} | given
        alone = len(self.required) == 1 and len(args) == 1
        written = args.values() if alone else (f"{python_name(k)}={v}" for k, v in args.items())
        return f"{self.spec.name}({', '.join(written)})"

    def data(self, **given: str) -> str:
        return self.call(**given) + self._within

    def about(self, *without: str) -> str:
        said = [f"{spoken(k)} {said_as(v)}" for k, v in self.values.items() if k not in without]
        return " and ".join(said)

    @property
    def action(self) -> str:
        text = one_line(self.spec.summary, 70).partition(". ")[0].partition(", ")[0].rstrip(".")
        return text[:1].lower() + text[1:] if text else spoken(self.spec.name)

    @property
    def subject(self) -> str:
        noun = plural(self.noun) if self.many else self.noun
        return f"the {noun} for {self.about()}" if self.values else f"the {noun}"

    def typed(self, *kinds: str) -> list[str]:
        return [k for k, t in self.fields.items() if _base(t) in kinds and not allows_null(t)]

    @cached_property
    def key(self) -> str:
        """The field that names a record."""
        return next(iter(self.typed("int", "str")), next(iter(self.fields), ""))

    @cached_property
    def texts(self) -> list[str]:
        return [field for field in self.typed("str") if field != self.key] or [self.key]

    @cached_property
    def amounts(self) -> list[str]:
        numeric = self.typed(*_NUMERIC)
        return [field for field in numeric if field != self.key and "id" not in split_words(field)]

    @property
    def returns(self) -> str:
        return self.spec.returns if self.spec.read_only else ACTION

    def kind(self, field: str) -> str:
        return str(parse_type(self.fields[field]).present)

    def of(self, field: str) -> str:
        return f"{self.each}[{literal(field)}]"


def said_as(value: Any) -> str:
    return " and ".join(map(said_as, value)) if isinstance(value, list) else str(value)


def link(source: Use, target: Use) -> tuple[int, str]:
    """How surely a field of `source` is the first argument of `target`, and which field."""
    if not target.required:
        return 0, ""
    arg = target.required[0]
    wanted, names = set(terms(arg.name)), set(terms(f"{target.spec.name} {target.noun}"))
    about = set(terms(f"{target.spec.name} {target.spec.summary} {arg.name} {arg.description}"))

    def strength(field: str) -> int:
        words = set(terms(field))
        if _base(source.fields[field]) != _base(arg.type):
            return 0
        if field == source.key:
            own = set(terms(source.noun))
            if not own & about:
                return 0
            if words & wanted:
                return 3
            return 2 if arg.name not in target.fields and _base(arg.type) == "int" else 0
        if (words - {"id"}) & (wanted | names):
            return 4
        role = field.endswith(("er", "or", "ee", "_by", "_id"))
        return 1 if role and arg.name in target.fields else 0

    return max(((strength(field), field) for field in source.fields), key=lambda pair: pair[0])
