"""Splits a segment into sentences, and rebuilds tagged text from their translations."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from cohesa.backends.protocol import Alignment
from cohesa.formats.document import Segment, Settings, Text, splice
from cohesa.pipeline.tag_projection import AlignedSentence, Range, TagOrderError, TagProjector
from cohesa.text.placeholders import MARKED_SPAN, PROTECT_END, PROTECT_START, strip_protection_markers
from cohesa.text.sentences import find_sentence_spans, get_sentence_separator

MAX_ALIGNED_CHARACTERS = 800  # bounds the work for each tag, and fits the input of the model
_MARKED_SPAN = re.compile(MARKED_SPAN)


class SplitSegment:
    def __init__(self, segment: Segment, settings: Settings) -> None:
        self.segment, self.settings = segment, settings
        text, spans = segment.source
        indices = (index for index, span in enumerate(spans) if span.is_protected and span.start < span.end)
        self._protected_indices = sorted(indices, key=spans.__getitem__)
        if self._protected_indices:  # The markers must not occur in the text itself.
            text = text.replace(PROTECT_START, " ").replace(PROTECT_END, " ")
        ranges = (spans[index][:2] for index in self._protected_indices)
        text = splice(
            text, ((start, end, PROTECT_START + text[start:end] + PROTECT_END) for start, end in ranges)
        )
        is_unsplit = settings.is_presegmented or segment.existing_translation is not None
        self._marked = text  # the source, with protection markers
        self._ranges = [(0, len(text))] if is_unsplit else find_sentence_spans(text, settings.source)
        self.sentences = [self._marked[start:end] for start, end in self._ranges]

    def get_pairs_to_align(self, translations: Sequence[str]) -> list[tuple[str, str]]:
        """Return the (source, target) sentence pairs that contain a tag boundary."""
        if not self.segment.source.spans or list(translations) == self.sentences:
            return []
        spans = self.segment.source.spans
        boundaries = sorted(offset for span in spans if not span.is_protected for offset in span[:2])
        return [
            pair
            for pair, (start, end), _ in self._pair_sentences(*self._join_sentences(translations))
            if bisect_right(boundaries, start) < bisect_left(boundaries, end)
        ]

    def build_translation(
        self, translations: Sequence[str], alignments: dict[tuple[str, str], Alignment]
    ) -> Text:
        source = self.segment.source
        if self.segment.existing_translation is not None or list(translations) == self.sentences:
            return source
        joined, target_ranges = self._join_sentences(translations)
        if not source.spans:
            return Text(joined)
        try:
            return self._project_tags(joined, target_ranges, alignments)
        except TagOrderError:  # Projection always succeeds with protected spans in source order.
            ordered = iter(_MARKED_SPAN.findall(self._marked))
            translations = [_MARKED_SPAN.sub(lambda _: next(ordered), text) for text in translations]
            return self._project_tags(*self._join_sentences(translations), {})

    def protect_correction(self, sentence: str, correction: str) -> str | None:
        """Mark the protected spans of `sentence` in `correction`. Return None if one is missing."""
        masked = correction  # with the matched ranges masked
        edits: list[tuple[int, int, str]] = []
        counts = Counter(_MARKED_SPAN.findall(sentence))
        for marked_span, count in sorted(counts.items(), key=lambda item: -len(item[0])):
            ranges = [match.span() for match in re.finditer(re.escape(marked_span[1:-1]), masked)]
            if len(ranges) < count:
                return None
            selected = sorted(sorted(ranges, key=lambda span: _is_inside_word(masked, *span))[:count])
            edits += ((start, end, marked_span) for start, end in selected)
            masked = splice(masked, ((start, end, PROTECT_START * (end - start)) for start, end in selected))
        return splice(correction, sorted(edits))

    def _join_sentences(self, translations: Sequence[str]) -> tuple[str, list[Range]]:
        gaps = [self._marked[first[1] : second[0]] for first, second in pairwise(self._ranges)]
        gaps = [get_sentence_separator(gap, self.settings.target) for gap in gaps] + [""]
        parts = [part for pair in zip(translations, gaps) for part in pair]
        offsets = [0, *accumulate(map(len, parts))]
        return "".join(parts), list(zip(offsets[::2], offsets[1::2]))

    def _project_tags(
        self, joined: str, target_ranges: list[Range], alignments: dict[tuple[str, str], Alignment]
    ) -> Text:
        indices_by_text = defaultdict[str, deque[int]](deque)
        for index, text in zip(self._protected_indices, _MARKED_SPAN.findall(self._marked)):
            indices_by_text[text].append(index)
        matches = list(_MARKED_SPAN.finditer(joined)) if self._protected_indices else []
        ranges = self._unmark_ranges(joined, [match.span() for match in matches])
        protected_ranges = {indices_by_text[match[0]].popleft(): span for match, span in zip(matches, ranges)}
        sentences = []
        for pair, source_range, target_range in self._pair_sentences(joined, target_ranges):
            alignment = _unmark_alignment(alignments.get(pair) or Alignment.diagonal(*pair), *pair)
            sentences.append(AlignedSentence(source_range, target_range, alignment))
        target = strip_protection_markers(joined) if self._protected_indices else joined
        languages = self.settings.source, self.settings.target
        return TagProjector(self.segment.source, target, sentences, protected_ranges, languages).build_text()

    def _pair_sentences(
        self, joined: str, target_ranges: list[Range]
    ) -> Iterator[tuple[tuple[str, str], Range, Range]]:
        """Return each pair's marked texts and unmarked ranges. Long pairs are split proportionally."""
        sources, targets = list[Range](), list[Range]()
        for pair in zip(self._ranges, target_ranges):
            part_count = max(end - start for start, end in pair) // MAX_ALIGNED_CHARACTERS + 1
            sources += _split_range(self._marked, *pair[0], part_count)
            targets += _split_range(joined, *pair[1], part_count)
        source_texts = (self._marked[start:end] for start, end in sources)
        texts = zip(source_texts, (joined[start:end] for start, end in targets))
        return zip(texts, self._unmark_ranges(self._marked, sources), self._unmark_ranges(joined, targets))

    def _unmark_ranges(self, text: str, ranges: Sequence[Range]) -> Iterator[Range]:
        """Convert `ranges` of `text` to offsets in that text without protection markers."""
        markers = _find_markers(text) if self._protected_indices else []
        for start, end in ranges:
            yield start - bisect_left(markers, start), end - bisect_left(markers, end)


def _split_range(text: str, start: int, end: int, part_count: int) -> Iterator[Range]:
    """Yield `part_count` ranges of about equal length, split after a space where there is one."""
    offsets = [start + (end - start) * index // part_count for index in range(part_count)]
    inner = [text.rfind(" ", previous, offset) + 1 or offset for previous, offset in pairwise(offsets)]
    return pairwise([start, *inner, end])


def _find_markers(text: str) -> list[int]:
    return [match.start() for match in re.finditer(f"[{PROTECT_START}{PROTECT_END}]", text)]


def _unmark_alignment(alignment: Alignment, source: str, target: str) -> Alignment:
    sources = alignment.sources - np.searchsorted(_find_markers(source), alignment.sources)
    targets = alignment.targets - np.searchsorted(_find_markers(target), alignment.targets)
    return Alignment(sources, targets, alignment.weights)


def _is_inside_word(text: str, start: int, end: int) -> bool:
    return text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
