"""The first release's formula for the remaining life, kept as the reference to beat.

Its constants were tuned on the six PRONOSTIA runs and IMS bearing 1.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from spallwatch.models.rul.life import LifeModel
from spallwatch.schemas.records import Health

# These shape what it remembers of a bearing.
UNSEEN_INTERVALS, INTERVAL_WEIGHT, LAG_INTERVALS = 100, 0.1, 2
LOOK_BACK_SHARE, MIN_LOOK_BACK, SMOOTHING_SHARE, JUMP_DB = 0.025, 3, 0.05, 0.65
DAMAGED_DB, LIFE_WEIGHT = 3.5, 0.5
# These turn that into an answer, so they can be fitted anew.
RELEASED = {
    "failure_db": 15.0,
    "failure_spread_db": 2.5,
    "plateau_share": 0.7,
    "plateau_db": 3.25,
    "endurance": 1.75,
    "min_life_share": 0.25,
    "early_spread": 1.2,
    "late_spread": 0.75,
}
NORMAL_QUANTILES = np.array([[-1.2815515655446004], [0], [1.2815515655446004]])


def estimates(
    healths: Sequence[Health], life: LifeModel | None, constants: Mapping[str, float] = RELEASED
) -> NDArray:
    """Low, median and high at each measurement, with NaN while the bearing has no trend."""
    known = signs(healths)
    if life is None:
        return remaining_s(known, constants).T
    failure_db = life.failure_db or constants["failure_db"]
    own_s = remaining_s(known, {**constants, "failure_db": failure_db})
    by_age_s = np.array([life.remaining_s(health.running_s) for health in healths]).T
    weight = LIFE_WEIGHT * np.maximum(1 - 2 * known[0] / failure_db, 0.0)
    return (own_s ** (1 - weight) * by_age_s**weight).T


def signs(healths: Sequence[Health]) -> NDArray:
    """What the formula knows, with a column for each measurement."""
    trend = _Trend()
    return np.array([trend.update(health).signs() for health in healths]).T


def remaining_s(known: NDArray, constants: Mapping[str, float]) -> NDArray:
    damage_db, growth_db_s, scale_s, damaged_s, grave_s, interval_s = known
    failure_db, spread_db = constants["failure_db"], constants["failure_spread_db"]
    margin_db = spread_db * np.log(2 + np.exp((failure_db - damage_db) / spread_db))
    plateau_s = constants["plateau_share"] * scale_s * np.exp(-damage_db / constants["plateau_db"])
    plateau_s += constants["endurance"] * damaged_s * margin_db / failure_db
    median_s = 1 / (growth_db_s / margin_db + 1 / plateau_s)
    median_s *= median_s / (median_s + LAG_INTERVALS * interval_s)
    median_s = np.maximum(median_s, constants["min_life_share"] * grave_s)
    early, late = constants["early_spread"], constants["late_spread"]
    spread = late + np.minimum(margin_db / failure_db, 1.0) * (early - late)
    return median_s * np.exp(spread * NORMAL_QUANTILES)


class _Trend:
    age_s = interval_s = damaged_s = grave_s = damage_db = lagging_db = 0.0
    onset_s: float | None = None

    def update(self, health: Health) -> "_Trend":
        step_s, self.age_s = health.running_s - self.age_s, health.running_s
        if health.damage_db is None or step_s <= 0:
            return self
        self.interval_s += (step_s - self.interval_s) * (INTERVAL_WEIGHT if self.interval_s else 1)
        share = min(step_s / self._look_back_s(), 1)
        change_db = (health.damage_db - self.damage_db) * min(share / SMOOTHING_SHARE, 1)
        self.damage_db += change_db
        self.lagging_db += change_db - min(max(change_db, -JUMP_DB), JUMP_DB)
        if health.condition == "normal":
            self.onset_s = None
        elif self.onset_s is None and health.risen:
            self.onset_s = self.age_s
        self.damaged_s = self.damaged_s + step_s if self.damage_db > DAMAGED_DB else 0.0
        self.grave_s = self.grave_s + step_s if self.damage_db > 2 * DAMAGED_DB else 0.0
        self.lagging_db += (self.damage_db - self.lagging_db) * share
        return self

    def signs(self) -> tuple[float, ...]:
        if self.onset_s is None:
            return (math.nan,) * 6
        growth_db_s = max(self.damage_db - self.lagging_db, 0.0) / self._look_back_s()
        times_s = self._scale_s(), self.damaged_s, self.grave_s, self.interval_s
        return max(self.damage_db, 0.0), growth_db_s, *times_s

    def _scale_s(self) -> float:
        seen_s = 0.0 if self.onset_s is None else self.age_s - self.onset_s
        return math.sqrt(self.age_s * min(seen_s + UNSEEN_INTERVALS * self.interval_s, self.age_s))

    def _look_back_s(self) -> float:
        return max(LOOK_BACK_SHARE * self._scale_s(), MIN_LOOK_BACK * self.interval_s)
