"""Families of harmonics in envelope spectra. Each is something that strikes at a steady rate."""

import math
from typing import NamedTuple

import numpy as np

from spallwatch.dsp.compiled import helper, kernel
from spallwatch.dsp.envelope_peaks import DEPTH, HEIGHT, ORDER, line_at

HARMONICS = 6  # Impacts keep their depth over many harmonics, and smooth modulation does not.
LINE_ERROR = 0.3  # resolutions: how far a weak peak strays from its line
JITTER = 0.002  # of a line's frequency: how far slip moves it from its place in the family
SIGNIFICANCE = 4.0  # a family's heights must add up to this many times the noise's reach
LEAST_FIRST = 0.5  # the first harmonic against the deepest
EVEN = 0.8  # lines between the harmonics that are this deep, against them, make one comb with them
DENSEST_COMB = 100  # lines to each harmonic
_COMB_HARMONICS = np.int64(2)  # For a plain 2, Numba would compile what takes it once more.
NEAR_SPEED = 0.05  # a spacing within this share of the shaft's speed is taken for it
CLEAR = 1.25  # times the reach of noise: so high a line is believed without a family

# The columns of a table of families, before the rows of their lines. COMB is the evenness of the
# densest comb that it may be part of, and FINER how many times finer than one line it is placed.
BAND, RATE, TOTAL, COMB, FINER = range(5)


class Spectra(NamedTuple):
    """What is searched. Frequencies are in orders of the speed that was given."""

    power: np.ndarray  # squared depths, as (bands, cells)
    floor: np.ndarray
    per_order: float
    resolution: float
    noise: float  # the height above the floor that noise reaches


@helper
def find_families(spectra: Spectra, band: int, lines: np.ndarray) -> np.ndarray:
    """The families among one band's lines. A lone line is none: it may be two tones beating."""
    found, count = np.empty((len(lines), FINER + 1 + HARMONICS)), 0
    for first in range(len(lines)):
        rate, rows = lines[first, ORDER], found[count, FINER + 1 :]
        if rate < 3 * spectra.resolution:  # Its harmonics would run together.
            continue
        total = deepest = heights = moment = inertia = weights = 0.0
        members = 0
        for harmonic in range(1, HARMONICS + 1):
            error = 1.5 * LINE_ERROR * spectra.resolution + JITTER * harmonic * rate
            row = first if harmonic == 1 else line_at(lines, harmonic * rate, error)
            rows[harmonic - 1] = row
            if row >= 0:
                order, height = lines[row, ORDER], lines[row, HEIGHT]
                members, total, heights = members + 1, total + lines[row, DEPTH], heights + height
                deepest = max(deepest, lines[row, DEPTH])
                moment += height * harmonic * order
                inertia += height * harmonic**2
                weights += height
                rate = moment / inertia
            elif harmonic > 2 and rows[harmonic - 2] < 0:  # Past a gap, a line is there by chance.
                rows[harmonic:] = -1
                break
        if members < 2 or heights - members < SIGNIFICANCE * (spectra.noise - 1):
            continue
        if lines[first, DEPTH] < LEAST_FIRST * deepest:  # It only borrows another family's lines.
            continue
        found[count, COMB] = 0
        for parts in range(2, _most_parts(spectra, rate) + 1):
            even = evenness(spectra, rate, rate / parts, _COMB_HARMONICS)
            found[count, COMB] = max(found[count, COMB], even)
        if found[count, COMB] < EVEN:
            found[count, BAND], found[count, RATE], found[count, TOTAL] = band, rate, total
            found[count, FINER] = math.sqrt(inertia / weights)
            count += 1
    return found[:count]


@kernel
def uneven_comb(spectra: Spectra, rate: float, shaft: float) -> float:
    """Like `evenness`, for the best comb but the shaft's, and by the mean of the lines between.

    A belt that knocks twice in its turn makes such a comb, with some lines deep and some shallow.
    """
    best = 0.0
    for parts in range(2, _most_parts(spectra, rate) + 1):
        if abs(rate / parts / shaft - 1) > NEAR_SPEED:
            total, count = 0.0, min(parts // 2, 3)
            for steps in range(1, count + 1):
                total += sidebands(spectra, rate, steps * rate / parts, _COMB_HARMONICS)
            best = max(best, total / count)
    return best


@helper
def _most_parts(spectra: Spectra, rate: float) -> int:
    return min(DENSEST_COMB, int(rate / (2 * spectra.resolution)))


@kernel
def evenness(spectra: Spectra, rate: float, spacing: float, harmonics: int) -> float:
    """The depth of the lines up to three spacings from a family's, the least, against its own."""
    least = sidebands(spectra, rate, spacing, harmonics)
    for steps in (2, 3):
        if least > EVEN / 2 and rate > (steps + 0.5) * spacing:
            least = min(least, sidebands(spectra, rate, steps * spacing, harmonics))
    return least


@kernel
def sidebands(spectra: Spectra, rate: float, spacing: float, harmonics: int) -> float:
    """The depth of the lines at this distance from the first harmonics, against their own."""
    own, beside = 1e-9, 0.0
    for harmonic in range(1, harmonics + 1):
        order = harmonic * rate
        if (order + spacing) * spectra.per_order < spectra.power.shape[1] - 2:
            own += _depth(spectra, order)
            beside += _depth(spectra, order - spacing)
            beside += _depth(spectra, order + spacing)
    return beside / 2 / own


@helper
def _depth(spectra: Spectra, order: float) -> float:
    """The depth of what stands above the noise at an order, summed over the bands."""
    cell, total = int(abs(order) * spectra.per_order), 0.0
    for band in range(len(spectra.power)):
        power = max(spectra.power[band, cell], spectra.power[band, cell + 1])
        total += math.sqrt(max(power - 2 * spectra.floor[band, cell], 0.0))
    return total


@kernel
def is_sideband(order: float, rate: float, spacing: float, resolution: float) -> bool:
    """Whether a line is a harmonic of `rate`, or lies up to four spacings from one."""
    error = 1.5 * LINE_ERROR * resolution + JITTER * order
    for steps in range(-4, 5):
        centre = order - steps * spacing
        if abs(centre - max(1, round(centre / rate)) * rate) < error * (1 + abs(steps) / 2):
            return True
    return False
