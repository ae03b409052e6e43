import json

import pytest

from spallwatch.evaluation import paper1, paper2
from spallwatch.evaluation.results import RunOptions
from tests.harness.cli import run


def test_the_trees_are_within_one_and_a_half_points_of_paper_1(data):
    *_, table = paper1.trees(paper1.bearing_1_1(data, RunOptions()), RunOptions())
    ours = {row[0]: row[2] for row in table.rows if row[1] == "ours, by stretches"}
    assert ours == pytest.approx({"raw": 96.86, "denoised": 96.11}, abs=1.5)


def test_the_vote_averages_99_5_percent_by_paper_2s_protocol(data):
    tracks, _ = paper2.read(data, RunOptions(), paper2.READINGS["read as 12 kHz, as in the paper"])
    combined, _ = paper2.trials(tracks, range(10))
    assert combined[:, 1].mean() >= 99.5


def test_evaluate_prints_tables_and_writes_a_report(data, tmp_path):
    result = run(
        "evaluate", "paper2", "--data", data, "--seeds", 1, "--report", tmp_path / "r.html"
    )
    assert "ANFIS TP" in result.stdout
    assert "ANFIS TP" in (tmp_path / "r.html").read_text()


def test_the_shipped_vote_serves_the_papers_method_and_no_other(data):
    def diagnosis(*more):
        line = ["analyze", data / "cwru" / "105.mat", "--kind", "cwru", "--bearing", "6205"]
        return json.loads(run(*line, "--json", *more).stdout.splitlines()[-1])["diagnosis"]

    by_paper = diagnosis("--method", "paper")
    assert [by_paper[key] for key in ("method", "fault", "severity")] == [
        "vote",
        "inner",
        "incipient",
    ]
    assert diagnosis()["method"] != "vote"
