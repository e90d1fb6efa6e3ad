"""Tell who sent a request, and tell a client that has no token where to get one."""

import hashlib
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from lackpy_cli.access.claims import as_list
from lackpy_cli.access.oidc import Issuers, Unidentified
from lackpy_cli.call.context import Caller
from lackpy_cli.call.secrets import remember
from lackpy_cli.call.templates import fill
from lackpy_cli.errors import LackpyError, UsageError

WELL_KNOWN = "/.well-known/oauth-protected-resource"


class Authenticator:
    def __init__(self, access: Mapping[str, Any]) -> None:
        self._oidc: dict[str, Any] = {}
        self._issuers: Issuers | None = None
        self._named: dict[bytes, Caller] = {}
        self.reload(access)

    def reload(self, access: Mapping[str, Any]) -> None:
        """Take in the manifests' `access`. If it cannot be used, raise and change nothing."""
        named = _named_callers(access.get("tokens", {}))
        oidc = fill(dict(access.get("oidc", {})))
        if not oidc:
            self._issuers = None
        elif oidc != self._oidc:
            self._issuers = Issuers(
                _given(oidc, "issuer"), _given(oidc, "audience"), oidc.get("id_tokens", False)
            )
        self._oidc = oidc
        self._named = named

    async def identify(self, authorization: str) -> Caller:
        """The caller that an Authorization header stands for. Raises Unidentified."""
        scheme, _, token = authorization.strip().partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            raise Unidentified(
                "this server needs to know who you are",
                "log in, or send a token as `Authorization: Bearer TOKEN`",
                sent_token=False,
            )
        if caller := self._named.get(_digest(token)):
            return caller
        issuers = self._issuers
        if issuers is None:
            raise Unidentified("the token is not one of this server's", "ask its operator for one")
        return await issuers.verify(token)

    def challenge(self, error: Unidentified, url: str) -> str:
        """The WWW-Authenticate header for a 401. `url` is this server's, as the client sees it."""
        parameters = {}
        # RFC 6750: a request with no token at all gets no error code.
        if error.sent_token:
            parameters["error"] = "invalid_token"
        if oidc := self._oidc:
            resource = urlsplit(oidc.get("resource", url))
            root = f"{resource.scheme}://{resource.netloc}"
            parameters["resource_metadata"] = root + WELL_KNOWN + resource.path.rstrip("/")
            if "scope" in oidc:
                parameters["scope"] = oidc["scope"]
        listed = ", ".join(f'{name}="{_quotable(value)}"' for name, value in parameters.items())
        return f"Bearer {listed}".strip()

    def metadata(self, url: str) -> dict[str, Any] | None:
        """The protected-resource metadata (RFC 9728), or None when there is no issuer to name."""
        oidc = self._oidc
        if not oidc:
            return None
        metadata = {
            "resource": oidc.get("resource", url),
            "resource_name": "lackpy",
            "authorization_servers": _given(oidc, "issuer")[:1],
            "bearer_methods_supported": ["header"],
        }
        if "scope" in oidc:
            metadata["scopes_supported"] = oidc["scope"].split()
        return metadata


def _given(oidc: Mapping[str, Any], key: str) -> list[str]:
    """One value or several. An empty one, as from an unset `${NAME:-}`, matches no token."""
    if values := [value for value in as_list(oidc[key]) if value]:
        return values
    raise UsageError(f"`access.oidc.{key}` is empty")


def _named_callers(tokens: Mapping[str, Mapping[str, Any]]) -> dict[bytes, Caller]:
    callers: dict[bytes, Caller] = {}
    for name, entry in tokens.items():
        try:
            token = fill(entry["token"]).strip()
            claims = fill(entry.get("claims", {}))
        except LackpyError as error:
            raise UsageError(f'the token "{name}": {error.message}', error.hint) from error
        if not token:
            continue  # `${VARIABLE:-}`, unset: a caller that this deployment does not have.
        remember(token)
        if other := callers.get(_digest(token)):
            raise UsageError(
                f'the tokens "{other.subject}" and "{name}" are the same',
                "give each caller a token of their own",
            )
        # The Caller gets no token: only an issuer's can be exchanged, and this one must stay here.
        callers[_digest(token)] = Caller({**claims, "sub": name})
    return callers


def _digest(token: str) -> bytes:
    """Looking a token up by its digest takes a time that says nothing about the real ones."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _quotable(text: str) -> str:
    """Part of it comes from the request's own headers, so no quote or line break is left in."""
    return quote(text, safe=" !#$%&'()*+,/:;=?@[]")
