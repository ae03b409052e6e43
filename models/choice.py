"""Which model serves an asset."""

from collections.abc import Callable

from spallwatch.models.artefact import Artefact
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Head


class Models:
    """The artefacts that a stage may use, by their immutable versions."""

    def __init__(self, load: Callable[[str], Artefact]) -> None:
        self.load = load

    def choose(self, role: str, head: Head) -> Artefact | None:
        """The model that the first stage found suitable for this measurement, if any."""
        return self.load(version) if (version := head.models.get(role)) else None


def choose_models(
    facts: Facts,
    active: tuple[str, ...],
    rate_hz: float,
    samples: int,
    load: Callable[[str], Artefact],
) -> dict[str, str]:
    """Per role: the asset's pin, else the model for its kind, else a generic one, else none.

    A model made for another kind, rate or window is passed over, pinned or not.
    """
    paper = facts.method == "paper"
    candidates = [model for model in map(load, active) if paper or not model.paper_only]
    generic = [model for model in candidates if model.kind is None]
    own = [model for model in candidates if facts.kind and model.kind == facts.kind]
    return {
        model.role: model.version
        for model in (*generic, *own, *map(load, facts.pins))  # A later one replaces an earlier.
        if model.unsuitable(facts.kind, rate_hz, samples) is None
    }
