"""Batch capacity: fixed on the CPU, and derived from the free memory on a GPU."""

from dataclasses import dataclass

import torch

from cohesa.backends.native.batch import RequestState
from cohesa.systems.model import TranslationModel

LOGIT_BYTES = 12  # the logit, its float32 copy and its log-probability
# The remainder is for growth past the estimate, for compaction and for gathered keys.
SEARCH_MEMORY_RATIO, SCORING_MEMORY_RATIO = 1 / 4, 1 / 16
SLOTS_PER_ENCODER_TOKEN = 8
MAX_LENGTH_FACTOR = 3  # `max_new_tokens` is about this multiple of the expected length.


@dataclass(frozen=True)
class Capacity:
    max_slots: int = 8_000  # KV cache slots of all running requests
    max_chunks: int = 32  # for all documents together: on the CPU, more would add repairs and no speed
    max_scoring_tokens: int | None = None  # on a GPU: the target tokens of one teacher-forced pass
    slots_per_logit_row: int | None = None  # on a GPU, where all hypotheses' logits exist at once

    @property
    def max_encoder_tokens(self) -> int:
        return self.max_slots // SLOTS_PER_ENCODER_TOKEN

    def estimate_slots(self, state: RequestState) -> int:
        if self.slots_per_logit_row is None:
            return state.slot_estimate
        request = state.beam.request
        extra_steps = max(0, request.max_new_tokens // MAX_LENGTH_FACTOR - len(request.window.source))
        return state.slot_estimate + request.beam_size * (extra_steps + self.slots_per_logit_row)


def measure_capacity(model: TranslationModel) -> Capacity:
    device = model.suppress_token_ids.device
    if device.type != "cuda":
        return Capacity()
    cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return compute_gpu_capacity(model, torch.cuda.mem_get_info(device)[0] + cached_bytes)


def compute_gpu_capacity(model: TranslationModel, free_bytes: int) -> Capacity:
    architecture, element_bytes = model.transformer.architecture, model.transformer.decoder.embedding.itemsize
    decoder_config = architecture.decoder
    slot_bytes = (2 * decoder_config.inner_dim * decoder_config.layers + architecture.d_model) * element_bytes
    row_bytes = decoder_config.vocabulary * LOGIT_BYTES
    return Capacity(
        max_slots=int(free_bytes * SEARCH_MEMORY_RATIO / slot_bytes),
        max_chunks=4096,
        max_scoring_tokens=int(free_bytes * SCORING_MEMORY_RATIO / (row_bytes + slot_bytes)),
        slots_per_logit_row=row_bytes // slot_bytes + 1,
    )
