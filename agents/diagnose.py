"""states -> diagnose -> diagnoses"""

import msgspec
import numpy as np

from spallwatch.agents.stage import Agent
from spallwatch.models.choice import Models
from spallwatch.models.diagnosis.evidence import examine
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.diagnosis.spectra import AveragedSpectra
from spallwatch.models.diagnosis.usual import Usual
from spallwatch.models.diagnosis.verdict import Judgement, judge, severity, too_short, unknown
from spallwatch.models.findings import ANY_PART, Verdict
from spallwatch.models.limits import Limits, limits_with
from spallwatch.models.methods import CHOICES
from spallwatch.models.papers.poll import Poll
from spallwatch.models.replacements import life_after
from spallwatch.models.wording import ACCEPTED_LINES, NO_WAVEFORM, OLD_BEARING
from spallwatch.schemas.records import Diagnoses, Diagnosis, Notice, States
from spallwatch.schemas.vocabulary import PARTS

IDLE = {"stopped": "The machine is stopped.", "sensor_fault": "The sensor is at fault."}
RISEN = "The vibration has risen, but shows no family of this bearing's defect lines."


class Memory(msgspec.Struct):
    spectra: AveragedSpectra = msgspec.field(default_factory=AveragedSpectra)
    usual: Usual = msgspec.field(default_factory=Usual)
    poll: Poll = msgspec.field(default_factory=Poll)
    verdict: Verdict = msgspec.field(default_factory=Verdict)
    latest: Diagnosis | None = None  # stands while there is nothing to judge, as does the next
    damaged: float | None = None
    life: int = 0
    former: tuple[int, Usual, Verdict] | None = None  # for when a replacement is withdrawn

    def follow(self, life: int, corrected: bool = False) -> None:
        """Another bearing is taken to be in place."""
        former, fresh = self.former, Memory(life=life, former=(self.life, self.usual, self.verdict))
        if former and former[0] == life:
            fresh = Memory(life=life, usual=former[1], verdict=former[2])
        elif former and corrected:
            fresh.former = former
        for name in Memory.__struct_fields__:
            setattr(self, name, getattr(fresh, name))


def _obey(state: Memory, notice: Notice) -> None:
    if (life := life_after(notice, state.life)) != state.life:
        state.follow(life, notice.does("correct"))
    elif notice.does("rebaseline"):
        state.usual, state.verdict = Usual(), Verdict()
    elif notice.accepts and notice.case == "bearing":
        state.verdict.accept()
        if state.latest and state.latest.fault != "normal":
            state.latest, state.damaged = unknown(ACCEPTED_LINES), 0.0


def step(state: Memory, record: States | Notice, models: Models) -> list[Diagnoses | Notice]:
    if isinstance(record, Notice):
        _obey(state, record)
        return [record]

    if record.life != state.life:
        state.follow(record.life)
    if record.readings:
        same = record.features, record.health, None, NO_WAVEFORM, record.findings
        return [Diagnoses(record.head, *same, **record.passed_on())]
    head, health, limits = record.head, record.health, limits_with(record.profile.limits)
    vote = models.choose("vote", head)
    missing = None if vote else CHOICES[head.facts.method].no_diagnosis(head, record.build)
    found: Diagnosis | None
    if not vote and head.facts.method == "paper":
        state.latest, state.damaged = found, damaged = None, None
    elif health.state == "stopped" and not (state.latest or vote):
        # An asset that was always too quiet to count as running may only be scaled wrongly. A
        # speed comes only from shaft harmonics or defect lines, and either shows that it turns.
        found, damaged, _ = _by_envelope(state, record, limits)
        if not found.rpm:
            found, damaged = unknown(IDLE["stopped"]), None
    elif health.reason == OLD_BEARING:
        found, damaged = unknown(OLD_BEARING), None
    elif health.state in IDLE:
        found, damaged = state.latest or unknown(IDLE[health.state]), state.damaged
    elif vote:
        (decision,) = vote.model.predict(np.array([[record.features[n] for n in vote.inputs]]))
        found, damaged = state.poll.add(vote.version, decision, limits), None
        if found.fault in PARTS and state.verdict.excuses({found.fault: 1.0}, health, limits):
            found = unknown(ACCEPTED_LINES)
        state.latest, state.damaged = found, damaged
    else:
        if state.latest is None:
            state.spectra = AveragedSpectra()  # Drop what was gathered while it seemed stopped.
        found, damaged, signs = _by_envelope(state, record, limits)
        if signs is not None:
            state.usual.learn(signs, state.spectra, limits)
            named = dict(zip((*PARTS, ANY_PART), signs.tolist(), strict=False))
            if state.verdict.excuses(named, health, limits) and found.fault != "normal":
                found, damaged = unknown(ACCEPTED_LINES), 0.0
        state.latest, state.damaged = found, damaged

    # Without the facts there is no diagnosis, but a finding still needs its reason.
    told = unknown(found.reason) if missing and found else found
    health, findings = state.verdict.update(record, told, damaged, limits)
    found = None if missing else found
    return [
        Diagnoses(head, record.features, health, found, missing, findings, **record.passed_on())
    ]


def _by_envelope(state: Memory, record: States, limits: Limits) -> Judgement:
    head, known = record.head, Known.of(record.head, record.build)
    if record.envelope is None:
        return Judgement(unknown(IDLE["stopped"]))
    seconds = head.samples / head.rate_hz
    if reason := too_short(seconds, known.rpm, limits):
        return Judgement(unknown(reason))
    state.spectra.add(record.envelope, known.rpm, seconds, limits, head.time)
    risen_to = severity(record.health)
    evidence = examine(state.spectra, known)
    judged = judge(evidence, state.spectra, known, state.usual, risen_to is not None, limits)
    found = judged.diagnosis
    if found.fault in PARTS:
        found.severity = risen_to
    elif found.fault == "normal" and risen_to:
        found.fault, found.confidence, found.reason = "unknown", 0.0, RISEN
    return judged


AGENT = Agent("diagnose", step, Memory)
