"""The default health method: an asset against its own baseline, and against ISO 20816-3.

Wear shows in a few bands, as impacts, or as a line in the envelope spectrum, and can last for
most of a life: that is `abnormal`. A spreading spall lifts the whole spectrum, and comes shortly
before the end: that is `danger`.
"""

from dataclasses import dataclass
from typing import Any

import msgspec

from spallwatch.dsp.levels import BAND_EDGES, VELOCITY, unpack
from spallwatch.models.health import iso
from spallwatch.models.health.baseline import RECENT, SEEDS, Baseline, Rise
from spallwatch.models.health.sensors import Sensors
from spallwatch.schemas.measurement import speed_rpm

CONDITIONS = ("normal", "abnormal", "danger")
ISO_RELEASE = 0.9  # a zone is left a tenth below its limit
ISO_MIN_TURNS = 2  # of the shaft in one window; with fewer, unbalance is not measured
ISO_ASSUMED_RPM = 1200.0  # so without a speed, a window must last 0.1 s


@dataclass(frozen=True)
class Tuning:
    """Set on the six PRONOSTIA learning runs and IMS test 2. `evaluate` moves each by a quarter."""

    bands_db: float = 8.0  # healthy stretches stay under 6, and degraded ones pass 10
    envelope_db: float = (
        7.5  # healthy stretches stay under 5.6; IMS bearing 1 has 10 at snapshot 550
    )
    impulsiveness_db: float = 3.0  # the kurtosis doubles; healthy stretches reach 1.3
    load_db: float = 4.0  # this much of a rise that all bands share is put down to load or speed
    danger_db: float = 7.0  # wear lifts the floor by up to 5; every failure, by 10 or more
    overall_lead_db: float = 9.0  # wear lifts the overall level by up to 13, and danger takes 16
    release: float = 0.6  # a condition ends below this share of its limits
    hold: float = 50  # and after staying there for as long as it has lasted, up to this many
    learning: float = 20  # measurements before the first verdict
    baseline: float = 100  # measurements after which a baseline is fixed


DEFAULT = Tuning()


def health_record(state: str, reason: str, **known: Any) -> dict[str, Any]:
    """A Health record, with null for what is not known."""
    return {"state": state, "reason": reason, **_UNKNOWN, **known}


_UNKNOWN = dict.fromkeys(
    ("level_db", "warning_db", "danger_db", "velocity_mm_s", "iso_zone", "sensor", "damage_db")
)


class Monitor(msgspec.Struct):
    """What is remembered of one bearing. `update` judges its next measurement."""

    baseline: Baseline | None = None
    sensors: Sensors = msgspec.field(default_factory=Sensors)
    velocities: list[float] = []
    judged: int = 0  # measurements of the running machine with a sound channel
    rank: int = 0  # the index of the condition
    flagged: int = 0  # measurements that have called for abnormal or danger
    calm: int = 0  # measurements in a row that have been clear of the condition
    struck: bool = False  # impacts or danger have shown since the bearing was last normal

    def update(self, head: dict, levels: dict, tuning: Tuning = DEFAULT) -> dict[str, Any]:
        """The Health record, but for its running time."""
        names = head["channels"]
        if self.baseline is None or self.baseline.channels != names:
            self.baseline = Baseline.of(names, self.baseline)
        table = unpack(levels)
        rows = table.tolist()
        stopped, faults = self.sensors.check(rows, head, self.baseline, self.rank > 0)
        if stopped:
            return self._unjudged("stopped", f"Stopped: {stopped}.", None)
        sensor = self.sensors.report(faults, names)
        live = [c for c in range(len(names)) if c not in faults]
        if not live:
            return self._unjudged("sensor_fault", f"Sensor fault: {sensor}.", sensor)

        self.judged += 1
        learning = self.judged <= tuning.learning
        at = self.baseline.enter(head["rpm"], head["rate_hz"], head["samples"])
        learns = (learning and not self.struck) or not self.rank
        learn_up_to = int(tuning.baseline) if learns else 0
        mask = sum(1 << c for c in live)
        rises = self.baseline.update(at, table, mask, learn_up_to, not self.struck)
        level, channel = max((_level_db(rise, tuning), c) for c, rise in enumerate(rises))
        damage = max(_damage_db(rise, tuning) for rise in rises)

        velocity = max(rows[c][VELOCITY] for c in live)
        self.velocities = [*self.velocities[1 - RECENT :], velocity]
        steady = sorted(self.velocities)[(len(self.velocities) - 1) // 2]
        iso_class = head["facts"]["iso_class"]

        own = _rank(level, damage, tuning, 1.0)
        impacts = own > 0 and _has_impacts(rises, tuning)
        if own == 2 and self.judged <= tuning.learning / 2 and not (impacts or self.struck):
            self.baseline = Baseline.of(names)  # It was first seen while starting up.
        elif own == 2 or self.struck:
            learning = False  # A failure does not wait for the baseline, and is no run-in.
        own = 0 if learning else own
        own_kept = 0 if learning else _rank(level, damage, tuning, tuning.release)
        by_iso = _iso_rank(steady, iso_class)
        self._move(
            max(own, by_iso), max(own_kept, _iso_rank(steady / ISO_RELEASE, iso_class)), tuning
        )
        if not self.rank:
            self.baseline.recover()
        self.struck = self.rank > 0 and (self.struck or own == 2 or (own == 1 and impacts))

        state = CONDITIONS[self.rank]
        if self.rank:
            findings = []
            if own_kept:
                where = f" on channel {names[channel]}" if len(names) > 1 else ""
                findings.append(_wear(rises[channel], head["rate_hz"], tuning) + where)
            if own_kept == 2 and self.rank == 2:
                findings.append(_spread(rises, tuning))
            if by_iso:
                findings.append(_severity(steady, iso_class))
            if max(own, by_iso) < self.rank:
                findings.append("levels have eased, but not far enough or for long enough")
            if sensor:
                findings.append(sensor)
            reason = f"{state.capitalize()}: {'; '.join(findings)}."
        elif sensor:
            state, reason = "sensor_fault", f"Sensor fault: {sensor}."
        elif learning:
            state = "learning"
            reason = f"Learning the baseline: measurement {self.judged} of {tuning.learning:.0f}."
        elif at.counts[live[0]] < SEEDS:
            state = "learning"
            speed = f"{at.rpm:.0f} rpm" if at.rpm else "the machine as it now runs"
            reason = f"Learning a baseline for {speed}."
        else:
            reason = f"Normal: within {max(level, 0):.1f} dB of its baseline."

        record = health_record(state, reason, condition=CONDITIONS[self.rank], sensor=sensor)
        record["velocity_mm_s"] = velocity
        record["iso_zone"] = _zone(velocity, head)
        if not learning:
            record.update(level_db=level, warning_db=tuning.bands_db, damage_db=damage)
            if own_kept:
                record["danger_db"] = max(level + tuning.danger_db - damage, tuning.bands_db)
        return record

    def _move(self, called_for: int, kept: int, tuning: Tuning) -> None:
        """Go up at once, and down only after a calm stretch. A brief flare is soon forgotten."""
        self.flagged += called_for > 0
        self.rank = max(self.rank, called_for)
        self.calm = self.calm + 1 if kept < self.rank else 0
        if self.calm >= min(max(self.flagged, RECENT), tuning.hold):
            self.rank, self.calm = kept, 0

    def _unjudged(self, state: str, reason: str, sensor: str | None) -> dict[str, Any]:
        if self.rank:
            was = "in danger" if self.rank == 2 else "abnormal"
            reason += f" The bearing was {was} when last measured."
        return health_record(state, reason, condition=CONDITIONS[self.rank], sensor=sensor)


def _signs_db(rise: Rise, tuning: Tuning) -> tuple[float, float, float]:
    """The three signs of wear, each scaled so that its limit falls on that of the bands."""
    shared_db = min(max(rise.floor, 0.0), tuning.load_db)
    if rise.floor - rise.settled > tuning.load_db:
        # A long run-in leaves the baseline too high, and must not hide an abrupt failure.
        shared_db = rise.settled + tuning.load_db
    bands_db = max(rise.bands, rise.knocks) - shared_db
    if _damage_db(rise, tuning) < tuning.danger_db:
        bands_db = min(bands_db, max(rise.unusual_bands, rise.unusual_knocks))
    return (
        bands_db,
        rise.envelope * tuning.bands_db / tuning.envelope_db,
        rise.impulsiveness * tuning.bands_db / tuning.impulsiveness_db,
    )


def _level_db(rise: Rise, tuning: Tuning) -> float:
    return max(_signs_db(rise, tuning))


def _has_impacts(rises: list[Rise], tuning: Tuning) -> bool:
    return any(max(_signs_db(rise, tuning)[1:]) >= tuning.bands_db for rise in rises)


def _damage_db(rise: Rise, tuning: Tuning) -> float:
    return max(rise.floor - rise.settled, max(rise.overall, rise.knocks) - tuning.overall_lead_db)


def _rank(level_db: float, damage_db: float, tuning: Tuning, share: float) -> int:
    if level_db < share * tuning.bands_db:
        return 0
    return 2 if damage_db >= share * tuning.danger_db else 1


def _iso_rank(velocity_mm_s: float, iso_class: str | None) -> int:
    return max("ABCD".index(iso.zone(velocity_mm_s, iso_class)) - 1, 0) if iso_class else 0


def _zone(velocity_mm_s: float, head: dict) -> str | None:
    """None without a class, and where a low reading may be due to too short a window."""
    if not (iso_class := head["facts"]["iso_class"]):
        return None
    zone = iso.zone(velocity_mm_s, iso_class)
    shaft_hz = (speed_rpm(head) or ISO_ASSUMED_RPM) / 60
    turns = shaft_hz * head["samples"] / head["rate_hz"]
    return zone if zone in "CD" or turns >= ISO_MIN_TURNS else None


def _wear(rise: Rise, rate_hz: float, tuning: Tuning) -> str:
    bands, envelope, impulsiveness = signs = _signs_db(rise, tuning)
    notable = min(max(signs), tuning.bands_db)
    found = []
    if bands >= notable and rise.knocks > rise.bands:
        found.append(f"knocks in every window lift the level by {rise.knocks:.0f} dB")
    elif bands >= notable:
        low, high = BAND_EDGES[int(rise.band) : int(rise.band) + 2].tolist()
        found.append(
            f"vibration is {rise.bands:.0f} dB above its baseline, most at "
            f"{low * rate_hz / 2:,.0f}-{high * rate_hz / 2:,.0f} Hz"
        )
    if envelope >= notable:
        found.append(f"regular impacts have lifted an envelope line by {rise.envelope:.0f} dB")
    if impulsiveness >= notable:
        found.append(f"kurtosis is {10 ** (rise.impulsiveness / 10):.1f} times its baseline")
    return ", and ".join(found)


def _spread(rises: list[Rise], tuning: Tuning) -> str:
    rise = max(rises, key=lambda rise: _damage_db(rise, tuning))
    if (floor := rise.floor - rise.settled) >= _damage_db(rise, tuning):
        return f"the whole spectrum has lifted by {floor:.0f} dB, as it does when a spall spreads"
    return (
        f"the overall level is {10 ** (max(rise.overall, rise.knocks) / 20):.0f} times its baseline"
    )


def _severity(velocity_mm_s: float, iso_class: str) -> str:
    zone = iso.zone(velocity_mm_s, iso_class)
    meaning = "severe enough to do damage" if zone == "D" else "too rough for long-term running"
    return f"velocity is {velocity_mm_s:.1f} mm/s RMS, in ISO 20816-3 zone {zone}: {meaning}"
