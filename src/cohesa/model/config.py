"""The hyperparameters of an encoder-decoder, parsed from a Hugging Face `config.json`."""

from dataclasses import dataclass
from typing import Any, Literal

from cohesa.errors import CohesaError
from cohesa.model.kernels.reference import Activation

Family = Literal["t5", "marian", "m2m_100"]

ACTIVATIONS = {
    "relu": Activation.RELU,
    "swish": Activation.SWISH,
    "silu": Activation.SWISH,
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELU_TANH,
}


@dataclass(frozen=True)
class StackConfig:
    layers: int
    heads: int
    inner_dim: int  # heads * head dimension
    feed_forward: int
    vocabulary: int


@dataclass(frozen=True)
class TransformerConfig:
    family: Family
    d_model: int
    encoder: StackConfig
    decoder: StackConfig
    activation: Activation
    gated: bool = False
    sparse: bool = False  # True if only a few percent of the ReLU's outputs are positive
    biases: bool = True  # in linear layers and norms; a norm without one is an RMS norm
    norm_first: bool = True
    epsilon: float = 1e-5
    embedding_scale: float = 1.0
    scaled_attention: bool = True
    output_scale: float = 1.0
    output_bias: bool = False
    position_buckets: int = 0  # for relative position biases; 0 selects sinusoidal positions
    max_relative_distance: int = 0
    first_position: int = 0
    max_positions: int = 512  # of the source, and of the target

    # The IDs of the tokens that `Transformer.add_tokens` adds.
    @property
    def source_separator(self) -> int:
        return self.encoder.vocabulary

    @property
    def target_separator(self) -> int:
        return self.decoder.vocabulary

    @property
    def mask(self) -> int:
        return self.encoder.vocabulary + 1


def read_architecture(config: dict[str, Any]) -> TransformerConfig:
    family = config.get("model_type")
    if family == "t5":
        return _parse_t5(config)
    if family in ("marian", "m2m_100"):
        return _parse_sinusoidal(family, config)
    raise CohesaError(f"Models of type {family!r} are not supported. Use a T5, Marian, M2M100 or NLLB model.")


def _parse_t5(config: dict[str, Any]) -> TransformerConfig:
    def build_stack(layers: int) -> StackConfig:
        heads = config["num_heads"]
        return StackConfig(layers, heads, heads * config["d_kv"], config["d_ff"], config["vocab_size"])

    feed_forward = config.get("feed_forward_proj", "relu")
    activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    scales_output = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    return TransformerConfig(
        "t5",
        config["d_model"],
        build_stack(config["num_layers"]),
        build_stack(config.get("num_decoder_layers") or config["num_layers"]),
        ACTIVATIONS[activation],
        gated=feed_forward.startswith("gated-"),
        sparse=feed_forward == "relu",
        biases=False,
        epsilon=config.get("layer_norm_epsilon", 1e-6),
        scaled_attention=False,
        output_scale=config["d_model"] ** -0.5 if scales_output else 1.0,
        position_buckets=config.get("relative_attention_num_buckets", 32),
        max_relative_distance=config.get("relative_attention_max_distance", 128),
    )


def _parse_sinusoidal(family: Family, config: dict[str, Any]) -> TransformerConfig:
    d_model, is_marian = config["d_model"], family == "marian"

    def build_stack(side: str, vocabulary: int) -> StackConfig:
        layers, heads = config[f"{side}_layers"], config[f"{side}_attention_heads"]
        return StackConfig(layers, heads, d_model, config[f"{side}_ffn_dim"], vocabulary)

    has_separate_vocabularies = not config.get("share_encoder_decoder_embeddings", True)
    return TransformerConfig(
        family,
        d_model,
        build_stack("encoder", config["vocab_size"]),
        build_stack("decoder", config["decoder_vocab_size" if has_separate_vocabularies else "vocab_size"]),
        ACTIVATIONS[config.get("activation_function", "gelu" if is_marian else "relu")],
        norm_first=config.get("norm_first", not is_marian),  # only in models trained from scratch
        embedding_scale=d_model**0.5 if config.get("scale_embedding", not is_marian) else 1.0,
        output_bias=is_marian,
        first_position=0 if is_marian else config.get("pad_token_id", 1) + 1,
        max_positions=config.get("max_position_embeddings", 1024),
    )
