import re

from rich.console import Console

from spallwatch.agents import alert
from spallwatch.agents.chain import Chain
from spallwatch.cli.demo_view import fleet_table
from spallwatch.schemas.stages import TOPICS
from spallwatch.simulator.fleet import Fleet
from spallwatch.stack.demo import wrong_counts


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
