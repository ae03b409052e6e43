"""The reason and the advice of each finding, and the reasons of the states without one."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from spallwatch.schemas.records import Diagnosis, Finding, Head, Health
from spallwatch.schemas.vocabulary import Condition, State

PHRASES = {
    "bands": "vibration is {:.0f} dB above its baseline, most at {:,.0f}-{:,.0f} Hz",
    "knocks": "knocks in every window lift the level by {:.0f} dB",
    "envelope": "regular impacts have lifted an envelope line by {:.0f} dB",
    "kurtosis": "kurtosis is {:.1f} times its baseline",
    "floor": "the whole spectrum has lifted by {:.0f} dB, as it does when a spall spreads",
    "overall": "the overall level is {:.0f} times its baseline",
    "zone C": "velocity is {:.1f} mm/s RMS, in ISO 20816-3 zone C: too rough for long-term running",
    "zone D": "velocity is {:.1f} mm/s RMS, in ISO 20816-3 zone D: severe enough to do damage",
}
EASED = "levels have eased, but not far enough or for long enough"
HELD = "It was found when the machine was last measured."
LEARNING = "Learning the baseline: measurement {} of {:.0f}."
NORMAL = "Normal: within {:.1f} dB of its baseline."

ADVICE = {
    "lubrication": "Grease the bearing or check its oil, then measure again.",
    "unbalance": "Clean the rotor, then balance it.",
    "misalignment": "Check the coupling and the feet, then align the shafts.",
    "looseness": "Check the bolts, the base and the bearing's fit.",
    "belt": "Check the belt's tension and wear, and the pulleys.",
    "gear": "Inspect the gear's teeth and its oil.",
    "cavitation": "Check the suction: its level, valves and strainer.",
    "temperature": "Check the lubricant, the cooling and the load.",
    "unexplained": "Confirm the rise at the machine, and look for what has changed.",
}
CAUSES = {
    "outer": "Check the housing's fit, the alignment and the load, which mark an outer race.",
    "inner": "Check the fit on the shaft and the balance, which mark an inner race.",
    "ball": "Check the lubricant for dirt and metal, which mark the rolling elements.",
    "cage": "Check lubrication and alignment. A damaged cage can break with little warning.",
}


def reason(
    condition: Condition,
    signs: Iterable[tuple[Mapping[str, Any], str | None]],
    head: Head,
    eased: bool,
    sensor: str | None,
) -> str:
    """A finding's reason, from the evidence and the channel of each detection."""
    clauses = []
    for evidence, channel in signs:
        where = f" on channel {channel}" if channel and len(head.channels) > 1 else ""
        clauses.append(", and ".join(_phrase(*item) for item in evidence.items()) + where)
    clauses += filter(None, (EASED * eased, sensor))
    return f"{condition.capitalize()}: {'; '.join(clauses)}."


def _phrase(name: str, numbers: float | tuple[float, ...]) -> str:
    if isinstance(numbers, tuple) or name in PHRASES:
        return PHRASES[name].format(*numbers if isinstance(numbers, tuple) else [numbers])
    return f"{name} is {numbers:.0f} dB above its baseline"


def new_operating_state(rpm: float | None) -> str:
    return f"Learning a baseline for {f'{rpm:.0f} rpm' if rpm else 'the machine as it now runs'}."


def unjudged(state: State, cause: str, condition: Condition) -> str:
    """The reason of a stop or a sensor fault."""
    was = {"abnormal": "abnormal", "danger": "in danger"}.get(condition)
    label = "Stopped" if state == "stopped" else "Sensor fault"
    return f"{label}: {cause}." + (f" The bearing was {was} when last measured." if was else "")


def advised(findings: list[Finding], health: Health, diagnosis: Diagnosis | None) -> list[Finding]:
    """The findings, each with the advice that fits what is known so far."""
    if not findings:
        return findings
    bearing = " ".join(bearing_advice(health, diagnosis))
    return [replace(one, advice=ADVICE.get(one.fault, bearing)) for one in findings]


def bearing_advice(health: Health, diagnosis: Diagnosis | None) -> list[str]:
    """What to do about the bearing, if anything, then what may have damaged a named part."""
    causes = [CAUSES[diagnosis.fault]] if diagnosis and diagnosis.fault in CAUSES else []
    if health.iso_zone in ("C", "D") and not (health.risen or causes):
        step = "Check balance, alignment and looseness: the whole machine vibrates too much."
    elif health.condition == "danger":
        step = "Inspect the bearing now, and replace it at the first safe stop."
    elif health.condition == "abnormal":
        step = "Confirm the rise at the machine, check the lubrication and order a spare."
    elif causes:
        step = "Inspect the bearing: its vibration has a defect's pattern."
    else:
        return []
    return [step, *causes]
