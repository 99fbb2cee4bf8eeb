"""Aligns a translation with its source, in character offsets, from cross-attention."""

from collections.abc import Sequence

import numpy as np

from cohesa.backends.native.cross_attention import compute_cross_attention, get_lower_heads
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.protocol import Alignment, TextPair
from cohesa.systems.model import TranslationModel
from cohesa.text.placeholders import PROTECTED

_MASK_CHARACTER = "\U00100000"


def compute_alignments(
    model: TranslationModel, builder: InputBuilder, pairs: Sequence[TextPair]
) -> list[Alignment]:
    """A pair that is empty or too long gets the diagonal alignment."""
    alignments, tokenizer = [Alignment.diagonal(*pair) for pair in pairs], builder.tokenizer
    # Protected text is one unknown token, as in translation. The mask preserves character offsets.
    masked = [
        [PROTECTED.sub(lambda match: _MASK_CHARACTER * len(match[0]), text) for text in pair]
        for pair in pairs
    ]
    examples = {
        index: example
        for index, (source, target) in enumerate(masked)
        if builder.fits_max_length(example := builder.build_example(source, target, ()))
        and source.strip()
        and target.strip()
    }
    attentions = (
        compute_cross_attention(model, list(examples.values()), get_lower_heads(model)) if examples else []
    )
    for (index, (model_input, target)), attention in zip(examples.items(), attentions):
        source_spans = tokenizer.source.find_token_spans(
            masked[index][0], model_input.source[model_input.prompt : -1]
        )
        target_spans = tokenizer.target.find_token_spans(masked[index][1], target[:-1])
        if source_spans and target_spans:
            # Squaring suppresses the near-uniform attention that most heads of a large model have.
            weights = attention[1:, model_input.prompt : -1].square().numpy()
            alignments[index] = Alignment(np.mean(source_spans, 1), np.mean(target_spans, 1), weights)
    return alignments
