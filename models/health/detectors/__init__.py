"""The default method's detectors. docs/development.md shows how to add one."""

from collections.abc import Callable, Iterable

from spallwatch.models.health.detection import Detection, Observation
from spallwatch.models.health.detectors import bearing, velocity

# A finding's reason gives their evidence in this order.
DETECTORS: list[Callable[[Observation], Iterable[Detection]]] = [
    bearing.worn,
    bearing.spreading,
    velocity.rough,
]
