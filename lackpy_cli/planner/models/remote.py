"""Chat models behind HTTP, with tool calling: OpenAI-compatible servers, Ollama and Anthropic."""

import json
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv6Address
from typing import Any, NamedTuple

from lackpy_cli import http
from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import mask, remember
from lackpy_cli.call.threads import within
from lackpy_cli.errors import PlannerError, ToolError, ToolTimeout

TIMEOUT, ATTEMPTS, MAX_WAIT = 300, 3, 60
NOTHING = "(nothing)"
"""Stands for an empty message, which the APIs refuse. Some also need the turns to alternate."""

_CUT_OFF = ("length", "max_tokens", "model_context_window_exceeded", "content_filter", "error")
_TAG = r"(?:\w+:)?(?:think|thinking|thoughts?|reasoning)"
_OPENS = rf"<{_TAG}>|\[THINK\]|<\|channel>thought|<\|channel\|>analysis"
_CLOSES = rf"</{_TAG}>|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>"
_REASONING = re.compile(
    rf"(?P<code>```.*?```(?!\w))|(?:{_OPENS}).*?(?:{_CLOSES}|\Z)|(?P<unopened>{_CLOSES})",
    re.DOTALL | re.IGNORECASE,
)

Message = dict[str, Any]
"""One message, in the form that its API has."""


class Function(NamedTuple):
    """Something that the model may call. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]


class FunctionCall(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None where the model did not write a JSON object."""


class Reply(NamedTuple):
    text: str
    """Without the model's reasoning, which may hold drafts."""
    calls: list[FunctionCall]
    input_tokens: int
    output_tokens: int


class Rejected(PlannerError):
    """The server answered with an error."""

    def __init__(self, reply: http.Reply) -> None:
        super().__init__(f"the model failed: {reply.failure()}")
        self.reply = reply


class Chat(ABC):
    """One model on one server. Each subclass knows the format of an API."""

    room = sys.maxsize
    """The characters that the first prompt may have. Most servers refuse too many, and say so."""

    def start(self, system: str, functions: Sequence[Function] = ()) -> "Conversation":
        return Conversation(self, system, functions)

    @abstractmethod
    def exchange(
        self, system: str, history: list[Message], functions: Sequence[Function]
    ) -> tuple[Message, Reply]:
        """Send one request. Gives the model's message, for the history, and what it says."""

    @abstractmethod
    def results(self, answered: list[tuple[FunctionCall, str]]) -> list[Message]:
        """The messages that give each call its result."""


class Conversation:
    """A history that grows by a turn with each `say` or `answer`."""

    def __init__(self, chat: Chat, system: str, functions: Sequence[Function]) -> None:
        self._chat, self._system, self._functions = chat, system, functions
        self._history: list[Message] = []
        self._open_calls: list[FunctionCall] = []

    @property
    def has_functions(self) -> bool:
        """False once the server has refused them."""
        return bool(self._functions)

    def say(self, text: str) -> Reply:
        return self._turn([*self._results({}), {"role": "user", "content": text or NOTHING}])

    def answer(self, results: Mapping[str, str]) -> Reply:
        """Give the last reply's calls their results, by call id."""
        return self._turn(self._results(results))

    def _results(self, results: Mapping[str, str]) -> list[Message]:
        # The APIs refuse a history in which a call has no result.
        answered = [(c, results.get(c.id, "(not run)") or NOTHING) for c in self._open_calls]
        return self._chat.results(answered) if answered else []

    def _turn(self, messages: list[Message]) -> Reply:
        history = [*self._history, *messages]
        try:
            message, reply = self._chat.exchange(self._system, history, self._functions)
        except Rejected as error:
            # Servers refuse tool calling with 400 or 422, and some with 404 or 500.
            refused = error.reply.status in (400, 422) or b"tool" in error.reply.body.lower()
            if self._history or not self._functions or not refused:
                raise
            message, reply = self._chat.exchange(self._system, history, ())
            self._functions = ()
        self._history, self._open_calls = [*history, message], reply.calls
        return reply


class OpenAI(Chat):
    """Chat completions, as OpenAI, Azure, Gemini, vLLM, llama.cpp and most others serve them."""

    def __init__(self, name: str, server: str) -> None:
        self._name = name
        self._url = _endpoint(server or "https://api.openai.com/v1", "chat/completions")
        key = _key("OPENAI_API_KEY", required=not server)
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        if key and "api-version" in self._url.params:  # Azure has a header of its own.
            self._headers["api-key"] = key

    def exchange(
        self, system: str, history: list[Message], functions: Sequence[Function]
    ) -> tuple[Message, Reply]:
        # No temperature or token limit: reasoning models refuse the usual names for them.
        messages = [{"role": "system", "content": system}, *history]
        body: dict[str, Any] = {"model": self._name, "messages": messages}
        if functions:
            body["tools"] = [{"type": "function", "function": f._asdict()} for f in functions]
        message, read, written = self._complete(body)
        if message.get("refusal"):
            raise PlannerError(f"the model declined: {message['refusal']}")
        listed = enumerate(message.get("tool_calls") or ())
        calls = [_read_call(call, f"call{len(history):03}{n:02}") for n, call in listed]
        text = _text_of(message.get("content"))
        # The rest goes back as it came: it may hold signed reasoning that the server asks for.
        echo = {key: value for key, value in message.items() if value not in (None, [])}
        echo |= {"role": "assistant", "content": message.get("content")}
        if not calls and not text.strip():
            echo["content"] = NOTHING
        return echo, Reply(without_reasoning(text), calls, read, written)

    def results(self, answered: list[tuple[FunctionCall, str]]) -> list[Message]:
        return [{"role": "tool", "tool_call_id": c.id, "content": text} for c, text in answered]

    def _complete(self, body: Mapping[str, Any]) -> tuple[Message, int, int]:
        """The model's message, and the tokens that it read and wrote."""
        match document := _post(self._url, self._headers, body):
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                _check_finished(choice.get("finish_reason"))
                usage = document.get("usage")
                return message, _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
            case {"message": dict(message)}:  # Ollama's own form of the same.
                _check_finished(document.get("done_reason"))
                read, written = "prompt_eval_count", "eval_count"
                return message, _count(document, read), _count(document, written)
        raise PlannerError(f"the reply holds no message; is {http.origin(self._url)} a chat API?")


class Ollama(OpenAI):
    """Ollama's own API, whose messages are nearly OpenAI's.

    By default Ollama drops the start of a conversation that outgrows the context, and says
    nothing. Its OpenAI-compatible API can neither prevent that nor size the context.
    """

    CONTEXT, PORT, CHARACTERS_PER_TOKEN = 16384, 11434, 3

    def __init__(self, name: str, server: str) -> None:
        self._name = name
        self._url = _endpoint(self._address(server.strip("\"' ")), "api/chat")
        key = _key("OLLAMA_API_KEY", required=False)
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        setting = current_call().variables.get("OLLAMA_CONTEXT_LENGTH", "").strip("\"' ")
        self._context = (int(setting) if setting.isdecimal() else 0) or self.CONTEXT
        # The other half is for the functions, later turns and the answer.
        self.room = self._context * self.CHARACTERS_PER_TOKEN // 2

    def _address(self, host: str) -> str:
        """OLLAMA_HOST is a URL, or any part of HOST:PORT/PATH."""
        if "://" in host:
            return host
        host, _, path = host.partition("/")
        with suppress(ValueError):
            host = f"[{IPv6Address(host)}]"
        if not re.search(r":\d+$", host):
            host = f"{host}:{self.PORT}"
        return f"http://{'127.0.0.1' if host.startswith(':') else ''}{host}/{path}"

    def results(self, answered: list[tuple[FunctionCall, str]]) -> list[Message]:
        named = zip(super().results(answered), answered, strict=True)
        return [message | {"tool_name": call.name} for message, (call, _) in named]

    def _complete(self, body: Mapping[str, Any]) -> tuple[Message, int, int]:
        # Releases before 0.12.6 ignore `truncate` and `shift`, so the size is checked here too.
        if len(json.dumps(body, ensure_ascii=False).encode()) > 2 * self.room:
            raise PlannerError(
                f"the conversation does not fit in the model's context of {self._context} tokens; "
                "raise OLLAMA_CONTEXT_LENGTH, or name fewer tools with --kit"
            )
        whole = {"truncate": False, "shift": False, "options": {"num_ctx": self._context}}
        return super()._complete({**body, **whole, "stream": False})


class Anthropic(Chat):
    """Anthropic's Messages API."""

    MAX_TOKENS, MAX_TOKENS_OF_OLDER_MODELS = 16384, 4096

    def __init__(self, name: str, server: str) -> None:
        self._name, self._max_tokens = name, self.MAX_TOKENS
        self._url = _endpoint(server or "https://api.anthropic.com", "v1/messages")
        self._headers = {"anthropic-version": "2023-06-01"}
        if token := _key("ANTHROPIC_AUTH_TOKEN", required=False):
            self._headers["Authorization"] = f"Bearer {token}"
        if key := _key("ANTHROPIC_API_KEY", required=not token):
            self._headers["x-api-key"] = key

    def exchange(
        self, system: str, history: list[Message], functions: Sequence[Function]
    ) -> tuple[Message, Reply]:
        body: dict[str, Any] = {"model": self._name, "system": system, "messages": history}
        if functions:
            body["tools"] = [
                {"name": f.name, "description": f.description, "input_schema": f.parameters}
                for f in functions
            ]
        match document := self._complete(body):
            case {"stop_reason": "refusal"}:
                raise PlannerError("the model declined")
            case {"content": list(content)}:
                _check_finished(document.get("stop_reason"))
            case _:
                raise PlannerError("the reply holds no message; is this Anthropic's API?")
        blocks, calls = [], []
        for block in content:
            match block:
                case {"type": "text", "text": str(text)} if not text.strip():
                    continue
                case {"type": "tool_use", "id": str(identifier), "name": str(name)}:
                    calls.append(FunctionCall(identifier, name, _arguments(block.get("input"))))
            blocks.append(block)
        if not (text := _text_of(blocks)) and not calls:
            blocks.append({"type": "text", "text": NOTHING})
        usage = document.get("usage")
        read = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        tokens = sum(_count(usage, name) for name in read), _count(usage, "output_tokens")
        reply = Reply(without_reasoning(text), calls, *tokens)
        return {"role": "assistant", "content": blocks}, reply

    def results(self, answered: list[tuple[FunctionCall, str]]) -> list[Message]:
        blocks = [{"type": "tool_result", "tool_use_id": c.id, "content": t} for c, t in answered]
        return [{"role": "user", "content": blocks}]

    def _complete(self, body: dict[str, Any]) -> Any:
        try:
            return _post(self._url, self._headers, body | {"max_tokens": self._max_tokens})
        except Rejected as error:
            if b"max_tokens" not in error.reply.body or self._max_tokens != self.MAX_TOKENS:
                raise
        self._max_tokens = self.MAX_TOKENS_OF_OLDER_MODELS
        return self._complete(body)


def without_reasoning(text: str) -> str:
    """`text` less what is between reasoning tags. A tag inside a block of code is data."""
    kept, position = "", 0
    for found in _REASONING.finditer(text):
        kept += text[position : found.start()] + (found["code"] or "")
        if found["unopened"]:  # The chat template opened it, before the model's first word.
            kept = ""
        position = found.end()
    return (kept + text[position:]).strip()


def _read_call(call: Any, spare_id: str) -> FunctionCall:
    """Read an OpenAI tool call, and mend in place what servers would refuse to take back."""
    match call:
        case {"function": {"name": str(name)} as function}:
            call["id"] = call.get("id") or spare_id
            arguments = _arguments(function.get("arguments"))
            if not arguments and isinstance(function.get("arguments"), str):
                function["arguments"] = "{}"
            return FunctionCall(str(call["id"]), name, arguments)
    raise PlannerError("the model's reply holds a tool call with no name")


def _arguments(written: Any) -> dict[str, Any] | None:
    if written in (None, ""):
        return {}
    with suppress(TypeError, ValueError):
        written = json.loads(written)
    return written if isinstance(written, dict) else None


def _text_of(content: Any) -> str:
    """A message's content is one text, or a list of blocks of which some are text."""
    texts = []
    for block in content if isinstance(content, list) else [content]:
        match block:
            case {"type": "text", "text": str(text)} | str(text):
                texts.append(text)
    return "".join(texts)


def _count(usage: Any, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) else 0


def _check_finished(reason: object) -> None:
    if reason in _CUT_OFF:
        raise PlannerError(f"the model's answer was cut off ({reason})")


def _key(variable: str, *, required: bool) -> str:
    key = current_call().variables.get(variable, "").strip()
    if required and not key:
        raise PlannerError(f"{variable} is not set; export it, or use --env-file")
    remember(key)
    return key


def _endpoint(server: str, path: str) -> http.URL:
    """`path` under the server's address, before any query that it has."""
    try:
        url = http.parse_url(server.strip())
    except ToolError as error:
        raise PlannerError(f"the model's server is not known: {error}") from error
    return url.copy_with(path=f"{url.path.rstrip('/')}/{path}")


def _post(url: http.URL, headers: Mapping[str, str], body: Mapping[str, Any]) -> Any:
    try:
        outgoing = http.request("POST", url, headers, json=mask(body))
        reply = within(TIMEOUT, lambda: _send_with_retries(outgoing))
        if reply.status != 200:
            raise Rejected(reply)
        match document := reply.json():
            # Gateways report an upstream failure inside a 200.
            case {"error": {"message": message}} | {"error": str(message)}:
                raise ToolError(str(message))
        return document
    except ToolTimeout as error:
        raise PlannerError(f"the model did not answer within {TIMEOUT} s") from error
    except ToolError as error:  # Not chained: the server's words may hold the key.
        raise PlannerError(mask(f"the model failed: {error}")) from None


def _send_with_retries(outgoing: http.Request) -> http.Reply:
    """Try again where the APIs' own clients do. A request to a model changes nothing."""
    for attempt in range(1, ATTEMPTS):
        wait = 2**attempt / 4
        with suppress(http.Unreachable):
            reply = http.send(outgoing)
            wait = _wait_asked_for(reply) or wait
            if not _may_pass(reply) or wait > MAX_WAIT:
                return reply
        current_call().sleep(wait)
    return http.send(outgoing)


def _may_pass(reply: http.Reply) -> bool:
    if reply.status < 400 or b"insufficient_quota" in reply.body:
        return False
    if advice := reply.headers.get("x-should-retry"):
        return bool(advice == "true")
    return reply.status in (408, 409, 429) or reply.status >= 500


def _wait_asked_for(reply: http.Reply) -> float | None:
    if re.fullmatch(r"\d+(\.\d+)?", milliseconds := reply.headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    return reply.retry_after()
