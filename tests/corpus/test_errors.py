import gzip
import re

import pytest

from cohesa.corpus import Corpus
from cohesa.errors import CohesaError

THREE_LINES = {"a.en": "a\nb\nc\n", "a.de": "A\nB\nC\n"}
UNIT = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>A</seg></tuv></tu>'
PAIR = '{"source": "a", "target": "A"}\n'


def make_sgml(source, target):
    return {
        "a.en.sgm": f'<srcset>\n<doc docid="1">\n{source}',
        "a.de.sgm": f'<refset>\n<doc docid="1">\n{target}',
    }


ERROR_CASES = [
    ({"a.tsv": "1\ta\tA\n1\tb\n"}, "a.tsv, line 2: write a document id"),
    ({"a.tsv": "1\ta\tA\n\n1\tb\tB\tC\n"}, "a.tsv, line 3: write a document id"),
    ({"a.tsv": "1\ta\tA\n\tb\tB\n"}, "a.tsv, line 2: write a document id"),
    ({"a.tsv": "a\tA\nb\n"}, "a.tsv, line 2: write a source and a target"),
    ({"a.tsv": '"1"\t"a"\t"A"\n"1"\t"a \\"b\\""\t"B"\n'}, "a.tsv, line 2: '\t' expected after"),
    ({"a.tsv": "\n\n"}, "a.tsv is empty"),
    ({"a.tsv": bytes(range(256)) * 4}, "a.tsv is not text"),
    ({"a.tsv": ("1\tä\tA\n" * 200_000).encode() + b"1\t\xe4\tA\n"}, "a.tsv, line 200001: byte 0xE4"),
    ({"a.tsv": "1\tä\tA\n".encode() * 50 + b"1\tIt\x92s\tA\n"}, "a.tsv, line 51: byte 0x92"),
    ({"a.tmx": b"<tmx>\n\xfc</tmx>"}, "a.tmx, line 2: byte 0xFC"),
    ({"a.json": b'{"d":\n\n"\xfc"}'}, "a.json, line 3: byte 0xFC"),
    ({"a.tsv": "1\ta\t" + "A" * 10**7}, "a.tsv, line 1: over 9,999,999 characters"),
    ({"a.tsv.gz": gzip.compress(b"1\ta\tA\n")[:-6]}, "Cannot unpack a.tsv.gz"),
    ({"a.en": "a\n"}, "a.en is monolingual"),
    ({"a.de": "A\n", "a.en": "a\n"}, "a.de is monolingual"),
    (THREE_LINES | {"a.de": "A\nB\n"}, "a.en, line 3: a.de ends after 2 lines"),
    (THREE_LINES | {"a.en": "a\n"}, "a.de, line 2: a.en ends after 1 lines"),
    (
        {"a.en": "a\n\nb\nc\n", "a.de": "A\nB\n\nC\n"},
        "a.en, line 2: a document ends here, but at line 3 of a.de",
    ),
    (
        {"a.en": "<d>\na\nb\n<d>\n", "a.de": "<d>\nA\n<d>\nB\n"},
        "a.de, line 3: a.en lacks this document marker",
    ),
    (
        {"a.src": "a _eos b\nc _eos d\n", "a.dst": "A _eos B\nC\n"},
        "a.src, line 2: 2 sentences, but 1 in a.dst",
    ),
    (THREE_LINES | {"a.doc": "1\n2\n"}, "a.doc, line 1: the first document must start at 0"),
    (THREE_LINES | {"a.doc": ""}, "a.doc, line 1: the first document must start at 0"),
    (THREE_LINES | {"a.doc": "0\n2\n2\n"}, "a.doc, line 3: 2 follows 2"),
    (THREE_LINES | {"a.doc": "0\n3\n"}, "a.doc, line 2: 3 is past the end of a.en"),
    (THREE_LINES | {"a.doc": "0\ntwo\n"}, "a.doc, line 2: not a line number"),
    (
        make_sgml("<seg id=1>a</seg>", "<seg id=2>A</seg>"),
        "a.en.sgm, line 3: segment '1' of document 1 ('1') is paired with",
    ),
    (make_sgml("", "<seg id=1>A</seg>"), "a.de.sgm, line 3: a.en.sgm ends before segment '1'"),
    (make_sgml("<seg>a\n<seg>b</seg>", "<seg>A</seg>"), "a.en.sgm, line 3: this <seg> is never closed"),
    (make_sgml("a</seg>", "<seg>A</seg>"), "a.en.sgm, line 3: </seg> closes no segment"),
    ({"a.tmx": "<tmx>\n<body>\n</tmx>"}, "a.tmx, line 3: Opening and ending tag mismatch"),
    ({"a.tmx": "<tmx>\n<tu><tuv/></tu></tmx>"}, "a.tmx, line 2: give each <tuv>"),
    (
        {
            "a.tmx": f'<!DOCTYPE tmx [<!ENTITY x SYSTEM "a.txt">]>\n<tmx>{UNIT.format("&x;")}</tmx>',
            "a.txt": "t",
        },
        "a.tmx, line 2: the entity &x; is not loaded",
    ),
    ({"a.tmx": f"<tmx>{UNIT.replace('de', 'fr')}</tmx>"}, "no en-de pairs; 1 skipped for other languages"),
    (
        {"a.xml": '<dataset>\n<doc><src lang="en"><seg id="1">a</seg></src><ref lang="de"/></doc></dataset>'},
        "a.xml, line 2: segment '1' is in one language only",
    ),
    ({"a.csv": "a,A\n"}, "a.csv, line 1: no header"),
    ({"a.csv": 'en,de\n"a\nb",A\nc,C,D\n'}, "a.csv, line 4: 3 fields under a header of 2"),
    ({"a.csv": 'en,de\n"a,A\nb,B\n'}, "a.csv, line 2: unexpected end of data"),
    ({"a.csv": "doc_id,en,de\n,a,A\n"}, "a.csv, line 2: doc_id is empty"),
    ({"a.jsonl": PAIR + '{"source": \n'}, "a.jsonl, line 2: not JSON"),
    ({"a.jsonl": PAIR + "[]"}, "a.jsonl, line 2: not an object"),
    ({"a.jsonl": PAIR + '{"text": "a"}'}, "a.jsonl, line 2: no pair of sentences"),
    ({"a.jsonl": '{"en": 1, "de": "A"}'}, "a.jsonl, line 1: a side is not text"),
    ({"a.jsonl": '{"en": "\\ud83d", "de": "A"}'}, "a.jsonl, line 1: a \\u escape is a lone surrogate"),
    ({"a.jsonl": '{"en": ["a"], "de": []}'}, "a.jsonl, line 1: 1 source and 0 target"),
    ({"a.json": '{"d":\n[,]}'}, "a.json, line 2: not JSON"),
    ({"a.json": '{"d": [{"source": "a"}]}'}, "a.json, dialogue 'd', record 1: no pair"),
]


@pytest.mark.parametrize(("files", "message"), ERROR_CASES, ids=[message for _, message in ERROR_CASES])
def test_error_is_one_line_with_location(make_corpus, tmp_path, files, message):
    with pytest.raises(CohesaError) as raised:
        list(make_corpus(files))
    assert message in str(raised.value).replace(str(tmp_path / "a"), "a")
    assert "\n" not in str(raised.value)


def test_constructor_rejects_missing_and_unused_files(make_corpus, tmp_path):
    with pytest.raises(CohesaError, match=re.escape("no such file, nor b.en")):
        Corpus(tmp_path / "b", "en", "de")
    with pytest.raises(CohesaError, match="not a regular file"):
        Corpus(tmp_path, "en", "de")
    with pytest.raises(CohesaError, match="starts: no such file"):
        make_corpus(THREE_LINES, index="starts")
    with pytest.raises(CohesaError, match="starts has no use"):
        make_corpus({"a.tsv": "1\ta\tA\n", "starts": "0\n"}, index="starts")
