"""A simulated accelerator, for machines without one.

Inside `with DeviceCounter() as counter`, a tensor on `DEVICE` holds real values, computed on the CPU. Mixing
it with a host tensor raises, as with CUDA, and `counter` counts host-to-device copies and synchronisations.
Move the model inside the block, and use `torch.no_grad` rather than inference mode. Modes are thread-local.
"""

from collections import Counter
from contextlib import ExitStack

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
DEVICE, CPU = torch.device("meta"), torch.device("cpu")
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# Their result, or its shape, depends on values that the host must read.
SYNCHRONIZING = {
    aten._local_scalar_dense,
    aten.nonzero,
    aten.masked_select,
    aten._unique2,
    aten.unique_consecutive,
    aten.equal,
    aten.bincount,
}


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, values.shape, **layout, dtype=values.dtype, device=DEVICE)
        tensor.host_values = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise RuntimeError(f"{function} was called on a DeviceTensor outside a DeviceCounter block")

    def __repr__(self):
        return f"DeviceTensor({self.host_values})"

    def tolist(self):
        return self.cpu().tolist()


class DeviceCounter(TorchDispatchMode):
    """A blocking copy in either direction also counts as a synchronisation, as it is one with CUDA."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __enter__(self):
        self._stack = ExitStack()
        self._stack.enter_context(_ConstructOnHost())
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._stack.close()

    def pop_counts(self):
        """The host-to-device copies and the synchronisations since the last call."""
        counts, self.counts = self.counts, Counter()
        return counts["copies"], counts["synchronizations"]

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
        on_device = any(isinstance(value, DeviceTensor) for value in tensors)
        to_device = on_device if kwargs.get("device") is None else kwargs["device"] == DEVICE
        if not on_device and not to_device:
            return function(*args, **kwargs)
        self._count_operation(function, args, kwargs, tensors, on_device, to_device)
        if "device" in kwargs:
            kwargs["device"] = CPU
        result = function(*tree_map(_unwrap, args), **tree_map(_unwrap, kwargs))
        if function._schema.is_mutable and args and result is _unwrap(args[0]):
            return args[0]
        return tree_map(_wrap, result) if to_device else result

    def _count_operation(self, function, args, kwargs, tensors, on_device, to_device):
        operation = function.overloadpacket
        host_tensors = [value for value in tensors if not isinstance(value, DeviceTensor) and value.dim()]
        if operation is aten._to_copy and on_device != to_device:
            self.counts.update(copies=to_device, synchronizations=on_device or not kwargs.get("non_blocking"))
        elif operation is aten.copy_ and host_tensors:
            self.counts.update(copies=isinstance(args[0], DeviceTensor), synchronizations=1)
        elif operation in INDEXING and isinstance(args[0], DeviceTensor):
            masks = [index for index in args[1] if index is not None and index.dtype == torch.bool]
            self.counts.update(copies=len(host_tensors), synchronizations=len(host_tensors) + len(masks))
        elif on_device and host_tensors:
            raise RuntimeError(f"{function} was given tensors on both the host and the device")
        elif operation in SYNCHRONIZING:
            self.counts.update(synchronizations=1)


class _ConstructOnHost(TorchFunctionMode):
    """For the meta device, these functions would drop their data before the dispatcher sees it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") in (DEVICE, "meta"):
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if args and isinstance(args[0], DeviceTensor):
            if function is torch.Tensor.new_tensor:
                return torch.tensor(args[1], dtype=kwargs.get("dtype", args[0].dtype)).to(DEVICE)
            if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
                index = tuple(map(_convert_index, args[1] if isinstance(args[1], tuple) else [args[1]]))
                values = [_convert_value(value, args[0]) for value in args[2:]]
                return function(args[0], index, *values)
        return function(*args, **kwargs)


def _convert_index(index):
    if isinstance(index, list | range):
        return torch.tensor(index, dtype=torch.int64)
    return torch.from_numpy(index) if isinstance(index, np.ndarray) else index


def _convert_value(value, like):
    return value if isinstance(value, torch.Tensor) else like.new_full((), value)


def _unwrap(value):
    return value.host_values if isinstance(value, DeviceTensor) else value


def _wrap(value):
    return DeviceTensor(value) if isinstance(value, torch.Tensor) else value
