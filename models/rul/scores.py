"""Measures of RUL estimates. Each takes true times (n,) and quantiles (n, 3), in seconds."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spallwatch.models.rul.trend import QUANTILES
from spallwatch.schemas.records import Rul

SHORTEST_S = 1.0  # an estimate of zero has no logarithm


def quantiles(estimates: Iterable[Rul | None]) -> NDArray:
    """Rul records as rows of low, median and high, with NaN for a null."""
    return np.array([(e.low, e.seconds, e.high) if e else [np.nan] * 3 for e in estimates])


def _log_error(true_s: NDArray, quantiles_s: NDArray) -> NDArray:
    return np.log(true_s[:, None] / np.maximum(quantiles_s, SHORTEST_S))


def pinball(true_s: NDArray, quantiles_s: NDArray) -> float:
    """The mean pinball loss on log RUL."""
    error, levels = _log_error(true_s, quantiles_s), np.array(QUANTILES)
    return float(np.maximum(levels * error, (levels - 1) * error).mean())


def coverage(true_s: NDArray, quantiles_s: NDArray) -> float:
    return float(np.mean((quantiles_s[:, 0] <= true_s) & (true_s <= quantiles_s[:, 2])))


def width(true_s: NDArray, quantiles_s: NDArray) -> float:
    """The median ratio of the interval's upper bound to its lower one."""
    error = _log_error(true_s, quantiles_s)
    return float(np.exp(np.median(error[:, 0] - error[:, 2])))


def error_ratio(true_s: NDArray, quantiles_s: NDArray) -> float:
    """The median factor by which the median is off, either way."""
    return float(np.exp(np.median(np.abs(_log_error(true_s, quantiles_s)[:, 1]))))


def phm_score(true_s: NDArray, quantiles_s: NDArray) -> float:
    """The PHM 2012 score, which halves for each 5% too late and each 20% too early."""
    percent = 100 * (true_s - quantiles_s[:, 1]) / true_s
    return float(np.mean(0.5 ** np.where(percent > 0, percent / 20, -percent / 5)))
