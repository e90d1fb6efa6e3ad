"""Recorded replies stand in for the network, whatever counts as a secret when they are replayed."""

import json

import pytest
from support import source, tool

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
