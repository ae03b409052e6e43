"""How long the bearings of one kind of machine last: a Weibull model that knows its own doubt."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from spallwatch.errors import BadInput
from spallwatch.models.limits import DEFAULT
from spallwatch.models.rul import scores
from spallwatch.models.rul.course import Course, Decline, decline_of, fit_course
from spallwatch.models.rul.trend import QUANTILES, DamageTrend, default_failure_db
from spallwatch.schemas.records import Health

# A few lives say little about the shape, so it has a log-normal prior: 1.5, as is usual for
# fatigue in rolling bearings, and within a factor of two of that four times in five.
PRIOR_SHAPE, PRIOR_SHAPE_SPREAD = 1.5, 0.55
SHAPES = np.geomspace(0.3, 30, 200)
PRIOR_FAILURES = 3  # the default failure level weighs as much as this many of the kind's own
MIN_FAILURES_TO_SCORE = 3
MAX_LIFE_S = 1e10  # 300 years


class LifeModel(msgspec.Struct, frozen=True):
    """Survival to age t is `(1 + (t / scale_s) ** shape / failures) ** -failures`.

    That is a Weibull distribution averaged over the scales that so few failures allow, which
    keeps its intervals honest. With many failures it is the Weibull distribution itself.
    """

    shape: float
    scale_s: float
    failures: int
    survivors: int = 0
    failure_db: float | None = None  # the damage at which this kind fails, if runs have shown it
    course: Course | None = None  # how long they last once worn, if that has proved to help
    overall: bool = False  # Those two were learned from readings, and serve only readings.

    def remaining_s(self, age_s: float) -> list[float]:
        """The 10%, 50% and 90% quantiles of the remaining life at this age."""
        worn = (age_s / self.scale_s) ** self.shape / self.failures
        ends = [(1 + worn) * (1 - q) ** (-1 / self.failures) - 1 for q in QUANTILES]
        return [self.scale_s * (self.failures * end) ** (1 / self.shape) - age_s for end in ends]

    def check(self) -> None:
        if not SHAPES[0] <= self.shape <= SHAPES[-1]:
            raise ValueError(f"its Weibull shape is {self.shape}")
        if not 1 <= self.scale_s < 1e3 * MAX_LIFE_S:
            raise ValueError(f"its Weibull scale is {self.scale_s} s")
        if not 1 <= self.failures < 1e9 or self.survivors < 0:
            raise ValueError(f"it counts {self.failures} failures and {self.survivors} survivors")
        if self.failure_db is not None and not 0 < self.failure_db < 200:
            raise ValueError(f"its failure level is {self.failure_db} dB")
        if self.course:
            self.course.check()


class Run(NamedTuple):
    """One bearing's health at each of its measurements, in order, to its last."""

    healths: Sequence[Health]
    failed: bool
    overall: bool = False  # It was judged by readings, and not by waveforms.

    @property
    def life_s(self) -> float:
        return float(self.healths[-1].running_s) if self.healths else 0.0

    @property
    def last_db(self) -> float | None:
        """The damage when it was last judged."""
        damages = (health.damage_db for health in reversed(self.healths))
        return next((db for db in damages if db is not None), None)


def fit_lives(lives: Iterable[tuple[float, bool]]) -> LifeModel:
    """Fit to (running seconds, failed). A bearing that has not failed counts as censored."""
    lives = list(lives)
    for life_s, has_failed in lives:
        if not (1 if has_failed else 0) <= life_s <= MAX_LIFE_S:
            raise BadInput(f"a bearing cannot have a life of {life_s:g} seconds")
    failed = np.array([has_failed for _, has_failed in lives], bool)
    if not (failures := int(failed.sum())):
        raise BadInput("a life model needs at least one bearing that ran to failure")
    longest_s = max(life_s for life_s, _ in lives)
    times = np.array([life_s / longest_s for life_s, _ in lives])

    # The posterior of the shape, with the scale integrated out under its invariant prior.
    totals = np.array([np.sum(times**shape) for shape in SHAPES])
    log_density = (
        (failures - 1) * np.log(SHAPES)
        + SHAPES * np.log(times[failed]).sum()
        - failures * np.log(totals)
        - 0.5 * (np.log(SHAPES / PRIOR_SHAPE) / PRIOR_SHAPE_SPREAD) ** 2
    )
    weights = np.exp(log_density - log_density.max())
    shape = math.exp(np.average(np.log(SHAPES), weights=weights))
    scale_s = longest_s * float(np.sum(times**shape) / failures) ** (1 / shape)
    return LifeModel(shape, scale_s, failures, len(lives) - failures)


def fit_model(runs: Sequence[Run]) -> LifeModel:
    """The life model of these runs, with the course of their damage and its level at failure."""
    return _fit(runs, _declines(runs))


def _declines(runs: Sequence[Run]) -> list[Decline | None]:
    return [decline_of(run.healths, overall=run.overall) if run.failed else None for run in runs]


def _fit(runs: Sequence[Run], declines: Sequence[Decline | None]) -> LifeModel:
    model = fit_lives((run.life_s, run.failed) for run in runs)
    ends = [(run.overall, db) for run in runs if run.failed and (db := run.last_db) is not None]
    # The two sources measure the damage differently, and waveforms do it better.
    overall = bool(ends) and all(source for source, _ in ends)
    levels = [default_failure_db(DEFAULT, overall=overall)] * PRIOR_FAILURES
    levels += [max(db, 0.0) for source, db in ends if source == overall]
    course = fit_course([one for one in declines if one and one.overall == overall])
    return msgspec.structs.replace(
        model, failure_db=float(np.mean(levels)), course=course, overall=overall
    )


def fit_runs(runs: Sequence[Run]) -> tuple[LifeModel, dict[str, float]]:
    """The life model, and its scores over whole lives with each failed bearing left out."""
    declines = _declines(runs)
    model = _fit(runs, declines)
    if model.failures < MIN_FAILURES_TO_SCORE:
        return model, {}
    rows = [
        _score(run, _fit([*runs[:i], *runs[i + 1 :]], [*declines[:i], *declines[i + 1 :]]))
        for i, run in enumerate(runs)
        if run.failed
    ]
    return model, {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def _score(run: Run, model: LifeModel) -> dict[str, float]:
    trend, estimates, ages_s = DamageTrend(), [], []
    for health in run.healths:
        trend.update(health)
        if trend.age_s < run.life_s:
            estimates.append(trend.estimate(model, overall=run.overall))
            ages_s.append(trend.age_s)
    true_s, ours = run.life_s - np.array(ages_s), scores.quantiles(estimates)
    by_age = np.array([model.remaining_s(age_s) for age_s in ages_s])
    return {
        "coverage": scores.coverage(true_s, ours),
        "interval_ratio": scores.width(true_s, ours),
        "error_ratio": scores.error_ratio(true_s, ours),
        "pinball": scores.pinball(true_s, ours),
        "pinball_age_only": scores.pinball(true_s, by_age),
    }
