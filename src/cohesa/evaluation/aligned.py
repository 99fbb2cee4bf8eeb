"""Word-alignment metrics. Each returns a (numerator, denominator) pair, to be summed over a corpus."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from cohesa.cohesion.tags import tag_words
from cohesa.evaluation.pronouns import HAN_PRONOUNS, PRONOUNS, expand_elision
from cohesa.evaluation.words import get_content_lemmas, get_content_words, normalize_text


class AlignedPair(NamedTuple):
    source: Sequence[str]  # tokens; empty if the source text is unavailable
    target: Sequence[str]
    links: Sequence[tuple[int, int]]  # (source index, target index)

    def get_aligned(self, positions: Collection[int]) -> list[str]:
        """Return the target words aligned to any of the source `positions`."""
        return [self.target[target] for source, target in self.links if source in positions]


def count_correct_pronouns(reference: AlignedPair, candidate: AlignedPair, language: str) -> tuple[int, int]:
    """Pronoun accuracy as defined for HAN, anchored on the pronouns of `reference`."""
    pronouns = HAN_PRONOUNS if language == "en" else PRONOUNS[language].unambiguous
    anchors = _find_words(reference.target, pronouns, language)
    return count_correct_words(reference, candidate, anchors, language)


def count_correct_words(
    reference: AlignedPair, candidate: AlignedPair, anchors: Iterable[int], language: str
) -> tuple[int, int]:
    """Count the aligned reference words at `anchors` that `candidate` aligns to the same source words."""
    correct = total = 0
    for anchor in anchors:
        if sources := {source for source, target in reference.links if target == anchor}:
            predicted = [_normalize_word(word, language) for word in candidate.get_aligned(sources)]
            correct += _normalize_word(reference.target[anchor], language) in predicted
            total += 1
    return correct, total


def find_reference_nouns(reference: AlignedPair, language: str) -> list[int]:
    """Only English is tagged. For other targets, project the source nouns onto aligned content words."""
    if language == "en":
        return _find_english_nouns(reference.target)
    nouns = _find_english_nouns(reference.source)
    aligned = {target for source, target in reference.links if source in nouns}
    return [index for index in sorted(aligned) if get_content_words(reference.target[index], language)]


def compute_apt(
    reference: AlignedPair, candidate: AlignedPair, source: str, target: str
) -> tuple[float, int]:
    """APT (Miculicich Werlen and Popescu-Belis 2017), anchored on the source pronouns."""
    pronouns = PRONOUNS[target].unambiguous | PRONOUNS[target].ambiguous
    anchors = _find_words(reference.source, PRONOUNS[source].unambiguous, source)
    credit = 0.0
    for anchor in anchors:
        expected, actual = (
            {_normalize_word(word, target) for word in side.get_aligned([anchor])} & pronouns
            for side in (reference, candidate)
        )
        if expected & actual:
            credit += 1
        elif any(group & expected and group & actual for group in PRONOUNS[target].equivalent):
            credit += 0.5
    return credit, len(anchors)


def count_consistent_terms(document: Iterable[AlignedPair], source: str, target: str) -> tuple[int, int]:
    """Count the repetitions of a source term that share a lemma with its previous translation."""
    previous: dict[tuple[str, ...], set[str]] = {}
    consistent = repeats = 0
    for sentence in document:
        for index in _find_english_nouns(sentence.source) if source == "en" else range(len(sentence.source)):
            term = tuple(get_content_lemmas(sentence.source[index], source))
            aligned_text = " ".join(sentence.get_aligned([index])) if term else ""
            if translation := set(get_content_lemmas(aligned_text, target)):
                if term in previous:
                    consistent += not translation.isdisjoint(previous[term])
                    repeats += 1
                previous[term] = translation
    return consistent, repeats


def _normalize_word(word: str, language: str) -> str:
    return expand_elision(normalize_text(word).lower(), language)


def _find_words(tokens: Sequence[str], words: Collection[str], language: str) -> list[int]:
    return [index for index, token in enumerate(tokens) if _normalize_word(token, language) in words]


def _find_english_nouns(tokens: Sequence[str]) -> list[int]:
    words = [normalize_text(token) for token in tokens]
    # The tagger defaults to NN for unknown tokens, such as Moses' `don` and `'t`.
    nouns = [index for index, pos in enumerate(tag_words(words)) if pos.startswith("NN")]
    return [index for index in nouns if get_content_words(words[index], "en")]
