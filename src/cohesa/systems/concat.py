"""Concatenation (Tiedemann and Scherrer 2017): previous sentences are prepended to source and target.

CoDoNMT (Lei et al. 2022) is the same model, trained with the objectives in `training/`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from cohesa.model.config import StackConfig, TransformerConfig
from cohesa.model.hooks import NO_HOOKS, Hooks
from cohesa.model.kernels.attention_metadata import (
    AttentionMetadata,
    IntArray,
    SentenceBias,
    flatten,
    get_lengths,
)
from cohesa.model.kv_cache import KVCache, Tokens
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ModelInput, SearchPlan, SentenceState, System
from cohesa.systems.rows import get_sequences

DISTANCE_COUNT = 3  # Greater sentence distances share the last gate.
SELF_GATE_INIT, CROSS_GATE_INIT = -5.0, -20.0
MAX_LENGTH_RATIO = 3  # target tokens for each source token


class Concat(System):
    uses_context = True
    needs_separator = True
    pretrained_options: ClassVar[dict[str, Any]] = {"gated": True}

    def __init__(self, config: TransformerConfig, gated: bool = False, decoding: str = "prefix") -> None:
        """`gated` biases attention across separators, so that a pretrained base starts nearly unchanged."""
        super().__init__(config)
        if decoding not in ("prefix", "window"):
            raise TypeError(f"decoding={decoding!r} must be 'prefix' or 'window'")
        self.architecture = config
        self.uses_target_context = decoding == "prefix"
        self.separator_is_start = self.gated = gated
        if gated:
            self.encoder_gate = _build_gate(config.encoder, SELF_GATE_INIT)
            self.decoder_gate = _build_gate(config.decoder, SELF_GATE_INIT)
            self.source_gate = _build_gate(config.decoder, CROSS_GATE_INIT)

    @property
    def is_input_only(self) -> bool:
        return not self.gated

    def get_gate_parameters(self) -> list[nn.Parameter]:
        return [self.encoder_gate, self.decoder_gate, self.source_gate] if self.gated else []

    def build_input(self, window: ModelInput) -> ModelInput:
        """Prepend the most recent context sentences that fit in half of `max_positions`."""
        source: Tokens = ()
        target: Tokens = ()
        for pair in reversed(window.context):
            new_source = (*pair.source[:-1], self.architecture.source_separator, *source)
            new_target = (*pair.target[len(window.start) :], self.architecture.target_separator, *target)
            if max(len(new_source), len(new_target)) > self.architecture.max_positions // 2:
                break
            source, target = new_source, new_target
        return ModelInput((*source, *window.source), (*window.start, *target))

    def plan_search(self, window: ModelInput) -> SearchPlan:
        separator, end = self.architecture.target_separator, window.source[-1]
        if self.uses_target_context:
            return SearchPlan(self.build_input(window), (SeparatorProcessor(separator, end, 0),))
        sources_only = tuple(pair._replace(target=window.start) for pair in window.context)
        joined = self.build_input(replace(window, context=sources_only))
        processor = SeparatorProcessor(separator, end, len(joined.start) - len(window.start))
        extra_tokens = MAX_LENGTH_RATIO * (len(joined.source) - len(window.source))
        return SearchPlan(ModelInput(joined.source, window.start), (processor,), extra_tokens)

    def extract_sentence_tokens(self, tokens: tuple[int, ...]) -> tuple[int, ...]:
        separator = self.architecture.target_separator
        return tokens[len(tokens) - tokens[::-1].index(separator) :] if separator in tokens else tokens

    def build_encoder_hooks(self, cache: KVCache, sentences: Sequence[SentenceState]) -> Hooks:
        if not self.gated:
            return NO_HOOKS
        indices, positions = self._locate_sources([sentence.window.source for sentence in sentences])
        bias = SentenceBias(indices, indices, self.encoder_gate)
        return _GateHooks(positions, bias, bias)

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        if not self.gated:
            return NO_HOOKS
        sequences = get_sequences(sentences)
        targets = [sequence.tokens for sequence in sequences]
        is_separator = flatten(targets) == self.architecture.target_separator
        key_sentences, positions = _locate_tokens(targets, is_separator)
        ends = get_lengths(targets).cumsum()
        rows = flatten(
            range(end - sequence.new_count, end) for end, sequence in zip(ends.tolist(), sequences)
        )
        sources, _ = self._locate_sources(
            [state.window.source for state in sentences for _ in state.sequences]
        )
        self_bias = SentenceBias(key_sentences[rows], key_sentences, self.decoder_gate)
        cross_bias = SentenceBias(self_bias.row_sentences, sources, self.source_gate)
        return _GateHooks(positions[rows], self_bias, cross_bias)

    def _locate_sources(self, sources: Sequence[Tokens]) -> tuple[IntArray, IntArray]:
        # In a source the separator closes a sentence; in the decoder's input it opens one.
        return _locate_tokens(sources, np.roll(flatten(sources) == self.architecture.source_separator, 1))


class CoDoNMT(Concat):
    recipe_defaults: ClassVar[dict[str, Any]] = {
        "mask_ratio": 0.15,
        "focus_threshold": 0.5,
        "mixing_decay": 10.0,
    }


@dataclass(frozen=True)
class SeparatorProcessor:
    """Requires exactly `remaining` more separators before the end token, and forbids empty sentences."""

    separator: int
    end: int
    remaining: int
    is_empty: bool = True

    def process_logits(self, logits: Tensor) -> None:
        # Both tokens end a sentence, so the expected one gets the probability of both.
        expected, other = (self.separator, self.end) if self.remaining else (self.end, self.separator)
        logits[expected] = -torch.inf if self.is_empty else logits[expected].logaddexp(logits[other])
        logits[other] = -torch.inf

    def advance(self, token: int) -> Self:
        if token == self.separator:
            return replace(self, remaining=self.remaining - 1, is_empty=True)
        return replace(self, is_empty=False) if self.is_empty else self

    @property
    def state(self) -> int:
        return 2 * self.remaining + self.is_empty

    def process_rows(self, logits: Tensor, states: Tensor) -> None:
        separator_logits, end_logits = logits[:, self.separator], logits[:, self.end]
        both = separator_logits.logaddexp(end_logits).masked_fill_(states % 2 == 1, -torch.inf)
        separator_logits.copy_(both.masked_fill(states < 2, -torch.inf))
        end_logits.copy_(both.masked_fill(states >= 2, -torch.inf))

    def advance_states(self, states: Tensor, tokens: Tensor) -> Tensor:
        return states // 2 * 2 - (tokens == self.separator).long()


@dataclass
class _GateHooks(Hooks):
    sentence_positions: IntArray
    self_bias: SentenceBias  # with the biases of all layers: [layers, distances, heads]
    cross_bias: SentenceBias

    def modify_positions(self, positions: IntArray) -> IntArray:
        return self.sentence_positions

    def modify_self_attention(self, layer: int, metadata: AttentionMetadata) -> AttentionMetadata:
        return replace(metadata, sentence_bias=self.self_bias._replace(bias=self.self_bias.bias[layer]))

    def modify_cross_attention(self, layer: int, metadata: AttentionMetadata) -> AttentionMetadata:
        return replace(metadata, sentence_bias=self.cross_bias._replace(bias=self.cross_bias.bias[layer]))


def _build_gate(dims: StackConfig, start: float) -> nn.Parameter:
    return nn.Parameter(torch.full((dims.layers, DISTANCE_COUNT, dims.heads), start))


def _locate_tokens(windows: Sequence[Tokens], is_first: np.ndarray) -> tuple[IntArray, IntArray]:
    """Return each token's sentence index within its window, and its position within that sentence."""
    sizes = get_lengths(windows)
    starts = sizes.cumsum() - sizes
    is_first[starts] = True
    indices = is_first.cumsum() - 1
    return indices - indices[starts].repeat(sizes), np.arange(len(is_first)) - is_first.nonzero()[0][indices]
