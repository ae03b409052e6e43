import dataclasses
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from scipy import signal

from spallwatch.models.artefact import Artefact
from spallwatch.models.bearings import orders_for, orders_from_geometry
from spallwatch.models.diagnosis.verdict import severity
from spallwatch.models.papers import vote
from spallwatch.schemas import codec
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.packing import pack
from spallwatch.schemas.records import Health
from spallwatch.simulator.machine import FAULTS, Machine
from tests.harness.rig import Rig

MOTOR = Machine(rpm=1475, samples=25_600)
TIME = np.arange(MOTOR.samples) / MOTOR.rate_hz


class Motor(Rig):
    """Its speed and bearing are in the register. Each window returns the diagnosis."""

    def __init__(self, machine=MOTOR, artefacts=(), **facts):
        known = {"rpm": machine.rpm, "orders": machine.orders} | facts
        super().__init__(Facts(**known), artefacts, machine=machine)

    def feed(self, samples, rpm=None, rate_hz=None):
        self.send(samples, rpm, rate_hz=rate_hz)
        return self.last.rul.diagnosis

    def run(self, count, fault=None, strength=1.0, rpm=None):
        return [self.feed(self.window(strength, rpm, fault), rpm) for _ in range(count)]


def faults(diagnoses):
    return [one.fault for one in diagnoses]


def ringing(strikes):
    return signal.lfilter([1], [1, -1.2, 0.88], strikes)


def strikes(hz):
    return ringing(np.diff(np.floor(TIME * hz + 0.5), prepend=0) * np.sqrt(MOTOR.rate_hz / hz) / 3)


@pytest.mark.parametrize("fault", [*FAULTS, None])
@pytest.mark.parametrize(
    ("machine", "error"),
    [
        (MOTOR, 1.03),
        (
            Machine(
                orders=orders_for("6203"), rpm=1750, rate_hz=12_000, samples=12_000, resonance=0.28
            ),
            1,
        ),
        (Machine(orders=orders_for("UER204"), rpm=2250, rate_hz=51_200, samples=51_200), 0.97),
        (Machine(orders=orders_from_geometry(22, 20, 160, 10), rpm=300, samples=102_400), 1),
        (
            Machine(
                orders=orders_for("PRONOSTIA"),
                rpm=9100,
                rate_hz=200_000,
                samples=40_000,
                channels=2,
            ),
            1.02,
        ),
    ],
)
def test_each_fault_is_named_on_other_machines_from_a_rough_speed(machine, error, fault):
    found = Motor(machine, rpm=machine.rpm * error).run(3, fault)[-1]
    assert found.fault == (fault or "normal")
    assert found.rpm == pytest.approx(machine.rpm, rel=0.01)


def test_the_verdict_lists_its_lines_and_survives_both_encodings():
    asset = Motor()
    found = asset.run(3, "inner")[-1]
    shaft_hz, bpfi = MOTOR.rpm / 60, MOTOR.orders[1]
    lines = {line.name: line.frequency_hz for line in found.lines}
    assert lines["1 x BPFI"] == pytest.approx(bpfi * shaft_hz, rel=0.005)
    assert lines["upper shaft sideband"] == pytest.approx((bpfi + 1) * shaft_hz, rel=0.005)
    assert found.band_hz[0] < MOTOR.resonance * MOTOR.rate_hz < found.band_hz[1]
    assert found.confidence > 0.9
    assert found.severity is None  # there is no baseline yet
    assert codec.decode(codec.encode(asset.last.diagnoses)).diagnosis == found

    window, restored = MOTOR.window(asset.rng, "inner"), Motor()
    restored.time = asset.time
    restored.restore(asset.stored())
    assert restored.feed(window) == asset.feed(window)


@pytest.mark.parametrize("fault", [*FAULTS, None])
@pytest.mark.parametrize(("gain", "up", "down"), [(1e-4, 1, 1), (1e3, 1, 1), (1, 15, 4), (1, 1, 2)])
def test_scaling_and_resampling_change_nothing(fault, gain, up, down):
    window = MOTOR.window(np.random.default_rng(1), fault)
    changed = gain * signal.resample_poly(window, up, down, axis=1)
    before, after = Motor().feed(window), Motor().feed(changed, rate_hz=MOTOR.rate_hz * up / down)
    assert after.fault == before.fault == (fault or "normal")
    if up == down:
        assert after.scores == pytest.approx(before.scores, rel=0.02)


def nuisance(name, shaft_hz, rng):
    turn, noise = 2 * np.pi * shaft_hz * TIME, rng.standard_normal(TIME.size)
    if name == "gear mesh":
        wobble = 1 + sum(0.5 / k * np.cos(k * turn + k) for k in range(1, 7))
        return wobble * sum(5 / k * np.sin(31 * k * turn) for k in range(1, 5))
    if name == "inverter":
        supply_hz = 2 * 1.02 * shaft_hz
        tones = [
            (c * 4000 + k * supply_hz, k) for c in (1, 2) for k in range(-9, 10) if (c + k) % 2
        ]
        return sum(3 / (1 + abs(k)) * np.sin(2 * np.pi * hz * TIME + k**2) for hz, k in tones)
    return {
        "chipped tooth": strikes(shaft_hz),
        "five vanes": 2 * noise * np.cos(2.5 * turn) ** 8,
        "seven vanes": 2 * noise * np.cos(3.5 * turn) ** 8,
        "mains at 50 Hz": strikes(100),
        "mains at 60 Hz": strikes(120),
        "random knocks": ringing(30 * noise * (rng.random(TIME.size) < 1e-3)),
    }[name]


@pytest.mark.parametrize(
    ("name", "verdict"),  # Deep modulation of unknown origin leaves a doubt; tones do not.
    [
        ("gear mesh", None),
        ("inverter", "normal"),
        ("chipped tooth", "unknown"),
        ("five vanes", "unknown"),
        ("seven vanes", None),
        ("mains at 50 Hz", None),
        ("mains at 60 Hz", None),
        ("random knocks", "unknown"),
    ],
)
@pytest.mark.parametrize(
    ("bearing", "rpm"),  # each has a defect line within a speed error of one of the nuisances'
    [("6205", 1690), ("6205", 1340), ("6203", 1475), ("ZA-2115", 985)],
)
def test_other_machinery_is_no_bearing_fault_and_hides_none(name, verdict, bearing, rpm):
    machine = dataclasses.replace(MOTOR, orders=orders_for(bearing), rpm=rpm)

    def said(fault):
        asset = Motor(machine, rpm=1.02 * rpm)
        for _ in range(3):
            window = machine.window(asset.rng, fault, 4)
            yield asset.feed(window + machine.noise_g * nuisance(name, rpm / 60, asset.rng)).fault

    healthy = list(said(None))
    assert set(healthy) <= {"normal", "unknown"}
    assert verdict in (None, healthy[-1])
    assert (set(said("inner")), set(said("outer"))) == ({"inner"}, {"outer"})


def test_a_fault_is_named_under_a_loud_gear_mesh():
    rng = np.random.default_rng(0)
    window = MOTOR.window(rng, "outer") + MOTOR.noise_g * nuisance("gear mesh", MOTOR.rpm / 60, rng)
    assert Motor().feed(window).fault == "outer"


def test_of_two_faults_one_is_named_and_both_score():
    rng = np.random.default_rng(0)
    found = Motor().feed(MOTOR.window(rng, "outer", 2) + MOTOR.window(rng, "inner", 2))
    assert found.fault in ("outer", "inner") and "also lines" in found.reason
    assert min(found.scores["outer"], found.scores["inner"]) > 1


def test_short_faint_windows_add_up():
    asset = Motor(Machine(samples=2560, rpm=1750))
    said = faults(asset.run(30, "outer", 0.4))
    assert said[0] != "outer" and said[-1] == "outer"


def test_natural_lines_never_add_up_and_a_late_fault_is_named_promptly():
    asset = Motor(Machine(samples=8192))
    healthy = asset.run(300, "outer", 0.21)
    assert healthy[-1].scores["outer"] > 0.1  # the faint lines are seen
    assert set(faults(healthy)) <= {"normal", "unknown"}
    assert set(faults(healthy[100:])) == {"normal"}  # once it is known that they do not grow
    late = asset.run(12, "inner", 5.0)
    assert late[5].fault == "inner"
    assert (late[-1].severity, asset.health.state) == ("moderate", "abnormal")
    assert (asset.run(6, "inner", 20)[-1].severity, asset.health.state) == ("heavy", "danger")


@pytest.mark.parametrize(
    ("condition", "level_db", "danger_db", "expected"),
    [
        ("normal", 6, 16, None),
        ("abnormal", 11.9, 16, "incipient"),
        ("abnormal", 12.1, 16, "moderate"),
        ("danger", 17, 16, "heavy"),
        ("danger", 1, None, None),  # by its ISO zone alone
    ],
)
def test_severity_halves_the_range_from_warning_to_danger(condition, level_db, danger_db, expected):
    assert severity(Health(condition, "", level_db, 8, danger_db, condition=condition)) == expected


def test_evidence_follows_a_measured_speed():
    asset = Motor()
    said = [asset.run(1, "inner", rpm=rpm)[0] for rpm in (1475, 1620, 1390, 1710)]
    assert faults(said) == ["inner"] * 4
    assert said[-1].windows == 4
    assert said[-1].lines[0].frequency_hz == pytest.approx(1710 / 60 * 5.415, rel=0.005)


def test_a_speed_that_hovers_at_a_change_of_grid_keeps_its_evidence():
    asset = Motor(Machine(rpm=960, samples=25_600))
    said = [asset.run(1, "outer", rpm=rpm)[0] for rpm in (958, 962, 957, 963)]
    assert (faults(said), said[-1].windows) == (["outer"] * 4, 4)


def test_mains_lines_from_an_earlier_speed_are_no_fault():
    asset, bpfo_at_100_hz = Motor(), 6000 / MOTOR.orders[0]
    for rpm in [bpfo_at_100_hz] * 5 + [1475] * 2:
        found = asset.feed(MOTOR.window(asset.rng, rpm=rpm) + 0.1 * strikes(100), rpm)
        assert found.scores["outer"] < 0.3
    assert found.windows == 7


def test_an_unmeasured_change_of_speed_is_followed_if_small_and_starts_afresh_if_large():
    asset = Motor()
    asset.run(3, "outer")
    found = asset.feed(MOTOR.window(asset.rng, "outer", rpm=1440))
    assert (found.fault, found.windows, round(found.rpm, -1)) == ("outer", 4, 1440)
    found = asset.feed(MOTOR.window(asset.rng, "outer", rpm=1000))
    assert (found.fault, found.windows, round(found.rpm, -1)) == ("outer", 1, 1000)


def test_a_new_rate_starts_afresh():
    asset = Motor()
    asset.run(2, "outer")
    slower = Machine(rpm=1475, rate_hz=12_800, samples=12_800)
    assert asset.feed(slower.window(asset.rng, "outer"), rate_hz=12_800).windows == 1


def test_a_stop_adds_nothing_and_a_replacement_forgets():
    asset = Motor()
    before = asset.run(3, "outer")[-1]
    assert asset.feed(1e-3 * asset.rng.standard_normal(TIME.size), rpm=0) == before
    assert asset.feed(np.zeros(TIME.size)) == before
    asset.command("replace")
    fresh, state = Motor().chain.states["diagnose"], asset.chain.states["diagnose"]
    fresh.life, fresh.former = state.life, state.former  # These serve to withdraw the replacement.
    assert pack(state) == pack(fresh)


def test_a_machine_that_never_ran_is_not_called_normal():
    found = Motor().feed(1e-3 * np.random.default_rng(0).standard_normal(TIME.size))
    assert (found.fault, found.reason) == ("unknown", "The machine is stopped.")


@pytest.mark.parametrize(
    ("facts", "missing"),
    [({"rpm": None}, "speed"), ({"orders": None}, "bearing's type"), ({"method": "paper"}, "vote")],
)
def test_it_says_what_is_missing(facts, missing):
    asset = Motor(**facts)
    assert asset.run(1, "outer") == [None]
    assert missing in asset.last.rul.no_diagnosis


@pytest.mark.parametrize(
    ("machine", "cause"), [(Machine(samples=1024), "too short"), (Machine(rate_hz=3200), "too low")]
)
def test_it_says_when_windows_cannot_show_the_lines(machine, cause):
    (found,) = Motor(machine).run(1)
    assert found.fault == "unknown" and cause in found.reason


def test_a_users_vote_serves_its_own_kind_of_machine():
    machine, rng = Machine(samples=4096), np.random.default_rng(0)
    labels = [("normal", None, 0), ("outer", "incipient", 2), ("outer", "heavy", 6)] * 20
    windows = [machine.window(rng, "outer", strength) for *_, strength in labels]
    x = np.array([[window.std(), window.max()] for window in windows], float)
    model = vote.fit(x, [label[0] for label in labels], [label[1] for label in labels])
    artefact = Artefact(
        role="vote", model=model, kind="pump", rate_hz=25_600.0, samples=4096, inputs=("std", "max")
    )
    found = Motor(machine, [artefact], kind="pump", orders=None).run(3, "outer", 6)[-1]
    assert (found.method, found.fault, found.severity) == ("vote", "outer", "heavy")
    assert found.votes == {"ann": ["outer"], "anfis": ["outer"], "svm": ["outer"]}
    assert Motor(machine, [artefact], kind="fan").run(1)[0].method == "envelope"


def bearing_findings(asset):
    return [one for one in asset.last.diagnoses.findings if one.fault == "bearing"]


@pytest.mark.parametrize("fault", ["outer", "inner", None])
@pytest.mark.parametrize("lacking", [("orders",), ("orders", "rpm")])
def test_damage_is_found_without_the_bearings_type(lacking, fault):
    asset = Motor(**dict.fromkeys(lacking))
    assert asset.run(2, fault) == [None, None]
    found = bearing_findings(asset)
    assert len(found) == bool(fault)
    for one in found:
        assert f"{MOTOR.orders[fault == 'inner']:.1f}"[:2] in one.reason and "Impacts" in one.reason


@pytest.mark.parametrize("name", ["chipped tooth", "five vanes", "mains at 50 Hz", "random knocks"])
def test_other_machinery_is_no_damage_without_the_bearings_type(name):
    asset = Motor(orders=None, rpm=1500)
    for _ in range(2):
        asset.feed(MOTOR.window(asset.rng) + 0.3 * nuisance(name, MOTOR.rpm / 60, asset.rng))
        assert not bearing_findings(asset)


def test_a_gross_defect_at_a_whole_order_is_found_unless_vanes_explain_it():
    machine = dataclasses.replace(MOTOR, orders=(2.998, 5.002, 1.871, 0.375))
    assert Motor(machine).run(2, "outer", 3)[-1].fault == "outer"
    assert Motor(machine, vanes=3).run(2, "outer", 3)[-1].fault == "unknown"


@pytest.mark.parametrize("share", [0.5, 0.662, 0.8])  # At 0.662, BPFI lies where BPFO would.
@pytest.mark.parametrize("fault", ["outer", "inner"])
def test_the_speed_is_found_far_below_the_nameplates(share, fault):
    found = Motor(rpm=MOTOR.rpm / share).run(2, fault)[-1]
    assert found.fault == fault and found.rpm == pytest.approx(MOTOR.rpm, rel=0.005)
    assert "seems to turn at 147" in found.reason


def test_a_bearing_is_not_called_normal_at_a_speed_that_the_signal_denies():
    found = Motor(rpm=MOTOR.rpm / 0.7).run(2)[-1]
    assert found.fault == "unknown" and "seems to turn at 147" in found.reason
    assert Motor(rpm=MOTOR.rpm / 0.7, rpm_range=(900, 2200)).run(2)[-1].fault == "normal"


def test_a_range_of_speeds_stands_in_for_the_speed():
    found = Motor(rpm=None, rpm_range=(600, 3000)).run(2, "inner")[-1]
    assert found.fault == "inner" and found.rpm == pytest.approx(MOTOR.rpm, rel=0.005)


def test_each_plausible_geometry_is_searched_and_the_estimate_is_owned_up_to():
    guesses = tuple(orders_from_geometry(count, 0.21, 1) for count in (8, 9, 10))
    found = Motor(orders=guesses[0], estimated_orders=guesses).run(2, "outer")[-1]
    assert found.fault == "outer" and "estimated" in found.reason
    assert Motor(orders=guesses[0]).run(2, "outer")[-1].fault == "unknown"


@pytest.mark.parametrize("turning", ["outer", "planet"])
def test_an_inner_race_that_stands_still_needs_no_sidebands(turning):
    def confidence(**facts):
        window = MOTOR.window(np.random.default_rng(0)) + 0.2 * strikes(5.3 * MOTOR.rpm / 60)
        return Motor(**facts).feed(window).confidence

    assert confidence(turning=turning) > confidence() + 0.05


@pytest.mark.parametrize(("modulated", "part"), [(True, "outer"), (False, "inner")])
def test_where_the_outer_ring_turns_its_defect_is_the_one_that_passes_the_load(modulated, part):
    outer, inner, spin, cage = MOTOR.orders
    # The simulator modulates the second of its orders.
    wheel = dataclasses.replace(MOTOR, orders=(inner, outer, spin, 1 - cage))
    asset = Motor(wheel, orders=(outer, inner, spin, 1 - cage), turning="outer")
    found = asset.run(2, "inner" if modulated else "outer")[-1]
    assert found.fault == part and found.confidence > 0.9
    assert any("sideband" in line.name for line in found.lines) == modulated


@pytest.mark.parametrize("fault", ["outer", "inner", "ball", None])
def test_a_planet_bearings_defect_is_named_but_never_ruled_out(fault):
    planet = Machine(orders=(10.24, 13.04, 4.73, 1.12), rpm=40, rate_hz=6400, samples=192_000)
    (found,) = Motor(planet).run(1, fault)
    assert found.fault == (fault or "unknown")
    assert ("through the gears" in found.reason) == (fault is None)


@pytest.mark.parametrize(("order", "expected"), [(2 * MOTOR.orders[2], "ball"), (3.3, "unknown")])
def test_bursts_of_knocks_at_the_balls_own_rate_are_a_ball_fault(order, expected):
    asset, shaft_hz = Motor(), MOTOR.rpm / 60
    for _ in range(3):
        turns = np.arange(9) + asset.rng.uniform(0, 0.25, 9)
        bursts = (turns / MOTOR.orders[3])[:, None] + np.arange(4) / order
        at = (bursts.ravel() / shaft_hz * MOTOR.rate_hz).astype(int)
        knocks = np.bincount(at, asset.rng.lognormal(0, 0.5, at.size), TIME.size)[: TIME.size]
        found = asset.feed(MOTOR.window(asset.rng) + ringing(knocks))
    assert found.fault == expected


def test_a_warmed_up_worker_compiles_nothing_more():
    script = """
import sys
from numba.core.dispatcher import Dispatcher
from spallwatch.agents.runtime.warm_up import warm_up
warm_up()
wanted = {"_match", "_erase_hum", "_any_machine", "is_sideband", "_humps", "_lone_lines"}
modules = [vars(module) for name, module in sys.modules.items() if name.startswith("spallwatch")]
kernels = {n: k for module in modules for n, k in module.items() if isinstance(k, Dispatcher)}
print(sorted(name for name in wanted if not kernels[name].signatures))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize(
    "knocks",  # each as its order, and the share of a turn by which a weaker second knock follows
    [(0.23, 0), (0.29, 0.4), (0.31, 0.5), (0.62, 0), (1, 0.2)],
)
def test_the_knocks_of_a_belt_or_another_shaft_are_no_damage(knocks, typed):
    order, later = knocks
    asset, hz = Motor(**({} if typed else {"orders": None})), order * MOTOR.rpm / 60
    first = strikes(hz)
    both = first + 0.7 * np.roll(first, round(later / hz * MOTOR.rate_hz))
    for _ in range(2):
        asset.feed(MOTOR.window(asset.rng) + 0.5 * both)
        assert not bearing_findings(asset)


def test_a_shallow_family_is_damage_once_it_has_grown_but_not_if_it_was_always_there():
    def damaged(early_strength):
        asset = Motor(Machine(samples=8192), limits={"usual_s": 2160})
        asset.run(50, "outer", early_strength)
        asset.run(40, "outer", 0.24)
        return msgspec.msgpack.decode(asset.stored()["diagnose"])[1]["damaged"]

    assert damaged(0.24) < 0.5 < damaged(0.0)


@pytest.mark.parametrize(("after_s", "kept"), [(600, 16), (86_400, 7), (30 * 86_400, 4)])
def test_the_average_reaches_back_a_week_but_over_4_to_16_windows(after_s, kept):
    asset = Motor(Machine(samples=4096))
    for _ in range(60):
        asset.send(asset.window(), after_s=after_s)
    spectra = msgspec.msgpack.decode(asset.stored()["diagnose"])[1]["spectra"]
    # Weights that fall by 1/n at each window are worth 2n - 1 equal ones.
    assert spectra["averages"] == pytest.approx(2 * kept - 1, rel=0.01)


def test_a_long_window_fills_more_of_the_average():
    asset = Motor(Machine(rpm=2880, rate_hz=12_000, samples=48_000))  # four times 48 turns
    asset.run(30)
    spectra = msgspec.msgpack.decode(asset.stored()["diagnose"])[1]["spectra"]
    assert spectra["averages"] == pytest.approx(4 * (2 * 16 / 4 - 1), rel=0.01)
