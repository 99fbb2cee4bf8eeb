import re

import pytest

from cohesa.pipeline.placeholders import translate_masked
from cohesa.text.placeholders import PROTECT_END, PROTECT_START, PlaceholderMasker


def translate_with_mock(sentence, responses, language="en"):
    """`responses` maps each expected model input to its output. In both, <0> is the first mask."""
    masker = PlaceholderMasker(sentence)
    masks = [character for character in masker.text if masker.unmask_text(character) != character]

    def translate_text(text):
        response = responses["".join(f"<{masks.index(char)}>" if char in masks else char for char in text)]
        return re.sub(r"<(\d)>", lambda index: masks[int(index[1])], response)
        yield

    with pytest.raises(StopIteration) as stop:
        next(translate_masked(translate_text, masker.text, masker.unmask_text, language))
    return masker.unmask_text(stop.value.value)


@pytest.mark.parametrize(
    ("sentence", "responses", "expected"),
    [
        ("Sent %d files to {user}", {"Sent 27 files to X1": "An X1 27 Dateien"}, "An {user} %d Dateien"),
        ("%s minutes ago", {"27 minutes ago": "vor 27 Minuten"}, "vor %s Minuten"),
        ("%d new photo", {"1 new photo": "1 neues Foto"}, "%d neues Foto"),
        ("Seat %d of 27 in X1 for %s", {"Seat 43 of 27 in X1 for X2": "X1 27 43 X2"}, "X1 27 %d %s"),
        ("Open the %s menu", {"Open the X1 menu": "Das X1-Menü"}, "Das %s-Menü"),
        ("Open the app.conf file", {"Open the X1 file": "Die X1-Datei"}, "Die app.conf-Datei"),
        ("Use the --force option", {"Use the X1 option": "Die X1-Option"}, "Die --force Option"),
        ("%s tasks done", {"X1 tasks done": "X1-Aufgaben erledigt"}, "%s Aufgaben erledigt"),
        ("{n}st day", {"1st day": "1. Tag"}, "{n}. Tag"),
        (r"Say \"%s\" now", {'Say "X1" now': "Dites « X1 » vite"}, r"Dites \"%s\" vite"),
        ("Size %dx%d", {"Size <0>x<1>": "Größe <0>x<1>"}, "Größe %dx%d"),
    ],
)
def test_model_reads_sample_values(sentence, responses, expected):
    assert translate_with_mock(sentence, responses) == expected


def test_lost_sample_value_falls_back_to_other_samples_and_then_masks():
    responses = {"Call X1 now": "Anrufen", "Call X now": "X X anrufen", "Call <0> now": "<0> anrufen"}
    assert translate_with_mock("Call %s now", responses) == "%s anrufen"


def test_unnumbered_placeholders_keep_their_order():
    responses = {
        "See X1's 27 cats": "27 Katzen von X1",
        "See X's 327 cats": "327 Katzen von X",
        "See <0>'s <1> cats": "<1> Katzen von <0>",
        "See X1's": "Siehe X1",
        "27 cats": "27 Katzen",
    }
    assert translate_with_mock("See %s's %d cats", responses) == "Siehe %s %d Katzen"
    first, second = (
        f"{PROTECT_START}%s{PROTECT_END}",
        f"{PROTECT_START}%d{PROTECT_END}",
    )  # Their format numbers them.
    assert translate_with_mock(f"See {first}'s {second} cats", responses) == f"{second} Katzen von {first}"


@pytest.mark.parametrize(
    ("sentence", "responses", "expected"),
    [
        (r"Name:\tAge\nTown", {"Name:": "Nom :", "Age": "Âge", "Town": "Ville"}, r"Nom :\tÂge\nVille"),
        (r"Press\nto go", {"Press<0>to go": "Drücken <0> , um zu gehen"}, r"Drücken,\num zu gehen"),
        ("Bees count [@doe].", {"Bees count.": "Bienen zählen."}, "Bienen zählen [@doe]."),
        ("See [this](a.md).", {"See [this]<0>.": "Siehe [dies ] <0>."}, "Siehe [dies](a.md)."),
        (
            "See [this](a.md).",
            {"See [this]<0>.": "Siehe dies <0>.", "See": "Siehe", "this": "dies"},
            "Siehe [dies](a.md).",
        ),
    ],
)
def test_syntax_stays_attached(sentence, responses, expected):
    assert translate_with_mock(sentence, responses) == expected


def test_placeholders_are_adjacent_to_their_nouns(base):
    photo, settings, time = base.translate(
        "Remove %s's photo from %s\n\nShow the %s settings of user %s\n\n%d minutes ago"
    ).split("\n\n")
    assert re.search(r"Foto von %s \w+ %s", photo)
    assert re.search(r"%s.Einstellungen .*Benutzers? %s", settings)
    assert time.lower() == "vor %d minuten"


def test_syntax_is_preserved_in_plain_text(base):
    text = (
        "Read [[Project plan]] first [@smith2020, p. 4].\n\nOpen the [guide](./the-guide.md).\n\n"
        "{n, plural, one {One file was sent} other {# files were sent}}"
    )
    wiki, link, message = base.translate(text).split("\n\n")
    assert re.fullmatch(r"Lesen .*\[\[Project plan\]\].* \[@smith2020, p\. 4\]\.", wiki)
    assert re.fullmatch(r"Öffnen .* \[\w+\]\(\./the-guide\.md\)\.", link)
    assert re.fullmatch(r"\{n, plural, one \{Eine Datei .+\} other \{# Dateien .+\}\}", message)
