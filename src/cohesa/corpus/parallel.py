"""Two line-aligned files. A line is a sentence, or a window of sentences joined by `_eos`."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from cohesa.corpus.boundaries import DocumentIndex, has_markers, is_marker
from cohesa.corpus.rows import LineError, Row, read_head, read_lines

_SEPARATOR = re.compile(r"(?<!\S)_eos(?!\S)")

LinePair = tuple[int, str, str]


def read_parallel(source: Path, target: Path, index: Path | None = None) -> Iterator[Row]:
    return group_lines(_read_line_pairs(source, target), source, target, index)


def group_lines(pairs: Iterable[LinePair], source: Path, target: Path, index: Path | None) -> Iterator[Row]:
    head = read_head(source)
    if _SEPARATOR.search(head) and not index:
        return _split_windows(pairs, source, target)
    return _group_sentences(pairs, source, target, has_markers(head), DocumentIndex(index) if index else None)


def _read_line_pairs(source: Path, target: Path) -> Iterator[LinePair]:
    lines = zip_longest(read_lines(source), read_lines(target))
    paired_count = 0
    for number, (left, right) in enumerate(lines, 1):
        if left is not None and right is not None:
            paired_count = number
            yield number, left.strip(), right.strip()
        elif (left or right).strip():
            longer, shorter = (source, target) if left else (target, source)
            message = f"{shorter} ends after {paired_count} lines. Give both files the same number of lines."
            raise LineError(longer, number, message)


def _group_sentences(
    pairs: Iterable[LinePair], source: Path, target: Path, uses_markers: bool, index: DocumentIndex | None
) -> Iterator[Row]:
    key = None
    has_text = False
    blank_lines: dict[Path, int] = {}  # per file: the document's first blank line that is paired with text
    for number, left, right in pairs:
        if index and index.is_start(number - 1):
            key = number
        if "<" in (left[:1], right[:1]) and any(is_marker(text, uses_markers) for text in (left, right)):
            for text, path, other_path in (left, source, target), (right, target, source):
                if not is_marker(text, uses_markers):
                    raise LineError(other_path, number, f"{path} lacks this document marker. Align them.")
            key = number
        elif left and right:
            has_text = True
            yield key, left, right
        elif left or right:
            # A misaligned boundary leaves an unpaired blank line in both files; an empty side, in one.
            blank_lines.setdefault(target if left else source, number)
            if len(blank_lines) == 2 and not (uses_markers or index or source == target):
                (first, first_line), (second, _) = blank_lines.items()
                message = f"a document ends here, but at line {number} of {second}. Align the files, or use"
                raise LineError(first, first_line, f"{message} <d> markers if these are empty sentences.")
            yield key, left, right
        elif has_text and not (uses_markers or index):
            key = number
            blank_lines.clear()
    if index:
        index.check_exhausted(source)


def _split_windows(pairs: Iterable[LinePair], source: Path, target: Path) -> Iterator[Row]:
    for number, left, right in pairs:
        if not (left and right):
            if left or right:
                yield number, left, right
            continue
        lefts, rights = _SEPARATOR.split(left), _SEPARATOR.split(right)
        if len(lefts) != len(rights):
            message = f"{len(lefts)} sentences, but {len(rights)} in {target}. Align the _eos separators."
            raise LineError(source, number, message)
        yield from ((number, left.strip(), right.strip()) for left, right in zip(lefts, rights))
