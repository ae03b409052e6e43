import pytest

from spallwatch.evaluation import health as protocol
from spallwatch.evaluation.health_runs import read, rerun
from spallwatch.evaluation.results import RunOptions
from spallwatch.readers import datasets


@pytest.mark.parametrize("name", ["Bearing3_1", "Bearing1_2"])
def test_a_real_abrupt_failure_meets_the_targets_that_the_paper_misses(data, name):
    bearing = read(next(one for one in datasets.runs(data) if one.name == name), RunOptions())
    assert protocol.score(bearing, rerun(bearing.features)).missed == []
    assert (
        "no danger in time"
        in protocol.score(bearing, rerun(bearing.features, method="paper")).missed
    )
