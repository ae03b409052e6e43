"""Diagnosis on rigs that nothing was trained on: right, wrong and unknown, also when disturbed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from spallwatch.agents.chain import Chain
from spallwatch.evaluation.health_runs import Bearing, Changes, bearings, read, rerun, study
from spallwatch.evaluation.results import (
    Cell,
    Exhibit,
    MissingData,
    Plot,
    ResultTable,
    RunOptions,
    Series,
)
from spallwatch.models.limits import DiagnosisLimits
from spallwatch.readers import datasets
from spallwatch.readers.example import Example
from spallwatch.schemas.measurement import signals
from spallwatch.schemas.records import Diagnoses, Diagnosis, Measurement
from spallwatch.schemas.vocabulary import PARTS


class Trial(NamedTuple):
    name: str
    speed: float = 1.0  # the speed given, against the true one
    noise: float = 0.0  # RMS of added white noise, against the signal's
    gain: float = 1.0
    faster: int = 1  # resampled to this many times the rate


AS_RECORDED = Trial("as recorded")
DISTURBANCES = (
    Trial("speed given 3% high", speed=1.03),
    Trial("speed given 3% low", speed=0.97),
    Trial("white noise at 0 dB", noise=1.0),
    Trial("scaled by 1000", gain=1000.0),
    Trial("scaled by 0.001", gain=0.001),
    Trial("resampled to twice the rate", faster=2),
)


class Answer(NamedTuple):
    example: Example
    faults: list[str]  # after each window; the last is the verdict

    @property
    def right(self) -> bool:
        return self.faults[-1] == self.example.fault

    @property
    def wrong(self) -> bool:
        """Another fault is the verdict, or a healthy bearing was at any time given one."""
        said = self.faults if self.example.fault == "normal" else self.faults[-1:]
        return any(fault in PARTS and fault != self.example.fault for fault in said)


GROUPS: dict[str, Callable[[Example], bool]] = {
    "CWRU, diagnosable faults": lambda e: (
        e.kind == "cwru" and e.fault != "normal" and e.diagnosable == "yes"
    ),
    "CWRU, all faults": lambda e: e.kind == "cwru" and e.fault != "normal",
    "HIT-SM faults": lambda e: e.kind == "hit-sm" and e.fault != "normal",
    "Healthy, both rigs": lambda e: e.fault == "normal",
}


def run(data: Path, options: RunOptions) -> list[Exhibit]:
    examples = labelled(data)
    answers = {}
    for trial in (AS_RECORDED, *DISTURBANCES):
        options.progress(f"Diagnosing: {trial.name}")
        answers[trial] = [answer(example, trial, options.seed) for example in examples]
    base = answers[AS_RECORDED]
    missed = [(e, faults[-1]) for e, faults in base if faults[-1] != e.fault]
    results: list[Exhibit] = [
        ResultTable(
            "Diagnosis of seeded faults",
            ["Records", *COLUMNS],
            list(tally(base)),
            note="The targets: 42 of CWRU's 44 diagnosable faults and 17 of HIT-SM's 18 right; "
            "at most 2 of CWRU's 60 wrong, and no other record. A healthy record is wrong if any "
            "of its windows is given a fault. Nothing is trained, and one set of defaults serves "
            "every rig. Those defaults were chosen on these recordings, so this is a development "
            "result.",
        ),
        ResultTable(
            "Diagnosis when disturbed",
            ["Trial", "Right faults kept", "Kept, %", "More wrong", "Verdicts changed"],
            [[trial.name, *_against(base, answers[trial])] for trial in DISTURBANCES],
            note="The targets: 90% of the right answers stay, and at most one more is wrong.",
        ),
        ResultTable(
            "Records without the right verdict",
            ["Rig", "Record", "Fault", "Diagnosable", "Verdict"],
            [[e.kind, e.name, e.fault, e.diagnosable, verdict] for e, verdict in missed],
            note="Diagnosable: Smith and Randall's (2015) grade, from a transcription.",
        ),
    ]
    return results + (_runs(bearings(data, options)) if datasets.runs(data) else [])


def labelled(data: Path) -> list[Example]:
    if not (examples := datasets.records(data)):
        raise MissingData(f"needs recordings of seeded faults in {data / 'cwru'} or hit-sm/")
    return examples


def answer(example: Example, trial: Trial = AS_RECORDED, seed: int = 0) -> Answer:
    """Put a record through all the stages, knowing only its speed and its bearing."""
    rpm = example.rpm and example.rpm * trial.speed
    chain = Chain(replace(example.facts(), kind=None, rpm=rpm))
    rng = np.random.default_rng(seed)
    outcomes = chain.outcomes(_disturbed(record, trial, rng) for record in example.read())
    return Answer(example, _faults(one.diagnoses for one in outcomes))


def _faults(records: Iterable[Diagnoses]) -> list[str]:
    return [record.diagnosis.fault for record in records if record.diagnosis]


def sensitivity(data: Path, options: RunOptions) -> list[Exhibit]:
    features = [(example, read(example, options).features) for example in labelled(data)]

    def row(changes: Changes) -> list[Cell]:
        runs = ((example, rerun(records, changes=changes)) for example, records in features)
        return _counts([Answer(e, _faults(one.diagnoses for one in run)) for e, run in runs])

    rows = study(DiagnosisLimits(), options, row)
    return [ResultTable("Diagnosis with each limit moved by a quarter", ["Limit", *COLUMNS], rows)]


COLUMNS = ("Count", "Right", "Wrong fault", "Unknown", "Fault called normal")


def tally(answers: Sequence[Answer]) -> Iterator[list[Cell]]:
    for name, belongs in GROUPS.items():
        if group := [one for one in answers if belongs(one.example)]:
            yield [name, *_counts(group)]


def _counts(group: Sequence[Answer]) -> list[Cell]:
    rest = Counter(one.faults[-1] for one in group if not (one.right or one.wrong))
    right = sum(one.right and not one.wrong for one in group)
    return [len(group), right, sum(one.wrong for one in group), rest["unknown"], rest["normal"]]


def _disturbed(record: Measurement, trial: Trial, rng: np.random.Generator) -> Measurement:
    """The measurement with the trial's disturbance, and without any speed from its file."""
    from scipy.signal import resample_poly

    samples = signals(record.samples, record.channels) * trial.gain
    if trial.noise:
        samples = samples + rng.normal(0, trial.noise * samples.std(), samples.shape)
    data = resample_poly(samples, trial.faster, 1, axis=1, padtype="mean").astype("<f4").tobytes()
    rate_hz = record.rate_hz and record.rate_hz * trial.faster
    return replace(record, samples=data, rate_hz=rate_hz, rpm=None)


def _against(base: Sequence[Answer], trial: Sequence[Answer]) -> list[Cell]:
    pairs = list(zip(base, trial, strict=True))
    stays = [new.right for old, new in pairs if old.right and old.example.fault != "normal"]
    return [
        f"{sum(stays)} of {len(stays)}",
        100 * sum(stays) / len(stays) if stays else None,
        sum(new.wrong and not old.wrong for old, new in pairs),
        sum(new.faults[-1] != old.faults[-1] for old, new in pairs),
    ]


def _runs(runs: Sequence[Bearing]) -> list[Exhibit]:
    rows: list[list[Cell]] = []
    plots: list[Exhibit] = []
    for bearing in runs:
        found = [one.rul.diagnosis for one in rerun(bearing.features) if one.rul.diagnosis]
        faults = [one.fault for one in found]
        named = [(number, fault) for number, fault in enumerate(faults, 1) if fault in PARTS]
        healthy = bearing.onset and bearing.onset.healthy_until
        counts = Counter(fault for _, fault in named).most_common()
        rows.append(
            [
                bearing.name,
                len(faults),
                healthy,
                healthy and sum(number <= healthy for number, _ in named),
                f"{named[0][1]} at {named[0][0]}" if named else None,
                ", ".join(f"{fault} {count}" for fault, count in counts) or None,
                faults[-1],
            ]
        )
        if bearing.kind == "ims" and bearing.failed:
            plots.append(_plot(bearing.name, found))
    columns = ["Bearing", "Measurements", "Healthy until", "Faults named while healthy"]
    table = ResultTable(
        "Diagnosis over runs to failure",
        [*columns, "First named", "Times named", "Last verdict"],
        rows,
        note="The targets: no fault while healthy, and outer on IMS test 2's bearing 1 by "
        "snapshot 600. The healthy stretches are model-labelled. PRONOSTIA's publishers name no "
        "faults, so its verdicts cannot be scored.",
    )
    return [table, *plots]


def _plot(name: str, found: Sequence[Diagnosis]) -> Plot:
    numbers = list(range(1, len(found) + 1))
    series = [Series(f, numbers, [one.scores.get(f) for one in found]) for f in PARTS]
    bar = Series("enough to name it", [1, len(found)], [1.0, 1.0], "dashed")
    return Plot(f"Evidence for each fault: {name}", "Snapshot", "Score", [*series, bar])
