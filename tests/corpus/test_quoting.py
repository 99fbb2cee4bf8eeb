import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohesa.corpus import Corpus
from cohesa.corpus.cells import SAMPLE_LINES
from cohesa.errors import CohesaError

SENTENCES = st.text("ab ,\"'„", max_size=6).map(lambda text: f"x{text}.") | st.just('"Stop."')
MODES = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]


@settings(max_examples=60)
@given(
    pairs=st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=4),
    quoting=st.sampled_from(MODES),
    layout=st.sampled_from(["two columns", "three columns", "header"]),
)
def test_output_of_csv_writer_is_unquoted(tmp_path_factory, pairs, quoting, layout):
    text = io.StringIO()
    rows = pairs if layout == "two columns" else [(1, *pair) for pair in pairs]
    header = [("doc_id", "en", "de")] * (layout == "header")
    csv.writer(text, delimiter="\t", quoting=quoting).writerows(header + rows)
    path = tmp_path_factory.mktemp("quoted") / "a.tsv"
    path.write_bytes(text.getvalue().encode())
    assert list(Corpus(path, "en", "de")) == [pairs]


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Stop."', '"Halt."'), ("She left.", "Sie ging.")],
        [("She left.", "Sie ging."), ("He ran.", "Er lief."), ('"Stop."', '"Halt."')],
        [('"Stop."', "„Halt.“")],
        [('"Stop," he said.', '"Halt", sagte er.')],
        [('"I have a table.', '"Ich habe einen Tisch.'), ('It is old."', 'Er ist alt."')],
        [('"Stop, Tom."', '"Halt, Tom."'), ("She left.", "Sie ging.")],
        [('"He said ""no""."', "Nein."), ('A 5" nail.', "Ein Nagel.")],
    ],
)
@pytest.mark.parametrize("prefix", ["", "1\t"])
def test_dialogue_in_unquoted_tsv_keeps_its_quotation_marks(make_corpus, pairs, prefix):
    text = "".join(f"{prefix}{source}\t{target}\n" for source, target in pairs)
    assert list(make_corpus({"a.tsv": text})) == [pairs]


def test_excel_quotes_cells_with_commas(make_corpus):
    text = '1\t"Yes, sir."\t"Ja, Herr."\n1\tNo.\tNein.\n' * 3
    assert list(make_corpus({"a.tsv": text})) == [[("Yes, sir.", "Ja, Herr."), ("No.", "Nein.")] * 3]


def test_late_quoting_is_detected_and_preserves_line_numbers(make_corpus):
    text = "1\ta\tA\n" * 2 * SAMPLE_LINES + '1\t"a ""b""\nc"\tB\n'
    assert next(iter(make_corpus({"a.tsv": text})))[-1] == ('a "b" c', "B")
    with pytest.raises(CohesaError, match=f"line {2 * SAMPLE_LINES + 3}: write a document id"):
        list(make_corpus({"a.tsv": text + "1\tb\n"}))
