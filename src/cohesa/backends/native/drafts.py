"""Drafts: translations without context, for the systems that rewrite them or that may accept them."""

from collections import OrderedDict
from dataclasses import replace

from cohesa.backends.native.articles import MAX_REVISIONS, find_corrected_prefix
from cohesa.backends.native.beam import SearchOutput, SearchRequest
from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.logits_processors import ForcedPrefixProcessor, Scorer
from cohesa.backends.native.searcher import SearchTask
from cohesa.model.kv_cache import Tokens
from cohesa.systems.base import ContextPair, ModelInput
from cohesa.systems.model import TranslationModel

MAX_CACHED_DRAFTS = 4096


class DraftGenerator:
    """The only class that knows how a system uses drafts."""

    def __init__(self, model: TranslationModel, input_builder: InputBuilder, beam_size: int) -> None:
        self.model, self.input_builder, self.beam_size = model, input_builder, beam_size
        self._cache: OrderedDict[SearchRequest, SearchOutput] = OrderedDict()

    def decode_request(self, request: SearchRequest) -> SearchTask[SearchOutput]:
        """A system that only biases logits returns the draft, unless `should_redecode` is True."""
        model_input, system = request.window, self.model.system
        if not system.is_logit_bias_only:
            return (yield replace(request, window=(yield from self.add_drafts(model_input))))
        draft = yield from self._search_cached(replace(request, window=replace(model_input, context=())))
        if model_input.context and system.should_redecode(self.model.transformer, model_input, draft.tokens):
            return (yield from self._revise_draft(request, draft))
        return draft

    def _revise_draft(self, request: SearchRequest, draft: SearchOutput) -> SearchTask[SearchOutput]:
        """Decode with context. Return `draft` unless each changed article is followed by a singular."""
        revision = yield request
        if "die" not in self.model.config.choices:
            return revision
        for _ in range(MAX_REVISIONS):
            prefix = find_corrected_prefix(draft.tokens, revision.tokens, self.input_builder.tokenizer.target)
            if prefix is None:
                return revision
            if prefix == revision.tokens[: len(prefix)]:
                break  # The model has extended the forced noun, as in "Ingenieurinnen".
            revision = yield replace(
                request, logits_processors=(*request.logits_processors, ForcedPrefixProcessor(prefix))
            )
        return draft

    def needs_drafts(self, model_input: ModelInput) -> bool:
        return bool(model_input.context) and self.model.system.needs_draft

    def add_drafts(self, model_input: ModelInput) -> SearchTask[ModelInput]:
        """Add the sentence's draft, and one for each context sentence that has no translation."""
        if not self.needs_drafts(model_input):
            return model_input
        context = []
        for pair in model_input.context:
            context.append(pair if pair.target_words else (yield from self._generate_pair(pair.source)))
        draft = model_input.draft or (yield from self._generate_pair(model_input.source))
        return replace(model_input, context=tuple(context), draft=draft)

    def generate_tokens(self, source: tuple[int, ...], scorer: Scorer | None = None) -> SearchTask[Tokens]:
        return (yield self._build_request(source, scorer)).tokens

    def build_pair(self, source: tuple[int, ...], target: Tokens) -> ContextPair:
        """`source` includes the prompt and the end token."""
        builder = self.input_builder
        return builder.build_pair_from_tokens(source[len(builder.tokenizer.prompt) : -1], target)

    def _build_request(self, source: tuple[int, ...], scorer: Scorer | None = None) -> SearchRequest:
        model_input = ModelInput(source, self.input_builder.tokenizer.start)
        max_new_tokens = self.input_builder.get_max_new_tokens(source)
        return SearchRequest(model_input, self.beam_size, max_new_tokens, scorer=scorer)

    def _generate_pair(self, source: tuple[int, ...]) -> SearchTask[ContextPair]:
        return self.build_pair(source, (yield from self._search_cached(self._build_request(source))).tokens)

    def _search_cached(self, request: SearchRequest) -> SearchTask[SearchOutput]:
        draft = self._cache[request] = self._cache.get(request) or (yield request)
        if len(self._cache) > MAX_CACHED_DRAFTS:
            self._cache.popitem(last=False)
        return draft
