"""Worked examples, made from a kit's own signatures and types.

A small model copies whatever it is shown, so examples about other tools leak their names into its
answer. These show the usual idioms (filter, count, join, loop) on the very tools at hand.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.core.spec.types import allows_null
from lackpy_cli.planner.uses import (
    ACTION,
    FOLDER,
    NUMBERS,
    WORDS,
    Use,
    link,
    plural,
    said_as,
    sample,
    spoken,
)
from lackpy_cli.program.check import parse
from lackpy_cli.program.signatures import literal


class Example(NamedTuple):
    intent: str
    body: str
    returns: str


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
        about = " and ".join(filter(None, [use.about(), f"{spoken(arg.name)} {said_as(value)}"]))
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
        inner = target.data(**{target.required[0].name: value})
        wanted = target.texts[-1 if source.many else 0]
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
