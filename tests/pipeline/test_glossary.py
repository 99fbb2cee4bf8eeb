import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa import CohesaError
from cohesa.language.inflection import count_term_occurrences, lemmatize_term, pluralize_term
from cohesa.pipeline.terminology.glossary import Glossary
from cohesa.pipeline.terminology.glossary_file import write_glossary

ENTRIES = {"drawer": "Auszug", "oil, used": "Altöl"}
CELLS = st.text("ab é,;\"'=+-@", min_size=1, max_size=6).map(lambda cell: " ".join(cell.split())).filter(bool)


@pytest.mark.parametrize(
    "content",
    [
        'drawer,Auszug\n"oil, used",Altöl\n'.encode(),
        'drawer,Auszug\r\n"oil, used",Altöl\r\n,\r\n'.encode("utf-8-sig"),
        "drawer;Auszug\r\noil, used;Altöl\r\n".encode(),
        "sep=;\nEnglish;German\ndrawer;Auszug\noil, used;Altöl".encode(),
        "Source\tTarget\rdrawer\tAuszug\ta note\roil, used\tAltöl".encode("utf-16"),
        "Our terms\n\n;Deutsch;Note;en\n;Auszug;x;drawer\n;Altöl;;oil, used".encode(),
        ',drawer,,Auszug\n,"oil, used",,Altöl'.encode(),
        'drawer,Auszug,en,de\ndrawer,tiroir,en,fr\n"oil, used",Altöl,EN,DE\n'.encode(),
    ],
)
def test_spreadsheet_dialects_are_parsed(tmp_path, content):
    (tmp_path / "terms.csv").write_bytes(content)
    assert Glossary.load(tmp_path / "terms.csv", "en", "de").entries == ENTRIES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nc\n", "line 2, lacks a term"),
        ("a,b\na,c\n", "line 2, gives 'a' a second translation"),
        ('a,"b\nc,d\n', "quotation marks"),
        ("a,b,en,fr\n", "no terms from en to de"),
        ("a," + "b" * 201, "limit"),
    ],
)
def test_invalid_glossaries_raise_descriptive_errors(text, message):
    with pytest.raises(CohesaError, match=message):
        Glossary.parse(text, "terms.csv", "en", "de")


@given(st.dictionaries(CELLS, CELLS, min_size=1, max_size=4), st.sampled_from([".csv", ".tsv"]))
def test_an_export_round_trips_and_escapes_formulas(entries, suffix):
    text = write_glossary(entries, suffix).decode("utf-8-sig")
    assert Glossary.parse(text, "terms", "en", "de").entries == entries
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=",\t"[suffix == ".tsv"]) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_terms_are_found_inflected_longest_first_and_outside_protected_text():
    entries = {"drawer": "A", "drawer slide": "B", "Apple": "C", "building": "D", "mouse": "E"}
    sentence = "Drawers, a drawer-slide, `drawer`, an apple, Apple's buildings; we build for mice."
    actual = [
        (sentence[match.start : match.end], *match[2:4])
        for match in Glossary.load(entries, "en", "de").find_matches(sentence)
    ]
    expected = [("Drawers", "A", True), ("drawer-slide", "B", False), ("Apple", "C", False)]
    assert actual == [*expected, ("buildings", "D", True), ("mice", "E", True)]


@pytest.mark.parametrize(
    ("singular", "plural_form", "language"),
    [
        ("Auszug", "Auszüge", "de"),
        ("Haus", "Häuser", "de"),
        ("Lampe", "Lampen", "de"),
        ("Fehler", "Fehler", "de"),
        ("Schwester", "Schwestern", "de"),
        ("Auto", "Autos", "de"),
        ("pomme de terre", "pommes de terre", "fr"),
        ("réseau social", "réseaux sociaux", "fr"),
    ],
)
def test_plurals(singular, plural_form, language):
    assert pluralize_term(singular, language) == plural_form
    assert count_term_occurrences(singular, f"{singular}, {plural_form}.", language) == 2
    assert lemmatize_term(plural_form, language) == singular


def test_a_term_matches_inside_compounds_but_not_inside_other_words():
    assert count_term_occurrences("Auszug", "Die Auszugsschiene", "de") == 1
    assert count_term_occurrences("Ei", "Ein Eimer", "de") == 0
    assert count_term_occurrences("art", "une partie", "fr") == 0
