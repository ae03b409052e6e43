"""The ways in for readings, on a small input and then on one ten times larger: wall time."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import _load
from benchmarks.harness import Row, growth_row, timings
from spallwatch import Client, Facts, readers
from spallwatch.bridges.folder import Folder
from spallwatch.settings import Settings
from spallwatch.store.kafka.clients import Reader
from spallwatch.store.setup import prepare, remove
from tests.harness.dashboards import dashboard
from tests.harness.opcua import ENCRYPTED, PASSWORD, Plc
from tests.harness.processes import Mosquitto
from tests.harness.servers import Commands

ROWS = 10_000  # of a table. There is a tenth as many messages, and a hundredth as many nodes.
NAMES = ["Velocity RMS (mm/s)", "Acceleration peak (g)", "Temperature (°C)"]
MAPPING = """[acme]
time = "ts"
readings = { "Velocity RMS (mm/s)" = "v.rms", "Temperature (°C)" = "t" }
"""
Timings = Iterator[tuple[str, int, float]]  # the work, the size of its input and its seconds


def run(data: Path, quick: bool) -> Iterator[Row]:
    rows = ROWS // 10 if quick else ROWS
    with _load.servers() as servers:
        small, large = (list(_session(servers, size)) for size in (rows, 10 * rows))
    for (work, few, short), (_, many, long) in zip(small, large, strict=True):
        yield growth_row(f"{work}: {few:,}, then {many:,}", short, long)


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _session(servers: Settings, rows: int) -> Timings:
    with TemporaryDirectory() as name:
        home = Path(name)
        settings = servers.replace(
            prefix=f"bench-{home.name}", home=home, mappings=home / "m", opcua_password=PASSWORD
        )
        (home / "m").write_text(MAPPING, encoding="utf-8")
        prepare(settings)
        try:
            yield from _tables(settings, rows)
            with Commands(settings) as commands:
                yield from _messages(commands, rows // 10)
                yield from _nodes(commands, rows // 100)
        finally:
            remove(settings)


def _read(path: Path) -> None:
    """Record by record, as the commands do. A list of them all would time the garbage collector."""
    [table] = readers.read_assets(path)
    deque(table, maxlen=0)


def _tables(settings: Settings, rows: int) -> Timings:
    times = pd.date_range("2020-01-01", periods=rows, freq="10min", name="Time")
    wide = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (rows, 3)).round(2), times, NAMES)
    long = wide[: rows // 3].melt(var_name="Tag", value_name="Value", ignore_index=False)
    (folder := settings.home / "pump").mkdir()
    wide.to_csv(folder / "wide.csv")
    wide.to_csv(settings.home / "german.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    long.to_csv(settings.home / "long.csv")
    wide.to_parquet(settings.home / "wide.parquet")
    wide.to_excel(settings.home / "wide.xlsx")
    for name in ("pump/wide.csv", "german.csv", "long.csv", "wide.parquet", "wide.xlsx"):
        [taken] = timings([partial(_read, settings.home / name)], rounds=1)
        yield f"CPU to read the rows of {Path(name).name}", rows, taken[0]

    def send() -> None:
        Folder(settings, folder, readers.ReadOptions(), None, 0.001).watch(once=True)

    yield "Rows sent by the folder bridge", rows, _seconds(send)
    with (folder / "wide.csv").open("a") as file:
        file.write("2023-01-01 00:00:00,1,2,3\n")
    yield "One more row after these", rows, _seconds(send)


def _arrival_s(settings: Settings, count: int, start: Callable[[], object]) -> float:
    """Until Kafka has that many more readings, counted from when `start` is called."""
    with Reader(settings, "raw") as reader:

        def total() -> int:
            return sum(reader.consumer.end_offsets(reader.partitions).values())

        goal = total() + count
        return _seconds(lambda: (start(), _load.wait(lambda: total() >= goal)))


def _messages(commands: Commands, count: int) -> Timings:
    messages = [{"ts": 1.6e9 + 600 * n, "v": {"rms": 2.1}, "t": 60} for n in range(count)]
    with dashboard(commands) as http:

        def post(body: object) -> None:
            http.post("/api/measurements?asset=fan&mapping=acme", json=body).raise_for_status()

        post(messages[0])
        yield "Mapped messages in one POST", count, _seconds(lambda: post(messages))
        few = messages[: count // 10]
        yield "POSTs of one message", len(few), _seconds(lambda: list(map(post, few)))
    lines = "allow_anonymous true", "max_queued_messages 0"
    with Mosquitto(commands.settings.home / "mosquitto", *lines) as broker:
        flags = "--broker", broker.address, "--topic", "acme/+", "--mapping", "acme"
        bridge = commands.start("bridge", "mqtt", *flags)
        bridge.wait_for("Subscribed")
        texts = list(map(json.dumps, messages))
        seconds = _arrival_s(commands.settings, count, lambda: broker.publish("acme/mixer", texts))
        yield "Mapped messages over MQTT", count, seconds
        bridge.stop()


def _nodes(commands: Commands, count: int) -> Timings:
    with Plc(commands.settings.home / "plc", ENCRYPTED) as plc:
        register = {}
        for name in map(str, range(count)):
            nodes = {"Velocity RMS": plc.add(name, "mm/s")}
            register[name] = Facts(opcua_server=plc.address, opcua_nodes=nodes)
            plc.write(name, 2.1)
        with Client(commands.settings) as client:
            client.register(register)
        bridge = "bridge", "opcua", plc.login, "--trust", plc.fingerprint
        seconds = _arrival_s(commands.settings, count, lambda: commands.start(*bridge))
        yield "OPC UA nodes, from the bridge's start to Kafka", count, seconds
        commands.children[-1].stop()
