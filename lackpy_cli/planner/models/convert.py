"""Turn a Llama-style safetensors checkpoint into a GGUF file, one tensor in memory at a time."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

MATRIX_TYPE = gguf.GGMLQuantizationType.Q8_0
VECTOR_TYPE = gguf.GGMLQuantizationType.F32
ROWS_AT_ONCE = 2048


def convert(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """Write `target` from the checkpoint in `folder`, reporting (tensors done, tensors in all)."""
    config = json.loads((folder / "config.json").read_bytes())
    checkpoint = _Checkpoint(folder / "model.safetensors")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, "llama")
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, folder, config)
        for name, entry in checkpoint.index.items():
            kind = MATRIX_TYPE if len(entry["shape"]) == 2 else VECTOR_TYPE
            shape = gguf.quant_shape_to_byte_shape(entry["shape"], kind)
            gguf_name = names.get_name(name, try_suffixes=(".weight",)) or name
            writer.add_tensor_info(gguf_name, shape, np.dtype(np.uint8), math.prod(shape), kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, name in enumerate(checkpoint.index, 1):
            writer.write_tensor_data(_encode(_for_rotary(name, checkpoint.read(name), config)))
            progress(done, len(checkpoint.index))
    finally:
        writer.close()


class _Checkpoint:
    """A safetensors file of bfloat16 tensors, which numpy can hold only as raw 16-bit words."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            self.index: dict[str, Any] = json.loads(file.read(size))
        self.index.pop("__metadata__", None)
        self._start = 8 + size

    def read(self, name: str) -> NDArray[Any]:
        entry = self.index[name]
        offset = self._start + entry["data_offsets"][0]
        words = np.fromfile(self._path, np.uint16, math.prod(entry["shape"]), offset=offset)
        return words.reshape(entry["shape"])


def _for_rotary(name: str, tensor: NDArray[Any], config: dict[str, Any]) -> NDArray[Any]:
    """Interleave each head's halves: llama.cpp rotates adjacent pairs, transformers does not."""
    if name.endswith("q_proj.weight"):
        heads = config["num_attention_heads"]
    elif name.endswith("k_proj.weight"):
        heads = config["num_key_value_heads"]
    else:
        return tensor
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def _encode(words: NDArray[Any]) -> NDArray[Any]:
    def widen(part: NDArray[Any]) -> NDArray[Any]:
        return (part.astype(np.uint32) << 16).view(np.float32)

    if words.ndim == 1:
        return widen(words)
    parts = (words[row : row + ROWS_AT_ONCE] for row in range(0, len(words), ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(widen(part), MATRIX_TYPE) for part in parts])


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])
