"""Chat models behind HTTP: any OpenAI-compatible endpoint, Ollama, and Anthropic."""

import sys
from typing import Any, Protocol

from lackpy_cli import http
from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import mask, remember
from lackpy_cli.call.threads import within
from lackpy_cli.errors import PlannerError, ToolError, ToolTimeout

TIMEOUT = 300
ATTEMPTS = 3
MAX_WAIT = 60
ANTHROPIC_LIMITS = (16384, 4096)
"""Room for a model that thinks first, and then the most that older models accept."""
OLLAMA_CONTEXT, OLLAMA_PORT = 4096, 11434
ANSWER_TOKENS, CHARACTERS_PER_TOKEN = 1024, 3
_PASSING = (408, 409, 429, 500, 502, 503, 504, 529)
_CUT_OFF = ("length", "max_tokens", "model_context_window_exceeded", "content_filter", "error")

Messages = list[dict[str, str]]


class Chat(Protocol):
    room: int
    """How many characters of prompt it can take."""

    def reply(self, system: str, messages: Messages) -> str: ...


class Rejected(PlannerError):
    """The server found fault with the request itself."""


class OpenAI:
    room = sys.maxsize  # These servers refuse a prompt that is too long, and say so.

    def __init__(self, name: str, server: str) -> None:
        self._name = name
        self._base = server or "https://api.openai.com/v1"
        key = _key("OPENAI_API_KEY", required=not server)
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    def reply(self, system: str, messages: Messages) -> str:
        # No temperature or token limit: reasoning models refuse the usual names for them.
        body = {"model": self._name, "messages": [{"role": "system", "content": system}, *messages]}
        match _post(f"{self._base.rstrip('/')}/chat/completions", self._headers, body):
            case {"choices": [{"finish_reason": reason}, *_]} if reason in _CUT_OFF:
                raise PlannerError(f"the model's answer was cut off ({reason})")
            case {"choices": [{"message": {"refusal": str(reason)}}, *_]} if reason:
                raise PlannerError(f"the model declined: {reason}")
            case {"choices": [{"message": {"content": str(text)}}, *_]}:
                return text
            case {"choices": [{"message": {"content": list(chunks)}}, *_]}:
                return _text_of(chunks)
        raise PlannerError("the model's reply holds no text; is this an OpenAI-compatible server?")


class Ollama(OpenAI):
    def __init__(self, name: str, server: str) -> None:
        self._name, self._headers = name, {}
        if "://" not in server:
            host, _, port = server.rpartition(":") if ":" in server else (server, "", "")
            server = f"http://{host or '127.0.0.1'}:{port or OLLAMA_PORT}"
        self._base = f"{server.rstrip('/')}/v1"
        # Ollama drops the start of a prompt that is too long for its context, and says nothing.
        setting = current_call().variables.get("OLLAMA_CONTEXT_LENGTH", "")
        context = int(setting) if setting.isdecimal() else OLLAMA_CONTEXT
        self.room = (context - ANSWER_TOKENS) * CHARACTERS_PER_TOKEN


class Anthropic:
    room = sys.maxsize

    def __init__(self, name: str, server: str) -> None:
        self._name = name
        self._url = f"{(server or 'https://api.anthropic.com').rstrip('/')}/v1/messages"
        self._headers = {"anthropic-version": "2023-06-01"}
        if token := _key("ANTHROPIC_AUTH_TOKEN", required=False):
            self._headers["Authorization"] = f"Bearer {token}"
        if key := _key("ANTHROPIC_API_KEY", required=not token):
            self._headers["x-api-key"] = key

    def reply(self, system: str, messages: Messages) -> str:
        body = {"model": self._name, "system": system, "messages": messages}
        generous, modest = ANTHROPIC_LIMITS
        try:
            reply = _post(self._url, self._headers, body | {"max_tokens": generous})
        except Rejected:
            reply = _post(self._url, self._headers, body | {"max_tokens": modest})
        match reply:
            case {"stop_reason": reason} if reason in _CUT_OFF:
                raise PlannerError(f"the model's answer was cut off ({reason})")
            case {"stop_reason": "refusal"}:
                raise PlannerError("the model declined")
            case {"content": list(blocks)}:
                return _text_of(blocks)
        raise PlannerError("the model's reply holds no text")


def _text_of(chunks: list[Any]) -> str:
    texts = []
    for chunk in chunks:
        match chunk:
            case {"type": "text", "text": str(text)} | str(text):
                texts.append(text)
    return "".join(texts)


def _key(variable: str, *, required: bool = True) -> str:
    key = current_call().variables.get(variable, "").strip()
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
        if reply.status == 400:
            raise Rejected(mask(f"the model failed: {reply.failure()}"))
        if reply.status != 200:
            raise ToolError(reply.failure())
        # Gateways report an upstream failure inside a 200.
        match document := reply.json():
            case {"error": {"message": message}} | {"error": str(message)}:
                raise ToolError(str(message))
        return document

    try:
        return within(TIMEOUT, with_retries)
    except ToolTimeout:
        raise PlannerError(f"the model did not answer within {TIMEOUT} s") from None
    except ToolError as error:
        raise PlannerError(mask(f"the model failed: {error}")) from None
