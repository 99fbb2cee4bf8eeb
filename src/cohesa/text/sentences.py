"""Sentence segmentation, and splitting of over-long sentences."""

import re

from sentencex import get_sentence_boundaries

from cohesa.text.languages import get_base_language
from cohesa.text.placeholders import mask_protected, remove_protected

UNSPACED_LANGUAGES = {"ja", "zh", "yue"}
_ENCLOSING = re.compile(r"""["“”„«»‘()\[\]「」『』`]|(?<!\w)['’]|['’](?!\w)""")
_CLOSING = re.compile(r"""(?:["“”«»'’)\]」』]|\s»(?!\w))*""")
_INTERJECTION_NO = re.compile(
    r"\b[Nn]o\.(?=\s+[A-Z][a-z' ])"
)  # sentencex reads it as the abbreviation of "number"
_BEFORE_NAME = re.compile(r"(?:(?<!\S)[A-HJ-Z]|\b(?:Mrs?|Ms|Mx|Dr|Prof|Mme|Mlle))\.$")
SPEECH_VERB = (
    "(?:sa(?:id|ys)|ask(?:ed|s)|(?:repl|cr)ie[ds]|(?:answer|shout|call|whisper|mutter|murmur|yell|scream|exclaim"
    "|demand|wonder|add|repeat|insist|gasp|growl|groan|sigh|laugh|roar|shriek|protest|suggest|order|warn|plead"
    "|interrupt|stammer|bellow|respond|remark|retort|moan|wail|squeal)(?:ed|s)|(?:[ie]nquire|continue|agree|urge"
    "|announce|declare|breathe|grumble|mumble|tease)[ds]|snapped|begged|sobbed|hissed|echoed|thought|told"
    "|wanted to know|went on)"
)
# Before a name, case does not show that the sentence continues. No tag starts with "He" or "The".
_SPEECH_TAG = re.compile(
    r"""(?:(?<=[?!…])|(?<=\.\.))["”’']{1,2} """
    r"(?!(?:He|She|It|We|You|They|The|An?|His|Her|My|Then|But|And|No|Nobody)\b)"
    rf"""(?:[\w'’.-]{{1,30}}+ ){{0,3}}?(?:\w{{1,20}}ly )?{SPEECH_VERB}\b(?! (?:no\b|nothing|that\b|["“‘]))"""
)
# Split points, in order of priority.
_SPLIT_PATTERNS = [
    re.compile(pattern)
    for pattern in (r"[.!?…]\W?\s|[。！？]", r"[;:–—]\s|[；：]", r",\s|[，、]", r"\s", r"(?s).")
]


def has_words(text: str) -> bool:
    """Return False if `text` has only numbers, symbols and protected text, which need no translation."""
    return any(map(str.isalpha, remove_protected(text)))


def find_sentence_spans(text: str, language: str) -> list[tuple[int, int]]:
    """Return (start, end) offsets that cover all of `text` except the whitespace between sentences."""
    # sentencex does not split inside quotes or brackets, but a model given two sentences often omits one.
    masked = _ENCLOSING.sub(" ", mask_protected(text, "X", "x"))
    boundaries = get_sentence_boundaries(get_base_language(language), masked)
    ends = [boundary["start_index"] + len(boundary["text"].rstrip()) for boundary in boundaries]
    ends = sorted({*ends, *(match.end() for match in _INTERJECTION_NO.finditer(masked))})
    ends = [closing.end() for end in ends if (closing := _CLOSING.match(text, end))]
    spans, start = [], 0
    for end in [*ends[:-1], len(text)]:
        part = text[start:end]
        if part.strip() and (end == len(text) or _is_boundary(text, end)):
            spans.append((end - len(part.lstrip()), start + len(part.rstrip())))
            start = end
    return spans


def has_speech_tag(sentence: str) -> bool:
    """Return True for English such as `"Is it far?" Anna asked.`"""
    return bool(_SPEECH_TAG.search(sentence))


def _is_boundary(text: str, index: int) -> bool:
    """Return False inside `example.com`, after an initial or a title, and inside `"Stop!" she said.`"""
    if _BEFORE_NAME.search(text, max(0, index - 5), index):
        return False
    if any(_SPEECH_TAG.match(text, start) for start in range(max(0, index - 2), index)):
        return False
    if not text[index].isspace():
        return not text[index - 1].isascii() and text[index].isalnum()
    return text[index - 1] == "." or not text[index : index + 8].lstrip()[:1].islower()


def split_in_half(text: str) -> tuple[str, str]:
    """Split at the highest-priority break near the middle. `text` is stripped, with length 2 or more."""
    margin = max(1, len(text) // 5)
    for pattern in _SPLIT_PATTERNS:
        if offsets := [match.end() for match in pattern.finditer(text, margin - 1, len(text) - margin)]:
            break
    offset = min(offsets, key=lambda offset: abs(2 * offset - len(text)))
    return text[:offset], text[offset:]


def get_sentence_separator(source_gap: str, target: str) -> str:
    if source_gap.strip(" "):
        return source_gap
    return "" if get_base_language(target) in UNSPACED_LANGUAGES else source_gap or " "
