"""One defect's family among the lines of an envelope spectrum: its harmonics and sidebands."""

import math

import numpy as np
from numba import njit

from spallwatch.dsp.envelope import HARMONICS
from spallwatch.dsp.shaft import SPEED_SEARCH
from spallwatch.models.diagnosis.lines import DEPTH, FREE, HEIGHT, MAINS, ORDER, SHAFT, SOURCE, Axis

OUTER, INNER, BALL, CAGE = range(4)  # as in PARTS
# Per part. An inner race's defect passes the load zone once a turn and a ball's once a turn of
# the cage. An outer race's stands still, but a loose or unbalanced shaft brings the load to it.
SIDEBANDS = (2, 3, 4, 0)
SUBHARMONIC = 0.6  # a line below this share of another is at most its half, and no sideband

# A family's rows: its harmonics, then its best sideband below and above. Then a summary.
BELOW, ABOVE, SUMMARY = HARMONICS, HARMONICS + 1, HARMONICS + 2
STRENGTH, PURITY, SPEED, SIGNATURE = range(4)


@njit(cache=True)
def gather(out: np.ndarray, lines: np.ndarray, first: float, part: int, axis: Axis) -> None:
    """Fill `out` with the family whose fundamental is at order `first`.

    Its purity is its share of the power of all lines that neither shaft nor mains explains.
    """
    out.fill(0)
    limits, speed = axis.limits, first / axis.rates[part]
    spacing = speed * (axis.rates[CAGE] if part == BALL else 1.0)
    jitter = (limits.race_jitter, limits.race_jitter, limits.ball_jitter, limits.cage_jitter)[part]
    shaft_lines = 0
    for line in lines:
        shaft_lines += line[SOURCE] == SHAFT
    own, foreign = limits.purity_prior, 0.0
    for line in lines:
        order, power = line[ORDER], line[HEIGHT] - axis.noise
        if order < SUBHARMONIC * first or (order > (HARMONICS + 0.5) * first and part != CAGE):
            continue
        harmonic = round(order / first)
        offset = order - harmonic * first
        # The first line's own error counts once more in each higher harmonic.
        error = limits.line_error * axis.resolution * (0.9 + 0.3 * min(harmonic, HARMONICS))
        error += jitter * order
        if abs(offset) < error:
            # One or two lines on whole orders are this family's own, crossing them by chance.
            taken = line[SOURCE] == MAINS or (line[SOURCE] == SHAFT and shaft_lines > 2)
            if harmonic > 1 and (taken or _shared(lines, order, part, speed, axis)):
                continue
            own += power
            if harmonic <= HARMONICS and line[DEPTH] > out[harmonic - 1, DEPTH]:
                put(out[harmonic - 1], line)
            if part == CAGE:
                first = order / harmonic  # A higher harmonic places so low a line more exactly.
        elif line[SOURCE] == FREE:
            step = _sideband(order, first, spacing, SIDEBANDS[part], error, limits.slip)
            if step:
                own += power
                side = out[ABOVE if step > 0 else BELOW]
                if abs(step) <= (2 if part == BALL else 1) and line[DEPTH] > side[DEPTH]:
                    put(side, line)
            elif not (part == BALL and abs(abs(offset) - first / 2) < error):  # odd BSF harmonics
                foreign += power
    out[SUMMARY, PURITY], out[SUMMARY, SPEED] = own / (own + foreign), speed
    if part in (INNER, BALL):
        error = limits.line_error * axis.resolution + limits.sideband_error + jitter * first
        out[SUMMARY, SIGNATURE] = _signature(lines, first, spacing, error, part, axis)
    else:  # It has no sidebands, so it gets the least that those of a rival part must show.
        out[SUMMARY, SIGNATURE] = out[0, DEPTH] * limits.least_sidebands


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
    lines: np.ndarray, first: float, spacing: float, error: float, part: int, axis: Axis
) -> float:
    """The depth of the lines that tell a ball's defect from an inner race's at the same rate.

    They are the first line's sidebands, and a ball's lines at the cage's own rate.
    """
    rival = first / axis.rates[INNER]  # the shaft speed, were this the inner race's line
    if abs(rival - 1) > SPEED_SEARCH + axis.limits.slip:
        rival = first / axis.rates[part]
    total, steps = 0.0, 2 if part == BALL else 1
    for line in lines:
        is_low = part == BALL and line[ORDER] < first / 2
        offset = line[ORDER] if is_low else abs(line[ORDER] - first)
        step = round(offset / spacing)
        miss = abs(offset - step * spacing)
        if not 1 <= step <= steps or miss > 2 * error:
            continue
        if part == BALL and (line[SOURCE] != FREE or abs(offset - rival) < miss):
            continue
        total += line[DEPTH] * math.exp(-((miss / error) ** 2))
    return total


@njit(cache=True)
def _sideband(order: float, first: float, gap: float, most: int, error: float, slip: float) -> int:
    """Which sideband of a neighbouring harmonic this is, counted with its sign; 0 if none."""
    found = 0
    for harmonic in range(max(1, int(order / first)), int(order / first) + 2):
        offset = order - harmonic * first
        step = round(offset / gap)
        fits = abs(offset - step * gap) < error + slip * abs(offset)
        if fits and 0 < abs(step) <= most and (not found or abs(step) < abs(found)):
            found = step
    return found


@njit(cache=True)
def _shared(lines: np.ndarray, order: float, part: int, speed: float, axis: Axis) -> bool:
    """Whether the line is also a higher harmonic of another defect whose first line is there."""
    if part == CAGE:
        return False
    rates, near = axis.rates, 2 * axis.limits.slip
    for line in lines:
        first = line[ORDER]
        if first > SUBHARMONIC * order or abs(first / (rates[part] * speed) - 1) < near:
            continue
        for other in range(CAGE):
            if other != part and abs(first / (rates[other] * speed) - 1) < near:
                miss = abs(order - round(order / first) * first)
                if miss < 2 * axis.limits.line_error * axis.resolution:
                    return True
    return False
