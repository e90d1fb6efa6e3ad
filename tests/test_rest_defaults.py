"""What `rest` gets right with no settings: GraphQL, fixed arguments, rate limits and streams."""

import json
import threading
import time
from email.utils import formatdate

import httpx
import pytest
from support import Answer, optional, tool

from lackpy_cli import ToolError, http, paging
from lackpy_cli.call.context import CallContext
from lackpy_cli.call.environment import Environment, Notices
from lackpy_cli.errors import ArgumentError
from lackpy_cli.http.feeds import events


@pytest.fixture
def rest(project, web):
    def declare(*args, fixed=None, path="", **config):
        project.declare(tool("t", "rest", {"url": web.url + path, **config}, args))
        return project.service().toolbox.require("t").with_fixed(fixed or {})

    return declare


def outcome(call, **args):
    with CallContext().active() as context:
        return call(**args), " ".join(context.warnings)


def graphql(rest, query, *args, **body):
    return rest(*args, method="POST", body={"query": query, **body})


@pytest.mark.parametrize(
    "reply",
    [
        {"data": None, "errors": [{"message": "not allowed"}]},
        {"data": {"close": None}, "errors": [{"message": "not allowed", "path": ["close"]}]},
        {"errors": [{"message": "not allowed"}]},
        {"errors": "not allowed"},
    ],
    ids=json.dumps,
)
def test_graphql_errors_without_data_are_a_failure(rest, web, reply):
    web.answers(reply)
    with pytest.raises(ToolError, match="not allowed"):
        graphql(rest, "mutation { close(n: 1) }")()


def test_graphql_errors_beside_data_are_a_warning(rest, web):
    reply = {"data": {"a": 1, "b": None}, "errors": [{"message": "hidden", "path": ["b"]}]}
    web.answers(reply)
    result, warning = outcome(graphql(rest, "{ a b }"))
    assert result == reply and "hidden (at b)" in warning


def test_graphql_errors_in_a_batch_count_too(rest, web):
    good, bad = {"data": {"a": 1}}, {"errors": [{"message": "hidden"}]}
    batch = rest(method="POST", body=[{"query": "{ a }"}, {"query": "{ b }"}])
    web.answers([good, bad], [bad, bad])
    result, warning = outcome(batch)
    assert result == [good, bad] and "operation 2: hidden" in warning
    with pytest.raises(ToolError, match="no data"):
        batch()


def test_another_apis_list_of_errors_is_its_result(rest, web):
    web.answers({"errors": [{"message": "disk full"}]})
    assert outcome(rest()) == ({"errors": [{"message": "disk full"}]}, "")


@pytest.mark.parametrize(
    ("query", "value", "sent"),
    [
        ("query($id: ID) { a(id: $id) { b {id} } }", "7", None),
        ("query($id: ID) {a(id: $id){id}}", "7", None),
        ("{ a(id: {id}) {id} }", "7", "{ a(id: 7) {id} }"),
        ('{ a(id: "{id}") {id} }', 'x") {${HOME}}', '{ a(id: "x\\") {${HOME}}") {id} }'),
        ("{ a { {id} } }", "b c", "{ a { b c } }"),
        ("{id}", "{ a {id} }", "{ a {id} }"),
    ],
)
def test_a_selection_is_no_placeholder(rest, web, query, value, sent):
    graphql(rest, query, "id")(id=value)
    body = {"query": sent} if sent else {"query": query, "variables": {"id": value}}
    assert json.loads(web.seen[0].body) == body


def test_a_value_adds_no_graphql(rest, web):
    with pytest.raises(ArgumentError, match="read as GraphQL"):
        graphql(rest, "{ a(id: {id}) { b } }", "id")(id="1) { secret } c: a(id: 1")
    assert web.seen == []


@pytest.mark.parametrize(
    ("template", "sent"), [('{job="{q}"}', '{job="a b"}'), ("{q} in {q}", "a b in a b")]
)
def test_other_query_languages_keep_their_placeholders(rest, web, template, sent):
    rest("q", params={"query": template})(q="a b")
    assert web.seen[0].query == {"query": [sent]}


EXPLODED = {"placement": {"other": {"in": "query", "style": "form"}}}
HEADER = {"in": "header", "name": "X-Seller"}


@pytest.mark.parametrize(
    ("config", "other"),
    [
        (EXPLODED, {"seller": "bo"}),
        (EXPLODED, {"Seller[]": "bo"}),
        (EXPLODED, {"seller__in": "bo"}),
        (EXPLODED | {"params": {"seller_id": "{seller}"}}, {"sellerId": "bo"}),
        (EXPLODED | {"path": "/{seller}"}, {"seller": "bo"}),
        ({"placement": {"other": {"name": "seller", "style": "deepObject"}}}, {"ne": "x"}),
        ({"placement": {"other": {"allow_reserved": True}}}, "a;seller=bo"),
        ({"method": "POST", "body": "{other}"}, {"seller": "bo"}),
        ({"method": "POST", "placement": {"other": {"name": "seller"}}}, "bo"),
        (
            {"method": "POST", "encoding": "form", "placement": {"other": {"style": "form"}}},
            {"seller": "bo"},
        ),
        ({"placement": {"seller": HEADER, "other": HEADER | {"name": "x_seller"}}}, "bo"),
        (
            {"placement": {"seller": {"in": "cookie"}, "other": HEADER | {"name": "Cookie"}}},
            "seller=bo",
        ),
    ],
)
def test_no_argument_sets_a_fixed_one_on_the_wire(rest, web, config, other):
    call = rest("seller", optional("other", "Any"), fixed={"seller": "ann"}, **config)
    with pytest.raises(ArgumentError, match="which is fixed"):
        call(other=other)
    assert web.seen == []


def test_other_names_and_the_same_value_pass_beside_a_fixed_argument(rest, web):
    call = rest("seller", optional("other", "Any"), fixed={"seller": "ann"}, **EXPLODED)
    call(other={"seller": "ann", "seller_note": "x"})
    assert web.seen[0].query == {"seller": ["ann", "ann"], "seller_note": ["x"]}


def test_paging_leaves_a_fixed_page_alone(rest, web):
    web.answers({"data": [1], "has_more": True})
    call = rest(optional("page", "int"), fixed={"page": 1}, paginate="auto")
    assert paging.is_cut_short(outcome(call)[1]) and len(web.seen) == 1


NOW = 1_800_000_000
SPENT = {"x-ratelimit-remaining": "0", "date": formatdate(NOW, usegmt=True)}


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (403, SPENT | {"x-ratelimit-reset": str(NOW + 7)}, 7),
        (429, SPENT | {"x-ratelimit-reset": str((NOW + 7) * 1000)}, 7),
        (429, {"ratelimit-remaining": "0", "ratelimit-reset": "7"}, 7),
        (403, SPENT | {"x-ratelimit-reset": str(NOW + 7), "retry-after": "3"}, 3),
        (403, SPENT | {"x-ratelimit-reset": str(NOW + 7), "x-ratelimit-remaining": "5"}, None),
        (404, SPENT | {"x-ratelimit-reset": str(NOW + 7)}, None),
    ],
)
def test_a_spent_rate_limit_says_how_long_to_wait(status, headers, wait):
    assert http.Reply(status, httpx.Headers(headers), b"", httpx.URL()).retry_after() == wait


def test_a_reset_past_the_timeout_fails_at_once(rest, web):
    reset = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3600}
    web.answers(Answer({}, 403, reset))
    with pytest.raises(ToolError, match="past the timeout"):
        rest(retry={})()
    assert len(web.seen) == 1


STREAM = b': hello\r\nid: 1\r\ndata: {"n":\r\ndata: 1}\r\n\r\nevent: note\ndata:1.10\n\ndata: half'
EVENTS = [{"event": "message", "id": "1", "data": {"n": 1}}, {"event": "note", "data": "1.10"}]


@pytest.fixture
def stay_open(web):
    done = threading.Event()

    def declare(kind, body):
        def answer(connection):
            connection.sendall(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode() + body)
            done.wait(60)

        web.answer = lambda seen: answer

    yield declare
    done.set()


def test_a_closed_stream_gives_its_events(rest, web):
    web.answers(Answer(STREAM, headers={"Content-Type": "text/event-stream"}))
    assert outcome(rest()) == ([*EVENTS, {"event": "message", "data": "half"}], "")


@pytest.mark.parametrize(
    ("kind", "body", "values"),
    [("text/event-stream", STREAM, EVENTS), ("application/x-ndjson", b"[1]\n[2]\n[3", [[1], [2]])],
    ids=["events", "lines"],
)
def test_an_open_stream_gives_what_has_come(rest, stay_open, kind, body, values):
    stay_open(kind, body)
    assert outcome(rest(), **{paging.ARGUMENT: {"max_items": 1}}) == (values[:1], "")
    result, warning = outcome(rest(timeout=2))
    assert result == values and "still open" in warning and paging.is_cut_short(warning)


def test_a_stream_that_is_cut_anywhere_gives_only_whole_events():
    whole = list(events(STREAM))
    for end in range(len(STREAM)):
        found = list(events(STREAM[:end]))
        assert found == whole[: len(found)]


def test_verbose_shows_the_wire_and_no_credential(web):
    class Kept(Notices):
        def tell(self, message):
            lines.append(message)

    lines = []
    web.answers(Answer({"access_token": "hush1"}, 201, {"Set-Cookie": "s=hush2", "X-Id": "r-7"}))
    url = http.parse_url(f"{web.url}/a?api_key=hush3&page_token=t2")
    form = {"grant_type": "code", "code": "hush4", "client_secret": "hush5"}
    with Environment({"LACKPY_VERBOSE": "1"}, notices=Kept()).active():
        http.send(http.request("POST", url, {"Authorization": "Bearer hush6"}, data=form))
        http.send(http.request("POST", url, {}, json={"user": "ann", "password": "hush7"}))
    shown = "\n".join(lines)
    assert "hush" not in shown
    for text in ("> POST http", "page_token=t2", "grant_type=code", '"ann"', "< HTTP 201", "r-7"):
        assert text in shown
