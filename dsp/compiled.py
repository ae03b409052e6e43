"""How loops are compiled. Every user waits for that once, so it is kept short.

Numba compiles its own `max`, `np.zeros` and the like again for each set of options, so there are
few sets. It takes seconds over sorting, and over assigning an array to a slice.
"""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from numba import njit
from numba.extending import register_jitable

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS: dict[str, Any] = {"cache": True, "no_cfunc_wrapper": True}

kernel = njit(**_OPTIONS)
# These two may reorder sums, and do not check for division by zero, so that loops are vectorised.
# Only the first may meet infinity.
summing_kernel = njit(
    **_OPTIONS, fastmath={"reassoc", "contract", "nsz", "nnan"}, error_model="numpy"
)
fast_kernel = njit(**_OPTIONS, fastmath=True, error_model="numpy", nogil=True)
# A reordered sum in a `helper` is vectorised once for the process that compiles it, and again for
# the cache, and the two round differently. Inlined, it gives every worker the same bits.
inlined = njit(inline="always")


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """For what only kernels call: it needs no entry from Python, nor a copy for each constant."""
    return register_jitable(fastmath=False, error_model="python", no_cfunc_wrapper=True)(function)
