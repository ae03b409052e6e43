"""features -> health -> states"""

from spallwatch.agents.stage import Agent
from spallwatch.dsp.figures import figures
from spallwatch.models.choice import Models
from spallwatch.models.health.monitor import Monitor
from spallwatch.models.limits import limits_with
from spallwatch.models.papers.inputs import value
from spallwatch.models.position import Position
from spallwatch.schemas.records import Features, Notice, Reading, States

MAIN_FEATURES = ("rms", "kurtosis", "peak", "crest_factor")
_FEATURE_OF = {"acceleration_rms": "rms", "acceleration_peak": "peak"}
_FEATURE_OF |= {"kurtosis": "kurtosis", "crest_factor": "crest_factor"}


def step(state: Position, record: Features | Notice, models: Models) -> list[States | Notice]:
    if isinstance(record, Notice):
        return [state.obey(record)]

    head, limits = record.head, limits_with(record.profile.limits)
    if record.readings:
        health, findings = state.judge_readings(record, limits)
        told = record.passed_on()
        told.update(life=state.life, fitted_s=state.fitted_s)
        return [States(head, _features_of(record.readings), health, None, findings, **told)]
    features = {name: float(record.raw[0][name]) for name in MAIN_FEATURES}
    for role in ("tree", "elm", "vote"):
        if artefact := models.choose(role, head):
            features |= {name: value(record, name) for name in artefact.inputs}

    health, findings, judge = state.judge(record, models, limits)
    more = record.passed_on()
    more.update(life=state.life, fitted_s=state.fitted_s)
    more["figures"] = figures(head.channels, record.raw, record.levels)
    more["shaft_rpm"] = judge and judge.shaft_rpm
    if isinstance(judge, Monitor):
        more["indicators"], judge.measured = judge.measured, None
    return [States(head, features, health, record.envelope if judge else None, findings, **more)]


def _features_of(readings: list[Reading]) -> dict[str, float]:
    """The main features that are among them, each from its first channel."""
    return {name: one.value for one in readings[::-1] if (name := _FEATURE_OF.get(one.quantity))}


AGENT = Agent("health", step, Position)
