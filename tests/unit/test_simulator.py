import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import hilbert

from spallwatch.errors import BadInput
from spallwatch.schemas.measurement import check_measurement, now_us
from spallwatch.simulator.asset import SENSOR_FAULTS, Asset, Episode
from spallwatch.simulator.fleet import Fleet
from spallwatch.simulator.machine import Machine
from spallwatch.simulator.pacing import FLAT_OUT, paced

# A 6205, as the CWRU Bearing Data Center lists it. A ball's spall strikes twice a turn.
BPFO, BPFI, BALL, FTF = 3.5848, 5.4152, 4.7135, 0.39828


def envelope_lines(fault, rpm=1800):
    """Orders, and the envelope spectrum's power there against its median."""
    machine = Machine(samples=4 * 25_600)
    samples = machine.window(np.random.default_rng(0), fault, 1.0, rpm)[0]
    power = np.abs(np.fft.rfft(np.abs(hilbert(samples)))) ** 2
    orders = np.fft.rfftfreq(machine.samples, 1 / machine.rate_hz) / (rpm / 60)
    return lambda order: power[abs(orders - order) < 0.02].max() / np.median(power[orders < 30])


@pytest.mark.parametrize("rpm", [1800, 1200])
@pytest.mark.parametrize(
    ("fault", "present", "absent"),
    [
        ("outer", [BPFO, 2 * BPFO], [BPFI, BALL, BPFO + 1]),
        ("inner", [BPFI, BPFI - 1, BPFI + 1], [BPFO, BALL]),
        ("ball", [BALL, BALL - FTF, BALL + FTF], [BPFO, BPFI]),
        ("cage", [FTF, 2 * FTF], [BPFI]),
        (None, [], [BPFO, BPFI, BALL, FTF]),
    ],
)
def test_a_fault_shows_its_own_lines_and_sidebands(fault, present, absent, rpm):
    line = envelope_lines(fault, rpm)
    assert all(line(order) > 30 for order in present)
    assert all(line(order) < 15 for order in absent)


@pytest.mark.parametrize("samples", [25_600, 25_601])
@pytest.mark.parametrize("fault", ["outer", "inner", "ball", "cage"])
def test_strength_is_the_faults_rms_against_the_background(fault, samples):
    machine, rng = Machine(samples=samples, shaft_mm_s=0, noise_g=0.2), np.random.default_rng(0)
    assert machine.window(rng).std() == pytest.approx(0.2, rel=0.03)
    assert machine.window(rng, fault, 5).std() == pytest.approx(0.2 * np.hypot(1, 5), rel=0.15)


def test_the_shaft_line_has_the_stated_velocity():
    samples = Machine(samples=25_600, shaft_mm_s=2.0).window(np.random.default_rng(0))[0]
    rms_g = abs(np.fft.rfft(samples)[30]) * np.sqrt(2) / len(samples)
    assert rms_g * 9806.65 / (2 * np.pi * 30) == pytest.approx(2.0, rel=0.03)


def test_a_bearing_is_steady_until_its_onset_and_then_wears():
    asset = Asset("pump", fault="outer", onset=50, failure=100)
    rms = np.array([asset.window(index)[0].std() for index in range(101)])
    assert rms[:50].max() < 1.3 * rms[:50].min()
    assert rms[100] / rms[:50].mean() == pytest.approx(20, rel=0.2)
    assert [asset.truth(index).fault for index in (49, 50)] == [None, "outer"]
    assert asset.truth(70).remaining == 30


def test_episodes_change_what_they_should_and_no_more():
    sound = Asset("pump", Machine(channels=2))

    def during(condition, index=10, **options):
        asset = replace(sound, episodes=(Episode(condition, 10, 12, **options),))
        assert np.array_equal(asset.window(12)[0], sound.window(12)[0])
        return asset.window(index)

    for condition in SENSOR_FAULTS:
        assert np.array_equal(during(condition, channel=1)[0][0], sound.window(10)[0][0])
    assert not during("flat")[0].any()
    assert np.array_equal(during("stuck")[0], during("stuck", 11)[0])
    clipped = np.abs(during("clipped")[0])
    assert np.mean(clipped == clipped.max()) > 0.3
    assert during("unplugged")[0].std() < 0.05 * sound.window(10)[0].std()
    assert during("stopped")[1] == 0 and during("stopped")[0].std() < 0.002
    assert during("speed", speed=0.5)[1] == pytest.approx(900, rel=0.01)


def test_a_fleet_is_seeded_valid_in_time_order_and_never_ahead_of_the_clock():
    fleet = Fleet(size=7, length=60, disturbances=True, samples=256, tachometers=0.5)
    records = list(fleet.records())
    times = [record.time for record in records]
    assert len(records) == 420 and times == sorted(set(times))
    assert 0 <= now_us() - times[-1] < 60e6
    assert all(check_measurement(record) < 100 for record in records)
    assert {record.asset for record in records} == set(fleet.facts) and len(fleet.facts) == 7
    assert {record.rpm is None for record in records} == {True, False}
    assert [asset.fault for asset in fleet.assets] == ["outer", "inner", *[None] * 5]
    assert list(replace(fleet).records(times[0])) == records
    assert next(replace(fleet, seed=1).records(times[0])) != records[0]


def test_a_paced_fleet_is_spread_out_and_sends_nothing_before_its_time():
    fleet, speed = Fleet(size=2, length=4, interval_s=600, samples=64), 6000
    began, flushes = time.monotonic(), []
    for record in paced(fleet.records(fleet.start(speed)), speed, lambda: flushes.append(1)):
        assert record.time <= now_us()
    assert time.monotonic() - began >= 3.5 * 600 / speed and flushes


def test_flat_out_never_waits():
    records = [SimpleNamespace(time=0), SimpleNamespace(time=10**15)]
    assert list(paced(records, FLAT_OUT, pytest.fail)) == records


@pytest.mark.parametrize("options", [{"size": 0}, {"failing": 2}, {"samples": 9}, {"seed": -1}])
def test_a_senseless_fleet_is_refused(options):
    with pytest.raises(BadInput, match=next(iter(options))):
        Fleet(**options)
