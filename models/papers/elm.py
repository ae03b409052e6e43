"""The extreme learning machine: a random hidden layer, and output weights by least squares."""

from collections.abc import Callable
from typing import Literal

import msgspec
import numpy as np

from spallwatch.errors import BadInput
from spallwatch.models.papers.arrays import expect, training_table

Activation = Literal["triangular", "sigmoid", "tanh", "sine", "radial", "hardlimit", "relu"]
BLOCK = 32_768  # hidden values worked on at once: 256 kB, which stays in the processor's cache


def _triangular(z: np.ndarray) -> np.ndarray:
    np.subtract(1.0, np.abs(z, out=z), out=z)
    return z.clip(0.0, 1.0, out=z)


ACTIVATIONS: dict[Activation, Callable[[np.ndarray], np.ndarray]] = {  # may overwrite `z`
    "triangular": _triangular,
    "sigmoid": lambda z: 0.5 + 0.5 * np.tanh(z / 2),
    "tanh": np.tanh,
    "sine": np.sin,
    "radial": lambda z: np.exp(-z * z),
    "hardlimit": lambda z: (z >= 0).astype(np.float64),
    "relu": lambda z: np.maximum(z, 0.0, out=z),
}


class Elm(msgspec.Struct, frozen=True):
    activation: Activation
    weights: np.ndarray  # (inputs + 1, neurons) for unscaled inputs; the last row is the bias
    output: np.ndarray
    offset: float
    target_range: tuple[float, float]

    @property
    def width(self) -> int:
        return len(self.weights) - 1

    def predict(self, x: np.ndarray) -> np.ndarray:
        x, activate = _with_ones(x), ACTIVATIONS[self.activation]
        y, step = np.empty(len(x)), max(1, BLOCK // len(self.output))
        for at in range(0, len(x), step):
            y[at : at + step] = activate(x[at : at + step] @ self.weights) @ self.output
        return y + self.offset

    def check(self) -> None:
        expect("output", self.output, self.output.size)
        expect("weights", self.weights, self.width + 1, self.output.size)
        expect("offset and target_range", np.array([self.offset, *self.target_range]), 3)


def _with_ones(x: np.ndarray) -> np.ndarray:
    wide = np.ones((len(x), x.shape[1] + 1))
    wide[:, :-1] = x
    return wide


def fit(
    x: np.ndarray,
    y: np.ndarray,
    *,
    neurons: int,
    activation: Activation = "triangular",
    ridge: float = 0.0,
    centred: bool = True,
    seed: int = 0,
) -> Elm:
    """Minimise `mean((H b - y)^2) + ridge * |b|^2`; with no ridge, `b` is `pinv(H) y`.

    Inputs are scaled to [-1, 1], and the weights drawn uniformly from the same range. `centred`
    sets each bias so that the neuron bends at a random training row. Otherwise biases are drawn
    like the weights, and few neurons bend where a bearing spends most of its life.
    """
    import scipy.linalg

    x, y = training_table(x, len(y)), np.asarray(y, dtype=np.float64)
    if neurons < 1 or not ridge >= 0:
        raise BadInput(f"an ELM cannot have {neurons} neurons and a ridge of {ridge}")
    low, high = x.min(axis=0), x.max(axis=0)
    rng = np.random.default_rng(seed)
    half_range = np.where(high > low, (high - low) / 2, np.inf)  # a constant input is ignored
    slopes = rng.uniform(-1, 1, (x.shape[1], neurons)) / half_range[:, None]
    if centred:
        anchors = x[np.resize(rng.permutation(len(x)), neurons)]
        bias = -(anchors.T * slopes).sum(axis=0)
    else:
        bias = rng.uniform(-1, 1, neurons) - (low + high) / 2 @ slopes
    weights = np.vstack([slopes, bias])

    hidden = ACTIVATIONS[activation](_with_ones(x) @ weights)
    offset = float(y.mean())
    if ridge:
        gram = hidden.T @ hidden + ridge * len(x) * np.eye(neurons)
        output = np.linalg.solve(gram, hidden.T @ (y - offset))
    else:
        cutoff = np.finfo(float).eps * max(hidden.shape)  # as numpy.linalg.lstsq
        output = scipy.linalg.lstsq(hidden, y - offset, cutoff, lapack_driver="gelsy")[0]
    return Elm(activation, weights, output, offset, (float(y.min()), float(y.max())))
