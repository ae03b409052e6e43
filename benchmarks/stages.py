"""The six stages in memory beside the first release's: CPU time for one measurement.

The two take turns on the same windows. One of the four simulated machines wears.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from benchmarks import _stages
from benchmarks._load import FACTS
from benchmarks.harness import Row, ratio_row
from spallwatch import Facts, readers
from spallwatch.schemas.measurement import signals
from spallwatch.schemas.records import Measurement
from spallwatch.settings import load_settings
from spallwatch.simulator.fleet import Fleet
from tests.harness.releases import RELEASE, release_folder

LENGTHS = {8192: 80, 65_536: 32}  # samples: the windows of each machine
PRONOSTIA_WINDOWS = 400


def run(data: Path, quick: bool) -> Iterator[Row]:
    released = {"PYTHONPATH": os.fspath(release_folder(load_settings().cache))}
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "windows"
        sides = [stack.enter_context(_side(more)) for more in ({}, released)]
        for name, facts, records in _loads(data, quick):
            file.write_bytes(pickle.dumps(_plain(facts, records)))
            rounds = [[_round(side, file) for side in sides] for _ in range(1 if quick else 3)]
            ours, theirs = zip(*rounds, strict=True)
            yield ratio_row(name, ours, {RELEASE: theirs})


def _loads(
    data: Path, quick: bool
) -> Iterator[tuple[str, Mapping[str, Facts], Iterable[Measurement]]]:
    for samples, length in islice(LENGTHS.items(), 1 if quick else None):
        fleet = Fleet(size=4, length=length, samples=samples, channels=3)
        yield f"3 x {samples:,}, simulated", fleet.facts, fleet.records(0)
    folder = data / "pronostia" / "Bearing1_1"
    records = list(islice(readers.read(folder, readers.ReadOptions()), PRONOSTIA_WINDOWS))
    yield "2 x 2,560, PRONOSTIA", {records[0].asset: FACTS}, records


def _plain(facts: Mapping[str, Facts], records: Iterable[Measurement]) -> tuple[dict, list]:
    """As the arguments of `Facts` and `measurement` that both releases take."""
    known = {
        asset: {name: getattr(own, name) for name in ("kind", "bearing", "orders", "rpm")}
        for asset, own in facts.items()
    }
    windows = [
        {name: getattr(one, name) for name in ("asset", "time", "rate_hz", "unit", "rpm")}
        | {"samples": signals(one.samples, one.channels)}
        for one in records
    ]
    return known, windows


def _side(environment: dict[str, str]) -> subprocess.Popen[str]:
    command, pipe = [sys.executable, "-P", _stages.__file__], subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, env=os.environ | environment
    )


def _round(side: subprocess.Popen[str], file: Path) -> float:
    assert side.stdin and side.stdout
    print(file, file=side.stdin, flush=True)
    return float(side.stdout.readline())
