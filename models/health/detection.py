"""What a detector is given, and what it gives back."""

from typing import NamedTuple

import msgspec
import numpy as np

from spallwatch.models.health.baseline import Comparison
from spallwatch.models.health.baseline_kernels import SEEDS, SPREAD
from spallwatch.models.health.wear import Wear
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Head
from spallwatch.schemas.vocabulary import Fault, Level

# By an indicator's name, its rise in dB. By a name in `wording.PHRASES`, that phrase's numbers.
Evidence = dict[str, float | tuple[float, ...]]
UNDECIDED = 0.5  # the confidence of a sign that just reaches its limit, or that names no cause


class Detection(msgspec.Struct, frozen=True):
    """A sign of a fault in one measurement. Those of one fault make its finding."""

    fault: Fault
    level: Level
    evidence: Evidence
    channel: str | None = None
    confidence: float = UNDECIDED
    below_limit: bool = False  # It keeps a finding open, but is too weak to raise one.


class Indicator(NamedTuple):
    channel: str
    value: float  # NaN if this measurement lacks it
    rise: float  # above its baseline, without outliers and known swings
    spread: float  # the mean distance from the baseline while that was learned


class Observation(msgspec.Struct, frozen=True):
    """One measurement of a running machine, compared with its baseline."""

    head: Head
    limits: Limits
    learning: bool  # It is too early to trust any rise.
    comparison: Comparison
    wear: Wear
    velocity_mm_s: float  # on the roughest channel, without outliers

    def indicator(self, name: str) -> list[Indicator]:
        """That indicator on each channel where its baseline has been learned."""
        found, state = self.comparison, self.comparison.state
        if self.learning or name not in found.names:
            return []
        column = found.names.index(name)
        table = np.dstack([found.values, found.rises, state.levels[:, SPREAD]])[:, column].tolist()
        learned = np.flatnonzero(state.counts[:, column] >= SEEDS)
        return [Indicator(self.head.channels[c], *table[c]) for c in learned]
