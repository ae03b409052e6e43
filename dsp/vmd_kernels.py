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

kernel = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)

# Quadrature cells across the spectrum for each unit of sqrt(alpha): 128 at alpha 2000, which is
# six to a filter's half-width. Fewer part from vmdpy on real windows (benchmarks/vmd_accuracy.py).
CELLS_PER_ROOT_ALPHA = 2.8
CELL_STEP = 32  # two nodes a cell then fill whole turns of the vectorised loop
TINY = 1e-30  # stands in for zero in a divisor; well inside float32's range


@kernel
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


@kernel
def scale_up(rows: NDArray, scales: NDArray) -> None:
    """Undo `scale_down` in place. A filter can overshoot, so stop at the largest finite value."""
    largest = np.finfo(rows.dtype).max
    for row in range(len(rows)):
        scale = scales[row]
        limit = rows.dtype.type(largest / max(scale * 1.000001, 1.0))
        for i in range(rows.shape[1]):
            rows[row, i] = max(min(rows[row, i], limit), -limit) * scale


@kernel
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


@kernel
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


@kernel
def _every_bin(spectrum: NDArray, frequencies: NDArray, amplitudes: NDArray) -> None:
    for i in range(len(spectrum)):
        frequencies[i] = i / (2 * len(spectrum))
        amplitudes[i] = spectrum[i]


@kernel
def _sort(centres: NDArray, parts: NDArray) -> None:
    """Put the modes in rising order of frequency. They seldom cross, so this seldom swaps."""
    for last in range(1, len(centres)):
        for k in range(last, 0, -1):
            if centres[k - 1] > centres[k]:
                centres[k - 1], centres[k] = centres[k], centres[k - 1]
                for i in range(parts.shape[1]):
                    parts[k - 1, i], parts[k, i] = parts[k, i], parts[k - 1, i]


@kernel
def find_centres(
    spectra: NDArray, modes: int, alpha: float, tolerance: float, max_iterations: int
) -> tuple[NDArray, NDArray]:
    """Each row's centre frequencies at tau 0, and the iterations that they took."""
    rows, bins = spectra.shape
    cells = CELL_STEP * math.ceil(min(CELLS_PER_ROOT_ALPHA * math.sqrt(alpha), bins) / CELL_STEP)
    lines = min(2 * cells, bins)
    frequencies, residual = np.zeros(lines, np.float32), np.zeros(lines, np.float32)
    centres, iterations = np.empty((rows, modes)), np.empty(rows, np.int64)
    for row in range(rows):
        if lines < bins:
            _quadrature(spectra[row], frequencies, residual)
        else:
            _every_bin(spectra[row], frequencies, residual)
        parts = np.zeros((modes, lines), np.float32)
        iterations[row] = _iterate(
            frequencies, residual, parts, centres[row], alpha, 0.0, tolerance, max_iterations
        )
        _sort(centres[row], parts)
    return centres, iterations


@kernel
def split_exactly(
    spectra: NDArray, tau: float, modes: int, alpha: float, tolerance: float, max_iterations: int
) -> tuple[NDArray, NDArray, NDArray]:
    """The modes' spectra, centres and iterations at any tau, by iterating on every bin."""
    rows, bins = spectra.shape
    frequencies, residual = np.zeros(bins, np.float32), np.zeros(bins, np.float32)
    parts = np.zeros((rows, modes, bins), np.float32)
    centres, iterations = np.empty((rows, modes)), np.empty(rows, np.int64)
    for row in range(rows):
        _every_bin(spectra[row], frequencies, residual)
        iterations[row] = _iterate(
            frequencies, residual, parts[row], centres[row], alpha, tau, tolerance, max_iterations
        )
        _sort(centres[row], parts[row])
    return parts.astype(spectra.dtype), centres, iterations


@kernel
def _add_pull(pulls: NDArray, centre: float, alpha: float) -> None:
    """Add a mode's pull on each bin, `1 / (alpha * (f - centre)^2)`.

    At the objective's minimum a bin is shared in proportion to the pulls; the noise's is 1.
    """
    step, at = np.float32(0.5 / len(pulls)), np.float32(centre)
    one, weight, floor = np.float32(1), np.float32(alpha), np.float32(math.sqrt(TINY))
    for i in range(len(pulls)):
        offset = np.float32(np.int32(i)) * step - at
        pulls[i] += one / (weight * offset * offset + floor)


@kernel
def keep_modes(spectra: NDArray, centres: NDArray, alpha: float) -> None:
    """Replace each spectrum by the sum of its modes."""
    for row in range(len(spectra)):
        total = np.zeros(spectra.shape[1], np.float32)
        for centre in centres[row]:
            _add_pull(total, centre, alpha)
        for i in range(len(total)):
            spectra[row, i] *= total[i] / (np.float32(1) + total[i])


@kernel
def split(spectra: NDArray, centres: NDArray, alpha: float) -> NDArray:
    """The spectra of the modes: shape (rows, modes, bins)."""
    (rows, bins), modes = spectra.shape, centres.shape[1]
    parts = np.zeros((rows, modes, bins), spectra.dtype)
    for row in range(rows):
        total = np.zeros(bins, spectra.dtype)
        for k in range(modes):
            _add_pull(parts[row, k], centres[row, k], alpha)
            for i in range(bins):
                total[i] += parts[row, k, i]
        for i in range(bins):
            total[i] = spectra[row, i] / (np.float32(1) + total[i])
        for k in range(modes):
            for i in range(bins):
                parts[row, k, i] *= total[i]
    return parts
