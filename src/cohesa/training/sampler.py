"""An infinite shuffled sampler. Its state is one integer position, so it resumes exactly."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.teacher_forcing import Example
from cohesa.errors import CohesaError
from cohesa.model.kernels.attention_metadata import IntArray
from cohesa.systems.model import TranslationModel
from cohesa.training.preparation import ARRAYS, prepare_corpus
from cohesa.training.recipe import CorpusConfig, Recipe

FEISTEL_ROUNDS = 4


class Sample(NamedTuple):
    example: Example
    # A position in the window's source, a sentence distance, and a position in that pair's source.
    links: list[tuple[int, int, int]]
    seed: str = ""
    epoch: int = 0
    input_builder: InputBuilder | None = None  # that built `example`
    choices: Sequence[Sequence[str]] = ()  # of its corpus


class PreparedCorpus:
    def __init__(self, data: CorpusConfig, recipe: Recipe, model: TranslationModel) -> None:
        self.input_builder, self.choices = InputBuilder(model, data.source, data.target), data.choices
        self.directory = prepare_corpus(data, recipe, self.input_builder)
        self.arrays = {name: _map_array(self.directory / name, dtype) for name, dtype in ARRAYS.items()}
        self.ends = self.arrays["ends"].reshape(-1, 4)

    def get_sample(self, sentence_index: int) -> Sample:
        distances = range(1, 1 + min(self.input_builder.source_context_size, self.ends[sentence_index, 3]))
        earlier = [self._read_sentence(sentence_index - distance) for distance in distances]
        context = [
            self.input_builder.build_pair_from_tokens(source, target)
            for source, target, _ in reversed(earlier)
        ]
        source, target, triples = self._read_sentence(sentence_index)
        prompt, links = len(self.input_builder.tokenizer.prompt), []
        for token, distance, linked_token in zip(triples[::3], triples[1::3], triples[2::3]):
            truncated_count = max(0, len(earlier[distance - 1][0]) - self.input_builder.max_context_tokens)
            if linked_token >= truncated_count:
                links.append((prompt + token, distance, prompt + linked_token - truncated_count))
        return Sample(
            self.input_builder.build_example_from_tokens(source, target, context),
            links,
            input_builder=self.input_builder,
            choices=self.choices,
        )

    def _read_sentence(self, sentence_index: int) -> list[list[int]]:
        starts = self.ends[sentence_index - 1] if sentence_index else (0, 0, 0)
        parts = zip(("source", "target", "links"), starts, self.ends[sentence_index])
        return [self.arrays[name][start:end].tolist() for name, start, end in parts]


class InfiniteSampler:
    """An epoch takes each corpus `weight` times, and oversamples by `context_boost`."""

    def __init__(self, recipe: Recipe, model: TranslationModel) -> None:
        self.seed = recipe.seed
        self.corpora = [PreparedCorpus(data, recipe, model) for data in recipe.train]
        self.pools = [
            (index, corpus.arrays[name], round(len(corpus.arrays[name]) * data.weight * factor))
            for index, (corpus, data) in enumerate(zip(self.corpora, recipe.train))
            for name, factor in (("usable", 1), ("needy", recipe.context_boost - 1))
        ]
        self.starts = [0, *accumulate(size for *_, size in self.pools)]
        self.epoch_size = self.starts[-1]
        if not self.epoch_size:
            raise CohesaError(
                "No training pair is usable. Give documents of two or more sentences, one a row."
            )

    def __getitem__(self, position: int) -> Sample:
        corpus, sentence_index = self.locate_samples(np.array([position]))[:, 0].tolist()
        sample = self.corpora[corpus].get_sample(sentence_index)
        return sample._replace(seed=f"{self.seed} {position}", epoch=position // self.epoch_size)

    def locate_samples(self, positions: IntArray) -> IntArray:
        """[2, positions]: the index of each sample's corpus, and of its sentence in that corpus."""
        epochs, offsets = np.divmod(positions, self.epoch_size)
        for epoch in np.unique(epochs).tolist():
            selected = epochs == epoch
            offsets[selected] = permute_indices(offsets[selected], self.epoch_size, f"{self.seed} {epoch}")
        pools = np.searchsorted(self.starts, offsets, "right") - 1
        locations = np.empty((2, len(positions)), np.int64)
        for pool in np.unique(pools).tolist():
            (corpus, sentence_indices, size), selected = self.pools[pool], pools == pool
            # With a weight below one, each epoch goes on where the last one stopped.
            drawn = (epochs[selected] * size + offsets[selected] - self.starts[pool]) % len(sentence_indices)
            locations[0, selected] = corpus
            locations[1, selected] = sentence_indices[
                permute_indices(drawn, len(sentence_indices), f"{self.seed}")
            ]
        return locations


def permute_indices(indices: IntArray, size: int, key: str) -> IntArray:
    """Applies a random permutation of `range(size)`: a Feistel network with cycle walking."""
    bits = (size.bit_length() + 1) // 2
    permuted, pending = indices.copy(), np.arange(len(indices))
    while len(pending):
        left, right = np.divmod(permuted[pending], 1 << bits)
        for table in _build_round_tables(key, bits):
            left, right = right, left ^ table[right]
        permuted[pending] = left << bits | right
        pending = pending[permuted[pending] >= size]
    return permuted


@lru_cache(64)
def _build_round_tables(key: str, bits: int) -> IntArray:
    """[FEISTEL_ROUNDS, 2 ** bits]"""
    messages = (f"{key} {step} {value}" for step in range(FEISTEL_ROUNDS) for value in range(1 << bits))
    digests = b"".join(hashlib.blake2b(message.encode(), digest_size=8).digest() for message in messages)
    return (np.frombuffer(digests, ">u8") % (1 << bits)).astype(np.int64).reshape(FEISTEL_ROUNDS, -1)


def _map_array(path: Path, dtype: type) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)
