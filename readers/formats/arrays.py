"""Arrays in memory, and in NPY and Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spallwatch.errors import BadInput
from spallwatch.readers import choice, labels
from spallwatch.readers.options import ReadOptions
from spallwatch.readers.source import (
    BLOCK_SAMPLES,
    MOST_COLUMNS,
    Block,
    Channel,
    Source,
    counts_up,
    matrix_column,
    matrix_columns,
    spans,
)
from spallwatch.schemas.limits import MAX_CHANNELS


def array_source(samples: NDArray[Any]) -> Source:
    """An array of shape (n,) or (channels, n), all of which is signal."""
    array = np.atleast_2d(samples.T if samples.shape[1:] == (1,) else samples)
    if (
        array.dtype.kind not in "iuf"
        or array.ndim > 2
        or len(array) > MAX_CHANNELS
        or not array.size
    ):
        raise BadInput(
            f"samples are real numbers in the shape (n,) or (channels, n), with at most "
            f"{MAX_CHANNELS} channels, not {samples.dtype} in the shape {samples.shape}"
        )
    channels = [Channel(str(n), n, length=array.shape[1]) for n in range(1, len(array) + 1)]

    def blocks(_: Sequence[Channel]) -> Iterator[Block]:
        return (array[:, span].astype(np.float64) for span in spans(array.shape[1]))

    return Source("array", channels, blocks, default=channels)


def open_npy(path: Path, options: ReadOptions) -> Source:
    def mapped() -> Any:
        # Mapped afresh for each block, or the pages read so far would stay in memory.
        return np.lib.format.open_memmap(path, mode="r")

    array = mapped()
    size = matrix_columns(array.shape)
    fields = [name for name in array.dtype.names or () if array.dtype[name].kind in "iuf"]
    if size is None or size[0] > MOST_COLUMNS or not (fields or array.dtype.kind in "iuf"):
        raise BadInput(
            f"it holds {array.dtype} of shape {array.shape}, not columns of real numbers"
        )
    length = size[1]
    channels = []
    for i, label in enumerate(fields or map(str, range(1, size[0] + 1))):
        name, unit = labels.split_label(label)
        channels.append(Channel(name, i + 1, unit, length, handle=label))
    if not fields and len(channels) > 1:
        channels[0].is_time = counts_up(matrix_column(array, 0, next(spans(length))))

    def blocks(chosen: Sequence[Channel]) -> Iterator[Block]:
        for span in spans(length):
            array = mapped()
            places = [(array[c.handle], 0) if fields else (array, c.number - 1) for c in chosen]
            yield np.array([matrix_column(*place, span) for place in places], np.float64)

    return Source("NPY", channels, blocks)


def open_parquet(path: Path, options: ReadOptions) -> Source:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def properties(metadata: dict[bytes, bytes] | None) -> labels.Stated:
        items = (metadata or {}).items()
        return labels.stated(
            (k.decode(errors="replace"), v.decode(errors="replace")) for k, v in items
        )

    with path.open("rb") as file:
        table = pq.ParquetFile(file)
        schema, length = table.schema_arrow, table.metadata.num_rows
    channels = []
    for number, field in enumerate(schema, 1):
        name, unit = labels.split_label(field.name)
        if pa.types.is_timestamp(field.type) or pa.types.is_duration(field.type):
            channels.append(
                Channel(name, number, field.type.unit, length, is_time=True, handle=field)
            )
        elif pa.types.is_floating(field.type) or pa.types.is_integer(field.type):
            own = properties(field.metadata)
            channels.append(
                Channel(name, number, unit or own.unit, length, own.rate_hz, handle=field)
            )

    numeric = {channel.handle.name for channel in channels}
    tags = {n: set[str]() for n in schema.names if n not in numeric and choice.names_a_sensor(n)}

    def numbers(column: Any) -> Any:
        if pa.types.is_temporal(column.type):
            column = column.view(pa.int64())
        # Through DLPack where there is no gap: to_numpy() imports pandas if it is installed.
        return (
            column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)
        )

    def blocks(chosen: Sequence[Channel]) -> Iterator[Block]:
        names = [channel.handle.name for channel in chosen]
        with path.open("rb") as file:
            table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            wanted = [*names, *tags]
            for batch in table.iter_batches(BLOCK_SAMPLES, columns=wanted, use_threads=False):
                for tag, seen in tags.items():
                    seen.update(map(str, filter(None, batch.column(tag).unique().to_pylist())))
                    choice.check_one_sensor(tag, seen)
                yield np.array([numbers(batch.column(name)) for name in names], np.float64)

    return Source("Parquet", channels, blocks, properties(schema.metadata))
