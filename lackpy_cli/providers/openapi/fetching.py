"""Fetch a document, or a part of one, from its address."""

import codecs
from http import HTTPStatus

from lackpy_cli import http
from lackpy_cli.auth import Target, auth_for
from lackpy_cli.call.templates import fill
from lackpy_cli.errors import ToolError
from lackpy_cli.http.headers import configured_headers
from lackpy_cli.http.tls import Tls
from lackpy_cli.providers.openapi.replay import document_recorder
from lackpy_cli.providers.openapi.tuning import OpenApiSettings
from lackpy_cli.spec.settings import read_settings
from lackpy_cli.spec.specs import SourceSpec
from lackpy_cli.system.files import MAX_DOCUMENT_BYTES


def fetch(address: str, source: SourceSpec) -> tuple[bytes, str]:
    """The content, and the address that it came from after any redirects."""
    request = http.request("GET", http.parse_url(address), {})
    recorder = document_recorder.get()
    if recorder:
        reply = recorder.document(source, request, lambda: _send(request.url, source))
    else:
        reply = _send(request.url, source)
    if reply.status >= 300:
        message = f"the document could not be fetched: {reply.failure()}"
        raise ToolError(message, status=reply.status)
    if _is_web_page(reply):
        cause = "redirects to" if reply.redirected else "gives"
        message = f"the document's address {cause} an HTML page, {reply.url.path}"
        hint = "if that is a login, check `auth`; otherwise give the address of the JSON or YAML"
        raise ToolError(message, hint)
    return reply.body, str(reply.url)


def _is_web_page(reply: http.Reply) -> bool:
    """By its content, since servers label YAML in many ways."""
    return reply.body[:1000].removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")


def _send(url: http.URL, source: SourceSpec) -> http.Reply:
    """The source's credentials go along only when the API itself serves the document."""
    settings = read_settings(OpenApiSettings, source.provider_config)
    tls = Tls.of(settings.tls, source.folder)
    home = fill(settings.base_url or settings.document)
    if "://" not in home or http.origin(http.parse_url(home)) != http.origin(url):
        settings, tls = OpenApiSettings(), tls.anonymous()
    request = http.request("GET", url, configured_headers(settings.headers))
    # Only the document can say where an api_key goes.
    has_place = settings.auth.get("type") != "api_key"
    auth = auth_for(settings.auth if has_place else None, Target(source.name, url, tls))
    if auth and auth.fetches_token:
        # Most documents are public, and listing their tools should need no login.
        reply = http.send(request, MAX_DOCUMENT_BYTES, tls=tls)
        is_refused = reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        if not (is_refused or _is_web_page(reply)):
            return reply
    return http.send(request, MAX_DOCUMENT_BYTES, auth=auth, tls=tls)
