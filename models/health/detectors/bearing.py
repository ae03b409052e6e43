"""A bearing against its own baseline."""

from collections.abc import Iterator

from spallwatch.dsp.levels import BAND_EDGES
from spallwatch.models.health.detection import Detection, Evidence, Observation


def worn(seen: Observation) -> Iterator[Detection]:
    """A few bands, an envelope line or the kurtosis have risen."""
    wear, limits = seen.wear, seen.limits
    if seen.learning or not wear.rank(limits, limits.release_share):
        return
    _, channel = max((max(signs), c) for c, signs in enumerate(wear.signs))
    signs, rise = wear.signs[channel], seen.comparison.spectra[channel]
    notable_db = min(wear.level_db, limits.bands_db)
    evidence: Evidence = {}
    if signs.bands >= notable_db and rise.knocks > rise.bands:
        evidence["knocks"] = rise.knocks
    elif signs.bands >= notable_db:
        edges_hz = BAND_EDGES[int(rise.top_band) :][:2] * seen.head.rate_hz / 2
        evidence["bands"] = rise.bands, *edges_hz
    if signs.envelope >= notable_db:
        evidence["envelope"] = rise.envelope
    if signs.impulsiveness >= notable_db:
        evidence["kurtosis"] = 10 ** (rise.impulsiveness / 10)
    confidence = wear.level_db**2 / (wear.level_db**2 + limits.bands_db**2)
    name, below_limit = seen.head.channels[channel], not wear.rank(limits)
    yield Detection("bearing", "warning", evidence, name, confidence, below_limit)


def spreading(seen: Observation) -> Iterator[Detection]:
    """Beyond that, the whole spectrum or the overall level has risen."""
    wear, limits = seen.wear, seen.limits
    if seen.learning or wear.rank(limits, limits.release_share) < 2:
        return
    rise = seen.comparison.spectra[wear.damages_db.index(wear.damage_db)]
    evidence: Evidence = {"floor": rise.floor - rise.run_in}
    if rise.floor - rise.run_in < wear.damage_db:
        evidence = {"overall": 10 ** (max(rise.overall, rise.knocks) / 20)}
    yield Detection("bearing", "danger", evidence, below_limit=wear.rank(limits) < 2)
