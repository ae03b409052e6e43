"""A worn or slack belt, from the family of lines at its own rate, which is below the shaft's."""

from collections.abc import Iterator

from spallwatch.models.health.detection import Detection, Observation
from spallwatch.models.health.detectors.rotor import steady_lines
from spallwatch.models.health.growth import ALONE, growth_of, largest


def grown(seen: Observation) -> Iterator[Detection]:
    limits = seen.limits
    if seen.rise("belt lines") < limits.release_share * limits.line_db:
        return
    mimicked = "looseness" in seen.found or seen.kind == "gearbox"
    if mimicked and not (seen.build.belt_order or "belt" in seen.open):
        return  # A loose part makes thirds of an order, and a slower shaft has a family too.
    growth = growth_of(seen, "belt lines", [1])
    if growth.strength >= limits.release_share:
        name = f"the family of lines at {seen.orders.belt:.2f}x" if seen.orders.belt else "the belt"
        yield growth.warning("belt", name, seen, growth.strength)


def pulley(seen: Observation) -> Iterator[Detection]:
    """One line off the shaft's orders: the other pulley is eccentric or askew, or a span rings."""
    limits = seen.limits
    if seen.rise("stray line") < limits.release_share * limits.line_db:
        return
    if not (seen.build.belt_order or seen.kind == "fan" or "belt" in seen.open):
        return
    growth = growth_of(seen, "stray line", ALONE)
    # A neighbour's tone adds less to the overall velocity.
    strength = min(growth.strength, seen.rise("velocity") / limits.bands_db)
    if strength >= limits.release_share and largest(growth.now) >= largest(steady_lines(seen)):
        name = "a line near the shaft's speed that is not its own"
        yield growth.warning("belt", name, seen, strength)
