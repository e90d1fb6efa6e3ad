"""Tell a credential by its name, by the place where it is written, and by its shape."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from urllib.parse import unquote

MASK = "***"
# Shorter values would mask ordinary words: USE_TOKENS=false is no secret.
MIN_LENGTH = 4
MIN_LENGTH_IF_UNUSED = 8
MIN_LENGTH_IF_SUSPECT = 12

AUTH_SECRETS = ("token", "password", "value", "client_secret")
"""The settings of an `auth` that hold a secret."""
SCHEMES = ("Bearer", "Basic", "Bot", "Token", "token")

URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
ISSUED_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:gh[pousr]|github_pat|[sr]k_live|[sr]k_test|whsec|npm|hf|ntn|shp(?:at|ss)|dop_v1|lin_api)_"
    r"(?=[\w-]*[A-Z0-9])[\w-]{16,}"
    r"|(?:glpat|glrt|xox[a-z]|xapp|sk|pypi)-(?=[\w-]*[A-Z0-9])[\w-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|(?:ya29|hvs|SG)\.[\w.-]{20,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.){0,20000}?-----END [A-Z ]*-----"
    r")",
    re.ASCII,
)
"""The prefixes that large issuers give their tokens, a JWT, and a private key."""

_SECRET_WORD = re.compile(r"key|token|secret|password|passwd|passphrase", re.IGNORECASE)
# These hold a secret's word by accident, and their values are addresses and settings.
_ORDINARY_WORD = re.compile(r"keyboard|keycloak|keyword|tokeni[sz]e", re.IGNORECASE)
_SECRET_NAME = re.compile(r"(key|token|secret|password|passwd)s?(?![a-z])", re.IGNORECASE)
_CREDENTIAL_HEADER = re.compile(r"authorization|cookie|(^|-)auth$|credential", re.IGNORECASE)
_CREDENTIAL_PARAMETER = re.compile(
    r"(api|access|auth|client)?[-_]?(key|token|secret)|password", re.I
)
# Each of these is matched against a name in the form that `_words` gives it.
_PASSWORD = re.compile(r"(password|passwd|passphrase|passcode|(^|_|db|pg)pass|(^|_)(pw|pwd|pat))$")
_CREDENTIAL = re.compile(
    r"(token|secret|credential|authorization|cookie|(^|_)(auth|creds|jwt|bearer|sig|salt|otp))s?$"
    r"|(api|access|secret|private|auth|signing|encryption|licen[cs]e|master|client|app|account"
    r"|shared|session|subscription|service|admin|deploy|write)_?keys?$"
    r"|(secret|token|key)_(string|value|base|data|material|pem)$|secret_id$|password_(hash|digest)$"
    r"|session(_?id)?$|connection_string$|(amz|goog)_signature$|(recovery|backup)_codes$"
)
_POSITION = re.compile(r"page|paging|pagination|next|prev|continu|cursor|sync|resum|idempot")
_DESCRIPTIVE = re.compile(
    r"(^|_)(id|name|user|username|email|host|port|region|zone|version|sha|commit|ref|branch|tag"
    r"|org|owner|repo|project|team|tenant|account|bucket|channel|database|namespace|model|env"
    r"|date|time|path|file|dir|sock|type|method|mode)$"
)
_LEAD_IN = re.compile(
    r"""(?:(?P<name>[\w-]+)["']?\s*[=:]\s*["']?|--?(?P<option>[\w-]+)\s+["']?"""
    r"""|(?:Bearer|Basic)\s+|(?:-u|--user)[\s=]["']?[^\s:]*:)$"""
)
_ADDRESS = re.compile(r"[a-z][a-z0-9+.:-]*://", re.IGNORECASE)
_URL_PARAMETER = re.compile(r"[?&;]([\w-]+)=([^&;#\s]+)")
# A path, a host name, an e-mail address, or text with spaces.
_PLAIN_VALUE = re.compile(r"^[~.]*/[\w./-]*$|^[a-z0-9@_.-]+\.[a-z]{2,}(:\d+)?$|\s")
_OPAQUE = re.compile(r"[\w+=.~-]{16,}", re.ASCII)
_HEX = re.compile(r"[0-9a-f-]{20,}", re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    """Whether a word of the name ends like a secret's: `API_KEY` does, but not `KEYRING`."""
    return bool(_SECRET_NAME.search(name)) or is_password_name(name)


@lru_cache(maxsize=1024)
def is_secret_variable(name: str) -> bool:
    """Whether a secret's word is anywhere in the name, even as in `SECRETKEYBASE`."""
    return bool(_SECRET_WORD.search(_ORDINARY_WORD.sub("", name))) or is_password_name(name)


def is_password_name(name: str) -> bool:
    return name != "PWD" and bool(_PASSWORD.search(_words(name)))


def is_credential_header(name: str) -> bool:
    ordinary = name.lower().endswith("idempotency-key")
    return bool(_CREDENTIAL_HEADER.search(name)) or (is_secret_name(name) and not ordinary)


def is_credential_parameter(name: str) -> bool:
    """Whether a query parameter holds one. `page_token` and `sort_key` do not."""
    return bool(_CREDENTIAL_PARAMETER.fullmatch(name))


@lru_cache(maxsize=4096)
def is_credential_field(name: str) -> bool:
    """Whether a field, parameter or option holds one, however it is spelt: `SecretAccessKey`."""
    words = _words(name)
    return is_password_name(name) or bool(_CREDENTIAL.search(words) and not _POSITION.search(words))


def introduces_credential(text: str) -> bool:
    """Whether a credential would follow this text, as after `?api_key=` or `--password `."""
    found = _LEAD_IN.search(text[-100:])
    if found is None:
        return False
    name = found["name"] or found["option"]
    return name is None or is_credential_field(name)


def looks_secret(value: str) -> bool:
    """Whether it has a known issuer's shape, or is one long word of random characters."""
    if ISSUED_TOKEN.search(value):
        return True
    if not _OPAQUE.fullmatch(value.replace("/", "+")) or _PLAIN_VALUE.search(value):
        return False
    if _HEX.fullmatch(value):
        return any(character.isalpha() for character in value)
    # Words that people write seldom go from one kind of character to another.
    kinds = [(each.isdigit(), each.isupper()) if each.isalnum() else None for each in value]
    changes = sum(a != b and None not in (a, b) for a, b in pairwise(kinds))
    return changes >= max(6, len(value) * 0.3)


def secrets_in_variable(name: str, value: str, *, suspect: bool = False) -> Iterator[str]:
    """Yield the secrets in a variable that is in use: its whole value, or parts of an address.

    A `suspect` variable is one from an env file, or one that a recording would keep. Its value
    counts as a secret unless the value, or the name, is plainly something else.
    """
    yield from URL_PASSWORD.findall(value)
    yield from ISSUED_TOKEN.findall(value)
    if is_secret_variable(name):
        yield value
    elif _ADDRESS.match(value):
        yield from secrets_in_address(name, value)
        # In a reply such a part of a path is usually an id, but nobody keeps an id in a variable.
        segments = value.partition("?")[0].split("/")[3:]
        yield from filter(looks_secret, (part for each in segments for part in each.split(":")))
        yield from filter(looks_secret, (found for _, found in _URL_PARAMETER.findall(value)))
    elif is_credential_field(name):
        if len(value) >= MIN_LENGTH_IF_UNUSED and not value.startswith(("/", "~", "./")):
            yield value
    elif not _DESCRIPTIVE.search(_words(name)):
        # A token may come with the id of its owner, as in `123456:AAHdqTcv...`.
        if any(map(looks_secret, value.split(":"))) or (suspect and _could_be_password(value)):
            yield value
        # A connection string, as in `Server=db;Pwd=...`.
        yield from _credential_parameters(f";{value}")


def _could_be_password(value: str) -> bool:
    if len(value) < MIN_LENGTH_IF_SUSPECT or _PLAIN_VALUE.search(value):
        return False
    is_words = len(value) < 20 and re.fullmatch(r"[A-Za-z_/-]+", value)
    return not is_words and any(character.isalpha() for character in value)


def secrets_in_address(name: str, address: str) -> Iterator[str]:
    """Yield the credentials in a URL that a variable or a field of this name holds.

    The end of a webhook's path is one. So is a user with no password, as in Sentry's DSN.
    """
    if not _ADDRESS.match(address):
        return
    yield from _credential_parameters(address)
    authority, *segments = address.partition("://")[2].partition("?")[0].split("/")
    if looks_secret(user := authority.rpartition("@")[0]):
        yield user
    if "hook" in f"{name} {address}".lower() and segments and _could_be_password(segments[-1]):
        yield segments[-1]


def _credential_parameters(text: str) -> Iterator[str]:
    for name, value in _URL_PARAMETER.findall(text):
        if is_credential_field(name) or is_credential_parameter(name):
            yield unquote(value)


def _words(name: str) -> str:
    """Return `secret_access_key` for `SecretAccessKey` or `--secret-access-key`."""
    return re.sub(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])", "_", name).lower().strip("_")
