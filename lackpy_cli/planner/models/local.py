"""A GGUF model in this process, on llama.cpp. The state after a prompt's prefixes is saved."""

import json
import os
import threading
import weakref
import zlib
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import working
from lackpy_cli.errors import PlannerError
from lackpy_cli.planner.models.prompt import Completion, Prompt, Token
from lackpy_cli.system import cache

CONTEXT_TOKENS = 4096
ALTERNATIVES = 8
READ_AT_ONCE = 128
MAX_STATE_BYTES = 2 * 2**30


class LocalModel:
    def __init__(self, path: Path, changed_at: int) -> None:
        self._path = path
        self._identity = f"{path} {changed_at}"
        self._key = os.urandom(24).hex()
        self._lock = threading.Lock()
        self._held: list[str] = []
        """The prefixes whose state the engine has now."""
        self._states: Path | None = None
        with suppress(OSError):
            self._states = cache.private_dir("prompts")
        self._engine: list[Any] = []
        # Only dropping the engine stops it, and one that still runs at exit crashes the process.
        weakref.finalize(self, self._engine.clear)

    def complete(self, prompt: Prompt) -> Completion:
        whole = "".join(prompt.prefixes) + prompt.text
        with self._lock:
            if not self._engine:
                with working("Loading the model"):
                    self._engine.append(self._start())
            ids = self._tokenize(whole)
            if len(ids) + prompt.max_tokens > CONTEXT_TOKENS:
                raise PlannerError(
                    "these tools are too many for this model; narrow them with --kit"
                )
            self._resume(list(prompt.prefixes))
            with working("Writing the program"):
                return self._generate(ids, prompt)

    def _generate(self, ids: list[int], prompt: Prompt) -> Completion:
        options = {
            "prompt": ids,
            "grammar": prompt.grammar,
            "n_predict": prompt.max_tokens,
            "temperature": 0,
            "n_probs": ALTERNATIVES,
            "stream": True,
        }
        tokens: list[Token] = []
        with self._connection() as connection:
            for line in self._send(connection, "/completion", options):
                current_call().check()
                if not line.startswith(b"data:"):
                    continue
                event = json.loads(line.removeprefix(b"data:"))
                for chosen in event.get("completion_probabilities", ()):
                    others = {each["token"]: each["logprob"] for each in chosen["top_logprobs"]}
                    tokens.append(Token(event["content"], chosen["logprob"], others))
                if "\n" in event.get("content", ""):
                    return Completion(tokens, finished=True)
                if sum(token.logprob for token in tokens) < prompt.least_logprob:
                    break
        return Completion(tokens, finished=False)

    def _resume(self, prefixes: list[str]) -> None:
        """Reading a prompt costs far more than answering it, so each prefix is read only once."""
        ready = len(prefixes)
        while ready and self._held[:ready] != prefixes[:ready]:
            if self._restore(prefixes[:ready]):
                break
            ready -= 1
        self._held = []
        self._keep(prefixes[:ready])
        for count in range(ready + 1, len(prefixes) + 1):
            self._read(prefixes[:count])
            self._save(prefixes[:count])
        self._held = prefixes

    def _read(self, prefixes: list[str]) -> None:
        """In pieces, to show progress and to notice a cancellation."""
        start = len(self._tokenize("".join(prefixes[:-1])))
        ids = self._tokenize("".join(prefixes))
        with working("Reading the kit (once for each kit)") as advance:
            for end in range(start + READ_AT_ONCE, len(ids) + READ_AT_ONCE, READ_AT_ONCE):
                current_call().check()
                self._post("/completion", {"prompt": ids[:end], "n_predict": 0})
                advance(min(end, len(ids)) - start, len(ids) - start)

    def _state_name(self, prefixes: list[str]) -> str:
        return cache.digest(self._identity, *prefixes)[:32]

    def _saved(self, prefixes: list[str]) -> list[Path]:
        return list(self._states.glob(f"{self._state_name(prefixes)}.*")) if self._states else []

    def _keep(self, prefixes: list[str]) -> None:
        """The oldest states are pruned, and each new kit needs that of the fixed prompt."""
        for count in range(1, len(prefixes) + 1):
            for path in self._saved(prefixes[:count]):
                with suppress(OSError):
                    os.utime(path)

    def _restore(self, prefixes: list[str]) -> bool:
        for path in self._saved(prefixes):
            with suppress(OSError, PlannerError):
                # llama.cpp accepts a damaged state and then writes nonsense.
                if path.suffix == f".{_checksum(path)}":
                    self._post("/slots/0?action=restore", {"filename": path.name})
                    return True
                path.unlink()
        return False

    def _save(self, prefixes: list[str]) -> None:
        if self._states is None:
            return
        name = self._state_name(prefixes)
        staged = self._states / f"{name}-{os.getpid()}"
        with suppress(OSError, PlannerError):
            try:
                staged.touch(0o600)
                self._post("/slots/0?action=save", {"filename": staged.name})
                staged.replace(self._states / f"{name}.{_checksum(staged)}")
            finally:
                staged.unlink(missing_ok=True)
            cache.prune(self._states, MAX_STATE_BYTES)

    def _tokenize(self, text: str) -> list[int]:
        # Without parse_special, a request or a reply cannot spell the model's control tokens.
        body = {"content": text, "add_special": True, "parse_special": False}
        return list(self._post("/tokenize", body)["tokens"])

    def _connection(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection(self._engine[0].listening_address.removeprefix("http://")))

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        with self._connection() as connection:
            return json.load(self._send(connection, path, body))

    def _send(self, connection: HTTPConnection, path: str, body: dict[str, Any]) -> HTTPResponse:
        connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {self._key}"})
        reply = connection.getresponse()
        if reply.status != 200:
            raise PlannerError(f"the model failed: {json.load(reply)['error']['message']}")
        return reply

    def _start(self) -> Any:
        # By default OpenMP's threads spin long while they wait for each other, which on a busy
        # machine takes the very time that the awaited thread needs. With no spin at all, an idle
        # machine writes a quarter slower. It reads these when it is loaded.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        import xllamacpp as llama

        params = llama.CommonParams()
        params.model.path = str(self._path)
        params.n_ctx, params.n_parallel, params.cache_ram_mib = CONTEXT_TOKENS, 1, 0
        params.warmup, params.verbosity = False, 0
        # The engine always listens on loopback: the key keeps other users out.
        params.api_keys, params.ui = [self._key], False
        if self._states:
            params.slot_save_path = f"{self._states}/"
        if all(device["name"] == "CPU" for device in llama.get_device_info()):
            params.fit_params = False
            # Repacking the weights for the CPU takes longer than it saves a request, and 0.9 GB.
            params.no_extra_bufts = True
            params.flash_attn_type = llama.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        try:
            return llama.Server(params)
        except RuntimeError:
            raise PlannerError(
                f"{self._path} is not a model that llama.cpp can load; if it is damaged, delete it"
            ) from None


def _checksum(path: Path) -> str:
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    return f"{total:08x}"
