"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014), and denoising with it.

VMD mirrors a signal at its ends, which makes its spectrum a DCT-II: N real numbers. The
iteration on that spectrum is in `vmd_kernels`.
"""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spallwatch.dsp import vmd_kernels as kernels
from spallwatch.dsp.fourier import Batch
from spallwatch.dsp.rows import as_rows
from spallwatch.errors import BadInput

MODES = 5  # the number that Euldji et al. (2023) settle on
ALPHA = 2000.0  # the reference implementation's moderate bandwidth
TOLERANCE = 1e-10  # what vmdpy's absolute 1e-7 comes to on a typical window in g
MAX_ITERATIONS = 498  # where vmdpy gives up, so that the two agree on windows that never settle
MAX_TAU = 4.0  # the multiplier's update diverges from here on


@dataclass(frozen=True)
class Decomposition:
    """The modes of a signal of shape (..., samples), in rising order of frequency."""

    modes: NDArray  # (..., modes, samples)
    frequencies: NDArray  # (..., modes): the centre of each mode, in cycles per sample
    iterations: NDArray | int  # (...): a plain int for a single signal

    @property
    def denoised(self) -> NDArray:
        """The sum of the modes."""
        return self.modes.sum(axis=-2)


def vmd(
    signal: ArrayLike,
    modes: int = MODES,
    alpha: float = ALPHA,
    *,
    tau: float = 0.0,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Decomposition:
    """Split each signal along the last axis into `modes` narrow bands.

    Each iteration passes what the other modes leave through the filter
    `1 / (1 + alpha * (f - f_k)^2)`, with f in cycles per sample, and moves the centre `f_k` to
    the centre of gravity of the mode's power. The centres start evenly spread. `tau` is the step
    of the multiplier that makes the modes add up to the signal; at 0 they leave noise out.
    The iteration stops when `sum_k |change of mode k|^2 / |mode k|^2 < tolerance`.

    The modes are float32 if the signal is, and float64 otherwise. Either way they are good to
    about seven digits of the signal's peak.

    >>> n = np.arange(1000)
    >>> vmd(np.cos(0.1 * np.pi * n) + np.cos(0.6 * np.pi * n), modes=2).frequencies.round(2)
    array([0.05, 0.3 ])
    """
    _check(modes, alpha, tau, tolerance, max_iterations)
    settings = float(alpha), float(tau), float(tolerance), int(max_iterations)
    signals, centres, iterations = _decompose(signal, modes, modes, settings)
    batch = signals.shape[:-2]
    counts = iterations.reshape(batch) if batch else int(iterations[0])
    return Decomposition(signals, centres.reshape(*batch, modes), counts)


def denoise(signal: ArrayLike, modes: int = MODES, alpha: float = ALPHA) -> NDArray[np.float32]:
    """The sum of the modes that `vmd` finds, as float32, for the cost of one inverse transform."""
    _check(modes, alpha)
    summed = _decompose(signal, 1, modes, (float(alpha), 0.0, TOLERANCE, MAX_ITERATIONS))[0]
    return summed[..., 0, :].astype(np.float32, copy=False)


def bias_curve(signal: ArrayLike, max_modes: int = 20, alpha: float = ALPHA) -> NDArray:
    """The mean of denoised minus raw, for 1 to `max_modes` modes: shape (..., max_modes).

    Euldji et al. (2023, eq. 16) take the number of modes at which this curve levels off.
    """
    _check(max_modes, alpha)
    raw = np.asarray(signal)
    errors = (denoise(raw, modes, alpha) - raw for modes in range(1, max_modes + 1))
    return np.stack([error.mean(axis=-1, dtype=np.float64) for error in errors], axis=-1)


def _decompose(
    signal: ArrayLike, outputs: int, modes: int, settings: tuple[float, float, float, int]
) -> tuple[NDArray, NDArray, NDArray]:
    """The modes, and each row's centres and iterations. One output of several modes is their sum.

    `settings` are alpha, tau, the tolerance and the most iterations.
    """
    import scipy.fft

    rows, bounds, (*batch, samples) = as_rows(signal)
    scaled, scales = Batch(rows.shape, np.float32), np.empty(len(rows), rows.dtype)
    kernels.scale_down(rows, bounds, scaled.rows, scales)
    parts = Batch((len(rows), outputs, samples), np.float32)
    centres, iterations = np.empty((len(rows), modes)), np.empty(len(rows), np.int64)
    kernels.decompose(scaled.transformed(scipy.fft.dct), parts.rows, centres, iterations, *settings)
    signals = np.empty(parts.rows.shape, rows.dtype)
    kernels.scale_up(parts.transformed(scipy.fft.idct), scales, signals)
    return signals.reshape(*batch, outputs, samples), centres, iterations


def _check(
    modes: int, alpha: float, tau: float = 0.0, tolerance: float = 0.0, max_iterations: int = 1
) -> None:
    for name, count in (("modes", modes), ("max_iterations", max_iterations)):
        if not isinstance(count, (int, Integral)) or count < 1:
            raise BadInput(f"{name} must be a whole number from 1, got {count!r}")
    if not 0 < alpha < math.inf:
        raise BadInput(f"alpha must be positive and finite, got {alpha!r}")
    if not 0 <= tau < MAX_TAU:
        raise BadInput(f"tau must be from 0 to below {MAX_TAU:g}, got {tau!r}")
    if not tolerance >= 0:
        raise BadInput(f"tolerance must not be negative, got {tolerance!r}")
