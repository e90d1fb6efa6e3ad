"""Put credentials on a request."""

import base64
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus

from lackpy_cli.core import http
from lackpy_cli.core.call import secrets
from lackpy_cli.core.call.templates import falls_back_to_nothing, fill
from lackpy_cli.core.errors import ToolError
from lackpy_cli.core.text.values import dumps
from lackpy_cli.providers.rest.styles import percent

Auth = Mapping[str, str]
EXPIRY_MARGIN = 30
USUAL_LIFETIME = 3600


def credentials(config: Mapping[str, Any], url: http.URL) -> Auth:
    """The filled `auth` setting, else the user and password in the address, else nothing."""
    auth: Auth = {}
    if config.get("auth") and not falls_back_to_nothing(config["auth"]):
        auth = fill(config["auth"])
    elif url.username or url.password:
        auth = {"type": "basic", "username": url.username, "password": url.password}
    for key in secrets.AUTH_SECRETS:
        secrets.remember(auth.get(key, ""))
    return auth


def _basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def signed(request: http.Request, auth: Auth, token: str = secrets.MASK) -> http.Request:
    url, added = request.url, {}
    match auth.get("type"):
        case None:
            return request
        case "bearer" | "oauth2":
            added = {"Authorization": f"Bearer {auth.get('token', token)}"}
        case "basic":
            added = {"Authorization": _basic(auth["username"], auth.get("password", ""))}
        case "header":
            added = {auth["name"]: auth["value"]}
        case "cookie":
            cookies = [request.headers.get("cookie"), f"{auth['name']}={auth['value']}"]
            added = {"Cookie": "; ".join(filter(None, cookies))}
        case "query":
            start = f"{percent(auth['name'])}=".encode()
            others = [pair for pair in url.query.split(b"&") if pair and not pair.startswith(start)]
            url = url.copy_with(query=b"&".join([*others, start + percent(auth["value"]).encode()]))
        case _:
            raise ToolError("nothing says where the api_key goes; use type header, query or cookie")
    return http.request(
        request.method, url, {**request.headers, **added}, content=request.content or None
    )


class Tokens:
    """OAuth2 client-credentials tokens, kept in memory until they expire."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[str, float]] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, auth: Auth, *, rejected: str = "") -> str:
        key = dumps(auth)
        with self._locks.setdefault(key, threading.Lock()):
            token, expiry = self._kept.get(key, ("", 0))
            if token == rejected or time.time() >= expiry:
                token, _ = self._kept[key] = _fetch(auth)
        return token


def _fetch(auth: Auth) -> tuple[str, float]:
    form = {"grant_type": "client_credentials"} | {
        k: auth[k] for k in ("scope", "audience") if k in auth
    }
    client = {key: auth[key] for key in ("client_id", "client_secret")}
    headers = {"Accept": "application/json"}
    if auth.get("client_auth") == "body":
        form |= client
    else:
        headers["Authorization"] = _basic(*map(quote_plus, client.values()))
    reply = http.send(http.request("POST", http.parse_url(auth["token_url"]), headers, data=form))
    if reply.status >= 300:
        raise ToolError(f"no OAuth2 token was given: {reply.failure()}")
    match reply.json():
        case {"access_token": str(token), **rest}:
            secrets.remember(token)
            lifetime = float(str(rest.get("expires_in") or USUAL_LIFETIME))
            return token, time.time() + max(lifetime - EXPIRY_MARGIN, lifetime / 2)
    raise ToolError("the reply from `token_url` holds no access_token")
