import pytest
from fake_backend import FakeBackend

from cohesa.backends.engine import Engine
from cohesa.backends.protocol import TranslationRequest
from cohesa.language.checks.quality_checks import QualityIssue, detect_issues
from cohesa.pipeline.sentence import SentenceTranslator
from cohesa.text.labels import is_roman_numeral, remove_added_punctuation
from cohesa.text.placeholders import PROTECTED
from cohesa.text.typography import balance_quotes


@pytest.mark.parametrize(
    ("source", "target", "issue"),
    [
        ("Good morning.", ".", QualityIssue.EMPTY),
        ("I said no to him.", "Ich sagte nein nein nein nein nein nein nein.", QualityIssue.REPETITION),
        ("seldom", "selten selten", QualityIssue.REPETITION),
        (
            "We went home early, because the last train had left.",
            "Wir gingen früh heim.",
            QualityIssue.OMISSION,
        ),
        ("It costs 45 euros.", "Es kostet 450 Euro.", QualityIssue.NUMBER),
        ("He has 3 dogs.", "Er hat 4 Hunde.", QualityIssue.NUMBER),
        ("See the main page.", "Siehe [[James T. Kirk|Kirk]]. 2020 4", QualityIssue.HALLUCINATION),
        ("Read the plan first.", "(ÖDS9|Der Plan) Meta|Der Plan ist zu lesen.", QualityIssue.HALLUCINATION),
        (
            "It is a lamp.",
            "Das Hotel liegt zentral, das Frühstück war gut und das Personal war sehr freundlich.",
            QualityIssue.HALLUCINATION,
        ),
        ("Type a | b here.", "Geben Sie hier a | b ein.", None),
        ("Open %s now.", "Jetzt öffnen.", QualityIssue.PLACEHOLDER),
        ("Your parcels will reach Bonn.", "Your parcels will reach Bonn!", QualityIssue.UNTRANSLATED),
        ("Getting started", "Getting started", QualityIssue.UNTRANSLATED),
        ("He has 3 dogs.", "Er hat drei Hunde.", None),
        ("We sold 1,200,000.5 tons.", "On a vendu 1 200 000,5 tonnes.", None),
        ("Come at 5 p.m. or at 18:30.", "Venez à 17 h ou à 18h30.", None),
        ("No, no, no, no, no!", "Nein, nein, nein, nein, nein!", None),
        ("New York Times", "New York Times", None),
        (
            "We went home early, because the last train had left.",
            "因为末班车已经开走了，我们早早回家。",
            None,
        ),
    ],
)
def test_quality_issues_are_detected(source, target, issue):
    assert detect_issues(source, target) == ((issue,) if issue else ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See (https://a.org/b_(c)?d=1), or www.b.de.", ["https://a.org/b_(c)?d=1", "www.b.de"]),
        ("Write to a.b+c@d.org.", ["a.b+c@d.org"]),
        (
            "{{ user.name }} has %d, %1$s, %(n).2f, {0} and ${x}.",
            ["{{ user.name }}", "%d", "%1$s", "%(n).2f", "{0}", "${x}"],
        ),
        (
            "Run `ls -l` or --dry-run in /etc/apt/ with max_size.",
            ["`ls -l`", "--dry-run", "/etc/apt/", "max_size"],
        ),
        ("A 5% discount, 20%off, $5, and/or 1/2/2020 -- _really_.", []),
    ],
)
def test_protected_text(text, expected):
    assert PROTECTED.findall(text) == expected


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ('He said "go."', "Er sagte „geh.", "Er sagte „geh.“"),
        ('"Go," he said.', 'Geh", sagte er.', '"Geh", sagte er.'),
        ("He said go.", "Il a dit « va.", "Il a dit va."),
        ('He said "go.', 'Er sagte "geh.', 'Er sagte "geh.'),
    ],
)
def test_quotation_marks_are_balanced(source, target, expected):
    assert balance_quotes(source, target) == expected


@pytest.mark.parametrize(
    ("source", "target", "language", "expected"),
    [
        ("Add a user", "Benutzer hinzufügen.", "de", "Benutzer hinzufügen"),
        ("Sign in", "Melden Sie sich an.", "de", "Melden Sie sich an"),
        ("Welcome", "Willkommen!", "de", "Willkommen"),
        ("Size (in bytes)", "Größe (in Bytes).", "de", "Größe (in Bytes)"),
        ("Your name", "Votre nom :", "fr", "Votre nom"),
        ("Are you sure", "¿Está seguro?", "es", "Está seguro"),
        ("and so on", "usw.", "de", "usw."),
        ("Add it.", "Hinzufügen.", "de", "Hinzufügen."),
        ('He said "go."', "Er sagte „geh“.", "de", "Er sagte „geh“."),
    ],
)
def test_a_label_gains_no_closing_punctuation(source, target, language, expected):
    assert remove_added_punctuation(source, target, language) == expected


def test_roman_numerals_are_distinguished_from_words():
    numerals = ["I", "I.", "XIV", "xl", "(iv)", "CCXCIX"]
    assert (
        list(filter(is_roman_numeral, [*numerals, "I...", "I?", "Xi", "MIX", "CIVIL", "IIII", "."]))
        == numerals
    )


def run_with_outputs(entry, outputs, context=()):
    """Translate `entry` on a back end that returns `outputs` in order. Also return its requests."""
    remaining = iter(outputs)
    backend = FakeBackend(lambda _: next(remaining))
    task = SentenceTranslator(backend, "en", "de")(TranslationRequest(entry, context))
    return Engine(backend).run_tasks([task])[0], backend.requests


def test_an_omission_is_retried_with_a_split_source():
    outputs = ["Wir gingen heim.", "Wir gingen früh heim,", "weil der letzte Zug weg war."]
    translation, _ = run_with_outputs("We went home very early, because the last train had left.", outputs)
    assert translation == "Wir gingen früh heim, weil der letzte Zug weg war."


def test_the_source_is_returned_if_every_attempt_has_repetition():
    assert run_with_outputs("Stop it now.", ["Halt " * 20] * 2)[0] == "Stop it now."


def test_missing_final_punctuation_is_retried_but_not_reported():
    source, unclosed = (
        "We went home very early, because the last train had left.",
        "Wir gingen sehr früh heim, weil der letzte Zug weg",
    )
    outputs = [unclosed, "Wir gingen sehr früh heim,", "weil der letzte Zug weg war."]
    assert run_with_outputs(source, outputs)[0] == unclosed + " war."
    assert detect_issues(source, unclosed) == ()


def test_a_copied_target_language_sentence_is_not_flagged():
    sentence = "Voilà cinq ou six heures que nous n'avons pas mangé."
    assert detect_issues(sentence, f"« {sentence} »", "en", "fr") == ()
    assert detect_issues(sentence, sentence, "en", "de") == (QualityIssue.UNTRANSLATED,)


def test_a_numeral_heading_is_not_decoded():
    assert run_with_outputs("I", []) == ("I", [])


def test_a_swapped_unit_is_repaired_without_decoding_again():
    translation, requests = run_with_outputs("The pool is 6 feet deep.", ["Der Pool ist 6 Meter tief."])
    assert (translation, len(requests)) == ("Der Pool ist 6 Fuß tief.", 1)


def test_a_converted_unit_is_decoded_again_with_the_fact_in_the_source():
    outputs = ["Der Pool ist 1,8 Meter tief.", "Der Pool ist 6 Fuß tief."]
    translation, (_, request) = run_with_outputs("The pool is 6 feet deep.", outputs)
    assert translation == outputs[1]
    assert request.text == "The pool is 6 Fuß deep."


def test_a_hallucination_is_retried():
    outputs = ["[[Datei:Kirk.jpg|thumb|Kirk]]", "Siehe die Hauptseite."]
    assert run_with_outputs("See the main page.", outputs)[0] == outputs[1]


def test_a_flagged_translation_is_excluded_from_context():
    valid_pair, flagged_pair = (
        ("I have a lamp.", "Ich habe eine Lampe."),
        ("It costs 45 euros.", "Sie kostet 54 Euro."),
    )
    _, (request,) = run_with_outputs("It is old.", ["Sie ist alt."], (valid_pair, flagged_pair))
    assert request.context == (valid_pair,)
