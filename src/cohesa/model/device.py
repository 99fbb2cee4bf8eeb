"""Device, thread count and precision selection."""

import os

import torch
from torch import nn

from cohesa.errors import CohesaError
from cohesa.model.kernels import dot
from cohesa.model.quantization import quantize
from cohesa.model.transformer import Transformer

MAX_THREADS = 1024
FLOAT_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str | None) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name is not None and name not in available:
        raise CohesaError(f"There is no device {name!r} on this machine. Use one of: {', '.join(available)}.")
    # Under torchrun, each rank has one GPU.
    default = gpus[int(os.environ.get("LOCAL_RANK", 0)) % len(gpus)] if gpus else "cpu"
    return torch.device(default if name in (None, "cuda") else name)


def set_thread_count(threads: int | None) -> None:
    """Set the process-wide thread count. None keeps PyTorch's default."""
    if threads is not None:
        if not 1 <= threads <= MAX_THREADS:
            raise CohesaError(f"threads cannot be {threads}. Use an integer from 1 to {MAX_THREADS}.")
        torch.set_num_threads(threads)


def choose_precision(name: str | None, device: torch.device, *, overflows_float16: bool) -> str:
    """Validate `name`. None selects the fastest precision that is numerically safe on `device`."""
    if device.type == "cpu":
        valid = ["int8"] * dot.SUPPORTED + ["float32", "bfloat16"]
    else:
        valid = ["bfloat16"] * torch.cuda.is_bf16_supported(including_emulation=False)
        valid += ["float16"] * (not overflows_float16) + ["float32"]
    if name is not None and name not in valid:
        raise CohesaError(f"This model cannot run in {name} on {device}. Use one of: {', '.join(valid)}.")
    return name or valid[0]


def cast_model(
    model: nn.Module, device: torch.device, precision: str, *, uninitialized: bool = False
) -> None:
    if precision == "int8":
        quantize(model, uninitialized=uninitialized)
        for module in model.modules():
            if isinstance(module, Transformer):
                module.cache_dtype = torch.bfloat16  # Attention is bound by memory bandwidth.
    else:
        model.to(device, FLOAT_DTYPES[precision])
