"""OAuth2 access tokens: ask for one, and keep it for as long as it is good."""

import base64
import threading
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote_plus

from lackpy_cli.call import secrets
from lackpy_cli.call.environment import current_environment
from lackpy_cli.errors import ToolError
from lackpy_cli.http.client import send
from lackpy_cli.http.messages import Reply, parse_url, request
from lackpy_cli.http.tls import Tls

EXPIRY_MARGIN = 30
"""A token is replaced this many seconds early, so that it cannot expire on its way."""
USUAL_LIFETIME = 3600


class Token(NamedTuple):
    value: str
    expires_at: float


class _Tokens:
    """One service's tokens."""

    def __init__(self) -> None:
        self.kept: dict[str, Token] = {}
        self.locks: dict[str, threading.Lock] = {}

    def forget_expired(self) -> None:
        """Where each caller has tokens of their own, they would pile up."""
        now = time.time()
        for key, token in list(self.kept.items()):
            if token.expires_at <= now:
                self.kept.pop(key, None)
        for key, lock in list(self.locks.items()):
            if key not in self.kept and not lock.locked():
                self.locks.pop(key, None)


def cached_token(key: str, fetch: Callable[[], Token], rejected: str = "") -> str:
    """The token kept under `key`. Calls that need a new one at the same time share one fetch."""
    tokens = current_environment().shared(_Tokens)
    with tokens.locks.setdefault(key, threading.Lock()):
        token = tokens.kept.get(key)
        if token is None or token.value == rejected or time.time() >= token.expires_at:
            token = fetch()
            tokens.forget_expired()
            tokens.kept[key] = token
    return token.value


def request_token(settings: Mapping[str, str], form: Mapping[str, str], tls: Tls) -> Token:
    reply = post_form(settings["token_url"], settings, form, tls)
    if reply.status >= 300:
        raise ToolError(f"no OAuth2 token was given: {reply.failure()}", status=reply.status)
    match reply.json():
        case {"access_token": str(value), **rest}:
            secrets.remember(value)
            lifetime = float(str(rest.get("expires_in") or USUAL_LIFETIME))
            return Token(value, time.time() + max(lifetime - EXPIRY_MARGIN, lifetime / 2))
    raise ToolError("the reply from `token_url` holds no access_token")


def post_form(
    address: str, settings: Mapping[str, str], form: Mapping[str, str], tls: Tls
) -> Reply:
    """Post to an authorization server, as the client that `settings` describe."""
    client_id, secret = settings["client_id"], settings.get("client_secret")
    headers = {"Accept": "application/json"}
    if not secret:  # A public client only names itself.
        form = {**form, "client_id": client_id}
    elif settings.get("client_auth") == "body":
        form = {**form, "client_id": client_id, "client_secret": secret}
    else:
        # RFC 6749, 2.3.1: each half is form-encoded first.
        headers["Authorization"] = basic_credentials(quote_plus(client_id), quote_plus(secret))
    return send(request("POST", parse_url(address), headers, data=form), tls=tls)


def basic_credentials(username: str, password: str) -> str:
    """The value of an Authorization header, which is masked from now on."""
    encoded = base64.b64encode(f"{username}:{password}".encode()).decode()
    secrets.remember(encoded)
    return f"Basic {encoded}"
