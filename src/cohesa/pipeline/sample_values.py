"""Replaces masked placeholders with sample values, such as "X1" and "27", and back.

A model often misplaces `<unk>`, but translates "27 minutes ago" and "user X1" as ordinary phrases.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cohesa.formats.document import splice
from cohesa.text.placeholders import MASK, strip_protection_markers

Unmask = Callable[[str], str]


class SampleSet(NamedTuple):
    names: Sequence[str]
    numbers: Sequence[str]
    singular: str  # the count before a singular noun; empty to leave that placeholder masked
    ordinals: dict[str, str]  # by English suffix


# Tried in this order. The second avoids small numbers, which a model may spell out.
SAMPLE_SETS = (
    SampleSet(
        [f"X{index}" for index in range(1, 9)],
        ["27", "43", "58", "64", "79", "86"],
        "1",
        {"st": "1", "nd": "2", "rd": "3", "th": "27"},
    ),
    SampleSet("XYZQ", ["327", "543", "758", "964"], "", {"st": "41", "nd": "42", "rd": "43", "th": "47"}),
)

_STANDALONE = re.compile(
    rf"(?<![^\s\"'“‘„«»(\[]){MASK}++"
    r"(?=(?P<ordinal>st|nd|rd|th)\b|['’]s\b|[\"'”’“«»)\].,;:!?…%]*+(?!\S))"
)
_QUOTE = re.compile(r'«\s?|\s?»|["“”„]')
_MARKUP = re.compile(r"[<\\\x1b(:]|\{%|\[(?!\[)")  # tags, escapes, link targets, emoji codes, citations
_NUMERIC = re.compile(
    r"#|%(?:\d+\$|\(\w+\))?[-+#0']*\d*(?:\.\d+)?(?:[hlzjt]*[diuf]|<PRI[diu]\w+>)|%L?n"
    r"|\{\s*\w+\s*,\s*number\b.*|\{\w*:[^{}]*[df]\}"
    r"|[%$#]?[{(]+\s*(?:n|num|count|total|num_\w+|num[A-Z]\w*|\w+_count|\w+Count)\s*[})]+s?"
)
_OPEN_ENDED = re.compile(r"[/\\@]|--|www\.")
# The remaining patterns are English. With another source language, only `_NUMERIC` finds numbers.
_VARIABLE = re.compile(r"[%$#{]")
_COUNTED = re.compile(
    r" (?:(?:more|new|other|unread) )?(?:(?:second|minute|hour|day|week|month|year|time|byte|character|word"
    r"|line|row|page|file|item|result|message|error|warning|comment|user|member|photo|point)s|people)\b"
)
_SINGULAR = re.compile(
    r" (?!(?:of|to|in|on|at|by|for|from|and|or|out|more|left|per|\w+ed|\w+ing)\b)"
    r"(?!(?:[\w-]+ ){0,2}(?!(?:is|was|has)\b)(?:\w+s|people|children|are|were|have)\b)[a-z]{3}"
)
_DETERMINER = re.compile(r"(?i)\b(?:the|an?|this|these|that|your|my|our|its|their|each|any|no) $")


class Substitution:
    """`text` is `masked` with sample values for placeholders that stand as words, and unescaped quotes."""

    def __init__(self, masked: str, unmask: Unmask, samples: SampleSet, language: str) -> None:
        self._unmask, self._samples, self._is_english = unmask, samples, language == "en"
        self._quotes = [mask for mask in re.findall(MASK, masked) if unmask(mask) == '\\"']
        if _QUOTE.search(masked):  # They could not be told apart in the translation.
            self._quotes = []
        masked = masked.translate(dict.fromkeys(map(ord, self._quotes), '"'))
        self._placeholders: dict[str, re.Match[str]] = {}  # by sample value
        used_values = {"", *re.findall(r"\w+", masked.upper()), *re.findall(r"\d+", masked)}
        for match in _STANDALONE.finditer(masked):
            if value := next((value for value in self._list_values(match) if value not in used_values), None):
                self._placeholders[value] = match
                used_values.add(value)
        self.text = splice(masked, ((*match.span(), value) for value, match in self._placeholders.items()))

    def _list_values(self, match: re.Match[str]) -> Iterator[str]:
        samples, end, original = self._samples, match.end(), strip_protection_markers(self._unmask(match[0]))
        if match["ordinal"]:
            yield from [samples.ordinals[match["ordinal"]]] * self._is_english
        elif _NUMERIC.fullmatch(original) or (
            _VARIABLE.match(original) and _COUNTED.match(match.string, end) and not _has_determiner(match)
        ):
            is_singular = self._is_english and _SINGULAR.match(match.string, end)
            yield from [samples.singular] if is_singular else samples.numbers
        elif not _MARKUP.match(original):
            yield from samples.names

    def restore_masks(self, translation: str) -> str | None:
        """Return None unless `translation` has each sample value exactly once."""
        quotes = list(_QUOTE.finditer(translation)) if self._quotes else []
        if len(quotes) != len(self._quotes):
            return None
        edits = [(*quote.span(), mask) for quote, mask in zip(quotes, self._quotes)]
        for value, placeholder in self._placeholders.items():
            if len(copies := _find_value(value, translation)) != 1:
                return None
            start, end = copies[0].span()
            if translation.startswith("-", end) and not (value.isdigit() or self._can_compound(placeholder)):
                edits.append((start, end + 1, placeholder[0] + " "))
            else:
                edits.append((start, end, placeholder[0]))
        return splice(translation, sorted(edits))

    def _can_compound(self, placeholder: re.Match[str]) -> bool:
        """Without a determiner, it may be a count. A hyphen would extend a URL, a path or an option."""
        return _has_determiner(placeholder) and not _OPEN_ENDED.search(self._unmask(placeholder[0]))


def _find_value(value: str, text: str) -> list[re.Match[str]]:
    if value.isdigit():  # An ordinal suffix may follow.
        return list(re.finditer(rf"(?<!\w)(?<!\d[.,]){value}(?![.,]?\d)", text))
    return list(re.finditer(rf"(?<![\w-]){value}\b", text, re.IGNORECASE if len(value) > 1 else 0))


def _has_determiner(placeholder: re.Match[str]) -> bool:
    return bool(_DETERMINER.search(placeholder.string, max(0, placeholder.start() - 8), placeholder.start()))
