"""Warnings about credentials: one written in the file, or one that would go to two origins."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from lackpy_cli.core.call import secrets
from lackpy_cli.core.call.templates import literal_text
from lackpy_cli.core.spec.provider import KeyPath
from lackpy_cli.manifest.document import Place
from lackpy_cli.manifest.reading import Declared

_ADDRESSES = ("url", "base_url", "document")
_ORIGIN = re.compile(r"(?:\w+://)?(?:\$\{[^}]*\}|[^/?])*")
_JUDGES = {
    "headers": secrets.is_credential_header,
    "params": secrets.is_credential_parameter,
    "body": secrets.is_credential_parameter,
    "env": secrets.is_secret_name,
    "auth": secrets.AUTH_SECRETS.__contains__,
}


def check_credentials(everything: Sequence[Declared[Any]]) -> None:
    destinations: dict[tuple[object, KeyPath], dict[str, Place]] = {}
    for each in everything:
        config, place = each.spec.provider_config, each.place
        for path, template in _credentials(config):
            words = literal_text(template, fallbacks=True).split()
            if (
                len(text := " ".join(word for word in words if word not in secrets.SCHEMES))
                >= secrets.MIN_LENGTH
            ):
                secrets.remember(text)
                hint = 'read it from the environment, as "${API_TOKEN}"'
                place.report(path, "literal-secret", "a credential is written in the file", hint)
            address = next(
                (config[key] for key in _ADDRESSES if isinstance(config.get(key), str)), ""
            )
            if (written := place.written_at(path))[0] == "defaults" and (
                origin := _ORIGIN.match(address)
            ):
                destinations.setdefault((place.document, written), {}).setdefault(
                    origin[0].lower(), place
                )
    for (_, written), places in destinations.items():
        if len(places) > 1:
            (first, _), (second, place), *_ = places.items()
            message = f"this credential would go to both {first} and {second}"
            hint = f"move it to the tools that need it, or remove it with null in {place.label}"
            Place(place.document).report(written, "shared-credential", message, hint, key=True)


def _credentials(config: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    for section, is_credential in _JUDGES.items():
        entries = config.get(section)
        for name, value in entries.items() if isinstance(entries, dict) else ():
            if is_credential(name) and isinstance(value, str | int) and not isinstance(value, bool):
                yield ("provider_config", section, name), str(value)
    for key in _ADDRESSES:
        address = str(config.get(key, ""))
        in_query = re.findall(r"[?&]([\w-]+)=([^&]+)", address)
        for value in [
            *secrets.URL_PASSWORD.findall(address),
            *(v for k, v in in_query if secrets.is_credential_parameter(k)),
        ]:
            yield ("provider_config", key), value
