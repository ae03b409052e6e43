"""The CPU time of readings beside a waveform's, and of a long table of them."""

import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np

from benchmarks import _load
from benchmarks.harness import Row, compare, duration, ratio_row
from spallwatch import Client, Facts
from spallwatch.agents.chain import Chain
from spallwatch.models.bearings import orders_for
from spallwatch.schemas.measurement import SECOND_US, iso, measurement
from spallwatch.schemas.reading_names import named_readings
from spallwatch.schemas.records import Measurement, Readings
from spallwatch.settings import Settings
from spallwatch.simulator.machine import Machine
from spallwatch.stack.commands import command_line
from spallwatch.store.setup import remove

ASSETS, ROWS, TARGET, MOST_S = 100, 100_000, 5, 10
USUAL = {"Velocity RMS (mm/s)": 2.0, "Acceleration RMS (g)": 0.3, "Temperature (°C)": 55.0}
FACTS = Facts(rpm=1800, orders=orders_for("6205"))
MACHINE = Machine(samples=8192, channels=3)
START, STEP = 1_500_000_000 * SECOND_US, 600 * SECOND_US
WAVEFORM = "a waveform of 3 x 8,192 samples"


def _readings(assets: int) -> Iterator[Readings]:
    rng = np.random.default_rng(0)
    for number in count():
        values = {name: value * rng.lognormal(0, 0.01) for name, value in USUAL.items()}
        yield named_readings(f"a{number % assets}", START + number // assets * STEP, values)


def _waveforms(assets: int) -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    windows = [MACHINE.window(rng, "outer", 0, 1800) for _ in range(37)]
    for number in count():
        asset, time = f"a{number % assets}", START + number // assets * STEP
        yield measurement(asset, time, windows[number % 37], rate_hz=MACHINE.rate_hz, unit="g")


def _through_stages(records: list) -> Callable[[], object]:
    return lambda: list(Chain(FACTS).outcomes(records))


def _in_a_worker(servers: Settings, records: Iterator, rounds: int, batch: int) -> list[float]:
    settings = servers.replace(prefix=f"bench-{id(records):x}")
    try:
        with Client(settings) as client:
            client.register({f"a{asset}": FACTS for asset in range(ASSETS)})
            with _load.workers(settings) as started:
                cpu, _ = _load.timed_rounds(
                    client, records, started, _load.finished(client), rounds, batch
                )
    finally:
        remove(settings)
    return [each[0] for each in cpu]


def _from_a_file(rows: int) -> Iterator[Row]:
    lines = [
        ",".join([iso(one.time), *(f"{value.value:.4g}" for value in one.values)])
        for one in islice(_readings(1), rows)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trend.csv")
        path.write_text("\n".join([",".join(["Time", *USUAL]), *lines]), encoding="utf-8")
        for flags in ((), ("--json",)):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            arguments = command_line("analyze", str(path), *flags)
            subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True)
            spent_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            work = " ".join(["analyze", *flags]) + f": {rows:,} rows of three values"
            if rows == ROWS:
                yield Row(work, duration(spent_s), target=f"{MOST_S} s", met=spent_s < MOST_S)
            else:
                yield Row(work, duration(spent_s))


def run(data: Path, quick: bool) -> Iterator[Row]:
    rounds, batch = (2, 500) if quick else (5, 5000)
    read, taken = (_through_stages(list(islice(of(1), 200))) for of in (_readings, _waveforms))
    work = "The six stages, for three values"
    yield compare(work, read, {WAVEFORM: taken}, per=200, target=TARGET, rounds=rounds)
    yield from _from_a_file(ROWS // 10 if quick else ROWS)
    with _load.servers() as servers:
        ours, theirs = (
            _in_a_worker(servers, of(ASSETS), rounds, batch) for of in (_readings, _waveforms)
        )
    yield ratio_row("A worker, with Kafka and Redis", ours, {WAVEFORM: theirs}, TARGET)
