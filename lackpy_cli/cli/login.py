"""`lackpy login` and `lackpy logout`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lackpy_cli.call.notices import warn
from lackpy_cli.call.templates import fill
from lackpy_cli.cli.output import note
from lackpy_cli.cli.session import using
from lackpy_cli.errors import ToolError, UsageError, suggest
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec, ToolSpec

if TYPE_CHECKING:
    from lackpy_cli.oauth.login import Login

NameArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="A source or a tool with `auth: {type: login}`.")
]


def login(
    ctx: typer.Context,
    name: NameArgument,
    device: Annotated[
        bool,
        typer.Option("--device", help="Show a code to enter elsewhere, and open no browser here."),
    ] = False,
) -> None:
    """Log in to a service with OAuth. Later calls use the login, and refresh it."""
    from lackpy_cli.oauth.flows import log_in

    with using(ctx) as service, service.environment.active():
        found = _login_of(service, name)
        record = log_in(found, note, device=device)
        with found.locked():
            found.write(record)
        note(f"Logged in to {name}.")
        if record.get("expires_at") and not record.get("refresh_token"):
            warn(
                "the issuer gave no refresh token, so this login ends when its token expires; "
                "most issuers give one for the scope offline_access"
            )


def logout(ctx: typer.Context, name: NameArgument) -> None:
    """Forget a login, and have its issuer revoke it."""
    with using(ctx) as service, service.environment.active():
        found = _login_of(service, name)
        # Under the lock, or a refresh that is under way would bring the login back.
        with found.locked():
            record = found.read()
            found.path.unlink(missing_ok=True)
        if record is None:
            note(f"There was no login to {name}.")
            return
        from lackpy_cli.oauth.steps import revoke

        try:
            if not revoke(found, record):
                warn("the tokens are gone from this machine, but their issuer cannot revoke them")
        except ToolError as error:
            warn(f"the tokens are gone from this machine, but were not revoked: {error.message}")
        note(f"Logged out of {name}.")


def _login_of(service: LackpyService, name: str) -> "Login":
    from lackpy_cli.http.tls import Tls
    from lackpy_cli.oauth.client import OAuthSettings
    from lackpy_cli.oauth.login import Login

    spec = _declaration(service, name)
    config = spec.provider_config
    if not _has_login(spec):
        raise UsageError(f'"{name}" takes no login', "give it `auth: {type: login}`")
    # A source that is one address is a protected resource, and says itself where to log in.
    server_url = fill(config.get("url", "")) if isinstance(spec, SourceSpec) else ""
    settings = read_settings(OAuthSettings, fill(config["auth"]))
    return Login(settings, name, server_url, Tls.of(config.get("tls"), spec.folder))


def _declaration(service: LackpyService, name: str) -> SourceSpec | ToolSpec:
    """The manifests are asked first: a source may list no tools until its user has logged in."""
    declared: dict[str, SourceSpec | ToolSpec] = dict(service.project.tools)
    for source in service.project.sources:
        if source.name not in declared or _has_login(source):
            declared[source.name] = source
    if name in declared:
        return declared[name]
    tool = service.toolbox.get(name)
    if tool is None:
        with_login = [each for each, spec in declared.items() if _has_login(spec)]
        hint = suggest(name, with_login) if with_login else "none has `auth: {type: login}`"
        raise UsageError(f'no source or tool is named "{name}"', hint)
    spec = tool.binding.spec
    # An override may have given a discovered tool an `auth` of its own.
    if spec.source is None or (_has_login(spec) and "url" not in spec.source.provider_config):
        return spec
    return spec.source


def _has_login(spec: SourceSpec | ToolSpec) -> bool:
    auth = spec.provider_config.get("auth")
    return isinstance(auth, dict) and auth.get("type") == "login"
