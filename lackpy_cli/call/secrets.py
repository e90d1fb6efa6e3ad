"""Keep the values of credentials out of all but a tool's result."""

from typing import Any

from lackpy_cli.call.environment import current_environment
from lackpy_cli.text.credentials import (
    MIN_LENGTH_IF_UNUSED,
    SCHEMES,
    is_credential_header,
    secrets_in_variable,
)
from lackpy_cli.text.values import shorten


def remember(value: str) -> None:
    """Mask `value` from now on. It is for configured credentials, never a caller's argument."""
    current_environment().secrets.remember(value)


def remember_variable(name: str, value: str) -> None:
    """Mask the secrets in a variable that a manifest uses."""
    for secret in secrets_in_variable(name, value):
        remember(secret)


def remember_suspect(name: str, value: str) -> None:
    """Mask whatever could be a secret in a variable from an env file, or bound for a recording."""
    for secret in secrets_in_variable(name, value, suspect=True):
        if len(secret) >= MIN_LENGTH_IF_UNUSED:
            remember(secret)


def remember_header(name: str, value: str) -> None:
    if is_credential_header(name):
        scheme, _, rest = value.partition(" ")
        remember(rest)
        if scheme not in SCHEMES:
            remember(value)


def mask(value: Any) -> Any:
    """Return a copy of a string or JSON value with every known secret replaced."""
    return current_environment().secrets.mask(value)


def excerpt(text: str, limit: int = 2000) -> str:
    """Shorten outside text for a message. It is masked first, so no half of a secret is left."""
    return shorten(mask(text.strip()[: limit + 10_000]), limit)
