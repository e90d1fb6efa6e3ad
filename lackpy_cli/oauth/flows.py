"""Log in with a code that a person enters on any other device (RFC 8628)."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from mcp.client import oauth

from lackpy_cli.errors import ToolError
from lackpy_cli.http.tokens import post_form
from lackpy_cli.oauth import session
from lackpy_cli.oauth.addresses import require_secure
from lackpy_cli.oauth.login import Login, Record

GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"
USUAL_INTERVAL_SECONDS = 5
SLOW_DOWN_SECONDS = 5
MAX_WAIT_SECONDS = 1800
UNUSED_REDIRECT = "http://127.0.0.1/callback"
"""This flow has no redirect, but the SDK registers no client without a whole address for one."""


class _Code(NamedTuple):
    device_code: str
    user_code: str
    address: str
    """Where possible, with the user's code in it."""
    interval: float
    deadline: float


def log_in(login: Login, show: Callable[[str], object]) -> Record:
    """`show` tells the person what to do."""
    discovery = session.find_issuer(login)
    server = discovery.authorization_server
    endpoint = server.model_dump().get("device_authorization_endpoint")
    if not endpoint:
        raise ToolError(f"{server.issuer} has no device flow", "log in without --device")
    context = session.context(
        login,
        server.issuer,
        UNUSED_REDIRECT,
        grant_types=[GRANT_TYPE, "refresh_token"],
        response_types=[],
        redirect_uris=[],
    )
    scopes = session.scopes(login, discovery)
    client = session.run(login, oauth.OAuthSteps().get_client(context, discovery, scopes))
    form = {
        "scope": " ".join(scopes),
        "resource": discovery.resource,
        **context.settings.authorization_params,
    }
    code = _request_code(login, str(endpoint), client, form)
    show(f"On any device, open {code.address} and enter or confirm the code {code.user_code}")
    return session.to_record(session.run(login, _poll(context, discovery, client, scopes, code)))


def _request_code(
    login: Login, endpoint: str, client: oauth.RegisteredClient, form: dict[str, Any]
) -> _Code:
    in_body = client.token_endpoint_auth_method == "client_secret_post"
    settings = {
        "client_id": client.client_id,
        "client_secret": client.client_secret or "",
        "client_auth": "body" if in_body else "basic",
    }
    require_secure(endpoint, "the issuer's device_authorization_endpoint")
    given = {name: value for name, value in form.items() if value}
    reply = post_form(endpoint, settings, given, login.tls)
    if reply.status >= 300:
        raise ToolError(f"the issuer gave no device code: {reply.failure()}")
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
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ToolError("the issuer's reply holds no device code") from None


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
                grant_type=GRANT_TYPE,
                device_code=code.device_code,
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
