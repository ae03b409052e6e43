"""The first `analyze` after an install, which compiles, beside the first release's: wall time."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, duration, ratio_row
from spallwatch.settings import load_settings
from spallwatch.stack.commands import command_line
from tests.harness.releases import RELEASE, release_folder


def run(data: Path, quick: bool) -> Iterator[Row]:
    facts = "--rate", "12000", "--unit", "g", "--rpm", "1797", "--bearing", "6205"
    command = command_line("analyze", os.fspath(data / "cwru" / "105.mat"), *facts)
    released = {"PYTHONPATH": os.fspath(release_folder(load_settings().cache))}
    ours, theirs = (_first_and_second(command, more) for more in ({}, released))
    work = f"The first `analyze`, on {os.cpu_count()} cores"
    yield ratio_row(work, ours[:1], {RELEASE: theirs[:1]}, 3)
    yield Row("The second", duration(ours[1]), f"{RELEASE} {duration(theirs[1])}")


def _first_and_second(command: list[str], more: dict[str, str]) -> list[float]:
    times = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            began = time.monotonic()
            environment = os.environ | more | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(command, env=environment, check=True, capture_output=True)
            times.append(time.monotonic() - began)
    return times
