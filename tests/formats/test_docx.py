import io
import re
import zipfile
from collections import Counter
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from mock_translators import SETTINGS, identity, project_spans, randomize_text, run_format, to_uppercase

from cohesa.errors import CohesaError
from cohesa.formats.document import Span, Text
from cohesa.formats.docx import read_docx

W_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
NAMESPACES = f'xmlns:w="{W_NAMESPACE}" xmlns:m="urn:math" xmlns:mc="urn:compatibility"'
BOLD = "<w:b/>"


def build_relationships(targets):
    rows = (f'<Relationship Type="x/{kind}" Target="{path}"/>' for kind, path in targets.items())
    return f"<Relationships>{''.join(rows)}</Relationships>"


def pack_entries(entries):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, content in entries.items():
            archive.writestr(path, content)
    return data.getvalue()


def build_docx(body, **parts):
    return pack_entries(
        {
            "_rels/.rels": build_relationships({"officeDocument": "/word/Main.xml"}),
            "word/_rels/main.xml.rels": build_relationships({kind: f"{kind}.xml" for kind in parts}),
            "word/main.xml": f"<w:document {NAMESPACES}>\r\n<w:body>{body}</w:body></w:document>",
        }
        | {f"word/{kind}.xml": f"<w:part {NAMESPACES}>{part}</w:part>" for kind, part in parts.items()}
    )


def unpack_entries(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {path: archive.read(path).decode() for path in archive.namelist()}


def build_paragraph(*content):
    return f'<w:p><w:pPr><w:jc w:val="left"/></w:pPr>{"".join(content)}</w:p>'


def build_run(text, properties=""):
    content = text if text.startswith("<") else f'<w:t xml:space="preserve">{text}</w:t>'
    return f"<w:r><w:rPr>{properties}</w:rPr>{content}</w:r>"


def build_field_char(kind):
    return build_run(f'<w:fldChar w:fldCharType="{kind}"/>')


def build_field_start(instruction):
    return (
        build_field_char("begin")
        + build_run(f"<w:instrText>{instruction}</w:instrText>")
        + build_field_char("separate")
    )


def build_field(instruction, result):
    return build_field_start(instruction) + result + build_field_char("end")


def build_bookmark(side, bookmark_id):
    return f'<w:bookmark{side} w:id="{bookmark_id}"/>'


def build_text_box(text):
    content = f"<w:txbxContent>{build_paragraph(build_run(text))}</w:txbxContent>"
    return build_run(
        f"<mc:AlternateContent><mc:Choice>{content}</mc:Choice>"
        f"<mc:Fallback>{content}</mc:Fallback></mc:AlternateContent>"
    )


def read_sources(data):
    return [segment.source for document in read_docx(data, "f", SETTINGS).documents for segment in document]


def parse_body(output):
    return etree.fromstring(unpack_entries(output.data)["word/main.xml"])


def list_texts(element):
    return [text.text for text in element.iter("{*}t")]


def test_only_visible_formatting_creates_spans():
    hinted = build_run("p is ", '<w:rFonts w:hint="cs"/><w:lang w:val="en-GB"/>')
    data = build_docx(
        build_paragraph(
            build_run(" The lam"),
            "<w:proofErr/>",
            hinted,
            build_run("ve", BOLD),
            build_run("ry ", BOLD),
            build_run("old."),
        )
    )
    assert read_sources(data) == [Text("The lamp is very old.", (Span(12, 16),))]
    root = parse_body(run_format(read_docx, data, lambda _: Text("Sehr <alt>.", (Span(0, 4),))))
    assert list_texts(root) == [" ", "Sehr", " <alt>."]
    assert root.xpath("//w:r[w:rPr/w:b]/w:t/text()", namespaces={"w": W_NAMESPACE}) == ["Sehr"]


FOOTNOTE = build_run('<w:footnoteReference w:id="2"/>')
CASES = [
    (build_run("All bold.", BOLD) + FOOTNOTE, [Text("All bold.")]),
    (build_run("One") + FOOTNOTE + build_run(" more"), [Text("One more", (Span(3, 3),))]),
    (
        build_run("See ") + f"<w:hyperlink>{build_run('this', BOLD)}</w:hyperlink>",
        [Text("See this", (Span(4, 8),))],
    ),
    (build_run("See ") + build_field("HYPERLINK x", build_run("this")), [Text("See this", (Span(4, 8),))]),
    (
        build_run("Page ") + build_field("PAGE", build_run("3")),
        [Text("Page 3", (Span(5, 6, is_protected=True),))],
    ),
    (f'<w:fldSimple w:instr="DATE">{build_run("May")}</w:fldSimple>', []),
    (
        build_run("If ") + "<m:oMath><m:r><m:t>a</m:t></m:r></m:oMath>",
        [Text("If X", (Span(3, 4, is_protected=True),))],
    ),
    (
        build_run("Run ") + build_run("ls", '<w:rStyle w:val="HTMLCode"/>'),
        [Text("Run ls", (Span(4, 6, is_protected=True),))],
    ),
    (build_run("Name") + build_run("<w:tab/>") + build_run("age"), [Text("Name"), Text("age")]),
    (build_run("<w:t>Dear Jo,</w:t><w:br/><w:t>Hello</w:t>"), [Text("Dear Jo,"), Text("Hello")]),
    (build_run("<w:t>It goes</w:t><w:br/><w:t>on.</w:t>"), [Text("It goes on.", (Span(7, 7),))]),
    (
        build_run("A ") + build_bookmark("Start", 0) + build_run("b") + build_bookmark("End", 0),
        [Text("A b", (Span(2, 3),))],
    ),
    (
        build_run("Look") + build_text_box("Inside") + build_run(" here"),
        [Text("Look here", (Span(4, 4),)), Text("Inside")],
    ),
    (
        build_run("A ")
        + f"<w:del>{build_run('<w:delText>bad</w:delText>')}</w:del><w:ins>{build_run('good')}</w:ins>"
        + build_run(" day"),
        [Text("A good day", (Span(2, 2), Span(2, 6)))],
    ),
    (
        build_run("By ") + f"<w:sdt><w:sdtPr/><w:sdtContent>{build_run('me')}</w:sdtContent></w:sdt>",
        [Text("By me", (Span(3, 5),))],
    ),
    (
        build_field_start("TOC")
        + f"<w:hyperlink>{build_run('Start')}{build_run('<w:tab/>')}"
        + f"{build_field('PAGEREF a', build_run('1'))}</w:hyperlink>",
        [Text("Start")],
    ),
]


@pytest.mark.parametrize(("content", "expected"), CASES)
def test_segment_extraction(content, expected):
    data = build_docx(build_paragraph(content))
    assert read_sources(data) == expected
    assert unpack_entries(run_format(read_docx, data, identity).data) == unpack_entries(data)


def test_all_stories_are_translated_and_language_is_updated():
    table = f"<w:tbl><w:tr><w:tc>{build_paragraph(build_run('cell'))}</w:tc></w:tr></w:tbl>"
    stories = {
        kind: build_paragraph(build_run(kind))
        for kind in ("footer", "header", "comments", "endnotes", "footnotes")
    }
    styles = '<w:lang w:val="en-US" w:bidi="ar-SA"/><w:lang w:val="fr"/><w:name w:val="en"/>'
    data = build_docx(
        table + build_paragraph(build_run("a"), build_text_box("box"), build_run(" b")),
        styles=styles,
        chart="",
        **stories,
    )
    documents = read_docx(data, "f", SETTINGS).documents
    assert [[segment.source.text for segment in document] for document in documents] == [
        ["cell", "a b", "box"],
        *([kind] for kind in ("footnotes", "endnotes", "comments", "header", "footer")),
    ]
    assert documents[1][0].location == "footnotes, paragraph 1"
    output = run_format(read_docx, data, to_uppercase)
    assert list_texts(parse_body(output)) == ["CELL", "A", "BOX", "BOX", " B"]
    parts = unpack_entries(output.data)
    assert all(kind.upper() in parts[f"word/{kind}.xml"] for kind in stories)
    assert styles.replace("en-US", "de") in parts["word/styles.xml"]
    assert [note[:26] for note in output.notes] == ["chart: the workbook behind"]


def test_labels_are_translated():
    def build_labelled_docx(word):
        picture = build_run(
            f'<w:drawing><m:docPr name="id" descr="{word} &amp;&#10;&#10;{word}" title="{word}"/></w:drawing>'
        )
        link = f'<w:hyperlink w:anchor="id" w:tooltip="{word}">{build_run(word)}</w:hyperlink>'
        drawing = '<a:p xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main">{}</a:p>'
        line = drawing.format(f"<a:r><a:t>{word}</a:t></a:r><a:br/><a:r><a:t>{word}</a:t></a:r>")
        series = f"<m:strRef><m:f>Sheet1!A1</m:f><m:strCache><m:v>{word}</m:v></m:strCache></m:strRef>"
        title = f'<dc:title xmlns:dc="http://purl.org/dc/elements/1.1/">{word}</dc:title><m:creator>Ann</m:creator>'
        return build_docx(
            build_paragraph(build_run(word), picture, link),
            chart=line + series,
            diagramData=line,
            **{"core-properties": title},
        )

    assert unpack_entries(
        run_format(read_docx, build_labelled_docx("door"), to_uppercase).data
    ) == unpack_entries(build_labelled_docx("DOOR"))


def build_tagged_run(text, tag):
    return build_run(text, f'<w:lang w:val="{tag}"/>')


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            build_run("He said")
            + build_tagged_run(" je ne ", "fr-FR")
            + build_tagged_run("sais pas ", "fr-FR")
            + build_run("twice."),
            [Text("He said je ne sais pas twice.", (Span(8, 22, is_protected=True),))],
        ),
        (build_tagged_run("Die Tür ist offen.", "de-DE"), []),
        (build_run("Le chat dort dans la cuisine.", '<w:rStyle w:val="French"/>'), []),
        (build_tagged_run("The door is open.", "de-DE"), [Text("The door is open.")]),
        (build_tagged_run("Information", "fr-FR"), [Text("Information")]),
        (build_tagged_run("Avant", "fr-FR") + build_run("garde"), [Text("Avantgarde")]),
    ],
    ids=range(6),
)
def test_language_tag_applies_only_if_vocabulary_confirms_it(content, expected):
    styles = '<w:style w:styleId="French"><w:rPr><w:lang w:val="fr-FR"/></w:rPr></w:style>'
    data = build_docx(build_paragraph(content) + build_paragraph(build_run("The window.")), styles=styles)
    assert read_sources(data) == [*expected, Text("The window.")]
    before, after = (
        "".join(list_texts(parse_body(run_format(read_docx, data, translate))))
        for translate in (identity, to_uppercase)
    )
    assert after.lower() == before.lower()


def test_entirely_foreign_body_is_not_protected():
    assert read_sources(build_docx(build_paragraph(build_tagged_run("Le chat dort ici.", "fr")))) == [
        Text("Le chat dort ici.")
    ]


@pytest.mark.parametrize(("cap", "remainder"), [("T", "he door."), ("A", " door."), ("The", " door.")])
def test_drop_cap_frame_contains_first_letter(cap, remainder):
    frame = f'<w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr>{build_run(cap, BOLD)}</w:p>'
    data = build_docx(frame + build_paragraph(build_run(remainder)))
    assert [source.text for source in read_sources(data)] == [cap + remainder]
    root = parse_body(run_format(read_docx, data, partial(project_spans, translation="Die Tür.")))
    assert [list_texts(paragraph) for paragraph in root.iter("{*}p")] == [["D"], ["ie Tür."]]
    assert root.xpath("//w:r[w:rPr/w:b]/w:t/text()", namespaces={"w": W_NAMESPACE}) == ["D"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "password"),
        (build_docx("")[:80], "damaged"),
        (pack_entries({"mimetype": "other"}), "no Word document"),
        (
            pack_entries({"_rels/.rels": build_relationships({"officeDocument": "a"}), "a": "<workbook/>"}),
            "no Word document",
        ),
        (build_docx("<w:p>"), r"main.xml\), line 2: broken XML"),
        (
            build_docx(build_paragraph(build_run("a"), "<w:ins>" * 120, build_run("b"), "</w:ins>" * 120)),
            "nested over 100",
        ),
        (build_docx(build_paragraph("<w:ins>" * 250, build_run("b"), "</w:ins>" * 250)), "nested over 128"),
    ],
    ids=range(7),
)
def test_invalid_input_is_rejected(data, message):
    with pytest.raises(CohesaError, match=f"^f.*{message}"):
        read_docx(data, "f", SETTINGS)


def test_deeply_nested_bookmarks_are_accepted():
    starts, ends = (
        [build_bookmark(side, bookmark_id) for bookmark_id in range(500)] for side in ("Start", "End")
    )
    data = build_docx(
        build_paragraph(build_run("a "), *starts, build_run("b"), *reversed(ends), build_run(" c"))
    )
    assert list_texts(parse_body(run_format(read_docx, data, to_uppercase))) == ["A ", "B", " C"]


def wrap_content(inner):
    content = st.lists(inner, min_size=1, max_size=4).map("".join)
    return st.one_of(
        content.map("<w:ins>{}</w:ins>".format),
        content.map(partial(build_field, "HYPERLINK x")),
        content.map(partial(build_field, "PAGE")),
        content.map(
            lambda text: f"<w:ins>{build_field_start('REF a')}</w:ins>{text}{build_field_char('end')}"
        ),
    )


ATOMS = [
    build_run("word "),
    build_tagged_run(" sans doute ", "fr"),
    build_run("Bold", BOLD),
    build_run(" "),
    FOOTNOTE,
    build_run("<w:tab/>"),
    build_run("<w:br/>"),
    build_text_box("Box"),
    "@",
    "@",
]
PARAGRAPHS = st.lists(st.recursive(st.sampled_from(ATOMS), wrap_content, max_leaves=8), max_size=8).map(
    "".join
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(PARAGRAPHS, st.randoms(use_true_random=True))
def test_random_translation_preserves_structure(content, rng):
    bookmark_ids = [index // 2 for index in range(content.count("@"))]
    rng.shuffle(bookmark_ids)
    bookmarks = (
        build_bookmark("End" if bookmark_id in bookmark_ids[:index] else "Start", bookmark_id)
        for index, bookmark_id in enumerate(bookmark_ids)
    )
    data = build_docx(build_paragraph(re.sub("@", lambda _: next(bookmarks), content)))
    before, after = (
        parse_body(run_format(read_docx, data, translate))
        for translate in (identity, partial(randomize_text, rng=rng))
    )
    assert count_elements(after) == count_elements(before)
    assert all(
        part.getparent().tag == f"{{{W_NAMESPACE}}}r" for part in after.iter("{*}t", "{*}fldChar", "{*}br")
    )
    char_types = "".join(
        part.get(f"{{{W_NAMESPACE}}}fldCharType", "instruction")[0]
        for part in after.iter("{*}fldChar", "{*}instrText")
    )
    while "bise" in char_types:
        char_types = char_types.replace("bise", "")
    assert not char_types
    started_ids = set()
    for element in after.iter("{*}bookmarkStart", "{*}bookmarkEnd"):
        assert (element.get(f"{{{W_NAMESPACE}}}id") in started_ids) == element.tag.endswith("End")
        started_ids.add(element.get(f"{{{W_NAMESPACE}}}id"))


def count_elements(root):
    elements = (
        element
        for element in root.iter()
        if etree.QName(element).localname not in ("r", "rPr", "b", "t", "lang")
    )
    return Counter((element.tag, element.text, *element.items()) for element in elements)
