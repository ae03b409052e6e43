"""A rise that lasts, and that none of the other detectors accounts for."""

from collections.abc import Iterator

from msgspec.structs import replace

from spallwatch.models.health import wear
from spallwatch.models.health.detection import Detection, Observation, warning
from spallwatch.models.health.detectors.gross import NOISY
from spallwatch.models.health.growth import ALONE, growth_of
from spallwatch.models.health.orders import MIN_HALF_TURNS
from spallwatch.schemas.vocabulary import TONAL, Fault


def risen(seen: Observation) -> Iterator[Detection]:
    if seen.learning or not seen.found.isdisjoint(NOISY):
        return
    detections = list(_spectrum(seen))
    if not _named(seen):
        detections += _velocity(seen)
    if detections and _is_crowded(seen):
        detections = [replace(one, fault="looseness", other=None) for one in detections]
        detections[0].evidence["harmonics"] = seen.rise("harmonics")
    yield from detections


def _named(seen: Observation) -> bool:
    """Whether a fault accounts for tones. An open one still does in a window that misses it."""
    return bool(seen.hinted - {"unexplained"} or seen.open.intersection(TONAL))


def _is_crowded(seen: Observation) -> bool:
    """In a short window a loose part's lines stand so close that the lowest read as noise."""
    limits = seen.limits
    if seen.turns < MIN_HALF_TURNS or seen.hinted - {"unexplained", "looseness"}:
        return False
    return seen.rise("harmonics") >= limits.line_db and seen.noise.tilt_db <= -limits.load_db


def _spectrum(seen: Observation) -> Iterator[Detection]:
    scores, limits = seen.wear, seen.limits
    if not (rank := scores.rank(limits, limits.release_share)):
        return
    if not (seen.lasts or "unexplained" in seen.open):
        return
    is_noise = seen.noise.rise_db >= limits.release_share * limits.bands_db
    # One tone may be a neighbour's, unless it outweighs all the rest.
    outweighs = seen.rise("knocks") >= limits.widened.bands_db
    if not (is_noise or outweighs or "unexplained" in seen.open) or seen.rattles:
        return
    if _named(seen) and seen.noise.rise_db < limits.bands_db:
        return  # The lines of the other fault have lifted the low bands.
    channel, signs = wear.evidence(scores, seen.comparison.spectra, seen.head.rate_hz, limits)
    other: Fault | None = "cavitation" if is_noise and seen.kind in (None, "pump") else None
    name, strength = seen.head.channels[channel], scores.level_db / limits.bands_db
    yield warning("unexplained", signs, name, strength, other)
    if rank == 2:
        lift = wear.lift(scores, seen.comparison.spectra)
        brief = seen.spell.lifted < seen.confirm
        yield Detection("unexplained", "danger", lift, below_limit=brief)


def _velocity(seen: Observation) -> Iterator[Detection]:
    limits = seen.limits
    if seen.rise("velocity") < limits.release_share * limits.bands_db:
        return
    growth = growth_of(seen, "velocity", ALONE)
    strength = min(growth.strength, seen.rise("velocity") / limits.bands_db)
    lasts = seen.velocity.lasting(seen.confirm) >= seen.velocity_mm_s / 2
    if strength >= limits.release_share and lasts:
        yield growth.warning("unexplained", "velocity", seen, strength)
