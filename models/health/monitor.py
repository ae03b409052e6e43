"""The default health method: check the sensors, compare, run the detectors, then explain."""

from functools import partial

import msgspec
import numpy as np
from msgspec.structs import replace

from spallwatch.dsp import peaks
from spallwatch.dsp.levels import OVERALL, VELOCITY, unpack
from spallwatch.errors import BadInput
from spallwatch.models import wording
from spallwatch.models.choice import Models
from spallwatch.models.health import iso, noise, orders, ruled, wear
from spallwatch.models.health.accepted import Accepted
from spallwatch.models.health.baseline import Baseline, rise_lasts
from spallwatch.models.health.baseline_kernels import SEEDS
from spallwatch.models.health.detection import Detection, Observation, kind_of
from spallwatch.models.health.detectors import DETECTORS
from spallwatch.models.health.history import Gross, Pace, Spell
from spallwatch.models.health.latch import LEVEL_RANKS, Latch
from spallwatch.models.health.mesh import UNGEARED, Mesh
from spallwatch.models.health.sensors import Sensors, Turning
from spallwatch.models.health.shaft import Shaft, is_measured
from spallwatch.models.health.tuned import Tuned
from spallwatch.models.limits import Limits
from spallwatch.schemas import indicators
from spallwatch.schemas.measurement import speed_rpm
from spallwatch.schemas.records import Features, Finding, Head, Health, Indicators, worst_first
from spallwatch.schemas.vocabulary import CONDITIONS, ROTOR, Condition, Fault, Level, State

Judgement = tuple[Health, list[Finding]]


class Monitor(msgspec.Struct, tag=True):
    """What is remembered of one bearing position. `update` judges its next measurement."""

    baseline: Baseline | None = None
    earlier: Baseline | None = None  # of the bearing that was replaced
    sensors: Sensors = msgspec.field(default_factory=Sensors)
    shaft: Shaft = msgspec.field(default_factory=Shaft)
    mesh: Mesh = msgspec.field(default_factory=Mesh)
    pace: Pace = msgspec.field(default_factory=Pace)
    spell: Spell = msgspec.field(default_factory=Spell)
    velocity: Gross = msgspec.field(default_factory=Gross)
    loudness: Gross = msgspec.field(default_factory=Gross)
    latches: dict[Fault, Latch] = {}
    accepted: Accepted = msgspec.field(default_factory=Accepted)
    tuned: Tuned = msgspec.field(default_factory=Tuned)
    impacts_or_danger_seen: bool = False  # since the bearing was last normal
    shaft_rpm: float | None = None  # as found in the latest measurement
    measured: Indicators | None = None  # likewise, until the stage takes them for its record

    @property
    def condition(self) -> Condition:
        return CONDITIONS[self.latches["bearing"].rank if "bearing" in self.latches else 0]

    def renewed(self) -> "Monitor":
        """For a new bearing. Another fault's finding ends with its first measurement without it."""
        latches = {f: Latch(old.rank, calm=2**15) for f, old in self.latches.items() if old.rank}
        latches.pop("bearing", None)
        earlier = self.baseline if self.pace.count >= SEEDS else self.earlier
        new = Monitor(None, earlier, shaft=self.shaft, mesh=self.mesh, latches=latches)
        new.accepted, new.tuned = self.accepted.without("bearing"), self.tuned.without("bearing")
        return new

    def restarted(self) -> "Monitor":
        """To learn the same bearing anew."""
        return Monitor(shaft=self.shaft, mesh=self.mesh)

    def adopt(self, taught: "Monitor", limits: Limits) -> "Monitor":
        """With the baseline of a chosen period. Findings stay until it has been compared with."""
        if taught.baseline is None or taught.pace.count < limits.first_verdict_count:
            raise BadInput(wording.TOO_FEW.format(limits.first_verdict_count))
        taught.baseline.fix(limits)
        latches = {
            f: replace(old, flagged=0, calm=0, seen_us=None) for f, old in self.latches.items()
        }
        pace = replace(self.pace, count=max(self.pace.count, int(limits.baseline_count)))
        fresh = {"earlier": None, "accepted": Accepted(), "spell": Spell()}
        return replace(self, baseline=taught.baseline, pace=pace, latches=latches, **fresh)

    def accept(self, fault: Fault, level: Level | None) -> None:
        """Take the condition that raised this fault as normal. `level` is what the operator saw."""
        opened = {name for name, latch in self.latches.items() if latch.rank}
        self.accepted.add(fault, level, self.latches, self.baseline)
        self.tuned.accept({name for name in opened if not self.latches[name].rank})
        if self.condition == "normal":
            self.impacts_or_danger_seen = False
        if not any(latch.rank for latch in self.latches.values()):
            self.spell = Spell()

    def still_worn(self, record: Features, limits: Limits) -> bool:
        """Whether this window shows the bearing's wear as the latest ones did."""
        return self.condition != "normal" and rise_lasts(self.baseline, record, limits)

    def update(self, record: Features, _: Models, limits: Limits) -> Judgement:
        head, levels = record.head, unpack(record.levels)
        lines = peaks.unpack(record.peaks, len(head.channels)) if record.peaks else None
        if self.baseline is None or self.baseline.channels != head.channels:
            self.baseline = Baseline.of(head.channels, self.baseline)
        self.baseline.track(record.indicators)
        rows, self.shaft_rpm, self.measured = levels.tolist(), None, None
        opened = frozenset([fault for fault, latch in self.latches.items() if latch.rank])
        unseen, ran = not self.shaft.hz, self.shaft.is_steady
        if lines:
            self.shaft_rpm = self.shaft.find(lines.spectrum, head, record.build, limits)
        turning = Turning(self._operating(head, self.baseline), self.shaft.lost, ran=ran)
        if unseen and self.shaft.hz and self._turns(head) >= limits.resolving_turns:
            turning.begun = not opened
        stopped, faults = self.sensors.check(
            rows, head, turning, self.baseline, bool(opened), limits
        )
        if stopped:
            return self._unjudged("stopped", stopped, None)
        sensor = self.sensors.report(faults, head.channels, limits)
        if not (sound := [c for c in range(len(rows)) if c not in faults]):
            return self._unjudged("sensor_fault", sensor or "", sensor)

        shaft_hz = self._turns(head) * head.rate_hz / head.samples
        reading = self._read(record, lines, levels[:, VELOCITY], shaft_hz, limits)
        others = record.indicators
        if record.build.rules:
            self.baseline.track(others := others | ruled.in_orders(record, shaft_hz))
        self.shaft.belt_order = ("belt" in opened) * reading.belt
        values = self.baseline.values(levels, reading.values, others)
        if faults:
            values[list(faults)] = np.nan
        self.measured = indicators.pack(self.baseline.indicators, values, *reading[1:])
        self.pace.update(head.time)
        self.velocity.add(max([rows[c][VELOCITY] for c in sound]))
        self.loudness.add(lines.noise_g(sound) if lines else 0.0)
        seen = self._compare(self.baseline, record, values, reading, opened, limits)
        findings = self._decide(seen, sensor)
        if findings or self.accepted.shown:
            self.accepted.watch(seen, self.latches)
        if not findings:
            self.baseline.recover(limits)
        return self._health(seen, findings, sensor, sound[0]), findings

    def _read(
        self,
        record: Features,
        lines: peaks.Lines | None,
        velocities: np.ndarray,
        shaft_hz: float,
        limits: Limits,
    ) -> orders.Reading:
        head = record.head
        if lines is None:  # Records stored by 0.2.0 have none.
            return orders.Reading(np.full((len(velocities), len(orders.NAMES)), np.nan))
        bin_hz, build, kind = head.rate_hz / head.samples, record.build, kind_of(head)
        if self.shaft_rpm and not build.teeth and kind not in UNGEARED:
            self.mesh.listen(lines, shaft_hz, kind == "gearbox", build.vanes, limits)
        teeth = build.teeth or self.mesh.teeth * (kind not in UNGEARED)
        reading = orders.read(lines, velocities, bin_hz, shaft_hz, teeth, build.belt_order or 0)
        if reading.belt or not self.shaft.belt_order:
            return reading
        return reading._replace(belt=self.shaft.belt_order)

    def _compare(
        self,
        baseline: Baseline,
        record: Features,
        values: np.ndarray,
        reading: orders.Reading,
        opened: frozenset[Fault],
        limits: Limits,
    ) -> Observation:
        head, pace = self._operating(record.head, baseline), self.pace
        if pace.count > limits.baseline_count:
            self.earlier = None
        allowance, earlier = self.accepted.allowance(head.channels), self.earlier
        inherited = bool(earlier and baseline.inherit(earlier, head, values, limits, allowance))
        young, confirm = pace.is_learning(limits), pace.confirm(limits)
        learning = young and not inherited
        unnamed = {"unexplained", "bearing", *["lubrication"] * self.spell.brief}
        harmless = not self.impacts_or_danger_seen and opened <= unnamed
        learns = (young and harmless) or not opened
        comparison = baseline.compare(
            head,
            values,
            limits,
            learn_up_to=pace.baseline_count(limits) if learns else 0,
            harmless=harmless,
            confirm=confirm,
            allowance=allowance,
        )
        scores = wear.score(comparison.spectra, limits)
        danger, early = scores.rank(limits) == 2, pace.count <= limits.learning_count / 2
        if danger and early and learning and harmless and not scores.has_impacts(limits):
            self.baseline = Baseline.of(head.channels)  # It was first seen while starting up.
        elif danger or self.impacts_or_danger_seen:
            learning = False  # A failure does not wait for the baseline, and is no run-in.
        elif pace.count <= limits.learning_count:
            limits = limits.widened
            scores = wear.score(comparison.spectra, limits)
        noise_rise = noise.rise(comparison, not opened.isdisjoint(ROTOR), limits)
        self.spell.update(scores, noise_rise.rise_db, opened, limits)
        return Observation(
            head=record.head,
            kind=kind_of(head),
            build=record.build,
            limits=limits,
            learning=learning,
            confirm=confirm,
            comparison=comparison,
            orders=reading,
            turns=self._turns(record.head),
            wear=scores,
            spell=self.spell,
            velocity=self.velocity,
            velocity_mm_s=self.velocity.steady(confirm),
            loudness=self.loudness,
            noise=noise_rise,
            open=opened,
            hinted=set(),
            found=set(),
        )

    def _turns(self, head: Head) -> float:
        """Of the shaft in the window, at the speed that is best known."""
        last_rpm = 60 * self.shaft.hz if self.shaft.varies else speed_rpm(head)
        return (self.shaft_rpm or last_rpm or 0) / 60 * head.samples / head.rate_hz

    def _operating(self, head: Head, baseline: Baseline) -> Head:
        """The head with the speed that chooses the operating state."""
        if not self.shaft.varies or is_measured(head):
            return head
        for state in baseline.states:
            state.rpm = state.rpm or head.facts.rpm  # It was learned before the speed changed.
        return replace(head, rpm=self.shaft_rpm)

    def _decide(self, seen: Observation, sensor: str | None) -> list[Finding]:
        detections: dict[Fault, list[Detection]] = {fault: [] for fault in self.latches}
        for detect in DETECTORS:
            for one in detect(seen):
                if not self.accepted.covers(one, detect, seen):
                    detections.setdefault(one.fault, []).append(one)
                seen.hinted.add(one.fault)
                if one.fault in seen.open or not one.below_limit:
                    seen.found.add(one.fault)
        for one in self._broken_rules(seen):
            detections.setdefault(one.fault, []).append(one)
        findings = []
        for fault, own in detections.items():
            latch = self.latches.setdefault(fault, Latch())
            if not own and fault != "bearing" and seen.found - seen.open - {"unexplained"}:
                latch.rank = 0  # Its signs are now put down to the new fault.
            support, eased = latch.update(fault, own, seen.head.time, seen.limits)
            if latch.rank:
                signs = [(d.evidence, d.channel) for d in support]
                clauses = wording.clauses(fault, latch.other, signs, seen.head.channels)
                clauses += filter(None, (wording.EASED * eased, sensor))
                findings.append(latch.finding(fault, wording.reason(latch.rank, clauses)))
        rank = 0 if seen.learning else seen.wear.rank(seen.limits)
        self.impacts_or_danger_seen = self.condition != "normal" and (
            self.impacts_or_danger_seen
            or rank == 2
            or (rank == 1 and seen.wear.has_impacts(seen.limits))
        )
        return worst_first(findings)

    def _broken_rules(self, seen: Observation) -> list[Detection]:
        rules = seen.build.rules or ()
        self.tuned.follow(rules, seen.limits, self.latches)
        if not (rules or self.tuned.readings):
            return []
        read, cause = partial(ruled.highest, seen), partial(ruled.cause, seen)
        return self.tuned.judge(rules, seen.limits, read, cause)

    def _health(
        self, seen: Observation, findings: list[Finding], sensor: str | None, channel: int
    ) -> Health:
        limits, scores, operating = seen.limits, seen.wear, seen.comparison.state
        if findings:
            health = Health(CONDITIONS[LEVEL_RANKS[findings[0].level]], findings[0].reason)
        elif sensor:
            health = Health("sensor_fault", wording.unjudged("sensor_fault", sensor, []))
        elif self.pace.is_learning(limits):
            health = Health("learning", wording.LEARNING.format(self.pace.count))
        elif operating.counts[channel, OVERALL] < SEEDS:
            health = Health("learning", wording.new_operating_state(operating.rpm))
        elif seen.spell.count and not seen.lasts:
            health = Health("learning", wording.UNCONFIRMED.format(scores.level_db))
        else:
            health = Health("normal", wording.NORMAL.format(max(scores.level_db, 0)))
        health.condition, health.sensor = self.condition, sensor
        health.velocity_mm_s = self.velocity.values[-1]
        health.iso_zone = iso.shown_zone(health.velocity_mm_s, seen.head, limits)
        if not seen.learning:
            health.level_db, health.damage_db = scores.level_db, scores.damage_db
            health.warning_db = limits.bands_db
            if scores.rank(limits, limits.release_share):
                danger_db = scores.level_db + limits.danger_db - scores.damage_db
                health.danger_db = max(danger_db, limits.bands_db)
        return health

    def _unjudged(self, state: State, cause: str, sensor: str | None) -> Judgement:
        """A stop or a sensor fault leaves each finding as it was."""
        reason = wording.unjudged(state, cause, held := self.held())
        return Health(state, reason, condition=self.condition, sensor=sensor), held

    def held(self) -> list[Finding]:
        latches = self.latches.items()
        return worst_first([one.finding(fault, wording.HELD) for fault, one in latches if one.rank])
