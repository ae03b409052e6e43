import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import fft, signal

from spallwatch.dsp.envelope import envelope_evidence, envelope_spectrum, unpack_spectra
from spallwatch.dsp.envelope_peaks import local_floor
from spallwatch.dsp.log_codes import LogCodes
from spallwatch.errors import BadInput
from spallwatch.models.bearings import orders_for
from spallwatch.models.diagnosis.evidence import examine
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.diagnosis.spectra import AveragedSpectra
from spallwatch.models.diagnosis.verdict import judge, too_short
from spallwatch.schemas.records import Build

ORDERS = orders_for("6205")
RATE_HZ = 25_600


def known(rpm=1800.0, orders=ORDERS):
    return Known(rpm, True, None, [orders], Build())


def evidence(samples, rate_hz=RATE_HZ, rpm=1800.0, orders=ORDERS):
    raw = np.atleast_2d(samples).astype(np.float32)
    return envelope_evidence(raw, fft.rfft(raw), rate_hz, rpm, known(rpm, orders).top_order())


def modulated(seconds, hz, depth):
    """Noise whose power is 1 + depth cos(2 pi hz t)."""
    t = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    noise = np.random.default_rng(0).standard_normal(t.size)
    return noise * np.sqrt(1 + depth * np.cos(2 * np.pi * hz * t))


@pytest.mark.parametrize("seconds", [0.5, 1, 1.0003, 8])
def test_a_line_has_its_order_and_depth_at_any_window_length(seconds):
    record = evidence(modulated(seconds, 135, 0.6))
    plain = unpack_spectra(record)[0]
    assert plain.argmax() / record.cells_per_order == pytest.approx(135 / 30, abs=0.03)
    assert np.sqrt(plain.max()) == pytest.approx(0.6, rel=0.2)


def test_the_plotted_spectrum_finds_the_modulated_band():
    def band(samples, kind):
        return signal.sosfilt(signal.butter(8, 6000, kind, fs=RATE_HZ, output="sos"), samples)

    steady = np.random.default_rng(1).standard_normal(RATE_HZ)
    spectrum = envelope_spectrum(
        band(modulated(1, 87, 0.9), "high") + 5 * band(steady, "low"), RATE_HZ
    )
    assert spectrum.band_hz == (6000, RATE_HZ / 2)
    assert spectrum.frequencies_hz[spectrum.amplitudes.argmax()] == pytest.approx(87, abs=0.5)


@pytest.mark.parametrize("speed", [0.6, 0.96, 0.985, 1.03])
def test_the_speed_comes_from_shaft_harmonics_and_not_from_mains_ones(speed):
    t = np.arange(RATE_HZ) / RATE_HZ
    shaft = sum(0.2 * np.sin(2 * np.pi * 30 * speed * k * t) for k in (1, 2, 3))
    mains = sum(np.sin(2 * np.pi * 60 * k * t) for k in range(2, 8))
    spectra = AveragedSpectra()
    spectra.add(evidence(modulated(1, 1, 0) + shaft + mains), 1800.0, 1.0)
    found = examine(spectra, known())
    assert found.speed == pytest.approx(speed, abs=0.003)


@pytest.mark.parametrize(
    ("seconds", "speed"),
    [
        (1, lambda t: 1 + 0.05 * (t - 0.5)),
        (4, lambda t: 1 - 0.03 * (t - 2)),
        (4, lambda t: 1 + 0.02 * np.cos(np.pi * t / 2)),
    ],
)
def test_a_speed_that_drifts_within_a_window_leaves_the_lines_their_depth(seconds, speed):
    t = np.arange(seconds * RATE_HZ) / RATE_HZ
    turns, noise = 30 * speed(t).cumsum() / RATE_HZ, np.random.default_rng(0).normal(size=t.size)
    power = 1 + sum(0.3 * np.cos(2 * np.pi * 4.5 * k * turns) for k in (1, 2, 3))
    record = evidence(noise * np.sqrt(power) + 0.1 * np.sin(2 * np.pi * turns))
    third = round(13.5 * record.cells_per_order)
    depth = np.sqrt(unpack_spectra(record)[0, third - 1 : third + 2].max())
    assert depth == pytest.approx(0.3, rel=0.35)  # Smeared, it would keep a third at most.


def test_the_floor_is_the_median_and_ignores_lines():
    power = np.random.default_rng(0).exponential(size=301)
    power[::50] = 1e6
    assert local_floor(power, 301) == pytest.approx(np.median(power))


@pytest.mark.parametrize(
    "damage",
    [{"spectra": b""}, {"bands_hz": [1.0, 2.0]}, {"cells_per_order": np.nan}],
)
def test_a_damaged_record_is_refused_and_leaves_no_trace(damage):
    gathered = AveragedSpectra()
    with pytest.raises(BadInput, match="damaged"):
        gathered.add(replace(evidence(modulated(1, 135, 0.5)), **damage), 1800.0, 1.0)
    assert gathered.windows == 0


def test_the_record_stays_small_for_a_long_window():
    assert len(evidence(modulated(40, 135, 0.5), rate_hz=200_000).spectra) < 10_000


@given(
    samples=st.integers(64, 5000),
    channels=st.integers(1, 3),
    rate_hz=st.floats(2, 6.3).map(lambda power: 10**power),
    rpm=st.floats(-2, 5.69).map(lambda power: 10**power),
    orders=st.tuples(*[st.floats(-3, 4).map(lambda power: 10**power)] * 4) | st.just(ORDERS),
    shape=st.sampled_from(["zero", "flat", "noise", "tone", "spike", "tiny", "huge"]),
)
def test_any_window_gives_finite_results(samples, channels, rate_hz, rpm, orders, shape):
    noise = np.random.default_rng(samples).standard_normal((channels, samples))
    raw = {
        "zero": 0 * noise,
        "flat": 0 * noise + 9.81,
        "noise": noise,
        "tone": 0 * noise + np.sin(np.arange(samples) * np.pi / 4),
        "spike": 1.0 * (noise == noise.max()),
        "tiny": 1e-30 * noise,
        "huge": 2e5 * noise,
    }[shape]
    record = evidence(raw, rate_hz, rpm, orders)
    assert np.isfinite(envelope_spectrum(raw[0], rate_hz).amplitudes).all()
    assert 0 < len(record.spectra) < 10_000
    if not too_short(samples / rate_hz, rpm):
        gathered, facts = AveragedSpectra(), known(rpm, orders)
        for _ in range(2):
            gathered.add(record, rpm, samples / rate_hz)
        found = judge(examine(gathered, facts), gathered, facts).diagnosis
        assert found.fault in ("normal", "unknown")
        assert 0 <= found.confidence <= 1


@pytest.mark.parametrize(("dtype", "step"), [("u1", 10**0.05), ("<u2", 1.001)])
def test_a_coded_power_comes_back_within_half_a_step_or_as_the_nearest_end(dtype, step):
    codes, highest = LogCodes(dtype, lowest=1e-10, step=step), 1e-10 * step ** np.iinfo(dtype).max
    powers = np.append(10 ** np.random.default_rng(0).uniform(-14, 22, 2000), 0)
    errors = np.log(codes.decode(codes.encode(powers)) / powers.clip(1e-10, highest))
    assert np.abs(errors).max() < 0.51 * np.log(step)
