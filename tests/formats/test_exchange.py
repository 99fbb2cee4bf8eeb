import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from mock_translators import ADVERSARIAL_WORDS, SETTINGS

from cohesa.corpus.xml import read_tmx
from cohesa.errors import CohesaError
from cohesa.formats.exchange import SUFFIXES, read_exchange, write_exchange

TEXTS = st.lists(st.sampled_from(ADVERSARIAL_WORDS), min_size=1, max_size=4).map(" ".join)
PAIRS = st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=3)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(SUFFIXES), st.dictionaries(TEXTS, PAIRS, max_size=3))
def test_pairs_round_trip(suffix, files):
    data = write_exchange(suffix.upper(), list(files.items()), SETTINGS)
    assert read_exchange(data, "f", SETTINGS) == list(files.items())
    texts = [element.text for element in etree.fromstring(data).iter("{*}source", "{*}target", "seg")]
    assert texts == [text for pairs in files.values() for pair in pairs for text in pair]


def test_corpus_reader_accepts_exported_tmx(tmp_path):
    path = tmp_path / "a.tmx"
    path.write_bytes(write_exchange(".tmx", [("a", [("One", "Eins")]), ("b", [("Two", "Zwei")])], SETTINGS))
    assert list(read_tmx(path, "en", "de")) == [("a", "One", "Eins"), ("b", "Two", "Zwei")]


XLIFF_1 = """<xliff version="1.2"><file original="a" target-language="de-DE"><body><group>
<trans-unit><source>A <g>b</g>. <ph>%s</ph>.</source><seg-source>ignored</seg-source>
  <target><mrk mtype="seg">C <bpt>&lt;b></bpt>d<ept>&lt;/b></ept>.<mrk mtype="x-sdl-deleted">old</mrk></mrk>
  <mrk mtype="seg"><x equiv-text="%s"/>.</mrk></target></trans-unit>
<trans-unit><source>None</source><alt-trans><target>Keins</target></alt-trans></trans-unit>
<trans-unit><source>Copy</source><target state="new">Copy</target></trans-unit>
<trans-unit><source>Half</source><target><mrk mtype="seg">Halb</mrk><mrk mtype="seg"/></target></trans-unit>
</group></body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" trgLang="de"><file original="a"><unit>
<segment><source>A <pc>b</pc>.</source><target order="3"><ph equiv="%s"/>.</target></segment>
<ignorable><source> </source></ignorable>
<segment><source>%s.</source><target order="1">C d.</target></segment>
</unit><unit><segment><source>None</source></segment></unit></file></xliff>"""
TMX = """<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><body><tu>
<tuv xml:lang="DE-de"><seg>C <hi>d</hi>.<ph>&lt;br/></ph> <ph>%s</ph>.</seg></tuv>
<tuv xml:lang="fr"><seg>Non</seg></tuv><tuv lang="en-US"><note>n</note><seg>A b. %s.</seg></tuv>
</tu><tu><tuv xml:lang="en-US"><seg>None</seg></tuv></tu></body></tmx>"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "name"), [(XLIFF_1, "a"), (XLIFF_2, "a"), (TMX, None)], ids=["1", "2", "tmx"]
)
def test_cat_tool_output_is_parsed(text, name, encoding):
    assert read_exchange(text.encode(encoding), "f", SETTINGS) == [(name, [("A b. %s.", "C d. %s.")])]


@pytest.mark.parametrize(
    ("text", "message"),
    [(XLIFF_1, "'de-DE', not es"), (TMX, "not en and es"), ("<html/>", "neither")],
    ids=range(3),
)
def test_invalid_input_is_rejected(text, message):
    with pytest.raises(CohesaError, match=f"^f.*{message}"):
        read_exchange(text.encode(), "f", SETTINGS._replace(target="es"))


def test_unknown_suffix_is_rejected():
    with pytest.raises(CohesaError, match=r"\.tmx"):
        write_exchange(".csv", [], SETTINGS)
