"""Sentence-level rules for quotation marks and letter case, which models handle badly."""

import re

QUOTES = '"“”„«»'
_CLOSING_QUOTES = {"„": "“", "“": "”", "«": " »", '"': '"'}
MIN_UPPERCASE_LETTERS = 4  # Shorter uppercase words are mostly acronyms.


def _find_quotes(text: str) -> list[int]:
    return [offset for offset, character in enumerate(text) if character in QUOTES]


def split_outer_quotes(sentence: str) -> tuple[str, str, str]:
    """Return (leading quotes, text, trailing quotes). Split only if the text has no inner quotes."""
    inner = sentence.strip(QUOTES + " \u00a0\u202f")
    return sentence.partition(inner) if inner and not _find_quotes(inner) else ("", sentence, "")


def remove_quotes(text: str) -> str:
    return re.sub(f"«\\s|\\s»|[{QUOTES}]", "", text).strip()


def balance_quotes(source: str, target: str) -> str:
    """If only the quotes of `target` are unbalanced, add the missing one or delete the last."""
    offsets = _find_quotes(target)
    if len(_find_quotes(source)) % 2 or not len(offsets) % 2:
        return target
    last = offsets[-1]
    starts_word = not target[last - 1 : last].strip()
    is_opening = starts_word and target[last] in _CLOSING_QUOTES and target[last + 1 :].strip(" .!?")
    if is_opening and _find_quotes(source[-2:]):
        return target + _CLOSING_QUOTES[target[last]]
    if not is_opening and len(offsets) == 1 and _find_quotes(source[:1]):
        return {"“": "„", "”": "“", "»": "« "}.get(target[last], '"') + target
    joined = f"{target[:last].rstrip()} {target[last + 1 :].lstrip()}"
    return joined.strip().replace(" .", ".").replace(" ,", ",")


def is_uppercase_sentence(sentence: str) -> bool:
    return sentence.isupper() and sum(map(str.isupper, sentence)) >= MIN_UPPERCASE_LETTERS


def to_sentence_case(sentence: str, language: str) -> str:
    lowered = re.sub(r"\w", lambda match: match[0].upper(), sentence.lower(), count=1)
    return re.sub(r"\bi\b", "I", lowered) if language == "en" else lowered
