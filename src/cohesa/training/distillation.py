"""Self-distillation: soft labels from the base model, except that listed words follow the reference.

A small corpus then teaches which pronoun to choose, and not its style, its domain or its errors.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.model.kv_cache import Tokens
from cohesa.model.tokenizer import SPACE_MARKER, SubwordTokenizer
from cohesa.systems.model import ModelConfig, TranslationModel
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import Sample

WordSets = Sequence[Sequence[str]]


class WordChoices:
    def __init__(self, tokenizer: SubwordTokenizer, word_sets: WordSets, tokens: Sequence[int]) -> None:
        """`tokens` are the columns of every probability matrix."""
        self.tokenizer, self.word_sets = tokenizer, word_sets
        self.columns = {token: column for column, token in enumerate(tokens)}
        self._get_word_set = cache(self._compile_word_set)

    def apply_reference(self, probabilities: Tensor, reference: Tokens, corpus_sets: WordSets = ()) -> Tensor:
        """Moves each word set's mass to the reference's word, in `probabilities` [tokens, columns]."""
        for row, set_columns in self._find_choices(reference, corpus_sets):
            if (column := self.columns.get(reference[row])) in set_columns:
                mass = probabilities[row, set_columns].sum()
                probabilities[row, set_columns] = 0
                probabilities[row, column] = mass
        return probabilities

    def _find_choices(self, tokens: Tokens, corpus_sets: WordSets) -> Iterator[tuple[int, list[int]]]:
        """Each position that spells part of a listed word, with the columns that spell its set."""
        texts = [self.tokenizer.texts.get(token, " ") for token in tokens]
        token_indices = [row for row, text in enumerate(texts) for _ in text]
        for pattern, set_columns in (self._get_word_set(*words) for words in (*self.word_sets, *corpus_sets)):
            for match in pattern.finditer("".join(texts)):
                for row in set(token_indices[match.start() : match.end()]):
                    yield row, set_columns

    def _compile_word_set(self, *words: str) -> tuple[re.Pattern[str], list[int]]:
        pattern = re.compile(rf"{SPACE_MARKER}?\b(?:{'|'.join(map(re.escape, words))})\b", re.IGNORECASE)
        return pattern, [self.columns[token] for token in self.tokenizer.encode_word_forms(words)]


class DistillationLabels:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self.base = TranslationModel(ModelConfig(base=recipe.base)).to(device)
        vocabulary_size = self.base.transformer.architecture.decoder.vocabulary
        self.choices = WordChoices(self.base.vocabulary.target, recipe.choices, range(vocabulary_size))

    @torch.no_grad()
    def __call__(self, samples: Sequence[Sample]) -> Tensor:
        """[target tokens, vocabulary]"""
        examples = [
            Example(replace(sample.example.window, context=()), sample.example.target) for sample in samples
        ]
        labels = TeacherForcedPass(self.base, examples).compute_logits().softmax(-1)
        for sample, sample_labels in zip(samples, labels.split([len(target) for _, target in examples])):
            self.choices.apply_reference(sample_labels, sample.example.target, sample.choices)
        return labels
