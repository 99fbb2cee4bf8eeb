"""Agreement: a small head biases the logits of a word list, using the context's mid-decoder states.

The base never sees the context, and the listed tokens keep their total probability. A finished search has
therefore already computed all the states that later sentences need.
"""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import Hooks
from cohesa.model.kernels.attention_metadata import IntArray, KeyIndices, flatten
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kv_cache import STATES_TABLE, DecoderSequence, KVCache, Tokens
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ContextPair, ContextSlots, ModelInput, SentenceState, System
from cohesa.systems.bias_head import LogitBiasHead
from cohesa.systems.layers import build_norm
from cohesa.systems.rows import get_sequences, get_target_rows, replace_rows
from cohesa.systems.states import allocate_context

MIDDLE_STATES_TABLE = "middle"  # key of the table of states at the decoder's middle layer
MAX_CACHED_STATES = 256  # sentences whose states are cached
REDECODE_THRESHOLD = 0.7  # decrease in a draft's log-probability, in nats, above which it is decoded again


class _States(NamedTuple):
    middle: Tensor
    last: Tensor


class Agreement(System):
    uses_context = freezes_base = is_logit_bias_only = True
    recipe_defaults: ClassVar[dict[str, Any]] = {"context": 2, "rank": 0}

    tokens: Tensor

    def __init__(
        self,
        config: TransformerConfig,
        width: int = 128,
        heads: int = 4,
        members: int = 1,
        strength: int = 100,
    ) -> None:
        """The `members` train independently. Inference applies `strength` percent of their mean bias."""
        super().__init__(config)
        if width % heads:
            raise TypeError(f"width={width} must be a multiple of heads={heads}")
        self.identity, self.strength = True, strength / 100
        self.layer = config.decoder.layers // 2
        self.norm = build_norm(config.d_model)
        for parameter in self.norm.parameters():  # Fixed after calibration: an update would shift every mean.
            parameter.register_hook(torch.zeros_like)
        self._build_member = partial(LogitBiasHead, config.d_model, width, heads)
        self._member_count = members
        self._state_cache: OrderedDict[tuple[Tokens, Tokens], _States] = OrderedDict()

    def set_choice_tokens(self, tokens: Sequence[int]) -> None:
        self.register_buffer("tokens", torch.tensor(tokens, dtype=torch.int64), persistent=False)
        self.members: Any = nn.ModuleList(self._build_member(len(tokens)) for _ in range(self._member_count))

    def compute_kv(self, states: Tensor, distances: IntArray) -> Tensor:
        states = self.norm(states)
        return torch.cat([member.compute_kv(states, distances) for member in self.members], 1)

    def compute_biases(self, states: Tensor, table: Tensor, keys: KeyIndices) -> Tensor:
        """[members, rows, choice tokens]"""
        states, tables = self.norm(states), table.chunk(self._member_count, 1)
        return torch.stack([member(states, kv, keys) for member, kv in zip(self.members, tables)])

    def forward(self, states: Tensor, table: Tensor, keys: KeyIndices) -> Tensor:
        return self.compute_biases(states, table, keys).mean(0) * self.strength

    def cache_final_states(self, cache: KVCache, sentence: SentenceState) -> None:
        self._cache_states(cache, sentence.window.source, sentence.sequences[0])

    def _cache_states(self, cache: KVCache, source: Tokens, sequence: DecoderSequence) -> _States:
        slots = flatten([sequence.slots])
        states = _States(
            gather_rows(cache.tables[MIDDLE_STATES_TABLE], slots),
            gather_rows(cache.tables[STATES_TABLE], slots),
        )
        self._state_cache[source, sequence.tokens] = states
        if len(self._state_cache) > MAX_CACHED_STATES:
            self._state_cache.popitem(last=False)
        return states

    def _get_states(self, transformer: Transformer, pairs: Sequence[ContextPair]) -> list[_States]:
        by_pair = {pair: cached for pair in pairs if (cached := self._state_cache.get(pair[:2]))}
        if missing := [pair for pair in dict.fromkeys(pairs) if pair not in by_pair]:
            cache = transformer.create_cache()
            sources = transformer.encode([pair.source for pair in missing], cache)
            sequences = [cache.start_sequence(pair.target, source) for pair, source in zip(missing, sources)]
            transformer.decode(sequences, cache, _MiddleStateRecorder(self.layer, cache, sequences))
            for pair, sequence in zip(missing, sequences):
                by_pair[pair] = self._cache_states(cache, pair.source, sequence)
        return [by_pair[pair] for pair in pairs]

    def aggregate_context(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> list[ContextSlots]:
        contexts = [sentence.window.context for sentence in sentences]
        distances = [get_token_distances(context) for context in contexts]
        context_slots, _, slots = allocate_context(cache, ((0, len(row)) for row in distances))
        if pairs := list(chain.from_iterable(contexts)):
            rows = torch.cat([states.middle[1:] for states in self._get_states(transformer, pairs)])
            cache.write(self, slots, self.compute_kv(rows.to(cache.precision), flatten(distances)))
        return context_slots

    def should_redecode(self, transformer: Transformer, window: ModelInput, draft: Tokens) -> bool:
        choices = {token: column for column, token in enumerate(self.tokens.tolist())}
        matches = [(index, choices[token]) for index, token in enumerate(draft) if token in choices]
        if not matches:
            return False
        draft_pair = ContextPair(window.source, (*window.start, *draft))
        *context, current = self._get_states(transformer, [*window.context, draft_pair])
        rows, columns = np.array(matches).T + np.array([[len(window.start) - 1], [0]])
        distances, precision = get_token_distances(window.context), self.norm.weight.dtype
        middle = torch.cat([*(states.middle[1:] for states in context), current.middle]).to(precision)
        table = self.compute_kv(middle, np.pad(distances, (0, len(current.middle))).astype(np.int64))
        keys = KeyIndices(np.arange(len(middle)), np.zeros_like(rows), len(distances) + rows + 1)
        logits = transformer.compute_logits(current.last[rows].to(precision))[:, self.tokens]
        delta = apply_logit_bias(logits, self(middle[len(distances) + rows], table, keys)) - logits
        return float(delta[np.arange(len(rows)), columns].sum()) < -REDECODE_THRESHOLD

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        return _BiasHooks(self, cache, sentences)

    def compute_logits(self, transformer: Transformer, states: Tensor) -> Tensor:
        d_model = transformer.architecture.d_model
        logits, bias = transformer.compute_logits(states[:, :d_model]), states[:, d_model:]
        if bias.shape[1]:
            logits[:, self.tokens] = apply_logit_bias(logits[:, self.tokens], bias)
        return logits


def apply_logit_bias(logits: Tensor, bias: Tensor) -> Tensor:
    """Add `bias` to `logits`, preserving their logsumexp. A zero bias leaves them bit-identical."""
    biased = logits + bias
    return biased + (logits.logsumexp(-1, keepdim=True) - biased.logsumexp(-1, keepdim=True))


def get_token_distances(context: Sequence[ContextPair]) -> list[int]:
    """Return the sentence distance of each context target token, except start tokens."""
    return [len(context) - index for index, pair in enumerate(context) for _ in pair.target[1:]]


class _MiddleStateRecorder(Hooks):
    def __init__(self, layer: int, cache: KVCache, sequences: Sequence[DecoderSequence]) -> None:
        self.layer, self.cache = layer, cache
        self.slots = flatten(sequence.slots[-sequence.new_count :] for sequence in sequences)

    def after_self_attention(self, layer: int, states: Tensor) -> Tensor:
        if layer == self.layer:
            self.cache.write(MIDDLE_STATES_TABLE, self.slots, states)
        return states


class _BiasHooks(_MiddleStateRecorder):
    """Appends the biases to the states if any sentence has context. Rows also attend to their sentence."""

    def __init__(self, system: Agreement, cache: KVCache, sentences: Sequence[SentenceState]) -> None:
        super().__init__(system.layer, cache, get_sequences(sentences))
        self.system = system
        active = [sentence for sentence in sentences if sentence.window.context]
        rows = zip(get_target_rows(sentences), sentences)
        self.rows = flatten(span for span, sentence in rows if sentence.window.context)
        slots = [
            [*state.aggregated_slots.target, *sequence.slots]
            for state in active
            for sequence in state.sequences
        ]
        self.keys = KeyIndices.causal(
            slots, flatten([sequence.new_count] for sequence in get_sequences(active))
        )

    def after_stack(self, states: Tensor) -> Tensor:
        if not len(self.rows):
            return states
        system, slots = self.system, self.slots[self.rows]
        middle = self.cache.read(MIDDLE_STATES_TABLE, slots)
        table = self.cache.write(system, slots, system.compute_kv(middle, np.zeros_like(slots)))
        bias = system(middle, table, self.keys)
        zeros = states.new_zeros(len(states), bias.shape[1])
        return torch.cat([states, replace_rows(zeros, self.rows, bias)], 1)
