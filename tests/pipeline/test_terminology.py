"""The term memory, glossaries and explanations, end to end with the `small` model."""

import pytest

from cohesa import CohesaError, Translator
from cohesa.cli import main
from cohesa.pipeline.terminology.terms import TermMatch

FILLER = ["It rained all day.", "Nobody came.", "We ate soup.", "The night was long."]
MANUAL = ["Open the drawer.", *FILLER, "I put the keys in the drawer.", "All drawers are full."]
KNOWN = [["Öffnen Sie den Auszug."]]


def test_a_term_keeps_its_first_translation_beyond_the_context_window(small):
    (translations,) = small.translate_documents([MANUAL], known=KNOWN)
    assert "in den Auszug" in translations[-2]
    assert "Auszüge" in translations[-1]


@pytest.mark.parametrize("settings", [{"context": 0}, {"plain": True}])
def test_the_term_memory_is_disabled_without_context(settings):
    (translations,) = Translator(model="small", **settings).translate_documents([MANUAL], known=KNOWN)
    assert "Schublade" in translations[-2]


def test_terms_are_not_shared_between_documents(small):
    assert "Schublade" in small.translate_documents([MANUAL[:2], MANUAL[-2:]], known=KNOWN)[1][0]


def test_a_noun_that_is_usually_an_adjective_is_a_term(small):
    document = ["The shop is famous for its sourdough.", *FILLER, "Nobody makes sourdough like that."]
    (translations,) = small.translate_documents(
        [document], known=[["Der Laden ist berühmt für seinen Sauerteig."]]
    )
    assert "Sauerteig" in translations[-1]


def test_common_words_are_not_constrained(small):
    document = ["The house is old.", *FILLER, "We sold the house."]
    assert "Haus" in small.translate_documents([document], known=[["Das Gebäude ist alt."]])[0][-1]


def test_another_word_sense_is_not_constrained(small):
    match = TermMatch(4, 9, "Kranich", False, 0)
    task = small._create_pipeline().translate_sentence("The crane lifted the beam.", (), [match], None)
    assert small._engine.run_tasks([task])[0].startswith("Der Kran ")


def test_the_sentence_and_the_next_agree_with_a_glossary_term(small):
    translation = small.with_options(glossary={"lamp": "Scheinwerfer"}).translate(
        "I bought a lamp. It is too bright."
    )
    assert translation == "Ich habe einen Scheinwerfer gekauft. Er ist zu hell."


def test_an_out_of_vocabulary_term_is_inserted(small):
    translation = small.with_options(glossary={"lamp": "Łśñ-灯"}).translate(
        "The lamp is near the other lamp."
    )
    assert translation.count("Łśñ-灯") == 2
    assert "\ufff9" not in translation


def test_explanations_name_the_cause_and_the_antecedent(small):
    document = ["I bought a lamp.", "It is too bright.", "", *MANUAL]
    translator = small.with_options(glossary={"soup": "Brühe"})
    explanations = translator.explain(document, known=[None] * 3 + KNOWN[0])
    assert [sentence.translation for sentence in explanations] == translator.translate_documents(
        [document], [[None] * 3 + KNOWN[0]]
    )[0]
    links = {
        (change.cause, sentence.translation[change.start : change.end]): [
            explanations[index].translation[start:end] for index, start, end in change.links
        ]
        for sentence in explanations
        for change in sentence.changes
        if change.end > change.start
    }
    assert links["context", "Sie"] == ["eine Lampe"]
    assert links["term memory", "Auszüge"] == ["Auszug"]
    assert links["glossary", "Brühe"] == []


def test_terms_are_exported_edited_and_used_as_a_glossary(tmp_path, capsys, caplog):
    (tmp_path / "manual.txt").write_text(" ".join(MANUAL))
    command, terms = (
        ["translate", str(tmp_path / "manual.txt"), "--to", "de", "--model", "small"],
        tmp_path / "terms.csv",
    )
    assert main([*command, "--export-terms", str(terms)]) == 0
    assert terms.read_text("utf-8-sig") == '"drawer","Schublade"\n'
    terms.write_text("drawer,Auszug\n")
    capsys.readouterr()
    assert main([*command, "--glossary", str(terms), "--explain"]) == 0
    assert capsys.readouterr().out.count("Ausz") == 3
    assert "line 1: glossary gives 'den Auszug' for 'die Schublade'" in caplog.text
    assert main([*command, "--glossary", str(terms), "-o", str(terms)]) == 1
    assert terms.read_text() == "drawer,Auszug\n"


@pytest.mark.parametrize(
    "settings",
    [{"plain": True, "formality": "formal"}, {"target": "ro", "formality": "formal"}, {"formality": "more"}],
)
def test_unsupported_formality_is_rejected(settings):
    with pytest.raises(CohesaError, match="formality"):
        Translator(**settings)
