"""Put the credentials of the `auth` setting on a request."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from lackpy_cli.call import secrets
from lackpy_cli.call.templates import falls_back_to_nothing, fill
from lackpy_cli.errors import ToolError
from lackpy_cli.http.headers import set_header
from lackpy_cli.http.tls import NO_TLS, Tls
from lackpy_cli.oauth.client import OAuthSettings, basic_credentials
from lackpy_cli.oauth.login import Login
from lackpy_cli.oauth.tokens import granted_token, login_token
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.text.credentials import AUTH_SECRETS, MASK


@dataclass(frozen=True, kw_only=True)
class AuthSettings(OAuthSettings):
    token: str = field(default="", repr=False)
    username: str = ""
    password: str = field(default="", repr=False)
    name: str = ""
    value: str = field(default="", repr=False)


class Target(NamedTuple):
    """What the credentials are for."""

    name: str
    """The source or the tool."""
    url: httpx.URL
    tls: Tls = NO_TLS
    resource: str = ""
    """The address of an MCP server, which says itself where its users log in."""


class Auth(httpx.Auth):
    """Credentials for one request."""

    def __init__(self, settings: AuthSettings, target: Target) -> None:
        self._settings = settings
        self._target = target
        self._sent = self._rejected = ""
        self.fetches_token = settings.type in ("oauth2", "login", "exchange")

    def sign(self, request: httpx.Request) -> None:
        settings, headers = self._settings, request.headers
        if self.fetches_token or settings.type == "bearer":
            self._sent = self._token()
            set_header(headers, "Authorization", f"Bearer {self._sent}")
        elif settings.type == "basic":
            headers["Authorization"] = basic_credentials(settings.username, settings.password)
        elif settings.type == "header":
            secrets.remember_header(settings.name, settings.value)  # Also the part after a scheme.
            set_header(headers, settings.name, settings.value)
        elif settings.type == "cookie":
            cookies = [*headers.get_list("cookie"), f"{settings.name}={settings.value}"]
            set_header(headers, "Cookie", "; ".join(cookies))
        elif settings.type == "query":
            request.url = _with_parameter(request.url, settings.name, settings.value)
        else:
            hint = "use `auth` of type bearer, or header, query or cookie with a `name`"
            raise ToolError(f"nothing says where the {settings.type} goes", hint)

    def _token(self) -> str:
        settings, (name, _, tls, resource) = self._settings, self._target
        if settings.type == "bearer":
            return settings.token.strip()
        if settings.type == "login":
            return login_token(Login(settings, name, resource, tls), self._rejected)
        return granted_token(settings, self._rejected, tls)

    def renew(self) -> bool:
        """After a 401: whether signing again would give other credentials."""
        self._rejected = self._sent
        return self.fetches_token

    def masked(self) -> "Auth":
        """For a dry run: it signs in the same place, with no secret and no request of its own."""
        kind, mask = "bearer" if self.fetches_token else self._settings.type, MASK
        hidden = replace(self._settings, type=kind, token=mask, password=mask, value=mask)
        return Auth(hidden, self._target)

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        self.sign(request)
        response = yield request
        # A server that answers 401 did nothing, so even a POST may be repeated. After a
        # redirect, though, the first server may have acted.
        refused = response.status_code == HTTPStatus.UNAUTHORIZED and not response.history
        if refused and self.renew():
            self.sign(request)
            yield request


def auth_for(setting: Mapping[str, Any] | None, target: Target) -> Auth | None:
    """From the `auth` setting, else from the user and password in the address."""
    url = target.url
    if setting and not falls_back_to_nothing(setting):
        filled = fill(setting)
    elif url.username or url.password:
        filled = {"type": "basic", "username": url.username, "password": url.password}
    else:
        return None
    for key in AUTH_SECRETS:
        secrets.remember(filled.get(key, ""))
    return Auth(read_settings(AuthSettings, filled), target)


def _with_parameter(url: httpx.URL, name: str, value: str) -> httpx.URL:
    """The other parameters stay byte for byte. A next-page link may hold this one already."""
    start = f"{quote(name, safe='')}=".encode()
    pairs = [pair for pair in url.query.split(b"&") if pair and not pair.startswith(start)]
    return url.copy_with(query=b"&".join([*pairs, start + quote(value, safe="").encode()]))
