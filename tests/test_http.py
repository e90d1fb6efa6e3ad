"""The client under `rest` and `openapi`: compression, redirects, proxies, TLS and exact values."""

import gzip
import json
import os
import random
import socket
import subprocess
import sys
import threading
import zlib
from decimal import Decimal
from itertools import pairwise

import httpx
import pytest
from support import Answer, eventually, free_port, is_listening, optional, program, source, tool

from lackpy_cli import ToolError
from lackpy_cli.call.context import CallContext
from lackpy_cli.call.environment import Environment
from lackpy_cli.http.compression import unpacked
from lackpy_cli.http.headers import find_link
from lackpy_cli.http.proxies import proxy_for
from lackpy_cli.providers.jsontext import parse_json
from lackpy_cli.text.values import EncodedJson, dumps, json_pieces


@pytest.fixture
def rest(project, web):
    def declare(args=(), **config):
        project.declare(tool("t", "rest", {"url": f"{web.url}/x", **config}, args))
        return project.service().toolbox.require("t")

    return declare


def with_warnings(call, **args):
    with CallContext().active() as context:
        return call(**args), " ".join(context.warnings)


def redirect(status, location, **headers):
    return Answer(status=status, headers={"Location": location, **headers})


def bare_deflate(data):
    return zlib.compress(data, wbits=-zlib.MAX_WBITS)


def two_members(data):
    return gzip.compress(data[:100]) + gzip.compress(data[100:])


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress, bare_deflate, two_members])
def test_compressed_data_is_whole_or_an_error_however_it_is_chunked(pack):
    chance = random.Random(1)
    for size in (200, 5000, 3 * 2**20):
        data = chance.randbytes(150) + b"row\n" * (size // 4)
        packed = pack(data)
        for _ in range(10):
            cuts = sorted([0, 1, *chance.sample(range(len(packed)), 5), len(packed)])
            chunks = [packed[start:end] for start, end in pairwise(cuts)]
            assert b"".join(unpacked(chunks, "gzip")) == data
        for missing in (1, 9, 20):
            with pytest.raises(ToolError, match="cut short"):
                b"".join(unpacked([packed[:-missing]], "gzip"))


@pytest.mark.parametrize(
    ("body", "headers", "value"),
    [
        (bare_deflate(b"[1]"), {"Content-Encoding": "deflate"}, [1]),
        (
            gzip.compress(gzip.compress(b"[1]", mtime=0), mtime=0),
            {"Content-Encoding": "gzip, GZIP"},
            [1],
        ),
        (b"", {"Content-Encoding": "gzip"}, None),
        (b"[1]", {"Content-Encoding": "utf-8"}, [1]),
        (b'"caf\xe9"', {"Content-Type": "application/json; charset=ISO-8859-1"}, "café"),
        ('"café"'.encode(), {"Content-Type": "application/json; charset=ISO-8859-1"}, "café"),
        ('["é"]'.encode("utf-16"), {}, ["é"]),
        ('["é"]'.encode("utf-8-sig"), {}, ["é"]),
        (b"\x89PNG\xff", {"Content-Type": ""}, b"\x89PNG\xff"),
        ("é".encode(), {"Content-Type": ""}, "é"),
        (b'{"a": 1}\n', {"Content-Type": "application/x-ndjson"}, [{"a": 1}]),
        (b"[0.10000000000000001, 1.50, 1e3, 5e-324]", {}, [0.1, 1.5, 1000.0, 5e-324]),
    ],
)
def test_replies_come_through_exactly(rest, web, body, headers, value):
    web.answers(Answer(body, headers=headers))
    assert with_warnings(rest()) == (value, "")


@pytest.mark.parametrize(
    ("body", "kind", "value", "said"),
    [
        (b"caf\xe9", "text/csv", b"caf\xe9", "not valid utf-8"),
        (b"[12345678901234567.89]", "application/json", ["12345678901234567.89"], "as text"),
        (b"[1e400, 1e-400]", "application/json", ["1e400", "1e-400"], "as text"),
    ],
)
def test_what_python_would_alter_keeps_its_form_with_a_warning(rest, web, body, kind, value, said):
    web.answers(Answer(body, headers={"Content-Type": kind}))
    result, warnings = with_warnings(rest())
    assert result == value and said in warnings


def test_no_decimal_loses_a_digit():
    chance = random.Random(2)
    for _ in range(2000):
        written = f"{chance.randrange(10 ** chance.randint(1, 20))}.{chance.randrange(10**6)}"
        with CallContext().active() as context:
            value = parse_json(written)
        digits = len(Decimal(written).as_tuple().digits)
        shown = [value] if context.warnings else [repr(value), f"{value:.{digits}g}"]
        assert Decimal(written) in map(Decimal, shown)


def test_an_encoding_that_cannot_be_unpacked_is_an_error(rest, web):
    web.answers(Answer(b"\x0b\x01", headers={"Content-Encoding": "br", "Content-Type": "a/b"}))
    with pytest.raises(ToolError, match="compressed with br"):
        rest()()


@pytest.mark.parametrize(
    ("header", "address"),
    [
        ('</2>; title="page=2"; rel="next"', "/2"),
        ('</2>; REL="NEXT"', "/2"),
        ("</a;b,c?d=1;2>;rel=next", "/a;b,c?d=1;2"),
        ('</1>; rel="prev"; title="a, <b>; rel=next", </3>; rel="last next"', "/3"),
        ('</1>; rel="next-archive"', None),
    ],
)
def test_link_headers(header, address):
    assert find_link(header, "next") == address


def test_a_redirects_cookie_goes_on_with_ours_but_to_no_later_call(rest, web):
    call = rest(auth={"type": "cookie", "name": "key", "value": "abcd"})
    web.answers(redirect(302, "/in", **{"Set-Cookie": "session=7; Path=/"}), "done")
    assert [call(), call()] == ["done", "done"]
    cookies = [seen.headers["Cookie"] for seen in web.seen]
    assert cookies == ["key=abcd", "key=abcd; session=7", "key=abcd"]


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [
        ("DELETE", 302, "DELETE"),
        ("PUT", 301, "PUT"),
        ("POST", 307, "POST"),
        ("POST", 303, "GET"),
    ],
)
def test_a_redirect_never_turns_a_change_into_a_read_unnoticed(rest, web, method, status, then):
    web.answers(redirect(status, "/new"), "done")
    _, warnings = with_warnings(rest(method=method, body={"a": 1}))
    assert (web.seen[1].method, bool(web.seen[1].body)) == (then, then != "GET")
    assert warnings == ""


def test_a_post_to_an_address_that_has_moved_fails(rest, web):
    web.answers(redirect(301, "/new"), "done")
    with pytest.raises(ToolError, match="use /new"):
        rest(method="POST", body={"a": 1})()
    assert len(web.seen) == 1


def test_a_body_is_not_sent_on_to_another_origin(rest, web, other_web):
    web.answers(redirect(307, other_web.url))
    with pytest.raises(ToolError, match="sends the body on"):
        rest(method="POST", body={"a": 1})()
    assert not other_web.seen


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (redirect(302, "/x"), "more than 10 redirects"),
        (redirect(302, "ftp://127.0.0.1/x"), "starts with http"),
        (Answer(b"x" * 200, 302, {"Location": "/y"}), "limit of 100 bytes"),
    ],
)
def test_redirects_have_limits(rest, web, answer, said):
    web.answers(answer)
    with pytest.raises(ToolError, match=said):
        rest(max_bytes=100)()


@pytest.mark.parametrize(
    ("answers", "outcome"),
    [
        ([Answer(status=429)], "done"),
        ([Answer(status=403, headers={"Retry-After": "0"})], "done"),
        ([Answer(status=403)], 403),
        ([Answer(status=503)], 503),
        ([redirect(303, "/made"), Answer(status=429)], 429),
    ],
)
def test_a_post_is_repeated_only_when_a_rate_limit_turned_it_away(rest, web, answers, outcome):
    web.answers(*answers, "done")
    try:
        result = rest(method="POST", retry={"backoff": 0})()
    except ToolError as error:
        result = error.status
    assert result == outcome


def test_the_calls_headers_go_upstream_and_its_reply_is_kept(rest, web):
    def keep(call, proceed):
        kept.append(call.native)
        return proceed(call)

    kept, call = [], rest()
    web.answers(Answer([1], 201, {"ETag": "7"}))
    with CallContext(headers={"traceparent": "00-1"}, interceptors=[keep]).active():
        call()
    assert web.seen[0].headers["traceparent"] == "00-1"
    assert (kept[0]["http"]["status"], kept[0]["http"]["headers"]["etag"]) == (201, "7")


def test_only_configured_credentials_are_secrets(rest, web):
    call = rest(
        ["key", "token"],
        params={"api_key": "configured"},
        headers={"X-Token": "{token}", "X-Api-Key": "constant"},
    )
    web.answers(Answer("close given configured constant", 400))
    with pytest.raises(ToolError, match=r"close given \*\*\* \*\*\*"):
        call(key="close", token="given")


def test_an_argument_replaces_a_configured_value_of_its_name(rest, web):
    args = [optional("lang"), optional("v"), optional("id")]
    call = rest(
        args,
        url=f"{web.url}/x?v=1",
        params={"lang": "en"},
        headers={"Cookie": "id=1; other=2"},
        placement={"id": {"in": "cookie"}},
    )
    call(), call(lang="fr", v="2", id="3")
    assert [(seen.target, seen.headers["Cookie"]) for seen in web.seen] == [
        ("/x?v=1&lang=en", "id=1; other=2"),
        ("/x?lang=fr&v=2", "other=2; id=3"),
    ]


def test_two_services_share_no_token_and_no_connection(rest, web, other_web):
    other_web.answers({"access_token": "first"}, {"access_token": "second"})
    auth = {"type": "oauth2", "token_url": other_web.url, "client_id": "c", "client_secret": "s"}
    rest(auth=auth)(), rest(auth=auth)()
    assert [seen.headers["Authorization"] for seen in web.seen] == ["Bearer first", "Bearer second"]
    assert web.seen[0].connection is not web.seen[1].connection


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("10.0.0.0/8", "http://10.1.2.3:8080", True),
        ("10.0.0.0/8", "http://11.1.2.3", False),
        ("fd00::/8", "http://[fd00::1]", True),
        ("a.test, .example.com", "http://api.example.com", True),
        ("example.com", "http://badexample.com", False),
        ("example.com:81", "http://example.com:81", True),
        ("example.com:81", "http://example.com", False),
        ("*", "http://example.com", True),
        ("", "http://127.0.0.2", True),
    ],
)
def test_no_proxy(no_proxy, url, direct):
    with Environment({"HTTP_PROXY": "proxy:3128", "NO_PROXY": no_proxy}).active():
        assert proxy_for(httpx.URL(url)) == (None if direct else "http://proxy:3128")


@pytest.fixture
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def test_an_http_proxy_is_used(rest, web, no_proxies, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", web.url)
    assert rest(url="http://api.invalid/x")() == {"ok": True}
    assert web.seen[0].target == "http://api.invalid/x"


def test_a_socks_proxy_is_used(rest, no_proxies, monkeypatch):
    def answer_in_the_servers_place():
        with listener.accept()[0] as link:
            for reply in (b"\5\0", b"\5\0\0\1" + bytes(6), b"HTTP/1.1 200 OK\r\n\r\nhello"):
                heard.append(link.recv(4096))
                link.sendall(reply)

    heard = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_in_the_servers_place, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        assert rest(url="http://api.invalid/x")() == "hello"
    assert b"api.invalid" in heard[1] and heard[2].startswith(b"GET /x ")


APP = """
import json
DOCUMENT = {"openapi": "3.0.3", "paths": {"/x": {"get": {"operationId": "op"}}}}
async def app(scope, receive, send):
    labels = [(b"content-type", b"application/json")]
    body = json.dumps(DOCUMENT if scope["path"] == "/api.json" else "hello").encode()
    await send({"type": "http.response.start", "status": 200, "headers": labels})
    await send({"type": "http.response.body", "body": body})
"""


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """A folder with a private CA, and a certificate each for a server and a client."""
    folder = tmp_path_factory.mktemp("pki")

    def issue(name, *options):
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        files = f"-keyout {name}.key -out {name}.pem"
        argv = [program("openssl"), *request.split(), *files.split(), *options]
        subprocess.run(argv, cwd=folder, check=True, capture_output=True)

    issue("ca", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    issue("client", *signed)
    return folder


@pytest.fixture(scope="module")
def secure(pki):
    """The address of a uvicorn that wants a client certificate."""
    (pki / "app.py").write_text(APP)
    port = free_port()
    options = f"--port {port} --lifespan off --log-level critical --ssl-cert-reqs 2"
    files = "--ssl-ca-certs ca.pem --ssl-certfile server.pem --ssl-keyfile server.key"
    argv = [sys.executable, "-m", "uvicorn", "app:app", *options.split(), *files.split()]
    with subprocess.Popen(argv, cwd=pki) as server:
        try:
            eventually(lambda: is_listening(port), 60)
            yield f"https://127.0.0.1:{port}"
        finally:
            server.kill()


def files(pki, **names):
    return {key: str(pki / name) for key, name in names.items()}


@pytest.mark.external
@pytest.mark.parametrize(
    ("names", "said"),
    [
        ({}, r"tls: \{ca: FILE\}"),
        ({"ca": "ca.pem"}, r"tls: \{cert: FILE, key: FILE\}"),
        ({"ca": "absent.pem"}, "absent.pem: No such file"),
        ({"ca": "app.py"}, "holds no certificate"),
        ({"ca": "ca.pem", "cert": "client.pem", "key": "server.key"}, "its own private key"),
    ],
)
def test_a_tls_failure_names_the_remedy(rest, pki, secure, names, said):
    with pytest.raises(ToolError, match=said):
        rest(url=secure, tls=files(pki, **names))()


@pytest.mark.external
def test_a_private_ca_and_a_client_certificate(project, pki, secure):
    for name in ("ca.pem", "client.pem", "client.key"):
        project.write(f"team/{name}", (pki / name).read_bytes())
    tls = {"ca": "ca.pem", "cert": "client.pem", "key": "client.key"}
    mounted = source("api", "openapi", {"document": f"{secure}/api.json", "tls": tls})
    project.write("team/lackpy.yaml", {"sources": [mounted]})
    assert project.run("--manifest", "team/lackpy.yaml", "call", "op").out == "hello"


@pytest.mark.external
def test_the_trusted_certificates_come_from_the_services_variables(rest, pki, secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(pki / "ca.pem"))
    assert rest(url=secure, tls=files(pki, cert="client.pem", key="client.key"))() == "hello"


@pytest.mark.external
def test_a_client_certificate_is_shown_to_no_other_origin(rest, web, pki, secure):
    web.answers(redirect(302, secure))
    with pytest.raises(ToolError, match="certificate"):
        rest(tls=files(pki, ca="ca.pem", cert="client.pem", key="client.key"))()


LARGE = {"items": [{"id": n, "text": "é" * 500} for n in range(5000)], "meta": {"has_more": True}}


def test_a_large_reply_goes_out_as_it_came_and_is_still_examined(rest, web):
    body = json.dumps(LARGE, indent=1, ensure_ascii=False).encode()
    web.answers(Answer(body), Answer(body), Answer(body[:-1]))
    call = rest()
    assert call() == LARGE
    with CallContext(settings={"encoded_json": True}).active():
        result, warnings = with_warnings(call)
        with pytest.raises(ToolError, match="valid JSON"):
            call()
    assert isinstance(result, EncodedJson) and b"\n" not in result.data
    assert json.loads(result.data) == LARGE and "has_more" in warnings


@pytest.mark.parametrize(
    "value", [LARGE, LARGE["items"][:1001], {}, [], {1: {None: {"é": {"d": [1]}}}}, "text"], ids=len
)
def test_pieces_make_the_same_text(value):
    assert "".join(json_pieces(value)) == dumps(value)
