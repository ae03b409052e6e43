"""RUL on bearings left out of training, beside a Weibull model that knows only their age."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from spallwatch.evaluation import rul_first, rul_flagged, rul_runs
from spallwatch.evaluation.health_runs import (
    UNCHANGED,
    Bearing,
    Changes,
    Judged,
    bearings,
    healths,
    rerun,
    study,
)
from spallwatch.evaluation.public import PAPER_RUN
from spallwatch.evaluation.results import (
    Cell,
    Exhibit,
    MissingData,
    Plot,
    ResultTable,
    RunOptions,
    Series,
)
from spallwatch.models.artefact import Artefact, shipped
from spallwatch.models.limits import DEFAULT, RulLimits, limits_with
from spallwatch.models.papers import elm
from spallwatch.models.rul import life
from spallwatch.models.rul import scores as rul_scores

ELM_NEURONS, ELM_RIDGE = 30, 1e-2  # a good mean of 30 to 300 neurons and ridges of 1e-4 to 0.1
CUTS = (0.6, 0.95)  # the share of a life within which the stand-in for the challenge stops it
AGE_SHARE = 0.3  # of the age: the fixed answer that scores best on such cuts

Measure = Callable[[NDArray, NDArray], float]


@dataclass(frozen=True)
class LeftOut:
    """One failed bearing, and the life model of the others of its kind."""

    bearing: Bearing
    judged: list[Judged]
    model: life.LifeModel | None
    fitted: dict[str, float] = field(default_factory=dict)  # to the other bearings

    def column(self, key: str) -> NDArray:
        return np.array([getattr(health, key) for health in healths(self.judged)])

    @property
    def true_s(self) -> NDArray:
        ages_s = self.column("running_s")
        return ages_s[-1] - ages_s

    def stretch(self, name: str) -> NDArray:
        """Which measurements count in "life", "flagged", "danger" or "cut"."""
        true_s = self.true_s
        used = 1 - true_s / true_s[0]
        chosen = {
            "life": True,
            "flagged": self.column("condition") != "normal",
            "danger": self.column("state") == "danger",
            "cut": (used >= CUTS[0]) & (used <= CUTS[1]),
        }[name]
        return (true_s > 0) & chosen

    def ours(self, changes: Changes = UNCHANGED, with_model: bool = True) -> NDArray:
        artefacts, changes = [], {**self.fitted, **changes}
        if with_model and self.model and self.model.failure_db:
            # The model's failure level replaces the default, so it must move in its place.
            moved_db = limits_with(changes).failure_db
            failure_db = self.model.failure_db * moved_db / DEFAULT.failure_db
            artefacts = [Artefact(role="life", model=replace(self.model, failure_db=failure_db))]
        judged = rerun((one.diagnoses for one in self.judged), artefacts, changes)
        return rul_scores.quantiles(one.rul.rul for one in judged)

    def by_age(self) -> NDArray:
        if self.model is None:
            return np.full((len(self.judged), 3), np.nan)
        return np.array([self.model.remaining_s(age_s) for age_s in self.column("running_s")])


COLUMNS: dict[str, tuple[str, Measure]] = {
    "Coverage": ("life", rul_scores.coverage),
    "High / low": ("life", rul_scores.width),
    "Pinball": ("life", rul_scores.pinball),
    "Pinball, flagged": ("flagged", rul_scores.pinball),
    "Error ratio, danger": ("danger", rul_scores.error_ratio),
    "PHM score, cut runs": ("cut", rul_scores.phm_score),
}
NOTE = (
    "Bearings weigh equally. Coverage is that of the 80% interval, and high / low its width. "
    "Pinball loss is on log RUL at 0.1, 0.5 and 0.9. A null scores as age alone, or not at all "
    "where the kind has no other failure. "
    f"Cut runs end at {CUTS[0]:.0%} to {CUTS[1]:.0%} of their lives. "
)


def leave_each_out(found: Sequence[Bearing]) -> list[LeftOut]:
    judged = [rerun(bearing.features) for bearing in found]
    cases = []
    for bearing, own in zip(found, judged, strict=True):
        others = [
            life.Run(healths(run), other.failed)
            for other, run in zip(found, judged, strict=True)
            if other.kind == bearing.kind and other is not bearing
        ]
        if bearing.failed:
            model = life.fit_model(others) if any(run.failed for run in others) else None
            cases.append(LeftOut(bearing, own, model))
    if not cases:
        raise MissingData("needs a bearing that ran to failure")
    return cases


def scores(case: LeftOut, quantiles_s: NDArray) -> list[float | None]:
    """One bearing's value for each of COLUMNS."""
    quantiles_s = np.where(np.isnan(quantiles_s), case.by_age(), quantiles_s)
    row = []
    for stretch, measure in COLUMNS.values():
        rows = case.stretch(stretch) & ~np.isnan(quantiles_s[:, 1])
        row.append(measure(case.true_s[rows], quantiles_s[rows]) if rows.any() else None)
    return row


def mean_scores(cases: Sequence[LeftOut], estimates: Sequence[NDArray]) -> list[float | None]:
    columns = zip(*map(scores, cases, estimates), strict=True)
    known = [[value for value in column if value is not None] for column in columns]
    return [float(np.mean(values)) if values else None for values in known]


def run(data: Path, options: RunOptions) -> list[Exhibit]:
    cases = leave_each_out(bearings(data, options))
    options.progress("Estimating RUL")
    runs = [rul_runs.of_waveforms(case.bearing, case.judged) for case in cases]
    results, fits = rul_flagged.run([*runs, *rul_runs.of_tables(data)], options)
    for case in cases:
        case.fitted.update(fits.get(case.bearing.name, {}))
    for kind in dict.fromkeys(case.bearing.kind for case in cases):
        alike = [case for case in cases if case.bearing.kind == kind]
        results.append(compare(alike, options, rul_flagged.IN_VIEW))
    rows = [[case.bearing.name, *scores(case, case.ours())] for case in cases]
    by_bearing = ResultTable("RUL of the default method, by bearing", ["Left out", *COLUMNS], rows)
    return [*results, by_bearing, *map(_plot, cases)]


def sensitivity(data: Path, options: RunOptions) -> list[Exhibit]:
    cases = leave_each_out(bearings(data, options))
    cases = [case for case in cases if case.model] or cases
    rows: list[list[Cell]] = [["age alone", *mean_scores(cases, [c.by_age() for c in cases])]]
    rows += study(
        RulLimits(), options, lambda new: mean_scores(cases, [c.ours(new) for c in cases])
    )
    return [ResultTable("RUL with each limit moved by a quarter", ["Limit", *COLUMNS], rows, NOTE)]


def compare(cases: list[LeftOut], options: RunOptions, note: str) -> ResultTable:
    """Each method's mean scores over bearings of one kind."""
    kind = cases[0].bearing.kind
    methods = {"default": (cases, [case.ours() for case in cases])}
    firsts = [rul_first.estimates(healths(case.judged), case.model) for case in cases]
    methods["first release"] = cases, firsts
    if cases[0].model:
        methods["its trend alone"] = cases, [case.ours(with_model=False) for case in cases]
        methods["age alone"] = cases, [case.by_age() for case in cases]
        shares = AGE_SHARE * np.array([0.25, 1, 4])  # about as wide as the default's intervals
        guesses = [np.outer(case.column("running_s"), shares) for case in cases]
        methods[f"{AGE_SHARE} x age"] = cases, guesses
    if len(cases) > 1:
        estimates = [_elm_on_indicators(case, cases, options.seed) for case in cases]
        methods["ELM on its indicators"] = cases, estimates
    papers = [one for one in shipped() if one.role == "elm" and one.kind == kind == "pronostia"]
    if papers and (unseen := [case for case in cases if case.bearing.name != PAPER_RUN]):
        runs = [rerun(c.bearing.features, papers, method="paper") for c in unseen]
        estimates = [rul_scores.quantiles(one.rul.rul for one in run) for run in runs]
        methods[f"paper's ELM, from {PAPER_RUN}"] = unseen, estimates
    rows = [[name, len(scored), *mean_scores(scored, of)] for name, (scored, of) in methods.items()]
    title = f"RUL of {kind} bearings, each left out"
    return ResultTable(title, ["Method", "Bearings", *COLUMNS], rows, NOTE + note)


def _elm_on_indicators(case: LeftOut, cases: list[LeftOut], seed: int) -> NDArray:
    """Whether an ELM, given level, damage and age, would do better than the default's formula."""

    def inputs(one: LeftOut) -> NDArray:
        rises = [np.nan_to_num(one.column(key).astype(float)) for key in ("level_db", "damage_db")]
        return np.column_stack([*rises, np.log1p(one.column("running_s"))])

    others = [other for other in cases if other is not case]
    x = np.vstack([inputs(other)[other.stretch("life")] for other in others])
    y = np.concatenate([np.log(other.true_s[other.stretch("life")]) for other in others])
    model = elm.fit(x, y, neurons=ELM_NEURONS, ridge=ELM_RIDGE, seed=seed)
    offsets = np.quantile(y - model.predict(x), rul_scores.QUANTILES)
    return np.exp(np.clip(model.predict(inputs(case)), *model.target_range)[:, None] + offsets)


def _plot(case: LeftOut) -> Plot:
    rows = case.stretch("life")
    hours, ours = (case.column("running_s")[rows] / 3600).tolist(), case.ours()[rows]
    lines = {"true": case.true_s[rows], "median": ours[:, 1], "10%": ours[:, 0], "90%": ours[:, 2]}
    series = []
    for name, line in lines.items():
        known = [None if np.isnan(seconds) else seconds for seconds in line.tolist()]
        series.append(Series(name, hours, known, "dashed" if name.endswith("%") else "line"))
    return Plot(f"RUL of {case.bearing.name}", "Running hours", "Seconds", series, log_y=True)
