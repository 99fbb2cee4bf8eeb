"""GitHub's own parser, cmark-gfm, is the oracle."""

import codecs
import random
from collections import Counter

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from mock_translators import ADVERSARIAL_WORDS, SETTINGS, identity, randomize_text, run_format, to_uppercase

from cohesa.errors import CohesaError
from cohesa.formats.document import Span, Text
from cohesa.formats.markdown import read_markdown

SAMPLE = """\
---
layout: stays
---

# The *first* title {#top} #

Underlined
----------

> [!NOTE]
> Run `make all` and read [the guide](docs/a_b.md "Title"), [this][one], [one] or
> <https://example.org/a> at https://example.org/__init__.py for $x_1$ euros.[^note]

- [ ] Open the **red** box
  1. Press <kbd>Enter</kbd> and <b>wait</b>  
     Next line

[![Build](a.svg)](b) ![A cat](cat.png)

| Item | Colour \\| shade |
|:--|--|
| ~~Chair~~ | `a\\|b` green |

```sh
make all
```

    indented

$$
a + b
$$

[one]: https://example.org/one
[^note]: A note.
"""  # noqa: W291
INLINES = [
    "word",
    "Two words.",
    "*em*",
    "_em_",
    "**a *b* c**",
    "~~gone~~",
    "`co de`",
    "``a`b``",
    "[text](to)",
]
INLINES += ["[one]", "[one][]", "[*see*][one]", "![alt](p.png)", "[![alt](p.png)](to)", "<b>tag</b>", "&amp;"]
INLINES += [
    "<https://a.example>",
    "\\*",
    "x<br>y",
    "x<!-- c -->",
    "x[^note]",
    "a rather long stretch of words",
]
WORDS = [
    *ADVERSARIAL_WORDS,
    "~",
    "~~",
    "**",
    "[one]",
    "[",
    "]",
    "(x)",
    "!",
    ":",
    "---",
    "===",
    "+",
    "2)",
    "$",
    "```",
    "[x]",
]
EXTENSIONS = ["!!! note", '=== "Tab"', "::: tip Hot", "```{note}", "\n    ", "[[a#b]]", "[@a]", "[a](b c.md)"]
EXTENSIONS += [
    "\\(a^2\\)",
    "{.a}",
    "==a==",
    '[a](b "c")',
    "\n: ",
    "\n# ",
    "title: a",
    "<h2>",
    "</h2>",
    "<i title=a>",
]
BLOCKS = {"{}\n": "\n", "> {}\n": "\n> ", "- {}\n": "\n  ", "> 1. {}\n": "\\\n>    ", "- [x] {}\n": "  \n  "}
BLOCKS |= {
    "## {}\n": " ",
    "{}\n---\n": "\n",
    "| a | b |\n|-|-|\n| {} | c |\n": " ",
    "a | b\n--|--\n{} | c\n": " ",
}


def list_sources(text):
    (segments,) = read_markdown(text.encode(), "file", SETTINGS).documents
    return [segment.source for segment in segments]


def write_translations(text, *translations):
    return read_markdown(text.encode(), "file", SETTINGS).write(translations).data.decode()


def render_html(text):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    page = cmarkgfm.markdown_to_html_with_extensions(text, options, ["table", "strikethrough", "tasklist"])
    return html.fragment_fromstring(page, create_parent=True)


def is_anchor(element):
    return element.keys() == ["id"]


def get_structure(text):
    """Return the block tags in order, and a multiset of the links, images and code spans."""
    elements = list(render_html(text).iter("*"))
    inline = {"em", "strong", "del", "b", "a", "img", "code", "br", "sup", "span"}
    return [element.tag for element in elements if element.tag not in inline], Counter(
        (element.tag, element.get("href"), element.get("src"), element.tag == "code" and element.text)
        for element in elements
        if element.tag in ("a", "img", "code", "br", "b") and not is_anchor(element)
    )


def test_only_text_is_translated():
    replacements = {
        "The *first* title": "THE *FIRST* TITLE",
        "Underlined": "UNDERLINED",
        '"Title"': '"TITLE"',
        "Run `make all` and read [the guide]": "RUN `make all` AND READ [THE GUIDE]",
        "[this][one], [one] or\n>": "[THIS][one], [ONE][one]\n> OR",
        " at https": " AT https",
        "for $x_1$ euros": "FOR $x_1$ EUROS",
        "Open the **red** box": "OPEN THE **RED** BOX",
        "Press <kbd>Enter</kbd> and <b>wait</b>": "PRESS <kbd>Enter</kbd> AND <b>WAIT</b>",
    }
    replacements |= {
        text: text.upper() for text in ("Next line", "Build", "A cat", "Item", "Colour \\| shade")
    }
    replacements |= {text: text.upper() for text in ("Chair", "green", "A note")}
    expected = SAMPLE
    for old, new in replacements.items():
        expected = expected.replace(old, new)
    assert run_format(read_markdown, SAMPLE.encode(), to_uppercase).data.decode() == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_newlines(newline, encoding):
    data = SAMPLE.replace("\n", newline).encode(encoding)
    bom = codecs.BOM_UTF8 if encoding == "utf-8-sig" else b""
    baseline = run_format(read_markdown, SAMPLE.encode(), to_uppercase).data
    assert run_format(read_markdown, data, to_uppercase).data == bom + baseline.replace(
        b"\n", newline.encode()
    )
    assert run_format(read_markdown, data, identity).data == bom + SAMPLE.replace("\n", newline).encode()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One\nsentence &amp; a \\* star.", ["One sentence & a * star."]),
        ("Anna Berg  \nMain Street", ["Anna Berg", "Main Street"]),
        ("It goes\\\non here.", ["It goes on here."]),
        ("[Docs](a) | [Install it](b)", ["Docs", "Install it"]),
        ("# Tool ![Build](a)", ["Tool", "Build"]),
        ("Click ![the gear](a) now.", ["Click the gear now."]),
        ("It costs $5 or $10.", ["It costs $5 or $10."]),
        ("So\n$$\na\n$$\nholds.", ["So", "holds."]),
        (":::tip\nRest.\n:::", ["Rest."]),
        ("+++\nslug = 'a'\n+++\n`code` - *", []),
    ],
)
def test_segments(text, expected):
    assert [source.text for source in list_sources(text)] == expected


def test_spans():
    assert list_sources("A **b [c](d)** `e`[^1].") == [
        Text("A b c e.", (Span(2, 5), Span(4, 5, 0), Span(6, 7, is_protected=True), Span(7, 7)))
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * 3 < 7 & snake_case [gut] ~5 C:\\Pfad #1", "2 * 3 < 7 & snake_case [gut] ~5 C:\\Pfad #1"),
        ("*kein* Stern [gut]", "\\*kein\\* Stern [gut]"),
        ("1. Mai", "1\\. Mai"),
        ("- <b> &amp;", "\\- \\<b> \\&amp;"),
        ("[a]: b", "[a]\\: b"),
    ],
)
def test_escaping_is_minimal(text, expected):
    assert write_translations("Text", Text(text)) == expected


@pytest.mark.parametrize(
    ("text", "span", "expected"),
    [
        ("die rote Box", Span(4, 8), "die _rote_ Box"),
        ("die rote Box", Span(3, 9), "die _rote_ Box"),
        ("die Rotbox", Span(4, 7), "die *Rot*box"),
        ("这是「红」盒", Span(2, 5), "这是<em>「红」</em>盒"),
        ("die Box", Span(4, 4), "die Box"),
    ],
)
def test_emphasis_is_valid_at_any_offset(text, span, expected):
    assert write_translations("the _red_ box", Text(text, (span,))) == expected


def test_wrapping_preserves_width_and_prefix_without_starting_a_list():
    text = "> - " + "word " * 7 + "word\n>   and more"
    translation = Text("Wort " * 8 + "1. Mai " + "Wort " * 7 + "Ende")
    lines = ["> - " + "Wort " * 8 + "1.", ">   Mai" + " Wort" * 7, ">   Ende"]
    assert write_translations(text, translation) == "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '<p align="center">\n  <img alt="A cat" src="a">\n</p>',
            '<p align="center">\n  <img alt="A CAT" src="a">\n</p>',
        ),
        (
            "> <details>\n>   <summary>Café</summary>\n>\n> Text",
            "> <details>\n>   <summary>CAFé</summary>\n>\n> TEXT",
        ),
        ("<div>Say\n<pre>\n  code\n</pre>", "<div>SAY\n<pre>\n  code\n</pre>"),
        ("<!-- A comment\n\nstays -->", "<!-- A comment\n\nstays -->"),
    ],
)
def test_raw_html(text, expected):
    assert run_format(read_markdown, text.encode(), to_uppercase).data.decode() == expected


def test_raw_html_remains_a_block_and_reports_its_line():
    data = b"Text\n\n<b>\nSome *stars*\n</b>\n"
    assert read_markdown(data, "file", SETTINGS).documents[0][1].location in ("line 3", "line 4")
    assert (
        "SOME *STARS*"
        in render_html(run_format(read_markdown, data, to_uppercase).data.decode()).text_content()
    )


@pytest.mark.parametrize("text", [">" * 200 + " a", "*a " * 200 + "b* " * 200, "<b>a" * 5000 + "</b>" * 5000])
def test_deep_nesting_is_rejected(text):
    with pytest.raises(CohesaError, match=r"^file, line 1: .* nested"):
        list_sources(text)


@st.composite
def generate_markdown(draw):
    line = st.lists(st.sampled_from(INLINES), min_size=1, max_size=5).map(" ".join)
    blocks = draw(
        st.lists(st.tuples(st.sampled_from(list(BLOCKS)), st.lists(line, min_size=1, max_size=3)), max_size=3)
    )
    text = "\n".join(template.format(BLOCKS[template].join(lines)) for template, lines in blocks)
    return text + "\n[one]: /one\n\n[^note]: 1\n"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(generate_markdown(), st.integers())
def test_any_translation_preserves_structure(text, seed):
    assert run_format(read_markdown, text.encode(), identity).data == text.encode()
    rng = random.Random(seed)
    translation = run_format(
        read_markdown, text.encode(), lambda source: randomize_text(source, rng, WORDS)
    ).data.decode()
    assert get_structure(translation) == get_structure(text), translation


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(INLINES[:11]), max_size=4), st.integers())
def test_any_translation_renders_verbatim(inlines, seed):
    text = f"Some {' '.join(inlines)}\nwords\n\n[one]: /one\n"
    translation = randomize_text(list_sources(text)[0], random.Random(seed), WORDS)
    output = write_translations(text, translation)
    page = render_html(output)
    assert "".join(page.text_content().split()) == translation.text.replace(" ", ""), output
    span_tags = zip(
        translation.spans, (element.tag for element in render_html(text).find("p").iterdescendants())
    )
    expected = [
        (tag, visible_text)
        for span, tag in span_tags
        if (visible_text := translation.text[span.start : span.end].replace(" ", ""))
    ]
    actual = [
        (element.tag, "".join(element.text_content().split())) for element in page.find("p").iterdescendants()
    ]
    assert sorted(element for element in actual if element[1]) == sorted(expected), output


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*WORDS, *INLINES, " ", "  ", "\t", "\n", "\r\n", "\0", "\xa0", "\n|-|-|\n", *EXTENSIONS]
        )
    )
)
def test_arbitrary_text_parses(parts):
    text = "\ufeff" + "".join(parts)
    assert all(source.text == source.text.strip() for source in list_sources(text))
    assert run_format(read_markdown, text.encode(), identity).data == text.encode()
    run_format(read_markdown, text.encode(), to_uppercase)
