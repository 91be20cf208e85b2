"""Writes SmolLM2-135M-Instruct to the GGUF file named by the first argument."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (importing it teaches numpy the checkpoint's bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def fetch(name: str) -> Path:
    return Path(hf_hub_download(REPOSITORY, name))


def describe_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    setters = {
        "num_hidden_layers": writer.add_block_count,
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rope_theta": writer.add_rope_freq_base,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
    }
    for key, setter in setters.items():
        setter(config[key])


def describe_tokenizer(writer: gguf.GGUFWriter) -> None:
    fetch("tokenizer_config.json")
    path = fetch("tokenizer.json")
    tokenizer = json.loads(path.read_text(encoding="utf-8"))
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(path.parent, load_merges=True).add_to_gguf(writer)


def pair_rotary_rows(weight: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    head, row = np.divmod(np.arange(len(weight)), head_size)
    return weight[head * head_size + row // 2 + (row % 2) * (head_size // 2)]


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for source, stored in load_file(fetch("model.safetensors")).items():
        name = f"{names[source.removesuffix('.weight')]}.weight"
        weight = stored.astype(np.float32)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weight = pair_rotary_rows(weight, head_size)
        if weight.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weight, QUANTIZATION), raw_dtype=QUANTIZATION)
        else:
            writer.add_tensor(name, weight)


def main() -> None:
    config = json.loads(fetch("config.json").read_text(encoding="utf-8"))
    writer = gguf.GGUFWriter(sys.argv[1], "llama")
    describe_shape(writer, config)
    describe_tokenizer(writer)
    add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
