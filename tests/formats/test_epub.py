import io
import random
import shutil
import subprocess
from zipfile import ZipFile, is_zipfile

import pytest
from lxml import etree
from mock_translators import SETTINGS, identity, randomize_text, run_format, to_uppercase

from cohesa.errors import CohesaError
from cohesa.formats.epub import read_epub


def build_page(title, body):
    return f"""<?xml version="1.0" encoding="utf-8"?>
<html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops" lang="en" xml:lang="en">
<head><title>{title}</title></head>
<body>{body}</body></html>"""


def build_encryption(algorithm):
    return f"""<encryption xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
<EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#"><EncryptionMethod Algorithm="{algorithm}"/>
</EncryptedData></encryption>"""


BOOK = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": """<container version="1.0"
xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
<rootfiles><rootfile full-path="book/content.opf" media-type="application/oebps-package+xml"/></rootfiles>
</container>""",
    "book/content.opf": """<package xmlns="http://www.idpf.org/2007/opf" version="3.0" unique-identifier="id">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:identifier id="id">ferry-1</dc:identifier>
<dc:title xml:lang="en">Wind &amp; water</dc:title><dc:creator>Ann Lee</dc:creator>
<dc:language>en</dc:language><dc:language>fr</dc:language>
<meta property="dcterms:modified">2020-01-01T00:00:00Z</meta></metadata>
<manifest><item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>
<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>
<item id="a" href="../text/a.xhtml" media-type="application/xhtml+xml"/>
<item id="z" href="z%C3%A9.xhtml" media-type="application/xhtml+xml"/></manifest>
<spine toc="ncx"><itemref idref="z"/><itemref idref="a"/></spine></package>""",
    "text/a.xhtml": build_page("Last", '<p>It <em>sank<span id="p2"/></em> at <code>noon</code>.</p>'),
    "book/zé.xhtml": build_page("First", "<p>The ferry\nleft.</p>"),
    "book/nav.xhtml": build_page(
        "Contents", '<nav epub:type="toc"><ol><li><a href="z%C3%A9.xhtml">Start</a></li></ol></nav>'
    ),
    "book/toc.ncx": """<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/" version="2005-1" xml:lang="en">
<head><meta name="dtb:uid" content="ferry-1"/></head><docTitle><text>Wind</text></docTitle><navMap>
<navPoint id="n"><navLabel><text>Go</text></navLabel>
<content src="z%C3%A9.xhtml"/></navPoint></navMap></ncx>""",
}


def pack_entries(files):
    output = io.BytesIO()
    with ZipFile(output, "w") as archive:
        for path, content in files.items():
            if content is not None:
                archive.writestr(path, content)
    return output.getvalue()


def translate_book(files, translate):
    archive = ZipFile(io.BytesIO(run_format(read_epub, pack_entries(files), translate, "a.epub").data))
    return {path: archive.read(path).decode() for path in archive.namelist()}


def test_book_is_one_document_in_spine_order():
    (segments,) = read_epub(pack_entries(BOOK), "a.epub", SETTINGS).documents
    texts = "Wind & water|First|The ferry left.|Last|It sank at noon.|Contents|Start|Wind|Go"
    assert [segment.source.text for segment in segments] == texts.split("|")
    assert segments[2].location == "book/zé.xhtml, line 4"


def test_identity_changes_only_the_language():
    expected = [(path, text.replace('"en"', '"de"').replace(">en<", ">de<")) for path, text in BOOK.items()]
    assert list(translate_book(BOOK, identity).items()) == expected


def test_title_chapters_and_contents_are_translated():
    book = translate_book(BOOK, to_uppercase)
    assert '"de">WIND &amp; WATER</dc:title><dc:creator>Ann Lee<' in book["book/content.opf"]
    assert '<p>IT <em>SANK<span id="p2"/></em> AT <code>noon</code>.</p>' in book["text/a.xhtml"]
    assert '.xhtml">START</a>' in book["book/nav.xhtml"]
    assert "<text>GO</text>" in book["book/toc.ncx"]


@pytest.mark.parametrize(
    ("book_tag", "text", "expected"),
    [
        ("en", "Le chat dort dans la cuisine.", "Le chat dort dans la cuisine."),
        ("en", "The window was open.", "THE WINDOW WAS OPEN."),
        ("fr", "Hotel", "HOTEL"),
    ],
)
def test_chapter_language_tag_applies_only_if_vocabulary_confirms_it(book_tag, text, expected):
    package = BOOK["book/content.opf"].replace(">en</dc:language><dc:language>fr<", f">{book_tag}<")
    chapter = build_page("1", f"<p>{text}</p>").replace('"en"', '"fr"')
    book = translate_book(BOOK | {"book/content.opf": package, "text/a.xhtml": chapter}, to_uppercase)
    assert f"<p>{expected}</p>" in book["text/a.xhtml"]
    assert ('xml:lang="fr"' in book["text/a.xhtml"]) == (text == expected)
    assert "<dc:language>de<" in book["book/content.opf"]


def test_an_svg_page_in_the_spine_is_translated():
    package = BOOK["book/content.opf"].replace(
        'a.xhtml" media-type="application/xhtml', 'a.xhtml" media-type="image/svg'
    )
    book = translate_book(
        BOOK | {"book/content.opf": package, "text/a.xhtml": "<svg><text>Map</text></svg>"}, to_uppercase
    )
    assert book["text/a.xhtml"] == "<svg><text>MAP</text></svg>"


@pytest.mark.parametrize("seed", range(20))
def test_random_translation_preserves_elements(seed):
    def list_tags(text):
        return sorted(element.tag for element in etree.fromstring(text.encode()).iter())

    rng = random.Random(seed)
    book = translate_book(BOOK, lambda source: randomize_text(source, rng))
    assert all(list_tags(book[path]) == list_tags(BOOK[path]) for path in BOOK if path != "mimetype")


@pytest.mark.parametrize(
    "algorithm", ["http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC"]
)
def test_obfuscated_fonts_are_not_drm(algorithm):
    assert (
        "FERRY"
        in translate_book(BOOK | {"META-INF/encryption.xml": build_encryption(algorithm)}, to_uppercase)[
            "book/zé.xhtml"
        ]
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"META-INF/encryption.xml": build_encryption("http://www.w3.org/2001/04/xmlenc#aes128-cbc")}, "DRM"),
        ({"META-INF/container.xml": None}, "container.xml' is missing"),
        ({"META-INF/container.xml": "<container/>"}, "names no package file"),
        ({"text/a.xhtml": None}, "text/a.xhtml' is missing"),
        ({"book/content.opf": "<package/>"}, "lists no chapters"),
        ({"book/toc.ncx": "<ncx>"}, "toc.ncx, line 1: broken XML"),
    ],
)
def test_invalid_input_is_rejected(overrides, message):
    with pytest.raises(CohesaError, match=rf"^a\.epub.*{message}"):
        read_epub(pack_entries(BOOK | overrides), "a.epub", SETTINGS)


@pytest.mark.skipif(not shutil.which("epubcheck"), reason="epubcheck is not installed")
def test_output_passes_epubcheck(tmp_path):
    (tmp_path / "a.epub").write_bytes(run_format(read_epub, pack_entries(BOOK), to_uppercase).data)
    command = [shutil.which("epubcheck"), tmp_path / "a.epub"]
    if is_zipfile(command[0]):  # Debian's is a link to the JAR file.
        command = ["java", "-XX:TieredStopAtLevel=1", "-jar", *command]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
