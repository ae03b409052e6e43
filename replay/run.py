"""Run past measurements and commands again, under a prefix and a worker of their own: `--keep`.

The live prefix is only read. No notifier follows the replay's topics.
"""

import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spallwatch.api.client import Client
from spallwatch.archive.archiver import KEPT, wanted
from spallwatch.archive.history import History
from spallwatch.archive.staging import FULL_BYTES
from spallwatch.archive.writer import ArchiveWriter
from spallwatch.errors import BadInput, SpallwatchError
from spallwatch.replay.plan import Plan, ReplayRequest
from spallwatch.replay.steps import refusal, steps
from spallwatch.schemas.records import Alert, Derived, Measurement, Notice
from spallwatch.schemas.stages import SOURCES
from spallwatch.settings import Settings
from spallwatch.stack.commands import child_environment
from spallwatch.stack.logs import last_lines
from spallwatch.store.catalog import Catalog
from spallwatch.store.dead_letters import DeadLetters
from spallwatch.store.kafka.clients import Reader, admin
from spallwatch.store.lag import lags
from spallwatch.store.repeats import origin_of
from spallwatch.store.setup import prepare, remove

_NEVER_S = 1e10  # Silence is judged by arrival, which a replay does not repeat.
# The sender waits for the worker after so much, so that retention cannot overtake the worker.
_STRETCH_BYTES = 256 * 2**20
_RECORD_BYTES = 8192  # what a measurement adds to a topic of results, at most
_TOPIC_GB = 2


def _stem(live: Settings) -> str:
    """A replay's prefix starts with the live one, so that the same rights in Kafka cover it."""
    return f"{live.prefix.partition('.')[0]}.replay-"


def own_settings(live: Settings) -> Settings:
    return live.replace(
        prefix=f"{_stem(live)}{secrets.token_hex(4)}",
        partitions=1,
        notify=(),
        archive=None,
        metrics_port=None,
        min_silence_s=_NEVER_S,
        samples_retention_gb=_TOPIC_GB,
        results_retention_gb=_TOPIC_GB,
    )


def discard(live: Settings, prefix: str) -> None:
    """Remove a replay that was kept, or killed."""
    stems = re.escape(_stem(live)), f"{live.prefix[:80]}-replay-"  # The second is version 0.1's.
    if not re.fullmatch(f"({'|'.join(stems)})[0-9a-f]{{8}}", prefix):
        raise BadInput(f"{prefix!r} is not a replay of prefix {live.prefix}.")
    own = live.replace(prefix=prefix)
    with admin(live) as kafka:
        if own.topic("raw") not in kafka.list_topics():
            raise BadInput(f"There is no replay {prefix}.")
    remove(own)


@contextmanager
def from_kafka(live: Settings, request: ReplayRequest) -> Iterator[History]:
    """What the topics still hold of the request, as an archive that lasts for the replay."""
    live.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    catalog = Catalog(live)
    with tempfile.TemporaryDirectory(prefix="replay-", dir=live.home) as folder:
        with ArchiveWriter(Path(folder)) as writer:
            # Results before alerts, so that every alert of a result that is read is read too.
            for topic in (topic for topic in KEPT if topic != "late"):
                with Reader(live, topic) as reader:
                    for message in reader.to_end():
                        if (record := wanted(catalog, message)) and _needed(record, request):
                            writer.add(record, origin_of(message.headers))
                        if writer.buffered_bytes >= FULL_BYTES:
                            writer.commit()
            writer.commit()
        yield History(Path(folder))


def _needed(record: Derived | Notice | Alert, request: ReplayRequest) -> bool:
    head = record.head if isinstance(record, Derived) else record
    # Not by site: the asset may have had none yet during the warm-up.
    return request.selection.names(head.asset) and (record is head or head.time < request.end)


def run(plan: Plan, own: Settings, advance: Callable[[int], object]) -> list[Alert]:
    """The alerts of the replay. Its prefix stays."""
    with ExitStack() as leaving:
        catalog = prepare(own)
        with catalog.change() as draft:
            draft.history = dict.fromkeys(draft.history, ())  # so that no shipped model comes back
            for version in plan.active:
                draft.activate(plan.model(version))
            draft.models += map(plan.model, plan.pins())
        drain = leaving.enter_context(_worker(own))
        with Client(own) as client:
            _send(plan, client, drain, advance)
        drain()
        if letter := next(iter(DeadLetters(own)), None):
            raise refusal(letter.asset, letter.cause)
        with Reader(own, "alerts") as reader:
            alerts = [catalog.decode(message.value) for message in reader.to_end()]
    return list({alert.id: alert for alert in alerts if isinstance(alert, Alert)}.values())


def _send(
    plan: Plan, client: Client, drain: Callable[[], None], advance: Callable[[int], object]
) -> None:
    stretch = 0
    for step in steps(plan.history, plan.courses, plan.request.end, advance):
        if isinstance(step, dict):
            client.flush()
            with client.catalog.change() as draft:
                draft.register, draft.copied = draft.register | step, True
            continue
        client.send_record(step)
        stretch += _RECORD_BYTES + (len(step.samples) if isinstance(step, Measurement) else 0)
        if stretch > _STRETCH_BYTES:
            client.flush()
            drain()
            stretch = 0


@contextmanager
def _worker(own: Settings) -> Iterator[Callable[[], None]]:
    """Runs a worker, and gives a function that waits until it has judged all that was sent."""
    with tempfile.NamedTemporaryFile(prefix="replay-", suffix=".log") as output:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "spallwatch.replay.worker"],
            env=child_environment(own),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )

        def drain() -> None:
            for agent in SOURCES:  # In order, since each agent fills the topic of the next.
                while lags(own)[agent].records:
                    if worker.poll() is not None:
                        ending = last_lines(Path(output.name))
                        raise SpallwatchError(f"The replay's worker ended:\n{ending}")
                    time.sleep(0.25)

        try:
            yield drain
        finally:
            worker.kill()  # That is safe, because it writes each checkpoint in one step.
            worker.communicate()
