import pytest

from cohesa import CohesaError
from cohesa.language.detection import check_source_language, is_in_target_language

GERMAN = ["Vielen Dank für Ihre Nachricht.", "Wir melden uns morgen."]


@pytest.mark.parametrize(
    ("sentences", "source", "expected"),
    [
        (GERMAN, "en", "German.*English.*--from de,"),
        (["Nous avons bien reçu votre lettre, et nous vous répondrons demain."], "en-GB", "--from fr,"),
        (["Спасибо за письмо.", "Мы ответим вам завтра утром."], "en", "--from ru,"),
        (["今天天气很好，我们去公园散步吧。"], "en", "Chinese.*--from zh,"),
        (["We have received your letter and will answer it tomorrow."], "de", "English.*German"),
    ],
)
def test_another_language_is_refused(sentences, source, expected):
    with pytest.raises(CohesaError, match=f"letter.txt seems to be in .*{expected}"):
        check_source_language(sentences, "letter.txt", source, "ro")


@pytest.mark.parametrize(
    "sentences",
    [
        [],
        ["12:30", "https://example.de/vielen/dank/fuer/ihre/nachricht"],
        ["Guten Morgen!"],
        ["Jürgen Müller, Björn Schröder, Günther Weiß, Käthe Vogel, Ursula von der Heide"],
        ["She wrote:", *GERMAN, "I did not answer."],
        ["Order the coq au vin, the crème brûlée or the pain au chocolat."],
        ["lol idk wat u mean tbh ngl gonna b l8r"],
    ],
)
def test_short_mixed_and_name_heavy_text_is_accepted(sentences):
    assert check_source_language(sentences, "letter.txt", "en", "ro") is None


@pytest.mark.parametrize(
    ("sentence", "target", "expected"),
    [
        ("Wir melden uns morgen.", "de", True),
        ("Das ist nicht gut.", "de-CH", True),
        ("Je ne sais pas comment faire.", "fr", True),
        ("Хорошо.", "ru", True),
        ("Wir melden uns morgen.", "fr", False),
        ("Die hard.", "de", False),
        ("Call Jürgen Müller.", "de", False),
        ("He said ich liebe dich.", "de", False),
        ("Restaurant menu", "fr", False),
        ("Open 设置 now.", "zh", False),
    ],
)
def test_is_in_target_language(sentence, target, expected):
    assert is_in_target_language(sentence, "en", target) is expected


def test_a_target_language_sentence_is_unchanged_and_not_reported(small):
    text = "I bought a lamp. Das ist mir  ziemlich egal, sagte er. It is too bright."
    data, notes = small.translate_bytes(text.encode(), "letter.txt")
    assert (
        data.decode() == "Ich habe eine Lampe gekauft. Das ist mir  ziemlich egal, sagte er. Sie ist zu hell."
    )
    assert not notes
    assert small.translate(" ".join(GERMAN)) == " ".join(GERMAN)


def test_every_entry_point_rejects_another_language(small, tmp_path):
    text, source = "Nous avons bien reçu votre lettre, et nous vous répondrons demain.", tmp_path / "in.txt"
    source.write_text(text, "utf-8")
    for call in (
        lambda: small.translate(text),
        lambda: small.translate_documents([[text]]),
        lambda: small.translate_bytes(text.encode(), "in.txt"),
        lambda: small.translate_file(source, tmp_path / "out.txt"),
    ):
        with pytest.raises(CohesaError, match="seems to be in French"):
            call()
    assert list(tmp_path.iterdir()) == [source]
