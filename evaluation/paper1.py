"""Euldji et al. (2023) on Bearing1_1: VMD, the C4.5 trees and the ELM, beside their tables."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from spallwatch.dsp.vmd import bias_curve
from spallwatch.evaluation import scores
from spallwatch.evaluation.corpus import Track, read_examples
from spallwatch.evaluation.public import PAPER_RUN, examples_of
from spallwatch.evaluation.results import (
    Cell,
    Exhibit,
    MissingData,
    Plot,
    ResultTable,
    RunOptions,
    Series,
    Text,
)
from spallwatch.models.papers import c45, elm
from spallwatch.models.papers.inputs import SIGNALS
from spallwatch.readers.example import Example
from spallwatch.schemas.measurement import signals
from spallwatch.schemas.vocabulary import CONDITIONS

# All from the paper.
CLASS_COUNTS = (1651, 1109, 43)  # the rows of Table 3
TABLE_5 = {"raw": (96.86, 0.93, 0.04, 0.14, 4), "denoised": (96.11, 0.92, 0.05, 0.16, 3)}
TABLE_6 = {
    "raw": (3500, ("rms", "root_amplitude")),
    "denoised": (5700, ("denoised_rms", "denoised_range")),
}

FOLDS = 10  # Weka's default; the paper does not say how it tested
CURVE_WINDOWS = {"normal": 800, "abnormal": 2200, "danger": 2780}  # one from each stretch


def stretches() -> list[str]:
    """Three consecutive stretches of time with the paper's class counts."""
    return [
        state for state, count in zip(CONDITIONS, CLASS_COUNTS, strict=True) for _ in range(count)
    ]


def _example(data: Path) -> Example:
    for example in examples_of(data, "pronostia"):
        if example.name == PAPER_RUN and example.read().count == sum(CLASS_COUNTS):
            return example
    raise MissingData(f"needs the {sum(CLASS_COUNTS):,} files of {data / 'pronostia' / PAPER_RUN}")


def bearing_1_1(data: Path, options: RunOptions) -> Track:
    return read_examples([_example(data)], options.progress)[0]


def run(data: Path, options: RunOptions) -> list[Exhibit]:
    return [*denoising(data, bearing := bearing_1_1(data, options)), *trees(bearing, options)]


def denoising(data: Path, bearing: Track) -> Iterator[Exhibit]:
    records = list(islice(_example(data).read(), max(CURVE_WINDOWS.values())))
    curves = []
    for state, number in CURVE_WINDOWS.items():
        record = records[number - 1]
        bias = bias_curve(signals(record.samples, record.channels)[0]).tolist()
        curves.append(Series(f"{state} (window {number})", range(1, len(bias) + 1), bias))
    note = "A signed mean sees only the error at 0 Hz, so it says little about the number of modes."
    yield Plot("Bias against the number of modes", "Modes", "Bias (g)", curves, note=note)
    modes = (1, 2, 3, 4, 5, 6, 10, 20)
    rows: list[list[Cell]] = [[k, *(curve.y[k - 1] for curve in curves)] for k in modes]
    yield ResultTable("Bias in g, by the number of modes", ["Modes", *CURVE_WINDOWS], rows, note)

    raw, denoised = bearing.table(["rms", "denoised_rms"]).T
    minutes = (bearing.health("running_s") / 60).tolist()
    lines = [Series("raw", minutes, raw.tolist()), Series("denoised", minutes, denoised.tolist())]
    yield Plot("RMS of the raw and the denoised signal", "Minutes", "RMS (g)", lines, log_y=True)
    error = denoised - raw
    figures = [np.sqrt(np.mean(error**2)), error.mean(), scores.r_squared(raw, denoised)]
    yield ResultTable(
        "Denoised against raw RMS", ["RMSE (g)", "Bias (g)", "R2"], [[*map(float, figures)]]
    )


def cross_validated(x: np.ndarray, labels: list[str], seed: int) -> np.ndarray:
    """Each row's class probabilities from a tree that was grown without it."""
    fold, y = scores.stratified_folds(labels, FOLDS, seed), np.array(labels)
    probabilities = np.zeros((len(x), len(CONDITIONS)))
    for test in (fold == number for number in range(FOLDS)):
        tree = c45.fit(x[~test], y[~test].tolist(), classes=CONDITIONS)
        probabilities[test] = tree.probabilities(x[test])
    return probabilities


def trees(bearing: Track, options: RunOptions) -> Iterator[Exhibit]:
    labellings = {"stretches": stretches(), "2x and 10x": bearing.by_thresholds().tolist()}
    rows: list[Sequence[Cell]] = []
    for signal, names in SIGNALS.items():
        x = bearing.table(names)
        rows.append([signal, "the paper", *TABLE_5[signal]])
        for labelling, labels in labellings.items():
            options.progress(f"Growing trees: {signal} signal, labels by {labelling}")
            tree = c45.fit(x, labels, classes=CONDITIONS)
            probabilities = cross_validated(x, labels, options.seed)
            said = [CONDITIONS[best] for best in probabilities.argmax(axis=1)]
            matrix = scores.confusion(labels, said, CONDITIONS)
            error = probabilities - (np.array(labels)[:, None] == np.array(CONDITIONS))
            figures = [100 * matrix.trace() / matrix.sum(), scores.kappa(matrix)]
            figures += [np.abs(error).mean(), np.sqrt(np.mean(error**2))]
            rows.append([signal, f"ours, by {labelling}", *map(float, figures), tree.leaves])
            case = f"{signal} signal, labels by {labelling}"
            yield Text(tree.rules(names), f"Tree: {case}", preformatted=True)
            counts = [[state, *row] for state, row in zip(CONDITIONS, matrix.tolist(), strict=True)]
            yield ResultTable(f"Confusion: {case}", ["Classified as", *CONDITIONS], counts)
    yield ResultTable(
        "The trees (Table 5)",
        ["Signal", "Source", "Classification rate (%)", "Kappa", "MAE", "RMSE", "Leaves"],
        rows,
        f"{FOLDS}-fold cross-validation within one bearing. The paper's class counts are those of "
        "three stretches of time. Its stated 2x and 10x thresholds give other counts, and a tree "
        "that is given the RMS only has to find them again.",
    )


def run_elm(data: Path, options: RunOptions) -> list[Exhibit]:
    """Table 6, and the same machines on the other bearings."""
    own = bearing_1_1(data, options)
    rest = [example for example in examples_of(data, "pronostia") if example.name != PAPER_RUN]
    others = read_examples(rest, options.progress)
    minutes = (own.health("running_s") / 60).tolist()
    lines = [Series("true", minutes, (own.remaining_s / 60).tolist(), "dashed")]
    rows: list[list[Cell]] = []
    for signal, (neurons, names) in TABLE_6.items():
        for centred in (True, False):
            biases = "at training rows" if centred else "uniform"
            options.progress(f"Fitting {neurons:,} neurons: {signal} signal, biases {biases}")
            x = own.table(names)
            model = elm.fit(x, own.remaining_s, neurons=neurons, centred=centred, seed=options.seed)
            r2 = [
                scores.r_squared(track.remaining_s, model.predict(track.table(names)))
                for track in (own, *others)
            ]
            rows.append([signal, neurons, biases, 1.0, r2[0], max(r2[1:], default=None)])
            rows[-1].append(float(np.median(r2[1:])) if others else None)
            if signal == "raw":
                fitted = (model.predict(x) / 60).tolist()
                lines.append(Series(f"biases {biases}", minutes, fitted, "points"))
    columns = ["Signal", "Neurons", "Biases", "Paper", "Training data", "Others: best", "Median"]
    note = (
        f"Fitted to all {len(minutes):,} windows of {PAPER_RUN} with the paper's inputs, and tried "
        f"on {len(others)} other bearings. With more neurons than windows, R2 on the training data "
        "shows memory and not prediction. The paper does not say how it drew the biases."
    )
    return [
        ResultTable("R2 of the ELM (Table 6)", columns, rows, note),
        Plot("The ELM on its training data, raw signal", "Minutes", "Minutes left", lines[::-1]),
    ]
