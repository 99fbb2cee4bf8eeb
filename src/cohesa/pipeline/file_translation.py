"""Extracts the sentences of a parsed file, and builds the output file from their translations."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from cohesa.formats.document import OutputFile, ParsedFile, Settings
from cohesa.language.checks.quality_checks import QualityIssue, detect_issues
from cohesa.language.detection import check_source_language, is_in_target_language
from cohesa.pipeline.documents import DocumentState, DocumentTranslator
from cohesa.pipeline.explanation import Explainer, SentenceExplanation, format_changes
from cohesa.pipeline.segment import SplitSegment
from cohesa.pipeline.terminology.term_memory import AlignPairs
from cohesa.text.placeholders import strip_protection_markers
from cohesa.text.sentences import has_words

SentencePairs = list[tuple[str, str]]
BuildOutput = Callable[[], OutputFile]
GetCorrection = Callable[[str], str | None]
MAX_EXCERPT_LENGTH = 50  # characters of a sentence in a warning


class FileTranslation:
    def __init__(
        self,
        parsed: ParsedFile,
        settings: Settings,
        get_correction: GetCorrection = lambda _: None,
        *,
        name: str = "The text",
    ) -> None:
        """`get_correction` is called once for each sentence, in order. `name` is for error messages."""
        self._write, self._languages = parsed.write, (settings.source, settings.target)
        documents = [
            [SplitSegment(segment, settings) for segment in document] for document in parsed.documents
        ]
        self.passages = list(chain.from_iterable(documents))
        self.notes: list[str] = []
        self.sources = [
            [text for passage in document for text in passage.sentences] for document in documents
        ]
        check_source_language(list(chain.from_iterable(self.sources)), name, *self._languages)
        self.known = [
            [text for passage in document for text in self._get_known_translations(passage, get_correction)]
            for document in documents
        ]
        self.pairs: SentencePairs = []  # for export; filled by `build_output`
        self.terms: dict[str, str] = {}  # chosen by the term memory

    def _get_known_translations(
        self, passage: SplitSegment, get_correction: GetCorrection
    ) -> Iterator[str | None]:
        for sentence in passage.sentences:
            known = passage.segment.existing_translation
            if (
                known is None
                and (corrected := get_correction(strip_protection_markers(sentence))) is not None
            ):
                known = passage.protect_correction(sentence, corrected)
                if known is None:
                    message = "its correction lacks some code or placeholder, and is not used"
                    self._add_warning(passage, sentence, message)
            yield known

    def add_explanations(self, documents: Sequence[Sequence[SentenceExplanation]]) -> None:
        locations = (passage.segment.location for passage in self.passages for _ in passage.sentences)
        for document in documents:
            document_locations = list(islice(locations, len(document)))
            self.notes += [f"{document_locations[index]}: {text}" for index, text in format_changes(document)]

    def build_output(self, translations: Sequence[Sequence[str]], align_pairs: AlignPairs) -> OutputFile:
        remaining, known = chain.from_iterable(translations), chain.from_iterable(self.known)
        results = [(passage, list(islice(remaining, len(passage.sentences)))) for passage in self.passages]
        for passage, targets in results:
            for sentence, target, known_target in zip(passage.sentences, targets, known):
                if has_words(sentence) and passage.segment.existing_translation is None:
                    self.pairs.append((strip_protection_markers(sentence), strip_protection_markers(target)))
                    if known_target is None and (issues := self.find_issues(sentence, target)):
                        self._add_warning(passage, sentence, ", and ".join(issues))
        tagged_pairs = [pair for passage, targets in results for pair in passage.get_pairs_to_align(targets)]
        alignments = dict(zip(tagged_pairs, align_pairs(tagged_pairs)))
        output = self._write([passage.build_translation(targets, alignments) for passage, targets in results])
        return OutputFile(output.data, [*self.notes, *output.notes])

    def find_issues(self, sentence: str, translation: str) -> tuple[QualityIssue, ...]:
        """Copying a sentence that is already in the target language is not an issue."""
        if sentence == translation and is_in_target_language(sentence, *self._languages):
            return ()
        return detect_issues(sentence, translation, *self._languages)

    def _add_warning(self, passage: SplitSegment, sentence: str, message: str) -> None:
        text = strip_protection_markers(sentence)
        excerpt = text[:MAX_EXCERPT_LENGTH] + "…" * (len(text) > MAX_EXCERPT_LENGTH)
        self.notes.append(f"{passage.segment.location}: {message}: {excerpt!r}")


def translate_parsed_files(
    translator: DocumentTranslator, files: Sequence[FileTranslation], explain: bool = False
) -> list[BuildOutput]:
    """Translate `files` in shared batches. Each returned function builds one output, or raises its error."""

    def finish_file(file: FileTranslation, documents: list[DocumentState]) -> OutputFile:
        translations = [document.get_translations() for document in documents]
        for term, translation in chain.from_iterable(document.terms.items() for document in documents):
            file.terms.setdefault(term, translation)
        if explain:
            file.add_explanations(
                [Explainer(translator, document).explain_entries() for document in documents]
            )
        return file.build_output(translations, translator.align_pairs)

    sources = [document for file in files for document in file.sources]
    known = [document for file in files for document in file.known]
    documents = iter(translator.translate_documents(sources, known))
    return [partial(finish_file, file, list(islice(documents, len(file.sources)))) for file in files]
