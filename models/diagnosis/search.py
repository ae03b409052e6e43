"""Searches envelope spectra for each defect's family, and discounts those of other machinery."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from spallwatch.dsp.envelope import HARMONICS, WHITENED
from spallwatch.dsp.shaft import SPEED_SEARCH
from spallwatch.models.diagnosis import family as rows
from spallwatch.models.diagnosis.family import BALL, CAGE, INNER, OUTER, SUMMARY, gather, put
from spallwatch.models.diagnosis.lines import (
    DEPTH,
    FREE,
    HEIGHT,
    ORDER,
    SOURCE,
    Axis,
    could_be_hum,
    could_be_shaft,
    find_lines,
)

# An inverter on a two-pole motor makes a plain comb at six times its output frequency, which is a
# motor's slip above six orders.
INVERTER_ORDERS = (5.8, 6.35)
BELOW_CAGE = 0.7  # of the cage's rate: slower modulation comes from the load, not from a bearing


class Families(NamedTuple):
    best: np.ndarray  # of each part in each band, as (bands, parts, rows, 4)
    deepest: float  # the depth of the deepest line that is neither the shaft's nor the mains'
    masked: float  # strength times purity of the best family that other machinery may have made
    masked_order: float  # its first line
    floor: float  # of the whitened band, in squared depth


@njit(cache=True)
def find_families(
    spectra: np.ndarray, fit: np.ndarray, known: tuple, packed: np.ndarray
) -> Families:
    """`spectra` are squared depths, as (bands, cells). `known` is their Axis without the limits."""
    axis = Axis(packed[0], *known)
    rates, limits = axis.rates, axis.limits
    families = np.zeros((len(spectra), len(rates), SUMMARY + 1, 4))
    trial = np.zeros((SUMMARY + 1, 4))
    whitened, floor = find_lines(spectra[WHITENED], axis)
    deepest, masked, masked_order = 0.0, 0.0, 0.0
    for band in range(len(spectra)):
        lines = whitened if band == WHITENED else find_lines(spectra[band], axis)[0]
        for line in lines:
            first, is_clear = line[ORDER], line[HEIGHT] > 2 * axis.noise
            if is_clear and line[SOURCE] == FREE and first > BELOW_CAGE * rates[CAGE]:
                deepest = max(deepest, line[DEPTH])
            for part in range(len(rates)):
                likely = _likelihood(first, part, axis)
                if likely <= 0:
                    continue
                gather(trial, lines, first, part, axis)
                order, finer = rows.fundamental(trial)
                strength = likely * _strength(trial, part, axis)
                if (
                    could_be_hum(order, axis.resolution / finer, axis.shaft_hz, limits)
                    or could_be_shaft(order, rates[part], fit, axis)
                    or _mimicked(trial, lines, part, order, axis)
                ):
                    left = min(strength, _cage_sidebands(trial, part, axis))
                    # Its harmonics may have gone to the shaft, leaving the first line alone.
                    weight = max(strength, line[DEPTH]) * trial[SUMMARY, rows.PURITY]
                    if not left and weight > masked:
                        masked, masked_order = weight, first
                    strength = left
                best = families[band, part]
                if strength > best[SUMMARY, rows.STRENGTH]:
                    for row in range(SUMMARY + 1):
                        put(best[row], trial[row])
                    # Whitening shows every source of impacts, so it must stand out there too.
                    gather(trial, whitened, first, part, axis)
                    best[SUMMARY, rows.PURITY] *= math.sqrt(trial[SUMMARY, rows.PURITY])
                    best[SUMMARY, rows.STRENGTH] = strength
    return Families(families, deepest, masked, masked_order, floor)


@njit(cache=True)
def _likelihood(order: float, part: int, axis: Axis) -> float:
    """How much a family counts whose first line is at `order`; 0 or less if it cannot be one."""
    rate, limits = axis.rates[part], axis.limits
    if rate < 3 * axis.resolution:  # Its harmonics would run together.
        return 0.0
    off = (abs(order - rate) - limits.line_error * axis.resolution) / rate
    furthest = SPEED_SEARCH + limits.slip
    likely = min(1.0, (furthest - off) / max(furthest - limits.likely_speed_error, 1e-9))
    inverter = part == OUTER and INVERTER_ORDERS[0] < order < INVERTER_ORDERS[1]
    return likely * limits.inverter_weight if inverter else likely


@njit(cache=True)
def _strength(family: np.ndarray, part: int, axis: Axis) -> float:
    """The summed depth of a family's harmonics; 0 where they make no family."""
    total, least, height, count = 0.0, 2.0, 0.0, 0
    for row in range(HARMONICS):
        total += family[row, DEPTH]
        least = min(least, family[row, DEPTH])
        height += max(family[row, HEIGHT] - 1, 0.0)
        count += family[row, DEPTH] > 0
    # A lone line may be anything: two tones beating, or another shaft.
    flanked = part != OUTER and family[rows.BELOW, DEPTH] > 0 and family[rows.ABOVE, DEPTH] > 0
    faint = height < axis.limits.significance * (axis.noise - 1)
    if (count < 2 and not flanked) or faint or not family[0, DEPTH]:
        return 0.0
    if part == BALL and not family[SUMMARY, rows.SIGNATURE]:
        return 0.0
    # Damaged balls swell and fade at the cage's rate too; only a knocking cage has every harmonic.
    return HARMONICS * least if part == CAGE else total


@njit(cache=True)
def _cage_sidebands(family: np.ndarray, part: int, axis: Axis) -> float:
    """The strength of a ball's cage sidebands, which no other machinery can have made."""
    if part != BALL or axis.resolution > axis.rates[CAGE] / 2:
        return 0.0
    weaker = min(family[rows.BELOW, DEPTH], family[rows.ABOVE, DEPTH])
    return min(2 * weaker, family[SUMMARY, rows.SIGNATURE])


@njit(cache=True)
def _mimicked(family: np.ndarray, lines: np.ndarray, part: int, first: float, axis: Axis) -> bool:
    """Whether a family near a whole order looks more like that of gears, vanes or an inverter."""
    whole, limits = round(first), axis.limits
    if whole < 2 or abs(first / whole - 1) > limits.whole_order:
        return False
    if part == BALL and whole % 2 == 0:
        return True  # An inverter's lines lie just above the even orders.
    least_signature = limits.least_sidebands * family[0, DEPTH]
    if part == INNER and family[SUMMARY, rows.SIGNATURE] < least_signature:
        return True
    spacing, error, below = first / whole, limits.line_error * axis.resolution / 2, 0
    for line in lines:
        harmonic = round(line[ORDER] / spacing)
        below += 0 < harmonic < whole and abs(line[ORDER] - harmonic * spacing) < error
    return below >= max(2, whole / 2)  # With that many below it, it is a harmonic of the shaft.
