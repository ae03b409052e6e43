"""Merging the archive's small files, thinning its old samples, and deleting what has expired."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from spallwatch.archive import files
from spallwatch.archive.files import Part
from spallwatch.archive.history import History, keys
from spallwatch.archive.long_memory import worth_keeping
from spallwatch.archive.staging import FULL_BYTES
from spallwatch.archive.tables import MEASUREMENTS, TABLES, Table
from spallwatch.archive.writer import ArchiveWriter
from spallwatch.errors import BadInput
from spallwatch.settings import Settings

log = logging.getLogger(__name__)

_FAN = 8  # Merging this many files of similar size rewrites a row about three times.
_TINY_BYTES = 2**15
_QUIET_S = 900  # longer than the usual interval between measurements
_DAY_S = 86_400
_KEPT_SHARE = 0.5  # of a full archive_samples_gb, so that the long memory cannot push out today


def compact(writer: ArchiveWriter, table: Table, partition: Path, now: float) -> bool:
    """Merge one set of the partition's files. False if none is due."""
    buckets = defaultdict(list)
    for part in sorted(files.parts(partition), key=lambda part: part.serial):
        # Under a backlog, samples come in files just short of full, not worth writing again.
        if part.size < (FULL_BYTES // 2 if table is MEASUREMENTS else FULL_BYTES):
            buckets[part.bucket, part.kept].append(part)
    for small in buckets.values():
        if chosen := _due(small, now):
            try:
                rows = table.tidy([files.read(part) for part in chosen])
            except BadInput as error:  # New records matter more than a damaged old file.
                log.error("%s", error)
                continue
            writer.stage_part(table, max(chosen, key=lambda part: part.arrived), rows)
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
    for table in TABLES:  # The samples come first, while the trends can still tell which to keep.
        for partition in files.partitions(writer.root, table):
            # Age counts from arrival, so a recording from 2004 is kept as long as a new one.
            if table is MEASUREMENTS:
                yield from _thin(writer, _expired_samples(partition, settings, now))
            parts = files.parts(partition)
            ending = (p for p in parts if p.kept or table is not MEASUREMENTS)
            if old := [
                p for p in ending if now - p.arrived > settings.archive_retention_days * _DAY_S
            ]:
                writer.commit(deleting=old)
            while compact(writer, table, partition, now):
                yield
            yield
    yield from _limit_samples(writer, settings.archive_samples_gb)


def _expired_samples(day: Path, settings: Settings, now: float) -> list[Part]:
    """A day is thinned in one go if it can be, since each time its trends must be read."""
    limit_s = settings.archive_samples_retention_days * _DAY_S
    overdue_s = {p: now - p.arrived - limit_s for p in files.parts(day) if not p.kept}
    old = [part for part, seconds in overdue_s.items() if seconds > 0]
    return old if len(old) == len(overdue_s) or max(overdue_s.values()) > _DAY_S else []


def _thin(writer: ArchiveWriter, parts: list[Part]) -> Iterator[None]:
    """Of these files of one day, keep only the long memory."""
    if not parts:
        return
    try:
        wanted = worth_keeping(History(writer.root), parts[0].first)
        for part in parts:
            if part.path.exists():  # It may have been merged during a pause.
                rows = files.read(part)
                rows = rows.filter([key in wanted for key in keys(rows)])
                writer.stage_part(MEASUREMENTS, part._replace(kept=True), rows)
                writer.commit(deleting=[part])
                yield
    except BadInput as error:  # A damaged file must not let the disk fill.
        log.error("No waveform of %s is kept. %s", parts[0].folder.name, error)
        writer.commit(deleting=parts)


def _samples_on_disk(writer: ArchiveWriter) -> dict[Part, int]:
    """Each file's bytes, in the order in which they came."""
    parts = (p for day in files.partitions(writer.root, MEASUREMENTS) for p in files.parts(day))
    return {p: p.path.stat().st_size for p in sorted(parts, key=lambda p: (p.arrived, p.last))}


def _excess(sizes: dict[Part, int], room: float, *, kept: bool) -> list[Part]:
    """The first files of that kind, without which the rest of them fit."""
    own = [part for part in reversed(sizes) if part.kept == kept]
    totals = accumulate(sizes[part] for part in own)
    return [part for part, total in zip(own, totals, strict=True) if total > room]


def _limit_samples(writer: ArchiveWriter, gigabytes: float) -> Iterator[None]:
    limit = gigabytes * 1e9
    while sum((sizes := _samples_on_disk(writer)).values()) > limit:
        kept_bytes = sum(size for part, size in sizes.items() if part.kept)
        days = defaultdict(list)
        for part in _excess(sizes, limit - min(kept_bytes, _KEPT_SHARE * limit), kept=False):
            days[part.folder].append(part)
        full = f"The samples fill archive_samples_gb ({gigabytes:g})"
        if days:
            log.warning("%s: %d days that came first are thinned.", full, len(days))
        else:
            gone = _excess(sizes, limit - sum(sizes.values()) + kept_bytes, kept=True)
            log.warning("%s: %d files of the long memory are deleted.", full, len(gone))
            writer.commit(deleting=gone)
        for parts in days.values():
            yield from _thin(writer, parts)
