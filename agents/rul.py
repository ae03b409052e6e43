"""diagnoses -> rul"""

import msgspec
import numpy as np

from spallwatch.agents.stage import Agent, Models
from spallwatch.models.rul.trend import DEFAULT, Trend, Tuning
from spallwatch.schemas.codec import Record

NO_BASIS = "the bearing shows no trend of its own, and its kind of machine has no life model"


class State(msgspec.Struct):
    trend: Trend = msgspec.field(default_factory=Trend)


def step(state: State, record: Record, models: Models, tuning: Tuning = DEFAULT) -> list[Record]:
    if record["type"] == "Notice":
        if record["action"] == "replace":
            record = record | {"life_s": state.trend.age_s}
            state.trend = Trend()
        return [record]

    state.trend.update(record["health"], tuning)
    if record["head"]["facts"]["method"] == "paper":
        rul, no_rul = _by_the_paper(record, models)
    else:
        life = models.choose("life", record["head"])
        rul, no_rul = state.trend.estimate(life.model if life else None, tuning), NO_BASIS
    return [record | {"type": "Prognosis", "rul": rul, "no_rul": None if rul else no_rul}]


def _by_the_paper(record: Record, models: Models) -> tuple[Record | None, str | None]:
    """The ELM's answer, held within the lives that it was trained on. It has no interval."""
    if (elm := models.choose("elm", record["head"])) is None:
        return None, "no ELM was trained for this kind of machine, sample rate and window"
    x = np.array([[record["features"][name] for name in elm.inputs]])
    seconds = float(np.clip(elm.model.predict(x)[0], *elm.model.target_range))
    return {"seconds": seconds, "low": seconds, "high": seconds, "basis": "elm"}, None


AGENT = Agent("rul", source="diagnoses", step=step, sink="rul", state=State)
