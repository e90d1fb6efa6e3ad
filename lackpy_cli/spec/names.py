"""What a tool may be called, and how a name from elsewhere becomes one."""

import hashlib
import keyword
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from lackpy_cli.errors import UsageError

MAX_NAME = 64
TAG_LENGTH = 6
KEPT_OF_LONG_NAME = MAX_NAME - TAG_LENGTH - 1


def is_name(text: str) -> bool:
    return text.isidentifier() and len(text) <= MAX_NAME and not keyword.iskeyword(text)


def require_name(text: str) -> str:
    if not is_name(text):
        rule = f"use a Python identifier of at most {MAX_NAME} characters"
        raise UsageError(f'"{text}" cannot be a name', f'{rule}, such as "{to_name(text)}"')
    return text


def to_name(text: str, *, keywords: bool = False) -> str:
    """Return the nearest valid name. Arguments, unlike tools, may be `keywords`."""
    name = re.sub(r"\W", "_", text, flags=re.ASCII) if not text.isidentifier() else text
    if not name or name[0].isdigit():
        name = f"_{name}"
    if keyword.iskeyword(name) and not keywords:
        name = f"{name}_"
    return name if len(name) <= MAX_NAME else _tagged(name, text)


def unique_names(texts: Sequence[str], *, keywords: bool = False) -> list[str]:
    """Return a valid name for each text.

    Clashes get a tag made from the text, not from its position.
    """
    names = [to_name(text, keywords=keywords) for text in texts]
    shared = Counter(names)
    repeats: Counter[str] = Counter()
    for index, text in enumerate(texts):
        if shared[names[index]] > 1 and (names[index] != text or repeats[text]):
            names[index] = _tagged(names[index], text + "'" * repeats[text])
        repeats[text] += 1
    return names


def _tagged(name: str, seed: str) -> str:
    tag = hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:TAG_LENGTH]
    return f"{name[:KEPT_OF_LONG_NAME]}_{tag}"


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def may_have_prefix(name_or_glob: str, prefix: str) -> bool:
    """Whether it could mean a tool of a source with this prefix. With none, any name could."""
    start = f"{prefix}_" if prefix else ""
    literal = re.split(r"[*?[]", name_or_glob, maxsplit=1)[0]
    return literal.startswith(start) or (is_glob(name_or_glob) and start.startswith(literal))


def to_pattern(text: str) -> str:
    """Turn a pattern over original names (`auth.*`) into one over the names made from them."""
    if not is_glob(text):
        return to_name(text)
    # A [class] is kept whole; any other character that no name can hold becomes _.
    return re.sub(r"\[.*?\]|([^\w*?])", lambda m: "_" if m[1] else m[0], text)
