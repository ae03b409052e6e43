"""Merging the archive's small files, and deleting its old ones."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from spallwatch.archive import files
from spallwatch.archive.files import Part
from spallwatch.archive.tables import MEASUREMENTS, TABLES, Table
from spallwatch.archive.writer import FULL_BYTES, ArchiveWriter
from spallwatch.errors import BadInput
from spallwatch.settings import Settings

log = logging.getLogger(__name__)

_FAN = 8  # Merging this many files of similar size rewrites a row about three times.
_TINY_BYTES = 2**15
_QUIET_S = 900  # longer than the usual interval between measurements
_DAY_S = 86_400


def compact(writer: ArchiveWriter, table: Table, partition: Path, now: float) -> bool:
    """Merge one set of the partition's files. False if none is due."""
    buckets = defaultdict(list)
    for part in sorted(files.parts(partition), key=lambda part: part.serial):
        if part.size < FULL_BYTES:
            buckets[part.bucket].append(part)
    for bucket, small in buckets.items():
        if chosen := _due(small, now):
            try:
                rows = table.tidy([files.read(part) for part in chosen])
            except BadInput as error:  # New records matter more than a damaged old file.
                log.error("%s", error)
                continue
            writer.stage(table, partition, bucket, rows, max(part.arrived for part in chosen))
            writer.commit(deleting=chosen)
            return True
    return False


def _due(small: list[Part], now: float) -> list[Part]:
    if len(small) > 1 and now - max(part.arrived for part in small) > _QUIET_S:
        return _up_to_full(small)
    tiers = defaultdict(list)
    for part in small:
        tiers[int(math.log(max(part.size / _TINY_BYTES, 1), _FAN))].append(part)
    for like in tiers.values():
        if len(like) >= _FAN or sum(part.size for part in like) >= FULL_BYTES:
            return _up_to_full(like)
    return []


def _up_to_full(small: list[Part]) -> list[Part]:
    size = 0
    for count, part in enumerate(small, 1):
        if (size := size + part.size) >= FULL_BYTES:
            return small[:count]
    return small


def sweep(writer: ArchiveWriter, settings: Settings, now: float) -> Iterator[None]:
    """Apply retention and merge the files of idle partitions, pausing after each small step."""
    for table in TABLES:
        days = settings.archive_retention_days
        if table is MEASUREMENTS:
            days = settings.archive_samples_retention_days
        for partition in files.partitions(writer.root, table):
            # Age counts from arrival, so a recording from 2004 is kept as long as a new one.
            if old := [p for p in files.parts(partition) if now - p.arrived > days * _DAY_S]:
                writer.commit(deleting=old)
            while compact(writer, table, partition, now):
                yield
            yield
    _limit_samples(writer, settings.archive_samples_gb)


def _limit_samples(writer: ArchiveWriter, gigabytes: float) -> None:
    kept = [p for day in files.partitions(writer.root, MEASUREMENTS) for p in files.parts(day)]
    room, excess = gigabytes * 1e9, []
    for part in sorted(kept, key=lambda part: (part.arrived, part.last), reverse=True):
        if (room := room - part.path.stat().st_size) < 0:
            excess.append(part)
    if excess:
        log.warning(
            "The samples fill archive_samples_gb (%g): the %d files that came first are deleted.",
            gigabytes,
            len(excess),
        )
        writer.commit(deleting=excess)
