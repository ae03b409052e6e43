"""The RUL of flagged bearings beside the first release's, with each left out of the fit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spallwatch.evaluation import rul_first, rul_fit
from spallwatch.evaluation.health_runs import Changes
from spallwatch.evaluation.results import Cell, Exhibit, ResultTable, RunOptions, Text
from spallwatch.evaluation.rul_runs import MEASURED, Run
from spallwatch.models.limits import DEFAULT
from spallwatch.models.rul import life, scores
from spallwatch.models.rul.chance import chance_of_failing
from spallwatch.schemas.records import Rul

MIN_BEARINGS = 5  # fewer cannot tell the fitted constants apart
HORIZONS = np.geomspace(0.003, 3, 10)  # of the age: how far ahead the chance is asked for
CHANCE_EDGES = (0.0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)
IN_VIEW = (
    "The constants are fitted without the bearing scored, but the formula's shape was chosen with "
    "all in view, so these are development results. The first release was tuned on PRONOSTIA and "
    "IMS, so its scores there are in-sample."
)


class Fit(NamedTuple):
    ours: Changes
    first_release: Changes


class Scored(NamedTuple):
    """One version of one run, at its flagged measurements."""

    run: Run
    version: str
    true_s: NDArray
    ours: NDArray
    first_release: NDArray
    refitted: NDArray  # the first release's formula, fitted to the same bearings as ours


def run(runs: Sequence[Run], options: RunOptions) -> tuple[list[Exhibit], dict[str, Changes]]:
    """The tables, and for each bearing the constants fitted to the others."""
    flagged = [one for one in runs if len(rul_fit.follow(one.versions[MEASURED]).rows)]
    if len(flagged) < MIN_BEARINGS:
        why = f"Fitting needs {MIN_BEARINGS} flagged runs to failure: the shipped constants serve."
        return [Text(why)], {}
    options.progress("Fitting the constants with each bearing left out")
    lessons = {one.name: rul_fit.lesson(one) for one in flagged}

    def fitted(to: Sequence[Run]) -> Fit:
        taught = [lessons[one.name] for one in to]
        return Fit(rul_fit.fit(taught), rul_fit.fit_first(taught))

    fits = {one.name: fitted([r for r in flagged if r is not one]) for one in flagged}
    alone = [s for one in flagged for s in _score(one, None, fits[one.name])]
    modelled = [s for one in flagged for s in _score(one, _model(one, runs), fits[one.name])]
    measured = [s for s in alone if s.version == MEASURED]
    note = "Bearings weigh equally. Pinball loss is on log RUL at 0.1, 0.5 and 0.9. "
    if missed := [one.name for one in runs if one.name not in fits]:
        note += f"Never flagged before the failure, and not scored: {', '.join(missed)}. "
    hindsight = np.mean([_with_hindsight(s) for s in measured])
    note += f"Even with each bearing's median error taken off, the loss is {hindsight:.3f}. "
    by_bearing = [[s.run.name, len(s.true_s), *_cells([s])] for s in measured]
    on_all = rul_fit.fit(list(lessons.values()))
    exhibits: list[Exhibit] = [
        _table("RUL once flagged, from the trend alone", alone, note + IN_VIEW),
        _table("RUL once flagged, with the life model of the rig's other bearings", modelled),
        ResultTable("RUL once flagged, by bearing", ["Left out", "Flagged", *COLUMNS], by_bearing),
        _calibration(measured),
        _constants(on_all, [fit.ours for fit in fits.values()]),
    ]
    others = {one.rig: [r for r in flagged if r.rig != one.rig] for one in flagged}
    if min(map(len, others.values())) >= MIN_BEARINGS:
        by_rig = {rig: fitted(to) for rig, to in others.items()}
        strange = [s for one in flagged for s in _score(one, None, by_rig[one.rig])]
        exhibits.append(_table("RUL once flagged, with the whole rig left out", strange))
    return exhibits, {name: fit.ours for name, fit in fits.items()}


def _model(one: Run, runs: Sequence[Run]) -> life.LifeModel | None:
    others = [r.versions[MEASURED] for r in runs if r.rig == one.rig and r is not one]
    lives = [life.Run(other.healths, True, other.overall) for other in others]
    return life.fit_model(lives) if lives else None


def _score(one: Run, model: life.LifeModel | None, fit: Fit) -> list[Scored]:
    scored = []
    for version, seen in one.versions.items():
        if len((flagged := rul_fit.follow(seen, model)).rows):
            first, refitted = (
                rul_first.estimates(seen.healths, model, constants)[flagged.rows]
                for constants in (rul_first.RELEASED, fit.first_release)
            )
            ours = flagged.estimates(fit.ours)
            scored.append(Scored(one, version, flagged.true_s, ours, first, refitted))
    return scored


def _with_hindsight(one: Scored) -> float:
    """The loss that is left if the bearing's own time scale is known: no formula can know it."""
    return scores.pinball(one.true_s, one.ours * np.median(one.true_s / one.ours[:, 1]))


COLUMNS = [
    f"{name}{suffix}"
    for name in ("Pinball", "Coverage", "First five: pinball", "First five: coverage")
    for suffix in ("", ", first release")
]


def _cells(scored: Sequence[Scored]) -> list[Cell]:
    def means(measure: Callable[[NDArray, NDArray], float], rows: slice) -> list[float]:
        pairs = [
            [measure(s.true_s[rows], q[rows]) for q in (s.ours, s.first_release)] for s in scored
        ]
        return list(np.mean(pairs, axis=0).tolist())

    return [
        mean
        for rows in (slice(None), slice(rul_fit.FIRST))
        for measure in (scores.pinball, scores.coverage)
        for mean in means(measure, rows)
    ]


def _table(title: str, scored: Sequence[Scored], note: str = "") -> ResultTable:
    measured = [s for s in scored if s.version == MEASURED]
    groups = {"All": measured}
    groups["All, with the first release refitted"] = [
        s._replace(first_release=s.refitted) for s in measured
    ]
    for one in measured:
        groups.setdefault(one.run.rig, []).append(one)
    for one in scored:
        if one.version != MEASURED:
            groups.setdefault(one.version, []).append(one)
    rows = [[name, len(group), *_cells(group)] for name, group in groups.items()]
    return ResultTable(title, ["Bearings", "Count", *COLUMNS], rows, note)


def _calibration(scored: Sequence[Scored]) -> ResultTable:
    answers = []
    for one in scored:
        ages_s = one.run.versions[one.version].healths[-1].running_s - one.true_s
        for age_s, true_s, (low, median, high) in zip(ages_s, one.true_s, one.ours, strict=True):
            rul = Rul(median, low, high, "trend")
            for within_s in HORIZONS * age_s:
                chance = chance_of_failing(rul, within_s)
                answers.append((chance, true_s <= within_s, 1 / len(ages_s)))
    chances, failed, weights = np.array(answers, float).T
    bins = np.digitize(chances, CHANCE_EDGES[1:-1])
    rows: list[list[Cell]] = []
    for i in np.unique(bins):
        means = [np.average(x[bins == i], weights=weights[bins == i]) for x in (chances, failed)]
        rows.append([f"{CHANCE_EDGES[i]:.0%} to {CHANCE_EDGES[i + 1]:.0%}", *map(float, means)])
    note = (
        f"Each flagged measurement is asked for {len(HORIZONS)} dates, from {HORIZONS[0]:.1%} to "
        f"{HORIZONS[-1]:.0%} of its age ahead. Bearings weigh equally."
    )
    columns = ["Chance", "Mean chance given", "Share that failed"]
    return ResultTable("The chance of failing before a date", columns, rows, note)


def _constants(on_all: Changes, folds: Sequence[Changes]) -> ResultTable:
    rows: list[list[Cell]] = []
    for name, value in on_all.items():
        values = [fold[name] for fold in folds]
        rows.append([name, getattr(DEFAULT, name), value, min(values), max(values)])
    columns = ["Limit", "Shipped", "Fitted to all", "Least, one left out", "Most, one left out"]
    return ResultTable("The fitted constants of the RUL", columns, rows)
