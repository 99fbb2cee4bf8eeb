"""polib and gettext's msgfmt are the oracles."""

import codecs
import random
import shutil
import subprocess

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_translators import ADVERSARIAL_WORDS, SETTINGS, identity, randomize_text, run_format, to_uppercase

from cohesa.errors import CohesaError
from cohesa.formats.document import Settings, Span, Text
from cohesa.formats.po import read_po

HEADER = r"""# A comment
msgid ""
msgstr ""
"Project-Id-Version: wrapped "
"oddly\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; "
"plural=EXPRESSION;\n"
"""
NEW_HEADER = (
    HEADER.replace("Language: ", "Language: de")
    .replace("CHARSET", "UTF-8")
    .replace('INTEGER; "\n"plural=EXPRESSION', "2; plural=(n != 1)")
)
EXISTING_ENTRIES = r"""
#: a.c:1
msgctxt "menu"
msgid "Open the "
"door"
msgstr "Tür "
  "öffnen"

#, fuzzy
#| msgid "Shut"
msgid "Close"
msgstr "Zu"

#, fuzzy
#~ msgid "Gone"
#~ msgstr ""
"""
SAMPLE = (
    HEADER
    + EXISTING_ENTRIES
    + r"""
#. For translators
msgid "  Say \"hello\"\n"
msgstr ""

#, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""
"""
)
DIRECTIVES = {
    "c-format": ["%s", "%d", "%5.2f", "%*ld", "%%", '<a href="%s">link</a>'],
    "python-format": ["%s", "%d", "%r", "%%"],
    "python-format, no-wrap": ["%(a)s", "%(b)d", "%%"],
    "python-brace-format": ["{a}", "{b.c}", "{0}", "{{", "}}"],
    "qt-format": ["%1", "%2", "%L3"],
}


def create_catalog(message, flag=None, plural=None):
    entry = polib.POEntry(msgid=message, flags=[flag] if flag else [])
    if plural:
        entry.msgid_plural, entry.msgstr_plural = plural, {0: "", 1: ""}
    return f"{HEADER}\n{entry}".encode()


def list_sources(data):
    return [segment.source for segment in read_po(data, "file", SETTINGS).documents[0]]


def get_last_entry(output):
    return polib.pofile(output.data.decode())[-1]


def reverse_protected_spans(source):
    text, spans = "", []
    for span in reversed(source.spans):
        word = source.text[span.start : span.end]
        spans.insert(0, Span(len(text), len(text + word), is_protected=True))
        text += word + " x "
    return Text(text.strip(), tuple(spans))


def test_only_empty_entries_and_the_header_change():
    filled_entries = r"""
#. For translators
#, fuzzy
msgid "  Say \"hello\"\n"
msgstr "  SAY \"HELLO\"\n"

#, fuzzy, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] "ONE FILE"
msgstr[1] "%d FILES"
"""
    output = run_format(read_po, SAMPLE.encode(), to_uppercase).data
    assert output.decode() == NEW_HEADER + EXISTING_ENTRIES + filled_entries
    assert run_format(read_po, output, to_uppercase).data == output


def test_translated_entries_provide_context():
    segments = read_po(SAMPLE.encode(), "file", SETTINGS).documents[0]
    assert [(segment.source.text, segment.existing_translation) for segment in segments[:2]] == [
        ("Open the door", "Tür öffnen"),
        ('Say "hello"', None),
    ]
    assert segments[0].location == "line 12"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["UTF-8", "utf-8-sig", "utf-16", "ISO-8859-1"])
def test_encodings_and_newlines(newline, encoding):
    text = SAMPLE.replace("\n", newline).replace("CHARSET", encoding if encoding.isupper() else "UTF-8")
    bom = codecs.BOM_UTF8 if encoding == "utf-8-sig" else b""
    baseline = run_format(read_po, SAMPLE.encode(), to_uppercase).data
    assert run_format(read_po, text.encode(encoding), to_uppercase).data == bom + baseline.replace(
        b"\n", newline.encode()
    )


def test_missing_header_is_added():
    output = run_format(
        read_po, b'msgid "Caf\\303\\251"\nmsgstr ""', to_uppercase, settings=Settings("en", "pt-BR")
    )
    assert polib.pofile(output.data.decode()).metadata["Language"] == "pt_BR"
    assert get_last_entry(output).msgstr == "CAFé"


@pytest.mark.parametrize(
    ("target", "singular", "expected"),
    [
        ("ja", "%d file", ["%d files"]),
        ("ru", "%d file", ["%d file", "%d files", "%d files"]),
        ("ru", "One file", ["%d files"] * 3),
        ("pl", "One file", ["One file", "%d files", "%d files"]),
    ],
)
def test_plural_forms(target, singular, expected):
    output = run_format(
        read_po, create_catalog(singular, "c-format", "%d files"), identity, settings=Settings("en", target)
    )
    assert list(get_last_entry(output).msgstr_plural.values()) == expected


@pytest.mark.parametrize(
    ("message", "texts", "expected"),
    [
        (" One.\n\nTwo\tThree ", ["One.", "Two", "Three"], " ONE.\n\nTWO\tTHREE "),
        (
            "  -a, --all  list all the\n    files",
            ["list all the files"],
            "  -a, --all  LIST ALL THE\n    FILES",
        ),
        ("<p>A <b>b</b> &amp; <code>c</code></p>", ["A b & c"], "<p>A <b>B</b> &amp; <code>c</code></p>"),
        ("Read <file> as `text`", ["Read <file> as `text`"], "READ <file> AS `text`"),
        ("E&xit && save", ["Exit && save"], "E&XIT && SAVE"),
        ("Save _As_is _Now", ["Save _As_is _Now"], "SAVE _As_is _Now"),
        (
            "add  add one\nlist  show all",
            ["add", "add one", "list", "show all"],
            "ADD  ADD ONE\nLIST  SHOW ALL",
        ),
        ("By Anna, Ben,\nCarl and Dora", ["By Anna, Ben, Carl and Dora"], "BY ANNA, BEN,\nCARL AND DORA"),
        ("_Open", ["Open"], "_OPEN"),
        ("R&D first_name", ["R&D first_name"], "R&D first_name"),
        ("%b %d, %Y", [], "%b %d, %Y"),
    ],
)
def test_messages(message, texts, expected):
    assert [source.text for source in list_sources(create_catalog(message))] == texts
    assert get_last_entry(run_format(read_po, create_catalog(message), to_uppercase)).msgstr == expected


@pytest.mark.parametrize(
    ("translation", "span", "expected"),
    [
        ("Alles sichern", Span(6, 13), "Alles &sichern"),
        ("Bild & Ton holen", Span(11, 16), "Bild && Ton &holen"),
        ("保存", Span(0, 2), "保存(&S)"),
    ],
)
def test_accelerators(translation, span, expected):
    assert (
        get_last_entry(
            run_format(read_po, create_catalog("&Save all"), lambda _: Text(translation, (span,)))
        ).msgstr
        == expected
    )


@pytest.mark.parametrize(
    ("flag", "message", "expected", "warning_count"),
    [
        ("c-format", "Put %s in %*d", "%3$*2$d x %1$s x", 0),
        ("python-brace-format", "Put {} in {:d}", "{1:d} x {0} x", 0),
        ("python-format", "Put %(a)s in %(b)d", "%(b)d x %(a)s x", 0),
        ("python-format", "Put %s in %d", "%s x %d x", 1),
        ("qt-format", "Put %1 in %2", "%2 x %1 x", 0),
    ],
)
def test_reordered_directives(flag, message, expected, warning_count):
    output = run_format(read_po, create_catalog(message, flag), reverse_protected_spans)
    assert (get_last_entry(output).msgstr, len(output.notes)) == (expected, warning_count)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'msgid "a"\nmsgstr ""\n\nmsgid "b\nmsgstr ""', "line 4"),
        (b'msgid "a"\n', "line 1"),
        (b"Just text", "line 1"),
        (SAMPLE.replace("Language: ", "Language: fr").encode(), "into fr"),
        (SAMPLE.replace("CHARSET", "nonsense").encode(), "nonsense"),
        (create_catalog("<b>a" * 200 + "</b>" * 200), "nested"),
    ],
    ids=range(6),
)
def test_invalid_files_are_rejected(data, cause):
    with pytest.raises(CohesaError, match=f"^file.*{cause}"):
        list_sources(data)


@st.composite
def generate_template(draw):
    text = HEADER
    for number, flag in enumerate(draw(st.lists(st.sampled_from(list(DIRECTIVES)), min_size=3, max_size=8))):
        words = [*DIRECTIVES[flag], "word", "more words", "&Key", "<b>bold</b>", "\n", "\\", '"', "\t"]
        message = " ".join(draw(st.lists(st.sampled_from(words), min_size=1))) + draw(
            st.sampled_from(["", "\n"])
        )
        entry = polib.POEntry(msgctxt=str(number), msgid=message, flags=[flag])
        if draw(st.booleans()):
            entry.msgid_plural, entry.msgstr_plural = message, {0: "", 1: ""}
        text += f"\n{entry}"
    return text.encode()


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@settings(derandomize=True, deadline=None, max_examples=40)
@given(generate_template(), st.sampled_from(["de", "fr", "ja", "ru", "ar"]), st.integers())
def test_any_translation_passes_msgfmt(data, target, seed):
    assert all(
        entry.msgstr in ("", entry.msgid)
        for entry in polib.pofile(run_format(read_po, data, identity).data.decode())
    )
    rng = random.Random(seed)
    words = [*ADVERSARIAL_WORDS, "%", "%1", "{", "}", "{c}"]
    output = run_format(
        read_po, data, lambda source: randomize_text(source, rng, words), settings=Settings("en", target)
    )
    command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
    result = subprocess.run(command, input=output.data, capture_output=True)
    assert result.returncode == 0, result.stderr.decode() + output.data.decode()
