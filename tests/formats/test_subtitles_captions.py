"""Rolling captions, labels and metadata cues."""

import re
from itertools import pairwise
from random import Random

import pytest
from mock_translators import SETTINGS, identity, run, scramble, shout

from cohesa.formats.document import Settings, Text
from cohesa.formats.subtitles import read_vtt


def create_vtt(*cues):
    """A cue is its text, shown for 2 s, or a pair of its duration and its text."""
    blocks, start = ["WEBVTT\n"], 0.0
    for cue in cues:
        duration, text = (2, cue) if isinstance(cue, str) else cue
        blocks.append(f"00:{start:06.3f} --> 00:{start + duration:06.3f}\n{text}\n")
        start += duration
    return "\n".join(blocks).encode()


def list_sources(data):
    return [segment.source.text for each in read_vtt(data, "a", SETTINGS).documents for segment in each]


def translate(data, translations, target="de"):
    return run(
        read_vtt, data, lambda source: Text(translations[source.text]), settings=Settings("en", target)
    )


def test_rolling_line_has_one_translation_and_its_own_line():
    data = create_vtt(
        " \nwe<00:01.000> bake",
        (0.01, "we bake\n "),
        "we bake\na<00:03.000> loaf",
        (0.01, "a loaf\n "),
        "a loaf\nnow",
    )
    expected = create_vtt(
        " \nwir <00:01.000>backen",
        (0.01, "wir backen\n "),
        "wir backen\neinen <00:03.000>Laib",
        (0.01, "einen Laib\n "),
        "einen Laib\njetzt",
    )
    assert list_sources(data) == ["we bake", "a loaf", "now"]
    assert translate(data, {"we bake": "wir backen", "a loaf": "einen Laib", "now": "jetzt"}) == (
        expected,
        [],
    )
    assert run(read_vtt, data, identity).data == data


def test_sentence_spans_the_lines_of_roll_up_captions():
    data = create_vtt(
        "If it rains,", "If it rains,\nwe stay", "If it rains,\nwe stay\nat home.", "<i>at home.</i>\nOK."
    )
    translations = {"If it rains, we stay at home.": "Bei Regen, bleiben wir zu Hause.", "OK.": "Gut."}
    assert translate(data, translations).data == create_vtt(
        "Bei Regen,",
        "Bei Regen,\nbleiben wir",
        "Bei Regen,\nbleiben wir\nzu Hause.",
        "<i>zu Hause.</i>\nGut.",
    )


def test_cue_that_is_said_twice_does_not_roll():
    assert list_sources(create_vtt("Go\naway.", "Go\naway.")) == ["Go away.", "Go away."]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("WARNING", ["The warning"]),
        ("OLD MAN", ["Old man"]),
        ("YOUNG WOMAN #2", ["Young woman"]),
        ("GUY 1", ["The guy"]),
        ("ANN'S MOTHER", ["Ann's mother"]),
        ("OFFICER JONES", ["Officer Jones"]),
        ("BILL (on the phone)", ["on the phone"]),
        ("ROSE (V.O.)", []),
        ("JACK SPARROW", []),
        ("DR. HOUSE", []),
        ("TYRION", []),
        ("SHERLOCK", []),
        ("SPIKE", []),
    ],
)
def test_label_is_translated_unless_it_is_a_name(label, expected):
    assert list_sources(create_vtt(f"{label}: Go and ask Spike.")) == ["Go and ask Spike.", *expected]


def test_label_keeps_its_case_number_and_style():
    data = create_vtt("- <i>MAN 2 (softly):</i> Yes.\n- ANN: No.", "MAN: Yes.", "BILL: NO.")
    translations = {"The man": "L'homme", "softly": "doucement", "Yes.": "Oui.", "No.": "Non.", "NO.": "NON."}
    assert translate(data, translations, "fr").data.replace(b"&nbsp;", "\xa0".encode()) == create_vtt(
        "- <i>HOMME 2 (doucement)\xa0:</i> Oui.\n- ANN\xa0: Non.", "HOMME\xa0: Oui.", "BILL\xa0: NON."
    )


@pytest.mark.parametrize(
    "data",
    [
        create_vtt(
            '{"title": "first chapter",\n "tags": ["a cat"]}', '["one", "two"]', "my cat.jpg#xywh=0,0,16,9"
        ),
        create_vtt("garden plan.png", "the old house.jpg"),
        create_vtt("level up").replace(b"WEBVTT", b"WEBVTT\nKind: metadata"),
    ],
)
def test_metadata_cues_stay(data):
    assert list_sources(data) == []
    assert run(read_vtt, data, shout).data == data


def test_speech_that_resembles_metadata_is_translated():
    cues = ["[door slams]", "{not json}", "Open cat.jpg"]
    assert len(" ".join(list_sources(create_vtt(*cues))).split()) == 6


def test_labels_and_short_translations_with_the_default_model(base):
    data = create_vtt(
        "WARNING: The floor is wet.", "OLD MAN: Come in.", "BILL: Thank", "you", "very", "much."
    )
    text = base.translate_bytes(data, "a.vtt").data.decode()
    assert re.findall(r"(?m)^([A-Z ]+):", text) == ["WARNUNG", "ALTER MANN", "BILL"]
    assert "…" not in text


@pytest.mark.parametrize("seed", range(10))
def test_a_repeated_line_with_trailing_tags_takes_any_translation(seed):
    lines = ["OLD MAN: [hum]♪ ", "...[hum]", "[hum]KING: <00:00:01.500>", "♪-  , <c.a>x</c><v Al>", "Go."]
    cues = ["[hum]- a\nOLD MAN: [hum]♪", *map("\n".join, pairwise(lines))]
    parsed, rng = read_vtt(create_vtt(*cues), "a", SETTINGS), Random(seed)
    translations = [scramble(segment.source, rng) for document in parsed.documents for segment in document]
    assert parsed.write(translations).data.count(b"<v Al>") == 2
