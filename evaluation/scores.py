"""The usual scores of a classifier and of a regression."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from spallwatch.models.papers.vote import UNKNOWN


def confusion(truth: Sequence[str], said: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """Counts, with a row for each true class and a column for each answer."""
    pairs = Counter(zip(truth, said, strict=True))
    return np.array([[pairs[true, answer] for answer in classes] for true in classes])


def kappa(matrix: np.ndarray) -> float:
    """Cohen's kappa: the agreement beyond chance, as a share of the most there could be."""
    share = matrix / matrix.sum()
    chance = share.sum(axis=0) @ share.sum(axis=1)
    return float((share.trace() - chance) / (1 - chance))


def r_squared(truth: np.ndarray, said: np.ndarray) -> float:
    return float(1 - np.sum((truth - said) ** 2) / np.sum((truth - truth.mean()) ** 2))


def outcomes(truth: Sequence[object], said: Sequence[object]) -> dict[str, float]:
    """The percentages of answers that are right, wrong and unknown."""
    counts = Counter(
        "right" if answer == true else UNKNOWN if answer == UNKNOWN else "wrong"
        for true, answer in zip(truth, said, strict=True)
    )
    return {name: 100 * counts[name] / len(truth) for name in ("right", "wrong", UNKNOWN)}


def stratified_folds(labels: Sequence[str], folds: int, seed: int) -> np.ndarray:
    """A random fold number for each row, with each class spread evenly over the folds."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    dealt = shuffled[np.argsort(np.array(labels)[shuffled], kind="stable")]
    return np.argsort(dealt) % folds
