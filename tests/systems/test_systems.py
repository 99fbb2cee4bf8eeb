"""Invariants of every system, with random adapter weights on tiny bases."""

from dataclasses import replace

import pytest
import tiny
import torch

from cohesa import Translator
from cohesa.backends.native.batch import ContinuousBatch
from cohesa.backends.native.beam import SearchRequest
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.systems import SYSTEMS
from cohesa.systems.base import LogitsProcessor, ModelInput
from cohesa.systems.guided import Guided
from cohesa.systems.model import ModelConfig, TranslationModel, load_model

MEMORY_SETTINGS = [("han-decoder", {"memory": "source"}), ("han-joint", {"memory": "alignment"})]
SETTINGS = [(name, {}) for name in SYSTEMS] + MEMORY_SETTINGS
IDENTITY_SYSTEMS = [name for name, system in SYSTEMS.items() if "identity" in system.pretrained_options] + [
    "agreement"
]
DOCUMENT = [*tiny.SENTENCES, "The garden is old.", "Why?", "The key was in the lamp.", "Take it."]


def build_untrained_model(base, system, options):
    added, context = SYSTEMS[system].needs_separator, 2 * SYSTEMS[system].uses_context
    config = ModelConfig(
        base=str(base),
        system=system,
        options=options,
        rank=2,
        added_tokens=added,
        context=context,
        choices=" ".join(tiny.TARGETS).split() * SYSTEMS[system].is_logit_bias_only,
    )
    return TranslationModel(config).eval()


def build_examples(model):
    input_builder = InputBuilder(model, "en", "de")
    pairs = list(zip(tiny.SENTENCES, tiny.TARGETS))
    context = [input_builder.encode_pair(*pair) for pair in pairs]
    examples = []
    for index, (source, target) in enumerate(pairs):
        window, tokens = input_builder.build_example(
            source, target, context[: index * model.system.uses_context]
        )
        draft = (
            input_builder.encode_pair(source, "Der Garten ist alt.")
            if index and model.system.needs_draft
            else None
        )
        examples.append(Example(replace(window, draft=draft), tokens))
    return examples


@pytest.fixture(params=[(family, *setting) for family in ("t5", "nllb") for setting in SETTINGS], ids=str)
def model(request, checkpoint):
    """On T5 with the options for a pretrained base, and on NLLB as in the papers."""
    family, system, options = request.param
    torch.manual_seed(0)
    pretrained = SYSTEMS[system].pretrained_options if family == "t5" else {}
    model = build_untrained_model(checkpoint(family), system, pretrained | options)
    with torch.no_grad():
        for name, parameter in model.get_saved_parameters().items():
            if name.endswith("gate"):
                parameter.normal_()
            else:
                parameter.add_(torch.randn_like(parameter), alpha=0.05)
    return model


class LogitsRecorder(LogitsProcessor):
    def __init__(self, end):
        self.end, self.logits = end, []

    def process_logits(self, logits):
        self.logits.append(logits.clone())
        if len(self.logits) == 6 and self.end is not None:
            logits[self.end] = 1e4

    def advance(self, token):
        return self


def run_greedy_search(batch, window, end=None):
    """Return the tokens and logits of a greedy search. With `end`, that token is forced at step 6."""
    recorder = LogitsRecorder(end)

    with torch.inference_mode():
        batch.add_request(SearchRequest(window, beam_size=1, max_new_tokens=8, logits_processors=(recorder,)))
        while not (finished := batch.step()):
            pass
    tokens = finished[0][1].tokens
    return tokens, torch.stack(recorder.logits)[: len(tokens)]


def assert_matches_teacher_forcing(model, window, tokens, logits):
    forced = TeacherForcedPass(model, [Example(window, tokens)]).compute_logits()
    assert (logits - forced)[logits.isfinite()].abs().max() < 1e-4


def test_incremental_decoding_matches_teacher_forcing(model):
    window = build_examples(model.freeze())[-1].window
    assert_matches_teacher_forcing(model, window, *run_greedy_search(ContinuousBatch(model), window))


def test_states_cached_by_a_search_match_teacher_forcing(model):
    batch, input_builder, context = ContinuousBatch(model.freeze()), InputBuilder(model, "en", "de"), []
    for text in DOCUMENT[:6]:
        source, window = input_builder.tokenizer.source.encode(text), input_builder.build_input(text, [])
        if context and model.system.uses_context:
            draft = input_builder.build_pair_from_tokens(
                source, run_greedy_search(batch, window, model.vocabulary.end)[0]
            )
            window = replace(
                input_builder.build_input(text, context[-input_builder.source_context_size :]), draft=draft
            )
        tokens, logits = run_greedy_search(batch, window, model.vocabulary.end)
        assert_matches_teacher_forcing(model, window, tokens, logits)
        context.append(input_builder.build_pair_from_tokens(source, tokens))


def test_nothing_leaks_from_later_sentences_or_other_documents(model, monkeypatch):
    monkeypatch.setattr(InputBuilder, "get_max_new_tokens", lambda *_: 6)  # A random model never ends.
    translator = Translator(model=model.freeze(), plain=True, beam=2, precision="float32")
    full, _ = translator.translate_documents([DOCUMENT, DOCUMENT[::-1]])
    in_order = []
    for count in range(1, len(DOCUMENT) + 1):
        translations = in_order if model.system.uses_target_context else []
        (in_order,) = translator.translate_documents([DOCUMENT[:count]], known=[translations])
        assert in_order == full[:count]


def test_scores_depend_only_on_sentences_within_the_context_size(model):
    translator = Translator(model=model.freeze(), plain=True, beam=1)
    targets = (tiny.TARGETS * 2)[:6]

    def replace_sentence(distance):
        sources = DOCUMENT[:6]
        sources[-1 - distance], new_targets = "Why is the key old?", list(targets)
        new_targets[-1 - distance] = "Wo ist die Lampe?"
        return sources, new_targets

    context_size = InputBuilder(model, "en", "de").source_context_size
    baseline, near, far = translator.score(
        [(DOCUMENT[:6], targets), replace_sentence(1), replace_sentence(context_size + 1)]
    )
    assert (near != baseline) == model.system.uses_context
    assert far == baseline
    (retranslated,) = translator.score([(DOCUMENT[:6], replace_sentence(1)[1])])
    system = model.system
    assert (abs(retranslated - baseline) > 1e-4) == (
        system.uses_context and (system.uses_target_context or system.needs_draft)
    )


@pytest.mark.parametrize("family", ["t5", "nllb"])
def test_guided_decoding_rescores_candidates_with_the_joined_window(checkpoint, family):
    base, guided = load_model(str(checkpoint(family))), load_model(str(checkpoint(family)))
    guided.system = Guided(base.transformer.architecture, base.vocabulary.end)
    input_builder = InputBuilder(base, "en", "de")
    window = input_builder.build_input("No.", [input_builder.encode_pair("The lamp.", "Die Lampe.")])
    tokens, logits = run_greedy_search(ContinuousBatch(guided), window)
    assert_matches_teacher_forcing(guided, window, tokens, logits)

    joined = ModelInput(input_builder.build_input("The lamp. No.", []).source, window.context[0].target)
    sentence_level, window_level = (
        TeacherForcedPass(base, [Example(model_input, tokens)]).compute_logits()
        for model_input in (input_builder.build_input("No.", []), joined)
    )
    actual = TeacherForcedPass(guided, [Example(window, tokens)]).compute_logits()
    for sentence_logits, window_logits, row in zip(sentence_level, window_level, actual):
        candidates = [
            index
            for index in sentence_logits.topk(8).indices.tolist()
            if sentence_logits[index] >= sentence_logits.max() - 2 and index != base.vocabulary.end
        ]
        expected = sentence_logits.softmax(0)
        expected[candidates] = expected[candidates].sum() * window_logits[candidates].softmax(0)
        torch.testing.assert_close(row.softmax(0), expected, atol=1e-5, rtol=0)
    assert not torch.allclose(actual, sentence_level)


@pytest.mark.parametrize("family", ["t5", "marian"])
@pytest.mark.parametrize("system", IDENTITY_SYSTEMS)
def test_on_a_pretrained_base_a_new_module_starts_as_the_identity(checkpoint, family, system):
    new = build_untrained_model(checkpoint(family), system, SYSTEMS[system].pretrained_options)
    actual, expected = (
        TeacherForcedPass(variant, build_examples(variant)).compute_logits()
        for variant in (new, load_model(new.config.base))
    )
    assert torch.equal(actual, expected)


def test_nothing_leaks_from_the_batch_or_from_later_tokens(model):
    examples = build_examples(model)
    unbatched = [TeacherForcedPass(model, [example]).compute_logits() for example in examples]
    torch.testing.assert_close(
        TeacherForcedPass(model, examples).compute_logits(), torch.cat(unbatched), atol=1e-4, rtol=0
    )
    truncated = TeacherForcedPass(
        model, [examples[-1]._replace(target=examples[-1].target[:3])]
    ).compute_logits()
    torch.testing.assert_close(truncated, unbatched[-1][:3], atol=1e-4, rtol=0)


def test_no_unwritten_slot_is_read(model, monkeypatch):
    monkeypatch.setattr(
        torch.Tensor, "new_empty", lambda like, *size, **options: like.new_full(size, torch.nan, **options)
    )
    assert TeacherForcedPass(model, build_examples(model)[::-1]).compute_logits().isfinite().all()


def test_saving_and_loading_change_nothing(model, tmp_path):
    model.save(tmp_path)
    before, after = (
        TeacherForcedPass(variant, build_examples(model)).compute_logits()
        for variant in (model, load_model(str(tmp_path)))
    )
    torch.testing.assert_close(after, before, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["t5", "marian"])
def test_closed_gates_give_sentence_level_logits(checkpoint, family):
    gated, base = (
        build_untrained_model(checkpoint(family), "concat", {"gated": True}),
        load_model(str(checkpoint(family))),
    )
    for parameter in gated.system.parameters():
        torch.nn.init.constant_(parameter, -1e4)
    actual, expected = (
        TeacherForcedPass(variant, build_examples(variant)).compute_logits() for variant in (gated, base)
    )
    torch.testing.assert_close(actual[:, :-1], expected, atol=1e-4, rtol=0)


def test_concat_drops_the_oldest_context_that_does_not_fit(checkpoint):
    model = build_untrained_model(checkpoint("marian-separate"), "concat", {})
    input_builder, architecture = InputBuilder(model, "en", "de"), model.transformer.architecture
    pairs = [input_builder.build_pair_from_tokens([token] * 50, [token] * 10) for token in (5, 6, 7)]
    joined = model.system.build_input(input_builder.build_example_from_tokens([8], [9], pairs).window)
    source_end, target_end = architecture.source_separator, architecture.target_separator
    assert joined.source == (*[6] * 50, source_end, *[7] * 50, source_end, 8, 0)
    assert joined.start == (2, *[6] * 10, target_end, *[7] * 10, target_end)
