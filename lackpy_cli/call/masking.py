"""The secrets that one service knows, and how they are found in a text."""

import base64
import json
import re
import threading
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote_plus

from lackpy_cli.text.credentials import (
    ISSUED_TOKEN,
    MASK,
    MIN_LENGTH,
    MIN_LENGTH_IF_UNUSED,
    URL_PASSWORD,
    is_secret_variable,
)

MAX_REMEMBERED = 4096

_HTML_NAMES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos", "/": "sol", "+": "plus"}


class Secrets:
    """Values that were used as credentials, and variables with a secret's name or shape."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._remembered: dict[str, None] = {}
        self._patterns: dict[str, re.Pattern[str]] = {}
        self._lock = threading.Lock()

    def remember(self, value: str) -> None:
        value = value.strip()
        if len(value) < MIN_LENGTH:
            return
        with self._lock:
            # Kept in order of use, so that it is expired tokens that make room.
            self._remembered.pop(value, None)
            self._remembered[value] = None
            if len(self._remembered) > MAX_REMEMBERED:
                oldest = next(iter(self._remembered))
                del self._remembered[oldest]
                self._patterns.pop(oldest, None)

    def mask(self, value: Any) -> Any:
        """Return a copy of a string or JSON value with every known secret replaced."""
        return self._masked(value, self.known())

    def known(self) -> list[str]:
        """Return them longest first, or masking one inside another would leave its ends showing."""
        with self._lock:
            return sorted({*self._remembered, *self._in_variables()}, key=len, reverse=True)

    def _in_variables(self) -> Iterable[str]:
        for name in list(self._variables):
            yield from _evident_secrets(name, self._variables.get(name, ""))

    def _masked(self, value: Any, known: list[str]) -> Any:
        if isinstance(value, str):
            return self._masked_text(value, known)
        if isinstance(value, dict):
            return {self._masked(k, known): self._masked(v, known) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(item, known) for item in value]
        return value

    def _masked_text(self, text: str, known: list[str]) -> str:
        for secret in known:
            if len(secret) > len(text):  # No encoding is shorter than the secret itself.
                continue
            if secret not in self._patterns:
                self._patterns[secret] = _pattern(secret)
            text = self._patterns[secret].sub(MASK, text)
        return URL_PASSWORD.sub(lambda found: found[0].replace(f":{found[1]}@", f":{MASK}@"), text)


@lru_cache(maxsize=4096)
def _evident_secrets(name: str, value: str) -> list[str]:
    """Return the secrets that a variable plainly holds, even if no manifest uses it."""
    if is_secret_variable(name) and len(value.strip()) >= MIN_LENGTH_IF_UNUSED:
        return [value.strip()]
    return ISSUED_TOKEN.findall(value)


def _pattern(secret: str) -> re.Pattern[str]:
    """Match the secret in base64 or hex, or with any of its characters escaped."""
    data = secret.encode(errors="replace")
    encoded = _any_of([*_base64_forms(data), data.hex(), data.hex().upper()])
    escaped = "".join(map(_character_pattern, secret))
    return re.compile(f"{encoded}|{escaped}")


def _base64_forms(data: bytes) -> Iterable[str]:
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        whole = encode(data).decode()
        yield from (whole, whole.rstrip("="), quote_plus(whole))
        # Inside a longer text, such as "user:password", it may start at any of three places in
        # a group. The characters at each end then depend on its neighbours, and are left out.
        for offset, mixed in ((0, 0), (1, 2), (2, 3)):
            inner = encode(bytes(offset) + data).decode()[mixed : (offset + len(data)) * 4 // 3]
            if len(inner) >= MIN_LENGTH_IF_UNUSED:
                yield inner


@lru_cache(maxsize=1024)
def _character_pattern(character: str) -> str:
    """Match a character as it is, or as a URL, HTML, JSON, JavaScript or Python would escape it."""
    if character.isascii() and character.isalnum():
        return character
    raw, code = character.encode(errors="replace"), ord(character)
    percent = "%" + raw.hex("%")
    forms = [
        *(character, f"\\{character}", repr(character)[1:-1], repr(raw)[2:-1]),
        *(percent, percent.replace("%", "%25"), quote_plus(raw), quote_plus(quote_plus(raw))),
        *(json.dumps(character)[1:-1], f"\\u{code:04x}", f"\\x{code:02x}"),
    ]
    entities = [f"#0*{code}", f"#x0*{code:x}"]
    if character in _HTML_NAMES:
        entities.append(_HTML_NAMES[character])
    return f"(?i:&(?:{'|'.join(entities)});|{_any_of(forms)})"


def _any_of(forms: Iterable[str]) -> str:
    longest_first = sorted(set(forms), key=len, reverse=True)
    return f"(?:{'|'.join(map(re.escape, longest_first))})"
