"""A Llama-architecture checkpoint as an 8-bit GGUF file, with no torch and no compiler."""

import json
import os
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 that checkpoints are saved in)
import numpy as np
from safetensors import safe_open

from acon.files import read_text
from acon.models.reply import ModelSetupError

Q8 = gguf.GGMLQuantizationType.Q8_0
MAX_TOKENIZER_BYTES = 100_000_000


def convert(checkpoint: Path, target: Path) -> None:
    config, tokenizer = (
        json.loads(read_text(checkpoint / name, MAX_TOKENIZER_BYTES))
        for name in ("config.json", "tokenizer.json")
    )
    is_byte_level = (tokenizer.get("decoder") or {}).get("type") == "ByteLevel"
    if config.get("model_type") != "llama" or config.get("rope_scaling") or not is_byte_level:
        raise ModelSetupError(
            f"Cannot convert {checkpoint}: acon converts Llama checkpoints with a byte-level tokenizer and "
            "no RoPE scaling. Name a GGUF file instead: local/OWNER/REPOSITORY/FILE.gguf."
        )
    draft = target.with_suffix(f".{os.getpid()}.tmp")
    writer = gguf.GGUFWriter(draft, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, tokenizer)
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer, quiet=True)
    _add_tensors(writer, checkpoint, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_theta", 10_000))


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    added = tokenizer["added_tokens"]
    ids = {**tokenizer["model"]["vocab"], **{token["content"]: token["id"] for token in added}}
    special = {token["content"] for token in added if token["special"]}
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm" if "Digits" in str(tokenizer["pre_tokenizer"]) else "llama-bpe")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )


def _add_tensors(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for shard in sorted(checkpoint.glob("*.safetensors")):
        with safe_open(shard, "numpy") as tensors:
            for source in tensors.keys():  # noqa: SIM118  (not a dict)
                if (name := names.get_name(source, try_suffixes=(".weight",))) is None:
                    continue
                data = tensors.get_tensor(source).astype(np.float32)
                if heads := rotated.get(source.split(".")[-2]):
                    # llama.cpp rotates neighbouring rows where the checkpoint rotates halves.
                    data = data.reshape(heads, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
                if data.ndim == 2:
                    writer.add_tensor(name, gguf.quantize(data, Q8), raw_dtype=Q8)
                else:
                    writer.add_tensor(name, data)
