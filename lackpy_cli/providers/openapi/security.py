"""Match a source's credentials to the security schemes that an operation requires."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from lackpy_cli.call.templates import escape
from lackpy_cli.providers.jsonschemas import SchemaReader, listed, mapping
from lackpy_cli.providers.rest.settings import Config
from lackpy_cli.text.credentials import is_credential_header, is_credential_parameter

Scheme = dict[str, str]
"""An `auth` setting without its secret: the `type` and, for a key, its `name`."""

_KEY_PLACES = ("header", "query", "cookie")


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """The settings of a source that may say who is calling."""

    auth: Config = field(default_factory=dict)
    headers: Config = field(default_factory=dict)
    params: Config = field(default_factory=dict)
    tls: Config = field(default_factory=dict)

    @property
    def has_secrets(self) -> bool:
        """A value from a variable counts as one, whatever its name."""
        return (
            bool(self.auth)
            or "cert" in self.tls
            or any(map(is_credential_header, self.headers))
            or any(map(is_credential_parameter, self.params))
            or "${" in str([*self.headers.values(), *self.params.values()])
        )


def requirements(
    operation: dict[str, Any], root: dict[str, Any], reader: SchemaReader
) -> list[list[Scheme]] | None:
    """The alternatives, each a list of schemes that are all needed. None if it is public."""
    section = (
        ["securityDefinitions"]
        if "securityDefinitions" in root
        else ["components", "securitySchemes"]
    )
    defined = root
    for key in section:
        defined = reader.follow_if_possible(defined.get(key))
    # A document that defines no scheme at all says nothing about logins, whatever it writes here.
    if operation.get("security") == [] and defined:
        return None
    needs = [need for need in listed(operation.get("security", root.get("security"))) if need]
    # Many documents define a scheme and never say that it applies.
    alternatives = [list(mapping(need)) for need in needs] or [[name] for name in defined]
    return [
        [_scheme(reader.follow_if_possible(defined.get(name))) for name in names]
        for names in alternatives
    ]


def _scheme(definition: dict[str, Any]) -> Scheme:
    kind = str(definition.get("type", "unknown"))
    if kind == "apiKey" and definition.get("in") in _KEY_PLACES and "name" in definition:
        return {"type": definition["in"], "name": escape(str(definition["name"]))}
    if kind == "http":
        return {"type": str(definition.get("scheme", "")).lower()}
    if kind in ("oauth2", "openIdConnect"):
        return {"type": "bearer"}
    return {"type": kind}


def placed_key(
    alternatives: list[list[Scheme]], settings: Credentials, arguments: Collection[str]
) -> dict[str, Any]:
    """The settings that send an `api_key`, or else an `auth_problem`: a message and its hint."""
    choices = [(scheme, schemes) for schemes in alternatives for scheme in schemes]
    keys = [choice for choice in choices if choice[0]["type"] in _KEY_PLACES]
    bearers = [choice for choice in choices if choice[0]["type"] == "bearer"]
    shortfalls = []
    for scheme, schemes in keys + bearers:
        others = [each for each in schemes if each is not scheme]
        missing = [each for each in others if not _is_supplied(each, settings, arguments)]
        if missing:
            shortfalls.append([scheme, *missing])
        elif scheme["type"] == "bearer":
            return {"auth": {"type": "bearer", "token": settings.auth["value"]}}
        else:
            return {"auth": {**settings.auth, **scheme}}
    if not shortfalls:
        message = "the document does not say where this operation takes an api_key"
        hint = "use `auth` of type bearer or basic, or header, query or cookie with a `name`"
        return {"auth_problem": (message, hint)}
    needed = " and ".join(map(_described, shortfalls[0]))
    message = f"this operation needs both {needed}, and `auth` gives one credential"
    return {"auth_problem": (message, "add the other under `headers` or `params`")}


def unmet(
    alternatives: list[list[Scheme]], settings: Credentials, arguments: Collection[str]
) -> str:
    """For an `auth` that says itself where it goes: what the operation needs beside it."""
    shortfalls = [
        [scheme for scheme in schemes if not _is_supplied(scheme, settings, arguments)]
        for schemes in alternatives
    ]
    fewest = min(shortfalls, key=len, default=[])
    if len(fewest) < 2:
        return ""
    return (
        f"the document requires both {' and '.join(map(_described, fewest))}, and `auth` gives "
        "one credential; add the other under `headers` or `params`"
    )


def _is_supplied(scheme: Scheme, settings: Credentials, arguments: Collection[str]) -> bool:
    headers = {name.lower() for name in settings.headers}
    name = scheme.get("name", "Authorization")
    if name.lower() in map(str.lower, arguments):
        return True
    if scheme["type"] == "query":
        return name in settings.params
    if scheme["type"] == "cookie":
        return "cookie" in headers
    if scheme["type"] == "mutualTLS":
        return "cert" in settings.tls
    return name.lower() in headers


def _described(scheme: Scheme) -> str:
    if "name" in scheme:
        kind = "query parameter" if scheme["type"] == "query" else scheme["type"]
        return f'the {kind} "{scheme["name"]}"'
    return f"{scheme['type']} credentials"
