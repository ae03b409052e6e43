"""The methods that an asset may be judged by: each is one choice for each stage."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spallwatch.models.choice import Models
from spallwatch.models.diagnosis.verdict import missing_facts
from spallwatch.models.health.monitor import Monitor
from spallwatch.models.limits import Limits
from spallwatch.models.papers.thresholds import PaperRule
from spallwatch.models.rul.trend import DamageTrend
from spallwatch.schemas.records import Build, Diagnoses, Head, Rul
from spallwatch.schemas.vocabulary import Method

Judge = Monitor | PaperRule


class Choices(NamedTuple):
    judge: type[Judge]  # of the asset's health
    no_diagnosis: Callable[[Head, Build], str | None]  # why there is none, where no vote serves
    estimate: Callable[[DamageTrend, Diagnoses, Models, Limits], Rul | None]
    no_rul: str


def _by_trend(trend: DamageTrend, record: Diagnoses, models: Models, limits: Limits) -> Rul | None:
    life = models.choose("life", record.head)
    return trend.estimate(life.model if life else None, limits, overall=bool(record.readings))


def _by_elm(_: DamageTrend, record: Diagnoses, models: Models, __: Limits) -> Rul | None:
    """The ELM's answer, held within the lives that it was trained on. It has no interval."""
    if (elm := models.choose("elm", record.head)) is None:
        return None
    x = np.array([[record.features[name] for name in elm.inputs]])
    seconds = float(np.clip(elm.model.predict(x)[0], *elm.model.target_range))
    return Rul(seconds, seconds, seconds, "elm")


_NO_TREND = "the bearing shows no trend of its own, and its kind of machine has no life model"
_NO_ELM = "no ELM was trained for this kind of machine, sample rate and window"
_NO_VOTE = (
    "The paper's method needs a vote trained for this kind of machine, sample rate and "
    "window length."
)
CHOICES: dict[Method, Choices] = {
    "default": Choices(Monitor, missing_facts, _by_trend, _NO_TREND),
    "paper": Choices(PaperRule, lambda *_: _NO_VOTE, _by_elm, _NO_ELM),
}
