"""One defect's family among the lines of an envelope spectrum: its harmonics and sidebands."""

import math

import numpy as np
from numba import njit

from spallwatch.dsp.envelope import HARMONICS
from spallwatch.dsp.shaft import SPEED_RANGE
from spallwatch.models.diagnosis.lines import (
    DEPTH,
    FREE,
    HEIGHT,
    HUM,
    ORDER,
    PLACING,
    SHAFT,
    SOURCE,
)

FAULTS = ("outer", "inner", "ball", "cage")
OUTER, INNER, BALL, CAGE = range(4)

# Per fault. An inner race's defect passes the load zone once a turn and a ball's once a turn of
# the cage. An outer race's stands still, but a loose or unbalanced shaft brings the load to it.
SIDEBANDS = (2, 3, 4, 0)
SPREAD = (0.001, 0.001, 0.004, 0.003)  # of a line's frequency; balls spin the least evenly
SLIP = 0.01  # how far rolling elements commonly lag their geometry

# A family's rows: its harmonics, then its best sideband below and above. Then a summary.
BELOW, ABOVE, SUMMARY = HARMONICS, HARMONICS + 1, HARMONICS + 2
STRENGTH, PURITY, SPEED, SIGNATURE = range(4)


@njit(cache=True)
def gather(
    out: np.ndarray,
    lines: np.ndarray,
    first: float,
    fault: int,
    rates: np.ndarray,
    resolution: float,
    noise: float,
) -> None:
    """Fill `out` with the family whose fundamental is at order `first`.

    Its purity is its share of the power of all lines that neither shaft nor mains explains.
    """
    out.fill(0)
    speed = first / rates[fault]
    spacing = speed * (rates[CAGE] if fault == BALL else 1.0)
    shaft_lines = 0
    for line in lines:
        shaft_lines += line[SOURCE] == SHAFT
    own, foreign = 2.0, 0.0  # a faint line or two say nothing of purity
    for line in lines:
        order, power = line[ORDER], line[HEIGHT] - noise
        if order < 0.6 * first or (order > (HARMONICS + 0.5) * first and fault != CAGE):
            continue
        harmonic = round(order / first)
        offset = order - harmonic * first
        error = PLACING * resolution * (0.9 + 0.3 * min(harmonic, HARMONICS))
        error += SPREAD[fault] * order
        if abs(offset) < error:
            # One or two lines on whole orders are this family's own, crossing them by chance.
            taken = line[SOURCE] == HUM or (line[SOURCE] == SHAFT and shaft_lines > 2)
            if harmonic > 1 and (taken or _shared(lines, order, fault, rates, speed, resolution)):
                continue
            own += power
            if harmonic <= HARMONICS and line[DEPTH] > out[harmonic - 1, DEPTH]:
                put(out[harmonic - 1], line)
            if fault == CAGE:
                first = order / harmonic  # so low a line is placed too roughly to multiply
        elif line[SOURCE] == FREE:
            step = _sideband(order, first, spacing, SIDEBANDS[fault], error)
            if step:
                own += power
                side = out[ABOVE if step > 0 else BELOW]
                if abs(step) <= (2 if fault == BALL else 1) and line[DEPTH] > side[DEPTH]:
                    put(side, line)
            elif not (fault == BALL and abs(abs(offset) - first / 2) < error):  # odd BSF harmonics
                foreign += power
    out[SUMMARY, PURITY], out[SUMMARY, SPEED] = own / (own + foreign), speed
    if fault in (INNER, BALL):
        out[SUMMARY, SIGNATURE] = _signature(lines, first, spacing, fault, rates, resolution)
    else:
        out[SUMMARY, SIGNATURE] = out[0, DEPTH] / 4  # what the others' sidebands must outweigh


@njit(cache=True)
def fundamental(family: np.ndarray) -> tuple[float, float]:
    """The order that fits all harmonics, and how many times finer they place it than one would."""
    moment, inertia, power = 0.0, 1e-30, 1e-30
    for row in range(HARMONICS):
        moment += family[row, HEIGHT] * (row + 1) * family[row, ORDER]
        inertia += family[row, HEIGHT] * (row + 1) ** 2
        power += family[row, HEIGHT]
    return moment / inertia, math.sqrt(inertia / power)


@njit(cache=True)
def put(row: np.ndarray, values: np.ndarray) -> None:
    for column in range(row.size):
        row[column] = values[column]


@njit(cache=True)
def _signature(
    lines: np.ndarray,
    first: float,
    spacing: float,
    fault: int,
    rates: np.ndarray,
    resolution: float,
) -> float:
    """The depth of the lines that tell a ball's defect from an inner race's at the same rate.

    They are the first line's sidebands, and a ball's lines at the cage's own rate.
    """
    error, steps = PLACING * resolution + 0.02 + SPREAD[fault] * first, 2 if fault == BALL else 1
    rival = first / rates[INNER]  # the shaft speed, were this the inner race's line
    if abs(rival - 1) > SPEED_RANGE + SLIP:
        rival = first / rates[fault]
    total = 0.0
    for line in lines:
        is_low = fault == BALL and line[ORDER] < first / 2
        offset = line[ORDER] if is_low else abs(line[ORDER] - first)
        step = round(offset / spacing)
        miss = abs(offset - step * spacing)
        if not 1 <= step <= steps or miss > 2 * error:
            continue
        if fault == BALL and (line[SOURCE] != FREE or abs(offset - rival) < miss):
            continue
        total += line[DEPTH] * math.exp(-((miss / error) ** 2))
    return total


@njit(cache=True)
def _sideband(order: float, first: float, spacing: float, most: int, error: float) -> int:
    """Which sideband of a neighbouring harmonic this is, counted with its sign; 0 if none."""
    found = 0
    for harmonic in range(max(1, int(order / first)), int(order / first) + 2):
        offset = order - harmonic * first
        step = round(offset / spacing)
        fits = abs(offset - step * spacing) < error + SLIP * abs(offset)
        if fits and 0 < abs(step) <= most and (not found or abs(step) < abs(found)):
            found = step
    return found


@njit(cache=True)
def _shared(
    lines: np.ndarray, order: float, fault: int, rates: np.ndarray, speed: float, resolution: float
) -> bool:
    """Whether the line is also a higher harmonic of another defect whose first line is there."""
    if fault == CAGE:
        return False
    for line in lines:
        if line[ORDER] > 0.6 * order or abs(line[ORDER] / (rates[fault] * speed) - 1) < 2 * SLIP:
            continue
        for other in range(CAGE):
            if other != fault and abs(line[ORDER] / (rates[other] * speed) - 1) < 2 * SLIP:
                miss = abs(order - round(order / line[ORDER]) * line[ORDER])
                if miss < 2 * PLACING * resolution:
                    return True
    return False
