"""The lines of one window's spectrum and envelope spectrum, and the noise beneath them.

Nothing here needs the speed: the health stage finds it among the lines, and reads them in orders.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.fft

from spallwatch.dsp.compiled import fast_kernel, inlined, kernel
from spallwatch.dsp.envelope import power_in_runs
from spallwatch.dsp.fourier import Batch, transformed
from spallwatch.dsp.rows import for_kernels
from spallwatch.errors import BadInput
from spallwatch.schemas.records import Peaks

# Of the spectrum, the lines of highest velocity and then of highest acceleration are kept.
VELOCITY_LINES, ACCELERATION_LINES, ENVELOPE_LINES = 24, 16, 14
SLOW_STRIKES = 6  # more of the envelope's, chosen likewise, so that a comb keeps its first lines
HZ, HEIGHT, FIRST_CHANNEL = range(3)  # the columns of a table of lines
OCTAVES = 6  # of noise, the highest ending at half the sample rate
FLOOR_BINS, MOST_FLOOR_BLOCKS = 32, 128
LOWEST_HZ = 1.5  # Below it, an accelerometer shows its own drift.
NOISE_REACH = 4.0  # times the median power: what noise alone gives a peak
TONE_CUT = 30.0  # times the noise: tones are cut to this, or they would beat in the envelope
ENVELOPE_RATE_HZ = 3000.0  # at least, so that strikes show up to 1,000 a second
EDGE_SHARE = 0.03  # of the window at each end, where cutting a tone leaves an impact
BLOCKS = 8  # The kurtosis leaves out the two highest, which single knocks fill.
_NO_POWER, _FILLER = np.float32(1e-24), np.finfo(np.float32).max


class Lines(NamedTuple):
    """A line's height is in dB over the noise around it, on the channel where it is highest."""

    spectrum: np.ndarray  # a row for each line: Hz, height, then its RMS in g on each channel
    envelope: np.ndarray  # the same, but with its height on each channel
    floors: np.ndarray  # a row for each channel: `noise_db`, then `impacts_db`

    @property
    def noise_db(self) -> np.ndarray:
        """The spectrum without its lines, as (channels, OCTAVES), lowest first."""
        return self.floors[:, :OCTAVES]

    @property
    def impacts_db(self) -> np.ndarray:
        """Per channel: the envelope's kurtosis against that of noise."""
        return self.floors[:, OCTAVES]

    def noise_g(self, channels: Iterable[int]) -> float:
        """The RMS of the noise on the loudest of these channels."""
        rows, most = self.floors.tolist(), 0.0
        for c in channels:
            most = max(most, sum([10 ** (db / 10) for db in rows[c][:OCTAVES]]))
        return math.sqrt(most)


def peaks(spectrum: np.ndarray, samples: int, rate_hz: float) -> Peaks:
    """The Peaks record of a window whose real FFT, shaped (channels, bins), is `spectrum`."""
    spectrum, bin_hz = for_kernels(spectrum, np.complex64), rate_hz / samples
    power, floor = _hann_power(spectrum, samples)
    lines = _lines(power, floor, bin_hz, VELOCITY_LINES, ACCELERATION_LINES, False)
    length = scipy.fft.next_fast_len(spectrum.shape[1] - 1)
    moved = Batch((len(spectrum), length), np.complex64)
    floors = np.empty((len(spectrum), OCTAVES + 1), np.float32)
    _noise(spectrum.view(np.float32), floor, samples, floors, moved.rows.view(np.float32))
    run = max(1, min(int(length * bin_hz / ENVELOPE_RATE_HZ), length // 32))
    envelope = np.empty((len(spectrum), length // run), np.float32)
    analytic = moved.transformed(scipy.fft.ifft).view(np.float32)
    _envelope(analytic, run, np.empty(length, np.float32), envelope, floors)
    power, envelope_floor = _hann_power(transformed(scipy.fft.rfft, envelope), envelope.shape[1])
    envelope_hz = length * bin_hz / (run * envelope.shape[1])
    strikes = _lines(power, envelope_floor, envelope_hz, SLOW_STRIKES, ENVELOPE_LINES, True)
    return Peaks(lines.tobytes(), floors.tobytes(), strikes.tobytes())


def unpack(record: Peaks, channels: int) -> Lines:
    width = FIRST_CHANNEL + channels
    # One type serves every kernel that reads them, and one array is checked faster than two.
    count, odd = divmod(len(record.spectrum), 4 * width)
    if (
        odd
        or len(record.envelope) % (4 * width)
        or len(record.floors) != 4 * channels * (OCTAVES + 1)
    ):
        raise BadInput("corrupt record: its peaks do not fit its channels")
    lines = np.frombuffer(record.spectrum + record.envelope, "<f4").astype(float).reshape(-1, width)
    floors = np.frombuffer(record.floors, "<f4").reshape(channels, -1)
    most = VELOCITY_LINES + ACCELERATION_LINES
    if count > most or len(lines) - count > most or not _sound(lines):
        raise BadInput("corrupt record: its peaks are no lines of a spectrum")
    return Lines(lines[:count], lines[count:], floors)


@kernel
def _sound(lines: np.ndarray) -> bool:
    sound = True
    for row in range(len(lines)):
        for column in range(lines.shape[1]):
            sound &= abs(lines[row, column]) < 1e12 and lines[row, HZ] >= 1
    return sound


def _hann_power(spectrum: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The power under a Hann window, whose bins add up to the mean square, and its local median."""
    channels, bins = spectrum.shape
    power, floor = np.empty((2, channels, bins), np.float32)
    # Neighbouring bins are alike under the window, so every other one serves.
    count = max(1, bins // 2 // (max(FLOOR_BINS, bins // MOST_FLOOR_BLOCKS) // 2))
    blocks = np.empty((channels, count, math.ceil(bins // 2 / count)), np.float32)
    _windowed(spectrum.view(np.float32), math.sqrt(16 / 3) / samples, power, blocks)
    blocks.sort()  # NumPy sorts a short row in a few vector instructions.
    _join_medians(blocks, floor)
    return power, floor


@fast_kernel
def _windowed(spectrum: np.ndarray, gain: float, power: np.ndarray, blocks: np.ndarray) -> None:
    """Fill in the power, and deal its odd bins into blocks. A short block ends in a filler.

    Here and below, complex arrays come as real and imaginary parts in turn, which vectorises.
    """
    half, quarter = np.float32(gain / 2), np.float32(gain / 4)
    channels, bins = power.shape
    for c in range(channels):
        parts, row = spectrum[c], power[c]
        for k in range(bins - 2):
            real = half * parts[2 * k + 2] - quarter * (parts[2 * k] + parts[2 * k + 4])
            imaginary = half * parts[2 * k + 3] - quarter * (parts[2 * k + 1] + parts[2 * k + 5])
            row[k + 1] = real * real + imaginary * imaginary
        # With the real part of bin 1 for bin 0, the windowed mean goes, and so do gravity and bias.
        real, imaginary = quarter * (parts[2] - parts[4]), half * parts[3] - quarter * parts[5]
        row[1] = real * real + imaginary * imaginary
        row[0] = row[bins - 1] = 0
        for b in range(blocks.shape[1]):
            first, end = _block(b, blocks.shape[1], bins)
            blocks[c, b, blocks.shape[2] - 1] = _FILLER
            for i in range(end - first):
                blocks[c, b, i] = row[np.uint64(2 * (first + i) + 1)]  # unsigned, to skip a check


@inlined
def _block(number: int, count: int, bins: int) -> tuple[int, int]:
    """Where it begins and ends among the odd bins."""
    width = bins // 2 / count
    return int(np.rint(number * width)), int(np.rint((number + 1) * width))


@fast_kernel
def _join_medians(blocks: np.ndarray, floor: np.ndarray) -> None:
    """Fill in straight lines between the medians of sorted blocks, in steps of two bins."""
    channels, count, _ = blocks.shape
    bins = floor.shape[1]
    width = bins // 2 / count
    for c in range(channels):
        start, before, row = 0, np.float32(0), floor[c]
        for b in range(count):
            first, end = _block(b, count, bins)
            median = blocks[c, b, (end - first) // 2] + _NO_POWER
            before, middle = before if b else median, (b + 0.5) * width - 0.5
            slope, ahead = (median - before) / np.float32(width), np.float32(start - middle + width)
            for i in range(int(middle) + 1 - start):
                level = before + slope * (ahead + np.float32(np.int32(i)))
                at = np.uint64(2 * (start + i))
                row[at] = row[at + np.uint64(1)] = level if level > _NO_POWER else _NO_POWER
            start, before = int(middle) + 1, median
        for k in range(2 * start, bins):
            row[k] = before


def _lines(
    power: np.ndarray,
    floor: np.ndarray,
    bin_hz: float,
    by_velocity: int,
    by_level: int,
    as_heights: bool,
) -> np.ndarray:
    """The table of the strongest peaks above the noise, in rising frequency."""
    work = np.zeros((3, power.shape[1]), np.float32)
    table = np.empty((by_velocity + by_level, FIRST_CHANNEL + len(power)), np.float32)
    found = np.empty(power.shape[1], np.int64)
    return table[: _fill_lines(power, floor, bin_hz, by_velocity, as_heights, work, found, table)]


@fast_kernel
def _fill_lines(
    power: np.ndarray,
    floor: np.ndarray,
    bin_hz: float,
    by_velocity: int,
    as_heights: bool,
    work: np.ndarray,
    found: np.ndarray,
    table: np.ndarray,
) -> int:
    """Returns how many rows it has filled."""
    channels, bins = power.shape
    total, excess, score = work[0], work[1], work[2]
    for c in range(channels):
        for k in range(bins):
            weight = np.float32(1) / floor[c, k] if as_heights else np.float32(1)
            over = weight * (power[c, k] - np.float32(2 * NOISE_REACH) * floor[c, k])
            total[k] += weight * power[c, k]
            excess[k] = over if over > excess[k] else excess[k]
    count = 0
    for k in range(max(2, math.ceil(LOWEST_HZ / bin_hz)), bins - 2):
        if excess[k] > 0 and total[k - 1] < total[k] >= total[k + 1]:
            found[count], score[count], count = k, excess[k] / (k * k), count + 1
    # A line that is kept has a negative score. With room for all, there is nothing to choose.
    for pick in range(len(table) if count > len(table) else 0):
        best, most = 0, np.float32(-1)
        for i in range(count):
            if pick == by_velocity and score[i] >= 0:
                score[i] = excess[found[i]]
            if score[i] > most:
                best, most = i, score[i]
        score[best] = -1

    row = 0
    for i in range(count):
        if count > len(table) and score[i] >= 0:
            continue
        k, highest_db = found[i], 0.0
        before, at, after = math.sqrt(total[k - 1]), math.sqrt(total[k]), math.sqrt(total[k + 1])
        table[row, HZ] = (k + 2 * (after - before) / (before + 2 * at + after)) * bin_hz
        for c in range(channels):
            height_db = 10 * math.log10(np.float64(power[c, k]) / floor[c, k] + 1)
            tone = power[c, k - 1] + power[c, k] + power[c, k + 1] - 3 * NOISE_REACH * floor[c, k]
            highest_db = max(highest_db, height_db)
            table[row, FIRST_CHANNEL + c] = height_db if as_heights else math.sqrt(max(tone, 0.0))
        table[row, HEIGHT] = highest_db
        row += 1
    return row


@fast_kernel
def _noise(
    spectrum: np.ndarray, floor: np.ndarray, samples: int, floors: np.ndarray, out: np.ndarray
) -> None:
    """Fill in each octave's level in dB, and in `out` all above the lowest octave without tones.

    That is moved to zero frequency and scaled to about unit power.
    """
    channels, bins = floor.shape
    first = bins >> (OCTAVES - 1)
    scale = samples * samples / 2  # from the power under the window to that of a plain bin
    for c in range(channels):
        parts, noise, moved, mean = spectrum[c][2 * first :], floor[c][first:], out[c], 0.0
        for octave in range(OCTAVES):
            part, total = floor[c][bins >> (OCTAVES - octave) : bins >> (OCTAVES - octave - 1)], 0.0
            for k in range(len(part)):
                total += part[k]
            # The median of a noise spectrum is ln 2 of its mean.
            floors[c, octave] = 10 * math.log10(total / math.log(2) + 1e-20)
            mean += total if octave else 0.0
        unit = np.float32(1 / math.sqrt(mean * scale / len(noise)))
        for k in range(len(noise) - 1):
            real, imaginary = parts[2 * k], parts[2 * k + 1]
            power, cut = (
                real * real + imaginary * imaginary,
                np.float32(TONE_CUT * scale) * noise[k],
            )
            gain = unit * math.sqrt(cut / (power if power > cut else cut))
            moved[2 * k], moved[2 * k + 1] = real * gain, imaginary * gain


@fast_kernel
def _envelope(
    analytic: np.ndarray, run: int, power: np.ndarray, envelope: np.ndarray, floors: np.ndarray
) -> None:
    """Fill in the squared envelope summed in runs, and its kurtosis in dB over the 2 of noise."""
    length = len(power)
    edge = int(EDGE_SHARE * length)
    size = (length - 2 * edge) // BLOCKS
    for c in range(len(analytic)):
        power_in_runs(analytic[c], run, power, envelope[c])
        for j in range(envelope.shape[1]):
            envelope[c, j] *= length
        total = highest = second = 0.0
        for b in range(BLOCKS):
            block, mean, square = power[edge + b * size :], 1e-12, 1e-12
            for i in range(size):
                value = length * np.float64(block[i])
                mean, square = mean + value, square + value * value
            kurtosis = min(size * square / (mean * mean), float(size))
            total, second = total + kurtosis, max(second, min(highest, kurtosis))
            highest = max(highest, kurtosis)
        steady = (total - highest - second) / (BLOCKS - 2)
        floors[c, OCTAVES] = 10 * math.log10(max(steady / 2, 1.0))
