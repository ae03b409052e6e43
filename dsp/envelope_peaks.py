"""The noise floor of a spectrum, and the peaks that stand out of it."""

import math

import numpy as np
from numba import njit


@njit(cache=True)
def local_floor(power: np.ndarray, block: int) -> np.ndarray:
    """Medians of blocks of about `block` cells, joined by straight lines."""
    count = max(1, power.size // block)
    width = power.size / count
    medians = np.empty(count + 1)
    for index in range(count):
        medians[index] = _median(power[round(index * width) : round((index + 1) * width)].copy())
    medians[count] = medians[count - 1]
    floor = np.empty(power.size)
    for cell in range(power.size):
        place = max((cell + 0.5) / width - 0.5, 0.0)
        left = int(place)
        floor[cell] = medians[left] + (place - left) * (medians[left + 1] - medians[left]) + 1e-300
    return floor


@njit(cache=True)
def vertex(before: float, at: float, after: float) -> float:
    """How far the top of a peak lies from its highest cell, by a parabola through amplitudes."""
    before, at, after = math.sqrt(before), math.sqrt(at), math.sqrt(after)
    return 0.5 * (after - before) / (2 * at - before - after + 1e-300)


@njit(cache=True)
def _median(values: np.ndarray) -> float:
    """Hoare's selection, in place. Numba's own median takes seconds to compile."""
    middle, low, high = values.size // 2, 0, values.size - 1
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left += 1
                right -= 1
        if right < middle:
            low = left
        if left > middle:
            high = right
    return values[middle]
