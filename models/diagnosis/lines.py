"""The lines of an envelope spectrum, and which of them the shaft or the mains explains."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from spallwatch.dsp.envelope_peaks import local_floor, vertex
from spallwatch.dsp.shaft import SPEED_SEARCH, SPEED_STEP, SPEEDS, on_multiple
from spallwatch.models.limits import Limits

HUM_HZ = (100.0, 120.0)  # magnetic forces pulse at twice the mains frequency
NOISE_BANDWIDTH = 1.2  # of the taper, in resolutions

ORDER, DEPTH, HEIGHT, SOURCE = range(4)  # the columns of a table of lines
FREE, SHAFT, MAINS = range(3)  # the sources


class Axis(NamedTuple):
    """What is known of the spectra that are searched. Frequencies are in orders of the shaft."""

    limits: Limits
    cells_per_order: float
    resolution: float
    noise: float  # the height above the floor that noise reaches
    shaft_hz: float
    speed: float  # the one of SPEEDS that fits best
    fit_db: float  # how well it fits
    rates: tuple[float, ...]  # at which each part's defect strikes


@njit(cache=True)
def find_lines(power: np.ndarray, axis: Axis) -> tuple[np.ndarray, float]:
    """The lines that stand above the noise, and the floor's mean.

    `power` holds squared depths. A line's depth is only that part which noise cannot explain.
    """
    per_order, resolution, limits = axis.cells_per_order, axis.resolution, axis.limits
    floor = local_floor(power, int(per_order * max(3.0, 12 * resolution)))
    speed, has_speed = axis.speed, axis.fit_db >= _fit_needed(abs(axis.speed - 1), limits)
    lines, count = np.zeros((power.size // 2, 4)), 0
    width = resolution * per_order  # of a sharp line, in cells
    for cell in range(2, power.size - 1):
        level = axis.noise * floor[cell]
        if power[cell] <= max(level, power[cell - 1]) or _overshadowed(power, cell, width):
            continue
        order = (cell + vertex(power[cell - 1], power[cell], power[cell + 1])) / per_order
        reach = round(max(2 * width, limits.line_wander * cell))
        excess = _excess(power, cell, level, reach, width)
        line = lines[count]
        line[ORDER], line[DEPTH], line[HEIGHT] = order, math.sqrt(excess), power[cell] / floor[cell]
        off_shaft = abs(order - max(1, round(order / speed)) * speed)
        if could_be_hum(order, resolution, axis.shaft_hz, limits):
            line[SOURCE] = MAINS
        elif has_speed and off_shaft < limits.line_error * resolution + SPEED_STEP * order:
            line[SOURCE] = SHAFT
        count += 1
    return lines[:count], floor.mean()


@njit(cache=True)
def could_be_hum(order: float, resolution: float, shaft_hz: float, limits: Limits) -> bool:
    error_hz = limits.hum_error_share * limits.line_error * resolution * shaft_hz
    return on_multiple(order * shaft_hz, HUM_HZ, error_hz)


@njit(cache=True)
def could_be_shaft(order: float, defect: float, fit: np.ndarray, axis: Axis) -> bool:
    """Whether a line near the order `defect` is a harmonic of any speed that fits well."""
    limits = axis.limits
    speed, off_defect = order / max(1, round(order)), abs(order / defect - 1)
    if abs(speed - 1) > SPEED_SEARCH:
        return False
    if axis.fit_db < limits.near_fit_db:  # No speed is known better than the given one.
        return abs(speed - 1) < limits.exact_speed < off_defect / 3
    # The shaft wins a tie: only a speed further off than the defect implies must fit better.
    needed = _fit_needed(2 * (abs(speed - 1) - off_defect - limits.shaft_advantage), limits)
    trial = round((speed - SPEEDS[0]) / SPEED_STEP)
    return fit[trial] >= max(needed, limits.rival_fit_share * axis.fit_db)


@njit(cache=True)
def _fit_needed(distance: float, limits: Limits) -> float:
    """A speed far from the given one must fit better, since chance has more room there."""
    share = min(max(distance / SPEED_SEARCH, 0.0), 1.0)
    return limits.near_fit_db + (limits.far_fit_db - limits.near_fit_db) * share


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
    return max(power[peak] - level, total / (NOISE_BANDWIDTH * width))
