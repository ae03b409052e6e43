"""Servers of a test's own, which it may kill, copy and put back."""

import shutil
import signal
import subprocess

from spallwatch.settings import Settings
from tests.harness.processes import Cluster, Kafka, Redis

SESSION_TIMEOUT_S = 6  # the least that a broker allows by default
_DATA = {"redis": "appendonlydir", "kafka": "data"}


class Servers:
    def __init__(self, folder, brokers=1):
        self.folder = folder
        self.redis = Redis(folder / "redis")
        self.kafka = Kafka(folder / "kafka") if brokers == 1 else Cluster(folder / "kafka", brokers)

    def start(self):
        self.redis.start()
        self.kafka.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kafka.kill()
        self.redis.kill()

    def settings(self, name, **changes):
        self.start()
        return Settings(
            kafka=self.kafka.address,
            redis=self.redis.url,
            prefix=name,
            home=self.folder / name,
            partitions=3,
            session_timeout_s=SESSION_TIMEOUT_S,
            tick_s=2,
            # Silence goes by the clock, so a slow run must not differ by it.
            min_silence_s=86_400,
        ).replace(**changes)

    def copy(self):
        """Copy the files of both at one instant, as a snapshot of the disk would."""
        for server in (self.redis, self.kafka):
            server.process.send_signal(signal.SIGSTOP)
        for server in (self.redis, self.kafka):
            _copy(server.folder / _DATA[server.name], server.folder / "copy")
        for server in (self.kafka, self.redis):
            server.process.send_signal(signal.SIGCONT)

    def put_back(self, *servers):
        """Kill these servers, and start them on the latest copy."""
        for server in servers:
            server.kill()
            _copy(server.folder / "copy", server.folder / _DATA[server.name])
        self.start()

    def empty_redis(self):
        self.redis.kill()
        shutil.rmtree(self.redis.folder / _DATA["redis"])
        self.redis.start()


def _copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    # Not shutil, which would fill in the holes of Kafka's sparse index files.
    subprocess.run(["cp", "-R", source, target], check=True)
