"""The short form of the fault suite. `python -m tests.faults` runs it in full."""

import pytest

from tests.faults import injuries
from tests.faults.suite import disturbed, undisturbed
from tests.faults.workload import Workload
from tests.harness.own_servers import Servers


@pytest.fixture(scope="module")
def disturb(tmp_path_factory):
    workload = Workload(assets=16, length=150, seed=0)
    with Servers(tmp_path_factory.mktemp("faults")) as servers:
        expected = undisturbed(servers, workload)
        yield lambda *arguments, **options: disturbed(
            servers, workload, expected, *arguments, **options
        )


def test_every_kind_of_fault_loses_and_changes_nothing(disturb):
    report = disturb(1, injuries.DRAWN)
    assert not report.problems, report
    assert report.duplicates, "no fault interrupted any work"


def test_a_runner_that_does_not_wait_for_the_broker_is_caught(disturb):
    report = disturb(2, [injuries.refuse_sends], reckless=True)
    assert any(" missing" in line and ": 0 missing" not in line for line in report.problems), report
