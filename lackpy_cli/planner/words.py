"""What a request says, word by word: its names, its numbers, and whether it only asks."""

import re
from contextlib import suppress
from functools import cached_property

from lackpy_cli.catalog.search import FILLER, stem, terms

LONGEST_NAME = 8
"""In words."""

_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"(?<![\w.])(?<!\w[-/:])(\d+(?:,\d{3})*(?:\.\d+)?)(?!\d|[-/:]\d)([kKM]\b)?")
_VALUE = re.compile(r'"[^"]*"|\S*\w[/@_-]\w\S*')
_PATH = re.compile(r"[^\W\d][\w.-]*/[\w./-]*\w")
_FILE = re.compile(r"(?<![\w./*@:-])[\w./-]*\w\.[a-z][a-z\d]{1,4}\b(?![\w./@-]*\w)")
_UNDOING = re.compile(r"(?:un|de|dis)(\w{3,})(?<!ed)")
"""Not a participle: in "assign the unassigned ones", that only describes them."""
_DESTROYING = frozenset(terms("delete destroy purge clear wipe erase"))
_DELETING = frozenset(
    terms("delete remove destroy purge drop erase wipe trash discard clear clean prune rid rm nuke")
)
TAKING_AWAY = frozenset(terms("off remove strip undo"))
_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: number for number, word in enumerate(_COUNTING.split())}
_NUMBER_WORDS |= {"fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50}
_NUMBER_WORDS |= {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_BY_MONTH = re.compile(
    rf"(?<!or )\b(in|during|for|before|after) ({'|'.join(_MONTHS)})[a-z]*\b"
    r"(?!\.? \d\d?(?!\d)|.* (?:or|and) (?:after|later))"
)
_MONTH, _DAY = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"\b{first} {second},? (?P<year>\d{{4}})\b", re.I)
    for first, second in ((_MONTH, _DAY), (_DAY, _MONTH))
]
_WHICH = re.compile(
    r"^which|^who|\b(names?|ids?|titles?|numbers of|(most|least) (common|frequent|popular))\b", re.I
)
_NOT = re.compile(r"\b(not|never|without|except|excluding|other than|(is|are|do|has)n\W?t)\b")
_JUST_DENIED = re.compile(
    r"\b(not|non|except|excluding|other than|outside|(is|are)n ?t)"
    r"( (yet|on|in|from|of|for|an?|the))*$"
)
_AND = re.compile(r"[,&/+>]|\b(and|with (their|its)|each|per|how)\b", re.I)
_QUESTION = re.compile(
    r"\W*(wh(at|ich|o|om|ose|en|ere|y)s?|how|is|are|was|were|does|did|has|have\s(we|i|any)"
    r"|do\s(we|i|you|they|any)|should|(can|could)\s(i|we)|show|list|count|tell\sme)\b",
    re.IGNORECASE,
)


def deletes(tool_name: str) -> bool:
    return not _DESTROYING.isdisjoint(terms(tool_name))


def squeezed(text: object) -> str:
    """One spelling for "SEV1", "sev 1" and "sev-1"."""
    return "".join(_WORD.findall(str(text).casefold()))


class Request:
    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        self.terms = set(terms(text))
        self.words: list[str] = _WORD.findall(text.casefold())
        self.scope: dict[str, str] = {}
        """The values that it gives for the arguments of scope.py, once a model has found them."""

    @property
    def without_values(self) -> str:
        """To search by. "team/api" and a quoted comment say nothing about which tool is meant."""
        return _VALUE.sub(" ", self.text)

    @property
    def without_messages(self) -> str:
        """A quoted sentence is to be passed on, and any order in it is not for the planner."""
        return re.sub(r'"(.*?)"', lambda q: '"..."' if q[1].count(" ") > 1 else q[0], self.text)

    @property
    def without_scope(self) -> str:
        """With "the repo" for "team/site", for which a model would seek a column in vain."""
        if not self.scope:
            return self.text
        return self.text.replace("/".join(self.scope.values()), f"the {list(self.scope)[-1]}")

    @property
    def paths(self) -> list[str]:
        """Names such as "team/site", outside quotes."""
        return _PATH.findall(re.sub(r'"[^"]*"', " ", self.text))

    @property
    def files(self) -> list[str]:
        """Names such as "notes/may.txt"."""
        return [name.removeprefix("./") for name in _FILE.findall(self.text)]

    @property
    def asks_to_delete(self) -> bool:
        return not _DELETING.isdisjoint(self.terms)

    @property
    def is_question(self) -> bool:
        """By its form alone. A request that this misses is still judged by the model."""
        return bool(_QUESTION.match(self.text))

    @property
    def month(self) -> tuple[str, str]:
        """For "before May", "before" and "05". Both are empty unless a whole month is meant."""
        found = _BY_MONTH.search(self.text.lower())
        return (found[1], f"{_MONTHS.index(found[2]) + 1:02}") if found else ("", "")

    @property
    def dates(self) -> dict[str, str]:
        """Each date that it writes out, as in "3 May 2019", and its ISO form."""
        dates = {}
        for pattern in _DATES:
            for found in pattern.finditer(self.without_values):
                month = _MONTHS.index(found["month"].lower()) + 1
                dates[found[0]] = f"{found['year']}-{month:02}-{found['day']:0>2}"
        return dates

    @property
    def asks_for_one_thing(self) -> bool:
        """It asks which or who, or for names or ids, and joins nothing on to that."""
        return bool(_WHICH.search(self.text)) and not _AND.search(self.text)

    @property
    def negation(self) -> str:
        """A word such as "not", outside quotes."""
        found = _NOT.search(self.without_values.lower())
        return found[0] if found else ""

    def opposite_of(self, tool_name: str) -> str:
        """Its word that undoes a tool's, as "unlock" does for `lock_card`, unless it says both."""
        named = set(terms(tool_name))
        for word in self.words:
            undone = _UNDOING.fullmatch(word)
            if undone and stem(undone[1]) in named - self.terms and stem(word) not in named:
                return word
        return ""

    def denies(self, place: range) -> bool:
        """Whether some of its words come right after "not", as in "not on main"."""
        return bool(_JUST_DENIED.search(" ".join(self.words[: place.start])))

    @property
    def says_all(self) -> bool:
        return any(word in ("all", "each", "any") or word[:5] == "every" for word in self.words)

    @property
    def speaks_of_several(self) -> bool:
        has_plural = any(word.endswith("s") and len(word) > 2 for word in self.words)
        has_list = "," in self.text or any(
            w in ("and", "both", "them", "whatever", "list", "people") for w in self.words
        )
        return self.says_all or has_plural or has_list

    @cached_property
    def phrases(self) -> dict[str, range]:
        """Each run of words, squeezed, and where it stands. The last word may be inflected."""
        found: dict[str, range] = {}
        for start in range(len(self.words)):
            for end in range(start + 1, min(start + LONGEST_NAME, len(self.words)) + 1):
                *first, last = self.words[start:end]
                if first or last not in FILLER:
                    for ending in (last, last.removesuffix("s")):
                        found.setdefault("".join(first) + ending, range(start, end))
        return found

    def says(self, value: object) -> bool:
        if isinstance(value, int | float):
            return abs(value) in self.numbers or str(value) in self.words
        text = squeezed(value)
        if text in self.phrases or text in self.words or stem(text) in self.terms:
            return True
        return bool(re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", self.text, re.IGNORECASE))

    @cached_property
    def figures(self) -> list[float]:
        """The numbers that are written in digits, and are no part of a date or a name."""
        found = []
        for digits, scale in _NUMBER.findall(self.text):
            with suppress(ValueError):
                found.append(float(digits.replace(",", "")) * {"": 1, "M": 1e6}.get(scale, 1e3))
        return found

    @cached_property
    def numbers(self) -> set[float]:
        found = set(self.figures)
        previous = 1.0
        for word in self.words:
            if word in _NUMBER_WORDS:
                # "two dozen", "3 million"
                found |= {_NUMBER_WORDS[word], previous * _NUMBER_WORDS[word]}
            previous = float(word) if word.isdecimal() else _NUMBER_WORDS.get(word, 1)
        return found
