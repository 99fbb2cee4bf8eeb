"""Training metrics. They stay on the device until they are logged, so that steps do not synchronise."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from time import perf_counter

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from cohesa.errors import CohesaError
from cohesa.training.recipe import Recipe
from cohesa.training.trainer import METRICS, compute_learning_rate

FLUSH_INTERVAL = 200  # steps

log = logging.getLogger(__name__)


class MetricsLog:
    def __init__(self, recipe: Recipe, curves_directory: Path | None, first_step: int) -> None:
        self.recipe = recipe
        self.writer = SummaryWriter(curves_directory, purge_step=first_step) if curves_directory else None
        self._pending: dict[int, Tensor] = {}
        self._start_interval()

    def add_step(self, step: int, metrics: Tensor, token_count: int) -> None:
        self._pending[step] = metrics
        self._token_count += token_count
        if len(self._pending) >= FLUSH_INTERVAL:
            self._flush()

    @contextmanager
    def report(self, step: int) -> Iterator[dict[str, float]]:
        """Logs the steps since the last report, with the dev scores that the body adds to the dictionary.

        Raises before the body if training has diverged. The body's time does not count as training time.
        """
        self._flush()
        throughput = self._token_count / (perf_counter() - self._start_time)
        scores: dict[str, float] = {}
        yield scores
        self._write("train", {"tokens_per_second": throughput}, step)
        self._write("dev", scores, step)
        dev = "".join(f", dev/{name} {value:.3f}" for name, value in scores.items())
        log.info(
            "Step %d: loss %.4f, %s target tokens/s%s", step, fmean(self._losses), f"{throughput:,.0f}", dev
        )
        self._start_interval()

    def close(self) -> None:
        if self.writer:
            self.writer.close()

    def _start_interval(self) -> None:
        self._losses: list[float] = []
        self._token_count, self._start_time = 0, perf_counter()

    def _flush(self) -> None:
        rows = torch.stack(list(self._pending.values())).tolist() if self._pending else []
        for step, row in zip(self._pending, rows):
            values = dict(zip(METRICS, row), learning_rate=compute_learning_rate(self.recipe, step))
            if not math.isfinite(values["gradient"]):
                raise CohesaError(
                    f"Training diverged at step {step}. Lower learning_rate, and use a new --out."
                )
            self._losses.append(values["loss"])
            self._write("train", values, step)
        self._pending.clear()

    def _write(self, split: str, values: dict[str, float], step: int) -> None:
        if self.writer:
            for name, value in values.items():
                self.writer.add_scalar(f"{split}/{name}", value, step)
