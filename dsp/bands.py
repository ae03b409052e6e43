"""The RMS within a band of a window's spectrum, in acceleration, velocity or envelope."""

import math

import numpy as np
import scipy.fft

from spallwatch.dsp.envelope import LOWEST_HZ
from spallwatch.dsp.fourier import Batch, transformed
from spallwatch.dsp.levels import MM_S2_PER_G

REACH_BINS = 3  # A tone under Hann's window spreads no further than this.


def components(
    spectrum: np.ndarray, samples: int, rate_hz: float, quantity: str, top_hz: float = math.inf
) -> np.ndarray:
    """Each bin's true frequency in Hz and its mean square, shaped (channels, bins, 2).

    `spectrum` is the real FFT of a window in g. As in `levels`, each bin of the Hann-windowed
    spectrum is reassigned to the frequency of what it holds, so that a band narrower than a bin
    takes in the whole of a tone or none of it. Bins that cannot hold a frequency up to `top_hz`
    are left out.
    """
    bin_hz = rate_hz / samples
    if quantity == "envelope":
        first = math.ceil(min(LOWEST_HZ, rate_hz / 16) / bin_hz)
        ringing = Batch((len(spectrum), samples), spectrum.dtype.type)
        ringing.rows[:, first : spectrum.shape[1]] = 2 * spectrum[:, first:]
        spectrum = transformed(scipy.fft.rfft, np.abs(ringing.transformed(scipy.fft.ifft)))
    bins = spectrum[:, : bins_up_to(top_hz, samples, rate_hz) + 2].astype(np.complex128)
    bins[:, 0] = bins[:, 1].real  # It takes out the windowed mean, and with it gravity and bias.
    below, above = bins[:, :-2], bins[:, 2:]
    hann = 0.5 * bins[:, 1:-1] - 0.25 * (below + above)
    power = hann.real**2 + hann.imag**2
    offset = (0.25 * (below - above) * hann.conj()).real / (power + 1e-300)
    places = np.arange(1, power.shape[1] + 1) + offset.clip(-REACH_BINS, REACH_BINS)
    hz = np.maximum(places, 0.5) * bin_hz
    power *= 16 / 3 / samples**2
    if quantity == "velocity":
        power *= (MM_S2_PER_G / (2 * np.pi * hz)) ** 2
    return np.stack([hz, power], axis=-1)


def bins_up_to(top_hz: float, samples: int, rate_hz: float) -> int:
    """How many of `components` may hold a frequency up to this one."""
    return math.ceil(min(top_hz / (rate_hz / samples), samples)) + REACH_BINS


def band_rms(found: np.ndarray, bin_hz: float, low_hz: float, high_hz: float) -> np.ndarray:
    """Per channel, from `components`. NaN for a band that lies outside what a window can show."""
    if high_hz < bin_hz or low_hz >= found.shape[1] * bin_hz:
        return np.full(len(found), np.nan)
    hz, power = found[..., 0], found[..., 1]
    return np.sqrt(power.sum(axis=1, where=(max(low_hz, bin_hz) <= hz) & (hz <= high_hz)))
