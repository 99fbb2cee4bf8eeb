"""Runs token-level search requests with continuous batching, on the host or wholly on a GPU."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

from cohesa.backends.native.batch import ContinuousBatch, RequestState
from cohesa.backends.native.beam import SearchOutput, SearchRequest
from cohesa.backends.native.capacity import Capacity, measure_capacity
from cohesa.backends.native.device_batch import DeviceBatch, supports_request
from cohesa.backends.protocol import RequestProcessor
from cohesa.model.kernels.ops import use_fused_kernels
from cohesa.systems.model import TranslationModel

type SearchTask[T] = Generator[SearchRequest, SearchOutput, T]


class BeamSearcher(RequestProcessor[SearchRequest, SearchOutput]):
    def __init__(self, model: TranslationModel, threads: int, capacity: Capacity | None = None) -> None:
        self.model, self.threads = model, threads
        self.capacity = capacity or measure_capacity(model)
        self.uses_device_batches = not model.suppress_token_ids.is_cpu
        self._retries: dict[int, SearchRequest] = {}  # the requests of a failed step, by ID
        self._reset_batches()

    @contextmanager
    def activate(self) -> Iterator[None]:
        with use_fused_kernels(self.threads):
            try:
                yield
            finally:
                self._retries.clear()
                self._reset_batches()  # frees the KV cache

    def has_capacity(self) -> bool:
        return self._used_slots < self.capacity.max_slots and not self._retries

    def add_request(self, request_id: int, request: SearchRequest) -> None:
        batch = self._select_batch(request)
        state = batch.add_request(request)
        self._states[request_id], self._request_ids[state] = (batch, state), request_id
        self._used_slots += self.capacity.estimate_slots(state)

    def abort_request(self, request_id: int) -> None:
        if self._retries.pop(request_id, None) is None:
            batch, state = self._states[request_id]
            batch.abort_request(state)
            self._release_state(state)

    def step(self) -> list[tuple[int, SearchOutput | Exception]]:
        """After an exception the batch state is undefined, so each of its requests is retried alone."""
        if self._retries:
            request_id, request = self._retries.popitem()
            return [(request_id, self._search_alone(request))]
        try:
            finished = [item for batch in self._batches.values() if _has_work(batch) for item in batch.step()]
        except Exception:
            self._retries = {request_id: state.request for state, request_id in self._request_ids.items()}
            self._reset_batches()
            return []
        return [(self._release_state(state), output) for state, output in finished]

    def _search_alone(self, request: SearchRequest) -> SearchOutput | Exception:
        try:
            batch = ContinuousBatch(self.model)
            batch.add_request(request)
            while not (finished := batch.step()):
                pass
        except Exception as error:
            return error
        return finished[0][1]

    def _reset_batches(self) -> None:
        self._batches: dict[int, ContinuousBatch | DeviceBatch] = {}  # by beam size; 0 is the host batch
        self._states: dict[int, tuple[ContinuousBatch | DeviceBatch, RequestState]] = {}
        self._request_ids: dict[RequestState, int] = {}
        self._used_slots = 0

    def _select_batch(self, request: SearchRequest) -> ContinuousBatch | DeviceBatch:
        key = request.beam_size if self.uses_device_batches and supports_request(self.model, request) else 0
        if key not in self._batches:
            # Host memory is committed on first write, so the whole KV cache can be reserved at once.
            reserved_slots = 2 * self.capacity.max_slots if self.model.suppress_token_ids.is_cpu else 0
            self._batches[key] = (
                DeviceBatch(self.model, key, self.capacity.max_encoder_tokens)
                if key
                else ContinuousBatch(self.model, reserved_slots)
            )
        return self._batches[key]

    def _release_state(self, state: RequestState) -> int:
        self._used_slots -= self.capacity.estimate_slots(state)
        request_id = self._request_ids.pop(state)
        del self._states[request_id]
        return request_id


def _has_work(batch: ContinuousBatch | DeviceBatch) -> bool:
    return isinstance(batch, DeviceBatch) or bool(batch.searches)
