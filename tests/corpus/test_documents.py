import pickle
import tracemalloc

import pytest

from cohesa.corpus import read_documents, read_side
from cohesa.errors import CohesaError

A, B, C = ("a", "A"), ("b", "B"), ("c", "C")


@pytest.mark.parametrize(
    "files",
    [
        {"a.tsv": "1\ta\tA\n1\tx\t\n1\tb\tB\n2\t\tX\n3\tc\tC\n"},
        {"a.en": "a\nx\nb\n\n\nc\n", "a.de": "A\n\nB\n\nX\nC\n\n\n"},
        {"a.en": "<d>\na\nx\n\n\nb\n<d>\nc\n", "a.de": "<d>\nA\n\nX\n\nB\n<d>\nC\n"},
        {"a.en": "a\nx\n\nb\nc\n", "a.de": "A\n\nX\nB\nC\n", "a.doc": "0\n4\n"},
    ],
)
def test_pairs_with_an_empty_side_are_counted_once(make_corpus, files):
    corpus = make_corpus(files)
    assert list(corpus) == list(corpus) == [[A, B], [C]]
    assert corpus.skipped == {"an empty side": 2}


def test_rows_in_other_languages_are_counted(make_corpus):
    corpus = make_corpus({"a.csv": "source_language,target_language,source,target\nen,fr,x,X\nde,en,A,a\n"})
    assert list(corpus) == [[A]]
    assert corpus.skipped == {"other languages": 1}


def test_explicit_target_path_and_index(make_corpus):
    corpus = make_corpus(
        {"one": "a\nb\nc", "two": "A\nB\nC", "three": "0\n1"}, target_path="two", index="three"
    )
    assert list(pickle.loads(pickle.dumps(corpus))) == [[A], [B, C]]


def test_tsv_preserves_literal_quotes(make_corpus):
    assert list(make_corpus({"a.tsv": '1\t"a"\t"A\n1\t"b ""c"""\tB\n'})) == [
        [('"a"', '"A'), ('"b ""c"""', "B")]
    ]


def test_only_a_line_feed_ends_a_line(make_corpus):
    assert list(make_corpus({"a.en": "a\rb\u2028c\n", "a.de": "A\n"})) == [[("a\rb\u2028c", "A")]]


def test_non_ascii_after_first_megabyte(make_corpus):
    assert list(make_corpus({"a.tsv": f"1\t{'a' * 999}\tA\n" * 1100 + "2\tä\tÄ\n"}))[-1] == [("ä", "Ä")]


def test_sgml_with_invalid_xml(make_corpus):
    source = "<srcset><DOC docid=x><seg id=1>R&D &amp;\nu?a&copy=1</seg><seg id=2/></DOC></srcset>"
    reference = "<doc docid='x' sysid='{0}'>\n<seg id='1'>{0}</seg>\n<seg id='2'>B</seg>\n</doc>\n"
    target = f"<refset>{reference.format('first')}{reference.format('second')}</refset>"
    corpus = make_corpus({"a-src.en.sgm": source, "a-ref.de.sgm": target})
    assert list(corpus) == [[("R&D & u?a&copy=1", "first")]]


def test_missing_boundaries_warn_once(make_corpus, caplog):
    corpus = make_corpus({"a.en": "\n" + "a\n" * 25_000 + "\n", "a.de": "\n" + "A\n" * 25_000 + "\n"})
    for _ in range(2):
        assert list(map(len, corpus)) == [10_000, 10_000, 5_000]
    (message,) = caplog.messages
    assert "marks no documents, so its 25000 pairs are read as running text" in message


def test_single_sentence_documents_warn(make_corpus, caplog):
    assert list(make_corpus({"a.tsv": "1\ta\tA\n2\tb\tB\n"})) == [[A], [B]]
    assert "none has context" in caplog.text


def test_memory_does_not_grow_with_the_corpus(make_corpus):
    def measure_peak_memory(count):
        corpus = make_corpus({"a.en": f"{'a' * 60}\n" * count, "a.de": f"{'A' * 60}\n" * count})
        tracemalloc.start()
        try:
            assert sum(map(len, corpus)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_memory(100_000) < 1.2 * measure_peak_memory(25_000)


@pytest.mark.parametrize(
    ("text", "index", "documents", "has_boundaries"),
    [
        ("\na\nb\n\n", None, [["a", "b"]], False),
        ("a\r\nb\r\n \r\n\r\nc", None, [["a", "b"], ["c"]], True),
        ("\n<d>\na\n\n<d>\nc\n\n", None, [["a", ""], ["c"]], True),
        ("<d>\na\n", None, [["a"]], True),
        ("\nb\nc\n", "0\n2\n", [["", "b"], ["c"]], True),
        ("", None, [], False),
    ],
)
def test_read_side(tmp_path, text, index, documents, has_boundaries):
    (tmp_path / "text").write_bytes(text.encode())
    (tmp_path / "index").write_text(index or "")
    arguments = tmp_path / "text", index and tmp_path / "index"
    assert read_documents(*arguments) == documents
    assert read_side(*arguments).has_boundaries == has_boundaries
    assert read_side(*arguments).lines == [line.strip() for line in text.splitlines()]


def test_read_documents_validates_index(tmp_path):
    (tmp_path / "text").write_text("a\nb\n")
    (tmp_path / "index").write_text("0\n2\n")
    with pytest.raises(CohesaError, match="index, line 2: 2 is past the end"):
        read_documents(tmp_path / "text", tmp_path / "index")
