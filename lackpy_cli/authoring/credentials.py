"""Warnings about credentials: one written in the file, or one that would go to two origins."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from lackpy_cli.call import secrets
from lackpy_cli.call.templates import literal_text
from lackpy_cli.manifest.parsed import ParsedManifest, Place
from lackpy_cli.manifest.reading import Declared, Reading
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.text.credentials import (
    AUTH_SECRETS,
    MIN_LENGTH,
    SCHEMES,
    URL_PASSWORD,
    is_credential_header,
    is_credential_parameter,
    is_secret_name,
)

_FROM_A_VARIABLE = 'read it from the environment, as "${API_TOKEN}"'
_FROM_A_STORE = "read it with {command: [...]}, {file: PATH} or {env: NAME}"
# The settings in which providers keep addresses and credentials. Plugins use the same names.
_ADDRESSES = ("url", "base_url", "document")
_ORIGIN = re.compile(r"(?:\w+://)?(?:\$\{[^}]*\}|[^/?])*")
_QUERY_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&]+)")
_NAMES_A_CREDENTIAL = {
    "headers": is_credential_header,
    "params": is_credential_parameter,
    "body": is_credential_parameter,
    "env": is_secret_name,
    "auth": AUTH_SECRETS.__contains__,
}


def check_credentials(reading: Reading) -> None:
    for each in reading.declarations:
        _check_settings(each.spec.provider_config, each.place, ("provider_config",))
    for source in reading.sources:
        for pattern, override in source.spec.overrides.items():
            path = ("overrides", pattern, "provider_config")
            _check_settings(override.get("provider_config", {}), source.place, path)
    for (profile, name), place in reading.profiles.places.items():
        setting = reading.profiles.settings[profile][name]
        if setting.kind != "text":
            continue
        if is_secret_name(name) and not _says_where(name):
            _check_literal(setting.template, place, (), _FROM_A_STORE)
        for credential in _credentials_in_address(setting.template):
            _check_literal(credential, place, (), _FROM_A_STORE)
    for name, entry in (reading.access.settings or {}).get("tokens", {}).items():
        place, inside = reading.access.place_of(("tokens", name, "token"))
        # Unlike an upstream's, this is known to be a credential, however short it is.
        _check_literal(entry["token"], place, inside, _FROM_A_VARIABLE, shortest=1)
    _check_shared(reading.declarations)


def _says_where(variable: str) -> bool:
    """As TOKEN_URL and KEY_FILE do, which hold no secret themselves."""
    return variable.upper().endswith(("_URL", "_FILE", "_PATH"))


def _check_settings(config: dict[str, Any], place: Place, at: KeyPath) -> None:
    for path, template in _credentials_in(config):
        _check_literal(template, place, (*at, *path), _FROM_A_VARIABLE)


def _check_literal(
    template: str, place: Place, path: KeyPath, hint: str, shortest: int = MIN_LENGTH
) -> None:
    words = literal_text(template, fallbacks=True).split()
    literal = " ".join(word for word in words if word not in SCHEMES)
    if len(literal) >= shortest:
        secrets.remember(literal)  # So that the warning does not print it.
        place.report(path, "literal-secret", "a credential is written in the file", hint)


def _check_shared(declarations: Sequence[Declared[Any]]) -> None:
    receivers: dict[tuple[ParsedManifest, KeyPath], dict[str, Place]] = {}
    for each in declarations:
        config, place = each.spec.provider_config, each.place
        for path, _ in _credentials_in(config):
            written = place.written_at(("provider_config", *path))
            if written[0] == "defaults":
                by_origin = receivers.setdefault((place.manifest, written), {})
                by_origin.setdefault(_origin_of(config), place)
    for (manifest, written), by_origin in receivers.items():
        if len(by_origin) > 1:
            first, second, *_ = by_origin
            label = by_origin[second].label
            message = f"this credential would go to both {first} and {second}"
            hint = f"move it to the tools that need it, or remove it with null in {label}"
            Place(manifest).report(written, "shared-credential", message, hint, key=True)


def _origin_of(config: dict[str, Any]) -> str:
    """Return the origin that requests go to, as it is written: variables are not read."""
    for key in _ADDRESSES:
        if isinstance(config.get(key), str) and (origin := _ORIGIN.match(config[key])):
            return origin[0].lower()
    return ""


def _credentials_in(config: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and the template of each credential in the settings."""
    for section, is_credential in _NAMES_A_CREDENTIAL.items():
        if not isinstance(config.get(section), dict):
            continue
        for name, value in config[section].items():
            if is_credential(name) and type(value) in (str, int):
                yield (section, name), str(value)
    for key in _ADDRESSES:
        for credential in _credentials_in_address(str(config.get(key, ""))):
            yield (key,), credential


def _credentials_in_address(address: str) -> Iterator[str]:
    yield from URL_PASSWORD.findall(address)
    for name, value in _QUERY_PARAMETER.findall(address):
        if is_credential_parameter(name):
            yield value
