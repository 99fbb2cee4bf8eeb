import pytest

from cohesa.backends.native.articles import find_corrected_prefix


@pytest.mark.parametrize(
    ("draft", "revision", "expected"),
    [
        ("Der Ingenieur kam.", "Die Ingenieure kamen.", "Die Ingenieurin"),
        ("Der junge Richter kam.", "Die jungen Richter kamen.", "Die junge Richterin"),
        ("Der Arzt kam.", "Die Ärzte kamen.", "Die Ärztin"),
        ("Ich sah den Anwalt.", "Ich sah die Anwalt.", "Ich sah die Anwältin"),
        ("Es kam vom Kunden.", "Es kam von der Kunden.", "Es kam von der Kundin"),
        ("Der Chirurg kam.", "Die Operation kam.", "Die Chirurgin"),
        ("Der Boss kam.", "Die Bosse kamen.", "Der Boss"),
        ("Ich half dem Koch.", "Ich half den Köchen.", "Ich half dem Koch"),
        ("Das Auto des Piloten ist rot.", "Die Autos des Piloten sind rot.", "Das Auto"),
        ("Der Wagen des Piloten ist rot.", "Die Pilotin ist rot.", "Der Wagen"),
        ("Der Pilot kam.", "Die Pilotin kam.", None),
        ("Die Ärztin kam.", "Der Arzt kam.", None),
        ("Der Vorsitzende kam.", "Die Vorsitzende kam.", None),
        ("Die Ingenieure sahen es.", "Die Ingenieure sahen sie.", None),
    ],
)
def test_find_corrected_prefix(small, draft, revision, expected):
    tokenizer = small._backend.input_builder.tokenizer.target
    prefix = find_corrected_prefix(
        tuple(tokenizer.encode(draft)), tuple(tokenizer.encode(revision)), tokenizer
    )
    assert prefix == (expected and tuple(tokenizer.encode(expected)))


def test_a_role_noun_stays_singular(base):
    sentences = [
        "The engineer replaced the valve.",
        "The judge replaced the valve.",
        "We waited for the actor.",
    ]
    documents = base.translate_documents([["She had studied for years.", text] for text in sentences])
    assert [document[1] for document in documents] == [
        "Die Ingenieurin ersetzte das Ventil.",
        "Die Richterin ersetzte das Ventil.",
        "Wir warteten auf die Schauspielerin.",
    ]
