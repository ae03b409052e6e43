"""Remaining life as a distribution, from a bearing's own trend and the life model of its kind.

The trend knows no duration beforehand. Every time in it is a multiple of the asset's own age,
of how long it has been degraded, or of its interval between measurements, so the same constants
serve a life of three hours and one of three years.
"""

import math
from typing import TYPE_CHECKING

import msgspec

from spallwatch.models.health.baseline_kernels import RECENT
from spallwatch.models.limits import DEFAULT, Limits
from spallwatch.schemas.records import Health, Rul
from spallwatch.schemas.vocabulary import RulBasis

if TYPE_CHECKING:
    from spallwatch.models.rul.life import LifeModel

QUANTILES = (0.1, 0.5, 0.9)
Z_90 = 1.2815515655446004  # the 90% quantile of the standard normal distribution


class DamageTrend(msgspec.Struct):
    """Follows one bearing's Health records."""

    age_s: float = 0.0
    interval_s: float = 0.0
    onset_s: float | None = None  # the age at which it left its baseline; None while it has not
    damaged_s: float = 0.0  # how long it has now been damaged
    grave_s: float = 0.0  # how long it has now had twice that damage
    damage_db: float = 0.0
    lagging_db: float = 0.0  # an exponential average: it trails a ramp by its time constant

    def update(self, health: Health, limits: Limits = DEFAULT) -> None:
        step_s, self.age_s = health.running_s - self.age_s, health.running_s
        if health.damage_db is None or step_s <= 0:
            return
        weight = limits.interval_weight if self.interval_s else 1
        self.interval_s += (step_s - self.interval_s) * weight
        share = min(step_s / self._look_back_s(limits), 1)
        change_db = (health.damage_db - self.damage_db) * min(share / limits.smoothing_share, 1)
        self.damage_db += change_db
        self.lagging_db += change_db - min(max(change_db, -limits.jump_db), limits.jump_db)
        if health.condition == "normal":
            self.onset_s = None
        elif self.onset_s is None and health.risen:
            self.onset_s = self.age_s  # A high velocity alone, as from unbalance, starts no trend.
        self.damaged_s = self.damaged_s + step_s if self.damage_db > limits.damaged_db else 0.0
        self.grave_s = self.grave_s + step_s if self.damage_db > 2 * limits.damaged_db else 0.0
        self.lagging_db += (self.damage_db - self.lagging_db) * share

    def estimate(self, life: "LifeModel | None", limits: Limits = DEFAULT) -> Rul | None:
        """The Rul record, or None where neither a trend nor a life model supports one."""
        if self.onset_s is None:
            return _rul(life.remaining_s(self.age_s), "life") if life else None
        failure_db = life.failure_db if life and life.failure_db else limits.failure_db
        damage_db = max(self.damage_db, 0.0)
        # The damage at which bearings fail has a logistic distribution. For one that still runs,
        # this is the median distance to its failure, so some margin always remains.
        excess = (failure_db - damage_db) / limits.failure_spread_db
        margin_db = limits.failure_spread_db * math.log(2 + math.exp(excess))

        # Two ways to fail compete: damage goes on growing as it does, or a plateau gives way.
        growth_db_s = max(self.damage_db - self.lagging_db, 0.0) / self._look_back_s(limits)
        plateau_s = limits.plateau_share * self._scale_s(limits)
        plateau_s *= math.exp(-damage_db / limits.plateau_db)
        plateau_s += limits.endurance * self.damaged_s * margin_db / failure_db
        median_s = 1 / (growth_db_s / margin_db + 1 / plateau_s)
        # The damage is a running median, so it is that of two measurements ago.
        median_s *= median_s / (median_s + RECENT // 2 * self.interval_s)
        median_s = max(median_s, limits.min_life_share * self.grave_s)

        early = min(margin_db / failure_db, 1.0)
        spread = limits.late_spread + early * (limits.early_spread - limits.late_spread)
        factor = math.exp(Z_90 * spread)
        own = [median_s / factor, median_s, median_s * factor]
        if life is None:
            return _rul(own, "trend")
        # The life model's weight falls as damage grows, to zero at half the failure level.
        weight = limits.life_weight * max(1 - 2 * damage_db / failure_db, 0.0)
        pairs = zip(own, life.remaining_s(self.age_s), strict=True)
        return _rul([a ** (1 - weight) * b**weight for a, b in pairs], "trend+life")

    def _scale_s(self, limits: Limits) -> float:
        """The geometric mean of the age and of how long the bearing has been wearing."""
        seen_s = 0.0 if self.onset_s is None else self.age_s - self.onset_s
        wearing_s = min(seen_s + limits.unseen_intervals * self.interval_s, self.age_s)
        return math.sqrt(self.age_s * wearing_s)

    def _look_back_s(self, limits: Limits) -> float:
        least_s = limits.min_look_back * self.interval_s
        return max(limits.look_back_share * self._scale_s(limits), least_s)


def _rul(quantiles_s: list[float], basis: RulBasis) -> Rul:
    low, median, high = quantiles_s
    return Rul(median, low, high, basis)
