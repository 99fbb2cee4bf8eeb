import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohesa import Translator
from cohesa.backends.native.spelling import restore_missing_letters
from cohesa.model.tokenizer import UNKNOWN_CHARACTER

GERMAN_WORDS = """Öl Ölpreise Öffnung Öffentlichkeit Österreich Ökonomie Östrogen Öfen Änderung Ärzte Ärger
Ägypten Äpfel Ältere Ära Äußerung Ähnlich Äste Ästhetik Äthiopien ÖVP LÖSUNG MÄNNER"""
FRENCH_WORDS = "cœur sœur l'œuvre d'œufs l'œil fœtus Ça Êtes-vous Âge maïs naïf Haïti Israël Noël aiguë Œuvre"


@pytest.mark.parametrize(
    ("language", "word"),
    [("de", word) for word in GERMAN_WORDS.split()] + [("fr", word) for word in FRENCH_WORDS.split()],
)
def test_missing_letters_are_restored(language, word):
    assert restore_missing_letters(re.sub("[ÄÖœŒÇÊÂïë]", UNKNOWN_CHARACTER, word), "", language) == word


@pytest.mark.parametrize(
    ("language", "source", "output", "expected"),
    [
        ("de", "", "Die lpreise und nderungen", "Die Ölpreise und Änderungen"),
        ("de", "Run ldconfig", "Starten Sie ldconfig mit 2 l Wasser", "Starten Sie ldconfig mit 2 l Wasser"),
        ("de", "Francois", f"Fran{UNKNOWN_CHARACTER}ois", "Francois"),
        ("fr", "", "mise en uvre du cur, un curé", "mise en œuvre du cœur, un curé"),
        ("fr", "", f"{UNKNOWN_CHARACTER} Paris", "À Paris"),
        ("fr", "", f"Table des Mati{UNKNOWN_CHARACTER} {UNKNOWN_CHARACTER}res", "Table des Matières"),
        ("es", "", f"a{UNKNOWN_CHARACTER}", "a"),
    ],
)
def test_restore_missing_letters(language, source, output, expected):
    assert restore_missing_letters(output, source, language) == expected


def test_out_of_vocabulary_letters_are_generated(small):
    translation = small.translate("The oil is expensive. Oil prices rose in Austria. This change is good.")
    assert {"Öl", "Ölpreise", "Österreich", "Änderung"} <= set(re.findall(r"\w+", translation))


@pytest.mark.parametrize(
    ("text", "expected_parts"),
    [
        (
            "Ms. Őrsi moved from Tromsø to 京都 because her rent was < 400.",
            ["Őrsi", "von Tromsø nach 京都", "<"],
        ),
        ("🎉 I love this 😀 song so much 👨‍👩‍👧!", ["🎉", "😀", "👨‍👩‍👧"]),
        ("The room is 20 m² and costs ½ of 10² dollars.", ["20 m²", "½", "10²"]),
        ("If a < b then {x} is bigger than ~y.", ["a < b", "{x}", "~y"]),
        ("The tag </s> ends it, not <pad> or anything else.", ["</s>", "<pad>"]),
        ("He said привет to me in Sa\u0303o Paulo.", ["привет", "São Paulo"]),
    ],
)
def test_out_of_vocabulary_characters_are_preserved(small, text, expected_parts):
    translation = small.translate(text)
    assert [translation.count(part) for part in expected_parts] == [1] * len(expected_parts), translation


@settings(max_examples=30)
@given(
    st.lists(
        st.sampled_from(["the", "dog", "runs", "home", "and", "😀", "京都", "^", "{", "a~b", "."]),
        max_size=12,
    )
)
def test_no_unknown_character_is_dropped_or_duplicated(small, words):
    text = " ".join(words)
    translation = small.translate(text)
    assert sorted(re.findall("[😀京都^{~]", translation)) == sorted(re.findall("[😀京都^{~]", text))
    assert UNKNOWN_CHARACTER not in translation and "<unk>" not in translation


def test_a_sentence_over_the_length_limit_is_not_truncated(small):
    text = ", and ".join(f"the farmer sold {number} green apples at the market" for number in range(101, 161))
    translation = small.translate(text + ".")
    assert re.findall(r"\d+", translation) == re.findall(r"\d+", text)
    assert "farmer" not in translation


def test_a_repetition_loop_is_not_emitted():
    assert len(Translator(target="fr", model="small").translate("No no no no no no no no no no no no.")) < 100


def test_every_sentence_of_an_entry_is_translated(small):
    (translation,) = small.translate_documents(
        [['"I have a dog. Do you have a cat? My sister has a horse."']]
    )
    assert re.fullmatch(r"„[^„“]*Hund[^„“]*Katze[^„“]*Pferd\.“", translation[0])


@pytest.mark.parametrize(
    "text",
    ["The kettle is broken.", "The shower was leaking.", "The towels were damp.", "The staff were rude."],
)
def test_a_hallucination_is_not_emitted(small, text):
    translation = small.translate(text)
    assert translation != text and not re.search("Frühstück|[ ,]freundlich|friendly", translation)


def test_invisible_layout_characters_change_nothing(small):
    text = "The gar\u00adden\u200b is\u00a0beau\u2060tiful.\u200e"
    assert small.translate(text) == small.translate("The garden is beautiful.")
