"""CoDoNMT's objectives, on the paper's examples and on values worked out by hand."""

import math

import numpy as np
import pytest
import tiny
import torch
import toy

from cohesa import CohesaError
from cohesa.backends.native.teacher_forcing import TeacherForcedPass
from cohesa.training.distillation import DistillationLabels
from cohesa.training.focusing import build_sample_focus_mask, draw_focused_layers
from cohesa.training.loss import Loss
from cohesa.training.masking import mask_window, select_masked_tokens
from cohesa.training.model_init import initialize_model
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import PreparedCorpus, Sample
from cohesa.training.scheduled_sampling import compute_gold_probability, mix_predictions

CPU = torch.device("cpu")
PAPER = {
    "dog": ("The children played with their neighbour's dog.", "The dog was happy."),
    "she": ("Amy went to the party.", "She sat with Sara."),
    "driving": ("We were driving from our home to a little farm.", "Driving ourselves."),
}


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """T5-small's view of the paper's examples."""
    path = tmp_path_factory.mktemp("paper") / "examples.tsv"
    path.write_text("".join(f"{name}\t{text}\tSatz.\n" for name, texts in PAPER.items() for text in texts))
    recipe = Recipe(system="codonmt", to="de", train=[path])
    model = initialize_model(recipe, path.parent)
    try:
        corpus = PreparedCorpus(recipe.train[0], recipe, model)
    except CohesaError as error:
        if "WordNet" not in str(error):
            raise
        pytest.skip("needs WordNet")
    return recipe, model, {name: corpus.get_sample(2 * index + 1) for index, name in enumerate(PAPER)}


def build_toy_setup(directory, **overrides):
    recipe = Recipe(**toy.build_recipe_fields(directory, system="codonmt", label_smoothing=0.0) | overrides)
    model = initialize_model(recipe, directory)
    return recipe, model, PreparedCorpus(recipe.train[0], recipe, model)


@pytest.mark.parametrize(("name", "device", "linked"), [("dog", "dog", "dog"), ("she", "She", "Amy")])
def test_the_papers_devices_are_linked_and_masked(paper, name, device, linked):
    recipe, model, samples = paper
    window, tokenizer = samples[name].example.window, model.vocabulary.source
    pairs = {
        (
            tokenizer.decode([window.source[position]]),
            tokenizer.decode([window.context[-distance].source[other]]),
        )
        for position, distance, other in samples[name].links
    }
    assert (device, linked) in pairs
    devices = {position for position, _, _ in samples[name].links}
    everything = recipe.model_copy(update={"mask_all_devices": True})
    for seed in "abc":
        masked = mask_window(samples[name]._replace(seed=seed), recipe, mask=-1)
        chosen = {index for index, token in enumerate(masked.source) if token == -1}
        assert len(chosen) == math.ceil(0.15 * len(tokenizer.encode(PAPER[name][1]))) and chosen <= devices
        assert masked.context == window.context
    assert {
        index for index, token in enumerate(mask_window(samples[name], everything, -1).source) if token == -1
    } == devices


def test_the_papers_attention_mask(paper):
    _, model, samples = paper
    sample = samples["driving"]
    source = model.system.build_input(sample.example.window).source
    words = [model.vocabulary.source.texts.get(token, "<special>").lstrip("▁") for token in source]
    barred, current = (
        build_sample_focus_mask(sample, len(source)),
        len(source) - len(sample.example.window.source),
    )
    seen = {
        words[row]: [words[key] for key in range(current) if not barred[row, key]]
        for row in np.flatnonzero(barred.any(1))
    }
    assert seen == {"Driving": ["driving"], "ourselves": ["We", "our"]}
    assert not barred[:current].any() and not barred[:, current:].any()
    symmetric = build_sample_focus_mask(sample, len(source), symmetric=True)[words.index("driving")]
    assert [word for word, closed in zip(words[current:], symmetric[current:]) if not closed] == ["Driving"]


@pytest.mark.parametrize(
    ("length", "devices", "count"), [(20, {3}, 3), (21, {3, 4}, 4), (7, set(), 2), (1, set(), 1)]
)
def test_other_tokens_fill_the_budget(length, devices, count):
    is_device = np.tile(np.isin(np.arange(length), list(devices)), 2)
    chosen = select_masked_tokens(np.arange(2).repeat(length), is_device, 0.15, np.random.default_rng(0))
    assert chosen.reshape(2, length).sum(1).tolist() == [count, count] and chosen[is_device].all()


def test_gold_probability():
    assert [compute_gold_probability(10, epoch) for epoch in (0, 10, 20)] == pytest.approx(
        [10 / 11, 0.786269, 0.575074], abs=1e-6
    )


@pytest.mark.parametrize(("context_weight", "labels"), [(1.0, 15), (0.5, 10), (0.0, 5)])
def test_losses_of_a_uniform_model(tmp_path, context_weight, labels):
    """Three sentences of four words and an end. All logits are zero, so each label costs log(choices)."""
    recipe, model, corpus = build_toy_setup(tmp_path, context_weight=context_weight)
    with torch.no_grad():
        model.transformer.output.weight.zero_()
        model.transformer.separator.weight.zero_()
    size = model.transformer.architecture.decoder.vocabulary
    translation, mask = Loss(model, recipe, CPU)([corpus.get_sample(2)], step=1)
    assert translation.item() == pytest.approx(labels * math.log(size + 1))
    assert mask.item() == pytest.approx(math.log(size))  # ⌈0.15 · 4⌉ = 1 token


def test_losses_match_transformers(tmp_path, checkpoint):
    """The oracle is given the joined and masked window, with embeddings for the two added tokens."""
    fields = toy.build_recipe_fields(
        tmp_path, system="codonmt", tuning="adapter", base=str(checkpoint("marian-separate"))
    )
    fields |= {
        "from": "en",
        "links": [],
        "options": {"gated": False},
        "mixing_decay": 0,
        "focus_threshold": 1,
        "label_smoothing": 0.1,
    }
    recipe = Recipe(**fields)
    model = initialize_model(recipe, tmp_path)
    sample, transformer = PreparedCorpus(recipe.train[0], recipe, model).get_sample(2), model.transformer
    clear = model.system.build_input(sample.example.window)
    source = torch.tensor(
        model.system.build_input(mask_window(sample, recipe, transformer.architecture.mask)).source
    )
    target = torch.tensor(clear.start + sample.example.target)

    def embedded(stack, tokens):
        return torch.cat([stack.embedding, stack.added_embedding])[tokens][None]

    oracle = tiny.load_oracle(checkpoint("marian-separate"))
    states = oracle.model(
        inputs_embeds=8 * embedded(transformer.encoder, source),  # Only its decoder scales these itself.
        decoder_inputs_embeds=embedded(transformer.decoder, target[:-1]),
    )
    logits = oracle.lm_head(states.last_hidden_state[0]) + oracle.final_logits_bias
    masked = source != torch.tensor(clear.source)
    predictions = states.encoder_last_hidden_state[0, masked] @ transformer.encoder.embedding.T
    loss = torch.nn.CrossEntropyLoss(reduction="sum", label_smoothing=0.1)
    expected = (
        loss(torch.cat([logits, logits[:, :1]], 1), target[1:]),
        loss(predictions, torch.tensor(clear.source)[masked]),
    )
    torch.testing.assert_close(Loss(model, recipe, CPU)([sample], step=1), expected)


def test_each_layer_focuses_with_probability_one_minus_threshold(tmp_path):
    recipe, model, corpus = build_toy_setup(tmp_path, mask_ratio=0, mixing_decay=0)
    losses = []
    for threshold in 0.0, 0.25, 1.0:
        loss = Loss(model, recipe.model_copy(update={"focus_threshold": threshold}), CPU)
        ratio = sum(len(draw_focused_layers(loss.recipe, step, 2)) for step in range(1000)) / 2000
        assert ratio == pytest.approx(1 - threshold, abs=0.03)
        losses.append([loss([corpus.get_sample(number)], step=1)[0].item() for number in (1, 2)])
    assert losses[0][0] == losses[2][0]  # no device in that sentence
    assert losses[0][1] != losses[2][1]


def test_mixing_inserts_predictions_and_keeps_separators(tmp_path):
    recipe, model, corpus = build_toy_setup(tmp_path)
    favourite, separator = model.vocabulary.target.ids["b"], model.transformer.architecture.target_separator
    with torch.no_grad():
        model.transformer.output.bias[favourite] = 100
    samples = [corpus.get_sample(2)._replace(seed=str(seed), epoch=20) for seed in range(100)]
    forced = TeacherForcedPass(model, [sample.example for sample in samples])
    gold, mixed = (
        np.array(forced.sequences[0].tokens),
        np.array([run.tokens for run in mix_predictions(model, forced, samples, recipe)]),
    )
    words = (gold != separator) & (np.arange(len(gold)) > 0)
    assert (mixed[:, ~words] == gold[~words]).all() and (mixed[mixed != gold] == favourite).all()
    assert (mixed == gold)[:, words].mean() == pytest.approx(0.575, abs=0.04)


def test_choices_follow_the_reference_at_listed_words_only(paper):
    recipe, model, _ = paper
    from cohesa.backends.native.input_builder import InputBuilder

    example = InputBuilder(model, "en", "de").build_example("It is old.", "Sie ist uralt.", [])
    choices = DistillationLabels(recipe.model_copy(update={"choices": [["er", "sie", "es"]]}), CPU)
    labels, base = (
        choices([Sample(example, [])]),
        TeacherForcedPass(choices.base, [example]).compute_logits().softmax(1),
    )
    she, it = (model.vocabulary.target.encode(word)[0] for word in ("Sie", "Es"))
    assert labels[0, it] == 0 and labels[0, she] > base[0, it] + base[0, she]
    torch.testing.assert_close(labels[1:], base[1:])
    assert labels.sum(1).tolist() == pytest.approx([1] * len(labels), abs=1e-4)
