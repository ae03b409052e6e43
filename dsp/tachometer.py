"""The shaft's speed from a tachometer's pulses. Where they leave any doubt, there is no speed."""

from collections.abc import Iterator

import numpy as np
import scipy  # It loads `ndimage` on first use, which most recordings never come to.
from numpy.typing import ArrayLike, NDArray

# Two intervals between stray spikes can agree by chance. Three hardly ever do.
MIN_PULSES = 4
MIN_SAMPLES_PER_PULSE = 4  # Faster pulses can fall between the samples.
# A pulse begins above the first share of its height, and has ended below the second.
TRIGGER, REARM = 0.6, 0.3
NEIGHBOURS = 9  # intervals, whose median is the pace there
JITTER = 0.05  # of an interval: how far a real shaft's pace strays from that median
MAX_MISSED = 2  # pulses in a row
STEADY_SHARE = 0.8  # of the window, which the pulses must span at their pace
MAINS_HZ = np.array([50, 60, 100, 120, 150, 180])
MAINS_TOLERANCE = 0.01  # EN 50160's limit on the grid's frequency
# The share of a signal's variance that two levels explain: 0.81 for a sine, and 1 for a square.
SQUARE_SHARE = 0.95
PULSE_KURTOSIS = 3.5  # Noise has 3, a sine 1.5, and pulses that fill a sixth of the time 4.2.
MIN_WAVES = 10  # A slowly wandering signal often keeps a pace for a few.


def tachometer_rpm(
    signal: ArrayLike, rate_hz: float, pulses_per_turn: float = 1, rough_rpm: float | None = None
) -> float | None:
    """The mean speed over the window, from pulses of any height, width and polarity.

    With a `rough_rpm`, pulses that are too fast for the sample rate give None and not their alias.

    >>> t = np.arange(10_000) / 10_000
    >>> round(tachometer_rpm(t * 24.7 % 1 < 0.05, 10_000))
    1482
    """
    samples = np.asarray(signal, np.float32)
    too_fast = (rough_rpm or 0) / 60 * pulses_per_turn * MIN_SAMPLES_PER_PULSE > rate_hz
    if too_fast or not np.isfinite(samples).all():
        return None
    for cleaned in _cleaned(samples):
        height = _heights(cleaned)
        if period := _period(_edges(height), len(samples)):
            pulse_hz = rate_hz / period
            # A loose lead picks up the mains, or wanders. Either gives waves and not pulses.
            at_mains = np.abs(pulse_hz / MAINS_HZ - 1).min() < MAINS_TOLERANCE
            if (at_mains or len(samples) < MIN_WAVES * period) and _is_wave(cleaned):
                return None
            return 60 * pulse_hz / pulses_per_turn
    return None


def _cleaned(samples: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
    """As it is, which keeps the narrowest pulses; then without spikes; then with less noise."""
    yield samples
    yield (despiked := scipy.ndimage.median_filter(samples, 5))
    yield scipy.ndimage.uniform_filter1d(despiked, 16)


def _heights(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """0 at rest and 1 at the top of the highest pulse, whichever way the pulses point."""
    centred = samples - np.median(samples)
    return centred / (max(centred.max(), centred.min(), key=abs) or 1)


def _edges(height: NDArray[np.float32]) -> NDArray[np.float64]:
    """Where each pulse rises through the trigger, to a fraction of a sample."""
    decided = np.flatnonzero((height > TRIGGER) | (height < REARM))
    high = height[decided] > TRIGGER
    first = decided[1:][high[1:] & ~high[:-1]]
    past = (height[first] - TRIGGER) / (height[first] - height[first - 1])
    return first.astype(np.float64) - past


def _period(edges: NDArray[np.float64], length: int) -> float | None:
    """The samples from one pulse to the next, if they keep a pace through the window."""
    if len(edges) < MIN_PULSES:
        return None
    intervals = np.diff(edges)
    pace = scipy.ndimage.median_filter(intervals, min(NEIGHBOURS, len(intervals)), mode="reflect")
    steps = np.clip(np.round(intervals / pace), 1, MAX_MISSED + 1)
    steady = np.abs(intervals - steps * pace) <= JITTER * pace + 1
    usual = float(np.median(intervals))
    # Where most pulses are missed, the pace of the rest is a fraction of the shaft's.
    steady &= (pace < 1.5 * usual) & (usual < 1.5 * pace)
    single = np.count_nonzero(steady & (steps == 1))
    if usual < MIN_SAMPLES_PER_PULSE or single < max(MIN_PULSES - 1, 0.6 * len(intervals)):
        return None
    spanned = intervals[steady].sum()
    ends = min(edges[0], usual) + min(length - edges[-1], usual)
    if spanned + ends < STEADY_SHARE * length or (intervals < 0.7 * pace).mean() > 0.2:
        return None
    return float(spanned / steps[steady].sum())


def _is_wave(samples: NDArray[np.float32]) -> bool:
    """Whether it has neither narrow pulses nor the flat rests of a square."""
    centred = samples - samples.mean(dtype=np.float64)
    variance = centred.var()
    if np.mean(np.square(centred**2)) > PULSE_KURTOSIS * variance**2:
        return False
    above = centred > (centred.max() + centred.min()) / 2
    step = centred[above].mean() - centred[~above].mean()
    return bool(above.var() * step**2 < SQUARE_SHARE * variance)
