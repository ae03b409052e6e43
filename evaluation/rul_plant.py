"""RUL on simulated plant bearings that last for months and are measured every ten minutes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from spallwatch.agents.chain import Chain
from spallwatch.evaluation import rul
from spallwatch.evaluation.health_runs import Bearing
from spallwatch.evaluation.results import Exhibit, RunOptions
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.records import Features
from spallwatch.simulator.asset import Asset
from spallwatch.simulator.fleet import KIND, Fleet

ASSETS = 8
INTERVAL_S = 600
SCALE_DAYS, SHAPE = 60, 2.0  # of the Weibull distribution of their lives
WEARING = (0.05, 0.6)  # the share of a life that follows the onset


def run(_: Path, options: RunOptions) -> list[Exhibit]:
    rng = np.random.default_rng(options.seed)
    lives = 500 + (SCALE_DAYS * 86_400 / INTERVAL_S * rng.weibull(SHAPE, ASSETS)).astype(int)
    fleet = Fleet(size=ASSETS, length=max(lives), seed=options.seed, failing=1, disturbances=True)
    found = []
    for asset, life in zip(fleet.assets, lives.tolist(), strict=True):
        worn = replace(asset, onset=int(life * (1 - rng.uniform(*WEARING))), failure=life)
        found.append(Bearing(asset.name, KIND, True, _features(worn, options)))
    days = lives * INTERVAL_S / 86_400
    note = (
        f"They last {days.min():.0f} to {days.max():.0f} days, with stops, changes of speed and "
        "sensor faults. The constants were set with these lives in view."
    )
    return [rul.compare(rul.leave_each_out(found), options, note)]


def _features(asset: Asset, options: RunOptions) -> Iterator[Features]:
    options.progress(f"Simulating {asset.name}")
    chain = Chain(asset.facts)
    for index in range(asset.failure + 1):
        if outcome := chain.feed(asset.measurement(index, index * INTERVAL_S * SECOND_US)):
            yield outcome.features
