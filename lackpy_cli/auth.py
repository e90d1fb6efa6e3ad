"""Put credentials on a request: one class for each `auth.type`."""

from collections.abc import Generator, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from lackpy_cli.call import secrets
from lackpy_cli.call.templates import falls_back_to_nothing, fill
from lackpy_cli.errors import ToolError
from lackpy_cli.http.headers import set_header
from lackpy_cli.http.tls import NO_TLS, Tls
from lackpy_cli.http.tokens import basic_credentials, cached_token, request_token
from lackpy_cli.text.values import dumps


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

    def __init__(self, settings: Mapping[str, str], target: Target) -> None:
        self.settings = settings
        self.target = target

    def sign(self, request: httpx.Request) -> None:
        raise NotImplementedError

    def renew(self) -> bool:
        """After a 401: whether signing again would give other credentials."""
        return False

    def masked(self) -> "Auth":
        """For a dry run: it signs in the same place, with no secret and no request of its own."""
        hidden = {key: secrets.MASK for key in secrets.AUTH_SECRETS if key in self.settings}
        return type(self)({**self.settings, **hidden}, self.target)

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        self.sign(request)
        response = yield request
        # A server that answers 401 did nothing, so even a POST may be repeated. After a
        # redirect, though, the first server may have acted.
        refused = response.status_code == HTTPStatus.UNAUTHORIZED and not response.history
        if refused and self.renew():
            self.sign(request)
            yield request


class BearerAuth(Auth):
    def sign(self, request: httpx.Request) -> None:
        set_header(request.headers, "Authorization", f"Bearer {self.settings['token'].strip()}")


class BasicAuth(Auth):
    def sign(self, request: httpx.Request) -> None:
        username, password = self.settings["username"], self.settings.get("password", "")
        request.headers["Authorization"] = basic_credentials(username, password)


class HeaderAuth(Auth):
    def sign(self, request: httpx.Request) -> None:
        name, value = self.settings["name"], self.settings["value"]
        secrets.remember_header(name, value)  # Also the part after a scheme such as "token".
        set_header(request.headers, name, value)


class CookieAuth(Auth):
    def sign(self, request: httpx.Request) -> None:
        cookies = f"{self.settings['name']}={self.settings['value']}"
        if "cookie" in request.headers:
            cookies = f"{request.headers['cookie']}; {cookies}"
        set_header(request.headers, "Cookie", cookies)


class QueryAuth(Auth):
    def sign(self, request: httpx.Request) -> None:
        # The other parameters stay byte for byte; a next-page link may hold the key already.
        start = f"{quote(self.settings['name'], safe='')}=".encode()
        pairs = [each for each in request.url.query.split(b"&") if each]
        pairs = [each for each in pairs if not each.startswith(start)]
        pairs.append(start + quote(self.settings["value"], safe="").encode())
        request.url = request.url.copy_with(query=b"&".join(pairs))


class TokenAuth(Auth):
    """A bearer token that is fetched, and replaced when the server refuses it."""

    _sent = ""
    _rejected = ""

    def token(self, rejected: str) -> str:
        raise NotImplementedError

    def sign(self, request: httpx.Request) -> None:
        self._sent = self.token(self._rejected)
        set_header(request.headers, "Authorization", f"Bearer {self._sent}")

    def renew(self) -> bool:
        self._rejected = self._sent
        return True

    def masked(self) -> Auth:
        return BearerAuth({"token": secrets.MASK}, self.target)


class ClientCredentialsAuth(TokenAuth):
    def token(self, rejected: str) -> str:
        form = {"grant_type": "client_credentials"}
        form |= {key: self.settings[key] for key in ("scope", "audience") if key in self.settings}
        return cached_token(
            dumps(self.settings),
            lambda: request_token(self.settings, form, self.target.tls),
            rejected,
        )


class PersonalAuth(TokenAuth):
    """A person's own token: from `lackpy login`, or in exchange for a served caller's."""

    def token(self, rejected: str) -> str:
        from lackpy_cli.oauth.bearer import bearer_token

        name, _, tls, resource = self.target
        return bearer_token(self.settings, name, resource, rejected, tls)


KINDS: dict[str, type[Auth]] = {
    "bearer": BearerAuth,
    "basic": BasicAuth,
    "header": HeaderAuth,
    "cookie": CookieAuth,
    "query": QueryAuth,
    "oauth2": ClientCredentialsAuth,
    "login": PersonalAuth,
    "exchange": PersonalAuth,
}


def auth_for(config: Mapping[str, Any], target: Target) -> Auth | None:
    """From the `auth` setting, else from the user and password in the address."""
    url = target.url
    if config.get("auth") and not falls_back_to_nothing(config["auth"]):
        settings = fill(config["auth"])
    elif url.username or url.password:
        settings = {"type": "basic", "username": url.username, "password": url.password}
    else:
        return None
    for key in secrets.AUTH_SECRETS:
        secrets.remember(settings.get(key, ""))
    if settings["type"] not in KINDS:
        raise ToolError(
            f"nothing says where the {settings['type']} goes",
            hint="use `auth` of type bearer, or header, query or cookie with a `name`",
        )
    return KINDS[settings["type"]](settings, target)
