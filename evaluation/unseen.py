"""The papers' learned methods on bearings, and on rigs, that they were not trained on."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from spallwatch.evaluation import paper2
from spallwatch.evaluation.corpus import Track, read_examples, resampled, track_of
from spallwatch.evaluation.health_runs import bearings
from spallwatch.evaluation.public import CWRU_RATE_HZ
from spallwatch.evaluation.results import Cell, Exhibit, MissingData, ResultTable, RunOptions, Text
from spallwatch.evaluation.training import Split, TrainingPlan, left_out, mean_scores, splits
from spallwatch.readers import datasets

HEADINGS = {
    "right_percent": "Right (%)",
    "right_percent_always_normal": "Always normal (%)",
    "worn_flagged_percent": "Worn windows flagged (%)",
    "r2": "R2",
    "error_ratio": "Error ratio",
    "error_ratio_age_only": "Error ratio, age alone",
    "wrong_percent": "Wrong (%)",
    "unknown_percent": "Unknown (%)",
    "severity_right_percent": "Severity right (%)",
}
NOTES = {
    "tree": "Right means that it agrees with the bearing's own 2x and 10x thresholds.",
    "elm": f"{TrainingPlan.neurons} neurons with a ridge, on the tree's features. The error ratio "
    "is the median factor by which an answer is off.",
    "vote": "A bearing is scored only if another one taught its class.",
}
TITLES = {"tree": "The tree", "elm": "The ELM", "vote": "The vote"}


def run(data: Path, options: RunOptions) -> list[Exhibit]:
    results: list[Exhibit] = []
    for part in (_of_runs, _of_records):
        try:
            results += part(data, options)
        except MissingData as missing:
            results.append(Text(f"Skipped a part: it {missing}."))
    if not any(isinstance(result, ResultTable) for result in results):
        raise MissingData(f"needs pronostia/ or cwru/ in {data}")
    return results


def _table(role: str, case: str, parts: Iterable[Split], seed: int) -> Iterator[ResultTable]:
    by_bearing = left_out(role, parts, TrainingPlan(seed=seed))
    if means := mean_scores(by_bearing):
        lines = by_bearing | {"Mean": means}
        rows: list[list[Cell]] = [[name, *map(own.get, means)] for name, own in lines.items()]
        columns = ["Bearing", *(HEADINGS[name] for name in means)]
        yield ResultTable(f"{TITLES[role]}: {case}", columns, rows, NOTES[role])


def _of_runs(data: Path, options: RunOptions) -> Iterator[ResultTable]:
    rigs: dict[str | None, list[Track]] = {"pronostia": [], "ims": []}
    for bearing in bearings(data, options):
        track = track_of(bearing.name, list(bearing.features), failed=bearing.failed)
        rigs[bearing.kind].append(track)
    seed, pronostia, ims = options.seed, rigs["pronostia"], rigs["ims"]
    for role in ("tree", "elm"):
        options.progress(f"Leaving each run out of the {role}")
        yield from _table(role, "each PRONOSTIA bearing left out", splits(pronostia, seed), seed)
        yield from _table(role, "trained on PRONOSTIA, tried on IMS", [(pronostia, ims)], seed)


def _of_records(data: Path, options: RunOptions) -> Iterator[ResultTable]:
    seed, convert = options.seed, resampled(CWRU_RATE_HZ)
    cwru, _ = paper2.read(data, options, convert)
    options.progress("Leaving each bearing out of the vote")
    yield from _table("vote", "each CWRU bearing left out", splits(cwru, seed), seed)
    other = read_examples(datasets.records(data, "hit-sm"), options.progress, convert)
    yield from _table("vote", "trained on CWRU, tried on HIT-SM at 12 kHz", [(cwru, other)], seed)
    yield from _table("vote", "trained on HIT-SM at 12 kHz, tried on CWRU", [(other, cwru)], seed)
