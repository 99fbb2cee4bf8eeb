"""Preserves a name in a translation, by substituting an unambiguous name in the source.

A placeholder would also be copied, but the model would not inflect it or make the sentence agree with it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from difflib import SequenceMatcher

from cohesa.backends.protocol import Context, DecodeTask
from cohesa.cohesion.first_names import load_first_names
from cohesa.cohesion.words import Token
from cohesa.formats.document import splice
from cohesa.pipeline.scheduler import Translate
from cohesa.pipeline.terminology.capitalized import find_capitalized_words
from cohesa.pipeline.terminology.names import count_copies
from cohesa.text.placeholders import PROTECT_END, PROTECT_START
from cohesa.text.sentences import has_words

MAX_ATTEMPTS = 4
SUFFICIENT_SIMILARITY = 0.5
# By whether the name is female, and whether it starts with a vowel, before which French elides.
_SUBSTITUTES = {
    (False, False): ("Robin", "Kevin", "Brian", "Jason"),
    (False, True): ("Adam", "Oliver", "Alan", "Igor"),
    (True, False): ("Laura", "Sarah", "Julie", "Linda"),
    (True, True): ("Anna", "Emma", "Olga", "Amanda"),
}


def translate_with_names(
    translate: Translate, names: Set[str], language: str, sentence: str, context: Context
) -> DecodeTask[str]:
    """`language` is the source language."""
    words = find_capitalized_words(sentence, language)
    tokens = [word.token for word in words if word.can_be_name and word.token.text.title() in names]
    counts = Counter(token.text for token in tokens)
    if not has_words(_substitute_names(sentence, tokens, dict.fromkeys(counts, ""))):
        return sentence
    translation = yield from translate(sentence, context)
    if all(count_copies(name, translation) >= count for name, count in counts.items()):
        return translation
    similarities: dict[str, float] = {}  # to `translation`: another name should change little else
    for substitutes in _choose_substitutes(list(counts), sentence):
        attempt = yield from translate(_substitute_names(sentence, tokens, substitutes), context)
        if all(substitute in attempt for substitute in substitutes.values()):
            attempt = _restore_names(attempt, substitutes)
            similarities[attempt] = SequenceMatcher(None, translation.split(), attempt.split()).ratio()
            if similarities[attempt] >= SUFFICIENT_SIMILARITY:
                break
    if similarities:
        return max(similarities, key=similarities.__getitem__)
    placeholders = {name: PROTECT_START + name + PROTECT_END for name in counts}
    attempt = yield from translate(_substitute_names(sentence, tokens, placeholders), context)
    return _restore_names(attempt, placeholders)


def _choose_substitutes(names: Sequence[str], sentence: str) -> Iterator[dict[str, str]]:
    """Yield one mapping for each attempt."""
    female, male = load_first_names()
    used: set[str] = set()
    for _ in range(MAX_ATTEMPTS):
        substitutes = {}
        for name in names:
            candidates = _SUBSTITUTES[name.title() in female and name.title() not in male, name[0] in "AEIOU"]
            unused = (
                text for text in candidates if text not in used and text.lower() not in sentence.lower()
            )
            used.add(substitute := next(unused, PROTECT_START + name + PROTECT_END))
            substitutes[name] = substitute.upper() if name.isupper() else substitute
        yield substitutes


def _substitute_names(sentence: str, tokens: Sequence[Token], substitutes: dict[str, str]) -> str:
    return splice(sentence, ((token.start, token.end, substitutes[token.text]) for token in tokens))


def _restore_names(translation: str, substitutes: dict[str, str]) -> str:
    for name, substitute in substitutes.items():
        genitive = name + ("'" if name.endswith(("s", "x", "z")) else "s")
        translation = translation.replace(substitute + "s", genitive).replace(substitute, name)
    return translation
