"""WebVTT and ASS markup, and invariants of all subtitle formats under arbitrary translations."""

import random
import re

import pysubs2
import pytest
import srt
import webvtt
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_translators import SETTINGS, identity, randomize_text, run_format, to_uppercase

from cohesa.errors import CohesaError
from cohesa.formats.document import Span, Text
from cohesa.formats.subtitles import read_ass, read_srt, read_vtt

VTT = """WEBVTT - a film
Language: en

STYLE
::cue(.loud) { color: red }

REGION
id:low width:40%

NOTE checked by Ines
and by Tom

intro
00:01.000 --> 00:03.000 position:7% align:left
<v Ines>Fish &amp; chips are

00:03.000 --> 00:05.000 region:low
<v Ines><c.loud>sold</c> here,</v>

NOTE between

3
00:05.000 --> 00:08.000
<v Tom>and there</v>
<v Ann>In <ruby>京都<rt>kyoto</rt></ruby> too.</v>

00:08.000 --> 00:11.000
Sing <00:09.000>this <00:10.000><lang en>song</lang>
"""
ASS = """[Script Info]
; a comment
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""
DETERMINISTIC_SETTINGS = settings(derandomize=True, max_examples=150, deadline=None)


def format_event(second, text, style="Default", name="", kind="Dialogue"):
    return f"{kind}: 0,0:00:{second:02}.00,0:00:{second + 2:02}.00,{style},{name},0,0,0,,{text}\n"


def list_sources(read, text):
    return [
        segment.source for document in read(text.encode(), "a", SETTINGS).documents for segment in document
    ]


def test_vtt_segments():
    assert list_sources(read_vtt, VTT) == [
        Text("Fish & chips are sold here,", (Span(17, 21),)),
        Text("and there"),
        Text("In 京都 too.", (Span(3, 5, is_protected=True),)),
        Text("Sing this song", (Span(10, 14),)),
    ]


def test_only_vtt_cue_text_changes():
    expected = re.sub(
        r"Fish|chips are|sold| here|and there|In | too|Sing|this|song", lambda word: word[0].upper(), VTT
    )
    expected = expected.replace(": en", ": de").replace("lang en", "lang de")
    expected = expected.replace("<00:10.000><lang de>", "<lang de><00:10.000>")
    assert run_format(read_vtt, VTT.encode(), to_uppercase).data.decode() == expected
    assert run_format(read_vtt, VTT.encode(), identity).data.decode() == VTT.replace(": en", ": de")


def test_ass_sentences_join_within_one_style_and_speaker():
    events = [
        format_event(2, "we stay, and"),
        format_event(0, r"If it\Nrains,"),
        format_event(1, "Bus stop", style="Sign"),
        format_event(1, "not spoken", kind="Comment"),
        format_event(4, "no.", name="Tom"),
        format_event(6, r"{\p1}m 0 0 l 9 9{\p0}"),
    ]
    actual = [source.text for source in list_sources(read_ass, ASS + "".join(events))]
    assert actual == ["If it rains, we stay, and", "Bus stop", "no."]


@pytest.mark.parametrize(
    ("text", "translation", "expected"),
    [
        (r"{\an8\i1}Go, now.{\i0}", Text("Los."), r"{\an8\i1}Los.{\i0}"),
        (r"I {\i1}can{\i0}.", Text("Kann ich.", (Span(0, 4),)), r"{\i1}Kann{\i0} ich."),
        (r"I {\b1}can", Text("Kann ich", (Span(0, 4),)), r"{\b1}Kann{\b0} ich"),
        (r"I {\c&HFF&}can{\r}.", Text("Kann ich.", (Span(0, 4),)), r"{\c&HFF&}Kann{\r} ich."),
        (r"{\pos(1,2)\i1}I{\i0} can.", Text("Kann ich.", (Span(5, 8),)), r"{\pos(1,2)}Kann {\i1}ich{\i0}."),
        (r"{\k10}Far {\k20}a{\kf5}way", Text("So weit weg"), r"{\k10}So {\k20}weit {\kf5}weg"),
        (r"Go {check this}home.{note}", Text("Geh heim."), r"Geh {check this}heim.{note}"),
        (r"{\p1}m 0 0 l 9 9{\p0}Exit", Text("Tür"), r"{\p1}m 0 0 l 9 9{\p0}Tür"),
        (r"\N\N5\hkm\nleft", Text("noch 5\xa0km"), r"\N\Nnoch 5\hkm"),
        (r"- Yes.\N- Yes.", Text("Ja."), r"- Ja.\N- Ja."),
        ("Path", Text(r"{a} C:\new"), "｛a｝ C:\\\u2060new"),
    ],
)
def test_ass_tags(text, translation, expected):
    actual = run_format(read_ass, (ASS + format_event(0, text)).encode(), lambda _: translation)
    assert actual.data.decode() == ASS + format_event(0, expected)


def test_ssa_with_custom_fields():
    text = (
        "[Events]\r\nFormat: Marked, Start, End, Text\r\nDialogue: Marked=0,0:00:01.0,0:00:02.0,Yes, go.\r\n"
    )
    assert run_format(read_ass, text.encode(), to_uppercase).data.decode() == text.replace(
        "Yes, go", "YES, GO"
    )


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_ass, "Prose.", r"^a has no \[Events\]"),
        (read_ass, ASS + "Dialogue: 0,0:00:01.00,0:00", "^a, line 10: malformed event"),
        (read_vtt, "Prose.", "^a has no cue times"),
        (read_vtt, "WEBVTT\n\n00:01.000 --> soon\nHi.", "^a, line 3: malformed cue times"),
    ],
)
def test_malformed_files_are_rejected(read, text, message):
    with pytest.raises(CohesaError, match=message):
        list_sources(read, text)


def generate_cues(*markup):
    parts = ["we go ", "Anna", " ", ". ", ", ", "...", "- ", "♪", "BOB: ", "[hum]", "京都。", "\xa0", *markup]
    affixes = st.lists(st.sampled_from(parts), max_size=6).map("".join)
    return st.lists(st.tuples(affixes, affixes).map("so".join), min_size=1, max_size=5)


def format_cues(texts, separator):
    texts = [re.sub(r"\n\s*", "\n", text).strip() for text in texts]
    times = [f"00:00:{2 * index:02}{separator}000" for index in range(len(texts) + 1)]
    return "".join(
        f"{index + 1}\n{times[index]} --> {times[index + 1]}\n{text}\n\n" for index, text in enumerate(texts)
    )


def translate_randomly(read, text, seed):
    assert run_format(read, text.encode(), identity).data == text.encode()
    for source in list_sources(read, text):
        assert source.text == source.text.strip() != "" and "\n" not in source.text
    rng = random.Random(seed)
    return run_format(read, text.encode(), lambda source: randomize_text(source, rng)).data.decode()


def check_cue(old, new, line_break, marker_pattern):
    assert re.findall(marker_pattern, new) == re.findall(marker_pattern, old)
    assert re.sub(r"<[^<>]*>" if line_break == "\n" else r"\{[^{}]*\}", "", new).strip()
    assert new.count(line_break) <= 1


@DETERMINISTIC_SETTINGS
@given(generate_cues("\n", "<i>", "<b>x</b>", "<i>a <u>b</u></i>", "{\\an8}"), st.integers())
def test_srt_is_valid_for_any_translation(texts, seed):
    text = format_cues(texts, ",")
    for old, new in zip(srt.parse(text), srt.parse(translate_randomly(read_srt, text, seed)), strict=True):
        assert (new.index, new.start, new.end) == (old.index, old.start, old.end)
        check_cue(old.content, new.content.replace("<!--", "comment"), "\n", r"\{\\[^}]*\}")
        assert all(new.content.count(f"<{tag}>") == new.content.count(f"</{tag}>") for tag in "ibu")


@DETERMINISTIC_SETTINGS
@given(
    generate_cues(
        "\n", "<c.a>x</c>", "<v Al>", "</v>", "&lt;", "<00:00:01.500>", "<ruby>京都<rt>k</rt></ruby>"
    ),
    st.integers(),
)
def test_vtt_is_valid_for_any_translation(texts, seed):
    text = "WEBVTT\n\n" + format_cues(texts, ".")
    actual = translate_randomly(read_vtt, text, seed)
    for old, new in zip(webvtt.from_string(text), webvtt.from_string(actual), strict=True):
        assert (new.identifier, new.start, new.end) == (old.identifier, old.start, old.end)
        check_cue(old.raw_text, new.raw_text, "\n", r"</?v[^>]*>|<00[^>]*>")
        assert new.raw_text.count("<c.a>") == new.raw_text.count("</c>")
    assert actual.count("<ruby>京都<rt>k</rt></ruby>") == text.count("<ruby>")


@DETERMINISTIC_SETTINGS
@given(
    generate_cues(
        r"a\Nb", r"{\i1}", r"{\i0}", r"{\r}", r"{\k5}", r"{\an8\b1}", r"{\b0}", "{note}", r"{\p1}m 0 0{\p0}"
    ),
    st.integers(),
)
def test_ass_is_valid_for_any_translation(texts, seed):
    text = ASS + "".join(format_event(2 * index, item) for index, item in enumerate(texts))
    before, after = (
        pysubs2.SSAFile.from_string(item, "ass") for item in (text, translate_randomly(read_ass, text, seed))
    )
    for old, new in zip(before, after, strict=True):
        assert (new.start, new.end, new.style) == (old.start, old.end, old.style)
        check_cue(old.text, new.text, r"\N", r"\\k5|\\an8|\{note\}|\{\\p1\}m 0 0\{\\p0\}")
