"""A worker's memory, with all six agents, under a backlog and then under steady load."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import _load
from benchmarks.harness import Row

ASSETS = 1000
STEADY_PER_S = 50
LIMIT_MB = 500
LEVEL_GROWTH = 1.03  # the last third's peak against the middle third's


def run(data: Path, quick: bool) -> Iterator[Row]:
    backlog, minutes = (10_000, 1) if quick else (100_000, 30)
    load = _load.Load(data)
    with _load.servers() as servers, load.prefix(servers, ASSETS) as client:
        records, finished = load.records(ASSETS), _load.finished(client)
        _load.send(client, records, backlog)
        with _load.workers(client.settings) as (worker,):
            sizes = []
            while finished() < backlog:
                sizes.append(worker.memory_info().rss / 1e6)
                time.sleep(0.2)
            yield _row(f"A backlog of {backlog:,} windows", sizes)
            sizes, began = [], time.monotonic()
            for second in range(1, 60 * minutes + 1):
                _load.send(client, records, STEADY_PER_S)
                sizes.append(worker.memory_info().rss / 1e6)
                time.sleep(max(0, began + second - time.monotonic()))
            _load.wait(lambda: finished() >= backlog + 60 * minutes * STEADY_PER_S)
            yield _row(f"{minutes} minutes at {STEADY_PER_S} windows/s", sizes)


def _row(work: str, sizes_mb: list[float]) -> Row:
    third = len(sizes_mb) // 3
    peaks = [max(sizes_mb[:third]), max(sizes_mb[third:-third]), max(sizes_mb[-third:])]
    met = max(peaks) < LIMIT_MB and peaks[2] < LEVEL_GROWTH * peaks[1]
    thirds = ", ".join(f"{peak:.0f}" for peak in peaks)
    return Row(work, f"peak by thirds: {thirds} MB", target=f"level, under {LIMIT_MB} MB", met=met)
