"""Evaluates line-aligned files of references, system outputs and word alignments."""

import os
import re
from collections.abc import Sequence
from itertools import chain, takewhile
from pathlib import Path

from cohesa.corpus import read_side
from cohesa.corpus.boundaries import is_marker
from cohesa.corpus.file_names import normalize_name
from cohesa.corpus.rows import LineError, read_stripped_lines, trim_trailing_blanks
from cohesa.errors import CohesaError
from cohesa.evaluation.aligned import AlignedPair
from cohesa.evaluation.discourse import Documents
from cohesa.evaluation.measures import Evaluator, Settings, split_into_documents
from cohesa.evaluation.pronouns import PRONOUNS
from cohesa.evaluation.report import REFERENCE, Report, format_signature

File = str | os.PathLike[str]

_LINK = re.compile(r"([0-9]{1,6})-([0-9]{1,6})")
_NAME_PART = re.compile(r"(?<=[_/\\])|(?=\.)")


def evaluate_files(
    references: File | Sequence[File],
    hypotheses: File | Sequence[File],
    *,
    target: str | None = None,
    source: str | None = None,
    source_file: File | None = None,
    documents: File | None = None,
    alignments: Sequence[File] = (),
    settings: Settings | None = None,
) -> Report:
    """Files have one sentence per line. `documents` lists each document's zero-based first line.

    `alignments` has one file for the first reference, then one for each hypothesis.
    """
    ref_paths, hyp_paths, link_paths = _to_paths(references), _to_paths(hypotheses), _to_paths(alignments)
    if not (ref_paths and hyp_paths):
        raise CohesaError("There is nothing to compare. Give both --reference and --hypothesis.")
    if link_paths and len(link_paths) != 1 + len(hyp_paths):
        message = f"--alignments needs {1 + len(hyp_paths)} files, not {len(link_paths)}."
        raise CohesaError(f"{message} Give the first reference's, then one for each hypothesis.")
    layout = _LineLayout(ref_paths[0], Path(documents) if documents else None)
    texts = [layout.documents, *map(layout.read, ref_paths[1:])]
    systems = dict(zip(_name_systems(hyp_paths), map(layout.read, hyp_paths)))
    sources = layout.read(Path(source_file)) if source_file else None
    aligned = {}
    if link_paths:
        sides = zip([*link_paths[1:], link_paths[0]], (systems | {REFERENCE: texts[0]}).items())
        aligned = {name: layout.read_links(path, sources, system) for path, (name, system) in sides}
    source, target = source or _infer_language(source_file) or "en", target or _infer_language(ref_paths[0])
    evaluator = Evaluator(settings, source, target, alignable=bool(sources and not aligned))
    report = evaluator.build_report(texts, systems, sources, aligned, layout.has_boundaries)
    corpus = format_signature(references=ref_paths, source_file=source_file, documents=documents)
    outputs = format_signature(files=hyp_paths, source=source, target=target, alignments=link_paths)
    report.signatures = {"Hypotheses": outputs, "Corpus": corpus} | report.signatures
    for name, system in systems.items():
        pairs = zip(chain(*texts[0]), chain(*system))
        if empty_count := sum(bool(text) and not output for text, output in pairs):
            report.notes.append(f"{name} leaves {empty_count} of the sentences empty.")
    return report


class _LineLayout:
    """The sentence lines of the first reference. Other files have the same lines, or only the sentences."""

    def __init__(self, path: Path, index: Path | None) -> None:
        side = read_side(path, index)
        if not side.documents:
            raise CohesaError(f"{path} has no sentences. Check the file.")
        self._path, self._lines = path, trim_trailing_blanks(side.lines)
        self.documents, self.has_boundaries = side.documents, side.has_boundaries
        lines = enumerate(side.lines)
        self._rows = [next(row for row, line in lines if line == text) for text in chain(*side.documents)]

    def read(self, path: Path) -> list[list[str]]:
        return split_into_documents((text for _, text in self._read_sentences(path)), self.documents)

    def read_links(
        self, path: Path, sources: Documents | None, targets: Documents
    ) -> list[list[AlignedPair]]:
        """Read Pharaoh-format pairs such as `0-1`: zero-based indices of whitespace-separated words."""
        sentences = []
        source_texts = chain(*sources or ())
        for (number, line), text in zip(self._read_sentences(path), chain(*targets)):
            source, target, links = next(source_texts, "").split(), text.split(), []
            for pair in line.split():
                if not (link := _LINK.fullmatch(pair)):
                    message = f"{pair[:20]!r} is not an alignment. Write source-target pairs such as 0-1."
                    raise LineError(path, number, message)
                links.append((int(link[1]), int(link[2])))
                if (sources and links[-1][0] >= len(source)) or links[-1][1] >= len(target):
                    message = f"{pair} is past the end of its sentence. Align the same tokenization"
                    raise LineError(path, number, f"{message}, source first, counted from 0.")
            sentences.append(AlignedPair(source, target, links))
        return split_into_documents(sentences, self.documents)

    def _read_sentences(self, path: Path) -> list[tuple[int, str]]:
        """Return (line number, sentence) pairs."""
        lines = read_stripped_lines(path)
        trimmed = trim_trailing_blanks(lines)
        # A shorter file with as many boundaries as the reference has lost sentences.
        boundary_count = sum(not line or is_marker(line, False) for line in trimmed)
        for size in len(trimmed), len(lines):  # The last sentence may be empty.
            if size == len(self._lines):
                self._check_boundaries(path, lines)
                return [(row + 1, lines[row]) for row in self._rows]
            if size == len(self._rows) and boundary_count < len(self._lines) - size:
                return list(enumerate(lines[:size], 1))
        message = f"{path} has {len(trimmed)} lines, but {self._path} has {len(self._lines)}."
        raise CohesaError(f"{message} Give one line for each line of the reference.")

    def _check_boundaries(self, path: Path, lines: list[str]) -> None:
        sentence_rows = set(self._rows)
        for row, (reference_line, line) in enumerate(zip(self._lines, lines)):
            if row in sentence_rows and is_marker(line, False):
                raise LineError(path, row + 1, f"{self._path} lacks this marker. Align them.")
            if row not in sentence_rows and line and not reference_line:
                message = f"text, where a blank line in {self._path} ends a document. Align the files, or"
                raise LineError(path, row + 1, f"{message} give --documents if it is an empty sentence.")


def _to_paths(files: File | Sequence[File]) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))


def _infer_language(file: File | None) -> str | None:
    """Accept only well-known suffixes: `output.mt` is rarely Maltese."""
    suffix = normalize_name(Path(file or "")).removesuffix(".txt").rpartition(".")[2]
    return suffix if suffix in PRONOUNS else None


def _name_systems(paths: list[Path]) -> list[str]:
    """Name each system by its path, without the prefix and suffix common to all `paths`."""
    parts = [_NAME_PART.split(str(path)) for path in paths]
    start = _count_common_prefix(parts)
    end = _count_common_prefix([path_parts[start:][::-1] for path_parts in parts])
    short_names = ["".join(path_parts[start : len(path_parts) - end]).strip("._/\\") for path_parts in parts]
    for names in short_names, [path.name for path in paths]:
        if all(names) and len({*names, REFERENCE}) > len(names):
            return names
    return [f"{number}: {path.name}" for number, path in enumerate(paths, 1)]


def _count_common_prefix(names: list[list[str]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*names))))
