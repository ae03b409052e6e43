"""The results of docs/diagnosis.md, with the shipped limits."""

import json

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.signal import resample_poly

from spallwatch.agents.chain import Chain
from spallwatch.evaluation import diagnosis_trials as trials
from spallwatch.evaluation.diagnosis import tally
from spallwatch.readers import datasets
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import signals
from tests.harness.cli import run
from tests.harness.rig import Rig


@pytest.fixture(scope="module")
def examples(data):
    return trials.labelled(data)


def counts(examples, trial):
    """For each group: how many there are, are right, wrong, called normal, and have a finding."""
    return {name: row for name, *row in tally([trials.answer(one, trial) for one in examples])}


def test_the_public_rigs_are_diagnosed(examples):
    rows = counts(examples, trials.AS_RECORDED)
    count, right, wrong, _, _ = rows["Race faults"]
    assert (count, wrong) == (75, 0) and right >= 0.93 * count
    assert rows["Ball faults"][4] >= 0.6 * rows["Ball faults"][0]
    count, _, wrong, normal, _ = rows["All seeded faults"]
    assert wrong == 0 and normal <= 0.05 * count
    assert rows["Sound bearings"][4] == 0


def test_damage_is_found_with_no_bearing_type(examples):
    rows = counts(examples, trials.UNTYPED)
    assert rows["Race faults"][4] >= 0.85 * 75 and rows["Sound bearings"][4] == 0


@pytest.mark.parametrize(
    ("trial", "least_right", "most_normal"),
    [
        (trials.Trial("two thirds of the nameplate speed", 0.66), 50, 0),
        (trials.Trial("the same, with a range", 0.66, ranged=True), 62, 2),
        (trials.Trial("3.2 kHz", rate_hz=3200.0), 30, 0),
    ],
    ids=lambda one: getattr(one, "name", ""),
)
def test_a_disturbed_race_fault_gets_no_wrong_part(examples, trial, least_right, most_normal):
    _, right, wrong, normal, _ = counts(filter(trials.is_race_fault, examples), trial)[
        "Race faults"
    ]
    assert right >= least_right and wrong == 0 and normal <= most_normal


def test_race_faults_are_found_10_db_under_another_machine(examples):
    trial, (under,) = (
        trials.Trial("", level_db=-10),
        (e for e in examples if e.name == "normal_600"),
    )
    faults = [one for one in examples if trials.is_race_fault(one) and one.kind != "adi"]
    answers = [trials.answer(one, trial, background=under) for one in faults]
    assert not any(one.wrong_part for one in answers)
    assert sum(one.confidence > 0 for one in answers) >= len(faults) / 2


@pytest.mark.parametrize("typed", [True, False])
def test_the_command_finds_nothing_in_a_healthy_file_and_a_bearing_in_a_damaged_one(
    examples, typed
):
    damaged = ("105", "130", "IR2_900", "OR2_900", "inner_heavy_1800", "outer_heavy_1800")
    flags = {"cwru": [], "hit-sm": ["--rate", 51_200, "--unit", "g"], "adi": ["--column", "all"]}
    for one in (one for one in examples if one.fault == "normal" or one.name in damaged):
        orders = ["--orders", ",".join(map(str, one.orders))] * typed
        lines = run(
            "analyze", one.path, "--json", "--rpm", one.rpm, *flags[one.kind], *orders
        ).stdout
        found = {f["fault"] for line in lines.splitlines() for f in json.loads(line)["findings"]}
        assert found == ({"bearing"} if one.name in damaged else set()), one.name


def test_a_slow_shafts_record_from_service_is_judged_and_not_called_normal(data):
    (planet,) = (one for one in datasets.records(data, "mfpt-field") if one.rpm < 60)
    found = trials.answer(planet).diagnosis
    assert found.fault != "normal" and "too short" not in found.reason


@pytest.mark.parametrize("trial", [trials.AS_RECORDED, trials.UNTYPED], ids=lambda one: one.name)
def test_a_rotor_fault_after_a_healthy_history_is_no_damage(data, trial):
    examples = [one for one in datasets.records(data, "adi") if one.rpm >= 1800]
    healthy = {one.rpm: list(one.read()) for one in examples if one.fault == "normal"}
    hour = 3_600_000_000
    for example in examples:
        if example.name.startswith(("bent-shaft", "unbalance_very-heavy")):
            history = healthy[example.rpm] * 17 + list(example.read()) * 4
            chain = Chain(trials.facts_for(example, trial, {}))
            for number, record in enumerate(history):
                chain.feed(replace(record, time=number * hour))
                assert chain.states["diagnose"].damaged < 0.5, (example.name, number)


def test_a_defect_that_grows_in_a_real_gearbox_is_found_while_it_is_10_db_under_it(data, examples):
    """The gearbox's tones swell with its fast shaft, which the defect is given the speed of."""

    def samples(example):
        return np.concatenate([signals(one.samples, one.channels)[0] for one in example.read()])

    (gearbox,) = (one for one in datasets.records(data, "mfpt-field") if "Inter" in one.name)
    (fault,) = (one for one in examples if one.name == "209")
    rate_hz, rpm, rng = 24_414, 1405, np.random.default_rng(0)
    machine = resample_poly(samples(gearbox), 1, 2)
    impacts = resample_poly(samples(fault), round(rate_hz * fault.rpm / rpm / 120), 100)
    impacts *= machine.std() / impacts.std()
    asset, found = Rig(Facts(rpm=rpm, orders=fault.orders), tachometer=False), []
    for gain in [0] * 20 + [10 ** (db / 20) for db in range(-30, -9)]:
        one, other = (x[rng.integers(x.size - rate_hz) :][:rate_hz] for x in (machine, impacts))
        asset.send(one + gain * other, after_s=86_400, rate_hz=rate_hz)
        found.append(trials.blame(asset.last.diagnoses) > 0)
    assert found[-1] and not any(found[:20])
