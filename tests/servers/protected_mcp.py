"""A FastMCP server behind OAuth: `PORT` to be its own issuer, `PORT ISSUER AUDIENCE` to use one."""

import sys

from fastmcp import FastMCP
from fastmcp.server.auth import RemoteAuthProvider
from fastmcp.server.auth.auth import ClientRegistrationOptions, RevocationOptions
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.auth.providers.jwt import JWTVerifier
from fastmcp.server.dependencies import get_access_token

port, *trusted = sys.argv[1:]
address = f"http://127.0.0.1:{port}"
if trusted:
    issuer, audience = trusted
    verifier = JWTVerifier(jwks_uri=f"{issuer}/jwks", issuer=issuer, audience=audience)
    auth = RemoteAuthProvider(verifier, [issuer], address, scopes_supported=["tools"])
else:
    auth = InMemoryOAuthProvider(
        base_url=address,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
server = FastMCP("protected", auth=auth)


@server.tool(annotations={"readOnlyHint": True})
def whoami() -> str:
    return get_access_token().claims.get("sub", "someone")


server.run("http", host="127.0.0.1", port=int(port), show_banner=False, log_level="error")
