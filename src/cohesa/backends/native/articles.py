"""Checks the noun after a German article that the agreement head has changed.

The feminine articles are plural articles too, so after "Die" for "Der" the base may write "Ingenieure".
"""

import re
from difflib import SequenceMatcher

import simplemma

from cohesa.cohesion.words import lemma
from cohesa.model.kv_cache import Tokens
from cohesa.model.tokenizer import UNKNOWN_CHARACTER, SubwordTokenizer

MAX_REVISIONS = 4  # of one sentence
STEM_LENGTH = 5

_FEMININE_ARTICLES = {"der": "die", "den": "die"} | dict.fromkeys(["dem", "des", "vom", "zum", "beim"], "der")
_FEMININE_ENDINGS = ("in", "frau", "schwester")
# T5 writes an unknown token or nothing for the "Ä" of "Ärzte".
_NOUN_PHRASE = re.compile(
    rf"\W?(?:(?:von|zu|bei) )?(?P<article>(?i:die|das|zur|{'|'.join(_FEMININE_ARTICLES)})) "
    r"(?P<adjectives>(?:(?!de[mnrs] |die )[a-zäöüß]+e[mnr]? ){0,3})"
    rf"(?P<noun>(?:[A-ZÄÖÜ{UNKNOWN_CHARACTER}]|rzt)[\w-]*)"
)
_UMLAUTS = {"a": "ä", "o": "ö", "A": "Ä"}


def find_corrected_prefix(
    draft: Tokens, revision: Tokens, tokenizer: SubwordTokenizer
) -> tuple[int, ...] | None:
    """Return `revision` up to its first wrong noun phrase, corrected, or None if it has none.

    The correction is the feminine singular, or the phrase of `draft` if that noun has no feminine form.
    """
    old_words, new_words = (tokenizer.decode(tokens).split() for tokens in (draft, revision))
    opcodes = SequenceMatcher(None, old_words, new_words, autojunk=False).get_opcodes()
    for operation, old_index, _, new_index, _ in opcodes:
        old = _NOUN_PHRASE.match(" ".join(old_words[old_index:]))
        new = _NOUN_PHRASE.match(" ".join(new_words[new_index:]))
        if operation != "equal" and old and new and (phrase := _correct_phrase(old, new)):
            return tuple(tokenizer.encode(" ".join([*new_words[:new_index], phrase])))
    return None


def _correct_phrase(old: re.Match[str], new: re.Match[str]) -> str | None:
    old_article, new_article = old["article"].lower(), new["article"].lower()
    old_noun, new_noun = (
        re.sub(f"^(?:{UNKNOWN_CHARACTER}|(?=rzt))", "Ä", match["noun"]) for match in (old, new)
    )
    if old_article == new_article:
        return None
    if old_noun.endswith(_FEMININE_ENDINGS) and old_article in ("die", "der", "zur"):
        return old[0] if new_noun == old_noun else None  # a change to the masculine
    if _FEMININE_ARTICLES.get(old_article) != new_article.replace("zur", "der"):
        return old[0]
    if not new_noun.startswith(old_noun) and new_noun[:STEM_LENGTH] in old.string[old.end() :]:
        return old[0]  # "Der Wagen des Piloten" must not become "Die Pilotin".
    if new_noun.endswith(_FEMININE_ENDINGS) and new_noun != old_noun:
        return None
    if feminine := _get_feminine(new_noun) or _get_feminine(old_noun):
        adjectives = new["adjectives"].replace("en ", "e ") if new_article == "die" else new["adjectives"]
        return new.string[: new.start("adjectives")] + adjectives + feminine
    # A participle or adjective, such as "die Vorsitzende", has one form for both genders.
    return None if new_noun.endswith(("nde", "te")) and old_noun in (new_noun, new_noun + "n") else old[0]


def _get_feminine(noun: str) -> str | None:
    """`noun` is in any case and number. Only a word in the dictionary is returned."""
    head, hyphen, last = noun.rpartition("-")
    stem = lemma(last, "de").capitalize().removesuffix("e")
    mutated = re.sub("[aoA](?=u?[^aeiou]*(?:er)?$)", lambda vowel: _UMLAUTS[vowel[0]], stem)
    forms = (
        form for form in (mutated + "in", stem + "in") if simplemma.is_known(form, "de", low_memory=True)
    )
    return next((head + hyphen + form for form in forms), None)
