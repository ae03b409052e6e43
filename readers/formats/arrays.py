"""Arrays in memory, and in NPY files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spallwatch.errors import BadInput
from spallwatch.readers import labels, source
from spallwatch.readers.options import ReadOptions
from spallwatch.readers.source import Channel, Source
from spallwatch.schemas.limits import MAX_CHANNELS


def array_source(samples: NDArray[Any]) -> Source:
    """An array of shape (n,) or (channels, n), all of which is signal."""
    array = np.atleast_2d(samples.T if samples.shape[1:] == (1,) else samples)
    real = array.dtype.kind in "iuf"
    if not real or array.ndim > 2 or len(array) > MAX_CHANNELS or not array.size:
        raise BadInput(
            f"samples are real numbers in the shape (n,) or (channels, n), with at most "
            f"{MAX_CHANNELS} channels, not {samples.dtype} in the shape {samples.shape}"
        )
    channels = [
        Channel(str(n), n, length=len(row), pieces=partial(iter, [row]))
        for n, row in enumerate(array, 1)
    ]
    return Source("array", channels, default=channels)


def open_npy(path: Path, options: ReadOptions) -> Source:
    array = np.lib.format.open_memmap(path, mode="r")
    dtype, (count, length) = array.dtype, source.matrix_columns(array.shape) or (0, 0)
    fields = [name for name in dtype.names or () if dtype[name].kind in "iuf"]
    if not length or count > source.MAX_COLUMNS or not (fields or dtype.kind in "iuf"):
        raise BadInput(f"it holds {dtype} of shape {array.shape}, not columns of real numbers")

    def pieces(column: int) -> Iterator[NDArray[Any]]:
        for span in source.spans(length):
            # The file is mapped again for each piece, or every page read would stay in memory.
            mapped = np.lib.format.open_memmap(path, mode="r")
            signals, index = (mapped[fields[column]], 0) if fields else (mapped, column)
            yield source.matrix_column(signals, index, span)

    channels = []
    for i, label in enumerate(fields or map(str, range(1, count + 1))):
        name, unit = labels.split_label(label)
        channels.append(Channel(name, i + 1, unit, length, pieces=partial(pieces, i)))
    if not fields and count > 1:
        channels[0].is_time = source.counts_up(next(pieces(0)))
    return Source("NPY", channels)
