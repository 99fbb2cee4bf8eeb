import mock_translators as mock
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa.formats.document import Text
from cohesa.formats.lines import read_lines
from cohesa.formats.plain import parse_plain, read_plain

WRAPPED = (
    "> The old lamp in the great hall was lit by\r\n"
    "> Anna every night, and it burned well.\r\n"
    "> Nobody knew why.\r\n"
)
PARTS = ["word ", "Long words go here ", "end. ", "\n", "\r\n", "- ", "> ", "\t", "  ", "\f"]
TEXTS = st.lists(st.sampled_from(PARTS)).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One line.\nAnother line.\n", ["One line.", "Another line."]),
        ("milk\neggs\nfresh brown bread\ntea", ["milk", "eggs", "fresh brown bread", "tea"]),
        ("Chapter One\nIt was night.", ["Chapter One", "It was night."]),
        ("I bought a lamp and\nit is bright.", ["I bought a lamp and it is bright."]),
        ("  * First item\n  2) Second item.\n", ["First item", "Second item."]),
        ("Name\tRed apple    Price", ["Name", "Red apple", "Price"]),
        (
            "We went to the market on Monday morning with\nAnna and her brother.",
            ["We went to the market on Monday morning with Anna and her brother."],
        ),
    ],
)
def test_segments(text, expected):
    assert [segment.source.text for segment in parse_plain(text).documents[0]] == expected


def test_wrapped_paragraph_is_rewrapped():
    output = mock.run_format(read_plain, WRAPPED.encode(), lambda _: Text("word " * 10 + "end."))
    assert output.data == b"> " + b"word " * 7 + b"word\r\n> word word end.\r\n"


@given(TEXTS)
def test_plain_text_preserves_all_words(text):
    actual = mock.run_format(read_plain, text.encode(), mock.to_uppercase).data.decode()
    assert actual.replace(">", "").split() == text.upper().replace(">", "").split()


@given(TEXTS)
def test_identity_translation_round_trips(text):
    data = text.encode("utf-8-sig")
    assert mock.run_format(read_plain, data, mock.identity).data == data


@given(TEXTS)
def test_lines_format_preserves_line_structure(text):
    assert mock.run_format(read_lines, text.encode(), mock.to_uppercase).data == text.upper().encode()
