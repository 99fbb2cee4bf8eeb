"""Logits processors: they modify a hypothesis's logits [vocabulary] before the softmax."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from cohesa.backends.protocol import TranslationRequest
from cohesa.model.kv_cache import Tokens
from cohesa.model.tokenizer import SubwordTokenizer
from cohesa.systems.base import LogitsProcessor

# Maps the tokens of each hypothesis to a logit bias: [hypotheses, vocabulary].
Scorer = Callable[[Sequence[Tokens]], Tensor]


@dataclass(frozen=True)
class ForcedPrefixProcessor:
    tokens: tuple[int, ...]

    def process_logits(self, logits: Tensor) -> None:
        if self.tokens:
            logits.fill_(-torch.inf)[self.tokens[0]] = 0

    def advance(self, token: int) -> Self:
        return replace(self, tokens=self.tokens[1:]) if self.tokens else self


@dataclass(frozen=True)
class SuppressTokensProcessor:
    tokens: tuple[int, ...]

    def process_logits(self, logits: Tensor) -> None:
        logits[list(self.tokens)] = -torch.inf

    def advance(self, token: int) -> Self:
        return self


@dataclass(frozen=True)
class NoRepeatNGramProcessor:
    """Bans each token that would repeat an n-gram of `size` in `tokens`."""

    size: int
    tokens: tuple[int, ...] = ()

    def process_logits(self, logits: Tensor) -> None:
        tokens, prefix_length = self.tokens, self.size - 1
        prefix = tokens[len(tokens) - prefix_length :]
        logits[
            [
                tokens[end]
                for end in range(prefix_length, len(tokens))
                if tokens[end - prefix_length : end] == prefix
            ]
        ] = -torch.inf

    def advance(self, token: int) -> Self:
        return replace(self, tokens=(*self.tokens, token))


def build_logits_processors(
    request: TranslationRequest, tokenizer: SubwordTokenizer
) -> tuple[LogitsProcessor, ...]:
    """Implement `request.hints` for the target `tokenizer`. Only single-token words can be banned."""
    hints, processors = request.hints, list[LogitsProcessor]()
    if hints.prefix:
        processors.append(ForcedPrefixProcessor(tuple(tokenizer.encode(hints.prefix))))
    if hints.banned_words:
        words = map(tokenizer.encode, hints.banned_words)
        processors.append(SuppressTokensProcessor(tuple(tokens[0] for tokens in words if len(tokens) == 1)))
    if hints.no_repeat_ngram_size:
        source_tokens = tokenizer.encode(request.text) if hints.ban_source_ngrams else ()
        processors.append(NoRepeatNGramProcessor(hints.no_repeat_ngram_size, tuple(source_tokens)))
    return tuple(processors)
