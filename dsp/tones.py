"""The vibration's own low spectrum, whose tones tell the shaft's speed, and that speed's drift."""

from functools import lru_cache

import numpy as np
from scipy import fft

from spallwatch.dsp.shaft import speed_path

PADDING = 3  # so that a line's top can be placed between the bins
PART_TURNS = 12  # in each part of a window whose speed is followed: enough to resolve its lines
MOST_PARTS = 8
LEAST_DRIFT = 0.002  # A smaller one moves no defect line by its own width.


def slow_signal(spectrum: np.ndarray, bins: int, oversampling: int = 1) -> np.ndarray:
    """The analytic signal of a real FFT's first bins, at most about 1 in size."""
    low, given = np.zeros((len(spectrum), oversampling * bins), np.complex64), spectrum[:, 1:bins]
    np.divide(given, np.abs(given).max(initial=1e-30), out=low[:, 1 : given.shape[1] + 1])
    return fft.ifft(low, norm="forward", overwrite_x=True)


def tapered_fft(signal: np.ndarray) -> np.ndarray:
    """Without Hann's window, the skirts of a loud line would bury its neighbours."""
    *batch, samples = signal.shape
    padded = np.zeros((*batch, PADDING * samples), signal.dtype)
    np.multiply(signal, _hann(samples), out=padded[..., :samples])
    return fft.fft(padded, overwrite_x=True)


def drift(
    envelope: np.ndarray, slow: np.ndarray, revolutions: float, shaft_hz: float
) -> np.ndarray | None:
    """The speed in each equal part of a window, or None if it is steady.

    Both signals are (channels, samples), and span the window.
    """
    parts = min(int(revolutions / PART_TURNS), MOST_PARTS)
    if parts < 2 or min(envelope.shape[1], slow.shape[1]) < 8 * parts:
        return None
    modulation, tones = _split(envelope.sum(axis=0), parts), _split(slow, parts)
    modulation = fft.rfft(modulation, PADDING * modulation.shape[-1])
    depths = np.abs(modulation).astype(float) ** 2
    powers = (np.abs(tapered_fft(tones)) ** 2).sum(axis=0, dtype=float)
    turns = revolutions / parts
    speeds = speed_path(depths, powers, PADDING * turns, 1 / turns, shaft_hz)
    return speeds if np.ptp(speeds) > LEAST_DRIFT else None


def steadied(signal: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """The signal at even steps of the shaft's angle, given the speed in each of its parts."""
    samples = signal.shape[-1]
    ends = 2 * speeds[0] - speeds[1], 2 * speeds[-1] - speeds[-2]  # The drift goes on to the edges.
    middles = (np.arange(-1, speeds.size + 1) + 0.5) * samples / speeds.size
    angle = np.interp(np.arange(samples), middles, [ends[0], *speeds, ends[1]]).cumsum()
    places = np.interp(np.linspace(angle[0], angle[-1], samples), angle, np.arange(samples))
    left = np.minimum(places.astype(int), samples - 2)
    share = (places - left).astype(np.float32)
    return signal[..., left] * (1 - share) + signal[..., left + 1] * share


def _split(signal: np.ndarray, parts: int) -> np.ndarray:
    size = signal.shape[-1] // parts
    return signal[..., : parts * size].reshape(*signal.shape[:-1], parts, size)


@lru_cache(maxsize=64)
def _hann(length: int) -> np.ndarray:
    return np.hanning(length + 1)[:-1].astype(np.float32)
