"""Continuous batching with host-side beams: a search may join or leave between any two steps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain

import torch
from torch import Tensor

from cohesa.backends.native.beam import Beam, SearchOutput, SearchRequest
from cohesa.backends.native.cross_attention import compute_cross_attention
from cohesa.backends.native.teacher_forcing import Example
from cohesa.model.kernels.attention_metadata import flatten
from cohesa.model.kernels.ops import top_k
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.model.kv_cache import DecoderSequence, Slots, Tokens
from cohesa.systems.base import ContextPair, ContextSlots, SentenceState
from cohesa.systems.model import TranslationModel

MAX_LOGIT_ROWS, MAX_ENCODER_ROWS = 96, 512
MAX_ADMISSION_DELAY, SEARCHES_PER_DELAY_STEP = 3, 4  # steps, and the running searches that make one worth it
SPARE_CONTEXT_COUNT = 128


class RequestState:
    def __init__(self, request: SearchRequest, model: TranslationModel) -> None:
        self.request = request
        self.window, constraints, extra_token_count = model.system.plan_search(request.window)
        free_positions = model.transformer.architecture.max_positions - len(self.window.start)
        max_new_tokens = min(request.max_new_tokens + extra_token_count, free_positions)
        planned = replace(
            request, logits_processors=request.logits_processors + constraints, max_new_tokens=max_new_tokens
        )
        self.beam = Beam(planned, model.vocabulary.end, model.config.length_penalty)
        self.context_slots: list[ContextSlots] = []
        self.aggregated_slots = ContextSlots()
        self.source_slots: Slots = []
        self.target_slots: Slots = []  # of all its hypotheses, pruned ones too

    def build_sentence(self, runs: Sequence[DecoderSequence] = ()) -> SentenceState:
        return SentenceState(self.window, self.context_slots, runs, self.aggregated_slots)

    @cached_property
    def slot_estimate(self) -> int:
        """An estimate of the KV cache slots that it will need."""
        window, source_length = self.window, len(self.request.window.source)
        input_length = (
            len(window.source) + len(window.start) + sum(len(pair.target) for pair in window.context)
        )
        return input_length + source_length * self.request.beam_size


def is_admission_due(waited_steps: int, running_count: int) -> bool:
    """A pass has a fixed cost, so in a busy batch new searches wait, and are encoded together."""
    return waited_steps > min(MAX_ADMISSION_DELAY, running_count // SEARCHES_PER_DELAY_STEP)


def build_results(
    model: TranslationModel, finished: Iterable[tuple[RequestState, SearchOutput]]
) -> list[tuple[RequestState, SearchOutput]]:
    """Cuts each result's tokens to the sentence's own, and adds the alignment that its request asks for."""
    results = []
    for search, result in finished:
        request, tokens = search.request, model.system.extract_sentence_tokens(result.tokens)
        aligned = tokens and request.alignment_heads
        alignment = (
            compute_cross_attention(model, [Example(request.window, tokens)], request.alignment_heads)[0]
            if aligned
            else None
        )
        results.append((search, SearchOutput(tokens, result.score, result.is_complete, alignment)))
    return results


class ContinuousBatch:
    def __init__(self, model: TranslationModel, slots: int = 0) -> None:
        self.model = model
        self.cache = model.transformer.create_cache()
        self.cache.grow(slots)
        self.searches: list[RequestState] = []
        self._waited_steps = 0  # steps
        self._context_slots: dict[ContextPair, ContextSlots] = {}
        self._finished: dict[Tokens, SentenceState] = {}  # The next sentences may have these as context.
        self._releasable_slots: Slots = []  # released at the next admission

    def add_request(self, request: SearchRequest) -> RequestState:
        search = RequestState(request, self.model)
        self.searches.append(search)
        return search

    def abort_request(self, search: RequestState) -> None:
        self.searches.remove(search)
        self._releasable_slots += chain(search.source_slots, search.target_slots, *search.aggregated_slots)

    def step(self) -> list[tuple[RequestState, SearchOutput]]:
        """One more token for every running search. Those that finish are removed and returned."""
        searches = self._admit_searches()
        runs = [self._build_sequences(search) for search in searches]
        states = self._decode_step(searches, runs)
        finished, offset = [], 0
        for group in self._split_groups(list(map(len, runs)), MAX_LOGIT_ROWS):
            ends = list(accumulate(len(runs[index]) for index in group))
            logits = self.model.compute_logits(states[offset : offset + ends[-1]])
            offset += ends[-1]
            beams = [searches[index].beam for index in group]
            self._process_logits(logits, beams, ends)
            count = min(max(beam.request.beam_size for beam in beams) + 1, logits.shape[1])
            scores, tokens = _read_candidates(*top_k(logits, count))
            for index, beam, end in zip(group, beams, ends):
                rows = slice(end - len(runs[index]), end)
                if result := beam.advance(scores[rows], tokens[rows], [run.slots for run in runs[index]]):
                    self._finish_search(searches[index], result)
                    finished.append((searches[index], result))
        return build_results(self.model, finished)

    def _admit_searches(self) -> list[RequestState]:
        new_searches = [search for search in self.searches if not search.source_slots]
        self._waited_steps += bool(new_searches)
        if new_searches and is_admission_due(self._waited_steps, len(self.searches) - len(new_searches)):
            self._prepare_context(new_searches)
            self._encode_sources(new_searches)
            self._waited_steps = 0
        return [search for search in self.searches if search.source_slots]

    def _split_groups(self, rows: list[int], max_rows: int) -> list[range]:
        """Groups searches into about `max_rows` rows, so that activations fit in the CPU's cache."""
        count = min(-(-sum(rows) // max_rows), len(rows)) if self.model.suppress_token_ids.is_cpu else 1
        return [range(len(rows) * part // count, len(rows) * (part + 1) // count) for part in range(count)]

    def _prepare_context(self, new_searches: Sequence[RequestState]) -> None:
        needed = dict.fromkeys(chain.from_iterable(search.window.context for search in self.searches))
        # While a chunk drafts its next sentence, its context is unreferenced, but needed soon.
        spare_count = SPARE_CONTEXT_COUNT * self.model.system.needs_draft
        unneeded = [pair for pair in self._context_slots if pair not in needed]
        for pair in unneeded[: max(0, len(unneeded) - spare_count)]:
            self.cache.release(chain(*self._context_slots.pop(pair)))
        if missing := [pair for pair in needed if pair not in self._context_slots]:
            context_slots = self.model.system.encode_context(
                self.model.transformer, self.cache, missing, self._finished
            )
            self._context_slots.update(zip(missing, context_slots))
        self.cache.release(self._releasable_slots)
        self._finished, self._releasable_slots = {}, []
        for search in new_searches:
            search.context_slots = [self._context_slots[pair] for pair in search.window.context]
        gathered = self.model.system.aggregate_context(
            self.model.transformer, self.cache, [search.build_sentence() for search in new_searches]
        )
        for search, slots in zip(new_searches, gathered):
            search.aggregated_slots = slots

    def _encode_sources(self, new_searches: Sequence[RequestState]) -> None:
        for group in self._split_groups(
            [len(search.window.source) for search in new_searches], MAX_ENCODER_ROWS
        ):
            group_searches = new_searches[group.start : group.stop]
            hooks = self.model.system.build_encoder_hooks(
                self.cache, [search.build_sentence() for search in group_searches]
            )
            sources = self.model.transformer.encode(
                [search.window.source for search in group_searches], self.cache, hooks
            )
            for search, source in zip(group_searches, sources):
                search.source_slots = source

    def _build_sequences(self, search: RequestState) -> list[DecoderSequence]:
        runs = []
        for hypothesis in search.beam.live:
            tokens = search.window.start + hypothesis.tokens
            slots = self.cache.allocate_slots(len(tokens) - len(hypothesis.slots))
            search.target_slots += slots
            runs.append(DecoderSequence(tokens, hypothesis.slots + slots, search.source_slots, len(slots)))
        return runs

    def _decode_step(self, searches: list[RequestState], runs: list[list[DecoderSequence]]) -> Tensor:
        """[live hypotheses, width]"""
        sentences = [search.build_sentence(search_runs) for search, search_runs in zip(searches, runs)]
        hooks = self.model.system.build_decoder_hooks(self.model.transformer, self.cache, sentences)
        sequences = list(chain.from_iterable(runs))
        states = self.model.transformer.decode(sequences, self.cache, hooks)
        if len(states) > len(sequences):
            states = gather_rows(states, flatten([run.new_count] for run in sequences).cumsum() - 1)
        return states

    def _process_logits(self, logits: Tensor, beams: list[Beam], ends: list[int]) -> None:
        logits.index_fill_(1, self.model.suppress_token_ids, -torch.inf)
        if first_rows := [end - 1 for beam, end in zip(beams, ends) if not beam.live[0].tokens]:
            rows = copy_to_device(flatten([first_rows]), logits.device)
            logits[:, self.model.vocabulary.end].index_fill_(0, rows, -torch.inf)  # No translation is empty.
        for beam, end in zip(beams, ends):
            if beam.request.logits_processors or beam.request.scorer:
                beam.process_logits(logits[end - len(beam.live) : end])

    def _finish_search(self, search: RequestState, result: SearchOutput) -> None:
        self.abort_request(search)
        if result.is_complete:
            best = DecoderSequence(
                search.window.start + result.tokens, list(result.slots), search.source_slots, 0
            )
            self._finished[search.window.source] = search.build_sentence([best])
            self.model.system.cache_final_states(self.cache, search.build_sentence([best]))


def _read_candidates(scores: Tensor, tokens: Tensor) -> tuple[list[list[float]], list[list[int]]]:
    """With one device-to-host copy."""
    if not scores.is_cpu:
        both = torch.stack([scores.double(), tokens.double()]).cpu()
        scores, tokens = both[0], both[1].long()
    return scores.tolist(), tokens.tolist()
