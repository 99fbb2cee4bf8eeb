import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa import CohesaError
from cohesa.text.languages import normalize_language_code
from cohesa.text.sentences import find_sentence_spans, split_in_half


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        (
            "en",
            ["Dr. Okafor met J. P. Lund at St. Anne's, i.e. the old chapel.", "They talked for 2.5 hours."],
        ),
        (
            "en",
            [
                '"Stop!" she said.',
                '"I have a table.',
                'It is old."',
                "So did I.",
                "No.",
                "I saw No. 5 there.",
                "See example.com now",
            ],
        ),
        ("en", ['"By May," said Ms. Núñez.', "Mx. Lee, Mrs. Day and Prof. Kay agreed."]),
        ("fr", ["« Viens.", "Il pleut. »", "M. Dupont part."]),
        ("de", ["Er kam am 3. Mai.", "„Gut.“", "Sie ging z. B. heim."]),
        ("zh", ["他说：「你好。", "我很好。」", "你呢？"]),
    ],
)
def test_sentence_segmentation(language, sentences):
    text = ("" if language == "zh" else " ").join(sentences)
    assert [text[start:end] for start, end in find_sentence_spans(text, language)] == sentences


@given(st.text("aB .!?\"'(»\n\u00a0。😀é1"))
def test_sentences_cover_all_text(text):
    assert "".join(
        "".join(text[start:end] for start, end in find_sentence_spans(text, "en")).split()
    ) == "".join(text.split())


@given(st.text("ab ,.;京", min_size=2).map(str.strip).filter(lambda text: len(text) > 1))
def test_split_in_half_is_lossless_and_shortens_both_parts(text):
    first, second = split_in_half(text)
    assert first + second == text and first.strip() and second.strip()


def test_split_in_half_prefers_the_highest_priority_break():
    assert split_in_half("one two three; four, five six, seven") == (
        "one two three; ",
        "four, five six, seven",
    )


def test_language_codes():
    assert [normalize_language_code(code) for code in ("DE", "deu", "ger", "pt_br")] == [
        "de",
        "de",
        "de",
        "pt-BR",
    ]
    for code in ("xx", "German", "", "und"):
        with pytest.raises(CohesaError, match="Unknown language"):
            normalize_language_code(code)
