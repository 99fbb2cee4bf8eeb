"""The `Backend` for Cohesa's own Transformer: converts text requests to token-level searches, and back."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import torch

from cohesa.backends.native.beam import SearchOutput, SearchRequest
from cohesa.backends.native.cross_attention import get_middle_heads
from cohesa.backends.native.drafts import DraftGenerator
from cohesa.backends.native.hallucination import HallucinationDetector
from cohesa.backends.native.input_builder import MAX_LENGTH_RATIO, InputBuilder
from cohesa.backends.native.logits_processors import build_logits_processors
from cohesa.backends.native.scoring import score_documents
from cohesa.backends.native.searcher import BeamSearcher, SearchTask
from cohesa.backends.native.unknown_tokens import replace_unk
from cohesa.backends.native.word_alignment import compute_alignments
from cohesa.backends.protocol import (
    Alignment,
    Backend,
    BackendInfo,
    DocumentPair,
    RequestError,
    Session,
    TextPair,
    TranslationRequest,
)
from cohesa.systems.guided import Guided
from cohesa.systems.loader import load_for_inference
from cohesa.systems.model import TranslationModel, get_weights_fingerprint
from cohesa.text.languages import get_base_language
from cohesa.text.sentences import has_words

MAX_SOURCE_TOKENS, MAX_PLAIN_SOURCE_TOKENS = 80, 128  # Models omit parts of longer sentences.
COMMON_TOKEN_COUNT = 6000  # Vocabularies are sorted by frequency, so lower IDs are common words.

log = logging.getLogger(__name__)


class NativeBackend(Backend):
    """Ignores `request.terms` and `request.formality`: the pipeline's retries enforce both."""

    def __init__(
        self,
        model: str | TranslationModel,
        source: str,
        target: str,
        *,
        device: torch.device,
        context_size: int | None = None,
        beam_size: int = 4,
        plain: bool = False,
        threads: int | None = None,
        precision: str | None = None,
        decoding: str | None = None,
    ) -> None:
        """A `TranslationModel` is never modified. With `plain`, no output is rejected."""
        self.model, self.precision = load_for_inference(
            model if isinstance(model, str) else _copy_modules(model), device, precision, decoding
        )
        if not self.model.system.uses_context:
            if context_size:
                self.model.system = Guided(self.model.transformer.architecture, self.model.vocabulary.end)
            elif context_size is None:
                name = model if isinstance(model, str) else self.model.config.base
                log.warning("%s has no context training. Try --context 1, which needs none.", name)
        self.input_builder = builder = InputBuilder(self.model, source, target, context_size)
        self.searcher = BeamSearcher(self.model, threads or torch.get_num_threads())
        weights = get_weights_fingerprint(model) if isinstance(model, str) else None
        self.info = BackendInfo(
            repr((self.model.config, weights, beam_size, self.precision, builder.context_size)),
            builder.context_size,
            builder.source_context_size,
            builder.context_size * self.model.system.uses_target_context,
            self.searcher.capacity.max_chunks,
            draft_first=self.model.system.is_logit_bias_only,
        )
        self._beam_size, self._plain, self._target_language = beam_size, plain, get_base_language(target)
        self._max_source_tokens = min(
            MAX_PLAIN_SOURCE_TOKENS if plain else MAX_SOURCE_TOKENS,
            builder.max_positions // (MAX_LENGTH_RATIO + 1),
        )
        self._encode_source = lru_cache(1)(builder.tokenizer.source.encode)  # Calls come in pairs.
        self._session_caches = WeakKeyDictionary[Session, tuple[DraftGenerator, HallucinationDetector]]()
        self._tasks: dict[int, SearchTask[str]] = {}
        self._results: dict[int, str | Exception] = {}  # not yet returned by `step`

    def needs_context(self, text: str) -> bool:
        return self.input_builder.needs_context(text)

    def has_known_words(self, text: str) -> bool:
        return has_words(self.input_builder.tokenizer.source.decode(self._encode_source(text)))

    def exceeds_max_length(self, text: str) -> bool:
        return len(self._encode_source(text)) > self._max_source_tokens

    def is_rare_word(self, word: str) -> bool:
        tokens = self._encode_source(word)
        return len(tokens) > 1 or tokens[0] >= COMMON_TOKEN_COUNT

    def score_pairs(self, pairs: Sequence[DocumentPair]) -> list[float]:
        drafts = DraftGenerator(self.model, self.input_builder, self._beam_size)
        return score_documents(self.searcher, drafts, pairs)

    def align_pairs(self, pairs: Sequence[TextPair]) -> list[Alignment]:
        return compute_alignments(self.model, self.input_builder, pairs)

    @contextmanager
    def activate(self) -> Iterator[None]:
        try:
            with self.searcher.activate():
                yield
        finally:
            self._tasks, self._results = {}, {}

    def has_capacity(self) -> bool:
        """A request that was answered from the draft cache may be followed by one that needs KV cache."""
        return not self._results and self.searcher.has_capacity()

    def add_request(self, request_id: int, request: TranslationRequest) -> None:
        self._resume_task(request_id, self._translate_request(request), None)

    def abort_request(self, request_id: int) -> None:
        self._results.pop(request_id, None)
        if self._tasks.pop(request_id, None):
            self.searcher.abort_request(request_id)

    def step(self) -> list[tuple[int, str | Exception]]:
        if not self._results:
            for request_id, output in self.searcher.step():
                self._resume_task(request_id, self._tasks.pop(request_id), output)
        results, self._results = self._results, {}
        return list(results.items())

    def _resume_task(
        self, request_id: int, task: SearchTask[str], output: SearchOutput | Exception | None
    ) -> None:
        try:
            if isinstance(output, Exception):
                raise output
            self.searcher.add_request(request_id, next(task) if output is None else task.send(output))
            self._tasks[request_id] = task
        except StopIteration as stop:
            self._results[request_id] = stop.value
        except Exception as cause:
            reason = str(cause).partition("\n")[0]
            error = RequestError(f"The model failed on a sentence: {type(cause).__name__}: {reason}")
            error.__cause__ = cause
            self._results[request_id] = error

    def _translate_request(self, request: TranslationRequest) -> SearchTask[str]:
        builder, tokenizer = self.input_builder, self.input_builder.tokenizer
        if (session := request.session or Session()) not in self._session_caches:
            self._session_caches[session] = (
                DraftGenerator(self.model, builder, self._beam_size),
                HallucinationDetector(self.model),
            )
        drafts, detector = self._session_caches[session]
        model_input = builder.build_input(
            request.text, (builder.encode_pair(*pair) for pair in request.context)
        )
        output = yield from drafts.decode_request(
            SearchRequest(
                model_input,
                1 if request.hints.greedy else self._beam_size,
                builder.get_max_new_tokens(model_input.source),
                build_logits_processors(request, tokenizer.target),
                alignment_heads=get_middle_heads(self.model)
                if tokenizer.source.unknown in model_input.source
                else (),
            )
        )
        if not self._plain and (not output.is_complete or detector.is_hallucination(model_input, output)):
            return ""
        return replace_unk(request.text, output.tokens, output.alignment, tokenizer, self._target_language)


def _copy_modules(model: TranslationModel) -> TranslationModel:
    """Copy the module tree, but share the tensor storage: casting replaces tensors, and writes to none."""
    memo: dict[int, Any] = {id(value): value for value in (model.vocabulary, *model.buffers())}
    for parameter in model.parameters():
        memo[id(parameter)] = torch.nn.Parameter(parameter.detach(), requires_grad=False)
    return deepcopy(model, memo)
