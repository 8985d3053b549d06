"""Download of a model's weights, and their conversion to a GGUF file in the user's cache."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from filelock import FileLock
from gguf.utility import SafetensorsLocal
from huggingface_hub import cached_assets_path, snapshot_download
from numpy.typing import NDArray

from leitai.core.errors import UnavailableError

_DOWNLOADED_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def ensure_gguf_file(repository: str) -> Path:
    """Return the GGUF file for a Hugging Face `repository`. Only the first call needs a network."""
    cache_directory = cached_assets_path("leitai", "demo", "gguf")
    gguf_file = cache_directory / f"{repository.partition('/')[2]}-Q8_0.gguf"
    with FileLock(gguf_file.with_suffix(".lock")):
        if not gguf_file.exists():
            model_directory = _download_model(repository)
            print(f"Converting it to {gguf_file}", file=sys.stderr)
            partial_file = gguf_file.with_suffix(".partial")
            convert_to_gguf(model_directory, partial_file)
            with partial_file.open("r+b") as stream:
                os.fsync(stream.fileno())
            partial_file.replace(gguf_file)
    return gguf_file


def _download_model(repository: str) -> Path:
    print(f"Downloading {repository} (first start only)", file=sys.stderr)
    try:
        return Path(snapshot_download(repository, allow_patterns=_DOWNLOADED_FILES))
    except Exception as error:
        # huggingface_hub propagates the errors of whichever HTTP library it uses.
        raise UnavailableError(
            "Could not download {repository}: {detail}\n"
            "Check the connection and the free disk space, or set HF_ENDPOINT to a mirror of "
            "Hugging Face. Then run the demo again.",
            code="demo_download_failed",
            repository=repository,
            detail=error,
        ) from error


def convert_to_gguf(model_directory: Path, gguf_file: Path) -> None:
    """Write the model in `model_directory` to `gguf_file`, with 8-bit weights."""
    config = json.loads((model_directory / "config.json").read_bytes())
    writer = gguf.GGUFWriter(gguf_file, "llama")
    _add_hyperparameters(writer, config)
    _add_tokenizer(writer, model_directory)
    _add_weights(writer, model_directory, config)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, model_directory: Path) -> None:
    tokenizer = json.loads((model_directory / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special_tokens = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if token in special_tokens else gguf.TokenType.NORMAL
            for token in tokens
        ]
    )
    gguf.SpecialVocab(model_directory, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_weights(writer: gguf.GGUFWriter, model_directory: Path, config: dict[str, Any]) -> None:
    tensor_name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_count_by_projection = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    with SafetensorsLocal(model_directory / "model.safetensors") as tensors:
        for name, tensor in tensors.items():
            tensor_type = gguf.GGMLQuantizationType[tensor.dtype]
            weights = gguf.dequantize(tensor.mmap_bytes(), tensor_type).reshape(tensor.shape)
            layer = name.removesuffix(".weight")
            if head_count := head_count_by_projection.get(layer.rpartition(".")[2]):
                weights = _interleave_halves(weights, head_count)
            tensor_type = gguf.GGMLQuantizationType["Q8_0" if weights.ndim > 1 else "F32"]
            writer.add_tensor(
                f"{tensor_name_map[layer]}.weight",
                gguf.quantize(weights, tensor_type),
                raw_dtype=tensor_type,
            )


def _interleave_halves(weights: NDArray[np.float32], head_count: int) -> NDArray[np.float32]:
    """Interleave the two halves of the rows of each attention head.

    llama.cpp's rotary embedding pairs adjacent rows, whereas transformers pairs the two halves.
    """
    return (
        weights.reshape(head_count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    )
