"""Remaining life as a distribution, from a bearing's own trend and the life model of its kind.

The trend knows no duration beforehand. Every time in it is a multiple of the asset's own age,
of how long it has been degraded, or of its interval between measurements, so the same constants
serve a life of three hours and one of three years.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from spallwatch.models.health.baseline import RECENT

if TYPE_CHECKING:
    from spallwatch.models.rul.life import LifeModel

QUANTILES = (0.1, 0.5, 0.9)
Z_90 = 1.2815515655446004  # the 90% quantile of the standard normal distribution


@dataclass(frozen=True)
class Tuning:
    """Set on seven real and fourteen simulated failures. `evaluate` moves each by a quarter."""

    failure_db: float = 15.0  # the mean damage at the end of the real runs
    failure_spread_db: float = 2.5  # they ended between 10 and 21 dB
    head_start: float = 100  # intervals: how long wear is taken to have grown unseen
    look_back: float = 0.025  # of the time scale: what the rate of growth is averaged over
    smoothing: float = 0.05  # of the look-back: what the damage itself is averaged over
    jump_db: float = 0.65  # more than this between two measurements is a step, and no rate
    plateau: float = 0.7  # of the time scale: how long wear lasts if nothing grows
    plateau_db: float = 3.25  # each such step of damage shortens that by a factor of e
    damaged_db: float = 3.5  # half the limit for danger
    endurance: float = 1.75  # time survived with that damage suggests more, by the margin left
    outlasting: float = 0.25  # of the time survived with twice that damage: the least median
    early_spread: float = 1.2  # standard deviation of log RUL without damage
    late_spread: float = 0.75  # and at the failure level
    life_weight: float = 0.5  # of the life model against the trend, while there is no damage


DEFAULT = Tuning()


class Trend(msgspec.Struct):
    """Follows one bearing's Health records."""

    age_s: float = 0.0
    interval_s: float = 0.0
    onset_s: float | None = None  # the age at which it left its baseline; None while it has not
    damaged_s: float = 0.0  # how long it has now been damaged
    grave_s: float = 0.0  # and how long twice as badly
    damage_db: float = 0.0
    lagging_db: float = 0.0  # an exponential average: it trails a ramp by its time constant

    def update(self, health: dict[str, Any], tuning: Tuning = DEFAULT) -> None:
        step_s, self.age_s = health["running_s"] - self.age_s, health["running_s"]
        if health["damage_db"] is None or step_s <= 0:
            return
        self.interval_s += (step_s - self.interval_s) * (0.1 if self.interval_s else 1)
        share = min(step_s / self._look_back_s(tuning), 1)
        change_db = (health["damage_db"] - self.damage_db) * min(share / tuning.smoothing, 1)
        self.damage_db += change_db
        self.lagging_db += change_db - min(max(change_db, -tuning.jump_db), tuning.jump_db)
        if health["condition"] == "normal":
            self.onset_s = None
        elif self.onset_s is None and health["level_db"] >= health["warning_db"]:
            self.onset_s = self.age_s  # A high velocity alone, as from unbalance, starts no trend.
        self.damaged_s = self.damaged_s + step_s if self.damage_db > tuning.damaged_db else 0.0
        self.grave_s = self.grave_s + step_s if self.damage_db > 2 * tuning.damaged_db else 0.0
        self.lagging_db += (self.damage_db - self.lagging_db) * share

    def estimate(self, life: "LifeModel | None", tuning: Tuning = DEFAULT) -> dict[str, Any] | None:
        """The Rul record, or None where neither a trend nor a life model supports one."""
        if self.onset_s is None:
            return _rul(life.remaining_s(self.age_s), "life") if life else None
        failure_db = life.failure_db if life and life.failure_db else tuning.failure_db
        damage_db = max(self.damage_db, 0.0)
        # The level at which a bearing fails is logistic. This is the median of what is left of it
        # for one that still runs, so some margin always remains.
        excess = (failure_db - damage_db) / tuning.failure_spread_db
        margin_db = tuning.failure_spread_db * math.log(2 + math.exp(excess))

        # Two ways to fail compete: damage goes on growing as it does, or a plateau gives way.
        growth_db_s = max(self.damage_db - self.lagging_db, 0.0) / self._look_back_s(tuning)
        plateau_s = (
            tuning.plateau * self._scale_s(tuning) * math.exp(-damage_db / tuning.plateau_db)
        )
        plateau_s += tuning.endurance * self.damaged_s * margin_db / failure_db
        median_s = 1 / (growth_db_s / margin_db + 1 / plateau_s)
        # The damage is a running median, so it is that of two measurements ago.
        median_s *= median_s / (median_s + RECENT // 2 * self.interval_s)
        median_s = max(median_s, tuning.outlasting * self.grave_s)

        early = min(margin_db / failure_db, 1.0)
        spread = tuning.late_spread + early * (tuning.early_spread - tuning.late_spread)
        factor = math.exp(Z_90 * spread)
        own = [median_s / factor, median_s, median_s * factor]
        if life is None:
            return _rul(own, "trend")
        # Age says less and less as damage grows, and nothing from half the failure level.
        weight = tuning.life_weight * max(1 - 2 * damage_db / failure_db, 0.0)
        pairs = zip(own, life.remaining_s(self.age_s), strict=True)
        return _rul([a ** (1 - weight) * b**weight for a, b in pairs], "trend+life")

    def _scale_s(self, tuning: Tuning) -> float:
        """The geometric mean of the age and of how long the bearing has been wearing."""
        seen_s = 0.0 if self.onset_s is None else self.age_s - self.onset_s
        wearing_s = min(seen_s + tuning.head_start * self.interval_s, self.age_s)
        return math.sqrt(self.age_s * wearing_s)

    def _look_back_s(self, tuning: Tuning) -> float:
        return max(tuning.look_back * self._scale_s(tuning), 3 * self.interval_s)


def _rul(quantiles_s: list[float], basis: str) -> dict[str, Any]:
    low, median, high = quantiles_s
    return {"seconds": median, "low": low, "high": high, "basis": basis}
