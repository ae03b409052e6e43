"""Turn what a caller passes as a signal into the rows that the compiled kernels take."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spallwatch.errors import BadInput


def as_rows(signal: ArrayLike) -> tuple[NDArray, NDArray, tuple[int, ...]]:
    """A signal of shape (..., samples) as contiguous rows, their `extremes`, and its shape.

    The rows are float32 if the signal is, and float64 otherwise.
    """
    array = np.asarray(signal)
    if array.dtype.kind not in "fiu":
        raise BadInput(f"a signal must hold real numbers, not {array.dtype}")
    if array.ndim == 0 or array.shape[-1] == 0:
        raise BadInput(f"a signal needs samples along its last axis, got shape {array.shape}")
    rows = for_kernels(array, np.float32 if array.dtype == np.float32 else np.float64)
    rows = rows.reshape(-1, array.shape[-1])
    bounds = extremes(rows)
    if not all(map(math.isfinite, bounds.ravel().tolist())):
        where = np.argwhere(~np.isfinite(rows.reshape(array.shape)))[0].tolist()
        raise BadInput(f"a signal must be finite, got {array[tuple(where)]} at {where}")
    return rows, bounds, array.shape


def extremes(rows: NDArray) -> NDArray:
    """The lowest sample of each row, over the highest. Numba's loop for that is 8 times slower."""
    bounds = np.empty((2, len(rows)), rows.dtype)
    np.minimum.reduce(rows, axis=1, out=bounds[0])
    np.maximum.reduce(rows, axis=1, out=bounds[1])
    return bounds


def for_kernels(array: NDArray, dtype: type) -> NDArray:
    """Numba would compile each kernel again for another type or layout, or a read-only array."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()
