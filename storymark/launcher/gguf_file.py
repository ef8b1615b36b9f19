"""Turn what the user names as a local model into a GGUF file that llama.cpp can serve."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 - teaches NumPy the bfloat16 that the weights are saved in
import numpy as np
from filelock import FileLock
from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from safetensors import safe_open

from storymark_schemas.errors import InvalidInput, Unavailable
from storymark_schemas.fields import digest


def gguf_file(source: str, cache: Path) -> Path:
    """`source` is a GGUF file, or a Hugging Face repository of GGUF files or SmolLM2 weights."""
    if source.endswith(".gguf"):
        file = Path(source).expanduser()
        if not file.is_file():
            raise InvalidInput(f"STORYMARK_LOCAL_MODEL names {source}, but there is no such file.")
        return file.resolve()
    target = cache / f"{source.rpartition('/')[2]}-{digest(source)}.gguf"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            _fetch(source, target)
    return target


def _fetch(repository: str, target: Path) -> None:
    try:
        ready = [name for name in list_repo_files(repository) if name.endswith(".gguf")]
        if ready:
            # Four bits a weight is the usual trade of quality for speed on a CPU.
            name = min(ready, key=lambda name: ("q4_k_m" not in name.lower(), name))
            target.unlink(missing_ok=True)
            target.symlink_to(hf_hub_download(repository, name))
            return
        folder = snapshot_download(repository, allow_patterns=["*.safetensors", "*.json", "*.txt"])
    except Exception as error:  # The hub's client lets many unrelated types through.
        raise Unavailable(f"Cannot download the model {repository}: {error}") from error
    partial = target.with_suffix(".partial")
    _convert(Path(folder), partial)
    partial.replace(target)


def _convert(folder: Path, target: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") != "llama" or not (folder / "merges.txt").exists():
        raise InvalidInput(
            "Only SmolLM2 weights are converted here. "
            "Set STORYMARK_LOCAL_MODEL to a GGUF file or repository of this model."
        )
    writer = gguf.GGUFWriter(target, "llama")
    _describe(writer, config)
    _add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for file in sorted(folder.glob("*.safetensors")):
        with safe_open(file, "numpy") as weights:
            keys = weights.keys()
            for key in track(keys, "Converting the model, once", console=Console(stderr=True)):
                name = names.get_name(key, try_suffixes=[".weight"])
                _add_tensor(writer, str(name), weights.get_tensor(key).astype(np.float32), config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    vocabulary = json.loads((folder / "vocab.json").read_bytes())
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    control = {token["content"] for token in settings["added_tokens_decoder"].values()}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges((folder / "merges.txt").read_text("utf-8").splitlines()[1:])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def _add_tensor(
    writer: gguf.GGUFWriter, name: str, tensor: NDArray[np.float32], config: dict[str, Any]
) -> None:
    if ".attn_q." in name or ".attn_k." in name:
        # Transformers rotates the two halves of each head; llama.cpp rotates adjacent pairs.
        half = config["hidden_size"] // config["num_attention_heads"] // 2
        tensor = tensor.reshape(-1, 2, half, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    types = gguf.GGMLQuantizationType
    if tensor.ndim == 1:
        kind = types.F32
    elif name.startswith("token_embd"):
        kind = types.Q8_0  # It doubles as the output layer, where rounding hurts most.
    else:
        kind = types.Q4_0
    writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
