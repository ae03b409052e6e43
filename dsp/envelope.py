"""Squared-envelope spectra: how deeply each band of a signal is modulated, and at what rates.

Each impact on a damaged raceway rings the housing, so the power in the ringing band rises and
falls at the defect frequency. Tones are cut down to the noise around them first, since those of
shafts, gears and mains would beat with each other.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from spallwatch.dsp import tones
from spallwatch.dsp.compiled import fast_kernel, inlined
from spallwatch.dsp.envelope_peaks import local_floor
from spallwatch.dsp.fourier import Batch
from spallwatch.dsp.log_codes import LogCodes
from spallwatch.dsp.rows import for_kernels
from spallwatch.errors import BadInput
from spallwatch.schemas.records import Envelope

# Narrower bands would show the faint defect lines of healthy bearings (HIT-SM, 1-2 kHz).
BANDS_HZ = ((1000.0, 4000.0), (2500.0, 10_000.0), (6000.0, 24_000.0), (16_000.0, 64_000.0))
LOWEST_HZ = 500.0  # below this lie the shaft's own harmonics
FLOOR_BLOCK_HZ = 100.0  # wider than a tone, narrower than a resonance
WHITENED_TONE = 4.0  # tones are cut to this many times the floor's power in a whitened band,
PLAIN_TONE = 30.0  # and to this in the plain band, where regular impacts must survive as tones
QUIET = 0.1  # of the loud parts' power: the plain band fades out below it, as a Wiener filter would
WHITENING_RANGE = 1e-4  # a band 40 dB under the loud ones is a stop band, and is not lifted
TAPER = 0.1  # share of the window at each end; whitening would make an impact of a cut edge
TONE_ORDERS = 8  # higher shaft harmonics are mostly lost among the lines of other parts
TONE_FLOOR_CELLS = 80  # several times the width of a tone under Hann's window
MAX_CELLS_PER_ORDER = 48  # separates a 6203's BPFO (3.053) from the third shaft harmonic
MAX_CELLS = 1536  # per band, which bounds the record's size
CLEAR_LINE = 6.0  # times a channel's typical cell; noise passes it in one cell of a hundred
WHITENED = 1  # the band that is the whole range, whitened
PLOT_HZ = 1000.0  # holds several harmonics of most bearings' defects

_DEPTHS = LogCodes("u1", lowest=1e-10, step=10**0.05)  # steps of 0.5 dB
_TONES = LogCodes("<u2", lowest=math.exp(-20), step=math.exp(0.001))
_ONES = np.ones(MAX_CELLS + 1)  # the height of no tone


class EnvelopeSpectrum(NamedTuple):
    frequencies_hz: np.ndarray
    amplitudes: np.ndarray  # modulation depth of the band's power: 0 for none, near 2 for impacts
    band_hz: tuple[float, float]


class _Envelopes(NamedTuple):
    bands_hz: np.ndarray
    padded: Batch  # as (channels, bands, samples and zeros)
    samples: int
    rate_hz: float

    def depths(self, step_hz: float, cells: int) -> np.ndarray:
        """Each band's squared depths at multiples of `step_hz`."""
        spectra = self.padded.transformed(fft.rfft, overwrite=False)
        return _cells(spectra, step_hz * self.padded.rows.shape[-1] / self.rate_hz, cells)


def envelope_evidence(
    raw: np.ndarray, spectrum: np.ndarray, rate_hz: float, rpm: float, top: float
) -> Envelope:
    """What a diagnosis needs of one window, in orders of `rpm` up to `top`.

    `raw` is (channels, samples) and `spectrum` its real FFT.
    """
    shaft_hz = rpm / 60
    revolutions = raw.shape[1] / rate_hz * shaft_hz
    top = min(top, rate_hz / 4 / shaft_hz)
    per_order = float(MAX_CELLS_PER_ORDER)
    while per_order * top > MAX_CELLS or per_order > tones.PADDING * max(revolutions, 1):
        per_order /= math.sqrt(2)  # In steps, so that windows at nearly one speed share a grid.
    cells = int(per_order * top) + 1
    tone_cells = min(cells, int(TONE_ORDERS * per_order) + 1)
    bins = fft.next_fast_len(int(tone_cells * revolutions / per_order) + 8)
    envelopes, slow = _demodulate(raw, rate_hz, top * shaft_hz), tones.slow_signal(spectrum, bins)

    def spectra() -> tuple[np.ndarray, np.ndarray]:
        step = tones.PADDING * revolutions / per_order
        own = _cells(tones.tapered_fft(slow)[None], step, tone_cells).sum(axis=0) + 1e-30
        return envelopes.depths(shaft_hz / per_order, cells), own

    power, own = spectra()
    inside = envelopes.padded.rows[..., : envelopes.samples]
    if (speeds := tones.drift(inside[:, WHITENED], slow, revolutions, shaft_hz)) is not None:
        inside[:] = tones.steadied(inside, speeds)
        slow = tones.steadied(tones.slow_signal(spectrum, bins, 4), speeds)
        power, own = max((power, own), spectra(), key=_sharpness)
    heights = _TONES.encode(own / local_floor(own, TONE_FLOOR_CELLS))
    return Envelope(per_order, envelopes.bands_hz.ravel().tolist(), _DEPTHS.encode(power), heights)


def _sharpness(spectra: tuple[np.ndarray, np.ndarray]) -> float:
    """How far the power is gathered in lines. Following the true speed raises it."""
    rows = spectra[0][WHITENED], spectra[1]
    return math.prod(row @ row / (row.sum() ** 2 + 1e-300) for row in rows)


def unpack_spectra(envelope: Envelope) -> np.ndarray:
    """The record's squared modulation depths as (bands, cells), and a last row of its tones."""
    size, edges = len(envelope.spectra), envelope.bands_hz
    bands = len(edges) // 2
    # The kernels that take these check no bounds.
    if not (
        WHITENED < bands <= 2 + len(BANDS_HZ)
        and all(0 <= edges[2 * band] < edges[2 * band + 1] < math.inf for band in range(bands))
        and 0 < size <= bands * (MAX_CELLS + 1)
        and size % bands == 0
        and 1e-6 < envelope.cells_per_order <= MAX_CELLS_PER_ORDER
    ):
        raise BadInput("the envelope spectra are damaged")
    cells = size // bands
    # 0.2.0 kept 241 bytes of something else in place of the tones.
    heights = _TONES.decode(b"" if len(envelope.speeds) % 2 else envelope.speeds[: 2 * cells])
    rows = np.concatenate((_DEPTHS.decode(envelope.spectra), heights, _ONES[heights.size : cells]))
    return rows.reshape(bands + 1, cells)


def envelope_spectrum(signal: np.ndarray, rate_hz: float, top_hz: float = 0) -> EnvelopeSpectrum:
    """One channel's envelope spectrum, in the band whose lines stand highest above their floor.

    It reaches `top_hz` or PLOT_HZ, whichever is higher, as far as the sample rate allows.
    """
    top_hz = min(max(top_hz, PLOT_HZ), rate_hz / 4)
    step_hz = max(rate_hz / len(signal) / 2, top_hz / 4000)
    cells = int(top_hz / step_hz) + 1
    envelopes = _demodulate(np.asarray(signal, np.float32)[None], rate_hz, top_hz)
    power = envelopes.depths(step_hz, cells)
    block = max(24, round(FLOOR_BLOCK_HZ / step_hz))
    best = np.argmax([np.sort(row / local_floor(row, block))[-12:].prod() for row in power])
    low, high = envelopes.bands_hz[best].tolist()
    return EnvelopeSpectrum(np.arange(cells) * step_hz, np.sqrt(power[best]), (low, high))


def _demodulate(raw: np.ndarray, rate_hz: float, top_hz: float) -> _Envelopes:
    channels, samples = raw.shape
    size = fft.next_fast_len(samples, real=True)
    bin_hz = rate_hz / size
    bands, bins = _bands(rate_hz, size)
    tapered = Batch((channels, size), np.float32)
    _tapered(for_kernels(raw, np.float32), tapered.rows)
    spectrum = tapered.transformed(fft.rfft).view(np.float32)
    length = fft.next_fast_len(size // 2)
    # Summing runs of the envelope leaves it just fast enough for the highest cell.
    run = max(1, min(int(length * bin_hz / (3 * top_hz)), length // 32))
    padded = fft.next_fast_len(tones.PADDING * (length // run), real=True)
    block = max(16, round(FLOOR_BLOCK_HZ / bin_hz))
    moved = Batch((channels, len(bins), length), np.complex64)
    _band_spectra(spectrum, bins, block, moved.rows.view(np.float32))
    analytic = moved.transformed(fft.ifft).view(np.float32)
    span = samples / size * length / run
    envelopes = Batch((channels, len(bins), padded), np.float32)
    _envelopes(analytic, run, span, envelopes.rows)
    return _Envelopes(bands, envelopes, round(span), length * bin_hz / run)


@lru_cache(maxsize=64)
def _bands(rate_hz: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Edges in Hz and in bins: the whole range plain, the same whitened, then its parts.

    The parts are fixed in Hz, so that resampling a signal leaves them as they were.
    """
    nyquist = rate_hz / 2
    whole = (min(LOWEST_HZ, nyquist / 8), nyquist)
    parts = [(low, min(high, nyquist)) for low, high in BANDS_HZ if 2 * low <= nyquist]
    bands = np.array([whole, whole, *parts])
    return bands, np.maximum(1, bands * size / rate_hz).astype(np.int64)


@inlined
def _taper(place: float) -> float:
    """A window that is flat but for its ends, at a place from 0 to 1."""
    edge = min(max(min(place, 1 - place) / TAPER, 0.0), 1.0)
    return edge * edge * (3 - 2 * edge)


@fast_kernel
def _tapered(raw: np.ndarray, out: np.ndarray) -> None:
    """Each channel less its mean and at unit power, and tapered."""
    channels, samples = raw.shape
    for channel in range(channels):
        row, mean, power = raw[channel], 0.0, 0.0
        for index in range(samples):
            mean += row[index] - row[0]
        mean = mean / samples + row[0]
        for index in range(samples):
            power += (row[index] - mean) ** 2
        gain = 1 / math.sqrt(power) if power > 0 else 0.0
        for index in range(samples):
            out[channel, index] = (row[index] - mean) * gain * _taper((index + 0.5) / samples)


@fast_kernel
def _band_spectra(spectrum: np.ndarray, bins: np.ndarray, block: int, out: np.ndarray) -> None:
    """Each band's bins with the tones cut down, moved to zero frequency.

    Here and below, complex arrays come as real and imaginary parts in turn, which vectorises.
    """
    size, first, last = spectrum.shape[1] // 2, bins[0, 0], bins[0, 1]
    power, floor = np.empty(size, np.float32), np.empty(size, np.float32)
    powers, floors = power[first:last], floor[first:last]
    for channel in range(len(spectrum)):
        row = spectrum[channel]
        for index in range(size):
            real, imaginary = row[2 * index], row[2 * index + 1]
            power[index] = real * real + imaginary * imaginary + np.float32(1e-20)
        _broadband(power, block, floor)
        total, squares = 0.0, 0.0
        for index in range(len(floors)):
            total += floors[index]
            squares += np.float64(floors[index]) * floors[index]
        loud = squares / total  # a mean weighted by power, which empty bands do not move
        lowest, quiet = np.float32(WHITENING_RANGE * loud), np.float32(QUIET * loud)
        for index in range(len(floors)):  # The two rows become the plain and the whitening gains.
            level, own = floors[index], powers[index]
            plain = math.sqrt(min(np.float32(1), np.float32(PLAIN_TONE) * level / own))
            cut = min(np.float32(1), np.float32(WHITENED_TONE) * level / own)
            powers[index] = plain * level / (level + quiet)
            floors[index] = math.sqrt(cut / (level + lowest))
        for band in range(len(bins)):
            gains = (floor if band else power)[bins[band, 0] : bins[band, 1]]
            parts, moved = row[2 * bins[band, 0] :], out[channel, band]
            for index in range(len(gains)):
                moved[2 * index] = parts[2 * index] * gains[index]
                moved[2 * index + 1] = parts[2 * index + 1] * gains[index]


@inlined
def _broadband(power: np.ndarray, block: int, floor: np.ndarray) -> None:
    """The spectrum without its tones: geometric means of blocks, joined by straight lines."""
    start, before = 0, np.float32(0)
    for number in range(max(1, power.size // block)):
        # A float's bits are nearly its logarithm, so their mean is the geometric mean within 6%.
        part, total = power[number * block : (number + 1) * block], np.int64(0)
        for index in range(part.size):
            total += np.float32(part[index]).view(np.int32)
        level = np.int32(total // part.size).view(np.float32)
        before = before if number else level
        ramp = floor[start : number * block + block // 2]
        slope = (level - before) / np.float32(block)
        for index in range(ramp.size):
            ramp[index] = before + slope * np.float32(np.int32(index))
        start, before = start + ramp.size, level
    for index in range(start, floor.size):
        floor[index] = before


@fast_kernel
def _envelopes(analytic: np.ndarray, run: int, span: float, out: np.ndarray) -> None:
    """Squared envelopes less their mean, scaled so that their FFT is the modulation depth."""
    channels, bands, _ = analytic.shape
    length = analytic.shape[2] // 2
    count, area = length // run, 0.0
    shape, power = np.empty(count), np.empty(length, np.float32)
    for index in range(count):
        height = _taper((index + 0.5) / span)
        shape[index] = height * height
        area += height * height
    for channel in range(channels):
        for band in range(bands):
            row, total = out[channel, band], 0.0
            power_in_runs(analytic[channel, band], run, power, row[:count])
            for index in range(count):
                total += row[index]
            if total > 0:
                for index in range(count):
                    row[index] = 2 * (row[index] / total - shape[index] / area)


@inlined
def power_in_runs(parts: np.ndarray, run: int, power: np.ndarray, sums: np.ndarray) -> None:
    """Fill in a complex signal's power, and its sums over runs of samples."""
    for index in range(power.size):
        real, imaginary = parts[2 * index], parts[2 * index + 1]
        power[index] = real * real + imaginary * imaginary
    for index in range(sums.size):
        total = np.float32(0)
        for within in range(run):
            total += power[np.uint64(run * index + within)]  # unsigned, to skip a check
        sums[index] = total


def _cells(depth: np.ndarray, bins_per_cell: float, cells: int) -> np.ndarray:
    """Squared depths on the cells' grid, of all channels together.

    A cell wider than the window resolves sums its bins, so that a line keeps its depth. Noise is
    averaged over the channels, but a line keeps the depth that it has in its best one: a defect
    may reach only one axis of a sensor.
    """
    channels, bands, size = depth.shape
    each = np.zeros((channels, bands, cells))
    _pool(depth.reshape(-1, size).view(np.float32), bins_per_cell, each.reshape(-1, cells))
    if channels == 1:
        return each[0]
    out = np.empty((bands, cells))
    _combine(each, np.empty(channels), out)
    return out


@fast_kernel
def _pool(depth: np.ndarray, bins_per_cell: float, out: np.ndarray) -> None:
    reach, size = max(bins_per_cell, 1.0), depth.shape[1] // 2
    scale = 1 / min(reach, 3.0)
    for cell in range(out.shape[1]):
        centre = cell * bins_per_cell
        for index in range(max(0, math.ceil(centre - reach)), min(size, int(centre + reach) + 1)):
            weight = scale * (1 - abs(index - centre) / reach)
            for row in range(len(depth)):
                real, imaginary = depth[row, 2 * index], depth[row, 2 * index + 1]
                out[row, cell] += weight * (real * real + imaginary * imaginary)


@fast_kernel
def _combine(each: np.ndarray, clear: np.ndarray, out: np.ndarray) -> None:
    channels, bands, cells = each.shape
    for band in range(bands):
        for channel in range(channels):
            noise = 0.0
            for cell in range(cells):  # Lines move a mean amplitude little.
                noise += math.sqrt(each[channel, band, cell]) / cells
            clear[channel] = CLEAR_LINE * noise * noise
        for cell in range(cells):
            total = line = 0.0
            for channel in range(channels):
                total += each[channel, band, cell]
                line = max(line, each[channel, band, cell] - clear[channel])
            out[band, cell] = max(total / channels, line)
