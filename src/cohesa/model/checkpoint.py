"""Loads a Hugging Face checkpoint, mapping its tensor names to those of `Transformer`."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from cohesa.model.config import TransformerConfig, read_architecture
from cohesa.model.files import ModelFiles
from cohesa.model.linear import FusedLinear
from cohesa.model.transformer import Transformer

WEIGHT_FILES = (
    "model.safetensors",
    "pytorch_model.bin",
    "model.safetensors.index.json",
    "pytorch_model.bin.index.json",
)

# For each module of a `Layer`, the Hugging Face modules whose tensors are concatenated into it.
T5_LAYER = {
    "self_attn.in_proj": ["0.SelfAttention.q", "0.SelfAttention.k", "0.SelfAttention.v"],
    "self_attn.out_proj": ["0.SelfAttention.o"],
    "self_attn.norm": ["0.layer_norm"],
    "cross_attn.in_proj": ["1.EncDecAttention.q"],
    "cross_kv_proj": ["1.EncDecAttention.k", "1.EncDecAttention.v"],
    "cross_attn.out_proj": ["1.EncDecAttention.o"],
    "cross_attn.norm": ["1.layer_norm"],
    "feed_forward.in_proj": ["{last}.DenseReluDense.wi"],
    "feed_forward.out_proj": ["{last}.DenseReluDense.wo"],
    "feed_forward.norm": ["{last}.layer_norm"],
}
T5_GATED_LAYER = T5_LAYER | {
    "feed_forward.in_proj": ["{last}.DenseReluDense.wi_0", "{last}.DenseReluDense.wi_1"]
}
SINUSOIDAL_LAYER = {
    "self_attn.in_proj": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "self_attn.out_proj": ["self_attn.out_proj"],
    "self_attn.norm": ["self_attn_layer_norm"],
    "cross_attn.in_proj": ["encoder_attn.q_proj"],
    "cross_kv_proj": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_attn.out_proj": ["encoder_attn.out_proj"],
    "cross_attn.norm": ["encoder_attn_layer_norm"],
    "feed_forward.in_proj": ["fc1"],
    "feed_forward.out_proj": ["fc2"],
    "feed_forward.norm": ["final_layer_norm"],
}


def build_transformer(files: ModelFiles) -> Transformer:
    """The weights are allocated but never written, so they occupy no physical memory."""
    with files.wrap_read_errors("config.json"):
        return Transformer(read_architecture(files.read_json("config.json")))


def load_transformer(files: ModelFiles) -> Transformer:
    """Return the pretrained model: frozen, in float32, on the CPU."""
    transformer = build_transformer(files)
    with files.wrap_read_errors("its weights"):
        hf_tensors = _read_tensors(files)
        converted = {
            name: _convert_tensor(name, default, hf_tensors, transformer.architecture)
            for name, default in transformer.state_dict().items()
        }
        # A tensor with several names becomes one parameter, so that it stays tied in training.
        parameters = {id(tensor): nn.Parameter(tensor) for tensor in converted.values()}
        state = {name: parameters[id(tensor)] for name, tensor in converted.items()}
        transformer.load_state_dict(state, assign=True)
    return transformer.requires_grad_(False)


def build_random_transformer(files: ModelFiles) -> Transformer:
    """Initialize the architecture of `config.json`, with tied source, target and output embeddings."""
    transformer = build_transformer(files)
    for module in transformer.modules():
        if isinstance(module, FusedLinear):
            nn.init.xavier_uniform_(module.weight)
    embedding = transformer.decoder.embedding = transformer.output.weight = transformer.encoder.embedding
    nn.init.normal_(embedding, std=transformer.architecture.d_model**-0.5)
    return transformer.requires_grad_(False)


def find_weight_files(files: ModelFiles) -> list[Path]:
    path = files.require_file(*WEIGHT_FILES)
    if path.suffix != ".json":
        return [path]
    with files.wrap_read_errors("its weights"):
        shards = set(files.read_json(path.name)["weight_map"].values())
        return [files.require_file(shard) for shard in sorted(shards)]


def _read_tensors(files: ModelFiles) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for path in find_weight_files(files):
        is_pickle = path.suffix != ".safetensors"
        tensors |= torch.load(path, map_location="cpu", weights_only=True) if is_pickle else load_file(path)
    return {name.removeprefix("model."): tensor.float() for name, tensor in tensors.items()}


def _convert_tensor(
    name: str, default: Tensor, tensors: dict[str, Tensor], config: TransformerConfig
) -> Tensor:
    def get_first(*names: str) -> Tensor:  # Tied embeddings are saved under any one of their names.
        return tensors[next((name for name in names if name in tensors), names[0])]

    is_t5 = config.family == "t5"
    match name.split("."):
        case ["output", "weight"]:
            return get_first("lm_head.weight", "decoder.embed_tokens.weight", "shared.weight")
        case ["output", "bias"]:
            return tensors.get("final_logits_bias", default).flatten()
        case [stack, "embedding"]:
            return get_first(f"{stack}.embed_tokens.weight", "shared.weight", "lm_head.weight")
        case [stack, "positions"] if is_t5:
            return tensors[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        case [stack, "positions"]:
            return tensors.get(f"{stack}.embed_positions.weight", default)
        case [stack, "norm", kind]:
            return tensors[f"{stack}.{'final_layer_norm' if is_t5 else 'layer_norm'}.{kind}"]
    stack, _, index, *path, kind = name.split(".")
    module = f"{path[0]}.norm" if path[-1].endswith("norm") else ".".join(path)
    table = T5_GATED_LAYER if config.gated else T5_LAYER if is_t5 else SINUSOIDAL_LAYER
    layer = f"{stack}.block.{index}.layer" if is_t5 else f"{stack}.layers.{index}"
    last = 1 + (stack == "decoder")  # index of T5's feed-forward sublayer
    parts = [tensors[f"{layer}.{part}.{kind}".format(last=last)] for part in table[module]]
    return torch.cat(parts) if len(parts) > 1 else parts[0]
