"""Follow the topics, and keep their records in the archive."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from spallwatch.archive.staging import FULL_BYTES
from spallwatch.archive.upkeep import compact, sweep
from spallwatch.archive.writer import ArchiveWriter
from spallwatch.errors import BadInput, Unavailable
from spallwatch.schemas.measurement import check_time
from spallwatch.schemas.readings import check_derived
from spallwatch.schemas.records import Alert, Denoised, Derived, Late, Notice, Prognosis
from spallwatch.settings import Settings
from spallwatch.store.catalog import Catalog
from spallwatch.store.follower import Follower
from spallwatch.store.kafka.positions import Position
from spallwatch.store.kafka.topics import create_topics
from spallwatch.store.outputs import Outputs
from spallwatch.store.repeats import origin_of
from spallwatch.store.setup import open_catalog

log = logging.getLogger(__name__)

# The records that are kept of each topic.
# `denoised` holds the raw samples too: in g, with their facts, and without repeats or refusals.
KEPT: dict[str, tuple[type[Derived | Notice | Alert], ...]] = {
    "denoised": (Denoised,),
    "rul": (Prognosis, Notice),
    "alerts": (Alert,),
    "late": (Late,),
}
_COMMIT_S = 2  # how far the dashboard's history trails the stream
_SWEEP_S = 300
_SWEEP_STEP_S = 0.1


def archive(settings: Settings, writer: ArchiveWriter, *, once: bool = False) -> None:
    """Archive for ever, or what the topics hold now. Safe to call again after Unavailable."""
    catalog = open_catalog(settings)
    create_topics(settings)  # After an upgrade, no worker may have added the new ones yet.
    writer.follow(catalog.layout.log)
    with Follower(settings, tuple(KEPT), _stored_positions(writer), "the archive") as follower:
        log.info("Archiving to %s", writer.root)
        if once:
            for message in follower.to_end():
                _take(writer, catalog, follower, message)
            _commit(writer, follower)
            for _ in sweep(writer, settings, time.time()):
                pass
            return
        outputs = Outputs(settings)
        try:
            _follow(writer, catalog, follower, outputs)
        except OSError as error:  # such as a full disk
            _beat(outputs, follower, error.strerror)
            raise


def _follow(writer: ArchiveWriter, catalog: Catalog, follower: Follower, outputs: Outputs) -> None:
    committed, swept = -float(_COMMIT_S), -float(_SWEEP_S)
    sweeping: Iterator[None] | None = None
    while True:
        for message in follower.poll(0.05 if sweeping else 0.5):
            _take(writer, catalog, follower, message)
        now = time.monotonic()
        if now - committed >= _COMMIT_S:
            _commit(writer, follower)
            _beat(outputs, follower)
            committed = now
        if sweeping is None and now - swept >= _SWEEP_S:
            sweeping, swept = sweep(writer, catalog.settings, time.time()), now
        if sweeping and not any(time.monotonic() - now > _SWEEP_STEP_S for _ in sweeping):
            sweeping = None


def _beat(outputs: Outputs, follower: Follower, trouble: str | None = None) -> None:
    with suppress(Unavailable):  # The archive needs no Redis, and `status` reports its outage.
        outputs.beat("archive", "the archive", follower.positions, trouble)


def _stored_positions(writer: ArchiveWriter) -> dict[TopicPartition, Position]:
    found = {}
    for name, offset in writer.state.offsets.items():
        topic, _, number = name.rpartition("/")
        stamp = writer.state.stamps.get(name, 0)
        found[TopicPartition(topic, int(number))] = Position(stamp, offset)
    return found


def _name(topic: str, partition: int) -> str:
    return f"{topic}/{partition}"


def _take(
    writer: ArchiveWriter, catalog: Catalog, follower: Follower, message: ConsumerRecord
) -> None:
    if writer.buffered_bytes >= FULL_BYTES:
        _commit(writer, follower)
    if record := wanted(catalog, message):
        writer.add(record, origin_of(message.headers))


def wanted(catalog: Catalog, message: ConsumerRecord) -> Derived | Notice | Alert | None:
    """The message's record, if the archive keeps it."""
    try:
        record = catalog.decode(message.value)
        if not isinstance(record, KEPT[message.topic.rpartition(".")[2]]):
            return None
        check_time(record.head.time if isinstance(record, Derived) else record.time)
        if isinstance(record, Late):
            _check_late(record)
    except BadInput as error:
        name = _name(message.topic, message.partition)
        log.warning("Offset %d of %s is not archived: %s", message.offset, name, error)
        return None
    return record


def _check_late(record: Late) -> None:
    """No agent reads this topic, so none has refused a damaged record."""
    check_derived(record)
    head = record.head
    whole = len(record.raw) == 4 * head.samples * len(head.channels)
    if head.number or not (
        whole and (head.channels or record.readings) and len(record.figures) == len(head.channels)
    ):
        raise BadInput("corrupt record: it does not hold what its head states")


def _commit(writer: ArchiveWriter, follower: Follower) -> None:
    offsets = {_name(*partition): at.offset for partition, at in follower.positions.items()}
    if writer.buffered_bytes or offsets != writer.state.offsets:
        writer.state.offsets = offsets
        writer.state.stamps = {_name(*p): at.stamp for p, at in follower.positions.items()}
        writer.commit()
    while writer.touched:
        compact(writer, *writer.touched.pop(), time.time())  # A merge adds it to `touched` again.
