"""What a three-axis sensor costs, beside the first release: CPU, bytes, disk and memory.

The sides take turns. Each is sent the same backlog while paused, and timed until it is archived.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks import _load
from benchmarks._sides import Kept, Side, sides
from benchmarks.harness import Row, duration, ratio_row
from spallwatch.schemas.records import Measurement
from spallwatch.settings import Settings
from spallwatch.simulator.fleet import Fleet
from tests.harness.releases import RELEASE

LEARNING = 24  # windows of each asset before the timing, so that every detector has its baseline
SIZES = {8192: (48, 16), 65_536: (12, 10)}  # samples: the assets, and the windows of each a round
MOST_BYTES, MOST_MB = 2.4, 500


def run(data: Path, quick: bool) -> Iterator[Row]:
    with _load.servers() as servers:
        for samples in list(SIZES)[: 1 if quick else None]:
            yield from measure(servers, samples, rounds=2 if quick else 3)


def measure(servers: Settings, samples: int, rounds: int) -> Iterator[Row]:
    assets, each = SIZES[samples]
    # One in four wears. No asset repeats another's windows, which would compress to nothing.

    fleet = Fleet(size=assets, length=LEARNING + rounds * each, samples=samples, channels=3)
    records = fleet.records()
    with sides(servers) as both:
        for side in both:
            side.register(fleet.facts)
            side.start("worker")
            side.start("archive")
        for side in both:
            side.wait_for_workers()
            side.pause()
        timed, sizes_mb = [], []
        for count in (LEARNING, *[each] * rounds):
            backlog = list(islice(records, count * assets))
            timed.append([_round(side, backlog) for side in both])
            sizes_mb.append(both[0].children[0].memory_info().rss / 1e6)
        topics = [side.topics() for side in both]
    name = f"3 x {samples:,}"
    ours, theirs = zip(*timed[1:], strict=True)
    total = [list(map(sum, cpu)) for cpu in (ours, theirs)]
    yield ratio_row(f"{name}: worker and archive CPU", total[0], {RELEASE: total[1]}, 1.5)
    for part, program in enumerate(("worker", "archive")):
        mine, old = (duration(median(one[part] for one in cpu)) for cpu in (ours, theirs))
        yield Row(f"Of that, the {program}", mine, old)
    yield from _bytes(name, topics, 3 * samples * 4)
    most = max(sizes_mb)
    yield Row("The worker's memory", f"{most:.0f} MB", target=f"{MOST_MB} MB", met=most < MOST_MB)


def _round(side: Side, backlog: list[Measurement]) -> list[float]:
    """Each program's CPU time for one measurement."""
    side.send(backlog)
    before = side.cpu_s()
    side.resume()
    _load.wait(lambda: side.judged() and side.archived())
    side.pause()
    return [(now - then) / len(backlog) for now, then in zip(side.cpu_s(), before, strict=True)]


def _bytes(name: str, topics: list[dict[str, Kept]], own: int) -> Iterator[Row]:
    ours, theirs = (sum(one.written for one in side.values()) / own for side in topics)
    times = f"{ours:.2f} of the samples", f"{RELEASE} {theirs:.2f}"
    yield Row(f"{name}: written to Kafka", *times, target=f"{MOST_BYTES}", met=ours <= MOST_BYTES)
    each = [", ".join(f"{n} {k.on_disk:,.0f}" for n, k in t.items() if k.on_disk) for t in topics]
    yield Row("Bytes on each topic's disk", *each)
    per_day = 144  # one measurement in 10 minutes
    ours, theirs = (per_day * sum(k.on_disk * k.days for k in t.values()) / 1e6 for t in topics)
    disk = f"{ours:,.0f} MB", f"{RELEASE} {theirs:,.0f} MB", f"{ours / theirs:.3f} of it"
    yield Row(f"{name}: Kafka's disk for a sensor", *disk, "0.5", ours <= theirs / 2)
