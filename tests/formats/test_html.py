import random
import re
from collections import Counter

import html5lib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from mock_translators import SETTINGS, identity, project_spans, randomize_text, run_format, to_uppercase

from cohesa.errors import CohesaError
from cohesa.formats.document import Event, Span, Text, iter_events
from cohesa.formats.html import read_html

PROLOG = '<?xml version="1.0"?>'
deterministic = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def read_segments(page):
    return read_html(page if isinstance(page, bytes) else page.encode(), "a.html", SETTINGS).documents[0]


def format_segments(page):
    """Return the segments of `page`, with spans as [brackets] and protected spans as {braces}."""

    def format_event(event: Event, spans: tuple[Span, ...]):
        return event.text or ("{}" if spans[event.span_index].is_protected else "[]")[event.kind == "close"]

    return [
        "".join(format_event(event, text.spans) for event in iter_events(text))
        for text, *_ in read_segments(page)
    ]


def translate_page(page, translate=to_uppercase):
    return run_format(read_html, page.encode(), translate, "a.html").data.decode()


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p>She <em><b>put</b></em> the\r\n  <a href=x>lamp </a>out.</p>", ["She [[put]] the [lamp] out."]),
        ("<h1><a id=x></a> <b><i>All bold</i></b> <img src=x></h1>", ["All bold"]),
        ("<ul><li>One<li>Two<ol><li>Three</ol>Four</ul>", ["One", "Two", "Three", "Four"]),
        ("<p>Type <kbd>ls <i>-l</i></kbd> or <var>n</var>.", ["Type {ls -l} or {n}."]),
        ("<pre>a\n<b>b</b></pre><script>c = '<p>d'</script><style>e{}</style><p><code>f</code>", []),
        ("<p>If <math><mi>n</mi></math> is <svg><title>t</title><path/></svg>odd", ["If {x} is []odd", "t"]),
        ("<p>See <ruby>京<rt>kyō</ruby> now", ["See {京} now"]),
        ("<p>Ask <span class='a notranslate'>Bill</span>.<p translate=NO>No<p>Yes", ["Ask {Bill}.", "Yes"]),
        ("<div translate=no>No<p translate=yes>Yes</p><img alt=No></div>", ["Yes"]),
        ("<p>Run <code>ls<p>still code</code> and stop", ["Run", "and stop"]),
        (
            "<p>She <b>put it out.<p>He <i>did <u>not</i> see</u> it.",
            ["She []put it out.", "He []did []not[] see[] it."],
        ),
        ("<p>Ann Lee<br>Main Street<br/>where we<br>\nlive", ["Ann Lee", "Main Street[] where we[] live"]),
        ("<a href=a>Home</a> | <a href=b>About us</a>", ["Home", "About us"]),
        ("<p>It sank.<sup><a href=#n>12</a></sup> See page <a href=#p>3</a>.", ["It sank.[] See page [3]."]),
        ("<p>&nbsp;5&nbsp;km &lt; 6 &amp; hy&shy;phen &#233; a < b&#160;", ["5\xa0km < 6 & hyphen é a < b"]),
        ("<p>A <!-- <p>b --> cat", ["A []cat"]),
        ("<title>A <b> title</title><meta name=Description content=Sum>", ["A <b> title", "Sum"]),
        ("<title>Open<body><p>Text", ["Open", "Text"]),
        (
            "<p>A <img alt='x > y' src=z> cat<textarea placeholder=Hint>v</textarea>",
            ["A []cat", "x > y", "Hint"],
        ),
        ("<link rel=stylesheet title=Dark><input value=v aria-label=L><img translate=no alt=N>", ["L"]),
        ("<noscript><p>Turn it on</p></noscript><template><p>Later</template>", ["Turn it on", "Later"]),
        ("<svg>" + "<path/>" * 600 + "</svg>Text", ["Text"]),
        (PROLOG + "<title/><script/><p>A <a id='x'/><![CDATA[<b>]]> c</p>", ["A []<b> c"]),
        (PROLOG + "<!DOCTYPE p [<!ENTITY me SYSTEM 'a'>]><p>By &me; &amp; you</p>", ["By {me} & you"]),
    ],
    ids=range(24),
)
def test_segment_extraction(page, expected):
    assert format_segments(page) == expected
    assert translate_page(page, identity) == page


def test_tags_are_written_at_translated_spans():
    page = '<p>She <em><b>switched</b></em> the <a href="/l?a=7&amp;c=2" title=Lamp>lamp</a> off.</p>\n'
    sentence = Text("Die Lampe <1> machte sie aus.", (Span(14, 20), Span(14, 20, 0), Span(4, 9)))
    output = read_html(page.encode(), "a.html", SETTINGS).write([sentence, Text('Die "Lampe"')])
    assert output.data.decode() == (
        '<p>Die <a href="/l?a=7&amp;c=2" title="Die &#34;Lampe&#34;">Lampe</a> &lt;1&gt; '
        "<em><b>machte</b></em> sie aus.</p>\n"
    )


def test_markup_and_whitespace_are_preserved():
    page = (
        "\ufeff<P Class=a>\r\n &nbsp;one&nbsp;<code>b &gt;\r\n c</code> <IMG alt='two' >.&nbsp;\r\n</P >\r\n"
    )
    assert translate_page(page) == page.replace("one&nbsp;", "ONE&#160;").replace("two", "TWO")


def test_only_source_language_tags_are_updated():
    page = "<html lang=EN-gb xml:lang='en'><meta http-equiv=Content-Language content=en><a hreflang=en>"
    assert translate_page(page + "</a><i lang=fr><pre lang=en>") == (
        '<html lang="de" xml:lang=\'de\'><meta http-equiv=Content-Language content="de"><a hreflang=en>'
        "</a><i lang=fr><pre lang=en>"
    )


FRENCH, ENGLISH = "Le chat dort dans la cuisine.", "The kitchen window was open."


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p>He said <i lang=fr>je ne sais pas</i> twice.", ["He said {je ne sais pas} twice."]),
        (f"<p lang=fr>{FRENCH}<p lang=de>Gift<p lang=ja>京都<p lang=zxx>{ENGLISH}<p>Yes", ["Yes"]),
        (f"{PROLOG}<p xml:lang='fr'>{FRENCH} <q xml:lang='en-GB'>Yes</q></p>", [f"{{{FRENCH}}} [Yes]"]),
        ("<img lang=fr alt=Chat><p lang=''>One<p lang=und>Two<p lang=python>Three", ["One", "Two", "Three"]),
        ("<p lang=fr>Oui <code lang=en>ls</code>", []),
        # A wrong tag on the root or on an element:
        ("<html lang=de><title>Hotel</title><p>Menu", ["Hotel", "Menu"]),
        (f"<html lang=fr><p>{ENGLISH}<p lang=fr>{FRENCH}", [ENGLISH]),
        (f"<html lang=fr><p>{ENGLISH}<p lang=en>Yes", [ENGLISH, "Yes"]),
        (f"<p lang=de>{ENGLISH}<h1 lang=de>Hotel</h1>", [ENGLISH, "Hotel"]),
        # A French page is read whole, unless it marks its English parts.
        (f"<html lang=fr><p>{FRENCH}", [FRENCH]),
        (f"<html lang=fr><p>{FRENCH}<p lang=en>{ENGLISH}", [ENGLISH]),
    ],
    ids=range(11),
)
def test_text_in_another_language_is_not_translated(page, expected):
    assert format_segments(page) == expected


def test_wrong_language_tag_is_set_to_target():
    assert translate_page("<html lang=fr><p>Yes<p lang=it>Sì") == '<html lang="de"><p>YES<p lang=it>Sì'


@pytest.mark.parametrize(
    "template",
    [
        "<input type=submit name=go value='{}'><input type=hidden value=id><input value=typed>",
        "<meta property=og:title content='{0}'><meta name=twitter:description content='{0}'>",
        "<meta property=og:type content=article><select><optgroup label='{0}'><option value=a>{0}",
        "<svg aria-label='{0}'><style>text</style><desc>{0}</desc><g><text x=1>{0}</text></g>raw</svg>",
        "<p>{0} <svg><text>{0} <tspan fill=red>{0}</tspan></text></svg>{0}</p>",
        "<svg><foreignObject><div>{0} <code>ls</code></div></foreignObject></svg>",
        "<svg translate=no><text>brand</text></svg><svg><metadata><title>id</title></metadata></svg>{}",
        PROLOG + "<s:svg><s:text>{}</s:text></s:svg>",
    ],
)
def test_visible_text_is_translated(template):
    assert translate_page(template.format("start here")) == template.format("START HERE")


@pytest.mark.parametrize(
    ("page", "translation", "expected"),
    [
        ("<span>T</span>he harbour.", "Der Hafen.", "<span>D</span>er Hafen."),
        ("<span>I</span> was born.", "Ich wurde geboren.", "<span>I</span>ch wurde geboren."),
        ("<em>I</em> was born.", "Ich wurde geboren.", "<em>Ich</em> wurde geboren."),
        ("<span>“W</span>hy not?”", "« Pourquoi pas ? »", "<span>« P</span>ourquoi pas ? »"),
        ("“<b>O</b>il, he said.", "„O\u0308l, sagte er.", "„<b>O\u0308</b>l, sagte er."),
        ("<span><b>T</b></span>here it is.", "À la mer.", "<span><b>À</b></span> la mer."),
        ("<a><b>T</b>he dog</a> ran.", "Der Hund lief.", "<a><b>D</b>er Hund</a> lief."),
        ("<b>T</b><i>HE DOG</i> ran.", "Der Hund lief.", "<b>D</b><i>ER HUND</i> lief."),
        ("<b>U</b>se <code>ls</code>.", "\ufff9ls\ufffb hilft.", "<b></b><code>ls</code> hilft."),
    ],
)
def test_drop_cap_covers_first_letter(page, translation, expected):
    assert translate_page(page, lambda source: project_spans(source, translation)) == expected


def test_each_line_of_svg_text_is_a_segment():
    page = "<svg><text><tspan x=0>One <tspan>red</tspan></tspan><tspan x=0 dy=9>Two</tspan></text></svg>"
    assert format_segments(page) == ["One [red]", "Two"]


@pytest.mark.parametrize(
    ("head", "label", "encoding"),
    [
        ("<meta charset={}>", "iso-8859-1", "cp1252"),
        ("<meta charset={}>", "iso-8859-1", "utf-8-sig"),
        ("<meta charset='{}'>", "windows-1252", "utf-16"),
        ('<meta content="text/html; charset={}" http-equiv="Content-Type">', "macintosh", "mac-roman"),
        ('<?xml version="1.0" encoding="{}"?>', "UTF-16", "utf-16"),
        ('<?xml version="1.0" encoding="{}"?>', "windows-1250", "cp1250"),
    ],
)
def test_output_is_encoded_and_declared_as_utf8(head, label, encoding):
    body = "<p>The café’s owner said “good morning” to everyone.</p>"
    output = run_format(read_html, (head.format(label) + body).encode(encoding), identity)
    assert output.data.decode("utf-8-sig") == head.format("UTF-8") + body


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (b"<html><p>Oil", "line 1: no encoding is declared"),
        (b"<p>Oil\n<script>a<p>b", "line 2: this markup never ends"),
        (b"<p>Oil\n\n<!-- a<p>b", "line 3: this markup never ends"),
        (b'<p>Oil<a href="a>b</a>', "line 1: this markup never ends"),
    ],
)
def test_warnings_name_line_and_cause(page, expected):
    (warning,) = run_format(read_html, page, lambda _: Text("Öl")).notes
    assert warning.startswith(expected)


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (b"<b>a" * 101 + b"</b>" * 101, "nested over 100 deep"),
        (b"<div>" * 501, "over 500 deep"),
        (b"<" * 2_000_001, "more than 2,000,000 tags"),
        (b"<meta charset=shift_jis>\n\x81", "line 2: byte 0x81 is not valid shift_jis"),
        ("<p>Café\nIt".encode() + b"\x92s", "line 2: byte 0x92 is not valid UTF-8"),
        ("<meta charset=latin1>Café".encode(), "declares windows-1252, but is saved as UTF-8"),
        ("<meta charset=latin1>Café".encode() + b"\x92s", "declares windows-1252, but is saved as UTF-8"),
    ],
    ids=range(7),
)
def test_invalid_input_is_rejected(page, message):
    with pytest.raises(CohesaError, match=rf"^a\.html.*{message}"):
        read_segments(page)


TAG_SOUP = ["<p>", "</p>", "<p translate=no>", "<li>", "<div class=notranslate>", "</div>", "<table><td>"]
TAG_SOUP += ["</table>", "<b>", "</b>", "<a href=x>", "</a>", "<span translate=no>", "</span>", "<code>"]
TAG_SOUP += ["</code>", "<pre>", "</pre>", "<br>", "<!--c-->", "<script>s</script>", " ", *["word"] * 4]
FRAGMENTS = [*"<>/=\"'&;\r\n\0\xa0-!?[]", "<a ", "<!--", "-->", "<![CDATA[", "<title>", "</title>", "<svg>"]
FRAGMENTS += [" alt=", "<select>", "<frameset>", "<plaintext>", "&nbsp;", "&shy;", "&#x2003;", "&own;"]
FRAGMENTS += ["<textarea>", "<ruby>"]


@deterministic
@given(st.lists(st.sampled_from(TAG_SOUP), min_size=5, max_size=30))
def test_protected_elements_match_html5lib_tree(parts):
    def assert_translated(element, is_protected):
        is_protected |= element.tag in ("code", "pre", "script") or bool(
            {"translate", "class"} & set(element.attrib)
        )
        text = "".join([element.text or "", *(child.tail or "" for child in element)])
        assert ("WORD" if is_protected else "word") not in text
        for child in element:
            assert_translated(child, is_protected)

    assert_translated(
        html5lib.parse("<!DOCTYPE html>" + translate_page("".join(parts)), namespaceHTMLElements=False), False
    )


@deterministic
@given(st.lists(st.sampled_from(TAG_SOUP), min_size=5, max_size=30), st.integers(0, 999))
def test_random_translation_preserves_tags_of_malformed_html(parts, seed):
    page, rng = "".join(parts), random.Random(seed)
    output = translate_page(page, lambda source: randomize_text(source, rng))
    assert Counter(re.findall("<[^>]*>?", output)) == Counter(re.findall("<[^>]*>", page))


@deterministic
@given(
    st.sampled_from(["", PROLOG]), st.lists(st.sampled_from(TAG_SOUP + FRAGMENTS), min_size=5, max_size=30)
)
def test_random_input_round_trips_with_valid_segments(prolog, parts):
    page = prolog + "<p>Some plain words, " + "".join(parts).replace("\0", "&#0;")
    assert translate_page(page, identity) == page
    for source, *_ in read_segments(page):
        assert [source.text] == source.text.strip().splitlines()
        assert "".join(event.text for event in iter_events(source)) == source.text


def build_element(tag, children):
    return f"<{tag}>{''.join(children)}</{tag.split()[0]}>"


LEAVES = [
    "word ",
    "Word",
    " ",
    "&amp;",
    "<br/>",
    "<br></br>",
    "<img alt='a'></img>",
    "<a id='x'/>",
    "<?pi >?>",
]
LEAVES += ["<![CDATA[<]]>", "<script>a &lt; b</script>", "&#160;"]
TAGS = [
    "p",
    "div",
    "b",
    "i title='t'",
    "a",
    "sup",
    "code",
    "span translate='no'",
    "em translate='yes'",
    "svg",
    "text",
    "tspan x='1'",
    "q lang='ja'",
]
TREES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(build_element, st.sampled_from(TAGS), st.lists(inner, max_size=5)),
)


@deterministic
@given(st.lists(TREES, min_size=3, max_size=8), st.integers(0, 999))
def test_random_translation_preserves_well_formed_xhtml(trees, seed):
    def count_elements(page):
        root = etree.fromstring(page.encode())
        scripts = Counter(element.text for element in root.iter("script"))
        return scripts, Counter((element.tag, *element.attrib) for element in root.iter("*"))

    page, rng = PROLOG + build_element("body", trees), random.Random(seed)
    assert count_elements(translate_page(page, lambda source: randomize_text(source, rng))) == count_elements(
        page
    )
