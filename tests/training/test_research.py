import json
from xml.etree import ElementTree

import pytest
import toy
from sacrebleu import corpus_bleu

from cohesa.cli import main
from cohesa.cli.attention_svg import render_svg
from cohesa.cli.attention_weights import Panel, extract_attention
from cohesa.training import comparison

STORY = "vi sa fol .\n\nta je lan ."


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    directory = tmp_path_factory.mktemp("comparison")
    recipes = [
        toy.write_recipe(
            directory / "sentence.toml", toy.build_recipe_fields(directory, system="sentence", steps=100)
        ),
        toy.write_recipe(
            directory / "h|an.toml",
            toy.build_recipe_fields(directory, system="han-joint", steps=150, init="out/sentence"),
        ),
    ]
    command = ["compare", *recipes, "--corpus", toy.write_corpus(directory / "test.tsv", 30, seed=5)]
    command += ["--out", str(directory / "out")]
    assert main(command) == 0
    return command, directory / "out"


def read_table(directory):
    rows = [line for line in (directory / "comparison.md").read_text().splitlines() if line.startswith("| ")]
    header, *rows = ([cell.strip() for cell in row[1:-1].split(" | ")] for row in rows)
    return [dict(zip(header, row)) for row in rows]


def test_the_table_has_each_systems_own_figures(compared):
    _, directory = compared
    sentence, han = read_table(directory)
    translations = json.loads((directory / "sentence" / "measured.json").read_text())["translations"]
    references = [target for document in toy.generate_documents(30, seed=5) for _, target in document]
    assert (
        sentence["BLEU"]
        == f"{corpus_bleu([t for document in translations for t in document], [references]).score:.2f}"
    )
    assert (han["System"], han["BLEU"]) == (r"`h\|an`", r"100.00\*\*\*")
    attention, feed_forward, gate, norms = 4 * 65 * 64, 65 * 128 + 129 * 64, 129 * 64, 5 * 128
    assert han["Added parameters"] == f"{2 * (2 * attention + feed_forward + gate + norms):,}"


def test_a_second_run_measures_only_what_is_missing(compared, monkeypatch, capsys):
    (command, directory), measured = compared, []
    load, before = comparison.load_model, read_table(directory)
    monkeypatch.setattr(comparison, "load_model", lambda name: measured.append(name) or load(name))
    (directory / "h|an" / "measured.json").unlink()
    assert main(command) == 0
    assert measured == [str(directory / "h|an")]
    assert read_table(directory)[0] == before[0]
    assert capsys.readouterr().out == (directory / "comparison.md").read_text()


def test_an_error_in_the_test_data_is_raised_before_training(compared, tmp_path, capsys):
    command, _ = compared
    assert main([*command, "--corpus", str(tmp_path / "none.tsv"), "--out", str(tmp_path / "out")]) == 1
    assert "none.tsv" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_picture_shows_the_query_word_and_whole_distributions(compared):
    encoder, decoder = extract_attention(str(compared[1] / "h|an"), "es", "de", STORY, "sie", None)
    assert decoder.query_words == [("sie", 1), ("ist", 0), ("alt", 0), (".", 0)]
    for panel, text in (encoder, "vi sa fol ."), (decoder, "ich sehe folung ."):
        ((weight, words),) = panel.context_sentences
        assert " ".join(word for word, _ in words) == text
        assert [weight, sum(word_weight for _, word_weight in words)] == pytest.approx([1, 1])


def test_a_word_that_is_not_there_is_refused_with_the_translation(compared, tmp_path, capsys):
    (tmp_path / "story.txt").write_text(STORY)
    command = ["attention", str(tmp_path / "story.txt"), "--model", str(compared[1] / "h|an"), "--from", "es"]
    command += ["--to", "de", "-o", str(tmp_path / "picture.svg"), "--word"]
    assert main([*command, "er"]) == 1
    assert "sie ist alt" in capsys.readouterr().err
    assert main([*command, "sie"]) == 0
    assert "folung" in ElementTree.parse(tmp_path / "picture.svg").getroot().itertext()


def test_markup_in_a_word_stays_text():
    svg = ElementTree.fromstring(render_svg([Panel("Decoder", [(1, [("<script>\0", 1)])], [("&", 1)])]))
    assert {"<script>", "&"} <= set(svg.itertext())
