"""Quinlan's C4.5 for numeric features, with the defaults and the pruning of Weka's J48."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import msgspec
import numpy as np

from spallwatch.models.papers.arrays import training_table

# J48's own constants. benchmarks/j48.py shows that the trees agree.
MIN_GAP = 1e-5  # values closer than this are not split apart
TIE = 1e-6  # scores closer than this are equal, and the earlier one wins
GAIN_SLACK = 1e-3  # how far below the average gain a feature may fall and still be chosen
PRUNE_SLACK = 0.1  # estimated errors that a simpler tree may add
MAX_SIDE = 25  # cap on the rows that a split must leave on each side

MAX_DEPTH = 200  # reached only by noise; keeps the recursion inside Python's limit


class Node(msgspec.Struct, frozen=True, array_like=True):
    """Rows with `x[feature] <= threshold` go to the next node, and the others to `right`."""

    counts: list[int]  # training rows of each class
    feature: int = -1  # -1 in a leaf
    threshold: float = 0.0
    right: int = 0


class Tree(msgspec.Struct, frozen=True, dict=True):
    classes: list[str]
    width: int
    nodes: list[Node]

    @cached_property
    def _labels(self) -> list[str]:
        return [self.classes[node.counts.index(max(node.counts))] for node in self.nodes]

    @property
    def leaves(self) -> int:
        return sum(node.feature < 0 for node in self.nodes)

    @property
    def features(self) -> list[int]:
        """The columns that the tree tests, those that decide the most rows first."""
        tests = sorted((n for n in self.nodes if n.feature >= 0), key=lambda n: -sum(n.counts))
        return list(dict.fromkeys(node.feature for node in tests))

    def narrowed(self) -> "Tree":
        """The same tree for a table that holds only the columns in `features`, in that order."""
        column = {old: new for new, old in enumerate(self.features)} | {-1: -1}
        nodes = [msgspec.structs.replace(n, feature=column[n.feature]) for n in self.nodes]
        return Tree(self.classes, len(column) - 1, nodes)

    def _reach(self, x: np.ndarray) -> list[int]:
        nodes, reached = self.nodes, []
        for row in x.tolist():
            at = 0
            while (node := nodes[at]).feature >= 0:
                at = at + 1 if row[node.feature] <= node.threshold else node.right
            reached.append(at)
        return reached

    def predict(self, x: np.ndarray) -> list[str]:
        labels = self._labels
        return [labels[at] for at in self._reach(x)]

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """Each class's share of the training rows in the leaf that a row reaches."""
        counts = np.array([node.counts for node in self.nodes])[self._reach(x)]
        return counts / counts.sum(axis=1, keepdims=True)

    def rules(self, names: Sequence[str]) -> str:
        """The tree as J48 prints it. A leaf ends in (training rows/those of another class)."""

        def verdict(at: int) -> str:
            counts = self.nodes[at].counts
            wrong = sum(counts) - max(counts)
            return f": {self._labels[at]} ({sum(counts)}{f'/{wrong}' if wrong else ''})"

        def lines(at: int, depth: int) -> Iterator[str]:
            node = self.nodes[at]
            for sign, child in (("<=", at + 1), (">", node.right)):
                test = f"{'|   ' * depth}{names[node.feature]} {sign} {node.threshold:.6g}"
                if self.nodes[child].feature < 0:
                    yield test + verdict(child)
                else:
                    yield test
                    yield from lines(child, depth + 1)

        return "\n".join(lines(0, 0)) if len(self.nodes) > 1 else "always" + verdict(0)

    def check(self) -> None:
        def end_of(at: int, depth: int) -> int:
            if at >= len(self.nodes) or depth > MAX_DEPTH:
                raise ValueError("a branch of the tree ends in no leaf")
            node = self.nodes[at]
            if len(node.counts) != len(self.classes) or sum(node.counts) <= 0:
                raise ValueError(f"node {at} does not count the tree's classes")
            if node.feature < 0:
                return at + 1
            if node.feature >= self.width or not math.isfinite(node.threshold):
                raise ValueError(f"node {at} has an impossible test")
            if node.right != end_of(at + 1, depth + 1):
                raise ValueError(f"node {at} points to the wrong branch")
            return end_of(node.right, depth + 1)

        if end_of(0, 0) != len(self.nodes):
            raise ValueError("the tree has nodes that nothing leads to")


def fit(
    x: np.ndarray,
    labels: Sequence[str],
    *,
    classes: Sequence[str] | None = None,
    confidence: float = 0.25,
    min_leaf: int = 2,
) -> Tree:
    """Grow a tree by gain ratio, then prune it. A lower `confidence` prunes more.

    `classes` gives the order in which ties are broken; by default it is alphabetical.
    """
    names = list(classes or sorted(map(str, set(labels))))
    y = np.array([names.index(label) for label in labels], dtype=np.intp)
    learner = _Learner(training_table(x, len(y)), y, len(names), confidence, min_leaf)
    rows = np.arange(len(y))
    root = learner.prune(learner.grow(rows, depth=0), rows)
    return Tree(names, learner.x.shape[1], learner.flatten(root, rows, at=0))


@dataclass(frozen=True)
class _Test:
    """An inner node of a tree in the making. None stands for a leaf."""

    feature: int
    threshold: float
    left: "_Test | None"
    right: "_Test | None"


def _bits(counts: np.ndarray) -> np.ndarray:
    """Entropy times the number of rows, along the last axis."""
    total = counts.sum(axis=-1)
    return total * np.log2(np.maximum(total, 1)) - (counts * np.log2(np.maximum(counts, 1))).sum(-1)


@dataclass(frozen=True)
class _Learner:
    x: np.ndarray
    y: np.ndarray
    classes: int
    confidence: float
    min_leaf: int

    def counts(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.y[rows], minlength=self.classes)

    def part(self, feature: int, cut: float, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left = self.x[rows, feature] <= cut
        return rows[left], rows[~left]

    def leaves(self, node: _Test | None, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Class counts of each leaf, were `rows` sent down from `node`."""
        if node is None:
            yield self.counts(rows)
        else:
            left, right = self.part(node.feature, node.threshold, rows)
            yield from self.leaves(node.left, left)
            yield from self.leaves(node.right, right)

    def best_cut(self, feature: int, rows: np.ndarray) -> tuple[float, float, float] | None:
        """Gain, gain ratio and midpoint of the feature's best split, if one is worth having."""
        n = len(rows)
        ordered = rows[np.argsort(self.x[rows, feature])]
        values = self.x[ordered, feature]
        side = max(self.min_leaf, min(0.1 * n / self.classes, MAX_SIDE)) - TIE
        sizes = np.arange(1, n)
        cuts = np.flatnonzero(
            (values[:-1] + MIN_GAP < values[1:]) & (sizes >= side) & (n - sizes >= side)
        )
        if not len(cuts):
            return None
        running = np.eye(self.classes)[self.y[ordered]].cumsum(axis=0)
        left, whole = running[cuts], running[-1]
        gains = (_bits(whole) - _bits(left) - _bits(whole - left)) / n
        best = int(np.argmax(gains >= gains.max() - TIE))
        gain = gains[best] - math.log2(len(cuts)) / n  # the price of naming one cut among many
        if gain <= TIE:
            return None
        cut = cuts[best]
        split_bits = _bits(np.array([cut + 1, n - cut - 1])) / n
        middle = (values[cut] + values[cut + 1]) / 2
        return gain, gain / split_bits, middle if middle < values[cut + 1] else values[cut]

    def grow(self, rows: np.ndarray, depth: int) -> _Test | None:
        wrong = len(rows) - self.counts(rows).max()
        if wrong == 0 or depth == MAX_DEPTH:
            return None
        cuts = {f: cut for f in range(self.x.shape[1]) if (cut := self.best_cut(f, rows))}
        if not cuts:
            return None
        floor = np.mean([gain for gain, _, _ in cuts.values()]) - GAIN_SLACK
        ratios = {f: ratio for f, (gain, ratio, _) in cuts.items() if gain >= floor}
        feature = next(f for f, ratio in ratios.items() if ratio >= max(ratios.values()) - TIE)
        column = self.x[:, feature]
        threshold = float(column[column <= cuts[feature][2]].max())  # a value that was seen
        left, right = self.part(feature, threshold, rows)
        node = _Test(feature, threshold, self.grow(left, depth + 1), self.grow(right, depth + 1))
        # Collapse a subtree that is no better than a leaf even on its own training rows.
        return node if sum(c.sum() - c.max() for c in self.leaves(node, rows)) < wrong else None

    def expected_errors(self, node: _Test | None, rows: np.ndarray) -> float:
        return sum(
            pessimistic_errors(int(c.sum()), int(c.sum() - c.max()), self.confidence)
            for c in self.leaves(node, rows)
        )

    def prune(self, node: _Test | None, rows: np.ndarray) -> _Test | None:
        """From the leaves up, replace a subtree by a leaf or by its larger branch."""
        if node is None:
            return None
        left, right = self.part(node.feature, node.threshold, rows)
        node = _Test(
            node.feature, node.threshold, self.prune(node.left, left), self.prune(node.right, right)
        )
        larger = node.left if len(left) > len(right) else node.right
        as_leaf, as_is, raised = (self.expected_errors(n, rows) for n in (None, node, larger))
        if as_leaf <= min(as_is, raised) + PRUNE_SLACK + TIE:
            return None
        return self.prune(larger, rows) if raised <= as_is + PRUNE_SLACK + TIE else node

    def flatten(self, node: _Test | None, rows: np.ndarray, at: int) -> list[Node]:
        counts = self.counts(rows).tolist()
        if node is None:
            return [Node(counts)]
        left_rows, right_rows = self.part(node.feature, node.threshold, rows)
        left = self.flatten(node.left, left_rows, at + 1)
        right_at = at + 1 + len(left)
        right = self.flatten(node.right, right_rows, right_at)
        return [Node(counts, node.feature, node.threshold, right_at), *left, *right]


def pessimistic_errors(rows: int, wrong: int, confidence: float) -> float:
    """Upper confidence limit on the errors of a leaf that gets `wrong` of its `rows` wrong."""
    if rows == 0:
        return 0.0
    if wrong == 0:
        return rows * (1 - confidence ** (1 / rows))
    z = NormalDist().inv_cdf(1 - confidence)
    rate = (wrong + 0.5) / rows  # Wilson's interval, with a continuity correction
    spread = z * math.sqrt(rate * (1 - rate) / rows + z * z / (4 * rows * rows))
    return rows * (rate + z * z / (2 * rows) + spread) / (1 + z * z / rows)
