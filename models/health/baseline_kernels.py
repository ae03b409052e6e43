"""The compiled loops that learn a baseline and compare with it. `baseline` has the shapes."""

import math

import numpy as np

from spallwatch.dsp.compiled import helper, kernel
from spallwatch.dsp.levels import BANDS, ENVELOPE, IMPULSIVENESS, KNOCKS, LEVEL_COUNT, OVERALL
from spallwatch.dsp.peaks import OCTAVES
from spallwatch.models.limits import Limits

SEEDS = 3  # a baseline starts as the median of these, so that one spike cannot set it
RECENT = 5  # rises are the median of these: two outliers pass, and a step shows at the third
CONFIRM = RECENT // 2 + 1
# The usual level, the rise that the asset already had when the state was first seen, and the mean
# distance of a measurement from the usual level.
USUAL, CARRIED, SPREAD = range(SEEDS)
IMPACTS = LEVEL_COUNT  # The noise in each octave follows it.
HIGHEST, PASSED = AVERAGE, RUN_IN = range(2)


@kernel
def compare(
    out: np.ndarray,
    values: np.ndarray,
    levels: np.ndarray,
    counts: np.ndarray,
    recent: np.ndarray,
    swings: np.ndarray,
    learn_up_to: int,
    harmless: bool,
    confirm: int,
    packed: np.ndarray,
) -> None:
    """Learn the values. `out` gets the rises without outliers, and the same less known swings."""
    limits, scratch = packed[0], np.empty(BANDS)
    for c in range(len(values)):
        latest, swing, level, steady, unusual = (
            recent[c],
            swings[c],
            levels[c],
            out[0, c],
            out[1, c],
        )
        for k in range(values.shape[1]):
            if math.isfinite(values[c, k]):
                _learn(values[c, k], level, latest, k, counts[c, k], learn_up_to, limits)
        for k in range(BANDS):
            scratch[k] = latest[-1, k]
        # Wear that only sinks with all the other bands, on a slower machine, has not gone away.
        back_db = limits.returned_db + min(_sorted(scratch, scratch)[BANDS // 2], 0.0)
        climbing = True
        for i in range(RECENT - 3, RECENT):
            climbing &= latest[i, OVERALL] - latest[i - 1, OVERALL] >= limits.climb_db
        for k in range(values.shape[1]):
            oldest, older, old, previous, newest = _recent(latest, k)
            rise, last_two = _median(oldest, older, old, previous, newest), min(newest, previous)
            unit = limits.kurtosis_scale if k in (IMPULSIVENESS, IMPACTS) else 1.0
            if confirm < CONFIRM:
                rise = newest if confirm == 1 else last_two
            elif harmless:
                rise = min(rise, min(last_two, old) + limits.burst_db * unit)
            # Wear stays, while a load comes and goes. Other signs that come and go are a fault's,
            # unless the machine had them from the start.
            is_noise = IMPACTS < k <= IMPACTS + OCTAVES
            is_power = k <= KNOCKS or is_noise
            may_pass = harmless and (is_power or counts[c, k] < learn_up_to)
            # A burst is no duty, and must not hide the next rise.
            held = min(min(rise, last_two), min(old, older)) if is_noise else rise
            swing[HIGHEST, k] = max(np.float64(swing[HIGHEST, k]), held) if may_pass else 0.0
            highest = max(max(oldest, older), max(old, max(previous, newest)))
            if highest < (back_db if is_power else limits.returned_db * unit):
                passed = min(np.float64(swing[HIGHEST, k]), limits.max_swing_db * unit)
                swing[PASSED, k] = max(np.float64(swing[PASSED, k]), passed)
            steady[k] = max(rise, last_two) if climbing else rise
            unusual[k] = steady[k] - max(swing[PASSED, k] - limits.usual_swing_db * unit, 0.0)
            counts[c, k] += math.isfinite(values[c, k]) and (
                counts[c, k] < SEEDS or counts[c, k] < learn_up_to
            )
        _discount_moved(unusual, steady, level[USUAL], limits)


@kernel
def summarise(
    out: np.ndarray,
    highest: np.ndarray,
    table: np.ndarray,
    values: np.ndarray,
    levels: np.ndarray,
    counts: np.ndarray,
    recent: np.ndarray,
    floors: np.ndarray,
    packed: np.ndarray,
) -> None:
    """Fill in each channel's SpectrumRise, and follow its floor through run-in.

    `table` holds what `compare` made. Its last layer gets the values without outliers, and
    `highest` each indicator's highest unusual rise.
    """
    limits, scratch = packed[0], np.empty(BANDS)
    strongest = BANDS - int(min(max(np.rint(limits.strongest_bands), 1.0), float(BANDS)))
    for c in range(len(out)):
        rise, floor, steady, unusual = out[c], floors[c], table[0, c], table[1, c]
        for k in range(len(highest)):
            highest[k] = max(highest[k], unusual[k]) if c else unusual[k]
            learned = counts[c, k] >= SEEDS
            table[2, c, k] = levels[c, USUAL, k] + steady[k] if learned else values[c, k]
        rise.unusual_bands = _mean(_sorted(unusual, scratch), strongest, BANDS)
        ordered = _sorted(steady, scratch)
        rise.floor, rise.bands = _mean(ordered, 0, BANDS // 2), _mean(ordered, strongest, BANDS)
        for k in range(BANDS):
            if steady[k] == ordered[BANDS - 1]:
                rise.top_band = k
        # A larger drop means a lower speed, so it does not count as run-in.
        if math.isfinite(values[c, OVERALL]) and ordered[BANDS // 2] > -limits.max_run_in_db:
            floor[AVERAGE] += (rise.floor - floor[AVERAGE]) / limits.run_in_count
            lowest = min(np.float64(floor[AVERAGE]), np.float64(floor[RUN_IN]))
            floor[RUN_IN] = max(lowest, -limits.max_run_in_db)
        rise.run_in, rise.overall = floor[RUN_IN], steady[OVERALL]
        rise.impulsiveness, rise.envelope = unusual[IMPULSIVENESS], unusual[ENVELOPE]
        rise.knocks = recent[c, 0, KNOCKS]
        for i in range(1, RECENT):
            rise.knocks = min(rise.knocks, np.float64(recent[c, i, KNOCKS]))
        rise.unusual_knocks = rise.knocks + unusual[KNOCKS] - steady[KNOCKS]


@helper
def _learn(
    value: float,
    level: np.ndarray,
    recent: np.ndarray,
    k: int,
    count: int,
    learn_up_to: int,
    limits: Limits,
) -> None:
    """Take in one value. A level stops moving in the end, so that it cannot follow a slow fault."""
    if count < SEEDS:
        # A bearing that is damaged when it first runs at this speed must stay damaged.
        carried = _median(*_recent(recent, k))
        level[count, k] = value - carried
        if count == SEEDS - 1:
            a, b, c = np.float64(level[0, k]), np.float64(level[1, k]), np.float64(level[2, k])
            level[USUAL, k], level[CARRIED, k] = _middle(a, b, c), carried
            level[SPREAD, k] = (max(max(a, b), c) - min(min(a, b), c)) / SEEDS
        return
    for i in range(RECENT - 1):
        recent[i, k] = recent[i + 1, k]
    recent[-1, k] = value - level[USUAL, k]
    if count < learn_up_to:
        # A carried rise that has gone away must not pull the level below the healthy one.
        rise = _recent(recent, k)[-1]
        pull = rise - min(level[CARRIED, k], max(rise, 0.0))
        pull = min(max(pull, -limits.max_pull_db), limits.max_pull_db)
        level[USUAL, k] += pull / (count + 1)
        level[SPREAD, k] += (abs(pull) - level[SPREAD, k]) / (count + 1)


@helper
def _discount_moved(out: np.ndarray, rise: np.ndarray, usual: np.ndarray, limits: Limits) -> None:
    """Power that has left a band nearby is a tone that moved with the speed, and no new wear."""
    reach = np.rint(limits.moved_bands)
    for k in range(BANDS):
        moved = 0.0
        for j in range(BANDS):
            if rise[j] < -limits.vacated_db < 0 < rise[k] and abs(j - k) <= reach:
                lost = 10 ** ((usual[j] - usual[k]) / 10) * (1 - 10 ** (rise[j] / 10))
                moved += lost if 10 ** (rise[k] / 10) - 1 > limits.least_moved_share * lost else 0.0
        if moved:
            out[k] = min(out[k], max(rise[k] - 10 * math.log10(1 + moved), 0.0))


@helper
def _recent(recent: np.ndarray, k: int) -> tuple[float, float, float, float, float]:
    """One indicator's RECENT rises, oldest first."""
    a, b, c, d, e = recent[0, k], recent[1, k], recent[2, k], recent[3, k], recent[4, k]
    return np.float64(a), np.float64(b), np.float64(c), np.float64(d), np.float64(e)


@helper
def _median(a: float, b: float, c: float, d: float, e: float) -> float:
    """Neither the lowest nor the highest of the first four can be it. Sorting would branch."""
    return _middle(max(min(a, b), min(c, d)), min(max(a, b), max(c, d)), e)


@helper
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@helper
def _mean(values: np.ndarray, first: int, end: int) -> float:
    total = 0.0
    for i in range(first, end):
        total += values[i]
    return total / (end - first)


@helper
def _sorted(values: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Sort the first few values into `out`. Numba's own sort takes seconds to compile."""
    for i in range(len(out)):
        value = values[i]
        for j in range(i):
            out[j], value = min(out[j], value), max(out[j], value)
        out[i] = value
    return out
