"""Training-free context for any sentence-level model.

On a joined window, such a model scores tokens well, but stops early or repeats sentences. So the
sentence-level pass proposes candidates and decides when to stop; a pass over the window rescores them.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import Hooks
from cohesa.model.kernels.attention_metadata import IntArray, flatten
from cohesa.model.kernels.ops import top_k
from cohesa.model.kv_cache import DecoderSequence, KVCache, Slots
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ContextSlots, ModelInput, SentenceState, System
from cohesa.systems.rows import get_target_rows, replace_rows

CANDIDATE_MARGIN = 2.0  # maximum distance of a candidate from the best logit, in nats
MAX_CANDIDATES = 8
MAX_CONTEXT_TOKENS = 64  # With more source tokens, the model starts to translate the context again.


class Guided(System):
    uses_context = True

    def __init__(self, config: TransformerConfig, end: int) -> None:
        super().__init__(config)
        self.end, self.max_positions = end, config.max_positions

    def build_input(self, window: ModelInput) -> ModelInput:
        """Keep the most recent context sentences that fit in MAX_CONTEXT_TOKENS."""
        size, count = 0, 0
        for pair in reversed(window.context):
            size += max(len(pair.source) - window.prompt, len(pair.target) // 2)
            count += size <= min(MAX_CONTEXT_TOKENS, self.max_positions // 8)
        return replace(window, context=window.context[len(window.context) - count :])

    def aggregate_context(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> list[ContextSlots]:
        """Encode each joined window, and prefill the decoder with its context targets."""
        windows = [sentence.window for sentence in sentences if sentence.window.context]
        if not windows:
            return [ContextSlots() for _ in sentences]
        window_cache = _WindowCache(cache)
        sources = transformer.encode([_join_source(window) for window in windows], window_cache)
        prefixes = (_join_target(window)[:-1] for window in windows)
        sequences = list(map(window_cache.start_sequence, prefixes, sources))
        transformer.decode(sequences, window_cache)
        aggregated = (ContextSlots(sequence.source, sequence.slots) for sequence in sequences)
        return [next(aggregated) if sentence.window.context else ContextSlots() for sentence in sentences]

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        return _WindowHooks(transformer, _WindowCache(cache), sentences)

    def compute_logits(self, transformer: Transformer, states: Tensor) -> Tensor:
        sentence_states, window_states = states.chunk(2, 1)
        logits = transformer.compute_logits(sentence_states)
        values, tokens = top_k(logits, min(MAX_CANDIDATES, logits.shape[1]))
        is_candidate = (values >= values[:, :1] - CANDIDATE_MARGIN) & (tokens != self.end)
        has_context = (sentence_states != window_states).any(1)
        (rows,) = ((is_candidate.sum(1) > 1) & has_context).nonzero(as_tuple=True)
        if len(rows):
            tokens, excluded = tokens[rows], ~is_candidate[rows]
            original = logits[rows[:, None], tokens]
            rescored = transformer.compute_logits(window_states[rows]).gather(1, tokens)
            log_mass = original.masked_fill(excluded, -torch.inf).logsumexp(1, keepdim=True)
            rescored = rescored.masked_fill(excluded, -torch.inf).log_softmax(1) + log_mass
            logits[rows[:, None], tokens] = torch.where(excluded, original, rescored)
        return logits


def _join_source(window: ModelInput) -> tuple[int, ...]:
    context = (token for pair in window.context for token in pair.source[window.prompt : -1])
    return (*window.source[: window.prompt], *context, *window.source[window.prompt :])


def _join_target(window: ModelInput) -> tuple[int, ...]:
    return (*window.start, *(token for pair in window.context for token in pair.target[len(window.start) :]))


class _WindowCache(KVCache):
    """A view of a KV cache with the same slots, but separate tables."""

    def __init__(self, cache: KVCache) -> None:
        self.inner = cache

    def allocate_slots(self, count: int) -> Slots:
        return self.inner.allocate_slots(count)

    def write(self, name: Hashable, slots: IntArray, rows: Tensor) -> Tensor:
        return self.inner.write((Guided, name), slots, rows)

    def get_table(self, name: Hashable) -> Tensor:
        return self.inner.get_table((Guided, name))


class _WindowHooks(Hooks):
    """Appends each row's state in the joined window to its sentence-level state."""

    def __init__(
        self, transformer: Transformer, cache: _WindowCache, sentences: Sequence[SentenceState]
    ) -> None:
        self.transformer, self.cache, self.sequences, rows = transformer, cache, [], []
        for sentence_rows, (window, _, sequences, aggregated) in zip(get_target_rows(sentences), sentences):
            prefix_length, row = len(window.start), sentence_rows.start
            for sequence in sequences if window.context else ():
                # The last context target token replaces the last token of `window.start`.
                tokens = (*_join_target(window), *sequence.tokens[prefix_length:])
                slots = [*aggregated.target, *sequence.slots[prefix_length - 1 :]]
                new_count = min(sequence.new_count, len(sequence.slots) - prefix_length + 1)
                self.sequences.append(DecoderSequence(tokens, slots, list(aggregated.source), new_count))
                row += sequence.new_count
                rows.append(range(row - new_count, row))
        self.rows = flatten(rows)

    def after_stack(self, states: Tensor) -> Tensor:
        if not self.sequences:
            return torch.cat([states, states], 1)
        window_states = self.transformer.decode(self.sequences, self.cache)
        return torch.cat([states, replace_rows(states, self.rows, window_states)], 1)
