"""`serve` with `access`, against a real identity provider."""

import asyncio
import json

import httpx2
import jwt
import pytest
import serving
from issuer import issuer, running_issuer, sign_in, start_protected_server  # noqa: F401
from mcp import Client
from mcp.client import oauth
from mcp.client.streamable_http import streamable_http_client
from support import eventually, optional, source, tool

pytestmark = pytest.mark.external

# ruff: noqa: F811

ROLES = {
    "oncall": {"when": {"groups": "oncall"}, "kit": ["*"]},
    "viewer": {
        "when": {"groups": "staff"},
        "kit": ["list_orders", "report"],
        "fixed": {"list_orders": {"seller": "${caller.sub}"}},
    },
}


class Gateway:
    def __init__(self, project, issuer, web):
        self._project = project
        self.tools = [
            tool("list_orders", "rest", {"url": f"{web.url}/orders"}, [optional("seller")]),
            tool("payroll", "rest", {"url": f"{web.url}/payroll"}),
            tool("report", "program", {"code": "every()", "kit": ["every=list_orders"]}),
        ]
        self.access = {
            "oidc": {"issuer": issuer.url, "audience": "lackpy", "scope": "tools"},
            "tokens": {"nightly": {"token": "${NIGHTLY}", "claims": {"groups": ["oncall"]}}},
            "roles": ROLES,
        }

    def start(self, *flags, **manifest):
        self._project.declare(*self.tools, access=self.access, **manifest)
        self.url = serving.start(self._project, *flags, NIGHTLY="n1ghtly-token")

    def post(self, token, method, **params):
        return serving.send(self.url, method, params, headers=serving.bearer(token))

    def names(self, token):
        return [each["name"] for each in self.post(token, "tools/list").json()["result"]["tools"]]

    def call(self, token, name, **args):
        """The text of the result, or of the refusal."""
        reply = self.post(token, "tools/call", name=name, arguments=args).json()
        if "error" in reply:
            return reply["error"]["message"]
        return reply["result"]["content"][0]["text"]


@pytest.fixture
def gateway(project, issuer, web):
    web.answer = lambda request: request.target
    return Gateway(project, issuer, web)


def test_the_official_client_logs_in_by_itself(gateway, web):
    gateway.start()

    async def open_url(address):
        await asyncio.to_thread(sign_in, address, "ann.staff")

    async def session():
        auth = oauth.BrowserAuth("test", open_url=open_url)
        async with (
            httpx2.AsyncClient(auth=auth, timeout=120) as http,
            Client(streamable_http_client(gateway.url, http_client=http)) as client,
        ):
            return (await client.list_tools()).tools, await client.call_tool("report", {})

    tools, result = asyncio.run(session())
    assert [each.name for each in tools] == ["list_orders", "report"]
    assert tools[0].input_schema["properties"] == {}
    assert result.content[0].text == "/orders?seller=ann.staff"
    assert "authorization" not in web.seen[0].headers


def test_roles_and_tokens_follow_the_manifest_and_never_fall_open(gateway, project, issuer):
    gateway.start()
    ann = issuer.token("ann.staff")
    assert gateway.post(issuer.token("ann.staff", audience="api"), "ping").status_code == 401
    assert gateway.names(issuer.token("eve")) == []
    assert gateway.names("n1ghtly-token") == ["list_orders", "payroll", "report"]
    assert "unknown tool" in gateway.call(ann, "payroll")
    assert "payroll" not in gateway.call(ann, "payrol")

    roles = {"viewer": ROLES["viewer"] | {"kit": ["payroll"], "fixed": {}, "rate": "1/day"}}
    project.declare(*gateway.tools, access={"oidc": gateway.access["oidc"], "roles": roles})
    eventually(lambda: gateway.names(ann) == ["payroll"])
    assert gateway.post("n1ghtly-token", "ping").status_code == 401
    assert gateway.call(ann, "payroll") == "/payroll"
    assert "rate limit of 1/day" in gateway.call(ann, "payroll")

    project.declare(*gateway.tools)
    eventually(lambda: gateway.post(ann, "ping").status_code == 401)


def test_code_mode_finds_and_runs_only_what_is_the_callers(gateway, issuer, web):
    gateway.start("--code-mode")
    ann = issuer.token("ann.staff")
    assert "def payroll" in gateway.call("n1ghtly-token", "search_tools", query="payroll")
    assert "payroll" not in gateway.call(ann, "search_tools", query="payroll")
    for code in ("payroll()", "list_orders(seller='bob')"):
        gateway.call(ann, "run_program", code=code)
    assert web.seen == []
    mine = gateway.call(ann, "run_program", code="[list_orders(), report()]")
    assert json.loads(mine) == ["/orders?seller=ann.staff"] * 2


def test_an_exchange_gives_each_caller_a_token_of_their_own(gateway, project, issuer, web):
    auth = {
        "type": "exchange",
        "token_url": f"{issuer.url}/token",
        "client_id": "gateway",
        "client_secret": "gateway-secret",
        "audience": "api",
    }

    def answer(request):
        token = request.headers["authorization"].removeprefix("Bearer ")
        claims = jwt.decode(token, options={"verify_signature": False})
        return f"{claims['sub']} at {claims['aud']}"

    web.answer = answer
    gateway.tools.append(tool("me", "rest", {"url": web.url, "auth": auth}))
    hosted = {"url": start_protected_server(project, issuer.url, "api"), "auth": auth}
    gateway.start(sources=[source("hosted", "mcp", hosted, trust_hints=True)])
    tokens = {name: issuer.token(name) for name in ("ann.oncall", "bob.oncall")}
    for name, token in [*tokens.items()] * 2:
        assert gateway.call(token, "me") == f"{name} at api"
        assert name in gateway.call(token, "whoami")
    assert len(issuer.requests(grant="urn:ietf:params:oauth:grant-type:token-exchange")) == 2
    for name in ("me", "whoami"):
        assert "no caller's token to exchange" in gateway.call("n1ghtly-token", name)
        assert "no caller's token to exchange" in project.run("call", name, code=1).err
