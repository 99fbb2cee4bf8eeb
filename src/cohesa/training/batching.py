"""Batches of samples, for any system. `packing.py` has the faster, static-shape form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cohesa.training.distributed import DistributedContext
from cohesa.training.drafting import Drafter
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import InfiniteSampler, Sample


class Batch(NamedTuple):
    parts: Sequence[Any]  # this rank's inputs to the loss, one for each accumulation step
    sample_count: int  # over all ranks
    token_count: int  # target tokens with a label, over all ranks


@dataclass
class SampleBatcher:
    sampler: InfiniteSampler
    recipe: Recipe
    distributed_context: DistributedContext
    count_tokens: Callable[[Sample], int]
    drafter: Drafter | None

    def __call__(self, position: int, step: int) -> Batch:
        samples: list[Sample] = []
        recipe, distributed_context, size = self.recipe, self.distributed_context, 0
        while (
            size < (recipe.batch_sentences or recipe.batch_tokens)
            or len(samples) < distributed_context.world_size
        ):
            samples.append(self.sampler[position + len(samples)])
            size += 1 if recipe.batch_sentences else self.count_tokens(samples[-1])
        shard = sorted(samples, key=self.count_tokens)[
            distributed_context.rank :: distributed_context.world_size
        ]
        parts = self._split_parts(self.drafter(shard, step) if self.drafter else shard)
        return Batch(parts, len(samples), sum(map(self.count_tokens, samples)))

    def _split_parts(self, samples: Sequence[Sample]) -> list[list[Sample]]:
        """Into `accumulate` parts of about as many tokens each, with similar lengths together."""
        total, offset = sum(map(self.count_tokens, samples)), 0
        parts: dict[int, list[Sample]] = {}
        for sample in samples:
            parts.setdefault(offset * self.recipe.accumulate // total, []).append(sample)
            offset += self.count_tokens(sample)
        return list(parts.values())
