"""What goes to a local model and what comes back: plain data, so the model may live elsewhere."""

from typing import NamedTuple, Protocol


class Prompt(NamedTuple):
    prefixes: tuple[str, ...]
    """The parts that many prompts share, the most widely shared first. Their state is saved."""
    text: str
    grammar: str
    """In llama.cpp's GBNF. It must describe one line, with its newline."""
    max_tokens: int = 400
    least_logprob: float = -20
    """A line that has become this unlikely is nonsense, and is not worth finishing."""


class Token(NamedTuple):
    text: str
    logprob: float
    """As the model gave it, before the grammar ruled anything out."""
    alternatives: dict[str, float]


class Completion(NamedTuple):
    tokens: list[Token]
    finished: bool

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens).strip()


class Completer(Protocol):
    """A small local model, which continues a text within a grammar."""

    def complete(self, prompt: Prompt) -> Completion: ...
