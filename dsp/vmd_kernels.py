"""The compiled loops of VMD, on DCT-II spectra: bin i of N lies at i / 2N cycles per sample.

Every update multiplies a bin by a real gain that is smooth in frequency, and the bins meet only
in sums weighted by their power. So the iteration need not visit every bin: a Gauss quadrature of
the power spectrum gives the same sums from a few hundred nodes, whatever the signal's length.
Once the centres are known, the modes that minimise VMD's objective follow in closed form.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

_kernel = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
# A helper compiled on its own is vectorised once for the process that compiles it, and again for
# the cache, and the two round differently. Inlined, it gives every worker the same bits.
_inlined = njit(inline="always")

# Quadrature cells across the spectrum for each unit of sqrt(alpha): 128 at alpha 2000, which is
# six to a filter's half-width, and keeps real windows within 0.1% of the iteration on every bin.
CELLS_PER_ROOT_ALPHA = 2.8
CELL_STEP = 32  # two nodes a cell then fill whole turns of the vectorised loop
TINY = 1e-30  # stands in for zero in a divisor; well inside float32's range


@_kernel
def scale_down(rows: NDArray) -> tuple[NDArray, NDArray]:
    """Each row divided by its peak, so that no unit can overflow or underflow, and the peaks."""
    scaled = np.empty(rows.shape, rows.dtype)
    scales = np.empty(len(rows), rows.dtype)
    for row in range(len(rows)):
        peak = np.finfo(rows.dtype).tiny
        for i in range(rows.shape[1]):
            size = abs(rows[row, i])
            peak = size if size > peak else peak
        scales[row] = peak = min(peak, np.finfo(rows.dtype).max / 8)  # 1 / peak stays normal
        for i in range(rows.shape[1]):
            scaled[row, i] = rows[row, i] / peak
    return scaled, scales


@_kernel
def scale_up(rows: NDArray, scales: NDArray) -> None:
    """Undo `scale_down` in place. A filter can overshoot, so stop at the largest finite value."""
    largest = np.finfo(rows.dtype).max
    for row in range(len(rows)):
        scale = scales[row]
        limit = rows.dtype.type(largest / max(scale * 1.000001, 1.0))
        for i in range(rows.shape[1]):
            rows[row, i] = max(min(rows[row, i], limit), -limit) * scale


@_inlined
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


@_inlined
def _iterate(
    frequencies: NDArray,
    residual: NDArray,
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
    multiplier = np.zeros(lines if tau else 0, np.float32)
    for k in range(modes):
        centres[k] = 0.5 * k / modes
    for iteration in range(max_iterations):
        change = np.float32(0)
        for k in range(modes):
            centre = np.float32(centres[k])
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
                moved += (new - old) * (new - old)
            centres[k] = centre + moment / (power + tiny)
            change += moved / (power + tiny)
        # The residual carries half the Lagrange multiplier, which grows by what the modes miss.
        for i in range(len(multiplier)):
            step = np.float32(tau / 2) * (residual[i] - multiplier[i])
            multiplier[i] += step
            residual[i] += step
        if change < tolerance:
            return iteration + 1
    return max_iterations


@_inlined
def _sort(centres: NDArray, parts: NDArray) -> None:
    """Put the modes in rising order of frequency. They seldom cross, so this seldom swaps."""
    for last in range(1, len(centres)):
        for k in range(last, 0, -1):
            if centres[k - 1] > centres[k]:
                centres[k - 1], centres[k] = centres[k], centres[k - 1]
                for i in range(parts.shape[1]):
                    parts[k - 1, i], parts[k, i] = parts[k, i], parts[k - 1, i]


@_inlined
def _share(spectrum: NDArray, centres: NDArray, alpha: float, out: NDArray) -> None:
    """Share each bin as VMD's objective is least: in proportion to the pulls on it.

    A mode pulls with `1 / (alpha * (f - centre)^2)`, and the noise with 1.
    """
    bins = len(spectrum)
    step, weight = np.float32(0.5 / bins), np.float32(alpha)
    one, floor = np.float32(1), np.float32(math.sqrt(TINY))
    total = np.ones(bins, out.dtype)
    for k in range(len(centres)):
        centre, part = np.float32(centres[k]), out[k % len(out)]
        for i in range(bins):
            offset = np.float32(np.int32(i)) * step - centre
            pull = one / (weight * offset * offset + floor)
            part[i] += pull
            total[i] += pull
    for k in range(len(out)):
        for i in range(bins):
            out[k, i] *= spectrum[i] / total[i]


@_kernel
def decompose(
    spectra: NDArray,
    out: NDArray,
    modes: int,
    alpha: float,
    tau: float,
    tolerance: float,
    max_iterations: int,
) -> tuple[NDArray, NDArray]:
    """Add each row's modes to `out`, and return their centres and the iterations taken.

    `out` has the shape (rows, modes, bins), or (rows, 1, bins) for the sum of the modes.
    """
    rows, bins = spectra.shape
    cells = CELL_STEP * math.ceil(min(CELLS_PER_ROOT_ALPHA * math.sqrt(alpha), bins) / CELL_STEP)
    centres, iterations = np.empty((rows, modes)), np.empty(rows, np.int64)
    for row in range(rows):
        # The closed form holds only at rest and with no multiplier. Otherwise visit every bin.
        for lines in (2 * cells if 2 * cells < bins and not tau else bins, bins):
            frequencies, residual = np.zeros(lines, np.float32), np.zeros(lines, np.float32)
            parts = np.zeros((modes, lines), np.float32)
            if lines < bins:
                _quadrature(spectra[row], frequencies, residual)
            else:
                for i in range(bins):
                    frequencies[i], residual[i] = i / (2 * bins), spectra[row, i]
            iterations[row] = _iterate(
                frequencies, residual, parts, centres[row], alpha, tau, tolerance, max_iterations
            )
            _sort(centres[row], parts)
            if lines == bins:
                for k in range(modes):
                    for i in range(bins):
                        out[row, k % out.shape[1], i] += parts[k, i]
                break
            if iterations[row] < max_iterations:
                _share(spectra[row], centres[row], alpha, out[row])
                break
    return centres, iterations
