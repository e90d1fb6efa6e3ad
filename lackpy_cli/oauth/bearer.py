"""The token for a request whose `auth` has the type `login` or `exchange`."""

import math
import time
from collections.abc import Mapping

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import remember
from lackpy_cli.errors import AccessDenied, ToolError
from lackpy_cli.http.tls import NO_TLS, Tls
from lackpy_cli.http.tokens import cached_token, request_token
from lackpy_cli.oauth.addresses import require_secure
from lackpy_cli.oauth.login import LOCK_SECONDS, Login, Record
from lackpy_cli.system.cache import digest
from lackpy_cli.text.values import dumps

EXCHANGE_GRANT = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
EXPIRY_MARGIN_SECONDS = 30


def bearer_token(
    auth: Mapping[str, str],
    name: str,
    resource: str = "",
    rejected: str = "",
    tls: Tls = NO_TLS,
) -> str:
    """A token other than the one that the service `rejected`.

    It may block on the issuer, but never on a person. `resource` is an MCP server's address.
    """
    if auth["type"] == "exchange":
        return _exchanged_token(auth, rejected, tls)
    return _login_token(Login(auth, name, resource, tls), rejected)


def _login_token(login: Login, rejected: str) -> str:
    record = login.require()
    token = record["access_token"]
    if token != rejected and not _is_due(record):
        return token
    still_good = token != rejected and _seconds_left(record) > 0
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


def _is_due(record: Record) -> bool:
    """Refresh a little early, so that a token does not expire on its way."""
    lifetime = (record.get("expires_at") or math.inf) - record.get("issued_at", 0)
    return _seconds_left(record) <= min(EXPIRY_MARGIN_SECONDS, lifetime / 2)


def _exchanged_token(auth: Mapping[str, str], rejected: str, tls: Tls) -> str:
    """A token for the upstream service (RFC 8693). The caller's own goes to `token_url` alone."""
    require_secure(auth["token_url"], "`token_url`")
    call = current_call()
    form = {key: auth[key] for key in ("audience", "resource", "scope") if key in auth}
    if call.tool_call is None and call.caller is None:
        # A source is listing its tools, once for all callers, so lackpy asks as itself.
        form["grant_type"] = "client_credentials"
    elif call.caller is not None and call.caller.token:
        remember(call.caller.token)  # An error page may echo it.
        form["grant_type"] = EXCHANGE_GRANT
        form["subject_token"] = call.caller.token
        form["subject_token_type"] = ACCESS_TOKEN
    else:
        raise AccessDenied(
            "denied: this tool acts as its caller, and there is no caller's token to exchange",
            "call it through `lackpy serve`, with a token from the issuer in `access.oidc`",
        )
    # By the token and not the subject: one person's tokens may differ in their scopes.
    key = digest(dumps(dict(auth)), dumps(form))
    return cached_token(key, lambda: request_token(auth, form, tls), rejected)
