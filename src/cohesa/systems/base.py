"""`System`, the interface of every context architecture, and its input types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

from torch import Tensor, nn

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import NO_HOOKS, Hooks
from cohesa.model.kv_cache import DecoderSequence, KVCache, Tokens
from cohesa.model.transformer import Transformer


class ContextPair(NamedTuple):
    """A translated sentence, as the token IDs that the encoder and the decoder read."""

    source: tuple[int, ...]
    target: tuple[int, ...] = ()
    # The indices of text tokens: not prompt, start, end or unknown tokens.
    source_words: tuple[int, ...] = ()
    target_words: tuple[int, ...] = ()
    nested_context: tuple["ContextPair", ...] = ()  # this pair's context sources, if `uses_nested_context`

    def without_target(self) -> "ContextPair":
        return ContextPair(self.source, source_words=self.source_words)


@dataclass(frozen=True)
class ModelInput:
    """A sentence to translate, with everything that its translation may depend on."""

    source: tuple[int, ...]
    start: tuple[int, ...]  # the decoder's forced prefix
    context: tuple[ContextPair, ...] = ()  # oldest first
    draft: ContextPair | None = None  # the sentence-level translation
    prompt: int = 0  # number of prompt tokens at the start of each source


class ContextSlots(NamedTuple):
    """KV cache slots that a system has filled. The caller releases them once no sentence uses them."""

    source: Sequence[int] = ()
    target: Sequence[int] = ()


class LogitsProcessor(Protocol):
    """Modifies the logits of one hypothesis. It is immutable: `advance` returns its next state."""

    def process_logits(self, logits: Tensor) -> None:
        """Bias, force or suppress tokens in `logits` [vocabulary], in place."""

    def advance(self, token: int) -> Self: ...


@runtime_checkable
class TensorLogitsProcessor(LogitsProcessor, Protocol):
    """A processor whose state is one integer, so that it can process all hypotheses on the device."""

    @property
    def state(self) -> int: ...

    def process_rows(self, logits: Tensor, states: Tensor) -> None:
        """`process_logits` for `logits` [rows, vocabulary] and `states` [rows]."""

    def advance_states(self, states: Tensor, tokens: Tensor) -> Tensor:
        """Elementwise `advance`."""


class SentenceState(NamedTuple):
    """One sentence's inputs to a forward pass."""

    window: ModelInput  # from `System.build_input`
    context_slots: Sequence[ContextSlots]  # one for each pair of `window.context`
    sequences: Sequence[DecoderSequence]
    aggregated_slots: ContextSlots = ContextSlots()


Searches = Mapping[Tokens, SentenceState]  # by source: the searches that just ended, with their best sequence


class SearchPlan(NamedTuple):
    """The input and the constraints of one search."""

    window: ModelInput  # from `System.build_input`
    logits_processors: tuple[LogitsProcessor, ...] = ()
    extra_tokens: int = 0  # generated before the current sentence


class System(nn.Module):
    """The base class, and the sentence-level system. Its parameters are saved with the model."""

    uses_context: ClassVar[bool] = False
    trains_without_context: ClassVar[bool] = False  # True if its parameters also act without context
    needs_draft: ClassVar[bool] = False
    freezes_base: ClassVar[bool] = False  # by default, when training starts from a sentence model
    needs_separator: ClassVar[bool] = False
    is_logit_bias_only: ClassVar[bool] = False  # True if it only biases the logits of `ModelConfig.choices`
    recipe_defaults: ClassVar[dict[str, Any]] = {}
    pretrained_options: ClassVar[dict[str, Any]] = {}  # defaults when the base is pretrained

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.uses_target_context = True  # if False, only user-supplied translations are target context
        self.uses_nested_context = False  # True if it reads `ContextPair.nested_context`
        self.identity = False  # True if its modules are initialized to leave the base's output unchanged
        self.separator_is_start = False  # True if the decoder's separator starts as a copy of the start token

    @property
    def is_input_only(self) -> bool:
        """True if it has no hooks or context slots, so that its searches can run entirely on the device.

        Its plans must then have no processor, or one `TensorLogitsProcessor` that differs only in `state`.
        """
        return not self.uses_context

    def get_gate_parameters(self) -> list[nn.Parameter]:
        """The attention biases and gate logits, which train at a higher learning rate."""
        return []

    def set_choice_tokens(self, tokens: Sequence[int]) -> None:
        """Called once, before training or loading, with the token IDs of `ModelConfig.choices`."""

    def build_input(self, window: ModelInput) -> ModelInput:
        """Return the Transformer's input. With `needs_draft`, the draft becomes the last context pair."""
        if not self.needs_draft:
            return window
        return replace(window, context=(*window.context, window.draft) if window.draft else ())

    def plan_search(self, window: ModelInput) -> SearchPlan:
        return SearchPlan(self.build_input(window))

    def extract_sentence_tokens(self, tokens: tuple[int, ...]) -> tuple[int, ...]:
        """Return the part of a search's output that translates the current sentence."""
        return tokens

    def encode_context(
        self, transformer: Transformer, cache: KVCache, pairs: Sequence[ContextPair], finished: Searches
    ) -> list[ContextSlots]:
        """Encode each pair independently, so that an edit invalidates a bounded number of sentences."""
        return [ContextSlots() for _ in pairs]

    def cache_final_states(self, cache: KVCache, sentence: SentenceState) -> None:
        """Called with the best sequence of each search that ends."""

    def aggregate_context(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> list[ContextSlots]:
        """Combine each sentence's `context_slots`, once before it is decoded."""
        return [ContextSlots() for _ in sentences]

    def should_redecode(self, transformer: Transformer, window: ModelInput, draft: Tokens) -> bool:
        """Return True if `draft` must be decoded again with `window.context`."""
        return True

    def compute_logits(self, transformer: Transformer, states: Tensor) -> Tensor:
        return transformer.compute_logits(states)

    def build_encoder_hooks(self, cache: KVCache, sentences: Sequence[SentenceState]) -> Hooks:
        return NO_HOOKS

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        return NO_HOOKS
