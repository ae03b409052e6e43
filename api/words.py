"""Results in plain words, for the terminal, the pages, the reports and notifications."""

from collections.abc import Container, Sequence
from typing import Literal

from spallwatch.models.wording import bearing_advice
from spallwatch.schemas.records import (
    Alert,
    Diagnosis,
    Finding,
    FleetRow,
    Health,
    Notice,
    Prognosis,
    Rul,
    subject,
)
from spallwatch.schemas.vocabulary import PARTS, AlertKind, Defect, State

# A Health's states, and four that follow from the cases, the register and the pipeline.
ShownState = Literal[State, "defect", "silent", "unheard", "stale"]

# Worst first.
STATES: dict[ShownState, str] = {
    "danger": "Danger",
    "abnormal": "Abnormal",
    "defect": "Defect found",
    "sensor_fault": "Sensor fault",
    "silent": "Silent",
    "unheard": "Never heard",
    "stale": "Out of date",
    "learning": "Learning",
    "stopped": "Stopped",
    "normal": "Normal",
}
RANKS = {state: rank for rank, state in enumerate(STATES)}
WORN: tuple[ShownState, ...] = ("danger", "abnormal")

DEFECTS: dict[Defect, str] = {
    "outer": "Outer race",
    "inner": "Inner race",
    "ball": "Rolling element",
    "cage": "Cage",
    "unknown": "Not identified",
    "normal": "No defect seen",
}
SHORT_ID = 10  # digits of a case's id that are shown; a million cases rarely share them
IMMINENT_S = 3600  # too soon to plan for
# A duration is given in the largest unit that fits into it twice.
_UNITS = (("years", 31_557_600), ("months", 2_629_800), ("days", 86_400), ("h", 3600), ("min", 60))


def states(
    health: Health, open_cases: Container[AlertKind], silent: bool = False
) -> tuple[ShownState, ...]:
    """All that apply, worst first. A stop, a bad sensor or a silence never hides a worn bearing."""
    found: set[ShownState] = {health.state}
    if health.condition in WORN:
        found.add(health.condition)
    if "bearing" in open_cases and found.isdisjoint(WORN):
        found.add("defect")  # The defect was there while the baseline was learned.
    if "sensor" in open_cases or health.sensor:
        found.add("sensor_fault")
    if silent:
        found.add("silent")
    if len(found) > 1:
        found -= {"normal", "learning"}
    return tuple(sorted(found, key=RANKS.__getitem__))


def duration(seconds: float, *, whole: bool = False) -> str:
    """As "3.5 days" or "40 min"."""
    unit, length = next(((u, n) for u, n in _UNITS if seconds >= 2 * n), ("s", 1))
    count = seconds / length
    return f"{count:.2g} {unit}" if count < 10 and not whole else f"{count:,.0f} {unit}"


def remaining(rul: Rul) -> str:
    return duration(rul.seconds) + (f" ({band(rul)})" if band(rul) else "")


def band(rul: Rul) -> str:
    """Empty for the paper's ELM, which gives no interval."""
    return f"{duration(rul.low)} to {duration(rul.high)}" if rul.low < rul.high else ""


def reason(text: str) -> str:
    """A reason without the state at its start, for where the state is shown beside it."""
    label, _, rest = text.partition(": ")
    return sentence(rest if label in STATES.values() else text)


def plain(text: str) -> str:
    """Users' text with control characters escaped, as \\x1b, so that it is safe to print."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("." if text[-1:].isalnum() else "")


def fault(diagnosis: Diagnosis) -> str:
    return ", ".join(filter(None, (DEFECTS[diagnosis.fault], diagnosis.severity)))


def next_steps(
    prognosis: Prognosis | FleetRow | None, shown: Sequence[ShownState] = ()
) -> list[str]:
    """What to do about an asset. The states `shown`, if given, replace its Health's."""
    if prognosis is None:
        return ["Check that the sensor or its gateway sends under exactly this asset's name."]
    health, diagnosis, rul = prognosis.health, prognosis.diagnosis, prognosis.rul
    shown, condition = shown or [health.state], health.condition
    steps, bearing = [], bearing_advice(health, diagnosis)
    if "silent" in shown:
        steps.append("Check the sensor's power, its gateway and the network.")
    if "stale" in shown:
        steps.append("Run `spallwatch status`: the pipeline is not keeping this asset up to date.")
    if "sensor_fault" in shown or health.sensor:
        steps.append("Check the sensor's mounting, cable and range, then measure again.")
    steps += bearing[:1]
    if rul and condition in WORN and rul.low < IMMINENT_S:
        steps.append("It may fail within the hour: stop the machine if that can be done safely.")
    elif rul and condition in WORN:
        early = ", the early end of the estimate" if band(rul) else ""
        steps.append(f"Plan the replacement within {duration(rul.low)} of running{early}.")
    steps += bearing[1:] + [one.advice for one in prognosis.findings if one.fault != "bearing"]
    if "stopped" in shown:
        steps.append("Measure again while the machine runs.")
    elif "learning" in shown:
        steps.append("Keep measuring: a rise can be judged only against a baseline.")
    elif not steps:
        steps.append("No action is needed. Keep measuring.")
    facts = (prognosis.head if isinstance(prognosis, Prognosis) else prognosis).facts
    if prognosis.no_diagnosis and not facts.orders and facts.method != "paper":
        steps.append("Give the bearing's type and the shaft speed, so that a defect can be named.")
    return steps


def headline(state: State, diagnosis: Diagnosis | None) -> str:
    """A recording's verdict. It names any defect, since a short recording stays in `learning`."""
    said = STATES[state].lower()
    if diagnosis and diagnosis.fault in PARTS:
        named = f"bearing fault ({fault(diagnosis).lower()})"
        return named if state in ("learning", "normal") else f"{said}, {named}"
    if state != "learning":
        return said
    if diagnosis and diagnosis.fault == "normal":
        return "no bearing fault found, but too short to show a trend"
    return "too short to judge against its own past"


def finding(found: Finding) -> str:
    return f"{found.fault.capitalize()} {found.level}. {reason(found.reason)}"


def change(alert: Alert) -> str:
    """As "bearing warning raised"."""
    return f"{subject(alert)} {alert.level} {alert.event}"


def event(alert: Alert) -> str:
    """An alert's heading."""
    return "Escalated to danger" if alert.event == "escalated" else change(alert).capitalize()


def replacement(notice: Notice) -> str:
    why = "It had failed." if notice.failed else "It was changed early."
    return f"{why} {notice.cause or ''}".rstrip()


def ago(seconds: float) -> str:
    if seconds < 120:
        return "just now" if seconds < 60 else "1 min ago"
    return f"{duration(seconds, whole=True)} ago"
