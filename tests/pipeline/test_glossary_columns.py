import pytest

from cohesa import CohesaError
from cohesa.pipeline.terminology.glossary import Glossary


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("ID,English term,German term", "1,drawer,Auszug"),
        ("en-US,fr-FR,de-DE", "drawer,tiroir,Auszug"),
        ("German (Germany),English (US)", "Auszug,drawer"),
        ("id,note,en,de", "7,furniture,drawer,Auszug"),
        ("fr,es,de,en", "tiroir,cajón,Auszug,drawer"),
        ("de_CH,de_DE,en_GB", "Schublade,Auszug,drawer"),
        ("Term [de],Description [de],Term [en],Description [en]", "Auszug,Teil,drawer,part"),
        ("Nr.;Deutsch;Französisch;Englisch", "1;Auszug;tiroir;drawer"),
        ("Source (German),Target (UK English)", "Auszug,drawer"),
        ("Target term,Part of speech,Source term", "Auszug,noun,drawer"),
        ("German,Term", "Auszug,drawer"),
        ("German words,English words", "Auszug,drawer"),
        ("Ziel,Quelle", "Auszug,drawer"),
        ("key,deu,eng", "ui.drawer,Auszug,drawer"),
        ("Source,Target,Source language,Target language", "drawer,Auszug,en,de\ndrawer,tiroir,en,fr"),
    ],
)
def test_the_heading_selects_the_columns(heading, row):
    assert Glossary.parse(f"{heading}\n{row}\n", "terms.csv", "en", "de").entries == {"drawer": "Auszug"}


def test_the_closest_locale_is_selected():
    text = "de-DE,de-CH,English\nStraße,Strasse,street\n"
    assert Glossary.parse(text, "terms.csv", "en", "de-CH").entries == {"street": "Strasse"}


@pytest.mark.parametrize(
    "row",
    [
        "it,es",
        "German shepherd,Deutscher Schäferhund",
        "target,Ziel",
        "key,Schlüssel",
        "source,Quelle",
        "term,Begriff",
        "English,Englisch",
        "German,deutsche",
        "no,nein",
    ],
)
def test_a_first_entry_that_resembles_a_heading_is_kept(row):
    expected = dict([row.split(","), ("drawer", "Auszug")])
    assert Glossary.parse(f"{row}\ndrawer,Auszug\n", "terms.csv", "en", "de").entries == expected


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("English,French\ndrawer,tiroir", r"line 1: which column holds the de terms \('English', 'French'\)"),
        ("Source,Target (fr)\ndrawer,tiroir", "which column holds the de terms"),
        ("German,Ours\nAuszug,drawer", "which column holds the en terms"),
        ("en,de-AT,de-CH\ndrawer,Lade,Auszug", r"which column holds the de terms \('de-AT', 'de-CH'\)"),
        ("en,German (forbidden)\ndrawer,Schublade", "which column holds the de terms"),
        ("DE-Benennung,EN-Benennung\nAuszug,drawer", "which column holds the en terms"),
        ("1,drawer,Auszug", "3 columns and no heading.*Which columns"),
        ("drawer,tiroir,Auszug", "3 columns and no heading.*Which columns"),
        ("ID,Term\n1,drawer\n2,shelf", "2 columns and no heading.*Which columns"),
        ("Our terms,2026\nGerman,English\nAuszug,drawer", "line 2: is this the heading"),
    ],
)
def test_ambiguous_columns_are_refused_with_a_question(text, question):
    with pytest.raises(CohesaError, match=f"^terms.csv.*{question}"):
        Glossary.parse(text, "terms.csv", "en", "de")
