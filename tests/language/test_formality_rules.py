import re
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa.language import french, german
from cohesa.language.formality import detect_formality

GERMAN = """
Are you free? | Sind Sie frei? | Bist du frei?
Wait and try again. | Warten Sie und versuchen Sie es erneut. | Warte und versuche es erneut.
Please give me your name. | Bitte geben Sie mir Ihren Namen. | Bitte gib mir deinen Namen.
If you read it, you know. | Wenn Sie es lesen, wissen Sie es. | Wenn du es liest, weißt du es.
We will call you. | Wir werden Sie anrufen. | Wir werden dich anrufen.
It is for you. | Es ist für Sie. | Es ist für dich.
I thank you. | Ich danke Ihnen. | Ich danke dir.
Don't worry. | Machen Sie sich keine Sorgen. | Mache dir keine Sorgen.
Sit down. | Setzen Sie sich. | Setze dich.
You work and sleep here. | Sie arbeiten und schlafen hier. | Du arbeitest und schläfst hier.
And you get a key. | Und Sie erhalten einen Schlüssel. | Und du erhältst einen Schlüssel.
They know your name. | Sie kennen Ihren Namen. | Sie kennen deinen Namen.
Why do you change it? | Warum ändern Sie es? | Warum änderst du es?
Open it, if you can. | Öffnen Sie es, wenn Sie können. | Öffne es, wenn du kannst.
You should switch it off. | Sie sollten es ausschalten. | Du solltest es ausschalten.
"""
FRENCH = """
Êtes-vous libre ? | Es-tu libre ?
Attendez et essayez encore. | Attends et essaie encore.
Amenez votre chien. | Amène ton chien.
Ne vous inquiétez pas, je vous attends. | Ne t'inquiète pas, je t'attends.
Asseyez-vous, s'il vous plaît. | Assieds-toi, s'il te plaît.
Vous vous souvenez de vos amis. | Tu te souviens de tes amis.
Vous achetez votre maison pour vous. | Tu achètes ta maison pour toi.
Vous voudriez votre école. | Tu voudrais ton école.
Vous finirez ce que vous faites. | Tu finiras ce que tu fais.
Il faut que vous preniez un rendez-vous. | Il faut que tu prennes un rendez-vous.
Vous mangiez chez vous. | Tu mangeais chez toi.
Je viens pour vous aider. | Je viens pour t'aider.
N'allez-vous pas venir ? | Ne vas-tu pas venir ?
Vous écrivez et vous ouvrez la porte. | Tu écris et tu ouvres la porte.
"""


def parse_rows(table):
    return [line.split(" | ") for line in table.strip().splitlines()]


@pytest.mark.parametrize(("source", "formal", "informal"), parse_rows(GERMAN))
def test_german_informal_rewrite(source, formal, informal):
    assert german.rewrite_as_informal(source, formal) == informal
    assert detect_formality(source, formal, "de") == {"formal"}
    assert "formal" not in detect_formality(source, informal, "de")


@pytest.mark.parametrize(("formal", "informal"), parse_rows(FRENCH))
def test_french_informal_rewrite(formal, informal):
    assert (
        french.rewrite_as_informal("", formal, lambda candidates: int("ma maison" in candidates[1]))
        == informal
    )
    assert detect_formality("", formal, "fr") == {"formal"}
    assert "formal" not in detect_formality("", informal, "fr")


@pytest.mark.parametrize(
    ("source", "translation", "language"),
    [
        ("She is here.", "Sie ist hier.", "de"),
        ("Sanchez has the right tone.", "Sanchez a le ton juste, a-t-il dit.", "fr"),
        ("I like you all.", "Je vous aime tous.", "fr"),
    ],
)
def test_homographs_have_no_formality(source, translation, language):
    assert detect_formality(source, translation, language) == set()


@given(st.data())
def test_rewriting_any_word_sequence_preserves_masks_and_numbers(data):
    for table, rewrite in (
        (GERMAN, german.rewrite_as_informal),
        (FRENCH, partial(french.rewrite_as_informal, select_best=lambda _: 0)),
    ):
        words = st.sampled_from(sorted(set(re.findall(r"\w+ ?|\S ?", table))))
        before, after = ("".join(data.draw(st.lists(words, max_size=6))) for _ in range(2))
        assert " \U00100000 42 " in rewrite("Go, you.", f"{before} \U00100000 42 {after}")


def test_formality_is_not_rewritten_by_default(small):
    document = ["Do you have time?", "Will you all help me?"]
    (translations,) = small.translate_documents([document], known=[["Hast du Zeit?"]])
    assert translations[1] == small.translate(document[1])


def test_formal_option_overrides_informal_model_output(small):
    text = "Ash, what's your favorite TV show?"
    assert "deine" in small.translate(text)
    assert re.fullmatch(r"Ash, was ist Ihre? .*\?", small.with_options(formality="formal").translate(text))
