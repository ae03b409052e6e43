"""An asset's usual level of each indicator in each operating state, and the rise above it."""

import math
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from spallwatch.dsp.levels import LEVEL_COUNT, LEVEL_NAMES
from spallwatch.models.health.baseline_kernels import RECENT, SEEDS, compare, summarise
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Head

# These bound the stored state. They are enough for speeds of 1 to 10 on four channels.
MAX_STATES, MAX_STATE_CHANNELS = 24, 96
SAME_RATE, SAME_WINDOW = 0.01, 1.5  # within this share and this ratio, bands can be compared


class SpectrumRise(msgspec.Struct, frozen=True):
    """How far one channel's spectrum stands above its baseline, in dB."""

    bands: float  # the mean of the bands that rose most
    top_band: float  # the index of the one that rose most
    floor: float  # the mean of the half of the bands that rose least
    run_in: float  # the lowest that the floor has been for any length of time
    overall: float
    impulsiveness: float  # less the swings that the machine is known for, like the next
    envelope: float
    knocks: float  # the least of the recent ones: they count only if every window has them
    unusual_bands: float  # as `bands` and `knocks`, less known swings and moved tones
    unusual_knocks: float


_SPECTRUM_RISE = np.dtype([(name, np.float64) for name in SpectrumRise.__struct_fields__])


class OperatingState(msgspec.Struct, array_like=True):
    """A way of running and of measuring, whose levels can be compared with each other."""

    rpm: float | None
    rate_hz: float
    samples: int
    levels: np.ndarray  # (channels, SEEDS, indicators): the seeds, then USUAL, CARRIED and SPREAD
    counts: np.ndarray  # (channels, indicators): measurements learned

    def distance(self, head: Head) -> float:
        """The log of the ratio of the speeds; infinite where levels cannot be compared."""
        same_rate = abs(head.rate_hz / self.rate_hz - 1) <= SAME_RATE
        if not (same_rate and 1 / SAME_WINDOW < head.samples / self.samples < SAME_WINDOW):
            return math.inf
        if head.rpm is None:
            return 0.0
        return math.inf if self.rpm is None else abs(math.log(head.rpm / self.rpm))


class Comparison(msgspec.Struct, frozen=True):
    """One measurement against its baseline. The arrays are (channels, indicators)."""

    names: list[str]
    values: np.ndarray  # NaN where it was not measured
    rises: np.ndarray  # without outliers, and less the swings that the machine is known for
    state: OperatingState
    spectra: list[SpectrumRise]


class Baseline(msgspec.Struct):
    channels: list[str]
    indicators: list[str]  # names the last axis of each array, also in the operating states
    recent: np.ndarray  # (channels, RECENT, indicators): the latest rises, whatever their speed
    swings: np.ndarray  # (channels, 2, indicators): the HIGHEST rise, and the highest that PASSED
    floors: np.ndarray  # (channels, 2): the floor's slow AVERAGE, and its lowest value, RUN_IN
    states: list[OperatingState] = []  # the one last used comes first

    @classmethod
    def of(cls, channels: list[str], before: "Baseline | None" = None) -> "Baseline":
        """An empty baseline. It keeps the rise that the channels of `before` had shown."""
        names, count = before.indicators if before else list(LEVEL_NAMES), len(channels)
        recent, swings = (np.zeros((count, rows, len(names)), np.float32) for rows in (RECENT, 2))
        if before:
            recent[:] = np.median(before.recent, axis=1).max(axis=0)
        return cls(list(channels), names, recent, swings, np.zeros((count, 2), np.float32))

    def track(self, indicators: Iterable[str]) -> None:
        """Put `LEVEL_NAMES` first, as the kernels need. A new indicator starts to learn."""
        old = self.indicators
        if (new := list(dict.fromkeys([*LEVEL_NAMES, *old, *indicators]))) == old:
            return

        def arranged(array: np.ndarray) -> np.ndarray:
            result = np.zeros((*array.shape[:-1], len(new)), array.dtype)
            result[..., [new.index(name) for name in old]] = array
            return result

        self.indicators = new
        self.recent, self.swings = arranged(self.recent), arranged(self.swings)
        for state in self.states:
            state.levels, state.counts = arranged(state.levels), arranged(state.counts)

    def values(self, levels: np.ndarray, others: Mapping[str, list[float]]) -> np.ndarray:
        """A measurement's table of levels and its other indicators, in this baseline's order."""
        values = np.empty((len(self.channels), len(self.indicators)))
        values[:, :LEVEL_COUNT], values[:, LEVEL_COUNT:] = levels[:, :LEVEL_COUNT], np.nan
        for name, per_channel in others.items():
            values[:, self.indicators.index(name)] = per_channel
        return values

    def nearest(self, head: Head) -> tuple[OperatingState | None, float]:
        """The state closest in speed, and its distance. Without a speed, the one last used."""
        found, least = None, math.inf
        for state in self.states:
            if (distance := state.distance(head)) < least:
                found, least = state, distance
        return found, least

    def compare(
        self, head: Head, values: np.ndarray, limits: Limits, *, learns: bool, harmless: bool
    ) -> Comparison:
        """Take in a measurement. An indicator that is NaN keeps its last rise.

        `harmless` says that the present rise, should it go away again, may be put down to the
        machine's duty.
        """
        state = self._enter(head, limits)
        learn_up_to = int(limits.baseline_count) if learns else 0
        stored = state.levels, state.counts, self.recent, self.swings
        steady, unusual = compare(values, *stored, learn_up_to, harmless, limits.packed)
        spectra = np.empty(len(values), _SPECTRUM_RISE)
        summarise(spectra, values, steady, unusual, self.recent, self.floors, limits.packed)
        rises = [SpectrumRise(*row) for row in spectra.tolist()]
        return Comparison(self.indicators, values, unusual, state, rises)

    def _enter(self, head: Head, limits: Limits) -> OperatingState:
        """The operating state that this measurement belongs to, made if it is new."""
        found, distance = self.nearest(head)
        channels, indicators = len(self.channels), len(self.indicators)
        if found is None or distance > limits.same_speed_share:
            levels = np.zeros((channels, SEEDS, indicators), np.float32)
            counts = np.zeros((channels, indicators), np.int16)
            found = OperatingState(head.rpm, head.rate_hz, head.samples, levels, counts)
        if not self.states or self.states[0] is not found:
            others = [other for other in self.states if other is not found]
            self.states = [found, *others][: min(MAX_STATES, MAX_STATE_CHANNELS // channels)]
        return found

    def recover(self, limits: Limits) -> None:
        """Take back a run-in that has come undone: it was a light duty. Call it while healthy."""
        for channel, (average, run_in) in enumerate(self.floors.tolist()):
            if average - limits.recovered_db > run_in < 0:
                self.floors[channel] = average, min(average - limits.recovered_db, 0)

    def forget(self, channel: int) -> None:
        self.recent[channel] = self.floors[channel] = self.swings[channel] = 0
        for state in self.states:
            state.counts[channel] = 0
