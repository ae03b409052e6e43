"""The public recordings, whole, through Kafka."""

import json

import msgspec
import pytest

from spallwatch.agents.chain import Outcome
from spallwatch.api.analysis import result
from spallwatch.store.catalog import Catalog
from tests.harness.servers import Commands
from tests.harness.streams import RESULT_TOPICS, by_id, drain, read


@pytest.mark.parametrize(
    ("pattern", "flags", "count"),
    [
        ("pronostia/Bearing1_1", "--kind pronostia --bearing pronostia --rpm 1800", 2803),
        ("cwru/*.mat", "--kind cwru --bearing 6205", 612),
    ],
)
def test_each_measurement_gives_one_result_a_topic_equal_to_analyze(
    data, settings, pattern, flags, count
):
    arguments = [*sorted(data.glob(pattern)), *flags.split()]
    with Commands(settings) as commands:
        commands.start("worker")
        commands.run("replay", *arguments)
        lines = commands.run("analyze", *arguments, "--json").stdout.splitlines()
        drain(settings)
    expected = {line["id"]: line for line in map(json.loads, lines)}
    *chain, alerts = (read(Catalog(settings), topic) for topic in RESULT_TOPICS)
    assert [len(records) for records in (expected, *chain)] == [count] * 6
    assert alerts
    chain = [by_id(records) for records in chain]
    for id_, line in expected.items():
        raised = [alert for alert in alerts if alert["source"] == id_]
        fields = [*(records[id_] for records in chain), raised]
        outcome = msgspec.convert(fields, Outcome)
        assert json.loads(result(outcome).json()) == line
