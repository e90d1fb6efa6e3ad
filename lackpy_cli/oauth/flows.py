"""The two ways for a person to log in, both with PKCE: a browser here, or a code for elsewhere."""

import asyncio
import base64
import hashlib
import secrets
import threading
import time
import webbrowser
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mcp.client import oauth

from lackpy_cli.errors import ToolError
from lackpy_cli.oauth import steps
from lackpy_cli.oauth.addresses import require_secure
from lackpy_cli.oauth.client import OAuthSettings, post_form
from lackpy_cli.oauth.login import Login, Record

OFFLINE = "offline_access"
BROWSER_SECONDS = 300
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
USUAL_INTERVAL_SECONDS = 5
SLOW_DOWN_SECONDS = 5
MAX_WAIT_SECONDS = 1800
UNUSED_REDIRECT = "http://127.0.0.1/callback"
"""This flow has no redirect, but the SDK registers no client without a whole address for one."""


Show = Callable[[str], object]
"""Tells the person what to do."""


def log_in(login: Login, show: Show, *, device: bool) -> Record:
    flow = _with_device_code if device else _with_browser
    discovery = steps.find_issuer(login)
    scopes = login.auth.scope.split() or list(discovery.scopes)
    # Without this scope, most issuers give no refresh token. Alone, it would replace the default.
    renewable = OFFLINE in discovery.authorization_server.scopes_supported
    if scopes and renewable and OFFLINE not in scopes:
        try:
            return steps.to_record(flow(login, discovery, [*scopes, OFFLINE], show))
        except steps.ScopeRefused as error:
            # Keycloak lists it for the whole realm, and grants it by client and by person.
            show(f"Trying again without the scope {OFFLINE}, since {error.message}")
    return steps.to_record(flow(login, discovery, scopes, show))


# The authorization code flow, which the SDK runs


class _BrowserSteps(oauth.OAuthSteps):
    """The SDK's flow, with the issuer and scopes that were found for this login."""

    def __init__(self, discovery: oauth.Discovery, scopes: list[str]) -> None:
        self._discovery = discovery
        self._scopes = scopes
        self.address = ""

    async def discover(self, ctx: oauth.StepContext, /) -> oauth.Discovery:
        return self._discovery

    async def select_scopes(
        self, ctx: oauth.StepContext, discovery: oauth.Discovery, /
    ) -> list[str]:
        return self._scopes

    async def start_authorization(
        self,
        ctx: oauth.StepContext,
        discovery: oauth.Discovery,
        client: oauth.RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> oauth.PendingAuthorization:
        pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        self.address = pending.url
        return pending


def _with_browser(
    login: Login, discovery: oauth.Discovery, scopes: list[str], show: Show
) -> oauth.Tokens:
    context = steps.context(login, discovery.authorization_server.issuer)
    flow = _BrowserSteps(discovery, scopes)
    app = oauth.OAuthApp(
        steps.CLIENT_NAME,
        store=oauth.InMemoryOAuthStore(),
        server_settings={context.server_url: context.settings},
        steps=flow,
        http_client_factory=context.http_client_factory,
    )
    user = app.auth(context.server_url, user_id=steps.CLIENT_NAME)

    async def open_browser(local_address: str) -> None:
        show(f"Open this address to log in (with no browser here, use --device):\n{flow.address}")
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(flow.address,), daemon=True).start()

    async def authorize() -> oauth.Tokens | None:
        await oauth.authorize_in_browser(user, open_url=open_browser, timeout=BROWSER_SECONDS)
        return await user.get_tokens()

    tokens = steps.run(login, authorize())
    if tokens is None:
        raise ToolError("the issuer gave no token", f"run `{login.command}` again")
    return tokens


# The device flow (RFC 8628)


class _Code(NamedTuple):
    device_code: str
    user_code: str
    address: str
    """Where possible, with the user's code in it."""
    interval: float
    deadline: float
    verifier: str


def _with_device_code(
    login: Login, discovery: oauth.Discovery, scopes: list[str], show: Show
) -> oauth.Tokens:
    server = discovery.authorization_server
    endpoint = server.model_dump().get("device_authorization_endpoint")
    if not endpoint:
        raise ToolError(f"{server.issuer} has no device flow", "log in without --device")
    context = steps.context(
        login,
        server.issuer,
        UNUSED_REDIRECT,
        grant_types=[DEVICE_GRANT, "refresh_token"],
        response_types=[],
        redirect_uris=[],
    )
    client = steps.run(login, oauth.OAuthSteps().get_client(context, discovery, scopes))
    form = {
        "scope": " ".join(scopes),
        "resource": discovery.resource,
        **context.settings.authorization_params,
    }
    code = _request_code(login, str(endpoint), client, form)
    show(f"On any device, open {code.address} and enter or confirm the code {code.user_code}")
    return steps.run(login, _poll(context, discovery, client, scopes, code))


def _request_code(
    login: Login, endpoint: str, client: oauth.RegisteredClient, form: dict[str, str | None]
) -> _Code:
    in_body = client.token_endpoint_auth_method == "client_secret_post"
    settings = OAuthSettings(
        client_id=client.client_id,
        client_secret=client.client_secret or "",
        client_auth="body" if in_body else "basic",
    )
    require_secure(endpoint, "the issuer's device_authorization_endpoint")
    given = {name: value for name, value in form.items() if value}
    # The RFC has no PKCE, and issuers ignore what they do not know. Keycloak may demand it.
    verifier = secrets.token_urlsafe(64)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    given |= {"code_challenge": challenge.decode(), "code_challenge_method": "S256"}
    reply = post_form(endpoint, settings, given, login.tls)
    if reply.status >= 300:
        kind = steps.ScopeRefused if '"invalid_scope"' in reply.text() else ToolError
        raise kind(f"the issuer gave no device code: {reply.failure()}")
    answer = reply.json()
    try:
        address = answer.get("verification_uri_complete") or answer.get("verification_uri")
        address = address or answer["verification_url"]  # Google's spelling.
        return _Code(
            answer["device_code"],
            answer["user_code"],
            address,
            max(float(answer.get("interval", USUAL_INTERVAL_SECONDS)), 0.1),
            time.monotonic() + min(float(answer["expires_in"]), MAX_WAIT_SECONDS),
            verifier,
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ToolError("the issuer's reply holds no device code") from error


async def _poll(
    context: oauth.StepContext,
    discovery: oauth.Discovery,
    client: oauth.RegisteredClient,
    scopes: list[str],
    code: _Code,
) -> oauth.Tokens:
    interval = code.interval
    while time.monotonic() < code.deadline:
        await asyncio.sleep(interval)
        try:
            return await oauth.OAuthSteps().request_tokens(
                context,
                discovery,
                client,
                scopes,
                grant_type=DEVICE_GRANT,
                device_code=code.device_code,
                code_verifier=code.verifier,
                scope=None,
            )
        except oauth.OAuthUnavailableError:
            continue
        except oauth.OAuthError as error:
            if error.error_code == "slow_down":
                interval += SLOW_DOWN_SECONDS
            elif error.error_code == "expired_token":
                break
            elif error.error_code != "authorization_pending":
                raise
    raise ToolError("the code expired before it was entered", "log in again")
