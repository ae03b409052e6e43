"""Diagnosis on each rig with the limits that the others chose, as recorded and disturbed."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from pathlib import Path

from spallwatch.evaluation import diagnosis_limits
from spallwatch.evaluation.diagnosis_trials import (
    AS_RECORDED,
    UNTYPED,
    Answer,
    Trial,
    answer,
    blame,
    is_damaged,
    is_race_fault,
    labelled,
)
from spallwatch.evaluation.health_runs import Bearing, Changes, bearings, read, rerun, study
from spallwatch.evaluation.results import Cell, Exhibit, Plot, ResultTable, RunOptions, Series
from spallwatch.models.limits import DEFAULT, DiagnosisLimits
from spallwatch.readers import datasets
from spallwatch.readers.example import Example
from spallwatch.schemas.records import Diagnosis
from spallwatch.schemas.vocabulary import PARTS

SLOWER = (0.5, 0.58, 0.66, 0.75, 0.84, 0.92)
DISTURBANCES: dict[str, Sequence[Trial]] = {
    "Nothing": [Trial("as recorded")],
    "Speed given 3% high or low": [Trial("a rough speed", speed) for speed in (0.97, 1.03)],
    "At 50% to 92% of the nameplate speed": [Trial("a wrong speed", speed) for speed in SLOWER],
    "The same, with a range of speeds": [Trial("a range", speed, True) for speed in SLOWER],
    "Geometry estimated from the size": [Trial("an estimated geometry", estimated=True)],
    "No speed and no bearing type": [Trial("no facts", typed=False, timed=False)],
    "Speed rising by 2% a second": [Trial("a drifting speed", drift=0.02)],
    "Sampled at 6.4 kHz": [Trial("6.4 kHz", rate_hz=6400.0)],
    "Sampled at 2 or 3.2 kHz": [Trial("a low rate", rate_hz=hz) for hz in (2000.0, 3200.0)],
    "Scaled by 1000 or by 0.001": [Trial("a scale", gain=gain) for gain in (1000.0, 0.001)],
    "10 dB under another rig's sound machine": [Trial("a mixture", level_db=-10)],
    "20 dB under it": [Trial("a mixture", level_db=-20)],
}
GROUPS: dict[str, Callable[[Example], bool]] = {
    "Race faults": is_race_fault,
    "Ball faults": lambda example: example.fault == "ball",
    "All seeded faults": is_damaged,
    "Sound bearings": lambda example: not is_damaged(example),
}
COLUMNS = ("Count", "Right", "Wrong part", "Called normal", "Finding")
CONFIDENCES = (0.5, 0.7, 0.85, 1.0)

ByRig = Mapping[str, Changes]


def run(data: Path, options: RunOptions) -> list[Exhibit]:
    examples, runs = labelled(data), bearings(data, options) if datasets.runs(data) else []
    options.progress("Choosing the limits with each rig left out")
    chosen = diagnosis_limits.choose(examples, runs)
    backgrounds = [example for example in examples if example.fault == "normal"]

    def answers(trial: Trial, subjects: Sequence[Example], limits: ByRig) -> Iterator[Answer]:
        options.progress(f"Diagnosing: {trial.name}")
        for number, example in enumerate(subjects):
            others = [one for one in backgrounds if one.kind != example.kind] or backgrounds
            background = others[number % len(others)] if trial.level_db and others else None
            yield answer(example, trial, limits.get(example.kind or "", {}), background)

    rows: list[list[Cell]] = []
    recorded = {}
    for name, limits in (("Rig left out", chosen), ("Shipped", {})):
        typed, untyped = (list(answers(t, examples, limits)) for t in (AS_RECORDED, UNTYPED))
        recorded[name] = typed
        for row, blind in zip(tally(typed), tally(untyped), strict=True):
            rows.append([name, *row, blind[-1]])
    subjects = [one for one in examples if is_race_fault(one) or not is_damaged(one)]
    disturbed = {
        name: [one for trial in trials for one in answers(trial, subjects, chosen)]
        for name, trials in DISTURBANCES.items()
    }
    left_out = recorded["Rig left out"]
    missed = [one for one in left_out if is_damaged(one.example) and not one.right]
    return [
        ResultTable(
            "Diagnosis of seeded faults",
            ["Limits", "Records", *COLUMNS, "Finding with no type"],
            rows,
            note="The targets: 93% of the race faults right, at most 1% the wrong part, and 85% a "
            "finding with no type; a finding for 60% of the ball faults; at most 5% of all faults "
            "called normal; a finding for at most 2% of the sound bearings, in any window. Only "
            "the limits in the next table are chosen with the rig left out. The method was "
            "developed with all these rigs in view.",
        ),
        _chosen_limits(chosen),
        ResultTable(
            "Race faults when disturbed, in their first three windows",
            ["Disturbance", *COLUMNS, "Sound bearings", "Of them, a finding"],
            [[name, *_disturbed(found)] for name, found in disturbed.items()],
            note="With the rig left out. The targets: at a wrong speed, at most 2% get a wrong "
            "part or normal, and with a range 90% of the right answers stay; at 2 and 3.2 kHz "
            "none is normal.",
        ),
        _calibration([*left_out, *(one for found in disturbed.values() for one in found)]),
        *_field(datasets.records(data, "mfpt-field")),
        ResultTable(
            "Faults without the right verdict, with the rig left out",
            ["Rig", "Record", "Fault", "Diagnosable", "Verdict", "Finding"],
            [[*_label(one.example), one.fault, one.confidence or None] for one in missed],
            note="Diagnosable: Smith and Randall's (2015) grade, from a transcription.",
        ),
        *_runs(runs, chosen),
    ]


def sensitivity(data: Path, options: RunOptions) -> list[Exhibit]:
    features = [(example, read(example, options).features) for example in labelled(data)]

    def row(changes: Changes) -> list[Cell]:
        runs = ((example, rerun(records, changes=changes)) for example, records in features)
        answers = [Answer(example, [one.diagnoses for one in run]) for example, run in runs]
        return _disturbed(answers)

    columns = ["Limit", *COLUMNS, "Sound bearings", "Of them, a finding"]
    rows = study(DiagnosisLimits(), options, row)
    return [ResultTable("All seeded faults, with each limit moved by a quarter", columns, rows)]


def tally(answers: Sequence[Answer]) -> Iterator[list[Cell]]:
    for name, belongs in GROUPS.items():
        if group := [one for one in answers if belongs(one.example)]:
            yield [name, *_counts(group)]


def _counts(group: Sequence[Answer]) -> list[Cell]:
    marks = [(a.right, a.wrong_part, a.fault == "normal", a.confidence > 0) for a in group]
    return [len(group), *(sum(mark[column] for mark in marks) for column in range(4))]


def _disturbed(answers: Sequence[Answer]) -> list[Cell]:
    sound = _counts([one for one in answers if not is_damaged(one.example)])
    return [*_counts([one for one in answers if is_damaged(one.example)]), sound[0], sound[-1]]


def _label(example: Example) -> list[Cell]:
    return [example.kind, example.name, example.fault, example.diagnosable]


def _chosen_limits(chosen: ByRig) -> ResultTable:
    names = [name for group in diagnosis_limits.CHOSEN for name in group]
    return ResultTable(
        "The limits chosen with each rig left out",
        ["Limit", "Shipped", *chosen],
        [[n, getattr(DEFAULT, n), *(round(c[n], 2) for c in chosen.values())] for n in names],
        note="Each is tried from half to twice its default, with the others at theirs. The cost "
        "is the squared error of the chance of damage, twenty times as much on a sound bearing, "
        "and a price for each wrong or missing answer.",
    )


def _calibration(answers: Sequence[Answer]) -> ResultTable:
    said = {
        "A bearing finding": [(a.confidence, is_damaged(a.example)) for a in answers],
        "A named part": _stated([one for one in answers if one.fault in PARTS]),
        "Normal": _stated([one for one in answers if one.fault == "normal"]),
    }
    rows: list[list[Cell]] = []
    for name, pairs in said.items():
        for low, high in pairwise(CONFIDENCES):
            if inside := [pair for pair in pairs if low <= pair[0] < high]:
                means = (sum(column) / len(inside) for column in zip(*inside, strict=True))
                rows.append([name, f"{low} to {high}", len(inside), *means])
    return ResultTable(
        "Confidence against the share that is right",
        ["Answer", "Confidence", "Count", "Mean confidence", "Share right"],
        rows,
        note="All the trials above, with the rig left out. Two thirds of them have a damaged "
        "bearing, which is far more than in a plant: that favours a finding, and counts against "
        "normal.",
    )


def _stated(answers: Sequence[Answer]) -> list[tuple[float, bool]]:
    return [(one.diagnosis.confidence, one.right) for one in answers if one.diagnosis]


def _field(examples: Sequence[Example]) -> Iterator[Exhibit]:
    rows: list[list[Cell]] = []
    for example in examples:
        one, blind = answer(example), answer(example, UNTYPED)
        findings = one.confidence or None, blind.confidence or None
        reason = one.diagnosis.reason if one.diagnosis else None
        rows.append([example.name, one.fault, *findings, reason])
    if rows:
        yield ResultTable(
            "Damaged bearings from service",
            ["Record", "Verdict", "Finding", "With no type", "Reason"],
            rows,
            note="The target: a finding for two of the three. No limit was chosen on them.",
        )


def _runs(runs: Sequence[Bearing], chosen: ByRig) -> list[Exhibit]:
    rows: list[list[Cell]] = []
    plots: list[Exhibit] = []
    for bearing in runs:
        judged = rerun(bearing.features, changes=chosen.get(bearing.kind or "", {}))
        found = [one.rul.diagnosis for one in judged if one.rul.diagnosis]
        named = [(number, one.fault) for number, one in enumerate(found, 1) if one.fault in PARTS]
        healthy = bearing.onset and bearing.onset.healthy_until
        shipped = rerun(islice(bearing.features, healthy or 0))
        counts = Counter(fault for _, fault in named).most_common()
        rows.append(
            [
                bearing.name,
                len(found),
                healthy,
                healthy and sum(blame(one.diagnoses) > 0 for one in judged[:healthy]),
                healthy and sum(blame(one.diagnoses) > 0 for one in shipped),
                f"{named[0][1]} at {named[0][0]}" if named else None,
                ", ".join(f"{fault} {count}" for fault, count in counts) or None,
                found[-1].fault,
            ]
        )
        if bearing.kind == "ims" and bearing.failed:
            plots.append(_plot(bearing.name, found))
    columns = ["Bearing", "Measurements", "Healthy until", "Findings while healthy"]
    table = ResultTable(
        "Diagnosis over runs to failure, with the rig left out",
        [*columns, "With the shipped limits", "First named", "Times named", "Last verdict"],
        rows,
        note="The targets: no bearing finding while healthy, and outer on IMS test 2's bearing 1 "
        "by snapshot 600. The healthy stretches are model-labelled. PRONOSTIA's publishers name no "
        "faults, so its verdicts cannot be scored.",
    )
    return [table, *plots] if rows else []


def _plot(name: str, found: Sequence[Diagnosis]) -> Plot:
    numbers = list(range(1, len(found) + 1))
    series = [Series(f, numbers, [one.scores.get(f) for one in found]) for f in PARTS]
    bar = Series("enough to name it", [1, len(found)], [1.0, 1.0], "dashed")
    return Plot(f"Evidence for each fault: {name}", "Snapshot", "Score", [*series, bar])
