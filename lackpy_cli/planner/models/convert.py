"""Turn a Llama-style safetensors checkpoint into a GGUF file, one tensor in memory at a time.

It takes two steps, so that each shard can be deleted before the next is downloaded: `quantize`
stores a shard's tensors in a folder, and `assemble` joins all that are there.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

ROWS_AT_ONCE = 256
PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}


def quantize(shard: Path, folder: Path, progress: Callable[[int, int], None]) -> None:
    """Store each tensor of `shard` in `folder`, reporting (tensors done, tensors in all)."""
    config = json.loads((folder / "config.json").read_bytes())
    with shard.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        index = json.loads(file.read(header_size))
    index.pop("__metadata__", None)
    for done, (name, entry) in enumerate(index.items(), 1):
        offset = 8 + header_size + entry["data_offsets"][0]
        # numpy has no bfloat16, so the weights are read as raw 16-bit words.
        words = np.fromfile(shard, np.uint16, math.prod(entry["shape"]), offset=offset)
        tensor = _for_rotary(name, words.reshape(entry["shape"]), config)
        np.save(folder / f"{name}.npy", _encode(tensor, _storage_type(name, tensor)))
        progress(done, len(index))


def assemble(folder: Path, target: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, config["model_type"])
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, folder, config)
        for path in sorted(folder.glob("*.npy")):
            tensor = np.load(path, mmap_mode="r")
            name = names.get_name(path.stem, try_suffixes=(".weight",)) or path.stem
            writer.add_tensor(name, tensor, raw_dtype=_storage_type(path.stem, tensor))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _storage_type(name: str, tensor: NDArray[Any]) -> gguf.GGMLQuantizationType:
    if tensor.ndim == 1:
        return gguf.GGMLQuantizationType.F32
    # These two hold half of the weights. Four bits for the others too would cost more accuracy
    # than it saves time; docs/delegate.md has the figures.
    if name.endswith(("gate_proj.weight", "up_proj.weight")):
        return gguf.GGMLQuantizationType.Q4_0
    return gguf.GGMLQuantizationType.Q8_0


def _for_rotary(name: str, tensor: NDArray[Any], config: dict[str, Any]) -> NDArray[Any]:
    """Interleave each head's halves: llama.cpp rotates adjacent pairs, transformers does not."""
    if name.endswith("q_proj.weight"):
        heads = config["num_attention_heads"]
    elif name.endswith("k_proj.weight"):
        heads = config["num_key_value_heads"]
    else:
        return tensor
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def _encode(words: NDArray[Any], kind: gguf.GGMLQuantizationType) -> NDArray[Any]:
    parts = []
    for row in range(0, len(words), ROWS_AT_ONCE):
        floats = (words[row : row + ROWS_AT_ONCE].astype(np.uint32) << 16).view(np.float32)
        parts.append(gguf.quantize(floats, kind))
    return np.concatenate(parts)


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
    ids = dict(tokenizer["model"]["vocab"])
    kinds = dict.fromkeys(ids, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        ids[added["content"]] = added["id"]
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        kinds[added["content"]] = kind
    tokens = sorted(ids, key=ids.__getitem__)
    # Newer tokenizer files hold each merge as a pair, and older ones as "a b".
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds[token] for token in tokens])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_chat_template(folder))


def _chat_template(folder: Path) -> str:
    separate = folder / "chat_template.jinja"
    if separate.exists():
        return separate.read_text(encoding="utf-8")
    return str(json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"])
