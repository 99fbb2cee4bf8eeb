"""Compares each fused kernel with its reference implementation."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest
import torch

from cohesa.model.kernels import dot, ops, reference
from cohesa.model.kernels.attention_metadata import AttentionMetadata, KeyIndices, SentenceBias
from cohesa.model.kernels.reference import Activation
from cohesa.model.linear import FusedLinear, Norm
from cohesa.model.quantization import Int8Linear, SparseLinear

needs_int8 = pytest.mark.skipif(not dot.SUPPORTED, reason="int8 needs AVX2")


@pytest.fixture(autouse=True)
def seeded_inference():
    torch.manual_seed(0)
    with torch.inference_mode():
        yield


def build_random_linear(output_dim=96, **options):
    linear = FusedLinear(128, output_dim, bias=True, **options).requires_grad_(False)
    for parameter in linear.parameters():
        parameter.normal_()
    return linear


def compute_error(actual, expected):
    return float(((actual - expected).norm(dim=1) / expected.norm(dim=1)).max())


@needs_int8
@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("activation", Activation)
def test_int8_activations(activation, gated):
    linear, inputs = build_random_linear(activation=activation), 3 * torch.randn(5, 128 * (1 + gated))
    inputs[0, :2] = torch.tensor([-500.0, 50.0])
    assert compute_error(Int8Linear(linear)(inputs), linear(inputs)) < 0.03


@needs_int8
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(("rows", "output_dim"), [(1, 32), (7, 45), (131, 64)])
def test_int8_norm_and_residual(rows, output_dim, bias):
    linear = build_random_linear(output_dim, norm=Norm(128, 1e-5, bias=bias))
    inputs, residual = torch.randn(rows, 128) + 2, 10 * torch.randn(rows, output_dim)
    assert compute_error(Int8Linear(linear)(inputs, residual), linear(inputs, residual)) < 0.03


@needs_int8
def test_int8_sums_do_not_overflow_in_the_worst_cases():
    """A product is largest when the input is a multiple of the weight."""
    linear = build_random_linear(128)
    for row, count in enumerate(range(1, 129)):
        linear.weight[row] = 0
        linear.weight[row, torch.randperm(128)[:count] if row % 2 else torch.arange(128)[::16]] = (-1) ** (
            row // 2
        )
    inputs = torch.cat([linear.weight, -1e4 * linear.weight, torch.zeros(1, 128)])
    assert compute_error(Int8Linear(linear)(inputs), linear(inputs)) < 0.03


@pytest.mark.parametrize("shift", [-100, -2, 0, 100])
def test_sparse_linear_at_any_density(shift):
    linear = FusedLinear(192, 128, bias=False, activation=Activation.RELU).requires_grad_(False)
    linear.weight.normal_()[5] *= 1000  # as in T5, whose states have a few huge channels
    inputs, residual = torch.randn(9, 192) + shift, torch.randn(9, 128)
    packed, expected = SparseLinear(linear), linear(inputs, residual)
    actual = packed(inputs, residual)
    assert (
        compute_error(actual[:, 6:], expected[:, 6:]) < 0.02
        and compute_error(actual[:, 5][None], expected[:, 5][None]) < 0.05
    )
    assert torch.equal(actual[3:4], packed(inputs[3:4], residual[3:4]))


@needs_int8
def test_int8_output_is_batch_invariant():
    linear, inputs = Int8Linear(build_random_linear(activation=Activation.SWISH)), torch.randn(133, 128)
    assert torch.equal(linear(inputs), torch.cat([linear(row[None]) for row in inputs]))


@pytest.mark.skipif(not dot.VNNI, reason="this processor runs the AVX2 kernels in every test")
def test_int8_capped_at_avx2():
    capped = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "ATEN_CPU_CAPABILITY": "avx2"}
    command = [sys.executable, "-m", "pytest", __file__, "-q", "-p", "no:cacheprovider"]
    run = subprocess.run(command, env=os.environ | capped, capture_output=True, text=True)
    assert run.returncode == 0 and "runs the AVX2 kernels" in run.stdout, run.stdout


def attend_with_loops(queries, table, metadata, heads, scale):
    row_sentences, key_sentences, gates = metadata.sentence_bias
    rows = []
    for row, query in enumerate(queries.unflatten(1, (heads, -1))):
        slots, biases = [], []
        for key in range(metadata.keys.counts[row]):
            entry = metadata.keys.starts[row] + key
            distance, offset = abs(key_sentences[entry] - row_sentences[row]), key - metadata.positions[row]
            slots.append(metadata.keys.slots[entry])
            biases.append(
                gates[min(distance, 2) - 1] if distance else metadata.bias[min(max(offset, -2), 2) + 2]
            )
        keys, values = table[slots].unflatten(1, (2, heads, -1)).unbind(1)
        weights = ((keys * query).sum(2) * scale + torch.stack(biases)).softmax(0)
        rows.append((weights[..., None] * values).sum(0).flatten())
    return torch.stack(rows)


@pytest.mark.parametrize("attend", [ops.attend, reference.attend])
@pytest.mark.parametrize("seed", range(10))
def test_attention(attend, seed):
    rng, heads = random.Random(seed), 4
    rows = np.array([rng.randint(1, 4) for _ in range(5)])
    keys = KeyIndices.shared([rng.sample(range(30), rng.randint(1, 12)) for _ in rows], rows)
    keys = keys._replace(counts=np.array([rng.randint(1, count) for count in keys.counts]))
    sentence_bias = SentenceBias(np.arange(rows.sum()) % 2, keys.slots % 4, torch.randn(2, heads))
    metadata = AttentionMetadata(keys, np.arange(rows.sum()) % 6, torch.randn(5, heads), sentence_bias)
    arguments = torch.randn(rows.sum(), 64), 3 * torch.randn(30, 128), metadata, heads, 0.5
    torch.testing.assert_close(attend(*arguments), attend_with_loops(*arguments), atol=1e-4, rtol=0)


def test_attention_over_a_bfloat16_table():
    metadata = AttentionMetadata(KeyIndices.shared([[3, 1, 4]], np.array([2])), np.arange(2))
    queries, table = torch.randn(2, 64), torch.randn(5, 128).bfloat16()
    torch.testing.assert_close(
        ops.attend(queries, table, metadata, 4, 1.0),
        reference.attend(queries, table.float(), metadata, 4, 1.0),
    )


@pytest.mark.parametrize("size", [9, 64, 1001])
def test_top_k(size):
    logits = 5 * torch.randn(6, size + 3)[:, :size]
    logits[:, 2:5] = -torch.inf
    torch.testing.assert_close(ops.top_k(logits, 5), reference.top_k(logits, 5))
