"""Sequence packing: joined windows go into rows of `pack_length` tokens, so every batch has one shape.

A window's source and target share a row index. Nothing here loops over samples or tokens in Python.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from torch import Tensor

from cohesa.model.kernels.attention_metadata import IntArray
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.systems.model import TranslationModel
from cohesa.training.batching import Batch
from cohesa.training.distributed import DistributedContext
from cohesa.training.focusing import draw_focused_layers
from cohesa.training.masking import select_masked_tokens
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import InfiniteSampler, PreparedCorpus
from cohesa.training.scheduled_sampling import compute_gold_probability

SOURCE, TARGET, LINKS = range(3)  # columns of `Prepared.ends`
MIN_MEAN_LENGTH = 4  # tokens of a window; with shorter ones, rows are not filled


class PackedRows[T](NamedTuple):
    """Each field is [rows, pack_length]."""

    source: T  # with mask tokens
    source_positions: T
    source_segments: T  # the same for the tokens of one window; 0 for padding
    source_is_current: T  # 0 for context
    target: T  # the decoder's input
    target_positions: T
    target_segments: T
    target_is_current: T
    labels: T
    is_mixed: T  # 1 where the model's own prediction may replace `target`


class PackedPart(NamedTuple):
    rows: Tensor  # [fields of PackedRows, rows, pack_length]
    links: Tensor  # [3, links]: row, position of the device, position of the linked token
    masked: Tensor  # [2, masked tokens]: index in the flattened rows, original token
    is_focused: Tensor  # [encoder layers]


class _Sentences(NamedTuple):
    """The sentences of some windows, oldest first. Each field is [windows, context + 1, ...]."""

    numbers: IntArray  # in the corpus
    token_counts: IntArray  # [..., 2]: the last so many tokens of each side are used
    lengths: IntArray  # [..., 2]: with the prompt and the closing token; 0 if the sentence is left out


class Packer:
    def __init__(
        self,
        sampler: InfiniteSampler,
        recipe: Recipe,
        model: TranslationModel,
        distributed_context: DistributedContext,
    ) -> None:
        assert recipe.pack_length
        self.sampler, self.recipe, self.distributed_context = sampler, recipe, distributed_context
        self.architecture, self.length = model.transformer.architecture, recipe.pack_length
        part_count = distributed_context.world_size * recipe.accumulate
        self.part_rows = math.ceil(recipe.batch_tokens / self.length / part_count)
        self.row_count = self.part_rows * part_count

    def __call__(self, position: int, step: int) -> Batch:
        """Packs the longest run of samples from `position` that fits. Every rank packs the same rows."""
        capacity, corpora = self.row_count * self.length, self.sampler.corpora
        corpus_indices, numbers = self.sampler.locate_samples(
            position + np.arange(capacity // MIN_MEAN_LENGTH)
        )
        lengths = np.empty((len(numbers), 2), np.int64)
        for index, corpus in enumerate(corpora):
            selected = corpus_indices == index
            lengths[selected] = self._select_sentences(corpus, numbers[selected]).lengths.sum(1)
        starts = pack_windows(lengths, self.row_count, self.length)

        fields = np.zeros((len(PackedRows._fields), capacity), np.int64)
        rows, rng = PackedRows(*fields), np.random.default_rng([self.recipe.seed, position])
        links, masked = [], []
        for index, corpus in enumerate(corpora):
            (windows,) = (corpus_indices[: len(starts)] == index).nonzero()
            sentences = self._select_sentences(corpus, numbers[windows])
            offsets = starts[windows, None] + sentences.lengths.cumsum(1) - sentences.lengths
            links.append(self._locate_links(corpus, sentences, offsets[..., SOURCE]))
            words = self._write_side(rows, SOURCE, corpus, sentences, offsets[..., SOURCE], windows)
            masked.append(self._mask_tokens(rows, *words, links[-1][0], rng))
            self._write_side(rows, TARGET, corpus, sentences, offsets[..., TARGET], windows)
        if self.recipe.mixing_decay:
            gold = compute_gold_probability(self.recipe.mixing_decay, position // self.sampler.epoch_size)
            rows.is_mixed[:] = (rng.random(capacity) > gold) & (rows.target_positions > 0)

        parts = self._copy_parts(fields, np.concatenate(links, 1), np.concatenate(masked, 1), step)
        return Batch(parts, len(starts), int(lengths[: len(starts), TARGET].sum()))

    def _select_sentences(self, corpus: PreparedCorpus, numbers: IntArray) -> _Sentences:
        """Each window has as many of its newest context sentences as fit in a row."""
        distances = np.arange(self.recipe.context, -1, -1)
        exists = distances <= corpus.ends[numbers, 3, None]
        numbers = np.where(exists, numbers[:, None] - distances, 0)
        token_counts = _count_items(corpus, numbers)[..., :LINKS]
        token_counts[:, :-1] = token_counts[:, :-1].clip(max=corpus.input_builder.max_context_tokens)
        lengths = token_counts + np.array([len(corpus.input_builder.tokenizer.prompt) + 1, 1])
        fits = lengths[:, ::-1].cumsum(1)[:, ::-1].max(2) <= self.length
        included = (exists & fits)[..., None]
        return _Sentences(numbers, token_counts * included, lengths * included)

    def _write_side(
        self,
        rows: PackedRows[IntArray],
        side: int,
        corpus: PreparedCorpus,
        sentences: _Sentences,
        offsets: IntArray,
        windows: IntArray,
    ) -> tuple[IntArray, IntArray]:
        """Returns the offset of each text token, and the index of its sentence."""
        direction, architecture = corpus.input_builder.tokenizer, self.architecture
        if side == SOURCE:
            tokens, positions, segments, is_current = rows[:4]
            prompt, separator, array = direction.prompt, architecture.source_separator, "source"
        else:
            positions, segments, is_current, tokens = rows[5:9]
            prompt, separator, array = (), architecture.target_separator, "target"
        lengths, counts = sentences.lengths[..., side], sentences.token_counts[..., side]

        owners, indices = _expand_ranges(counts)
        words = offsets.ravel()[owners] + len(prompt) + indices
        first_tokens = corpus.ends[sentences.numbers, side] - counts
        tokens[words] = corpus.arrays[array][first_tokens.ravel()[owners] + indices]
        for index, token in enumerate(prompt):
            tokens[offsets[lengths > 0] + index] = token
        last_tokens = offsets + lengths - 1
        tokens[last_tokens[lengths > 0]] = separator
        tokens[last_tokens[:, -1]] = direction.end

        window_indices, window_positions = _expand_ranges(lengths.sum(1))
        slots = offsets[window_indices, 0] + window_positions
        positions[slots], segments[slots] = window_positions, windows[window_indices] + 1
        is_current[slots] = slots >= offsets[window_indices, -1]
        if side == TARGET:
            rows.target[slots] = np.where(window_positions, tokens[slots - 1], direction.start[0])
        return words, owners

    def _locate_links(self, corpus: PreparedCorpus, sentences: _Sentences, offsets: IntArray) -> IntArray:
        """[2, links]: the offsets of the device and of the linked token."""
        numbers, item_counts = sentences.numbers[:, -1], _count_items(corpus, sentences.numbers)
        link_counts = item_counts[:, -1, LINKS] // 3 * self.recipe.uses_links
        windows, indices = _expand_ranges(link_counts)
        first_links = corpus.ends[numbers, LINKS] // 3 - link_counts
        token, distance, other = corpus.arrays["links"].reshape(-1, 3)[first_links[windows] + indices].T
        earlier = windows, -1 - distance, SOURCE
        other = other - (item_counts[earlier] - sentences.token_counts[earlier])  # negative if truncated
        links = np.stack([offsets[windows, -1] + token, offsets[earlier[:2]] + other])
        return links[:, other >= 0] + len(corpus.input_builder.tokenizer.prompt)

    def _mask_tokens(
        self,
        rows: PackedRows[IntArray],
        words: IntArray,
        sentences: IntArray,
        devices: IntArray,
        rng: np.random.Generator,
    ) -> IntArray:
        """[2, masked tokens]: the offsets and the original tokens."""
        recipe = self.recipe
        maskable = (rows.source_is_current[words] | recipe.mask_context) * (recipe.mask_ratio > 0) > 0
        words, sentences = words[maskable], sentences[maskable]
        is_device, all_devices = np.isin(words, devices), recipe.mask_all_devices
        chosen = words[
            select_masked_tokens(sentences, is_device, recipe.mask_ratio, rng, all_devices=all_devices)
        ]
        masked = np.stack([chosen, rows.source[chosen]])
        rows.source[chosen] = self.architecture.mask
        return masked

    def _copy_parts(self, fields: IntArray, links: IntArray, masked: IntArray, step: int) -> list[PackedPart]:
        """This rank's rows. The copies are asynchronous, so the host packs while the device trains."""
        layer_count, size = self.architecture.encoder.layers, self.part_rows * self.length
        is_focused = np.isin(np.arange(layer_count), draw_focused_layers(self.recipe, step, layer_count))
        parts = []
        for index in range(
            self.distributed_context.rank,
            self.row_count // self.part_rows,
            self.distributed_context.world_size,
        ):
            devices, linked = links[:, links[0] // size == index] % size
            offsets, tokens = masked[:, masked[0] // size == index]
            arrays = (
                fields[:, index * size : (index + 1) * size].reshape(-1, self.part_rows, self.length),
                np.stack([*np.divmod(devices, self.length), linked % self.length]),
                np.stack([offsets % size, tokens]),
                is_focused,
            )
            parts.append(
                PackedPart(*(copy_to_device(array, self.distributed_context.device) for array in arrays))
            )
        return parts


@njit(cache=True)
def pack_windows(lengths: IntArray, row_count: int, row_length: int) -> IntArray:
    """First-fit decreasing, for the longest prefix of `lengths` [windows, 2] that it can place.

    Returns [prefix, 2]: each window's source and target offset in the flattened rows.
    """
    count, capacity = 0, np.full(2, row_count * row_length)
    while count < len(lengths) and (lengths[count] <= capacity).all():
        capacity -= lengths[count]
        count += 1
    while True:
        used, starts = np.zeros((row_count, 2), np.int64), np.empty((count, 2), np.int64)
        for window in np.argsort(-lengths[:count].sum(1), kind="mergesort"):
            source, target, row = lengths[window, SOURCE], lengths[window, TARGET], 0
            while (
                row < row_count and max(used[row, SOURCE] + source, used[row, TARGET] + target) > row_length
            ):
                row += 1
            if row == row_count:
                break
            for side in SOURCE, TARGET:
                starts[window, side] = row * row_length + used[row, side]
                used[row, side] += lengths[window, side]
        else:
            return starts
        count -= 1 + count // 256


def _count_items(corpus: PreparedCorpus, numbers: IntArray) -> IntArray:
    """[..., 3]: the items that each sentence has in the source, target and link arrays."""
    return corpus.ends[numbers, :3] - corpus.ends[numbers - 1, :3] * (numbers > 0)[..., None]


def _expand_ranges(counts: IntArray) -> tuple[IntArray, IntArray]:
    """Concatenates `range(count)` for all `counts`. Returns each item's flat range index, and its value."""
    counts = counts.ravel()
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
