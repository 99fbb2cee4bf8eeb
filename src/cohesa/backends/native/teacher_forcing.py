"""Teacher forcing, which training, scoring and alignment share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import NamedTuple

import torch
from torch import Tensor

from cohesa.model.hooks import Hooks
from cohesa.model.kernels.attention_metadata import flatten
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.systems.base import ModelInput, SentenceState
from cohesa.systems.model import TranslationModel


class Example(NamedTuple):
    window: ModelInput
    target: tuple[int, ...]  # ends with the end token


class TeacherForcedPass:
    """Encodes on construction. The decoder can then be run any number of times."""

    def __init__(
        self,
        model: TranslationModel,
        examples: Sequence[Example],
        wrap_hooks: Callable[[Hooks], Hooks] | None = None,
    ) -> None:
        """`wrap_hooks` wraps the encoder's hooks. Without it, a shared source is encoded once."""
        self.model, self.transformer, system = model, model.transformer, model.system
        self.cache = self.transformer.create_cache()
        self.targets = [example.target for example in examples]
        windows = [system.build_input(example.window) for example in examples]
        pairs = list(dict.fromkeys(chain.from_iterable(window.context for window in windows)))
        context_slots = (
            dict(zip(pairs, system.encode_context(self.transformer, self.cache, pairs, {}))) if pairs else {}
        )

        keys = range(len(windows)) if wrap_hooks else [replace(window, start=()) for window in windows]
        distinct = dict(zip(keys, windows))
        sentences = [
            SentenceState(window, [context_slots[pair] for pair in window.context], ())
            for window in distinct.values()
        ]
        gathered = system.aggregate_context(self.transformer, self.cache, sentences)
        encoded = {
            key: sentence._replace(aggregated_slots=slots)
            for key, sentence, slots in zip(distinct, sentences, gathered)
        }
        hooks = system.build_encoder_hooks(self.cache, list(encoded.values()))
        sources = [sentence.window.source for sentence in encoded.values()]
        slots = dict(
            zip(
                encoded,
                self.transformer.encode(sources, self.cache, wrap_hooks(hooks) if wrap_hooks else hooks),
            )
        )

        self.sequences = [
            self.cache.start_sequence(window.start + target[:-1], slots[key])
            for key, window, target in zip(keys, windows, self.targets)
        ]
        self.sentences = [
            encoded[key]._replace(window=window, sequences=[run])
            for key, window, run in zip(keys, windows, self.sequences)
        ]
        self.hooks = system.build_decoder_hooks(self.transformer, self.cache, self.sentences)
        # The rows that predict a target token, and not one that was given.
        ends = accumulate(run.new_count for run in self.sequences)
        self.rows = flatten(range(end - len(target), end) for end, target in zip(ends, self.targets))

    def compute_states(self, hooks: Hooks | None = None) -> Tensor:
        return gather_rows(
            self.transformer.decode(self.sequences, self.cache, hooks or self.hooks), self.rows
        )

    def compute_logits(self) -> Tensor:
        """[target tokens, vocabulary]"""
        return self.model.compute_logits(self.compute_states()).float()

    def compute_scores(self) -> list[float]:
        """The log-probability of each target."""
        logits = self.compute_logits()
        tokens = copy_to_device(flatten(self.targets), logits.device)
        losses = torch.nn.functional.cross_entropy(logits, tokens, reduction="none").cpu()
        return [-float(part.sum()) for part in losses.split([len(target) for target in self.targets])]
