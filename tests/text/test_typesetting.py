import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa import Translator
from cohesa.text.punctuation import space_punctuation
from cohesa.text.sentences import find_sentence_spans
from cohesa.text.typesetting import normalize_quotes, typeset_translation


def typeset(text, target, translate=str, source="en"):
    """`|` separates the sentences, and `~` is a no-break space in the result."""
    sentences = normalize_quotes(text.split("|"), source, target)
    results = (typeset_translation(translate(sentence.text), sentence, target) for sentence in sentences)
    return "|".join(results).replace("\u00a0", "~")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Wait," he said.|"It is late.|We must go."', "„Wait,“ he said.|„It is late.|We must go.“"),
        ("He said, “Wait.|Go,” she said, “and run.|Now.”", "He said, „Wait.|Go,“ she said, „and run.|Now.“"),
        ("“One.|“Two paragraphs.”|“Next.”", "„One.|„Two paragraphs.“|„Next.“"),
        ("“He said ‘never’ to me.”", "„He said ‚never‘ to me.“"),
        ("\"Listen.|He said 'no.'|So I left.\"", "„Listen.|He said ‚no.‘|So I left.“"),
        ("‘He said “no” to me.’", "„He said ‚no‘ to me.“"),
        ("“‘Go,’ he said.”", "„‚Go,‘ he said.“"),
        ("'Don't go.|It's the dogs' dinner.'", "„Don't go.|It's the dogs' dinner.“"),
        ("'I told 'em so,' he said.", "„I told 'em so,“ he said."),
        ("The 'big' dogs' bowl.", "The „big“ dogs' bowl."),
        ('"Wait—" he said—"no."', "„Wait—“ he said—„no.“"),
        ('"Use the 5" nail," he said.', '„Use the 5" nail,“ he said.'),
        ('Open "Version 5" now.', "Open „Version 5“ now."),
        ('"Is it far?" Anna asked.', "„Is it far?“ Anna asked."),
        (' "Yes." ', " „Yes.“ "),
    ],
)
def test_quotation_marks_follow_the_target(text, expected):
    assert typeset(text, "de") == expected


@pytest.mark.parametrize(
    "text",
    [
        "'Tis rock 'n' roll of the '90s.|The boys' band is goin' home.",
        "It is 6' 2\" tall.",
        'Escape the " character.',
        'Set name="value", call print("hi") or `say "hi"`, and send {"a": "b"}.',
        "« Previous|Home » Products|Next »",
    ],
)
def test_apostrophes_inches_code_and_arrows_are_not_quotation_marks(text):
    assert typeset(text, "de") == text


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("de-AT", "„A ‚b‘ c?“"),
        ("de-CH", "«A ‹b› c?»"),
        ("fr", "«~A “b” c~?~»"),
        ("fr-CA", "«~A “b” c?~»"),
        ("ro", "„A «b» c?”"),
        ("es", "“A ‘b’ c?”"),
        ("zh-TW", "「A 『b』 c?」"),
    ],
)
def test_locales(target, expected):
    assert typeset("\"A 'b' c?\"", target) == expected


@pytest.mark.parametrize(
    ("source", "text"),
    [("fr", "« Oui.|Non », dit-il."), ("de", "»Oui.|Non«, dit-il."), ("de", "„Oui.|Non“, dit-il.")],
)
def test_quotes_of_other_source_languages(source, text):
    assert typeset(text, "en", source=source) == "“Oui.|Non”, dit-il."


def test_model_input_has_balanced_straight_quotes():
    sentences = normalize_quotes(["‘Wait.", "Is it far?’ Anna asked.", "Tom said, ‘No.", "Go.’"], "en", "de")
    expected = ["Wait.", '"Is it far?" Anna asked.', 'Tom said, "No."', "Go."]
    assert [sentence.text for sentence in sentences] == expected


def test_quotes_stay_balanced_if_the_model_omits_them():
    assert typeset('"Wait.|Go," he said.', "de", lambda text: text.replace('"', "")) == "„Wait.|Go, he said.“"


def test_a_german_speech_tag_follows_a_comma():
    assert typeset('"Far?" Anna asked.', "de", lambda _: '"Weit?" fragte Anna.') == "„Weit?“, fragte Anna."
    assert (
        typeset('He said "Go!" and left.', "de", lambda _: 'Er rief "Los!" und ging.')
        == "Er rief „Los!“ und ging."
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Prêt? Oui ! Note: un; deux (vraiment?!)", "Prêt~? Oui~! Note~: un~; deux (vraiment~?!)"),
        ("Fichier %s:", "Fichier %s~:"),
        ("À 10:30, voir https://a.org/b?c=1;d et `a? b: c`", None),
        ("std::vector, f(); &amp; (?) :) a:b \ufff9x? y\ufffb", None),
    ],
)
def test_french_spacing(text, expected):
    assert space_punctuation(text, "fr").replace("\u00a0", "~") == (expected or text)


def test_canadian_french_has_a_space_only_before_the_colon():
    assert space_punctuation("Note: prêt ? Oui!", "fr-CA") == "Note\u00a0: prêt? Oui!"


@given(st.text("ab5 .,?:(|\"'“”„‘’«»—"), st.sampled_from(["de", "fr", "en"]), st.sampled_from(["en", "de"]))
def test_only_quotes_and_spaces_change(text, target, source):
    def strip_typography(text):
        return re.sub(r"[\s~\"'“”„‚‘’«»]", "", text)

    assert strip_typography(typeset(text, target, source=source)) == strip_typography(text)


@pytest.mark.parametrize(
    "sentences",
    [
        ["“Is it far?” Anna asked.", "“No!” Mr. Brown quickly replied.", "'Why?' I asked, and sat down."],
        ['"Well..." Tom\'s mother said.', '"Go!"', "She asked him twice."],
        ['"Is it far?"', "Anna said nothing.", '"Stop!"', "Tom ran."],
    ],
)
def test_a_speech_tag_stays_with_its_quotation(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in find_sentence_spans(text, "en")] == sentences


def test_dialogue_with_the_default_model(base):
    text = "“Wait here,” said Tom. “The bridge is out. We must walk.”\n\n“Is it far?” Anna asked.\n"
    pattern = r"„[\w ]+“, sagte Tom\. „[\w ]+\. [\w ]+\.“\n\n„[\w ]+\?“, fragte Anna\.\n"
    assert re.fullmatch(pattern, base.translate(text))


def test_speech_before_a_tag_is_not_copied(base):
    assert re.fullmatch(r"„(?!Run)[\w ]+!“, rief Tom\.", base.translate('"Run!" Tom shouted.'))


def test_user_supplied_translations_and_plain_output_stay_raw(small):
    document = ['"Thank you."', '"Good morning."', "1,234.5", "1,234.5"]
    known = ['"Danke."', None, "1,234.5"]
    assert small.translate_documents([document], [known]) == [
        ['"Danke."', "„Guten Morgen.“", "1,234.5", "1.234,5"]
    ]
    (raw,) = Translator(target="fr", model="small", plain=True).translate_documents([["Ready?", "1,234.5"]])
    assert "\u00a0" not in raw[0] and raw[0].endswith("?") and raw[1] == "1,234.5"


def test_explanations_refer_to_the_typeset_text(small):
    explained = small.explain(["'I bought a lamp.'", "'It is too bright.'"])[1]
    ((start, end, _, _, (link,)),) = explained.changes
    assert explained.translation.startswith("„Sie ") and explained.alone.startswith("„Es ")
    assert (start, end, link.end) == (1, 4, len("„Ich habe eine Lampe"))
