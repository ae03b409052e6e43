"""Conditions that an operator has called normal after a false alarm.

The baseline becomes a range: an indicator between its usual level and the accepted one has not
risen, and one well beyond that has its whole rise again. So the machine may go back and forth,
while every detector still sees what is worse or different. Levels that are judged without a
baseline are excused until they have grown.
"""

from collections.abc import Mapping
from itertools import compress

import msgspec
import numpy as np

from spallwatch.errors import BadInput
from spallwatch.models import wording
from spallwatch.models.health import orders
from spallwatch.models.health.baseline import Allowance, Baseline, OperatingState
from spallwatch.models.health.baseline_kernels import CONFIRM, SEEDS, USUAL
from spallwatch.models.health.detection import Detection, Observation
from spallwatch.models.health.detectors import gross
from spallwatch.models.health.latch import LEVEL_RANKS, Latch
from spallwatch.schemas.vocabulary import ROTOR, Fault, Level

# A damaged bearing is what these had been, before its impacts could be told from the noise.
EXPLAINED: tuple[Fault, ...] = ("unexplained", "lubrication")
WORSE_DB = 3.0  # twice the power; under the limit of every rise, and over a steady level's scatter
SCATTER_DB = 1.0  # A smaller rise is no part of the condition.
RISE, LEVEL = range(2)
_PEAKEDNESS = ("impulsiveness", "impacts")  # Their limits are scaled by `kurtosis_scale`.
_LINES = frozenset({"velocity", *orders.VELOCITIES})


def _rests_on(fault: Fault, indicator: str) -> bool:
    """Whether that indicator can be evidence of the fault."""
    return fault == "unexplained" or (indicator in _LINES) == (fault in (*ROTOR, "belt"))


class Shown(msgspec.Struct):
    """The highest that the machine's signs have been while one finding was open."""

    channels: list[str]
    rank: int = 0
    velocity_mm_s: float = 0.0
    noise_g: float = 0.0
    names: list[str] = []  # of the indicators
    # Their RISE and their LEVEL on each channel, or minus infinity for one that has not risen. A
    # rise holds at any speed, and the level keeps it from counting twice in a later baseline.
    signs: np.ndarray | None = None  # (2, channels, names)
    withheld: list[str] = []  # indicators that another open finding rested on

    @property
    def risen(self) -> list[str]:
        return list(compress(self.names, np.isfinite(self.signs_of(self.names)[RISE, 0])))

    def signs_of(self, names: list[str]) -> np.ndarray:
        if self.signs is not None and names == self.names:
            return self.signs
        signs = np.full((2, len(self.channels), len(names)), -np.inf, np.float16)
        for column, name in enumerate(self.names):
            if self.signs is not None and name in names:
                signs[..., names.index(name)] = self.signs[..., column]
        return signs

    def take(self, names: list[str], rises: np.ndarray, usual: np.ndarray) -> None:
        """`names` are a baseline's, which never drops one."""
        signs, now = self.signs_of(names), np.array((rises, usual + rises), np.float16)
        np.maximum(signs, now, out=signs, where=rises.max(axis=0) >= SCATTER_DB)
        self.names, self.signs = names, signs

    def room(self, names: list[str], state: OperatingState, *, whole: bool = False) -> np.ndarray:
        """How far each indicator may stand above that state's usual level."""
        rise, level = self.signs_of(names)
        room = np.minimum(rise, level - state.levels[:, USUAL], dtype=float)
        if self.withheld and not whole:
            room[:, [name in self.withheld for name in names]] = 0
        return np.where(state.counts >= SEEDS, np.maximum(room, 0), 0)


class Accepted(msgspec.Struct):
    shown: dict[Fault, Shown] = {}  # of the open findings
    normal: dict[Fault, Shown] = {}

    def without(self, fault: Fault) -> "Accepted":
        return Accepted(normal={f: one for f, one in self.normal.items() if f != fault})

    def watch(self, seen: Observation, latches: Mapping[Fault, Latch]) -> None:
        """Note each open finding's condition, which may have eased by the time it is accepted."""
        found, channels = seen.comparison, seen.head.channels
        self.shown = {f: one for f, one in self.shown.items() if f in latches and latches[f].rank}
        for fault, latch in latches.items():
            if not latch.rank or latch.calm:
                continue
            if fault not in self.shown or self.shown[fault].channels != channels:
                self.shown[fault] = Shown(list(channels))
            shown = self.shown[fault]
            shown.rank = max(shown.rank, latch.rank)
            shown.velocity_mm_s = max(shown.velocity_mm_s, seen.velocity_mm_s)
            shown.noise_g = max(shown.noise_g, seen.loudness.steady(seen.confirm))
            rises = np.where(found.state.counts >= SEEDS, found.steady, 0)
            shown.take(found.names, rises, found.state.levels[:, USUAL])

    def add(
        self,
        fault: Fault,
        level: Level | None,
        latches: dict[Fault, Latch],
        baseline: Baseline | None,
    ) -> None:
        """Accept that finding's condition, and end it. Raises BadInput if it has escalated."""
        ranks = {name: latch.rank for name, latch in latches.items() if latch.rank}
        own = [fault]
        if fault == "bearing" and fault not in ranks:  # The diagnosis's finding stands for these.
            own += EXPLAINED
        own = [one for one in own if one in ranks]
        if level and any(ranks[one] > LEVEL_RANKS[level] for one in own):
            raise BadInput(wording.ESCALATED)
        if baseline is None:
            return
        others = [one for one in ranks if one not in own]
        for one in own:
            shown = self.shown.pop(one, None) or _latest(baseline, ranks[one])
            shown.withheld = [n for n in shown.risen if any(_rests_on(f, n) for f in others)]
            for name in set(shown.risen) - set(shown.withheld):
                column = baseline.indicators.index(name)
                np.minimum(baseline.recent[:, :, column], 0, out=baseline.recent[:, :, column])
            self.normal[one], latches[one] = _joined(shown, self.normal.get(one)), Latch()

    def allowance(self, channels: list[str]) -> Allowance | None:
        if not (known := [one for one in self.normal.values() if one.channels == channels]):
            return None

        def lift(names: list[str], state: OperatingState, values: np.ndarray) -> np.ndarray:
            room = np.max([one.room(names, state) for one in known], axis=0)
            rise = np.nan_to_num(values - state.levels[:, USUAL])
            return np.clip(rise, 0, room) * np.clip(2 - (rise - room) / WORSE_DB, 0, 1)

        return lift

    def covers(self, detection: Detection, detector: object, seen: Observation) -> bool:
        """Whether a sign that the wider baseline leaves standing is an accepted condition's."""
        if detection.fault in seen.open:
            return False
        for fault, one in self.normal.items():
            if LEVEL_RANKS[detection.level] > one.rank and not detection.below_limit:
                continue
            # A gross level is the same one, whichever fault it is now put down to.
            if detector is gross.rough:
                same = seen.velocity_mm_s < one.velocity_mm_s * 10 ** (WORSE_DB / 20)
            elif detector is gross.loud:
                same = seen.loudness.steady(seen.confirm) < one.noise_g * 10 ** (WORSE_DB / 20)
            else:
                same = fault == detection.fault and not _has_grown(fault, one, seen)
            if same:
                return True
        return False


def _has_grown(fault: Fault, accepted: Shown, seen: Observation) -> bool:
    found = seen.comparison
    if accepted.channels != seen.head.channels:
        return True
    lasting = found.recent[:, -seen.confirm - (seen.confirm == CONFIRM) :].min(axis=1)
    excess = (lasting - accepted.room(found.names, found.state, whole=True)).max(axis=0)
    return any(
        db >= WORSE_DB * (seen.limits.kurtosis_scale if name in _PEAKEDNESS else 1)
        for name, db in zip(found.names, excess.tolist(), strict=True)
        if _rests_on(fault, name)
    )


def _latest(baseline: Baseline, rank: int) -> Shown:
    """For a finding that has not been measured since an earlier version raised it."""
    shown, rises = Shown(list(baseline.channels), rank), np.median(baseline.recent, axis=1)
    if baseline.states:
        shown.take(baseline.indicators, rises, baseline.states[0].levels[:, USUAL])
    return shown


def _joined(new: Shown, old: Shown | None) -> Shown:
    """A second false alarm's rises were counted from the first one's."""
    if old is None or old.channels != new.channels:
        return new
    risen = new.risen
    new.withheld += [name for name in old.withheld if name not in risen]
    names = list(dict.fromkeys([*new.names, *old.names]))
    first, second = old.signs_of(names), new.signs_of(names)
    new.names, new.signs = names, np.maximum(first, second)
    both = first[RISE] + second[RISE]
    np.copyto(new.signs[RISE], both, where=np.isfinite(both))
    new.rank, new.noise_g = max(new.rank, old.rank), max(new.noise_g, old.noise_g)
    new.velocity_mm_s = max(new.velocity_mm_s, old.velocity_mm_s)
    return new
