"""Run-to-failure recordings as Features records, and the later stages run over them again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from spallwatch.agents.chain import Chain
from spallwatch.evaluation.results import Cell, MissingData, RunOptions
from spallwatch.models.artefact import Artefact
from spallwatch.readers import datasets
from spallwatch.readers.example import Example
from spallwatch.schemas.records import Alert, Diagnoses, Features, Health, Profile, Prognosis
from spallwatch.schemas.vocabulary import Method

Changes = Mapping[str, float]  # to the default limits
UNCHANGED: Changes = {}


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
    features: Iterable[Features]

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
    features = [outcome.features for outcome in Chain(example.facts()).outcomes(example.read())]
    return Bearing(example.name, example.kind, example.failed, features)


class Judged(NamedTuple):
    """What the last three stages made of one measurement."""

    diagnoses: Diagnoses
    rul: Prognosis
    alerts: list[Alert]


def rerun(
    records: Iterable[Features | Diagnoses],
    artefacts: Sequence[Artefact] = (),
    changes: Changes = UNCHANGED,
    method: Method = "default",
) -> list[Judged]:
    """Send one asset's records down the rest of the chain, with these models and limits."""
    chain, profile = Chain(artefacts=artefacts), Profile("asset", dict(changes))
    versions: dict[str, str] = {artefact.role: artefact.version for artefact in artefacts}
    judged = []
    for record in records:
        facts = replace(record.head.facts, method=method)
        head = replace(record.head, facts=facts, models=versions)
        topic = "features" if isinstance(record, Features) else "diagnoses"
        made = chain.resume(topic, replace(record, head=head, profile=profile))
        judged.append(Judged(*made[-3:]))
    return judged


def healths(judged: Iterable[Judged]) -> list[Health]:
    return [one.rul.health for one in judged]


def study(
    defaults: Any, options: RunOptions, score: Callable[[Changes], Sequence[Cell]]
) -> list[list[Cell]]:
    """A row of scores for a group of limits, then for each alone a quarter lower and higher."""
    rows: list[list[Cell]] = [["defaults", *score(UNCHANGED)]]
    for name, value in asdict(defaults).items():
        for new in (0.75 * value, 1.25 * value):
            options.progress(trial := f"{name} = {new:.3g}")
            rows.append([trial, *score({name: new})])
    return rows
