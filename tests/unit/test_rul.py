import msgspec
import numpy as np
import pytest
from scipy import stats

from spallwatch.agents.chain import Chain
from spallwatch.errors import BadInput
from spallwatch.models.artefact import Artefact
from spallwatch.models.papers import elm
from spallwatch.models.rul import life
from spallwatch.models.rul import scores as rul_scores
from spallwatch.models.rul.trend import DamageTrend
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.records import Health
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


def test_a_bearing_that_outlives_the_failure_level_is_not_always_about_to_fail():
    trend = DamageTrend()
    for index in range(1300):
        damage_db = 0.0 if index < 1000 else 25.0
        condition = "danger" if damage_db else "normal"
        known = {"damage_db": damage_db, "level_db": damage_db, "warning_db": 8.0}
        trend.update(Health(condition, "", condition=condition, running_s=10.0 * index, **known))
    assert 500 < trend.estimate(None).seconds < 3000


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


@pytest.mark.parametrize("damage", [{"shape": np.nan}, {"scale_s": 0.0}, {"failures": 0}])
def test_a_damaged_life_model_is_refused(damage):
    model = msgspec.structs.replace(life.fit_lives([(DAY_S, True)]), **damage)
    with pytest.raises(BadInput, match="damaged"):
        Artefact.from_bytes(Artefact(role="life", model=model).to_bytes())


def test_training_on_runs_scores_each_left_out_and_counts_survivors(pump):
    runs = [life.Run([r.health for r in live(end // 2, end)], True) for end in (150, 250, 400)]
    model, scores = life.fit_runs([*runs, life.Run([r.health for r in pump[:280]], False)])
    assert (model.failures, model.survivors) == (3, 1)
    assert scores["pinball"] < scores["pinball_age_only"]


def test_the_scores_follow_their_definitions():
    true_s = np.array([100.0])
    for median_s, expected in ((100, 1), (110, 0.25), (80, 0.5)):
        assert rul_scores.phm_score(true_s, np.full((1, 3), median_s)) == pytest.approx(expected)
    quantiles_s = 100 * np.exp([[-2.0, 1.0, 3.0]])
    assert rul_scores.pinball(true_s, quantiles_s) == pytest.approx((0.2 + 0.5 + 0.3) / 3)
    assert rul_scores.error_ratio(true_s, quantiles_s) == pytest.approx(np.e)
    assert rul_scores.width(true_s, quantiles_s) == pytest.approx(np.exp(5))
