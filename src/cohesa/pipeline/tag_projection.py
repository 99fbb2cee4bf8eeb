"""Projects inline tags from a source onto its translation, through the word alignment."""

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cohesa.backends.protocol import Alignment
from cohesa.cohesion.words import stop_words
from cohesa.formats.document import Text
from cohesa.formats.drop_caps import INITIAL_LETTER, find_drop_caps
from cohesa.text.languages import get_base_language
from cohesa.text.placeholders import PROTECTED
from cohesa.text.typography import QUOTES

Range = tuple[int, int]
STOP_WORD_WEIGHT = 0.1  # Auxiliaries and articles attend to their head word, but must not take its tag.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+['’]?|\S")


class AlignedSentence(NamedTuple):
    source: Range
    target: Range
    alignment: Alignment  # offsets are relative to the sentence


class _WordTokens(NamedTuple):
    """The words of one target sentence."""

    tokens: np.ndarray  # [2, words], the indices of the target tokens that represent each word
    is_stop_word: np.ndarray  # [words]


class TagOrderError(Exception):
    """The translation reorders protected spans so that their enclosing tags would overlap."""


class TagProjector:
    """Operates on target words. A word range is (first index, last index + 1)."""

    def __init__(
        self,
        source: Text,
        target: str,
        sentences: Sequence[AlignedSentence],
        protected: dict[int, Range],
        languages: tuple[str, str],
    ) -> None:
        """`protected` maps the index of each protected span to its character range in `target`."""
        self.source, self.target, self.sentences = source, target, sentences
        self.source_stop_words, self.target_stop_words = (
            stop_words(get_base_language(code)) for code in languages
        )
        self.children: dict[int | None, list[int]] = {}
        for index, span in enumerate(source.spans):
            self.children.setdefault(span.parent, []).append(index)
        self.words = self._split_target(protected)
        self.drop_caps = find_drop_caps(source)
        initial = INITIAL_LETTER.match(target) if self.drop_caps else None
        if initial and any(start < initial.end() for start, _ in protected.values()):
            initial = None
        if initial:
            self._split_word(initial.end())
        self.starts = [start for start, _ in self.words]
        self.required_ranges: dict[int, Range] = {}  # by span index, the words that the span must contain
        for index, (start, _) in protected.items():
            self._require_word(index, bisect_left(self.starts, start))
        self.lead_ins: list[int] = []  # the spans that continue the word of a drop cap, often in small caps
        if initial:
            self._require_initial(initial.span(1), protected)
        self.word_tokens = [self._index_tokens(sentence) for sentence in sentences]
        self.spans = list(source.spans)
        self._project_children(None, (0, len(source.text)), (0, len(self.words)), (0, len(target)))

    def build_text(self) -> Text:
        """Return the target with its spans. A lead-in that the source writes in uppercase stays so."""
        text = self.target
        for index in self.lead_ins:
            start, end = self.spans[index][:2]
            has_protected = any(span.is_protected and start <= span.start < end for span in self.spans)
            is_uppercase = self.source.text[slice(*self.source.spans[index][:2])].isupper()
            if is_uppercase and not has_protected and not PROTECTED.search(text[start:end]):
                letters = (char.upper() if len(char.upper()) == 1 else char for char in text[start:end])
                text = text[:start] + "".join(letters) + text[end:]
        return Text(text, tuple(self.spans))

    def _split_target(self, protected: dict[int, Range]) -> list[Range]:
        """A protected span is one word. A copied word such as H2O is split at its source tag boundaries."""
        edges = sorted({edge for span in self.source.spans for edge in span[:2]})
        splits_by_word = {}
        for word in _WORD.finditer(self.source.text):
            if inner := edges[bisect_right(edges, word.start()) : bisect_left(edges, word.end())]:
                splits_by_word[word[0]] = [edge - word.start() for edge in inner]
        words: list[Range] = []
        position = 0
        for start, end in [*sorted(protected.values()), (len(self.target), len(self.target))]:
            for word in _WORD.finditer(self.target, position, start):
                offsets = 0, *splits_by_word.get(word[0], ()), len(word[0])
                words += pairwise(word.start() + offset for offset in offsets)
            words += [(start, end)] * (start < end)
            position = end
        return words

    def _split_word(self, offset: int) -> None:
        index = bisect_left(self.words, (offset, 0)) - 1
        start, end = self.words[index]
        if offset < end:
            self.words[index : index + 1] = (start, offset), (offset, end)

    def _require_word(self, index: int | None, word: int) -> None:
        """Extend the required ranges of span `index` and of its ancestors to `word`."""
        while index is not None:
            first, end = self.required_ranges.get(index, (word, word + 1))
            self.required_ranges[index] = min(first, word), max(end, word + 1)
            index = self.source.spans[index].parent

    def _require_initial(self, letter: Range, protected: dict[int, Range]) -> None:
        """Anchor the drop caps at the target range `letter`, and their lead-ins at the next word."""
        spans = self.source.spans
        first, following = bisect_right(self.starts, letter[0]) - 1, bisect_left(self.starts, letter[1])
        for index in self.drop_caps:
            self._require_word(index, first if spans[index].start else 0)
            self._require_word(index, following - 1)
        cap_end = max(spans[index].end for index in self.drop_caps)
        if following < len(self.words) and self.words[following] not in protected.values():
            indices = (index for index, span in enumerate(spans) if span.start == cap_end < span.end)
            self.lead_ins = [index for index in indices if not spans[index].is_protected]
        for index in self.lead_ins:
            self._require_word(index, following)

    def _index_tokens(self, sentence: AlignedSentence) -> _WordTokens:
        start, end = sentence.target
        words = self.words[bisect_left(self.starts, start) : bisect_left(self.starts, end)]
        first, last = sentence.alignment.targets.searchsorted(np.reshape(words, (-1, 2)).T - start)
        # A word's first tokens attend to its source word; later ones are diffuse.
        tokens = np.where(first < last, [first, np.minimum(first + 1, last - 1)], np.maximum(first - 1, 0))
        is_stop_word = [self.target[slice(*word)].lower() in self.target_stop_words for word in words]
        return _WordTokens(tokens, np.array(is_stop_word, bool))

    def _project_children(self, parent: int | None, source: Range, words: Range, target_range: Range) -> None:
        spans, children = self.source.spans, self.children.get(parent, [])
        required = self.required_ranges
        child_ranges = {child: required[child] for child in children if child in required}
        occupied = sorted(child_ranges.values())
        if any(first[1] > second[0] for first, second in pairwise(occupied)):
            raise TagOrderError
        for child in children:
            is_fixed = spans[child].is_protected or child in self.drop_caps
            if not is_fixed and self.source.text[slice(*spans[child][:2])].strip():
                if child in child_ranges:
                    del occupied[bisect_left(occupied, child_ranges[child])]
                covers_parent = spans[child][:2] == source and not occupied
                if best_range := words if covers_parent else self._find_best_range(child, words, occupied):
                    child_ranges[child] = best_range
                    insort(occupied, best_range)
        for child in children:
            first, end = child_ranges.get(child, (0, 0))
            if first < end:
                start, stop = self.words[first][0], self.words[end - 1][1]
            else:
                start = stop = self._project_offset(spans[child].start, source, words, target_range, occupied)
            self.spans[child] = spans[child]._replace(start=start, end=stop)
            self._project_children(child, (spans[child].start, spans[child].end), (first, end), (start, stop))

    def _find_best_range(self, index: int, bounds: Range, occupied: list[Range]) -> Range | None:
        """Return the unoccupied word range with the maximum total gain for span `index`."""
        span, required = self.source.spans[index], self.required_ranges.get(index)
        offset, gains = self._compute_gains(span.start, span.end)
        text = self.source.text[span.start : span.end]
        gains += [self.target[slice(*word)] == text for word in self.words[offset : offset + len(gains)]]
        if text[-1].isalnum():  # A closing quotation mark attends to the word before it.
            gains[[self.target[start] in QUOTES for start in self.starts[offset : offset + len(gains)]]] = -1
        prefix_sums = [0.0, *gains.cumsum().tolist()]
        nearby = _find_overlapping(occupied, offset, offset + len(gains))
        boundaries = [bounds[0], *(boundary for other in nearby for boundary in other), bounds[1]]
        best_gain, best_range = -np.inf, required
        for low, high in zip(boundaries[::2], boundaries[1::2]):
            low, high = max(low, offset), min(high, offset + len(gains))
            if required and not low <= required[0] < required[1] <= high:
                continue
            first = low
            for end in range(low + 1, high + 1):
                can_start = not required or end - 1 <= required[0]
                if can_start and prefix_sums[end - 1 - offset] <= prefix_sums[first - offset]:
                    first = end - 1
                gain = prefix_sums[end - offset] - prefix_sums[first - offset]
                if (not required or end >= required[1]) and gain > best_gain:
                    best_gain, best_range = gain, (first, end)
        return best_range

    def _project_offset(
        self, source_offset: int, source: Range, words: Range, target_range: Range, occupied: list[Range]
    ) -> int:
        if source_offset <= source[0] or source_offset >= source[1] or words[0] == words[1]:
            return target_range[source_offset > source[0]]
        offset, gains = self._compute_gains(0, source_offset, anchor=source_offset)
        word = offset + int(np.concatenate([[0], gains.cumsum()]).argmax())
        word = min(max(word, words[0]), words[1])
        for first, end in _find_overlapping(occupied, word, word):
            word = first if word - first < end - word else end
        attaches_right = self.source.text[source_offset - 1].isspace() or word == words[0]
        return self.words[word][0] if attaches_right and word < words[1] else self.words[word - 1][1]

    def _compute_gains(self, start: int, end: int, anchor: int | None = None) -> tuple[int, np.ndarray]:
        """Return a word index, and the gains [words] from there: 1 if aligned to `start:end`, -1 if not."""
        offset = start if anchor is None else anchor - 1
        low = bisect_right(self.sentences, offset, key=lambda sentence: sentence.source[1])
        low = min(low, len(self.sentences) - 1)
        high = max(bisect_left(self.sentences, end, key=lambda sentence: sentence.source[0]), low + 1)
        span_text, gains = self.source.text[start:end].lower(), []
        is_content_word = anchor is None and span_text.isalpha() and span_text not in self.source_stop_words
        for sentence, (tokens, is_stop_word) in zip(self.sentences[low:high], self.word_tokens[low:high]):
            sources, weights = sentence.source[0] + sentence.alignment.sources, sentence.alignment.weights
            ratios = weights[:, (start <= sources) & (sources < end)].sum(1) / weights.sum(1).clip(1e-9)
            scale = np.where(is_stop_word & is_content_word, STOP_WORD_WEIGHT, 1)
            gains.append(2 * ratios[tokens].mean(0) * scale - 1)
        return bisect_left(self.starts, self.sentences[low].target[0]), np.concatenate(gains)


def _find_overlapping(ranges: list[Range], start: int, end: int) -> list[Range]:
    """Return the `ranges` that end after `start` and start before `end`. They are sorted and disjoint."""
    first = bisect_right(ranges, start, key=lambda bounds: bounds[1])
    return ranges[first : bisect_left(ranges, end, key=lambda bounds: bounds[0])]
