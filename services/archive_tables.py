"""The archive's tables: their columns, and records turned into rows and back."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spallwatch.schemas import codec
from spallwatch.schemas.codec import Record
from spallwatch.schemas.measurement import speed_rpm, to_datetime

TIME = pa.timestamp("us", "UTC")
DAY_US = 86_400_000_000
_PRIMITIVES = {
    "string": pa.string(),
    "bytes": pa.binary(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "double": pa.float64(),
}
_TIMES = ("time", "until", "muted_until")  # plain numbers in Avro
_HEALTH = ("level_db", "warning_db", "danger_db", "damage_db", "velocity_mm_s")
_FEATURES = ("rms", "peak", "kurtosis", "crest_factor")
_ESTIMATES = ("rpm", "confidence", "rul_s", "rul_low_s", "rul_high_s")


def _fields(name: str) -> list[pa.Field]:
    """A record's fields as Arrow's, with those of its head at the top level."""
    named: dict[str, pa.DataType] = {}

    def arrow(part: Any) -> pa.DataType:
        if isinstance(part, str):
            return _PRIMITIVES.get(part) or named[part.rpartition(".")[2]]
        if isinstance(part, list):
            (only,) = (item for item in part if item != "null")
            return arrow(only)
        if part["type"] == "record":
            named[part["name"]] = pa.struct(
                (f["name"], TIME if f["name"] in _TIMES else arrow(f["type"]))
                for f in part["fields"]
            )
            return named[part["name"]]
        if part["type"] == "array":
            return pa.list_(arrow(part["items"]))
        return pa.map_(pa.string(), arrow(part["values"]))

    fields = arrow(codec.schema(name))
    return [
        inner for field in fields for inner in (field.type if field.name == "head" else [field])
    ]


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    type: str  # of the records that it holds
    period: Literal["date", "month"]
    columns: Callable[[], list[pa.Field]]
    order: tuple[str, ...] = ("asset", "time")  # rows that agree in all of these are one

    @functools.cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(self.columns())

    def partition(self, time: int) -> str:
        day = to_datetime(time).date().isoformat()
        return f"{self.period}={day if self.period == 'date' else day[:7]}"

    def tidy(self, pieces: Sequence[pa.Table]) -> pa.Table:
        """The pieces as one table, in order and without duplicates."""
        rows = pa.concat_tables(pieces, promote_options="permissive")
        keys = pa.table(
            {n: rows[n].fill_null(0) if rows[n].null_count else rows[n] for n in self.order}
        )
        order = pc.sort_indices(keys, [(name, "ascending") for name in self.order])
        keys, distinct = keys.take(order), np.zeros(len(rows), bool)
        for column in keys.columns:
            distinct[:-1] |= pc.not_equal(column[1:], column[:-1]).to_numpy()
        distinct[-1:] = True
        return rows.take(order.filter(distinct))

    def records(self, rows: pa.Table) -> list[Record]:
        for index, field in enumerate(rows.schema):
            if field.type == TIME:
                rows = rows.set_column(index, field.name, rows[index].cast(pa.int64()))
        records: list[Record] = rows.to_pylist(maps_as_pydicts="strict")
        for record in records:
            if self.type in ("Denoised", "Prognosis"):
                record["head"] = {name: record.pop(name) for name in _head() if name in record}
            record["type"] = self.type
        return records


@functools.cache
def _head() -> list[str]:
    return [field.name for field in _fields("Head")]


def _trend_columns() -> list[pa.Field]:
    return [
        pa.field("asset", pa.string()),
        pa.field("time", TIME),
        *(pa.field(name, pa.string()) for name in ("state", "fault", "severity")),
        *(pa.field(name, pa.float64()) for name in _HEALTH + _FEATURES + _ESTIMATES),
    ]


def trend_row(prognosis: Record) -> Record:
    head, health = prognosis["head"], prognosis["health"]
    diagnosis, rul = prognosis["diagnosis"] or {}, prognosis["rul"] or {}
    return {
        "asset": head["asset"],
        "time": head["time"],
        "state": health["state"],
        **{name: diagnosis.get(name) for name in ("fault", "severity", "confidence")},
        **{name: health[name] for name in _HEALTH},
        **{name: prognosis["features"].get(name) for name in _FEATURES},
        "rpm": speed_rpm(head),
        "rul_s": rul.get("seconds"),
        "rul_low_s": rul.get("low"),
        "rul_high_s": rul.get("high"),
    }


# The denoised signal is left out: it would double the size, and follows from the raw one.
MEASUREMENTS = Table(
    "measurements",
    "Denoised",
    "date",
    lambda: [field for field in _fields("Denoised") if field.name != "denoised"],
)
RESULTS = Table("results", "Prognosis", "date", lambda: _fields("Prognosis"))
# The numbers of RESULTS again, by month, so that an asset's year is dozens of reads, not hundreds.
TRENDS = Table("trends", "Trend", "month", _trend_columns)
NOTICES = Table(
    "notices",
    "Notice",
    "month",
    lambda: [*_fields("Notice"), pa.field("after", TIME)],
    order=("asset", "after", "number", "id"),  # A restore can set the numbers back.
)
ALERTS = Table(
    "alerts",
    "Alert",
    "month",
    lambda: [*_fields("Alert"), pa.field("sequence", pa.int64())],
    order=("asset", "sequence"),
)
TABLES = (MEASUREMENTS, RESULTS, TRENDS, NOTICES, ALERTS)
