"""Data-dependent initialization of new modules' norms: each channel starts with mean 0 and variance 1.

A pretrained model's states are mostly one constant vector. Without calibration, a module barely learns
the small component that varies.
"""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.model.linear import Norm
from cohesa.systems.model import TranslationModel

CALIBRATION_SAMPLE_COUNT = 64
MIN_DEVIATION_RATIO = (
    0.1  # times the mean deviation; it bounds the scale of a channel that is constant in the samples
)


@torch.no_grad()
def calibrate_norms(
    model: TranslationModel, examples: Sequence[Example], trained_names: Collection[str]
) -> None:
    """The parameters in `trained_names` come from an earlier stage, and are not changed."""

    def standardize_norm(norm: nn.Module, inputs: tuple[Tensor]) -> None:
        assert isinstance(norm, Norm) and norm.bias is not None
        handles.pop(norm).remove()
        rows = functional.layer_norm(inputs[0], norm.weight.shape, eps=norm.epsilon)
        deviation, mean = torch.std_mean(rows, 0, correction=0)
        if deviation.mean() > 1e-3:
            norm.weight.copy_(1 / (deviation + MIN_DEVIATION_RATIO * deviation.mean()))
            norm.bias.copy_(-mean * norm.weight)

    handles: dict[nn.Module, torch.utils.hooks.RemovableHandle] = {
        norm: norm.register_forward_pre_hook(standardize_norm)
        for name, norm in model.system.named_modules(prefix="system")
        if isinstance(norm, Norm) and f"{name}.weight" not in trained_names
    }
    TeacherForcedPass(model.eval(), examples).compute_states()
    model.train()
    for handle in handles.values():
        handle.remove()
