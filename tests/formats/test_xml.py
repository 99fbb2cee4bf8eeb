from html.entities import html5

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from cohesa.errors import CohesaError
from cohesa.formats.xml import COMMENT_OR_PI, MAX_DEPTH, escape, parse_xml, quote_value, set_tag_attributes


def test_nodes_have_source_offsets():
    children = ["é\r\n&amp;<![CDATA[<😀>]]>", "<n:b x='>/'/>", "<!-->ü-->", "<?p?>", "ß", "<c >京</c >"]
    tree = parse_xml(f"\ufeff<a xmlns:n='u' xml:lang='en'>{''.join(children)}</a>".encode(), "f")
    assert [tree.get_markup(child) for child in tree.root.children] == children
    assert tree.root.get_text() == "é\n&<😀>ß京"
    assert tree.root.attributes == {"xml:lang": "en"}
    empty = tree.root.find_child("b")
    assert (empty.namespace, empty.line, tree.get_tags(empty)) == ("u", 2, ("<n:b x='>/'>", "</n:b>"))
    assert len(list(tree.root.iter_elements(COMMENT_OR_PI))) == 2


@pytest.mark.parametrize("encoding", ["UTF-16", "windows-1252", "ISO-8859-1"])
def test_other_encodings_become_utf8(encoding):
    text = '<?xml version="1.0" encoding="{}"?><a>Café</a>'
    assert parse_xml(text.format(encoding).encode(encoding), "f").source == text.format("UTF-8")


def test_supplied_entities_are_resolved():
    data = b'<!DOCTYPE a SYSTEM "a.dtd"><a>1&nbsp;m</a>'
    assert parse_xml(data, "f", html5).root.get_text() == "1\xa0m"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: broken XML"),
        ("<a>\n</b>", "line 2: broken XML: mismatched tag"),
        ('<!DOCTYPE a [<!ENTITY e "text">]><a>&e;</a>', "&e; is not loaded"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "e.txt">]><a>&e;</a>', "&e; is not loaded"),
        ('<!DOCTYPE a SYSTEM "a.dtd"><a>&e;</a>', "&e; is not loaded"),
        ("<a>" * (MAX_DEPTH + 1), "nested over"),
        ('<?xml version="1.0" encoding="unheard"?><a/>', "cannot be read as unheard"),
    ],
)
def test_invalid_input_is_rejected(text, message):
    with pytest.raises(CohesaError, match=f"^f.*{message}"):
        parse_xml(text.encode(), "f")


def test_attributes_are_changed_or_added():
    tag = set_tag_attributes("""<a x=' b="1"' b = '2' />""", {"b": "<", "c": "3"})
    assert tag == """<a x=' b="1"' b = "&lt;" c="3" />"""


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("a<>&\"']\r\n\t é😀\x00\x0b\ufffe"))
def test_escaped_text_round_trips(text):
    element = etree.fromstring(f"<a b={quote_value(text)}>{escape(text)}</a>")
    legal = "".join(character for character in text if character not in "\x00\x0b\ufffe")
    assert (element.get("b"), element.text or "") == (legal, legal)
