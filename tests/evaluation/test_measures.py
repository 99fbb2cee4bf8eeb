"""Checks each metric against sacreBLEU, a reference implementation or a worked example."""

import math

import numpy as np
import pytest
import sacrebleu

from cohesa import CohesaError
from cohesa.cohesion.wordnet import load_wordnet
from cohesa.evaluation import Score, Settings, aligned, count_faults, evaluate, has_pronoun, wanted_pronoun
from cohesa.evaluation.bootstrap import Bootstrap
from cohesa.evaluation.coherence import LSASpace
from cohesa.evaluation.cohesion import compute_lexical_cohesion

FAST_SETTINGS = Settings(samples=1000)
WORDS = [
    "lamp",
    "key",
    "garden",
    "river",
    "cloud",
    "bread",
    "violin",
    "window",
    "horse",
    "letter",
    "coat",
    "map",
]


def make_pair(source, target, links):
    pairs = [tuple(map(int, link.split("-"))) for link in links.split()]
    return aligned.AlignedPair(source.split(), target.split(), pairs)


def make_documents(seed, count=4):
    rng = np.random.default_rng(seed)
    return [[" ".join(rng.choice(WORDS[:4], 8)).title() + "." for _ in range(5)] for _ in range(count)]


@pytest.mark.parametrize("lowercase", [False, True])
def test_bleu_and_chrf_match_sacrebleu(lowercase):
    references, system = (
        [make_documents(1), make_documents(2)],
        [[text.lower() for text in document] for document in make_documents(3)],
    )
    system[0] = references[0][0]
    report = evaluate(references, {"system": system}, settings=Settings(lowercase=lowercase, samples=1000))
    bleu, chrf = sacrebleu.BLEU(lowercase=lowercase), sacrebleu.CHRF(lowercase=lowercase)
    for metric_name, metric, join in (
        ("BLEU", bleu, False),
        ("chrF", chrf, False),
        ("Document BLEU", bleu, True),
    ):
        actual, *expected = (
            [text for document in side for text in ([" ".join(document)] if join else document)]
            for side in (system, *references)
        )
        assert report.scores[metric_name]["system"].value == pytest.approx(
            metric.corpus_score(actual, expected).score
        )
        assert report.signatures[metric_name] == str(metric.get_signature())


def test_bootstrap_matches_binomial_distribution():
    # The new system is better on 2 of 20 units, so it fails to win only where a resample draws neither.
    old, new = [(1, 1)] * 10 + [(0, 1)] * 10, [(1, 1)] * 12 + [(0, 1)] * 8
    row = Bootstrap().compare_ratios({"old": old, "new": new, "same": old})
    assert row["old"] == Score(50, 30, 70, None, 20)
    assert row["new"].p == pytest.approx(0.9**20, abs=0.01)
    assert row["same"].p == 1
    assert Bootstrap(1000).compare_ratios({"old": [(0, 1)] * 10, "new": [(1, 1)] * 10})["new"].p == 1 / 1001


def test_small_samples_skip_significance_test():
    row = Bootstrap().compare_ratios({"old": [(0, 1)] * 3, "new": [(1, 1)] * 3, "empty": [(0, 0)] * 3})
    assert row == {"old": Score(0, count=3), "new": Score(100, count=3)}


def test_stars_and_wilson_intervals():
    assert [Score(0, p=p).stars for p in (None, 0.05, 0.049, 0.009, 0.0009)] == ["", "", "*", "**", "***"]
    score = Bootstrap().compare_accuracy({"all": np.ones(10)})["all"]
    assert (score.low, score.high) == pytest.approx((100 * 10 / (10 + 1.96**2), 100), abs=0.01)


def test_pronoun_accuracy_is_anchored_on_reference():
    reference = make_pair("", "She gave it to them that day", "0-0 1-1 2-2 3-4 4-6")  # `that` is unaligned
    candidate = make_pair("", "she gave him them", "0-0 1-1 2-2")
    assert aligned.count_correct_pronouns(reference, candidate, "en") == (1, 3)
    french = make_pair("", "c&apos; est elle", "0-0 1-1 2-2"), make_pair("", "c' est Elle", "0-0 1-1 2-2")
    assert aligned.count_correct_pronouns(*french, "fr") == (1, 1)


@pytest.mark.parametrize(
    ("expected", "actual", "credit"),
    [
        ("il", "Il", 1),
        ("c'", "ce", 1),
        ("il", "c'", 0.5),
        ("il", "elle", 0),
        ("il", "", 0),
        ("", "", 0),
        ("mot", "mot", 0),
    ],
)
def test_apt_credit(expected, actual, credit):
    reference, candidate = (
        make_pair("It works", f"marche {word}", "1-0" + " 0-1" * bool(word)) for word in (expected, actual)
    )
    assert aligned.compute_apt(reference, candidate, "en", "fr") == (credit, 1)


def test_nouns_are_tagged_in_english_and_projected_elsewhere():
    english = make_pair("", "the dog don &apos;t like the garden", "0-0 1-1 2-4 3-5 4-6")
    assert aligned.find_reference_nouns(english, "en") == [1, 6]
    assert aligned.count_correct_words(
        english, make_pair("", "the Dog likes yards", "1-1 4-3"), [1, 6], "en"
    ) == (
        1,
        2,
    )
    german = make_pair("the dog likes gardens", "der Hund mag die Gärten", "0-0 1-1 2-2 3-3 3-4")
    assert aligned.find_reference_nouns(german, "de") == [1, 4]


def test_term_consistency():
    document = [
        make_pair("the lamp", "die Lampe", "0-0 1-1"),
        make_pair("two lamps", "zwei Lampen", "0-0 1-1"),  # the same
        make_pair("the lamp", "sie", ""),  # not counted
        make_pair("the lamp", "<unk>", "1-0"),  # not counted
        make_pair("the lamp", "die Leuchte", "0-0 1-1"),  # changed
        make_pair("a lamp", "eine Leuchte", "1-0 1-1"),  # the same
    ]
    assert aligned.count_consistent_terms(document, "en", "de") == (2, 3)


def test_lexical_cohesion_with_wordnet():
    try:
        wordnet = load_wordnet()
    except CohesaError:
        pytest.skip("needs WordNet")
    # Devices: a synonym, a hypernym, a hyponym and a repetition. Not: car, violin and oxygen.
    document = [
        "The car and a violin.",
        "An automobile, a stradavarius, <unk> <unk>.",
        "Oxygen is a gas; violins!",
    ]
    assert compute_lexical_cohesion(document, "en", wordnet) == pytest.approx(4 / 7)
    assert compute_lexical_cohesion(document, "en", None) == pytest.approx(1 / 7)


@pytest.mark.parametrize(
    ("language", "document"),
    [
        ("de", ["Der Hund bellt.", "Die Hunde schlafen."]),
        ("fr", ["Le cheval mange.", "Les chevaux dorment."]),
    ],
)
def test_cohesion_without_wordnet_is_labelled_and_averaged_over_documents(language, document):
    texts = [document, ["Radio, Radio."], ["..."]]
    row = evaluate([texts], {"a": texts}, target=language, settings=FAST_SETTINGS).scores[
        "Lexical cohesion (repetition only)"
    ]
    assert row["a"].value == row["reference"].value == pytest.approx(100 * (1 / 4 + 1 / 2) / 2)


def test_coherence_worked_example():
    # Ten disjoint topics of two words: a topic's words are collinear, and topics are orthogonal.
    space = LSASpace([[f"{word} {word}x"] for word in WORDS[:10] * 2], "en")
    assert space.compute_coherence(["lamp", "lampx", "key"]) == pytest.approx((1 + 0) / 2)
    assert space.compute_coherence(["lamp key", "key", "unheard", "the"]) == pytest.approx(math.sqrt(0.5))
    assert space.compute_coherence(["lamp"]) is space.compute_coherence(["the", "a"]) is None


def test_coherence_matches_dense_svd():
    terms = [f"term{number}" for number in range(30)]
    counts = np.random.default_rng(0).poisson(0.6, (24, 30))
    texts = [" ".join(np.repeat(terms, row)) for row in counts]
    probs = counts / counts.sum(0)
    weights = 1 + (probs * np.log(probs + (probs == 0))).sum(0) / np.log(24)
    matrix = np.log(1 + counts) * weights
    first, second = matrix[:2] @ np.linalg.svd(matrix)[2][:12].T
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    assert LSASpace([[text] for text in texts], "en").compute_coherence(texts[:2]) == pytest.approx(cosine)


def test_skipped_metrics_add_notes():
    texts = [["Sawubona."]]
    report = evaluate([texts], {"a": texts}, target="zu", settings=FAST_SETTINGS)
    assert list(report.scores) == ["BLEU", "chrF", "Document BLEU"]
    assert "Lexical cohesion is left out: there are no stop words or lemmas for zu." in report.notes
    notes = evaluate([texts], {"a": texts}, target="de", settings=FAST_SETTINGS).notes
    assert any(note.startswith("LSA coherence is left out") for note in notes)


def test_mismatched_document_shapes_raise():
    with pytest.raises(CohesaError, match="System 'a' has 2 sentences in 1 documents"):
        evaluate([[["One."], ["Two."]]], {"a": [["One.", "Two."]]})
    with pytest.raises(TypeError):
        evaluate([["One."]], {"a": ["One."]})


def test_degeneration_counts():
    baseline = [["Die Lampe ist alt.", "Wo bist du?", "Gut.", "Ja.", "Ja."], ["Nein."]]
    assert count_faults(baseline, baseline) == (0, 0, 0)
    collapsed = [["Die Lampe ist alt.", "Die Lampe ist alt.", " ", "Ja.", "Ja."], ["Ja."]]
    assert count_faults(collapsed, baseline) == (1, 1, 1)


@pytest.mark.parametrize(
    ("translation", "expected"),
    [
        ("Wissen Sie, wo er ist?", True),
        ("Wo ist er?", True),
        ("Wissen Sie, wo es ist?", False),
        ("Er weiß es.", False),
    ],
)
def test_has_pronoun(translation, expected):
    reference = "Wissen Sie, wo er ist?"
    assert wanted_pronoun(reference, "Wissen Sie, wo sie ist?", "de") == "er"
    assert has_pronoun(translation, "er", reference, "de") == expected
