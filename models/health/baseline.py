"""An asset's usual level of each indicator in each operating state, and the rise above it."""

import math
from collections.abc import Callable, Collection, Mapping

import msgspec
import numpy as np

from spallwatch.dsp.levels import LEVEL_COUNT, LEVEL_NAMES, unpack
from spallwatch.models.health import orders
from spallwatch.models.health.baseline_kernels import (
    PASSED,
    RECENT,
    SEEDS,
    USUAL,
    compare,
    summarise,
)
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Features, Head

NAMES = (*LEVEL_NAMES, *orders.NAMES)  # of the indicators that every baseline begins with
COLUMN = {name: column for column, name in enumerate(NAMES)}
NOISE_COLUMNS = slice(COLUMN[orders.NOISES[0]], COLUMN[orders.NOISES[-1]] + 1)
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


# From the indicators' names, an operating state and values: how much of each rise is accepted.
Allowance = Callable[[list[str], OperatingState, np.ndarray], np.ndarray]


class Comparison(msgspec.Struct, frozen=True):
    """One measurement against its baseline. The arrays are (channels, indicators)."""

    names: list[str]
    values: np.ndarray  # NaN where it was not measured
    steady: np.ndarray  # the rises without outliers
    rises: np.ndarray  # the same, less the swings that the machine is known for
    now: np.ndarray  # the values without outliers, once they have a baseline
    highest: list[float]  # of `rises`, over the channels
    noises: list[list[float]]  # of `steady`, those of the noise in each octave
    state: OperatingState
    spectra: list[SpectrumRise]
    recent: np.ndarray  # the latest rises as they came, as (channels, RECENT, indicators)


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
        names, count = before.indicators if before else list(NAMES), len(channels)
        recent, swings = (np.zeros((count, rows, len(names)), np.float32) for rows in (RECENT, 2))
        if before:
            recent[:] = np.median(before.recent, axis=1).max(axis=0)
        return cls(list(channels), names, recent, swings, np.zeros((count, 2), np.float32))

    def track(self, indicators: Collection[str]) -> None:
        """Put `NAMES` first, as the kernels need. A new indicator starts to learn."""
        old = self.indicators
        if tuple(old[: len(NAMES)]) == NAMES and all(map(old.__contains__, indicators)):
            return
        new = list(dict.fromkeys([*NAMES, *old, *indicators]))

        def arranged(array: np.ndarray) -> np.ndarray:
            result = np.zeros((*array.shape[:-1], len(new)), array.dtype)
            result[..., [new.index(name) for name in old]] = array
            return result

        self.indicators = new
        self.recent, self.swings = arranged(self.recent), arranged(self.swings)
        for state in self.states:
            state.levels, state.counts = arranged(state.levels), arranged(state.counts)

    def values(
        self, levels: np.ndarray, in_orders: np.ndarray, others: Mapping[str, list[float]]
    ) -> np.ndarray:
        """All of a measurement's indicators, in this baseline's order."""
        built_in = np.concatenate((levels[:, :LEVEL_COUNT], in_orders), axis=1)
        if len(self.indicators) == len(NAMES) and not others:
            return built_in
        values = np.full((len(self.channels), len(self.indicators)), np.nan)
        values[:, : len(NAMES)] = built_in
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
        self,
        head: Head,
        values: np.ndarray,
        limits: Limits,
        *,
        learn_up_to: int,
        harmless: bool,
        confirm: int,
        allowance: Allowance | None = None,
    ) -> Comparison:
        """Take in a measurement. An indicator that is NaN keeps its last rise.

        `harmless` says that the present rise, should it go away again, may be put down to the
        machine's duty. A rise counts once `confirm` measurements have shown it.
        """
        state = self._enter(head, limits)
        stored = state.levels, state.counts, self.recent, self.swings
        lift = allowance(self.indicators, state, values) if allowance else None
        own = values if lift is None else values - lift
        table, packed = np.empty((3, *values.shape)), limits.packed
        compare(table, own, *stored, learn_up_to, harmless, confirm, packed)
        if lift is not None:  # To the detectors, the accepted condition is the usual one.
            state = msgspec.structs.replace(state, levels=state.levels.copy())
            state.levels[:, USUAL] += lift
        spectra, highest = np.empty(len(values), _SPECTRUM_RISE), np.empty(values.shape[1])
        stored = state.levels, state.counts, self.recent, self.floors
        summarise(spectra, highest, table, values, *stored, packed)
        return Comparison(
            names=self.indicators,
            values=values,
            steady=table[0],
            rises=table[1],
            now=table[2],
            highest=highest.tolist(),
            noises=table[0, :, NOISE_COLUMNS].tolist(),
            state=state,
            spectra=[SpectrumRise(*row) for row in spectra.tolist()],
            recent=self.recent,
        )

    def inherit(
        self,
        earlier: "Baseline",
        head: Head,
        values: np.ndarray,
        limits: Limits,
        allowance: Allowance | None = None,
    ) -> bool:
        """Start from the rise over the baseline of the bearing before, less what new ones differ.

        Returns whether that baseline can be compared with this measurement.
        """
        old, distance = earlier.nearest(head)
        if old is None or distance > limits.same_speed_share or earlier.channels != self.channels:
            return False
        earlier.track(self.indicators)
        seeding = self._enter(head, limits).counts < SEEDS
        excess = values - old.levels[:, USUAL] - earlier.swings[:, PASSED] - limits.new_bearing_db
        if allowance and earlier.indicators == self.indicators:
            excess -= allowance(self.indicators, old, values)
        known = seeding & (old.counts >= SEEDS) & np.isfinite(excess)
        np.copyto(self.recent, np.maximum(excess, 0)[:, None], "same_kind", known[:, None])
        return bool(old.counts.max() >= SEEDS)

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

    def fix(self, limits: Limits) -> None:
        """Stop learning what has been learned, and forget the latest rises."""
        self.recent[:] = 0
        for state in self.states:
            state.counts[state.counts >= SEEDS] = min(limits.baseline_count, 2**15 - 1)

    def forget(self, channel: int) -> None:
        self.recent[channel] = self.floors[channel] = self.swings[channel] = 0
        for state in self.states:
            state.counts[channel] = 0


def rise_lasts(baseline: Baseline | None, record: Features, limits: Limits) -> bool:
    """Whether this window has at least half of the latest rises. It learns nothing from it."""
    state = baseline.nearest(record.head)[0] if baseline else None
    if not (baseline and state) or baseline.channels != record.head.channels:
        return False
    before = np.median(baseline.recent[:, :, :LEVEL_COUNT], axis=1)
    now = unpack(record.levels)[:, :LEVEL_COUNT] - state.levels[:, USUAL, :LEVEL_COUNT]
    risen = before >= limits.release_share * limits.bands_db
    return bool(risen.any() and now[risen].sum() >= before[risen].sum() / 2)
