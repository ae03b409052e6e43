"""What is said of a machine's faults, from a three-axis waveform a day."""

from dataclasses import replace

import numpy as np
import pytest

from spallwatch import Facts
from spallwatch.agents.chain import Chain
from spallwatch.api.advice import next_steps
from spallwatch.evaluation import machines
from spallwatch.models.health.history import DAY_US
from spallwatch.schemas.measurement import measurement
from spallwatch.schemas.records import Command
from spallwatch.simulator import faults
from spallwatch.simulator.machine import TRIAXIAL, Machine
from spallwatch.simulator.plant import Plant
from spallwatch.simulator.planted import Planted
from spallwatch.simulator.sources import Harmonics, Mesh

MACHINE = Machine(rpm=1487, rate_hz=12_800, samples=8192, directions=TRIAXIAL)
GEARBOX = replace(MACHINE, sources=(Mesh(0.2, 31, 67),))


class Daily:
    """A machine with no tachometer, whose nameplate is 1% off."""

    def __init__(self, machine=MACHINE, names=TRIAXIAL, every_days=1, sound=25, **facts):
        self.chain, self.rng = Chain(Facts(rpm=1500, **facts)), np.random.default_rng(0)
        self.machine, self.names, self.step, self.time = machine, names, every_days * DAY_US, 0
        self.events = []
        self.run(sound)
        assert self.events == []

    def send(self, samples):
        self.time += self.step
        record = measurement("a", self.time, samples, rate_hz=self.machine.rate_hz, unit="g")
        record.channels = list(self.names)
        outcome = self.chain.feed(record)
        self.last = outcome.rul
        self.events += [(alert.fault or alert.kind, alert.event) for alert in outcome.alerts]
        return self.last.health.state

    def run(self, days, *sources, **how):
        windows = (self.machine.window(self.rng, sources=sources, **how) for _ in range(days))
        return [self.send(window) for window in windows]

    def noise(self, rms_g):
        return self.send(self.rng.normal(0, rms_g, (3, self.machine.samples)))

    def replace(self):
        self.chain.feed(Command(id="1", asset="a", time=self.time, action="replace"))

    @property
    def faults(self):
        return [one.fault for one in self.last.findings]

    @property
    def raised(self):
        return [fault for fault, event in self.events if event == "raised"]

    def says_only(self, fault, words):
        steps = " ".join(next_steps(self.last))
        assert (self.faults, self.raised, self.last.rul) == ([fault], [fault], None)
        assert words in steps and "replace" not in steps and "spare" not in steps


def test_a_pump_that_cavitates_for_four_days_is_told_to_check_its_suction():
    pump = Daily(kind="pump")
    assert pump.run(4, faults.Cavitation(1.0))[-1] == "abnormal"
    pump.says_only("cavitation", "suction")
    assert pump.run(8)[-1] == "normal"
    pump.run(4, faults.Cavitation(1.0))
    assert pump.raised == ["cavitation"] * 2


@pytest.mark.parametrize(
    ("source", "fault", "words"),
    [
        (faults.Misalignment(5, "angular"), "misalignment", "align the shafts"),
        (faults.Misalignment(5, "parallel"), "misalignment", "align the shafts"),
        (faults.Unbalance(5, overhung=True), "unbalance", "balance it"),
        (faults.Looseness(4, "rotating"), "looseness", "Check the bolts"),
        (faults.Looseness(4, "pedestal"), "looseness", "Check the bolts"),
        (faults.Belt(3, 0.37), "belt", "belt's tension"),
        (faults.Lubrication(0.6, 3500), "lubrication", "Grease"),
    ],
)
@pytest.mark.parametrize("names", [TRIAXIAL, "xyz"])
def test_a_fault_is_named_with_or_without_directions(source, fault, words, names):
    machine = Daily(names=names)
    machine.run(6, source)
    machine.says_only(fault, words)


@pytest.mark.parametrize("facts", [{"teeth": 31}, {"kind": "Gearbox"}, {}])
@pytest.mark.parametrize("source", [faults.BrokenTooth(3), faults.GearWear(0.6, 31, 67)])
def test_a_broken_or_worn_tooth_is_the_gears_fault(source, facts):
    gearbox = Daily(GEARBOX, **facts)
    gearbox.run(6, source)
    gearbox.says_only("gear", "gear's teeth")


def test_1x_that_grows_from_1_to_13_mm_s_needs_no_iso_class():
    fan = Daily(replace(MACHINE, shaft_mm_s=1))
    for mm_s in np.geomspace(0.2, 13, 25):
        fan.run(1, faults.Unbalance(mm_s))
    fan.says_only("unbalance", "balance it")


@pytest.mark.parametrize("orders", [MACHINE.orders, None])
def test_a_defect_that_begins_during_an_unbalance_case_gets_a_case_of_its_own(orders):
    fan = Daily(orders=orders)
    fan.run(10, faults.Unbalance(12))
    fan.run(4, faults.Unbalance(12), fault="outer", strength=2)
    assert fan.raised == ["unbalance", "bearing"]
    assert sorted(fan.faults) == ["bearing", "unbalance"]


def test_a_line_of_the_other_pulley_is_the_belt_drives_fault():
    fan = Daily(kind="fan")
    fan.run(5, Harmonics(7, 1.43))
    fan.says_only("belt", "pulleys")


def test_a_named_fault_keeps_its_case_while_its_lines_cannot_be_read():
    fan = Daily()
    fan.run(6, faults.Unbalance(8))
    for _ in range(3):
        fan.run(3, Harmonics(8, 1.43))
        fan.run(3, faults.Unbalance(8))
    assert fan.raised == ["unbalance"]


def test_a_hiss_that_grows_slowly_stays_a_dry_bearings():
    motor = Daily(kind="motor")
    for rms_g in np.geomspace(0.1, 1.5, 40):
        motor.run(1, faults.Lubrication(rms_g, low_hz=1200))
    motor.says_only("lubrication", "Grease")


@pytest.mark.parametrize(("second", "third", "quoted"), [(4, 2, "2x"), (2, 4, "3x")])
def test_a_misalignment_quotes_the_line_that_grew_most(second, third, quoted):
    motor, turns = Daily(), np.arange(MACHINE.samples) / MACHINE.rate_hz * MACHINE.rpm / 60
    for _ in range(6):
        window = MACHINE.window(motor.rng)
        for order, mm_s in ((2, second), (3, third)):
            peak_g = mm_s * 2**0.5 * 2 * np.pi * order * MACHINE.rpm / 60 / 9806.65
            window[0] += peak_g * np.sin(2 * np.pi * order * turns)
        motor.send(window)
    assert motor.faults == ["misalignment"]
    assert f"{quoted} has grown" in motor.last.findings[0].reason


def test_cavitation_is_named_beside_a_misalignment():
    pump, offset = Daily(kind="pump"), faults.Misalignment(7, "parallel")
    pump.run(20, offset)
    pump.run(6, offset, faults.Cavitation(1.0))
    assert pump.raised == ["misalignment", "cavitation"]


def test_a_burst_does_not_hide_the_next_cavitation():
    pump = Daily(kind="pump")
    pump.run(3, faults.Cavitation(0.6))
    pump.run(10)
    pump.run(4, faults.Cavitation(0.6))
    assert pump.raised == ["cavitation"]


def test_a_quiet_pump_that_cavitates_was_not_standing_still_before():
    pump = Daily(replace(MACHINE, noise_g=0.01), kind="pump")
    pump.run(4, faults.Cavitation(1.0))
    assert pump.run(8)[-1] == "normal" and pump.raised == ["cavitation"]


def test_where_two_causes_fit_both_are_said():
    fan = Daily()
    fan.run(6, faults.Unbalance(5), faults.Misalignment(2.6, "parallel"))
    (finding,) = fan.last.findings
    assert "unbalance" in finding.reason and "misalignment" in finding.reason
    assert "balance it" in finding.advice and "align" in finding.advice


def test_gross_levels_are_judged_in_a_first_file():
    noisy, shaking = Daily(sound=0), Daily(sound=0)
    assert noisy.noise(3) in ("abnormal", "danger")
    assert noisy.faults == ["unexplained"]
    shaking.run(1, faults.Unbalance(12))
    shaking.says_only("unbalance", "balance it")


@pytest.mark.parametrize("rms_g", [3, 0.8])
def test_noise_after_an_overhaul_is_not_learned_as_normal(rms_g):
    motor = Daily()
    motor.replace()
    assert not {motor.noise(rms_g) for _ in range(40)} & {"learning", "normal"}
    assert "bearing" not in motor.raised


def test_a_new_bearing_may_be_a_little_louder_than_the_last():
    motor = Daily()
    motor.replace()
    motor.machine = replace(MACHINE, noise_g=2 * MACHINE.noise_g)
    states = motor.run(30)
    assert (states[0], states[-1], motor.events) == ("learning", "normal", [])


def test_a_monthly_route_has_a_verdict_by_its_fifth_reading_and_acts_on_one():
    route = Daily(every_days=30, sound=0)
    assert route.run(5) == ["learning"] * 4 + ["normal"]
    assert route.run(1, faults.Misalignment(5)) == ["abnormal"]
    route.says_only("misalignment", "align")
    assert route.run(1) == ["normal"]


@pytest.mark.parametrize("facts", [{}, {"rpm_range": (800, 1550)}])
def test_a_drives_speed_is_followed_without_a_tachometer(facts):
    drive = Daily(GEARBOX, **facts)
    for rpm in [900, 1480, 1150, 900, 1300] * 2:
        drive.run(6, rpm=rpm)
        assert drive.last.shaft_rpm == pytest.approx(rpm, rel=0.003)
    assert drive.events == []
    drive.run(4, faults.Misalignment(6), rpm=1150)
    drive.says_only("misalignment", "align")


def test_a_stop_is_seen_through_a_noisy_sensor_by_the_loss_of_the_shafts_lines():
    motor = Daily()
    assert motor.noise(0.04) == "stopped"


def test_the_score_counts_wrong_causes_and_blamed_bearings():
    plant = Plant(size=1, length=40, faulty=0).machines[0]
    quiet = machines.watch(plant, 40)
    assert machines.judge([Planted("gear", 5, 30)], quiet).named == [("gear", "nothing")]
    worn = machines.watch(replace(plant, fault="outer", onset=25, failure=35), 40)
    verdict = machines.judge([], worn)
    assert verdict.blamed and "bearing" in verdict.false
    assert not machines.judge([Planted("bearing", 25, 40)], worn).blamed
