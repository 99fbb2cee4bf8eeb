"""Translates lists of sentences. A second pass makes terms and names consistent across each document."""

from collections.abc import Callable, Sequence, Set
from functools import partial
from itertools import batched

from tqdm import tqdm

from cohesa.backends.engine import Engine
from cohesa.backends.protocol import (
    Alignment,
    Backend,
    Context,
    DecodeTask,
    RequestError,
    Session,
    SupportsAlignment,
    TextPair,
    TranslationRequest,
)
from cohesa.language.detection import is_in_target_language
from cohesa.language.formality import Formality
from cohesa.pipeline.scheduler import DocumentScheduler, Translate, schedule_chunks
from cohesa.pipeline.sentence import TranslateRequest, has_wrong_formality
from cohesa.pipeline.speech import translate_tagged_speech
from cohesa.pipeline.terminology.glossary import Glossary
from cohesa.pipeline.terminology.name_substitution import translate_with_names
from cohesa.pipeline.terminology.names import find_translated_names
from cohesa.pipeline.terminology.term_injection import TermInjector
from cohesa.pipeline.terminology.term_memory import TermMemory
from cohesa.pipeline.terminology.terms import TermMatch
from cohesa.pipeline.watch import Watch
from cohesa.text.languages import get_base_language
from cohesa.text.numbers.localization import localize_entries
from cohesa.text.sentences import has_words
from cohesa.text.typesetting import NormalizedSentence, normalize_quotes, typeset_translation

PROGRESS_DELAY = 1.0  # seconds
ALIGNMENT_BATCH_SIZE = 24  # sentences

Languages = tuple[str, str]  # source and target


class DocumentState:
    """`sources`, `known`, `targets` and `term_matches` cover only the entries that the model translates."""

    def __init__(
        self, entries: Sequence[str], known: Sequence[str | None], languages: Languages | None
    ) -> None:
        """Without `languages`, the entries and the model's output stay raw."""
        self.entries, self._known_entries, self._languages = entries, known, languages
        self._normalized = (
            normalize_quotes(entries, *languages) if languages else list(map(NormalizedSentence, entries))
        )
        texts = [sentence.text for sentence in self._normalized]
        self._localized = localize_entries(texts, *languages) if languages else texts
        self._copied_indices = {
            index
            for index, text in enumerate(entries)
            if languages and known[index] is None and is_in_target_language(text, *languages)
        }
        # Other entries need no model, and must not displace real sentences from the context.
        self.entry_indices = [
            index
            for index, text in enumerate(entries)
            if has_words(text) and index not in self._copied_indices
        ]
        self.sources = [texts[index] for index in self.entry_indices]
        self.known = [known[index] for index in self.entry_indices]
        self.targets: list[str] = []  # before typesetting
        self.term_matches: dict[int, list[TermMatch]] = {}
        self.names: frozenset[str] = frozenset()  # that the first pass translated, and should have copied
        self.terms: dict[str, str] = {}  # chosen by the term memory
        self.error: RequestError | None = None

    def get_translations(self) -> list[str]:
        """Return one translation for each entry, or raise the error of a failed request."""
        if self.error:
            raise self.error
        targets = dict(zip(self.entry_indices, self.targets))
        return [self.format_translation(index, targets.get(index)) for index in range(len(self.entries))]

    def format_translation(self, index: int, target: str | None) -> str:
        """Return the output for `entries[index]`. `target` is None if the model has not translated it."""
        if (known := self._known_entries[index]) is not None:
            return known
        if not self._languages or index in self._copied_indices:
            return self.entries[index] if target is None else target
        if target is None:
            target = self._localized[index]
        return typeset_translation(target, self._normalized[index], self._languages[1])


class DocumentTranslator:
    """The state of one call. No sentence is translated twice in the same context, or aligned twice."""

    def __init__(
        self,
        engine: Engine[TranslationRequest, str],
        backend: Backend,
        translate_request: TranslateRequest,
        languages: Languages,
        *,
        plain: bool,
        uses_term_memory: bool,
        glossary: Glossary | None,
        formality: Formality | None,
        watch: Watch,
        progress: bool,
    ) -> None:
        self.engine, self.backend, self.watch, self.formality = engine, backend, watch, formality
        self.source_language, self.target_language = map(get_base_language, languages)
        self._translate_request, self._languages = translate_request, None if plain else languages
        self._uses_term_memory, self._glossary, self._progress = uses_term_memory, glossary, progress
        self._term_injector = TermInjector(backend, self.target_language)
        self._session = Session()
        self._translation_cache: dict[TranslationRequest, str] = {}
        self._alignment_cache: dict[TextPair, Alignment] = {}

    def translate_documents(
        self, sources: Sequence[Sequence[str]], known: Sequence[Sequence[str | None]]
    ) -> list[DocumentState]:
        """`known` has the shape of `sources`. A failed request sets `error` on its document only."""
        documents = [DocumentState(*pair, self._languages) for pair in zip(sources, known)]
        if self._glossary:
            for document in documents:
                document.term_matches = dict(enumerate(map(self._glossary.find_matches, document.sources)))
        total = sum(document.known.count(None) for document in documents)
        self.watch.total += total
        disable = None if self._progress else True  # None: shown on terminals only
        with tqdm(total=total, unit=" sentences", delay=PROGRESS_DELAY, leave=False, disable=disable) as bar:

            def update_progress() -> None:
                bar.update()
                self.watch.done += 1

            self._run_pass(documents, update_progress)
            if inconsistent := [document for document in documents if self._resolve_terms(document)]:
                self._run_pass(inconsistent, lambda: None)
        return documents

    def translate_sentence(
        self,
        text: str,
        context: Context,
        matches: Sequence[TermMatch],
        formality: Formality | None,
        names: Set[str] = frozenset(),
    ) -> DecodeTask[str]:
        terms = tuple((text[match.start : match.end], match.target) for match in matches)
        template = TranslationRequest(
            text, context, terms if self.backend.info.supports_terms else (), formality, session=self._session
        )
        translate: Translate = partial(self._translate_cached, template)
        if names:
            translate = partial(translate_with_names, translate, names, self.source_language)
        if self._languages:
            translate = partial(translate_tagged_speech, translate)
        return self._term_injector.translate_with_terms(translate, text, context, matches)

    def align_pairs(self, pairs: Sequence[TextPair]) -> list[Alignment]:
        """Return diagonal alignments if the back end does not support alignment."""
        if not isinstance(self.backend, SupportsAlignment):
            return [Alignment.diagonal(*pair) for pair in pairs]
        missing_pairs = (pair for pair in dict.fromkeys(pairs) if pair not in self._alignment_cache)
        for batch in batched(missing_pairs, ALIGNMENT_BATCH_SIZE):
            alignments = self.engine.call_between_steps(partial(self.backend.align_pairs, batch))
            self._alignment_cache.update(zip(batch, alignments))
        return [self._alignment_cache[pair] for pair in pairs]

    def create_scheduler(
        self, document: DocumentState, on_sentence: Callable[[], None] = lambda: None
    ) -> DocumentScheduler:
        info = self.backend.info
        return DocumentScheduler(
            document.sources,
            document.known,
            info.source_context_size,
            partial(self._translate_index, document),
            on_sentence,
            target_context_size=info.target_context_size,
            initial_targets=document.targets,
            needs_context=self.backend.needs_context,
            draft_first=info.draft_first,
        )

    def _run_pass(self, documents: list[DocumentState], on_sentence: Callable[[], None]) -> None:
        schedulers = [self.create_scheduler(document, on_sentence) for document in documents]
        self.watch.run_tasks(self.engine, schedule_chunks(schedulers, self.backend.info.max_chunks))
        for document, scheduler in zip(documents, schedulers):
            document.targets = [target or "" for target in scheduler.targets]

    def _translate_index(self, document: DocumentState, index: int, context: Context) -> DecodeTask[str]:
        if not document.error:
            text, matches = document.sources[index], document.term_matches.get(index, [])
            try:
                return (
                    yield from self.translate_sentence(text, context, matches, self.formality, document.names)
                )
            except RequestError as error:
                document.error = error
        return ""

    def _translate_cached(self, template: TranslationRequest, text: str, context: Context) -> DecodeTask[str]:
        request, cache = template._replace(text=text, context=context), self._translation_cache
        if request not in cache:
            unconstrained = request.formality and cache.get(request._replace(formality=None))
            if unconstrained and not has_wrong_formality(request, unconstrained, self.target_language):
                cache[request] = unconstrained
            else:
                cache[request] = yield from self._translate_request(request)
        return cache[request]

    def _resolve_terms(self, document: DocumentState) -> bool:
        """Set the names and terms of `document`. Return True if it needs a second pass."""
        if not self._uses_term_memory or document.error:
            return False
        self.watch.raise_if_cancelled()
        languages = self.source_language, self.target_language
        document.names = find_translated_names(document.sources, document.targets, document.known, *languages)
        if len(document.sources) < 2:
            return bool(document.names)
        align_pairs = self.align_pairs if isinstance(self.backend, SupportsAlignment) else None
        memory = TermMemory(*languages, self.backend.is_rare_word, align_pairs)
        document.terms, memory_matches = memory.resolve_terms(
            document.sources, document.targets, document.names
        )
        for index, matches in memory_matches.items():
            glossary_matches = document.term_matches.get(index, [])
            document.term_matches[index] = glossary_matches + [
                match._replace(is_user_supplied=document.known[match.origin_index or 0] is not None)
                for match in matches
                if all(match.end <= other.start or other.end <= match.start for other in glossary_matches)
            ]
        return bool(memory_matches or document.names)
