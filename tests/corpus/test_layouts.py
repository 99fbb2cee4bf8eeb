"""Round trips through every corpus format, with writers that share no code with the readers."""

import csv
import gzip
import io
import json
from itertools import accumulate
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohesa.corpus import Corpus

DOCUMENTS = [
    [("I bought a lamp.", "Ich habe eine Lampe gekauft."), ("It is too big.", "Sie ist zu groß für mich.")],
    [
        ('"Tom & Jerry", she said.', "„Tom & Jerry“, sagte sie fröhlich."),
        ("Is 1 < 2; or not?", "Wäre 1 < 2; oder nicht?"),
        ("That costs 5 €.", "Das kostet 5 €, schöne Grüße."),
    ],
]


def make_pair_writer(names, write):
    return lambda documents: {
        name: write([[pair[side] for pair in document] for document in documents])
        for side, name in enumerate(names)
    }


def format_lines(sentences, template="{1}\n", encode=str):
    return "".join(template.format(number, encode(sentence)) for number, sentence in enumerate(sentences, 1))


def make_segment_writer(root, encode):
    body = '<seg id="{}"> {} </seg>\n'
    return lambda side: root.format(
        format_lines(
            (format_lines(document, body, encode) for document in side),
            '<doc docid="{}">\n<title>T</title>\n{}</doc>\n',
        )
    )


def flatten_rows(documents):
    return [(f"d{number}", *pair) for number, document in enumerate(documents) for pair in document]


def write_indexed(documents):
    starts = format_lines([0, *accumulate(map(len, documents[:-1]))])
    return make_pair_writer(["a.en", "a.de"], lambda side: format_lines(map(format_lines, side), "{1}"))(
        documents
    ) | {"a.doc": starts}


def format_csv(header, rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([header, *rows])
    return file.getvalue()


def write_chat_csv(documents):
    rows = [
        ("de", "en", german, english, name) if number % 2 else ("en", "de", english, german, name)
        for number, (name, english, german) in enumerate(flatten_rows(documents))
    ]
    return {
        "a.csv": format_csv(["source_language", "target_language", "source", "reference", "doc_id"], rows)
    }


def write_chat_json(documents):
    dialogues = {}
    for number, (name, english, german) in enumerate(flatten_rows(documents)):
        turn = ("Customer", german, english) if number % 2 else ("agent", english, german)
        dialogues.setdefault(name, []).append(dict(zip(["speaker", "source", "target"], turn)))
    return {"a.json": json.dumps(dialogues, indent=1, ensure_ascii=False)}


def write_tmx(documents):
    units = "".join(
        f'<tu tuid="{name}:{number}"><tuv xml:lang="de-DE"><seg>{escape(german)}</seg></tuv>\n'
        f'<tuv xml:lang="fr"><seg>Non.</seg></tuv><tuv xml:lang="EN-US"><seg><bpt i="1">&lt;b></bpt>'
        f'<hi>{escape(english)}</hi><ept i="1">&lt;/b></ept></seg></tuv></tu>\n'
        for number, (name, english, german) in enumerate(flatten_rows(documents))
    )
    return {"a.tmx": f'<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n<tmx><header/><body>\n{units}</body></tmx>\n'}


def write_wmt_xml(documents):
    def format_version(tag, language, sentences):
        body = format_lines(sentences, '<seg id="{}">{}</seg>\n', escape)
        return f'<{tag} lang="{language}"><p>{body}</p></{tag}>'

    body = "".join(
        f"<doc>{format_version('src', 'en', english)}{format_version('hyp', 'de', english)}"
        f"{format_version('ref', 'de', german)}{format_version('ref', 'de', english)}</doc>"
        for english, german in (zip(*document) for document in documents)
    )
    return {"a.xml": f"<dataset><collection>{body}</collection></dataset>\n"}


def write_json_lines(records):
    return {"a.jsonl": format_lines(json.dumps(record, ensure_ascii=False) for record in records)}


TALK = '<url>u{}</url>\n<talkid>1</talkid>\n{}<reviewer href="r">R</reviewer>\n'
LAYOUTS = {
    "tsv": lambda documents: {"a.tsv": format_lines(map("\t".join, flatten_rows(documents)))},
    "tsv, header": lambda documents: {
        "a.tsv": "doc_id\ten\tde\n" + format_lines(map("\t".join, flatten_rows(documents)))
    },
    "tsv, two columns": lambda documents: {
        "a.tsv": format_lines(format_lines(map("\t".join, document)) for document in documents)
    },
    "blank lines": make_pair_writer(
        ["train.en", "train.de"], lambda side: "\n".join(map(format_lines, side))
    ),
    "marks": make_pair_writer(
        ["a_en2de_en.txt", "a_en2de_de.txt"], lambda side: format_lines(map(format_lines, side), "<d>\n{1}")
    ),
    "index": write_indexed,
    "tags": make_pair_writer(
        ["train.tags.en-de.en", "train.tags.en-de.de"],
        lambda side: format_lines(map(format_lines, side), TALK),
    ),
    "windows": make_pair_writer(["a.src", "a.dst"], lambda side: format_lines(map(" _eos ".join, side))),
    "iwslt": make_pair_writer(
        ["a.en-de.en.xml", "a.en-de.de.xml"],
        make_segment_writer("<mteval><srcset>\n{}</srcset></mteval>", escape),
    ),
    "sgml": make_pair_writer(
        ["a-src.en.sgm", "a-ref.de.sgm"], make_segment_writer("<srcset setid=a>\n{}</srcset>\n", str)
    ),
    "wmt": write_wmt_xml,
    "tmx": write_tmx,
    "chat csv": write_chat_csv,
    "semicolons": lambda documents: {
        "a.csv": format_csv(["Doc ID", "EN", "DE"], flatten_rows(documents), ";")
    },
    "chat json": write_chat_json,
    "json lines": lambda documents: write_json_lines(
        {"doc_id": name, "translation": {"de": german, "en": english}}
        for name, english, german in flatten_rows(documents)
    ),
    "json lists": lambda documents: write_json_lines(
        dict(zip(["src", "tgt"], zip(*document))) for document in documents
    ),
}
ENCODERS = {
    "plain": lambda name, text: (name, text.encode()),
    "gzip": lambda name, text: (f"{name}.gz", gzip.compress(text.encode())),
    "notepad": lambda name, text: (name.upper(), f"{text}\n\n".replace("\n", "\r\n").encode("utf-8-sig")),
    "utf-16": lambda name, text: (name, text.encode("utf-16")),
    "old mac": lambda name, text: (name, text.replace("\n", "\r").encode()),
}


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_encoding(make_corpus, layout, encoding, caplog):
    files = dict(ENCODERS[encoding](*file) for file in LAYOUTS[layout](DOCUMENTS).items())
    corpus = make_corpus(files)
    assert list(corpus) == list(corpus) == DOCUMENTS
    assert [file.name for file in corpus.files] == list(files)
    assert not corpus.skipped and not caplog.messages


@pytest.mark.parametrize("layout", ["wmt", "tmx", "chat csv", "chat json", "semicolons", "json lines"])
def test_languages_select_sides(make_corpus, layout):
    corpus = make_corpus(LAYOUTS[layout](DOCUMENTS), "deu", "en")
    assert list(corpus) == [[pair[::-1] for pair in document] for document in DOCUMENTS]


@pytest.mark.parametrize(
    ("layout", "prefix"),
    [("blank lines", "train"), ("marks", "a_en2de"), ("sgml", "a"), ("iwslt", "a.en-de"), ("windows", "a")],
)
def test_prefix_resolves_both_files(make_corpus, tmp_path, layout, prefix):
    make_corpus(LAYOUTS[layout](DOCUMENTS))
    assert list(Corpus(tmp_path / prefix, "en", "de")) == DOCUMENTS


sentences = st.text("ab ßж字😀<>&\"',;{[\\", max_size=8).map(lambda text: f"x{text}.")
documents = st.lists(
    st.lists(st.tuples(sentences, sentences), min_size=2, max_size=3), min_size=1, max_size=3
)


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "sgml"])  # SGML escapes nothing
@settings(max_examples=15)
@given(documents)
def test_arbitrary_documents_round_trip(tmp_path_factory, layout, documents):
    directory = tmp_path_factory.mktemp("layout")
    files = LAYOUTS[layout](documents)
    for name, text in files.items():
        (directory / name).write_bytes(text.encode())
    assert list(Corpus(directory / next(iter(files)), "en", "de")) == documents


@pytest.mark.parametrize(
    ("name", "languages", "sizes"),
    [
        ("chat-csv/wmt24-valid.en-de.csv", "en de", [40, 32, 20, 35]),
        ("chat-json/bcontrast-dev.json", "en de", [21, 18, 18, 15]),
        ("han-doc-index/IWSLT15.TED.tst2010.zh-en", "zh en", [39, 193, 59]),
        ("iwslt-train-tags/train.tags.fr-en", "en fr", [173, 51, 45]),
        ("iwslt-xml/IWSLT17.TED.tst2013.en-de", "en de", [63, 123, 33]),
        ("maruf-d/concatenated_en2de_test", "en de", [27, 23, 16, 7, 17, 10]),
        ("tmx/tico19.en-fr.tmx", "en fr", [11, 24, 10, 13]),
        ("wmt-sgm/newstest2014-deen", "de en", [25, 14, 65, 20, 17]),
        ("wmt-xml/newstest2021.de-fr.all.xml", "de fr", [13, 11]),
        ("wmt-xml/sample-src-multirefs.xml", "en ha", [14, 21, 24]),
    ],
)
def test_published_corpora(shared, name, languages, sizes):
    assert list(map(len, Corpus(shared / "data/formats" / name, *languages.split()))) == sizes
