"""`replay` of a simulated fleet's history, beside the first release: wall time of the command."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import _load
from benchmarks._sides import Side, sides
from benchmarks.harness import Row, ratio_row
from spallwatch.simulator.fleet import Fleet
from tests.harness.releases import RELEASE


def run(data: Path, quick: bool) -> Iterator[Row]:
    fleet = Fleet(size=6 if quick else 24, length=200)
    # Two assets, so that the short replay uses both cores too.
    records, two = list(fleet.records()), list(fleet.facts)[:2]
    with _load.servers() as servers, sides(servers) as both:
        for side in both:
            side.register(fleet.facts)
            side.start("worker")
            side.start("archive")
            side.send(records)
        _load.wait(lambda: all(side.judged() and side.archived() for side in both))
        for side in both:
            side.pause()
        rounds = range(1 if quick else 2)
        times = [[(_seconds(side, "*"), _seconds(side, *two)) for side in both] for _ in rounds]
    whole, further, more = [], [], len(records) - 2 * fleet.length
    for side_times in zip(*times, strict=True):
        whole.append([every for every, _ in side_times])
        further.append([(every - few) / more for every, few in side_times])
    yield ratio_row(f"{len(records):,} measurements", whole[0], {RELEASE: whole[1]}, 3)
    yield ratio_row("Each further one, start apart", further[0], {RELEASE: further[1]}, 3)


def _seconds(side: Side, *assets: str) -> float:
    began = time.perf_counter()
    side.call("replay", *(f"--asset={asset}" for asset in assets))
    return time.perf_counter() - began
