"""The true shaft speed, from the harmonics that it leaves near a speed that is roughly known."""

import math

import numpy as np
from numba import njit

from spallwatch.dsp.envelope_peaks import local_floor, vertex

SPEED_SEARCH = 0.06  # to each side: an induction motor's slip, and a nameplate rounded on top of it
TRIALS = 241
SPEEDS = np.linspace(1 - SPEED_SEARCH, 1 + SPEED_SEARCH, TRIALS)
SPEED_STEP = SPEEDS[1] - SPEEDS[0]
SHAFT_ORDERS = 16
LINE_DB = 8.0  # over the median; noise passes it in one bin of eighty
MOST_DB = 15.0  # the most that one line counts, so another machine's cannot outweigh a whole comb
MAINS_HZ = (50.0, 60.0)
MAINS_DRIFT = 0.002  # grids hold their frequency within this, nearly always
BIN_ERROR = 0.15  # error of a line's interpolated frequency, in bins


@njit(cache=True)
def speed_fit(
    spectrum: np.ndarray,
    revolutions: float,
    shaft_hz: float,
    modulation: np.ndarray,
    per_order: float,
    bpfo: float,
    bpfi: float,
) -> np.ndarray:
    """For each of SPEEDS, the summed height in dB of the lines that lie on its harmonics."""
    fit = np.zeros(TRIALS)
    size = min(spectrum.shape[1], int((SHAFT_ORDERS + 2) * revolutions))
    if size >= 16:
        for row in spectrum:
            power = np.empty(size)
            for index in range(size):
                power[index] = np.float64(row[index].real) ** 2 + np.float64(row[index].imag) ** 2
            floor = local_floor(power, max(16, int(2 * revolutions)))
            for index in range(2, size - 1):
                height = power[index] / floor[index]
                if height > 6 and power[index - 1] < power[index] >= power[index + 1]:
                    # Jacobsen's estimate of a tone's place between the bins of a plain FFT.
                    before, at, after = row[index - 1], row[index], row[index + 1]
                    offset = ((before - after) / (2 * at - before - after)).real
                    order = (index + offset) / revolutions
                    error_hz = 2 * BIN_ERROR * shaft_hz / revolutions
                    hum = on_multiple(order * shaft_hz, MAINS_HZ, error_hz)
                    hum = hum and round(order) > 1  # a two-pole motor turns at nearly mains speed
                    if not (hum or _shared(order, bpfo) or _shared(order, bpfi)):
                        _vote(fit, order, height, BIN_ERROR / revolutions, 1 / len(spectrum))
    # A load that turns with the shaft modulates the noise, even where it leaves no tone.
    size = min(modulation.shape[1], int(3 * per_order) + 1)
    for band in range(2):  # the whole range, plain and whitened
        power = modulation[band, :size]
        floor = local_floor(power, size)
        for cell in range(1, min(size - 1, int(2.2 * per_order))):
            if power[cell - 1] < power[cell] >= power[cell + 1]:
                order = (cell + vertex(power[cell - 1], power[cell], power[cell + 1])) / per_order
                error = BIN_ERROR / min(revolutions, per_order)
                _vote(fit, order, power[cell] / floor[cell], error, 0.5)
    out = np.empty(TRIALS, np.uint8)
    for trial in range(TRIALS):
        out[trial] = min(fit[trial] + 0.5, 255.0)
    return out


@njit(cache=True)
def on_multiple(frequency_hz: float, bases_hz: tuple[float, float], error_hz: float) -> bool:
    """Whether a line lies on a harmonic of either mains frequency."""
    for base in bases_hz:
        nearest = max(1, round(frequency_hz / base)) * base
        if abs(frequency_hz - nearest) < error_hz + MAINS_DRIFT * nearest:
            return True
    return False


@njit(cache=True)
def _shared(order: float, defect: float) -> bool:
    """Whether a defect's harmonics could pass for the shaft's here, as a 6203's do."""
    whole = round(defect)
    return whole > 1 and abs(defect / whole - 1) < 1.5 * SPEED_SEARCH and round(order) % whole == 0


@njit(cache=True)
def _vote(fit: np.ndarray, order: float, height: float, error: float, weight: float) -> None:
    """Raise the fit of every speed of which this line could be a harmonic."""
    gain = weight * min(10 * math.log10(height) - LINE_DB, MOST_DB)
    if gain <= 0:
        return
    for harmonic in range(max(1, round(order) - 1), min(SHAFT_ORDERS, round(order) + 1) + 1):
        trust = min(1.0, math.sqrt(3 / harmonic))  # A high line fits some speed by chance.
        centre = (order / harmonic - SPEEDS[0]) / SPEED_STEP
        width = max(error / harmonic / SPEED_STEP, 1.0)
        first, last = int(centre - 3 * width), int(centre + 3 * width)
        for trial in range(max(0, first), min(TRIALS, last + 1)):
            fit[trial] += gain * trust * (1 - ((trial - centre) / (3 * width)) ** 2) ** 4
