"""How long a kind's bearings last at each damage, and how far that can be relied on.

A bearing's own trend knows only ratios of times. Where the bearings of a kind fail at much the same
pace, their runs also give the time itself. Whether they do is tested on those runs.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from spallwatch.models.limits import DEFAULT
from spallwatch.models.rul.trend import DamageTrend, default_failure_db, remaining_s
from spallwatch.schemas.records import Health

MIN_RUNS = 3  # With one left out, two must remain to agree or differ.
PRIOR_RUNS = 3  # The weight is drawn towards zero as by so many runs that the course cannot help.
MIN_SCATTER_DB = 0.5  # Damages that vary by less give no slope.
ROWS = 100  # of a run, evenly spaced: neighbours say the same


class Course(msgspec.Struct, frozen=True):
    """The log of the time left falls in a straight line with the highest damage so far."""

    sound_s: float  # the line's value at no damage
    fall_per_db: float
    most_db: float  # The line ends at the highest damage of the runs, or at the failure level.
    weight: float  # against the bearing's own trend, in log time

    def at(self, peak_db: float, borne_s: float) -> tuple[float, float]:
        """The time left, and its weight. A bearing that has outlasted its kind gets as long again.

        When slight damage begins to spread is chance, so the weight is whole only from halfway.
        """
        db = min(peak_db, self.most_db)
        left_s = max(self.sound_s * math.exp(-self.fall_per_db * db), borne_s)
        return left_s, self.weight * min(2 * db / self.most_db, 1.0)

    def check(self) -> None:
        falls = self.most_db > 0 and 0 <= self.fall_per_db * self.most_db < 500
        if not (falls and 1e-6 < self.sound_s < 1e250 and 0 <= self.weight <= 1):
            raise ValueError(f"its course of damage is {self}")


class Decline(NamedTuple):
    """One failed bearing, at measurements with a trend."""

    peak_db: NDArray
    borne_s: NDArray
    own_s: NDArray  # the median that its trend alone gave
    true_s: NDArray
    overall: bool

    def moments(self) -> NDArray:
        """The means that a straight line is fitted from. Each bearing weighs the same in a sum."""
        x, y = self.peak_db, np.log(self.true_s)
        return np.array([1, x.mean(), y.mean(), (x * x).mean(), (x * y).mean()])


def decline_of(healths: Sequence[Health], *, overall: bool) -> Decline | None:
    """None if the bearing had no trend before its failure."""
    trend, failure_db, rows = DamageTrend(), default_failure_db(DEFAULT, overall=overall), []
    for health in healths:
        trend.update(health)
        left_s = healths[-1].running_s - trend.age_s
        if left_s > 0 and (signs := trend.signs(None, overall=overall)):
            peak_db, own_s = min(trend.damage.peak_db, failure_db), remaining_s(signs, DEFAULT)[1]
            rows.append((peak_db, signs.borne_s, own_s, left_s))
    if not rows:
        return None
    stride = 1 + len(rows) // ROWS
    peaks_db, borne_s, owns_s, true_s = np.array(rows[stride // 2 :: stride]).T
    return Decline(peaks_db, borne_s, owns_s, true_s, overall)


def fit_course(declines: Sequence[Decline]) -> Course | None:
    """None with too few runs, or if it would not have helped them, each left out of it."""
    most_db = max((float(one.peak_db.max()) for one in declines), default=0.0)
    if len(declines) < MIN_RUNS or not most_db:
        return None
    moments = np.array([one.moments() for one in declines])
    total = moments.sum(axis=0)

    # The weight is the least-squares share of the way from each trend's answer to the others' line.
    gain = distance = 0.0
    for one, own in zip(declines, moments, strict=True):
        others = Course(*_line(total - own), most_db, 1.0)
        usual = map(others.at, one.peak_db.tolist(), one.borne_s.tolist())
        usual_s, weights = np.array(list(usual)).T
        way = weights * np.log(usual_s / one.own_s)
        gain += float(np.mean(way * np.log(one.true_s / one.own_s)))
        distance += float(np.mean(way**2))
    if gain <= 0:
        return None
    weight = min(gain / distance, 1.0) * len(declines) / (len(declines) + PRIOR_RUNS)
    return Course(*_line(total), most_db, weight)


def _line(moments: NDArray) -> tuple[float, float]:
    """The time left at no damage, and the fall of its log for each dB. It never rises."""
    _, x, y, xx, xy = (moments / moments[0]).tolist()
    fall = max(x * y - xy, 0.0) / (xx - x * x) if xx - x * x > MIN_SCATTER_DB**2 else 0.0
    return math.exp(y + fall * x), fall
