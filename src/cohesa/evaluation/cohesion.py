"""Lexical cohesion (Wong and Kit 2012): the ratio of content words that are related to an earlier word."""

from collections.abc import Iterable

from cohesa.cohesion.wordnet import NO_SYNSETS, WordNet
from cohesa.cohesion.words import lemma
from cohesa.evaluation.words import get_content_words


def compute_lexical_cohesion(document: Iterable[str], language: str, wordnet: WordNet | None) -> float | None:
    """Return a ratio, or None without content words. Without `wordnet`, only repetition counts."""
    words = [word for sentence in document for word in get_content_words(sentence, language)]
    seen: set[str | int] = set()  # forms and synsets
    seen_hypernyms: set[int] = set()
    device_count = 0
    for word in words:
        forms = word.lower(), lemma(word, language)
        direct, hypernyms = wordnet.get_synsets(word.lower()) if wordnet else NO_SYNSETS
        is_related = not seen.isdisjoint((*forms, *direct, *hypernyms))
        device_count += is_related or not seen_hypernyms.isdisjoint(direct)
        seen.update(forms, direct)
        seen_hypernyms.update(hypernyms)
    return device_count / len(words) if words else None
