import json

import pytest
from click.testing import CliRunner

from spallwatch.cli.main import main
from spallwatch.evaluation import paper1, paper2
from spallwatch.evaluation.harness import PROTOCOLS
from spallwatch.evaluation.results import RunOptions
from spallwatch.models.artefact import shipped


def run(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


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


def test_every_protocol_says_which_data_it_lacks(tmp_path):
    for name in [name for name, entry in PROTOCOLS.items() if entry.needs_data]:
        result = run("evaluate", name, "--data", tmp_path)
        assert (result.exit_code, f"Error: {name} needs" in result.output) == (1, True), (
            result.output
        )
    assert "holds none of" in run("evaluate", "--data", tmp_path).output


def test_shipped_models_are_credited_and_only_a_scored_life_model_serves_by_default():
    assert {model.kind for model in shipped()} == {"pronostia", "ims", "cwru"}
    assert all(model.credit and model.data_digest for model in shipped())
    (default,) = [model for model in shipped() if not model.paper_only]
    assert default.scores["pinball"] < default.scores["pinball_age_only"]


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
