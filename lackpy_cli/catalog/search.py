"""Rank tools for a request: one search for `tools search`, code mode and the planner.

Tools are scored by BM25 over their names, descriptions, arguments and results, and by meaning if
the caller has an encoder. Then each good match lifts the tools that give the ids which it takes,
as a request names things and does not know their ids. There is no list of words to ignore: how
little a word says is learnt from the catalog.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import parse_type

NAME, SUMMARY, RESULT, DETAIL = 3.0, 2.0, 0.7, 0.3
"""The weight of a word, by where a tool has it."""
SATURATION = 1.6
OTHER_FORM = 0.75
"""What `run` counts for, where the request has `runs`."""
PROSE_ONLY = 0.2
"""What is left of a word's worth if no tool has it in an identifier, as with `the` or `der`."""
SMALL_SOURCE = 10
"""Added to each source's number of tools, so that one match in a tiny source is not too much."""
TAKERS, GIVERS, GIVER_SHARE = 16, 2, 0.9
"""So many of the best tools each lift so many for each id, to this share of their own score."""

Similarities = Callable[[str, Sequence[str]], Sequence[float]]
Words = frozenset[str]

_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"  # In Chinese and Japanese, each character counts as one.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_\d{_UNSPACED}]+|\d+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])")


def split_words(text: str) -> list[str]:
    """Return lower-case words, with snake_case and camelCase taken apart."""
    return _WORD.findall(_CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", text)).lower())


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """Return one form for `closes`, `closed` and `closing`. Most identifiers are English."""
    import snowballstemmer

    # A stemmer keeps state while it works, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def rank(
    specs: Iterable[ToolSpec], text: str, similarities: Similarities | None = None
) -> list[tuple[float, ToolSpec]]:
    """Return the tools that bear on `text`, best first, each with its score.

    `similarities` is a function that compares a text with candidates by meaning. With it, nearly
    every tool has some score.
    """
    tools = [_Tool(spec) for spec in specs]
    scores = _scaled(_by_words(tools, text))
    if similarities:
        meaning = _scaled(similarities(text, [tool.gist for tool in tools]))
        # Squared, as even unrelated texts are somewhat alike.
        scores = [score + near**2 for score, near in zip(scores, meaning, strict=True)]
    lifted = _with_givers(dict(zip(tools, scores, strict=True)))
    found = [(score, tool.spec) for tool, score in lifted.items() if score > 0]
    return sorted(found, key=lambda pair: (-pair[0], pair[1].name))


def unmatched(specs: Iterable[ToolSpec], text: str) -> str:
    """Return a line on the words that match no tool, if any. Even `to` gives `rank` results."""
    vocabulary = set().union(*(_Tool(spec).weights for spec in specs))
    missing = [word for word in dict.fromkeys(split_words(text)) if not _forms(word, vocabulary)]
    if not missing:
        return ""
    return f"no tool matches: {', '.join(missing)}; these match only the other words"


class _Tool:
    """What the search knows of one tool."""

    def __init__(self, spec: ToolSpec) -> None:
        self.spec = spec
        self.source = spec.source.name if spec.source else None
        self.name = _words(spec.name.removeprefix(spec.source.prefix if spec.source else ""))
        self.summary = _words(spec.summary.partition(". ")[0])
        result, details = [spec.returns], list(spec.arg_names)
        details += [str(value) for arg in spec.args for value in (arg.enum or ())[:20]]
        for path, record, _ in self._records(1):
            (details if path else result).append(" ".join(spec.types[record]))
        self.identifiers = _words_of([spec.name, *result, *details])
        details += [
            spec.description[:2000],
            *(a.description[:200] for a in spec.args if a.required),
        ]
        self.weights = dict.fromkeys(_words_of(details), DETAIL)
        self.weights |= dict.fromkeys(_words_of(result), RESULT)
        self.weights |= dict.fromkeys(self.summary, SUMMARY)
        self.weights |= {word: NAME + self.weights.get(word, 0) for word in _words(spec.name)}

    @property
    def gist(self) -> str:
        """A short text for the encoder, whose time grows with the length."""
        name = " ".join(dict.fromkeys(split_words(self.spec.name)))
        return f"{name}: {' '.join(self.spec.description.split()[:24])}"

    @cached_property
    def subject(self) -> Words:
        return frozenset(map(stem, self.name))

    @cached_property
    def takes(self) -> set[Words]:
        """The things whose ids it needs: {"user"} for `user_id`, and no word for a bare `id`."""
        return {_stems(arg.name) - {"id"} for arg in self.spec.args if self._is_id(arg)}

    def _is_id(self, arg: ArgSpec) -> bool:
        """Whether an argument is an id: `user_id`, or the `user` of `get_user`."""
        name = _stems(arg.name)
        return arg.required and ("id" in name or (_is_free_text(arg) and name <= self.subject))

    @cached_property
    def gives(self) -> list[Words]:
        """The names of the records with an id that it returns, or lists inside its result."""
        if self.spec.read_only and not any(self._records(0)):
            undeclared = _type_names(self.spec.returns) & {"Any", "list", "dict"}
            return [self.subject] if undeclared else []
        return [
            _stems(name)
            for path, record, is_listed in self._records(2)
            if (is_listed or not path) and self._has_id(record)
            for name in (record, *path)
        ]

    @cached_property
    def _ease(self) -> float:
        """Best for finding a record is a search by text, then a list or a read, then a change."""
        # A result with an id of its own is one record, whatever lists it holds.
        outermost = (is_listed for _, record, is_listed in self._records(2) if self._has_id(record))
        lists = next(outermost, "list" in _type_names(self.spec.returns))
        if lists and any(_is_free_text(arg) and not self._is_id(arg) for arg in self.spec.args):
            return 2
        return 1 if lists or self.spec.read_only else 0.5

    def fit(self, thing: Words, taker: "_Tool") -> float:
        """Score how well this tool finds the id of `thing` for `taker`; 0 if not at all."""
        if self.source != taker.source or not self.gives or thing in self.takes:
            return 0

        def likeness(name: Words) -> float:
            # A bare `id` is that of what the taker is named for.
            wanted = thing or taker.subject
            return len(name & wanted) / len(name | wanted) if name and thing <= name else 0

        alike = likeness(self.subject) + max(map(likeness, self.gives))
        # Each id that it needs itself, and that the taker does not, costs another call.
        return alike * self._ease / (1 + len(self.takes - taker.takes))

    def _has_id(self, record: str) -> bool:
        return "id" in map(str.lower, self.spec.types[record])

    def _records(self, depth: int) -> Iterator[tuple[tuple[str, ...], str, bool]]:
        """Yield each record in the result: its path, its name, and whether it is in a list."""
        pending: list[tuple[tuple[str, ...], str]] = [((), self.spec.returns)]
        for path, expression in pending:
            names = _type_names(expression)
            for name in sorted(names & self.spec.types.keys()):
                yield path, name, "list" in names
                # What lies within the items of an inner list is a detail of theirs.
                if len(path) < depth and not (path and "list" in names):
                    pending += [((*path, f), kind) for f, kind in self.spec.types[name].items()]


def _is_free_text(arg: ArgSpec) -> bool:
    return arg.required and arg.type == "str" and not arg.enum


def _by_words(tools: list[_Tool], text: str) -> list[float]:
    """Return each tool's score for the words that it shares with `text`."""
    vocabulary = set().union(*(tool.weights for tool in tools))
    sizes = Counter(tool.source for tool in tools)
    scores: dict[_Tool, float] = defaultdict(float)
    by_source: dict[str | None, float] = defaultdict(float)
    said: list[Words] = []
    for word in sorted(_words(text)):
        forms = _forms(word, vocabulary)
        matches = {
            tool: max(forms[w] * tool.weights[w] / (tool.weights[w] + SATURATION) for w in shared)
            for tool in tools
            if (shared := forms.keys() & tool.weights.keys())
        }
        if not matches:
            continue
        said.append(frozenset(forms))
        # A tool that has the word only in passing, as many have `created`, counts as a fraction.
        holders = sum(matches.values()) / max(matches.values())
        rarity = math.log(1 + (len(tools) - holders + 0.5) / (holders + 0.5))
        in_identifiers = sum(not tool.identifiers.isdisjoint(forms) for tool in matches)
        worth = rarity * (PROSE_ONLY + (1 - PROSE_ONLY) * in_identifiers / len(matches))
        in_source: dict[str | None, float] = defaultdict(float)
        for tool, match in matches.items():
            scores[tool] += worth * match
            in_source[tool.source] += match
        for source, total in in_source.items():
            by_source[source] += worth * math.sqrt(total / (sizes[source] + SMALL_SOURCE))

    def share_said(title: Words) -> float:
        return min(1, sum(not title.isdisjoint(forms) for forms in said) / (len(title) or 1))

    # Of two tools that match alike, the one whose name or summary says little else is meant. And
    # a request is mostly for one source: the one whose tools use its words the most.
    return [
        scores[t] * (1 + max(share_said(t.name), share_said(t.summary))) * by_source[t.source]
        for t in tools
    ]


def _forms(word: str, vocabulary: set[str]) -> dict[str, float]:
    """Return the catalog's words that may be forms of `word`, and what each counts for."""
    forms = {}
    for other in vocabulary:
        if other[:3] == word[:3]:
            short, long = sorted((word, other), key=len)
            # The stemmer knows one language. In many others, a form adds a letter or two.
            extends = len(short) > 3 and long.startswith(short) and len(long) - len(short) <= 2
            if extends or stem(other) == stem(word):
                forms[other] = 1 if other == word else OTHER_FORM
    return forms


def _with_givers(scores: dict[_Tool, float]) -> dict[_Tool, float]:
    """Return the scores, with those raised of the tools that give ids to the best ones."""
    lifted = dict(scores)
    takers = sorted(filter(scores.get, scores), key=scores.__getitem__, reverse=True)[:TAKERS]
    for taker in takers:
        for thing in taker.takes:
            # Of the tools that could give it, those that match the request come first.
            fits = {t: t.fit(thing, taker) * (1 + scores[t] / scores[takers[0]]) for t in scores}
            best = sorted(filter(fits.get, fits), key=fits.__getitem__, reverse=True)[:GIVERS]
            for place, giver in enumerate(best, 1):
                share = GIVER_SHARE**place * fits[giver] / fits[best[0]]
                lifted[giver] = max(lifted[giver], share * scores[taker])
    return lifted


def _scaled(scores: Sequence[float]) -> list[float]:
    """Scale the scores to lie between 0 and 1."""
    best = max(scores, default=0)
    return [score / best if score > 0 else 0 for score in scores]


@lru_cache(maxsize=2**14)
def _words(text: str) -> Words:
    return frozenset(split_words(text))


def _words_of(texts: Iterable[str]) -> Words:
    return frozenset().union(*map(_words, texts))


@lru_cache(maxsize=2**14)
def _stems(text: str) -> Words:
    return frozenset(map(stem, _words(text)))


@lru_cache(maxsize=2**14)
def _type_names(expression: str) -> frozenset[str]:
    return frozenset(parse_type(expression).names())
