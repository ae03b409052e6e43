"""The time-domain features of both papers, from shared sums.

Paper 1 is Euldji et al. (2023), Table 2. Paper 2 is the combined decision algorithm's nine
statistics and ten linear-prediction coefficients. docs/signal-processing.md defines each one.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spallwatch.dsp.compiled import inlined, summing_kernel
from spallwatch.dsp.rows import as_rows

LPC_ORDER = 10  # paper 2 predicts a sample from the ten before it
_LPC = tuple(f"lpc_{lag}" for lag in range(1, LPC_ORDER + 1))

PAPER_1 = (
    *("range", "mean", "peak", "root_amplitude", "rms", "average_deviation", "variance", "std"),
    *("skewness", "kurtosis", "crest_factor", "k_factor", "margin"),
    *("shape_factor", "impulse_factor"),
)
PAPER_2 = (
    *("mean", "median", "max", "min", "rms", "std", "skewness", "kurtosis", "crest_factor"),
    *_LPC,
)
NAMES = (*PAPER_1, "max", "min", "median", *_LPC)  # the columns of `statistics`

_SHARED = len(PAPER_1)
_LARGEST = float(np.finfo(np.float64).max)
_SMALLEST = float(np.finfo(np.float64).tiny)
# A prediction error this far below the signal's power is rounding, and higher orders fit nothing.
_PREDICTED = 1e-14


def statistics(signal: ArrayLike, *, paper_2: bool = True) -> NDArray[np.float64]:
    """The features of each signal along the last axis, in the order of `NAMES`.

    Without `paper_2`, only the first columns: those of `PAPER_1`. A ratio that is undefined,
    such as the kurtosis of a flat signal, is 0.
    """
    rows, bounds, shape = as_rows(signal)
    table = np.zeros((len(rows), len(NAMES) if paper_2 else _SHARED))
    scaled = np.zeros(shape[-1] + LPC_ORDER)  # the zeros at its end serve the autocorrelation
    _describe(rows, bounds, _middles(rows) if paper_2 else bounds, scaled, table)
    return table.reshape(*shape[:-1], table.shape[1])


def features(
    raw: ArrayLike, denoised: ArrayLike
) -> tuple[list[dict[str, float]], list[dict[str, float]]]:
    """Per channel, both papers' features of the raw signal and paper 1's of the denoised one."""
    return named(statistics(raw)), named(statistics(denoised, paper_2=False))


def named(table: NDArray) -> list[dict[str, float]]:
    """Each row of `statistics`, by name."""
    rows = table.reshape(-1, table.shape[-1]).tolist()
    return [dict(zip(NAMES, row, strict=False)) for row in rows]


def _middles(rows: NDArray) -> NDArray:
    """The two middle samples of each row, laid out like its extremes. They may be the same one."""
    count, halved = rows.shape[1], rows.copy()
    halved.partition(count // 2)
    return np.array((halved[:, : (count + 1) // 2].max(axis=1), halved[:, count // 2]))


@summing_kernel
def _describe(
    rows: NDArray, bounds: NDArray, middles: NDArray, scaled: NDArray, table: NDArray
) -> None:
    for row in range(len(rows)):
        out, low, high = table[row], np.float64(bounds[0, row]), np.float64(bounds[1, row])
        _paper_1(rows[row], low, high, scaled, out)
        if len(out) > _SHARED:
            median = 0.5 * middles[0, row] + 0.5 * middles[1, row]
            out[_SHARED], out[_SHARED + 1], out[_SHARED + 2] = (
                high,
                low,
                min(max(median, low), high),
            )
            _predictor(scaled, out[_SHARED + 3 :])


@inlined
def _paper_1(samples: NDArray, low: float, high: float, scaled: NDArray, out: NDArray) -> None:
    """Write `PAPER_1` to `out`, and leave the samples in `scaled` with a peak near 1."""
    count = len(samples)
    peak = max(abs(low), abs(high))
    if peak < _SMALLEST:
        scaled[:] = 0
        return
    # A power of two scales without rounding, and keeps fourth powers in range in any unit.
    scale = 2.0 ** float(math.floor(math.log2(peak) - 1e-9))
    shrink = 1 / scale
    total = size = root = 0.0
    for i in range(count):
        scaled[i] = value = samples[i] * shrink
        total += value
        size += abs(value)
        root += math.sqrt(abs(value))
    mean = total / count if low < high else scaled[0]
    m1 = m2 = m3 = m4 = 0.0
    for i in range(count):
        deviation = scaled[i] - mean
        square = deviation * deviation
        m1 += abs(deviation)
        m2 += square
        m3 += square * deviation
        m4 += square * square
    size, root, variance = size / count, (root / count) ** 2, m2 / count
    rms, top = math.sqrt(variance + mean * mean), peak * shrink
    values = (
        high - low,
        mean * scale,
        peak,
        root * scale,
        rms * scale,
        m1 / count * scale,
        (math.sqrt(variance) * scale) ** 2,
        math.sqrt(m2 / max(count - 1, 1)) * scale,
        m3 / count / variance**1.5 if variance else 0.0,
        m4 / count / variance**2 if variance else 0.0,
        top / rms,
        peak * (rms * scale),
        top / root,
        rms / size,
        top / size,
    )
    for column in range(len(values)):
        out[column] = min(values[column], _LARGEST)


@inlined
def _predictor(padded: NDArray, weights: NDArray) -> None:
    """The weights of `x[n] = sum_j weights[j - 1] * x[n - j]`, by Levinson and Durbin."""
    count = len(padded) - LPC_ORDER
    correlation = np.empty(LPC_ORDER + 1)
    for lag in range(LPC_ORDER + 1):
        later, total = padded[lag:], 0.0
        for i in range(count):
            total += padded[i] * later[i]
        correlation[lag] = total
    error = correlation[0]
    for order in range(LPC_ORDER):
        if error <= _PREDICTED * correlation[0]:
            return
        missed = correlation[order + 1]
        for j in range(order):
            missed -= weights[j] * correlation[order - j]
        reflection = missed / error
        for j in range((order + 1) // 2):
            near, far = weights[j], weights[order - 1 - j]
            weights[j], weights[order - 1 - j] = near - reflection * far, far - reflection * near
        weights[order] = reflection
        error *= 1 - reflection * reflection
