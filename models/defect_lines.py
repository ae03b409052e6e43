"""Finds each defect's family of lines in envelope spectra: its harmonics and their sidebands."""

import math

import numpy as np
from numba import njit

from spallwatch.dsp.envelope import HARMONICS, WHITENED
from spallwatch.dsp.envelope_peaks import local_floor, vertex
from spallwatch.dsp.shaft import SPEED_RANGE, SPEEDS, on_multiple

FAULTS = ("outer", "inner", "ball", "cage")
OUTER, INNER, BALL, CAGE = range(4)
HUM_HZ = (100.0, 120.0)  # magnetic forces pulse at twice the mains frequency

# Per fault. An inner race's defect passes the load zone once a turn and a ball's once a turn of
# the cage. An outer race's stands still, but a loose or unbalanced shaft brings the load to it.
SIDEBANDS = (2, 3, 4, 0)
SPREAD = (0.001, 0.001, 0.004, 0.003)  # of a line's frequency; balls spin the least evenly

PLACING = 0.3  # how far a weak peak strays from its line, in units of the resolution
SHAFT_FIT_DB = 5.0  # a speed that fits worse than this is chance
SURE_FIT_DB = 25.0  # takes two loud harmonics at least
# Lines must add up to this many times the height that noise reaches, so that chance names no
# fault in a million windows.
SIGNIFICANCE = 4.0

# Columns of a table of peaks, and of a family's lines.
ORDER, DEPTH, HEIGHT, SOURCE = range(4)
FREE, SHAFT, HUM = range(3)
# Rows of a family: HARMONICS harmonics, the best sideband below and above, and a summary.
BELOW, ABOVE, SUMMARY = HARMONICS, HARMONICS + 1, HARMONICS + 2
STRENGTH, PURITY, SPEED = range(3)


@njit(cache=True)
def find_families(
    spectra: np.ndarray,
    per_order: float,
    resolution: float,
    averages: float,
    shaft_hz: float,
    fit: np.ndarray,
    orders: np.ndarray,
) -> tuple[np.ndarray, float, float]:
    """The best family of each fault in each band, as (bands, faults, rows, 3).

    Also the depth of the deepest line that is neither the shaft's nor the mains', and of the
    deepest of theirs that lies where a defect's would. `resolution` is in orders, `averages` counts
    the independent spectra that went in, and `fit` is from dsp.shaft.
    """
    bpfo, bpfi, bsf, ftf = orders
    rates, spacings = np.array([bpfo, bpfi, 2 * bsf, ftf]), np.array([1.0, 1.0, ftf, 1.0])
    speed = SPEEDS[fit.argmax()] if fit.max() >= SHAFT_FIT_DB else 0.0
    # What an average of noise spectra exceeds in 3 cells of 1000, over its median (gamma law).
    noise = 1 + 2.8 / math.sqrt(averages) + 4.5 / averages
    families = np.zeros((len(spectra), len(FAULTS), SUMMARY + 1, 3))
    trial = np.zeros((SUMMARY + 1, 3))
    deepest, hidden, whitened = 0.0, 0.0, np.zeros((0, 4))
    for band in range(len(spectra)):
        peaks = _peaks(spectra[band], per_order, resolution, noise, shaft_hz, speed)
        if band == WHITENED:
            whitened = peaks
        for peak in peaks:
            if peak[SOURCE] == FREE and peak[ORDER] > 0.7 * ftf and peak[HEIGHT] > 2 * noise:
                deepest = max(deepest, peak[DEPTH])
            for fault in range(len(FAULTS)):
                if abs(peak[ORDER] / rates[fault] - 1) > SPEED_RANGE + 0.01:
                    continue
                if peak[SOURCE] == HUM or _could_be_shaft(peak[ORDER], rates[fault], fit):
                    hidden = max(hidden, peak[DEPTH])
                elif rates[fault] > 3 * resolution:
                    _family(
                        trial, peaks, peak[ORDER], fault, rates, spacings[fault], resolution, noise
                    )
                    best = families[band, fault]
                    if trial[SUMMARY, STRENGTH] > best[SUMMARY, STRENGTH]:
                        for row in range(SUMMARY + 1):
                            for column in range(3):
                                best[row, column] = trial[row, column]
    # Whitening shows every source of impacts at once, so the family must stand out there too.
    for band in range(len(spectra)):
        for fault in range(len(FAULTS)):
            best = families[band, fault]
            if best[SUMMARY, STRENGTH]:
                _family(
                    trial,
                    whitened,
                    best[0, ORDER],
                    fault,
                    rates,
                    spacings[fault],
                    resolution,
                    noise,
                )
                best[SUMMARY, PURITY] *= math.sqrt(trial[SUMMARY, PURITY])
    return families, deepest, hidden


@njit(cache=True)
def _peaks(
    power: np.ndarray,
    per_order: float,
    resolution: float,
    noise: float,
    shaft_hz: float,
    speed: float,
) -> np.ndarray:
    """The lines that stand out of the local floor, with the depth that noise cannot explain."""
    floor = local_floor(power, int(per_order * max(3.0, 12 * resolution)))
    peaks, count = np.zeros((power.size // 2, 4)), 0
    lobe = max(1, round(1.8 * resolution * per_order))  # the window's own side lobe lies within
    for cell in range(2, power.size - 1):
        highest = power[cell] > noise * floor[cell] and power[cell] > power[cell - 1]
        if highest:
            for other in range(max(0, cell - lobe), min(power.size, cell + lobe + 1)):
                highest = highest and power[other] <= power[cell]
        if not highest:
            continue
        order = (cell + vertex(power[cell - 1], power[cell], power[cell + 1])) / per_order
        peaks[count, ORDER] = order
        peaks[count, DEPTH] = math.sqrt(power[cell] - noise * floor[cell])
        peaks[count, HEIGHT] = power[cell] / floor[cell]
        if on_multiple(order * shaft_hz, HUM_HZ, 0.7 * PLACING * resolution * shaft_hz):
            peaks[count, SOURCE] = HUM
        elif speed:
            harmonic = max(1, round(order / speed)) * speed
            if abs(order - harmonic) < PLACING * resolution + 0.0005 * order:
                peaks[count, SOURCE] = SHAFT
        count += 1
    return peaks[:count]


@njit(cache=True)
def _could_be_shaft(order: float, rate: float, fit: np.ndarray) -> bool:
    """Whether this is a harmonic of any speed that fits nearly as well as the best."""
    speed = order / max(1, round(order))
    if abs(speed - 1) > SPEED_RANGE:
        return False
    # A defect's own lines lend some fit to far-off speeds, so those must fit better.
    near = abs(speed - 1) < abs(order / rate - 1) + 0.02
    trial = round((speed - SPEEDS[0]) / (SPEEDS[1] - SPEEDS[0]))
    return fit[trial] >= max(SHAFT_FIT_DB if near else SURE_FIT_DB, 0.6 * fit.max())


@njit(cache=True)
def _family(
    out: np.ndarray,
    peaks: np.ndarray,
    first: float,
    fault: int,
    rates: np.ndarray,
    spacing: float,
    resolution: float,
    noise: float,
) -> None:
    """Fill `out` with the family whose fundamental is at order `first`.

    Its strength is the summed depth of its harmonics. Its purity is its share of the power of
    all lines that neither the shaft nor the mains explains.
    """
    out[:] = 0
    speed = first / rates[fault]
    spacing *= speed
    shaft_lines = 0
    for peak in peaks:
        shaft_lines += peak[SOURCE] == SHAFT
    own, foreign = 0.0, 0.0
    for peak in peaks:
        order, power = peak[ORDER], peak[HEIGHT] - noise
        if order < 0.6 * first or (order > (HARMONICS + 0.5) * first and fault != CAGE):
            continue
        harmonic = round(order / first)
        offset = order - harmonic * first
        error = (
            PLACING * resolution * (0.9 + 0.3 * min(harmonic, HARMONICS)) + SPREAD[fault] * order
        )
        if abs(offset) < error:
            # One or two lines on whole orders are this family's own, crossing them by chance.
            if peak[SOURCE] == HUM or (peak[SOURCE] == SHAFT and shaft_lines > 2 and harmonic > 1):
                continue
            if _shared(peaks, order, fault, rates, speed, resolution):
                continue
            own += power
            if harmonic <= HARMONICS and peak[DEPTH] > out[harmonic - 1, DEPTH]:
                _put(out[harmonic - 1], peak)
            if fault == CAGE and harmonic <= 2 * HARMONICS:
                first = order / harmonic  # so low a line is placed too roughly to multiply
        elif peak[SOURCE] == FREE:
            step = _sideband(order, first, spacing, SIDEBANDS[fault], error)
            if step:
                own += power
                side = out[ABOVE if step > 0 else BELOW]
                if abs(step) <= (2 if fault == BALL else 1) and peak[DEPTH] > side[DEPTH]:
                    _put(side, peak)
            elif not (fault == BALL and abs(abs(offset) - first / 2) < error):  # odd BSF harmonics
                foreign += power
    strength, height, lines = 0.0, 0.0, 0
    for row in range(HARMONICS):
        strength += out[row, DEPTH]
        height += max(out[row, HEIGHT] - 1, 0.0)
        lines += out[row, DEPTH] > 0
    if fault == CAGE:
        # Damaged balls swell and fade at this rate too; only a cage that knocks has every harmonic.
        strength = HARMONICS * out[:HARMONICS, DEPTH].min()
    # A lone line may be anything: two tones beating, or another shaft.
    paired = fault != OUTER and out[BELOW, DEPTH] > 0 and out[ABOVE, DEPTH] > 0
    if out[0, DEPTH] and (lines > 1 or paired) and height >= SIGNIFICANCE * (noise - 1):
        out[SUMMARY, STRENGTH] = strength
    out[SUMMARY, PURITY] = (own + 2) / (own + 2 + foreign)
    out[SUMMARY, SPEED] = speed


@njit(cache=True)
def _put(row: np.ndarray, peak: np.ndarray) -> None:
    row[ORDER], row[DEPTH], row[HEIGHT] = peak[ORDER], peak[DEPTH], peak[HEIGHT]


@njit(cache=True)
def _sideband(order: float, first: float, spacing: float, most: int, error: float) -> int:
    """Which sideband of a neighbouring harmonic this is, counted with its sign; 0 if none."""
    found = 0
    for harmonic in range(max(1, int(order / first)), int(order / first) + 2):
        offset = order - harmonic * first
        step = round(offset / spacing)
        # Slip moves the harmonics against the shaft's spacing by up to a hundredth.
        fits = abs(offset - step * spacing) < error + 0.01 * abs(offset)
        if fits and 0 < abs(step) <= most and (not found or abs(step) < abs(found)):
            found = step
    return found


@njit(cache=True)
def _shared(
    peaks: np.ndarray, order: float, fault: int, rates: np.ndarray, speed: float, resolution: float
) -> bool:
    """Whether the line is also a higher harmonic of another defect whose first line is there."""
    for other in range(CAGE):
        if other == fault or fault == CAGE:
            continue
        for peak in peaks:
            if abs(peak[ORDER] / (rates[other] * speed) - 1) < 0.02:
                harmonic = round(order / peak[ORDER])
                near = abs(order - harmonic * peak[ORDER]) < 2 * PLACING * resolution
                if harmonic > 1 and near and peak[DEPTH] > 0.05:
                    return True
    return False
