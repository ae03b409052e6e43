"""An asset's own limits, and those of its kind."""

import math
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from spallwatch import BadInput, Facts, models
from spallwatch.models.limits import (
    DEFAULT,
    MAX_FACTOR,
    RELEASED,
    RETIRED,
    check_limits,
    limits_with,
)
from spallwatch.simulator.machine import Machine
from tests.harness.rig import Rig, learned

ORDERS = tuple(1.01 * order for order in Machine().orders)  # a little off, as a table's may be


def worn(**limits):
    rig = learned(facts=Facts(orders=ORDERS, limits=limits))
    rig.run(8, 3)
    return rig.last.rul


def test_an_assets_limits_reach_each_stage_and_are_named_in_its_result():
    default = worn()
    assert (default.health.state, default.diagnosis.fault) == ("abnormal", "outer")
    assert (default.profile.name, default.profile.limits) == ("default", {})
    lenient = worn(bands_db=40, envelope_db=40, impulsiveness_db=20)
    assert (lenient.health.risen, lenient.health.warning_db) == (False, 40)
    assert (lenient.profile.name, lenient.profile.limits["bands_db"]) == ("asset", 40)
    doubled = worn(outer_depth=2 * DEFAULT.outer_depth).diagnosis.scores["outer"]
    assert doubled == pytest.approx(default.diagnosis.scores["outer"] / 2)
    assert worn(failure_db=30).rul.seconds > default.rul.seconds


@pytest.mark.parametrize("limits", [{"band_db": 8}, {"bands_db": 0}, {"bands_db": math.nan}])
def test_an_unknown_or_absurd_limit_is_refused(limits):
    with pytest.raises(BadInput, match="band"):
        Rig(Facts(limits=limits))


@pytest.mark.parametrize("seed", range(8))
def test_no_allowed_limits_break_a_stage(seed):
    rng, extremes = np.random.default_rng(seed), (1.01 / MAX_FACTOR, 1, 0.99 * MAX_FACTOR)
    limits = {name: value * float(rng.choice(extremes)) for name, value in asdict(DEFAULT).items()}
    rig = Rig(Facts(orders=ORDERS, iso_class="medium-rigid", limits=limits))
    for strength in (0, 3, 20):
        rig.run(12, strength)
        assert rig.last.rul.head.time == rig.time
        assert all(0 <= one.confidence <= 1 for one in rig.last.rul.findings)


@pytest.mark.parametrize("factor", [1 / MAX_FACTOR, 1.5, MAX_FACTOR])
@pytest.mark.parametrize("version", RELEASED)
def test_whatever_limits_a_release_allowed_still_judge_an_asset(version, factor):
    stored = {name: default * factor for name, default in RELEASED[version].items()}
    rig = Rig(Facts(orders=ORDERS, limits=stored))
    rig.run(3)
    assert rig.last.rul.profile.limits.keys() == stored.keys() - RETIRED.keys()
    assert limits_with(stored).bands_db == pytest.approx(8 * factor / stored.get("sensitivity", 1))


def test_a_retired_limit_has_no_effect_and_cannot_be_set_anew():
    assert {"plateau_share", "slip"} <= RETIRED.keys()
    assert limits_with({"plateau_share": 7, "slip": 0.1}) == DEFAULT
    with pytest.raises(BadInput, match="plateau_share was retired"):
        check_limits({"plateau_share": 0.7})


def test_every_limit_is_used():
    source = "".join(
        file.read_text()
        for folder in ("models", "agents")
        for file in (Path(models.__file__).parents[1] / folder).rglob("*.py")
    )
    assert [name for name in asdict(DEFAULT) if not re.search(rf"\.{name}\b", source)] == []
