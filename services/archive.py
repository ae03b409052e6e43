"""Follow the topics, and keep their records in the archive."""

import logging
import time
from collections.abc import Iterator

from kafka.consumer.fetcher import ConsumerRecord

from spallwatch.errors import BadInput
from spallwatch.schemas.measurement import check_time
from spallwatch.schemas.records import Alert, Denoised, Derived, Notice, Prognosis
from spallwatch.services.archive_upkeep import compact, sweep
from spallwatch.services.archive_writer import FULL_BYTES, ArchiveWriter
from spallwatch.settings import Settings
from spallwatch.store.catalog import Catalog
from spallwatch.store.kafka import Reader
from spallwatch.store.setup import open_catalog

log = logging.getLogger(__name__)

# `denoised` holds the raw samples too: in g, with their facts, and without repeats or refusals.
TOPICS: dict[str, tuple[type[Derived | Notice | Alert], ...]] = {
    "denoised": (Denoised,),
    "rul": (Prognosis, Notice),
    "alerts": (Alert,),
}
_COMMIT_S = 2  # how far the dashboard's history trails the stream
_SWEEP_S = 300
_SWEEP_STEP_S = 0.1


def archive(settings: Settings, writer: ArchiveWriter, *, once: bool = False) -> None:
    """Archive for ever, or what the topics hold now. Safe to call again after Unavailable."""
    catalog = open_catalog(settings)
    writer.follow(catalog.layout.log)
    offsets = writer.state.offsets
    with Reader(settings, *TOPICS) as reader:
        reader.seek({p: offsets[_name(*p)] for p in reader.partitions if _name(*p) in offsets})
        log.info("Archiving to %s", writer.root)
        if once:
            for message in reader.to_end():
                _take(writer, catalog, message)
            _commit(writer)
            for _ in sweep(writer, settings, time.time()):
                pass
        else:
            _follow(settings, writer, catalog, reader)


def _follow(settings: Settings, writer: ArchiveWriter, catalog: Catalog, reader: Reader) -> None:
    committed, swept = time.monotonic(), -float(_SWEEP_S)
    sweeping: Iterator[None] | None = None
    while True:
        for message in reader.poll(0.05 if sweeping else 0.5):
            _take(writer, catalog, message)
        now = time.monotonic()
        if writer.buffered_bytes and now - committed >= _COMMIT_S:
            _commit(writer)
            committed = now
        if sweeping is None and now - swept >= _SWEEP_S:
            sweeping, swept = sweep(writer, settings, time.time()), now
        if sweeping and not any(time.monotonic() - now > _SWEEP_STEP_S for _ in sweeping):
            sweeping = None


def _name(topic: str, partition: int) -> str:
    return f"{topic}/{partition}"


def _take(writer: ArchiveWriter, catalog: Catalog, message: ConsumerRecord) -> None:
    name, offsets = _name(message.topic, message.partition), writer.state.offsets
    if (missed := message.offset - offsets.get(name, message.offset)) > 0:
        log.warning("Kafka deleted %d records of %s before they were archived.", missed, name)
    if record := wanted(catalog, message):
        writer.add(record)
    offsets[name] = message.offset + 1
    if writer.buffered_bytes >= FULL_BYTES:
        _commit(writer)


def wanted(catalog: Catalog, message: ConsumerRecord) -> Derived | Notice | Alert | None:
    """The message's record, if the archive keeps it."""
    try:
        record = catalog.decode(message.value)
        if not isinstance(record, TOPICS[message.topic.rpartition(".")[2]]):
            return None
        check_time(record.head.time if isinstance(record, Derived) else record.time)
    except BadInput as error:
        name = _name(message.topic, message.partition)
        log.warning("Offset %d of %s is not archived: %s", message.offset, name, error)
        return None
    return record


def _commit(writer: ArchiveWriter) -> None:
    writer.commit()
    while writer.touched:
        compact(writer, *writer.touched.pop(), time.time())  # A merge touches it again.
