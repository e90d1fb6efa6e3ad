"""A request with the team's definitions that bear on it, and ways to compare words with it.

Nothing here knows a language: words are only compared with each other.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lackpy_cli.catalog.search import split_words

MAX_PHRASE_WORDS = 6
MAX_ENDING = 3


class Example(NamedTuple):
    """A request, and the query or program that answered it."""

    request: str
    answer: str


def alike(one: str, other: str) -> bool:
    """Whether two lower-case words differ at most in their endings, as `bug` and `bugs` do."""
    shorter, longer = sorted((len(one), len(other)))
    shared = next((i for i in range(shorter) if one[i] != other[i]), shorter)
    if shorter <= 3:
        return shared == shorter and longer - shorter <= (shorter > 1)
    return shared >= shorter - 1 - (shorter > 7) and longer - shared <= MAX_ENDING and shared > 3


def overlap(name: str, words: list[str]) -> float:
    """The share of a name's words that are like one of `words`."""
    own = split_words(name)
    return sum(any(alike(word, other) for other in words) for word in own) / (len(own) or 1)


def squeezed(text: str) -> str:
    """One form for `SEV1`, `sev 1` and `sev-1`."""
    return re.sub(r"[\W_]", "", text).casefold()


@dataclass(frozen=True)
class Request:
    text: str
    glossary: Mapping[str, str] = field(default_factory=dict)
    earlier: Example | None = None
    """The request that this one amends. `text` begins with it."""

    @cached_property
    def definitions(self) -> dict[str, str]:
        """The glossary's terms that the request uses, and those that their definitions use."""
        found: dict[str, str] = {}
        text = self.text
        while new := [t for t in self.glossary if t not in found and _uses(text, t)]:
            found |= {term: " ".join(self.glossary[term].split()) for term in new}
            text = " ".join(found.values())
        return found

    @cached_property
    def expanded(self) -> str:
        return "\n".join([self.text, *self.definitions.values()])

    @cached_property
    def latest(self) -> str:
        """Without what an amendment may have taken back."""
        return self.expanded.removeprefix(self.earlier.request if self.earlier else "")

    @cached_property
    def words(self) -> list[str]:
        return split_words(self.expanded)

    @cached_property
    def numbers(self) -> list[str]:
        """The whole numbers that stand as words of their own."""
        return re.findall(r"(?<![\w.-])\d+(?![\w-]|\.\d)", self.expanded)

    @cached_property
    def phrases(self) -> dict[str, range]:
        """Each run of a few words, squeezed, and which words it covers."""
        words = re.findall(r"[^\W_]+", self.expanded.casefold())
        return {
            "".join(words[start:end]): range(start, end)
            for start in range(len(words))
            for end in range(start + 1, min(start + MAX_PHRASE_WORDS, len(words)) + 1)
        }

    def says(self, value: object) -> bool:
        """Whether a value stands in the request, and not just within a longer word or number."""
        edge = "[0-9]" if str(value).isdecimal() else "[0-9a-z]"
        pattern = f"(?<!{edge}){re.escape(str(value).casefold())}(?!{edge})"
        return re.search(pattern, self.expanded.casefold()) is not None

    def overlap(self, name: str) -> float:
        return overlap(name, self.words)


def _uses(text: str, term: str) -> bool:
    # Some scripts have no spaces between their words.
    return overlap(term, split_words(text)) == 1 or (not term.isascii() and term in text)
