"""Word tokenizer, stop words and lemmatizer."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import regex
import simplemma
import stopwordsiso
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

WORD_CACHE_SIZE = 200_000

# Each Han character is one token, because there is no Chinese or Japanese word segmenter.
_LETTER = r"[[\p{L}\p{M}\p{N}]--\p{Han}]"
_TOKEN = regex.compile(
    rf"(?V1)\d+(?:[.,]\d+)+|[A-Za-z]+(?=[nN]['’][tT]\b)|[nN]['’][tT]\b"
    rf"|(?<=\w)['’](?i:s|re|ve|ll|d|m)\b|{_LETTER}+|\S"
)
_APOSTROPHES = str.maketrans("’‘", "''")
_ENGLISH_EXTRA_STOP_WORDS = ("us", "n't", "ca", "wo", "sha", "'s", "'re", "'ve", "'ll", "'d", "'m")

Position = tuple[int, int]  # (sentence index, token index)


class Token(NamedTuple):
    """A word or punctuation mark with its character offsets. `text` has straight apostrophes only."""

    text: str
    start: int
    end: int

    @property
    def is_word(self) -> bool:
        return self.text[0].isalnum() or self.text[-1].isalnum()


def split_tokens(sentence: str) -> list[Token]:
    """Tokenize `sentence`. English clitics are separate tokens: `dog|'s`, `is|n't`."""
    return [Token(match[0], *match.span()) for match in _TOKEN.finditer(sentence.translate(_APOSTROPHES))]


def split_words(sentence: str) -> list[Token]:
    return [token for token in split_tokens(sentence) if token.is_word]


def get_token_texts(tokens: Sequence[Token]) -> list[str]:
    return [token.text for token in tokens]


@cache
def stop_words(language: str = "en") -> frozenset[str]:
    """Return the lowercase stop words of `language`, or an empty set if it has no list."""
    # The paper uses NLTK's lists, which NLTK only offers as a download.
    nltk_lists = json.loads(Path(__file__).with_name("stop_words.json").read_bytes())
    words = frozenset(nltk_lists.get(language) or stopwordsiso.stopwords(language))
    return words.union(_ENGLISH_EXTRA_STOP_WORDS) if language == "en" else words


def has_lemmas(language: str) -> bool:
    return language in SUPPORTED_LANGUAGES


@lru_cache(WORD_CACHE_SIZE)
def lemma(word: str, language: str = "en") -> str:
    """Return the lowercase lemma of `word`, or the word itself if it is in no dictionary of `language`."""
    if not has_lemmas(language):
        return word.lower()
    # Case identifies German nouns. In other languages, a sentence-initial word would be read as a name.
    return simplemma.lemmatize(word if language == "de" else word.lower(), language, low_memory=True).lower()
