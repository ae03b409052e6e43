"""The combined decision algorithm on CWRU by its own protocol: a random half of all windows."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spallwatch.evaluation import scores
from spallwatch.evaluation.corpus import Convert, Track, read_examples, resampled
from spallwatch.evaluation.public import CWRU_RATE_HZ, examples_of, misread
from spallwatch.evaluation.results import (
    Cell,
    Exhibit,
    MissingData,
    Plot,
    ResultTable,
    RunOptions,
    Series,
)
from spallwatch.evaluation.training import vote_table
from spallwatch.models.papers import vote

HEALTHY_RECORDS, FAULT_RECORDS = 4, 36  # in the paper
READINGS: dict[str, Convert] = {
    "read as 12 kHz, as in the paper": misread,
    "at their true rate, resampled": resampled(CWRU_RATE_HZ),
}


def read(data: Path, options: RunOptions, convert: Convert) -> tuple[list[Track], str]:
    """The paper's records, and a sentence on how many of them are here."""
    examples = examples_of(data, "cwru")
    healthy = [e for e in examples if e.fault == "normal"]
    faulty = [e for e in examples if e.severity and e.clock_position in (None, "6")]
    if not healthy or not faulty:
        raise MissingData(f"needs healthy and faulty records in {data / 'cwru'}")
    note = f"{len(faulty)} of the paper's {FAULT_RECORDS} fault records and {len(healthy)} of its "
    note += f"{HEALTHY_RECORDS} healthy ones are here."
    return read_examples(healthy + faulty, options.progress, convert), note


def run(data: Path, options: RunOptions) -> list[Exhibit]:
    seeds = range(options.seed, options.seed + options.seeds)
    rows: list[list[Cell]] = [["the paper", 500, 100.0, 100.0, None, None, None]]
    details: list[Exhibit] = []
    lines = []
    for reading, convert in READINGS.items():
        tracks, note = read(data, options, convert)
        options.progress(f"Training {len(seeds)} votes with the healthy records {reading}")
        combined, gates = trials(tracks, seeds)
        means = map(float, combined.mean(axis=0))
        windows = sum(len(track.features) for track in tracks)
        rows.append([reading, windows, *means, float(combined[:, 1].min())])
        lines.append(Series(reading, seeds, combined[:, 1].tolist(), "points"))
        members = [
            f"{name} {rate}" for name in ("ANN", "ANFIS", "SVM", "Gate") for rate in ("TP", "TN")
        ]
        title = f"True positives and negatives in %, healthy records {reading}"
        details.append(ResultTable(title, ["Stage", "Class", *members], gates))
    columns = ["Healthy records", "Windows", "Type right", "Type and severity right"]
    summary = ResultTable(
        f"The combined decision in %, mean of {len(seeds)} random halves",
        [*columns, "Wrong", "Unknown", "Worst half"],
        rows,
        f"{note} Windows of one recording lie on both sides of the split, so this shows that the "
        "vote recognises recordings. `evaluate unseen` tries it on other bearings.",
    )
    return [summary, *details, Plot("Type and severity right", "Seed", "%", lines)]


def trials(tracks: Sequence[Track], seeds: range) -> tuple[np.ndarray, list[list[Cell]]]:
    """For each seed: type right, both right, wrong and unknown. And each gate's rates over all."""
    x, faults, severities = vote_table(tracks)
    answers = defaultdict(list)  # (stage, class, whether it is true) -> the members' and the gate's
    combined = []
    for seed in seeds:
        test = scores.stratified_folds(faults.tolist(), 2, seed) == 1
        model = vote.fit(x[~test], faults[~test].tolist(), severities[~test].tolist(), seed=seed)
        stages = [("1", model.faults, test, faults)]
        stages += [
            (f"2, {f}", s, test & (faults == f), severities) for f, s in model.severities.items()
        ]
        for title, stage, rows, truth in stages:
            ballots = stage.ballots(x[rows])
            said = np.concatenate([ballots, vote.majority(ballots)[:, None]], axis=1)
            for column, name in enumerate(stage.classes):
                for true in (True, False):
                    answers[title, name, true].append(
                        said[(truth[rows] == name) == true, :, column]
                    )

        decisions = model.predict(x[test])
        of_type = scores.outcomes(faults[test].tolist(), [d.fault for d in decisions])
        pairs = [(d.fault, d.severity or "") for d in decisions]
        of_both = scores.outcomes(
            list(zip(faults[test], severities[test], strict=True)),
            [
                vote.UNKNOWN if pair in ((vote.UNKNOWN, ""), (fault, vote.UNKNOWN)) else pair
                for pair, fault in zip(pairs, faults[test], strict=True)
            ],
        )
        combined.append([of_type["right"], *of_both.values()])

    gates: list[list[Cell]] = []
    for title, name in dict.fromkeys(key[:2] for key in answers):
        rates = [
            (np.vstack(answers[title, name, true]) == true).mean(axis=0) for true in (True, False)
        ]
        gates.append([title, name, *(100 * np.column_stack(rates)).ravel().tolist()])
    return np.array(combined), gates
