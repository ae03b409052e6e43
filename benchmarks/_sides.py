"""Today's code and the first release side by side: each with a prefix, a worker and an archive."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil
from kafka.admin import ConfigResource

from benchmarks import _load
from spallwatch import Facts
from spallwatch.schemas import codec
from spallwatch.schemas.records import Measurement
from spallwatch.schemas.stages import FIRST, LAST, SOURCES, TOPICS
from spallwatch.settings import Settings
from spallwatch.stack.commands import child_environment, command_line
from spallwatch.store.checkpoints import Checkpoints
from spallwatch.store.kafka.clients import Reader, Writer, admin, home_partition
from spallwatch.store.setup import remove
from tests.harness.releases import release_folder

_REGISTER = """
import json, sys, spallwatch
with spallwatch.Client() as client:
    client.register({name: spallwatch.Facts(**one) for name, one in json.load(sys.stdin).items()})
"""
_KNOWN_TO_BOTH = ("site", "kind", "bearing", "orders", "rpm")


class Kept(NamedTuple):
    """One measurement's bytes on one topic of a single broker."""

    written: float
    on_disk: float
    days: float


@dataclass
class Side:
    settings: Settings
    environment: dict[str, str]
    running: ExitStack
    sent: int = 0
    children: list[psutil.Popen] = field(default_factory=list)

    def register(self, facts: Mapping[str, Facts]) -> None:
        plain = {name: {k: getattr(f, k) for k in _KNOWN_TO_BOTH} for name, f in facts.items()}
        command = [sys.executable, "-P", "-c", _REGISTER]
        subprocess.run(command, input=json.dumps(plain).encode(), env=self.environment, check=True)
        self._writer = self.running.enter_context(Writer(self.settings))

    def start(self, *arguments: str) -> None:
        child = _load.process(command_line(*arguments), self.settings, self.environment)
        self.children.append(self.running.enter_context(child))

    def call(self, *arguments: str) -> None:
        command = command_line(*arguments)
        subprocess.run(command, env=self.environment, check=True, capture_output=True)

    def wait_for_workers(self) -> None:
        agents = [Checkpoints(self.settings, agent) for agent in SOURCES]
        partitions = range(self.settings.partitions)

        def ready() -> bool:
            if any(child.poll() is not None for child in self.children):
                raise SystemExit("a worker or an archive has ended")
            return all(agent.behind_s(partitions) is not None for agent in agents)

        _load.wait(ready)

    def send(self, records: Iterable[Measurement], *, flush: bool = True) -> None:
        for record in records:
            key = record.asset.encode()
            partition = home_partition(key, self.settings.partitions)
            self._writer.send("raw", partition, key, codec.encode(record))
            self.sent += 1
        if flush:
            self._writer.flush()

    def judged(self) -> bool:
        held = Checkpoints(self.settings, LAST.name).positions(range(self.settings.partitions))
        return sum(at.offset for at in held.values()) >= self.sent

    def archived(self) -> bool:
        state = self.settings.archive_folder / "state.json"
        offsets = json.loads(state.read_bytes())["offsets"] if state.exists() else {}
        return all(
            sum(at for name, at in offsets.items() if f".{topic}/" in name) >= self.sent
            for topic in ("denoised", "rul")
        )

    def pause(self) -> None:
        for child in self.children:
            child.suspend()

    def resume(self) -> None:
        for child in self.children:
            child.resume()

    def cpu_s(self) -> list[float]:
        return list(map(_load.cpu_s, self.children))

    def topics(self) -> dict[str, Kept]:
        found = {}
        with admin(self.settings) as kafka:
            present = set(kafka.list_topics())
            for name in TOPICS:
                if (topic := self.settings.topic(name)) in present:
                    asked = [ConfigResource("TOPIC", topic, ["retention.ms"])]
                    kept = kafka.describe_configs(asked, config_filter="all")["topic"][topic]
                    days = int(kept["retention.ms"]["value"]) / 86_400_000
                    on_disk = sum(
                        partition["partition_size"]
                        for broker in kafka.describe_log_dirs([topic])
                        for folder in broker["log_dirs"]
                        for one in folder["topics"]
                        for partition in one["partitions"]
                    )
                    # Only there does the broker compress what it was sent.
                    written = self._bytes(name) if name == FIRST.sink else on_disk
                    found[name] = Kept(written / self.sent, on_disk / self.sent, days)
        return found

    def _bytes(self, topic: str) -> int:
        with Reader(self.settings, topic) as reader:
            return sum(
                len(one.value) + len(one.key or b"") + max(one.serialized_header_size, 0)
                for one in reader.to_end()
            )


@contextmanager
def sides(servers: Settings, released: Sequence[bool] = (False, True)) -> Iterator[list[Side]]:
    """By default today's code, then the release."""
    with ExitStack() as running:
        made, folder = [], Path(running.enter_context(tempfile.TemporaryDirectory()))
        for old in released:
            name = f"bench-{uuid.uuid4().hex[:8]}"
            # A side is paused while the other is timed, and must keep its partitions meanwhile.
            settings = servers.replace(prefix=name, home=folder / name, session_timeout_s=300)
            running.callback(remove, settings)
            environment = child_environment(settings)
            if old:  # It takes its own defaults, and knows none of the later settings.
                kept = ("KAFKA", "REDIS", "PREFIX", "HOME", "CACHE", "CONFIG", "SESSION")
                environment = {
                    name: value
                    for name, value in environment.items()
                    if not name.startswith("SPALLWATCH_") or name.split("_")[1] in kept
                } | {"PYTHONPATH": os.fspath(release_folder(servers.cache))}
            made.append(Side(settings, environment, running))
        yield made
