"""Tell which names hold credentials, and keep their values out of all but a tool's result."""

import re
from typing import Any

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.masking import MASK as MASK
from lackpy_cli.call.masking import MIN_LENGTH as MIN_LENGTH
from lackpy_cli.call.masking import URL_PASSWORD as URL_PASSWORD
from lackpy_cli.call.masking import is_secret_variable as is_secret_variable
from lackpy_cli.text.values import shorten

AUTH_SECRETS = ("token", "password", "value", "client_secret")
SCHEMES = ("Bearer", "Basic", "Bot", "Token", "token")

_SECRET_NAME = re.compile(r"(key|token|secret|password|passwd)s?(?![a-z])", re.IGNORECASE)
_CREDENTIAL_HEADER = re.compile(r"authorization|cookie|(^|-)auth$|credential", re.IGNORECASE)
_CREDENTIAL_PARAMETER = re.compile(
    r"(api|access|auth|client)?[-_]?(key|token|secret)|password", re.I
)


def is_secret_name(name: str) -> bool:
    """Whether a name plainly says that it is a secret's. `is_secret_variable` is more wary."""
    return bool(_SECRET_NAME.search(name))


def is_credential_header(name: str) -> bool:
    ordinary = name.lower().endswith("idempotency-key")
    return bool(_CREDENTIAL_HEADER.search(name)) or (is_secret_name(name) and not ordinary)


def is_credential_parameter(name: str) -> bool:
    """Narrower than for a header: `page_token` and `sort_key` are ordinary in a query."""
    return bool(_CREDENTIAL_PARAMETER.fullmatch(name))


def remember(value: str) -> None:
    """Mask `value` from now on. It is for configured credentials, never a caller's argument."""
    current_environment().secrets.remember(value)


def remember_header(name: str, value: str) -> None:
    if is_credential_header(name):
        scheme, _, rest = value.partition(" ")
        remember(rest)
        if scheme not in SCHEMES:
            remember(value)


def mask(value: Any) -> Any:
    """A copy of a string or JSON value with every known secret replaced."""
    return current_environment().secrets.mask(value)


def excerpt(text: str, limit: int = 2000) -> str:
    """Foreign text for a message. Masked first, so that the cut cannot leave half a secret."""
    return shorten(mask(text.strip()[: limit + 10_000]), limit)
