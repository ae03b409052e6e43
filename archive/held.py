"""What the archive already holds, so that a record that is sent again is kept only once."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from spallwatch.archive import files
from spallwatch.archive.files import Part
from spallwatch.archive.history import times
from spallwatch.archive.tables import Key, Row, Table


class Held:
    """A table's rows at some assets' times: those in its files, and those still `buffered`."""

    def __init__(
        self, root: Path, table: Table, wanted: Collection[Key], buffered: Iterable[Row]
    ) -> None:
        self._order = table.order
        self._judged: dict[tuple[Any, ...], bool] = {}
        self._note(row for row in buffered if (row["asset"], row["time"]) in wanted)
        assets, moments = sorted({key[0] for key in wanted}), [key[1] for key in wanted]
        columns = [*table.order, *({"number"} & set(table.schema.names))]
        for part in parts_with(root, table, wanted):
            rows = files.read(part, assets, min(moments), max(moments) + 1, columns)
            self._note(rows.drop("time").append_column("time", pa.array(times(rows))).to_pylist())

    def _note(self, rows: Iterable[Row]) -> None:
        for row in rows:
            identity = self._identity(row)
            self._judged[identity] = self._judged.get(identity) or bool(row.get("number"))

    def _identity(self, row: Row) -> tuple[Any, ...]:
        return tuple(row[name] for name in self._order)

    def __contains__(self, key: Key) -> bool:
        return key in self._judged

    def lacks(self, row: Row) -> bool:
        """Whether it is new, or is now judged and was held only as late, with the number 0."""
        judged = self._judged.get(self._identity(row))
        return judged is None or (bool(row["number"]) and not judged)


def parts_with(root: Path, table: Table, wanted: Iterable[Key]) -> list[Part]:
    """The files that may hold those rows."""
    by_partition = defaultdict(list)
    for key in wanted:
        by_partition[table.partition(key[1])].append(key)
    found = []
    for name, own in by_partition.items():
        assets, moments = zip(*own, strict=True)
        first, last = min(moments), max(moments)
        parts = files.parts(root / table.name / name, list(set(assets)))
        found += [part for part in parts if part.first <= last and part.last >= first]
    return found
