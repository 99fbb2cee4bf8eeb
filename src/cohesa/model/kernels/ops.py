"""Dispatches to a fused kernel for CPU inference, and to the reference for training and on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import numba
import numpy as np
import torch
from torch import Tensor

from cohesa.model.kernels import reference
from cohesa.model.kernels.attention import build_attention_kernel
from cohesa.model.kernels.attention_metadata import AttentionMetadata, SentenceBias
from cohesa.model.kernels.top_k import top_k_kernel

_NO_SENTENCE_BIAS = SentenceBias(np.empty(0, np.int64), np.empty(0, np.int64), torch.empty(0, 0))


@contextmanager
def use_fused_kernels(threads: int) -> Iterator[None]:
    """In the block, the calling thread runs in inference mode with the fused kernels on `threads` cores."""
    torch_threads, numba_threads = torch.get_num_threads(), numba.get_num_threads()
    threads = min(threads, numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(threads)
    torch.set_num_threads(threads)
    try:
        with torch.inference_mode():
            yield
    finally:
        numba.set_num_threads(numba_threads)
        torch.set_num_threads(torch_threads)


def _can_fuse(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and torch.is_inference_mode_enabled()


def attend(queries: Tensor, table: Tensor, metadata: AttentionMetadata, heads: int, scale: float) -> Tensor:
    if not _can_fuse(queries) or metadata.key_mask is not None:
        return reference.attend(queries, table, metadata, heads, scale)
    bias = np.zeros((1, heads), np.float32) if metadata.bias is None else metadata.bias.numpy()
    row_sentences, key_sentences, gates = metadata.sentence_bias or _NO_SENTENCE_BIAS
    arrays = *metadata.keys, metadata.positions, row_sentences, key_sentences, gates.numpy(force=True), bias
    out = torch.empty(queries.shape)
    is_bfloat16 = table.dtype == torch.bfloat16
    kernel = build_attention_kernel(heads, queries.shape[1] // heads, is_bfloat16)
    table = table.view(torch.int16) if is_bfloat16 else table
    kernel(queries.numpy(), table.numpy(), scale, *arrays, out.numpy())
    return out


def top_k(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    if not _can_fuse(logits):
        return reference.top_k(logits, count)
    values, tokens = torch.empty(len(logits), count), torch.empty(len(logits), count, dtype=torch.int64)
    top_k_kernel(logits.numpy(), values.numpy(), tokens.numpy())
    return values, tokens
