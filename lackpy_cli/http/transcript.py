"""Requests and replies as `--verbose` shows them.

Known secrets are masked in every line. But a login sends and gets credentials that nothing has
marked yet, so values are also hidden by their names, and a reply's body is never shown.
"""

import re

import httpx

from lackpy_cli import verbose
from lackpy_cli.http.headers import masked_headers
from lackpy_cli.paging import role_of
from lackpy_cli.text.credentials import MASK, is_credential_field, is_secret_name

_SECRET_TOO = re.compile(r"(device_)?code(_verifier)?|\w*assertion|.*signature", re.I)
_PAIR = re.compile(r"(?:^|(?<=[?&#]))([\w.%-]+)=[^&\s>]*")
_JSON_FIELD = re.compile(r'"([\w.-]+)"\s*:\s*"(?:[^"\\]|\\.)*"?')


def show_request(request: httpx.Request) -> None:
    if not verbose.is_on():
        return
    verbose.sent(f"{request.method} {_hidden(str(request.url))}")
    verbose.sent(_header_lines(request.headers))
    if body := request.read():
        start = body[: 8 * verbose.MAX_SHOWN].decode(errors="replace")
        is_text = "\0" not in start and "multipart" not in request.headers.get("content-type", "")
        verbose.sent(_hidden(start) if is_text else f"({len(body):,} bytes)")


def show_response(response: httpx.Response, seconds: float) -> None:
    if verbose.is_on():
        status = f"{response.status_code} {response.reason_phrase}".strip()
        verbose.received(f"HTTP {status}, after {seconds * 1000:.0f} ms")
        verbose.received(_header_lines(response.headers))


def _header_lines(headers: httpx.Headers) -> str:
    return "\n".join(f"{name}: {_hidden(value)}" for name, value in masked_headers(headers))


def _hidden(text: str) -> str:
    text = _PAIR.sub(lambda pair: f"{pair[1]}={MASK}" if _is_secret(pair[1]) else pair[0], text)
    return _JSON_FIELD.sub(
        lambda field: f'"{field[1]}": "{MASK}"' if _is_secret(field[1]) else field[0], text
    )


def _is_secret(name: str) -> bool:
    is_named_so = is_secret_name(name) and not role_of(name)
    return is_named_so or is_credential_field(name) or bool(_SECRET_TOO.fullmatch(name))
