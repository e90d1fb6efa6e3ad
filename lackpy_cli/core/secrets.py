"""Know which values are secret, and keep them out of everything but a tool's result."""

import base64
import json
import os
import re
import threading
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import quote_plus

from lackpy_cli.core.values import shorten

MASK = "***"
# Shorter values would mask ordinary words: TOKENIZERS_PARALLELISM=false is no secret.
MIN_LENGTH = 4
MIN_LENGTH_IF_UNUSED = 8
MAX_REMEMBERED = 4096
AUTH_SECRETS = ("token", "password", "value", "client_secret")
SCHEMES = ("Bearer", "Basic", "Bot", "Token", "token")

_SECRET_NAME = re.compile(r"(key|token|secret|password|passwd)s?(?![a-z])", re.IGNORECASE)
_CREDENTIAL_HEADER = re.compile(r"authorization|cookie|(^|-)auth$|credential", re.IGNORECASE)
_CREDENTIAL_PARAMETER = re.compile(
    r"(api|access|auth|client)?[-_]?(key|token|secret)|password", re.I
)
URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")

_remembered: dict[str, None] = {}
_lock = threading.Lock()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_credential_header(name: str) -> bool:
    ordinary = name.lower().endswith("idempotency-key")
    return bool(_CREDENTIAL_HEADER.search(name)) or (is_secret_name(name) and not ordinary)


def is_credential_parameter(name: str) -> bool:
    """Narrower than for a header: `page_token` and `sort_key` are ordinary in a query."""
    return bool(_CREDENTIAL_PARAMETER.fullmatch(name))


def remember(value: str) -> None:
    """Mask `value` from now on."""
    value = value.strip()
    if len(value) >= MIN_LENGTH:
        with _lock:
            _remembered.pop(value, None)
            _remembered[value] = None
            if len(_remembered) > MAX_REMEMBERED:
                del _remembered[next(iter(_remembered))]


def remember_header(name: str, value: str) -> None:
    if is_credential_header(name):
        scheme, _, rest = value.partition(" ")
        remember(rest)
        if scheme not in SCHEMES:
            remember(value)


def mask(value: Any) -> Any:
    """A copy of a string or JSON value with every known secret replaced."""
    ambient = [
        text.strip()
        for name, text in os.environ.items()
        if len(text.strip()) >= MIN_LENGTH_IF_UNUSED and is_secret_name(name)
    ]
    with _lock:
        known = sorted({*_remembered, *ambient}, key=len, reverse=True)
    return _replace(value, list(map(_spellings, known)))


def excerpt(text: str, limit: int = 2000) -> str:
    """Foreign text for a message. Masked first, so that the cut cannot leave half a secret."""
    return shorten(mask(text.strip()[: limit + 10_000]), limit)


def _replace(value: Any, spellings: list[re.Pattern[str]]) -> Any:
    if isinstance(value, str):
        for spelling in spellings:
            value = spelling.sub(MASK, value)
        return URL_PASSWORD.sub(lambda found: found[0].replace(f":{found[1]}@", f":{MASK}@"), value)
    if isinstance(value, dict):
        return {_replace(k, spellings): _replace(v, spellings) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_replace(item, spellings) for item in value]
    return value


@lru_cache(maxsize=2 * MAX_REMEMBERED)
def _spellings(secret: str) -> re.Pattern[str]:
    """The secret in base64, or with any of its characters escaped as in a URL, JSON or Python."""

    def any_of(forms: Iterable[str]) -> str:
        return f"(?:{'|'.join(map(re.escape, sorted({*forms}, key=len, reverse=True)))})"

    def character(each: str) -> str:
        raw = each.encode(errors="replace")
        percent = "%" + raw.hex("%")
        escapes = json.dumps(each)[1:-1], repr(each)[1:-1], repr(raw)[2:-1], f"\\{each}"
        return any_of([each, percent, percent.upper(), quote_plus(raw), *escapes])

    data = secret.encode(errors="replace")
    encoded = (encode(data).decode() for encode in (base64.b64encode, base64.urlsafe_b64encode))
    written = (each if each.isascii() and each.isalnum() else character(each) for each in secret)
    return re.compile(f"{any_of(encoded)}|{''.join(written)}")
