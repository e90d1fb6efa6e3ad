"""The token for a request whose `auth` has the type `login` or `exchange`."""

from collections.abc import Mapping

from lackpy_cli.http.tls import NO_TLS, Tls
from lackpy_cli.oauth.exchange import exchanged_token
from lackpy_cli.oauth.login import Login


def bearer_token(
    auth: Mapping[str, str],
    name: str,
    resource: str = "",
    rejected: str = "",
    tls: Tls = NO_TLS,
) -> str:
    """May block on the issuer, but never on a person. `resource` is an MCP server's address."""
    if auth["type"] == "exchange":
        return exchanged_token(auth, rejected, tls)
    return Login(auth, name, resource, tls).access_token(rejected)
