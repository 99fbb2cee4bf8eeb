"""English part-of-speech tagger: a word's most frequent Penn Treebank tag, corrected by its left context."""

import re
from collections import UserDict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib.metadata import distribution

from cohesa.cohesion.words import WORD_CACHE_SIZE, Token, get_token_texts, split_tokens

_SUBJECTS = {"i", "you", "he", "she", "we", "they", "who"}
_ARTICLES = {"a", "an", "the", "every", "another", "no", "my", "your", "his", "its", "our", "their"}
_CONTRACTION_HOSTS = {*_SUBJECTS, "it", "that", "there", "here", "what", "where", "how", "let"}
_VERB_TO_NOUN = {"VB": "NN", "VBP": "NN", "VBZ": "NNS", "MD": "NN"}
_NOUN_TO_VERB = {"NN": "VB", "NNS": "VBZ"}
# TextBlob's rules for out-of-vocabulary words. The first match applies.
_OOV_RULES = {
    "CD": re.compile(r"^[0-9,.:/%$-]+$"),
    "VBP": re.compile(r"(?:ate|ify|ise|ize)$"),
    "VBN": re.compile(r"ed$"),
    "JJ": re.compile(r"(?:able|al|ful|ible|ient|ish|ive|less|tic|ous)$|-"),
    "NNS": re.compile(r"(?<![is])s$"),
    "RB": re.compile(r"ly$"),
    "VBG": re.compile(r"ing$"),
}


class _Lexicon(UserDict[str, str]):
    """TextBlob's tag lexicon, read on first use from its data file: `import textblob` takes seconds."""

    def __init__(self) -> None:
        """Leave `data` unset."""

    @cached_property
    def data(self) -> dict[str, str]:  # type: ignore[override]
        text = distribution("textblob").locate_file("textblob/en/en-lexicon.txt").read_text(encoding="utf-8")
        entries = (line.split(" ") for line in text.splitlines() if line and not line.startswith(";;;"))
        return {entry[0]: entry[1] for entry in entries}


lexicon = _Lexicon()


def tag_words(words: Sequence[str]) -> list[str]:
    """Return one tag for each of `words`, the tokens of one sentence including its punctuation."""
    tags: list[str] = []
    previous, previous_tag = "", "."
    for word in words:
        pos = _get_unigram_tag(word, previous_tag in ".:\"'(")
        if pos in _VERB_TO_NOUN and (
            previous in _ARTICLES or previous_tag in ("JJ", "POS") or previous == "of"
        ):
            pos = _VERB_TO_NOUN[pos]
        elif pos in _NOUN_TO_VERB and (previous in _SUBJECTS or previous_tag == "MD" or previous == "n't"):
            pos = _NOUN_TO_VERB[pos]
        elif pos == "NN" and previous == "to" and _can_be_verb(word):
            pos = "VB"
        elif pos == "POS" and previous in _CONTRACTION_HOSTS:
            pos = "VBZ"
        tags.append(pos)
        previous, previous_tag = word.lower(), pos
    return tags


def tag_document(sentences: Sequence[Sequence[str]]) -> list[list[str]]:
    """Tag all sentences. A word that occurs as article + JJ + "." is retagged NN, unless NN or JJ follows."""
    tagged = [(words, tag_words(words)) for words in sentences]
    heads = {
        words[index]
        for words, tags in tagged
        for index in range(1, len(words) - 1)
        if tags[index : index + 2] == ["JJ", "."] and words[index - 1].lower() in _ARTICLES
    }
    return [
        [
            "NN" if pos == "JJ" and word in heads and not next_pos.startswith(("NN", "JJ")) else pos
            for word, pos, next_pos in zip(words, tags, [*tags[1:], ""])
        ]
        for words, tags in tagged
    ]


def nouns(sentence: str) -> list[Token]:
    """Return the common and proper nouns of `sentence`."""
    tokens = split_tokens(sentence)
    return [token for token, pos in zip(tokens, tag_words(get_token_texts(tokens))) if pos.startswith("NN")]


@lru_cache(WORD_CACHE_SIZE)
def _get_unigram_tag(word: str, is_initial: bool) -> str:
    if not any(map(str.isalnum, word)):
        return '"' if word in "“”" else "." if word in "!?" else ":" if word in ";—–" else word
    exact_tag, lowercase_tag = lexicon.get(word), lexicon.get(word.lower())
    if is_initial and lowercase_tag and not (word.istitle() and lowercase_tag == "NN" and exact_tag == "NNP"):
        return lowercase_tag
    if pos := exact_tag or lowercase_tag:
        return pos if word.isupper() and not exact_tag else pos.partition("|")[0]
    if word.isupper() or word.istitle():
        return "NNP"
    return next((pos for pos, pattern in _OOV_RULES.items() if pattern.search(word)), "NN")


@lru_cache(WORD_CACHE_SIZE)
def _can_be_verb(word: str) -> bool:
    return any(lexicon.get(form) in ("VBD", "VBN") for form in (f"{word}ed", f"{word}d"))
