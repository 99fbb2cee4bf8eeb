"""Uppercase speaker labels: the name in "ANN:" is preserved; "OLD MAN:" and "WARNING:" are translated."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import regex

from cohesa.cohesion.first_names import load_common_us_names
from cohesa.text.languages import get_base_language

_PART = regex.compile(r"(?P<words>\p{L}[^()\[\]:#\d]*(?<!\s))(?P<number>\s*#?\d)?")
_WORD = regex.compile(r"\p{L}[\p{L}.]*(?P<possessive>['’][Ss]\b)?")
_MID_SENTENCE_NAME = regex.compile(r"(?<=\b(?!(?:the|an?|my|your|our)\s)\p{Ll}+\s)\p{Lu}\p{Ll}+")
_KINSHIP = {"mom", "mum", "mommy", "mother", "dad", "daddy", "father", "grandma", "grandpa", "aunt", "uncle"}


class Phrase(NamedTuple):
    """A part of a label to translate, with its offsets in the label."""

    start: int
    end: int
    source: str  # in sentence case
    is_uppercase: bool
    has_added_article: bool

    def format_translation(self, translation: str, language: str) -> str:
        from cohesa.cohesion.words import stop_words

        article = regex.match(r"(\w+)(?:\s|['’])(?=\w)", translation)
        if (
            self.has_added_article
            and article
            and article[1].lower() in stop_words(get_base_language(language))
        ):
            translation = translation[article.end() :]
        translation = translation.rstrip(" .:")
        return translation.upper() if self.is_uppercase else translation


class LabelReader:
    def __init__(self, dialogue: Iterable[str], language: str) -> None:
        """`dialogue` is the text of each cue. It is read only if the file has a label."""
        self._dialogue, self._language = dialogue, get_base_language(language)
        self.find_phrases = cache(lambda label: list(self._find_phrases(label)))

    @cached_property
    def _dialogue_names(self) -> set[str]:
        """Words capitalized mid-sentence in the dialogue. Empty for German, which capitalizes all nouns."""
        texts = self._dialogue if self._language != "de" else ()
        return {name.lower() for text in texts for name in _MID_SENTENCE_NAME.findall(text)} - _KINSHIP

    def _find_phrases(self, label: str) -> Iterator[Phrase]:
        """Yield the speaker and a parenthetical as separate phrases, excluding numbers."""
        for part in _PART.finditer(label):
            text = part["words"]
            if not text.isupper():
                yield Phrase(*part.span("words"), text, is_uppercase=False, has_added_article=False)
            elif source := self._to_sentence_case(text.lower(), is_numbered=bool(part["number"])):
                # Without an article, the model copies "Narrator" and reads "Man" as mankind.
                add_article = self._language == "en" and _is_noun(source.lower())
                source = f"The {source.lower()}" if add_article else source
                yield Phrase(*part.span("words"), source, is_uppercase=True, has_added_article=add_article)

    def _to_sentence_case(self, text: str, is_numbered: bool) -> str | None:
        """Return None if the lowercase `text` is a name."""
        words = list(_WORD.finditer(text))
        first_names, surnames = load_common_us_names()
        if len(words) == 2 and words[0][0] in first_names and not is_numbered:
            return None
        names = () if is_numbered else (first_names, surnames, self._dialogue_names)
        common_words = {
            word[0]
            for word in words
            if _is_dictionary_word(stem := word[0].removesuffix(word["possessive"] or ""), self._language)
            and not any(stem in name_set for name_set in names)
        }
        cased_text = _WORD.sub(
            lambda word: word[0] if word[0] in common_words else word[0].capitalize(), text
        )
        return cased_text[0].upper() + cased_text[1:] if common_words else None


# Imported lazily: the dictionaries load slowly, and most files have no labels.
def _is_dictionary_word(word: str, language: str) -> bool:
    from simplemma import is_known

    from cohesa.cohesion.tags import lexicon
    from cohesa.cohesion.words import has_lemmas

    if len(word) < 2 or not has_lemmas(language) or not is_known(word, language, low_memory=True):
        return False
    if language != "en":
        return True
    # simplemma lists many names in lowercase; the tagger's lexicon lists them only capitalized.
    return word in lexicon or word.capitalize() not in lexicon


def _is_noun(word: str) -> bool:
    from cohesa.cohesion.tags import tag_words

    return word.isalpha() and tag_words([word]) == ["NN"]
