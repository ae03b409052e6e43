"""What reads the fleet or its history, in a plant and in one ten times larger: CPU time.

The larger has ten times the assets, the past cases and the history of an asset. Commands and the
dashboard run in this process, so that Python's start does not hide how their work grows.
"""

import gc
import time
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from starlette.testclient import TestClient

import spallwatch
from benchmarks import _load
from benchmarks._plant import fill
from benchmarks.harness import Row, Work, growth_row
from spallwatch.archive.history import History
from spallwatch.dashboard.app import create_app
from spallwatch.schemas.stages import SOURCES
from spallwatch.settings import Settings
from spallwatch.store.checkpoints import Checkpoints
from spallwatch.store.setup import remove
from tests.harness.cli import call

ASSETS, HISTORY = 1000, 10_000
COMMANDS = (
    "status",
    "assets list",
    "alerts list",
    "alerts list --json --before 30d",
    "alerts history pump-1",
    "alerts outcomes",
    "limits show --kind simulated",
    "worklist --shutdown 30d",
    "worklist --shutdown 30d --out {home}/work.xlsx",
    "report --from 900d --out {home}/report.html",
)
ADDRESSES = (
    "/",
    "/?group=machine",
    "/machine?site=site+0&machine=m0",
    "/alerts",
    "/alerts/closed",
    "/alerts/outcomes",
    "/worklist",
    "/limits?kind=simulated",
    "/asset?name=pump-1",
    "/figures/trends?name=pump-1",
    "/figures/window?name=pump-1",
    "/figures/indicator?name=pump-1&indicator=rms",
    "/figures/waterfall?name=pump-1",
    "/api/fleet",
    "/api/cases",
    "/api/cases/closed",
    "/api/outcomes",
    "/api/worklist.csv",
    "/api/worklist.xlsx",
    "/api/asset/trend?name=pump-1",
    "/api/asset/events?name=pump-1",
)


def run(data: Path, quick: bool) -> Iterator[Row]:
    gc.freeze()  # The imported libraries are no part of the work.
    share = 5 if quick else 1
    with _load.servers() as servers:
        small, large = (
            dict(_session(servers, times * ASSETS // share, times * HISTORY // share))
            for times in (1, 10)
        )
    yield Row("Assets in the two plants", f"{ASSETS // share:,}, then {10 * ASSETS // share:,}")
    yield from (growth_row(work, seconds, large[work]) for work, seconds in small.items())


def _session(servers: Settings, assets: int, history: int) -> Iterator[tuple[str, float]]:
    home = servers.home / str(assets)
    settings = servers.replace(prefix=f"bench-{servers.home.name}-{assets}", home=home)
    settings = settings.replace(partitions=1)
    try:
        fill(settings, assets, history)
        with TestClient(create_app(settings), "http://127.0.0.1") as http:
            for name, work in _works(settings, http):
                yield name, min(_cpu_s(settings, work) for _ in range(2))
    finally:
        remove(settings)


def _cpu_s(settings: Settings, work: Work) -> float:
    for agent in SOURCES:  # The rows stand still, as under a worker with nothing to do.
        Checkpoints(settings, agent).beat({0: 0})
    gc.collect()  # Each work pays for its own garbage.
    began = time.process_time()
    work()
    return time.process_time() - began


def _works(settings: Settings, http: TestClient) -> Iterator[tuple[str, Work]]:
    for address in ADDRESSES:
        yield f"GET {address}", lambda at=address: http.get(at).raise_for_status()
    for line in COMMANDS:
        words = [word.format(home=settings.home) for word in line.split()]
        # `status` fails, since no real worker runs.
        status = None if line == "status" else 0
        yield f"`{line.replace('{home}/', '')}`", partial(call, settings, *words, status=status)
    shutdown, history = date.today() + timedelta(30), History(settings.archive_folder)
    yield "`work_list`", partial(spallwatch.work_list, shutdown, settings=settings)
    with spallwatch.Client(settings) as client:
        yield "`Client.outcomes`", client.outcomes
        yield "`Client.replacements`", partial(client.replacements, "pump-1")
    yield "`History.trend`", partial(history.trend, "pump-1")
    yield "`History.indicators`", partial(history.indicators, "pump-1")
    yield "`History.assets`", history.assets
