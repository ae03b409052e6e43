"""Columns of numbers from a block of text, by the fastest library that can read it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from spallwatch.readers.source import Block

# Otherwise a signal to stop would cancel the parse, and a good file would be called damaged.
pa.enable_signal_handlers(False)


def parse(
    text: str, separator: str | None, columns: list[int], dates: Mapping[Any, Callable[..., float]]
) -> Block:
    """The columns, counted from 0, or ValueError. `dates` has a parser for each date column."""
    if separator != ",":
        text = text.replace(",", ".")
    # Arrow is up to 2.5 times as fast, but cannot read runs of spaces, dates or uneven rows.
    if separator and not dates and '"' not in text:
        types = {f"f{i}": pa.float64() for i in columns}
        with suppress(pa.ArrowException):
            table = csv.read_csv(
                pa.BufferReader(text.encode()),
                csv.ReadOptions(use_threads=False, autogenerate_column_names=True),
                csv.ParseOptions(delimiter=separator),
                csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
            )
            return np.array([np.from_dlpack(column.combine_chunks()) for column in table.columns])
    if not (lines := list(filter(str.strip, text.split("\n")))):
        return np.empty((len(columns), 0))
    rows = np.loadtxt(
        lines, delimiter=separator, usecols=columns, converters=dates, comments=None, quotechar='"'
    ).reshape(-1, len(columns))
    if len(rows) < len(lines):
        raise ValueError("a quote that is not closed hides the rows after it")
    return rows.T
