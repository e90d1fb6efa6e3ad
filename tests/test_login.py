import json
import re
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from issuer import issuer, running_issuer, sign_in, start_protected_server  # noqa: F401
from support import LACKPY, Answer, program, source, tool

from lackpy_cli.errors import ToolError

pytestmark = pytest.mark.external

# ruff: noqa: F811


def log_in(project, *args, name="ann", code=0, **person):
    """Run the command, be the person whom it asks, and give what it said."""
    child = project.start(*args, env={"BROWSER": "true"}, text=True)
    said = ""
    while not (address := re.search(r"http://\S+", said)):
        said += (line := child.stderr.readline())
        assert line, said
    user_code = re.search(r"the code (\S+)", said)
    sign_in(address[0], name, user_code[1] if user_code else "", **person)
    said += child.stderr.read()
    assert child.wait() == code, said
    return said


def saved_logins(project):
    return list((project.folder.parent / "cache" / "logins").glob("*.json"))


def age(project, seconds_left):
    (path,) = saved_logins(project)
    times = {"issued_at": time.time() - 3600, "expires_at": time.time() + seconds_left}
    path.write_text(json.dumps(json.loads(path.read_text()) | times))


def token_of(request):
    return request.headers["authorization"].removeprefix("Bearer ")


@pytest.fixture
def api(project, web, issuer):
    """Two tools of one API, which says whose token it was sent."""

    def answer(request):
        return jwt.decode(token_of(request), options={"verify_signature": False})["sub"]

    web.answer = answer
    auth = {"type": "login", "issuer": issuer.url, "client_id": "cli", "scope": "openid tools"}
    config = {"url": f"{web.url}/me", "auth": auth}
    project.declare(
        tool("me", "rest", config),
        tool("also_me", "rest", config),
        tool("public", "rest", {"url": web.url}),
        profiles={"staging": {"STAGE": "staging"}},
    )
    return web


def test_a_login_is_private_serves_its_profile_alone_and_ends_with_logout(project, api, issuer):
    assert "not logged in; run `lackpy login me`" in project.run("call", "me", code=1).err
    assert api.seen == []
    said = log_in(project, "login", "me")
    assert "code_challenge_method=S256" in said
    assert project.call("me") == project.call("also_me") == "ann"
    (path,) = saved_logins(project)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    assert token_of(api.seen[0]) not in said + project.run("call", "--dry-run", "me").out

    refusal = project.run("--profile", "staging", "call", "me", code=1).err
    assert "run `lackpy --profile staging login me`" in refusal
    log_in(project, "--profile", "staging", "login", "me", name="bob")
    assert "bob" in project.run("--profile", "staging", "call", "me").out
    assert project.call("me") == "ann"

    project.run("logout", "me")
    assert issuer.requests(path="/token/revocation", status=200)
    assert not path.exists()
    assert "bob" in project.run("--profile", "staging", "call", "me").out


def test_calls_at_the_same_time_refresh_once(project, api, issuer):
    """This issuer ends a login whose refresh token is used twice."""
    log_in(project, "login", "me")
    age(project, -1)
    processes = [project.start("call", "me") for _ in range(3)]
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: project.call("me"), range(8))) == {"ann"}
    assert [child.wait() for child in processes] == [0, 0, 0]
    assert len(issuer.requests(grant="refresh_token")) == 1
    age(project, -1)
    assert project.call("me") == "ann"


def test_a_login_survives_an_outage_and_a_refused_token_but_not_revocation(project, api, issuer):
    log_in(project, "login", "me")
    issuer.control("set", failing=True)
    age(project, 25)
    assert project.call("me") == "ann"
    age(project, -1)
    with pytest.raises(ToolError, match=r"issuer is unavailable.*try again later"):
        project.call("me")
    issuer.control("set", failing=False)
    assert project.call("me") == "ann"

    api.answers(Answer(status=401), "welcome")
    assert project.call("me") == "welcome"
    assert token_of(api.seen[-1]) != token_of(api.seen[-2])

    (path,) = saved_logins(project)
    kept = path.read_bytes()
    project.run("logout", "me")
    path.write_bytes(kept)
    age(project, -1)
    with pytest.raises(ToolError, match=r"login has ended.*run `lackpy login me`"):
        project.call("me")


def test_what_stops_a_login_is_said(project, api, issuer):
    assert "access_denied" in log_in(project, "login", "me", agree=False, code=1)
    assert saved_logins(project) == []
    assert '"public" takes no login' in project.run("login", "public", code=2).err
    assert 'did you mean "also_me"' in project.run("login", "alsome", code=2).err
    issuer.control("set", failing=True)
    assert "HTTP 503" in project.run("login", "me", code=1).err


def test_the_device_flow_for_an_openapi_source(project, api, issuer):
    paths = {"/me": {"get": {"operationId": "me", "responses": {}}}}
    document = {"openapi": "3.0.3", "servers": [{"url": api.url}], "paths": paths}
    project.write("api.json", json.dumps(document))
    auth = {"type": "login", "issuer": issuer.url, "client_id": "cli", "scope": "tools"}
    project.mount(source("api", "openapi", {"document": "api.json", "auth": auth}))
    assert "run `lackpy login api`" in project.run("call", "me", code=1).err
    log_in(project, "login", "api", "--device")
    assert project.call("me") == "ann"


@pytest.mark.parametrize("own_issuer", [True, False])
def test_an_mcp_server_says_itself_where_to_log_in(project, issuer, own_issuer):
    trusted = () if own_issuer else (issuer.url, "lackpy")
    config = {"url": start_protected_server(project, *trusted), "auth": {"type": "login"}}
    project.mount(source("hosted", "mcp", config, trust_hints=True))
    assert "run `lackpy login hosted`" in project.run("call", "whoami", code=1).err
    log_in(project, "login", "hosted", *([] if own_issuer else ["--device"]))
    expected = "someone" if own_issuer else "ann"
    assert expected in str(project.call("whoami"))
    age(project, -1)
    assert expected in str(project.call("whoami"))
    project.run("logout", "whoami")
    assert "run `lackpy login hosted`" in project.run("call", "whoami", code=1).err


@pytest.mark.parametrize(
    "scenario",
    [
        "metadata-default",
        "metadata-var2",
        "scope-from-www-authenticate",
        "scope-omitted-when-undefined",
        "token-endpoint-auth-basic",
        "offline-access-scope",
        "2025-03-26-oauth-endpoint-fallback",
        "resource-mismatch",
    ],
)
def test_the_conformance_scenarios_of_a_client(project, monkeypatch, scenario):
    project.mount(source("hosted", "mcp", {"url": "${SERVER}", "auth": {"type": "login"}}))
    visit = "import httpx, sys; httpx.get(sys.argv[1], follow_redirects=True)"
    monkeypatch.setenv("BROWSER", f"{sys.executable} -c '{visit}' %s")
    lackpy = " ".join(LACKPY)
    script = f"export SERVER=$1; exec 2> said; {lackpy} login hosted && {lackpy} call test_tool"
    argv = [program("conformance"), "client", "--scenario", f"auth/{scenario}"]
    argv += ["--command", f"sh {project.write('client.sh', script)}", "--timeout", "300000"]
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0 and " 0 failed" in done.stdout, done.stdout
    said = (project.folder / "said").read_text()
    refused = scenario == "resource-mismatch"
    assert ("set `resource` in `auth`" if refused else "Logged in to hosted.") in said
    assert ("error" in said) == refused
