"""Checks on the tables that models learn from and on the arrays that they store."""

import numpy as np

from spallwatch.errors import BadInput


def training_table(x: np.ndarray, targets: int) -> np.ndarray:
    """`x` as float64 rows, one for each target."""
    x = np.ascontiguousarray(x, dtype=np.float64)
    if x.ndim != 2 or x.size == 0 or len(x) != targets:
        raise BadInput(f"cannot learn {targets} targets from a table of shape {x.shape}")
    if not np.isfinite(x).all():
        raise BadInput("cannot learn from a table that holds NaN or infinity")
    return x


def expect(name: str, array: np.ndarray | float, *shape: int, positive: bool = False) -> None:
    """Raise ValueError unless a stored array has this shape and holds finite floats."""
    array = np.asarray(array)
    if array.shape != shape or array.size == 0:
        raise ValueError(f"`{name}` has shape {array.shape} where {shape} is needed")
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"`{name}` must hold finite floating-point numbers")
    if positive and not (array > 0).all():
        raise ValueError(f"`{name}` must be above zero")


def squared_distances(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Shape `(rows, centres)`, without the `(rows, centres, inputs)` array between."""
    return (x * x).sum(axis=1)[:, None] - 2 * x @ centres.T + (centres * centres).sum(axis=1)
