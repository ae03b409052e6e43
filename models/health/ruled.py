"""What an engineer's rules measure in a waveform, and which fault a broken one points to.

Like any other indicator these are in dB and have a baseline, under the name that `column` gives.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from spallwatch.dsp.bands import band_rms, bins_up_to, components
from spallwatch.dsp.figures import figures
from spallwatch.errors import BadInput
from spallwatch.models.health.baseline import NAMES
from spallwatch.models.health.baseline_kernels import SEEDS
from spallwatch.models.health.detection import Observation
from spallwatch.models.health.detectors import gross, rotor
from spallwatch.models.health.indicators import INDICATORS, Signal
from spallwatch.models.health.orders import VELOCITIES
from spallwatch.models.health.tuned import Value
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Build, Features, Head, Levels
from spallwatch.schemas.rules import UNITS, Rule
from spallwatch.schemas.vocabulary import ROTOR, Fault

_FIGURES = {
    "velocity": "velocity_mm_s",
    "acceleration": "rms_g",
    "peak": "peak_g",
    "crest factor": "crest_factor",
    "kurtosis": "kurtosis",
}
_NOTHING = 1e-9  # added to a level, so that an empty band has one in dB too


def check_indicator(rule: Rule) -> None:
    if rule.indicator not in (*UNITS, *NAMES, *INDICATORS):
        raise BadInput(
            f"there is no indicator named {rule.indicator!r}. Choose from: {', '.join(UNITS)}"
        )


def column(rule: Rule) -> str:
    return _FIGURES.get(rule.measure, rule.measure)


def overall(
    head: Head, build: Build, statistics: Sequence[Mapping[str, float]], levels: Levels
) -> dict[str, list[float]]:
    """The figures that the rules name, as the pages show them."""
    names = [column(rule) for rule in build.rules or () if rule.measure in _FIGURES]
    shown = figures(head.channels, statistics, levels) if names else []
    return {name: _db(np.array([getattr(one, name) for one in shown])) for name in names}


def from_samples(
    window: Signal, build: Build, limits: Limits
) -> tuple[dict[str, list[float]], dict[str, bytes]]:
    """The bands in Hz. For those in orders, the spectra: the next stage finds the shaft's speed."""
    head, bands = window.head, [rule for rule in build.rules or () if rule.hz or rule.orders]
    bin_hz, spectra = head.rate_hz / head.samples, {}
    levels: dict[str, list[float]] = {}
    for quantity in dict.fromkeys(rule.indicator for rule in bands):
        own = [rule for rule in bands if rule.indicator == quantity]
        orders = [rule.orders[1] for rule in own if rule.orders]
        ordered_hz = max(orders) * _fastest_hz(head, build, limits) if orders else 0
        top_hz = max([ordered_hz, *(rule.hz[1] for rule in own if rule.hz)])
        found = components(window.spectrum, head.samples, head.rate_hz, quantity, top_hz)
        levels |= {column(r): _db(band_rms(found, bin_hz, *r.hz)) for r in own if r.hz}
        if orders:
            bins = bins_up_to(ordered_hz, head.samples, head.rate_hz)
            spectra[quantity] = found[:, :bins].astype("<f4").tobytes()
    return levels, spectra


def _fastest_hz(head: Head, build: Build, limits: Limits) -> float:
    """Above any speed that the shaft's search can come to."""
    known = head.rpm or 0, head.facts.rpm or 0, *(build.rpm_range or ())
    return max(known) / 60 * max(limits.highest_speed, 1) * (1 + limits.nameplate_share) or math.inf


def in_orders(record: Features, shaft_hz: float) -> dict[str, list[float]]:
    """The bands in orders. `shaft_hz` is 0 where it is unknown."""
    head, levels = record.head, {}
    for rule in record.build.rules or ():
        if rule.orders and shaft_hz:
            try:
                found = np.frombuffer(record.spectra[rule.indicator], "<f4")
                found = found.reshape(len(head.channels), -1, 2)
            except (KeyError, ValueError):
                raise BadInput("corrupt record: its spectra do not fit its rules") from None
            edges_hz = (order * shaft_hz for order in rule.orders)
            levels[column(rule)] = _db(band_rms(found, head.rate_hz / head.samples, *edges_hz))
    return levels


def _db(levels: np.ndarray) -> list[float]:
    return (20 * np.log10(levels + _NOTHING)).tolist()


def highest(seen: Observation, rule: Rule) -> Value | None:
    """None where the rule's indicator was not measured, or has no baseline to rise from."""
    found, channels = seen.comparison, seen.head.channels
    if (name := column(rule)) not in found.names or (rule.rise and seen.learning):
        return None
    k, most = found.names.index(name), None
    for c, channel in enumerate(channels):
        if not (math.isfinite(number := found.values.item(c, k)) and rule.covers(channel)):
            continue
        if rule.rise:
            if found.state.counts.item(c, k) < SEEDS:
                continue
            # The steady rise alone would lag behind a fall, or stem from when the rule last held.
            number = min(found.steady.item(c, k), found.recent.item(c, -1, k))
        elif rule.indicator in UNITS:
            number = 10 ** (number / 20)
        if most is None or number > most.number:
            most = Value(number, channel)
    return most


def cause(seen: Observation, rule: Rule) -> tuple[Fault, Fault | None]:
    """The fault that the detectors see, among those that can lift this indicator."""
    if rule.indicator == "velocity" and _holds_most_velocity(seen, rule):
        return gross.source(rotor.measured_lines(seen), seen)[:2]
    slow = rule.indicator in ("velocity", *VELOCITIES)
    possible: tuple[Fault, ...] = (*ROTOR, "belt") if slow else gross.NOISY
    if rule.hz or rule.orders:  # A band may lie anywhere.
        possible += (*gross.NOISY, *ROTOR, "belt")
    if fault := next((one for one in possible if one in seen.found), None):
        return fault, None
    if rule.indicator in rotor.LINES:
        found = rotor.cause(rotor.steady_lines(seen), seen)
        return found.fault, found.other
    return "unexplained", None


def _holds_most_velocity(seen: Observation, rule: Rule) -> bool:
    """A band with half of the overall velocity's power has the same cause."""
    found = seen.comparison
    own, whole = (found.values[:, found.names.index(n)] for n in (column(rule), "velocity"))
    return np.nanmax(own) >= np.nanmax(whole) - 10 * math.log10(2)
