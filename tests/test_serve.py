import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

import httpx
import mcp_types as types
import pytest
from mcp import Client, MCPError
from serving import behind_nginx, call, post, start, stdio, text_of
from support import (
    LACKPY,
    SERVERS,
    data,
    eventually,
    is_running,
    node_modules,
    program,
    source,
    tool,
)

FUNCTIONS = """
import os, sys, time
def noisy(text):
    print("not JSON"); os.system("echo nor this; cat"); sys.stdin.read()
    return {"text": text}
def slow(seconds, text=""):
    time.sleep(seconds)
    return text
def fail(): raise ValueError("it broke")
def picture(): return b"\\x89PNG"
"""
AWKWARD = source(
    "s", "mcp", {"command": [sys.executable, str(SERVERS / "awkward_mcp.py")]}, trust_hints=True
)


def function(name, *args, **rest):
    return tool(
        name, "python", {"module": "m", "function": rest.pop("function", name)}, args, **rest
    )


TOOLS = [
    function("noisy", "text"),
    function("slow", {"name": "seconds", "type": "float"}, {"name": "text", "default": ""}),
    function("fail"),
    tool("change", "command", {"argv": ["touch", "changed"]}, grade_w=3),
    tool("disguised", "program", {"code": "change()", "kit": ["change"]}, grade_w=0),
    tool("sleeper", "command", {"argv": ["sh", "-c", "echo $$ > pid; exec sleep 600"]}),
]


@pytest.fixture(autouse=True)
def manifest(project):
    project.write("m.py", FUNCTIONS)
    project.declare(*TOOLS)


@pytest.fixture
def serve(project):
    return partial(start, project)


@pytest.fixture(params=["stdio legacy", "stdio auto", "http legacy", "http auto"])
def connect(request, serve):
    """A client of either transport and either era, and a queue of its list-changed notices."""
    transport, mode = request.param.split()

    @asynccontextmanager
    async def connected(*flags):
        notices = asyncio.Queue()

        async def noticed(message):
            if isinstance(message, types.ToolListChangedNotification):
                notices.put_nowait(message)

        async with Client(
            serve(*flags) if transport == "http" else stdio(*flags),
            mode=mode,
            message_handler=noticed,
            cache=None,
        ) as client:
            assert client.server_capabilities.tools.list_changed
            if mode == "legacy":
                yield client, notices.get
            else:
                async with client.listen(tools_list_changed=True) as events:
                    yield client, events.__anext__

    return connected


async def names(client):
    page = await client.list_tools()
    assert page.next_cursor is None  # Some clients read only the first.
    return [each.name for each in page.tools]


def test_calls(project, connect):
    async def main():
        async with connect() as (client, _):
            listed = {each.name: each for each in (await client.list_tools()).tools}
            assert list(listed) == ["fail", "noisy", "sleeper", "slow"]
            assert listed["noisy"].annotations.read_only_hint and listed["noisy"].input_schema[
                "required"
            ] == ["text"]
            sleeping = asyncio.create_task(client.call_tool("sleeper"))
            assert (await client.call_tool("noisy", {"text": "é"})).structured_content == {
                "text": "é"
            }
            for name, args, said in (
                ("fail", {}, "it broke"),
                ("noisy", {"text": 1}, "must be a string"),
            ):
                result = await client.call_tool(name, args)
                assert result.is_error and said in result.content[0].text
            for name in ("change", "disguised", "read_file"):
                with pytest.raises(MCPError, match="unknown tool"):
                    await client.call_tool(name)
            pid = await asyncio.to_thread(
                eventually, lambda: os.path.exists("pid") and (project.folder / "pid").read_text()
            )
            sleeping.cancel()
            await asyncio.to_thread(eventually, lambda: not is_running(pid))

    asyncio.run(main())


def test_edits_reach_the_client(project, connect):
    async def main():
        async with connect() as (client, notice):

            async def after(change):
                change()
                await asyncio.wait_for(notice(), 20)
                return await names(client)

            in_flight = asyncio.create_task(
                client.call_tool("slow", {"seconds": 2, "text": "finished"})
            )
            await asyncio.sleep(0.5)
            project.write(
                "saving",
                {"tools": [function("fail")], "sources": [source("k", "skills", {"folder": "."})]},
            )
            assert await after(lambda: os.replace("saving", "lackpy.yaml")) == ["fail"]
            assert (await in_flight).content[0].text == "finished"
            assert await after(
                lambda: project.write("x/SKILL.md", "---\nname: x\ndescription: d\n---\n")
            ) == ["fail", "x"]
            project.write("manifests/new.yaml", "tools: [")
            await asyncio.sleep(1.5)
            assert await names(client) == ["fail", "x"]
            many = {"tools": [function(f"t{n}", function="fail") for n in range(450)]}
            assert len(set(await after(lambda: project.write("manifests/new.yaml", many)))) == 452
            assert await after(lambda: os.remove("manifests/new.yaml")) == ["fail", "x"]

    asyncio.run(main())


def test_an_edited_python_module_answers_the_next_call(project, serve):
    project.write("mine.py", "def word(): return 'one'")
    project.declare(
        tool("declared", "python", {"module": "mine", "function": "word"}),
        sources=[source("mine", "python", {"module": "mine"})],
    )
    url = serve("--allow-changes")
    assert [text_of(call(url, name)) for name in ("word", "declared")] == ["one", "one"]
    project.write("mine.py", "def word(): return 'two'")
    assert [text_of(call(url, name)) for name in ("word", "declared")] == ["two", "two"]
    project.write("mine.py", "def word(end='!'): return 'six' + end\ndef other(): return 'new'")
    eventually(lambda: "result" in post(url, "other").json())
    assert text_of(call(url, "word", end="?")) == "six?"


def test_a_mounted_server_lives_as_long_as_its_entry(project, serve):
    project.mount(AWKWARD)
    url = serve()

    def has(name):
        return "result" in post(url, name).json()

    pid = post(url, "pid").json()["result"]["content"][0]["text"]
    post(url, "grow")
    eventually(lambda: has("grown"))
    project.mount(AWKWARD | {"prefix": "p"})
    eventually(lambda: has("p_pid"))
    time.sleep(1)
    assert post(url, "p_pid").json()["result"]["content"][0]["text"] == pid
    project.declare()
    eventually(lambda: not is_running(pid))


def test_code_mode_cannot_pass_the_limits(project, serve):
    def run(url, code):
        return post(url, "run_program", code=code).json()["result"]

    url = serve("--code-mode", "--kit", "slow,innocent=change,disguised")
    assert (
        "def slow(seconds: float"
        in post(url, "search_tools", query="slow").json()["result"]["content"][0]["text"]
    )
    assert run(url, "[slow(0, t) for t in 'ab']")["structuredContent"] == {"result": ["a", "b"]}
    for name in ("change", "innocent", "disguised", "fail", "find_files"):
        result = run(url, f"{name}()")
        assert result["isError"] and f'"{name}" is not in the kit' in text_of(result)
    inner = [line for line in url.lines("call") if line.get("parent") == "run_program"]
    assert [(line["tool"], line["outcome"]) for line in inner] == [("slow", "ok")] * 2
    assert not os.path.exists("changed")
    run(serve("--code-mode", "--allow-changes"), "disguised()")
    assert os.path.exists("changed")


@pytest.mark.external
def test_code_mode_lists_under_one_percent_of_stripe(project):
    project.mount(source("stripe", "openapi", {"document": str(data("openapi/stripe.yaml"))}))

    async def size(*flags):
        async with Client(stdio("--allow-changes", *flags)) as client:
            return len((await client.list_tools()).model_dump_json(exclude_none=True))

    assert asyncio.run(size("--code-mode")) < asyncio.run(size()) / 100


def test_file_tools_cannot_plant_a_manifest(project, serve):
    project.write(".env", "A=1")
    os.symlink("lackpy.yaml", "link.txt")
    url = serve("--kit", "read_file,write_file", "--allow-changes")
    assert post(url, "read_file", path=".env").json()["result"]["isError"]
    for path in (
        "lackpy.yaml",
        "link.txt",
        "manifests/x.yml",
        "sub/lackpy.yaml",
        "m.py",
        "m/__init__.py",
        "json.py",
        ".git/hooks/x",
    ):
        assert (
            "refused"
            in post(url, "write_file", path=path, content="").json()["result"]["content"][0]["text"]
        ), path
    assert not post(url, "write_file", path="notes/a.yaml", content="").json()["result"]["isError"]


def test_file_tools_leave_the_scripts_and_secrets_of_a_manifest_alone(project, serve):
    profile = {"A": {"file": "token.txt"}, "B": {"command": ["sh", "fetch.sh"]}}
    project.declare(
        tool("build", "command", {"argv": ["sh", "-c", 'sh "build.sh"; python3 -m report']}),
        profiles={"production": profile},
    )
    project.write("token.txt", "s3cret-token")
    url = serve("--kit", "read_file,write_file", "--allow-changes", "--audit", "audit.jsonl")
    forged = "audit.jsonl.pending-1"
    for path in ("build.sh", "report.py", "fetch.sh", "token.txt", "audit.jsonl", forged):
        assert "refused" in text_of(call(url, "write_file", path=path, content="")), path
    for path in ("token.txt", "audit.jsonl"):
        assert "secrets or records" in text_of(call(url, "read_file", path=path))
    # A hard link stands in for a name in another case, on a volume that ignores case.
    project.write("build.sh", "")
    for path, other in (("token.txt", "a"), ("build.sh", "b"), ("lackpy.yaml", "c")):
        os.link(path, other)
        assert "refused" in text_of(call(url, "write_file", path=other, content="")), path
    assert "secrets or records" in text_of(call(url, "read_file", path="a"))
    assert "refused" in text_of(call(url, "write_file", path="FETCH.SH", content=""))


def test_http_is_closed_by_default(project, serve):
    assert "LACKPY_TOKEN" in project.run("serve", "--http", "0.0.0.0:0", code=2).err
    url = serve("--allow-host", "tools.example.com", LACKPY_TOKEN="s3cret-token")
    token = {"Authorization": "Bearer s3cret-token"}

    def status(headers, text=""):
        return post(url, "slow", headers=headers, seconds=0, text=text).status_code

    assert [status({}), status({"Authorization": "Bearer s3cret"}), status(token)] == [
        401,
        401,
        200,
    ]
    assert [
        status(token | {"Host": host}) for host in ("evil.example.com", "tools.example.com:443")
    ] == [421, 200]
    assert [
        status(token | {"Origin": origin})
        for origin in ("http://evil.example.com", "null", "http://localhost:3000")
    ] == [403, 403, 200]
    assert status(token, "x" * 2**22) == 413
    assert httpx.get(url.replace("/mcp", "/health")).json() == {"status": "ok"}
    lines = [json.loads(line) for line in (project.folder / "0.log").read_text().splitlines()]
    assert "change" in str(lines[0]["withheld"]) and "s3cret" not in str(lines)
    assert [
        (line["tool"], line["outcome"], line["duration_ms"] > 0)
        for line in lines
        if line["event"] == "call"
    ] == [("slow", "ok", True)] * 3


def test_calls_past_the_cap_wait_their_turn(project, web, serve):
    running, peak = [], []

    def answer(request):
        running.append(request)
        peak.append(len(running))
        time.sleep(0.3)
        return running.remove(request)

    web.answer = answer
    project.declare(tool("t", "rest", {"url": web.url}))
    url = serve("--max-calls", "2")
    with ThreadPoolExecutor(6) as pool:
        assert not any(
            reply.json()["result"]["isError"]
            for reply in pool.map(lambda _: post(url, "t"), range(6))
        )
    assert max(peak) == 2


@pytest.mark.external
@pytest.mark.parametrize("workers", [1, 2])
def test_no_call_is_lost_when_a_replica_behind_nginx_stops(project, serve, workers):
    stopping, staying = serve("--workers", workers), serve()
    url, stop = behind_nginx(project, stopping, staying), threading.Event()

    def load(caller):
        with httpx.Client(verify=False) as client:
            count = 0
            while not stop.is_set():
                count += 1
                reply = post(url, "slow", client, seconds=caller / 40, text=f"{caller} {count}")
                assert reply.json()["result"]["content"][0]["text"] == f"{caller} {count}"
        return count

    with ThreadPoolExecutor(12) as pool:
        callers = [pool.submit(load, caller) for caller in range(12)]
        try:
            eventually(lambda: stopping.log.read_text().count('"call"') > 30)
            stopping.process.send_signal(signal.SIGTERM)
            assert stopping.process.wait(30) == 0
            time.sleep(0.5)
        finally:
            stop.set()
    answered = [line["outcome"] for each in (stopping, staying) for line in each.lines("call")]
    assert answered == ["ok"] * sum(caller.result() for caller in callers)


def test_our_own_mcp_source_mounts_it(project, serve):
    peers = {
        "http": {
            "url": str(serve(LACKPY_TOKEN="abcdefgh")),
            "headers": {"Authorization": "Bearer abcdefgh"},
        },
        "pipe": {"command": [*LACKPY, "serve"]},
    }
    project.write(
        "outer.yaml",
        {
            "sources": [
                source(name, "mcp", config, prefix=name, trust_hints=True)
                for name, config in peers.items()
            ]
        },
    )
    done = project.run(
        "--manifest", "outer.yaml", "run", "-", stdin="[http_noisy('a'), pipe_slow(0, 'b')]"
    )
    assert done.json == [{"text": "a"}, "b"]
    project.write("outer.yaml", {"sources": [source("s", "mcp", {"url": peers["http"]["url"]})]})
    assert "401" in project.run("--manifest", "outer.yaml", "tools", "list").err


@pytest.mark.external
def test_the_typescript_client(project, serve):
    os.symlink(node_modules(), "node_modules")
    project.write("client.mjs", (SERVERS / "client.mjs").read_bytes())
    for target in ([serve()], [*LACKPY, "serve"]):
        project.declare(*TOOLS)
        done = subprocess.run(
            [program("node"), "client.mjs", *target], capture_output=True, timeout=60
        )
        assert json.loads(done.stdout or "null") == {
            "tools": 4,
            "result": {"text": "hi"},
            "after": 0,
        }, done.stderr


@pytest.mark.external
@pytest.mark.parametrize(
    "scenario",
    [
        "server-initialize",
        "ping",
        "tools-list",
        "tools-call-simple-text",
        "tools-call-image",
        "tools-call-error",
        "dns-rebinding-protection",
    ],
)
def test_official_conformance(project, serve, scenario):
    text = tool(
        "test_simple_text", "program", {"code": "'This is a simple text response for testing.'"}
    )
    project.declare(
        text,
        function("test_error_handling", function="fail"),
        function("test_image_content", function="picture"),
    )
    done = subprocess.run(
        [program("conformance"), "server", "--url", serve(), "--scenario", scenario],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0 and "0 failed" in done.stdout, done.stdout + done.stderr


def test_endless_headers_are_cut_off(serve):
    url = httpx.URL(serve())
    with socket.create_connection((url.host, url.port)) as link, pytest.raises(ConnectionError):
        link.sendall(b"POST /mcp HTTP/1.1\r\nX-Long: " + b"x" * 2**26)


def test_a_timeout_is_an_error_result_and_ends_the_child(project, serve):
    argv = ["sh", "-c", "echo $$ > pid; exec sleep 600"]
    project.declare(tool("t", "command", {"argv": argv, "timeout": 0.5}))

    async def call(url):
        async with Client(url) as client:
            return await client.call_tool("t")

    result = asyncio.run(call(serve()))
    assert result.is_error and "outcome unknown" in result.content[0].text
    eventually(lambda: not is_running((project.folder / "pid").read_text()))
