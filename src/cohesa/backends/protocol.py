"""The interface between the pipeline and a translation model. Only text crosses it, never a token ID."""

from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from cohesa.errors import CohesaError
from cohesa.language.formality import Formality
from cohesa.text.sentences import has_words

TextPair = tuple[str, str]  # a source text and its translation
Context = tuple[TextPair, ...]  # the preceding sentences, oldest first
DocumentPair = tuple[list[str], list[str]]  # source sentences and as many target sentences


class RequestError(CohesaError):
    """One request failed. The back end can still process others."""


class InputTooLongError(CohesaError):
    """A sentence exceeds the model's maximum length for scoring."""


class Session:
    """Identifies the requests of one call. A back end may use it as a weak key for its caches."""


class DecodingHints(NamedTuple):
    """Set on retries. A back end may ignore any hint, because the pipeline verifies the result."""

    greedy: bool = False
    prefix: str = ""  # the required start of the translation
    banned_words: tuple[str, ...] = ()
    no_repeat_ngram_size: int = 0
    ban_source_ngrams: bool = False  # also apply `no_repeat_ngram_size` to the n-grams of the source


class TranslationRequest(NamedTuple):
    """The result is the translation, or "" if the back end has rejected its model's output."""

    text: str
    context: Context = ()
    terms: tuple[TextPair, ...] = ()  # empty unless `BackendInfo.supports_terms`
    formality: Formality | None = None
    hints: DecodingHints = DecodingHints()
    session: Session | None = None


type DecodeTask[T] = Generator[TranslationRequest, str, T]  # yields each request, and is sent its result


@dataclass(frozen=True)
class BackendInfo:
    fingerprint: str  # changes with anything, other than the request, that affects a result
    context_size: int = 0  # the preceding sentences that the model reads
    source_context_size: int = 0  # the preceding source sentences that a result depends on
    target_context_size: int = 0  # the preceding translations that a result depends on
    max_chunks: int = 32  # the document chunks that are worth translating concurrently
    draft_first: bool = False  # True if a request with context is cheap after the same one without
    supports_terms: bool = False


class RequestProcessor[Request, Result](Protocol):
    """What `Engine` drives. It calls all methods from one thread, inside `activate`."""

    def activate(self) -> AbstractContextManager[object]:
        """Hold resources while there is work. Leaving the context discards all unfinished requests."""
        return nullcontext()

    def has_capacity(self) -> bool:
        """Return True to get more work. The limit is soft: `add_request` must always accept a request."""

    def add_request(self, request_id: int, request: Request) -> None: ...

    def abort_request(self, request_id: int) -> None:
        """Discard an unfinished request. `step` must not return it afterwards."""

    def step(self) -> Sequence[tuple[int, Result | Exception]]:
        """Work or wait briefly, and return the result or error of each request that has finished.

        Raising an exception fails all jobs, as suits a server that is down.
        """


@runtime_checkable
class Backend(RequestProcessor[TranslationRequest, str], Protocol):
    """Translates one language pair. `step` reports a failed request as a `RequestError`."""

    info: BackendInfo

    def needs_context(self, text: str) -> bool:
        return True

    def has_known_words(self, text: str) -> bool:
        """Return False if the model cannot read any word of `text`, which is then copied."""
        return has_words(text)

    def exceeds_max_length(self, text: str) -> bool:
        """Return True if `text` must be split before it is translated."""
        return False

    def is_rare_word(self, word: str) -> bool:
        """Return True if the source noun `word` is rare enough to be a term by itself."""
        return False


@runtime_checkable
class SupportsScoring(Protocol):
    def score_pairs(self, pairs: Sequence[DocumentPair]) -> list[float]:
        """Return the log-probability of each last target sentence, or raise `InputTooLongError`.

        Thread-safe, and callable from inside a task.
        """


class Alignment(NamedTuple):
    """Soft alignment between the spans of a source and those of its translation."""

    sources: np.ndarray  # [source spans], the character offset of each center
    targets: np.ndarray  # [target spans], the character offset of each center
    weights: np.ndarray  # [target spans, source spans]

    @classmethod
    def diagonal(cls, source: str, target: str) -> Self:
        """Return the monotonic alignment, which is the fallback when a model provides none."""
        span_count = max(1, min(len(target), 256))
        centers = (np.arange(span_count) + 0.5) / span_count
        return cls(centers * len(source), centers * len(target), np.eye(span_count))


@runtime_checkable
class SupportsAlignment(Protocol):
    def align_pairs(self, pairs: Sequence[TextPair]) -> list[Alignment]:
        """The translations need not be the model's output. Called on the engine's thread."""


def try_score_pairs(backend: Backend, pairs: Sequence[DocumentPair]) -> list[float]:
    """Return [] if `backend` does not support scoring, or if a sentence is too long."""
    if isinstance(backend, SupportsScoring):
        with suppress(InputTooLongError):
            return backend.score_pairs(pairs)
    return []
