"""The vibration severity zones of ISO 20816-3."""

from bisect import bisect_right

# The A/B, B/C and C/D limits of velocity RMS. Medium is 15 to 300 kW and large is above that;
# rigid and flexible describe the support.
ZONE_LIMITS_MM_S = {
    "medium-rigid": (1.4, 2.8, 4.5),
    "medium-flexible": (2.3, 4.5, 7.1),
    "large-rigid": (2.3, 4.5, 7.1),
    "large-flexible": (3.5, 7.1, 11.0),
}


def zone(velocity_mm_s: float, iso_class: str) -> str:
    """A (as new), B (fit for long service), C (unfit for it) or D (does damage)."""
    return "ABCD"[bisect_right(ZONE_LIMITS_MM_S[iso_class], velocity_mm_s)]
