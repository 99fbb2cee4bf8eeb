import pytest

from cohesa.cohesion.first_names import load_common_us_names, load_first_names
from cohesa.cohesion.tags import nouns, tag_words
from cohesa.cohesion.words import get_token_texts, lemma, split_words, stop_words


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ("Amy’s dog isn't 3.5 m.", ["Amy", "'s", "dog", "is", "n't", "3.5", "m"]),
        ("A well-known 'sun'.", ["A", "well", "known", "sun"]),
        ("cafe\u0301 हिन्दी", ["cafe\u0301", "हिन्दी"]),
        ("猫和AI", ["猫", "和", "AI"]),
    ],
)
def test_split_words(sentence, words):
    tokens = split_words(sentence)
    assert (
        get_token_texts(tokens)
        == words
        == [sentence[start:end].replace("’", "'") for _, start, end in tokens]
    )


def test_lemmas_and_stop_words():
    assert [lemma("Children"), lemma("went"), lemma("Häuser", "de"), lemma("Xy", "zu")] == [
        "child",
        "go",
        "haus",
        "xy",
    ]
    assert {"the", "n't"} <= stop_words() and "house" not in stop_words()
    assert "się" in stop_words("pl") and not stop_words("fo")


def test_name_lists():
    female, male = load_first_names()
    assert "Amy" in female - male and "Thomas" in male
    first_names, surnames = load_common_us_names()
    assert "amy" in first_names and "smith" in surnames


def test_out_of_vocabulary_tags():
    expected = {"Zorb": "NNP", "4711.5": "CD", "zorbize": "VBP", "zorb-ed": "VBN", "zorbous": "JJ"}
    expected |= {"zorbs": "NNS", "zorbis": "NN", "zorbly": "RB", "zorbing": "VBG"}
    assert {word: tag_words([word])[0] for word in expected} == expected


def test_nouns():
    assert get_token_texts(nouns("Amy wants to book a room, and she books the play.")) == [
        "Amy",
        "room",
        "play",
    ]
