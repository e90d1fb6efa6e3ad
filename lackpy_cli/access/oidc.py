"""Verify the access tokens of one OpenID Connect issuer, and follow its keys as they rotate."""

import asyncio
import math
import time
from typing import Any

import jwt

from lackpy_cli.call.context import Caller
from lackpy_cli.call.notices import warn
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

Key = dict[str, Any]


class Unidentified(LackpyError):
    """The request carries no token that shows who sent it."""

    def __init__(self, message: str, hint: str = "", *, sent_token: bool = True) -> None:
        super().__init__(message, hint)
        self.sent_token = sent_token


class Verifier:
    """For use on one event loop."""

    def __init__(self, issuer: str, audience: str) -> None:
        require_secure(issuer, "the issuer")
        self.issuer = issuer
        self._audience = audience
        self._keys: list[Key] = []
        self._keys_dated = -math.inf
        self._last_attempt = -math.inf
        self._is_unreachable = False
        self._fetching: asyncio.Task[None] | None = None
        self._verified: dict[str, Caller] = {}

    async def verify(self, token: str) -> Caller:
        caller = self._verified.get(token)
        age = time.monotonic() - self._keys_dated
        if caller is None or age > TRUST_SECONDS:
            caller = await self._verify_anew(token)
        elif age > REFRESH_SECONDS:
            self._fetch_soon()
        if time.time() >= float(caller.claims["exp"]):
            raise Unidentified("the token has expired", "refresh it, or log in again")
        return caller

    async def _verify_anew(self, token: str) -> Caller:
        arrived = time.monotonic()
        header = self._header_of(token)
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
        if len(self._verified) >= MAX_VERIFIED:
            del self._verified[next(iter(self._verified))]
        caller = self._verified[token] = Caller(claims, token)
        return caller

    def _header_of(self, token: str) -> dict[str, Any]:
        """Refuses what no key could make valid, so that it costs the issuer no request."""
        try:
            unverified = jwt.decode_complete(token, options={"verify_signature": False})
        except jwt.PyJWTError:
            raise Unidentified(
                "the token is neither a named token nor a JWT",
                f'send a JWT access token for the audience "{self._audience}"',
            ) from None
        if str(unverified["payload"].get("iss")).rstrip("/") != self.issuer.rstrip("/"):
            raise Unidentified("the token is from another issuer", f"log in at {self.issuer}")
        header: dict[str, Any] = unverified["header"]
        if header.get("alg") not in ALGORITHMS:
            raise Unidentified("the token is not signed with a public-key algorithm")
        return header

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
                    audience=self._audience,
                    leeway=CLOCK_SKEW_SECONDS,
                    options={"require": ["exp", "sub"]},
                )
            except jwt.InvalidSignatureError:
                continue
            except jwt.InvalidTokenError as error:
                raise self._refusal(error) from None
            except (jwt.PyJWTError, TypeError, ValueError):
                continue  # A key that is damaged, or of another kind than the algorithm's.
            if not claims["sub"]:
                raise Unidentified('the token\'s claim "sub" is empty')
            return claims
        return None

    def _refusal(self, error: jwt.InvalidTokenError) -> Unidentified:
        match error:
            case jwt.ExpiredSignatureError():
                return Unidentified("the token has expired", "refresh it, or log in again")
            case jwt.InvalidAudienceError():
                return Unidentified(
                    "the token is meant for another service",
                    f'ask for one with the audience "{self._audience}"',
                )
        return Unidentified(f"the token is not valid: {error}")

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
            self._verified.clear()  # A key was revoked, and with it the tokens that it signed.
        self._keys = keys
        self._keys_dated = self._last_attempt = started
        self._is_unreachable = False

    def _published_keys(self) -> list[Key]:
        address = str(discover(self.issuer).get("jwks_uri"))
        keys = fetch_document(address, "the issuer's jwks_uri").get("keys")
        if not isinstance(keys, list):
            raise ToolError(f"{address} holds no list of keys")
        return [key for key in keys if isinstance(key, dict)]


def _could_have_signed(key: Key, header: dict[str, Any]) -> bool:
    if key.get("use", "sig") != "sig" or key.get("alg", header["alg"]) != header["alg"]:
        return False
    return "kid" not in header or key.get("kid") == header["kid"]
