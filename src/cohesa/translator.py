"""The public interface."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from importlib.metadata import version
from itertools import chain, zip_longest
from pathlib import Path
from typing import Self

from cohesa.backends.engine import Engine
from cohesa.backends.native.backend import NativeBackend
from cohesa.backends.protocol import Backend, SupportsScoring
from cohesa.errors import CohesaError
from cohesa.formats import detect_format, get_reader
from cohesa.formats.document import OutputFile, Settings
from cohesa.formats.lines import parse_lines
from cohesa.formats.plain import parse_plain
from cohesa.language.detection import check_source_language
from cohesa.language.formality import FORMALITIES, Formality, supports_formality
from cohesa.model.device import MAX_THREADS, choose_device
from cohesa.pipeline.documents import DocumentTranslator
from cohesa.pipeline.explanation import Explainer, SentenceExplanation
from cohesa.pipeline.file_translation import FileTranslation, translate_parsed_files
from cohesa.pipeline.files import FileJob, Outcome
from cohesa.pipeline.resume_log import open_resume_log
from cohesa.pipeline.sentence import SentenceTranslator, TranslateRequest
from cohesa.pipeline.terminology.glossary import Glossary
from cohesa.pipeline.watch import Watch
from cohesa.systems.model import TranslationModel, resolve_model_name
from cohesa.text.languages import get_base_language, normalize_language_code

MAX_CONTEXT_SIZE, MAX_BEAM_SIZE, MAX_LINE_WIDTH = 32, 64, 1000

FileName = str | os.PathLike[str]
Terms = Glossary | Mapping[str, str] | FileName


class Translator:
    """Translates documents from one language to another. Thread-safe. See docs/python.md."""

    def __init__(
        self,
        source: str = "en",
        target: str = "de",
        model: FileName | TranslationModel | Backend | None = None,
        context: int | None = None,
        beam: int = 4,
        plain: bool = False,
        threads: int | None = None,
        device: str | None = None,
        *,
        precision: str | None = None,
        decoding: str | None = None,
        glossary: Terms | None = None,
        formality: Formality | None = None,
        progress: bool = True,
    ) -> None:
        self.source, self.target = normalize_language_code(source), normalize_language_code(target)
        if self.source == self.target:
            raise CohesaError(f"The source and the target are both {self.source}. Change --from or --to.")
        _check_range("context", context, 0, MAX_CONTEXT_SIZE)
        _check_range("beam", beam, 1, MAX_BEAM_SIZE)
        _check_range("threads", threads, 1, MAX_THREADS)
        self.device = choose_device(device)
        self.progress, self.plain, self.beam = progress, plain, beam
        self.model_name = type(model).__name__  # for reports; a name or path replaces it below
        self._uses_term_memory = not plain and context != 0
        self._set_options(glossary, formality, None)

        if not isinstance(model, Backend):
            if not isinstance(model, TranslationModel):
                model = self.model_name = resolve_model_name(model, self.source, self.target)
            model = NativeBackend(
                model,
                self.source,
                self.target,
                device=self.device,
                context_size=context,
                beam_size=beam,
                plain=plain,
                threads=threads,
                precision=precision,
                decoding=decoding,
            )
            precision = model.precision
        self.precision, self.context = precision, model.info.context_size
        self._backend: Backend = model
        self._engine = Engine(model)
        self._sentence_translator = SentenceTranslator(model, self.source, self.target, plain=plain)

    def with_options(
        self, *, glossary: Terms | None = None, formality: Formality | None = None, watch: Watch | None = None
    ) -> Self:
        """Return a shallow copy with these options replaced. It shares the model and the batches."""
        translator = copy(self)
        translator._set_options(glossary, formality, watch)
        return translator

    def _set_options(self, glossary: Terms | None, formality: Formality | None, watch: Watch | None) -> None:
        if self.plain and (glossary or formality):
            raise CohesaError("--plain is the bare model, with no glossary or formality. Leave one out.")
        if formality not in (None, *FORMALITIES):
            raise CohesaError(f"formality cannot be {formality!r}. Use formal or informal.")
        if formality and not supports_formality(
            get_base_language(self.source), get_base_language(self.target)
        ):
            raise CohesaError("formality works from English to German and French only. Leave it out.")
        self._glossary = Glossary.load(glossary, self.source, self.target) if glossary else None
        self._formality, self._watch = formality, watch

    def translate(self, text: str, *, lines: bool = False) -> str:
        """Translate plain text. With `lines`, each line is a sentence and a blank line ends a document."""
        if not isinstance(text, str):
            raise TypeError("translate takes one string. For lists of sentences, use translate_documents.")
        file = FileTranslation(
            (parse_lines if lines else parse_plain)(text, self.target),
            Settings(self.source, self.target, is_presegmented=lines),
        )
        return self.translate_parsed([file])[0].data.decode()

    def translate_documents(
        self,
        documents: Iterable[Iterable[str]],
        known: Iterable[Iterable[str | None] | None] | None = None,
    ) -> list[list[str]]:
        """Return one translation per sentence. `known[i][j]` is returned unchanged, and used as context."""
        sources = [_to_sentence_list(document) for document in documents]
        if not self.plain:
            check_source_language(list(chain.from_iterable(sources)), "The text", self.source, self.target)
        states = self._create_pipeline().translate_documents(sources, _pad_known(sources, known))
        return [state.get_translations() for state in states]

    def explain(
        self, document: Iterable[str], known: Iterable[str | None] | None = None
    ) -> list[SentenceExplanation]:
        """Translate one document, and attribute each changed word to its cause."""
        sources, pipeline = [_to_sentence_list(document)], self._create_pipeline()
        (state,) = pipeline.translate_documents(sources, _pad_known(sources, [known]))
        return Explainer(pipeline, state).explain_entries()

    def translate_bytes(
        self, data: bytes, name: str, *, format: str | None = None, line_width: int = 42
    ) -> OutputFile:
        """Translate a file's content. `name` determines the format, and is never opened."""
        _check_range("line_width", line_width, 1, MAX_LINE_WIDTH)
        settings = Settings(self.source, self.target, line_width, is_presegmented=format == "lines")
        file = FileTranslation(
            get_reader(format or detect_format(Path(name)))(data, name, settings), settings, name=name
        )
        return self.translate_parsed([file])[0]

    def translate_parsed(self, files: Iterable[FileTranslation]) -> list[OutputFile]:
        """Translate parsed texts or files in shared batches."""
        return [finish() for finish in translate_parsed_files(self._create_pipeline(), list(files))]

    def translate_file(
        self,
        source: FileName,
        target: FileName,
        *,
        format: str | None = None,
        line_width: int = 42,
        export: FileName | None = None,
        corrections: FileName | None = None,
        export_terms: FileName | None = None,
        explain: bool = False,
    ) -> list[str]:
        """Write `target` atomically, and return the warnings."""
        (outcome,) = self.translate_files(
            [(source, target)],
            format=format,
            line_width=line_width,
            export=export,
            corrections=corrections,
            export_terms=export_terms,
            explain=explain,
        )
        if outcome.error:
            raise outcome.error
        return list(outcome.notes)

    def translate_files(
        self,
        files: Iterable[tuple[FileName, FileName]],
        *,
        format: str | None = None,
        line_width: int = 42,
        export: FileName | None = None,
        corrections: FileName | None = None,
        export_terms: FileName | None = None,
        explain: bool = False,
    ) -> list[Outcome]:
        """Translate (source, target) pairs. One file's error does not stop the job, which is resumable."""
        _check_range("line_width", line_width, 1, MAX_LINE_WIDTH)
        job = FileJob(
            [(Path(source), Path(target)) for source, target in files],
            Settings(self.source, self.target, line_width, is_presegmented=format == "lines"),
            format,
            Path(export) if export else None,
            Path(corrections) if corrections else None,
            Path(export_terms) if export_terms else None,
            self._glossary,
        )
        fingerprint = repr(
            (version("cohesa"), self._backend.info.fingerprint, self.source, self.target, self.plain)
        )
        with open_resume_log(self._sentence_translator, fingerprint, job.outputs) as translate:
            return job.run(
                lambda group: translate_parsed_files(self._create_pipeline(translate), group, explain)
            )

    def score(self, pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> list[float]:
        """Return the log-probability of the last target sentence of each (sources, targets) pair."""
        if not isinstance(self._backend, SupportsScoring):
            raise CohesaError("This back end does not support scoring. Choose another model.")
        documents = [(_to_sentence_list(sources), _to_sentence_list(targets)) for sources, targets in pairs]
        for index, (sources, targets) in enumerate(documents):
            if not sources or len(sources) != len(targets):
                raise CohesaError(
                    f"pairs[{index}] has {len(sources)} source and {len(targets)} target sentences. "
                    "Give the same number of each, one or more."
                )
        return self._backend.score_pairs(documents)

    def _create_pipeline(self, translate: TranslateRequest | None = None) -> DocumentTranslator:
        return DocumentTranslator(
            self._engine,
            self._backend,
            translate or self._sentence_translator,
            (self.source, self.target),
            plain=self.plain,
            uses_term_memory=self._uses_term_memory,
            glossary=self._glossary,
            formality=self._formality,
            watch=self._watch or Watch(),
            progress=self.progress,
        )


def _check_range(name: str, value: int | None, minimum: int, maximum: int) -> None:
    if value is not None and not (isinstance(value, int) and minimum <= value <= maximum):
        raise CohesaError(f"{name} cannot be {value!r}. Use an integer from {minimum} to {maximum}.")


def _to_sentence_list(document: Iterable[str]) -> list[str]:
    sentences = list(document)
    if isinstance(document, str) or not all(isinstance(sentence, str) for sentence in sentences):
        raise TypeError('A document is a list of strings, such as ["First sentence.", "Second sentence."].')
    return sentences


def _pad_known(
    sources: list[list[str]], known: Iterable[Iterable[str | None] | None] | None
) -> list[list[str | None]]:
    """Pad `known` with None to the shape of `sources`."""
    results: list[list[str | None]] = []
    for source, known_targets in zip_longest(sources, known or []):
        targets = list(known_targets or [])
        if isinstance(known_targets, str) or not all(isinstance(target, str | None) for target in targets):
            raise TypeError('known holds a list for each document, such as [["Erster Satz.", None]].')
        if source is None or len(targets) > len(source):
            raise CohesaError(
                f"known[{len(results)}] has more translations than its document has sentences. Shorten it."
            )
        results.append(targets + [None] * (len(source) - len(targets)))
    return results
