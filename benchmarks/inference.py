"""C4.5, the ELM and the vote beside scikit-learn's `predict` for models of like size."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks import recordings
from benchmarks.harness import Row, compare
from spallwatch.dsp.statistics import NAMES, PAPER_2, statistics
from spallwatch.models.papers import c45, elm, vote

Predict = Callable[[np.ndarray], object]
NEURONS = 3500


def run(data: Path, quick: bool) -> Iterator[Row]:
    table = statistics(recordings.pronostia(data, 300 if quick else 1000)[:, 0])
    rms, kurtosis = (table[:, NAMES.index(name)] for name in ("rms", "kurtosis"))
    # Speed needs classes that overlap, as real ones do, and not true ones.
    noise = np.random.default_rng(0).normal(1, 0.05, (2, len(table)))
    kinds, grades = _bins(rms * noise[0], 4), _bins(kurtosis * noise[1], 3)
    pair = table[:, [NAMES.index("rms"), NAMES.index("root_amplitude")]]
    wide = table[:, [NAMES.index(name) for name in PAPER_2]]

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tree = c45.fit(pair, kinds)
        their_tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=tree.leaves)
        machine = elm.fit(pair, rms, neurons=NEURONS, ridge=1e-3)
        their_machine = MLPRegressor(hidden_layer_sizes=(NEURONS,), max_iter=1)
        jury = vote.fit(wide, kinds, grades)
        works = {
            f"C4.5, {tree.leaves} leaves": (pair, tree, their_tree.fit(pair, kinds).predict),
            f"ELM, {NEURONS:,} neurons": (pair, machine, their_machine.fit(pair, rms).predict),
            "Vote, both stages": (wide, jury, _their_vote(jury, wide, kinds, grades)),
        }
    for name, (x, ours, theirs) in works.items():
        for batch in (1, 100):
            rows = np.ascontiguousarray(x[np.linspace(0, len(x) - 1, batch, dtype=int)])
            peers = {"scikit-learn": partial(theirs, rows)}
            yield compare(f"{name}, batch of {batch}", partial(ours.predict, rows), peers, target=1)


def _bins(values: np.ndarray, count: int) -> list[str]:
    return [str(rank * count // len(values)) for rank in values.argsort().argsort()]


def _their_vote(ours: vote.Vote, x: np.ndarray, kinds: list[str], grades: list[str]) -> Predict:
    """The ANN and the SVM of every gate that is asked. scikit-learn has no ANFIS to pay for."""

    def members(stage: vote.Classifier, x: np.ndarray, labels: np.ndarray) -> list[Predict]:
        return [
            model.fit(stage.scaler(x), labels == name).predict
            for name in stage.classes
            for model in (MLPClassifier((vote.ANN_NEURONS,), "tanh"), SVC(C=vote.SVM_C))
        ]

    kind = np.array(kinds)
    first = members(ours.faults, x, kind)
    second = {
        name: members(stage, x[kind == name], np.array(grades)[kind == name])
        for name, stage in ours.severities.items()
    }

    def predict(rows: np.ndarray) -> None:
        z = ours.faults.scaler(rows)
        chosen = np.array([member(z) for member in first]).argmax(axis=0) // 2
        for index in set(chosen.tolist()):
            name = ours.faults.classes[index]
            z = ours.severities[name].scaler(rows[chosen == index])
            for member in second[name]:
                member(z)

    return predict
