"""Paired bootstrap resampling (Koehn 2004), for any metric that is a function of summed statistics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cohesa.errors import CohesaError
from cohesa.evaluation.report import Row, Score

DEFAULT_SAMPLES, MIN_SAMPLES, MAX_SAMPLES = 10_000, 1000, 1_000_000
SEED = 12345
MIN_UNITS = 10  # With fewer, resampling would make any difference look significant.
BLOCK_SIZE = 250_000  # draws in memory at once

FloatArray = NDArray[np.float64]
Formula = Callable[[FloatArray], FloatArray]  # [rows, statistics] -> [rows]


@dataclass(frozen=True)
class Bootstrap:
    samples: int = DEFAULT_SAMPLES

    def __post_init__(self) -> None:
        if not MIN_SAMPLES <= self.samples <= MAX_SAMPLES:
            raise CohesaError(f"samples cannot be {self.samples}. Use {MIN_SAMPLES} to {MAX_SAMPLES}.")

    @property
    def signature(self) -> str:
        return f"paired|one-sided|samples:{self.samples}|seed:{SEED}"

    def compare(self, statistics: Mapping[str, ArrayLike], formula: Formula) -> Row:
        """Test all systems against the first. Each value of `statistics` is [units, statistics]."""
        tables = [np.asarray(table, dtype=np.float64) for table in statistics.values()]
        unit_count = len(tables[0])
        row = {
            name: Score(float(formula(table.sum(0, keepdims=True))[0]), count=unit_count)
            for name, table in zip(statistics, tables)
        }
        if unit_count >= MIN_UNITS:
            sampled = list(map(formula, np.hsplit(self._resample_sums(np.hstack(tables)), len(tables))))
            has_baseline = not np.isnan(next(iter(row.values())).value)
            for name, values in zip(statistics, sampled):
                if not np.isnan(row[name].value):
                    low, high = np.nanpercentile(values, [2.5, 97.5]).tolist()
                    p = (1 + self.samples - int((values > sampled[0]).sum())) / (self.samples + 1)
                    p_or_none = p if has_baseline and values is not sampled[0] else None
                    row[name] = replace(row[name], low=low, high=high, p=p_or_none)
        return {name: score for name, score in row.items() if not np.isnan(score.value)}

    def compare_ratios(self, parts: Mapping[str, ArrayLike], scale: float = 100) -> Row:
        """Each value of `parts` is [units, 2]: numerator, denominator. A zero denominator gives no score."""
        tables = np.array([np.reshape(table, (-1, 2)) for table in parts.values()], dtype=np.float64)
        tables = tables[:, tables[:, :, 1].any(0)]
        with np.errstate(invalid="ignore"):
            row = self.compare(dict(zip(parts, tables)), lambda sums: scale * sums[:, 0] / sums[:, 1])
        denominators = dict(zip(parts, tables[:, :, 1].sum(1)))
        return {name: replace(score, count=int(denominators[name])) for name, score in row.items()}

    def compare_means(self, values: Mapping[str, FloatArray], scale: float = 100) -> Row:
        fractions = {name: np.c_[array, np.ones(len(array))] for name, array in values.items()}
        return self.compare_ratios(fractions, scale)

    def compare_accuracy(self, credits: Mapping[str, FloatArray]) -> Row:
        """Uses the Wilson interval, which unlike the bootstrap's stays wide if few items are all correct."""
        row = self.compare_means(credits)
        return {name: _add_wilson_interval(score, len(credits[name])) for name, score in row.items()}

    def _resample_sums(self, table: FloatArray) -> FloatArray:
        """Return [samples, columns]. Resamples are vectors of draw counts, so one matmul sums them all."""
        unit_count, rng = len(table), np.random.default_rng(SEED)
        step = max(1, BLOCK_SIZE // unit_count)
        sums = []
        for start in range(0, self.samples, step):
            draws = rng.integers(unit_count, size=(min(step, self.samples - start), unit_count))
            draws += unit_count * np.arange(len(draws))[:, None]
            sums.append(np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) @ table)
        return np.vstack(sums)


def _add_wilson_interval(score: Score, item_count: int) -> Score:
    p_hat, z2_n = score.value / 100, NormalDist().inv_cdf(0.975) ** 2 / item_count
    centre = (p_hat + z2_n / 2) / (1 + z2_n)
    margin = (z2_n * p_hat * (1 - p_hat) + z2_n**2 / 4) ** 0.5 / (1 + z2_n)
    return replace(score, low=max(0, 100 * (centre - margin)), high=min(100, 100 * (centre + margin)))
