"""`Batch` for a GPU: a step does no Python work for each search, and reads from the device once.

It takes the searches of one beam width that need no Python between two steps: see `supports_request`.
"""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from cohesa.backends.native.batch import RequestState, build_results, is_admission_due
from cohesa.backends.native.beam import RECOMBINATION_LENGTH, SearchOutput, SearchRequest
from cohesa.backends.native.device_beam import (
    NO_TOKEN,
    BeamState,
    DeviceBeam,
    parse_report,
    select_hypotheses,
)
from cohesa.backends.native.device_decoder import PADDING_SLOT, DecoderState, DeviceDecoder
from cohesa.model.kernels.attention_metadata import IntArray, get_lengths
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.systems.base import TensorLogitsProcessor
from cohesa.systems.model import TranslationModel

STEPS_PER_COMPACTION = 16  # at least


def supports_request(model: TranslationModel, request: SearchRequest) -> bool:
    return model.system.is_input_only and not request.logits_processors and not request.scorer


class DeviceBatch:
    def __init__(self, model: TranslationModel, beam_size: int, encoder_tokens: int) -> None:
        """One step encodes at most `encoder_tokens`, padding included, or else one search."""
        self.model, self.beam_size, self.encoder_tokens = model, beam_size, encoder_tokens
        self._decoder = DeviceDecoder(model.transformer, beam_size)
        self._beam = DeviceBeam(beam_size, model.vocabulary.end, model.config.length_penalty, None)
        self._waiting: deque[RequestState] = deque()
        self._waited_steps = 0
        self._running: list[RequestState] = []
        self._removed: set[RequestState] = set()
        # For each running search: its source tokens, its prefix tokens and its steps so far.
        self._sizes = np.zeros((0, 3), np.int64)
        self._state: tuple[BeamState, DecoderState] | None = None
        self._report: Tensor | None = None

    def add_request(self, request: SearchRequest) -> RequestState:
        self._waiting.append(RequestState(request, self.model))
        return self._waiting[-1]

    def abort_request(self, search: RequestState) -> None:
        self._removed.add(search)

    def step(self) -> list[tuple[RequestState, SearchOutput]]:
        """Returns the searches that the previous step finished, so the caller works while the device does."""
        finished = self._collect_results()
        new = self._select_admitted()
        if self._running or new:
            self._reserve_slots(new)
            if new:
                self._admit_searches(new)
            self._launch_step()
        return finished

    def _collect_results(self) -> list[tuple[RequestState, SearchOutput]]:
        results = {} if self._report is None else parse_report(self._report.cpu().numpy())
        self._report = None
        is_running = np.ones(len(self._running), bool)
        is_running[list(results)] = False
        finished = [(self._running[index], result) for index, result in results.items()]
        if removed := self._removed:
            is_running &= np.array([search not in removed for search in self._running], bool)
            finished = [pair for pair in finished if pair[0] not in removed]
            self._waiting = deque(search for search in self._waiting if search not in removed)
            self._removed = set()
        if not is_running.all():
            self._keep_searches(is_running.nonzero()[0])
        return build_results(self.model, finished)

    def _keep_searches(self, indices: IntArray) -> None:
        self._running, self._sizes = (
            [self._running[index] for index in indices.tolist()],
            self._sizes[indices],
        )
        if not self._running:
            self._state = None
            return
        assert self._state
        beams, decoder = self._state
        source_counts, prefix_counts, step_counts = self._sizes.T
        key_count = int((prefix_counts + step_counts * self.beam_size).max())
        beams.history = beams.history[..., -max(RECOMBINATION_LENGTH, int(step_counts.max())) :]
        decoder.source_slots = decoder.source_slots[:, -int(source_counts.max()) :]
        decoder.target_slots = decoder.target_slots[:, -key_count:]
        decoder.visible = decoder.visible[..., -key_count:]
        rows = copy_to_device(indices, self._decoder.device)
        for state in self._state:
            for name, tensor in vars(state).items():
                setattr(state, name, tensor.index_select(0, rows))

    def _select_admitted(self) -> list[RequestState]:
        self._waited_steps += bool(self._waiting)
        if not is_admission_due(self._waited_steps, len(self._running)):
            return []
        new: list[RequestState] = []
        longest = 0
        while self._waiting:
            window = self._waiting[0].window
            longest = max(longest, len(window.source), len(window.start))
            if new and longest * (len(new) + 1) > self.encoder_tokens:
                return new
            new.append(self._waiting.popleft())
        self._waited_steps = 0
        return new

    def _reserve_slots(self, new: list[RequestState]) -> None:
        step_slots = (len(self._running) + len(new)) * self.beam_size
        new_slots = sum(len(search.window.source) + len(search.window.start) for search in new)
        if self._decoder.cache.free_count < new_slots + step_slots:
            live_count = int(self._sizes.sum(0) @ (1, 1, self.beam_size))
            free_count = new_slots + max(live_count // 2, STEPS_PER_COMPACTION * step_slots)
            self._decoder.cache.compact_slots(self._state[1] if self._state else None, live_count, free_count)

    def _admit_searches(self, new: list[RequestState]) -> None:
        windows, requests = [search.window for search in new], [search.beam.request for search in new]
        constraint_states = [0] * len(new)
        for constraint in requests[0].logits_processors:
            assert isinstance(constraint, TensorLogitsProcessor)
            self._beam.constraint = constraint
            constraint_states = [pair.state for request in requests for pair in request.logits_processors]  # type: ignore[attr-defined]
        first_tokens, limits = (
            [window.start[-1] for window in windows],
            [pair.max_new_tokens for pair in requests],
        )
        beams = self._beam.create_state(first_tokens, limits, constraint_states, self._decoder.device)
        decoder = self._decoder.create_state(windows)
        if self._state:
            _prepend_state(self._state[0], beams, NO_TOKEN)
            _prepend_state(self._state[1], decoder, PADDING_SLOT)
        self._state = beams, decoder
        self._running += new
        source_counts = get_lengths(window.source for window in windows)
        prefix_counts = get_lengths(window.start for window in windows) - 1
        sizes = np.stack([source_counts, prefix_counts, np.zeros_like(source_counts)], 1)
        self._sizes = np.concatenate([self._sizes, sizes])

    def _launch_step(self) -> None:
        assert self._state
        beams, decoder = self._state
        logits = self.model.compute_logits(self._decoder.decode_tokens(decoder, beams.tokens))
        logits.index_fill_(1, self.model.suppress_token_ids, -torch.inf)
        parents, self._report = self._beam.advance_state(beams, logits)
        decoder.visible = select_hypotheses(decoder.visible, parents)
        self._sizes[:, 2] += 1


def _prepend_state[State: (BeamState, DecoderState)](earlier: State, state: State, padding: int) -> None:
    """Puts the searches of `earlier` before those of `state`, and pads last dimensions on the left."""
    for name, tensor in vars(state).items():
        parts = getattr(earlier, name), tensor
        size = max(part.shape[-1] for part in parts)
        padded = [
            part
            if part.shape[-1] == size
            else torch.constant_pad_nd(part, (size - part.shape[-1], 0), padding)
            for part in parts
        ]
        setattr(state, name, torch.cat(padded))
