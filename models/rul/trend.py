"""Remaining life as a distribution, from a bearing's own trend and the life model of its kind.

Wear that stands still lasts for a time between the bearing's age and the wear's own. A level that
surges above its average shortens that, a fast climb caps it, and damage shortens whatever is left.
Damage that has been borne for long will be borne a while longer. No constant is a duration, so the
same ones serve a life of three hours and one of three years.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from spallwatch.models.limits import DEFAULT, Limits
from spallwatch.schemas.records import Finding, Health, Rul
from spallwatch.schemas.vocabulary import Fault, RulBasis

if TYPE_CHECKING:
    from spallwatch.models.rul.life import LifeModel

QUANTILES = (0.1, 0.5, 0.9)
# These can lift the level and the damage as a bearing's wear does.
LOUD_FAULTS: frozenset[Fault] = frozenset(
    {"lubrication", "looseness", "gear", "cavitation", "unexplained"}
)

Values = TypeVar("Values", float, np.ndarray)  # of one measurement, or of many for a fit


class Signs(NamedTuple, Generic[Values]):
    """All that the formula knows of a bearing with a trend."""

    scale_s: Values  # midway, in log time, between its age and that of its wear
    surge_db: Values  # how far the level's peak stands above its average
    level_climb_s: Values  # how long the level's latest climb took
    damage_climb_s: Values
    worn: Values  # the damage, as a share of that at which bearings fail
    borne_s: Values  # how long it would have taken at that damage to bear as much as it has
    flagged: Values  # measurements since the trend began, with the first
    usual_s: Values  # what bearings of its kind had left at this damage
    usual_weight: Values  # 0 where that is unknown


def remaining_s(signs: Signs[Values], limits: Limits) -> tuple[Values, Values, Values]:
    """The 10%, 50% and 90% quantiles. Three ways to fail compete, so their rates add."""
    wear_s = limits.wear_share * signs.scale_s / (1 + (signs.surge_db / limits.surge_db) ** 2)
    rate = (
        1 / wear_s
        + 1 / (limits.level_climbs * signs.level_climb_s)
        + 1 / (limits.damage_climbs * signs.damage_climb_s)
    )
    own_s = math.e ** (-limits.damage_weight * signs.worn) / rate
    own_s = own_s + limits.borne_share * signs.borne_s
    median_s = own_s * (signs.usual_s / own_s) ** signs.usual_weight
    # The first few measurements cannot tell a climb from a step that will settle.
    high_spread = limits.high_spread + limits.fresh_spread / signs.flagged
    return median_s / math.exp(limits.low_spread), median_s, median_s * math.e**high_spread


def default_failure_db(limits: Limits, *, overall: bool) -> float:
    """An overall level shows less of the damage than a spectrum does."""
    return limits.reading_failure_db if overall else limits.failure_db


class Climb(msgspec.Struct):
    """The highest that a value has been, and when it gained its last step of that height."""

    peak_db: float = 0.0
    gained_s: float = 0.0  # an age: each gain draws it towards the present, by the gain's size

    def update(self, db: float, age_s: float, step_s: float, climb_db: float) -> None:
        if db > self.peak_db:
            self.gained_s -= (age_s - self.gained_s) * math.expm1((self.peak_db - db) / climb_db)
            self.peak_db = db
        else:  # An old peak fades over a time as long as the age.
            self.peak_db += (db - self.peak_db) * step_s / age_s

    def forget_above(self, db: float, limits: Limits) -> bool:
        """Whether there was a peak to forget."""
        if passed := self.peak_db > db + limits.passing_db:
            self.peak_db, self.gained_s = db, 0.0
        return passed


class DamageTrend(msgspec.Struct):
    """Follows one bearing's Health records, also while it is not to blame for them."""

    age_s: float = 0.0
    interval_s: float = 0.0
    onset_s: float | None = None  # the age at which its trend began; None while it has none
    damage_db: float = 0.0
    average_db: float | None = 0.0  # of the level; None after a version that did not follow it
    level: Climb = msgspec.field(default_factory=Climb)
    damage: Climb = msgspec.field(default_factory=Climb)
    borne_db2_s: float = 0.0  # the square of the damage, summed over the time since the level rose

    def update(
        self, health: Health, limits: Limits = DEFAULT, findings: Sequence[Finding] = ()
    ) -> None:
        step_s, self.age_s = health.running_s - self.age_s, health.running_s
        faults = {finding.fault for finding in findings}
        loud = not LOUD_FAULTS.isdisjoint(faults)
        if health.condition == "normal" and "bearing" not in faults:
            self.onset_s = None
        if health.level_db is None or health.damage_db is None or step_s <= 0:
            return
        # A defect that only the diagnosis shows does not make another fault's rise the bearing's.
        blamed = health.condition != "normal" or ("bearing" in faults and not loud)
        if self.onset_s is None and blamed and health.risen:
            self.onset_s = self.age_s

        weight = min(limits.interval_weight, 1) if self.interval_s else 1
        self.interval_s += (step_s - self.interval_s) * weight
        level_db, self.damage_db = health.level_db, max(health.damage_db, 0.0)
        if self.average_db is None:
            self.average_db = self.level.peak_db = level_db
        look_back_s = limits.averaging_share * self.age_s + limits.lag_intervals * self.interval_s
        self.average_db -= (level_db - self.average_db) * math.expm1(-step_s / look_back_s)
        self.level.update(level_db, self.age_s, step_s, limits.level_climb_db)
        self.damage.update(self.damage_db, self.age_s, step_s, limits.damage_climb_db)
        risen = health.risen or self.onset_s is not None
        self.borne_db2_s = self.borne_db2_s + step_s * self.damage_db**2 if risen else 0.0

        # A worn bearing's level also falls, as the edges of a spall are rolled smooth. Any other
        # rise that goes away again must leave nothing behind.
        if loud or self.onset_s is None:
            if self.damage.forget_above(self.damage_db, limits):
                self.borne_db2_s = 0.0
            self.level.forget_above(level_db, limits)
            self.average_db = min(self.average_db, self.level.peak_db)

    def redate(self, age_s: float) -> None:
        """The bearing turns out to have this age. What it has shown lies as far back as it did."""
        shift_s, self.age_s = age_s - self.age_s, age_s
        if self.onset_s is not None:
            self.onset_s = max(self.onset_s + shift_s, 0.0) if age_s else None
        for climb in (self.level, self.damage):
            climb.gained_s = max(climb.gained_s + shift_s, 0.0)

    def signs(
        self, life: "LifeModel | None", limits: Limits = DEFAULT, *, overall: bool = False
    ) -> Signs[float] | None:
        """None while the bearing has no trend. `overall` says that it follows readings."""
        if self.onset_s is None:
            return None
        age_s = self.age_s
        if life:  # It can only shorten: a worn bearing gains nothing from the lives of sound ones.
            age_s *= min(life.remaining_s(age_s)[1] / age_s, 1.0) ** min(limits.life_model_pull, 1)
        # Wear goes on unseen before it shows, so even a step is not all of its history.
        wearing_s = self.age_s - self.onset_s + limits.unseen_count * self.interval_s
        scale_s = math.sqrt(age_s * min(wearing_s, age_s))
        surge_db = 0.0 if self.average_db is None else self.level.peak_db - self.average_db
        failure_db, course = default_failure_db(limits, overall=overall), None
        if life and life.overall == overall:
            failure_db, course = life.failure_db or failure_db, life.course
        borne_s = min(self.borne_db2_s / max(failure_db, self.damage.peak_db) ** 2, self.age_s)
        usual = course.at(self.damage.peak_db, borne_s) if course else (1.0, 0.0)
        # No climb can be timed more finely than by one interval.
        next_s = self.age_s + self.interval_s
        return Signs(
            scale_s,
            max(surge_db, 0.0),
            next_s - self.level.gained_s,
            next_s - self.damage.gained_s,
            min(self.damage_db / failure_db, 1.0),  # Beyond that, its own failure level is unknown.
            borne_s,
            (next_s - self.onset_s) / self.interval_s,
            *usual,
        )

    def estimate(
        self, life: "LifeModel | None", limits: Limits = DEFAULT, *, overall: bool = False
    ) -> Rul | None:
        """The Rul record, or None where neither a trend nor a life model supports one."""
        if signs := self.signs(life, limits, overall=overall):
            return _rul(remaining_s(signs, limits), "trend+life" if life else "trend")
        return _rul(life.remaining_s(self.age_s), "life") if life else None


def why_no_trend(health: Health, findings: Sequence[Finding]) -> str | None:
    """Why these findings come with no RUL. None without a finding."""
    if not findings:
        return None
    if all(finding.fault != "bearing" for finding in findings):
        cause = "only a bearing's wear gives a remaining life, and no finding blames the bearing"
    elif health.level_db is None:
        cause = "the bearing has a finding, but no level against a baseline to show a trend"
    elif not health.risen:
        cause = "the bearing has a finding, but its level has not risen enough to show a trend"
    else:
        cause = "the bearing has a finding, but the rise in its level may be another fault's"
    return f"{cause}; its kind of machine has no life model"


def _rul(quantiles_s: Sequence[float], basis: RulBasis) -> Rul:
    low, median, high = quantiles_s
    return Rul(median, low, high, basis)
