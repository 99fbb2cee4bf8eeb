"""The capitalized words of a sentence, and whether their position allows them to be names."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from cohesa.cohesion.tags import tag_words
from cohesa.cohesion.words import Token, get_token_texts
from cohesa.pipeline.terminology.terms import tokenize_unprotected

CONTEXT_CHARACTERS = 40  # on each side of a word

_HONORIFIC = regex.compile(r"(?r)\b(?:(?:Mrs?|Ms|Mx|Dr)\.?|Miss|Aunt|Uncle) $")
_MID_SENTENCE = regex.compile(r"(?r)[\w,;%\ufffb\U00100000-\U0010ffff]\s+$")
# An article, a hyphen, or a capitalized word that is not the first, as in "the Ministry of Health".
_PHRASE_BEFORE = regex.compile(r"(?r)(?:\b(?i:the|an?) |\w-|[\w,] \p{Lu}\p{Ll}+(?: of|['’]s)? )$")
_PHRASE_AFTER = regex.compile(r" \p{Lu}\p{Ll}|-\w")
_FINITE_VERBS = {"VBD", "VBN", "VBZ", "MD", "NNS"}  # The lexicon lists many verbs in -s as nouns.


class CapitalizedWord(NamedTuple):
    token: Token
    before: str  # the text next to it
    after: str
    has_honorific: bool
    is_initial: bool  # capitalized by position or style, so not evidence of a name
    in_phrase: bool  # as in "the Rose Garden"
    can_be_name: bool  # False in a phrase, and in "Mark the box."


def find_capitalized_words(sentence: str, language: str) -> Iterator[CapitalizedWord]:
    tokens = tokenize_unprotected(sentence)
    for index, token in enumerate(tokens):
        if len(token.text) < 2 or not token.text.isalpha() or not token.text[0].isupper():
            continue
        before = sentence[max(0, token.start - CONTEXT_CHARACTERS) : token.start]
        after = sentence[token.end : token.end + CONTEXT_CHARACTERS]
        has_honorific = bool(_HONORIFIC.search(before))
        is_initial = not has_honorific and (token.text.isupper() or not _MID_SENTENCE.search(before))
        in_phrase = not has_honorific and bool(_PHRASE_BEFORE.search(before) or _PHRASE_AFTER.match(after))
        can_be_name = not in_phrase and (
            not is_initial or _can_follow_name(get_token_texts(tokens[index + 1 : index + 3]), language)
        )
        yield CapitalizedWord(token, before, after, has_honorific, is_initial, in_phrase, can_be_name)


def get_lowercase_tag(word: str) -> str:
    return tag_words([word.lower()])[0]


def _can_follow_name(words: list[str], language: str) -> bool:
    """Return True for the end of the sentence, punctuation, a possessive or a finite verb."""
    following, second, *_ = *words, ".", "."
    if following in ("\0", '"'):  # an object, as in `Mark "Done"`
        return len(words) == 1 and following == '"'
    if not following[-1].isalnum():
        return True
    if language != "en":
        return False
    if following == "and":
        return second.istitle() or second in ("his", "her", "the", "my")
    verb = second if get_lowercase_tag(following) == "RB" else following
    return following.lower() in ("'s", "'ll", "'d", "who") or get_lowercase_tag(verb) in _FINITE_VERBS
