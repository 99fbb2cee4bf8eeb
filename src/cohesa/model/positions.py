"""Sinusoidal position embeddings and T5's relative position buckets."""

import math

import torch
from torch import Tensor

from cohesa.model.config import TransformerConfig


def compute_sinusoids(config: TransformerConfig) -> Tensor:
    """[max_positions, d_model]: sines in the first half, cosines in the second."""
    half_dim = config.d_model // 2
    steps = half_dim if config.family == "marian" else half_dim - 1
    frequencies = 10000.0 ** (-torch.arange(half_dim, dtype=torch.float64) / steps)
    angles = (torch.arange(config.max_positions)[:, None] + config.first_position) * frequencies
    return torch.cat([angles.sin(), angles.cos()], 1).float()


def compute_relative_buckets(config: TransformerConfig, *, causal: bool) -> Tensor:
    """[2 * max_distance + 1]: the bucket of each offset, exact for small ones, else logarithmic."""
    max_distance = config.max_relative_distance
    offsets = torch.arange(-max_distance, max_distance + 1, device="cpu")
    bucket_count = config.position_buckets // (1 if causal else 2)
    distances = (-offsets).clamp(min=0) if causal else offsets.abs()
    exact_count = bucket_count // 2
    log_ratios = (distances.clamp(min=1) / exact_count).log() / math.log(max_distance / exact_count)
    log_buckets = exact_count + (log_ratios * (bucket_count - exact_count)).long()
    buckets = torch.where(distances < exact_count, distances, log_buckets.clamp(max=bucket_count - 1))
    return buckets if causal else buckets + bucket_count * (offsets > 0)
