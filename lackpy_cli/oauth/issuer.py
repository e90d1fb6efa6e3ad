"""Find an issuer's endpoints by OpenID Connect discovery, or by RFC 8414."""

from typing import Any

from lackpy_cli import http
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.errors import ToolError
from lackpy_cli.http.tls import NO_TLS, Tls
from lackpy_cli.oauth.addresses import require_secure

MAX_DOCUMENT_BYTES = 2**20
ANY_TENANT = "{tenantid}"
"""Entra's `common` and `organizations` publish an issuer with this in place of a tenant's id."""
NAME_THE_TENANT = "in `issuer`, put your tenant's id in place of `common` or `organizations`"


def fetch_document(address: str, what: str, tls: Tls = NO_TLS) -> dict[str, Any]:
    require_secure(address, what)
    request = http.request("GET", http.parse_url(address), {"Accept": "application/json"})
    reply = http.send(request, MAX_DOCUMENT_BYTES, tls=tls)
    require_secure(str(reply.url), what)  # A redirect may have led elsewhere.
    if reply.status != 200:
        raise ToolError(f"{address} answered HTTP {reply.status}", "check `issuer`", reply.status)
    document = reply.json()
    if not isinstance(document, dict):
        raise ToolError(f"{address} did not answer with a JSON object", "check `issuer`")
    return document


def is_entra(issuer: str) -> bool:
    """Microsoft Entra has hosts in several clouds, and under its customers' own names."""
    return issuer.rstrip("/").endswith("/v2.0") or issuer.startswith("https://sts.windows.net/")


def discover(issuer: str, tls: Tls = NO_TLS, *, any_tenant: bool = False) -> dict[str, Any]:
    """The issuer's metadata. Only with `any_tenant` may it be one that all organizations share."""
    base = issuer.rstrip("/")
    try:
        metadata = fetch_document(f"{base}/.well-known/openid-configuration", "the issuer", tls)
    except ToolError as error:
        if error.status != 404:
            raise
        # A plain OAuth server has its metadata here, with the issuer's path at the end.
        url = http.parse_url(issuer)
        address = f"{http.origin(url)}/.well-known/oauth-authorization-server{url.path.rstrip('/')}"
        metadata = fetch_document(address, "the issuer", tls)
    published = metadata.get("issuer")
    if isinstance(published, str) and ANY_TENANT in published:
        before, _, after = published.rstrip("/").partition(ANY_TENANT)
        if any_tenant and base.startswith(before) and base.endswith(after):
            return metadata | {"issuer": base}
        raise ToolError(f"{base} stands for every organization", NAME_THE_TENANT)
    if not isinstance(published, str) or published.rstrip("/") != base:
        raise ToolError(
            f'{base} calls itself "{excerpt(str(published), 200)}"', "set `issuer` to that"
        )
    return metadata
