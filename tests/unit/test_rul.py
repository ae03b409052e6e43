import math
from dataclasses import asdict
from itertools import takewhile

import msgspec
import numpy as np
import pytest
from scipy import stats

from spallwatch.agents import rul as rul_agent
from spallwatch.agents.chain import Chain
from spallwatch.errors import BadInput
from spallwatch.evaluation import rul_fit, rul_runs
from spallwatch.models.artefact import Artefact
from spallwatch.models.choice import Models
from spallwatch.models.limits import DEFAULT, RulLimits, limits_with
from spallwatch.models.papers import elm
from spallwatch.models.rul import life
from spallwatch.models.rul import scores as rul_scores
from spallwatch.models.rul.course import Course
from spallwatch.models.rul.trend import DamageTrend, Signs, remaining_s
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.packing import pack
from spallwatch.schemas.records import Diagnoses, Finding, Health, Reading
from spallwatch.simulator.asset import Asset
from spallwatch.simulator.machine import Machine

MACHINE = Machine(samples=2048)
DAY_S = 86_400


def live(onset, failure, interval_s=600, facts=None, artefacts=()):
    asset = Asset("a", MACHINE, seed=failure, fault="outer", onset=onset, failure=failure)
    chain = Chain(facts, artefacts)
    times = (index * interval_s * SECOND_US for index in range(failure + 1))
    return [chain.feed(asset.measurement(index, time)).rul for index, time in enumerate(times)]


@pytest.fixture(scope="module")
def pump():
    return live(300, 600)


def test_without_a_trend_or_a_model_the_rul_is_null_and_says_why(pump):
    healthy = [record for record in pump if record.health.condition == "normal"]
    assert len(healthy) > 300
    assert all(record.rul is None and "life model" in record.no_rul for record in healthy)


def test_in_danger_the_trend_is_within_a_factor_of_two(pump):
    rows = [i for i, record in enumerate(pump[:-1]) if record.health.state == "danger"]
    true_s = 600.0 * (600 - np.array(rows))
    estimates = rul_scores.quantiles(pump[i].rul for i in rows)
    assert rul_scores.error_ratio(true_s, estimates) < 2
    assert rul_scores.coverage(true_s, estimates) > 0.7
    assert pump[-1].rul.basis == "trend"


def followed(levels_db, damages_db, flagged_from, findings=lambda index: [], trend=None):
    """A bearing's trend after these levels, measured every 10 s."""
    trend = trend or DamageTrend()
    for index, (level_db, damage_db) in enumerate(zip(levels_db, damages_db, strict=True)):
        condition = "abnormal" if index >= flagged_from else "normal"
        health = Health(condition, "", level_db, 8.0, condition=condition, damage_db=damage_db)
        health.running_s = trend.age_s + 10
        trend.update(health, findings=findings(index))
    return trend


def named(*faults):
    return [Finding(fault, "warning", 0.9) for fault in faults]


def test_a_bearing_that_outlives_the_failure_level_is_not_always_about_to_fail():
    rise_db = np.r_[np.zeros(1000), np.full(300, 25.0)]
    assert 1000 < followed(rise_db, rise_db, 1000).estimate(None).seconds < 6000


@pytest.mark.parametrize("sound", [2000, 200_000])
def test_an_abrupt_rise_gives_a_short_life_however_old_the_bearing_is(sound):
    levels_db = np.r_[np.zeros(sound), 5, 10, 14]
    rul = followed(levels_db, 0 * levels_db, sound + 1).estimate(None)
    assert rul.low < 10 * 40 and rul.seconds < 10 * 150


def test_a_slow_rise_to_the_same_level_gives_a_life_of_the_order_of_the_age():
    levels_db = np.linspace(0, 14, 2000)
    assert 10_000 < followed(levels_db, 0 * levels_db, 1200).estimate(None).seconds < 20_000


def test_a_step_that_settles_into_a_slow_climb_gets_a_longer_life_again():
    damages_db = np.r_[np.zeros(1000), np.linspace(10, 15, 400)]
    at_step, later = (
        followed(damages_db[:end] * 1.5, damages_db[:end], 1000).estimate(None)
        for end in (1002, 1200)
    )
    assert later.seconds > 10 * at_step.seconds
    assert later.low < 2000 < later.high


@pytest.mark.parametrize("flagged_from", [200, 1000], ids=["while worn", "before the wear"])
def test_another_faults_spell_leaves_no_mark_on_a_later_trend(flagged_from):
    levels_db = np.r_[np.zeros(flagged_from), np.full(1000 - flagged_from, 9.0), np.linspace(9, 18)]
    damages_db = np.r_[np.zeros(1000), np.linspace(0, 6)]
    spell_db = np.zeros(1050)
    spell_db[600:700] = 20
    plain = followed(levels_db, damages_db, flagged_from)
    spelled = followed(
        levels_db + spell_db,
        damages_db + spell_db,
        flagged_from,
        lambda index: named("cavitation") if 600 <= index < 710 else [],
    )
    assert spelled.estimate(None).seconds == pytest.approx(plain.estimate(None).seconds, rel=0.02)


def test_a_failure_first_taken_for_another_fault_keeps_its_history():
    levels_db = np.r_[np.zeros(1000), np.linspace(0, 20, 30)]
    at_once = followed(levels_db, levels_db / 2, 1012)
    dry = followed(levels_db, levels_db / 2, 1029, lambda i: named("lubrication") * (i >= 1012))
    assert dry.estimate(None).seconds == pytest.approx(at_once.estimate(None).seconds, rel=0.1)
    assert dry.signs(None)[1:6] == at_once.signs(None)[1:6]


@pytest.mark.parametrize(
    ("faults", "level_db", "why"),
    [
        (["cavitation"], 20.0, "no finding blames the bearing"),
        (["bearing"], None, "no level against a baseline"),
        (["bearing"], 3.0, "has not risen enough"),
        (["bearing", "cavitation"], 20.0, "may be another fault's"),
        (["bearing", "unbalance"], 20.0, None),
    ],
)
def test_only_a_bearings_own_rise_starts_a_trend_and_a_null_says_why(pump, faults, level_db, why):
    health = Health("abnormal", "", level_db, 8.0, damage_db=level_db, running_s=600.0)
    record = Diagnoses(pump[0].head, {}, health, findings=named(*faults))
    (result,) = rul_agent.step(rul_agent.Memory(), record, Models({}.__getitem__))
    assert result.rul.basis == "trend" if why is None else result.rul is None
    assert result.no_rul is None if why is None else why in result.no_rul


@pytest.mark.parametrize("seed", range(20))
def test_any_levels_and_limits_give_three_finite_ordered_quantiles(seed):
    rng, trend = np.random.default_rng(seed), DamageTrend()
    moved = {name: value * 10 ** rng.uniform(-1, 1) for name, value in asdict(RulLimits()).items()}
    limits, model = limits_with(moved), life.fit_lives([(10 ** rng.uniform(2, 8), True)])
    for step_s in 10 ** rng.uniform(-1, 7, 100):
        level_db, damage_db = rng.uniform(8, 300), rng.uniform(-100, 300)
        health = Health("danger", "", level_db, 8.0, condition="danger", damage_db=damage_db)
        health.running_s = trend.age_s + step_s
        trend.update(health, limits)
        for rul in (trend.estimate(None, limits), trend.estimate(model, limits)):
            assert 0 < rul.low < rul.seconds < rul.high < math.inf


def test_the_first_state_version_keeps_the_onset_and_the_pace_of_the_damage():
    def migrated(lagging_db):
        trend = {"age_s": 1e4, "interval_s": 10.0, "onset_s": 9000.0, "damage_db": 6.0}
        trend |= {"lagging_db": lagging_db, "damaged_s": 50.0, "grave_s": 0.0}
        trend = rul_agent.AGENT.unpack(pack({"trend": trend})).trend
        return followed([20.0], [6.0], 0, trend=trend)

    still, growing = migrated(6.0), migrated(4.0)
    assert (still.age_s, still.onset_s) == (10_010, 9000)
    assert still.signs(None).surge_db == 0  # The level that it finds is no new rise.
    # It gained 2 dB over that version's look-back of 112 s.
    assert growing.signs(None).damage_climb_s == pytest.approx(112 / 4 + 20, rel=0.01)


def test_a_state_of_0_3_0_carries_on_with_nothing_borne_yet():
    trend = {"age_s": 1e4, "interval_s": 10.0, "onset_s": 9000.0, "damage_db": 15.0}
    trend |= {"average_db": 18.0, "level": {"peak_db": 20.0, "gained_s": 9500.0}}
    trend |= {"damage": {"peak_db": 15.0, "gained_s": 9800.0}}
    state = rul_agent.AGENT.unpack(pack((2, {"trend": trend, "former": (1, trend)})))
    assert state.former[1] == state.trend
    signs = followed([20.0], [15.0], 0, trend=state.trend).signs(None)
    assert signs.scale_s == pytest.approx(math.sqrt(10_010 * (1010 + 100 * 10)))
    assert (signs.level_climb_s, signs.damage_climb_s, signs.borne_s) == (520, 220, 10)


def test_the_fit_recovers_the_constants_that_made_its_data(monkeypatch):
    monkeypatch.setattr(rul_fit, "STIFFNESS", 0)
    rng, count = np.random.default_rng(0), 4000
    *climbs_s, borne_s = 10 ** rng.uniform(0.5, 4, (3, count))
    surges_db, worn, ones = rng.uniform(0, 10, count), rng.random(count), np.ones(count)
    signs = Signs(1e4 * ones, surges_db, *climbs_s, worn, borne_s, 1e6 * ones, ones, 0 * ones)
    true_s = remaining_s(signs, DEFAULT)[1] * rng.lognormal(0, 0.5, count)
    fitted = rul_fit.fit([rul_fit.Lesson(ones, true_s, np.array(signs), ones)])
    for name in fitted.keys() - {"low_spread", "high_spread", "fresh_spread"}:
        assert fitted[name] == pytest.approx(getattr(DEFAULT, name), rel=0.2)
    assert fitted["low_spread"] == pytest.approx(0.5 * stats.norm.ppf(0.9), rel=0.1)


def test_readings_fail_at_a_lower_damage_than_waveforms(pump):
    def median_s(**source):
        memory = rul_agent.Memory()
        for age_s, db in ((600.0, 0.0), (610.0, DEFAULT.reading_failure_db)):
            health = Health("danger", "", 9 + db, 5.0, damage_db=db, running_s=age_s)
            record = Diagnoses(pump[0].head, {}, health, findings=named("bearing"), **source)
            (result,) = rul_agent.step(memory, record, Models({}.__getitem__))
        return result.rul.seconds

    assert median_s(readings=[Reading("acceleration_rms", "", 3.0, "g")]) < 0.5 * median_s()


def declining(sound, wearing, overall=False):
    """A run whose time left falls tenfold with each 5 dB of damage, measured every 10 s."""
    damages_db = np.minimum(5 * np.log10(wearing / np.arange(wearing, 0.5, -1)), 15).tolist()
    healths = [Health("normal", "", 0.0, 8.0, damage_db=0.0) for _ in range(sound)]
    for db in [*damages_db, 15.0]:
        healths.append(Health("abnormal", "", 8 + db, 8.0, condition="abnormal", damage_db=db))
    for number, health in enumerate(healths):
        health.running_s = 10.0 * number
    return life.Run(healths, True, overall)


def error_at_5_db(run, model):
    trend = DamageTrend()
    for health in takewhile(lambda health: health.damage_db < 5, run.healths):
        trend.update(health)
    rul = trend.estimate(model, overall=run.overall)
    return abs(math.log(rul.seconds / (run.life_s - trend.age_s)))


@pytest.fixture(scope="module")
def alike():
    return life.fit_model([declining(sound, 1000) for sound in (100, 400, 1000, 3000)])


def test_a_kind_that_fails_at_one_pace_teaches_its_times(alike):
    assert alike.course.sound_s == pytest.approx(10_000, rel=0.01)
    assert alike.course.fall_per_db == pytest.approx(math.log(10) / 5, rel=0.01)
    assert alike.course.weight == pytest.approx(4 / (4 + 3), rel=0.02)
    assert Artefact.from_bytes(Artefact(role="life", model=alike).to_bytes()).model == alike
    new, without = declining(2000, 1000), msgspec.structs.replace(alike, course=None)
    assert error_at_5_db(new, alike) < 0.6 * error_at_5_db(new, without)


def test_a_kind_of_many_paces_or_few_runs_teaches_none():
    course = life.fit_model([declining(n, n) for n in (20, 100, 600, 4000)]).course
    assert course is None or course.weight < 0.1
    assert life.fit_model([declining(100, 300), declining(400, 300)]).course is None


def test_a_course_says_nothing_of_slight_damage_and_yields_to_a_bearing_that_outlasts_it(alike):
    assert alike.course.at(0.0, 0.0)[1] == 0
    assert alike.course.at(30.0, 5000.0) == (5000, alike.course.weight)


def test_what_waveforms_taught_of_damage_is_not_applied_to_readings(alike):
    run, lives_only = (
        declining(500, 300, overall=True),
        life.LifeModel(alike.shape, alike.scale_s, 4),
    )
    assert error_at_5_db(run, alike) == error_at_5_db(run, lives_only)
    taught = life.fit_model([run])
    assert taught.overall
    assert taught.failure_db == pytest.approx((3 * DEFAULT.reading_failure_db + 15) / 4)
    assert not life.fit_model([run, declining(500, 300)]).overall


def test_long_lives_of_its_kind_do_not_lengthen_a_worn_bearings():
    trend = followed(np.full(50, 9.0), np.zeros(50), 20)
    long, short = (life.fit_lives([(life_s, True)] * 9) for life_s in (1e6, 510))
    assert trend.estimate(short).seconds < trend.estimate(None).seconds
    assert trend.estimate(long).seconds == trend.estimate(None).seconds


def test_the_trend_scales_with_the_interval_between_measurements(pump):
    plant, rig = (rul_scores.quantiles(r.rul for r in run) for run in (pump, live(300, 600, 10)))
    np.testing.assert_allclose(plant, 60 * rig)


def test_a_life_model_serves_its_own_kind_only():
    model = life.fit_lives([(3 * DAY_S, True), (5 * DAY_S, True)])
    artefacts = [Artefact.from_bytes(Artefact(role="life", model=model, kind="fan").to_bytes())]
    fan = live(40, 100, facts=Facts(kind="fan"), artefacts=artefacts)
    assert (fan[0].rul.basis, fan[-1].rul.basis) == ("life", "trend+life")
    assert all(0 < r.rul.low < r.rul.seconds < r.rul.high for r in fan)
    assert live(40, 41, facts=Facts(kind="pump"), artefacts=artefacts)[30].rul is None


def test_the_papers_method_answers_with_its_elm_or_not_at_all():
    model = elm.fit(np.linspace(0, 3, 50)[:, None], np.linspace(3000, 0, 50), neurons=20)
    facts = Facts(method="paper")
    artefact = Artefact(role="elm", model=model, rate_hz=25_600.0, samples=2048, inputs=("rms",))
    record = live(2, 3, facts=facts, artefacts=[artefact])[0]
    expected_s = 3000 - 1000 * record.features["rms"]
    assert record.rul.seconds == pytest.approx(expected_s, rel=0.02)
    assert "no ELM" in live(2, 3, facts=facts)[0].no_rul


def test_with_many_censored_lives_the_model_is_scipys_weibull_fit():
    lives = 400 * DAY_S * np.random.default_rng(0).weibull(2.2, 2000)
    seen, failed = np.minimum(lives, 350 * DAY_S), lives < 350 * DAY_S
    model = life.fit_lives(zip(seen.tolist(), failed.tolist(), strict=True))
    censored = stats.CensoredData.right_censored(seen / DAY_S, ~failed)
    shape, _, scale = stats.weibull_min.fit(censored, floc=0)
    weibull = stats.weibull_min(shape, scale=scale)
    expected = weibull.isf(weibull.sf(200) * np.array([0.9, 0.5, 0.1])) - 200
    np.testing.assert_allclose(model.remaining_s(200 * DAY_S), expected * DAY_S, rtol=0.02)


@pytest.mark.parametrize("count", [1, 3, 8])
def test_intervals_from_a_few_lives_hold_about_four_new_lives_in_five(count):
    rng, held = np.random.default_rng(count), []
    for _ in range(400):
        new, *known = DAY_S * (1e-3 + rng.weibull(rng.lognormal(np.log(1.7), 0.3), count + 1))
        low, _, high = life.fit_lives((life_s, True) for life_s in known).remaining_s(0)
        held.append(low <= new <= high)
    assert 0.72 < np.mean(held) < 0.88


@pytest.mark.parametrize(
    "lives", [[], [(100, False)], [(0, True)], [(np.nan, True)], [(9, True), (-1, False)]]
)
def test_unusable_lives_are_refused(lives):
    with pytest.raises(BadInput):
        life.fit_lives(lives)


@pytest.mark.parametrize(
    "damage",
    [
        {"shape": np.nan},
        {"scale_s": 0.0},
        {"failures": 0},
        {"course": Course(100.0, 0.3, 15.0, 2.0)},
    ],
)
def test_a_damaged_life_model_is_refused(damage):
    model = msgspec.structs.replace(life.fit_lives([(DAY_S, True)]), **damage)
    with pytest.raises(BadInput, match="damaged"):
        Artefact.from_bytes(Artefact(role="life", model=model).to_bytes())


def test_training_on_runs_scores_each_left_out_and_counts_survivors(pump):
    runs = [life.Run([r.health for r in live(end // 2, end)], True) for end in (150, 250, 400)]
    model, scores = life.fit_runs([*runs, life.Run([r.health for r in pump[:280]], False)])
    assert (model.failures, model.survivors) == (3, 1)
    assert scores["pinball"] < scores["pinball_age_only"]


def test_the_altered_versions_of_a_run_have_the_lengths_that_they_are_named_for(pump):
    seen = rul_runs.Seen([r.health for r in pump], [r.findings for r in pump])
    left_s = rul_fit.follow(seen).true_s
    assert rul_fit.follow(rul_runs.older(seen)).true_s == pytest.approx(left_s)
    dense_s = rul_fit.follow(rul_runs.dense(seen)).true_s
    assert (dense_s[0], len(dense_s)) == pytest.approx((left_s[0], 10 * len(left_s)), rel=0.01)
    in_danger = sum(r.health.condition == "danger" for r in pump[:-1])
    assert rul_fit.follow(rul_runs.slow(seen)).true_s[0] == pytest.approx(8 * 600 * in_danger)
    worn = np.flatnonzero([one.condition != "normal" for one in rul_runs.abrupt(seen).healths])
    assert worn[0] >= 2000 and len(worn) == pytest.approx(20, abs=2)


def test_the_scores_follow_their_definitions():
    true_s = np.array([100.0])
    for median_s, expected in ((100, 1), (110, 0.25), (80, 0.5)):
        assert rul_scores.phm_score(true_s, np.full((1, 3), median_s)) == pytest.approx(expected)
    quantiles_s = 100 * np.exp([[-2.0, 1.0, 3.0]])
    assert rul_scores.pinball(true_s, quantiles_s) == pytest.approx((0.2 + 0.5 + 0.3) / 3)
    assert rul_scores.error_ratio(true_s, quantiles_s) == pytest.approx(np.e)
    assert rul_scores.width(true_s, quantiles_s) == pytest.approx(np.exp(5))
