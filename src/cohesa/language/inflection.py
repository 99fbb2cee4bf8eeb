"""Minimal morphology for terms: inflection-insensitive matching, pluralization and lemmatization."""

import re
import unicodedata
from functools import lru_cache
from itertools import filterfalse

from cohesa.cohesion.words import lemma, split_words

COMPOUNDING = {"da", "de", "et", "fi", "hu", "is", "nb", "nl", "no", "sv"}
UNSPACED_LANGUAGES = {"ja", "km", "ko", "lo", "my", "th", "zh"}
MIN_COMPOUND_PART_LENGTH = 4  # letters
_ENDING = "(?:e[mnrs]?|ern|n|s|x|nen|sen?)?"
_UMLAUTS = {"a": "ä", "o": "ö", "u": "ü", "au": "äu", "A": "Ä", "O": "Ö", "U": "Ü"}
_FRENCH_PREPOSITION = re.compile(r" (?=(?:de|du|des|à|au|aux|en|pour|sans|sur)\b|d['’])")


def count_term_occurrences(term: str, text: str, language: str) -> int:
    """Count `term` in any inflection, and inside compounds if `language` is in COMPOUNDING."""
    if count := len(_compile_term_pattern(term, language).findall(_fold_text(text))):
        return count
    term_lemmas = [lemma(word.text, language) for word in split_words(term)]
    text_lemmas = [lemma(word.text, language) for word in split_words(text)]
    windows = (text_lemmas[index : index + len(term_lemmas)] for index in range(len(text_lemmas)))
    return sum(window == term_lemmas for window in windows) if term_lemmas else 0


def pluralize_term(term: str, language: str) -> str:
    """Return `term` unchanged if its plural is unknown."""
    if language == "de" and " " not in term:
        return _pluralize_german(term)
    if language == "fr":
        head, *rest = _FRENCH_PREPOSITION.split(term, 1)
        return " ".join([_pluralize_french(word) if word.islower() else word for word in head.split()] + rest)
    return term


def lemmatize_term(term: str, language: str) -> str:
    """Words that are not in the lemmatizer's dictionary are unchanged."""

    def lemmatize_word(word: str) -> str:
        base = lemma(word, language)
        if language == "fr":
            is_plural = word.endswith(("s", "x")) and base != word.lower()
            singulars = (word[:-1], word[:-2] + "l") if is_plural else ()
            return next((singular for singular in singulars if lemma(singular, language) == base), word)
        is_noun = language == "de" and word.istitle()
        is_inflected = is_noun and _compile_term_pattern(base, "").fullmatch(_fold_text(word))
        return base.capitalize() if is_inflected else word

    return " ".join(map(lemmatize_word, term.split()))


def _fold_text(text: str) -> str:
    decomposed = unicodedata.normalize("NFD", text.casefold()).replace("’", "'")
    return "".join(filterfalse(unicodedata.combining, decomposed))


@lru_cache(4096)
def _compile_term_pattern(term: str, language: str) -> re.Pattern[str]:
    stems = []
    for word in re.split(r"[\s-]+", term.strip()):
        ending = "e[mnrs]?$" if language == "de" and word.islower() else "(?:e?s|en?|x)$"
        stem = re.sub(rf"(?<=\w{{4}}){ending}", "", _fold_text(word))
        ending = _ENDING if len(stem) > 2 else "s?"  # or "Ei" would be found in "ein"
        stems.append(re.sub(r"(?<=\wa)l$", "(?:l|ux)", re.escape(stem)) + ending)
    pattern = r"[\s-]*".join(stems)
    is_compound_part = language in COMPOUNDING and len(term) >= MIN_COMPOUND_PART_LENGTH
    allows_substring = is_compound_part or language in UNSPACED_LANGUAGES
    return re.compile(pattern if allows_substring else rf"(?<!\w){pattern}(?!\w)")


def _pluralize_german(noun: str) -> str:
    def is_form(word: str) -> bool:
        return lemma(word, "de") == noun.lower()

    umlauted = re.sub(r"(au|[aouAOU])(?=[^aouAOU]*$)", lambda vowel: _UMLAUTS[vowel[0]], noun)
    candidates = [umlauted + ending for ending in ("e", "er", "")] * (umlauted != noun)
    if noun.endswith(("er", "el", "en")) and is_form(noun + "s"):  # Its form in -n is only a dative.
        candidates.append(noun)
    candidates += [noun + ending for ending in ("er", "e", "en", "n", "nen", "se", "s")]
    return next(filter(is_form, candidates), noun)


def _pluralize_french(word: str) -> str:
    if word.endswith("al"):
        return word[:-1] + "ux"
    return word + ("" if word.endswith(("s", "x", "z")) else "x" if word.endswith(("au", "eu")) else "s")
