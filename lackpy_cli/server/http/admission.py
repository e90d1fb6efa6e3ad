"""Who may come in: the checks on a request's Host, Origin and token."""

import hmac
import ipaddress
import socket
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from lackpy_cli.call.context import Caller
from lackpy_cli.oauth.addresses import is_loopback
from lackpy_cli.server.live import LiveCatalog
from lackpy_cli.server.settings import Settings

Headers = Mapping[str, str]
"""A request's headers, by their names in lower case."""


class Refusal(Exception):
    """An HTTP error to answer with."""

    def __init__(self, status: int, reason: str, headers: Headers | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.headers = headers


class Admission:
    def __init__(self, catalog: LiveCatalog, settings: Settings) -> None:
        self._catalog = catalog
        self._token = settings.token.encode()
        own_names = ["localhost", settings.address[0], socket.gethostname()]
        self._hosts = {_host_of(name) for name in [*own_names, *settings.allow_hosts]}
        self._origins = {origin.rstrip("/").lower() for origin in settings.allow_origins}

    def check_host(self, headers: Headers) -> None:
        host = _host_of(headers.get("host", ""))
        # DNS rebinding needs a name, so a Host that is an address is safe.
        if host not in self._hosts and not _is_address(host):
            raise Refusal(421, "this Host is not accepted; the server can be given --allow-host")

    def check_origin(self, origin: str) -> None:
        host = _host_of(origin.partition("://")[2])
        if origin.lower() not in self._origins and not is_loopback(host):
            reason = "this Origin is not accepted; the server can be given --allow-origin"
            raise Refusal(403, reason)

    async def identify(self, headers: Headers) -> Caller | None:
        """The caller, under `access`. Without it, all who hold the one token are alike."""
        authenticator = self._catalog.authenticator
        if authenticator is None:
            self._check_shared_token(headers)
            return None
        from lackpy_cli.access.identity import Unidentified

        try:
            return await authenticator.identify(headers.get("authorization", ""))
        except Unidentified as error:
            challenge = authenticator.challenge(error, public_url(headers))
            raise Refusal(401, str(error), {"WWW-Authenticate": challenge}) from error

    def _check_shared_token(self, headers: Headers) -> None:
        if not self._token:
            return
        scheme, _, token = headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(token.strip().encode("latin-1"), self._token)
        if not is_right or scheme.lower() != "bearer":
            reason = (
                "send the header `Authorization: Bearer TOKEN`, with the server's LACKPY_TOKEN, "
                "or else the token that it printed as it started"
            )
            raise Refusal(401, reason, {"WWW-Authenticate": "Bearer"})


def public_url(headers: Headers) -> str:
    """This server's /mcp as the client sees it. TLS ends at the balancer, which tells us so."""
    scheme = "https" if headers.get("x-forwarded-proto", "").startswith("https") else "http"
    return f"{scheme}://{headers.get('host', '')}/mcp"


@lru_cache(maxsize=64)
def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=64)
def _host_of(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""
