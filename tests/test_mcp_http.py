"""Sessions, credentials and refusals, from a server on loopback that is told how to answer."""

import json
import queue
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Answer, source

from lackpy_cli import ToolError
from lackpy_cli.call.context import CallContext
from lackpy_cli.errors import SourceError

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
RESULTS = {
    "initialize": HELLO | {"serverInfo": {"name": "test", "version": "1"}},
    "tools/list": {"tools": [{"name": "work", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "fine \ud83d"}]},
    "ping": {},
}
FINE = "fine \ufffd"


def reply_to(message):
    return {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS[message["method"]]}


class Sessions:
    def __init__(self, stale_status=404):
        self.stale_status = stale_status
        self.started = self.calls = 0
        self.known = set()

    def __call__(self, seen):
        if seen.method != "POST":
            return Answer(status=405)
        message = seen.json
        if message["method"] == "initialize":
            self.started += 1
            self.known.add(session := str(self.started))
            return Answer(reply_to(message), headers={"Mcp-Session-Id": session})
        if seen.headers["Mcp-Session-Id"] not in self.known:
            return Answer(b"no such session", self.stale_status)
        if "id" not in message:
            return Answer(status=202)
        if message.get("params", {}).get("arguments"):
            error = {"code": -32602, "message": "takes nothing"}
            return Answer({"jsonrpc": "2.0", "id": message["id"], "error": error}, 400)
        self.calls += message["method"] == "tools/call"
        return reply_to(message)


def mount(project, web, answer, **config):
    web.answer = answer
    project.mount(source("s", "mcp", {"url": f"{web.url}/rpc", **config}, prefix="s"))
    return project.service().toolbox.require("s_work")


@pytest.mark.parametrize("status", [400, 401, 404, 410])
def test_calls_after_a_restart_run_once_in_a_new_session(project, web, status):
    work = mount(project, web, server := Sessions(status))
    assert work() == FINE
    server.known.clear()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: work(), range(3))) == [FINE] * 3
    assert (server.calls, server.started) == (4, 2)


def test_a_call_that_got_a_500_is_not_repeated(project, web):
    work = mount(project, web, server := Sessions(500))
    server.known.clear()
    with pytest.raises(ToolError) as raised:
        work()
    assert (raised.value.status, server.calls) == (500, 0)
    assert work() == FINE


def hang_up(connection):
    connection.close()


def end_the_stream(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n: hi\n\n")


@pytest.mark.parametrize(
    ("answer", "is_unknown"),
    [
        (hang_up, True),
        (end_the_stream, True),
        (Answer(status=502), True),
        (Answer(status=429), False),
    ],
)
def test_a_call_that_may_have_run_says_so(project, web, answer, is_unknown):
    work = mount(project, web, Sessions())
    web.answers(answer)
    with pytest.raises(ToolError) as raised:
        work()
    assert ("outcome unknown" in raised.value.message) == is_unknown


def test_a_400_for_bad_arguments_keeps_the_session(project, web):
    work = mount(project, web, server := Sessions())
    with pytest.raises(ToolError, match=r"takes nothing$"):
        work(a=1)
    assert (work(), server.started) == (FINE, 1)


def test_auth_is_shared_with_rest_and_a_refused_token_is_replaced(project, web, other_web):
    server, valid = Sessions(), ["first-token"]
    other_web.answer = lambda seen: {"access_token": valid[0]}

    def guarded(seen):
        signed = seen.headers["Authorization"] == f"Bearer {valid[0]}"
        return server(seen) if signed else Answer(status=401)

    auth = {"type": "oauth2", "token_url": other_web.url, "client_id": "a", "client_secret": "bcde"}
    work = mount(project, web, guarded, auth=auth)
    valid[0] = "second-token"
    with CallContext(headers={"traceparent": "00-ab-cd-01"}).active():
        assert work() == FINE
    assert (server.calls, server.started) == (1, 1)
    assert web.seen[-1].headers["traceparent"] == "00-ab-cd-01"


@pytest.mark.parametrize(("status", "said"), [(401, "lackpy login s"), (404, "404; check `url`")])
def test_a_refusal_names_the_way_out(project, web, caplog, status, said):
    with pytest.raises(SourceError):
        mount(project, web, lambda seen: Answer(b"<html>", status))
    assert said in caplog.text


def test_sse_is_found_at_any_address_and_a_refused_post_fails_at_once(project, web):
    events, refusing = queue.SimpleQueue(), []

    def stream(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        connection.sendall(b"event: endpoint\ndata: /messages\n\n")
        while event := events.get():
            connection.sendall(f"event: message\ndata: {json.dumps(event)}\n\n".encode())

    def answer(seen):
        if seen.path == "/rpc":
            return stream if seen.method == "GET" else Answer(status=405)
        if refusing:
            return Answer(status=503)
        if "id" in seen.json:
            events.put(reply_to(seen.json))
        return Answer(status=202)

    work = mount(project, web, answer)
    assert work() == FINE
    refusing.append(True)
    with pytest.raises(ToolError, match="HTTP 503"):
        work()
    events.put(None)


def test_a_server_of_the_newest_revision_alone(project, web):
    stateless = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    results = RESULTS | {"server/discover": HELLO | {"supportedVersions": ["2026-07-28"]}}

    def answer(seen):
        message = seen.json
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if message["method"] in ("initialize", "subscriptions/listen"):
            return Answer(reply | {"error": {"code": -32601, "message": "unknown"}}, 404)
        return reply | {"result": results[message["method"]] | stateless}

    assert mount(project, web, answer)() == FINE
