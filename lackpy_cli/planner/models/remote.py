"""Large models behind HTTP: any OpenAI-compatible endpoint, and Anthropic."""

import os
from typing import Any

from lackpy_cli.core import http
from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.call.secrets import mask, remember
from lackpy_cli.core.call.threads import within
from lackpy_cli.core.errors import PlannerError, ToolError, ToolTimeout

TIMEOUT = 300
ATTEMPTS = 3
MAX_WAIT = 60
MAX_TOKENS = 4096
_PASSING = (408, 409, 429, 500, 502, 503, 504, 529)


class OpenAI:
    def __init__(self, kind: str, name: str) -> None:
        self._name = name
        if kind == "ollama":
            host = os.environ.get("OLLAMA_HOST") or "127.0.0.1"
            if "://" not in host:
                host = f"http://{host}" if ":" in host else f"http://{host}:11434"
            self._base, key = f"{host.rstrip('/')}/v1", ""
        else:
            own_server = os.environ.get("OPENAI_BASE_URL")
            self._base = own_server or "https://api.openai.com/v1"
            key = _key("OPENAI_API_KEY", required=not own_server)
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    def reply(self, system: str, messages: list[dict[str, str]]) -> str:
        # No temperature or token limit: reasoning models refuse the usual names for them.
        body = {"model": self._name, "messages": [{"role": "system", "content": system}, *messages]}
        match _post(f"{self._base.rstrip('/')}/chat/completions", self._headers, body):
            case {"choices": [{"finish_reason": "length"}, *_]}:
                raise PlannerError("the model's answer was cut off at its token limit")
            case {"choices": [{"message": {"refusal": str(reason)}}, *_]} if reason:
                raise PlannerError(f"the model declined: {reason}")
            case {"choices": [{"message": {"content": str(text)}}, *_]}:
                return text
        raise PlannerError("the model's reply holds no text; is this an OpenAI-compatible server?")


class Anthropic:
    def __init__(self, name: str) -> None:
        self._name = name
        self._base = os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
        self._headers = {"x-api-key": _key("ANTHROPIC_API_KEY"), "anthropic-version": "2023-06-01"}

    def reply(self, system: str, messages: list[dict[str, str]]) -> str:
        body = {
            "model": self._name,
            "max_tokens": MAX_TOKENS,
            "system": system,
            "messages": messages,
        }
        match _post(f"{self._base.rstrip('/')}/v1/messages", self._headers, body):
            case {"stop_reason": "max_tokens"}:
                raise PlannerError("the model's answer was cut off at its token limit")
            case {"stop_reason": "refusal"}:
                raise PlannerError("the model declined")
            case {"content": list(blocks)}:
                return "".join(block["text"] for block in blocks if block.get("type") == "text")
        raise PlannerError("the model's reply holds no text")


def _key(variable: str, *, required: bool = True) -> str:
    key = os.environ.get(variable, "").strip()
    if required and not key:
        raise PlannerError(f"{variable} is not set; export it, or use --env-file")
    remember(key)
    return key


def _post(url: str, headers: dict[str, str], body: dict[str, Any]) -> Any:
    def with_retries() -> Any:
        outgoing = http.request("POST", http.parse_url(url), headers, json=mask(body))
        for attempt in range(1, ATTEMPTS + 1):
            reply = http.send(outgoing)
            wait = reply.retry_after() or 2**attempt / 4
            passing = reply.status in _PASSING and b"insufficient_quota" not in reply.body
            if not passing or attempt == ATTEMPTS or wait > MAX_WAIT:
                break
            current_call().sleep(wait)
        if reply.status != 200:
            raise ToolError(reply.failure())
        return reply.json()

    try:
        return within(TIMEOUT, with_retries)
    except ToolTimeout:
        raise PlannerError(f"the model did not answer within {TIMEOUT} s") from None
    except ToolError as error:
        raise PlannerError(mask(f"the model failed: {error}")) from None
