"""Changes to the archive, each of which happens wholly or not at all.

New files are staged. Then one atomic write of the state names them, with the files that they
replace and the offsets that they reach. Then they are moved into place, and if the process is
killed first, the next writer does that. So no record is lost, and none is written twice.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout

from spallwatch.archive import files, tables
from spallwatch.archive.files import Part
from spallwatch.archive.history import times
from spallwatch.archive.tables import Table
from spallwatch.errors import BadInput
from spallwatch.store.kafka.positions import Position

FULL_BYTES = 16 * 2**20  # of rows in memory: a file this large is not merged again


class Reached(msgspec.Struct, array_like=True):
    """The last record of one asset that one table has taken."""

    number: int = 0  # of the last record
    after: int | None = None  # the time of the last measurement, which the next notice follows
    time: int = -1  # the latest of those times
    origin: Position = Position()
    readings: bool = False  # `after` may be the time of some, while `time` is a waveform's.

    def __post_init__(self) -> None:
        if not self.readings:
            self.time = max(self.time, self.after or -1)


class WriterState(msgspec.Struct):
    log: str = ""  # the Kafka log that the offsets count
    offsets: dict[str, int] = {}  # "topic/partition" -> the next to read
    stamps: dict[str, int] = {}  # the `stamp` of each of those positions
    reached: dict[str, dict[str, Reached]] = {}  # per table and asset
    alerts: dict[str, int] = {}  # the latest ids of alerts and notices, with sequence numbers
    late_until: dict[str, int] = {}  # per asset, the latest time of a late measurement
    serial: int = 0  # numbers files and alerts
    placing: dict[str, str] = {}  # staged file -> its place
    deleting: list[str] = []


class Staging:
    """The one writer of a folder's files. After an error, leave it and open a new one."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.touched: set[tuple[Table, Path]] = set()  # partitions with new files
        self._staging, self._state_file = root / ".staging", root / "state.json"
        self._lock = FileLock(root / ".lock")

    def __enter__(self) -> Self:
        files.check_format(self.root)
        self._staging.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise BadInput(f"Another archiver is writing to {self.root}.") from None
        try:
            self._recover()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _recover(self) -> None:
        if files.check_format(self.root) != files.FORMAT:
            self._store(
                self.root / files.FORMAT_FILE, json.dumps({"format": files.FORMAT}).encode()
            )
        try:
            self.state = msgspec.json.decode(self._state_file.read_bytes(), type=WriterState)
        except FileNotFoundError:
            self.state = WriterState()
        except msgspec.DecodeError as error:
            raise BadInput(f"{self._state_file} is damaged: {error}") from None
        self._settle()
        for abandoned in self._staging.iterdir():
            abandoned.unlink()

    def _next_serial(self) -> int:
        self.state.serial += 1
        return self.state.serial

    def put(self, table: Table, rows: pa.Table) -> None:
        """Stage rows of any dates."""
        days = times(rows) // tables.DAY_US
        periods: dict[str, list[int]] = defaultdict(list)
        for day in pc.unique(days).to_pylist():
            periods[table.partition(day * tables.DAY_US)].append(day)
        for name, own in periods.items():
            within = (min(own) <= days) & (days <= max(own))
            piece = table.tidy([rows if within.all() else rows.filter(within)])
            self.stage(table, self.root / table.name / name, "", piece, int(time.time()))

    def stage_part(self, table: Table, like: Part, rows: pa.Table) -> None:
        """Stage sorted rows, if there are any, to take the place of that file."""
        if len(rows):
            self.stage(table, like.folder, like.bucket, rows, like.arrived, kept=like.kept)

    def stage(
        self,
        table: Table,
        partition: Path,
        bucket: str,
        rows: pa.Table,
        arrived: int,
        *,
        kept: bool = False,
    ) -> None:
        """Stage sorted rows: as one file, or shared among 16 buckets if they would fill one."""
        # Samples stay together: they are large, and are looked up by time.
        if rows.nbytes >= FULL_BYTES and table is not tables.MEASUREMENTS:
            assets = pc.unique(rows["asset"]).to_pylist()
            if len(assets) > 1 and len(bucket) < files.BUCKET_DIGITS:
                shares = defaultdict(list)
                for asset in assets:
                    shares[files.bucket_of(asset)[: len(bucket) + 1]].append(asset)
                for child, own in shares.items():
                    share = rows.filter(pc.is_in(rows["asset"], pa.array(own)))
                    self.stage(table, partition, child, share, arrived)
                return
        span = pc.min_max(rows["time"])
        first, last, serial = span["min"].value, span["max"].value, self._next_serial()
        files.write(self._staging / str(serial), rows)
        part = Part(partition, bucket, first, last, arrived, rows.nbytes, serial, kept)
        self.state.placing[str(serial)] = str(part.path.relative_to(self.root))
        self.touched.add((table, partition))

    def commit(self, deleting: Iterable[Part] = ()) -> None:
        """Save all that was staged, with the state and these deletions, in one step."""
        self.state.deleting = [str(part.path.relative_to(self.root)) for part in deleting]
        _sync(self._staging)
        self._store(self._state_file, msgspec.json.encode(self.state))
        self._settle()

    def _store(self, path: Path, content: bytes) -> None:
        draft = self._staging / path.name
        draft.write_bytes(content)
        _sync(draft)
        draft.replace(path)
        _sync(self.root)

    def _settle(self) -> None:
        """Do what the stored state says. Safe to repeat."""
        changed = set()
        for staged, place in self.state.placing.items():
            if (self._staging / staged).exists():
                (self.root / place).parent.mkdir(parents=True, exist_ok=True)
                (self._staging / staged).replace(self.root / place)
                changed.add((self.root / place).parent)
        for name in self.state.deleting:
            (self.root / name).unlink(missing_ok=True)
            changed.add((self.root / name).parent)
        for folder in changed:
            with suppress(FileNotFoundError):
                _sync(folder)
                if not any(folder.iterdir()):
                    folder.rmdir()
        self.state.placing, self.state.deleting = {}, []


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
