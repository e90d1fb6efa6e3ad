"""lackpy as an OAuth client: its settings, and how it proves itself to an authorization server."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote_plus

from lackpy_cli import http
from lackpy_cli.call.secrets import remember
from lackpy_cli.http.tls import Tls


@dataclass(frozen=True, kw_only=True)
class OAuthSettings:
    """The keys of `auth` for the types `oauth2`, `login` and `exchange`, with variables filled."""

    type: str = "login"
    issuer: str = ""
    token_url: str = ""
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    client_auth: str = ""
    scope: str = ""
    audience: str = ""
    resource: str = ""
    redirect_uri: str = ""


def post_form(address: str, client: OAuthSettings, form: Mapping[str, str], tls: Tls) -> http.Reply:
    """Post the fields of `form` that are not empty, as this client."""
    form = {name: value for name, value in form.items() if value}
    headers = {"Accept": "application/json"}
    if not client.client_secret:  # A public client only names itself.
        form |= {"client_id": client.client_id}
    elif client.client_auth == "body":
        form |= {"client_id": client.client_id, "client_secret": client.client_secret}
    else:
        # RFC 6749, 2.3.1: each half is form-encoded first.
        halves = quote_plus(client.client_id), quote_plus(client.client_secret)
        headers["Authorization"] = basic_credentials(*halves)
    return http.send(http.request("POST", http.parse_url(address), headers, data=form), tls=tls)


def basic_credentials(username: str, password: str) -> str:
    """The value of an Authorization header, which is masked from now on."""
    encoded = base64.b64encode(f"{username}:{password}".encode()).decode()
    remember(encoded)
    return f"Basic {encoded}"
