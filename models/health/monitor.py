"""The default health method: check the sensors, compare, run the detectors, then explain."""

from statistics import median_low

import msgspec
import numpy as np

from spallwatch.dsp.levels import OVERALL, VELOCITY, unpack
from spallwatch.models import wording
from spallwatch.models.choice import Models
from spallwatch.models.health import iso, wear
from spallwatch.models.health.baseline import Baseline
from spallwatch.models.health.baseline_kernels import RECENT, SEEDS
from spallwatch.models.health.detection import UNDECIDED, Detection, Observation
from spallwatch.models.health.detectors import DETECTORS
from spallwatch.models.health.sensors import Sensors
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Features, Finding, Head, Health, worst_first
from spallwatch.schemas.vocabulary import CONDITIONS, LEVELS, Condition, Fault, State

Judgement = tuple[Health, list[Finding]]
LEVEL_RANKS = {level: rank for rank, level in enumerate(LEVELS, 1)}  # as indices of CONDITIONS


class Latch(msgspec.Struct):
    """One fault's level. It goes up at once, and down only after a calm stretch."""

    rank: int = 0
    flagged: int = 0  # measurements that have shown the fault, so a brief flare soon clears
    calm: int = 0  # measurements in a row that have been clear of its level
    confidence: float = UNDECIDED  # as last detected, like the next
    channel: str | None = None

    def update(self, detections: list[Detection], limits: Limits) -> tuple[list[Detection], bool]:
        """Returns the detections that support the level, and whether they fall short of it."""
        raised = max((LEVEL_RANKS[d.level] for d in detections if not d.below_limit), default=0)
        kept = max((LEVEL_RANKS[d.level] for d in detections), default=0)
        self.flagged += raised > 0
        self.rank = max(self.rank, raised)
        self.calm = self.calm + 1 if kept < self.rank else 0
        if self.calm >= min(max(self.flagged, RECENT), limits.max_calm_to_clear):
            self.rank, self.calm = kept, 0
        if support := [d for d in detections if d.evidence and LEVEL_RANKS[d.level] <= self.rank]:
            self.confidence, self.channel = max(d.confidence for d in support), support[0].channel
        return support, raised < self.rank

    def finding(self, fault: Fault, reason: str) -> Finding:
        return Finding(fault, LEVELS[self.rank - 1], self.confidence, self.channel, reason)


class Monitor(msgspec.Struct, tag=True):
    """What is remembered of one bearing position. `update` judges its next measurement."""

    baseline: Baseline | None = None
    sensors: Sensors = msgspec.field(default_factory=Sensors)
    velocities: list[float] = []
    judged: int = 0  # measurements of the running machine with a sound channel
    latches: dict[Fault, Latch] = {}
    impacts_or_danger_seen: bool = False  # since the bearing was last normal

    @property
    def condition(self) -> Condition:
        return CONDITIONS[self.latches["bearing"].rank if "bearing" in self.latches else 0]

    def update(self, record: Features, _: Models, limits: Limits) -> Judgement:
        head, levels = record.head, unpack(record.levels)
        if self.baseline is None or self.baseline.channels != head.channels:
            self.baseline = Baseline.of(head.channels, self.baseline)
        self.baseline.track(record.indicators)
        rows, flagged = levels.tolist(), any(latch.rank for latch in self.latches.values())
        stopped, faults = self.sensors.check(rows, head, self.baseline, flagged, limits)
        if stopped:
            return self._unjudged("stopped", stopped, None)
        sensor = self.sensors.report(faults, head.channels, limits)
        if not (sound := [c for c in range(len(rows)) if c not in faults]):
            return self._unjudged("sensor_fault", sensor or "", sensor)

        values = self.baseline.values(levels, record.indicators)
        if faults:
            values[list(faults)] = np.nan
        self.velocities = [*self.velocities[1 - RECENT :], max(rows[c][VELOCITY] for c in sound)]
        seen = self._compare(self.baseline, head, values, flagged, limits)
        findings = self._decide(seen, sensor)
        if not findings:
            self.baseline.recover(limits)
        return self._health(seen, findings, sensor, sound[0]), findings

    def _compare(
        self, baseline: Baseline, head: Head, values: np.ndarray, flagged: bool, limits: Limits
    ) -> Observation:
        self.judged += 1
        learning, harmless = self.judged <= limits.learning_count, not self.impacts_or_danger_seen
        learns = (learning and harmless) or not flagged
        comparison = baseline.compare(head, values, limits, learns=learns, harmless=harmless)
        scores = wear.score(comparison.spectra, limits)
        danger, early = scores.rank(limits) == 2, self.judged <= limits.learning_count / 2
        if danger and early and harmless and not scores.has_impacts(limits):
            self.baseline = Baseline.of(head.channels)  # It was first seen while starting up.
        elif danger or not harmless:
            learning = False  # A failure does not wait for the baseline, and is no run-in.
        return Observation(head, limits, learning, comparison, scores, median_low(self.velocities))

    def _decide(self, seen: Observation, sensor: str | None) -> list[Finding]:
        detections = [detection for detect in DETECTORS for detection in detect(seen)]
        for detection in detections:
            self.latches.setdefault(detection.fault, Latch())
        findings = []
        for fault, latch in self.latches.items():
            support, eased = latch.update([d for d in detections if d.fault == fault], seen.limits)
            if latch.rank:
                signs = [(d.evidence, d.channel) for d in support]
                reason = wording.reason(CONDITIONS[latch.rank], signs, seen.head, eased, sensor)
                findings.append(latch.finding(fault, reason))
        rank = 0 if seen.learning else seen.wear.rank(seen.limits)
        self.impacts_or_danger_seen = self.condition != "normal" and (
            self.impacts_or_danger_seen
            or rank == 2
            or (rank == 1 and seen.wear.has_impacts(seen.limits))
        )
        return worst_first(findings)

    def _health(
        self, seen: Observation, findings: list[Finding], sensor: str | None, channel: int
    ) -> Health:
        limits, scores, operating = seen.limits, seen.wear, seen.comparison.state
        if findings:
            health = Health(CONDITIONS[LEVEL_RANKS[findings[0].level]], findings[0].reason)
        elif sensor:
            health = Health("sensor_fault", wording.unjudged("sensor_fault", sensor, "normal"))
        elif seen.learning:
            health = Health("learning", wording.LEARNING.format(self.judged, limits.learning_count))
        elif operating.counts[channel, OVERALL] < SEEDS:
            health = Health("learning", wording.new_operating_state(operating.rpm))
        else:
            health = Health("normal", wording.NORMAL.format(max(scores.level_db, 0)))
        health.condition, health.sensor = self.condition, sensor
        health.velocity_mm_s = self.velocities[-1]
        health.iso_zone = iso.shown_zone(self.velocities[-1], seen.head, limits)
        if not seen.learning:
            health.level_db, health.damage_db = scores.level_db, scores.damage_db
            health.warning_db = limits.bands_db
            if scores.rank(limits, limits.release_share):
                danger_db = scores.level_db + limits.danger_db - scores.damage_db
                health.danger_db = max(danger_db, limits.bands_db)
        return health

    def _unjudged(self, state: State, cause: str, sensor: str | None) -> Judgement:
        """A stop or a sensor fault leaves each finding as it was."""
        reason = wording.unjudged(state, cause, self.condition)
        held = [latch.finding(f, wording.HELD) for f, latch in self.latches.items() if latch.rank]
        return Health(state, reason, condition=self.condition, sensor=sensor), worst_first(held)
