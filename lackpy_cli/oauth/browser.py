"""Log in through a browser on this machine: the authorization code flow, with PKCE."""

import threading
import webbrowser
from collections.abc import Callable, Sequence

from mcp.client import oauth

from lackpy_cli.errors import ToolError
from lackpy_cli.oauth import session
from lackpy_cli.oauth.login import Login, Record

WAIT_SECONDS = 300


class _Steps(oauth.OAuthSteps):
    """The SDK's flow, with the issuer and scopes that were found for this login."""

    def __init__(self, discovery: oauth.Discovery, scopes: list[str]) -> None:
        self._discovery = discovery
        self._scopes = scopes
        self.address = ""

    async def discover(self, ctx: oauth.StepContext, /) -> oauth.Discovery:
        return self._discovery

    async def select_scopes(
        self, ctx: oauth.StepContext, discovery: oauth.Discovery, /
    ) -> list[str]:
        return self._scopes

    async def start_authorization(
        self,
        ctx: oauth.StepContext,
        discovery: oauth.Discovery,
        client: oauth.RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> oauth.PendingAuthorization:
        pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        self.address = pending.url
        return pending


def log_in(login: Login, show: Callable[[str], object]) -> Record:
    """`show` tells the person what to do."""
    discovery = session.find_issuer(login)
    context = session.context(login, discovery.authorization_server.issuer)
    steps = _Steps(discovery, session.scopes(login, discovery))
    app = oauth.OAuthApp(
        session.CLIENT_NAME,
        store=oauth.InMemoryOAuthStore(),
        server_settings={context.server_url: context.settings},
        steps=steps,
        http_client_factory=context.http_client_factory,
    )
    user = app.auth(context.server_url, user_id=session.CLIENT_NAME)

    async def open_browser(local_address: str) -> None:
        show(f"Open this address to log in (with no browser here, use --device):\n{steps.address}")
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(steps.address,), daemon=True).start()

    async def authorize() -> oauth.Tokens | None:
        await oauth.authorize_in_browser(user, open_url=open_browser, timeout=WAIT_SECONDS)
        return await user.get_tokens()

    tokens = session.run(login, authorize())
    if tokens is None:
        raise ToolError("the issuer gave no token", f"run `{login.command}` again")
    return session.to_record(tokens)
