"""Indicators: named numbers for each channel, which the baseline learns and detectors read.

`dsp.levels` measures those of `LEVEL_NAMES` together, in one pass. Others are listed here.
"""

from collections.abc import Callable

import msgspec
import numpy as np

from spallwatch.schemas.records import Head


class Signal(msgspec.Struct, frozen=True):
    head: Head
    samples: np.ndarray  # (channels, n), in g
    spectrum: np.ndarray  # their real FFT


# Each gives a value per channel, in dB, with NaN where it cannot be measured.
INDICATORS: dict[str, Callable[[Signal], np.ndarray]] = {}


def measure(window: Signal) -> dict[str, list[float]]:
    return {name: indicator(window).tolist() for name, indicator in INDICATORS.items()}
