"""Fetching, converting and serving a model, on the default's smallest sibling."""

import hashlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import Answer, eventually, free_port, lacking, program, tool

from lackpy_cli.core.errors import PlannerError
from lackpy_cli.core.system.cache import cache_dir
from lackpy_cli.planner.models import base, convert
from lackpy_cli.planner.models.default import DEFAULT, Checkpoint, prepared_model

SMALL = Checkpoint(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "main",
    DEFAULT.files
    | {
        "config.json": (861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
        "model.safetensors": (
            269060552,
            "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
        ),
    },
)
WEIGHTS = bytes(range(256)) * 1000
TINY = Checkpoint("a/b", "main", {"weights": (len(WEIGHTS), hashlib.sha256(WEIGHTS).hexdigest())})


@pytest.fixture
def small_model(real_cache):
    try:
        return prepared_model(SMALL)
    except PlannerError as error:
        return lacking(str(error))


@pytest.fixture
def hub(project, web, monkeypatch):
    """A hub that honours Range, for a checkpoint whose conversion is a copy."""

    def answer(request):
        return Answer(WEIGHTS[int(request.headers["Range"][6:-1]) :], 206)

    def copy(folder, target, progress):
        target.write_bytes((folder / "weights").read_bytes())

    monkeypatch.setenv("HF_ENDPOINT", web.url)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(convert, "convert", copy)
    web.answer = answer
    return web


def test_a_broken_download_resumes(hub):
    head = b"HTTP/1.1 206 OK\r\nContent-Length: 999999\r\n\r\n"
    whole = hub.answer
    hub.answers(lambda link: link.sendall(head + WEIGHTS[:1000]), Answer(b"", 503))
    with pytest.raises(PlannerError, match="again to resume"):
        prepared_model(TINY)
    hub.answer = whole
    assert prepared_model(TINY).read_bytes() == WEIGHTS
    assert hub.seen[-1].headers["Range"] == "bytes=1000-"


def test_a_damaged_download_is_not_kept(hub):
    whole = hub.answer
    hub.answers(Answer(WEIGHTS[::-1]))
    with pytest.raises(PlannerError, match="damaged"):
        prepared_model(TINY)
    hub.answer = whole
    assert prepared_model(TINY).read_bytes() == WEIGHTS


def test_first_runs_at_once_download_once(hub):
    with ThreadPoolExecutor(4) as pool:
        assert {path.read_bytes() for path in pool.map(prepared_model, [TINY] * 4)} == {WEIGHTS}
    assert len(hub.seen) == 1


def test_offline_the_message_says_what_is_missing(project):
    env = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    said = project.run("delegate", "read x", "--kit", "read_file", env=env, code=1).err
    assert DEFAULT.repository in said and str(cache_dir() / "models") in said and "3.4 GB" in said


def test_a_file_that_is_no_model(project):
    project.write("x.gguf", "text")
    said = project.run("delegate", "read x", "--kit", "read_file", "--model", "x.gguf", code=1).err
    assert "not a model that llama.cpp can load" in said


@pytest.mark.model
def test_saved_prompt_state_changes_nothing_even_when_damaged(small_model, monkeypatch, tmp_path):
    monkeypatch.setenv("LACKPY_CACHE_DIR", str(tmp_path))

    def continuation():
        model = base.load(base.identify(str(small_model)))
        tokens = model.complete("one, two, three, four,", " five,", lambda text: len(text) > 10)
        return "".join(token.text for token in tokens)

    assert continuation() == continuation() == " six, seven"
    (state,) = (tmp_path / "prompts").iterdir()
    state.write_bytes(state.read_bytes()[:-4096] + bytes(4096))
    assert continuation() == " six, seven"


@pytest.mark.model
def test_the_context_grows_with_the_prompt_up_to_a_limit(small_model):
    model = base.load(base.identify(str(small_model)))
    for repeats in (3, 100):
        (token,) = model.complete("1 2 3 " * repeats, "1 2 ", bool)
        assert token.text == "3"
    with pytest.raises(PlannerError, match="narrow them"):
        model.complete("1 2 3 " * 1000, "1 2 ", bool)


@pytest.mark.model
def test_the_openai_path_against_llama_server(project, small_model, monkeypatch):
    """This model is too small to be right, so only the exchange is judged."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = "-m", small_model, "--port", str(port), "--api-key", "abcdefgh", "-n", "200"
    server = subprocess.Popen([program("llama-server"), *flags], stderr=subprocess.DEVNULL)
    project.children.append(server)

    def is_ready():
        try:
            return httpx.get(f"{url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    eventually(is_ready, 120)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "abcdefgh")
    question = [{"role": "user", "content": "What is the capital of France?"}]
    assert "Paris" in base.load("openai:small").reply("Answer in one sentence.", question)
    project.declare(tool("t", "command", {"argv": ["true"]}))
    env = {"OPENAI_API_KEY": "wrong-key"}
    assert "401" in project.run("delegate", "t", "--model", "openai:small", env=env, code=1).err
