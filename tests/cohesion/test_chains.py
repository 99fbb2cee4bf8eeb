import contextlib
import gzip
import json

import conllu
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa.cohesion.annotations import read_annotations
from cohesa.cohesion.links import Linker
from cohesa.errors import CohesaError

DOCUMENT = ["Zoë’s (old) van won’t start.", "She hates it."]
EXPECTED = [("She", "Zoë"), ("She", "’s"), ("it", "Zoë"), ("it", "’s"), ("it", "old"), ("it", "van")]


def make_conllu(*sentences):
    """Build a CoNLL-U document from sentences of `ID/FORM/ENTITY` words."""
    lines = ["# newdoc"]
    for sentence in sentences:
        for word in sentence.split():
            index, form, entity = [*word.split("/", 2), ""][:3]
            lines.append("\t".join([index, form, *"_______", f"Entity={entity}" if entity else "_"]))
        lines.append("")
    return "\n".join(lines) + "\n"


CONLLU = make_conllu(
    "1/Zoë/(e2-thing-6(e1-person-1 2/'s/e1) 3/( 4/old 5/) 6/van/e2) 7-8/won't 7/will 8/not 9/start 10/.",
    "1/She/(e1-person-1) 2/hates 2.1/_/(e3) 3/it/(e2) 4/.",
)
OTHER_DOCUMENT = make_conllu("1/Rain/(e1) 2/fell", "1/It/(e1) 2/stopped")
CORENLP = {
    "sentences": [
        {"tokens": [{"word": word} for word in sentence.split()]}
        for sentence in ("Zoë 's -LRB- old -RRB- van wo n't start .", "She hates it .")
    ],
    "corefs": {
        name: [dict(zip(("sentNum", "startIndex", "endIndex"), mention)) for mention in mentions]
        for name, mentions in {"3": [(1, 1, 3), (2, 1, 2)], "4": [(1, 1, 7), (2, 3, 4)]}.items()
    },
}


@pytest.fixture(scope="module")
def make_linker(tmp_path_factory):
    def create_linker(data, language="en"):
        path = tmp_path_factory.getbasetemp() / "chains"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return Linker(language, lexical=False, chains=path)

    return create_linker


@pytest.mark.parametrize(
    "data",
    [
        CONLLU,
        OTHER_DOCUMENT + CONLLU.replace("ë", "e\u0308") + OTHER_DOCUMENT,
        CONLLU.rstrip().replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(CONLLU.encode("utf-8-sig"), mtime=0),
        json.dumps(CORENLP, indent=2),
        json.dumps([CORENLP]),
        f"{json.dumps(CORENLP)}\n" * 2,
    ],
    ids=["conllu", "corpus", "windows", "gzip", "corenlp", "list", "lines"],
)
def test_chains_are_matched_by_text(make_linker, get_links, data):
    assert [link[:2] for link in get_links(make_linker(data), *DOCUMENT)] == EXPECTED


def test_resolver_segmentation_may_differ(make_linker, get_links):
    linker = make_linker(make_conllu("1/Oh 2/Rain/(1) 3/fell 4/It/(1) 5/stopped 6/It/(1) 7/ended"), "de")
    assert linker.kinds == ("coreference",)
    assert get_links(linker, "Rain fell.", "It stopped.") == [("It", "Rain", "coreference")]
    assert get_links(linker, "Rain fell.", "It stopped.", "It ended.", reach=1) == [
        ("It", "It", "coreference")
    ]
    assert get_links(linker, "Rain fell. It stopped.") == []


def test_chains_directory_changes_fingerprint(tmp_path, get_links):
    with pytest.raises(CohesaError, match="has no chains"):
        Linker(lexical=False, chains=tmp_path)
    (tmp_path / "a.CONLLU").write_text(OTHER_DOCUMENT)
    (tmp_path / "notes.txt").write_text("notes")
    first = Linker(lexical=False, chains=tmp_path)
    with pytest.raises(CohesaError, match="no chains for the document that begins"):
        first.links(DOCUMENT)
    (tmp_path / "b.json").write_text(json.dumps(CORENLP))
    second = Linker(lexical=False, chains=tmp_path)
    assert first.fingerprint != second.fingerprint
    assert len(get_links(second, *DOCUMENT)) == len(EXPECTED)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no coreference"),
        (make_conllu("1/Rain"), "no coreference"),
        (make_conllu("1/Rain/(1"), "line 2: unclosed mention"),
        (make_conllu("1/Rain 2/fell/1)"), "line 3: mention '1' is not open"),
        ("Plain text.", "line 1: invalid CoNLL-U"),
        ('{\n"sentences": [', "line 2"),
        (json.dumps({"sentences": CORENLP["sentences"]}), "coref annotator"),
        (json.dumps(CORENLP | {"corefs": {"1": [{"sentNum": 0}]}}), "expected CoreNLP's"),
    ],
)
def test_invalid_annotations_raise(make_linker, data, message):
    with pytest.raises(CohesaError, match=message):
        make_linker(data)


@given(
    st.sampled_from([CONLLU, json.dumps(CORENLP)]),
    st.integers(0, 600),
    st.text('()[]{}"\t\n-.1e', max_size=3),
)
def test_corrupt_file_raises_only_cohesa_error(make_linker, text, position, replacement):
    with contextlib.suppress(CohesaError):
        make_linker(text[:position] + replacement + text[position + 1 :]).links(DOCUMENT)


def test_ontogum_chains_match_untokenized_text(shared):
    directory = shared / "data" / "coreference" / "ontogum" / "dev"
    linker = Linker(lexical=False, chains=directory)
    for file in directory.iterdir():
        text = file.read_text(encoding="utf-8")
        parsed = conllu.parse(text)
        assert any(linker.links([sentence.metadata["text"] for sentence in parsed]))
        mention_count = sum(
            (word["misc"] or {}).get("Entity", "").count("(") for sentence in parsed for word in sentence
        )
        assert len(next(read_annotations(file)).mentions) == mention_count
