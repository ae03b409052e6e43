"""The diagnosis limits that the other rigs would choose, with each rig left out in turn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import islice
from typing import NamedTuple

import numpy as np

from spallwatch.agents.chain import Chain
from spallwatch.evaluation import diagnosis_trials as trials
from spallwatch.evaluation.health_runs import Bearing
from spallwatch.models.diagnosis.evidence import Evidence, examine
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.diagnosis.spectra import AveragedSpectra
from spallwatch.models.diagnosis.verdict import judge
from spallwatch.models.limits import DEFAULT, Limits, limits_with
from spallwatch.readers.example import Example
from spallwatch.schemas.records import Features
from spallwatch.schemas.vocabulary import PARTS

# The limits that part damaged bearings from sound ones. Those of one group move together.
CHOSEN = (
    ("outer_depth", "inner_depth"),
    ("damage_share",),
    ("ball_depth",),
    ("burst_depth",),
    ("any_part_depth",),
    ("doubt_share", "race_line"),
)
FACTORS = 2 ** np.linspace(-1, 1, 17)  # of its default, for each in turn
# What an answer costs, against 1 for a defect without a finding or without its part's name. A plant
# has far more sound bearings than these rigs have, so blaming one costs most.
FALSE_FINDING, WRONG_PART, FALSE_NORMAL, NEEDLESS_DOUBT = 20.0, 3.0, 1.0, 0.25
FIRST_WINDOWS, RUN_STEP = 16, 8  # Of a healthy stretch, these are judged, then one in so many.
NONE = "none"  # stands for the rig left out where all of them choose


class Look(NamedTuple):
    """All that a verdict rests on but the limits."""

    evidence: Evidence
    spectra: AveragedSpectra
    known: Known


class Subject(NamedTuple):
    rig: str
    fault: str | None  # None for a sound bearing
    looks: Sequence[Look]


def looks(records: Iterable[Features], typed: bool = True) -> Iterator[Look]:
    spectra = AveragedSpectra()
    for record in records:
        known = Known.of(record.head, record.build)
        known = known if typed else known._replace(geometries=[])
        if record.envelope:
            seconds = record.head.samples / record.head.rate_hz
            spectra.add(record.envelope, known.rpm, seconds, time=record.head.time)
            yield Look(examine(spectra, known), copy(spectra), known)


def choose(examples: Sequence[Example], runs: Sequence[Bearing]) -> dict[str, dict[str, float]]:
    """For each rig, the limits that cost least on all the others: the middle one of any ties."""
    subjects = [*_of_records(examples), *_of_runs(runs)]
    chosen: dict[str, dict[str, float]] = {subject.rig: {} for subject in subjects} | {NONE: {}}
    for names in CHOSEN:
        tried = [{name: getattr(DEFAULT, name) * f.item() for name in names} for f in FACTORS]
        costs: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(FACTORS)))
        for subject in subjects:
            costs[subject.rig] += [_cost(subject, limits_with(changes)) for changes in tried]
        for rig, limits in chosen.items():
            others = sum(costs.values()) - costs[rig]
            best = np.flatnonzero(others == others.min())
            limits |= tried[best[len(best) // 2]]
    return chosen


def _of_records(examples: Sequence[Example]) -> Iterator[Subject]:
    for example in examples:
        chain = Chain(trials.facts_for(example, trials.AS_RECORDED, {}))
        outcomes = chain.outcomes(trials.measurements(example, trials.AS_RECORDED))
        features = [outcome.features for outcome in outcomes]
        fault = example.fault if trials.is_damaged(example) else None
        for typed in (True, False):
            seen = list(looks(features, typed))
            yield Subject(example.kind or "", fault, seen[-1:] if fault else seen)


def _of_runs(runs: Sequence[Bearing]) -> Iterator[Subject]:
    for run in runs:
        for typed in (True, False) if run.onset else ():
            seen = list(looks(islice(run.features, run.onset and run.onset.healthy_until), typed))
            seen = seen[:FIRST_WINDOWS] + seen[FIRST_WINDOWS::RUN_STEP]
            yield Subject(run.kind or "", None, [one for one in seen if one.evidence.suspects])


def _cost(subject: Subject, limits: Limits) -> float:
    judged = [judge(*look, limits=limits) for look in subject.looks]
    if not judged:
        return 0.0
    damaged = max(
        one.damaged or 0.0 for one in judged
    )  # as a chance, so that a near miss costs too
    typed, said = bool(subject.looks[0].known.geometries), judged[-1].diagnosis.fault
    if subject.fault is None:
        return FALSE_FINDING * damaged**2 + NEEDLESS_DOUBT * (typed and said != "normal")
    wrong = WRONG_PART * (said in PARTS) + FALSE_NORMAL * (said == "normal")
    return (1 - damaged) ** 2 + typed * (said != subject.fault) * (1 + wrong)
