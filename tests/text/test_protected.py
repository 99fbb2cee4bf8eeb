import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa.text.placeholders import PROTECT_END, PROTECT_START, PROTECTED, PlaceholderMasker
from cohesa.text.sentences import find_sentence_spans


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See [[Main page]] and [@smith2020, p. 4].", ["[[Main page]]", "[@smith2020, p. 4]"]),
        (
            "![[garden plan.png]] or [[Plan#Beds|the beds]]",
            ["![[garden plan.png]]", "[[Plan#Beds|the beds]]"],
        ),
        ("So [see @doe99, pp. 3-5; @roe] and [-@doe99].", ["[see @doe99, pp. 3-5; @roe]", "[-@doe99]"]),
        ("As @doe:99 says, [ask @bob](a/b).", ["@doe:99", "@bob", "(a/b)"]),
        ('Open the [guide](./the-guide.md "Guide").', ['(./the-guide.md "Guide")']),
        (r"One\ntwo\r\n\tThree \"four\" \u2026", [r"\n", r"\r\n\t", r"\"", r"\"", r"\u2026"]),
        (r"A caf\u00e9, 2 \times 3, \\ and C:\new\table.", [r"caf\u00e9", r"\times", r"\\", r"C:\new\table"]),
        ("Copy my-notes.txt to docs/old/a.tar.gz.", ["my-notes.txt", "docs/old/a.tar.gz"]),
        ("Add *.log to .gitignore or ./ignore.", ["*.log", ".gitignore", "./ignore"]),
        ("thumbs.jpg#xywh=0,0,160,90", ["thumbs.jpg#xywh=0,0,160,90"]),
        ("Is it in README.TXT or on example.com?", ["README.TXT", "example.com"]),
        ("Due {day, date, short}: {sum, number}", ["{day, date, short}", "{sum, number}"]),
        ("Say {n, plural, one {a {b}} other {c}}.", ["{n, plural, one {a {b}} other {c}}"]),
        (
            f"Open [[my {PROTECT_START}a_b{PROTECT_END} page]].",
            [f"[[my {PROTECT_START}a_b{PROTECT_END} page]]"],
        ),
        ("At 5 p.m., e.g. in the U.S., a Ph.D. and/or 3.5kg [sic] (more)...well @ home.", []),
    ],
)
def test_protected_spans(text, expected):
    assert PROTECTED.findall(text) == expected


def test_citation_does_not_end_a_sentence():
    assert find_sentence_spans("It is so [@doe, p. 4. Note]. Go on.", "en") == [(0, 28), (29, 35)]


@given(
    st.lists(st.sampled_from([*"[]()@\\{}. ", "ab", "[[", "]]", f"{PROTECT_START}x]]) {PROTECT_END}"])).map(
        "".join
    )
)
def test_masking_round_trips_and_never_splits_a_marked_span(text):
    masker = PlaceholderMasker(text)
    assert masker.unmask_text(masker.text) == text
    assert PROTECT_START not in masker.text
    assert PROTECT_END not in masker.text
