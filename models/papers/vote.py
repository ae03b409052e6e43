"""The two-stage combined decision: first the fault type, then its severity.

Each class has a gate: an ANN, an ANFIS and an SVM, trained to tell it from the other classes,
of which two must say yes. A stage answers only when exactly one gate opens. scikit-learn trains
the ANN and the SVM, which are then kept and run as plain arrays.
"""

import warnings
from collections.abc import Sequence
from itertools import compress

import msgspec
import numpy as np

from spallwatch.errors import BadInput
from spallwatch.models.papers import anfis
from spallwatch.models.papers.anfis import Anfis
from spallwatch.models.papers.arrays import expect, squared_distances, training_table

UNKNOWN = "unknown"
MEMBERS = ("ann", "anfis", "svm")
THRESHOLD = 0.5  # the paper's, on the outputs of the ANN and the ANFIS
# The paper gives no sizes. These are common defaults for standardised inputs.
ANN_NEURONS = 10
ANN_PENALTY = 1e-2
SVM_C = 10.0
SHRINKAGE = 0.01  # of the whitening; beat 0.1 on random halves of CWRU with seeds 100 to 124


class Ann(msgspec.Struct, frozen=True):
    """One tanh layer and a logistic output."""

    weights: np.ndarray
    bias: np.ndarray
    output: np.ndarray
    offset: float

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, seed: int) -> "Ann":
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        net = MLPClassifier(
            (ANN_NEURONS,), "tanh", solver="lbfgs", alpha=ANN_PENALTY, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            net.fit(x, y)
        (weights, output), (bias, offset) = net.coefs_, net.intercepts_
        return cls(weights, bias, output[:, 0], float(offset[0]))

    def margin(self, x: np.ndarray) -> np.ndarray:
        """Above zero where the logistic output is above one half."""
        return np.tanh(x @ self.weights + self.bias) @ self.output + self.offset

    def check(self, width: int) -> None:
        expect("ANN weights", self.weights, width, self.bias.size)
        expect("ANN bias", self.bias, self.bias.size)
        expect("ANN output", self.output, self.bias.size)
        expect("ANN offset", self.offset)


class Svm(msgspec.Struct, frozen=True):
    """With a Gaussian kernel."""

    vectors: np.ndarray
    coefficients: np.ndarray
    offset: float
    gamma: float

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray) -> "Svm":
        from sklearn.svm import SVC

        svm = SVC(C=SVM_C, gamma=1 / x.shape[1]).fit(x, y)
        return cls(svm.support_vectors_, svm.dual_coef_[0], float(svm.intercept_[0]), svm.gamma)

    def margin(self, x: np.ndarray) -> np.ndarray:
        kernel = np.exp(-self.gamma * squared_distances(x, self.vectors))
        return kernel @ self.coefficients + self.offset

    def check(self, width: int) -> None:
        expect("support vectors", self.vectors, self.coefficients.size, width)
        expect("SVM coefficients", self.coefficients, self.coefficients.size)
        expect("SVM offset", self.offset)
        expect("SVM gamma", self.gamma, positive=True)


class Gate(msgspec.Struct, frozen=True):
    ann: Ann
    anfis: Anfis
    svm: Svm


Votes = dict[str, list[str]]  # member -> the classes that it said yes to


class Scaler(msgspec.Struct, frozen=True):
    """Tames the long tails of peak and kurtosis, then decorrelates the inputs within classes.

    Linear-prediction coefficients move almost together, and the classes differ in what is left.
    """

    median: np.ndarray
    spread: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, labels: np.ndarray) -> "Scaler":
        low, median, high = np.percentile(x, [25, 50, 75], axis=0)
        spread = np.select([high > low, np.ptp(x, axis=0) > 0], [high - low, x.std(axis=0)], 1.0)
        z = cls(median, spread, np.eye(x.shape[1]))(x)
        within = np.vstack(
            [z[labels == c] - z[labels == c].mean(axis=0) for c in np.unique(labels)]
        )
        variances, axes = np.linalg.eigh(within.T @ within / len(x))
        floor = SHRINKAGE * (variances.mean() or 1.0)
        whitening = axes / np.sqrt(variances + floor) @ axes.T
        return cls(median, spread, whitening / (np.sqrt((z @ whitening).var(axis=0).mean()) or 1.0))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.arcsinh((x - self.median) / self.spread) @ self.whitening

    def check(self, width: int) -> None:
        expect("median", self.median, width)
        expect("spread", self.spread, width, positive=True)
        expect("whitening", self.whitening, width, width)


class Classifier(msgspec.Struct, frozen=True):
    classes: list[str]
    scaler: Scaler
    gates: list[Gate]

    @classmethod
    def fit(cls, x: np.ndarray, labels: np.ndarray, seed: int) -> "Classifier":
        classes = sorted(set(labels.tolist()))
        scaler = Scaler.fit(x, labels)
        z = scaler(x)
        gates = [
            Gate(Ann.fit(z, yes, seed), anfis.fit(z, yes, seed=seed), Svm.fit(z, yes))
            for yes in (labels == name for name in classes)
        ]
        return cls(classes, scaler, gates)

    def ballots(self, x: np.ndarray) -> np.ndarray:
        """Every member's yes or no, with shape `(rows, members, classes)`."""
        z = self.scaler(x)
        margins = [
            (gate.ann.margin(z), gate.anfis.predict(z) - THRESHOLD, gate.svm.margin(z))
            for gate in self.gates
        ]
        return np.array(margins).T > 0

    def decide(self, x: np.ndarray) -> list[tuple[str, Votes]]:
        ballots = self.ballots(x)
        decisions = []
        for gates, members in zip(majority(ballots).tolist(), ballots.tolist(), strict=True):
            verdict = self.classes[gates.index(True)] if sum(gates) == 1 else UNKNOWN
            votes = (list(compress(self.classes, yes)) for yes in members)
            decisions.append((verdict, dict(zip(MEMBERS, votes, strict=True))))
        return decisions

    def check(self, width: int) -> None:
        if len(self.gates) != len(self.classes) or len(set(self.classes)) < 2:
            raise ValueError(f"a stage has {len(self.gates)} gates for the classes {self.classes}")
        self.scaler.check(width)
        for gate in self.gates:
            for member in (gate.ann, gate.anfis, gate.svm):
                member.check(width)


def majority(ballots: np.ndarray) -> np.ndarray:
    """Which gates open, with shape `(rows, classes)`."""
    return ballots.sum(axis=1) >= 2


class Decision(msgspec.Struct):
    fault: str  # UNKNOWN unless exactly one gate opens
    votes: Votes
    confidence: float  # share of the members that said yes to `fault` and to nothing else
    severity: str | None = None  # None where the fault has no second stage
    severity_votes: Votes = {}


class Vote(msgspec.Struct, frozen=True):
    faults: Classifier
    severities: dict[str, Classifier]

    @property
    def width(self) -> int:
        return self.faults.scaler.median.size

    def predict(self, x: np.ndarray) -> list[Decision]:
        decisions = [
            Decision(fault, votes, list(votes.values()).count([fault]) / len(MEMBERS))
            for fault, votes in self.faults.decide(x)
        ]
        for fault, stage in self.severities.items():
            if rows := [i for i, decision in enumerate(decisions) if decision.fault == fault]:
                for i, second in zip(rows, stage.decide(x[rows]), strict=True):
                    decisions[i].severity, decisions[i].severity_votes = second
        return decisions

    def check(self) -> None:
        for stage in (self.faults, *self.severities.values()):
            stage.check(self.width)


def fit(
    x: np.ndarray,
    faults: Sequence[str],
    severities: Sequence[str | None] | None = None,
    *,
    seed: int = 0,
) -> Vote:
    """A fault gets a second stage if its rows carry at least two severities."""
    x, fault = training_table(x, len(faults)), np.array(faults)
    if len(set(faults)) < 2:
        raise BadInput(f"a vote needs at least two classes, and every row is '{faults[0]}'")
    severity = np.array([name or "" for name in severities or [None] * len(x)])
    if UNKNOWN in fault or UNKNOWN in severity:
        raise BadInput(f"'{UNKNOWN}' is the answer to a conflict, and cannot be a class")
    first, second = Classifier.fit(x, fault, seed), {}
    for name in first.classes:
        rows = (fault == name) & (severity != "")
        if len(set(severity[rows])) > 1:
            second[name] = Classifier.fit(x[rows], severity[rows], seed)
    return Vote(first, second)
