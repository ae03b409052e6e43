"""From a raw record to its alert, beside the first release, by the broker's times on the two.

Both sides get PRONOSTIA windows, in turns, at half of the rate that the release sustains.
"""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks import _load
from benchmarks._sides import Side, sides
from benchmarks.harness import Row, duration, ratio_row
from spallwatch import readers
from spallwatch.schemas.records import Measurement
from spallwatch.store.kafka.clients import Reader
from tests.harness.releases import RELEASE

ASSETS, BACKLOG = 100, 2500
ROUND_S = 5


def run(data: Path, quick: bool) -> Iterator[Row]:
    recording = readers.read(data / "pronostia" / "Bearing1_1", readers.ReadOptions())
    windows = list(islice(recording, 300))
    with _load.servers() as servers, sides(servers) as both:
        streams = [_stream(windows) for _ in both]
        for side in both:
            side.register({f"asset-{number}": _load.FACTS for number in range(ASSETS)})
            side.start("worker")
        for side in both:
            side.wait_for_workers()
            side.pause()
        pairs = list(zip(both, streams, strict=True))
        rates = [[_sustained(*pair) for _ in range(2)][1] for pair in pairs]  # One warms up.
        rate = rates[1] / 2
        rounds = [[_delays_s(*pair, rate) for pair in pairs] for _ in range(1 if quick else 3)]
    yield Row("Sustained, a second", f"{rates[0]:,.0f}", f"{RELEASE} {rates[1]:,.0f}")
    ours, theirs = zip(*rounds, strict=True)
    medians = [[float(np.median(one)) for one in side] for side in (ours, theirs)]
    yield ratio_row(f"Raw to alert at {rate:,.0f}/s, median", medians[0], {RELEASE: medians[1]}, 2)
    worst = (duration(np.percentile(np.concatenate(side), 99)) for side in (ours, theirs))
    yield Row("Its 99th percentile", *worst)


def _stream(windows: list[Measurement]) -> Iterator[Measurement]:
    """Real alerts are too rare for a percentile, so one window in 20 is a dead sensor's first."""
    flat = replace(windows[0], samples=bytes(len(windows[0].samples)), rpm=1800.0)
    for step, window in enumerate(windows):
        for number in range(ASSETS):
            if number % 20 == 0:
                yield replace(flat, asset=f"dead-{step}-{number}")
            yield replace(window, asset=f"asset-{number}")


def _sustained(side: Side, records: Iterator[Measurement]) -> float:
    side.send(islice(records, BACKLOG))
    began = time.monotonic()
    side.resume()
    _load.wait(side.judged)
    side.pause()
    return BACKLOG / (time.monotonic() - began)


def _delays_s(side: Side, records: Iterator[Measurement], per_s: float) -> list[float]:
    with Reader(side.settings, "raw", "alerts") as reader:
        reader.seek(reader.ends())
        side.resume()
        time.sleep(1)  # for the checks that fell due during the pause
        began, before = time.monotonic(), side.sent
        while (elapsed := time.monotonic() - began) < ROUND_S:
            side.send(islice(records, int(elapsed * per_s) - (side.sent - before)), flush=False)
            time.sleep(0.01)
        side.send([])
        _load.wait(side.judged)
        side.pause()
        dead = [(m.key, m.topic, m.timestamp) for m in reader.to_end() if b"dead" in (m.key or b"")]
    sent = {key: at for key, topic, at in dead if topic.endswith("raw")}
    raised = {key: at for key, topic, at in reversed(dead) if topic.endswith("alerts")}
    return [(raised[key] - at) / 1000 for key, at in sent.items()]
