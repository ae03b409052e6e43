"""ANFIS: a first-order Sugeno fuzzy system, trained by hybrid learning.

Rule r reads "if every x_i is near centres[r, i], then y = consequents[r] . (x, 1)". "Near" is a
Gaussian, "and" is the product, and the output is the rules' mean weighted by firing strength.
A grid of two sets on each of 19 inputs would make 524,288 rules, so each rule is a cluster.
"""

import msgspec
import numpy as np

from spallwatch.models.papers.arrays import expect, training_table

# For standardised inputs.
MIN_WIDTH = 0.1  # keeps a rule from shrinking onto one row
FIRST_STEP = 0.05  # length of the first gradient step on the premises
RIDGE = 1e-2  # a rule has as many coefficients as inputs, and may own fewer rows than that


class Anfis(msgspec.Struct, frozen=True):
    centres: np.ndarray  # (rules, inputs)
    widths: np.ndarray  # (rules, inputs)
    consequents: np.ndarray  # (rules, inputs + 1)

    def rule_outputs(self, x: np.ndarray) -> np.ndarray:
        return x @ self.consequents[:, :-1].T + self.consequents[:, -1]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return (strengths(x, self.centres, self.widths) * self.rule_outputs(x)).sum(axis=1)

    def check(self, width: int) -> None:
        rules = len(self.centres)
        expect("centres", self.centres, rules, width)
        expect("widths", self.widths, rules, width, positive=True)
        expect("consequents", self.consequents, rules, width + 1)


def strengths(x: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Normalised firing strengths, `(rows, rules)`, in logarithms so that none underflows."""
    z = (x[:, None, :] - centres) / widths
    distance = np.einsum("nri,nri->nr", z, z)
    firing = np.exp(0.5 * (distance.min(axis=1, keepdims=True) - distance))
    return firing / firing.sum(axis=1, keepdims=True)


def premise_gradient(model: Anfis, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Gradient of half the summed squared error by the centres and the widths, stacked."""
    weight, outputs = strengths(x, model.centres, model.widths), model.rule_outputs(x)
    predicted = (weight * outputs).sum(axis=1, keepdims=True)
    by_log_firing = (predicted - y[:, None]) * weight * (outputs - predicted)
    z = (x[:, None, :] - model.centres) / model.widths
    return np.stack([np.einsum("nr,nri->ri", by_log_firing, z**p) for p in (1, 2)]) / model.widths


def _with_best_consequents(
    centres: np.ndarray, widths: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[Anfis, float]:
    """The forward pass: least squares for fixed premises. Also returns the penalised error."""
    terms = np.column_stack([x, np.ones(len(x))])
    design = (strengths(x, centres, widths)[:, :, None] * terms[:, None, :]).reshape(len(x), -1)
    solution = np.linalg.solve(design.T @ design + RIDGE * np.eye(design.shape[1]), design.T @ y)
    error = np.sum((design @ solution - y) ** 2) + RIDGE * solution @ solution
    return Anfis(centres, widths, solution.reshape(len(centres), -1)), float(error)


def fit(x: np.ndarray, y: np.ndarray, *, rules: int = 6, epochs: int = 20, seed: int = 0) -> Anfis:
    """Place rules by k-means, then alternate least squares with a gradient step on the premises.

    Inputs should be standardised. A step that lowers the error is kept and the next is longer;
    one that does not is tried again at half the length.
    """
    from sklearn.cluster import KMeans

    x, y = training_table(x, len(y)), np.asarray(y, dtype=np.float64)
    # The target counts as much as all inputs together, so that a cluster agrees on its answer.
    joint = np.column_stack([x, y / (y.std() or 1.0) * np.sqrt(x.shape[1])])
    rules = min(rules, len(np.unique(joint, axis=0)))
    cluster = KMeans(rules, n_init=3, random_state=seed).fit_predict(joint)
    members = [x[cluster == r] for r in np.unique(cluster)]
    centres = np.array([rows.mean(axis=0) for rows in members])
    # Half the cluster's spread and half that of all rows: neighbouring rules must overlap.
    widths = np.sqrt((np.array([rows.var(axis=0) for rows in members]) + x.var(axis=0)) / 2)
    model, error = _with_best_consequents(centres, np.maximum(widths, MIN_WIDTH), x, y)

    step = FIRST_STEP
    for _ in range(epochs):
        gradient = premise_gradient(model, x, y)
        if not (length := np.linalg.norm(gradient)):
            break
        centres, widths = np.stack([model.centres, model.widths]) - step * gradient / length
        trial, trial_error = _with_best_consequents(centres, np.maximum(widths, MIN_WIDTH), x, y)
        if trial_error < error:
            model, error, step = trial, trial_error, step * 1.2
        else:
            step /= 2
    return model
