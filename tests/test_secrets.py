"""A secret in each place where one can be configured, and a peer that echoes it back."""

import base64
import json
import sys
import traceback
from urllib.parse import quote, quote_plus

import pytest
from support import SECRET, Answer, free_port, source, tool

from lackpy_cli.call.environment import Environment
from lackpy_cli.call.secrets import mask
from lackpy_cli.call.templates import fill
from lackpy_cli.errors import ToolError
from lackpy_cli.system.cache import cache_dir

TELLTALE = [sys.executable, "-c", "import os, sys; sys.exit(f'{sys.argv} {os.getenv(\"A_KEY\")}')"]
OAUTH = {"type": "oauth2", "token_url": "${URL}", "client_id": "user", "client_secret": "${PLAIN}"}
REST = {
    "bearer": {"auth": {"type": "bearer", "token": "${PLAIN}"}},
    "basic": {"auth": {"type": "basic", "username": "user", "password": "${PLAIN}"}},
    "header": {"auth": {"type": "header", "name": "X-Pass", "value": "${PLAIN}"}},
    "query": {"auth": {"type": "query", "name": "code", "value": "${PLAIN}"}},
    "cookie": {"auth": {"type": "cookie", "name": "id", "value": "${PLAIN}"}},
    "oauth2": {"auth": OAUTH},
    "oauth2 body": {"auth": OAUTH | {"client_auth": "body"}},
    "credential header": {"headers": {"X-API-Key": "${PLAIN}"}},
    "url password": {"url": "${URL_WITH_USER}"},
    "variable in path": {"url": "${URL}/${A_TOKEN}"},
    "variable in params": {"params": {"p": "${A_TOKEN}"}},
    "variable in body": {"method": "POST", "safe": True, "body": {"p": "${A_TOKEN}"}},
}
TOOLS = {name: ("rest", {"url": "${URL}"} | config) for name, config in REST.items()} | {
    "argv": ("command", {"argv": [*TELLTALE, "${A_TOKEN}"]}),
    "env": ("command", {"argv": TELLTALE, "env": {"A_KEY": "${PLAIN}"}}),
    "database": ("sql", {"url": "${DATABASE}", "query": "SELECT 1"}),
}
SOURCES = {
    "mcp env": ("mcp", {"command": TELLTALE, "env": {"A_KEY": "${PLAIN}"}}),
    "mcp header": ("mcp", {"url": "${URL}", "headers": {"Authorization": "Bearer ${PLAIN}"}}),
    "document": ("openapi", {"document": "${URL}"} | REST["basic"]),
}
SPELLINGS = [
    "hunter2",
    *(
        base64.b64encode(text.encode()).decode()[:-4]
        for text in (SECRET, f"user:{SECRET}", f"user:{quote_plus(SECRET)}")
    ),
]


@pytest.fixture(autouse=True)
def planted(project, web, monkeypatch):
    web.answer = lambda seen: Answer([seen.target, dict(seen.headers), seen.body.decode()], 400)
    user = f"user:{quote(SECRET, safe='')}@"
    monkeypatch.setenv("URL", web.url)
    monkeypatch.setenv("URL_WITH_USER", web.url.replace("//", f"//{user}"))
    monkeypatch.setenv("DATABASE", f"postgresql://{user}127.0.0.1:{free_port()}/x")
    return lambda config: monkeypatch.setenv(
        "A_TOKEN" if "A_TOKEN" in str(config) else "PLAIN", SECRET
    )


def assert_kept(project, *texts):
    files = [path for folder in (project.folder, cache_dir()) for path in folder.rglob("*")]
    stored = [path.read_bytes().decode(errors="replace") for path in files if path.is_file()]
    for text in [*texts, *stored]:
        assert not any(spelling in text for spelling in SPELLINGS), text


@pytest.mark.parametrize("place", TOOLS)
def test_a_tools_secret_is_shown_nowhere(project, other_web, planted, place):
    planted(TOOLS[place])
    project.declare(tool("t", *TOOLS[place], tests=[{}]))
    other_web.answers({"choices": [{"message": {"content": "t()"}}]})
    model = {"LACKPY_MODEL": "openai:x", "OPENAI_BASE_URL": other_web.url}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello |= {"clientInfo": {"name": "test", "version": "1"}}
    requests = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/call", "params": {"name": "t"}},
    ]
    served = "".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in requests)
    runs = [
        project.run("call", "t", code=1),
        project.run("call", "t", "--dry-run"),
        project.run("delegate", "t", "--kit", "t", "--json", env=model, code=1),
        project.run("test", "--record", "--junit", "report.xml", code=1),
        project.run("lock"),
    ]
    if place in ("query", "argv", "database"):  # A server is slow to start: one for each provider.
        runs.append(project.run("serve", stdin=served))
        assert '"isError":true' in runs[-1].out
    assert len(other_web.seen) > 1
    prompts = [seen.body.decode() for seen in other_web.seen]
    assert_kept(project, *prompts, *(run.out + run.err for run in runs))


@pytest.mark.parametrize("place", SOURCES)
def test_a_sources_secret_is_shown_nowhere(project, planted, place):
    planted(SOURCES[place])
    project.mount(source("s", *SOURCES[place]))
    runs = [project.run("tools", "list"), project.run("validate", "--resolve", code=1)]
    assert 'source "s"' in runs[0].err
    assert_kept(project, *(run.out + run.err for run in runs))


def test_a_result_is_never_altered_but_its_trace_is(project, planted):
    planted(config := {"argv": ["printf", "%s", "${A_TOKEN}"]})
    project.declare(tool("t", "command", config))
    record = project.run("run", "-", "--json", stdin="t()").json
    assert (record["output"], record["trace"][0]["result"]) == (SECRET, "***")


@pytest.mark.parametrize(
    ("template", "name", "value", "shown"),
    [
        ("${V}", "GH_PAT", "plain", "***"),
        ("${V}", "DB_PASS", "plain", "***"),
        ("${V}", "SITE_CREDENTIALS", "plain-words", "***"),
        ("${V}", "A", "ghp_" + "a1" * 18, "***"),
        ("${V}", "A", "q7Lm2Zr8Kp4Xw9Tb", "***"),
        ("${V}", "A", "0a1b2c3d" * 4, "***"),
        ("/bot${V}", "A", "123456:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw", "/bot***"),
        ("${V}", "A", "https://h.test/hooks/T1/q7Lm2Zr8Kp4Xw9Tb", "https://h.test/hooks/T1/***"),
        ("${V}", "A", "https://h.test/?sig=plain&a=open", "https://h.test/?sig=***&a=open"),
        ("${V}", "A", "Server=db;Pwd=plain", "Server=db;Pwd=***"),
        ("/x?passcode=${V}", "A", "plain", "/x?passcode=***"),
        ({"a": {"privateKey": "${V}"}}, "A", "plain", {"a": {"privateKey": "***"}}),
        (["--password", "${V}"], "A", "plain", ["--password", "***"]),
        ("curl -u me:${V}", "A", "plain", "curl -u me:***"),
        ("${V}", "PWD", "/home/q7Lm2Zr8Kp4Xw9Tb", None),
        ("${V}", "COMMIT_SHA", "0a1b2c3d" * 5, None),
        ("${V}", "A", "https://h.test/api/v2/ProjectManagement", None),
        ("${V}", "A", "release-2024-candidate-3", None),
        ("${V}", "BYPASS", "everything", None),
        ("?page_token=${V}", "A", "plain", "?page_token=plain"),
    ],
)
def test_a_secret_is_known_by_its_name_its_shape_or_its_place(template, name, value, shown):
    template = json.loads(json.dumps(template).replace("{V}", f"{{{name}}}"))
    with Environment({name: value}).active():
        assert mask(fill(template)) == (shown or value)


def test_what_comes_from_an_env_file_is_a_secret_unless_it_is_plainly_not(project):
    project.write("x.env", "FIRST=correct-horse-9\nREGION=eu-central-1a\n")
    project.declare(tool("t", "command", {"argv": ["echo", "${FIRST}", "${REGION}"]}))
    shown = project.run("--env-file", "x.env", "call", "t", "--dry-run").json
    assert shown["argv"] == ["echo", "***", "eu-central-1a"]


@pytest.mark.parametrize(("said", "is_chained"), [("'no such row'", True), ("KEY", False)])
def test_an_error_keeps_its_cause_unless_that_holds_a_secret(
    project, monkeypatch, said, is_chained
):
    monkeypatch.setenv("A_TOKEN", SECRET)
    project.write("m.py", f"import os\nKEY = os.environ['A_TOKEN']\ndef f(): raise OSError({said})")
    project.declare(tool("t", "python", {"module": "m", "function": "f"}))
    with pytest.raises(ToolError) as raised:
        project.call("t")
    assert isinstance(raised.value.__cause__, OSError) == is_chained
    shown = project.start("call", "t", env={"LACKPY_DEBUG": "1"}).communicate()[1].decode()
    assert ('m.py", line 3' in shown) == is_chained
    assert_kept(project, shown, "".join(traceback.format_exception(raised.value)))


def test_a_token_is_masked_though_no_manifest_uses_it():
    with Environment({"A": (token := "ghp_" + "a1" * 18)}).active():
        assert mask(f"bad credentials: {token}") == "bad credentials: ***"
