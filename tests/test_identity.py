import asyncio
import base64
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from issuer import issuer, running_issuer  # noqa: F401
from support import Answer

from lackpy_cli.access import oidc
from lackpy_cli.access.identity import Authenticator
from lackpy_cli.access.oidc import Unidentified
from lackpy_cli.errors import LackpyError

# ruff: noqa: F811

URL = "https://tools.example.com/mcp"


class Door:
    """An authenticator, and the one event loop that it is used on."""

    def __init__(self, access, runner):
        self.authenticator = Authenticator(access)
        self.run = runner.run

    def identify(self, token):
        return self.run(self.authenticator.identify(f"Bearer {token}"))

    def refusal(self, token):
        with pytest.raises(Unidentified) as refused:
            self.identify(token)
        return str(refused.value)


@pytest.fixture
def door(monkeypatch):
    monkeypatch.setattr(oidc, "FETCH_GAP_SECONDS", 0.05)
    monkeypatch.setattr(oidc, "FETCH_TIMEOUT_SECONDS", 60)
    with asyncio.Runner() as runner:
        yield lambda **access: Door(access, runner)


def trusting(url, **rest):
    return {"issuer": url, "audience": "lackpy", **rest}


@pytest.mark.external
def test_a_token_gives_its_claims_and_is_verified_once(door, issuer):
    gate = door(oidc=trusting(issuer.url))
    token = issuer.token("ann.staff")
    caller = gate.identify(token)
    assert (caller.subject, caller.claims["groups"]) == ("ann.staff", ["staff"])
    assert gate.identify(token) is caller
    assert gate.identify(issuer.token("bob")).subject == "bob"
    assert len(issuer.requests(path="/jwks")) == 1


@pytest.mark.external
def test_what_is_wrong_with_a_token_is_said(door, issuer):
    gate = door(oidc=trusting(issuer.url))
    header, payload, signature = issuer.token("ann").split(".")
    bobs_payload = issuer.token("bob").split(".")[1]
    unsigned = base64.urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
    assert "meant for another service" in gate.refusal(issuer.token("ann", audience="other"))
    assert "not signed by a key" in gate.refusal(f"{header}.{bobs_payload}.{signature}")
    assert "public-key algorithm" in gate.refusal(f"{unsigned}.{payload}.")
    assert "another issuer" in door(oidc=trusting(f"{issuer.url}/x")).refusal(issuer.token("ann"))
    for text in ("opaque", "a.b.c", "é.é.é"):
        assert "nor a JWT" in gate.refusal(text)


@pytest.mark.external
def test_a_cached_token_still_expires(door, issuer, monkeypatch):
    gate = door(oidc=trusting(issuer.url))
    expiry = gate.identify(token := issuer.token("ann")).claims["exp"]
    monkeypatch.setattr(time, "time", lambda: expiry)
    assert "expired" in gate.refusal(token)


@pytest.mark.external
def test_a_new_key_works_at_once_and_a_retired_one_stops(door, issuer, monkeypatch):
    gate = door(oidc=trusting(issuer.url))
    gate.identify(old := issuer.token("ann"))
    issuer.control("rotate")
    assert gate.identify(new := issuer.token("bob")).subject == "bob"
    assert gate.identify(old).subject == "ann"
    issuer.control("retire")
    monkeypatch.setattr(oidc, "REFRESH_SECONDS", 0)

    async def use_until_refused():
        async with asyncio.timeout(60):
            while await gate.authenticator.identify(f"Bearer {old}"):
                await asyncio.sleep(0.02)

    with pytest.raises(Unidentified, match="not signed by a key"):
        gate.run(use_until_refused())
    assert gate.identify(new).subject == "bob"


@pytest.mark.external
def test_an_unreachable_issuer_denies_once_its_keys_are_old(door, issuer, monkeypatch):
    warm, cold = door(oidc=trusting(issuer.url)), door(oidc=trusting(issuer.url))
    warm.identify(token := issuer.token("ann"))
    issuer.control("set", failing=True)
    assert "cannot be fetched" in cold.refusal(token)
    assert warm.identify(token).subject == "ann"
    monkeypatch.setattr(oidc, "REFRESH_SECONDS", 0)
    monkeypatch.setattr(oidc, "TRUST_SECONDS", 0)
    assert "cannot be fetched" in warm.refusal(token)
    issuer.control("set", failing=False)
    monkeypatch.setattr(oidc, "TRUST_SECONDS", 300)
    assert cold.identify(token).subject == "ann"


def test_an_issuer_that_never_answers_denies(door, web, monkeypatch):
    monkeypatch.setattr(oidc, "FETCH_TIMEOUT_SECONDS", 0.2)
    web.answer = lambda request: lambda connection: connection.recv(1)
    token = jwt.encode({"iss": web.url}, ec.generate_private_key(ec.SECP256R1()), "ES256")
    assert "cannot be fetched" in door(oidc=trusting(web.url)).refusal(token)


@pytest.mark.external
def test_many_first_requests_share_a_fetch(door, issuer):
    gate = door(oidc=trusting(issuer.url))
    tokens = [issuer.token(f"user{number}") for number in range(10)]

    async def together():
        return await asyncio.gather(*(gate.authenticator.identify(f"Bearer {t}") for t in tokens))

    assert [each.subject for each in gate.run(together())] == [f"user{n}" for n in range(10)]
    assert len(issuer.requests(path="/jwks")) <= 2


def test_the_shapes_that_other_issuers_give_their_keys_and_tokens(door, web):
    keys = {
        "PS256": rsa.generate_private_key(65537, 2048),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
    }
    published = [{"kty": "RSA", "n": "damaged"}, "not a key"]
    for name, key in keys.items():
        published.append(json.loads(jwt.get_algorithm_by_name(name).to_jwk(key.public_key())))
    documents = {
        "/.well-known/oauth-authorization-server/t": {
            "issuer": f"{web.url}/t/",
            "jwks_uri": f"{web.url}/keys",
        },
        "/keys": {"keys": published},
    }
    web.answer = lambda request: documents.get(request.path, Answer(status=404))
    gate = door(oidc=trusting(f"{web.url}/t"))
    now = int(time.time())
    claims = {"iss": f"{web.url}/t/", "aud": ["x", "lackpy"], "sub": "ann", "exp": now + 600}

    def signed(algorithm="ES256", without="", **changes):
        payload = {name: value for name, value in (claims | changes).items() if name != without}
        return jwt.encode(payload, keys[algorithm], algorithm)

    assert gate.identify(signed("PS256")).subject == gate.identify(signed()).subject == "ann"
    assert gate.identify(signed(iat=now + 20, nbf=now + 20)).subject == "ann"
    assert "not yet valid" in gate.refusal(signed(nbf=now + 500))
    assert "expired" in gate.refusal(signed(exp=now - 1))
    for claim in ("exp", "sub", "aud"):
        assert f'"{claim}"' in gate.refusal(signed(without=claim))


def test_entras_two_issuers_and_cognitos_tokens_with_no_audience(door, web):
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("v1", "v2.0")}

    def answer(request):
        name = request.path.split("/")[1]
        if request.path.endswith("/keys"):
            key = jwt.get_algorithm_by_name("ES256").to_jwk(keys[name].public_key(), as_dict=True)
            return {"keys": [key]}
        return {"issuer": f"{web.url}/{name}/", "jwks_uri": f"{web.url}/{name}/keys"}

    def signed(issuer, key=None, **claims):
        usual = {"iss": f"{web.url}/{issuer}/", "sub": "ann", "exp": time.time() + 600}
        return jwt.encode(usual | claims, keys[key or issuer], "ES256")

    web.answer = answer
    issuers = [f"{web.url}/v2.0", f"{web.url}/v1/"]
    gate = door(oidc={"issuer": issuers, "audience": ["app", "api://app", "${UNSET:-}"]})
    for token in (signed("v2.0", aud="app"), signed("v1", aud="api://app")):
        assert gate.identify(token).subject == "ann"
    assert gate.identify(signed("v1", client_id="app")).subject == "ann"
    assert gate.identify(signed("v1", aud="app", nonce="n", typ="Bearer")).subject == "ann"
    lenient = door(oidc={"issuer": issuers, "audience": "app", "id_tokens": True})
    for claims in ({"token_use": "id"}, {"typ": "ID"}, {"nonce": "n"}, {"at_hash": "h"}):
        assert "is an ID token" in gate.refusal(token := signed("v1", aud="app", **claims))
        assert lenient.identify(token).subject == "ann"
    assert "not signed by a key" in gate.refusal(signed("v1", key="v2.0", aud="app"))
    for claims in ({"client_id": "other"}, {"aud": "other", "client_id": "app"}, {"aud": ""}):
        assert "another service" in gate.refusal(signed("v1", **claims))
    assert f"{web.url}/v3" in gate.refusal(signed("v3", key="v1", aud="app"))
    assert gate.authenticator.metadata(URL)["authorization_servers"] == issuers[:1]
    header = base64.urlsafe_b64encode(b'{"alg":"ES256","kid":5}').decode().rstrip("=")
    assert gate.refusal(header + "." + signed("v1", aud="app").partition(".")[2])


def test_named_tokens(door, monkeypatch):
    monkeypatch.setenv("NIGHTLY", "n1ghtly-token\n")
    nightly = {"token": "${NIGHTLY}", "claims": {"groups": ["staff"]}}
    gate = door(tokens={"nightly": nightly, "absent": {"token": "${ABSENT:-}"}})
    caller = gate.identify("n1ghtly-token")
    assert (caller.claims, caller.token) == ({"groups": ["staff"], "sub": "nightly"}, "")
    assert "not one of this server's" in gate.refusal("n1ghtly")
    assert "needs to know who you are" in gate.refusal("")
    for tokens, words in [
        ({"a": nightly, "b": nightly}, '"a" and "b" are the same'),
        ({"a": {"token": "${ABSENT}"}}, 'the token "a": .*ABSENT'),
    ]:
        with pytest.raises(LackpyError, match=words):
            gate.authenticator.reload({"tokens": tokens})
    assert gate.identify("n1ghtly-token") == caller
    gate.authenticator.reload({})
    assert "not one of this server's" in gate.refusal("n1ghtly-token")


def test_an_issuer_over_plain_http_is_refused():
    with pytest.raises(LackpyError, match="not an HTTPS address"):
        Authenticator({"oidc": trusting("http://id.example.com")})


def test_challenge_and_metadata():
    authenticator = Authenticator({"oidc": trusting("https://id.example.com", scope="a b")})
    where = "https://tools.example.com/.well-known/oauth-protected-resource/mcp"
    assert (
        authenticator.challenge(Unidentified("", sent_token=False), URL)
        == f'Bearer resource_metadata="{where}", scope="a b"'
    )
    assert authenticator.challenge(Unidentified(""), URL).startswith('Bearer error="invalid_token"')
    metadata = authenticator.metadata(URL)
    assert (metadata["resource"], metadata["scopes_supported"]) == (URL, ["a", "b"])
    assert metadata["authorization_servers"] == ["https://id.example.com"]
    assert Authenticator({}).metadata(URL) is None
