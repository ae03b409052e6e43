"""An asset's envelope spectra, averaged over its latest windows."""

import math

import msgspec
import numpy as np

from spallwatch.dsp.compiled import kernel
from spallwatch.dsp.envelope import WHITENED, unpack_spectra
from spallwatch.dsp.shaft import FURTHEST_SHIFT, landmarks, speed_ratio
from spallwatch.errors import BadInput
from spallwatch.models.limits import DEFAULT, Limits
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.records import Envelope

HUM_HZ = (100.0, 120.0)  # magnetic forces pulse at twice the mains frequency
HUM_SHIFT = 0.005  # a change of speed that moves a high harmonic of the hum by more than its width
FEWEST = 0.25  # of the memory: over fewer windows, a sound bearing's lines vary too much
ALIKE_RESOLUTION = 1.5  # lines of more unlike widths would not add up to their depth


def _nothing() -> np.ndarray:
    return np.zeros(0, np.float32)


class AveragedSpectra(msgspec.Struct):
    """A row for each band, and a last one of tones. In orders, they add up across speeds."""

    bands_hz: list[float] = []
    windows: int = 0
    averages: float = 1.0  # how many independent spectra the average is worth
    rpm: float = 0.0
    per_order: float = 0.0
    resolution: float = 0.0  # in orders
    weighted: np.ndarray = msgspec.field(default_factory=_nothing)  # each divided by its floor
    weights: np.ndarray = msgspec.field(default_factory=_nothing)
    shift: float = 1.0  # the latest window's lines lay at this many times their orders here
    time: int = 0  # of the latest window
    memory: float = DEFAULT.memory_windows  # how many windows like it the average reaches back

    def add(
        self,
        envelope: Envelope,
        rpm: float,
        seconds: float,
        limits: Limits = DEFAULT,
        time: int = 0,
    ) -> None:
        if not all(0 < x < 1e9 for x in (rpm, seconds)):
            raise BadInput("the speed and the window's length must be above zero")
        spectra, per_order = unpack_spectra(envelope), envelope.cells_per_order
        revolutions = rpm / 60 * seconds
        resolution = 1 / min(revolutions, per_order)
        shift = 0.0
        if envelope.bands_hz == self.bands_hz and (
            1 / ALIKE_RESOLUTION < resolution / self.resolution < ALIKE_RESOLUTION
        ):
            shift = self._shift(spectra, per_order, resolution, rpm)
        if abs(shift - 1) > FURTHEST_SHIFT:
            self.bands_hz, self.windows, self.rpm, shift = envelope.bands_hz, 0, rpm, 1.0
            self.weighted = np.zeros(spectra.shape, np.float32)
            self.weights = np.zeros(len(spectra), np.float32)
        elif (per_order, spectra.shape) != (self.per_order, self.weighted.shape):
            self.weighted = _stretched(self.weighted, self.per_order / per_order, spectra.shape[1])
        if shift != 1:
            moved = spectra.astype(np.float32)
            _erase_hum(moved, per_order * 60 / rpm, per_order * resolution)
            spectra = _stretched(moved, shift, spectra.shape[1]).astype(float)
        if abs(rpm / self.rpm - 1) > HUM_SHIFT:
            _erase_hum(self.weighted, per_order * 60 / self.rpm, per_order * resolution)
            self.rpm = rpm
        self.windows, self.per_order, self.resolution = self.windows + 1, per_order, resolution
        pooled = revolutions * self.resolution  # a long window's bins in one cell
        self.memory = _memory(pooled, (time - self.time) / SECOND_US if self.time else 0.0, limits)
        share, self.shift, self.time = 1 / min(self.windows, self.memory), shift, time
        self.averages = 1 / ((1 - share) ** 2 / self.averages + share**2 / pooled)
        _blend(self.weighted, self.weights, spectra, share)

    def _shift(self, spectra: np.ndarray, per_order: float, resolution: float, rpm: float) -> float:
        """How far the speed has moved without the given one following it."""
        after = landmarks(spectra[WHITENED], spectra[-1], per_order, resolution, rpm / 60)
        rows = self.weighted[WHITENED].astype(float), self.weighted[-1].astype(float)
        before = landmarks(*rows, self.per_order, self.resolution, self.rpm / 60)
        return speed_ratio(before, after, resolution)

    def depths(self) -> np.ndarray:
        """Squared modulation depths, as (rows, cells)."""
        return np.divide(self.weighted, self.weights[:, None], dtype=np.float64)


def _memory(pooled: float, gap_s: float, limits: Limits) -> float:
    """Averaging delays a growing defect, so long windows and rare ones are kept for fewer."""
    recent = max(limits.memory_s / max(gap_s, 1.0), FEWEST * limits.memory_windows)
    return max(min(recent, limits.memory_windows) / pooled, 1.0)


def _stretched(rows: np.ndarray, factor: float, cells: int) -> np.ndarray:
    """Each cell takes the value that lay `factor` times as high. Past the end lies the floor."""
    places, old = np.arange(cells) * factor, np.arange(rows.shape[1])
    return np.array([np.interp(places, old, row, right=np.median(row[-32:])) for row in rows], "f4")


@kernel
def _blend(weighted: np.ndarray, weights: np.ndarray, spectra: np.ndarray, share: float) -> None:
    """Weigh each spectrum by its own quietness, so that one knock does not bury the rest."""
    for band in range(len(spectra)):
        sample, logs = spectra[band, ::4], 0.0
        for power in sample:
            logs += math.log(power)
        weight = min(math.exp(-logs / sample.size), 1e6)  # a dead band must not outweigh them all
        weights[band] += share * (weight - weights[band])
        for cell in range(spectra.shape[1]):
            weighted[band, cell] += share * (weight * spectra[band, cell] - weighted[band, cell])


@kernel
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
