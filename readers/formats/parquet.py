"""Parquet files, read a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spallwatch.readers import choice, labels
from spallwatch.readers.options import ReadOptions
from spallwatch.readers.source import BLOCK_SAMPLES, Block, Channel, Source


def open_parquet(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as file:
        table = pq.ParquetFile(file)
        schema, length = table.schema_arrow, table.metadata.num_rows
    channels = []
    sensors: dict[str, set[str]] = {}  # the values seen in each column that names a sensor
    for number, field in enumerate(schema, 1):
        name, unit = labels.split_label(field.name)
        if pa.types.is_timestamp(field.type) or pa.types.is_duration(field.type):
            channels.append(Channel(name, number, field.type.unit, length, is_time=True))
        elif pa.types.is_floating(field.type) or pa.types.is_integer(field.type):
            own = _stated(field.metadata)
            channels.append(Channel(name, number, unit or own.unit, length, own.rate_hz))
        elif choice.names_a_sensor(field.name):
            sensors[field.name] = set()

    def blocks(chosen: Sequence[Channel]) -> Iterator[Block]:
        names = [schema.names[channel.number - 1] for channel in chosen]
        with path.open("rb") as file:
            table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            wanted = [*names, *sensors]
            for batch in table.iter_batches(BLOCK_SAMPLES, columns=wanted, use_threads=False):
                for heading, seen in sensors.items():
                    seen.update(map(str, filter(None, batch[heading].unique().to_pylist())))
                    choice.check_one_sensor(heading, seen)
                yield np.array([_numbers(batch[name]) for name in names], np.float64)

    return Source("Parquet", channels, blocks, _stated(schema.metadata))


def _stated(metadata: dict[bytes, bytes] | None) -> labels.Stated:
    items = (metadata or {}).items()
    return labels.stated((k.decode(errors="replace"), v.decode(errors="replace")) for k, v in items)


def _numbers(column: pa.Array) -> np.ndarray:
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int64())
    # to_numpy() imports pandas, which is slow, so it is kept for columns with gaps.
    return column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)
