"""Levels too high for any machine, which need no baseline."""

from collections.abc import Iterator

import numpy as np

from spallwatch.models.health import iso
from spallwatch.models.health.baseline import COLUMN
from spallwatch.models.health.detection import UNDECIDED, Detection, Observation
from spallwatch.models.health.detectors import rotor
from spallwatch.models.health.detectors.random_noise import is_pump
from spallwatch.models.health.growth import Velocities, largest
from spallwatch.models.wording import Evidence
from spallwatch.schemas.measurement import speed_rpm
from spallwatch.schemas.vocabulary import ROTOR, Fault, Level

ZONE_LEVELS: dict[str, Level] = {"C": "warning", "D": "danger"}
NOISY: tuple[Fault, ...] = ("bearing", "gear", "cavitation", "lubrication", "looseness")
FAST_RPM = 3600.0  # Above it, a sound machine's noise grows with its speed.


def rough(seen: Observation) -> Iterator[Detection]:
    """The velocity against ISO 20816-3. Without a class, the most lenient one holds."""
    iso_class, velocity = seen.head.facts.iso_class, seen.velocity_mm_s
    limits_of, release = iso_class or iso.MOST_LENIENT, seen.limits.iso_release_share
    if iso.zone(velocity / release, limits_of) not in ZONE_LEVELS:
        return
    lines = rotor.measured_lines(seen)
    fault, other, evidence = source(lines, seen)
    # A machine that the standard does not cover may be rough by nature, but not on one order.
    one_order = largest(lines) ** 2 >= velocity**2 / 2
    share = 1.0 if iso_class or one_order else 1 / iso.ZONE_RATIO
    if (near := iso.zone(share * velocity / release, limits_of)) in ZONE_LEVELS:
        yield Detection(fault, ZONE_LEVELS[near], {}, below_limit=True)
    if fault not in seen.found | seen.open and not (one_order and seen.learning):
        velocity = seen.velocity.lasting(seen.confirm)
    if (zone := iso.zone(share * velocity, limits_of)) in ZONE_LEVELS:
        evidence[f"zone {zone}" if iso_class else f"any {zone}"] = seen.velocity_mm_s
        channel = seen.head.channels[int(np.nanargmax(seen.now(COLUMN["velocity"])))]
        yield Detection(fault, ZONE_LEVELS[zone], evidence, channel, UNDECIDED, other=other)


def source(lines: Velocities, seen: Observation) -> tuple[Fault, Fault | None, Evidence]:
    """The fault whose lines hold most of the velocity, or else one that makes noise."""
    half = seen.velocity_mm_s**2 / 2
    if rotor.belt_mm_s(seen) ** 2 >= half:
        return "belt", None, {}
    for fault in ROTOR:
        if fault in seen.found:
            return fault, None, {}
    if (np.square(lines) @ rotor.WEIGHTS).max() >= half:
        found = rotor.cause(lines, seen)
        line = rotor.LINES[found.line], lines[found.channel][found.line]
        return found.fault, found.other, {"large line": line}
    faults: tuple[Fault, ...] = ("belt", *NOISY[:3], *ROTOR)
    named = seen.found | seen.open
    return next((fault for fault in faults if fault in named), "unexplained"), None, {}


def loud(seen: Observation) -> Iterator[Detection]:
    limits = seen.limits
    limit_g = limits.gross_g * max((speed_rpm(seen.head) or 0) / FAST_RPM, 1)
    noise_g = seen.loudness.lasting(seen.confirm)
    if noise_g >= limits.iso_release_share * limit_g and not (
        seen.found & set(NOISY) or seen.rattles
    ):
        other: Fault = "cavitation" if is_pump(seen) else "lubrication"
        yield Detection(
            "unexplained", "warning", {"loud": noise_g}, None, UNDECIDED, noise_g < limit_g, other
        )
