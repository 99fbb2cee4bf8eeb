"""A file as the web page's rows. The browser holds the state and sends it with each request."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from cohesa.errors import CohesaError
from cohesa.formats.document import OutputFile
from cohesa.pipeline.explanation import SentenceExplanation
from cohesa.server.documents import Upload
from cohesa.text.lines import unwrap_lines
from cohesa.text.placeholders import strip_protection_markers
from cohesa.translator import Translator

type Row = dict[str, Any]


class RejectedCorrectionError(CohesaError):
    def __init__(self, message: str, row_index: int) -> None:
        super().__init__(message)
        self.row_index = row_index


class Review:
    def __init__(
        self,
        translator: Translator,
        upload: Upload,
        user_translations: Sequence[str | None],
        fingerprint: str | None,
    ) -> None:
        """`user_translations` has a string or None for each of the leading rows that are not `fixed`.

        `fingerprint` identifies the segmentation that it refers to. A browser stores rows for weeks,
        and another version of the server may segment the file differently.
        """
        texts = (text and unwrap_lines(text) for text in user_translations)  # preserves no-break spaces
        self.translator = translator
        self._file = upload.build_file_translation(translator, lambda _: next(texts, None))
        self.fingerprint = sha256(json.dumps(self._file.sources).encode()).hexdigest()
        if fingerprint not in (None, self.fingerprint):
            raise CohesaError(f"The segmentation of {upload.path} has changed. Translate it again.")
        self._passages = [passage for passage in self._file.passages for _ in passage.sentences]
        translations = [*document for document in self._file.known]
        editable = (
            index
            for index, passage in enumerate(self._passages)
            if passage.segment.existing_translation is None
        )
        for index, text in zip(editable, user_translations):
            if text is not None and translations[index] is None:
                raise RejectedCorrectionError(f"{upload.path}, {self._file.notes[0]}. Put it back.", index)
        self.pending_count = translations.count(None)

    def build_rows(self, explain: bool) -> list[Row]:
        passages = iter(self._passages)
        rows: list[Row] = []
        for document_index, document in enumerate(self._translate_documents(explain)):
            first_row = len(rows)
            for sentence, passage in zip(document, passages):
                rows.append(
                    {
                        "document": document_index,
                        "place": passage.segment.location,
                        "fixed": passage.segment.existing_translation
                        is not None,  # translated in the input file
                        "source": strip_protection_markers(sentence.source),
                        "translation": strip_protection_markers(sentence.translation),
                        "alone": strip_protection_markers(sentence.alone),
                        "faults": self._file.find_issues(sentence.source, sentence.translation),
                        "changes": list(_serialize_changes(sentence, document, first_row)),
                    }
                )
        return rows

    def write_file(self) -> OutputFile:
        return self.translator.translate_parsed([self._file])[0]

    def _translate_documents(self, explain: bool) -> Iterator[list[SentenceExplanation]]:
        documents = self._file.sources, self._file.known
        if explain:
            return map(self.translator.explain, *documents, strict=False)
        return (
            [SentenceExplanation(source, target, target, []) for source, target in zip(sources, targets)]
            for sources, targets in zip(self._file.sources, self.translator.translate_documents(*documents))
        )


def _serialize_changes(
    sentence: SentenceExplanation, document: list[SentenceExplanation], first_row: int
) -> Iterator[Row]:
    for change in sentence.changes:
        links = [
            {"row": first_row + index, **_to_utf16_range(document[index].translation, start, end)}
            for index, start, end in change.links
        ]
        yield _to_utf16_range(sentence.translation, change.start, change.end) | {
            "cause": change.cause,
            "otherwise": strip_protection_markers(change.otherwise),
            "links": links,
        }


def _to_utf16_range(text: str, start: int, end: int) -> dict[str, int]:
    """Convert offsets in `text` to JavaScript's: UTF-16 code units in the displayed text."""
    start, end = (
        len(strip_protection_markers(text[:offset]).encode("utf-16-le")) // 2 for offset in (start, end)
    )
    return {"start": start, "end": end}
