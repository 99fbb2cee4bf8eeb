"""The public interface, with the real `small` model."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny

from cohesa import CohesaError, Translator

SENTENCES = [
    line.split("\t")[0].replace("[", "").replace("]", "").replace("|", " or ")
    for line in (tiny.RECIPE_DIRECTORY / "dialogue.txt").read_text("utf-8").splitlines()[:60]
    if line
]


@pytest.mark.parametrize(("noun", "pronoun"), [("Lampe", "Sie"), ("Scheinwerfer", "Er"), ("Licht", "Es")])
def test_a_known_translation_is_returned_and_determines_the_pronoun(small, noun, pronoun):
    article = {"Sie": "eine", "Er": "einen", "Es": "ein"}[pronoun]
    known_target = f"Ich habe  {article} {noun} gekauft. "
    actual = small.translate_documents([["I bought a light.", "It is too bright."]], known=[[known_target]])
    assert actual == [[known_target, f"{pronoun} ist zu hell."]]


def test_a_short_known_translation_is_used_as_context(small):
    document = ["Yesterday, at long last, I went and bought a lamp.", "It is too bright."]
    assert (
        small.translate_documents([document], known=[["Ich kaufte eine Lampe."]])[0][1] == "Sie ist zu hell."
    )


def test_french_pronouns_follow_the_emitted_noun():
    actual = Translator(target="fr", model="small").translate("I bought a house. It is very old.")
    assert actual.startswith("J'ai acheté une maison. Elle est très ")


def test_context_0_equals_the_base_model():
    without_context, base = Translator(model="small", context=0), Translator(model="google-t5/t5-small")
    assert without_context.translate_documents([SENTENCES[:12]]) == base.translate_documents([SENTENCES[:12]])


def test_parallel_chunks_give_the_sequential_result(small):
    expected = []
    for count in range(1, len(SENTENCES) + 1):
        (expected,) = small.translate_documents([SENTENCES[:count]], known=[expected])
    assert small.translate_documents([SENTENCES]) == [expected]


def test_a_translation_is_independent_of_batch_and_threads(small):
    documents = [SENTENCES[:9], SENTENCES[9:11], [], SENTENCES[11:20]]
    expected = small.translate_documents(documents)
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda document: small.translate_documents([document])[0], documents)) == expected
        )
    assert (
        Translator(model="small", threads=1, device="cpu").translate_documents(documents[::-1])
        == expected[::-1]
    )


def test_entries_without_words_pass_through_and_do_not_break_context(small):
    wordless_entries = ["", "* * *", "12:30", "https://example.com/a_b", "😀"]
    (actual,) = small.translate_documents([["I bought a lamp.", *wordless_entries, "It is too bright."]])
    assert actual == ["Ich habe eine Lampe gekauft.", *wordless_entries, "Sie ist zu hell."]


def test_whitespace_and_list_markers_are_preserved(small):
    text = "\r\n  - I bought a lamp.  It is too bright.\r\n\r\n\r\n1. Thank you.\t42 \r\n"
    assert (
        small.translate(text)
        == "\r\n  - Ich habe eine Lampe gekauft.  Sie ist zu hell.\r\n\r\n\r\n1. Vielen Dank.\t42 \r\n"
    )
    assert small.translate("") == ""


def test_a_blank_line_ends_a_document_of_lines(small):
    actual = small.translate("I bought a lamp.\nIt is too bright.\n\nIt is too bright.", lines=True)
    assert actual == "Ich habe eine Lampe gekauft.\nSie ist zu hell.\n\nEs ist zu hell."


def test_scores_depend_on_the_context(small):
    sources, context_target = ["I bought a lamp.", "It is too bright."], "Ich habe eine Lampe gekauft."
    feminine, masculine, neuter = small.score(
        [(sources, [context_target, f"{word} ist zu hell."]) for word in ("Sie", "Er", "Es")]
    )
    assert 0 > feminine > max(masculine, neuter)


def test_translate_file_never_overwrites_its_input(small, tmp_path):
    source, target = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_text("The house is big.\n", "utf-16")
    small.translate_file(source, target)
    assert target.read_bytes() == "Das Haus ist groß.\n".encode()
    with pytest.raises(CohesaError, match="also an input"):
        small.translate_file(source, source)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda small: small.translate(["a list"]), TypeError),
        (lambda small: small.translate_documents(["not a list"]), TypeError),
        (lambda small: small.translate_documents([["One."]], known=["Eins."]), TypeError),
        (lambda small: small.translate_documents([["One."]], known=[["Eins.", "Zwei."]]), CohesaError),
        (lambda small: small.translate_documents([["One."]], known=[[], ["Eins."]]), CohesaError),
        (lambda small: small.score([(["One.", "Two."], ["Eins."])]), CohesaError),
        (lambda small: small.score([(["word " * 600], ["Wort"])]), CohesaError),
    ],
)
def test_invalid_arguments_are_rejected(small, call, error):
    with pytest.raises(error):
        call(small)
