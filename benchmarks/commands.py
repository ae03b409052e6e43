"""Each command and Python call on a small input, then on one ten times larger: wall time.

A command's time includes Python's start. `growth` has what only reads a fleet, and `dashboard`
the pages in a browser.
"""

import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import spallwatch
from benchmarks import _load
from benchmarks.harness import Row, duration, growth_row
from spallwatch.agents.runtime.warm_up import warm_up
from spallwatch.cli.main import COMMANDS
from spallwatch.models import vmd
from spallwatch.settings import Settings
from spallwatch.stack.commands import child_environment, command_line
from spallwatch.store.lag import lags
from spallwatch.store.setup import prepare, remove

HELP_S = 0.3
SIZE = 50  # files, and seconds of signal; there are twenty times as many assets in the sheet
RIG = ("--bearing", "pronostia", "--rpm", "1800")


def run(data: Path, quick: bool) -> Iterator[Row]:
    with _load.servers() as servers:
        helps = {
            name: median(
                _command(servers, *name.split(), "--help") for _ in range(1 if quick else 3)
            )
            for name in ("", *COMMANDS)
        }
        slowest = max(helps, key=helps.__getitem__)
        times = (
            f"{duration(helps[''])}; the slowest command's {duration(helps[slowest])} ({slowest})"
        )
        yield Row("`--help`", times, target=f"under {HELP_S} s", met=helps[slowest] < HELP_S)
        warm_up()
        vmd(np.arange(2400.0))  # It compiles again for 64-bit samples.
        size = 3 if quick else SIZE
        small, large = (dict(_session(data, servers, times * size)) for times in (1, 10))
    yield from (growth_row(work, seconds, large[work]) for work, seconds in small.items())


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _command(settings: Settings, *words: object) -> float:
    line, began = command_line(*words), time.perf_counter()
    done = subprocess.run(line, env=child_environment(settings), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{words} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - began


def _session(data: Path, servers: Settings, size: int) -> Iterator[tuple[str, float]]:
    with TemporaryDirectory() as name:
        home = Path(name)
        settings = servers.replace(prefix=f"bench-{home.name}", home=home)
        copy = settings.replace(prefix=f"{settings.prefix}-copy")
        try:
            yield from _offline(data, settings, size)
            prepare(settings)
            with _load.workers(settings):
                yield from _online(settings, size)
                yield "`backup`", _command(settings, "backup", home / "backup")
            yield "`restore`", _command(copy, "restore", home / "backup")
        finally:
            remove(settings)
            remove(copy)


def _offline(data: Path, settings: Settings, size: int) -> Iterator[tuple[str, float]]:
    command, home = partial(_command, settings), settings.home
    for bearing in ("Bearing1_2", "Bearing2_1", "Bearing2_2"):
        (home / bearing).mkdir()
        for file in sorted((data / "pronostia" / bearing).glob("acc_*"))[-size:]:
            (home / bearing / file.name).symlink_to(file)
    folder, manifest = home / "Bearing1_2", home / "manifest.csv"
    rows = "".join(f"{run.name},{run.name},end\n" for run in sorted(home.glob("Bearing*")))
    manifest.write_text("file,bearing_id,failure\n" + rows)
    yield "`analyze` of a folder", command("analyze", folder, *RIG, "--json")
    yield "`analyze --report`", command("analyze", folder, *RIG, "--report", home / "report.html")
    yield "`analyze --export`", command("analyze", folder, *RIG, "--export", home / "results.xlsx")
    yield "`train`", command("train", manifest, "--kind", "rig", "--role", "life", "--output", home)
    signal = np.random.default_rng(0).normal(0, 0.1, size * 12_000)
    facts = {"rate_hz": 12_000, "unit": "g", "rpm": 1800, "bearing": "6205"}
    yield "`spallwatch.analyze`", _seconds(lambda: spallwatch.analyze(signal, **facts))
    yield "`vmd`, a batch", _seconds(lambda: vmd(signal.reshape(-1, 2400)))


def _online(settings: Settings, size: int) -> Iterator[tuple[str, float]]:
    command, home = partial(_command, settings), settings.home
    rows = "".join(f"pump-{number},north,6205,1480\n" for number in range(20 * size))
    (home / "assets.csv").write_text("asset,site,bearing,rpm\n" + rows)
    yield "`assets import`", command("assets", "import", home / "assets.csv")
    yield "`assets set`", command("assets", "set", "pump-1", "--site", "south")
    yield "`assets list`", command("assets", "list")
    yield "`assets export`", command("assets", "export", home / "assets.xlsx")
    yield "`simulate`", command("simulate", "--assets", size, "--measurements", 40)
    yield "`replay` of a folder", command("replay", home / "Bearing1_2", *RIG)
    windows = np.random.default_rng(0).normal(0, 0.1, (10 * size, 2560))
    with spallwatch.Client(settings) as client:

        def send() -> None:
            for window in windows:
                client.send("pump-2", window, rate_hz=25_600, unit="g")
            client.flush()

        yield "`Client.send`", _seconds(send)

        def send_readings() -> None:
            for _ in range(100 * size):
                client.send_readings("pump-3", {"Velocity RMS (mm/s)": 2.1, "Temp (°C)": 61})
            client.flush()

        yield "`Client.send_readings`", _seconds(send_readings)
        _load.wait(lambda: not any(lag.records for lag in lags(settings).values()))
        results = islice(client.subscribe("rul", start="beginning"), 50 * size)
        yield "`Client.subscribe`", _seconds(lambda: list(results))
    yield "`alerts list`", command("alerts", "list")
    yield "`models list`", command("models", "list")
    yield "`dead-letters list`", command("dead-letters", "list")
    yield "`archive --once`", command("archive", "--once")
    yield "`status`", command("status")
    yield "`replay` of history", command("replay", "--from", "2d", "--asset", "sim-*")
    # These read or change one asset, whose history is ten times as long.
    yield (
        "`limits set --dry-run`",
        command("limits", "set", "pump-2", "--sensitivity=2", "--dry-run"),
    )
    yield "`alerts baseline --from`", command("alerts", "baseline", "pump-2", "--from", "1d")
    yield "`alerts replace`", command("alerts", "replace", "pump-2", "--planned")
