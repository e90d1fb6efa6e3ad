"""Verify the access tokens of OpenID Connect issuers, and follow their keys as they rotate."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import jwt

from lackpy_cli.access.claims import as_list
from lackpy_cli.call.context import Caller
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.threads import off_loop
from lackpy_cli.errors import LackpyError, ToolError, explain
from lackpy_cli.oauth.addresses import require_secure
from lackpy_cli.oauth.issuer import discover, fetch_document

# No HMAC: with it, anyone could sign a token with the issuer's public key as the secret.
ALGORITHMS = (
    *("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    *("ES256", "ES384", "ES512", "EdDSA"),
)
REFRESH_SECONDS = 60
"""Keys this old are fetched again, while callers go on."""
TRUST_SECONDS = 300
"""Keys this old admit nobody: the issuer may have revoked them since."""
FETCH_GAP_SECONDS = 1
"""However many unknown keys callers name, the issuer is asked at most once in this time."""
FETCH_TIMEOUT_SECONDS = 5
CLOCK_SKEW_SECONDS = 60
"""How far the issuer's clock may run ahead of ours. Expiry gets no such allowance."""
MAX_VERIFIED = 10_000

_EXPIRED = "the token has expired", "refresh it, or log in again"

Key = dict[str, Any]


class Unidentified(LackpyError):
    """The request carries no token that shows who sent it."""

    def __init__(self, message: str, hint: str = "", *, sent_token: bool = True) -> None:
        super().__init__(message, hint)
        self.sent_token = sent_token


class Issuers:
    """Those in `access.oidc`. For use on one event loop."""

    def __init__(self, issuers: Sequence[str], audiences: Sequence[str], id_tokens: bool) -> None:
        self._takes_id_tokens = id_tokens
        self._verifiers = {issuer.rstrip("/"): _Verifier(issuer, audiences) for issuer in issuers}
        self._hint = f'send a JWT access token of {issuers[0]} for the audience "{audiences[0]}"'

    async def verify(self, token: str) -> Caller:
        caller = await self._signed_caller(token)
        if _is_id_token(caller.claims) and not self._takes_id_tokens:
            raise Unidentified("the token is an ID token, which grants no access", self._hint)
        return caller

    async def _signed_caller(self, token: str) -> Caller:
        for verifier in self._verifiers.values():
            if token in verifier.verified:  # Decoding takes longer than all the rest.
                return await verifier.verify(token)
        try:
            issuer = str(jwt.decode(token, options={"verify_signature": False}).get("iss"))
        except jwt.PyJWTError as error:
            raise Unidentified(
                "the token is neither a named token nor a JWT", self._hint
            ) from error
        if issuer.rstrip("/") not in self._verifiers:
            raise Unidentified(
                f'the token is from another issuer, "{excerpt(issuer, 200)}"', self._hint
            )
        return await self._verifiers[issuer.rstrip("/")].verify(token)


class _Verifier:
    """One issuer's keys, and the tokens that they have been found to sign."""

    def __init__(self, issuer: str, audiences: Sequence[str]) -> None:
        require_secure(issuer, "the issuer")
        self.issuer = issuer
        self._audiences = audiences
        self._keys: list[Key] = []
        self._keys_dated = -math.inf
        self._last_attempt = -math.inf
        self._is_unreachable = False
        self._fetching: asyncio.Task[None] | None = None
        self.verified: dict[str, Caller] = {}

    async def verify(self, token: str) -> Caller:
        caller = self.verified.get(token)
        age = time.monotonic() - self._keys_dated
        if caller is None or age > TRUST_SECONDS:
            caller = await self._verify_anew(token)
        elif age > REFRESH_SECONDS:
            self._fetch_soon()
        if time.time() >= float(caller.claims["exp"]):
            raise Unidentified(*_EXPIRED)
        return caller

    async def _verify_anew(self, token: str) -> Caller:
        arrived = time.monotonic()
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in ALGORITHMS:  # No key could make it valid, so none is fetched.
            raise Unidentified("the token is not signed with a public-key algorithm")
        claims = None
        if arrived - self._keys_dated <= REFRESH_SECONDS:
            claims = self._claims_if_signed(token, header)
        if claims is None:
            # Perhaps the issuer has a new key. A fetch that is under way may be too early for it.
            while self._last_attempt < arrived:
                await asyncio.shield(self._fetch_soon())
            if time.monotonic() - self._keys_dated <= TRUST_SECONDS:
                claims = self._claims_if_signed(token, header)
        if claims is None and self._is_unreachable:
            raise Unidentified("the issuer's keys cannot be fetched", "try again later")
        if claims is None:
            raise Unidentified("the token is not signed by a key of the issuer", "log in again")
        if len(self.verified) >= MAX_VERIFIED:
            del self.verified[next(iter(self.verified))]
        caller = self.verified[token] = Caller(claims, token)
        return caller

    def _claims_if_signed(self, token: str, header: dict[str, Any]) -> dict[str, Any] | None:
        """None if no key that we hold signed it."""
        for key in self._keys:
            if not _could_have_signed(key, header):
                continue
            try:
                claims = jwt.decode(
                    token,
                    jwt.PyJWK(key, header["alg"]),
                    algorithms=ALGORITHMS,
                    leeway=CLOCK_SKEW_SECONDS,
                    options={"require": ["exp", "sub"], "verify_aud": False},
                )
            except jwt.InvalidSignatureError:
                continue
            except jwt.ExpiredSignatureError as error:
                raise Unidentified(*_EXPIRED) from error
            except jwt.InvalidTokenError as error:
                raise Unidentified(f"the token is not valid: {error}") from error
            except (jwt.PyJWTError, TypeError, ValueError):
                continue  # A key that is damaged, or of another kind than the algorithm's.
            if not claims["sub"]:
                raise Unidentified('the token\'s claim "sub" is empty')
            self._check_audience(claims)
            return claims
        return None

    def _check_audience(self, claims: dict[str, Any]) -> None:
        # Cognito's access tokens have no `aud`, and name only the client that they were given to.
        named = claims.get("aud", claims.get("client_id"))
        if named is None:
            raise Unidentified('the token has no claim "aud"', "have its issuer add an audience")
        if not any(each in self._audiences for each in as_list(named)):
            raise Unidentified(
                "the token is meant for another service",
                f'ask for one with the audience "{self._audiences[0]}"',
            )

    def _fetch_soon(self) -> asyncio.Task[None]:
        """The one fetch that all who wait will share."""
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        await asyncio.sleep(max(self._last_attempt + FETCH_GAP_SECONDS - time.monotonic(), 0))
        started = time.monotonic()
        try:
            async with asyncio.timeout(FETCH_TIMEOUT_SECONDS):
                keys = await off_loop(self._published_keys)
        except (LackpyError, TimeoutError) as error:
            if not self._is_unreachable:
                warn(f"the keys of {self.issuer} cannot be fetched: {explain(error)}")
            self._is_unreachable = True
            # Whoever waited for this attempt should not sit through a second one.
            self._last_attempt = time.monotonic()
            return
        if any(key not in keys for key in self._keys):
            self.verified.clear()  # A key was revoked, and with it the tokens that it signed.
        self._keys = keys
        self._keys_dated = self._last_attempt = started
        self._is_unreachable = False

    def _published_keys(self) -> list[Key]:
        address = str(discover(self.issuer).get("jwks_uri"))
        keys = fetch_document(address, "the issuer's jwks_uri").get("keys")
        if not isinstance(keys, list):
            raise ToolError(f"{address} holds no list of keys")
        return [key for key in keys if isinstance(key, dict)]


def _is_id_token(claims: Mapping[str, Any]) -> bool:
    """Cognito and Keycloak say so. Others show it by the claims that tie them to a login."""
    if kind := claims.get("token_use") or claims.get("typ"):
        return str(kind).lower() == "id"
    is_of_login = not {"nonce", "at_hash", "c_hash"}.isdisjoint(claims)
    return is_of_login and {"scope", "scp", "client_id"}.isdisjoint(claims)


def _could_have_signed(key: Key, header: dict[str, Any]) -> bool:
    if key.get("use", "sig") != "sig" or key.get("alg", header["alg"]) != header["alg"]:
        return False
    return "kid" not in header or key.get("kid") == header["kid"]
