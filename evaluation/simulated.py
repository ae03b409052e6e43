"""The protocols that need no recordings: false alarms and RUL on simulated machines."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from spallwatch.agents.chain import AGENTS, Chain
from spallwatch.evaluation import rul
from spallwatch.evaluation.health_runs import Bearing
from spallwatch.evaluation.results import Cell, Exhibit, ResultTable, RunOptions
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.records import Features
from spallwatch.schemas.vocabulary import State
from spallwatch.simulator.asset import Asset
from spallwatch.simulator.fleet import KIND, Fleet

FLEET_ASSETS, FLEET_LENGTH = 200, 1000
STATES = get_args(State)

PLANT_ASSETS = 8
INTERVAL_S = 600
SCALE_DAYS, SHAPE = 60, 2.0  # of the Weibull distribution of their lives
WEARING = (0.05, 0.6)  # the share of a life that follows the onset


def healthy_fleet(_: Path, options: RunOptions) -> list[Exhibit]:
    """False alarms with stops, changes of speed and sensor faults."""
    fleet = Fleet(
        size=FLEET_ASSETS,
        length=FLEET_LENGTH,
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

    kinds = ("bearing", "machine", "sensor")
    alerts = [f"{kind.capitalize()} alerts" for kind in kinds]
    summary: list[Cell] = [fleet.size, fleet.length, *map(raised.__getitem__, kinds), largest]
    return [
        ResultTable(
            "Alerts on a simulated healthy fleet",
            ["Assets", "Measurements each", *alerts, "Most state bytes"],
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


def plant_lives(_: Path, options: RunOptions) -> list[Exhibit]:
    """RUL on bearings that last for months and are measured every ten minutes."""
    rng = np.random.default_rng(options.seed)
    lives = 500 + (SCALE_DAYS * 86_400 / INTERVAL_S * rng.weibull(SHAPE, PLANT_ASSETS)).astype(int)
    fleet = Fleet(
        size=PLANT_ASSETS, length=max(lives), seed=options.seed, failing=1, disturbances=True
    )
    found = []
    for asset, life in zip(fleet.assets, lives.tolist(), strict=True):
        worn = replace(asset, onset=int(life * (1 - rng.uniform(*WEARING))), failure=life)
        found.append(Bearing(asset.name, KIND, True, _features(worn, options)))
    days = lives * INTERVAL_S / 86_400
    note = (
        f"They last {days.min():.0f} to {days.max():.0f} days, with stops, changes of speed and "
        "sensor faults. The formula was chosen with these lives in view."
    )
    return [rul.compare(rul.leave_each_out(found), options, note)]


def _features(asset: Asset, options: RunOptions) -> Iterator[Features]:
    options.progress(f"Simulating {asset.name}")
    chain = Chain(asset.facts)
    for index in range(asset.failure + 1):
        if outcome := chain.feed(asset.measurement(index, index * INTERVAL_S * SECOND_US)):
            yield outcome.features
