"""An engineer's absolute limits and alarm bands."""

import math

import numpy as np
import pytest
import scipy.fft

from spallwatch import BadInput, Facts, Rule
from spallwatch.agents.chain import Chain
from spallwatch.dsp.bands import band_rms, components
from spallwatch.models import lessons
from spallwatch.models.limits import choose_profile
from spallwatch.schemas import codec
from spallwatch.schemas.measurement import measurement
from spallwatch.schemas.reading_names import named_readings
from spallwatch.schemas.tuning import Tuning
from tests.harness.rig import SOUND, UNBALANCED, Rig, learned

RATE_HZ, SAMPLES = SOUND.rate_hz, SOUND.samples
T = np.arange(SAMPLES) / RATE_HZ


def tone(hz, rms_g):
    return math.sqrt(2) * rms_g * np.sin(2 * np.pi * hz * T + 1)


def measured(signal, quantity, low_hz, high_hz):
    found = components(scipy.fft.rfft(signal[None]), SAMPLES, RATE_HZ, quantity, high_hz)
    return band_rms(found, RATE_HZ / SAMPLES, low_hz, high_hz).item()


def found(rig):
    return [(one.fault, one.level) for one in rig.last.rul.findings]


def retune(rig, **facts):
    """The same asset under other facts."""
    states, rig.chain = rig.chain.states, Rig(Facts(**facts)).chain
    rig.chain.states = states


@pytest.mark.parametrize("seed", range(6))
def test_a_band_narrower_than_a_bin_holds_the_whole_of_a_tone_and_none_of_its_neighbour(seed):
    hz = 10 ** np.random.default_rng(seed).uniform(1.4, 4)
    signal = 1 + tone(hz, 0.2)  # with gravity
    assert measured(signal, "acceleration", hz - 1, hz + 1) == pytest.approx(0.2, 0.02)
    mm_s = 0.2 * 9806.65 / (2 * math.pi * hz)
    assert measured(signal, "velocity", hz - 1, hz + 1) == pytest.approx(mm_s, 0.02)
    assert measured(signal, "acceleration", hz + 2, hz + 200) < 0.004


def test_a_band_of_noise_holds_its_share_and_an_envelope_band_the_modulation():
    noise = np.random.default_rng(0).standard_normal(SAMPLES)
    assert measured(noise, "acceleration", 3200, 9600) == pytest.approx(math.sqrt(1 / 2), 0.05)
    ringing = (1 + 0.5 * np.cos(2 * np.pi * 107 * T)) * np.sin(2 * np.pi * 4000 * T) + tone(30, 1)
    assert measured(ringing, "envelope", 100, 115) == pytest.approx(0.5 / math.sqrt(2), 0.02)
    assert math.isnan(measured(noise, "acceleration", RATE_HZ / 2, RATE_HZ))


@pytest.mark.parametrize(
    ("indicator", "figure"),
    [("velocity", "velocity_mm_s"), ("RMS", "rms_g"), ("peak", "peak_g"), ("kurtosis", "kurtosis")],
)
def test_an_absolute_limit_is_on_the_figure_that_is_shown_from_the_first_measurement(
    indicator, figure
):
    plain = Rig()
    plain.run(1)
    value = max(getattr(one, figure) for one in plain.last.rul.figures)
    for warning, danger, state in [
        (1.01, 2, "learning"),
        (0.99, 2, "abnormal"),
        (0.5, 0.99, "danger"),
    ]:
        rig = Rig(Facts(rules=[Rule(indicator, warning * value, danger * value)]))
        assert rig.run(1) == [state]
    assert f"is {value:.3g}" in rig.health.reason
    assert f"danger limit of {0.99 * value:g}" in rig.alerts[0].reason


def test_a_broken_limit_is_of_the_named_fault_else_of_the_cause_seen_else_unexplained():
    def first(rule):
        rig = Rig(Facts(rpm=1800, rules=[rule]), machine=UNBALANCED)
        rig.run(1)
        return found(rig), rig.health.reason

    faults, reason = first(Rule("1x", 4, fault="looseness", name="foot {0}"))
    assert faults == [("looseness", "warning")] and 'warning limit "foot {0}" of 4' in reason
    assert first(Rule("1x", 4))[0] == first(Rule("velocity", 4))[0] == [("unbalance", "warning")]
    assert first(Rule("velocity", 4, orders=(0.9, 1.1)))[0] == [("unbalance", "warning")]
    assert first(Rule("velocity", 0.01, hz=(500, 900)))[0] == [("unexplained", "warning")]
    assert first(Rule("peak", 0.01))[0] == [("unexplained", "warning")]
    assert first(Rule("2x", 4))[0] == []
    rig = learned(facts=Facts(rules=[Rule("peak", danger=1.5)]))
    rig.run(8, 3)
    rig.send(rig.window(3) + np.eye(1, SAMPLES, 99) * 5)
    assert found(rig) == [("bearing", "danger")] and "peak is" in rig.health.reason


@pytest.mark.parametrize(("channel", "state"), [("Top", "learning"), ("SIDE", "abnormal")])
def test_a_limit_for_one_channel_leaves_the_others_alone(channel, state):
    rig = Rig(Facts(rules=[Rule("rms", 0.5, channel=channel)]))
    samples = np.vstack([rig.window()[0], rig.window()[0] + tone(3000, 0.6)])
    known = {"rate_hz": RATE_HZ, "unit": "g", "channels": ["top", "side"]}
    result = rig.chain.feed(measurement("a", 1, samples, **known)).rul
    assert result.health.state == state
    assert [one.channel for one in result.findings] == ["side"] * (state == "abnormal")


def test_a_band_in_orders_follows_a_speed_that_is_found_away_from_the_nameplates():
    def state(order):
        rule = Rule("acceleration", 0.1, orders=(6.8, 7.2), fault="gear")
        rig = Rig(Facts(rpm=1800, rpm_range=(1200, 1900), rules=[rule]), (), False, UNBALANCED)
        rig.send(rig.window(rpm=1440) + tone(order * 24, 0.15))
        assert codec.decode(codec.encode(rig.last.features)) == rig.last.features
        return found(rig)

    assert state(7) == [("gear", "warning")]
    assert state(7 * 1800 / 1440) == []


def test_a_band_alarms_on_a_rise_that_lasts_and_not_on_one_spike():
    rig = Rig(Facts(rules=[Rule("acceleration", 5, 11, hz=(690, 710), rise=True, fault="belt")]))

    def run(count, rms_g):
        return [rig.send(rig.window() + tone(700, rms_g)) for _ in range(count)]

    assert run(25, 0.02)[-1] == "normal"
    assert run(1, 0.05) + run(4, 0.02) == ["normal"] * 5
    assert run(3, 0.05) == ["normal", "normal", "abnormal"]
    assert "acceleration at 690-710 Hz is " in rig.health.reason
    assert "dB over its baseline, which breaks its warning limit of 5" in rig.health.reason
    run(3, 0.09)
    assert found(rig) == [("belt", "danger")]


def test_a_level_at_its_limit_raises_one_case_which_ends_as_soon_as_the_limit_is_raised():
    rig = Rig(Facts(rules=[Rule("rms", 0.5)]))
    for n in range(30):
        rig.send(rig.window() + tone(3000, 0.51 if n % 10 == 0 else 0.46))
    assert rig.events == [("machine", "raised")]
    rig.restore(rig.stored())
    retune(rig, rules=[Rule("rms", 0.52)])
    assert rig.send(rig.window() + tone(3000, 0.48)) == "normal"
    assert rig.events[1:] == [("machine", "cleared")]


@pytest.mark.parametrize(
    ("indicator", "name", "under", "over"),
    [
        ("velocity", "Velocity RMS (in/s)", 0.19, 0.2),
        ("peak velocity", "Velocity peak (mm/s)", 4.9, 5.1),
        ("rms", "Acceleration RMS (m/s2)", 48, 50),
        ("peak", "Acceleration peak (g)", 4.9, 5.1),
        ("crest factor", "Crest factor", 4.9, 5.1),
        ("envelope level", "Envelope (gE)", 4.9, 5.1),
        ("temperature", "Temperature (°F)", 40, 42),
    ],
)
def test_an_absolute_limit_holds_for_an_overall_value_in_any_unit(indicator, name, under, over):
    def is_broken(value):
        chain = Chain(Facts(rules=[Rule(indicator, 5)]))
        sent = named_readings("a", 1, {name: value, "Speed (rpm)": 1800})
        return any("warning limit of 5" in one.reason for one in chain.feed(sent).rul.findings)

    assert (is_broken(under), is_broken(over)) == (False, True)


def test_a_limit_that_is_broken_from_the_start_hides_no_bearing_defect():
    rig = Rig(Facts(rules=[Rule("rms", 0.01, fault="belt")]))
    rig.run(25)
    rig.run(8, 3)
    assert {one.fault for one in rig.last.states.findings} == {"belt", "bearing"}


def test_a_limit_on_something_else_leaves_a_finding_that_has_eased_open():
    rig = Rig(Facts(rules=[Rule("rms", 0.5)]))
    rig.send(rig.window() + tone(3000, 0.55))
    retune(rig, rules=[Rule("rms", 0.5), Rule("peak", 30)])
    assert rig.send(rig.window() + tone(3000, 0.46)) == "abnormal"


def test_a_false_alarm_excuses_a_broken_limit_until_it_is_worse_and_excuses_no_later_limit():
    rule = Rule("acceleration", 0.1, hz=(690, 710), fault="belt")
    rig = Rig(Facts(rules=[rule]))

    def run(count, rms_g):
        return [rig.send(rig.window() + tone(700, rms_g)) for _ in range(count)]

    assert set(run(25, 0.12)) == {"abnormal"}
    rig.command("resolve", case="belt", cause="The next machine's hum", found="normal")
    rig.restore(rig.stored())
    assert "abnormal" not in run(25, 0.13)
    assert run(1, 0.18) == ["abnormal"]
    assert run(30, 0.13)[-1] == "normal"
    retune(rig, rules=[Rule("acceleration", 0.11, hz=(690, 710), fault="belt")])
    assert run(1, 0.13) == ["abnormal"]


def test_a_baseline_from_a_chosen_period_holds_what_the_rules_measure():
    rules = [Rule("rms", 3, rise=True), Rule("velocity", 5, orders=(6.8, 7.2), rise=True)]
    rig, period = Rig(Facts(rules=rules)), []
    for _ in range(30):
        rig.send(rig.window() + tone(210, 0.01))
        period.append(rig.last.features)
    assert not rig.command("rebaseline", learn=lessons.pack(period)).rul.refused
    for _ in range(3):
        rig.send(rig.window() + tone(210, 0.025))
    assert "velocity at 6.8-7.2x is " in rig.health.reason


def test_a_higher_sensitivity_alerts_sooner_and_a_lower_one_later():
    def first_alert(sensitivity):
        rig = learned(facts=Facts(limits={"sensitivity": sensitivity}))
        for strength in np.geomspace(0.05, 8, 40):
            if rig.run(1, strength) != ["normal"]:
                return strength
        return math.inf

    assert first_alert(1.5) < first_alert(1) < first_alert(0.6) < math.inf


def test_a_lower_sensitivity_ends_a_finding_at_once_but_not_a_spall_that_has_faded():
    def state(calm_windows):
        rig = learned()
        assert rig.run(30, 3)[-1] == "abnormal"
        rig.run(calm_windows)
        retune(rig, limits={"sensitivity": 0.1})
        rig.run(1, 0 if calm_windows else 3)
        return rig.last.states.health.condition

    assert (state(0), state(6)) == ("normal", "abnormal")


def test_an_assets_rule_takes_the_place_of_its_kinds_on_the_same_thing():
    general = Tuning(0.8, (Rule("velocity", 4.5), Rule("peak", 3)), {"bands_db": 9})
    kinds, own = {"fan": general.as_kind()}, Rule("Velocity", 7.1)
    profile, rules = choose_profile(Facts(kind="fan", rules=[own]), kinds)
    assert (profile.name, profile.limits) == ("asset", {"sensitivity": 0.8, "bands_db": 9})
    assert rules == [own, Rule("peak", 3)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "needs a warning or a danger"),
        ({"warning": math.nan}, "above zero"),
        ({"warning": -1}, "above zero"),
        ({"warning": 5, "danger": 5}, "must be above"),
        ({"warning": 1, "hz": (20, 10)}, "low edge"),
        ({"warning": 1, "hz": (1, 2), "orders": (1, 2)}, "not in both"),
        ({"warning": 1, "fault": "rust"}, "the fault is one of"),
        ({"warning": 1, "indicator": "envelope"}, "needs a band"),
        ({"warning": 1, "indicator": "peak", "hz": (1, 2)}, "a band is of"),
        ({"warning": 1, "indicator": "kurtosis", "rise": True}, "absolute limits only"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(fields, cause):
    with pytest.raises(BadInput, match=cause):
        Rule(**{"indicator": "velocity"} | fields)
