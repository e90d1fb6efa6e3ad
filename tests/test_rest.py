import base64
import gzip
import shutil
import time
from email import message_from_bytes
from urllib.parse import parse_qs

import pytest
from support import ROOT, Answer, free_port, optional, tool

from lackpy_cli import ToolError
from lackpy_cli.errors import ArgumentError


@pytest.fixture
def rest(project, web):
    def declare(path="/x", args=(), **config):
        project.declare(tool("t", "rest", {"url": web.url + path, **config}, args))
        return project.service().toolbox.require("t")

    return declare


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("a/b c?d#e", "a%2Fb%20c%3Fd%23e"),
        ("${HOME}", "%24%7BHOME%7D"),
        ("{other}", "%7Bother%7D"),
        ("é%2F", "%C3%A9%252F"),
    ],
)
def test_a_value_stays_text_in_a_path(rest, web, value, written):
    rest("/items/{id}/{other}", ["id", "other"])(id=value, other="o")
    assert web.seen[0].target == f"/items/{written}/o"


@pytest.mark.parametrize("value", ["..", ".", ""])
def test_a_value_that_would_change_the_path_sends_nothing(project, rest, web, value):
    rest("/items/{id}", ["id"])
    assert "--id" in project.run("call", "t", "--id", value, code=2).err
    assert not web.seen


def test_the_query_joins_the_urls_own(rest, web):
    args = [
        "q",
        optional("page", "int"),
        optional("on", "bool"),
        optional("tags", "list[str]"),
        optional("in_url"),
    ]
    rest("/x?v=2&u={in_url}", args, params={"fixed": 1, "term": "is:{q}"})(
        q="a&b=c", on=True, tags=["x", "y"]
    )
    assert web.seen[0].query == {
        "v": ["2"],
        "fixed": ["1"],
        "term": ["is:a&b=c"],
        "on": ["true"],
        "tags": ["x", "y"],
    }


@pytest.mark.parametrize("method", ["GET", "head", "DELETE", "post", "PUT", "PATCH"])
def test_spare_arguments_go_where_the_method_puts_them(rest, web, method):
    rest(args=[{"name": "n", "type": "int"}, optional("absent")], method=method)(n=1)
    (seen,) = web.seen
    assert seen.method == method.upper()
    with_body = seen.method.startswith("P")
    assert (seen.target, seen.body) == (("/x", b'{"n": 1}') if with_body else ("/x?n=1", b""))


def test_null_is_sent_and_left_out_is_not(rest, web):
    rest(args=[optional("a", "str | None"), optional("b", "str | None")], method="PATCH")(a=None)
    assert web.seen[0].json == {"a": None}


def test_graphql_braces_are_text_and_fail_if_sees_errors(project, rest, web):
    query = "query($n: Int) { issue(n: $n) {title} }"
    rest(
        args=[{"name": "n", "type": "int"}],
        method="POST",
        body={"query": query, "variables": {"n": "{n}"}},
        fail_if="errors",
    )
    web.answers({"errors": [{"message": "no such issue"}]})
    assert "no such issue" in project.run("call", "t", "--n", "3", code=1).err
    assert web.seen[0].json == {"query": query, "variables": {"n": 3}}


def test_placement_and_wire_names(rest, web):
    placement = {
        "trace": {"in": "header", "name": "X-Trace"},
        "sid": {"in": "cookie"},
        "size": {"in": "query", "name": "page[size]"},
        "from": {"name": "from-date"},
    }
    call = rest(args=list(placement), method="POST", placement=placement)
    call(**{"trace": "t 1", "sid": "a;b=c", "size": "5", "from": "x"})
    (seen,) = web.seen
    assert (seen.headers["X-Trace"], seen.headers["Cookie"]) == ("t 1", "sid=a%3Bb%3Dc")
    assert (seen.query, seen.json) == ({"page[size]": ["5"]}, {"from-date": "x"})
    with pytest.raises(ArgumentError, match="line break"):
        call(**{"trace": "a\r\nX-Admin: 1", "sid": "", "size": "", "from": ""})


def test_form_multipart_and_raw_bodies(rest, web):
    rest(args=["a"], method="POST", encoding="form")(a="1 & 2")
    upload = {"filename": "p.png", "base64": base64.b64encode(b"\x89\xff").decode()}
    rest(args=["a", {"name": "f", "type": "dict"}], method="POST", placement={"f": {"in": "file"}})(
        a="é", f=upload
    )
    rest(
        args=["a"], method="PUT", encoding="raw", body="{a}", headers={"content-type": "text/csv"}
    )(a="x,y")
    form, multipart, raw = web.seen
    assert parse_qs(form.body.decode()) == {"a": ["1 & 2"]}
    parts = message_from_bytes(
        f"Content-Type: {multipart.headers['content-type']}\n\n".encode() + multipart.body
    ).get_payload()
    assert [(p.get_filename(), p.get_payload(decode=True)) for p in parts] == [
        (None, "é".encode()),
        ("p.png", b"\x89\xff"),
    ]
    assert (raw.headers.get_all("content-type"), raw.body) == (["text/csv"], b"x,y")


@pytest.mark.parametrize(
    ("answer", "printed"),
    [
        (Answer(status=204), b"null\n"),
        (Answer(b""), b"null\n"),
        (Answer(b'{"id": 9007199254740993}'), b'{"id": 9007199254740993}\n'),
        (Answer(b"\x89PNG\r\n\xff", headers={"Content-Type": "image/png"}), b"\x89PNG\r\n\xff"),
        (
            Answer(b"caf\xe9", headers={"Content-Type": "text/plain; charset=latin-1"}),
            "café".encode(),
        ),
        (Answer(b'{"a":1}\n{"a":2}\n'), b'[{"a": 1}, {"a": 2}]\n'),
        (Answer(gzip.compress(b"[1]"), headers={"Content-Encoding": "gzip"}), b"[1]\n"),
    ],
)
def test_replies(project, rest, web, answer, printed):
    rest()
    web.answers(answer)
    assert project.run("call", "t").raw == printed


def test_a_failure_gives_the_status_and_the_servers_words(project, rest, web):
    rest()
    web.answers(Answer({"message": "title is missing"}, 422))
    done = project.run("call", "t", code=1)
    assert "422" in done.err and "title is missing" in done.err and not done.out


def test_an_unset_variable_fails_only_its_own_tool(project, web):
    project.declare(
        tool("a", "rest", {"url": "${NO_SUCH_URL}/a"}),
        tool(
            "b",
            "rest",
            {"url": "${BASE}/b", "headers": {"Authorization": "Bearer ${NO_SUCH_TOKEN:-}"}},
        ),
    )
    project.write("dev.env", f'\ufeffexport BASE="{web.url}/"\r\n')
    assert "NO_SUCH_URL" in project.run("call", "a", code=1).err
    project.run("--env-file", "dev.env", "call", "b", env={"NO_PROXY": "[::1],fe80::/10"})
    assert (web.seen[0].target, web.seen[0].headers["Authorization"]) == ("/b", None)


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ({"type": "bearer", "token": "abcd"}, "Authorization", "Bearer abcd"),
        ({"type": "basic", "username": "u", "password": "p:w"}, "Authorization", "Basic dTpwOnc="),
        ({"type": "header", "name": "X-Custom", "value": "abcd"}, "X-Custom", "abcd"),
        ({"type": "cookie", "name": "s", "value": "abcd"}, "Cookie", "s=abcd"),
    ],
)
def test_credentials_reach_their_origin_and_no_other(rest, web, other_web, auth, header, value):
    web.answers(
        Answer(status=307, headers={"Location": "/again"}),
        Answer(status=302, headers={"Location": other_web.url}),
    )
    assert rest(auth=auth, headers={"X-API-Key": "efgh"})() == {"ok": True}
    assert [seen.headers[header] for seen in web.seen] == [value, value]
    assert not {header, "X-API-Key"} & set(other_web.seen[0].headers)


def test_credentials_do_not_follow_a_next_link_elsewhere(rest, web, other_web):
    web.answers(
        Answer([1], headers={"Link": '</2>; rel="next"'}),
        Answer([2], headers={"Link": f'<{other_web.url}/3>; rel="next"'}),
    )
    other_web.answers([3])
    call = rest(
        auth={"type": "query", "name": "k", "value": "a b"},
        headers={"X-Api-Key": "efgh"},
        paginate={"style": "link"},
    )
    assert call() == [1, 2, 3]
    assert [seen.target for seen in web.seen + other_web.seen] == ["/x?k=a%20b", "/2?k=a%20b", "/3"]
    assert other_web.seen[0].headers["X-Api-Key"] is None


def test_oauth2_keeps_its_token_until_it_is_refused(rest, web, other_web):
    other_web.answers({"access_token": "first", "expires_in": 600}, {"access_token": "second"})
    web.answers(1, 2, Answer(status=401), 3)
    call = rest(
        auth={
            "type": "oauth2",
            "token_url": other_web.url,
            "client_id": "c",
            "client_secret": "s&s",
            "scope": "a b",
        }
    )
    assert [call(), call(), call()] == [1, 2, 3]
    assert [seen.headers["Authorization"][7:] for seen in web.seen] == ["first"] * 3 + ["second"]
    assert parse_qs(other_web.seen[0].body.decode()) == {
        "grant_type": ["client_credentials"],
        "scope": ["a b"],
    }
    assert base64.b64decode(other_web.seen[0].headers["Authorization"][6:]) == b"c:s%26s"
    assert len({seen.connection for seen in web.seen}) == 1


@pytest.mark.parametrize(
    ("paginate", "start_of"),
    [
        ({"style": "page"}, lambda query: (int(query["page"][0]) - 1) * 2),
        ({"style": "offset", "param": "skip"}, lambda query: int(query["skip"][0])),
        ({"style": "cursor", "next": "next"}, lambda query: int(query.get("cursor", [0])[0])),
    ],
)
def test_pages_are_joined_even_when_select_empties_one(rest, web, paginate, start_of):
    def page(request):
        start = start_of(request.query)
        return {
            "items": list(range(7))[start : start + 2],
            "next": start + 2 if start < 5 else None,
        }

    web.answer = page
    assert rest(paginate=paginate, select="items[?@ < `2` || @ > `3`]")() == [0, 1, 4, 5, 6]


def test_paging_stops_at_a_repeat_and_at_the_cap(project, rest, web):
    web.answers([1, 2])
    rest(paginate={"style": "page"})
    done = project.run("call", "t")
    assert done.json == [1, 2] and "repeats" in done.err
    web.answer = lambda request: request.query["page"]
    rest(paginate={"style": "page", "max_pages": 3})
    done = project.run("call", "t")
    assert done.json == ["1", "2", "3"] and "max_pages" in done.err


def test_retry_waits_as_told(rest, web):
    web.answers(Answer(status=503), Answer(status=429, headers={"Retry-After": "1"}), "done")
    start = time.monotonic()
    assert rest(retry={"attempts": 3, "backoff": 0})() == "done"
    assert time.monotonic() - start >= 1
    web.answers(Answer(status=429, headers={"Retry-After": "3600"}))
    with pytest.raises(ToolError, match=r"429.*past the timeout"):
        rest(retry={})()


@pytest.mark.parametrize(("extra", "sent"), [({}, 1), ({"idempotent": True}, 3)])
def test_a_post_is_repeated_only_if_the_manifest_says_so(rest, web, extra, sent):
    web.answers(lambda connection: connection.close())
    with pytest.raises(ToolError, match="outcome unknown"):
        rest(method="POST", retry={"attempts": 3, "backoff": 0} | extra)()
    assert len(web.seen) == sent


def test_a_post_that_times_out_is_not_sent_again(rest, web):
    web.answers(lambda connection: time.sleep(3))
    with pytest.raises(ToolError, match="outcome unknown"):
        rest(method="POST", retry={"attempts": 3}, timeout=0.5)()
    assert len(web.seen) == 1


def test_a_dead_server_is_named(project):
    project.declare(tool("t", "rest", {"url": f"http://127.0.0.1:{free_port()}/"}))
    assert "cannot reach http://127.0.0.1" in project.run("call", "t", code=1).err


def test_dry_run_shows_the_request_and_sends_nothing(project, rest, web):
    rest("/{a}", ["a", "b"], method="POST", auth={"type": "bearer", "token": "xy"})
    shown = project.run("call", "t", "--a", "1/2", "--b", "3", "--dry-run").json
    assert (shown["method"], shown["url"], shown["body"]) == (
        "POST",
        f"{web.url}/1%2F2",
        {"b": "3"},
    )
    assert shown["headers"]["Authorization"] == "Bearer ***" and not web.seen


def test_the_github_manifest(project, web, monkeypatch):
    def issue(number, **extra):
        return {
            "number": number,
            "title": "t",
            "state": "open",
            "labels": [{"name": "bug"}],
            "user": {"login": "u"},
        } | extra

    shutil.copy(ROOT / "manifests/github.yaml", "lackpy.yaml")
    monkeypatch.setenv("GITHUB_API_URL", web.url)
    link = f'<{web.url}/repositories/1/issues?page=2>; rel="next", <{web.url}/last>; rel="last"'
    web.answers(
        Answer([issue(1), issue(2, pull_request={"url": "x"})], headers={"Link": link}),
        [issue(3)],
        Answer({"number": 4, "html_url": "h"}, 201),
    )
    found = project.call("github_list_issues", owner="o", repo="r", labels=["bug", "ui"])
    assert found == [
        {"number": n, "title": "t", "state": "open", "labels": ["bug"], "author": "u"}
        for n in (1, 3)
    ]
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_example")
    assert project.call("github_create_issue", owner="o", repo="r", title="x") == {
        "number": 4,
        "url": "h",
    }
    first, _, created = web.seen
    assert first.target == "/repos/o/r/issues?per_page=100&state=open&labels=bug,ui"
    assert (first.headers["Accept"], first.headers["Authorization"]) == (
        "application/vnd.github+json",
        None,
    )
    assert (created.headers["Authorization"], created.json) == (
        "Bearer ghp_example",
        {"title": "x"},
    )
