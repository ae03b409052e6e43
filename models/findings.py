"""An asset's findings, once the diagnosis has had its say."""

import msgspec
from msgspec.structs import replace

from spallwatch.models import wording
from spallwatch.models.health.accepted import EXPLAINED
from spallwatch.models.health.detection import UNDECIDED, Detection
from spallwatch.models.health.latch import LEVEL_RANKS, Latch
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Diagnosis, Finding, Health, States, worst_first
from spallwatch.schemas.vocabulary import CONDITIONS, PARTS, Level

ANY_PART = "any"  # names the sign of a family that fits no one part
UNJUDGED = ("stopped", "sensor_fault")


class Verdict(msgspec.Struct):
    """The bearing's finding by the diagnosis, which needs no baseline and so no rise."""

    latch: Latch = msgspec.field(default_factory=Latch)
    evidence: str = ""  # as last seen
    shown: dict[str, float] = {}  # the highest that each sign has been during the finding
    accepted: dict[str, float] = {}  # the same, of false alarms
    averaged: int = 0  # windows of the accepted condition that the spectra have taken in

    def accept(self) -> None:
        self.accepted, self.shown = _highest(self.accepted, self.shown), {}
        self.averaged, self.latch = self.latch.flagged, Latch()

    def excuses(self, signs: dict[str, float], health: Health, limits: Limits) -> bool:
        """Whether the signs, each 1 at its limit, are a false alarm's. Call it before `update`.

        A line's depth has a ceiling, so a defect that gets worse may show only in the levels.
        """
        self.shown = _highest(self.shown, signs) if self.latch.rank else signs
        if not self.accepted or self.latch.rank or health.condition != "normal":
            return False
        # A family may be put down to a part in one window, and to none in the next.
        unnamed = self.accepted.get(ANY_PART, 0)
        known = {name: max(self.accepted.get(name, 0), unnamed) for name in signs}
        known[ANY_PART] = max(self.accepted.values())
        same = {name: sign for name, sign in signs.items() if known[name] >= limits.grown_share}
        if self.averaged < 2 * limits.memory_windows and max(same.values(), default=0) >= 1:
            # The lines go on deepening until the windows from before them have left the average.
            self.averaged, self.accepted = self.averaged + 1, _highest(self.accepted, same)
            known |= same
        return all(sign < max(limits.growth * known[name], 1) for name, sign in signs.items())

    def update(
        self, record: States, diagnosis: Diagnosis | None, damaged: float | None, limits: Limits
    ) -> tuple[Health, list[Finding]]:
        """`damaged` is the chance of damage to any part, or None where the signal cannot tell."""
        health, findings, eased = record.health, record.findings, True
        if health.state not in UNJUDGED:
            if damaged is None:
                damaged = diagnosis.confidence if diagnosis and diagnosis.fault in PARTS else 0.0
            if diagnosis and damaged >= UNDECIDED:
                self.evidence = diagnosis.reason
            detections = self._detect(record, damaged, limits)
            _, eased = self.latch.update("bearing", detections, record.head.time, limits)
        if not (self.latch.rank or findings):
            return health, findings

        if self.latch.rank > CONDITIONS.index(health.condition):
            said = [self.evidence.rstrip(".")]
            if self.latch.rank == 2 and health.damage_db is not None:
                said.append(wording.PHRASES["floor"].format(health.damage_db))
            reason = wording.reason(self.latch.rank, said + [wording.EASED] * eased)
            own = self.latch.finding(
                "bearing", wording.HELD if health.state in UNJUDGED else reason
            )
            findings = [own, *(one for one in findings if one.fault != "bearing")]
            health = replace(health, condition=CONDITIONS[self.latch.rank])
        if self.latch.rank:
            findings = [
                one for one in findings if one.fault not in EXPLAINED or _worse(one, health)
            ]
        findings = worst_first([_advised(one, diagnosis) for one in findings])
        return with_findings(health, findings), findings

    def _detect(self, record: States, damaged: float, limits: Limits) -> list[Detection]:
        """A defect is in danger once the spectrum has lifted, if no other fault has lifted it."""
        health, share = record.health, limits.release_share
        if not self.latch.rank and damaged / UNDECIDED < min(share, 1):
            return []
        others = any(one.fault not in ("bearing", *EXPLAINED) for one in record.findings)
        rise = (health.level_db or 0) / (health.warning_db or 1)
        danger = 0.0 if others else min(rise, (health.damage_db or 0) / limits.danger_db)
        strengths: dict[Level, float] = {"warning": damaged / UNDECIDED}
        if self.latch.rank:  # It stays while the level does, since a worn spall's impacts fade.
            strengths["warning"] = max(strengths["warning"], 0 if others else min(rise, 0.99))
        if self.latch.rank or damaged >= UNDECIDED:
            strengths["danger"] = danger
        confidence = max(damaged, UNDECIDED)
        return [
            Detection("bearing", level, {level: strength}, None, confidence, strength < 1)
            for level, strength in strengths.items()
            if strength >= share
        ]


def with_findings(health: Health, findings: list[Finding]) -> Health:
    """The state of a machine that could be judged is that of its worst finding."""
    if not findings or health.state in UNJUDGED:
        return health
    worst = findings[0]
    return replace(health, state=CONDITIONS[LEVEL_RANKS[worst.level]], reason=worst.reason)


def _highest(one: dict[str, float], other: dict[str, float]) -> dict[str, float]:
    return one | {name: max(sign, one.get(name, sign)) for name, sign in other.items()}


def _worse(finding: Finding, health: Health) -> bool:
    return LEVEL_RANKS[finding.level] > CONDITIONS.index(health.condition)


def _advised(finding: Finding, diagnosis: Diagnosis | None) -> Finding:
    if finding.fault != "bearing":
        return finding
    return replace(finding, advice=wording.bearing_advice(finding.level, diagnosis))
