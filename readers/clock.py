"""What a column of times says: the sample rate, the date and the gaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spallwatch.readers.labels import SECONDS_PER_UNIT, roundest
from spallwatch.schemas.limits import MAX_RATE_HZ, MIN_RATE_HZ

Times = NDArray[np.float64]

# Printed times lose a digit at each power of ten, which makes a step ten times the last.
GAP_STEPS = 16
# The years 1990 to 2100, in seconds since 1970. No recording lasts that long.
UNIX_SECONDS = (6.3e8, 4.1e9)


@dataclass(frozen=True)
class Clock:
    seconds_per_unit: float
    first_s: float
    rate_hz: float
    doubt: float  # how far the true rate may lie from rate_hz, relatively
    sure: bool  # False if seconds are only the likely unit

    @property
    def dated(self) -> bool:
        return UNIX_SECONDS[0] < self.first_s < UNIX_SECONDS[1]


def read_clock(times: Times, unit: str | None) -> Clock | None:
    """Read the first stretch of a time column. None if it does not run like a sample clock."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < 2:
        return None
    scale = SECONDS_PER_UNIT.get((unit or "").lower()) or next(
        (
            s
            for s in (1, 1e-3, 1e-6, 1e-9)
            if UNIX_SECONDS[0] < times[known[0]] * s < UNIX_SECONDS[1]
        ),
        None,
    )
    seconds = times[known] * (scale or 1)
    stretch = max(np.split(np.arange(len(known)), breaks(seconds)), key=len)
    index, elapsed = known[stretch] - known[stretch[0]], seconds[stretch] - seconds[stretch[0]]
    if not elapsed[-1] > 0:
        return None
    step = elapsed[-1] / index[-1]
    scatter = np.abs(elapsed - index * step).max()
    doubt = max(2 * scatter / elapsed[-1], 1e-9)
    rate_hz = roundest(1 / step, min(doubt, 0.5))
    if scale is None and not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        return None
    return Clock(scale or 1, float(seconds[0]), rate_hz, doubt, sure=scale is not None)


def resolution(seconds: Times) -> float:
    """The usual step between times that differ."""
    steps = np.diff(seconds)
    steps = steps[steps > 0]
    return float(np.median(steps)) if len(steps) else 0.0


def breaks(seconds: Times) -> NDArray[np.intp]:
    """Where a sample does not follow on from the one before."""
    return np.flatnonzero(np.abs(np.diff(seconds)) > GAP_STEPS * resolution(seconds)) + 1
