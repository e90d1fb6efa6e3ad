"""Access tokens: a person's from a login, and those that lackpy asks for and keeps in memory.

Each function gives a token other than the one that the service `rejected`. It may wait for the
issuer, but never for a person.
"""

import math
import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from lackpy_cli.call.context import current_call
from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.secrets import remember
from lackpy_cli.errors import AccessDenied, ToolError
from lackpy_cli.http.tls import Tls
from lackpy_cli.oauth.addresses import require_secure
from lackpy_cli.oauth.client import OAuthSettings, post_form
from lackpy_cli.oauth.login import LOCK_SECONDS, Login, Record

EXCHANGE_GRANT = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
USUAL_LIFETIME = 3600


def _margin(lifetime: float) -> float:
    """A token is replaced this many seconds early, so that it cannot expire on its way."""
    return min(30, lifetime / 2)


def login_token(login: Login, rejected: str) -> str:
    record = login.require()
    token, left = record["access_token"], _seconds_left(record)
    lifetime = (record.get("expires_at") or math.inf) - record.get("issued_at", 0)
    if token != rejected and left > _margin(lifetime):
        return token
    still_good = token != rejected and left > 0
    try:
        with login.locked(0 if still_good else LOCK_SECONDS):
            return _refreshed(login, token)
    except ToolError:
        if still_good:
            return token
        raise


def _refreshed(login: Login, stale: str) -> str:
    # Many issuers end the whole login when a refresh token is used twice, so look again.
    record = login.require()
    if record["access_token"] == stale or _seconds_left(record) <= 0:
        if not record.get("refresh_token"):
            raise ToolError("the login has ended", f"run `{login.command}`", 401)
        from lackpy_cli.oauth.steps import refresh  # It brings the MCP SDK, which takes a second.

        record = refresh(login, record)
        login.write(record)
    return record["access_token"]


def _seconds_left(record: Record) -> float:
    return (record.get("expires_at") or math.inf) - time.time()


@dataclass
class _Kept:
    token: str = ""
    due: float = 0
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Calls that need a new token at the same time share one request."""


class _Tokens(dict[Hashable, _Kept]):
    """One service's tokens, by the request that gives each."""


def granted_token(client: OAuthSettings, rejected: str, tls: Tls) -> str:
    """A token for lackpy itself or, with the type `exchange`, for the served caller."""
    form = {"scope": client.scope, "audience": client.audience, "resource": client.resource}
    form |= _exchange(client) if client.type == "exchange" else {"grant_type": "client_credentials"}
    tokens = current_environment().shared(_Tokens)
    # By the caller's token and not the subject: one person's tokens may differ in their scopes.
    kept = tokens.setdefault((client, form.get("subject_token")), _Kept())
    with kept.lock:
        if kept.token == rejected or time.time() >= kept.due:
            kept.token, kept.due = _request(client, form, tls)
            for key, other in list(tokens.items()):  # Or the tokens of callers would pile up.
                if other.due <= time.time() and not other.lock.locked():
                    tokens.pop(key, None)
        return kept.token


def _exchange(client: OAuthSettings) -> dict[str, str]:
    """The grant of RFC 8693. The caller's own token goes to `token_url` alone."""
    require_secure(client.token_url, "`token_url`")
    call = current_call()
    if call.tool_call is None and call.caller is None:
        # A source is listing its tools, once for all callers, so lackpy asks as itself.
        return {"grant_type": "client_credentials"}
    if call.caller is None or not call.caller.token:
        raise AccessDenied(
            "denied: this tool acts as its caller, and there is no caller's token to exchange",
            "call it through `lackpy serve`, with a token from the issuer in `access.oidc`",
        )
    remember(call.caller.token)  # An error page may echo it.
    return {
        "grant_type": EXCHANGE_GRANT,
        "subject_token": call.caller.token,
        "subject_token_type": ACCESS_TOKEN,
    }


def _request(client: OAuthSettings, form: dict[str, str], tls: Tls) -> tuple[str, float]:
    """A new token, and when it is due to be replaced."""
    reply = post_form(client.token_url, client, form, tls)
    if reply.status >= 300:
        raise ToolError(f"no OAuth2 token was given: {reply.failure()}", status=reply.status)
    match reply.json():
        case {"access_token": str(token), **rest}:
            remember(token)
            lifetime = float(str(rest.get("expires_in") or USUAL_LIFETIME))
            return token, time.time() + lifetime - _margin(lifetime)
    raise ToolError("the reply from `token_url` holds no access_token")
