"""What the detectors need of an asset's past, beyond its baseline."""

from statistics import median_low

import msgspec

from spallwatch.models.health.baseline_kernels import CONFIRM, RECENT
from spallwatch.models.health.wear import Wear
from spallwatch.models.limits import Limits
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.vocabulary import TONAL, Fault

DAY_US = 86_400 * SECOND_US


class Pace(msgspec.Struct):
    """How many measurements of the running machine were judged, and over how long."""

    count: int = 0
    first_us: int | None = None
    days: float = 0.0
    gaps_days: list[float] = []

    def update(self, time_us: int) -> None:
        self.count, before = self.count + 1, self.days
        if self.first_us is None:
            self.first_us = time_us
            return
        self.days = (time_us - self.first_us) / DAY_US
        self.gaps_days = [*self.gaps_days[1 - RECENT :], self.days - before]

    @property
    def gap_days(self) -> float:
        return median_low(self.gaps_days or [0.0])

    def confirm(self, limits: Limits) -> int:
        """How many measurements must show a rise. A route cannot wait for three."""
        gap = self.gap_days
        return CONFIRM - (gap >= limits.weekly_days) - (gap >= limits.monthly_days)

    def is_learning(self, limits: Limits) -> bool:
        if self.count > limits.learning_count:
            return False
        slow = self.gap_days * self.count >= limits.learning_days
        return not (slow and self.count >= limits.first_verdict_count)

    def baseline_count(self, limits: Limits) -> int:
        """Up to how many measurements a baseline is refined."""
        old = self.days > limits.baseline_days
        return int(limits.learning_count if old else limits.baseline_count)


class Spell(msgspec.Struct):
    """The present stretch of measurements whose spectrum stands above the baseline."""

    count: int = 0
    abrupt: bool = False  # It began with a step.
    brief: bool = False  # The last one was abrupt and short, as a second duty point is.
    first_damage_db: float = 0.0  # once that had settled
    lagging_db: float = 0.0  # the damage, averaged over the last few
    lifted: int = 0  # measurements in a row with the whole spectrum lifted
    levels_db: list[float] = []  # the last three

    def update(self, wear: Wear, noise_db: float, opened: frozenset[Fault], limits: Limits) -> None:
        level_db = noise_db * limits.bands_db / limits.noise_db
        # The tones of a known fault keep some bands up, and begin no spell of noise.
        tonal = not opened.isdisjoint(TONAL) and noise_db < limits.load_db
        level_db = level_db if tonal else max(wear.level_db, level_db)
        faint_db = limits.release_share * limits.bands_db
        self.count = (
            self.count + 1 if level_db >= (faint_db if self.count else limits.bands_db) else 0
        )
        before_db = self.levels_db or [0.0]
        if level_db < faint_db or before_db[-1] < faint_db:
            self.abrupt = level_db - min(before_db) >= limits.step_db
        if self.count:
            self.brief = self.abrupt and self.count <= limits.cavitation_count
        if self.count <= CONFIRM:
            self.first_damage_db = wear.damage_db
        self.lagging_db += (wear.damage_db - self.lagging_db) / CONFIRM
        self.lifted = self.lifted + 1 if wear.rank(limits) == 2 else 0
        self.levels_db = [*self.levels_db[1 - CONFIRM :], level_db]


class Gross(msgspec.Struct):
    """The latest values of a level that is judged without a baseline."""

    values: list[float] = []

    def add(self, value: float) -> None:
        self.values = [*self.values[1 - RECENT :], value]

    def steady(self, confirm: int) -> float:
        """Without outliers. The first few stand alone, since nothing says that they are any."""
        if len(self.values) < RECENT:
            return self.values[-1]
        return median_low(self.values) if confirm == CONFIRM else min(self.values[-confirm:])

    def lasting(self, confirm: int) -> float:
        """Without bursts as well."""
        return min(self.values[-confirm - (confirm == CONFIRM) :])
