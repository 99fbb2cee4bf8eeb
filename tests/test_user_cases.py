"""Inputs of the kinds that users of other translators report as failing, with the shipped models."""
# ruff: noqa: E501

import json
import re

import pytest
from lxml import etree

from cohesa.text.sentences import find_sentence_spans


@pytest.fixture(scope="module")
def cases(shared):
    lines = (shared / "cases" / "user_cases.jsonl").read_text("utf-8").splitlines()
    return {case["id"]: case for case in map(json.loads, lines)}


@pytest.fixture
def translate_case(cases, small, tmp_path):
    def translate(name):
        source, target = (tmp_path / f"{stem}.{cases[name]['format']}" for stem in ("source", "target"))
        source.write_text(cases[name]["input"], "utf-8")
        small.translate_file(source, target)
        return target.read_text("utf-8")

    return translate


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("drop-sentence", r"[^.]*[Kk](essel|ocher)[^.]*\. [^.]*Bruder[^.]*\. [^.]*verg[^.]*\. [^.]*Tee[^.]*\.\n"),
        ("context-early-stop", r".*Hafen.*\nWarum\?\nNiemand .*\n(?!Niemand|Warum).+\n"),
        ("loop-one-word", r"\w+\n\n\w+\n\n\w+\n"),
        ("nothing-to-translate", r"Der erste .*\n\n-\n\n   \n\n\* \* \*\n\n42\n\nDer zweite .*\n"),
        ("all-caps", r"BITTE SCHLIESSEN SIE DAS TOR HINTER \w+\.\n\nBitte schließen Sie das Tor hinter \w+\.\n"),
        ("long-sentence", r".*Gehäuse.*parallel.*Feder.*Sensor.*Motor.*Lampe.*Hebel.*gelbe.*Regen.*\n"),
        ("abbreviations", r"Dr\. Okafor .*J\. P\. Lund .*St\. Anne.*Kapelle\. Sie .*2[.,]5 Stunden.*\.\n"),
        ("markdown-structure", r"## (?!Getting)\w.*\n\n- .*\*\*rote\w*\*\* .*\n- .*\[[\w ]+\]\(docs/first_steps.md#top\)\.\n\n\| \w+ \| Farbe \|\n\|---\|---\|\n\| \w+ \| [Gg]rün\w* \|\n"),
        ("cue-line-break", r"1\n00:00:01,000 --> 00:00:04,000\nIch .*\n?.*Schule.*\n"),
        ("sentence-across-cues", r"1\n00:00:01,000 --> 00:00:02,500\nWenn .*\n\n2\n00:00:02,600 --> 00:00:04,000\n.+\n\n3\n00:00:04,100 --> 00:00:05,500\n.*\w\.\n"),
        ("vtt-settings", r"WEBVTT\n\nNOTE checked by Ines\n\nintro\n00:00:01.000 --> 00:00:03.000 position:7% line:4% align:left\n<v Ines>Die Brücke ist heute geschlossen\.\n"),
    ],
    ids=lambda value: value if " " not in value and "\\" not in value else "",
)  # fmt: skip
def test_output_structure(translate_case, name, pattern):
    assert re.fullmatch(pattern, actual := translate_case(name)), actual


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("emoji-lost", ["🎉👍🏽", "👨‍👩‍👧", "Familie"]),
        ("unk-foreign", ["Őrsi", "Tromsø", "京都", "<", "< 400", "Miete"]),
        ("placeholders", ["{{user.first_name}}", "%d", "{city}", "%1$s", "Pakete"]),
        ("url-mail-money", ["https://example.org/help/my-order", "kitchen@example.org", "45", "€", "18:30"]),
    ],
)
def test_protected_text_occurs_exactly_once(translate_case, name, parts):
    actual = translate_case(name)
    assert [actual.count(part) for part in parts] == [1] * len(parts), actual


def test_formality(cases, small):
    letter = cases["formality"]["input"]
    formal, informal = small.translate(letter), small.with_options(formality="informal").translate(letter)
    assert re.findall(r"\b(?:Sie|Ihren|du|deinen)\b", formal) == ["Ihren", "Sie", "Sie", "Ihren", "Sie"]
    assert re.search(r"deinen Brief\. Bist du .*\? Bringe? deinen Hund.*, wenn du \w+st\.", informal)


def test_formality_with_the_default_model(cases, base):
    letter = cases["formality"]["input"]
    formal, informal = base.translate(letter), base.with_options(formality="informal").translate(letter)
    assert re.search(r"Ihr .* Sind Sie .* Bringen Sie Ihren Hund", formal)
    assert re.search(r"dein .* Bist du .* Bringe? deinen Hund", informal)


def test_gender(cases, base):
    assert re.search(
        r"Die Ärztin ist müde.*\n\n.*eine Lampe gekauft\. Sie ist", base.translate(cases["gender"]["input"])
    )
    assert "Der Arzt " in base.translate(
        "My uncle Rolf runs the clinic. He opened it in May. The doctor is tired."
    )


def test_glossary(cases, base):
    actual = base.with_options(glossary={"drawer": "Auszug"}).translate(cases["glossary"]["input"])
    assert re.fullmatch(r"Öffnen Sie den Auszug\. Beide Auszüge .*\. .* den Auszug.*\n", actual)


def test_a_sentence_across_cues_is_translated_as_one(cases, base):
    actual = base.translate_bytes(cases["sentence-across-cues"]["input"].encode(), "film.srt").data.decode()
    assert actual.count("-->") == 3 and actual.endswith("Hochzeit absagen.\n")


def test_inline_tags(translate_case):
    paragraph = etree.fromstring(translate_case("inline-tags"))
    assert sorted(element.tag for element in paragraph.iter()) == ["a", "b", "em", "p"]
    link = paragraph.find("a")
    assert link.get("href") == "/lamps?id=7&c=2" and "lampe" in link.text.lower()
    assert "schalt" in paragraph.findtext("em/b")


def test_abbreviations_do_not_split_sentences(cases):
    assert len(find_sentence_spans(cases["abbreviations"]["input"], "en")) == 2


def test_a_long_sentence_repeated_20_times_is_not_truncated(cases, small):
    actual = small.translate(" ".join([cases["long-sentence"]["input"].rstrip(".\n")] * 20))
    assert actual.count("Regen") == 20
