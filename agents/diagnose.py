"""states -> diagnose -> diagnoses"""

import msgspec
import numpy as np

from spallwatch.agents.stage import Agent, Models
from spallwatch.models.artefact import Artefact
from spallwatch.models.diagnosis import verdict as diagnosis
from spallwatch.models.diagnosis.family import FAULTS
from spallwatch.models.diagnosis.spectra import Evidence
from spallwatch.models.papers.poll import Poll
from spallwatch.schemas.codec import Record
from spallwatch.schemas.limits import check_rate
from spallwatch.schemas.measurement import speed_rpm

IDLE = {"stopped": "The machine is stopped.", "sensor_fault": "The sensor is at fault."}


class State(msgspec.Struct):
    evidence: Evidence = msgspec.field(default_factory=Evidence)
    poll: Poll = msgspec.field(default_factory=Poll)
    latest: Record | None = None  # stands while there is nothing to judge


def step(state: State, record: Record, models: Models) -> list[Record]:
    if record["type"] == "Notice":
        if record["action"] == "replace":
            state.evidence, state.poll, state.latest = Evidence(), Poll(), None
        return [record]

    head, health = record["head"], record["health"]
    vote = models.choose("vote", head)
    missing = None if vote else _missing(head)
    if missing:
        state.latest = found = None
    elif health["state"] == "stopped" and not (state.latest or vote):
        found = _if_turning(state.evidence, record)
    elif health["state"] in IDLE:
        found = state.latest or diagnosis.unknown(IDLE[health["state"]])
    elif vote:
        state.latest = found = _by_vote(state.poll, vote, record["features"])
    else:
        if state.latest is None:
            state.evidence = Evidence()  # what was gathered while it seemed to stand still
        state.latest = found = _by_envelope(state.evidence, record)
    carried = {"head": head, "features": record["features"], "health": health}
    return [{"type": "Diagnoses", "diagnosis": found, "no_diagnosis": missing, **carried}]


def _missing(head: Record) -> str | None:
    if head["facts"]["method"] == "paper":
        return (
            "The paper's method needs a vote trained for this kind of machine, sample rate and "
            "window length."
        )
    needs = ["the shaft speed"] * (speed_rpm(head) is None)
    needs += ["the bearing's type or defect orders"] * (len(head["facts"]["orders"] or ()) != 4)
    return f"A diagnosis needs {' and '.join(needs)}." if needs else None


def _by_envelope(evidence: Evidence, record: Record) -> Record:
    head, health = record["head"], record["health"]
    rpm, orders = speed_rpm(head) or 0.0, head["facts"]["orders"]
    check_rate(head["rate_hz"])
    seconds = head["samples"] / head["rate_hz"]
    if record["envelope"] is None or not rpm:
        return diagnosis.unknown(IDLE["stopped"])
    if reason := diagnosis.unresolvable(head["rate_hz"], seconds, rpm, orders):
        return diagnosis.unknown(reason)
    evidence.add(record["envelope"], rpm, seconds, orders)
    # An ISO zone alone flags a machine too, but sets no danger level and is no rise.
    risen = health["state"] in ("abnormal", "danger") and health["danger_db"] is not None
    found = diagnosis.diagnose(evidence, rpm, risen)
    if found["fault"] in FAULTS and risen:
        found["severity"] = diagnosis.severity(health)
    return found


def _if_turning(evidence: Evidence, record: Record) -> Record:
    """An asset that was always too quiet to count as running may only be scaled wrongly."""
    found = _by_envelope(evidence, record)
    # A speed comes only from shaft harmonics or defect lines, and either shows that it turns.
    return found if found["rpm"] else diagnosis.unknown(IDLE["stopped"])


def _by_vote(poll: Poll, vote: Artefact, features: dict[str, float]) -> Record:
    (decision,) = vote.model.predict(np.array([[features[name] for name in vote.inputs]]))
    return poll.add(vote.version, decision)


AGENT = Agent("diagnose", source="states", step=step, sink="diagnoses", state=State)
