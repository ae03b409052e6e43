"""Fit each role's model to bearings, and score it on bearings that it was not fitted to."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spallwatch.dsp.statistics import PAPER_2
from spallwatch.errors import BadInput
from spallwatch.evaluation import scores
from spallwatch.evaluation.corpus import Track
from spallwatch.models.artefact import RATE_TOLERANCE, Artefact, Role
from spallwatch.models.papers import c45, elm, vote
from spallwatch.models.papers.inputs import SIGNALS
from spallwatch.models.rul import life
from spallwatch.models.rul import scores as rul_scores
from spallwatch.schemas.vocabulary import CONDITIONS

MAX_FOLDS = 10  # with more bearings than this, several are left out at a time
# Longer tables are thinned evenly, which bounds time, memory and the size of the model.
MAX_TREE_ROWS = 50_000
MAX_HIDDEN_VALUES = 40_000_000  # the ELM's rows times its neurons: 320 MB
MAX_VOTE_ROWS = 2000

Scores = dict[str, float]
Split = tuple[list[Track], list[Track]]  # bearings to fit to, and bearings to score on


class Untrainable(BadInput):
    """The bearings lack what one role needs. Another role may still be trained."""


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    kind: str | None = None
    seed: int = 0
    signal: str = "raw"  # whose features the tree and the ELM take
    # Far fewer neurons than rows, and a ridge: the paper's ELM learns its one run by heart.
    neurons: int = 200
    activation: elm.Activation = "triangular"
    ridge: float = 1e-3
    credit: str = ""


def _thin(rows: int, most: int) -> np.ndarray:
    return np.linspace(0, rows - 1, min(rows, most), dtype=int)


def _runs(tracks: Sequence[Track]) -> list[Track]:
    runs = [track for track in tracks if track.run and track.running.any()]
    if not _failed(runs):
        raise Untrainable("it needs the samples of a bearing that ran to failure")
    return runs


def _failed(tracks: Sequence[Track]) -> list[Track]:
    return [track for track in tracks if track.run and track.run.failed]


def _labelled(tracks: Sequence[Track]) -> list[Track]:
    return [track for track in tracks if any(fault for fault, _ in track.labels)]


def fit_tree(tracks: Sequence[Track], plan: TrainingPlan) -> tuple[c45.Tree, tuple[str, ...]]:
    """The tree that best repeats the 2x and 10x rule, and the features that it chose."""
    runs, names = _runs(tracks), SIGNALS[plan.signal]
    x = np.vstack([run.table(names)[run.running] for run in runs])
    states = np.concatenate([run.by_thresholds()[run.running] for run in runs])
    kept = _thin(len(x), MAX_TREE_ROWS)
    tree = c45.fit(x[kept], states[kept].tolist(), classes=CONDITIONS)
    if not tree.features:
        raise Untrainable("no run stays above twice its initial RMS, so there is one state only")
    return tree.narrowed(), tuple(names[column] for column in tree.features)


def fit_elm(tracks: Sequence[Track], plan: TrainingPlan) -> tuple[elm.Elm, tuple[str, ...]]:
    """From the tree's features to the remaining life."""
    _, names = fit_tree(tracks, plan)
    runs = _failed(_runs(tracks))
    x = np.vstack([run.table(names)[run.running] for run in runs])
    y = np.concatenate([run.remaining_s[run.running] for run in runs])
    kept = _thin(len(x), MAX_HIDDEN_VALUES // plan.neurons)
    model = elm.fit(
        x[kept],
        y[kept],
        neurons=plan.neurons,
        activation=plan.activation,
        ridge=plan.ridge,
        seed=plan.seed,
    )
    return model, names


def vote_table(tracks: Sequence[Track]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, faults and severities ("" for none) of the labelled rows."""
    labels = np.array([[part or "" for part in row] for track in tracks for row in track.labels])
    kept = labels[:, 0] != ""
    return np.vstack([track.table(PAPER_2) for track in tracks])[kept], *labels[kept].T


def fit_vote(tracks: Sequence[Track], plan: TrainingPlan) -> tuple[vote.Vote, tuple[str, ...]]:
    if len({fault for track in tracks for fault, _ in track.labels} - {None}) < 2:
        raise Untrainable("it needs recordings labelled with at least two values of `fault`")
    x, faults, severities = vote_table(tracks)
    severities = np.where(faults == "normal", "", severities)
    _, group = np.unique(np.column_stack([faults, severities]), axis=0, return_inverse=True)
    groups = [np.flatnonzero(group == number) for number in range(group.max() + 1)]
    kept = np.concatenate([rows[_thin(len(rows), MAX_VOTE_ROWS // len(groups))] for rows in groups])
    model = vote.fit(x[kept], faults[kept].tolist(), severities[kept].tolist(), seed=plan.seed)
    return model, PAPER_2


def score_tree(tree: c45.Tree, names: Sequence[str], run: Track, _: Sequence[Track]) -> Scores:
    truth = run.by_thresholds()[run.running]
    said = np.array(tree.predict(run.table(names)[run.running]))
    result = {"right_percent": 100 * np.mean(said == truth)}
    result["right_percent_always_normal"] = 100 * np.mean(truth == "normal")
    if (worn := truth != "normal").any():
        result["worn_flagged_percent"] = 100 * np.mean(said[worn] != "normal")
    return {name: float(value) for name, value in result.items()}


def score_elm(model: elm.Elm, names: Sequence[str], run: Track, seen: Sequence[Track]) -> Scores:
    """Answers are clipped to the range of the training lives, as the RUL stage clips them."""
    rows = run.running & (run.remaining_s > 0)
    if not _failed([run]) or rows.sum() < 2:
        return {}
    true_s = run.remaining_s[rows]
    said_s = model.predict(run.table(names)[rows]).clip(*model.target_range)
    lives = life.fit_lives((t.run.life_s, t.run.failed) for t in seen if t.run)
    by_age = np.array([lives.remaining_s(age_s) for age_s in run.health("running_s")[rows]])
    return {
        "r2": scores.r_squared(true_s, said_s),
        "error_ratio": rul_scores.error_ratio(true_s, np.column_stack([said_s] * 3)),
        "error_ratio_age_only": rul_scores.error_ratio(true_s, by_age),
    }


def score_vote(model: vote.Vote, _: Sequence[str], track: Track, __: Sequence[Track]) -> Scores:
    """Only rows of a class that the vote was trained on are scored."""
    x, faults, severities = vote_table([track])
    if not (known := np.isin(faults, model.faults.classes)).any():
        return {}
    decisions = model.predict(x[known])
    shares = scores.outcomes(faults[known].tolist(), [decision.fault for decision in decisions])
    result = {f"{name}_percent": share for name, share in shares.items()}
    answers = zip(decisions, faults[known], severities[known], strict=True)
    graded = [
        (decision.fault, decision.severity) == (fault, severity)
        for decision, fault, severity in answers
        if fault in model.severities and severity in model.severities[fault].classes
    ]
    return result | ({"severity_right_percent": 100 * float(np.mean(graded))} if graded else {})


@dataclass(frozen=True)
class Recipe:
    bearings: Callable[[Sequence[Track]], list[Track]]  # those that the role can use
    fit: Callable[[Sequence[Track], TrainingPlan], tuple[Any, tuple[str, ...]]]
    score: Callable[[Any, Sequence[str], Track, Sequence[Track]], Scores]


RECIPES = {
    "tree": Recipe(_runs, fit_tree, score_tree),
    "elm": Recipe(_runs, fit_elm, score_elm),
    "vote": Recipe(_labelled, fit_vote, score_vote),
}


def splits(tracks: Sequence[Track], seed: int) -> Iterator[Split]:
    """Every bearing is left out once."""
    strata = [str(track.labels[-1][0] or bool(_failed([track]))) for track in tracks]
    fold = scores.stratified_folds(strata, MAX_FOLDS, seed).tolist()
    for number in sorted(set(fold)):
        yield (
            [track for track, own in zip(tracks, fold, strict=True) if own != number],
            [track for track, own in zip(tracks, fold, strict=True) if own == number],
        )


def left_out(role: str, parts: Iterable[Split], plan: TrainingPlan) -> dict[str, Scores]:
    """The scores of each bearing that can be scored, by its name."""
    recipe = RECIPES[role]
    found: dict[str, Scores] = {}
    for seen, unseen in parts:
        try:
            model, names = recipe.fit(seen, plan)
        except Untrainable:
            continue
        found |= {track.name: recipe.score(model, names, track, seen) for track in unseen}
    return {name: found[name] for name in sorted(found) if found[name]}


def mean_scores(by_bearing: dict[str, Scores]) -> Scores:
    """Bearings weigh equally, however many measurements they have."""
    rows = list(by_bearing.values())
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: float(np.mean([row[name] for row in rows if name in row])) for name in names}


def train(
    role: Role, tracks: Sequence[Track], plan: TrainingPlan, held_out: Sequence[Track] = ()
) -> Artefact:
    """Fit to `tracks`. The scores are on `held_out`, or else on each of them left out in turn."""
    if role == "life":
        tracks = [track for track in tracks if track.run]
        if not _failed(tracks):
            raise Untrainable("it needs a bearing that ran to failure")
        model, found = life.fit_runs([track.run for track in tracks if track.run])
        scored = model.failures if found else 0
        particular: dict[str, Any] = {"model": model}
    else:
        tracks = RECIPES[role].bearings(tracks)
        model, names = RECIPES[role].fit(tracks, plan)
        rate_hz, samples = _one_window(tracks)
        parts = [(tracks, list(held_out))] if held_out else splits(tracks, plan.seed)
        by_bearing = left_out(role, parts, plan)
        found, scored = mean_scores(by_bearing), len(by_bearing)
        particular = {"model": model, "inputs": names, "rate_hz": rate_hz, "samples": samples}
    return Artefact(
        role=role,
        kind=plan.kind,
        paper_only=role in ("tree", "elm"),
        data_digest=hashlib.sha256("".join(t.digest for t in tracks).encode()).hexdigest(),
        seed=plan.seed,
        scores={"bearings": float(len(tracks)), "bearings_scored": float(scored), **found},
        credit=plan.credit,
        **particular,
    )


def _one_window(tracks: Sequence[Track]) -> tuple[float, int]:
    counts = Counter(window for track in tracks for window in track.windows)
    rate_hz, samples = counts.most_common(1)[0][0]
    for track in tracks:
        for other_hz, other in set(track.windows):
            if other != samples or abs(other_hz / rate_hz - 1) > RATE_TOLERANCE:
                raise Untrainable(
                    f"it is for one sample rate and window, but most windows have {samples} "
                    f"samples at {rate_hz:g} Hz and some of bearing {track.name} have {other} at "
                    f"{other_hz:g} Hz. Train each rate apart; --window cuts files to one length"
                )
    return rate_hz, samples
