"""Trade a caller's token for one that an upstream service takes (RFC 8693)."""

from collections.abc import Mapping

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import remember
from lackpy_cli.errors import AccessDenied
from lackpy_cli.http.tls import Tls
from lackpy_cli.http.tokens import cached_token, request_token
from lackpy_cli.oauth.addresses import require_secure
from lackpy_cli.system.cache import digest
from lackpy_cli.text.values import dumps

GRANT_TYPE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"


def exchanged_token(auth: Mapping[str, str], rejected: str, tls: Tls) -> str:
    """The caller's own token goes to `token_url`, and nowhere else."""
    require_secure(auth["token_url"], "`token_url`")
    call = current_call()
    form = {key: auth[key] for key in ("audience", "resource", "scope") if key in auth}
    if call.tool_call is None and call.caller is None:
        # A source is listing its tools, once for all callers, so lackpy asks as itself.
        form["grant_type"] = "client_credentials"
    elif call.caller is not None and call.caller.token:
        remember(call.caller.token)  # An error page may echo it.
        form["grant_type"] = GRANT_TYPE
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
