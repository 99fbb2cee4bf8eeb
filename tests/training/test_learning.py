"""Tiny models from scratch, on a language that only context can solve."""

from functools import cache

import pytest
import torch
import toy

from cohesa import Translator
from cohesa.systems import SYSTEMS
from cohesa.training.loop import train
from cohesa.training.recipe import Recipe

DOCUMENTS = toy.generate_documents(200, seed=1)
STAGES = {  # the steps, and the model that they start from
    "sentence": (150, None),
    "agreement": (150, "sentence"),
    "carried": (150, "sentence"),
    "concat": (600, None),
    "codonmt": (900, None),  # Masking slows learning.
    "han-encoder": (150, "sentence"),
    "han-decoder": (150, "sentence"),
    "han-joint": (100, "han-encoder"),
    "cache": (200, "sentence"),
    "doct": (150, "sentence"),
    "cadec": (150, "sentence"),
    "mht": (150, "sentence"),
}
PRONOUN, TERM = 0, 1
# The cache looks up words that it has translated before, and agreement chooses among listed ones.
SOLVES = {"cache": [TERM], "agreement": [PRONOUN]}
SETTINGS = {
    "agreement": {
        "choices": [["er", "sie", "es"]],
        "cued": True,
        "context_words": ["ta"],
        "learning_rate": 1e-2,
    }
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    @cache
    def get_model_directory(system):
        directory = tmp_path_factory.mktemp(system)
        steps, before = STAGES[system]
        fields = toy.build_recipe_fields(
            directory, system=system, steps=steps, init=before and get_model_directory(before)
        ) | SETTINGS.get(system, {})
        train(Recipe(**fields), directory / "model", torch.device("cpu"))
        return directory / "model"

    return get_model_directory


def compute_accuracy(directory):
    """Of the pronoun and of the term, when only the first sentence's translation is given."""
    sources = [[source for source, _ in document] for document in DOCUMENTS]
    translator = Translator("es", "de", directory, plain=True)
    actual = translator.translate_documents(sources, known=[[document[0][1]] for document in DOCUMENTS])
    return [
        sum(translations[index] == document[index][1] for translations, document in zip(actual, DOCUMENTS))
        / len(actual)
        for index in (1, 2)
    ]


@pytest.mark.parametrize("system", [name for name, system in SYSTEMS.items() if system.uses_context])
def test_context_systems_generate_the_pronoun_and_the_term(trained, system):
    actual = compute_accuracy(trained(system))
    assert min(actual[task] for task in SOLVES.get(system, [PRONOUN, TERM])) > 0.95, actual


def test_the_sentence_system_stays_at_chance(trained):
    assert compute_accuracy(trained("sentence")) == pytest.approx([1 / 3, 1 / 2], abs=0.1)


def test_window_decoding_keeps_the_last_sentence_and_ignores_emitted_text(trained):
    sources = [[source for source, _ in document] for document in DOCUMENTS]
    translator = Translator("es", "de", trained("codonmt"), plain=True, decoding="window")
    actual = translator.translate_documents(sources, known=[["unrelated"]] * len(sources))
    assert sum(
        translations[1] == document[1][1] for translations, document in zip(actual, DOCUMENTS)
    ) > 0.95 * len(actual)
    assert all(len(translations[2].split()) == 4 for translations in actual)
