"""Take the credentials that replies hand out from a recording. No manifest has named them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from lackpy_cli.text.credentials import (
    ISSUED_TOKEN,
    MASK,
    MIN_LENGTH_IF_UNUSED,
    is_credential_field,
    is_password_name,
    is_secret_variable,
    looks_secret,
)

_JSON_STRING = re.compile(r'(?:"(?P<name>[\w .-]+)"\s*:\s*)?(?P<string>"(?:[^"\\]|\\.)*+")')
# As a query, a form, XML, YAML or a file of settings has it.
_NAMED_VALUE = re.compile(r"""(?<![\w.-])([\w.-]++)(?:["']?\s*[=:]\s*["']?|>)([^\s&;,"'<>]+)""")
_BEARER = re.compile(r"\bBearer ([\w.~+/=-]{16,})")


class Redaction:
    """Learns the credentials from each exchange in turn, and then takes them out of any text."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        """For each spelling of each credential, what takes its place in a reply."""
        self._issued: set[str] = set()
        """Those that a reply had before any request did."""
        self._sent = ""

    def learn(self, request: str, reply_parts: list[str]) -> None:
        for value in self._issued:
            # A later request must still be told from one with another value, as a next page's.
            if self._stand_ins[value] == MASK and any(s in request for s in _spellings(value)):
                self._stand_ins |= dict.fromkeys(_spellings(value), f"masked-{os.urandom(4).hex()}")
        self._sent += request
        for part in reply_parts:
            for value in _credentials_in(_decoded(part)):
                # A plain word or number may stand elsewhere for something else.
                is_distinct = not (value.isdigit() or (value.isalpha() and value.islower()))
                if len(value) >= MIN_LENGTH_IF_UNUSED and is_distinct:
                    self._stand_ins = dict.fromkeys(_spellings(value), MASK) | self._stand_ins
                    if not any(spelling in self._sent for spelling in _spellings(value)):
                        self._issued.add(value)

    def request(self, text: str) -> str:
        """A value that the test itself sent stays, since a replay will send it again."""
        spellings = [spelling for value in self._issued for spelling in _spellings(value)]
        return self._replaced(text, spellings)

    def reply(self, text: str) -> str:
        spellings = list(self._stand_ins)
        if _decoded(text) is text:
            return _NAMED_VALUE.sub(_without_password, self._replaced(text, spellings))

        # String by string, so that JSON's escapes hide nothing and the rest stays as it was.
        def redacted(found: re.Match[str]) -> str:
            value = json.loads(found["string"])
            new = self._replaced(value, spellings)
            if new == value and _is_credential(found["name"] or "", value):
                new = MASK
            return (
                found[0]
                if new == value
                else found[0].removesuffix(found["string"]) + json.dumps(new)
            )

        return _JSON_STRING.sub(redacted, text)

    def _replaced(self, text: str, spellings: list[str]) -> str:
        for spelling in sorted((each for each in spellings if each in text), key=len, reverse=True):
            text = text.replace(spelling, self._stand_ins[spelling])
        return text


def _decoded(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _spellings(value: str) -> set[str]:
    return {
        value,
        unquote(value),
        quote(value, safe=""),
        quote_plus(value),
        json.dumps(value)[1:-1],
    }


def _without_password(found: re.Match[str]) -> str:
    is_left = _is_credential(found[1], found[2]) and not found[2].startswith("masked-")
    return found[0].removesuffix(found[2]) + MASK if is_left else found[0]


def _is_credential(name: str, value: str) -> bool:
    if is_password_name(name):
        return bool(value)
    if is_credential_field(name):
        is_text = " " in value and not value.startswith(("Bearer ", "Basic ", "{", "-----"))
        return len(value) >= MIN_LENGTH_IF_UNUSED and not is_text
    # Such a field is as often an issue's key or a commit's signature, so its shape decides.
    return name.lower() in ("key", "signature") and looks_secret(value)


def _credentials_in(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _credentials_in(item, name)
    elif isinstance(value, dict):
        # As in {"name": "API_KEY", "value": ...}, or {"token": {"value": ...}}.
        label = value.get("name", value.get("key", value.get("Name")))
        holds_one = is_credential_field(name) or is_secret_variable(str(label or ""))
        for key, item in value.items():
            yield from _credentials_in(
                item, "secret" if holds_one and key.lower() == "value" else key
            )
    elif isinstance(value, str):
        if _is_credential(name, value):
            yield value
        yield from ISSUED_TOKEN.findall(value)
        yield from _BEARER.findall(value)
        for text in re.split(r"[?&]", value):
            for inner_name, inner in _NAMED_VALUE.findall(text):
                if _is_credential(inner_name, inner):
                    yield inner
