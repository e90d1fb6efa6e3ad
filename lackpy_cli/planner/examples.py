"""Worked examples, made from a kit's own signatures and types.

A small model copies whatever it is shown, so examples about other tools leak their names into its
answer. These show the usual idioms (filter, count, join, loop) on the very tools at hand.
"""

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from lackpy_cli.catalog.search import split_words, terms
from lackpy_cli.core.specs import ArgSpec, ToolSpec
from lackpy_cli.core.types import allows_null, parse_type
from lackpy_cli.program.check import parse
from lackpy_cli.program.signatures import literal, one_line, parameters, python_name

WORDS = ("Zephyr", "quill", "marlow", "Tundra")
NUMBERS = (73, 58, 96, 41)
FOLDER = "attic"
MADE_UP = frozenset([*map(str.lower, WORDS), *map(str, NUMBERS), FOLDER])
"""No real request is likely to hold these, so a program that does has copied an example."""

ACTION = "Action"
"""The type of a task that changes something."""

_NUMERIC = ("int", "float")


class Example(NamedTuple):
    intent: str
    body: str
    returns: str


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
        self.item = (
            (returns.params[0].present.name if returns.params else "Any")
            if self.many
            else returns.name
        )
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
        said = [f"{spoken(k)} {_said(v)}" for k, v in self.values.items() if k not in without]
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


def _said(value: Any) -> str:
    return " and ".join(map(_said, value)) if isinstance(value, list) else str(value)


def examples(specs: Sequence[ToolSpec]) -> list[Example]:
    uses = [Use(spec, turn) for turn, spec in enumerate(specs)]
    reads = [use for use in uses if use.spec.read_only]
    changes = [use for use in uses if not use.spec.read_only]
    tables = sorted(
        (u for u in reads if u.many and u.fields), key=lambda u: (len(u.required), -len(u.fields))
    )
    records = [use for use in reads if use.fields and not use.many]
    found = [example for use in uses for example in _calls(use)]
    if tables:
        found += _over_table(tables[0])
    for table in tables[1:3]:
        if table.item != tables[0].item:
            found.append(Example(f"count {table.subject}", f"return len({table.data()})", "int"))
    found += [example for use in records[:1] for example in _over_record(use, listed=bool(tables))]
    found += _joins([*records, *tables], reads)
    found += _over_text(reads, changes)
    found += _changes(tables, changes)
    for spec in specs:
        returns = "Any" if spec.read_only else ACTION
        found += [Example(each["intent"], as_body(each["code"]), returns) for each in spec.examples]
    return found


def as_body(code: str) -> str:
    """A program, whose value is its last expression, as the body of a function."""
    tree = parse(code)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        tree.body[-1] = ast.Return(last.value)
    return ast.unparse(tree)


def _calls(use: Use) -> Iterator[Example]:
    yield Example(
        f"{use.action}, for {use.about()}" if use.values else use.action,
        f"return {use.call()}",
        use.returns,
    )
    for arg in [arg for arg in use.spec.args if not arg.required][-1:]:
        value = sample(arg, 3)
        about = " and ".join(filter(None, [use.about(), f"{spoken(arg.name)} {_said(value)}"]))
        if use.fields:
            yield Example(
                f"{use.action} with {about}",
                f"return {use.call(**{arg.name: literal(value)})}",
                use.returns,
            )


def _over_table(table: Use) -> Iterator[Example]:
    rows, x, things = table.data(), table.each, table.subject
    text, last = table.texts[0], table.texts[-1]

    def listed(field: str, wording: str, condition: str) -> Example:
        body = f"return [{table.of(field)} for {x} in {rows} if {condition}]"
        return Example(
            f"the {plural(spoken(field))} of {things} {wording}", body, f"list[{table.kind(field)}]"
        )

    yield Example(
        f"count {things} whose {spoken(last)} is {WORDS[2]}",
        f"return len([{x} for {x} in {rows} if {table.of(last)} == {literal(WORDS[2])}])",
        "int",
    )
    for amount in table.amounts[:1]:
        yield listed(
            table.key,
            f"with {spoken(amount)} below {NUMBERS[1]}",
            f"{table.of(amount)} < {NUMBERS[1]}",
        )
        yield Example(
            f"the {spoken(text)} of the one with the lowest {spoken(amount)} among {things}",
            f"return min({rows}, key=lambda {x}: {table.of(amount)})[{literal(text)}]",
            table.kind(text),
        )
    for amount in table.amounts[-1:]:
        yield Example(
            f"the sum of the {spoken(amount)} of {things}",
            f"return sum({table.of(amount)} for {x} in {rows})",
            table.kind(amount),
        )
    for field in [key for key, kind in table.fields.items() if allows_null(kind)][:1]:
        yield listed(text, f"without {spoken(field)}", f"{table.of(field)} is None")
    for field in table.typed("list")[:1]:
        yield listed(
            text,
            f"with {WORDS[1]} in their {spoken(field)}",
            f"{literal(WORDS[1])} in {table.of(field)}",
        )
    for field in table.typed("bool")[:1]:
        yield listed(text, f"that are not {spoken(field)}", f"not {table.of(field)}")
    yield Example(
        f"for each {spoken(last)}, how many of {things} have it",
        f"return dict(Counter({table.of(last)} for {x} in {rows}))",
        "dict",
    )


def _over_record(record: Use, *, listed: bool) -> Iterator[Example]:
    field = record.texts[-1]
    yield Example(
        f"the {spoken(field)} of {record.subject}",
        f"return {record.call()}[{literal(field)}]",
        record.kind(field),
    )
    if not listed and record.amounts and len(record.required) == 1:
        arg, amount = record.required[0], record.amounts[-1]
        for word, best, turns in (("lower", "min", (1, 2)), ("higher", "max", (3, 0))):
            choices = [sample(arg, turn) for turn in turns]
            written = f"[{', '.join(map(literal, choices))}]"
            either = " or ".join(map(str, choices))
            measure = f"{record.call(**{arg.name: 'x'})}[{literal(amount)}]"
            yield Example(
                f"which {spoken(arg.name)} has the {word} {spoken(amount)}, {either}?",
                f"return {best}({written}, key=lambda x: {measure})",
                arg.type,
            )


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
            return (
                3
                if own & about and words & wanted
                else 2
                if own & about
                and not target.fields.keys() >= {arg.name}
                and _base(arg.type) == "int"
                else 0
            )
        if (words - {"id"}) & (wanted | names):
            return 4
        role = field.endswith(("er", "or", "ee", "_by", "_id"))
        return 1 if role and arg.name in target.fields else 0

    return max(((strength(field), field) for field in source.fields), key=lambda pair: pair[0])


def _joins(sources: Sequence[Use], targets: Sequence[Use]) -> Iterator[Example]:
    pairs = [
        (source, target, found[1], found[0])
        for source in sources
        for target in targets
        if target.fields and target.item != source.item and (found := link(source, target))[0]
    ]
    shown = set()
    for source, target, field, _ in sorted(pairs, key=lambda pair: -pair[3]):
        if (kinds := (source.many, target.many)) in shown:
            continue
        shown.add(kinds)
        value = source.of(field) if source.many else f"{source.call()}[{literal(field)}]"
        inner, wanted = (
            target.data(**{target.required[0].name: value}),
            target.texts[-1 if source.many else 0],
        )
        if kinds == (False, False):
            intent = f"the {spoken(wanted)} of the {spoken(field)} of {source.subject}"
            yield Example(intent, f"return {inner}[{literal(wanted)}]", target.kind(wanted))
        elif kinds == (True, False):
            intent = f"the {spoken(wanted)} of the {spoken(field)} of each of {source.subject}"
            yield Example(
                intent,
                f"return [{inner}[{literal(wanted)}] for {source.each} in {source.data()}]",
                f"list[{target.kind(wanted)}]",
            )
        elif kinds == (True, True):
            loop, shows = f"for {source.each} in {source.data()}", source.texts[0]
            intent = (
                f"the {plural(spoken(shows))} of {source.subject} with some {plural(target.noun)}"
            )
            yield Example(
                intent,
                f"return [{source.of(shows)} {loop} if {inner}]",
                f"list[{source.kind(shows)}]",
            )
            intent = f"count all the {plural(target.noun)} of {source.subject}"
            yield Example(intent, f"return sum(len({inner}) {loop})", "int")


def _over_text(reads: Sequence[Use], changes: Sequence[Use]) -> Iterator[Example]:
    reader = next(
        (u for u in reads if u.item == "str" and not u.many and len(u.required) == 1), None
    )
    if reader is None:
        return
    ((name, value),) = reader.values.items()
    text, word = reader.call(), WORDS[3]
    yield Example(
        f"the lines in {value} that start with {word}",
        f"return [line for line in {text}.splitlines() if line.startswith({literal(word)})]",
        "list[str]",
    )
    yield Example(
        f"the largest number in {value}", f"return max(float(n) for n in {text}.split())", "float"
    )
    as_json = str(value).replace(".log", ".json")
    yield Example(
        f"the value of {word} in the JSON of {as_json}",
        f"return json.loads({reader.call(**{name: literal(as_json)})})[{literal(word)}]",
        "Any",
    )
    for lister in [use for use in reads if use.many and use.item == "str"][:1]:
        loop, inner = f"for p in {lister.call()}", reader.call(**{name: "p"})
        globs = "*" in str(lister.values)
        things = f"the log files in {FOLDER}" if globs else lister.subject
        if globs:
            yield Example(
                "list the csv files in all folders",
                f"return {lister.spec.name}({literal('**/*.csv')})",
                "list[str]",
            )
        yield Example(
            f"which of {things} mention {word}?",
            f"return [p {loop} if {literal(word)} in {inner}]",
            "list[str]",
        )
        yield Example(
            f"count the words in {things}", f"return sum(len({inner}.split()) {loop})", "int"
        )
        yield Example(
            f"which of {things} has the most lines?",
            f"return max({lister.call()}, key=lambda p: len({inner}.splitlines()))",
            "str",
        )
    for writer in [
        u for u in changes if [a.type for a in u.required] == ["str", "str"] and name in u.values
    ][:1]:
        other = sample(reader.required[0], 2 if sample(reader.required[0], 2) != value else 3)
        content = next(arg for arg in writer.values if arg != name)
        yield Example(
            f"save {value} in upper case as {other}",
            f"return {writer.call(**{name: literal(other), content: f'{text}.upper()'})}",
            ACTION,
        )


def _changes(tables: Sequence[Use], changes: Sequence[Use]) -> Iterator[Example]:
    loops = [(t, c, found) for t in tables for c in changes if (found := link(t, c))[0]]
    if loops:
        table, change, (_, field) = max(
            loops, key=lambda loop: (-len(loop[0].required), loop[2][0], len(loop[1].required))
        )
        arg, test = change.required[0].name, table.texts[-1]
        rest = f", with {change.about(arg)}" if change.about(arg) else ""
        loop = f"for {table.each} in {table.data()} if {table.of(test)} == {literal(WORDS[0])}"
        yield Example(
            f"{change.action} for each of {table.subject} whose {spoken(test)} is {WORDS[0]}{rest}",
            f"return [{change.call(**{arg: table.of(field)})} {loop}]",
            ACTION,
        )
    for first, second in [
        (a, b)
        for a in reversed(changes)
        for b in changes
        if a is not b and a.values.keys() & b.values.keys()
    ][:1]:
        shared = {
            name: literal(first.values[name]) for name in first.values if name in second.values
        }
        rest = f" with {second.about(*shared)}" if second.about(*shared) else ""
        yield Example(
            f"{first.action} for {first.about()}, then {second.action}{rest}",
            f"{first.call()}\nreturn {second.call(**shared)}",
            ACTION,
        )
