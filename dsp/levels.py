"""What the health stage needs of one window: band levels, impulsiveness, velocity, sensor checks.

Bands are fractions of the Nyquist frequency and are only ever compared with the same asset's
earlier ones, so they need no knowledge of the machine.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from spallwatch.dsp.compiled import helper, kernel, summing_kernel
from spallwatch.dsp.fourier import transformed
from spallwatch.dsp.rows import extremes, for_kernels
from spallwatch.dsp.shaft import MAINS_HZ
from spallwatch.schemas.records import Levels
from spallwatch.schemas.units import VELOCITY_BAND_HZ

Floats = NDArray[np.floating[Any]]

# Twelve bands that widen upwards, as fractions of the Nyquist frequency.
BAND_EDGES = np.array([0.25, 1, 2, 3, 4, 6, 8, 11, 14, 18, 22, 27, 32]) / 32
BANDS = len(BAND_EDGES) - 1
# A window is cut into blocks and the loudest quarter is left out: a knock fills one or two
# blocks, while a damaged bearing strikes in all of them.
BLOCKS = 8
SHORTEST_BLOCK = 128
SILENCE_DB = -200.0

# ISO 20816-3 measures from 10 Hz to 1 kHz, and from 2 Hz on slow machines.
SLOW_RPM, SLOW_LOW_HZ = 600.0, 2.0
MM_S2_PER_G = 9806.65

# The envelope is averaged over this many samples. At 25.6 kHz it then shows strikes up to 800 a
# second. Its lowest bins hold changes of load and are left out.
ENVELOPE_STEP = 16
FIRST_ENVELOPE_BIN = 3

# The columns of a channel's row. The first are indicators in dB: the bands; their sum; the
# sum with the loudest blocks left in, and without the lowest band, which holds the shaft's tones;
# the kurtosis; and how far the envelope spectrum's strongest line stands above the rest of it.
OVERALL, KNOCKS, IMPULSIVENESS, ENVELOPE = range(BANDS, BANDS + 4)
_BAND_NAMES = (f"band_{number}" for number in range(1, BANDS + 1))
LEVEL_NAMES = (*_BAND_NAMES, "overall", "knocks", "impulsiveness", "envelope")
LEVEL_COUNT = len(LEVEL_NAMES)
VELOCITY, RMS, CLIPPED, STUCK, HUM = range(LEVEL_COUNT, LEVEL_COUNT + 5)
COLUMNS = HUM + 1


def levels(raw: Floats, spectrum: NDArray[Any], rate_hz: float, rpm: float | None) -> Levels:
    """The Levels record of `raw`, shaped (channels, n) in g, whose real FFT is `spectrum`."""
    raw = for_kernels(raw, np.float32)
    taper, edges, blocks = _layout(raw.shape[1])
    table = np.empty((len(raw), COLUMNS))
    kurtosis = np.empty((len(raw), blocks))
    tapered = np.empty((len(raw), blocks, len(taper)), np.float32)
    envelope = np.empty((len(raw), raw.shape[1] // ENVELOPE_STEP), np.float32)
    _time_domain(raw, extremes(raw), taper, tapered, kurtosis, envelope, table)
    spectra = scipy.fft.rfft(tapered, overwrite_x=True).view(np.float32)
    _bands(spectra, edges, kurtosis, np.empty(blocks), table)
    _strongest_line(transformed(scipy.fft.rfft, envelope).view(np.float32), table)
    low_hz = SLOW_LOW_HZ if rpm and rpm <= SLOW_RPM else VELOCITY_BAND_HZ[0]
    parts = for_kernels(spectrum, np.complex64).view(np.float32)
    _low_frequencies(parts, raw.shape[1], float(rate_hz), low_hz, table)
    return Levels(max(table[:, VELOCITY].tolist()), table.tobytes())


def unpack(record: Levels) -> Floats:
    """A Levels record's read-only table: a row per channel, with the columns named above."""
    return np.frombuffer(record.table, "<f8").reshape(-1, COLUMNS)


@lru_cache(maxsize=64)
def _layout(samples: int) -> tuple[Floats, NDArray[np.int64], int]:
    """A block's taper, scaled so that its bins add up to the mean square; band edges; blocks."""
    blocks = min(BLOCKS, max(1, samples // SHORTEST_BLOCK))
    length = scipy.fft.prev_fast_len(samples // blocks, real=True)
    # Without a taper, a growing shaft tone would leak into every band and look like damage.
    from_end = np.minimum(np.arange(length) + 0.5, np.arange(length, 0, -1) - 0.5) / length
    taper = np.sin(np.pi / 2 * np.minimum(4 * from_end, 1)) ** 2
    taper *= np.sqrt(2 / (length * np.sum(taper**2)))
    edges = np.floor(BAND_EDGES * (length // 2)).astype(np.int64) + 1
    return taper, edges, blocks


@summing_kernel
def _time_domain(
    raw: Floats,
    bounds: Floats,
    taper: Floats,
    tapered: Floats,
    kurtosis: Floats,
    envelope: Floats,
    table: Floats,
) -> None:
    """Fill in the tapered blocks, the kurtosis of each, the envelope, and the sensor checks."""
    channels, blocks = kurtosis.shape
    samples, length = raw.shape[1], len(taper)
    for c in range(channels):
        x = raw[c]
        for b in range(blocks):
            start = b * (samples // blocks)
            block = x[start : start + length]
            mean = second = fourth = 0.0
            for i in range(length):
                mean += block[i]
            mean /= length
            for i in range(length):
                value = block[i] - mean
                tapered[c, b, i] = value * taper[i]
                second += value * value
                fourth += (value * value) * (value * value)
            kurtosis[c, b] = length * fourth / (second * second) if second > 1e-60 else 0.0

        # The rectified slope of the signal favours the ringing of strikes over shaft tones.
        for j in range(envelope.shape[1]):
            slope = np.float32(0)
            for i in range(ENVELOPE_STEP - 1):
                at = np.uint64(j * ENVELOPE_STEP + i)  # unsigned, to skip a check
                slope += abs(x[at + np.uint64(1)] - x[at])
            envelope[c, j] = slope

        total = squares = 0.0
        repeats = 0
        for i in range(1, samples):
            value = np.float64(x[i]) - x[0]
            total += value
            squares += value * value
            repeats += x[i] == x[i - 1]
        table[c, RMS] = np.sqrt(max(squares / samples - (total / samples) ** 2, 0.0))
        table[c, STUCK] = _longest_run(x) / samples if repeats > samples // 16 else 0.0
        table[c, CLIPPED] = (_on_rail(x, bounds[0, c]) + _on_rail(x, bounds[1, c])) / samples


@helper
def _longest_run(x: Floats) -> int:
    longest = run = 1
    for i in range(1, len(x)):
        run = run + 1 if x[i] == x[i - 1] else 1
        longest = max(longest, run)
    return longest


@helper
def _on_rail(x: Floats, rail: float) -> int:
    """How many samples pile up on the highest or the lowest value.

    A coarse converter or a pure tone repeats its extremes too, but no more often than the value
    next to them.
    """
    on_rail = 0
    for i in range(len(x)):
        on_rail += x[i] == rail
    if on_rail < 4:
        return 0
    gap, beside = np.inf, 0
    for i in range(len(x)):
        distance = abs(x[i] - rail)
        if 0 < distance < gap:
            gap, beside = distance, 1
        elif distance == gap:
            beside += 1
    return on_rail if beside and on_rail >= 4 * beside else 0


@summing_kernel
def _bands(
    spectra: Floats, edges: NDArray[Any], kurtosis: Floats, power: Floats, table: Floats
) -> None:
    """Fill in the levels and the impulsiveness, from the quieter blocks.

    `spectra` holds real and imaginary parts in turn, and `power` is room for a value per block.
    """
    channels, blocks = kurtosis.shape
    for c in range(channels):
        overall = knocks = 0.0
        for band in range(BANDS):
            for b in range(blocks):
                parts, total = spectra[c, b][2 * edges[band] : 2 * edges[band + 1]], 0.0
                for i in range(len(parts)):
                    total += np.float64(parts[i]) * np.float64(parts[i])
                power[b] = total
                knocks += total / blocks if band else 0.0
            steady = _trimmed_mean(power)
            overall += steady
            table[c, band] = 10 * np.log10(steady + 10 ** (SILENCE_DB / 10))
        table[c, OVERALL] = 10 * np.log10(overall + 10 ** (SILENCE_DB / 10))
        table[c, KNOCKS] = 10 * np.log10(knocks + 10 ** (SILENCE_DB / 10))
        table[c, IMPULSIVENESS] = 10 * np.log10(max(_trimmed_mean(kurtosis[c]), 1.0))


@helper
def _trimmed_mean(values: Floats) -> float:
    """The mean without the highest quarter. Overwrites `values`, which are not negative."""
    dropped = len(values) // 4
    for _ in range(dropped):
        highest = 0
        for i in range(len(values)):
            if values[i] > values[highest]:
                highest = i
        values[highest] = 0.0
    total = 0.0
    for value in values:
        total += value
    return total / (len(values) - dropped)


@kernel
def _strongest_line(spectra: Floats, table: Floats) -> None:
    count = spectra.shape[1] // 2 - FIRST_ENVELOPE_BIN
    for c in range(len(spectra)):
        strongest, total, product = 0.0, 0.0, 1.0
        for k in range(FIRST_ENVELOPE_BIN, FIRST_ENVELOPE_BIN + count):
            real, imaginary = np.float64(spectra[c, 2 * k]), np.float64(spectra[c, 2 * k + 1])
            power = real * real + imaginary * imaginary + 1e-60
            strongest = max(strongest, power)
            product *= power  # One logarithm serves many bins.
            if not 1e-200 < product < 1e200:
                total, product = total + np.log10(product), 1.0
        total += np.log10(product)
        table[c, ENVELOPE] = 10 * (np.log10(strongest) - total / count) if count > 0 else 0.0


@kernel
def _low_frequencies(
    spectrum: Floats, samples: int, rate_hz: float, low_hz: float, table: Floats
) -> None:
    """Fill in the velocity RMS and the share of the power that is mains hum.

    Neighbouring bins give the Hann-windowed spectrum and, from the window's derivative, the true
    frequency of what each bin holds (reassignment). Dividing by that, not by the bin's own
    frequency, keeps a tone of only three cycles within 1%.
    """
    bin_hz = rate_hz / samples
    low_hz = max(low_hz, bin_hz) * 0.995
    high_hz = VELOCITY_BAND_HZ[1] * 1.005
    scale = 16 / 3 / (samples * samples)
    last = min(int(high_hz / bin_hz) + 3, spectrum.shape[1] // 2 - 2)
    for c in range(len(spectrum)):
        parts, velocity, hum = spectrum[c], 0.0, 0.0
        # The bins below, here and above. This for bin 0 takes out the windowed mean, and with it
        # gravity and bias.
        x0, y0, x1, y1 = np.float64(parts[2]), 0.0, np.float64(parts[2]), np.float64(parts[3])
        for k in range(1, last + 1):
            x2, y2 = np.float64(parts[2 * k + 2]), np.float64(parts[2 * k + 3])
            real, imaginary = 0.5 * x1 - 0.25 * (x0 + x2), 0.5 * y1 - 0.25 * (y0 + y2)
            power = real * real + imaginary * imaginary
            offset = 0.25 * ((x0 - x2) * real + (y0 - y2) * imaginary) / power if power else 0.0
            x0, y0, x1, y1 = x1, y1, x2, y2
            frequency = (k + min(max(offset, -3.0), 3.0)) * bin_hz
            power *= scale
            if low_hz <= frequency <= high_hz:
                velocity += power / (frequency * frequency)
            if min(abs(frequency - MAINS_HZ[0]), abs(frequency - MAINS_HZ[1])) < 1:
                hum += power
        table[c, VELOCITY] = MM_S2_PER_G / (2 * np.pi) * np.sqrt(velocity)
        table[c, HUM] = min(hum / table[c, RMS] ** 2, 1.0) if table[c, RMS] > 1e-30 else 0.0
