import re

from rich.console import Console

from spallwatch.agents import alert
from spallwatch.agents.chain import Chain
from spallwatch.cli.demo_view import fleet_table
from spallwatch.schemas.stages import TOPICS
from spallwatch.simulator.fleet import Fleet
from spallwatch.stack.demo import wrong_counts
from spallwatch.store import redis
from spallwatch.store.kafka import clients


def test_the_headless_demo_alerts_on_the_failing_assets_and_leaves_nothing(commands, settings):
    output = commands.run("demo", "--headless", timeout=290).stdout
    assert set(re.findall(r"(\S+)  Bearing warning raised", output)) == {
        "pump-1",
        "fan-1",
        "motor-1",
    }
    prefix, count = re.search(r"^(\S+)\.rul +(\d+)$", output, re.MULTILINE).groups()
    assert int(count) == 1200 and prefix != settings.prefix
    with clients.admin(settings) as admin:
        assert not [topic for topic in admin.list_topics() if topic.startswith(prefix)]
    assert not redis.connect(settings).keys(f"{prefix}:*")


def test_a_missing_result_a_dead_letter_or_no_alert_fails_the_demo():
    right = dict.fromkeys(TOPICS, 10) | {"alerts": 2, "dead-letters": 0}
    assert wrong_counts(right, 10) == []
    assert wrong_counts(right | {"rul": 9}, 10) == ["rul has 9, not 10"]
    assert wrong_counts(right | {"dead-letters": 1}, 10) == ["dead-letters has 1, not 0"]
    assert wrong_counts(right | {"alerts": 0}, 10) == ["there is no alert"]


def test_the_live_view_shows_a_worn_bearing_in_80_columns():
    fleet = Fleet(size=1, failing=1)
    chain = Chain(fleet.facts["pump-1"])
    for record in fleet.records():
        chain.feed(record)
    console = Console(width=80, record=True)
    console.print(fleet_table(fleet, [alert.view(chain.states["alert"])]))
    assert re.search(r"pump-1 +Danger +\S{10} +Outer race, \w+ +\d.* outer", console.export_text())
