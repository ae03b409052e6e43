"""rul -> alerts. Its state is also the fleet's latest view."""

from operator import itemgetter, sub

import msgspec
from msgspec.structs import asdict, replace

from spallwatch.agents.stage import Agent
from spallwatch.models import wording
from spallwatch.models.cases import Cases, Change
from spallwatch.models.choice import Models
from spallwatch.models.findings import UNJUDGED, with_findings
from spallwatch.models.replacements import life_after
from spallwatch.models.sources import Both
from spallwatch.schemas.measurement import SECOND_US, digest
from spallwatch.schemas.records import (
    Alert,
    Case,
    Diagnosis,
    Finding,
    FleetRow,
    Health,
    Notice,
    Prognosis,
    Replacement,
    identity,
    subject,
    worst_first,
)
from spallwatch.schemas.vocabulary import LEVEL_OF, ON_A_CASE, ON_A_REPLACEMENT, Level

ROW_TREND_POINTS = 30
TREND_US = 14 * 86_400 * SECOND_US  # long enough to show a bearing that worsens over weeks
RECEIPTS, RECEIPT_US = 8, 600 * SECOND_US  # Whoever sent a command waits for seconds.
REPLACED, GONE = "The bearing was replaced.", "Its signs have gone."
PUT_DOWN = "Its signs have gone, or are now put down to another fault: {}."
RELEARNED = "Its signs do not show against the new baseline."
NEW_BASELINE = "A new baseline was set."


class Former(msgspec.Struct):
    """What was known of the bearing before, for when its replacement is withdrawn."""

    life: int
    case: Case | None
    finding: Finding | None
    trend: list[tuple[int, float]]
    latest: Prognosis | None  # until the next measurement


class Watch(msgspec.Struct):
    cases: Cases = msgspec.field(default_factory=Cases)
    latest: Prognosis | None = None
    trend: list[tuple[int, float]] = []  # time and level in dB
    silent: bool = False  # It stays true after an operator resolves the silence case.
    life: int = 0
    former: Former | None = None
    awaited: list[Replacement] = []
    relearning: bool = False  # An operator has asked for a new baseline.
    receipts: dict[str, tuple[int, str]] = {}  # by notice: its time, and why it was refused
    both: Both = msgspec.field(default_factory=Both)


def step(state: Watch, record: Prognosis | Notice, _: Models) -> list[Alert]:
    if isinstance(record, Prognosis):
        alerts, whole = _await(state, record), state.both.complete(record, state.latest)
        return alerts + [_alert(whole, record, change) for change in _judge(state, whole)]
    refused = record.refused or _refusal(state, record)
    if record.action != "silence":
        older = list(state.receipts.items())[1 - RECEIPTS :]
        state.receipts = dict(older) | {record.id: (record.time, refused)}
    alerts = [_alert(state.latest, record, c) for c in ([] if refused else _obey(state, record))]
    if record.action == "retire":
        state.latest = None
    return alerts


def _await(state: Watch, record: Prognosis) -> list[Alert]:
    """The first measurement after a replacement's time brings that into effect."""
    time, alerts, due = record.head.time, [], []
    if state.awaited:
        due = [one for one in state.awaited if one.time < time]
        state.awaited = [one for one in state.awaited if one.time >= time]
    if due and record.life != state.life:
        for change in _renew(state, record.life, due[0].cause):
            alert = _alert(state.latest, record, change)
            alerts.append(_with_outcome(replace(alert, user=due[0].user), due[0]))
    state.life = record.life
    if state.former:
        state.former.latest, state.former.trend = None, []
    if receipts := state.receipts:
        state.receipts = {key: one for key, one in receipts.items() if time < one[0] + RECEIPT_US}
    return alerts


def _judge(state: Watch, record: Prognosis) -> list[Change]:
    head, health, cases = record.head, record.health, state.cases
    state.latest, state.silent = record, False
    if health.level_db is not None:
        _extend(state.trend, head.time, round(health.level_db, 1))

    def report(about: str, level: Level, why: str) -> list[Change]:
        return cases.report(about, level, why, head.time, digest(head.id, about))

    changes = cases.close("silence", "Measurements arrive again.") + cases.expire(head.time)
    if health.sensor is not None:
        changes += report("sensor", "warning", health.sensor)
    elif health.state != "stopped":  # A machine at rest says nothing of its sensor.
        changes += cases.close("sensor", "The sensor reads soundly again.")

    if health.state in UNJUDGED:
        return changes
    found = {one.fault: (one.level, one.reason) for one in record.findings}
    if health.condition in LEVEL_OF:  # Records stored by 0.1.0 have no findings.
        found.setdefault("bearing", (LEVEL_OF[health.condition], health.reason))
    new = [fault for fault in found if fault not in cases.open]
    for fault in cases.faults():
        # A bearing that was flagged before its baseline was lost has not been seen to recover.
        unseen = fault == "bearing" and health.state == "learning" and not state.relearning
        if fault not in found and not unseen:
            gone = RELEARNED if state.relearning else GONE
            changes += cases.close(fault, PUT_DOWN.format(new[0]) if new else gone)
    state.relearning = False
    for fault, (level, reason) in found.items():
        changes += report(fault, level, reason)
    return changes


def _extend(trend: list[tuple[int, float]], time: int, level_db: float) -> None:
    """Keep a few points, spread about evenly, and always the newest three."""
    trend.append((time, level_db))
    if len(trend) > ROW_TREND_POINTS:
        times = list(map(itemgetter(0), trend))
        gaps = list(map(sub, times[2:-2], times))
        del trend[0 if trend[0][0] < time - TREND_US else 1 + gaps.index(min(gaps))]


def _refusal(state: Watch, notice: Notice) -> str:
    if notice.action not in ON_A_CASE:
        return ""
    if (case := state.cases.find(notice.case)) is None:
        return "" if notice.accepts else wording.CLOSED  # A condition is learned all the same.
    return wording.ESCALATED if (notice.level, case.level) == ("warning", "danger") else ""


def _obey(state: Watch, notice: Notice) -> list[Change]:
    action, cause, cases = notice.action, notice.cause or "", state.cases
    if action == "silence":
        state.silent = True
        return cases.report("silence", "warning", cause, notice.time, notice.id)
    if action in ON_A_REPLACEMENT:
        return _replace(state, notice)
    if action == "rebaseline":
        state.trend, state.relearning = [], True
        if state.latest and state.latest.health.state == "normal":
            state.latest = replace(state.latest, health=Health("learning", NEW_BASELINE))
        return []
    if action == "retire":
        why = cause or "The asset was retired."
        return [c for about in list(cases.open) for c in cases.close(about, why, "resolved")]
    if (case := cases.find(notice.case)) is None:
        return []
    if action == "acknowledge":
        return cases.acknowledge(case, notice.user)
    if action == "mute":
        return cases.mute(case, notice.until, notice.user)
    if action == "unmute":
        return cases.unmute(case)
    cause = f"{wording.outcome(notice.found, notice.done)} {cause}".strip()
    if notice.accepts:
        state.latest = state.latest and _accepted(state.latest, subject(case))
        return cases.close(subject(case), cause, "resolved")
    return cases.resolve(
        case, cause, max(notice.time, state.latest.head.time if state.latest else 0)
    )


def _accepted(latest: Prognosis, fault: str) -> Prognosis:
    """The latest result without that fault's finding."""
    health, others = latest.health, [one for one in latest.findings if one.fault != fault]
    if fault == "bearing":
        health = replace(health, condition="normal", level_db=None, damage_db=None, danger_db=None)
        lines = Diagnosis(fault="unknown", confidence=0.0, reason=wording.ACCEPTED_LINES)
        if latest.diagnosis and latest.diagnosis.fault != "normal":
            latest = replace(latest, diagnosis=lines)
        if latest.rul and latest.rul.basis != "life":
            latest = replace(
                latest, rul=None, no_rul="the bearing's condition was accepted as normal"
            )
    if health.state not in UNJUDGED:
        health = replace(health, state="normal", reason=wording.ACCEPTED)
    return replace(latest, health=with_findings(health, others), findings=others)


def _replace(state: Watch, notice: Notice) -> list[Change]:
    swap = Replacement.of(notice)
    others = [one for one in state.awaited if one.id != swap.id]
    state.awaited = sorted(others + [swap] * notice.awaited, key=lambda one: one.time)
    if (life := life_after(notice, state.life)) == state.life:
        return []
    if state.former and state.former.life == life:
        return _restore(state, state.former, notice)
    former, changes = state.former, _renew(state, life, notice.cause)
    if former and notice.does("correct"):
        state.former = former
    return changes


def _renew(state: Watch, life: int, cause: str | None) -> list[Change]:
    """What was known of the old bearing says nothing of the new one."""
    latest, findings = state.latest, state.latest.findings if state.latest else []
    finding = next((one for one in findings if one.fault == "bearing"), None)
    state.former = Former(state.life, state.cases.open.get("bearing"), finding, state.trend, latest)
    state.life, state.trend = life, []
    if latest:
        others = [one for one in findings if one.fault != "bearing"]
        health = with_findings(Health("learning", REPLACED), others)
        state.latest = replace(latest, diagnosis=None, rul=None, health=health, findings=others)
    return state.cases.close("bearing", cause or REPLACED, "resolved")


def _restore(state: Watch, former: Former, notice: Notice) -> list[Change]:
    state.life, state.former, state.trend = former.life, None, former.trend
    if former.latest:
        state.latest = former.latest
    elif state.latest and former.finding:
        others = [one for one in state.latest.findings if one.fault != "bearing"]
        findings = worst_first([former.finding, *others])
        health = with_findings(state.latest.health, findings)
        state.latest = replace(state.latest, health=health, findings=findings)
    if not (case := former.case):
        return []
    return state.cases.report("bearing", case.level, case.reason, notice.time, notice.id)


def _alert(latest: Prognosis | None, record: Prognosis | Notice, change: Change) -> Alert:
    (event, case), source = change, identity(record)
    alert = Alert(
        id=digest(source.id, case.id, event),
        case=case.id,
        asset=source.asset,
        time=source.time,
        kind=case.kind,
        fault=case.fault,
        event=event,
        level=case.level,
        reason=case.reason,
        muted_until=case.muted_until,
        user=record.user if isinstance(record, Notice) else None,
        facts=source.facts,
        source=source.id,
        features=latest.features if latest else {},
        models=latest.head.models if latest else {},
    )
    if latest:
        if case.kind != "machine":  # A life beside another fault would read as its deadline.
            alert.diagnosis, alert.rul = latest.diagnosis, latest.rul
        alert.register, alert.profile = latest.head.register, latest.profile
        alert.figures, alert.readings = latest.figures, latest.readings
        alert.advice = next((f.advice for f in latest.findings if f.fault == subject(case)), "")
    if isinstance(record, Notice) and event == "resolved":
        if record.does(*ON_A_REPLACEMENT):
            return _with_outcome(alert, Replacement.of(record))
        alert.found, alert.done, alert.work_order = record.found, record.done, record.work_order
    return alert


def _with_outcome(alert: Alert, swap: Replacement) -> Alert:
    found = "bearing" if swap.failed else None
    return replace(alert, found=found, done=wording.SWAPPED, work_order=swap.work_order)


def view(state: Watch) -> FleetRow | None:
    if state.latest is None:
        return None
    known, trend_db = asdict(state.latest), [level for _, level in state.trend]
    head = asdict(known.pop("head"))
    del known["life"], known["fitted_s"], known["indicators"]
    known["receipts"] = {key: refused for key, (_, refused) in state.receipts.items()}
    known |= {"cases": state.cases.open, "silent": state.silent, "awaited": state.awaited}
    return FleetRow(**head, **known, trend_db=trend_db)


AGENT = Agent("alert", step, Watch, view)
