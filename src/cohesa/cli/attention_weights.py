"""Extracts the weights of HAN's context attention for one target word."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import torch

from cohesa.backends.native.cross_attention import compute_cross_attention, get_middle_heads
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.errors import CohesaError
from cohesa.formats.document import Settings
from cohesa.formats.plain import parse_plain
from cohesa.model.kernels.attention_metadata import flatten
from cohesa.model.kv_cache import STATES_TABLE
from cohesa.model.tokenizer import SPACE_MARKER, SubwordTokenizer
from cohesa.pipeline.file_translation import FileTranslation
from cohesa.systems.han import HAN
from cohesa.systems.model import TranslationModel, load_model, resolve_model_name
from cohesa.translator import Translator

WeightedWords = list[tuple[str, float]]  # (word, attention weight)


class Panel(NamedTuple):
    title: str
    context_sentences: list[
        tuple[float, WeightedWords]
    ]  # per context sentence: its weight and its words' weights
    query_words: WeightedWords  # The query word has weight 1, and the others 0.


def extract_attention(
    model_path: str, source: str, target: str, text: str, word: str, sentence_number: int | None
) -> list[Panel]:
    """Translate `text`, and return a panel for each HAN block that attends to context at `word`."""
    model = load_model(resolve_model_name(model_path, source, target))
    if not isinstance(model.system, HAN):
        raise CohesaError(f"{model_path} is a {model.config.system} model. Give one of the HAN systems.")
    translator = Translator(source, target, model, plain=True, device="cpu", precision="float32")
    sources = list(chain(*FileTranslation(parse_plain(text), Settings(source, target)).sources))
    pairs = list(zip(sources, translator.translate_documents([sources])[0]))
    sentence_index, offset = _find_word(word, [translation for _, translation in pairs], sentence_number)
    input_builder = InputBuilder(model, translator.source, translator.target)
    context = pairs[:sentence_index][-input_builder.source_context_size :]
    example = input_builder.build_example(
        *pairs[sentence_index], (input_builder.encode_pair(*pair) for pair in context)
    )
    spans = input_builder.tokenizer.target.find_token_spans(pairs[sentence_index][1], example.target[:-1])
    with torch.inference_mode():
        token_index = next(token_index for token_index, (_, end) in enumerate(spans) if end > offset)
        return list(_build_panels(model, model.system, input_builder, example, token_index))


def _find_word(word: str, translations: Sequence[str], sentence_number: int | None) -> tuple[int, int]:
    """Return the index of the last matching sentence that has context, and the word's character offset."""
    pattern = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.IGNORECASE)
    for index in range(len(translations) - 1, 0, -1):
        if sentence_number in (None, index + 1) and (match := pattern.search(translations[index])):
            return index, match.start()
    location = f"sentence {sentence_number}" if sentence_number else "any sentence"
    translation = " ".join(translations)
    raise CohesaError(f"{word!r} is not in {location} after the first. The translation is: {translation}")


def _build_panels(
    model: TranslationModel, han: HAN, input_builder: InputBuilder, example: Example, token_index: int
) -> Iterator[Panel]:
    forced_pass, direction = TeacherForcedPass(model, [example]), input_builder.tokenizer
    forced_pass.compute_states()
    ((model_input, context_slots, (sequence,), _),) = forced_pass.sentences
    context = model_input.context
    sources = [(direction.source, [pair.source[index] for index in pair.source_words]) for pair in context]
    targets = [(direction.target, [pair.target[index] for index in pair.target_words]) for pair in context]
    # The encoder's query is the source token that the target token is aligned to.
    prompt_length = len(direction.prompt)
    aligned_index = int(
        compute_cross_attention(model, [example], get_middle_heads(model))[0][
            token_index, prompt_length:-1
        ].argmax()
    )
    source_slots = [slots.source for slots in context_slots]
    target_slots = [slots.target for slots in context_slots]
    decoder_slot = sequence.slots[len(model_input.start) + token_index - 1]
    sides = (
        ("Encoder", han.encoder, sequence.source[prompt_length + aligned_index], source_slots, sources),
        ("Decoder", han.decoder, decoder_slot, target_slots, sources if han.memory == "source" else targets),
    )
    queries = (
        (direction.source, model_input.source[prompt_length:-1], aligned_index),
        (direction.target, example.target[:-1], token_index),
    )
    for (title, block, slot, slots, texts), (tokenizer, tokens, query_index) in zip(sides, queries):
        if block and any(slots):
            state = forced_pass.cache.read(STATES_TABLE, flatten([[slot]]))
            slots = list(filter(None, slots))
            sentence_weights, word_weights = block.compute_weights(state, forced_pass.cache, slots)
            rows = zip((text for text in texts if text[1]), word_weights)
            context_words = [_merge_subwords(*text, weights.tolist()) for text, weights in rows]
            one_hot = (float(index == query_index) for index in range(len(tokens)))
            query_words = _merge_subwords(tokenizer, tokens, one_hot)
            yield Panel(title, list(zip(sentence_weights.tolist(), context_words)), query_words)


def _merge_subwords(
    tokenizer: SubwordTokenizer, tokens: Sequence[int], weights: Iterable[float]
) -> WeightedWords:
    """Merge subword tokens into words, and sum their weights."""
    words: WeightedWords = []
    for token, weight in zip(tokens, weights):
        text = tokenizer.texts.get(token, "?")
        continues_word = (
            words and not text.startswith(SPACE_MARKER) and (text[0].isalnum() or not words[-1][0])
        )
        prefix, prefix_weight = words.pop() if continues_word else ("", 0.0)
        words.append((prefix + text.lstrip(SPACE_MARKER), prefix_weight + weight))
    return words
