"""The process group that torchrun or Accelerate started. A single process is rank 0 of 1."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed, nn

COLLECTIVE_TIMEOUT = timedelta(hours=12)  # for rank 0 to prepare a corpus or to validate


class DistributedContext:
    def __init__(self, device: torch.device) -> None:
        self.rank, self.world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self.device = device
        if self.world_size > 1:
            if device.type == "cuda":
                torch.cuda.set_device(device)
            distributed.init_process_group(
                "nccl" if device.type == "cuda" else "gloo", timeout=COLLECTIVE_TIMEOUT
            )

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    def close(self) -> None:
        if self.world_size > 1:
            distributed.destroy_process_group()

    def wrap_module(self, module: nn.Module) -> nn.Module:
        if self.world_size == 1:
            return module
        return nn.parallel.DistributedDataParallel(
            module, find_unused_parameters=True, broadcast_buffers=False
        )

    def sum_over_ranks(self, values: Tensor) -> Tensor:
        if self.world_size > 1:
            distributed.all_reduce(values)
        return values

    def run_on_leader[T](self, function: Callable[[], T]) -> T:
        results: list[Any] = [function() if self.is_leader else None]
        if self.world_size > 1:
            distributed.broadcast_object_list(results)
        return results[0]

    @contextmanager
    def run_leader_first(self) -> Iterator[None]:
        """Rank 0 runs the body first, so the other ranks find its downloads and prepared corpora."""
        if not self.is_leader:
            distributed.barrier()
        yield
        if self.is_leader and self.world_size > 1:
            distributed.barrier()
