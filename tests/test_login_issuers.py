"""Logins at stand-ins that refuse what Entra, Keycloak and Cognito refuse."""

import base64
import hashlib
import json
import time
import webbrowser
from urllib.parse import parse_qsl, urlencode

import httpx
import pytest
from support import Answer, tool

from lackpy_cli.errors import ToolError
from lackpy_cli.oauth.client import OAuthSettings
from lackpy_cli.oauth.flows import log_in
from lackpy_cli.oauth.login import Login
from lackpy_cli.oauth.tokens import login_token

BOTH_FLOWS = pytest.mark.parametrize("device", [False, True])


class Issuer:
    """It checks PKCE in both flows, and does not say that it has it. `refuse` gives an error."""

    def __init__(self, web, path, published=None):
        self.url, self.server = web.url + path, f"{web.url}/mcp"
        self.refuse = lambda route, given: None
        self.requests = []
        self._root, self._published = web.url, web.url + (published or path)
        web.answer = self._answer

    def _answer(self, request):
        root, route = self._root, request.path
        if "oauth-protected-resource" in route:
            about = {"authorization_servers": [self.url], "scopes_supported": ["api://app/use"]}
            return about | {"resource": self.server}
        if root + route == f"{self.url}/.well-known/openid-configuration":
            names = ("authorization", "token", "device_authorization")
            endpoints = {f"{name}_endpoint": f"{root}/{name}" for name in names}
            return endpoints | {"issuer": self._published, "scopes_supported": ["offline_access"]}
        if route not in ("/authorization", "/token", "/device_authorization"):
            return Answer(status=401 if route == "/mcp" else 404)
        given = dict(parse_qsl(request.target.partition("?")[2] or request.body.decode()))
        self.requests.append(given)
        error = self.refuse(route, given)
        if route == "/authorization":
            outcome = {"error": error} if error else {"code": given["code_challenge"]}
            query = urlencode(outcome | {"state": given["state"]})
            return Answer(status=302, headers={"Location": f"{given['redirect_uri']}?{query}"})
        if error:
            return Answer({"error": error}, 400)
        if route == "/device_authorization":
            shown = {"user_code": "U", "verification_uri": root, "expires_in": 60, "interval": 0}
            return shown | {"device_code": given["code_challenge"]}
        if "refresh_token" not in given:
            hashed = hashlib.sha256(given["code_verifier"].encode()).digest()
            challenge = base64.urlsafe_b64encode(hashed).decode().rstrip("=")
            if challenge != given.get("code", given.get("device_code")):
                return Answer({"error": "invalid_grant"}, 400)
        return {"access_token": f"access-{len(self.requests)}", "refresh_token": "refresh"}


@pytest.fixture(autouse=True)
def browser(project, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda url: httpx.get(url, follow_redirects=True))


def logged_in(auth, device, server=""):
    """Logs in, and has the token refreshed. Gives what the person was shown."""
    auth = {"type": "login", "client_id": "c1"} | auth
    login, shown = Login(OAuthSettings(**auth), "api", server), []
    record = log_in(login, shown.append, device=device)
    with login.locked():
        login.write(record)
    assert login_token(login, record["access_token"]) != record["access_token"]
    return "\n".join(shown)


@BOTH_FLOWS
@pytest.mark.parametrize("named", [False, True])
def test_entra_gets_no_resource_and_no_demand_for_consent(web, device, named):
    entra = Issuer(web, "/tenant/v2.0")
    entra.refuse = lambda route, given: (
        "invalid_request" if {"resource", "prompt"} & {*given} else ""
    )
    logged_in({"issuer": entra.url} if named else {}, device, entra.server)
    assert entra.requests[0]["scope"] == "api://app/use offline_access"


def test_other_issuers_get_both(web):
    cognito = Issuer(web, "/pool")
    logged_in({}, False, cognito.server)
    assert cognito.requests[0]["prompt"] == "consent"
    assert {given["resource"] for given in cognito.requests} == {cognito.server}


@BOTH_FLOWS
def test_entras_address_for_every_organization(web, device):
    entra = Issuer(web, "/common/v2.0", published="/{tenantid}/v2.0")
    logged_in({"issuer": entra.url, "scope": "User.Read"}, device)
    with pytest.raises(ToolError, match="put your tenant's id"):
        logged_in({}, device, entra.server)


@BOTH_FLOWS
@pytest.mark.parametrize("error", ["invalid_scope", "not_allowed"])
def test_a_keycloak_client_or_person_that_may_have_no_offline_token(web, device, error):
    keycloak = Issuer(web, "/realms/shop")

    def refuse(route, given):
        scope = next(each["scope"] for each in reversed(keycloak.requests) if "scope" in each)
        is_the_moment = (route == "/token") == (error == "not_allowed")
        return error if is_the_moment and "offline_access" in scope else None

    keycloak.refuse = refuse
    assert "without the scope" in logged_in({"issuer": keycloak.url, "scope": "orders"}, device)
    with pytest.raises(ToolError, match=error):  # A scope that the manifest asks for stays.
        logged_in({"issuer": keycloak.url, "scope": "orders offline_access"}, device)


def test_a_login_that_the_last_release_stored_is_used_and_refreshed(project, web):
    issuer = "https://id.example.com"
    auth = {"type": "login", "issuer": issuer, "client_id": "c1", "scope": "orders"}
    project.declare(tool("me", "rest", {"url": f"{web.url}/me", "auth": auth}))
    server = {
        "issuer": issuer,
        "token_endpoint": f"{web.url}/token",
        **dict.fromkeys(("authorization_endpoint", "registration_endpoint", "revocation_endpoint")),
        "scopes_supported": [],
        "code_challenge_methods_supported": [],
        "token_endpoint_auth_methods_supported": [],
        "client_id_metadata_document_supported": False,
        "authorization_response_iss_parameter_supported": False,
    }
    client = {
        "issuer": issuer,
        "client_id": "c1",
        **dict.fromkeys(("client_secret", "client_secret_expires_at", "metadata")),
        "token_endpoint_auth_method": "none",
        "kind": "pre_registered",
        "extra": {},
    }
    stored = {
        "access_token": "old-access",
        "refresh_token": "old-refresh",
        "token_type": "Bearer",
        "issued_at": time.time(),
        "expires_at": time.time() + 3600,
        "scopes": ["orders"],
        "requested_scopes": ["orders"],
        "authorization_server": server,
        "resource": issuer,
        "client": client,
    }
    project.write("../cache/logins/3d3fbb51d4cc9a2a3deb63e2dbef4b3f.json", json.dumps(stored))
    web.answers(Answer(status=401), {"access_token": "new-access"}, "welcome")
    assert project.call("me") == "welcome"
    first, refresh, second = web.seen
    assert [each.headers["authorization"] for each in (first, second)] == [
        "Bearer old-access",
        "Bearer new-access",
    ]
    form = {"grant_type": "refresh_token", "refresh_token": "old-refresh", "client_id": "c1"}
    assert dict(parse_qsl(refresh.body.decode())) == form
