import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohesa import CohesaError
from cohesa.evaluation import Settings, as_html, as_json, as_text, evaluate, evaluate_files, measures
from cohesa.evaluation.overlap import create_bleu

FAST_SETTINGS = Settings(samples=1000)
HAN_SETTINGS = Settings(tokenize="none", lowercase=True, samples=1000)
SYSTEMS = ["baseline", "cache", "HA-enc", "HA-dec", "HA-enc-dec"]
FILES = {
    "source.en": "the lamp is old .\nit is a lamp .\n\nthe garden is green .\n",
    "reference.de": "die Lampe ist alt .\nsie ist eine Lampe .\n\nder Garten ist grün .\n",
    "system.de": "die Lampe ist alt .\nes ist eine Leuchte .\n\nder Garten ist grün .\n",
    "links": "0-0 1-1 2-2 3-3\n0-0 1-1 2-2 3-3\n\n0-0 1-1 2-2 3-3\n",
}


def run_evaluation(directory, changes=None, encoding="utf-8", **options):
    for name, text in (FILES | (changes or {})).items():
        (directory / name).write_bytes(text.encode(encoding))
    options = {"source_file": directory / "source.en", "alignments": [directory / "links"] * 2} | options
    return evaluate_files(
        directory / "reference.de", directory / "system.de", settings=FAST_SETTINGS, **options
    )


def get_values(report, metric):
    return [round(report.scores[metric][name].value, 2) for name in report.systems]


def test_reproduces_han_ted_scores(shared, monkeypatch):
    # chrF is slow, and is not checked here.
    monkeypatch.setattr(
        measures,
        "create_chrf",
        lambda references, lowercase: create_bleu(references, "en", "none", lowercase),
    )
    directory = shared / "data" / "han-outputs" / "TED_es-en"
    report = evaluate_files(
        directory / "IWSLT14.TED.tst.tc.en.gz",
        [directory / f"TED_es-en_{name}.en.gz" for name in SYSTEMS],
        alignments=[
            directory / "IWSLT14.TED.tst.tc.align.gz",
            *(directory / f"TED_es-en_{name}.align.gz" for name in SYSTEMS),
        ],
        settings=HAN_SETTINGS,
    )
    assert report.systems == SYSTEMS
    assert get_values(report, "BLEU") == [35.44, 36.46, 36.91, 37.01, 37.24]
    assert all(report.scores["BLEU"][name].p < 0.001 for name in SYSTEMS[1:])
    assert get_values(report, "Pronouns") == [68.00, 68.66, 69.17, 69.36, 69.60]


def test_reproduces_han_subtitle_scores(shared):
    directory = shared / "data" / "han-outputs" / "sub_zh-en"
    hypotheses = [directory / f"sub_zh-en_{name}.en" for name in SYSTEMS]
    report = evaluate_files(sorted(directory.glob("test_tgt_?")), hypotheses, settings=HAN_SETTINGS)
    assert get_values(report, "BLEU") == [28.60, 28.86, 29.35, 29.21, 29.67]


def test_discourse_metrics_match_worked_example(tmp_path):
    scores = run_evaluation(tmp_path).scores
    expected = {"Pronouns": 0, "APT": 0, "Nouns": 200 / 3, "Term consistency": 0}
    assert {metric: scores[metric]["system.de"].value for metric in expected} == pytest.approx(expected)
    assert {scores[metric]["reference"].value for metric in expected} == {100}


@pytest.mark.parametrize(
    ("transform", "encoding"),
    [
        (lambda name, text: text.replace("\n", "\r\n"), "utf-16"),
        (lambda name, text: text + "\n\n", "utf-8-sig"),
        (lambda name, text: text.rstrip(), "utf-8"),
        (lambda name, text: "<d>\n" + text.replace("\n\n", "\n<d>\n"), "utf-8"),
        (lambda name, text: text if name == "reference.de" else text.replace("\n\n", "\n") + "\n", "utf-8"),
    ],
)
def test_encodings_and_line_endings(tmp_path, transform, encoding):
    assert run_evaluation(
        tmp_path, {name: transform(name, text) for name, text in FILES.items()}, encoding
    ) == run_evaluation(tmp_path)


def test_document_metrics_require_boundaries(tmp_path):
    unmarked = {name: text.replace("\n\n", "\n") for name, text in FILES.items()}
    indexed = run_evaluation(tmp_path, unmarked | {"index": "0\n2\n"}, documents=tmp_path / "index")
    assert indexed.signatures["Corpus"].endswith(f"|documents:{tmp_path / 'index'}")
    assert indexed.scores == run_evaluation(tmp_path).scores
    report = run_evaluation(tmp_path, unmarked)
    assert list(report.scores) == ["BLEU", "chrF", "Pronouns", "APT", "Nouns"]
    assert any("nothing marks the documents" in note for note in report.notes)


@pytest.mark.parametrize("text", ["die Lampe\n\n\nder Schlüssel\n", "die Lampe\nsie\n\n\n"])
def test_empty_output_counts_as_sentence(tmp_path, text):
    assert (
        "system.de leaves 1 of the sentences empty."
        in run_evaluation(tmp_path, {"system.de": text}, alignments=[]).notes
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"system.de": "a\nb\n"}, r"system.de has 2 lines, but .*reference.de has 4"),
        ({"system.de": "a\n\nc\n"}, "has 3 lines"),
        ({"system.de": "a\n\nb\nc\n"}, "system.de, line 3: text, where a blank line"),
        ({"reference.de": "\n"}, "has no sentences"),
        ({"links": "0-0\n0:1\n\n0-0\n"}, "links, line 2: '0:1' is not an alignment"),
        ({"links": "0-0\n0-0\n\n0-5\n"}, "links, line 4: 0-5 is past the end"),
        ({"links": "5-0\n0-0\n\n0-0\n"}, "links, line 1: 5-0 is past the end"),
    ],
)
def test_mismatched_files_raise(tmp_path, changes, message):
    with pytest.raises(CohesaError, match=message):
        run_evaluation(tmp_path, changes)


@settings(max_examples=40)
@given(
    st.lists(
        st.lists(st.sampled_from(["", "0-0", "1-3", "9-9", "-", "x", "<d>"]), max_size=2),
        min_size=3,
        max_size=5,
    )
)
def test_arbitrary_alignments_give_report_or_one_line_error(tmp_path_factory, lines):
    try:
        report = run_evaluation(tmp_path_factory.mktemp("links"), {"links": "\n".join(map(" ".join, lines))})
    except CohesaError as error:
        assert "\n" not in str(error)
    else:
        assert all(
            0 <= score["value"] <= 100.001
            for row in json.loads(as_json(report))["scores"].values()
            for score in row.values()
        )


def test_identical_files(tmp_path):
    path = tmp_path / "reference"
    path.write_text("One two three four.\n" * 10)
    report = evaluate_files(path, [path, path], settings=FAST_SETTINGS)
    assert report.systems == ["1: reference", "2: reference"]
    assert report.scores["BLEU"]["2: reference"].p == 1


def test_report_names_its_files(tmp_path):
    signatures = run_evaluation(tmp_path, alignments=[]).signatures
    assert signatures["Hypotheses"] == f"files:{tmp_path / 'system.de'}|source:en|target:de"
    reference, source = tmp_path / "reference.de", tmp_path / "source.en"
    assert signatures["Corpus"] == f"references:{reference}|source_file:{source}"


def test_user_text_is_escaped():
    name, markup = "<b>\x1b[31m", "<script>alert(1)</script> {{ 7 * 7 }}"
    report = evaluate([[[markup]]], {"old": [["x"]], name: [[markup]]}, settings=FAST_SETTINGS)
    assert "\x1b" not in as_text(report)
    page = as_html(report)
    assert "<script" not in page and "<b>\x1b" not in page and "http" not in page
    assert "<mark>&lt;script&gt;alert(1)&lt;/script&gt; {{ 7 * 7 }}</mark>" in page


def test_aligner(tmp_path):
    """With random weights and no position embeddings, each word is still most similar to itself."""
    pytest.importorskip("simalign")
    import torch
    import transformers

    from cohesa.evaluation.aligner import Aligner

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "it", "is", "old", "."]
    transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(
        tmp_path
    )
    torch.manual_seed(0)
    shape = {"hidden_size": 64, "num_hidden_layers": 8, "num_attention_heads": 2, "intermediate_size": 8}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **shape))
    model.embeddings.position_embeddings.weight.data.zero_()
    model.save_pretrained(tmp_path)
    targets = ["old is it.", "", "\u200b", "it " * 600]
    ((reversed_pair, empty, invisible, long),) = Aligner(str(tmp_path)).align(
        [["it is old."] * 4], {"a": [targets]}
    )["a"]
    assert reversed_pair.links == [(0, 2), (1, 1), (2, 0), (3, 3)]
    assert empty.links == invisible.links == [] and long.links
    with pytest.raises(CohesaError, match="Cannot align with"):
        Aligner(str(tmp_path / "missing"))
