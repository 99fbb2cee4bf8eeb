"""Contrastive sets and context ablations, on fake models."""

import json
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa import CohesaError, Translator
from cohesa.backends.native import scoring
from cohesa.evaluation import (
    Settings,
    as_html,
    evaluate_contrastive,
    evaluate_model,
    has_pronoun,
    read_contrastive,
)

NOUNS = {"lamp": "Lampe", "key": "Schlüssel", "book": "Buch"}
PRONOUNS = {"Lampe": "Sie", "Schlüssel": "Er", "Buch": "Es"}
CXMI = "CXMI (nats a sentence)"


class ConstantModel:
    source, context = "en", 3

    def __init__(self, target):
        self.target = target

    def score(self, pairs):
        return [-1.0 for _ in pairs]


class AgreementModel:
    """Translates `It.` to agree with the noun before it, and as `Es.` without one."""

    source, target, context = "en", "de", 1

    def translate(self, source, context):
        return NOUNS.get(source) or PRONOUNS.get(context[-1] if context else "", "Es") + "."

    def score(self, pairs):
        return [
            -1 if self.translate(sources[-1], targets[:-1]) == targets[-1] else -3
            for sources, targets in pairs
        ]

    def translate_documents(self, documents, known=None):
        results = [list(prefix) for prefix in known or [[] for _ in documents]]
        for document, result in zip(documents, results):
            for source in document[len(result) :]:
                result.append(self.translate(source, result))
        return results


@pytest.fixture
def contrapro(tmp_path):
    """Three items, with two lines of context, of which the first is missing."""
    files = dict.fromkeys(("text.en", "text.de", "context.en", "context.de"), "")
    for english, german in NOUNS.items():
        for pronoun in sorted(PRONOUNS.values(), key=lambda candidate: candidate != PRONOUNS[german]):
            for name, lines in zip(files, ["It.", f"{pronoun}.", f"\n{english}", f"\n{german}"]):
                files[name] += f"{lines}\n"
    for name, text in files.items():
        (tmp_path / f"contrapro.{name}").write_text(text, "utf-8")
    entries = [
        {"ante distance": distance, "errors": [{"contrastive": ""}] * 2} for distance in (1, 1, float("inf"))
    ]
    (tmp_path / "contrapro.json").write_text(json.dumps(entries))
    return tmp_path


def get_values(report, metric):
    return {name: round(score.value, 2) for name, score in report.scores[metric].items()}


def test_only_true_context_improves_accuracy(contrapro):
    report = evaluate_contrastive(AgreementModel(), contrapro)
    expected = {"no context": 33.33, "with context": 100, "other document": 0}
    assert get_values(report, "Accuracy") == expected | {"chance": 33.33}
    assert get_values(report, "Generated pronoun") == expected
    assert get_values(report, "Accuracy, er")["no context"] == 0
    assert get_values(report, "Accuracy, distance 4+")["no context"] == 100
    assert get_values(report, CXMI) == {"no context": 0, "with context": 1.33, "other document": -0.67}
    assert [
        (difference.baseline, difference.translation, difference.gain)
        for difference in report.differences["with context"]
    ] == [
        ("Es.", "Sie.", 4),
        ("Es.", "Er.", 4),
    ]
    assert "<mark>Sie.</mark>" in as_html(report)


def test_corpus_context_ablations():
    corpus = [[(english, german), ("It.", f"{PRONOUNS[german]}.")] for english, german in NOUNS.items()]
    report = evaluate_model(AgreementModel(), corpus, settings=Settings(samples=1000))
    assert report.systems == ["no context", "with context", "other document"]
    assert get_values(report, "chrF")["with context"] == 100 > get_values(report, "chrF")["other document"]
    assert get_values(report, CXMI) == {"no context": 0, "with context": 0.67, "other document": -0.33}
    assert get_values(report, "Repeated sentences") == {"with context": 0, "other document": 0}
    assert evaluate_model(AgreementModel(), corpus, size=3).title == "3 sentences in 2 documents"
    assert evaluate_model(AgreementModel(), corpus, size=2).systems == ["no context", "with context"]


def test_reports_name_model_and_corpus(contrapro):
    model = AgreementModel()
    signatures = evaluate_contrastive(model, contrapro, size=2, generate=False, samples=1000).signatures
    assert signatures["Model"] == "source:en|target:de|context:1"
    assert signatures["Corpus"] == "sets:contrapro|size:2|seed:12345|generate:False"
    model.model_name, model.beam = "fake", 4
    path = contrapro / "test.tsv"
    path.write_text("1\tlamp\tLampe\n1\tIt.\tSie.\n")
    signatures = evaluate_model(model, path, settings=Settings(samples=1000)).signatures
    assert signatures["Model"] == "name:fake|source:en|target:de|context:1|beam:4"
    assert signatures["Corpus"] == f"files:{path}|size:all"


def test_set_loads_from_any_file_and_line_ending(contrapro):
    expected = read_contrastive(contrapro)
    assert expected[0].items[1].candidates[0] == ("", "Schlüssel", "Er.")
    for path in contrapro.iterdir():
        path.write_bytes((path.read_text("utf-8") + "\n" * 10).replace("\n", "\r\n").encode("utf-16"))
    assert all(read_contrastive(path) == expected for path in contrapro.iterdir())


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("contrapro.json", None, "Put contrapro.json beside it"),
        ("contrapro.text.de", None, "lacks the text and context files"),
        ("contrapro.context.en", None, "There is no contrapro.context.en"),
        ("contrapro.json", lambda text: text[:-5], "not valid JSON"),
        ("contrapro.json", lambda text: json.dumps(json.loads(text)[1:]), "has 9 lines, but .* would give 6"),
        ("contrapro.context.de", lambda text: text[1:], "has 17 lines"),
        ("contrapro.text.en", lambda text: "Odd " + text, "line 1: an item's lines"),
    ],
)
def test_corrupt_set_raises(contrapro, name, corrupt, message):
    path = contrapro / name
    path.write_text(corrupt(path.read_text("utf-8")), "utf-8") if corrupt else path.unlink()
    with pytest.raises(CohesaError, match=message):
        read_contrastive(contrapro)


def test_language_mismatch_raises(contrapro):
    with pytest.raises(CohesaError, match="tests en to de, not en to fr"):
        evaluate_contrastive(ConstantModel("fr"), contrapro)


def test_ellipsis_has_more_candidates_and_no_distance(tmp_path):
    entry = {"src": "a _eos b", "dst": [f"а _eos {letter}" for letter in "бвгде"], "true_ind": 0}
    (tmp_path / "ellipsis_vp.json").write_text(json.dumps([entry]))
    report = evaluate_contrastive(ConstantModel("ru"), tmp_path)
    assert get_values(report, "Accuracy") == {"no context": 20, "with context": 20, "chance": 20}


_LEAVES = st.sampled_from([None, 0, 1, 1.5, float("inf"), "", "a", "a _eos b", ["a", "b"], ["a _eos b"] * 2])
_KEYS = st.sampled_from(
    ["src", "dst", "true_ind", "ctx_dist", "trg", "examples", "correct", "incorrect", "type"]
)


@given(
    _KEYS,
    st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner), max_leaves=4),
    st.booleans(),
)
def test_arbitrary_json_gives_items_or_one_line_error(tmp_path_factory, key, value, is_voita):
    entry = {"src": "a _eos b", "dst": ["a _eos b"] * 2, "true_ind": 0}
    block = {"src": ["a", "b"], "trg": [{"correct": ["a", "b"], "incorrect": ["a", "c"]}]}
    path = tmp_path_factory.getbasetemp() / "set.json"
    path.write_text(json.dumps([entry | {key: value}] if is_voita else {"1": block | {key: value}}))
    try:
        (test_set,) = read_contrastive(path)
    except CohesaError as error:
        assert "\n" not in str(error)
    else:
        assert test_set.items and all(len(item.reference) == len(item.sources) for item in test_set.items)


def test_constant_scorer_gets_chance_accuracy(shared):
    report = evaluate_contrastive(
        ConstantModel("ru"), shared / "data" / "contrastive" / "voita-dev.en-ru", samples=1000
    )
    assert set(get_values(report, "deixis_dev: Accuracy").values()) == {50}
    chance = round(100 * (394 / 2 + 93 / 3 + 8 / 4 + 5 / 5) / 500, 2)  # items by their number of candidates
    assert set(get_values(report, "lex_cohesion_dev: Accuracy").values()) == {chance}
    assert "deixis_dev: Accuracy, distance 3" in report.scores


def test_sentence_level_model_scores_50_on_discevalmt(shared):
    model = Translator(target="fr", model="google-t5/t5-small", context=0, device="cpu")
    report = evaluate_contrastive(
        model, shared / "data" / "contrastive" / "discourse-bawden.en-fr", samples=1000
    )
    for name in "anaphora", "lexical-choice":
        score = report.scores[f"{name}: Accuracy"]["no context"]
        assert (score.value, score.count) == (50, 200)


def test_discevalmt_layouts_have_same_items(shared, tmp_path):
    directory = shared / "data" / "contrastive" / "discourse-bawden.en-fr"
    for path in directory.glob("*.*.*"):
        shutil.copy(path, tmp_path)
    for texts, blocks in zip(read_contrastive(tmp_path), read_contrastive(directory), strict=True):
        assert Counter(item.candidates for item in texts.items) == Counter(
            item.candidates for item in blocks.items
        )


@pytest.mark.parametrize(
    ("name", "item_count", "sentence_count"),
    [
        ("contrapro-dev.en-de", 3000, 2),
        ("contrapro-json-sample.en-de", 150, 2),
        ("large-pronoun-dev.en-fr", 1750, 4),
    ],
)
def test_pronoun_check_accepts_only_references(shared, name, item_count, sentence_count):
    (test_set,) = read_contrastive(shared / "data" / "contrastive" / name)
    assert Counter(len(item.sources) for item in test_set.items) == {sentence_count: item_count}
    for item in test_set.items:
        correct, incorrect = item.reference[-1], item.candidates[1][-1]
        assert has_pronoun(correct, item.pronoun, correct, test_set.target)
        assert not has_pronoun(incorrect, item.pronoun, correct, test_set.target)


def test_scores_are_batch_invariant(small, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_BATCH_TOKENS", 4)
    pairs = [
        ([f"I have a {english}.", "It is old."], [f"Ich habe: {german}.", f"{pronoun} ist alt."])
        for pronoun in ("Er", "Sie", "Er")
        for english, german in NOUNS.items()
    ]
    pairs.insert(2, (["No."], ["Nein."]))
    assert small.score(pairs) == pytest.approx([small.score([pair])[0] for pair in pairs], abs=1e-3)
    assert small.score([]) == []
