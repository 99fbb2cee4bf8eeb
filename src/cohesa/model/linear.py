"""A linear layer fused with the preceding norm or activation and the following residual addition."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cohesa.model.kernels.reference import Activation, activate


class Norm(nn.Module):
    """Layer norm or, with no bias, RMS norm."""

    def __init__(self, dim: int, epsilon: float, *, bias: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(dim))
        self.bias = nn.Parameter(torch.zeros(dim)) if bias else None
        self.epsilon = epsilon

    def forward(self, inputs: Tensor) -> Tensor:
        if self.bias is None:
            return functional.rms_norm(inputs, self.weight.shape, self.weight, self.epsilon)
        return functional.layer_norm(inputs, self.weight.shape, self.weight, self.bias, self.epsilon)


class LoRALayer(nn.Module):
    """A low-rank update of a frozen weight. It is initialized to zero."""

    def __init__(self, input_dim: int, output_dim: int, rank: int) -> None:
        super().__init__()
        self.lora_A = nn.Parameter(torch.randn(rank, input_dim) * input_dim**-0.5)
        self.lora_B = nn.Parameter(torch.zeros(output_dim, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.lora_A.T @ self.lora_B.T


class FusedLinear(nn.Module):
    """`residual + weight @ activation(norm(inputs)) + bias`. The weight is uninitialized."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        *,
        bias: bool,
        norm: Norm | None = None,
        activation: Activation = Activation.NONE,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(output_dim, input_dim))
        self.bias = nn.Parameter(torch.zeros(output_dim)) if bias else None
        self.norm = norm
        self.activation = activation
        self.sparse = False  # True if the inputs are sparse ReLU outputs; requires a residual and no bias
        self.lora: LoRALayer | None = None
        self.matmul: Callable[[Tensor], Tensor] | None = None  # replaces the matmul of a frozen weight
        self.dropout = 0.0  # applied before the residual addition

    def forward(self, inputs: Tensor, residual: Tensor | None = None) -> Tensor:
        inputs = activate(self.norm(inputs) if self.norm else inputs, self.activation, self.weight.shape[1])
        outputs = self.matmul(inputs) if self.matmul else functional.linear(inputs, self.weight, self.bias)
        if self.lora:
            outputs = outputs + self.lora(inputs)
        if residual is None:
            return outputs
        return residual + (functional.dropout(outputs, self.dropout) if self.training else outputs)

    def merge_lora(self) -> None:
        if self.lora:
            self.weight = nn.Parameter(self.weight + self.lora.lora_B @ self.lora.lora_A, requires_grad=False)
            self.lora = None
