"""Run-to-failure recordings as Features records, and the later stages run over them again."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from spallwatch.agents import alert, diagnose, health, rul
from spallwatch.agents.chain import Chain
from spallwatch.agents.stage import Models
from spallwatch.evaluation.results import MissingData, RunOptions
from spallwatch.models.artefact import Artefact
from spallwatch.models.health import monitor as health_model
from spallwatch.models.rul import trend as rul_model
from spallwatch.readers import datasets
from spallwatch.readers.example import Example
from spallwatch.schemas.codec import Record

Tuning = TypeVar("Tuning", health_model.Tuning, rul_model.Tuning)


class Onset(NamedTuple):
    """Measurement numbers, from 1. Between the two, either answer is fair."""

    healthy_until: int
    degraded_by: int | None


# Model-labelled from RMS and band levels: the publishers give no onsets.
ONSETS = {
    "Bearing1_1": Onset(800, 1500),
    "Bearing1_2": Onset(700, 832),
    "Bearing2_1": Onset(130, 880),
    "Bearing2_2": Onset(160, 280),
    "Bearing3_1": Onset(480, 497),
    "Bearing3_2": Onset(1400, 1615),
    "test2-bearing1": Onset(500, 550),
    "test2-bearing3": Onset(700, None),
}


@dataclass(frozen=True)
class Bearing:
    name: str
    kind: str | None
    failed: bool
    features: Iterable[Record]

    @property
    def onset(self) -> Onset | None:
        return ONSETS.get(self.name)


_read: dict[Path, list[Bearing]] = {}


def bearings(data: Path, options: RunOptions) -> list[Bearing]:
    """Every run under `data`. The last folder read is kept, for the protocols that follow."""
    if data not in _read:
        if not (examples := datasets.runs(data)):
            raise MissingData(f"needs run-to-failure recordings in {data / 'pronostia'} or ims/")
        _read.clear()
        _read[data] = [read(example, options) for example in examples]
    return _read[data]


def read(example: Example, options: RunOptions) -> Bearing:
    options.progress(f"Reading {example.name}")
    chain = Chain(example.facts())
    features = [outcome.features for outcome in map(chain.feed, example.read()) if outcome]
    return Bearing(example.name, example.kind, example.failed, features)


def judge(
    features: Iterable[Record],
    method: str = "default",
    artefacts: Sequence[Artefact] = (),
    tuning: health_model.Tuning = health_model.DEFAULT,
) -> list[Record]:
    """The Diagnoses records that the health and diagnose stages make of these."""
    models, judging, diagnosing = _models(artefacts), health.State(), diagnose.State()
    records = []
    for record in _served(features, artefacts):
        record["head"]["facts"] = record["head"]["facts"] | {"method": method}
        (states,) = health.step(judging, record, models, tuning)
        records += diagnose.step(diagnosing, states, models)
    return records


def forecast(
    diagnoses: Iterable[Record],
    artefacts: Sequence[Artefact] = (),
    tuning: rul_model.Tuning = rul_model.DEFAULT,
) -> list[Record]:
    """The Prognosis records that the RUL stage makes of these."""
    models, state = _models(artefacts), rul.State()
    return [rul.step(state, record, models, tuning)[0] for record in _served(diagnoses, artefacts)]


def bearing_alerts(prognoses: Iterable[Record]) -> list[tuple[int, str]]:
    """The measurement number and the event of each change to a bearing case."""
    models, state = _models(()), alert.Watch()
    return [
        (number, change["event"])
        for number, record in enumerate(prognoses, 1)
        for change in alert.step(state, record, models)
        if change["kind"] == "bearing"
    ]


def moved(tuning: Tuning) -> Iterator[tuple[str, Tuning]]:
    """The defaults, then each constant alone a quarter lower and a quarter higher."""
    yield "defaults", tuning
    for name, value in dataclasses.asdict(tuning).items():
        for new in (0.75 * value, 1.25 * value):
            yield f"{name} = {new:.3g}", dataclasses.replace(tuning, **{name: new})


def _models(artefacts: Sequence[Artefact]) -> Models:
    return Models({artefact.version: artefact for artefact in artefacts}.__getitem__)


def _served(records: Iterable[Record], artefacts: Sequence[Artefact]) -> Iterator[Record]:
    versions = {artefact.role: artefact.version for artefact in artefacts}
    return (record | {"head": record["head"] | {"models": versions}} for record in records)
