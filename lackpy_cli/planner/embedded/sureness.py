"""Ask the local model for a line, and judge by its token probabilities how sure it is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lackpy_cli.call.secrets import mask
from lackpy_cli.errors import PlannerError
from lackpy_cli.planner.embedded import grammars
from lackpy_cli.planner.models.prompt import Completer, Prompt, Token

DECLINING = 0.3
"""It declines when the model gives declining at least this probability."""
LEAST_FORK = math.log(0.08)
"""A second choice that is less likely than this is not followed."""


class NoTool(PlannerError):
    """The model says that the tools shown cannot meet the request."""


class Unfinished(NoTool):
    """Its line became nonsense, or too long."""


@dataclass(frozen=True)
class Line:
    prompt: Prompt
    tokens: list[Token]

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens).strip()

    def chance(self, word: str, place: int = 0) -> float:
        """The probability that the model gave a word as one of its tokens."""
        alternatives = self.tokens[place].alternatives.items()
        return sum(math.exp(logprob) for text, logprob in alternatives if text.strip() == word)

    def probability(self, part: str = "") -> float:
        """That of the whole line, or of the tokens that write a part of it."""
        written = "".join(token.text for token in self.tokens)
        start = written.find(part)
        end, place, total = start + len(part or written), 0, 1.0
        for token in self.tokens:
            if place + len(token.text) > start and place < end:
                total *= _probability(token)
            place += len(token.text)
        return total

    def declines(self, word: str) -> bool:
        return self.text.rstrip(";") == word or self.chance(word) > DECLINING


def _probability(token: Token) -> float:
    """With that of the tokens that differ from it only in case or spacing."""
    same = [p for text, p in token.alternatives.items() if _plain(text) == _plain(token.text)]
    return min(max(sum(map(math.exp, same)), math.exp(token.logprob)), 1)


def _plain(text: str) -> str:
    return "".join(text.split()).casefold()


def sureness(lines: Sequence[Line]) -> float:
    return math.prod(line.probability() for line in lines)


class Asker:
    def __init__(self, model: Completer) -> None:
        self._model = model

    def __call__(
        self, prefixes: list[str], text: str, grammar: str, *, is_shared: bool = True
    ) -> Line:
        """`is_shared` says that other requests will have the last prefix too, so it is kept."""
        if not is_shared:
            prefixes, text = prefixes[:-1], prefixes[-1] + text
        return self._complete(Prompt(tuple(mask(prefixes)), mask(text), grammar))

    def weigh(self, prefix: str, text: str, word: str, other: str) -> float:
        """The probability of `word`, where the answer is that or `other`. Each is one token."""
        prompt = Prompt((prefix,), mask(text), grammars.choice([word, other]), max_tokens=1)
        line = Line(prompt, self._model.complete(prompt).tokens)
        own = line.chance(word)
        return own / (own + line.chance(other)) if own else 0

    def turned(self, line: Line, place: int, grammar: str) -> Line:
        """The line up to a token, and what it writes from there under another grammar."""
        start = line.tokens[:place]
        written = line.prompt.text + "".join(token.text for token in start)
        rest = self._complete(line.prompt._replace(text=written, grammar=grammar))
        return replace(line, tokens=start + rest.tokens)

    def other_lines(self, line: Line, most: int) -> Iterator[Line]:
        """What it writes with its second choice at the places where it was most torn."""
        forks = [
            (logprob, place, text)
            for place, token in enumerate(line.tokens)
            for text, logprob in token.alternatives.items()
            if _plain(text) not in ("", _plain(token.text)) and logprob > LEAST_FORK
        ]
        for logprob, place, text in sorted(forks, reverse=True)[:most]:
            start = [*line.tokens[:place], Token(text, logprob, {})]
            if "\n" not in text:
                written = line.prompt.text + "".join(token.text for token in start)
                prompt = line.prompt._replace(
                    text=written, grammar=grammars.REST_OF_LINE, max_tokens=len(line.tokens) + 30
                )
                rest = self._model.complete(prompt)
                if not rest.finished:
                    continue
                start += rest.tokens
            yield replace(line, tokens=start)

    def _complete(self, prompt: Prompt) -> Line:
        answer = self._model.complete(prompt)
        if not answer.finished:
            raise Unfinished(f"the model found no way to do this; it began: {answer.text}")
        return Line(prompt, answer.tokens)
