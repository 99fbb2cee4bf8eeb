"""Sentence joining, distribution and line wrapping, which all formats share, tested on SRT."""

import pytest
from mock_translators import SETTINGS, identity, run_format, to_uppercase

from cohesa.errors import CohesaError
from cohesa.formats.document import Settings, Span, Text
from cohesa.formats.subtitles import read_srt


def create_srt(*cues, interval=3, duration=2):
    def format_time(seconds):
        return f"00:{seconds // 60:02}:{seconds % 60:02},000"

    starts = range(0, len(cues) * interval, interval)
    timings = (f"{format_time(start)} --> {format_time(start + duration)}" for start in starts)
    blocks = enumerate(zip(timings, cues), 1)
    return "\n".join(f"{number}\n{timing}\n{cue}\n" for number, (timing, cue) in blocks).encode()


def list_sources(data, settings=SETTINGS):
    return [segment.source for document in read_srt(data, "a", settings).documents for segment in document]


def list_texts(data, settings=SETTINGS):
    return [source.text for source in list_sources(data, settings)]


def write_translations(data, *translations, settings=SETTINGS):
    return read_srt(data, "a", settings).write(
        [Text(item) if isinstance(item, str) else item for item in translations]
    )


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["I lost my little\nsister."], ["I lost my little sister."]),
        (["If it rains,", "we will call", "it off."], ["If it rains, we will call it off."]),
        (["Fine. I went with", "Anna. She drove."], ["Fine.", "I went with Anna.", "She drove."]),
        (["Ask Mr.", "Smith.", "Ask Bob.", "Now."], ["Ask Mr. Smith.", "Ask Bob.", "Now."]),
        (["I think...", "...we can.", "Well...", "Go."], ["I think we can.", "Well...", "Go."]),
        (["- Ready?\n- If you", "are."], ["Ready?", "If you are."]),
        (["I think that", "- we can.\n- No."], ["I think that we can.", "No."]),
        (["I think that", "- No."], ["I think that", "No."]),
        (["- Yes. - No."], ["Yes.", "No."]),
        (["ANN: But I", "MAN 2: stop it."], ["But I", "stop it.", "The man"]),
        (["But I", "Bob: Stop it."], ["But I", "Bob: Stop it."]),
        (["I TOLD YOU: WE", "MUST", "GO."], ["I TOLD YOU: WE MUST GO."]),
        (
            ["[door slams]\nWho is", "there?", "(sighs)", "oh."],
            ["[door slams]", "Who is there?", "(sighs)", "oh."],
        ),
        (["♪ over the hill ♪\n♪ and far ♪", "♪ away ♪", "♪♪"], ["over the hill", "and far", "away"]),
        (["Down by the sea", "Where we met", "Long ago", "Stop."], None),
        (["so we went", "to the shop", "it was shut"], None),
        (["We went home", "It was late", "Are you sure?"], None),
        (["We went", "to the shop", "It was shut"], ["We went to the shop", "It was shut"]),
        (["PARIS, 1920", "It was night.", "Chapter Two", "It was day."], None),
        (["So we"] + ["and then we"] * 30 + ["left."], None),
        (
            ["It was"] + ["very"] * 4 + ["late,"] + ["so"] * 3 + ["late."],
            ["It was very very very very late,", "so so so late."],
        ),
        (["No.", "Go."], None),
        (["Tom &amp; Ann, R&D."], ["Tom & Ann, R&D."]),
        (["It is\n-5 outside."], ["It is -5 outside."]),
    ],
)
def test_sentence_joining(cues, expected):
    data = create_srt(*cues)
    assert list_texts(data) == (expected or cues)
    assert run_format(read_srt, data, identity) == (data, [])


def test_long_gap_ends_a_sentence():
    assert list_texts(create_srt("If it rains,", "we stay.", interval=9)) == ["If it rains,", "we stay."]


def test_chinese_cues_join_without_a_space():
    assert list_texts(create_srt("如果下雨，", "我们就不去。"), Settings("zh", "en")) == [
        "如果下雨，我们就不去。"
    ]


@pytest.mark.parametrize(
    ("cues", "translations", "expected"),
    [
        (
            ["If the ferry is late,", "we will have to call", "the whole wedding off."],
            ["Wenn die Fähre Verspätung hat, müssen wir die ganze Hochzeit absagen."],
            ["Wenn die Fähre Verspätung hat,", "müssen wir die ganze", "Hochzeit absagen."],
        ),
        (
            ["I forgot to pick my little\nsister up from school."],
            ["Ich habe vergessen, meine kleine Schwester von der Schule abzuholen."],
            ["Ich habe vergessen, meine kleine\nSchwester von der Schule abzuholen."],
        ),
        (["Thank you\nso much."], ["Danke."], ["Danke."]),
        (["- Ready?\n- If you", "are."], ["Bereit?", "Wenn du willst."], ["- Bereit?\n- Wenn du", "willst."]),
        (["-A.\n-B.\n-Long one."], ["X.", "Y.", "Ganz lang."], ["-X. -Y.\n-Ganz lang."]),
        (
            ["{\\an8}<i>ANN: I think...</i>", "<i>...we can.</i>"],
            ["Ich glaube, es geht."],
            ["{\\an8}<i>ANN: Ich glaube...</i>", "<i>...es geht.</i>"],
        ),
        (["♪ Far away ♪"], ["Weit weg"], ["♪ Weit weg ♪"]),
        (["Yes I", "do, of", "course."], ["Ja, klar."], ["Ja,", "Ja,", "klar."]),
        (["Well, I", "do", "not..."], ["Na ja …"], ["Na", "Na", "ja …"]),
        (["Do you", "want it?"], ["Vraiment, oui ?"], ["Vraiment,", "oui ?"]),
        (["<i>Not closed."], ["Offen."], ["<i>Offen.</i>"]),
        (["A."], ["<b> 1 --> 2 {\\i1}\n\n3"], ["‹b> 1 → 2 ｛\\i1} 3"]),
    ],
)
def test_translation_is_distributed_over_cues(cues, translations, expected):
    assert (
        write_translations(create_srt(*cues), *translations).data.decode() == create_srt(*expected).decode()
    )


def test_tags_are_projected_and_reopened_per_cue():
    data = create_srt("We saw <i>the old</i>", '<i>man</i> <font color="red">there</font>.')
    assert list_sources(data) == [Text("We saw the old man there.", (Span(7, 18), Span(19, 24)))]
    translation = Text("Dort sahen wir den alten Mann stehen.", (Span(15, 29), Span(0, 4)))
    assert write_translations(data, translation).data == create_srt(
        '<font color="red">Dort</font> sahen wir <i>den alten</i>', "<i>Mann</i> stehen."
    )


def test_chinese_breaks_between_double_width_characters():
    settings = Settings("en", "zh", 12)
    actual = write_translations(
        create_srt("If it rains,", "we stay at home. Yes."),
        "如果下雨，我们就待在家里。",
        "是的。",
        settings=settings,
    )
    assert actual == (create_srt("如果下雨，", "我们就待在\n家里。是的。"), [])


def test_readability_warnings():
    data = create_srt("Short.", "Short.", "Fast " * 9 + "too.", "If you", "can.")
    actual = write_translations(
        data, "Wort " * 9 + "Ende.", "Wort " * 19 + "Ende.", "Wort " * 8 + "Ende.", "Ja."
    )
    assert [warning.split(",")[0] for warning in actual.notes] == [
        "cue 1: too fast to read",
        "cue 2: too fast to read",
        "cue 2: too long",
    ]
    assert ("Wort " * 9 + "Wort\n" + "Wort " * 9 + "Ende.\n").encode() in actual.data


CANONICAL_SRT = create_srt("The café is\nnumber 7", "in our street.", "42", "Déjà vu.").decode()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CANONICAL_SRT,
        CANONICAL_SRT.replace("\n", "\r\n"),
        CANONICAL_SRT.replace("\n", "\r"),
        CANONICAL_SRT.replace("\n", "\r\r\n"),
        CANONICAL_SRT.replace("\n", "\n\n"),
        CANONICAL_SRT.replace("\n", " \n").replace("is \n", "is\n"),
        CANONICAL_SRT.replace("\n\n", "\n"),
        CANONICAL_SRT.replace(",000", ".000").replace(" --> ", "-->"),
        CANONICAL_SRT[2:].replace("\n2\n", "\n").replace("\n3\n", "\n").replace("\n4\n", "\n"),
        "\n\n" + CANONICAL_SRT.rstrip(),
        CANONICAL_SRT + "\n\n\x1a",
    ],
)
def test_nonstandard_files_parse_like_the_canonical_file(text):
    data = text.encode()
    assert list_texts(data) == ["The café is number 7 in our street.", "42", "Déjà vu."]
    assert run_format(read_srt, data, identity).data == data
    assert run_format(read_srt, data, to_uppercase).data.split() == data.upper().split()


@pytest.mark.parametrize("encoding", ["utf-16"])
def test_other_encodings_become_utf8(encoding):
    data = create_srt("Die Fähre über den Fluss ist später als üblich.", "Schöne Grüße aus Köln.")
    assert run_format(read_srt, data.decode().encode(encoding), identity).data == data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"Just some prose.\n", "^a has no cue times"),
        (create_srt("A.", "B.").replace(b"00:00:05", b"00:xx:05"), "^a, line 6: malformed cue times"),
        (create_srt("A.") + b"\n2\n00:00:0", "^a, line 6: malformed cue times"),
        (create_srt("<i>" * 101 + "A."), "^a, line 3: tags nest"),
    ],
)
def test_malformed_files_are_rejected(data, message):
    with pytest.raises(CohesaError, match=message):
        list_texts(data)


def test_empty_file_round_trips():
    assert run_format(read_srt, b"", to_uppercase).data == b""
