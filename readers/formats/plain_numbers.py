"""Columns of plainly written numbers, compiled: a run to failure has thousands of text files."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spallwatch.readers.source import Block

_COMMA, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _QUOTE, _SPACE, _TAB = b',-+.09" \t'
_NEWLINE, _RETURN, _LOWER_E, _UPPER_E = b"\n\reE"
_POWERS = np.array([float(10**n) for n in range(100)])


def columns(text: bytes, separator: str | None, wanted: Sequence[int]) -> Block | int:
    """The wanted columns, counted from 0; or the index of the first row that is not so plain.

    A separator of None is any run of blanks. Beside any but a comma, a comma is a decimal mark.
    """
    slots = np.full(max(wanted) + 1, -1)
    slots[list(wanted)] = range(len(wanted))
    shortest_row = len(slots) + len(
        set(wanted)
    )  # a separator for each cell, a digit for each number
    values = np.empty((len(wanted), len(text) // shortest_row + 2))
    ended = text if text.endswith(b"\n") else text + b"\n"
    rows, good = _parse(np.frombuffer(ended, np.uint8), ord(separator or " "), slots, values)
    return values[:, :rows] if good else rows


@njit(cache=True, error_model="numpy")
def _parse(
    text: NDArray[np.uint8], separator: int, slots: NDArray[np.int64], values: Block
) -> tuple[int, bool]:
    """No scan passes a newline, and the text ends in one, so none runs off its end."""
    one = np.uint64(1)  # an unsigned index spares the test for a negative one at every byte
    at, rows = np.uint64(0), 0
    stops = np.zeros(256, np.bool_)  # what ends a cell
    stops[separator] = stops[_NEWLINE] = stops[_RETURN] = True
    stops[_TAB] |= separator == _SPACE
    comma = _POINT if separator == _COMMA else _COMMA
    while at < len(text):
        if text[at] == _NEWLINE or text[at] == _RETURN:
            at += one
            continue
        for column in range(len(slots)):
            slot = slots[column]
            while text[at] == _SPACE or (text[at] == _TAB and separator == _SPACE):
                at += one
            if slot < 0:
                if text[at] == _QUOTE:  # it may hide a separator
                    return rows, False
                while not stops[text[at]]:
                    at += one
            else:
                value, at = _number(text, at, comma)
                while separator != _SPACE and text[at] == _SPACE:
                    at += one
                if np.isnan(value) or not stops[text[at]]:
                    return rows, False
                values[slot, rows] = value
            if text[at] == separator:
                at += one
        while text[at] != _NEWLINE:
            at += one
        rows += 1
    return rows, True


@njit(cache=True, inline="always")
def _number(text: NDArray[np.uint8], at: np.uint64, comma: int) -> tuple[float, np.uint64]:
    """The number that starts here, or NaN, and where it ends. Exact up to fifteen digits."""
    one = np.uint64(1)
    negative = text[at] == _MINUS
    at += np.uint64(negative | (text[at] == _PLUS))
    digits, count, power = 0.0, 0, 0
    while _ZERO <= text[at] <= _NINE:
        digits, count, at = digits * 10 + (text[at] - _ZERO), count + 1, at + one
    if text[at] == _POINT or text[at] == comma:
        at += one
        while _ZERO <= text[at] <= _NINE:
            digits, power, at = digits * 10 + (text[at] - _ZERO), power - 1, at + one
    count -= power
    if text[at] == _LOWER_E or text[at] == _UPPER_E:
        at += one
        direction, exponent = -1 if text[at] == _MINUS else 1, 0
        at += np.uint64((text[at] == _MINUS) | (text[at] == _PLUS))
        count *= _ZERO <= text[at] <= _NINE
        while _ZERO <= text[at] <= _NINE and exponent < 1000:
            exponent, at = exponent * 10 + (text[at] - _ZERO), at + one
        power += direction * exponent
    if not 0 < count < 100 or abs(power) >= len(_POWERS):
        return np.nan, at
    value = digits / _POWERS[-power] if power < 0 else digits * _POWERS[power]
    return value * (1 - 2 * negative), at
