"""Host-to-device copies that do not synchronize, and that all layers of a pass share."""

import weakref
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor


def memoize_by_identity[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Caches a result until one of its array arguments is garbage-collected, which ends with the pass.

    Arguments are positional. The arrays must not be mutated, and the result must not reference them.
    """
    entries: dict[Hashable, tuple[T, list[weakref.ref[Any]]]] = {}

    @wraps(function)
    def memoized(*arguments: P.args, **keywords: P.kwargs) -> T:
        key = tuple((id(value),) if isinstance(value, np.ndarray) else value for value in arguments)
        if key not in entries:
            arrays = (value for value in arguments if isinstance(value, np.ndarray))
            references = [weakref.ref(array, lambda _: entries.pop(key, None)) for array in arrays]
            entries[key] = function(*arguments, **keywords), references
        return entries[key][0]

    return memoized


def copy_to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copies each `array` object once. On the CPU, the tensor shares its memory."""
    return torch.from_numpy(array) if device.type == "cpu" else _copy_asynchronously(array, device)


@memoize_by_identity
def _copy_asynchronously(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    # A copy from pageable memory may wait for the stream's earlier kernels.
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
