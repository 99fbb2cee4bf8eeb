"""Tokenizes sentences and their context into model inputs."""

import re
from collections.abc import Iterable, Set
from functools import lru_cache

from cohesa.backends.native.teacher_forcing import Example
from cohesa.model.kv_cache import Tokens
from cohesa.systems.base import ContextPair, ModelInput
from cohesa.systems.model import TranslationModel

MAX_CONTEXT_TOKENS = 128  # per side of a context sentence, counted from its end
MAX_CACHED_PAIRS = 2048  # Each is the context of several sentences.
MAX_LENGTH_RATIO, MAX_LENGTH_OFFSET = 3, 36  # max_new_tokens = ratio * source tokens + offset


class InputBuilder:
    def __init__(
        self, model: TranslationModel, source: str, target: str, context_size: int | None = None
    ) -> None:
        """`context_size` counts preceding sentences, and defaults to the model's setting."""
        self.context_size = model.config.context if context_size is None else context_size
        # Twice as many sources are needed if each context sentence is encoded with its own context.
        self.source_context_size = self.context_size * (1 + model.system.uses_nested_context)
        self.tokenizer = model.get_pair_tokenizer(source, target)
        self.max_positions = model.transformer.architecture.max_positions
        self.max_context_tokens = min(MAX_CONTEXT_TOKENS, self.max_positions // 4)
        self.cues = frozenset(model.config.cues)
        self.encode_pair = lru_cache(MAX_CACHED_PAIRS)(self._encode_pair)

    def needs_context(self, source: str) -> bool:
        return not self.cues or has_cue(source, self.cues)

    def _encode_pair(self, source: str, target: str) -> ContextPair:
        return self.build_pair_from_tokens(
            self.tokenizer.source.encode(source), self.tokenizer.target.encode(target)
        )

    def build_pair_from_tokens(self, source: Tokens, target: Tokens) -> ContextPair:
        tokenizer, max_tokens = self.tokenizer, self.max_context_tokens
        source, target = source[-max_tokens:], target[-max_tokens:]
        return ContextPair(
            (*tokenizer.prompt, *source, tokenizer.end),
            (*tokenizer.start, *target),
            _get_word_positions(source, len(tokenizer.prompt), tokenizer.source.unknown),
            _get_word_positions(target, len(tokenizer.start), tokenizer.target.unknown),
        )

    def build_input(self, source: str, context: Iterable[ContextPair]) -> ModelInput:
        tokens = self.tokenizer.source.encode(source)
        return self.build_example_from_tokens(
            tokens, (), context if self.needs_context(source) else ()
        ).window

    def build_example(self, source: str, target: str, context: Iterable[ContextPair]) -> Example:
        tokens = self.tokenizer.source.encode(source), self.tokenizer.target.encode(target)
        return self.build_example_from_tokens(*tokens, context if self.needs_context(source) else ())

    def build_example_from_tokens(
        self, source: Tokens, target: Tokens, context: Iterable[ContextPair]
    ) -> Example:
        tokenizer = self.tokenizer
        model_input = ModelInput(
            (*tokenizer.prompt, *source, tokenizer.end),
            tokenizer.start,
            self._build_context(context),
            prompt=len(tokenizer.prompt),
        )
        return Example(model_input, (*target, tokenizer.end))

    def get_max_new_tokens(self, source: Tokens) -> int:
        """`source` includes the prompt and the end token."""
        return MAX_LENGTH_RATIO * (len(source) - len(self.tokenizer.prompt)) + MAX_LENGTH_OFFSET

    def fits_max_length(self, example: Example) -> bool:
        """A sentence may use half of the positions. A system may fill the rest with context."""
        model_input, target = example
        return max(len(model_input.source), len(model_input.start) + len(target)) <= self.max_positions // 2

    def _build_context(self, context: Iterable[ContextPair]) -> tuple[ContextPair, ...]:
        pairs = tuple(context)
        if self.source_context_size == self.context_size:
            return pairs
        sources = tuple(pair.without_target() for pair in pairs)
        nested = (
            pair._replace(nested_context=sources[:index][-self.context_size :])
            for index, pair in enumerate(pairs)
        )
        return tuple(nested)[-self.context_size :]


def has_cue(source: str, cues: Set[str]) -> bool:
    return not cues.isdisjoint(re.findall(r"\w+", source.lower()))


def _get_word_positions(tokens: Tokens, offset: int, unknown_id: int) -> tuple[int, ...]:
    return tuple(position for position, token in enumerate(tokens, offset) if token != unknown_id)
