"""The vibration severity zones of ISO 20816-3."""

from bisect import bisect_right
from typing import get_args

from spallwatch.models.limits import Limits
from spallwatch.schemas.measurement import speed_rpm
from spallwatch.schemas.records import Head
from spallwatch.schemas.units import VELOCITY_BAND_HZ
from spallwatch.schemas.vocabulary import IsoZone

# The A/B, B/C and C/D limits of velocity RMS. Medium is 15 to 300 kW and large is above that;
# rigid and flexible describe the support.
ZONE_LIMITS_MM_S = {
    "medium-rigid": (1.4, 2.8, 4.5),
    "medium-flexible": (2.3, 4.5, 7.1),
    "large-rigid": (2.3, 4.5, 7.1),
    "large-flexible": (3.5, 7.1, 11.0),
}
ZONE_RATIO = 1.6  # of each limit to the one below it
MOST_LENIENT = "large-flexible"
RATE_PER_HZ = 2.56  # of the band that a sensor's anti-aliasing filter leaves whole
_ZONES = get_args(IsoZone)


def zone(velocity_mm_s: float, iso_class: str) -> IsoZone:
    """A (as new), B (fit for long service), C (unfit for it) or D (does damage)."""
    return _ZONES[bisect_right(ZONE_LIMITS_MM_S[iso_class], velocity_mm_s)]


def shown_zone(velocity_mm_s: float, head: Head, limits: Limits) -> IsoZone | None:
    """None without a class, and where a low reading may be due to too short or slow a window."""
    if not head.facts.iso_class:
        return None
    found = zone(velocity_mm_s, head.facts.iso_class)
    turns = (speed_rpm(head) or limits.iso_assumed_rpm) / 60 * head.samples / head.rate_hz
    covered = turns >= limits.iso_min_turns and head.rate_hz >= RATE_PER_HZ * VELOCITY_BAND_HZ[1]
    return found if found in "CD" or covered else None
