"""Both papers' features beside NumPy and scipy.stats, batched: CPU time for one channel."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import linalg, stats

from benchmarks import recordings
from benchmarks.harness import Row, compare
from spallwatch.dsp.statistics import LPC_ORDER, statistics


def scipy_statistics(rows: np.ndarray) -> np.ndarray:
    """The columns of `statistics`, each shared sum made once."""
    size, high, low, mean = np.abs(rows), rows.max(axis=1), rows.min(axis=1), rows.mean(axis=1)
    count, variance, mean_size = rows.shape[1], rows.var(axis=1), size.mean(axis=1)
    peak, root = np.maximum(high, -low), np.sqrt(size).mean(axis=1) ** 2
    lags = range(LPC_ORDER + 1)
    sums = np.transpose([np.vecdot(rows[:, : count - lag], rows[:, lag:]) for lag in lags])
    rms = np.sqrt(sums[:, 0] / count)
    return np.column_stack(
        [
            *(high - low, mean, peak, root, rms, np.abs(rows - mean[:, None]).mean(axis=1)),
            *(variance, np.sqrt(variance * count / (count - 1))),
            *(stats.skew(rows, axis=1), stats.kurtosis(rows, axis=1, fisher=False)),
            *(peak / rms, peak * rms, peak / root, rms / mean_size, peak / mean_size),
            *(high, low, np.median(rows, axis=1)),
            [linalg.solve_toeplitz(row[:-1], row[1:], check_finite=False) for row in sums],
        ]
    )


def run(data: Path, quick: bool) -> Iterator[Row]:
    short = recordings.pronostia(data, 50)
    for windows in (short[:1], short, recordings.ims(data, 2 if quick else 10)):
        rows = windows.reshape(-1, windows.shape[-1])
        exact = scipy_statistics(rows.astype(np.float64))
        np.testing.assert_allclose(statistics(rows), exact, rtol=1e-7, atol=1e-10)
        yield compare(
            f"{len(rows)} channels of {rows.shape[1]:,} samples, float32",
            partial(statistics, rows),
            {"SciPy": partial(scipy_statistics, rows)},
            per=len(rows),
            target=5,
        )
