"""Replaces a model's linear layers with int8 kernels."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cohesa.model.kernels import int8, sparse
from cohesa.model.linear import FusedLinear

_EMPTY = np.empty((0, 0), np.float32)


class _PackedLinear(nn.Module):
    """Its state is a list of arrays. If `uninitialized`, the list is empty until a state is loaded."""

    def __init__(self, linear: FusedLinear, *, uninitialized: bool = False) -> None:
        super().__init__()
        self.output_dim, self.activation = len(linear.weight), int(linear.activation)
        self.epsilon = linear.norm.epsilon if linear.norm else 0.0
        self.arrays = [] if uninitialized else self._pack(linear)

    def _pack(self, linear: FusedLinear) -> list[np.ndarray]:
        raise NotImplementedError

    def get_extra_state(self) -> list[Tensor]:
        return [torch.from_numpy(array) for array in self.arrays]

    def set_extra_state(self, state: list[Tensor]) -> None:
        self.arrays = [tensor.numpy() for tensor in state]


class Int8Linear(_PackedLinear):
    def _pack(self, linear: FusedLinear) -> list[np.ndarray]:
        norm = torch.stack(list(linear.norm.parameters())).numpy() if linear.norm else _EMPTY
        return [norm, *int8.pack(linear.weight.numpy(), None if linear.bias is None else linear.bias.numpy())]

    def forward(self, inputs: Tensor, residual: Tensor | None = None) -> Tensor:
        norm, words, scales, bias = self.arrays
        rows = inputs.contiguous().numpy()
        out = np.empty((len(rows), len(bias)), np.float32)
        is_padded = len(bias) > self.output_dim
        fused_residual = _EMPTY if residual is None or is_padded else residual.numpy()
        int8.linear(rows, norm, self.epsilon, self.activation, words, scales, bias, fused_residual, out)
        result = torch.from_numpy(out[:, : self.output_dim] if is_padded else out)
        return residual + result if is_padded and residual is not None else result

    __call__ = forward  # Bypasses nn.Module's hooks, which cost as much as a small matmul.


class SparseLinear(_PackedLinear):
    def _pack(self, linear: FusedLinear) -> list[np.ndarray]:
        return [*sparse.pack(linear.weight.numpy())]

    def forward(self, inputs: Tensor, residual: Tensor) -> Tensor:
        out = np.empty(residual.shape, np.float32)
        sparse.linear(inputs.numpy(), *self.arrays, residual.numpy(), out)
        return torch.from_numpy(out)

    __call__ = forward


class FrozenMatmul:
    """An int8 matmul with a frozen weight, in the forward and the backward pass."""

    def __init__(self, linear: FusedLinear) -> None:
        self.weight = linear.weight.numpy()
        self.packed = int8.pack(self.weight, None if linear.bias is None else linear.bias.numpy())

    @cached_property
    def transposed(self) -> int8.Packed:
        return int8.pack(self.weight.T, None)

    def __call__(self, inputs: Tensor) -> Tensor:
        return _Int8Matmul.apply(inputs, self)


class _Int8Matmul(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, matmul: FrozenMatmul) -> Tensor:
        context.matmul = matmul
        return _multiply(inputs, matmul.packed)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _multiply(gradient, context.matmul.transposed), None


def _multiply(inputs: Tensor, packed: int8.Packed) -> Tensor:
    out = torch.empty(len(inputs), len(packed.bias))
    int8.linear(inputs.detach().contiguous().numpy(), _EMPTY, 0.0, 0, *packed, _EMPTY, out.numpy())
    return out


def quantize_frozen(module: nn.Module) -> None:
    """Use int8 matmuls for frozen weights. The float weights remain, so saving is unaffected."""
    for linear in (child for child in module.modules() if isinstance(child, FusedLinear)):
        if not linear.weight.requires_grad and not any(size % int8.BLOCK for size in linear.weight.shape):
            linear.matmul = FrozenMatmul(linear)


def quantize(module: nn.Module, *, uninitialized: bool = False) -> None:
    """Quantize in place. Layers whose input dimension is not a multiple of 64 stay in float32."""
    for name, child in module.named_children():
        if isinstance(child, FusedLinear) and child.weight.shape[1] % int8.BLOCK == 0:
            is_sparse = child.sparse and len(child.weight) % sparse.STRIP == 0
            layer_type = SparseLinear if is_sparse else Int8Linear
            setattr(module, name, layer_type(child, uninitialized=uninitialized))
        else:
            quantize(child, uninitialized=uninitialized)
