"""Detects a translation that is unrelated to its source.

T5-small turns "The kettle is broken." into praise for a hotel's breakfast. The text is fluent, but the
decoder's cross-attention on the source words is low.
"""

from cohesa.backends.native.beam import SearchOutput
from cohesa.backends.native.cross_attention import compute_cross_attention, get_middle_heads
from cohesa.backends.native.teacher_forcing import Example
from cohesa.model.kv_cache import Tokens
from cohesa.systems.base import ModelInput
from cohesa.systems.model import TranslationModel

# The check costs a forward pass, so only short sentences with a low log-probability per token get it.
MAX_SOURCE_TOKENS, MAX_MEAN_LOG_PROBABILITY = 32, -0.7
MIN_SOURCE_ATTENTION = 0.15  # A real translation has about 0.3; the rest goes to the end token.


class HallucinationDetector:
    def __init__(self, model: TranslationModel) -> None:
        self.model = model
        self._cache: dict[tuple[Tokens, Tokens], bool] = {}  # A draft recurs whenever its context changes.

    def is_hallucination(self, model_input: ModelInput, output: SearchOutput) -> bool:
        source, tokens, attention = model_input.source, output.tokens, output.alignment
        is_confident = output.score > MAX_MEAN_LOG_PROBABILITY * (len(tokens) + 1)
        if not tokens or len(source) > MAX_SOURCE_TOKENS or is_confident:
            return False
        if (source, tokens) not in self._cache:
            if attention is None or model_input.context:  # The threshold holds without context.
                example = Example(ModelInput(source, model_input.start), tokens)
                (attention,) = compute_cross_attention(self.model, [example], get_middle_heads(self.model))
            source_attention = float(attention[:, model_input.prompt : -1].sum(1).mean())
            self._cache[source, tokens] = source_attention < MIN_SOURCE_ATTENTION
        return self._cache[source, tokens]
