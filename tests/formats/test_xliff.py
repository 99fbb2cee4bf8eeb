from collections import Counter
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from mock_translators import SETTINGS, identity, randomize_text, run_format, to_uppercase

from cohesa.errors import CohesaError
from cohesa.formats.document import Span, Text
from cohesa.formats.xliff import read_xliff

TARGET = '<target state="needs-review-translation" state-qualifier="mt-suggestion">'


def build_xliff_1(units, languages=' target-language="de-DE"'):
    root = '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
    return f'{root}<file source-language="en"{languages}><body>{units}</body></file></xliff>'.encode()


def build_xliff_2(units, languages=' trgLang="de"'):
    root = f'<xliff version="2.1" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"{languages}>'
    return f"{root}<file>{units}</file></xliff>".encode()


def build_unit(source, siblings="", attributes=""):
    return f"<trans-unit{attributes}><source>{source}</source>{siblings}</trans-unit>"


def read_segments(data):
    return [segment for document in read_xliff(data, "f", SETTINGS).documents for segment in document]


def test_only_the_target_and_its_language_are_added():
    before = "<trans-unit id='1'>\r\n  <source>It&apos;s</source>{}\r\n  <note>n</note>\r\n</trans-unit>"
    output = run_format(read_xliff, b"\xef\xbb\xbf" + build_xliff_1(before.format(""), ""), identity)
    after = before.format(f"\r\n  {TARGET}It&apos;s</target>")
    assert output.data == b"\xef\xbb\xbf" + build_xliff_1(after, ' target-language="de"')


def test_translated_and_locked_units_are_unchanged():
    unchanged = (
        build_unit("Lamp", '<target><g id="1">Lampe</g></target>')
        + f'<group translate="no">{build_unit("Brand")}</group>'
        + build_unit("{n, plural, one {a} other {b}")
    )
    data = build_xliff_1(
        unchanged + build_unit("a", "<target/>") + build_unit("b", '<target state="new">b</target>')
    )
    assert [(segment.source.text, segment.existing_translation) for segment in read_segments(data)] == [
        ("Lamp", "Lampe"),
        ("a", None),
        ("b", None),
    ]
    output = run_format(read_xliff, data, to_uppercase)
    assert output.data == build_xliff_1(
        unchanged + build_unit("a", f"{TARGET}A</target>") + build_unit("b", f"{TARGET}B</target>")
    )
    assert [note[:41] for note in output.notes] == ["line 1: the ICU message is not translated"]
    assert run_format(read_xliff, output.data, lambda _: Text("other")).data == output.data


def test_xliff_2_sets_state_on_segment():
    translated = "<segment><source>One.</source><target>Eins.</target></segment>"
    units = (
        f"<unit>{translated}<ignorable><source> </source></ignorable><segment{{}}><source>Two.</source>{{}}"
    )
    units += '</segment></unit><unit translate="no"><segment><source>No</source></segment></unit>'
    output = run_format(read_xliff, build_xliff_2(units.format("", ""), ""), to_uppercase)
    expected = units.format(' state="translated" subState="cohesa:needs-review"', "<target>TWO.</target>")
    assert output.data == build_xliff_2(expected)


def test_a_segmented_source_gives_a_segmented_target():
    markers = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'
    segmented = f"<seg-source>{markers.format('a.', 'b.')}</seg-source>"
    data = build_xliff_1(build_unit("a. b.", segmented))
    assert [segment.source for segment in read_segments(data)] == [Text("a."), Text("b.")]
    expected = build_unit("a. b.", f"{segmented}{TARGET}{markers.format('A.', 'B.')}</target>")
    assert run_format(read_xliff, data, to_uppercase).data == build_xliff_1(expected)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('a <g id="1">b</g>', [Text("a b", (Span(2, 3),))]),
        ('a <bpt id="1">&lt;b></bpt>b<ept id="1">&lt;/b></ept>', [Text("a b", (Span(2, 3),))]),
        ('a <sc id="1"/>b<ec startRef="1"/>', [Text("a b", (Span(2, 3),))]),
        ('a <x equiv-text="&lt;i>"/>b<x equiv-text="&lt;/i>"/>', [Text("a b", (Span(2, 3),))]),
        ('a <mrk translate="no">b</mrk>', [Text("a b", (Span(2, 3, is_protected=True),))]),
        ('a <sm id="1" translate="no"/>b<em startRef="1"/>', [Text("a b", (Span(2, 3, is_protected=True),))]),
        ('a <ph id="1">%s</ph>', [Text("a %s", (Span(2, 4, is_protected=True),))]),
        ('<x id="1"/> files', [Text("X files", (Span(0, 1, is_protected=True),))]),
        ('a.<x id="1"/> B', [Text("a. B", (Span(2, 2),))]),
        ("\n    To\n    Rome\n  ", [Text("To Rome")]),
        ("Saved.\nClose it?", [Text("Saved."), Text("Close it?")]),
        ("It goes\non.", [Text("It goes on.", (Span(7, 7),))]),
        ('One<x ctype="lb"/>Two', [Text("One"), Text("Two")]),
    ],
)
def test_segment_extraction(source, expected):
    assert [segment.source for segment in read_segments(build_xliff_1(build_unit(source)))] == expected


NAME = '<x id="INTERPOLATION" equiv-text="{{ name }}"/>'
BOLD = '<x id="START" equiv-text="&lt;b>"/>@<x id="CLOSE" equiv-text="&lt;/b>"/>'


@pytest.mark.parametrize(
    "template",
    [
        "{n, plural, =0 {@} other {# @ &amp; &lt; @}}",
        f"{{VAR_PLURAL, plural, one {{@ {BOLD}}} other {{{NAME} @}}}}",
        '<g id="1">{role, select, owner {@ <g id="2">@</g>} other {@<x id="3" ctype="lb"/>@}}</g>',
    ],
)
def test_each_branch_of_an_icu_message_is_translated(template):
    source, target = (template.replace("@", words) for words in ("red box", "RED BOX"))
    output = run_format(read_xliff, build_xliff_1(build_unit(source)), to_uppercase)
    assert output == (build_xliff_1(build_unit(source, f"{TARGET}{target}</target>")), [])


def test_a_code_that_is_copied_into_each_branch_gets_a_new_id():
    source = '<source><ph id="1"/> has {n, plural, one {a box} other {# boxes}}</source>'
    output = run_format(read_xliff, build_xliff_2(f"<unit><segment>{source}</segment></unit>"), to_uppercase)
    expected = '{n, plural, one {<ph id="1"/> HAS A BOX} other {<ph id="1-2"/> HAS # BOXES}}'
    assert f"<target>{expected}</target>" in output.data.decode()


def test_significant_whitespace_is_preserved():
    data = build_xliff_1(build_unit(" a\n  B goes\non\tc\n", attributes=' xml:space="preserve"'))
    assert (
        etree.fromstring(run_format(read_xliff, data, to_uppercase).data).findtext(".//{*}target")
        == " A\n  B GOES\nON\tC\n"
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (build_xliff_1("", ' target-language="fr"'), "'fr', not de"),
        (build_xliff_2("", ' trgLang="fil"'), "'fil', not de"),
        (b"<html/>", "not XLIFF"),
        (build_xliff_1("<trans-unit/>"), "no <source>"),
        (build_xliff_1(build_unit("a" + "<g>" * 120 + "b" + "</g>" * 120)), "nested over 100"),
    ],
    ids=range(5),
)
def test_invalid_input_is_rejected(data, message):
    with pytest.raises(CohesaError, match=f"^f.*{message}"):
        read_xliff(data, "f", SETTINGS)


def test_the_region_may_differ_but_not_the_script():
    data = build_xliff_1("", ' target-language="zh_TW"')
    assert read_xliff(data, "f", SETTINGS._replace(target="zh-HK")).documents == []
    with pytest.raises(CohesaError, match="'zh_TW', not zh"):
        read_xliff(data, "f", SETTINGS._replace(target="zh"))


ATOMS = ["word ", "Öl&amp;", " ", "\n", '<x id="1"/>', "<ph>%s</ph>", "<!--c-->", "<![CDATA[<]]>", "<g/>"]
WRAPPERS = ['<g id="2">{}</g>', '<bx id="3"/>{}<ex id="3"/>', '<mrk mtype="protected">{}</mrk>']
SOURCES = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(str.format, st.sampled_from(["{}", *WRAPPERS]), st.lists(inner).map("".join)),
    max_leaves=15,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(SOURCES, st.randoms(use_true_random=True))
def test_random_translation_preserves_inline_codes(content, rng):
    output = run_format(
        read_xliff, build_xliff_1(build_unit(f"a {content} b")), partial(randomize_text, rng=rng)
    )
    source, target = etree.fromstring(output.data).find(".//{*}trans-unit")
    assert count_codes(target) == count_codes(source)
    depth = 0
    for code in target.iter("{*}bx", "{*}ex"):
        depth += 1 if code.tag.endswith("bx") else -1
        assert depth >= 0


def count_codes(element):
    return Counter((code.tag, code.get("id")) for code in element.iterdescendants())
