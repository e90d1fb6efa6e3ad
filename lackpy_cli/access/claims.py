"""A caller's claims: match them against a role's `when`, and put them into fixed arguments."""

import re
from collections.abc import Mapping
from typing import Any

from lackpy_cli.call.templates import fill, literal_text, strings_in
from lackpy_cli.errors import AccessDenied
from lackpy_cli.text.values import to_text

Claims = Mapping[str, Any]

_REFERENCE = re.compile(r"(?<!\$)\$\{caller\.((?:(?!:-)[^{}\s])+)\}")
_NEAR_MISS = re.compile(r"\$\{[^{}]*\}?|\$caller\.\w+|\{+\s*caller\.[^{}]*\}+")
# Entra and Okta call the scopes `scp`.
_SCOPE_CLAIMS = ("scope", "scp")


def claim(claims: Claims, name: str) -> Any:
    """The claim's value, or None. Dots lead into nested claims, as in `realm_access.roles`."""
    # Auth0 names claims by URL, so a name is first tried whole, dots and all.
    if name in claims:
        return claims[name]
    value: Any = claims
    for step in name.split("."):
        if not isinstance(value, Mapping):
            return None
        value = value.get(step)
    return value


def satisfies(claims: Claims, conditions: Mapping[str, Any]) -> bool:
    for name, wanted in conditions.items():
        held = as_list(claim(claims, name))
        required = as_list(wanted)
        if name in _SCOPE_CLAIMS:
            held = _words(claims.get("scope") or claims.get("scp"))
            required = _words(wanted)
        # An optional variable that is unset must not match the callers whose claim is empty.
        if not required or "" in required:
            return False
        if not all(_among(value, held) for value in required):
            return False
    return True


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _words(scopes: Any) -> list[str]:
    return " ".join(map(to_text, as_list(scopes))).split()


def _among(wanted: Any, held: list[Any]) -> bool:
    """As `in`, except that true is not 1."""
    return any(
        value == wanted and isinstance(value, bool) == isinstance(wanted, bool) for value in held
    )


def names_a_claim(template: Any) -> bool:
    return any(_REFERENCE.search(text) for text in strings_in(template))


def malformed_reference(template: Any) -> str | None:
    """Text such as `{caller.sub}`, which would be sent as it stands for every caller."""
    for text in strings_in(template):
        if found := _NEAR_MISS.search(literal_text(_REFERENCE.sub("", text))):
            return found[0]
    return None


def fill_claims(template: Any, claims: Claims) -> Any:
    """A JSON value with `${caller.CLAIM}` and `${VARIABLE}` filled in. Raises AccessDenied."""
    if isinstance(template, dict):
        return {key: fill_claims(item, claims) for key, item in template.items()}
    if isinstance(template, list):
        return [fill_claims(item, claims) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _REFERENCE.fullmatch(template):
        return _required(claims, whole[1])
    # Piece by piece, so that a claim which looks like `${VARIABLE}` stays text.
    pieces = []
    position = 0
    for reference in _REFERENCE.finditer(template):
        pieces.append(fill(template[position : reference.start()]))
        pieces.append(to_text(_required(claims, reference[1])))
        position = reference.end()
    pieces.append(fill(template[position:]))
    return "".join(pieces)


def _required(claims: Claims, name: str) -> Any:
    value = claim(claims, name)
    # Many tools take an empty filter for no filter, which would give the caller every row.
    if value in (None, "", [], {}):
        raise AccessDenied(
            f'denied: your token has no claim "{name}", which your role needs for this tool',
            "have your identity provider add it",
        )
    return value
