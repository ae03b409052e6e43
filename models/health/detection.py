"""What a detector is given, and what it gives back."""

from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from spallwatch.dsp.peaks import OCTAVES
from spallwatch.models.health.baseline import COLUMN, NOISE_COLUMNS, Comparison
from spallwatch.models.health.baseline_kernels import CONFIRM, RECENT, SEEDS, SPREAD
from spallwatch.models.health.history import Gross, Spell
from spallwatch.models.health.noise import LOW_OCTAVES, NoiseRise
from spallwatch.models.health.orders import Reading
from spallwatch.models.health.wear import Wear
from spallwatch.models.limits import Limits
from spallwatch.models.wording import Evidence
from spallwatch.schemas.records import Build, Head
from spallwatch.schemas.vocabulary import ROTOR, Fault, Level

UNDECIDED = 0.5  # the confidence of a sign that just reaches its limit, or that names no cause
KINDS = ("pump", "fan", "motor", "gearbox", "compressor")


class Detection(msgspec.Struct, frozen=True):
    """A sign of a fault in one measurement. Those of one fault make its finding."""

    fault: Fault
    level: Level
    evidence: Evidence
    channel: str | None = None
    confidence: float = UNDECIDED
    below_limit: bool = False  # It keeps a finding open, but is too weak to raise one.
    other: Fault | None = None  # a second cause that fits


def warning(
    fault: Fault, evidence: Evidence, channel: str, strength: float, other: Fault | None = None
) -> Detection:
    """The detection of a sign whose `strength` is 1 at its limit."""
    confidence = strength**2 / (strength**2 + 1)
    if other:
        confidence = UNDECIDED + (confidence - UNDECIDED) / 4
    return Detection(fault, "warning", evidence, channel, confidence, strength < 1, other)


def kind_of(head: Head) -> str | None:
    """One of KINDS, if the asset's kind ends in one: a "pump motor" is a motor."""
    return _kind_in(head.facts.kind)


@lru_cache(maxsize=1024)
def _kind_in(given: str | None) -> str | None:
    words = (given or "").casefold().strip()
    return next((kind for kind in KINDS if words.endswith(kind)), None)


class Indicator(NamedTuple):
    channel: str
    value: float  # NaN if this measurement lacks it
    rise: float  # above its baseline, without outliers and known swings
    spread: float  # the mean distance from the baseline while that was learned


class Observation(msgspec.Struct, frozen=True, kw_only=True):
    """One measurement of a running machine, compared with its baseline."""

    head: Head
    kind: str | None  # as `kind_of` gives it
    build: Build
    limits: Limits
    learning: bool  # It is too early to trust a rise of the bands.
    confirm: int  # how many measurements must show a rise
    comparison: Comparison
    orders: Reading
    turns: float  # of the shaft in the window, or 0 if its speed is unknown
    wear: Wear
    noise: NoiseRise
    spell: Spell
    velocity: Gross  # in mm/s, on the roughest channel
    velocity_mm_s: float  # the same without outliers
    loudness: Gross  # of the noise in g, likewise
    open: frozenset[Fault]  # the findings that stood before this measurement
    hinted: set[Fault]  # those with any sign, even a weak one, by the detectors run so far
    found: set[Fault]  # of those, the ones that are open or reach their limit

    @property
    def lasts(self) -> bool:
        """Whether the spectrum's rise has outlasted a burst, such as that of work nearby."""
        if self.confirm < CONFIRM:
            return True
        found, limits = self.comparison, self.limits
        # A burst may come on top of a hiss that has lasted.
        for octaves in [OCTAVES] + [LOW_OCTAVES] * (self.spell.count > RECENT):
            highest = [max(rises[:octaves]) for rises in found.noises]
            if (rise := max(highest)) >= limits.load_db:
                channel = highest.index(rise)
                column = NOISE_COLUMNS.start + found.noises[channel].index(rise)
                held = min(found.recent[channel, -1 - CONFIRM :, column].tolist())
                if held < limits.lasting_share * rise:
                    return False
        return True

    @property
    def rattles(self) -> bool:
        """Whether a fault of the rotor shakes the machine so hard that even sound parts rattle."""
        return self.velocity_mm_s >= self.limits.rattle_mm_s and not self.found.isdisjoint(ROTOR)

    def rise(self, name: str) -> float:
        """That of a built-in indicator, on the channel where it is highest."""
        return self.comparison.highest[COLUMN[name]]

    def now(self, columns: int | slice) -> np.ndarray:
        """Built-in indicators on each channel, without outliers once they have a baseline."""
        return self.comparison.now[:, columns]

    def indicator(self, name: str) -> list[Indicator]:
        """That indicator on each channel where its baseline has been learned."""
        found, state = self.comparison, self.comparison.state
        if self.learning or name not in found.names:
            return []
        column = found.names.index(name)
        table = np.dstack([found.values, found.rises, state.levels[:, SPREAD]])[:, column].tolist()
        learned = np.flatnonzero(state.counts[:, column] >= SEEDS)
        return [Indicator(self.head.channels[c], *table[c]) for c in learned]
