"""The lines and the noise of a spectrum, against signals made from formulas."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from msgspec.structs import replace

from spallwatch import BadInput
from spallwatch.dsp import peaks
from spallwatch.dsp.envelope_peaks import local_floor

RATE_HZ = 12_800.0


def record(signal):
    signal = np.atleast_2d(signal).astype(np.float32)
    return peaks.peaks(scipy.fft.rfft(signal), signal.shape[1], RATE_HZ)


def lines(signal):
    return peaks.unpack(record(signal), len(np.atleast_2d(signal)))


@pytest.mark.parametrize("seed", range(20))
def test_a_tone_has_its_frequency_and_level_whatever_the_offset(seed):
    rng = np.random.default_rng(seed)
    samples = int(rng.integers(1000, 20_000))
    bin_hz = RATE_HZ / samples
    hz, rms_g = rng.uniform(4 * bin_hz, 5000), rng.uniform(0.1, 2)
    tone = rms_g * np.sqrt(2) * np.sin(2 * np.pi * hz * np.arange(samples) / RATE_HZ + seed)
    table = lines(tone + rng.uniform(-1, 1) + rng.normal(0, 0.01, samples)).spectrum
    found_hz, _, found_g = table[table[:, peaks.FIRST_CHANNEL].argmax()]
    assert found_hz == pytest.approx(hz, abs=0.05 * bin_hz)
    assert found_g == pytest.approx(rms_g, rel=0.02)


def test_white_noise_halves_with_each_octave_and_a_tone_adds_none():
    noise = np.random.default_rng(0).normal(0, 1, 65_536)
    found = lines(noise + 10 * np.sin(2 * np.pi * 1000 * np.arange(65_536) / RATE_HZ))
    assert found.noise_db[0] == pytest.approx(10 * np.log10(0.5) * np.arange(6, 0, -1), abs=0.7)
    assert found.impacts_db[0] < 0.1


def test_strikes_show_at_their_rate_and_a_single_knock_is_no_impacts():
    struck, knocked = np.random.default_rng(0).normal(0, 1, (2, 16_384))
    struck[::128] += 15
    knocked[5000] += 100
    found = lines([struck, knocked])
    assert found.impacts_db[0] > 1.5 > 0.2 > found.impacts_db[1]
    clear_hz = found.envelope[found.envelope[:, peaks.HEIGHT] > 20, peaks.HZ]
    assert clear_hz[:3] == pytest.approx([100, 200, 300], abs=0.1)


@pytest.mark.parametrize("samples", [64, 65, 127, 1000])
@pytest.mark.parametrize("level", [0, 1e-20, 1, 1e6])
def test_any_window_gives_finite_numbers(samples, level):
    found = lines(level * np.random.default_rng(0).uniform(-1, 1, (2, samples)))
    assert all(np.isfinite(part).all() for part in found)


@pytest.mark.parametrize("field", ["spectrum", "floors", "envelope"])
@pytest.mark.parametrize("damage", [b"abcde", np.full(21, np.nan, "<f4").tobytes()])
def test_a_damaged_record_is_refused(field, damage):
    with pytest.raises(BadInput, match="corrupt"):
        peaks.unpack(replace(record(np.arange(256)), **{field: damage}), 1)


@pytest.mark.parametrize("samples", [64, 65, 131, 426, 1001, 2560, 9973, 20_480])
def test_the_noise_is_that_of_plain_medians_whatever_the_windows_length(samples):
    rng = np.random.default_rng(samples)
    signal = np.cumsum(rng.normal(size=samples)) / 10 + rng.normal(size=samples)
    window = scipy.signal.get_window("hann", samples)
    centred = signal - np.average(signal, weights=window)
    power = 16 / 3 * np.abs(np.fft.rfft(centred * window) / samples) ** 2
    power[-1] = 0
    block = max(peaks.FLOOR_BINS, len(power) // peaks.MOST_FLOOR_BLOCKS) // 2
    floor = local_floor(power[1::2].copy(), block).repeat(2)
    floor = np.append(floor, floor[-1])[: len(power)]
    edges = [len(power) >> shift for shift in range(peaks.OCTAVES, -1, -1)]
    sums = [floor[low:high].sum() / np.log(2) + 1e-20 for low, high in pairwise(edges)]
    assert lines(signal).noise_db[0] == pytest.approx(10 * np.log10(sums), abs=0.01)
