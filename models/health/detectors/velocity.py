"""A machine's velocity against ISO 20816-3, which needs no baseline."""

from collections.abc import Iterator

from spallwatch.models.health.detection import Detection, Observation
from spallwatch.models.health.iso import zone
from spallwatch.schemas.vocabulary import Level

ZONE_LEVELS: dict[str, Level] = {"C": "warning", "D": "danger"}


def rough(seen: Observation) -> Iterator[Detection]:
    """The zone names no cause, and counts against the bearing that has to carry the vibration."""
    if not (iso_class := seen.head.facts.iso_class):
        return
    if (now := zone(seen.velocity_mm_s, iso_class)) in ZONE_LEVELS:
        yield Detection("bearing", ZONE_LEVELS[now], {f"zone {now}": seen.velocity_mm_s})
    if (near := zone(seen.velocity_mm_s / seen.limits.iso_release_share, iso_class)) in ZONE_LEVELS:
        yield Detection("bearing", ZONE_LEVELS[near], {}, below_limit=True)
