import pytest

from spallwatch.evaluation import rul_challenge, rul_fit, rul_flagged, rul_runs
from spallwatch.evaluation.results import MissingData, RunOptions


def test_the_challenge_scores_the_runs_in_a_test_set_folder(data, tmp_path):
    folder = tmp_path / "pronostia"
    folder.mkdir()
    (folder / "Bearing3_1").symlink_to(data / "pronostia" / "Bearing3_1")
    with pytest.raises(MissingData, match="Test_set"):
        rul_challenge.run(tmp_path, RunOptions())
    cut = folder / "Test_set" / "Bearing3_3"  # The start of another run stands in for it.
    cut.mkdir(parents=True)
    for file in sorted((data / "pronostia" / "Bearing3_2").glob("acc*"))[:50]:
        (cut / file.name).symlink_to(file)
    (table,) = rul_challenge.run(tmp_path, RunOptions())
    name, state, actual_s, _, median_s, _, _, _ = table.rows[0]
    assert (name, state, actual_s) == ("Bearing3_3", "normal", 820)
    assert median_s == pytest.approx(5140 - 490, rel=0.1)  # one life known, and 490 s gone


def test_left_out_rms_trends_are_covered_and_a_step_is_not_taken_for_the_end(data):
    runs = rul_runs.of_tables(data)
    (table, _, _, chances, _), fits = rul_flagged.run(runs, RunOptions())
    rows = {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}
    assert rows["All"]["Count"] == 9 and "xjtu-Bearing1_4" in table.note
    assert 0.65 < rows["All"]["Coverage"] < 0.9
    for version in (rul_runs.BROAD, rul_runs.OLDER):
        assert rows[version]["Pinball"] < 0.9 * rows[version]["Pinball, first release"]
    assert all(abs(given - failed) < 0.2 for _, given, failed in chances.rows)
    others = [run for run in runs if run.name in fits and run is not runs[0]]
    assert fits[runs[0].name] == rul_fit.fit([rul_fit.lesson(run) for run in others])
