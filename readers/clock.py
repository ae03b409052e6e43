"""What a column of times says: the sample rate, the date and the gaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spallwatch.readers.labels import SECONDS_PER_UNIT, roundest
from spallwatch.schemas.limits import MAX_RATE_HZ, MIN_RATE_HZ

Times = NDArray[np.float64]

# A gap is over ten steps, because printed times get ten times coarser at each power of ten.
GAP_STEPS = 16


@dataclass(frozen=True)
class Clock:
    seconds_per_unit: float
    first_s: float
    rate_hz: float
    rate_error: float  # the largest relative error that rate_hz may have
    unit_known: bool  # False if seconds were assumed
    dated: bool


def _is_unix(seconds: float) -> bool:
    """Whether this is a Unix time in the years 1990 to 2100. No recording lasts that long."""
    return bool(6.3e8 < seconds < 4.1e9)


def read_clock(times: Times, unit: str | None) -> Clock | None:
    """Read the first stretch of a time column. None if it does not run like a sample clock."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < 2:
        return None
    as_unix = (s for s in (1, 1e-3, 1e-6, 1e-9) if _is_unix(times[known[0]] * s))
    scale = SECONDS_PER_UNIT.get((unit or "").lower()) or next(as_unix, None)
    seconds = times[known] * (scale or 1)
    stretch = max(np.split(np.arange(len(known)), breaks(seconds)), key=len)
    index, elapsed = known[stretch] - known[stretch[0]], seconds[stretch] - seconds[stretch[0]]
    if not elapsed[-1] > 0:
        return None
    step = elapsed[-1] / index[-1]
    scatter = np.abs(elapsed - index * step).max()
    rate_error = max(2 * scatter / elapsed[-1], 1e-9)
    rate_hz = roundest(1 / step, min(rate_error, 0.5))
    if scale is None and not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        return None
    return Clock(
        scale or 1, float(seconds[0]), rate_hz, rate_error, scale is not None, _is_unix(seconds[0])
    )


def resolution(seconds: Times) -> float:
    """The usual step between times that differ."""
    steps = np.diff(seconds)
    steps = steps[steps > 0]
    return float(np.median(steps)) if len(steps) else 0.0


def breaks(seconds: Times) -> NDArray[np.intp]:
    """Where a sample does not follow on from the one before."""
    return np.flatnonzero(np.abs(np.diff(seconds)) > GAP_STEPS * resolution(seconds)) + 1
