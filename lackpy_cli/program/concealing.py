"""Keep the credentials that a program handles out of its plan, its journal and the screen.

They are none of lackpy's own secrets, so they are known only by their field's name or their shape.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from lackpy_cli.call.masking import Secrets
from lackpy_cli.call.secrets import mask
from lackpy_cli.program.unknown import holds_unknown, map_texts
from lackpy_cli.text.credentials import ISSUED_TOKEN, MASK
from lackpy_cli.text.values import dumps

MIN_TOKEN_LENGTH = 8

# These are narrower than the names that a recording masks: nobody can review a masked argument.
_PASSWORD_NAME = re.compile(r"(pass(word|wd|phrase|code)|(^|[\W_])(pass|pwd?))s?$", re.IGNORECASE)
# A bare `key` is far more often a record's, and `next_token` a page's.
_TOKEN_NAME = re.compile(
    r"(?!.*(page|next|continuation|cursor|sync)).*(token|secret|credential|authorization|cookie|jwt"
    r"|(api|access|auth|client|private|secret|signing|encryption|licen[cs]e)[-_]?key)s?",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def names_credential(name: str) -> bool:
    return bool(_PASSWORD_NAME.search(name) or _TOKEN_NAME.fullmatch(name))


def _is_credential(name: str, value: Any) -> bool:
    if not (value and isinstance(value, str) and names_credential(name)) or holds_unknown(value):
        return False
    # A short token is no secret, as in token="USD".
    return len(value) >= MIN_TOKEN_LENGTH or bool(_PASSWORD_NAME.search(name))


def without_credentials(value: Any, name: str = "") -> Any:
    """Return a JSON value with the texts masked whose key names a credential."""
    if isinstance(value, dict):
        return {key: without_credentials(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [without_credentials(item, name) for item in value]
    return MASK if _is_credential(name, value) else value


def _credentials_in(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _credentials_in(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _credentials_in(item, name)
    elif _is_credential(name, value):
        yield name, value


class Concealer:
    """Masks the credentials of some calls wherever else they appear, such as inside a text."""

    def __init__(self) -> None:
        self._secrets = Secrets({})
        self._received: set[str] = set()
        """Those in results. A list may hold thousands, so one counts only once it is sent on."""

    def learn(self, args: Any, result: Any) -> None:
        sent = dumps(args)
        passed_on = [value for value in self._received if dumps(value)[1:-1] in sent]
        for value in [*passed_on, *(value for _, value in _credentials_in(args))]:
            self._secrets.remember(value)
        for name, value in _credentials_in(result):
            # In `credentials: production`, the word only names them.
            is_word = value.isalpha() and value.islower() and not _PASSWORD_NAME.search(name)
            if len(value) >= MIN_TOKEN_LENGTH and not is_word:
                self._received.add(value)

    def __call__(self, value: Any) -> Any:
        value = mask(without_credentials(value))
        if self._secrets.known():
            value = self._secrets.mask(value)
        return map_texts(value, lambda text: ISSUED_TOKEN.sub(MASK, text))
