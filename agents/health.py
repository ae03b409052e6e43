"""features -> health -> states"""

import msgspec
import numpy as np

from spallwatch.agents.stage import Agent, Models
from spallwatch.models.health.monitor import DEFAULT, Monitor, Tuning
from spallwatch.models.health.running import RunningTime
from spallwatch.models.papers.inputs import value
from spallwatch.models.papers.thresholds import PaperRule
from spallwatch.schemas.codec import Record

MAIN_FEATURES = ("rms", "kurtosis", "peak", "crest_factor")


class State(msgspec.Struct):
    monitor: Monitor = msgspec.field(default_factory=Monitor)
    rule: PaperRule = msgspec.field(default_factory=PaperRule)
    running: RunningTime = msgspec.field(default_factory=RunningTime)


def step(state: State, record: Record, models: Models, tuning: Tuning = DEFAULT) -> list[Record]:
    if record["type"] == "Notice":
        if record["action"] == "replace":
            state.monitor, state.rule, state.running = Monitor(), PaperRule(), RunningTime()
        return [record]

    head = record["head"]
    names = list(MAIN_FEATURES)
    for role in ("tree", "elm", "vote"):
        if artefact := models.choose(role, head):
            names += artefact.inputs
    features = {name: value(record, name) for name in names}

    if head["facts"]["method"] == "paper":
        health = _by_the_paper(state.rule, head, features, models)
    else:
        health = state.monitor.update(head, record["levels"], tuning)
    window_s = head["samples"] / head["rate_hz"]
    state.running.update(head["time"], window_s, health["state"] != "stopped")
    health["running_s"] = state.running.seconds
    carried = {"head": head, "features": features, "envelope": record["envelope"]}
    return [{"type": "States", "health": health, **carried}]


def _by_the_paper(
    rule: PaperRule, head: Record, features: dict[str, float], models: Models
) -> Record:
    """The thresholds, or the C4.5 tree where one was trained for such measurements."""
    health = rule.update(features["rms"])
    if tree := models.choose("tree", head):
        (state,) = tree.model.predict(np.array([[features[name] for name in tree.inputs]]))
        reason = f"The C4.5 tree says {state}. By the thresholds: {health['reason']}"
        health.update(state=state, condition=state, reason=reason)
    return health


AGENT = Agent("health", source="features", step=step, sink="states", state=State)
