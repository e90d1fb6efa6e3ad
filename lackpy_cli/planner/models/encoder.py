"""Compare texts by meaning, with a small sentence encoder. Vectors are cached on disk.

The encoder is a plain BERT, which is little code in numpy and starts at once. ONNX Runtime would
be 80 MB more, and sends telemetry by default. This one is for English: its multilingual sibling
is five times the size, takes 1.6 s to start, and finds a third fewer of RestBench's tools.
"""

import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import working
from lackpy_cli.planner.models.default import ENCODER, checkpoint_folder
from lackpy_cli.system.cache import digest, private_dir

LAYERS, HEADS = 6, 12
MAX_TOKENS, TEXTS_AT_ONCE = 128, 32
MAX_CACHED_VECTORS = 50_000

Floats = NDArray[np.float32]


def similarities(text: str, candidates: Sequence[str]) -> list[float]:
    """The cosine of `text` with each candidate. The encoder is downloaded on first use."""
    if not candidates:
        return []
    texts = {text, *candidates}
    vectors: dict[str, Floats] = {}
    with _failure_is_a_miss(), _open_cache() as database:
        for each in texts:
            query = "SELECT vector FROM vectors WHERE digest = ?"
            for (vector,) in database.execute(query, [digest(each)]):
                vectors[each] = np.frombuffer(vector, np.float32)
    if missing := sorted(texts - vectors.keys()):
        vectors |= _encoder(checkpoint_folder(ENCODER)).encode(missing)
        with _failure_is_a_miss(), _open_cache() as database, database:
            rows = [(digest(each), vectors[each].tobytes()) for each in missing]
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
            oldest = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"
            database.execute(oldest, [MAX_CACHED_VECTORS])
    return [float(vectors[text] @ vectors[candidate]) for candidate in candidates]


def _cache_file() -> Path:
    return private_dir("vectors") / f"{ENCODER.name}.sqlite"


@contextmanager
def _open_cache() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(_cache_file())) as database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (digest TEXT UNIQUE, vector BLOB)")
        yield database


@contextmanager
def _failure_is_a_miss() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError):  # Unwritable or busy.
        pass
    except sqlite3.DatabaseError:  # Damaged.
        with suppress(OSError):
            _cache_file().unlink()


class _Encoder:
    def __init__(self, folder: Path) -> None:
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._weights = _read_safetensors(folder / "model.safetensors")

    def encode(self, texts: list[str]) -> dict[str, Floats]:
        """A vector of length 1 for each text."""
        ids = {t: self._tokenizer.encode(t.encode(errors="replace").decode()).ids for t in texts}
        vectors: dict[str, Floats] = {}
        with working("Indexing by meaning (only once)") as advance:
            # Texts of one length go together, so that none needs padding.
            for _, group in groupby(sorted(ids, key=lambda t: len(ids[t])), lambda t: len(ids[t])):
                alike = list(group)
                for start in range(0, len(alike), TEXTS_AT_ONCE):
                    current_call().check()
                    batch = alike[start : start + TEXTS_AT_ONCE]
                    means = self._forward(np.array([ids[text] for text in batch])).mean(axis=1)
                    means /= np.linalg.norm(means, axis=1, keepdims=True)
                    vectors.update(zip(batch, means, strict=True))
                    advance(len(vectors), len(ids))
        return vectors

    def _forward(self, ids: NDArray[np.int64]) -> Floats:
        """BERT: from (texts, tokens) to (texts, tokens, features)."""
        states = (
            self._weights["embeddings.word_embeddings.weight"][ids]
            + self._weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._normalize("embeddings", states)
        for number in range(LAYERS):
            layer = f"encoder.layer.{number}"
            attended = self._attend(f"{layer}.attention.self", states)
            states += self._linear(f"{layer}.attention.output.dense", attended)
            states = self._normalize(f"{layer}.attention.output", states)
            inner = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states += self._linear(f"{layer}.output.dense", inner)
            states = self._normalize(f"{layer}.output", states)
        return states

    def _attend(self, name: str, states: Floats) -> Floats:
        query, key, value = (
            self._linear(f"{name}.{part}", states)
            .reshape(*states.shape[:2], HEADS, -1)
            .swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / math.sqrt(query.shape[-1])
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Floats = shares / shares.sum(axis=-1, keepdims=True) @ value
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _linear(self, name: str, states: Floats) -> Floats:
        rows = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T
        return (rows + self._weights[f"{name}.bias"]).reshape(*states.shape[:2], -1)

    def _normalize(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled: Floats = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 1e-12)
        weight, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return scaled * weight + bias


_encoder = cache(_Encoder)


def _gelu(x: Floats) -> Floats:
    """The usual approximation, as numpy has no error function."""
    result: Floats = x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return result


def _read_safetensors(path: Path) -> dict[str, Floats]:
    """The file's 32-bit tensors, mapped and not copied."""
    data = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    tensors = {}
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if entry.get("dtype") == "F32":
            first, end = entry["data_offsets"]
            tensor = data[start + first : start + end].view(np.float32).reshape(entry["shape"])
            tensors[name] = tensor
    return tensors
