"""Transforms of a few rows at a time, laid out as SciPy is fastest.

SciPy transforms four float32 rows at once in about the time of one and a half, and the rest one by
one. So three axes take half as long with a row of zeros beneath them.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

Transform = Callable[..., np.ndarray]

_LANES = 4
_MOST_ADDED: dict[type, int] = {np.float32: 1, np.complex64: 2}  # rows that still save time


class Batch:
    """Zeros of some shape as `rows`, to be filled and then transformed along their last axis."""

    def __init__(self, shape: tuple[int, ...], dtype: type) -> None:
        self._added, whole_shape = _layout(shape, dtype)
        self._whole: np.ndarray = np.zeros(whole_shape, dtype)
        self.rows = self._whole[: -self._added].reshape(shape) if self._added else self._whole

    def transformed(self, transform: Transform, *, overwrite: bool = True) -> np.ndarray:
        result = transform(self._whole, overwrite_x=overwrite)
        if not self._added:
            return result
        return result[: -self._added].reshape(*self.rows.shape[:-1], result.shape[1])


def transformed(transform: Transform, rows: np.ndarray) -> np.ndarray:
    """The same as `transform(rows)`, for a function of `scipy.fft` and a 2-D array."""
    if not _layout(rows.shape, rows.dtype)[0]:
        return transform(rows)
    batch = Batch(rows.shape, rows.dtype.type)
    batch.rows[:] = rows
    return batch.transformed(transform)


@lru_cache(maxsize=256)
def _layout(shape: tuple[int, ...], dtype: DTypeLike) -> tuple[int, tuple[int, ...]]:
    """How many rows of zeros to add, and the shape with them."""
    count = math.prod(shape[:-1])
    missing = -count % _LANES
    if 0 < missing <= _MOST_ADDED.get(np.dtype(dtype).type, 0):
        return missing, (count + missing, shape[-1])
    return 0, shape
