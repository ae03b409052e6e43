"""A fleet of real PRONOSTIA windows on real servers, for the benchmarks of the stream."""

import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import psutil
from msgspec.structs import replace

from spallwatch import Client, Facts, readers
from spallwatch.agents.chain import AGENTS, Chain
from spallwatch.models.artefact import shipped
from spallwatch.models.bearings import orders_for
from spallwatch.schemas.records import Measurement, Readings
from spallwatch.schemas.stages import LAST
from spallwatch.settings import Settings, load_settings
from spallwatch.stack.commands import child_environment, command_line, connection_only
from spallwatch.store.checkpoints import Checkpoint, Checkpoints, Slot
from spallwatch.store.kafka.clients import home_partition
from spallwatch.store.kafka.positions import Position
from spallwatch.store.lag import lags
from spallwatch.store.setup import remove
from tests.harness.processes import Kafka, Redis

FACTS = Facts(site="rig", kind="pronostia", rpm=1800, orders=orders_for("pronostia"))
# Assets start at these windows of Bearing1_1: three in four are healthy, one has a trend.
AGES = (200, 300, 400, 1600)


class Load:
    """Assets that have lived a while, and the windows that follow for each."""

    def __init__(self, data: Path) -> None:
        self.windows = list(readers.read(data / "pronostia" / "Bearing1_1", readers.ReadOptions()))
        chain, self.states = Chain(FACTS, shipped()), {}
        for age, record in enumerate(self.windows[: max(AGES) + 1]):
            if age in AGES:
                self.states[age] = {a.name: a.pack(chain.states[a.name]) for a in AGENTS}
            chain.feed(record)

    def records(self, assets: int) -> Iterator[Measurement]:
        for step in range(len(self.windows) - max(AGES)):
            for asset in range(assets):
                yield replace(self.windows[_age(asset) + step], asset=f"asset-{asset}")

    def chains(self, assets: int) -> dict[str, Chain]:
        chains = {f"asset-{asset}": Chain(FACTS, shipped()) for asset in range(assets)}
        for asset, chain in enumerate(chains.values()):
            chain.states = {a.name: a.unpack(self.states[_age(asset)][a.name]) for a in AGENTS}
        return chains

    @contextmanager
    def prefix(self, servers: Settings, assets: int) -> Iterator[Client]:
        """A new prefix whose agents hold those assets' states."""
        settings = servers.replace(prefix=f"bench-{uuid.uuid4().hex[:8]}")
        with ExitStack() as stack:
            stack.callback(remove, settings)
            client = stack.enter_context(Client(settings))
            client.register({f"asset-{asset}": FACTS for asset in range(assets)})
            for agent in AGENTS:
                starts = [Checkpoint(Position()) for _ in range(settings.partitions)]
                for asset in range(assets):
                    name, state = f"asset-{asset}", self.states[_age(asset)][agent.name]
                    starts[home_partition(name.encode(), len(starts))].slots[name] = Slot(
                        state=state
                    )
                for partition, start in enumerate(starts):
                    Checkpoints(settings, agent.name).commit(partition, None, start)
            yield client


def _age(asset: int) -> int:
    return AGES[asset % len(AGES)]


@contextmanager
def servers() -> Iterator[Settings]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        settings = connection_only(load_settings(home=folder)).replace(home=Path(folder))
        yield settings.replace(
            kafka=settings.kafka or running.enter_context(Kafka(Path(folder, "kafka"))).address,
            redis=settings.redis or running.enter_context(Redis(Path(folder, "redis"))).url,
        )


@contextmanager
def process(
    arguments: Sequence[str], settings: Settings, environment: dict[str, str] | None = None
) -> Iterator[psutil.Popen]:
    environment = environment or child_environment(settings)
    child = psutil.Popen(arguments, env=environment, stderr=subprocess.DEVNULL)
    try:
        yield child
    finally:
        child.resume()
        child.terminate()
        child.wait()


@contextmanager
def workers(
    settings: Settings, arguments: Sequence[Sequence[str]] = ((),)
) -> Iterator[list[psutil.Popen]]:
    """One for each list of arguments."""
    with ExitStack() as running:
        commands = [command_line("worker", *own) for own in arguments]
        started = [running.enter_context(process(command, settings)) for command in commands]
        wait(lambda: all(lag.seconds is not None for lag in lags(settings).values()))
        time.sleep(6 * (arguments.count(arguments[0]) - 1))  # The groups may still be rebalancing.
        yield started


def cpu_s(child: psutil.Process) -> float:
    return sum(child.cpu_times()[:2])


def wait(condition: Callable[[], object], timeout_s: float = 900) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the pipeline did not finish")
        time.sleep(0.05)


def send(client: Client, records: Iterator[Measurement | Readings], count: int) -> None:
    for record in islice(records, count):
        client.send_record(record)
    client.flush()


def finished(client: Client) -> Callable[[], int]:
    """Counts the measurements that the last agent has taken in."""
    checkpoints, partitions = Checkpoints(client.settings, LAST.name), client.settings.partitions
    return lambda: sum(at.offset for at in checkpoints.positions(range(partitions)).values())


def timed_rounds(
    client: Client,
    records: Iterator[Measurement | Readings],
    children: list[psutil.Popen],
    finished: Callable[[], int],
    rounds: int,
    count: int,
) -> tuple[list[list[float]], list[float]]:
    """Per round and measurement: each child's CPU time, and the wall time. One round warms up."""
    cpu, wall = [], []
    for number in range(1, rounds + 2):
        for child in children:
            child.suspend()
        send(client, records, count)
        before, began = [cpu_s(child) for child in children], time.perf_counter()
        for child in children:
            child.resume()
        wait(lambda: finished() >= number * count)  # noqa: B023
        wall.append((time.perf_counter() - began) / count)
        cpu.append([(cpu_s(c) - b) / count for c, b in zip(children, before, strict=True)])
    return cpu[1:], wall[1:]
