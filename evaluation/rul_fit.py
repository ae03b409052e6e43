"""Fitting the constants of the remaining life, and the first release's, to runs to failure."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from spallwatch.evaluation import rul_first
from spallwatch.evaluation.health_runs import Changes
from spallwatch.evaluation.rul_runs import DENSE, EARLY, MEASURED, Run, Seen
from spallwatch.models.limits import DEFAULT, MAX_FACTOR, Limits
from spallwatch.models.rul.life import LifeModel
from spallwatch.models.rul.trend import QUANTILES, DamageTrend, Signs, remaining_s

# Round starting values, so that no fit starts from what the bearing left out has taught.
START = {
    "wear_share": 1.0,
    "surge_db": 3.0,
    "level_climbs": 20.0,
    "damage_climbs": 20.0,
    "damage_weight": 1.0,
    "borne_share": 0.3,
    "low_spread": 1.0,
    "high_spread": 1.0,
    "fresh_spread": 1.0,
}
STIFFNESS = 1e-3  # the loss that a constant must save to move from its start by a factor of e
FIRST = 5  # flagged measurements: those that a planner reads when the alert comes
FIRST_WEIGHT = 0.25  # of a run's, given to them again
MEASURED_WEIGHT = 1 / 3  # of a bearing's. Its other versions share the rest.
DENSE_SHARE = 0.5  # of another version's weight, since most of its values are interpolated
ROUNDING = 0.05  # in log time: of the loss's corner, so that it has a gradient
ROWS = 60  # of a run beyond its first: neighbours say the same


class Flagged(NamedTuple):
    """The measurements of one run that have a trend, except the failure itself."""

    rows: NDArray
    true_s: NDArray
    signs: NDArray  # (fields of Signs, rows)

    def estimates(self, changes: Changes) -> NDArray:
        return _remaining_s(self.signs, changes).T


class Lesson(NamedTuple):
    """What bearings teach a fit. The last axis of each array is that of the measurements."""

    weights: NDArray
    true_s: NDArray
    signs: NDArray
    first_signs: NDArray  # what the first release's formula knew


def follow(seen: Seen, life: LifeModel | None = None) -> Flagged:
    """Only where the health stage blames the bearing, since the first release needs that."""
    trend, life_s, rows, signs = DamageTrend(), seen.healths[-1].running_s, [], []
    blamed = False
    for row, (health, findings) in enumerate(zip(seen.healths, seen.findings, strict=True)):
        trend.update(health, findings=findings)
        blamed = health.condition != "normal" and (blamed or health.risen)
        if blamed and trend.age_s < life_s and (now := trend.signs(life, overall=seen.overall)):
            rows.append(row)
            signs.append(now)
    true_s = life_s - np.array([seen.healths[row].running_s for row in rows])
    return Flagged(np.array(rows, int), true_s, np.array(signs).reshape(-1, len(Signs._fields)).T)


def lesson(run: Run) -> Lesson:
    """Of one bearing, with weights that add up to one. Its early version is much the same run."""
    taught = {name: _taught(seen) for name, seen in run.versions.items() if name != EARLY}
    taught = {name: one for name, one in taught.items() if len(one.weights)}
    shares = {name: DENSE_SHARE if name == DENSE else 1 for name in taught if name != MEASURED}
    for name, one in taught.items():
        weight = MEASURED_WEIGHT
        if name != MEASURED:
            weight = (1 - MEASURED_WEIGHT) * shares[name] / sum(shares.values())
        one.weights[:] *= weight / one.weights.sum()
    return _joined(list(taught.values()))


def _taught(seen: Seen) -> Lesson:
    run = follow(seen)
    count = len(run.rows)
    first, stride = np.arange(min(FIRST, count)), 1 + count // ROWS
    rest = np.arange(FIRST + stride // 2, count, stride)
    weights = np.r_[np.ones(len(first)), np.full(len(rest), stride)] / max(count, 1)
    weights[first] += FIRST_WEIGHT / max(len(first), 1)
    kept = np.r_[first, rest]
    first_signs = rul_first.signs(seen.healths)[:, run.rows[kept]]
    return Lesson(weights, run.true_s[kept], run.signs[:, kept], first_signs)


def _joined(lessons: Sequence[Lesson]) -> Lesson:
    return Lesson(*(np.concatenate(parts, axis=-1) for parts in zip(*lessons, strict=True)))


def _remaining_s(signs: NDArray, changes: Changes) -> NDArray:
    return np.array(remaining_s(Signs(*signs), Limits(**changes)))


def fit(lessons: Sequence[Lesson]) -> Changes:
    """The limits with the least pinball loss on these bearings."""
    taught = _joined(lessons)
    shipped = {name: getattr(DEFAULT, name) for name in START}
    return _fit(lambda changes: _remaining_s(taught.signs, changes), taught, START, shipped)


def fit_first(lessons: Sequence[Lesson]) -> Changes:
    """The same for the first release's formula, from the values that it was released with."""
    taught, start = _joined(lessons), rul_first.RELEASED
    return _fit(lambda new: rul_first.remaining_s(taught.first_signs, new), taught, start, start)


def _fit(
    formula: Callable[[Changes], NDArray],
    taught: Lesson,
    start: Mapping[str, float],
    shipped: Mapping[str, float],
) -> Changes:
    tilts, start_logs = np.array(QUANTILES)[:, None] - 0.5, np.log(list(start.values()))

    def changes(logs: NDArray) -> dict[str, float]:
        return dict(zip(start, np.exp(logs).tolist(), strict=True))

    def loss(logs: NDArray) -> float:
        errors = np.log(taught.true_s / formula(changes(logs)))
        losses = tilts * errors + np.hypot(errors, ROUNDING) / 2
        moved = STIFFNESS * np.sum((logs - start_logs) ** 2)
        return float(np.average(losses.mean(axis=0), weights=taught.weights) + moved)

    reach = 0.99 * np.log(MAX_FACTOR) * np.array([-1, 1])  # what a profile may set
    bounds = [np.log(shipped[name]) + reach for name in start]
    return changes(minimize(loss, start_logs, method="L-BFGS-B", bounds=bounds).x)
