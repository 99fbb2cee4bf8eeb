import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohesa.cohesion.links import KINDS, MAX_TOKENS, Link, Linker, Word
from cohesa.errors import CohesaError


def test_paper_example_repetition(linker):
    links = linker.links(["The children played with their neighbour's dog.", "The dog was excited."])
    assert links == [[], [Link(Word(1, 4, 7), Word(0, 43, 46), "repetition")]]


def test_paper_example_coreference(get_links):
    links = get_links(Linker(lexical=False), "Amy went to the party.", "She sat with Sara.")
    assert links == [("She", "Amy", "coreference")]


def test_paper_example_mixed_links(linker, get_links):
    assert get_links(linker, "We were driving from our home to a little farm.", "Driving ourselves.") == [
        ("Driving", "driving", "repetition"),
        ("ourselves", "We", "coreference"),
        ("ourselves", "our", "coreference"),
    ]


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("Two mice.", "A mouse.", [("mouse", "mice", "repetition")]),
        ("Zorblax!", "ZORBLAX!", [("ZORBLAX", "Zorblax", "repetition")]),
        ("The sofas.", "A couch.", [("couch", "sofas", "synonym")]),
        ("A car.", "The taxi.", [("taxi", "car", "hypernym")]),
        ("The taxi.", "A car.", [("car", "taxi", "hyponym")]),
        ("Two motor vehicles.", "A truck.", [("truck", "motor", "hypernym")]),
        ("A motor.", "A truck.", []),
        ("A taxi.", "An ambulance.", []),
        ("So was the, of it?", "So was the, of that?", []),
        ("That was so.", "Washington.", []),
    ],
)
def test_lexical_links(linker, get_links, earlier, later, expected):
    assert get_links(linker, earlier, later) == expected


def test_depth_limits_hypernym_paths(linker, get_links):
    assert get_links(linker, "Some fruit.", "A banana.") == []
    assert get_links(Linker(depth=2), "Some fruit.", "A banana.") == [("banana", "fruit", "hypernym")]
    assert Linker(depth=0).kinds == ("repetition", "synonym", "coreference")


def test_links_are_cross_sentence_and_within_context_size(linker):
    document = ["Zinc, zinc.", "", "Oh.", "Zinc.", "Zinc."]
    assert [len(links) for links in linker.links(document)] == [0, 0, 0, 2, 1]
    assert [len(links) for links in linker.links(document, 1)] == [0, 0, 0, 0, 1]
    assert not any(linker.links(document, 0))


@pytest.mark.parametrize(
    ("earlier", "later", "antecedents"),
    [
        ("Amy met John.", "He was late.", ["John"]),
        ("Amy met John.", "She was late.", ["Amy"]),
        ("The dogs saw a postman.", "They barked.", ["dogs"]),
        ("I bought a lamp.", "It is too bright.", ["lamp"]),
        ("The lamp broke.", "It is hard to sleep.", []),
        ("The lamps broke.", "She left.", []),
    ],
)
def test_pronoun_resolution(get_links, earlier, later, antecedents):
    assert [link[1] for link in get_links(Linker(lexical=False), earlier, later)] == antecedents


@pytest.mark.parametrize(
    ("language", "earlier", "later", "pair"),
    [
        ("de-AT", "Die Häuser sind alt.", "Die Tür von dem Haus.", ("Haus", "Häuser")),
        ("fr", "Les chevaux de l’homme.", "Le cheval de l’eau.", ("cheval", "chevaux")),
        ("ru", "Я купил книгу.", "Я рад книге.", ("книге", "книгу")),
        ("zh", "我的猫。", "猫的。", ("猫", "猫")),
    ],
)
def test_other_languages_link_by_lemma(get_links, language, earlier, later, pair):
    linker = Linker(language)
    assert linker.kinds == ("repetition",)
    assert get_links(linker, earlier, later) == [(*pair, "repetition")]


def test_fingerprint_depends_on_settings(linker):
    others = [Linker("de"), Linker("fr"), Linker(depth=2), Linker(lexical=False), Linker(grammatical=False)]
    assert len({variant.fingerprint for variant in [linker, Linker(), *others]}) == 6


def test_overlong_sentence_is_skipped_with_warning(linker, caplog):
    assert not any(linker.links(["zinc " * (MAX_TOKENS + 1), "zinc"]))
    assert "get no links" in caplog.text


def test_negative_settings_raise(linker):
    with pytest.raises(CohesaError, match="negative"):
        linker.links([], -1)
    with pytest.raises(CohesaError, match="negative"):
        Linker(depth=-1)


WORDS = st.sampled_from(["it", "She", "Amy", "the", "car", "taxi", "'s", "I", '"', "-", "_", "they", "New"])
SENTENCES = st.lists(WORDS | st.text(max_size=5), max_size=8).map(" ".join)


@given(st.lists(SENTENCES, max_size=6), st.integers(0, 5))
def test_links_are_valid_for_arbitrary_text(linker, document, context_size):
    all_links = linker.links(document, context_size)
    assert len(all_links) == len(document)
    for index, links in enumerate(all_links):
        assert [link[:2] for link in links] == sorted({link[:2] for link in links})
        for word, earlier, kind in links:
            assert kind in KINDS and index - context_size <= earlier.sentence < word.sentence == index
            assert all(0 <= span.start < span.end <= len(document[span.sentence]) for span in (word, earlier))
