"""Converts a small Llama or Granite model from Hugging Face to GGUF.

Usage: convert.py REPOSITORY OUTPUT
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (importing it teaches numpy the checkpoint's bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


@dataclass(frozen=True)
class Family:
    """What llama.cpp must be told about a model that its checkpoint does not say."""

    architecture: str
    pre_tokenizer: str
    template_file: str


FAMILIES = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": Family("llama", "smollm", "tokenizer_config.json"),
    "ibm-granite/granite-4.0-350m": Family("granite", "dbrx", "chat_template.jinja"),
}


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
    if writer.arch == "granite":
        setters |= {
            "attention_multiplier": writer.add_attention_scale,
            "embedding_multiplier": writer.add_embedding_scale,
            "residual_multiplier": writer.add_residual_scale,
            "logits_scaling": writer.add_logit_scale,
        }
    for key, setter in setters.items():
        setter(config[key])


def describe_tokenizer(writer: gguf.GGUFWriter, repository: str) -> None:
    family = FAMILIES[repository]
    # SpecialVocab reads these from the directory that the tokenizer is downloaded to.
    for name in ("tokenizer_config.json", family.template_file):
        hf_hub_download(repository, name)
    path = Path(hf_hub_download(repository, "tokenizer.json"))
    tokenizer = json.loads(path.read_text(encoding="utf-8"))
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        # A control token is left out of the reply's text, where the server must find `<tool_call>`.
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(path.parent, load_merges=True).add_to_gguf(writer)


def pair_rotary_rows(weight: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    head, row = np.divmod(np.arange(len(weight)), head_size)
    return weight[head * head_size + row // 2 + (row % 2) * (head_size // 2)]


def llama_weights(repository: str) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Each weight under the name that it has in a Llama checkpoint. Granite keeps two of them as one."""
    for source, stored in load_file(hf_hub_download(repository, "model.safetensors")).items():
        name = source.removesuffix(".weight").replace("shared_mlp.output_linear", "mlp.down_proj")
        weight = stored.astype(np.float32)
        if name.endswith("shared_mlp.input_linear"):
            gate, up = np.split(weight, 2)
            yield name.replace("shared_mlp.input_linear", "mlp.gate_proj"), gate
            yield name.replace("shared_mlp.input_linear", "mlp.up_proj"), up
        else:
            yield name, weight


def add_weights(writer: gguf.GGUFWriter, repository: str, config: dict[str, Any]) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for source, weight in llama_weights(repository):
        name = f"{names[source]}.weight"
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weight = pair_rotary_rows(weight, head_size)
        if weight.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weight, QUANTIZATION), raw_dtype=QUANTIZATION)
        else:
            writer.add_tensor(name, weight)


def main() -> None:
    repository, output = sys.argv[1:]
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_text(encoding="utf-8"))
    writer = gguf.GGUFWriter(output, FAMILIES[repository].architecture)
    describe_shape(writer, config)
    describe_tokenizer(writer, repository)
    add_weights(writer, repository, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
