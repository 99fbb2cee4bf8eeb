"""Detects quality issues from a source sentence and its translation alone."""

import re
import unicodedata
from collections import Counter
from enum import StrEnum
from functools import lru_cache

from cohesa.language.checks.facts import compare_facts
from cohesa.language.checks.finding import Status
from cohesa.language.detection import is_in_target_language
from cohesa.text.placeholders import PROTECTED, remove_protected

MIN_SOURCE_LENGTH = 40  # characters; the length ratio of shorter sentences is unreliable
MIN_LENGTH_RATIO = 0.62
MIN_UNCLOSED_RATIO = 0.8  # for a translation that lacks its closing punctuation
MAX_LENGTH_RATIO = 2.5
_WORD = re.compile(r"[^\W\d_]+")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_REPETITION = re.compile(r"(.{2,40}?)\1{3}")
_REPEATED_WORD = re.compile(r"(?i)\b([^\W\d_]+)\W+\1\b")
_MARKUP = re.compile(r"\[\[|\]\]|[|{}]|</?[a-z]+[ >]|://|www\.")


class QualityIssue(StrEnum):
    EMPTY = "the translation is empty"
    REPETITION = "the translation repeats itself"
    OMISSION = "a part may be missing"
    HALLUCINATION = "the translation has text that the source lacks"
    NUMBER = "a number, unit, currency or time has changed"
    PLACEHOLDER = "an address or placeholder is lost"
    UNTRANSLATED = "it may be untranslated"


@lru_cache(4096)  # A sentence is checked again each time that it serves as context.
def detect_issues(
    source: str, target: str, source_language: str | None = None, target_language: str | None = None
) -> tuple[QualityIssue, ...]:
    """Pass both language codes, such as "en" and "de-CH", for the checks that depend on the locale."""
    span_counts = Counter(PROTECTED.findall(source))
    lacks_placeholder = any(target.count(span) < count for span, count in span_counts.items())
    is_hallucination = _is_hallucination(source, target)
    source, target = remove_protected(source), remove_protected(target)
    has_repetition = _has_repetition(source, target)
    findings = compare_facts(source, target, source_language, target_language)
    issues = {
        QualityIssue.EMPTY: any(map(str.isalpha, source)) and not any(map(str.isalnum, target)),
        QualityIssue.REPETITION: has_repetition,
        QualityIssue.OMISSION: _is_truncated(source, target),
        QualityIssue.HALLUCINATION: is_hallucination and not has_repetition,
        QualityIssue.NUMBER: any(finding.status is Status.CHANGED for finding in findings),
        QualityIssue.PLACEHOLDER: lacks_placeholder,
        QualityIssue.UNTRANSLATED: _is_copy(source, target)
        and not _needs_no_translation(source, source_language, target_language),
    }
    return tuple(issue for issue, is_present in issues.items() if is_present)


def _get_weighted_length(text: str) -> int:
    """Count each wide (CJK) character as three letters."""
    return len(text) + 2 * sum(unicodedata.east_asian_width(char) == "W" for char in _NON_ASCII.findall(text))


def lacks_final_punctuation(source: str, target: str) -> bool:
    """Return True if `target` is shorter and lacks closing punctuation, as after an early end token."""
    is_unclosed = source.rstrip().endswith((".", "!", "?")) and target[-1:].isalpha()
    return is_unclosed and len(target) < len(source) and _get_weighted_length(source) >= MIN_SOURCE_LENGTH


def _is_truncated(source: str, target: str) -> bool:
    min_ratio = MIN_UNCLOSED_RATIO if lacks_final_punctuation(source, target) else MIN_LENGTH_RATIO
    source_length = _get_weighted_length(source)
    return source_length >= MIN_SOURCE_LENGTH and _get_weighted_length(target) < min_ratio * source_length


def _has_repetition(source: str, target: str) -> bool:
    word_count, source_length = len(_WORD.findall(source)), _get_weighted_length(source)
    if word_count <= 2 and source_length == len(source) and not _REPEATED_WORD.search(source):
        repeats_word = word_count == 1 and bool(_REPEATED_WORD.search(target))
        return repeats_word or len(_WORD.findall(target)) > 2 * word_count + 3
    return _get_weighted_length(target) > 1.6 * source_length and bool(_REPETITION.search(target))


def _is_hallucination(source: str, target: str) -> bool:
    """Detect memorized web text: markup that `source` lacks, or a far longer `target`."""
    has_new_markup = any(markup not in source for markup in _MARKUP.findall(target))
    max_length = MAX_LENGTH_RATIO * _get_weighted_length(source) + MIN_SOURCE_LENGTH
    return has_new_markup or _get_weighted_length(target) > max_length


def _needs_no_translation(sentence: str, source: str | None, target: str | None) -> bool:
    return bool(source and target and is_in_target_language(sentence, source, target))


def _is_copy(source: str, target: str) -> bool:
    """Only lowercase words count, since names are expected to be copied."""
    source_words, target_words = _WORD.findall(source), set(_WORD.findall(target))
    is_copied = [word in target_words for word in source_words if word.islower()]
    if len(is_copied) >= 3 and sum(is_copied) >= 0.8 * len(is_copied):
        return True
    return len(source_words) > 1 and bool(is_copied) and source.split() == target.split()
