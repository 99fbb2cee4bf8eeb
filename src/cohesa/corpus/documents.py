"""A parallel corpus in any format, as a stream of documents."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from cohesa.corpus.detection import detect_reader
from cohesa.corpus.rows import Row
from cohesa.errors import CohesaError
from cohesa.text.languages import normalize_language_code

MAX_DOCUMENT_PAIRS = 10_000  # Longer documents are split, which bounds memory if a file has no boundaries.

ParallelDocument = list[tuple[str, str]]

log = logging.getLogger(__name__)


class Corpus:
    """Each iteration rereads the files, and keeps one document in memory.

    `files` lists the files that it reads. `skipped` counts, by reason, the pairs that the latest
    iteration dropped. Malformed data raises CohesaError when the iteration reaches it.
    """

    def __init__(
        self,
        path: Path,
        source: str,
        target: str,
        *,
        target_path: Path | None = None,
        index: Path | None = None,
    ) -> None:
        self.path = Path(path)
        self.source, self.target = normalize_language_code(source), normalize_language_code(target)
        extra_paths = (Path(file) if file else None for file in (target_path, index))
        self._read_rows, self.files = detect_reader(self.path, self.source, self.target, *extra_paths)
        self.skipped: Counter[str] = Counter()
        self._has_warned = False

    def __iter__(self) -> Iterator[ParallelDocument]:
        self.skipped.clear()
        documents_read = pairs_read = 0
        has_boundaries = False
        for key, rows in groupby(self._read_rows(), itemgetter(0)):
            has_boundaries |= key is not None
            valid_pairs = self._filter_pairs(rows)
            while document := list(islice(valid_pairs, MAX_DOCUMENT_PAIRS)):
                documents_read += 1
                pairs_read += len(document)
                yield document
        if not pairs_read:
            reasons = "".join(f"; {count} skipped for {reason}" for reason, count in self.skipped.items())
            message = f"{self.path} has no {self.source}-{self.target} pairs{reasons}."
            raise CohesaError(f"{message} Check the file and the languages.")
        should_warn = pairs_read > 1 and not self._has_warned
        if should_warn and not has_boundaries:
            message = "%s marks no documents, so its %d pairs are read as running text."
            log.warning(message, self.path, pairs_read)
        elif should_warn and documents_read == pairs_read:
            log.warning("Every document in %s is one sentence long, so none has context.", self.path)
        self._has_warned = True

    def _filter_pairs(self, rows: Iterator[Row]) -> Iterator[tuple[str, str]]:
        for _, source, target in rows:
            if source and target:
                yield source, target
            else:
                self.skipped["other languages" if None in (source, target) else "an empty side"] += 1
