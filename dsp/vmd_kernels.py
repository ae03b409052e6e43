"""The compiled loops of VMD, on DCT-II spectra: bin i of N lies at i / 2N cycles per sample.

Every update multiplies a bin by a real gain that is smooth in frequency, and the bins meet only
in sums weighted by their power. So the iteration need not visit every bin: a Gauss quadrature of
the power spectrum gives the same sums from a few hundred nodes, whatever the signal's length.
Once the centres are known, the modes that minimise VMD's objective follow in closed form. If the
iteration was cut short, the nodes tell how far from those it still was.
"""

import math

import numpy as np
from numpy.typing import NDArray

from spallwatch.dsp.compiled import fast_kernel, helper, inlined

# Quadrature cells across the spectrum for each unit of sqrt(alpha): 128 at alpha 2000, which is
# six to a filter's half-width, and keeps real windows within 0.1% of the iteration on every bin.
CELLS_PER_ROOT_ALPHA = 2.8
CELL_STEP = 32  # two nodes a cell then fill whole turns of the vectorised loop
CACHE_LINE_FLOATS = 16
TINY = 1e-30  # stands in for zero in a divisor; well inside float32's range
ROOT_TINY = math.sqrt(TINY)


@fast_kernel
def scale_down(rows: NDArray, bounds: NDArray, scaled: NDArray, scales: NDArray) -> None:
    """Divide each row by its peak, so that no unit can overflow or underflow."""
    for row in range(len(rows)):
        peak = max(max(-bounds[0, row], bounds[1, row]), np.finfo(rows.dtype).tiny)
        scales[row] = peak = min(peak, np.finfo(rows.dtype).max / 8)  # 1 / peak stays normal
        for i in range(rows.shape[1]):
            scaled[row, i] = rows[row, i] / peak


@fast_kernel
def scale_up(scaled: NDArray, scales: NDArray, rows: NDArray) -> None:
    """Undo `scale_down`. A filter can overshoot, so stop at the largest finite value."""
    largest = np.finfo(rows.dtype).max
    for row in range(len(rows)):
        scale = scales[row]
        limit = rows.dtype.type(largest / max(scale * 1.000001, 1.0))
        for k in range(rows.shape[1]):
            for i in range(rows.shape[2]):
                rows[row, k, i] = max(min(scaled[row, k, i], limit), -limit) * scale


@inlined
def _quadrature(spectrum: NDArray, frequencies: NDArray, amplitudes: NDArray) -> None:
    """Stand in for each cell of bins with two lines that match its power's first four moments."""
    bins, cells = len(spectrum), len(frequencies) // 2
    for cell in range(cells):
        first = cell * bins // cells
        part = spectrum[first : (cell + 1) * bins // cells]
        m0, m1, m2, m3 = TINY, 0.0, 0.0, 0.0
        for i in range(len(part)):
            power, at = np.float64(part[i]) ** 2, np.float64(i)
            m0 += power
            m1 += power * at
            m2 += power * at * at
            m3 += power * at * at * at
        mean = m1 / m0
        variance = max(m2 / m0 - mean * mean, 1e-9 * (1 + mean * mean))  # above rounding error
        lean = (m3 / m0 - 3 * mean * variance - mean**3) / (2 * variance)
        reach = math.sqrt(variance + lean * lean)
        for side in range(2):
            sign = 2 * side - 1
            frequencies[2 * cell + side] = (first + mean + lean + sign * reach) / (2 * bins)
            amplitudes[2 * cell + side] = math.sqrt(max(m0 * (0.5 - sign * lean / (2 * reach)), 0))


@inlined
def _iterate(
    frequencies: NDArray,
    residual: NDArray,
    multiplier: NDArray,
    parts: NDArray,
    centres: NDArray,
    alpha: float,
    tau: float,
    tolerance: float,
    max_iterations: int,
) -> int:
    """Move the lines in `residual` into `parts` and find their `centres`; count the iterations."""
    modes, lines = parts.shape
    one, weight, tiny = np.float32(1), np.float32(alpha), np.float32(TINY)
    for k in range(modes):
        centres[k] = 0.5 * k / modes
    for iteration in range(max_iterations):
        change = np.float32(0)
        for k in range(modes):
            centre = np.float32(centres[k])
            may_end = change < tolerance  # Once it cannot, the other modes need no measuring.
            power = moment = moved = np.float32(0)
            for i in range(lines):
                offset = frequencies[i] - centre
                old = parts[k, i]
                free = residual[i] + old
                new = free / (one + weight * offset * offset)
                parts[k, i] = new
                residual[i] = free - new
                power += new * new
                moment += new * new * offset
                if may_end:
                    moved += (new - old) * (new - old)
            centres[k] = centre + moment / (power + tiny)
            change += moved / (power + tiny)
        # The residual carries half the Lagrange multiplier, which grows by what the modes miss.
        for i in range(lines if tau else 0):
            step = np.float32(tau / 2) * (residual[i] - multiplier[i])
            multiplier[i] += step
            residual[i] += step
        if change < tolerance:
            return iteration + 1
    return max_iterations


@helper
def _sort(centres: NDArray, parts: NDArray) -> None:
    """Put the modes in rising order of frequency. They seldom cross, so this seldom swaps."""
    for last in range(1, len(centres)):
        for k in range(last, 0, -1):
            if centres[k - 1] > centres[k]:
                centres[k - 1], centres[k] = centres[k], centres[k - 1]
                for i in range(parts.shape[1]):
                    parts[k - 1, i], parts[k, i] = parts[k, i], parts[k - 1, i]


@inlined
def _share(spectrum: NDArray, centres: NDArray, alpha: float, total: NDArray, out: NDArray) -> None:
    """Share each bin as VMD's objective is least: in proportion to the pulls on it.

    Each mode pulls as `_pull` says, and the noise with 1.
    """
    bins = len(spectrum)
    step, weight = np.float32(0.5 / bins), np.float32(alpha)
    for i in range(bins):
        total[i] = 1
    for k in range(len(centres)):
        centre, part = np.float32(centres[k]), out[k % len(out)]
        for i in range(bins):
            pull = _pull(np.float32(np.int32(i)) * step - centre, weight)
            part[i] += pull
            total[i] += pull
    for i in range(bins):
        total[i] = spectrum[i] / total[i]
    for k in range(len(out)):
        for i in range(bins):
            out[k, i] *= total[i]


@inlined
def _pull(offset: np.float32, alpha: np.float32) -> np.float32:
    return np.float32(1) / (alpha * offset * offset + np.float32(ROOT_TINY))


@inlined
def _add_lag(
    spectrum: NDArray,
    frequencies: NDArray,
    residual: NDArray,
    parts: NDArray,
    centres: NDArray,
    alpha: float,
    out: NDArray,
) -> None:
    """Add to the closed form what the iteration differs from it, as a linear gain in each cell."""
    bins, cells, weight = len(spectrum), len(frequencies) // 2, np.float32(alpha)
    for node in range(2 * cells):
        amplitude, total = residual[node], np.float32(1)
        for k in range(len(centres)):
            amplitude += parts[k, node]
            total += _pull(frequencies[node] - np.float32(centres[k]), weight)
        for k in range(len(centres)):
            rest = _pull(frequencies[node] - np.float32(centres[k]), weight) / total
            parts[k, node] = parts[k, node] / (amplitude + ROOT_TINY) - rest
    for cell in range(cells):
        first = cell * bins // cells
        part = spectrum[first : (cell + 1) * bins // cells]
        low, high = 2 * bins * frequencies[2 * cell], 2 * bins * frequencies[2 * cell + 1]
        for k in range(len(centres)):
            start, end, row = parts[k, 2 * cell], parts[k, 2 * cell + 1], out[k % len(out), first:]
            slope = (end - start) / (high - low + 0.01)  # The two nodes of a pure tone coincide.
            for i in range(len(part)):
                row[i] += part[i] * (start + slope * (first + i - low))


@helper
def _aligned(count: int) -> NDArray:
    """An empty array that begins on a cache line. Vectors that straddle two take a fifth longer."""
    room = np.empty(count + CACHE_LINE_FLOATS, np.float32)
    first = -(np.int64(room.ctypes.data) // 4) % CACHE_LINE_FLOATS
    return room[first : first + count]


@fast_kernel
def decompose(
    spectra: NDArray,
    out: NDArray,
    centres: NDArray,
    iterations: NDArray,
    alpha: float,
    tau: float,
    tolerance: float,
    max_iterations: int,
) -> None:
    """Add each row's modes to `out`, and fill in their centres and the iterations taken.

    `out` has the shape (rows, modes, bins), or (rows, 1, bins) for the sum of the modes.
    """
    bins, modes = spectra.shape[1], centres.shape[1]
    cells = CELL_STEP * math.ceil(min(CELLS_PER_ROOT_ALPHA * math.sqrt(alpha), bins) / CELL_STEP)
    lines = 2 * cells if 2 * cells < bins and not tau else bins  # The closed form has no tau.
    frequencies, residual, scratch = _aligned(lines), _aligned(lines), _aligned(bins)
    parts = _aligned(modes * lines).reshape(modes, lines)
    for row in range(len(spectra)):
        spectrum, found, made = spectra[row], centres[row], out[row]
        for i in range(lines):
            scratch[i] = 0
            for k in range(modes):
                parts[k, i] = 0
        if lines < bins:
            _quadrature(spectrum, frequencies, residual)
        else:
            for i in range(bins):
                frequencies[i], residual[i] = i / (2 * bins), spectrum[i]
        iterations[row] = _iterate(
            frequencies, residual, scratch, parts, found, alpha, tau, tolerance, max_iterations
        )
        _sort(found, parts)
        if lines == bins:
            for k in range(modes):
                for i in range(bins):
                    made[k % len(made), i] += parts[k, i]
        else:
            _share(spectrum, found, alpha, scratch, made)
            if iterations[row] == max_iterations:
                _add_lag(spectrum, frequencies, residual, parts, found, alpha, made)
