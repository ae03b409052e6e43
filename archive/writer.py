"""Records into the archive's rows, each of them once."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path

import pyarrow as pa

from spallwatch.archive import files, tables
from spallwatch.archive.files import Part
from spallwatch.archive.held import Held, parts_with
from spallwatch.archive.history import keys
from spallwatch.archive.staging import Reached, Staging
from spallwatch.archive.tables import Key, Row, Table
from spallwatch.schemas.records import Alert, Denoised, Derived, Late, Notice, Prognosis, identity
from spallwatch.store import repeats
from spallwatch.store.kafka.positions import Position

log = logging.getLogger(__name__)

_ROW_BYTES = 2000  # a row without samples, as Python objects
_REMEMBERED_IDS = 10_000  # more than a restarted agent sends again


class ArchiveWriter(Staging):
    """It buffers rows until `commit`. After an error, leave it and open a new one."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.buffered_bytes = 0
        self._rows: dict[Table, list[Row]] = defaultdict(list)
        self._late: dict[Key, Late] = {}
        self._maybe_held: list[Row] = []  # readings that are late, or may have been sent again
        # Judged measurements that a file may hold as late ones.
        self._overruled: dict[Table, set[Key]] = defaultdict(set)

    def follow(self, log: str) -> None:
        """Name the Kafka log. In a new one, offsets and numbers begin again."""
        if log != self.state.log:
            self.state.log, self.state.offsets, self.state.stamps = log, {}, {}
            for table in self.state.reached.values():
                for reached in table.values():
                    reached.number = 0

    def add(self, record: Derived | Notice | Alert, origin: Position | None = None) -> None:
        """Buffer a Denoised, Late, Prognosis, Notice or Alert record, unless it is a repeat."""
        if isinstance(record, Derived) and record.readings:
            self._add_readings(record, origin)
            return
        if isinstance(record, Late):
            self._late.setdefault((record.head.asset, record.head.time), record)
            self.buffered_bytes += _ROW_BYTES + len(record.raw)
            return
        if isinstance(record, Alert):
            if sequence := self._first_sight(record.id):
                self._buffer(tables.ALERTS, tables.record_row(record) | {"sequence": sequence})
            return
        table, source = (
            tables.MEASUREMENTS if isinstance(record, Denoised) else tables.RESULTS,
            identity(record),
        )
        reached = self.state.reached.setdefault(table.name, {}).setdefault(source.asset, Reached())
        if (verdict := repeats.classify(reached, source, origin)) == "repeat":
            return
        repeats.advance(reached, source, origin)
        row = tables.record_row(record)
        if isinstance(record, Notice):
            if self._first_sight(record.id):
                # Its time comes from the operator's clock, so `after` gives its place in the log.
                self._buffer(tables.NOTICES, row | {"after": reached.after})
            return
        reached.after = max(source.time, reached.after or 0) if reached.readings else source.time
        # Topics are read side by side, so a repeat on `late` can come before what it repeats.
        overrules = source.time <= self.state.late_until.get(source.asset, -1)
        # After a restore of the servers, a gateway may send again what the archive has kept.
        if verdict == "new" or self._held(table, {(source.asset, source.time)}).lacks(row):
            if overrules:
                shared = tables.TRENDS if table is tables.RESULTS else table
                self._overruled[shared].add((source.asset, source.time))
            self._buffer(table, row)
            if isinstance(record, Prognosis):
                self._buffer(tables.TRENDS, tables.trend_row(record))

    def _add_readings(self, record: Derived, origin: Position | None) -> None:
        if not isinstance(record, Prognosis | Late):
            return
        newest = False
        if isinstance(record, Prognosis):
            known = self.state.reached.setdefault(tables.RESULTS.name, {})
            reached = known.setdefault(record.head.asset, Reached())
            if repeats.classify(reached, record.head, origin) == "repeat":
                return
            newest = record.head.time > (reached.after or -1)
            repeats.advance(reached, record.head, origin)
            reached.after, reached.readings = max(record.head.time, reached.after or 0), True
        if newest:
            self._buffer(tables.READINGS, tables.readings_row(record))
        else:
            self._maybe_held.append(tables.readings_row(record))
            self.buffered_bytes += _ROW_BYTES

    def _held(self, table: Table, wanted: set[Key]) -> Held:
        return Held(self.root, table, wanted, self._rows.get(table, ()) if wanted else ())

    def _buffer_unheld_readings(self) -> None:
        rows, self._maybe_held = self._maybe_held, []
        held = self._held(tables.READINGS, {(row["asset"], row["time"]) for row in rows})
        for row in filter(held.lacks, rows):
            self._buffer(tables.READINGS, row)

    def _buffer_late(self) -> None:
        """Drop the repeats among them. TRENDS knows a measurement after its samples have gone."""
        late, self._late = self._late, {}
        known = self._held(tables.TRENDS, set(late))
        new = [key for key in late if key not in known]
        if repeated := len(late) - len(new):
            log.info("%d late measurements have a time that is already archived.", repeated)
        # The samples of a judged measurement are archived before its result.
        judged = self.state.reached.get(tables.RESULTS.name, {})
        pending = {key for key in new if key[1] > judged.get(key[0], Reached()).time}
        sampled = self._held(tables.MEASUREMENTS, pending)
        for key in new:
            asset, time = key
            self.state.late_until[asset] = max(time, self.state.late_until.get(asset, -1))
            self._buffer(tables.TRENDS, tables.late_trend_row(late[key]))
            if not (key in pending and key in sampled):
                self._buffer(tables.MEASUREMENTS, tables.record_row(late[key]))

    def _remove_overruled(self) -> list[Part]:
        """Stage anew, without them, the files that hold those rows. Returns these files."""
        replaced = []
        while self._overruled:
            table, gone = self._overruled.popitem()
            for part in parts_with(self.root, table, gone):
                held = keys(files.read(part, columns=["asset", "time"]))
                if not all(stay := [key not in gone for key in held]):
                    self.stage_part(table, part, files.read(part).filter(stay))
                    replaced.append(part)
        return replaced

    def _first_sight(self, id_: str) -> int | None:
        """A sequence number, unless the id is known."""
        seen = self.state.alerts
        if id_ in seen:
            return None
        seen[id_] = sequence = self._next_serial()
        if len(seen) > _REMEMBERED_IDS:
            del seen[next(iter(seen))]
        return sequence

    def _buffer(self, table: Table, row: Row) -> None:
        self._rows[table].append(row)
        self.buffered_bytes += _ROW_BYTES + (len(row["raw"]) if table is tables.MEASUREMENTS else 0)

    def commit(self, deleting: Iterable[Part] = ()) -> None:
        """Save all that was added or staged, with the offsets and these deletions, in one step."""
        deleting = [*deleting, *self._remove_overruled()]
        self._buffer_late()
        self._buffer_unheld_readings()
        while self._rows:
            table, rows = self._rows.popitem()
            if table is tables.MEASUREMENTS:  # In order already, so that Arrow need not copy them.
                rows.sort(key=itemgetter(*table.order))
            self.put(table, pa.Table.from_pylist(rows, table.schema))
        self.buffered_bytes = 0
        super().commit(deleting)
