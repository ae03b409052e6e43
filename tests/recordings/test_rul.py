import pytest

from spallwatch.evaluation import rul_challenge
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
