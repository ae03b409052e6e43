"""An asset's own healthy levels, per speed range, and how far it now stands above them."""

import math
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numba import njit
from numpy.typing import NDArray

from spallwatch.dsp.levels import BANDS, ENVELOPE, IMPULSIVENESS, KNOCKS, LEVELS, OVERALL

SEEDS = 3  # a baseline starts as the median of these, so that one spike cannot set it
PULL_DB = 3.0  # no measurement pulls on a baseline harder: three times a short window's scatter
RECENT = 5  # rises are the median of these: two outliers pass, and a step shows at the third
STRONGEST_BANDS = 3  # about the width of a housing's resonance
SPEED_RANGE = 0.08  # levels move by about 1 dB within 8% of a speed
MAX_RANGES = 24  # enough for speeds of 1 to 10; fewer with many channels, to bound the state
MAX_RANGE_CHANNELS = 96
SETTLING = 20  # measurements over which the floor is averaged to find its quietest stretch
MAX_SETTLING_DB = 6.0  # run-in lowers the floor of the PRONOSTIA bearings by up to 5 dB
# A level that gains this much three times running is no spike, and need not wait for the median.
CLIMB_DB = 1.0
# Three loud windows in five are only bursts if another, between them, is this much quieter.
BURST_DB = 5.0
KURTOSIS_SCALE = 3 / 8  # its limit against that of the other levels
# Wear stays, while a load comes and goes: a band that has been high and is back within
# RETURNED_DB of its baseline may go that high again. The limits already allow for the usual swing,
# and a fault that shows only under load must not raise its own limit without end.
RETURNED_DB, USUAL_SWING_DB, MAX_SWING_DB = 2.0, 3.0, 15.0
VACATED_DB = 3.0  # a band that has lost half its power has lost a tone; scatter takes less
MOVE_BANDS = 2  # how far a tone moves when the speed changes by a third
LEAST_MOVED = 0.1  # of its power; a band that gains less than this has gained something else
RECOVERED_DB = 2.0  # a floor that comes back by more, with no sign of wear, was low from its duty


class Rise(NamedTuple):
    """How far one channel stands above its baseline, in dB."""

    bands: float  # the mean of the bands that rose most
    band: float  # the index of the one that rose most
    floor: float  # the mean of the half of the bands that rose least
    settled: float  # the lowest that the floor has been for any length of time
    overall: float
    impulsiveness: float  # less the swings that the machine is known for, like the next
    envelope: float
    knocks: float  # the least of the recent ones: they count only if every window has them
    unusual_bands: float  # as `bands` and `knocks`, less known swings and moved tones
    unusual_knocks: float


class SpeedRange(msgspec.Struct):
    rpm: float | None
    rate_hz: float
    samples: int
    # (channels, SEEDS, LEVELS): first the seeds; from then on the baseline in row 0, and in row 1
    # the rise that the bearing already had when this range was first seen.
    levels: np.ndarray
    counts: np.ndarray  # measurements learned, per channel

    def distance(self, rpm: float | None, rate_hz: float, samples: int) -> float:
        """The log of the ratio of the speeds; infinite where levels cannot be compared."""
        if abs(rate_hz / self.rate_hz - 1) > 0.01 or not 2 / 3 < samples / self.samples < 1.5:
            return math.inf
        if rpm is None:
            return 0.0
        return math.inf if self.rpm is None else abs(math.log(rpm / self.rpm))


class Baseline(msgspec.Struct):
    channels: list[str]
    recent: np.ndarray  # (channels, RECENT, LEVELS): the latest rises, whatever their speed
    floors: np.ndarray  # (channels, 2): the floor's slow average, and the lowest value of that
    swings: np.ndarray  # (channels, 2, LEVELS): the highest rise, and the highest that went away
    ranges: list[SpeedRange] = []  # the one last used comes first

    @classmethod
    def of(cls, channels: list[str], before: "Baseline | None" = None) -> "Baseline":
        """An empty baseline. It keeps the rise that the channels of `before` had shown."""
        recent = np.zeros((len(channels), RECENT, LEVELS), np.float32)
        if before is not None:
            recent[:] = np.median(before.recent, axis=1).max(axis=0)
        floors = np.zeros((len(channels), 2), np.float32)
        return cls(list(channels), recent, floors, np.zeros((len(channels), 2, LEVELS), np.float32))

    def nearest(self, rpm: float | None, rate_hz: float, samples: int) -> SpeedRange | None:
        """The comparable range closest in speed; without a speed, the one last used."""
        found, least = None, math.inf
        for candidate in self.ranges:
            if (distance := candidate.distance(rpm, rate_hz, samples)) < least:
                found, least = candidate, distance
        return found

    def enter(self, rpm: float | None, rate_hz: float, samples: int) -> SpeedRange:
        """The range that this speed belongs to, made if it is new."""
        found = self.nearest(rpm, rate_hz, samples)
        size = len(self.channels)
        if found is None or found.distance(rpm, rate_hz, samples) > SPEED_RANGE:
            levels = np.zeros((size, SEEDS, LEVELS), np.float32)
            found = SpeedRange(rpm, rate_hz, samples, levels, np.zeros(size, np.int32))
        if not self.ranges or self.ranges[0] is not found:
            others = [other for other in self.ranges if other is not found]
            self.ranges = [found, *others][: min(MAX_RANGES, MAX_RANGE_CHANNELS // size)]
        return found

    def recover(self) -> None:
        """Run-in does not come undone. Call this while the bearing shows no wear."""
        for c, (average, settled) in enumerate(self.floors.tolist()):
            if average - RECOVERED_DB > settled < 0:
                self.floors[c, 1] = min(average - RECOVERED_DB, 0)

    def forget(self, channel: int) -> None:
        self.recent[channel] = self.floors[channel] = self.swings[channel] = 0
        for speed_range in self.ranges:
            speed_range.counts[channel] = 0

    def update(
        self, at: SpeedRange, table: NDArray[Any], live: int, learn_up_to: int, harmless: bool
    ) -> list[Rise]:
        """Take in the channels whose bits are set in `live`; the others keep their last rise.

        A baseline stops moving once it has learned `learn_up_to` measurements, so it cannot
        follow a slow fault. `harmless` says that the present rise, should it go away again, may
        be put down to the machine's duty.
        """
        state = at.levels, at.counts, self.recent, self.floors, self.swings
        return [Rise(*row) for row in _update(table, live, learn_up_to, harmless, *state).tolist()]


@njit(cache=True)
def _update(
    table: NDArray[Any],
    live: int,
    learn_up_to: int,
    harmless: bool,
    levels: NDArray[Any],
    counts: NDArray[Any],
    recent: NDArray[Any],
    floors: NDArray[Any],
    swings: NDArray[Any],
) -> NDArray[Any]:
    rises = np.empty((len(table), 10))
    rise, unusual, scratch = np.empty(LEVELS), np.empty(LEVELS), np.empty(BANDS)
    for c in range(len(table)):
        is_live, count = live >> c & 1, counts[c]
        for k in range(LEVELS):
            if is_live and count < SEEDS:
                # A bearing that is damaged when it first runs at this speed must stay damaged.
                carried = _sorted(recent[c, :, k], scratch)[RECENT // 2]
                levels[c, count, k] = table[c, k] - carried
                if count == SEEDS - 1:
                    levels[c, 0, k] = _sorted(levels[c, :, k], scratch)[SEEDS // 2]
                    levels[c, 1, k] = carried
            elif is_live:
                for i in range(RECENT - 1):
                    recent[c, i, k] = recent[c, i + 1, k]
                recent[c, -1, k] = table[c, k] - levels[c, 0, k]
                if count < learn_up_to:
                    pull = recent[c, -1, k] - levels[c, 1, k]
                    levels[c, 0, k] += min(max(pull, -PULL_DB), PULL_DB) / (count + 1)
        if is_live and count < max(learn_up_to, SEEDS):
            counts[c] += 1

        _steady(rise, unusual, recent[c], swings[c], harmless, count < learn_up_to)
        _discount_moved(unusual, rise, levels[c, 0])

        rises[c, 8] = _mean(_sorted(unusual[:BANDS], scratch), BANDS - STRONGEST_BANDS, BANDS)
        ordered = _sorted(rise[:BANDS], scratch)
        floor = _mean(ordered, 0, BANDS // 2)
        rises[c, 0] = _mean(ordered, BANDS - STRONGEST_BANDS, BANDS)
        for k in range(BANDS):
            if rise[k] == ordered[BANDS - 1]:
                rises[c, 1] = k
        if is_live and ordered[BANDS // 2] > -MAX_SETTLING_DB:  # Lower is slower, not run in.
            floors[c, 0] += (floor - floors[c, 0]) / SETTLING
            floors[c, 1] = max(min(floors[c, 0], floors[c, 1]), -MAX_SETTLING_DB)
        rises[c, 2], rises[c, 3], rises[c, 4] = floor, floors[c, 1], rise[OVERALL]
        rises[c, 5], rises[c, 6] = unusual[IMPULSIVENESS], unusual[ENVELOPE]
        rises[c, 7] = _sorted(recent[c, :, KNOCKS], scratch)[0]
        rises[c, 9] = rises[c, 7] + unusual[KNOCKS] - rise[KNOCKS]
    return rises


@njit(cache=True)
def _steady(
    rise: NDArray[Any],
    unusual: NDArray[Any],
    recent: NDArray[Any],
    swings: NDArray[Any],
    harmless: bool,
    learning: bool,
) -> None:
    """Fill in one channel's rises without outliers, and the same beyond the swings that it has."""
    scratch = np.empty(BANDS)
    # Wear that only sinks with all the other bands, on a slower machine, has not gone away.
    back_db = RETURNED_DB + min(_sorted(recent[-1, :BANDS], scratch)[BANDS // 2], 0.0)
    climbing = True
    for i in range(RECENT - 3, RECENT):
        climbing &= recent[i, OVERALL] - recent[i - 1, OVERALL] >= CLIMB_DB
    for k in range(LEVELS):
        ordered, last_two = _sorted(recent[:, k], scratch), min(recent[-1, k], recent[-2, k])
        unit = KURTOSIS_SCALE if k == IMPULSIVENESS else 1.0
        rise[k] = ordered[RECENT // 2]
        if harmless:
            rise[k] = min(rise[k], min(last_two, recent[-3, k]) + BURST_DB * unit)
        # Impacts that come and go are a fault's, unless the machine had them from the start.
        is_level = k < IMPULSIVENESS
        swings[0, k] = max(swings[0, k], rise[k]) if harmless and (is_level or learning) else 0.0
        if ordered[RECENT - 1] < (back_db if is_level else RETURNED_DB * unit):
            swings[1, k] = max(swings[1, k], min(swings[0, k], MAX_SWING_DB * unit))
        if climbing:
            rise[k] = max(rise[k], last_two)
        unusual[k] = rise[k] - max(swings[1, k] - USUAL_SWING_DB * unit, 0.0)


@njit(cache=True)
def _discount_moved(unusual: NDArray[Any], rise: NDArray[Any], healthy: NDArray[Any]) -> None:
    """Power that has left a band nearby is a tone that moved with the speed, and no new wear."""
    for k in range(BANDS):
        moved = 0.0
        for j in range(max(k - MOVE_BANDS, 0), min(k + MOVE_BANDS + 1, BANDS)):
            if rise[j] < -VACATED_DB < 0 < rise[k]:
                lost = 10 ** ((healthy[j] - healthy[k]) / 10) * (1 - 10 ** (rise[j] / 10))
                moved += lost if 10 ** (rise[k] / 10) - 1 > LEAST_MOVED * lost else 0.0
        unusual[k] = min(unusual[k], max(rise[k] - 10 * math.log10(1 + moved), min(rise[k], 0.0)))


@njit(cache=True)
def _mean(values: NDArray[Any], start: int, stop: int) -> float:
    total = 0.0
    for i in range(start, stop):
        total += values[i]
    return total / (stop - start)


@njit(cache=True)
def _sorted(values: NDArray[Any], out: NDArray[Any]) -> NDArray[Any]:
    """Sort a few values into the start of `out`. Numba's own sort takes seconds to compile."""
    for i in range(len(values)):
        j = i
        while j and out[j - 1] > values[i]:
            out[j] = out[j - 1]
            j -= 1
        out[j] = values[i]
    return out
