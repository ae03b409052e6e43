"""Turn what a caller passes as a signal into the rows that the compiled kernels take."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spallwatch.errors import BadInput


def as_rows(signal: ArrayLike) -> tuple[NDArray, tuple[int, ...]]:
    """A signal of shape (..., samples) as contiguous rows, and the shape that it had.

    The rows are float32 if the signal is, and float64 otherwise.
    """
    array = np.asarray(signal)
    if array.dtype.kind not in "fiu":
        raise BadInput(f"a signal must hold real numbers, not {array.dtype}")
    if array.ndim == 0 or array.shape[-1] == 0:
        raise BadInput(f"a signal needs samples along its last axis, got shape {array.shape}")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise BadInput(f"a signal must be finite, got {array[tuple(where)]} at {where}")
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    rows = np.ascontiguousarray(array, dtype).reshape(-1, array.shape[-1])
    # Numba would compile each kernel again for read-only arrays, such as decoded records.
    return (rows if rows.flags.writeable else rows.copy()), array.shape
