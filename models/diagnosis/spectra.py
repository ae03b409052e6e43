"""An asset's envelope spectra, averaged over its latest windows."""

import math

import msgspec
import numpy as np
from numba import njit

from spallwatch.dsp.envelope import unpack_spectra
from spallwatch.dsp.shaft import SPEEDS
from spallwatch.errors import BadInput
from spallwatch.models.diagnosis.lines import HUM_HZ
from spallwatch.models.limits import DEFAULT, Limits
from spallwatch.schemas.records import Envelope


def _nothing() -> np.ndarray:
    return np.zeros(0, np.float32)


class AveragedSpectra(msgspec.Struct):
    """The spectra are in orders, so they add up across measured changes of speed."""

    orders: list[float] = []
    bands_hz: list[float] = []
    windows: int = 0
    averages: float = 1.0  # how many independent spectra the average is worth
    rpm: float = 0.0
    per_order: float = 0.0
    resolution: float = 0.0  # in orders
    weighted: np.ndarray = msgspec.field(default_factory=_nothing)  # each divided by its floor
    weights: np.ndarray = msgspec.field(default_factory=_nothing)
    fit: np.ndarray = msgspec.field(default_factory=_nothing)

    def add(
        self,
        envelope: Envelope,
        rpm: float,
        seconds: float,
        orders: list[float],
        limits: Limits = DEFAULT,
    ) -> None:
        if len(orders) != 4 or not all(0 < x < 1e9 for x in (rpm, seconds, *orders)):
            raise BadInput("the speed, the window's length and four orders must be above zero")
        spectra, per_order = unpack_spectra(envelope), envelope.cells_per_order
        fit = np.frombuffer(envelope.speeds, np.uint8).astype(np.float32)
        revolutions = rpm / 60 * seconds
        resolution = 1 / min(revolutions, per_order)
        alike = (orders, envelope.bands_hz) == (self.orders, self.bands_hz)
        ratio = limits.alike_resolution
        alike = alike and 1 / ratio < resolution / self.resolution < ratio
        if not alike or _moved(self.fit, fit, limits.clear_fit_db, limits.speed_change):
            self.orders, self.bands_hz = orders, envelope.bands_hz
            self.windows, self.rpm = 0, rpm
            self.weighted = np.zeros(spectra.shape, np.float32)
            self.weights = np.zeros(len(spectra), np.float32)
            self.fit = np.zeros_like(fit)
        elif (per_order, spectra.shape) != (self.per_order, self.weighted.shape):
            # The grid halves at some speeds. Resample, so that a speed near one loses nothing.
            old = np.arange(self.weighted.shape[1]) / self.per_order
            new = np.arange(spectra.shape[1]) / per_order
            self.weighted = np.array([np.interp(new, old, row) for row in self.weighted], "f4")
        if abs(rpm / self.rpm - 1) > limits.speed_change:
            _erase_hum(self.weighted, per_order * 60 / self.rpm, per_order * resolution)
            self.rpm = rpm
        self.windows, self.per_order, self.resolution = self.windows + 1, per_order, resolution
        share = 1 / min(self.windows, limits.memory_windows)
        pooled = revolutions * self.resolution  # a long window's bins in one cell
        self.averages = 1 / ((1 - share) ** 2 / self.averages + share**2 / pooled)
        _blend(self.weighted, self.weights, self.fit, spectra, fit, share)

    def best_speed(self) -> tuple[float, float]:
        """The shaft's most likely speed against the given one, and how well it fits, in dB."""
        trial = self.fit.argmax()
        return SPEEDS.item(trial), self.fit.item(trial)

    def depths(self) -> np.ndarray:
        """Squared modulation depths, as (bands, cells)."""
        return np.divide(self.weighted, self.weights[:, None], dtype=np.float64)


@njit(cache=True)
def _blend(
    weighted: np.ndarray,
    weights: np.ndarray,
    fit: np.ndarray,
    spectra: np.ndarray,
    new_fit: np.ndarray,
    share: float,
) -> None:
    """Weigh each spectrum by its own quietness, so that one knock does not bury the rest."""
    for band in range(len(spectra)):
        sample, logs = spectra[band, ::4], 0.0
        for power in sample:
            logs += math.log(power)
        weight = min(math.exp(-logs / sample.size), 1e6)  # a dead band must not outweigh them all
        weights[band] += share * (weight - weights[band])
        for cell in range(spectra.shape[1]):
            weighted[band, cell] += share * (weight * spectra[band, cell] - weighted[band, cell])
    for trial in range(fit.size):
        fit[trial] += share * (new_fit[trial] - fit[trial])


@njit(cache=True)
def _moved(old: np.ndarray, new: np.ndarray, clear_fit_db: float, change: float) -> bool:
    """Whether the shaft has plainly changed speed without the given speed following it."""
    before, now = old.argmax(), new.argmax()
    return (
        min(old[before], new[now]) >= clear_fit_db
        and abs(SPEEDS[now] - SPEEDS[before]) > change
        and new[before] < new[now] / 3
        and old[now] < old[before] / 3
    )


@njit(cache=True)
def _erase_hum(weighted: np.ndarray, cells_per_hz: float, width: float) -> None:
    """Cut off the mains' lines: at another speed their orders would pass for a defect's."""
    reach, cells = math.ceil(1.5 * width), weighted.shape[1]
    for base in HUM_HZ:
        for harmonic in range(1, int(min(cells, cells / (base * cells_per_hz))) + 1):
            centre = round(harmonic * base * cells_per_hz)
            low, high = max(centre - reach, 0), min(centre + reach, cells - 1)
            for row in weighted:
                level = max(row[low], row[high])
                for cell in range(low, high):
                    row[cell] = min(row[cell], level)
