"""The preview of a change of limits, on a small archive and on two that are ten times as large

The change is a sensitivity, an absolute limit and a band in orders, for one simulated pump.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from benchmarks import _load
from benchmarks.harness import Row, duration, timings
from spallwatch import Facts, Rule, preview_limits
from spallwatch.agents.chain import Chain
from spallwatch.api.tuning import Tuner
from spallwatch.archive.staging import FULL_BYTES
from spallwatch.archive.writer import ArchiveWriter
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.simulator.asset import Asset
from spallwatch.simulator.machine import Machine
from spallwatch.store.catalog import Catalog
from spallwatch.store.setup import prepare, remove

MACHINE = Machine(samples=8192)
FACTS = Facts(kind="pump", rpm=MACHINE.rpm, orders=MACHINE.orders)
RULES = Rule("velocity", 4.5, 7.1), Rule("envelope", 6, orders=(3.4, 3.8), rise=True)
START_US, INTERVAL_US = 1_700_006_400 * SECOND_US, 600 * SECOND_US
ARCHIVES = ((3, 1), (30, 1), (3, 10))  # days, and assets
SLACK = 1.25  # for the scatter of a timing


def run(data: Path, quick: bool) -> Iterator[Row]:
    with ExitStack() as running:
        settings = running.enter_context(_load.servers()).replace(partitions=1)
        settings = settings.replace(prefix=f"bench-{settings.home.name}")
        running.callback(remove, settings)
        prepare(settings).update_register({"pump-0": FACTS})
        works, counts = [], [days * (24 if quick else 144) for days, _ in ARCHIVES]
        for count, (_, assets) in zip(counts, ARCHIVES, strict=True):
            own = settings.replace(archive=settings.home / f"{count}-{assets}")
            _fill(own.archive_folder, count, assets)
            tuner = Tuner(Catalog(own))
            sheet = tuner.read("pump-0").changed(sensitivity=1.25, add=RULES)
            works.append(partial(preview_limits, tuner, sheet, seconds=3600))
            assert works[-1]().measurements == count
        taken = list(map(median, timings(works, rounds=1 if quick else 3)))
    for seconds, count, (_, assets) in zip(taken, counts, ARCHIVES, strict=True):
        work = f"{count:,} measurements, in an archive of {count * assets:,}"
        ours = f"{duration(seconds)} ({duration(seconds / count)} each)"
        if count * assets == counts[0]:
            yield Row(work, ours)
        else:
            ratio, most = seconds / taken[0], SLACK * count / counts[0]
            yield Row(work, ours, "the first", f"{ratio:.2f}x", f"under {most:g}x", ratio < most)


def _fill(folder: Path, count: int, assets: int) -> None:
    """A bearing that wears out, and copies of it under other names."""
    pump = Asset("pump-0", MACHINE, fault="outer", onset=count * 2 // 3, failure=count - 1)
    chain = Chain(FACTS)
    with ArchiveWriter(folder) as writer:
        for index in range(count):
            outcome = chain.feed(pump.measurement(index, START_US + index * INTERVAL_US))
            assert outcome is not None
            for number in range(assets):
                for record in (outcome.denoised, outcome.rul):
                    writer.add(replace(record, head=replace(record.head, asset=f"pump-{number}")))
            for alert in outcome.alerts:
                writer.add(alert)
            if writer.buffered_bytes >= FULL_BYTES:
                writer.commit()
        writer.commit()
