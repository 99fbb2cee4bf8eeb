"""Language detection: trigram profiles propose a language, and dictionaries confirm it."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

import langcodes
import regex
import simplemma
import stopwordsiso
from babel import Locale
from turbohtml.detect import LanguageDetection, detect_language

from cohesa.cohesion.words import WORD_CACHE_SIZE, has_lemmas, stop_words
from cohesa.errors import CohesaError
from cohesa.text.languages import get_base_language
from cohesa.text.placeholders import remove_protected

SAMPLE_SENTENCES, SAMPLE_SENTENCE_LENGTH = 200, 500
MIN_FOREIGN_WORDS_TO_REFUSE, MIN_FOREIGN_WORDS_TO_KEEP = 5, 2
MAX_GUESSES = 5
MIN_FOREIGN_RATIO = 0.2  # of all words
MAX_SOURCE_RATIO = 0.15  # source words for each foreign word
MAX_SOURCE_SENTENCE_RATIO = 0.05  # Above this, a file is mixed.

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]{{2,}}")
_SCRIPTS = {"ja": "Han Hira Kana", "ko": "Hang", "sr": "Cyrl Latn", "yue": "Han", "zh": "Han"}
_DICTIONARIES = {"bs": "hbs", "fil": "tl", "hr": "hbs", "no": "nb", "sr": "hbs"}  # simplemma's codes

Words = dict[str, bool]  # a sentence's distinct words in lower case, and whether each is capitalized


class _Evidence(NamedTuple):
    foreign_count: int  # words that the other language has and the source language lacks
    source_count: int  # the reverse


def check_source_language(sentences: Sequence[str], name: str, source: str, target: str) -> None:
    """Raise CohesaError if nearly all of `sentences` are in one language other than `source` or `target`."""
    step = len(sentences) // SAMPLE_SENTENCES + 1
    texts = [remove_protected(sentence[:SAMPLE_SENTENCE_LENGTH]) for sentence in sentences[::step]]
    sample, source, target = (
        list(map(_split_words, texts)),
        get_base_language(source),
        get_base_language(target),
    )
    for language in takewhile(lambda guess: guess not in (source, target), _guess_languages(" ".join(texts))):
        if not _is_foreign(sample, language, source, MIN_FOREIGN_WORDS_TO_REFUSE):
            continue
        if _is_foreign(sample, target, source, MIN_FOREIGN_WORDS_TO_REFUSE):  # a close relative of `language`
            return
        detected_name, source_name = (Locale("en").languages.get(tag, tag) for tag in (language, source))
        raise CohesaError(
            f"{name} seems to be in {detected_name}, but the source language is {source_name}. "
            f"Use --from {language}, with a model that translates from {detected_name}."
        )


def is_in_target_language(sentence: str, source: str, target: str) -> bool:
    words = _split_words(remove_protected(sentence))
    source, target = get_base_language(source), get_base_language(target)
    if not any(map(get_script_pattern(source).match, words)):
        return any(map(get_script_pattern(target).match, words))
    return _is_foreign([words], target, source, MIN_FOREIGN_WORDS_TO_KEEP)


@cache
def get_script_pattern(language: str) -> regex.Pattern[str]:
    """Return a pattern that matches one letter of the language's script."""
    scripts = _SCRIPTS.get(language) or langcodes.get(language).maximize().script or "Latn"
    return regex.compile("|".join(rf"\p{{{script}}}" for script in scripts.split()))


def _guess_languages(text: str) -> Iterator[str]:
    """Yield the likeliest languages. On short text, trigrams often put a related language first."""
    codes: set[str] = set()
    for _ in range(MAX_GUESSES):
        if not (code := detect_language(text, LanguageDetection(excluded=frozenset(codes))).language):
            return
        language = langcodes.standardize_tag(code, macro=True)
        if not codes or has_lemmas(language):  # Only a dictionary can confirm a runner-up.
            yield language
        codes.add(code)


def _is_foreign(sentences: Sequence[Words], language: str, source: str, min_word_count: int) -> bool:
    # These tests need no dictionary of `language`, which takes up to seconds to load.
    words = [word for sentence in sentences for word in sentence]
    min_count = max(min_word_count, MIN_FOREIGN_RATIO * len(words))
    source_stop_count = sum(_is_stop_word(word, source, language) for word in words)
    if language == source or source_stop_count > MAX_SOURCE_RATIO * len(words):
        return False
    unknown_count = sum(
        _is_stop_word(word, language, source) or not _is_known(word, source) for word in words
    )
    if unknown_count < min_count or source_stop_count > MAX_SOURCE_RATIO * unknown_count:
        return False

    evidence = [_count_words(sentence, language, source) for sentence in sentences]
    total = _Evidence(*map(sum, zip(*evidence)))
    source_sentence_count = sum(counts.source_count > counts.foreign_count for counts in evidence)
    return (
        total.foreign_count >= min_count
        and total.source_count <= MAX_SOURCE_RATIO * total.foreign_count
        and source_sentence_count <= MAX_SOURCE_SENTENCE_RATIO * len(sentences)
    )


def _count_words(words: Words, language: str, source: str) -> _Evidence:
    foreign_count = common_count = source_count = 0
    for index, (word, is_capitalized) in enumerate(words.items()):
        is_function_word = word in _get_function_words(language)
        in_source, in_other = _is_known(word, source), is_function_word or _is_known(word, language, source)
        may_be_name = is_capitalized and index
        if _is_stop_word(word, source, language) or (in_source and not in_other and not may_be_name):
            source_count += 1
        elif _is_stop_word(word, language, source) or (in_other and not in_source):
            foreign_count += 1
            common_count += not is_capitalized or (is_function_word and not index)
    # Capitalized words may all be names, so they count for at most half.
    return _Evidence(min(foreign_count, 2 * common_count), source_count)


def _split_words(text: str) -> Words:
    return {word.lower(): word.istitle() for word in _WORD.findall(text)}


def _is_stop_word(word: str, language: str, other_language: str) -> bool:
    return word in stop_words(language) and word not in stop_words(other_language)


@cache
def _get_function_words(language: str) -> frozenset[str]:
    """simplemma's dictionaries lack many words that do not inflect."""
    return stop_words(language) | frozenset(stopwordsiso.stopwords(language))


@lru_cache(WORD_CACHE_SIZE)
def _is_known(word: str, language: str, source: str | None = None) -> bool:
    """Without a dictionary, any word in the language's script counts, unless `source` has that script too."""
    if has_lemmas(dictionary := _DICTIONARIES.get(language, language)):
        return word in stop_words(language) or simplemma.is_known(word, dictionary, low_memory=True)
    return bool(
        get_script_pattern(language).match(word) and not (source and get_script_pattern(source).match(word))
    )
