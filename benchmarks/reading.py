"""Reading recordings, and `analyze` from the shell"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.harness import Row, compare, duration, timings
from spallwatch import readers

RATE_HZ = 25_600
ANALYZE = [sys.executable, "-m", "spallwatch", "analyze", "--rpm", "1800", "--bearing", "6205"]


def run(data: Path, quick: bool) -> Iterator[Row]:
    yield _folder("PRONOSTIA", data / "pronostia/Bearing3_1", 100 if quick else 500, ",", ())
    yield _folder("IMS", data / "ims/test2", 20 if quick else 100, "\t", ("1",))
    noise = np.random.default_rng(0).normal(0, 0.2, 100 * RATE_HZ).astype(np.float32)
    with tempfile.TemporaryDirectory() as name:
        for seconds in (10,) if quick else (10, 100):
            yield _from_the_shell(Path(name) / "a.csv", noise[: seconds * RATE_HZ])
        yield _memory(Path(name) / "a.wav", noise, 2 if quick else 200)


def _folder(name: str, folder: Path, count: int, sep: str, columns: tuple[str, ...]) -> Row:
    recording = readers.read(folder, readers.ReadOptions(columns=columns))
    files = readers.files_in(folder)[:count]
    return compare(
        f"One file of a folder in the {name} layout",
        lambda: list(islice(recording, count)),
        {"pandas.read_csv": lambda: [pd.read_csv(file, sep=sep, header=None) for file in files]},
        per=count,
    )


def _from_the_shell(path: Path, signal: np.ndarray) -> Row:
    rows = np.column_stack([np.arange(len(signal)) / RATE_HZ, signal])
    np.savetxt(path, rows, "%.7f", ",", header="Time (s),Acceleration (g)", comments="")
    [taken] = timings(
        [lambda: subprocess.run([*ANALYZE, path], check=True, capture_output=True)],
        rounds=3,
        clock=time.perf_counter,
    )
    seconds, median = len(signal) // RATE_HZ, float(np.median(taken))
    work = f"`analyze` of a {seconds} s CSV file, wall time"
    if seconds == 10:
        return Row(work, duration(median), target="under 2 s", met=median < 2)
    return Row(work, duration(median))


def _memory(path: Path, signal: np.ndarray, repeats: int) -> Row:
    with soundfile.SoundFile(path, "w", RATE_HZ, 1, "FLOAT") as file:
        for i in range(repeats):
            file.write(np.roll(signal, i))
    with subprocess.Popen([*ANALYZE, path, "--unit", "g"], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    work = f"`analyze` of a {path.stat().st_size / 1e9:.2g} GB WAV file, peak memory"
    return Row(
        work, f"{megabytes:.0f} MB", target="under 500 MB", met=not status and megabytes < 500
    )
