"""The audit file and OpenTelemetry, through a real `serve`."""

import json
import os
import resource
import threading

import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from support import SECRET, Answer, tool

TRACE, CLIENT_SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}}
HELLO |= {"clientInfo": {"name": "test", "version": "1"}}


class Session:
    """One call at a time, over stdio."""

    def __init__(self, project, *flags, **options):
        self.child = project.start("serve", "--allow-changes", *flags, **options)
        self._ask("initialize", HELLO)
        self._send({"method": "notifications/initialized"})

    def call(self, name, meta=None, **args):
        return self._ask("tools/call", {"name": name, "arguments": args, "_meta": meta or {}})

    def end(self):
        return self.child.communicate(timeout=60)[1].decode()

    def _send(self, message):
        self.child.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.child.stdin.flush()

    def _ask(self, method, params):
        self._send({"id": 1, "method": method, "params": params})
        while "id" not in (answer := json.loads(self.child.stdout.readline())):
            pass
        return answer.get("result", answer)


@pytest.fixture(autouse=True)
def tools(project, web, monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    body = {"text": "{text}", "password": "{password}"}
    post = {"url": web.url, "method": "POST", "body": body}
    args = ["text", {"name": "password", "required": False}]
    project.declare(
        tool("look", "rest", {"url": web.url}), tool("post", "rest", post, args, grade_w=3)
    )


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_every_call_has_one_line(project):
    session = Session(project, "--audit", "audit.jsonl")
    session.call("look")
    session.call("post", text=f"it is {SECRET}", password="the caller's")
    session.call("post")
    session.call("nothing")
    session.end()
    found = lines(project.folder / "audit.jsonl")
    assert [(line["tool"], line["outcome"]) for line in found[:3]] == [
        ("look", "ok"),
        ("post", "ok"),
        ("post", "error"),
    ]
    assert found[3]["tool"] == "nothing" and found[3]["outcome"] != "ok" and len(found) == 4
    assert found[1]["args"] == {"text": "it is ***", "password": "***"}
    assert found[0].keys() == {
        *["time", "id", "parent", "caller", "tool", "args", "outcome", "duration_ms"]
    }


def test_a_programs_calls_name_it_as_their_parent(project, web):
    session = Session(project, "--audit", "audit.jsonl", "--code-mode")
    session.call("run_program", code="look()\nfor text in 'abc': post(text)")
    session.end()
    *inner, program = lines(project.folder / "audit.jsonl")
    assert [line["tool"] for line in inner] == ["look", "post", "post", "post"]
    assert {line["parent"] for line in inner} == {program["id"]} and program["parent"] is None
    assert len(web.seen) == len(inner)


def test_lines_follow_a_rotation(project):
    session = Session(project, "--audit", "audit.jsonl")
    session.call("look")
    os.rename("audit.jsonl", "old.jsonl")
    session.call("post", text="a")
    session.end()
    for name, called in (("old.jsonl", "look"), ("audit.jsonl", "post")):
        assert [line["tool"] for line in lines(project.folder / name)] == [called]


@pytest.mark.parametrize("path", ["/dev/full", "audit.jsonl"])
def test_a_change_that_cannot_be_audited_is_not_made(project, web, path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    session = Session(project, "--audit", path, preexec_fn=little_room)
    refusal = session.call("post", text="a")
    assert refusal["isError"] and "cannot be audited" in refusal["content"][0]["text"]
    assert not session.call("look").get("isError")
    assert [seen.method for seen in web.seen] == ["GET"]
    assert "not in the audit file" in session.end()


def test_an_audit_file_that_cannot_be_opened(project):
    assert "--audit" in project.run("serve", "--audit", "no/such/file", code=2).err


def test_a_trace_runs_from_the_client_to_the_upstream_request(project, web, other_web):
    other_web.answers(Answer(b"", headers={"Content-Type": "application/x-protobuf"}))
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": other_web.url, "OTEL_SERVICE_NAME": "gateway"}
    session = Session(project, "--code-mode", env=env)
    session.call("run_program", {"traceparent": f"00-{TRACE}-{CLIENT_SPAN}-01"}, code="look()")
    session.end()

    def received(path, message):
        bodies = [seen.body for seen in other_web.seen if seen.path == path]
        return message.FromString(b"".join(bodies))

    [sent, *_] = batches = received(
        "/v1/traces", trace_service_pb2.ExportTraceServiceRequest
    ).resource_spans
    spans = {span.name: span for each in batches for span in each.scope_spans[0].spans}
    outer, inner = spans["tools/call run_program"], spans["tools/call look"]
    assert (outer.trace_id.hex(), outer.parent_span_id.hex()) == (TRACE, CLIENT_SPAN)
    assert inner.parent_span_id == outer.span_id and "gateway" in str(sent.resource)
    assert web.seen[0].headers["traceparent"] == f"00-{TRACE}-{inner.span_id.hex()}-01"
    metrics = received("/v1/metrics", metrics_service_pb2.ExportMetricsServiceRequest)
    [durations] = metrics.resource_metrics[-1].scope_metrics[0].metrics
    assert [point.count for point in durations.histogram.data_points] == [1, 1]


def test_without_the_variables_no_trace_goes_upstream(project, web):
    Session(project).call("look", {"traceparent": f"00-{TRACE}-{CLIENT_SPAN}-01"})
    assert "traceparent" not in web.seen[0].headers


def test_a_change_that_was_under_way_at_a_kill_gets_its_line(project, web):
    audit, arrived, ended = project.folder / "audit.jsonl", threading.Event(), threading.Event()
    web.answer = lambda seen: {"waited": bool(seen.body) and (arrived.set() or ended.wait(60))}
    child = project.start("--audit", "audit.jsonl", "call", "post", "--text", "pay")
    assert arrived.wait(60)
    project.run("--audit", "audit.jsonl", "call", "look")
    assert [line["tool"] for line in lines(audit)] == ["look"], "its process still lives"
    child.kill()
    child.wait()
    ended.set()
    project.run("--audit", "audit.jsonl", "call", "post", "--text", "next")
    changes = [(line["args"]["text"], line["outcome"]) for line in lines(audit)[1:]]
    assert changes == [("pay", "unknown"), ("next", "ok")]
    assert list(project.folder.glob("audit*")) == [audit]


def test_a_link_is_not_taken_for_a_pending_line(project):
    (project.folder / "audit.jsonl.pending-1").symlink_to(project.write("private", "{}\n"))
    project.run("--audit", "audit.jsonl", "call", "look")
    assert [line.get("tool") for line in lines(project.folder / "audit.jsonl")] == ["look"]
