"""Pronoun lists by language, and the generated-pronoun check for contrastive items."""

from collections import Counter
from typing import NamedTuple

from cohesa.cohesion.words import split_words


class Pronouns(NamedTuple):
    unambiguous: frozenset[str]
    ambiguous: frozenset[str]  # such as articles; they count only if aligned to an unambiguous pronoun
    equivalent: tuple[frozenset[str], ...]  # groups that get half credit in APT


def _to_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _inflect(*stems: str) -> frozenset[str]:
    return frozenset(stem + ending for stem in stems for ending in ("e", "em", "en", "er", "es"))


HAN_PRONOUNS = _to_set("i me we us you he him his she her it its they them their that who whom whose")
PRONOUNS = {
    "en": Pronouns(
        HAN_PRONOUNS - {"that"} | _to_set("my our your"),
        _to_set("that this these those which"),
        (_to_set("it this that"), _to_set("who that which")),
    ),
    "de": Pronouns(
        _to_set("ich mich mir wir uns du dich dir ihr euch er ihn ihm sie ihnen es man mein dein unser euer")
        | _inflect("mein", "dein", "sein", "ihr", "unser", "eur"),
        _to_set("sein der die das den dem denen dessen deren dies wer wen wem") | _inflect("dies"),
        (_to_set("es das dies"),),
    ),
    "fr": Pronouns(
        _to_set("je me moi nous tu te toi vous il elle ils elles lui eux on ça cela qui dont")
        | _to_set("mon ma mes ton ta tes son sa ses notre nos votre vos leur leurs"),
        _to_set("le la les l ce ceci en y que"),
        (_to_set("ce il"), _to_set("ce ça cela ceci")),
    ),
    "es": Pronouns(
        _to_set("yo me mí nosotros nosotras nos tú te ti usted ustedes vosotros vosotras os")
        | _to_set("él ella ello ellos ellas le les mi mis tu tus su sus quien quienes"),
        _to_set("lo la los las se eso esto que"),
        (_to_set("eso esto ello"),),
    ),
}
_FRENCH_ELISIONS = {"c": "ce", "ç": "ça", "j": "je", "m": "me", "qu": "que"}
# The pronouns that the contrastive sets contrast.
CONTRASTED_PRONOUNS = {"de": _to_set("er sie es"), "fr": _to_set("il elle ils elles")}


def expand_elision(word: str, language: str) -> str:
    """Expand French elisions: `c'` becomes `ce`."""
    stem = word.rstrip("'’")
    return _FRENCH_ELISIONS.get(stem, stem) if language == "fr" else word


def wanted_pronoun(correct: str, contrastive: str, language: str) -> str | None:
    """Return the pronoun of `correct` that `contrastive` replaces, or None unless there is exactly one."""
    replaced = _count_pronouns(correct, language) - _count_pronouns(contrastive, language)
    return next(iter(replaced)) if len(replaced) == 1 else None


def has_pronoun(translation: str, wanted: str, reference: str, language: str) -> bool:
    """Return True if `translation` has `wanted`, and no competing pronoun more often than `reference`."""
    counts = _count_pronouns(translation, language)
    return wanted in counts and (counts - _count_pronouns(reference, language)).keys() <= {wanted}


def _count_pronouns(text: str, language: str) -> Counter[str]:
    pronouns = CONTRASTED_PRONOUNS[language]
    return Counter(word.text for word in split_words(text.lower()) if word.text in pronouns)
