import numpy as np
import pytest
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st

from spallwatch.dsp import levels as dsp

RATE_HZ = 25_600.0


def row(signal, rate_hz=RATE_HZ, rpm=None):
    raw = np.atleast_2d(signal).astype(np.float32)
    return dsp.unpack(dsp.levels(raw, scipy.fft.rfft(raw), rate_hz, rpm))[0]


def sine(velocity_mm_s, hz, samples, rate_hz=RATE_HZ, phase=0.0):
    amplitude_g = velocity_mm_s * np.sqrt(2) * 2 * np.pi * hz / 9806.65
    return amplitude_g * np.sin(2 * np.pi * hz * np.arange(samples) / rate_hz + phase)


def noise(samples=8192):
    return np.random.default_rng(0).standard_normal(samples)


@pytest.mark.parametrize(
    ("hz", "samples", "rate_hz"),
    [
        (30, 2560, 25_600),
        (24.7, 2560, 25_600),
        (33.3, 2560, 25_600),
        (996, 2560, 25_600),
        (10.4, 12_001, 12_000),
        (213, 64, 2000),
    ],
)
def test_velocity_of_a_sine_is_within_one_percent_whatever_its_phase(hz, samples, rate_hz):
    for phase in np.linspace(0, np.pi, 7):
        with_gravity = 1 + sine(4.5, hz, samples, rate_hz, phase)
        assert row(with_gravity, rate_hz)[dsp.VELOCITY] == pytest.approx(4.5, rel=0.01)


def test_velocity_leaves_out_what_lies_outside_the_band():
    signal = sine(3, 60.5, 25_600) + sine(10, 5.3, 25_600) + sine(10, 1500.2, 25_600)
    assert row(signal)[dsp.VELOCITY] == pytest.approx(3, rel=0.01)
    assert row(signal, rpm=320)[dsp.VELOCITY] == pytest.approx(np.hypot(3, 10), rel=0.01)


def test_velocity_of_white_noise_follows_from_its_density():
    density = 9806.65**2 / (RATE_HZ / 2)
    expected = np.sqrt(density * (1 / 10 - 1 / 1000)) / (2 * np.pi)
    assert row(noise(2**20))[dsp.VELOCITY] == pytest.approx(expected, rel=0.04)


def test_a_tone_shows_in_its_band_at_its_rms():
    levels = row(np.sqrt(2) * np.sin(2 * np.pi * 5000 * np.arange(8192) / RATE_HZ))
    band = np.searchsorted(dsp.BAND_EDGES, 5000 / (RATE_HZ / 2)) - 1
    assert levels[band] == pytest.approx(0, abs=0.05)
    assert np.delete(levels[: dsp.BANDS], band).max() < -50


def test_one_knock_moves_only_the_level_that_keeps_knocks():
    knocked = noise()
    knocked[3500:3520] *= 100
    change = row(knocked) - row(noise())
    assert np.abs(change[[*range(dsp.BANDS), dsp.IMPULSIVENESS]]).max() < 1
    assert change[dsp.KNOCKS] > 10


def test_regular_impacts_make_an_envelope_line():
    struck = noise() * (1 + 2 * (np.arange(8192) % 237 < 20))
    assert row(struck)[dsp.ENVELOPE] > row(noise())[dsp.ENVELOPE] + 10


def test_clipping_is_told_from_a_coarse_converter_and_from_a_tone():
    assert row(noise().clip(-2, 2))[dsp.CLIPPED] == np.mean(np.abs(noise()) >= 2)
    assert row(np.round(noise() / 2))[dsp.CLIPPED] == 0
    assert row(np.round(sine(5, 3200, 8192), 3))[dsp.CLIPPED] == 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    samples=st.integers(64, 5000),
    rate_hz=st.floats(100, 2e6),
    scale=st.sampled_from([0, 1e-38, 1e-20, 1e-3, 1e5]),
    offset=st.sampled_from([0, -1, 1e5]),
)
def test_any_window_gives_finite_levels(samples, rate_hz, scale, offset):
    assert np.isfinite(row(offset + scale * noise(samples), rate_hz)).all()
