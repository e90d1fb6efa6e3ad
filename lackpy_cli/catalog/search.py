"""Rank tools against some words: BM25 over names, descriptions and arguments."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from lackpy_cli.spec.specs import ToolSpec

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z\d]+|\d+")
_FILLER = (
    "a an and any are as at be by can do does for from has have how i in into is it its me my of "
    "on or our please that the their them then there these this to was we what when where which "
    "who will with you your"
)
FILLER = frozenset(_FILLER.split())
NAME_WEIGHT, SUMMARY_WEIGHT, DETAIL_WEIGHT = 3.0, 1.5, 0.3
SATURATION, LENGTH_PENALTY = 1.6, 0.5


def split_words(text: str) -> list[str]:
    """Lower-case words, with snake_case and camelCase taken apart."""
    return [word.lower() for word in _WORD.findall(text)]


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """One form for `closes`, `closed` and `closing`."""
    import snowballstemmer

    # A stemmer keeps state while it works, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def terms(text: str) -> list[str]:
    return [stem(word) for word in split_words(text) if word not in FILLER]


def rank(specs: Iterable[ToolSpec], text: str) -> list[tuple[float, ToolSpec]]:
    """The specs that share a word with `text`, best first, each with its score."""
    wanted = set(terms(text))
    documents = [(spec, *_weigh(spec)) for spec in specs]
    if not documents:
        return []
    holders = Counter(term for _, weights, _ in documents for term in wanted & weights.keys())
    rarity = {t: math.log(1 + (len(documents) - n + 0.5) / (n + 0.5)) for t, n in holders.items()}
    usual_length = sum(len(name) for *_, name in documents) / len(documents) or 1

    def score(weights: dict[str, float], name: set[str]) -> float:
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * len(name) / usual_length)
        found = sum(
            rarity[t] * weights[t] / (weights[t] + damping) for t in wanted & weights.keys()
        )
        # Of two tools that match alike, the one whose name says little else is the one meant.
        return found * (1 + len(name & wanted) / (len(name) or 1))

    scored = [(score(weights, name), spec) for spec, weights, name in documents]
    return sorted((pair for pair in scored if pair[0] > 0), key=lambda p: (-p[0], p[1].name))


def _weigh(spec: ToolSpec) -> tuple[dict[str, float], set[str]]:
    name = set(terms(spec.name))
    details = [spec.description[:2000], *spec.arg_names]
    details += [arg.description[:200] for arg in spec.args if arg.required]
    details += [str(value) for arg in spec.args for value in (arg.enum or ())[:20]]
    details += list(next(iter(spec.types.values()), ()))
    weights = dict.fromkeys(terms(" ".join(details)), DETAIL_WEIGHT)
    weights |= dict.fromkeys(terms(spec.summary.partition(". ")[0]), SUMMARY_WEIGHT)
    for term in name:
        weights[term] = weights.get(term, 0) + NAME_WEIGHT
    return weights, name
