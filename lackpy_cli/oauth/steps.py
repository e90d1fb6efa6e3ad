"""Talk to a login's issuer through the MCP SDK's OAuth steps, which suit any OAuth server."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth
from pydantic import ValidationError

from lackpy_cli import http
from lackpy_cli.call.secrets import excerpt, remember
from lackpy_cli.errors import ToolError
from lackpy_cli.http.proxies import proxy_for
from lackpy_cli.http.tls import Tls
from lackpy_cli.oauth.addresses import require_secure
from lackpy_cli.oauth.client import OAuthSettings
from lackpy_cli.oauth.issuer import ANY_TENANT, NAME_THE_TENANT, discover, is_entra
from lackpy_cli.oauth.login import Login, Record

T = TypeVar("T")

CLIENT_NAME = "lackpy"
TOKEN_TIMEOUT_SECONDS = 15
# Port 0 stands for any free port, which issuers must allow on loopback (RFC 8252).
REGISTERED_REDIRECT = "http://127.0.0.1:0/callback"
# When the server chooses the issuer, the path shows which one a code came from (RFC 9700).
DYNAMIC_REDIRECT = "http://127.0.0.1:0/{issuer_hash}/callback"
SCOPE_REFUSALS = ("invalid_scope", "not_allowed")
"""The standard's error, and Keycloak's for a person who may have no offline token."""
_CLIENT_AUTH = {"basic": "client_secret_basic", "body": "client_secret_post"}
# For these reasons, the SDK's own message advises a setting of its Python API.
_REWORDED = {
    "resource_mismatch": (
        "the server's OAuth metadata is for another address",
        "check `url`, or set `resource` in `auth`",
    ),
    "issuer_not_listed": (
        "the server names no issuer that can be used",
        "check `url`, or set `issuer` in `auth`",
    ),
    "pkce_not_advertised": (
        "the issuer does not say that it has PKCE, which MCP demands",
        "register lackpy there and set `client_id` in `auth`, or try --device",
    ),
}


class ScopeRefused(ToolError):
    """The issuer does not give this client, or this person, one of the scopes."""


class _Transport(httpx2.AsyncBaseTransport):
    """The SDK's requests, under the source's `tls` and the proxy that suits each address."""

    def __init__(self, tls: Tls) -> None:
        self._tls = tls
        self._opened: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = proxy_for(http.parse_url(str(request.url)))
        self._opened.append(httpx2.AsyncHTTPTransport(verify=self._tls.context(), proxy=proxy))
        return await self._opened[-1].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._opened:
            await transport.aclose()


def context(
    login: Login, issuer: str | None, redirect_uri: str = "", **registration: Any
) -> oauth.StepContext:
    """What each of the SDK's steps takes. `issuer` is None until discovery has found it."""
    auth = login.auth
    client = None
    if issuer and auth.client_id:
        client = oauth.RegisteredClient(
            issuer=issuer,
            client_id=auth.client_id,
            client_secret=auth.client_secret or None,
            token_endpoint_auth_method=_CLIENT_AUTH.get(auth.client_auth),
        )
    entra = is_entra(issuer or "")
    # MCP servers want `resource`. Many other issuers refuse a request that has it, and so does
    # Entra for an MCP server, where the scopes name the resource.
    omitted: dict[str, str | None] = {}
    if not auth.resource and (entra or not login.server_url):
        omitted["resource"] = None
    authorization_params = {"audience": auth.audience or None, **omitted}
    if entra:
        # OpenID Connect wants `prompt=consent` with `offline_access`. Where only administrators
        # may consent, Entra then refuses everyone else, even after one of them has consented.
        authorization_params["prompt"] = None
    try:
        settings = oauth.ServerSettings(
            client=client,
            issuer=issuer,
            resource=auth.resource or None,
            redirect_uri=redirect_uri or _redirect_uri(auth),
            allow_fixed_redirect_uri=True,
            registration_params=registration,
            authorization_params=authorization_params,
            token_params=omitted,
            token_timeout=TOKEN_TIMEOUT_SECONDS,
            # Entra and Cognito have PKCE and do not say so. MCP demands that an issuer says so,
            # which is kept to where nobody has registered lackpy there.
            assume_pkce_support=bool(auth.client_id),
        )
    except ValueError as error:
        raise ToolError(f"`auth` cannot be used: {error}") from error
    return oauth.StepContext(
        server_url=login.server_url or auth.issuer,
        settings=settings,
        client_name=CLIENT_NAME,
        http_client_factory=lambda: httpx2.AsyncClient(transport=_Transport(login.tls)),
    )


def _redirect_uri(auth: OAuthSettings) -> str:
    if not auth.redirect_uri:
        return REGISTERED_REDIRECT if auth.client_id else DYNAMIC_REDIRECT
    url = urlsplit(auth.redirect_uri)
    if url.scheme != "http" or url.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise ToolError(
            "lackpy cannot listen at this `redirect_uri`",
            "use one such as http://127.0.0.1:8976/callback",
        )
    if url.port is None:
        url = url._replace(netloc=f"{url.netloc}:0")
    return url.geturl()


def run(login: Login, steps: Coroutine[Any, Any, T]) -> T:
    """On a loop of its own, which no timeout of a call cuts off between a refresh and its reply."""
    try:
        return asyncio.run(steps)
    except oauth.OAuthUnavailableError as error:
        raise ToolError(f"the issuer is unavailable: {said(error)}", "try again later") from error
    except oauth.AuthorizationRequiredError as error:
        message = f"the login has ended ({said(error)})"
        raise ToolError(message, f"run `{login.command}`", 401) from error
    except oauth.PreRegistrationRequiredError as error:
        raise ToolError(
            f"{excerpt(error.issuer, 200)} does not let clients register themselves",
            "register lackpy there, with the redirect URI http://127.0.0.1/callback, "
            "and set `client_id` in `auth`",
        ) from error
    except oauth.OAuthError as error:
        message, hint = _REWORDED.get(error.reason, (said(error), ""))
        if ANY_TENANT in message:
            message, hint = "the issuer stands for every organization", NAME_THE_TENANT
        if error.error_code in SCOPE_REFUSALS:
            raise ScopeRefused(f"the login failed: {message}", hint) from error
        raise ToolError(f"the login failed: {message}", hint) from error


def said(error: oauth.OAuthError) -> str:
    detail = error.description or error.__cause__
    return excerpt(f"{error}: {detail}" if detail else str(error), 400)


def find_issuer(login: Login) -> oauth.Discovery:
    issuer = login.auth.issuer
    if login.server_url:
        if login.auth.client_secret and not issuer:
            raise ToolError(
                "the server would choose where `client_secret` is sent", "set `issuer` in `auth`"
            )
        require_secure(login.server_url, "the server")
        return run(login, oauth.OAuthSteps().discover(context(login, issuer or None)))
    metadata = discover(issuer, login.tls, any_tenant=True)
    for name in ("authorization_endpoint", "token_endpoint", "revocation_endpoint"):
        if metadata.get(name):
            require_secure(str(metadata[name]), f"the issuer's {name}")
    try:
        server = oauth.AuthorizationServerMetadata.model_validate(metadata)
    except ValidationError as error:
        raise ToolError(f"{issuer} publishes no usable OAuth metadata", "check `issuer`") from error
    return oauth.Discovery(
        authorization_server=server, resource=login.auth.resource or server.issuer
    )


def to_record(tokens: oauth.Tokens) -> Record:
    """Without the ID token, which lackpy has no use for."""
    remember(tokens.access_token)
    remember(tokens.refresh_token or "")
    return cast(Record, tokens.model_dump(mode="json", exclude={"extra"}))


def _from_record(login: Login, record: Record) -> tuple[oauth.StepContext, oauth.Tokens]:
    try:
        tokens = oauth.Tokens.model_validate(record)
    except ValidationError:  # As a cause it could show a token.
        raise ToolError("the saved login is damaged", f"run `{login.command}`", 401) from None
    return context(login, tokens.authorization_server.issuer), tokens


def refresh(login: Login, record: Record) -> Record:
    return to_record(run(login, oauth.OAuthSteps().refresh(*_from_record(login, record))))


def revoke(login: Login, record: Record) -> bool:
    """Returns False if the issuer offers no revocation."""
    return run(login, oauth.OAuthSteps().revoke(*_from_record(login, record)))
