import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import linalg, signal, stats

from spallwatch.dsp.statistics import NAMES, PAPER_1, PAPER_2, features, statistics
from spallwatch.errors import BadInput


def named(samples):
    return dict(zip(NAMES, statistics(samples), strict=True))


def by_definition(x):
    rms, peak, size = np.sqrt(np.mean(x**2)), np.abs(x).max(), np.abs(x).mean()
    root = np.sqrt(np.abs(x)).mean() ** 2
    sums = np.correlate(x, x, "full")[len(x) - 1 :]
    weights = linalg.solve_toeplitz(sums[:10], sums[1:11])
    return {
        "range": np.ptp(x),
        "mean": x.mean(),
        "peak": peak,
        "root_amplitude": root,
        "rms": rms,
        "average_deviation": np.abs(x - x.mean()).mean(),
        "variance": x.var(),
        "std": x.std(ddof=1),
        "skewness": stats.skew(x),
        "kurtosis": stats.kurtosis(x, fisher=False),
        "crest_factor": peak / rms,
        "k_factor": peak * rms,
        "margin": peak / root,
        "shape_factor": rms / size,
        "impulse_factor": peak / size,
        "max": x.max(),
        "min": x.min(),
        "median": np.median(x),
    } | {f"lpc_{lag}": weight for lag, weight in enumerate(weights, 1)}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("samples", [11, 64, 1001, 2560])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (-40, 1), (0, 1e-9)])
def test_features_agree_with_scipy(dtype, samples, offset, unit):
    x = ((np.random.default_rng(samples).gamma(2, size=samples) - 2 + offset) * unit).astype(dtype)
    assert named(x) == pytest.approx(by_definition(x.astype(float)), rel=1e-7, abs=0)


def test_a_sine_has_its_textbook_factors():
    found = named(np.sin(2 * np.pi * np.arange(4000) / 400))
    assert found["crest_factor"] == pytest.approx(np.sqrt(2))
    assert found["kurtosis"] == pytest.approx(1.5)
    assert found["shape_factor"] == pytest.approx(np.pi / np.sqrt(8), rel=1e-4)
    assert found["impulse_factor"] == pytest.approx(np.pi / 2, rel=1e-4)


def test_linear_prediction_recovers_an_autoregressive_process():
    x = signal.lfilter([1], [1, -1.2, 0.5], np.random.default_rng(0).normal(size=100_000))
    assert statistics(x)[-10:] == pytest.approx([1.2, -0.5] + [0] * 8, abs=0.02)


@pytest.mark.parametrize("level", [0.0, 0.1, -7.3])
def test_a_flat_signal_has_no_spread_and_no_shape(level):
    found = named(np.full(999, level))
    assert (found["mean"], found["median"], found["rms"]) == (level, level, abs(level))
    assert [found[name] for name in ("range", "std", "skewness", "kurtosis")] == [0, 0, 0, 0]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    arrays(
        st.sampled_from([np.float32, np.float64]),
        st.integers(1, 200),
        elements={"allow_nan": False, "allow_infinity": False},
    )
)
def test_finite_samples_give_finite_features(x):
    assert np.isfinite(statistics(x)).all()


def test_each_channel_gets_plain_floats_that_no_other_channel_affects():
    raw, denoised = np.random.default_rng(1).normal(size=(2, 3, 500)).astype(np.float32)
    raw[1] = 0
    of_raw, of_denoised = features(raw, denoised)
    assert (len(PAPER_1), len(PAPER_2)) == (15, 19)
    for channel in range(3):
        assert of_raw[channel] == named(raw[channel])
        assert set(of_raw[channel]) == {*PAPER_1, *PAPER_2}
        assert of_denoised[channel] == {name: named(denoised[channel])[name] for name in PAPER_1}
    assert {type(value) for value in of_raw[0].values()} == {float}


def test_infinity_is_refused():
    with pytest.raises(BadInput, match="inf at"):
        statistics([1.0, np.inf])
