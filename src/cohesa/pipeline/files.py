"""Translates many files as one job, in shared batches. A failing file does not stop the others."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cohesa.errors import CohesaError
from cohesa.formats import detect_format, get_reader
from cohesa.formats.document import Settings
from cohesa.pipeline.corrections import Corrections
from cohesa.pipeline.exports import PairExport, TermExport
from cohesa.pipeline.file_translation import BuildOutput, FileTranslation, SentencePairs
from cohesa.pipeline.terminology.glossary import Glossary
from cohesa.text.files import (
    STDIO_PATH,
    DiskFullError,
    check_outputs,
    get_display_name,
    is_same_file,
    read_bytes,
    report_write_errors,
    write_atomically,
)

GROUP_SENTENCE_COUNT = 10_000  # sentences that are read before any is translated


@dataclass
class Outcome:
    source: Path
    target: Path
    notes: Sequence[str] = ()  # warnings, each with its location in the file
    error: CohesaError | None = None  # If set, `target` was not written.
    pairs: SentencePairs = field(default_factory=list, repr=False)  # set only for an export


class FileJob:
    def __init__(
        self,
        files: Sequence[tuple[Path, Path]],
        settings: Settings,
        format: str | None,
        export: Path | None,
        corrections: Path | None,
        export_terms: Path | None = None,
        glossary: Glossary | None = None,
    ) -> None:
        self.outcomes = [Outcome(*pair) for pair in files]
        self.settings = settings
        self._reader = get_reader(format) if format else None
        self.outputs = [target for _, target in files if target != STDIO_PATH]
        glossary_path = glossary.path if glossary else None
        updates_corrections = is_same_file(export, corrections)
        updates_glossary = is_same_file(export_terms, glossary_path)
        inputs = [source for source, _ in files]
        read_only = None if updates_corrections else corrections, None if updates_glossary else glossary_path
        check_outputs([*self.outputs, *filter(None, [export, export_terms])], [*inputs, *read_only])
        self.export = PairExport(export, corrections, settings) if export else None
        self.export_terms = TermExport(export_terms, glossary, settings) if export_terms else None
        if corrections and updates_corrections and not corrections.exists():
            corrections = None  # the first run creates it
        self.corrections = Corrections(corrections, settings) if corrections else None

    def run(self, translate: Callable[[list[FileTranslation]], list[BuildOutput]]) -> list[Outcome]:
        for group in self._read_groups():
            for (outcome, translation), finish in zip(
                group, translate([translation for _, translation in group])
            ):
                try:
                    data, outcome.notes = finish()
                    _write_output(outcome.target, data)
                except DiskFullError:
                    raise  # aborts the job, which keeps its resume log
                except CohesaError as error:
                    outcome.error = error
                    continue
                outcome.pairs = translation.pairs if self.export else []
                if self.export_terms:
                    self.export_terms.add_terms(translation.terms)
        completed = [(str(outcome.source), outcome.pairs) for outcome in self.outcomes if not outcome.error]
        if self.export and completed:
            self.export.write(completed)
        if self.export_terms:
            self.export_terms.write()
        return self.outcomes

    def _read_groups(self) -> Iterator[list[tuple[Outcome, FileTranslation]]]:
        group, sentence_count = [], 0
        for outcome in self.outcomes:
            try:
                translation = self._read_file(outcome.source)
            except CohesaError as error:
                outcome.error = error
                continue
            group.append((outcome, translation))
            sentence_count += sum(map(len, translation.sources))
            if sentence_count >= GROUP_SENTENCE_COUNT:
                yield group
                group, sentence_count = [], 0
        yield group

    def _read_file(self, source: Path) -> FileTranslation:
        read_document = self._reader or get_reader(detect_format(source))
        parsed = read_document(read_bytes(source), get_display_name(source), self.settings)
        if self.corrections:
            lookup = self.corrections.create_lookup(str(source))
            return FileTranslation(parsed, self.settings, lookup, name=get_display_name(source))
        return FileTranslation(parsed, self.settings, name=get_display_name(source))


def _write_output(target: Path, data: bytes) -> None:
    if target == STDIO_PATH:
        with report_write_errors("standard output"):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    else:
        write_atomically(target, data)
