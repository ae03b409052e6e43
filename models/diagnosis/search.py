"""Searches envelope spectra for each defect's family, and discounts those of other parts."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from spallwatch.dsp.envelope import HARMONICS, WHITENED
from spallwatch.dsp.shaft import SPEED_RANGE
from spallwatch.models.diagnosis.family import (
    ABOVE,
    BALL,
    BELOW,
    CAGE,
    FAULTS,
    INNER,
    OUTER,
    PURITY,
    SIGNATURE,
    SLIP,
    STRENGTH,
    SUMMARY,
    fundamental,
    gather,
    put,
)
from spallwatch.models.diagnosis.lines import (
    DEPTH,
    FREE,
    HEIGHT,
    ORDER,
    PLACING,
    SOURCE,
    could_be_hum,
    could_be_shaft,
    find_lines,
)

LIKELY_SPEED = 0.045  # a speed 3% off, and slip; further off, a family counts for less and less
WHOLE_ORDER = 0.05  # this near to one, a line may be another part's, given a rough speed
LEAST_SIGNATURE = 0.25  # sidebands against their line; an inner race's defect has more
SIGNIFICANCE = 4.0  # a family's heights must add up to this many times what noise reaches
# An inverter on a two-pole motor makes a plain comb at six times its output frequency, a motor's
# slip above six orders. On the healthy HIT-SM rig it is 2.3 times as deep as an outer race's bar.
INVERTER_ORDERS, INVERTER_WEIGHT = (5.8, 6.35), 0.35


class Findings(NamedTuple):
    families: np.ndarray  # the best of each fault in each band, as (bands, faults, rows, 4)
    deepest: float  # the depth of the deepest line that is neither the shaft's nor the mains'
    hidden: float  # strength times purity of the best family that may be another part's
    hidden_order: float  # its first line
    floor: float  # of the whitened band, in squared depth


@njit(cache=True)
def find_families(
    spectra: np.ndarray,
    per_order: float,
    resolution: float,
    averages: float,
    shaft_hz: float,
    fit: np.ndarray,
    orders: np.ndarray,
) -> Findings:
    """`spectra` are squared depths, as (bands, cells), and worth `averages` independent ones."""
    rates = orders.copy()
    rates[BALL] *= 2  # a ball's defect strikes both raceways in each spin
    # What an average of noise spectra exceeds in 3 cells of 1000, over its median (gamma law).
    noise = 1 + 2.8 / math.sqrt(averages) + 4.5 / averages
    families = np.zeros((len(spectra), len(FAULTS), SUMMARY + 1, 4))
    trial = np.zeros((SUMMARY + 1, 4))
    whitened, floor = find_lines(spectra[WHITENED], per_order, resolution, noise, shaft_hz, fit)
    deepest, hidden, hidden_order = 0.0, 0.0, 0.0
    for band in range(len(spectra)):
        lines = whitened
        if band != WHITENED:
            lines, _ = find_lines(spectra[band], per_order, resolution, noise, shaft_hz, fit)
        for line in lines:
            first = line[ORDER]
            if line[HEIGHT] > 2 * noise and line[SOURCE] == FREE and first > 0.7 * rates[CAGE]:
                deepest = max(deepest, line[DEPTH])
            for fault in range(len(FAULTS)):
                likely = _likelihood(first, fault, rates[fault], resolution)
                if likely <= 0:
                    continue
                gather(trial, lines, first, fault, rates, resolution, noise)
                order, finer = fundamental(trial)
                masked = (
                    could_be_hum(order, resolution / finer, shaft_hz)
                    or could_be_shaft(order, rates[fault], fit)
                    or _mimicked(trial, lines, fault, order, resolution)
                )
                strength = likely * _strength(trial, fault, noise)
                if masked:
                    left = min(strength, _cage_sidebands(trial, fault, rates[CAGE], resolution))
                    # Its harmonics may have gone to the shaft, leaving the first line alone.
                    weight = max(strength, line[DEPTH]) * trial[SUMMARY, PURITY]
                    if not left and weight > hidden:
                        hidden, hidden_order = weight, first
                    strength = left
                best = families[band, fault]
                if strength > best[SUMMARY, STRENGTH]:
                    for row in range(SUMMARY + 1):
                        put(best[row], trial[row])
                    # Whitening shows every source of impacts, so it must stand out there too.
                    gather(trial, whitened, first, fault, rates, resolution, noise)
                    best[SUMMARY, PURITY] *= math.sqrt(trial[SUMMARY, PURITY])
                    best[SUMMARY, STRENGTH] = strength
    return Findings(families, deepest, hidden, hidden_order, floor)


@njit(cache=True)
def _likelihood(order: float, fault: int, rate: float, resolution: float) -> float:
    """How much a family counts whose first line is at `order`; 0 or less if it cannot be one."""
    if rate < 3 * resolution:
        return 0.0
    off, furthest = (abs(order - rate) - PLACING * resolution) / rate, SPEED_RANGE + SLIP
    likely = min(1.0, (furthest - off) / (furthest - LIKELY_SPEED))
    inverter = fault == OUTER and INVERTER_ORDERS[0] < order < INVERTER_ORDERS[1]
    return likely * INVERTER_WEIGHT if inverter else likely


@njit(cache=True)
def _strength(family: np.ndarray, fault: int, noise: float) -> float:
    """The summed depth of a family's harmonics; 0 where they make no family."""
    total, least, height, count = 0.0, 2.0, 0.0, 0
    for row in range(HARMONICS):
        total += family[row, DEPTH]
        least = min(least, family[row, DEPTH])
        height += max(family[row, HEIGHT] - 1, 0.0)
        count += family[row, DEPTH] > 0
    # A lone line may be anything: two tones beating, or another shaft.
    lone = count < 2 and not (fault != OUTER and family[BELOW, DEPTH] and family[ABOVE, DEPTH])
    if lone or height < SIGNIFICANCE * (noise - 1) or not family[0, DEPTH]:
        return 0.0
    if fault == BALL and not family[SUMMARY, SIGNATURE]:
        return 0.0
    # Damaged balls swell and fade at the cage's rate too; only a knocking cage has every harmonic.
    return HARMONICS * least if fault == CAGE else total


@njit(cache=True)
def _cage_sidebands(family: np.ndarray, fault: int, ftf: float, resolution: float) -> float:
    """What is left of a family whose harmonics may be another part's, which has no cage."""
    if fault != BALL or resolution > ftf / 2:
        return 0.0
    return min(2 * family[BELOW, DEPTH], 2 * family[ABOVE, DEPTH], family[SUMMARY, SIGNATURE])


@njit(cache=True)
def _mimicked(
    family: np.ndarray, lines: np.ndarray, fault: int, first: float, resolution: float
) -> bool:
    """Whether a family near a whole order looks more like that of gears, vanes or an inverter."""
    whole = round(first)
    if whole < 2 or abs(first / whole - 1) > WHOLE_ORDER:
        return False
    if fault == BALL and whole % 2 == 0:
        return True  # where an inverter's lines lie, a motor's slip above the shaft's
    if fault == INNER and family[SUMMARY, SIGNATURE] < LEAST_SIGNATURE * family[0, DEPTH]:
        return True
    spacing, below = first / whole, 0
    for line in lines:
        tooth = round(line[ORDER] / spacing)
        below += 0 < tooth < whole and abs(line[ORDER] - tooth * spacing) < PLACING * resolution / 2
    return below >= max(2, whole / 2)  # it is one tooth of the shaft's own comb
