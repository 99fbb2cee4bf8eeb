"""Final states of context sentences: reused from their search, or computed in one forward pass."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from cohesa.model.hooks import NO_HOOKS, Hooks
from cohesa.model.kernels.attention_metadata import IntArray, flatten
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kv_cache import STATES_TABLE, DecoderSequence, KVCache
from cohesa.model.transformer import Layer, Transformer
from cohesa.systems.base import ContextPair, ContextSlots, ModelInput, Searches

ALIGNMENTS_TABLE = "alignments"  # key of the table that `AlignmentRecorder` writes


class AlignmentRecorder(Hooks):
    """Caches the output of the last cross-attention, before the residual addition."""

    def __init__(
        self, transformer: Transformer, cache: KVCache, sequences: Iterable[DecoderSequence]
    ) -> None:
        self.cache, self.slots = (
            cache,
            flatten(sequence.slots[-sequence.new_count :] for sequence in sequences),
        )
        self.last_index, last_layer = transformer.decoder.shape.layers - 1, transformer.decoder.layers[-1]
        assert isinstance(last_layer, Layer)
        self.out_proj = last_layer.cross_attn.out_proj

    def after_cross_attention(self, layer: int, queries: Tensor, result: Tensor) -> Tensor:
        if layer == self.last_index:
            self.output = self.out_proj(result)
            self.cache.write(ALIGNMENTS_TABLE, self.slots, self.output)
        return result


class ContextStates:
    """The `read_*` methods return the states [words, d_model] of all pairs, concatenated in order."""

    def __init__(
        self,
        transformer: Transformer,
        cache: KVCache,
        pairs: Sequence[ContextPair],
        finished: Searches,
        can_reuse: Callable[[ContextPair, ModelInput], bool] = lambda *_: True,
        build_hooks: Callable[[KVCache, list[ContextPair]], Hooks] = lambda *_: NO_HOOKS,
        gradients: bool = False,
    ) -> None:
        """`can_reuse(pair, window)` is True if a search of `window` gave the states that `pair` needs."""
        locations = {
            pair: (cache, search.sequences[0])
            for pair in pairs
            if (search := finished.get(pair.source))
            and pair.target in ((), search.sequences[0].tokens)
            and can_reuse(pair, search.window)
        }
        if missing := [pair for pair in pairs if pair not in locations]:
            scratch = transformer.create_cache()
            with torch.set_grad_enabled(gradients and torch.is_grad_enabled()):
                sequences = _compute_states(transformer, scratch, missing, build_hooks(scratch, missing))
            locations |= {pair: (scratch, sequence) for pair, sequence in zip(missing, sequences)}
        self.cache = cache
        self.locations = [(pair, *locations[pair]) for pair in pairs]

    def read_sources(self) -> Tensor:
        return self._read_states(
            STATES_TABLE, lambda pair, sequence: [sequence.source[index] for index in pair.source_words]
        )

    def read_targets(self, table: str = STATES_TABLE, *, predicting: bool = False) -> Tensor:
        """Return the states whose input is each word or, if `predicting`, those that predict it."""
        return self._read_states(
            table, lambda pair, sequence: [sequence.slots[index - predicting] for index in pair.target_words]
        )

    def _read_states(self, table: str, slots: Callable[[ContextPair, DecoderSequence], list[int]]) -> Tensor:
        """Read each cache once, regardless of the number of pairs."""
        by_cache: dict[KVCache, list[tuple[int, int]]] = {}  # each slot, and the index of its pair
        for index, (pair, cache, sequence) in enumerate(self.locations):
            if entries := slots(pair, sequence):
                by_cache.setdefault(cache, []).extend((slot, index) for slot in entries)
        if not by_cache:
            return self.cache.read(STATES_TABLE, flatten([]))
        parts = [cache.read(table, flatten(entries)[::2]) for cache, entries in by_cache.items()]
        pair_indices = np.concatenate([flatten(entries)[1::2] for entries in by_cache.values()])
        return gather_rows(torch.cat(parts), pair_indices.argsort(kind="stable"))


def _compute_states(
    transformer: Transformer, cache: KVCache, pairs: Sequence[ContextPair], hooks: Hooks
) -> list[DecoderSequence]:
    sources = [pair.source for pair in pairs]
    if not any(pair.target for pair in pairs):
        encoded, _ = transformer.run_encoder(sources, cache, hooks)
        return [DecoderSequence((), [], slots, 0) for slots in encoded]
    encoded = transformer.encode(sources, cache, hooks)
    sequences = [cache.start_sequence(pair.target, slots) for pair, slots in zip(pairs, encoded)]
    transformer.decode(sequences, cache, AlignmentRecorder(transformer, cache, sequences))
    return sequences


def allocate_context(
    cache: KVCache, sizes: Iterable[tuple[int, int]]
) -> tuple[list[ContextSlots], IntArray, IntArray]:
    """Allocate (source, target) `sizes`. Return the slots per item, then all source and target slots."""
    items = [ContextSlots(*map(cache.allocate_slots, size)) for size in sizes]
    return items, flatten(item.source for item in items), flatten(item.target for item in items)
