"""What bears on a request: stored values that it names, columns, and arguments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from lackpy_cli import paging
from lackpy_cli.catalog.search import split_words
from lackpy_cli.planner.keys import key_of, label_of
from lackpy_cli.planner.request import MAX_ENDING, Request, overlap, squeezed
from lackpy_cli.planner.tables import MAX_CHOICES, Column, Table
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

FEW_ARGUMENTS, MAX_ARGUMENTS, MAX_DEPTH = 2, 4, 5
MIN_ARGUMENT_SCORE = 0.35
MAX_TIMES = 2
MIN_MISSPELT, MISSPELT = 7, 0.92
"""A category of so many letters is still named by a word that is this much like it."""
FEW_NAMES = 100
"""Among more, some name begins with nearly any word."""


def similarities(text: str, candidates: Sequence[str]) -> list[float]:
    from lackpy_cli.planner.models import encoder  # It loads numpy, which a small kit never needs.

    return encoder.similarities(text, candidates)


class Mention(NamedTuple):
    """A stored value that the request names, and the column that most likely holds it."""

    value: str
    column: Column
    is_exact: bool


def mentions(columns: list[Column], request: Request, chosen: Sequence[str] = ()) -> list[Mention]:
    """In the request's order. Longer names win: in "New York" there is no mention of "York"."""
    names = {squeezed(name) for column in columns for name in (column.name, column.table.name)}
    # A phrase may have an ending that the value lacks, as "dogs" has for "dog".
    phrases = {
        phrase[: len(phrase) - cut]: place
        for cut in range(MAX_ENDING, -1, -1)
        for phrase, place in request.phrases.items()
        if not cut or len(phrase) - cut >= 2 + cut
    }
    found: list[tuple[range, Mention]] = []
    for column in sorted(
        columns, key=lambda column: _likelihood(column, request, chosen), reverse=True
    ):
        for value in dict.fromkeys([*column.seen, *column.declared_choices]):
            text = squeezed(value) if isinstance(value, str) else ""
            if text not in phrases and column.is_unique and len(column.seen) <= FEW_NAMES and text:
                text = _first_name(value, column, request)
            if text not in phrases and column.categories and len(text) >= MIN_MISSPELT:
                text = next(iter(get_close_matches(text, phrases, 1, MISSPELT)), "")
            if text in phrases and not text.isdecimal() and names.isdisjoint((text, f"{text}s")):
                is_code = len(text) < 3 or (len(text) == 3 and value.isupper())
                if len(text) < 3 and value.islower() and not (column.categories or column.is_list):
                    continue  # Any language has such words.
                if not is_code or value in request.expanded.replace("-", " ").split():
                    is_exact = squeezed(value) in request.phrases
                    found.append((phrases[text], Mention(value, column, is_exact)))
    taken: set[int] = set()
    placed = {}
    for place, mention in sorted(found, key=lambda pair: (-len(pair[0]), not pair[1].is_exact)):
        if taken.isdisjoint(place) and mention.value not in ("all", "any"):
            taken.update(place)
            placed[place.start] = mention
    return [placed[start] for start in sorted(placed)]


def _first_name(value: str, column: Column, request: Request) -> str:
    """A name's first word stands for it, unless two have it."""
    first = value.split()[0]
    if value.istitle() and len(first) > 2 and squeezed(first) in request.phrases:
        return squeezed(first) * (sum(str(each).startswith(first) for each in column.seen) == 1)
    return ""


def _likelihood(column: Column, request: Request, chosen: Sequence[str]) -> tuple[float, ...]:
    """A value's own table comes before those that refer to it."""
    named = request.overlap(column.name) + request.overlap(column.table.name)
    is_chosen = column.table.spec.name in chosen
    return column.is_field, is_chosen, column.references is None, named, -column.name.count("_")


def best_columns(table: Table, request: Request, kept: Iterable[Column], most: int) -> list[Column]:
    """Of a wide table: its key and its name, the `kept` ones, and the likeliest others."""
    needed = {key_of(table), label_of(table), *kept}
    needed |= {c for c in table.columns.values() if c.argument and c.argument.required}
    subject = split_words(table.name)
    others = [column for column in table.fields if column not in needed]
    texts = [" ".join(split_words(column.name)) for column in others]
    scores = dict(zip(others, similarities(request.expanded, texts), strict=True))
    for column in others:
        words = split_words(column.name)
        own = " ".join(word for word in words if not overlap(word, subject))
        scores[column] += request.overlap(own) - len(words) / 20
        if column.named_through:
            scores[column] += request.overlap(" ".join(words[:-1])) / 2
        # A column that is the same in every record, or is only some other record's id, says little.
        is_constant = len(column.values) > 2 and len(set(map(str, column.values))) == 1
        scores[column] -= is_constant * 0.8 + (words[-1:] in (["id"], ["url"])) * 0.8
    ranked = [c for c in sorted(others, key=scores.__getitem__, reverse=True) if scores[c] > -0.2]
    # Records have many times, and each is as like a request as the next.
    further_times = [column for column in ranked if column.is_time][MAX_TIMES:]
    best = [column for column in ranked if column not in further_times][:most]
    return [column for column in table.columns.values() if column in needed or column in best]


def has_few_arguments(spec: ToolSpec) -> bool:
    """Such a tool is shown in the same way for every request."""
    return len(_optional_leaves(spec)) <= FEW_ARGUMENTS


def _optional_leaves(spec: ToolSpec) -> list["_Leaf"]:
    """Paging and headers are no business of a request's."""
    placement = spec.provider_config.get("placement", {})
    hidden = {*paging.roles(spec), *(n for n in placement if placement[n].get("in") == "header")}
    optional = [arg for arg in spec.args if not arg.required and arg.name not in hidden]
    return [leaf for arg in optional for leaf in _leaves(arg.json_schema(spec.types), (arg.name,))]


def with_bearing_arguments(spec: ToolSpec, request: Request) -> ToolSpec:
    """The spec with its required arguments, and those others that the request may be about.

    A nested argument keeps only such fields.
    """
    leaves = _optional_leaves(spec)
    if len(leaves) > FEW_ARGUMENTS:
        texts = [f"{' '.join(split_words(' '.join(leaf.path)))}: {leaf.text}" for leaf in leaves]
        meanings = similarities(request.expanded, texts)
        scores = {
            leaf.path: meaning + _lexical_score(leaf, spec, request)
            for leaf, meaning in zip(leaves, meanings, strict=True)
        }
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:MAX_ARGUMENTS]
        # A change must change something, however the request puts it.
        floor = MIN_ARGUMENT_SCORE if spec.read_only else -1
        leaves = [leaf for leaf in leaves if leaf.path in best and scores[leaf.path] >= floor]
    args = [arg for arg in spec.args if arg.required]
    for arg in spec.args:
        if paths := [leaf.path[1:] for leaf in leaves if leaf.path[0] == arg.name]:
            args.append(
                arg
                if paths == [()]
                else _narrowed(arg, arg.json_schema(spec.types), paths, request)
            )
    return replace(spec, args=args)


class _Leaf(NamedTuple):
    path: tuple[str, ...]
    text: str
    choices: list[Any]


def _leaves(schema: dict[str, Any], path: tuple[str, ...]) -> Iterator[_Leaf]:
    if (properties := schema.get("properties")) and len(path) < MAX_DEPTH:
        for name, inner in properties.items():
            yield from _leaves(inner if isinstance(inner, dict) else {}, (*path, name))
    else:
        items = schema.get("items")
        choices = schema.get("enum") or (isinstance(items, dict) and items.get("enum")) or []
        yield _Leaf(path, str(schema.get("description", ""))[:100], choices)


def _lexical_score(leaf: _Leaf, spec: ToolSpec, request: Request) -> float:
    """Words of the tool's own name are in any request for it, so they count for less."""
    subject = split_words(spec.name)
    own = [word for word in split_words(" ".join(leaf.path)) if not overlap(word, subject)]
    names_choice = any(
        isinstance(c, str) and len(c) > 3 and request.overlap(c) == 1 for c in leaf.choices
    )
    is_about_subject = overlap(leaf.path[0], subject) * (len(leaf.path) > 1)
    return request.overlap(" ".join(own)) + names_choice + is_about_subject / 4


def _narrowed(
    arg: ArgSpec, schema: dict[str, Any], paths: list[tuple[str, ...]], request: Request
) -> ArgSpec:
    def kept(schema: dict[str, Any], paths: list[tuple[str, ...]]) -> dict[str, Any]:
        if isinstance(schema.get("items"), dict):
            return schema | {"items": kept(schema["items"], [])}
        if () in paths or not paths:
            choices = schema.get("enum") or []
            named = [choice for choice in choices if request.overlap(str(choice)) == 1]
            return schema | {"enum": named} if named and len(choices) > MAX_CHOICES else schema
        properties = {
            name: kept(inner, [path[1:] for path in paths if path[0] == name])
            for name, inner in schema["properties"].items()
            if name in schema.get("required", ()) or any(path[0] == name for path in paths)
        }
        return schema | {"properties": properties}

    return ArgSpec(arg.name, "dict", required=False, schema=kept(schema, paths))
