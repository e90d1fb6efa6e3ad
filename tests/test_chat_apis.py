"""The chat APIs, against servers that answer as each is documented to."""

import pytest
from support import Answer

from lackpy_cli.errors import PlannerError
from lackpy_cli.planner.models import remote
from lackpy_cli.planner.models.remote import Function, FunctionCall, Reply

FIND = Function("find", "Find tools.", {"type": "object", "properties": {"q": {"type": "string"}}})


@pytest.fixture
def script(project, web, monkeypatch):
    """Set the server's answers, in order."""
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"):
        monkeypatch.setenv(name, "key-abcdefgh")

    def set_answers(*answers):
        left = list(answers)
        web.answer = lambda _: left.pop(0)

    return set_answers


def completion(content, **message):
    choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": content}}
    choice["message"] |= message
    return Answer({"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 2}})


def test_openai_calls_go_back_whole_with_their_results(web, script):
    signed = {"google": {"thought_signature": "c2ln"}}
    calls = [
        {"id": "a", "function": {"name": "find", "arguments": '{"q": "x"}'}, "extra": signed},
        {"id": "", "function": {"name": "find", "arguments": '{"q": '}},
    ]
    script(completion(None, tool_calls=calls, reasoning_content="hm"), completion("done"))
    conversation = remote.OpenAI("m", web.url).start("system", [FIND])
    good, broken = conversation.say("hello").calls
    assert good == FunctionCall("a", "find", {"q": "x"}) and broken.arguments is None
    assert conversation.answer({"a": "found", broken.id: ""}) == Reply("done", [], 7, 2)
    sent = web.seen[1].json
    _, _, echo, *results = sent["messages"]
    assert sent["tools"][0]["function"]["parameters"] == FIND.parameters
    assert echo["reasoning_content"] == "hm" and echo["tool_calls"][0] == calls[0]
    assert echo["tool_calls"][1]["function"]["arguments"] == "{}"
    assert [r["tool_call_id"] for r in results] == [call["id"] for call in echo["tool_calls"]]
    assert all(result["content"] and result["tool_call_id"] for result in results)


def test_anthropic_gets_its_thinking_back_and_no_empty_message(web, script):
    thinking = {"type": "thinking", "thinking": "hm", "signature": "c2ln"}
    use = {"type": "tool_use", "id": "a", "name": "find", "input": {"q": "x"}}
    usage = {"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 2}
    script(
        Answer({"error": {"message": "max_tokens: 16384 > 4096"}}, 400),
        Answer({"content": [thinking, {"type": "text", "text": "\n"}, use], "usage": usage}),
        Answer({"content": []}),
        Answer({"content": [{"type": "text", "text": "done"}]}),
    )
    conversation = remote.Anthropic("m", web.url).start("system", [FIND])
    assert conversation.say("hello") == Reply("", [FunctionCall("a", "find", {"q": "x"})], 7, 2)
    assert conversation.answer({"a": "found"}).text == ""
    assert conversation.say("go on").text == "done" and conversation.has_functions
    sent = web.seen[-1].json
    assert sent["max_tokens"] == 4096 and sent["tools"][0]["input_schema"] == FIND.parameters
    assert [message["content"] for message in sent["messages"]] == [
        "hello",
        [thinking, use],
        [{"type": "tool_result", "tool_use_id": "a", "content": "found"}],
        [{"type": "text", "text": remote.NOTHING}],
        "go on",
    ]


def test_ollama_is_never_left_to_truncate(web, script, monkeypatch):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "2048")
    call = {"function": {"name": "find", "arguments": {"q": "x"}}}
    message = {"role": "assistant", "content": "", "tool_calls": [call]}
    script(*[Answer({"message": message, "prompt_eval_count": 7, "eval_count": 2})] * 2)
    chat = remote.Ollama("m", web.url.removeprefix("http://"))
    conversation = chat.start("s" * chat.room, [FIND])
    _, [call], *tokens = conversation.say("hello")
    assert call.arguments == {"q": "x"} and tokens == [7, 2]
    [call] = conversation.answer({call.id: "found"}).calls
    sent = web.seen[-1]
    assert (sent.path, sent.headers["Authorization"]) == ("/api/chat", "Bearer key-abcdefgh")
    assert sent.json["options"] == {"num_ctx": 2048} and sent.json["truncate"] is False
    assert sent.json["messages"][-1]["tool_name"] == "find"
    with pytest.raises(PlannerError, match="raise OLLAMA_CONTEXT_LENGTH"):
        conversation.answer({call.id: "x" * chat.room})


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("", "http://127.0.0.1:11434"),
        (":5", "http://127.0.0.1:5"),
        ("'box/ai'", "http://box:11434/ai"),
        ("::1", "http://[::1]:11434"),
        ("[::1]:5", "http://[::1]:5"),
        ("https://box/", "https://box"),
    ],
)
def test_the_forms_of_ollama_host(project, host, address):
    assert str(remote.Ollama("m", host)._url) == f"{address}/api/chat"


def test_azure_has_its_query_after_the_path(web, script):
    script(completion("done"))
    remote.OpenAI("m", f"{web.url}/deployments/d/?api-version=1").start("system").say("hello")
    (sent,) = web.seen
    assert (sent.path, sent.query) == ("/deployments/d/chat/completions", {"api-version": ["1"]})
    assert sent.headers["api-key"] == "key-abcdefgh"


@pytest.mark.parametrize(("status", "said"), [(400, "unknown field"), (404, "no tool use here")])
def test_a_server_that_refuses_functions_is_asked_without(web, script, status, said):
    script(Answer({"error": said}, status), completion("", tool_calls=[]), completion("done"))
    conversation = remote.OpenAI("m", web.url).start("system", [FIND])
    assert conversation.say("hello").text == "" and not conversation.has_functions
    assert conversation.say("go on").text == "done"
    assert ["tools" in sent.json for sent in web.seen] == [True, False, False]
    assert web.seen[-1].json["messages"][2] == {"role": "assistant", "content": remote.NOTHING}


def test_only_failures_that_may_pass_are_tried_again(web, script):
    soon = {"retry-after-ms": "1"}
    script(Answer(b"", 520, soon), Answer(b"", 429, soon), completion("done"))
    conversation = remote.OpenAI("m", web.url).start("system", [FIND])
    assert conversation.say("hello").text == "done"
    for answer in (
        Answer({"error": "bad key-abcdefgh"}, 401),
        Answer({"error": {"code": "insufficient_quota"}}, 429),
        Answer(b"", 503, {"x-should-retry": "false"}),
    ):
        script(answer)
        with pytest.raises(PlannerError, match=f"HTTP {answer.status}") as raised:
            conversation.say("hello")
        assert "abcdefgh" not in str(raised.value)
    assert len(web.seen) == 6


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<thought>```\ndraft\n```</thought>```\nfinal\n```", "```\nfinal\n```"),
        ("```\ndraft\n```\nno</think>\nfinal", "final"),
        ("<think>```\ndraft\n```", ""),
        ("a <Thinking>draft</Thinking>b<think>draft</think>", "a b"),
        ("[THINK]draft[/THINK]final", "final"),
        ("<|channel|>analysis<|message|>draft<|end|><|channel|>final<|message|>final", "final"),
        (
            '```python\nf("<think>", "</thought>")\n```',
            '```python\nf("<think>", "</thought>")\n```',
        ),
    ],
)
def test_reasoning_is_no_part_of_the_answer(text, answer):
    assert remote.without_reasoning(text) == answer
