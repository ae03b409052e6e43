"""The lines of an envelope spectrum, and which of them the shaft or the mains explains."""

import math

import numpy as np
from numba import njit

from spallwatch.dsp.envelope_peaks import local_floor, vertex
from spallwatch.dsp.shaft import SPEED_RANGE, SPEEDS, on_multiple

HUM_HZ = (100.0, 120.0)  # magnetic forces pulse at twice the mains frequency
PLACING = 0.3  # how far a weak peak strays from its line, in units of the resolution
WANDER = 0.015  # of its frequency, to each side: how far slip spreads a line
# How well a speed must fit to be believed: one faint harmonic at the given speed, and two loud
# ones at the end of the range, where a defect's own lines and chance have more room.
NEAR_FIT_DB, FAR_FIT_DB = 5.0, 25.0
EXACT = 0.003  # a line this near to a harmonic of the given speed is hardly there by chance
RIVAL_FIT = 0.6  # of the best fit: such a speed may be the true one too

ORDER, DEPTH, HEIGHT, SOURCE = range(4)  # the columns of a table of lines
FREE, SHAFT, HUM = range(3)


@njit(cache=True)
def find_lines(
    power: np.ndarray,
    per_order: float,
    resolution: float,
    noise: float,
    shaft_hz: float,
    fit: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The lines more than `noise` times above the local floor, and the floor's mean.

    `power` holds squared depths, `resolution` is in orders, and `fit` is from dsp.shaft. A line's
    depth is only that part which noise cannot explain.
    """
    floor = local_floor(power, int(per_order * max(3.0, 12 * resolution)))
    speed = SPEEDS[fit.argmax()]
    has_speed = fit.max() >= _fit_needed(abs(speed - 1))
    lines, count = np.zeros((power.size // 2, 4)), 0
    width = resolution * per_order  # of a sharp line, in cells
    for cell in range(2, power.size - 1):
        if power[cell] <= max(noise * floor[cell], power[cell - 1]) or _overshadowed(
            power, cell, width
        ):
            continue
        order = (cell + vertex(power[cell - 1], power[cell], power[cell + 1])) / per_order
        excess = _excess(
            power, cell, noise * floor[cell], round(max(2 * width, WANDER * cell)), width
        )
        line = lines[count]
        line[ORDER], line[DEPTH], line[HEIGHT] = order, math.sqrt(excess), power[cell] / floor[cell]
        off_shaft = abs(order - max(1, round(order / speed)) * speed)
        if could_be_hum(order, resolution, shaft_hz):
            line[SOURCE] = HUM
        elif has_speed and off_shaft < PLACING * resolution + (SPEEDS[1] - SPEEDS[0]) * order:
            line[SOURCE] = SHAFT
        count += 1
    return lines[:count], floor.mean()


@njit(cache=True)
def could_be_hum(order: float, resolution: float, shaft_hz: float) -> bool:
    return on_multiple(order * shaft_hz, HUM_HZ, 0.7 * PLACING * resolution * shaft_hz)


@njit(cache=True)
def could_be_shaft(order: float, defect: float, fit: np.ndarray) -> bool:
    """Whether a line near the order `defect` is a harmonic of any speed that fits well."""
    speed = order / max(1, round(order))
    if abs(speed - 1) > SPEED_RANGE:
        return False
    if fit.max() < NEAR_FIT_DB:  # no speed is known better than the given one
        return abs(speed - 1) < EXACT < abs(order / defect - 1) / 3
    # The shaft wins a tie: only a speed further off than the defect implies must fit better.
    needed = _fit_needed(2 * (abs(speed - 1) - abs(order / defect - 1) - 0.02))
    trial = round((speed - SPEEDS[0]) / (SPEEDS[1] - SPEEDS[0]))
    return fit[trial] >= max(needed, RIVAL_FIT * fit.max())


@njit(cache=True)
def _fit_needed(distance: float) -> float:
    return NEAR_FIT_DB + (FAR_FIT_DB - NEAR_FIT_DB) * min(max(distance / SPEED_RANGE, 0.0), 1.0)


@njit(cache=True)
def _overshadowed(power: np.ndarray, cell: int, width: float) -> bool:
    """Whether a cell may be only the flank or a side lobe of a higher line."""
    reach = round(6 * width)
    for other in range(max(1, cell - reach), min(power.size, cell + reach + 1)):
        distance = abs(other - cell) / width
        # Side lobes fall as 1 / (pi d)^2; noise lifts them by up to about three times.
        if power[other] > power[cell] * (1.0 if distance < 2 else (math.pi * distance) ** 2 / 3):
            return True
    return False


@njit(cache=True)
def _excess(power: np.ndarray, peak: int, level: float, reach: int, width: float) -> float:
    """The power over `level` of the hump around a peak, as if it were one sharp line."""
    total = power[peak] - level
    for step in (-1, 1):
        cell = peak + step
        while 0 <= cell < power.size and abs(cell - peak) <= reach and power[cell] > level:
            total += min(power[cell], power[peak]) - level
            cell += step
    return max(power[peak] - level, total / (1.2 * width))  # 1.2: the taper's noise bandwidth
