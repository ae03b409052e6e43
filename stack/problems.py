"""What is lost, stuck or about to be. `status` and the dashboard both show it."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress

from kafka.errors import KafkaError
from msgspec import Struct
from redis.exceptions import ResponseError

from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.kafka import clients
from spallwatch.store.outputs import OutputLag

BEHIND_S = 60  # a restart or a burst clears well within this
# Nearly full is below both: 5% of a large one is plenty, and so is 1 GB of a small one.
_LEAST_FREE_BYTES, _LEAST_FREE_SHARE = 1e9, 0.05


class Problem(Struct):
    what: str
    remedy: str


def stuck_outputs(outputs: Mapping[str, OutputLag]) -> Iterator[Problem]:
    for name, lag in outputs.items():
        command = "archive" if name == "archive" else "alerts notify"
        label, why = lag.label.capitalize(), f": {lag.trouble}" if lag.trouble else ""
        if lag.records and not lag.running:
            yield Problem(
                f"{label} is not running, and {lag.records:,} records wait for it{why}.",
                f"Run `spallwatch {command}`, or read its log. If it is gone for good, run "
                f"`spallwatch status --forget {command.split()[-1]}`.",
            )
        elif lag.records and (lag.trouble or lag.seconds > BEHIND_S):
            yield Problem(
                f"{label} is {lag.seconds:,.0f} s and {lag.records:,} records behind{why}.",
                f"It keeps trying. The log of `spallwatch {command}` says more.",
            )


def refused_writes(settings: Settings) -> Iterator[Problem]:
    """Whatever the cause: a full disk, no memory, or a replica in the primary's place."""
    with redis.reaching(settings):
        try:
            # The key never exists, so this is a write that changes nothing.
            redis.connect(settings).set(settings.key("write-test"), "", xx=True)
        except ResponseError as error:
            remedy = "Free its disk or raise its maxmemory. Workers then carry on by themselves."
            yield Problem(f"Redis refuses writes: {error}", remedy)


def full_disks(settings: Settings) -> Iterator[Problem]:
    """Of this machine. It needs no server, since a full disk may be why they are down."""
    for name, folder in (("the home", settings.home), ("the archive", settings.archive_folder)):
        if folder.is_dir():
            usage = shutil.disk_usage(folder)
            yield from _if_full(f"{name}, {folder},", usage.free, usage.total)


def full_broker_disks(settings: Settings) -> Iterator[Problem]:
    # An account may lack the right to ask, and then the broker's administrator watches its disks.
    with clients.admin(settings) as admin, suppress(KafkaError):
        for broker in admin.describe_log_dirs({settings.topic("catalog"): [0]}):
            for folder in broker["log_dirs"]:
                if folder.get("total_bytes", -1) > 0:
                    name = f"Kafka's broker {broker['broker']}"
                    yield from _if_full(name, folder["usable_bytes"], folder["total_bytes"])


def _if_full(name: str, free: int, total: int) -> Iterator[Problem]:
    if free < min(_LEAST_FREE_BYTES, _LEAST_FREE_SHARE * total):
        what = f"The disk of {name} is full or nearly so: {free / 1e6:,.0f} MB are free."
        yield Problem(what, "Free some space, or lower the retention settings.")
