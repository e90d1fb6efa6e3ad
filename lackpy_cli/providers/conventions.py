"""The settings in which providers keep addresses and credentials. Plugins use the same names."""

import re
from collections.abc import Iterator
from typing import Any

from lackpy_cli.call import secrets
from lackpy_cli.spec.provider import KeyPath

_ADDRESSES = ("url", "base_url", "document")
_ORIGIN = re.compile(r"(?:\w+://)?(?:\$\{[^}]*\}|[^/?])*")
_QUERY_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&]+)")
_NAMES_A_CREDENTIAL = {
    "headers": secrets.is_credential_header,
    "params": secrets.is_credential_parameter,
    "body": secrets.is_credential_parameter,
    "env": secrets.is_secret_name,
    "auth": secrets.AUTH_SECRETS.__contains__,
}


def origin_of(config: dict[str, Any]) -> str:
    """Return the origin that requests go to, as it is written: variables are not read."""
    for key in _ADDRESSES:
        if isinstance(config.get(key), str) and (origin := _ORIGIN.match(config[key])):
            return origin[0].lower()
    return ""


def credentials_in(config: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and the template of each credential in the settings."""
    for section, is_credential in _NAMES_A_CREDENTIAL.items():
        if not isinstance(config.get(section), dict):
            continue
        for name, value in config[section].items():
            if is_credential(name) and type(value) in (str, int):
                yield (section, name), str(value)
    for key in _ADDRESSES:
        for credential in credentials_in_address(str(config.get(key, ""))):
            yield (key,), credential


def credentials_in_address(address: str) -> Iterator[str]:
    yield from secrets.URL_PASSWORD.findall(address)
    for name, value in _QUERY_PARAMETER.findall(address):
        if secrets.is_credential_parameter(name):
            yield value
