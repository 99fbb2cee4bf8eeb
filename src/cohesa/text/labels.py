"""Rules for headings and labels, which models translate as if they were sentences."""

import re

from cohesa.text.sentences import find_sentence_spans

# Up to 399: with D and M, words such as "MIX" would be numerals.
_ROMAN_NUMERAL = re.compile(r"(?i)\(?(?=[clxvi])c{0,3}(?:x[cl]|l?x{0,3})(?:i[xv]|v?i{0,3})[.):]?")
_CLOSING_PUNCTUATION = ".!?:;,…。！？：؟।"
_LABEL_END = re.compile(rf"[{_CLOSING_PUNCTUATION}][\W_]*$|[-–—]$")
_ADDED_PUNCTUATION = re.compile(rf"\s?[{_CLOSING_PUNCTUATION}]+$")


def is_roman_numeral(text: str) -> bool:
    """Return True for a heading such as "I" or "xiv.", but not for the word "Xi"."""
    return bool(_ROMAN_NUMERAL.fullmatch(text)) and (text.isupper() or text.islower())


def remove_added_punctuation(source: str, target: str, language: str) -> str:
    """If `source` has no closing punctuation, remove that of `target`, except an abbreviation's period."""
    added = _ADDED_PUNCTUATION.search(target)
    if not added or _LABEL_END.search(source[-8:]):
        return target
    label = target[: added.start()]
    if added[0] == "." and _is_abbreviation(label.rpartition(" ")[2], language):
        return target
    return label.lstrip("¿¡") or target


def _is_abbreviation(word: str, language: str) -> bool:
    """The sentence splitter has the abbreviations of `language`, and does not split after one."""
    return word[-1:].isalpha() and len(find_sentence_spans(f"Aa bb {word}. Cc dd.", language)) == 1
