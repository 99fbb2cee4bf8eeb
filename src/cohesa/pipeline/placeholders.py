"""Translates a sentence with masked protected text, so that each placeholder stays adjacent to its words."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from cohesa.backends.protocol import DecodeTask
from cohesa.language.checks.quality_checks import detect_issues
from cohesa.pipeline.sample_values import SAMPLE_SETS, Substitution, Unmask
from cohesa.text.languages import get_base_language
from cohesa.text.placeholders import CITATION, LINK_TARGET, MASK, strip_protection_markers
from cohesa.text.sentences import has_words

Translate = Callable[[str], DecodeTask[str]]

_MASK = re.compile(MASK)
_LINK = re.compile(rf"!?\[([^\[\]]*)\]({MASK})")
_TERMINAL = re.compile(rf" ?{MASK}(?=[.!?]?$)")
_SPACED = re.compile(rf" ?({MASK})(?: ?([,.;:]))? ?")
_CITATION, _LINK_TARGET = re.compile(CITATION), re.compile(LINK_TARGET)
_WHITESPACE_ESCAPE = re.compile(r"(?:\\[nrt])+")
# These take their arguments in order. A format that can number them, such as PO, marks them as protected.
_UNNUMBERED = re.compile(r"%[-+#0]?\d*(?:\.\d+)?[a-zA-Z@]+|\{(?:[:!].*)?\}")


def translate_masked(translate: Translate, sentence: str, unmask: Unmask, language: str) -> DecodeTask[str]:
    """`sentence` is part of a `PlaceholderMasker.text`. `language` is the source language."""
    if not _MASK.search(sentence) or not has_words(sentence):
        return translate(sentence)
    return _MaskedTranslator(translate, unmask, get_base_language(language)).translate_sentence(sentence)


class _MaskedTranslator:
    def __init__(self, translate: Translate, unmask: Unmask, language: str) -> None:
        self._translate, self._unmask, self._language = translate, unmask, language

    def translate_sentence(self, sentence: str) -> DecodeTask[str]:
        offsets = [offset for escape in self._find_separators(sentence) for offset in escape.span()]
        return self._translate_parts(sentence, offsets, self._translate_line)

    def _find_masks(self, pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
        return [mask for mask in _MASK.finditer(text) if pattern.fullmatch(self._unmask(mask[0]))]

    def _find_separators(self, sentence: str) -> Iterator[re.Match[str]]:
        """Escaped tabs and newlines, except a newline between two words of one clause."""
        for escape in self._find_masks(_WHITESPACE_ESCAPE, sentence):
            before = sentence[max(0, escape.start() - 2) : escape.start()].rstrip()[-1:]
            after = sentence[escape.end() : escape.end() + 2].lstrip()[:1]
            if self._unmask(escape[0]) != r"\n" or not (before.isalnum() and after.islower()):
                yield escape

    def _translate_parts(self, text: str, offsets: list[int], translate: Translate) -> DecodeTask[str]:
        """Split `text` at `offsets`, and preserve the whitespace around each part."""
        parts = []
        for start, end in pairwise([0, *offsets, len(text)]):
            part = text[start:end]
            if has_words(part):
                part = part.replace(part.strip(), (yield from translate(part.strip())), 1)
            parts.append(part)
        return "".join(parts)

    def _translate_line(self, line: str) -> DecodeTask[str]:
        """Exclude a final citation, because a model moves it into the clause or past the stop."""
        last = _TERMINAL.search(line)
        if not last or not _CITATION.fullmatch(strip_protection_markers(self._unmask(last[0].strip()))):
            return (yield from self._translate_clause(line))
        translation = yield from self._translate_clause(line[: last.start()] + line[last.end() :])
        end = len(translation.rstrip(".!? \xa0\u202f")) if line[last.end() :] else len(translation)
        return translation[:end] + last[0] + translation[end:]

    def _translate_clause(self, text: str) -> DecodeTask[str]:
        """Try each sample set, and then the masks themselves, which the model copies as unknown tokens."""
        substitutions = [Substitution(text, self._unmask, samples, self._language) for samples in SAMPLE_SETS]
        attempts = {item.text: item.restore_masks for item in substitutions} | {text: str}
        candidates = []
        for attempt, restore_masks in attempts.items():
            if (translation := restore_masks((yield from self._translate(attempt)))) is None:
                continue
            translation = self._restore_spacing(text, translation)
            if self._preserves_syntax(text, translation):
                if not detect_issues(text, translation):
                    return translation
                candidates.append(translation)
        if candidates:
            return min(candidates, key=lambda candidate: len(detect_issues(text, candidate)))
        return (yield from self._translate_in_source_order(text))

    def _restore_spacing(self, source: str, translation: str) -> str:
        """An escaped newline or a link target gains no space."""
        escapes = {
            match[1]: match[0]
            for match in _SPACED.finditer(source)
            if _WHITESPACE_ESCAPE.fullmatch(self._unmask(match[1]))
        }
        targets = {link[2] for link in self._find_links(source)}
        translation = _SPACED.sub(
            lambda match: (match[2] or "") + escapes[match[1]] if match[1] in escapes else match[0],
            translation,
        )
        return re.sub(
            rf" ?\] ?({MASK})", lambda match: f"]{match[1]}" if match[1] in targets else match[0], translation
        )

    def _find_links(self, text: str) -> list[re.Match[str]]:
        return [link for link in _LINK.finditer(text) if _LINK_TARGET.fullmatch(self._unmask(link[2]))]

    def _preserves_syntax(self, source: str, translation: str) -> bool:
        """Return True if each link is intact, and unnumbered placeholders are in the source's order."""
        expected, actual = (
            (
                {(link[0][0], link[2]) for link in self._find_links(text)},
                [mask[0] for mask in self._find_masks(_UNNUMBERED, text)],
            )
            for text in (source, translation)
        )
        return actual == expected

    def _translate_in_source_order(self, text: str) -> DecodeTask[str]:
        """The fallback: no part has a link's brackets or two unnumbered placeholders, so none can move."""
        offsets = [
            offset for link in self._find_links(text) for offset in (link.start(), *link.span(1), link.end())
        ]
        for placeholder, following in pairwise(self._find_masks(_UNNUMBERED, text)):
            space = text.find(" ", placeholder.end(), following.start())
            offsets.append(placeholder.end() if space < 0 else space)
        if not offsets:
            return (yield from self._translate(text))
        return (yield from self._translate_parts(text, sorted(offsets), self._translate_clause))
