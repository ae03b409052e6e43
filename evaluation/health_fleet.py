"""False alarms on a simulated healthy fleet with stops, changes of speed and sensor faults."""

from collections import Counter
from pathlib import Path
from typing import get_args

from spallwatch.agents.chain import AGENTS, Chain
from spallwatch.evaluation.results import Cell, Exhibit, ResultTable, RunOptions
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.vocabulary import State
from spallwatch.simulator.fleet import Fleet

ASSETS, MEASUREMENTS = 200, 1000
STATES = get_args(State)


def run(_: Path, options: RunOptions) -> list[Exhibit]:
    fleet = Fleet(
        size=ASSETS,
        length=MEASUREMENTS,
        seed=options.seed,
        failing=0,
        disturbances=True,
        tachometers=0.5,
    )
    return watch(fleet, options)


def watch(fleet: Fleet, options: RunOptions) -> list[Exhibit]:
    """Run each asset through all six stages."""
    states: Counter[tuple[str, str]] = Counter()
    raised: Counter[str] = Counter()
    largest = 0
    for number, asset in enumerate(fleet.assets, 1):
        options.progress(f"Simulating asset {number} of {fleet.size}")
        chain = Chain(asset.facts)
        for index in range(fleet.length):
            time = int(index * fleet.interval_s * SECOND_US)
            if outcome := chain.feed(asset.measurement(index, time)):
                states[asset.truth(index).condition, outcome.states.health.state] += 1
                raised.update(a.kind for a in outcome.alerts if a.event == "raised")
        largest = max(largest, sum(len(agent.pack(chain.states[agent.name])) for agent in AGENTS))

    summary: list[Cell] = [fleet.size, fleet.length, raised["bearing"], raised["sensor"], largest]
    return [
        ResultTable(
            "Alerts on a simulated healthy fleet",
            ["Assets", "Measurements each", "Bearing alerts", "Sensor alerts", "Most state bytes"],
            [summary],
            f"{fleet.tachometers:.0%} of the assets report their speed. The state is that of all "
            "six stages for one asset.",
        ),
        ResultTable(
            "States by what was really so",
            ["Truth", *STATES],
            [
                [truth, *(states[truth, state] for state in STATES)]
                for truth in sorted({truth for truth, _ in states})
            ],
            "The first window of a stuck sensor has repeated nothing yet.",
        ),
    ]
