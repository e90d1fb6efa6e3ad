"""Take the credentials that replies hand out from a recording. No manifest has named them."""

import csv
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
    secrets_in_address,
)

_JSON_STRING = re.compile(r'(?:"(?P<name>[\w .-]+)"\s*:\s*)?(?P<string>"(?:[^"\\]|\\.)*+")')
# As a query, a form, XML, YAML or a file of settings has it.
_NAMED_VALUE = re.compile(r"""(?<![\w.-])([\w.-]++)(?:["']? *[=:] *["']?|>)([^\s&;,"'<>]+)""")
# As an HTML form, or a .NET configuration, has it.
_ATTRIBUTES = re.compile(r"""\b(?:name|key)=["']([\w.-]+)["'] +(?:value|content)=["']([^"']+)""")
_JSON_NUMBER = re.compile(r'(?<!\\)("(\w+)"\s*:\s*)\d{4,}(?=\s*[,}])')
_PRIVATE_PARTS_OF_JWK = ("d", "p", "q", "dp", "dq", "qi", "k")
_BEARER = re.compile(r"\bBearer ([\w.~+/=-]{16,})")


class Redaction:
    """Learns the credentials from each exchange in turn, and then takes them out of any text."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        """For each spelling of each credential, what takes its place in a reply."""
        self._issued: set[str] = set()
        """The credentials that a reply had before any request did."""
        self._sent = ""

    def learn(self, request: str, reply_parts: list[str]) -> None:
        for value in self._issued:
            # A later request must still be told from one with another value, as a next page's.
            if self._stand_ins[value] == MASK and any(s in request for s in _spellings(value)):
                self._stand_ins |= dict.fromkeys(_spellings(value), f"masked-{os.urandom(4).hex()}")
        self._sent += request
        for part in reply_parts:
            for value in _credentials_in([_decoded(part), _rows_with_credentials(part)]):
                # A plain word or number may stand elsewhere for something else.
                is_distinct = not (value.isdigit() or (value.isalpha() and value.islower()))
                if len(value) >= MIN_LENGTH_IF_UNUSED and is_distinct:
                    self._stand_ins = dict.fromkeys(_spellings(value), MASK) | self._stand_ins
                    if not any(spelling in self._sent for spelling in _spellings(value)):
                        self._issued.add(value)

    def request(self, text: str) -> str:
        """Redact a request. A value that the test itself chose stays: a replay sends it again."""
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
            if "=" in new:  # Such as a connection string, whose password may be short.
                new = _NAMED_VALUE.sub(_without_password, new)
            if new == value and _is_credential(found["name"] or "", value):
                new = MASK
            return (
                found[0]
                if new == value
                else found[0].removesuffix(found["string"]) + json.dumps(new)
            )

        text = _JSON_NUMBER.sub(lambda n: f"{n[1]}0" if is_password_name(n[2]) else n[0], text)
        return _JSON_STRING.sub(redacted, text)

    def _replaced(self, text: str, spellings: list[str]) -> str:
        for spelling in sorted((each for each in spellings if each in text), key=len, reverse=True):
            text = text.replace(spelling, self._stand_ins[spelling])
        return text


def _decoded(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _rows_with_credentials(text: str) -> list[dict[str, str]]:
    """Return the rows of a text, if it is CSV and a column is named like a credential."""
    header = text.partition("\n")[0].replace('"', "").strip()
    for delimiter in ",;\t":
        names = header.split(delimiter)
        if all(re.fullmatch(r"[\w .-]+", n) for n in names) and any(
            map(is_credential_field, names)
        ):
            with suppress(csv.Error):
                return list(csv.DictReader(text.splitlines(), delimiter=delimiter, restkey=""))
    return []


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
    return name.lower() in ("key", "keys", "signature") and looks_secret(value)


def _credentials_in(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _credentials_in(item, name)
    elif isinstance(value, dict):
        # As in {"name": "API_KEY", "value": ...}, or {"token": {"value": ...}}.
        label = value.get("name", value.get("key", value.get("Name")))
        holds_one = is_credential_field(name) or is_secret_variable(str(label or ""))
        for key, item in value.items():
            is_value = holds_one and key.lower() == "value"
            is_private = "kty" in value and key in _PRIVATE_PARTS_OF_JWK
            yield from _credentials_in(item, "secret" if is_value or is_private else key)
    elif isinstance(value, str):
        if _is_credential(name, value):
            yield value
        yield from ISSUED_TOKEN.findall(value)
        yield from _BEARER.findall(value)
        yield from secrets_in_address(name, value)
        for text in re.split(r"[?&]", value):
            for inner_name, inner in _NAMED_VALUE.findall(text) + _ATTRIBUTES.findall(text):
                if _is_credential(inner_name, inner):
                    yield inner
