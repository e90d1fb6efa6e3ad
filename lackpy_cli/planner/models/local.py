"""A GGUF model in this process, on llama.cpp. The state after a prompt's fixed part is saved."""

import json
import os
import threading
import weakref
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from lackpy_cli.core.call.context import current_call
from lackpy_cli.core.call.notices import working
from lackpy_cli.core.errors import PlannerError
from lackpy_cli.core.system import cache
from lackpy_cli.planner.models.base import Token

MAX_CONTEXT = 4096
CHARACTERS_PER_TOKEN = 3
MAX_NEW_TOKENS = 160
RIVALS = 8
READ_AT_ONCE = 64
MAX_STATE_BYTES = 2 * 2**30


class LocalModel:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._identity = f"{path} {path.stat().st_ctime_ns}"
        self._key = os.urandom(24).hex()
        self._lock = threading.Lock()
        self._fixed = ""
        self._states: Path | None = None
        with suppress(OSError):
            self._states = cache.private_dir("prompts")
        self._context = 0
        self._engine: list[Any] = []
        # Only dropping the engine stops it, and one that still runs at exit crashes the process.
        weakref.finalize(self, self._engine.clear)

    def complete(self, fixed: str, rest: str, enough: Callable[[str], bool]) -> list[Token]:
        options = {"n_predict": MAX_NEW_TOKENS, "temperature": 0, "n_probs": RIVALS, "stream": True}
        tokens: list[Token] = []
        guess = len(fixed + rest) // CHARACTERS_PER_TOKEN  # Counting them needs the engine.
        with self._lock:
            self._make_room(min(guess, MAX_CONTEXT - MAX_NEW_TOKENS))
            self._make_room(len(self._tokenize(fixed + rest)))
            if fixed != self._fixed:
                self._take_in(fixed)
                self._fixed = fixed
            with working("Writing the program"), self._link() as link:
                for line in self._open(link, "/completion", {"prompt": fixed + rest, **options}):
                    current_call().check()
                    event = json.loads(line[5:]) if line.startswith(b"data:") else {}
                    tokens += (
                        _token(each, event) for each in event.get("completion_probabilities", ())
                    )
                    if event.get("stop") or enough("".join(token.text for token in tokens)):
                        break
        return tokens

    def _make_room(self, prompt_tokens: int) -> None:
        """Clearing a context is half the time of a start, so ask only for what is needed."""
        if (needed := prompt_tokens + MAX_NEW_TOKENS) > MAX_CONTEXT:
            raise PlannerError("these tools are too many for this model; narrow them with --kit")
        if needed > self._context:
            self._engine.clear()
            self._fixed, self._context = "", 0
            with working("Loading the model"):
                context = min(needed + MAX_NEW_TOKENS, MAX_CONTEXT)
                self._engine.append(_start(self._path, context, self._key, self._states))
            self._context = context

    def _take_in(self, fixed: str) -> None:
        """Reading a prompt costs far more than answering it, so do that once for each kit."""
        name = cache.digest(self._identity, fixed)[:32]
        seal = cache.Entry("prompt-seals", name)
        with suppress(OSError, PlannerError):
            if self._states and seal.read() == _checksum(self._states / name):
                self._post("/slots/0?action=restore", {"filename": name})
                (self._states / name).touch()
                return
        ids = self._tokenize(fixed)
        with working("Reading the kit (once for each kit)") as advance:
            for end in range(READ_AT_ONCE, len(ids) + READ_AT_ONCE, READ_AT_ONCE):
                current_call().check()
                self._post("/completion", {"prompt": ids[:end], "n_predict": 0})
                advance(min(end, len(ids)), len(ids))
        if self._states:
            staged = self._states / f"{name}-{os.getpid()}"
            with suppress(OSError, PlannerError):
                try:
                    staged.touch(0o600)
                    self._post("/slots/0?action=save", {"filename": staged.name})
                    seal.write(_checksum(staged))
                    staged.replace(self._states / name)
                finally:
                    staged.unlink(missing_ok=True)
                cache.prune(self._states, MAX_STATE_BYTES)

    def _tokenize(self, text: str) -> list[int]:
        return list(self._post("/tokenize", {"content": text, "add_special": True})["tokens"])

    def _link(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection(self._engine[0].listening_address.removeprefix("http://")))

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        with self._link() as link:
            return json.load(self._open(link, path, body))

    def _open(self, link: HTTPConnection, path: str, body: dict[str, Any]) -> Any:
        link.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {self._key}"})
        reply = link.getresponse()
        if reply.status != 200:
            raise PlannerError(f"the model failed: {json.load(reply)['error']['message']}")
        return reply


def _token(record: dict[str, Any], event: dict[str, Any]) -> Token:
    others = (each for each in record["top_logprobs"] if each["id"] != record["id"])
    rivals = [(each["token"], each["logprob"]) for each in others if each["token"]]
    return Token(event["content"], record["logprob"], rivals)


def _checksum(path: Path) -> bytes:
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    return b"%d" % total


def _start(path: Path, context: int, key: str, states: Path | None) -> Any:
    import xllamacpp as engine

    params = engine.CommonParams()
    params.model.path = str(path)
    params.n_ctx, params.n_parallel, params.cache_ram_mib = context, 1, 0
    params.warmup, params.verbosity = False, 0
    # The engine always listens on loopback: the key keeps other users out.
    params.api_keys, params.ui = [key], False
    if states:
        params.slot_save_path = f"{states}/"
    if all(device["name"] == "CPU" for device in engine.get_device_info()):
        params.fit_params = False
        params.flash_attn_type = engine.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    try:
        return engine.Server(params)
    except RuntimeError:
        raise PlannerError(
            f"{path} is not a model that llama.cpp can load; if it is damaged, delete it"
        ) from None
