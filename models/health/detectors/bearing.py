"""A bearing against its own baseline. It is blamed for a rise only on evidence."""

from collections.abc import Iterator

from spallwatch.models.health import wear
from spallwatch.models.health.detection import Detection, Observation, warning
from spallwatch.models.health.detectors import gear
from spallwatch.models.health.detectors.random_noise import causes
from spallwatch.models.wording import Evidence

KNOCKS_LEAD_DB = 3.0  # over the bands: half of the power is then in a few knocks
STRIKING = ("looseness", "gear")  # the other faults that make impacts


def damaged(seen: Observation) -> Iterator[Detection]:
    """Once it is blamed it stays so while the rise lasts, since a worn spall's impacts fade."""
    scores, limits = seen.wear, seen.limits
    if seen.learning or not (rank := scores.rank(limits, limits.release_share)):
        return
    against = _evidence(seen)
    if not against and "bearing" not in seen.open:
        return
    channel, signs = wear.evidence(scores, seen.comparison.spectra, seen.head.rate_hz, limits)
    name, strength = seen.head.channels[channel], scores.level_db / limits.bands_db
    yield warning("bearing", against | signs, name, strength)
    if rank == 2:
        lift = wear.lift(scores, seen.comparison.spectra)
        yield Detection("bearing", "danger", lift, below_limit=scores.rank(limits) < 2)


def _evidence(seen: Observation) -> Evidence:
    """What speaks for the bearing, from the most telling sign to the least. Empty if none does."""
    if seen.rattles:
        return {}  # Such shaking rattles a sound bearing. Only the diagnosis can tell.
    if gear.knocks(seen):
        return _slow_knocks(seen)
    # Gears' tones beat, which makes lines in the envelope too, but no impacts.
    if "gear" in seen.open and seen.rise("impacts") < seen.limits.faint_impacts_db:
        return {}
    if seen.rise("defect line") >= _needed_line_db(seen):
        return {"defect line": seen.rise("defect line")}
    if not seen.hinted.isdisjoint(STRIKING) or not seen.lasts:
        return {}
    return _without_a_line(seen)


def _slow_knocks(seen: Observation) -> Evidence:
    """A cage knocks at its own rate. So does an inner race whose rate is near a whole order.

    With no gear or loose part to knock, that is the likely cause of a spectrum lifted whole.
    """
    alone = not (gear.is_geared(seen) or seen.hinted & {"looseness", "belt"})
    race = alone and seen.kind is not None and seen.wear.rank(seen.limits) == 2 and seen.lasts
    if race or gear.at_cage_rate(seen):
        return {"slow knocks": (seen.rise("slow knocks"), seen.orders.knocks or 1.0)}
    return {}


def _needed_line_db(seen: Observation) -> float:
    """How far a line of the envelope that is on no comb must have risen."""
    limits = seen.limits
    if not seen.hinted.isdisjoint(STRIKING) or "gear" in seen.open:
        # Their many lines leave some that fit no comb.
        return limits.defect_line_db / limits.release_share
    # Less is enough where the envelope's strongest line has risen too, unless gears beat.
    confirmed = max(signs.envelope for signs in seen.wear.signs) >= limits.bands_db
    eased = confirmed and not gear.is_geared(seen)
    return limits.defect_line_db * (limits.release_share if eased else 1)


def _without_a_line(seen: Observation) -> Evidence:
    """Knocks, impacts, or noise that goes on growing, unless cavitation explains them."""
    limits, spectra = seen.limits, seen.comparison.spectra
    spreads = seen.wear.rank(limits) == 2 and seen.noise.low_db >= limits.load_db
    grows, crackles = spreads and _goes_on_growing(seen), _crackles(seen)
    if crackles and not (grows and seen.spell.lifted >= limits.cavitation_count):
        return {}
    if max(rise.knocks - max(rise.bands, 0) for rise in spectra) >= KNOCKS_LEAD_DB:
        return {"knocks": max(rise.knocks for rise in spectra)}
    regular = seen.rise("envelope") >= limits.envelope_db and not gear.is_geared(seen)
    needed_db = limits.faint_impacts_db if spreads or regular else limits.impacts_db
    if seen.rise("impacts") >= needed_db:
        return {"impacts": 10 ** (seen.rise("impacts") / 10)}
    # Noise with no impacts is the bearing's if it goes on growing, and is more than a louder copy.
    if grows and not crackles and max(r.bands - r.floor for r in spectra) >= limits.load_db:
        return {"growing": seen.wear.damage_db - seen.spell.first_damage_db}
    return {}


def _goes_on_growing(seen: Observation) -> bool:
    limits, spell, damage_db = seen.limits, seen.spell, seen.wear.damage_db
    # A dry bearing's hiss grows too, but slowly, and stays strongest at the top.
    hisses = "lubrication" in seen.open and seen.noise.tilt_db >= limits.bands_db
    if hisses and damage_db - spell.lagging_db < limits.returned_db:
        return False
    return spell.lifted >= seen.confirm and damage_db - spell.first_damage_db >= limits.spreading_db


def _crackles(seen: Observation) -> bool:
    """Whether noise has risen that may be a pump's."""
    load_db = seen.limits.load_db
    noisy = seen.noise.rise_db >= load_db or max(map(max, seen.comparison.noises)) >= 2 * load_db
    return noisy and _may_cavitate(seen)


def _may_cavitate(seen: Observation) -> bool:
    """So may any machine that could be a pump, if a spall's lines would have shown and do not."""
    limits = seen.limits
    could_be = seen.kind in (None, "pump") and seen.spell.abrupt and not seen.noise.is_hiss
    no_spall = seen.turns >= limits.resolving_turns and seen.rise("impacts") < limits.crackle_db
    return causes(seen)[0] == "cavitation" or (could_be and no_spall)
