"""Fetching, converting and serving a model, on the default's smallest sibling."""

import hashlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import Answer, eventually, free_port, lacking, program, tool

from lackpy_cli.errors import PlannerError
from lackpy_cli.planner.models import base, convert, encoder, local
from lackpy_cli.planner.models.default import (
    DEFAULT,
    Checkpoint,
    checkpoint_folder,
    hub_file,
    prepared_model,
)
from lackpy_cli.planner.models.prompt import Prompt
from lackpy_cli.system.cache import cache_dir

SMALL = Checkpoint(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "main",
    {
        "config.json": (861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
        "tokenizer_config.json": (
            3764,
            "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
        ),
        "tokenizer.json": (
            2104556,
            "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        ),
        "model.safetensors": (
            269060552,
            "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
        ),
    },
)
WEIGHTS = bytes(range(256)) * 1000
FILE = len(WEIGHTS), hashlib.sha256(WEIGHTS).hexdigest()
TINY = Checkpoint("a/b", "main", {"first": FILE, "weights": FILE})
LINE = 'root ::= [^\\n]{11} "\\n"'


@pytest.fixture
def small_model(real_cache):
    try:
        return prepared_model(SMALL)
    except PlannerError as error:
        return lacking(str(error))


@pytest.fixture
def hub(project, web, monkeypatch):
    """A hub whose `files` a test may change, for a checkpoint whose conversion is a copy."""

    def answer(request):
        content = web.files.get(request.path.rpartition("/")[2])
        if content is None or "/resolve/main/" not in request.path:
            return Answer(b"", 404)
        return Answer(content, 200, {"ETag": f'"{content[:4].hex()}"', "X-Repo-Commit": "c" * 40})

    def copy(folder, target):
        target.write_bytes((folder / "weights").read_bytes())

    monkeypatch.setenv("HF_ENDPOINT", web.url)
    for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(convert, "assemble", copy)
    web.answer, web.files = answer, {"first": WEIGHTS, "weights": WEIGHTS, "m.gguf": b"text"}
    return web


def downloads(hub):
    return [seen.path.rpartition("/")[2] for seen in hub.seen if seen.method == "GET"]


def test_a_broken_download_resumes(hub):
    del hub.files["weights"]
    with pytest.raises(PlannerError, match="again to resume"):
        prepared_model(TINY)
    hub.files["weights"] = WEIGHTS
    assert prepared_model(TINY).read_bytes() == WEIGHTS
    assert downloads(hub) == ["first", "weights"]


def test_a_damaged_download_is_not_kept(hub):
    hub.files["weights"] = WEIGHTS[::-1]
    with pytest.raises(PlannerError, match="damaged"):
        prepared_model(TINY)
    hub.files["weights"] = WEIGHTS
    assert prepared_model(TINY).read_bytes() == WEIGHTS


def test_first_runs_at_once_download_once(hub):
    with ThreadPoolExecutor(4) as pool:
        assert {path.read_bytes() for path in pool.map(prepared_model, [TINY] * 4)} == {WEIGHTS}
    assert downloads(hub) == ["first", "weights"]


def test_a_file_on_the_hub_is_fetched_once(project, hub):
    for _ in range(2):
        flags = "--kit", "read_file", "--model", "hf:someone/repo/m.gguf"
        said = project.run("delegate", "read x", *flags, code=1).err
        assert f"{cache_dir()}/models/someone/repo/m.gguf is not a model" in said
    assert downloads(hub) == ["m.gguf"] and hub.seen[0].path.startswith("/someone/repo/resolve/")


def test_a_mirror_need_not_have_the_pinned_revision(hub):
    assert prepared_model(TINY._replace(revision="d" * 40)).read_bytes() == WEIGHTS
    assert downloads(hub) == ["first", "weights"]


@pytest.fixture
def snapshot(hub, tmp_path, monkeypatch):
    """A folder of a/b in Hugging Face's own cache."""
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    (folder := tmp_path / "hf/hub/models--a--b/snapshots" / ("e" * 40)).mkdir(parents=True)
    return folder


def test_right_files_in_the_hubs_own_cache_are_used_and_left_there(hub, snapshot):
    (snapshot / "first").write_bytes(b"of another revision")
    (snapshot / "weights").write_bytes(WEIGHTS)
    folder = checkpoint_folder(TINY)
    assert {(folder / name).read_bytes() for name in TINY.files} == {WEIGHTS}
    assert prepared_model(TINY).read_bytes() == (snapshot / "weights").read_bytes() == WEIGHTS
    assert set(downloads(hub)) == {"first"}


def test_offline_a_gguf_in_the_hubs_own_cache_is_used(hub, snapshot, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (snapshot / "m.gguf").touch()
    assert hub_file("a/b/m.gguf") == snapshot / "m.gguf" and not hub.seen


def test_any_shard_stands_for_all(hub):
    shards = ["big-00001-of-00002.gguf", "big-00002-of-00002.gguf"]
    hub.files[shards[0]] = b"one"
    with pytest.raises(PlannerError, match="again to resume"):
        hub_file(f"a/b/q4/{shards[0]}")
    hub.files[shards[1]] = b"two"
    first = hub_file(f"a/b/q4/{shards[1]}")
    assert first.read_bytes() == b"one" and first.with_name(shards[1]).read_bytes() == b"two"
    assert downloads(hub) == shards


@pytest.mark.model
def test_the_encoder_agrees_with_its_makers_and_outlives_a_damaged_cache(
    real_cache, monkeypatch, tmp_path
):
    folder = checkpoint_folder(encoder.ENCODER)
    monkeypatch.setenv("LACKPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(encoder, "checkpoint_folder", lambda _: folder)
    others = ["That is a happy dog", "That is a very happy person", "Today is a sunny day"]
    found = encoder.similarities("That is a happy person", others)
    assert found == pytest.approx([0.695, 0.943, 0.257], abs=0.002)
    (stored,) = (tmp_path / "vectors").iterdir()
    stored.write_bytes(b"damaged" * 1000)
    assert encoder.similarities("That is a happy person", others) == found
    assert len(encoder.similarities("", ["\udc80", "long " * 1000])) == 2
    monkeypatch.delattr(encoder, "_encoder")
    assert encoder.similarities("That is a happy person", others) == found


def test_offline_the_message_says_what_is_missing(project):
    env = {"HF_HUB_OFFLINE": "1", "HF_HOME": "nowhere"}
    said = project.run("delegate", "read x", "--kit", "read_file", env=env, code=1).err
    assert DEFAULT.repository in said and str(cache_dir() / "models") in said and "6.2 GB" in said


def test_a_file_that_is_no_model(project):
    project.write("x.gguf", "text")
    said = project.run("delegate", "read x", "--kit", "read_file", "--model", "x.gguf", code=1).err
    assert "not a model that llama.cpp can load" in said


@pytest.mark.model
def test_saved_prompt_state_changes_nothing_even_when_damaged(small_model, monkeypatch, tmp_path):
    monkeypatch.setenv("LACKPY_CACHE_DIR", str(tmp_path))

    def continuation():
        model = base.load(base.identify(str(small_model)))
        return model.complete(Prompt(("one, two, three, four,",), " five,", LINE)).text

    assert continuation() == continuation() == "six, seven"
    (state,) = (tmp_path / "prompts").iterdir()
    state.write_bytes(state.read_bytes()[:-4096] + bytes(4096))
    assert continuation() == "six, seven"


@pytest.mark.model
def test_a_shared_prefix_is_not_pruned_while_it_is_in_use(small_model, monkeypatch, tmp_path):
    monkeypatch.setenv("LACKPY_CACHE_DIR", str(tmp_path))
    model, shared = base.load(base.identify(str(small_model))), "one, two, three, four,"
    model.complete(Prompt((shared,), " five,", LINE))
    (state,) = (tmp_path / "prompts").iterdir()
    monkeypatch.setattr(local, "MAX_STATE_BYTES", 4 * state.stat().st_size)
    for number in range(6):
        model.complete(Prompt((shared, f" {number},"), " five,", LINE))
    assert state.exists() and len(list(state.parent.iterdir())) <= 4


@pytest.mark.model
def test_a_prompt_may_be_long_up_to_a_limit(small_model):
    model = base.load(base.identify(str(small_model)))
    for repeats in (3, 100):
        assert model.complete(Prompt(("1 2 3 " * repeats,), "1 2 ", LINE)).text[0] == "3"
    with pytest.raises(PlannerError, match="narrow them"):
        model.complete(Prompt(("1 2 3 " * 1000,), "1 2 ", LINE))


@pytest.mark.external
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
    conversation = base.load("openai:small").start("Answer in one sentence.")
    reply = conversation.say("What is the capital of France?")
    assert "Paris" in reply.text and reply.input_tokens > reply.output_tokens > 0
    project.declare(tool("t", "command", {"argv": ["true"]}))
    env = {"OPENAI_API_KEY": "wrong-key"}
    assert "401" in project.run("delegate", "t", "--model", "openai:small", env=env, code=1).err
