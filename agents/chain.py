"""The six stages in memory, for one asset: what `analyze`, `train` and `evaluate` run."""

from collections.abc import Iterable
from typing import NamedTuple

from spallwatch.agents import alert, denoise, diagnose, features, health, rul
from spallwatch.agents.stage import Models
from spallwatch.models.artefact import Artefact
from spallwatch.schemas.codec import Record
from spallwatch.schemas.facts import Facts

AGENTS = tuple(module.AGENT for module in (denoise, features, health, diagnose, rul, alert))


class Outcome(NamedTuple):
    """What one measurement or command put on each topic."""

    denoised: Record
    features: Record
    states: Record
    diagnoses: Record
    rul: Record
    alerts: list[Record]


class Chain:
    """`artefacts` are the active models; of two for one role and kind, the later serves."""

    def __init__(
        self, facts: Facts | None = None, artefacts: Iterable[Artefact] = (), register: str = ""
    ) -> None:
        by_version = {artefact.version: artefact for artefact in artefacts}
        self._models = Models(by_version.__getitem__)
        self._context = denoise.Context(facts or Facts(), register, tuple(by_version))
        self.states = {agent.name: agent.state() for agent in AGENTS}

    def feed(self, record: Record) -> Outcome | None:
        """Run a Measurement or Command. None for a repeat; BadInput where the stream refuses it."""
        records = self.run("denoise", record | {"context": self._context})
        if not records:
            return None
        for agent in AGENTS[1:-1]:
            records += self.run(agent.name, records[-1])
        return Outcome._make([*records, self.run("alert", records[-1])])

    def run(self, name: str, record: Record) -> list[Record]:
        """One stage alone, for callers that keep the earlier stages' records."""
        return _STEPS[name](self.states[name], record, self._models)


_STEPS = {agent.name: agent.step for agent in AGENTS}
