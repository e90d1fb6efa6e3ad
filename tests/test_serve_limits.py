"""What `serve` does when a client, a tool or the machine goes to an extreme."""

import json
import os
import resource
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from serving import call, post, send, start, text_of
from support import eventually, free_port, is_listening, is_running, source, tool

FUNCTIONS = """
import os, time
def hang():
    while not os.path.exists("release"):
        time.sleep(0.05)
def pid(): return os.getpid()
def rows(count): return [{"id": n, "name": "é" * 20} for n in range(count)]
def letters(count): return "é" * count
"""
COUNT = [{"name": "count", "type": "int"}]
SLEEPER = tool("sleeper", "command", {"argv": ["sh", "-c", "echo $$ > pid; exec sleep 600"]})


def function(name, args=(), called=None, **config):
    return tool(name, "python", {"module": "m", "function": called or name, **config}, args)


@pytest.fixture(autouse=True)
def manifest(project):
    project.write("m.py", FUNCTIONS)
    hanging = [function(f"hang{n}", called="hang", timeout=0.5) for n in range(2)]
    project.declare(
        *hanging, function("pid"), function("rows", COUNT), function("letters", COUNT), SLEEPER
    )


def test_calls_that_outlive_their_timeout_count_against_the_cap(project):
    url = start(project, "--max-calls", "2")
    assert "timed out after" in text_of(call(url, "hang0"))
    threads = psutil.Process(url.process.pid).num_threads()
    for _ in range(20):
        assert "still running" in text_of(call(url, "hang0"))
    assert psutil.Process(url.process.pid).num_threads() < threads + 5
    assert not call(url, "pid")["isError"]
    assert "timed out after" in text_of(call(url, "hang1"))
    assert "was not made" in text_of(call(url, "pid"))
    assert url.lines("call")[-1]["error"] == "Busy"
    project.write("release", "")
    eventually(lambda: not call(url, "hang0")["isError"])


def test_a_log_that_nobody_reads_stops_neither_answers_nor_the_exit(project):
    port = free_port()
    server = project.start("serve", "--http", port, "--allow-anonymous")
    url = f"http://127.0.0.1:{port}/mcp"
    eventually(lambda: is_listening(port), 90)
    with httpx.Client() as client:
        for _ in range(600):  # Each line has the name, so these are well over a pipe's 64 KiB.
            assert "unknown tool" in post(url, "x" * 80, client).json()["error"]["message"]
    server.terminate()
    assert server.wait(30) == 0


def test_a_low_limit_on_open_files_is_raised(project):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    port = free_port()
    project.start(
        "serve",
        "--http",
        port,
        "--allow-anonymous",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)),
    )
    eventually(lambda: is_listening(port), 90)
    idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(100)]
    assert not call(f"http://127.0.0.1:{port}/mcp", "pid")["isError"]
    for each in idle:
        each.close()


def test_a_large_result_is_cut_and_says_how_to_narrow_it(project):
    url = start(project, "--max-result", "1001")
    assert len(call(url, "rows", count=10)["structuredContent"]["result"]) == 10
    result = call(url, "rows", count=500)
    shown, notice = (part["text"] for part in result["content"])
    kept = json.loads(shown)
    assert [row["id"] for row in kept] == list(range(len(kept)))
    assert 900 < len(shown.encode()) <= 1001 and "structuredContent" not in result
    assert f"first {len(kept)} of 500 items" in notice and "filters" in notice
    assert result["_meta"]["lackpy/warnings"] == [notice.removeprefix("warning: ")]
    assert call(url, "letters", count=500)["content"] == [{"type": "text", "text": "é" * 500}]
    shown, notice = (part["text"] for part in call(url, "letters", count=501)["content"])
    assert shown == "é" * 500 and "was cut" in notice


@pytest.mark.parametrize("flags", [[], ["--code-mode"]])
def test_a_warning_reaches_the_agent(project, web, flags):
    paging = {"style": "page", "max_pages": 2}
    web.answer = lambda request: [len(web.seen)]
    project.declare(tool("items", "rest", {"url": web.url, "paginate": paging}))
    url = start(project, *flags)
    for _ in range(2):
        result = call(url, "run_program", code="items()") if flags else call(url, "items")
        assert len(result["structuredContent"]["result"]) == 2
        assert "max_pages" in result["content"][-1]["text"]


def test_an_older_client_that_disconnects_ends_its_command(project):
    url = start(project)
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "sleeper"}}
    body = json.dumps(message)
    with socket.create_connection(("127.0.0.1", url.port)) as link:
        link.sendall(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Accept: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        pid = eventually(lambda: os.path.exists("pid") and (project.folder / "pid").read_text())
    eventually(lambda: not is_running(pid))
    eventually(lambda: [line["outcome"] for line in url.lines("call")] == ["cancelled"])


def test_messages_that_are_amiss_get_the_protocols_errors(project):
    url = start(project)
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    for body, code in (("{", -32700), ("[]", -32600), ('{"id": 1}', -32600)):
        reply = httpx.post(url, content=body, headers=headers)
        assert (reply.status_code, reply.json()["error"]["code"]) == (400, code)
    assert send(url, "no/such").json()["error"]["code"] == -32601
    assert send(url, "tools/call", {"name": 1}).json()["error"]["code"] == -32602
    assert send(url, "ping", headers={"Accept": "text/html"}).status_code == 406


def test_a_page_from_an_allowed_origin_can_call(project):
    url = start(project, "--allow-origin", "https://app.example.com", LACKPY_TOKEN="s3cret-token")
    origin = {"Origin": "https://app.example.com"}
    reply = httpx.options(url, headers=origin | {"Access-Control-Request-Headers": "authorization"})
    assert reply.status_code == 204
    assert reply.headers["Access-Control-Allow-Headers"] == "authorization"
    refused = post(url, "pid", headers=origin)
    assert refused.status_code == 401
    for each in (reply, refused):
        assert each.headers["Access-Control-Allow-Origin"] == "https://app.example.com"
    other = httpx.options(url, headers={"Origin": "https://other.example.com"})
    assert other.status_code == 403 and "Access-Control-Allow-Origin" not in other.headers


def test_an_edit_does_not_wait_for_a_source_that_hangs(project):
    url = start(project)
    project.mount(source("slow", "mcp", {"command": ["sleep", "600"], "timeout": 120}))
    eventually(lambda: "error" in post(url, "pid").json(), 30)


def test_workers_share_the_calls_are_replaced_and_end_with_their_parent(project):
    assert "--http" in project.run("serve", "--workers", "2", code=2).err
    url, seen = start(project, "--workers", "2"), set()

    def answered_by(count):
        with ThreadPoolExecutor(4) as pool:
            seen.update(pool.map(lambda _: int(text_of(call(url, "pid"))), range(8)))
        return len(seen) == count

    eventually(lambda: answered_by(2), 90)
    os.kill(min(seen), signal.SIGKILL)
    time.sleep(0.2)
    eventually(lambda: answered_by(3), 90)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(call, url, "sleeper")
        pid = eventually(lambda: os.path.exists("pid") and (project.folder / "pid").read_text())
        url.process.kill()
        eventually(lambda: not any(map(is_running, [*seen, pid])))


def test_workers_that_cannot_start_say_why(project):
    done = project.run("serve", "--http", "0", "--workers", "2", "--kit", "pidd", code=None)
    assert done.code != 0 and 'did you mean \\"pid\\"' in done.err
