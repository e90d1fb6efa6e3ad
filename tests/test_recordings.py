"""Recorded replies stand in for the network, whatever counts as a secret when they are replayed."""

import json

import pytest
from support import Answer, source, tool

from lackpy_cli.authoring.redaction import Redaction

DOCUMENT = {"openapi": "3.0.3", "paths": {"/x": {"get": {"operationId": "op"}}}}


def recorded(project, key, **variables):
    reply = {"status": 200, "headers": {"content-type": "application/json"}, "text": "7"}
    stored = {"format_version": 1, "variables": variables, "replies": {key: reply}}
    project.write("recordings/lackpy.json", json.dumps(stored))


def test_a_value_that_was_recorded_plainly_may_be_a_secret_now(project, web):
    url = f"{web.url}/${{HOOK_CREDENTIALS}}"
    project.declare(tool("t", "rest", {"url": url}, tests=[{"equals": 7}]))
    recorded(project, f"GET {web.url}/abcdefgh", HOOK_CREDENTIALS="abcdefgh")
    assert "passed" in project.run("test").out and not web.seen


@pytest.mark.parametrize(("state", "code"), [("open", 0), ("closed", 1)])
def test_an_argument_that_was_recorded_masked_is_no_secret_now(project, web, state, code):
    case = {"args": {"key": "close", "state": state}, "equals": 7}
    project.declare(tool("t", "rest", {"url": f"{web.url}/x"}, ["key", "state"], tests=[case]))
    recorded(project, f"GET {web.url}/x?key=***&state=open")
    project.run("test", code=code)
    assert not web.seen


def test_a_document_at_an_address_is_replayed_too(project, web):
    config = {
        "document": "${API_URL}/api.json",
        "auth": {"type": "bearer", "token": "${API_TOKEN}"},
    }
    project.declare(
        tool("p", "program", {"code": "op()", "kit": ["op"]}, tests=[{"equals": 7}]),
        sources=[source("api", "openapi", config, trust_hints=True)],
    )
    web.answer = lambda seen: DOCUMENT if seen.path == "/api.json" else 7
    project.run("test", "--record", env={"API_URL": web.url, "API_TOKEN": "hunter2hunter2"})
    web.seen.clear()
    done = project.run("test", env={"LACKPY_CACHE_DIR": str(project.folder / "another cache")})
    assert "passed" in done.out and "warning" not in done.err and not web.seen
    assert "hunter2" not in (project.folder / "recordings/lackpy.json").read_text()


HANDED_OUT = {
    "token": "ghs_madeup1234567",
    "Credentials": {"SecretAccessKey": "madeup/aws+12345=", "SessionToken": "madeup-session"},
    "note": "use glpat-madeupA1b2C3d4E5f6G7h8 from now on",
    "pem": "-----BEGIN PRIVATE KEY-----\nmadeup\n-----END PRIVATE KEY-----",
    "variables": [{"name": "DEPLOY_KEY", "value": "madeup-deploy-1"}],
    "download": "https://files.test/a?X-Amz-Signature=madeup0a1b2c3d&size=2",
    "recovery_codes": ["madeup-0001", "madeup-0002"],
    "db_pass": "madeup",
    "connection": "Server=db;Password=madeup;",
    "webhook_url": "https://chat.test/services/T1/madeupXq7Lm2Zr8Kp4",
    "dsn": "https://madeup7Lm2Zr8Kp4Xw9Tb@errors.test/1",
    "kubeconfig": "- user:\n    token: madeup-kube-1\n",
    "jwk": {"kty": "RSA", "d": "madeup-exponent"},
    "passwordHash": "$2b$12$madeup",
}
ORDINARY = {"key": "OPS-12", "sha": "0a1b" * 10, "token_type": "bearer", "region": "eu-west-1"}
ORDINARY |= {"url": f"https://h.test/commits/{'0a1b' * 10}?ref={'0a1b' * 10}", "tokens": 123456789}


def test_no_credential_is_recorded_and_all_else_replays(project, web):
    variables = {
        "GH_PAT": "madeup-pat",
        "SHAPED": "ghp_madeup" + "a1" * 15,
        "PLACED": "madeup",
        "NAMELESS": "madeup-4711-x",
        "HOOK": f"{web.url}/services/T1/madeupXq7Lm2Zr8Kp4",
        "AREA": "eu-west-1",
    }
    params = {name[0]: f"${{{name}}}" for name in ("GH_PAT", "SHAPED", "NAMELESS", "AREA")}
    config = {"url": "${HOOK}", "params": params | {"pass": "${PLACED}"}, "select": "ordinary"}
    project.declare(tool("t", "rest", config, tests=[{"equals": ORDINARY}]))
    web.answer = lambda seen: {"echo": seen.target, "ordinary": ORDINARY}
    project.run("test", "--record", env=variables)
    assert "madeup" not in (project.folder / "recordings/lackpy.json").read_text()
    web.seen.clear()
    assert "passed" in project.run("test").out and not web.seen


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(HANDED_OUT | ORDINARY),
        json.dumps(HANDED_OUT | ORDINARY).replace("=", "\\u003d").replace("/", "\\/"),
        "<a><SecretAccessKey>madeup/aws+1</SecretAccessKey><Key>OPS-12</Key></a>",
        "access_token=madeup-1234&key=OPS-12&password=madeup",
        "key,password,api_key\r\nOPS-12,madeup-1,madeup-key-1\r\n",
        '<input name="csrf_token" value="madeup-1234"><input name="key" value="OPS-12">',
    ],
)
def test_what_a_reply_hands_out_is_taken_out(body):
    redaction = Redaction()
    redaction.learn("GET /", [body])
    kept = redaction.reply(body)
    assert "madeup" not in kept and "OPS-12" in kept
    if body.startswith("{"):
        assert json.loads(kept).items() >= ORDINARY.items()


def test_a_password_that_is_a_number_is_taken_out():
    assert Redaction().reply('{"passcode": 481516, "id": 2342}') == '{"passcode": 0, "id": 2342}'


def test_tokens_that_are_sent_back_stay_apart_in_a_replay(project, web):
    pages = {"": "madeup/one=", "madeup/one=": "madeup/two=", "madeup/two=": None}
    code = "a = t(at='')\nb = t(at=a['token'])\n[b['n'], t(at=b['token'])['n']]"
    project.declare(
        tool("t", "rest", {"url": web.url}, ["at"]),
        tool("p", "program", {"code": code, "kit": ["t"]}, tests=[{"equals": [1, 2]}]),
    )

    def answer(seen):
        at = seen.query.get("at", [""])[0]
        return Answer({"token": pages[at], "n": list(pages).index(at)})

    web.answer = answer
    project.run("test", "--record")
    assert "madeup" not in (project.folder / "recordings/lackpy.json").read_text()
    web.seen.clear()
    assert "passed" in project.run("test").out and not web.seen
