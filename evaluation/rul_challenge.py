"""The IEEE PHM 2012 challenge: learn from six runs, then give the RUL of eleven cut short."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spallwatch.evaluation.health_runs import healths, read, rerun
from spallwatch.evaluation.results import Cell, Exhibit, MissingData, ResultTable, RunOptions
from spallwatch.models.artefact import Artefact
from spallwatch.models.rul import life
from spallwatch.models.rul import scores as rul_scores
from spallwatch.readers import datasets

WINNER = 0.31
# The challenge's answers, in seconds. Only the scoring below reads them.
ACTUAL_S = {
    "Bearing1_3": 5730,
    "Bearing1_4": 339,
    "Bearing1_5": 1610,
    "Bearing1_6": 1460,
    "Bearing1_7": 7570,
    "Bearing2_3": 7530,
    "Bearing2_4": 1390,
    "Bearing2_5": 3090,
    "Bearing2_6": 1290,
    "Bearing2_7": 580,
    "Bearing3_3": 820,
}


def run(data: Path, options: RunOptions) -> list[Exhibit]:
    learning = [
        example
        for example in datasets.runs(data)
        if example.kind == "pronostia" and example.name not in ACTUAL_S
    ]
    folder = data / "pronostia" / "Test_set"
    names = [name for name in ACTUAL_S if (folder / name).is_dir()]
    if not learning or not names:
        raise MissingData(f"needs the learning runs in {folder.parent}, and {folder}")
    tests = [
        replace(learning[0], name=name, path=folder / name, rpm=datasets.PRONOSTIA_RPM[name[-3]])
        for name in names
    ]
    runs = [life.Run(healths(rerun(read(one, options).features)), True) for one in learning]
    model = life.fit_model(runs)
    artefacts = [Artefact(role="life", model=model)]
    last = [rerun(read(one, options).features, artefacts)[-1].rul for one in tests]

    actual_s = np.array([ACTUAL_S[example.name] for example in tests], float)
    ours = rul_scores.quantiles(record.rul for record in last)
    by_age = np.array([model.remaining_s(record.health.running_s) for record in last])
    rows: list[list[Cell]] = [
        [
            example.name,
            last[i].health.state,
            ACTUAL_S[example.name],
            *(round(seconds) for seconds in ours[i].tolist()),
            *(rul_scores.phm_score(actual_s[[i]], one[[i]]) for one in (ours, by_age)),
        ]
        for i, example in enumerate(tests)
    ]
    means = [rul_scores.phm_score(actual_s, one) for one in (ours, by_age)]
    columns = ["Bearing", "State", "Actual (s)", "Low", "Median", "High", "Score", "Age alone"]
    note = (
        f"The academic winner is reported at {WINNER}. The interval holds "
        f"{rul_scores.coverage(actual_s, ours):.0%} of the answers."
    )
    return [
        ResultTable("PHM 2012 challenge", columns, [*rows, ["mean", *[None] * 5, *means]], note)
    ]
