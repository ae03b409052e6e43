"""rul -> alerts. Its state is also the fleet's latest view."""

from typing import Any

import msgspec

from spallwatch.agents.stage import Agent, Models, identity
from spallwatch.models.cases import Cases, Change, Level
from spallwatch.schemas.codec import Record
from spallwatch.schemas.measurement import SECOND_US, digest

LEVELS: dict[str, Level] = {"abnormal": "warning", "danger": "danger"}
# The confidence that raises a case on a diagnosis alone: 1.4 times the evidence that names a fault.
# Vanes and inverters now and then just reach the bar on a healthy machine.
SURE = 0.75
TREND_POINTS = 30
TREND_US = 14 * 86_400 * SECOND_US  # long enough to show a bearing that worsens over weeks


class Watch(msgspec.Struct):
    cases: Cases = msgspec.field(default_factory=Cases)
    latest: dict[str, Any] | None = None  # the last Prognosis
    trend: list[tuple[int, float]] = []  # time and level in dB
    silent: bool = False  # even once its case is resolved
    born_faulty: bool = False  # diagnosed before there was a baseline to compare with


def step(state: Watch, record: Record, _: Models) -> list[Record]:
    changes = _obey(state, record) if record["type"] == "Notice" else _judge(state, record)
    alerts = [_alert(state, record, change) for change in changes]
    if record.get("action") == "retire":
        state.latest = None
    return alerts


def _judge(state: Watch, record: Record) -> list[Change]:
    head, health, cases = record["head"], record["health"], state.cases
    condition, reason = health["state"], health["reason"]
    state.latest, state.silent = record, False
    if health["level_db"] is not None:
        _extend(state.trend, head["time"], round(health["level_db"], 1))

    def report(kind: str, level: Level, why: str) -> list[Change]:
        return cases.report(kind, level, why, head["time"], digest(head["id"], kind))

    changes = cases.close("silence", "Measurements arrive again.") + cases.expire(head["time"])
    if health["sensor"] is not None:
        changes += report("sensor", "warning", health["sensor"])
    elif condition != "stopped":  # A machine at rest says nothing of its sensor.
        changes += cases.close("sensor", "The sensor reads soundly again.")
    fault = record["diagnosis"]["fault"] if record["diagnosis"] else "normal"
    if fault == "normal":
        state.born_faulty = False
    elif fault != "unknown" and condition == "learning":
        state.born_faulty |= record["diagnosis"]["confidence"] >= SURE
    if condition in LEVELS:
        changes += report("bearing", LEVELS[condition], reason)
    elif state.born_faulty and record["diagnosis"] and condition in ("learning", "normal"):
        # Its baseline will hold the fault, so its level alone would never raise or keep a case.
        changes += report("bearing", "warning", record["diagnosis"]["reason"])
    elif condition == "normal":
        changes += cases.close("bearing", reason)
    return changes


def _extend(trend: list[tuple[int, float]], time: int, level_db: float) -> None:
    """Keep a few points, spread about evenly, and always the newest three."""
    trend.append((time, level_db))
    if len(trend) > TREND_POINTS:
        gaps = [after[0] - before[0] for before, after in zip(trend, trend[2:-2], strict=False)]
        del trend[0 if trend[0][0] < time - TREND_US else 1 + gaps.index(min(gaps))]


def _obey(state: Watch, notice: Record) -> list[Change]:
    action, cause, cases = notice["action"], notice["cause"], state.cases
    if action == "silence":
        state.silent = True
        return cases.report("silence", "warning", cause, notice["time"], notice["id"])
    if action == "replace":
        state.trend, state.born_faulty = [], False
        if state.latest:  # What was known of the old bearing says nothing of the new one.
            health = dict.fromkeys(state.latest["health"])
            health |= {"state": "learning", "condition": "normal", "running_s": 0.0}
            health["reason"] = "The bearing was replaced."
            state.latest = state.latest | {"health": health, "diagnosis": None, "rul": None}
        return cases.close("bearing", cause or "The bearing was replaced.", "resolved")
    if action == "retire":
        why = cause or "The asset was retired."
        return [c for kind in list(cases.open) for c in cases.close(kind, why, "resolved")]
    if (case := cases.find(notice["case"])) is None:
        return []  # It closed while the command was on its way.
    if action == "acknowledge":
        return cases.acknowledge(case, notice["user"])
    if action == "mute":
        return cases.mute(case, notice["until"], notice["user"])
    return cases.resolve(case, cause, state.latest["head"]["time"] if state.latest else 0)


def _alert(state: Watch, record: Record, change: Change) -> Record:
    event, case = change
    source, latest = identity(record), state.latest or {}
    head = latest.get("head", {})
    return {
        "type": "Alert",
        "id": digest(source["id"], case.id, event),
        "case": case.id,
        "asset": source["asset"],
        "time": source["time"],
        "kind": case.kind,
        "event": event,
        "level": case.level,
        "reason": case.reason,
        "muted_until": case.muted_until,
        "user": source.get("user"),
        "facts": source["facts"],
        "source": source["id"],
        "features": latest.get("features", {}),
        "diagnosis": latest.get("diagnosis"),
        "rul": latest.get("rul"),
        "register": head.get("register"),
        "models": head.get("models", {}),
    }


def view(state: Watch) -> Record | None:
    if (latest := state.latest) is None:
        return None
    shown = ("features", "health", "diagnosis", "no_diagnosis", "rul", "no_rul")
    row = latest["head"] | {name: latest[name] for name in shown}
    return row | {
        "trend_db": [level for _, level in state.trend],
        "cases": state.cases.open,
        "silent": state.silent,
    }


AGENT = Agent("alert", source="rul", step=step, sink="alerts", state=Watch, view=view)
